//! The expressions of linker scripts. Values are 64 bits wide and wrap around.

#[derive(Clone)]
pub enum Expression<'a> {
    Number(u64),
    /// The location counter.
    Dot,
    Symbol(&'a str),
    /// Whether the inputs define a symbol, or one of this many first assignments does.
    Defined(&'a str, usize),
    Section(SectionProperty, &'a str),
    Origin(&'a str),
    Length(&'a str),
    HeadersSize,
    LargestPage,
    CommonPage,
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
    /// A condition and its two values.
    Choice(Box<[Self; 3]>),
    /// A condition and a message. The value is the location counter.
    Assert(Box<Self>, &'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SectionProperty {
    Address,
    LoadAddress,
    Size,
    Alignment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Complement,
    Not,
    Absolute,
    Log2Ceil,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    And,
    Xor,
    Or,
    Both,
    Either,
    Align,
    Min,
    Max,
}

/// Answers an [`Expression::Defined`], if that can be done yet.
type IsDefined<'f> = &'f dyn Fn(&str, usize) -> Option<bool>;

impl Expression<'_> {
    pub fn binary(operator: Binary, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    /// The value, if it depends on nothing.
    pub fn as_constant(&self) -> Option<u64> {
        self.early_value(&|_, _| None)
    }

    /// The value, if it depends on nothing but what `is_defined` says of each `DEFINED`.
    pub fn early_value(&self, is_defined: IsDefined<'_>) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Defined(name, assignments) => is_defined(name, *assignments).map(u64::from),
            Self::Unary(operator, operand) => {
                Some(operator.apply(operand.early_value(is_defined)?))
            }
            Self::Binary(operator, operands) => {
                let left = operands[0].early_value(is_defined)?;
                let whole = || operator.apply(left, operands[1].early_value(is_defined)?);
                operator.decided_by(left).or_else(whole)
            }
            _ => None,
        }
    }

    pub fn reads_dot(&self) -> bool {
        match self {
            Self::Dot => true,
            Self::Unary(_, operand) => operand.reads_dot(),
            Self::Binary(_, operands) => operands.iter().any(Self::reads_dot),
            Self::Choice(parts) => parts.iter().any(Self::reads_dot),
            _ => false,
        }
    }

    /// Whether the value is an address in the image, which moves if that is loaded elsewhere.
    /// `None` if that depends on a symbol or a condition for which the callbacks have no answer.
    pub fn moves(
        &self,
        symbol_moves: &dyn Fn(&str) -> Option<bool>,
        value_of: &dyn Fn(&Self) -> Option<u64>,
    ) -> Option<bool> {
        use Binary::*;
        let moves = |operand: &Self| operand.moves(symbol_moves, value_of);
        let either = |a: Option<bool>, b| {
            if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
        };
        let not = |a: Option<bool>| a.map(|a| !a);
        match self {
            Self::Dot | Self::Assert(..) | Self::Section(SectionProperty::Address, _) => Some(true),
            Self::Symbol(name) => symbol_moves(name),
            Self::Binary(Subtract, operands) => {
                not(either(not(moves(&operands[0])), moves(&operands[1])))
            }
            // As in lld, `MIN` and `MAX` give plain numbers.
            Self::Binary(Add | And | Or | Xor | Align, operands) => {
                either(moves(&operands[0]), moves(&operands[1]))
            }
            Self::Choice(parts) => match value_of(&parts[0]) {
                Some(0) => moves(&parts[2]),
                Some(_) => moves(&parts[1]),
                None => moves(&parts[1]).filter(|&first| moves(&parts[2]) == Some(first)),
            },
            _ => Some(false),
        }
    }
}

impl Unary {
    pub fn apply(self, value: u64) -> u64 {
        match self {
            Self::Negate => value.wrapping_neg(),
            Self::Complement => !value,
            Self::Not => (value == 0).into(),
            Self::Absolute => value,
            Self::Log2Ceil => (u64::BITS - value.saturating_sub(1).leading_zeros()).into(),
        }
    }
}

impl Binary {
    /// The value of `&&` or `||`, if its left operand decides it.
    pub fn decided_by(self, left: u64) -> Option<u64> {
        match (self, left) {
            (Self::Both, 0) => Some(0),
            (Self::Either, 1..) => Some(1),
            _ => None,
        }
    }

    /// `None` for a division by zero.
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.checked_div(b)?,
            Self::Remainder => a.checked_rem(b)?,
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => a.wrapping_shr(b as u32),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::And => a & b,
            Self::Xor => a ^ b,
            Self::Or => a | b,
            Self::Both => (a != 0 && b != 0).into(),
            Self::Either => (a != 0 || b != 0).into(),
            Self::Align => align_up(a, b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        })
    }
}

/// Wraps around at the end of the address space, which scripts do use.
pub fn align_up(value: u64, align: u64) -> u64 {
    value.checked_next_multiple_of(align.max(1)).unwrap_or(0)
}
