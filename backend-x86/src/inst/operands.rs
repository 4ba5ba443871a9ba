//! What instructions operate on: sizes, addresses, immediates and condition codes.

use crate::Symbol;
use crate::registers::Reg;

/// The width of an integer operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Size {
    B8,
    B16,
    B32,
    B64,
}

impl Size {
    /// 32 bits if they are enough, and else 64.
    pub fn holding(bits: u32) -> Size {
        if bits <= 32 { Size::B32 } else { Size::B64 }
    }

    pub fn bytes(self) -> u32 {
        1 << self as u32
    }

    pub fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The widest size that covers no more than `bytes`, which must not be zero.
    pub fn within(bytes: u64) -> Size {
        match bytes {
            1 => Size::B8,
            2 | 3 => Size::B16,
            4..8 => Size::B32,
            _ => Size::B64,
        }
    }

    /// The size to compute in when only the low bits matter. Narrow writes merge into the old
    /// contents of a register, and so wait for them.
    pub fn widened(self) -> Size {
        self.max(Size::B32)
    }

    /// The value with all of this size's bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_extend(self, value: u64) -> i64 {
        let unused = 64 - self.bits();
        (value << unused) as i64 >> unused
    }

    /// `value` as an immediate operand of this size, if it fits.
    pub fn immediate(self, value: u64) -> Option<i32> {
        i32::try_from(self.sign_extend(value)).ok()
    }
}

/// A memory operand: `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    /// Only where [`Base::allows_index`].
    pub index: Option<Reg>,
    pub shift: u8,
    pub offset: i32,
}

/// What an address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Reg(Reg),
    /// The area of the graph's stack slots. Emission turns it into a register and an offset.
    Slots,
    /// The area of the allocator's spill slots. Resolved likewise.
    Spills,
    /// The first argument that the caller passed on the stack. Resolved likewise.
    Incoming,
    /// A symbol in this image, relative to `rip`.
    Symbol(Symbol),
    /// The global offset table's entry that holds a symbol's address.
    Got(Symbol),
    /// The global offset table's entry that holds a thread local's distance from `fs`.
    GotThreadOffset(Symbol),
    /// The thread's control block, `fs:0`, whose first word is its own address.
    Thread,
    /// This thread's instance of a thread local of the executable.
    ThreadLocal(Symbol),
    /// The same, given a register that holds the address of the thread's control block.
    ThreadLocalFrom(Reg, Symbol),
}

impl Base {
    pub fn allows_index(self) -> bool {
        matches!(self, Base::Zero | Base::Reg(_) | Base::Slots | Base::Incoming)
    }
}

impl Address {
    pub fn new(base: Base) -> Address {
        Address { base, index: None, shift: 0, offset: 0 }
    }

    /// `[base + offset]`.
    pub fn at(base: Reg, offset: i32) -> Address {
        Address { offset, ..Address::new(Base::Reg(base)) }
    }

    /// `[base + (index << shift)]`.
    pub fn indexed(base: Reg, index: Reg, shift: u8) -> Address {
        Address { base: Base::Reg(base), index: Some(index), shift, offset: 0 }
    }

    /// The address `bytes` further on. Selection leaves room in the offset for small steps.
    pub fn plus(self, bytes: i32) -> Address {
        Address { offset: self.offset + bytes, ..self }
    }

    /// The registers that the address reads.
    pub fn registers_mut(&mut self) -> impl Iterator<Item = &mut Reg> {
        let base = match &mut self.base {
            Base::Reg(reg) | Base::ThreadLocalFrom(reg, _) => Some(reg),
            _ => None,
        };
        base.into_iter().chain(&mut self.index)
    }
}

/// A register or memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegMem {
    Reg(Reg),
    Mem(Address),
}

/// A register or immediate operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegImm {
    Reg(Reg),
    Imm(i32),
}

/// A register, memory or immediate operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Reg(Reg),
    Mem(Address),
    Imm(i32),
}

macro_rules! conversions {
    ($($from:ident -> $to:ident :: $variant:ident,)*) => {$(
        impl From<$from> for $to {
            fn from(operand: $from) -> $to {
                $to::$variant(operand)
            }
        }
    )*};
}

conversions! {
    Reg -> RegMem::Reg,
    Address -> RegMem::Mem,
    Reg -> RegImm::Reg,
    i32 -> RegImm::Imm,
    Reg -> Source::Reg,
    Address -> Source::Mem,
    i32 -> Source::Imm,
}

impl From<RegMem> for Source {
    fn from(operand: RegMem) -> Source {
        match operand {
            RegMem::Reg(reg) => Source::Reg(reg),
            RegMem::Mem(address) => Source::Mem(address),
        }
    }
}

impl From<RegImm> for Source {
    fn from(operand: RegImm) -> Source {
        match operand {
            RegImm::Reg(reg) => Source::Reg(reg),
            RegImm::Imm(value) => Source::Imm(value),
        }
    }
}

/// A condition code, numbered as the hardware numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Cond {
    pub const ALL: [Cond; 16] = [
        Cond::Overflow,
        Cond::NoOverflow,
        Cond::Below,
        Cond::AboveOrEqual,
        Cond::Equal,
        Cond::NotEqual,
        Cond::BelowOrEqual,
        Cond::Above,
        Cond::Sign,
        Cond::NoSign,
        Cond::Parity,
        Cond::NoParity,
        Cond::Less,
        Cond::GreaterOrEqual,
        Cond::LessOrEqual,
        Cond::Greater,
    ];

    pub fn negated(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The condition that says the same once a comparison's operands have changed places.
    pub fn swapped(self) -> Cond {
        match self {
            Cond::Below => Cond::Above,
            Cond::Above => Cond::Below,
            Cond::BelowOrEqual => Cond::AboveOrEqual,
            Cond::AboveOrEqual => Cond::BelowOrEqual,
            Cond::Less => Cond::Greater,
            Cond::Greater => Cond::Less,
            Cond::LessOrEqual => Cond::GreaterOrEqual,
            Cond::GreaterOrEqual => Cond::LessOrEqual,
            symmetric => symmetric,
        }
    }

    /// What follows `j`, `set` or `cmov` in a mnemonic.
    pub fn suffix(self) -> &'static str {
        const SUFFIXES: [&str; 16] = [
            "o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g",
        ];
        SUFFIXES[self as usize]
    }
}

/// A two-operand arithmetic operation, numbered as in its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluOp {
    Add = 0,
    Or = 1,
    Adc = 2,
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl AluOp {
    pub fn is_commutative(self) -> bool {
        !matches!(self, AluOp::Sbb | AluOp::Sub | AluOp::Cmp)
    }

    pub fn reads_carry(self) -> bool {
        matches!(self, AluOp::Adc | AluOp::Sbb)
    }
}

/// A one-operand operation of opcode group 3, numbered as there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not = 2,
    Neg = 3,
    Mul = 4,
    SignedMul = 5,
    Div = 6,
    SignedDiv = 7,
}

/// A shift or rotation, numbered as in opcode group 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftOp {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// An operation on one bit, numbered as in opcode group 8. Each leaves the old bit in the carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    Test = 4,
    Set = 5,
    Reset = 6,
    Complement = 7,
}

/// How a narrow integer is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Unsigned,
    Signed,
}
