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

impl Expression<'_> {
    pub fn binary(operator: Binary, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    /// The value, if it depends on nothing.
    pub fn as_constant(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Unary(operator, operand) => Some(operator.apply(operand.as_constant()?)),
            Self::Binary(operator, operands) => {
                operator.apply(operands[0].as_constant()?, operands[1].as_constant()?)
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
    pub fn moves(&self, symbol_moves: &dyn Fn(&str) -> bool) -> bool {
        use Binary::*;
        let moves = |operand: &Self| operand.moves(symbol_moves);
        match self {
            Self::Dot | Self::Assert(..) | Self::Section(SectionProperty::Address, _) => true,
            Self::Symbol(name) => symbol_moves(name),
            Self::Binary(Subtract, operands) => moves(&operands[0]) && !moves(&operands[1]),
            Self::Binary(Add | And | Or | Xor | Align | Min | Max, operands) => {
                operands.iter().any(moves)
            }
            Self::Choice(parts) => parts[1..].iter().any(moves),
            _ => false,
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
