//! The machine instructions that selection produces and emission encodes.
//!
//! They are in three-address SSA form, and hold their registers. [`Inst::walk`] lists those with
//! what the allocator must respect, and later replaces them with the allocator's choices.
//!
//! The flags are implicit: an instruction that reads them follows the one that wrote them in the
//! same block. What the allocator puts in between leaves them alone, because emission uses a
//! shorter form that changes the flags (`xor` for zero, `add` for `lea`) only where they are dead.

mod operands;
pub mod scalar_opcodes;
mod table;
mod visit;

use brine_backend_common::machine::{Control, ControlOf, Instruction};
use brine_backend_common::registers::RegSet;

pub use brine_backend_common::machine::Role;
pub use operands::{
    Address, AluOp, Base, BitOp, Cond, RegImm, RegMem, ShiftOp, Signedness, Size, Source, UnaryOp,
};
pub use table::{Availability, Encoding, Form, Length, Map, Opcode, Prefix, RmWidth, TableInst};
pub use visit::Visitor;

use crate::Symbol;
use crate::registers::{Reg, X86Reg};

/// One machine instruction, or a short sequence that the allocator must not separate.
///
/// Results of 32 bits clear the upper half of their register; narrower ones leave the rest as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inst {
    /// Sets all 64 bits.
    Constant {
        dst: Reg,
        value: u64,
    },
    /// Clears a whole vector register.
    ZeroVector {
        dst: Reg,
    },
    /// A value that nothing depends on. No code.
    Undefined {
        dst: Reg,
    },
    /// A load of any size, or the zero extension of a register. All 64 bits are set.
    ZeroExtend {
        from: Size,
        dst: Reg,
        src: RegMem,
    },
    SignExtend {
        from: Size,
        to: Size,
        dst: Reg,
        src: RegMem,
    },
    /// A load that must happen even if its result is unused. Zero-extends.
    OrderedLoad {
        size: Size,
        dst: Reg,
        address: Address,
    },
    Store {
        size: Size,
        address: Address,
        src: RegImm,
    },
    Lea {
        size: Size,
        dst: Reg,
        address: Address,
    },

    /// Any but [`AluOp::Cmp`].
    Alu {
        op: AluOp,
        size: Size,
        dst: Reg,
        lhs: Reg,
        rhs: Source,
    },
    /// `[address] op= src`, atomically if `locked`.
    AluToMemory {
        op: AluOp,
        size: Size,
        locked: bool,
        address: Address,
        src: RegImm,
    },
    /// [`UnaryOp::Not`] or [`UnaryOp::Neg`].
    Unary {
        op: UnaryOp,
        size: Size,
        dst: Reg,
        src: Reg,
    },
    ByteSwap {
        size: Size,
        dst: Reg,
        src: Reg,
    },
    Shift {
        op: ShiftOp,
        size: Size,
        dst: Reg,
        src: Reg,
        count: RegImm,
    },
    /// Shifts `src`, moving in the bits of `fill`.
    DoubleShift {
        left: bool,
        size: Size,
        dst: Reg,
        src: Reg,
        fill: Reg,
        count: RegImm,
    },
    /// Any but [`BitOp::Test`].
    ChangeBit {
        op: BitOp,
        size: Size,
        dst: Reg,
        src: Reg,
        bit: RegImm,
    },
    /// `bsr` if `reverse`, else `bsf`. A zero `src` gives `if_zero`, as on every x86-64 processor.
    BitScan {
        reverse: bool,
        size: Size,
        dst: Reg,
        src: RegMem,
        if_zero: Reg,
    },
    /// The low half of a product, for 16 bits and more.
    Multiply {
        size: Size,
        dst: Reg,
        lhs: Reg,
        rhs: RegMem,
    },
    MultiplyBy {
        size: Size,
        dst: Reg,
        src: RegMem,
        factor: i32,
    },
    /// Both halves of a product. For 8 bits, both are in `low`.
    MultiplyWide {
        signedness: Signedness,
        size: Size,
        low: Reg,
        high: Reg,
        lhs: Reg,
        rhs: RegMem,
    },
    /// For 32 or 64 bits.
    Divide {
        signedness: Signedness,
        size: Size,
        quotient: Reg,
        remainder: Reg,
        lhs: Reg,
        rhs: Reg,
    },

    /// At most one operand is memory.
    Compare {
        size: Size,
        lhs: RegMem,
        rhs: Source,
    },
    Test {
        size: Size,
        lhs: RegMem,
        rhs: RegImm,
    },
    /// Copies a bit to the carry flag.
    TestBit {
        size: Size,
        src: Reg,
        bit: RegImm,
    },
    /// Sets the low byte to 0 or 1. The other bytes are those of `rest`, or else undefined.
    Set {
        cond: Cond,
        dst: Reg,
        rest: Option<Reg>,
    },
    /// All ones if the carry flag is set, else zero.
    SpreadCarry {
        size: Size,
        dst: Reg,
    },
    /// `cmov`, for 32 or 64 bits.
    Select {
        cond: Cond,
        size: Size,
        dst: Reg,
        if_true: Reg,
        if_false: Reg,
    },
    /// A branch around a move between vector registers.
    SelectVector {
        cond: Cond,
        length: Length,
        dst: Reg,
        if_true: Reg,
        if_false: Reg,
    },
    /// Converts a 64-bit integer as a signed one, and branches to do it again if it is too large.
    UnsignedToFloat {
        is_double: bool,
        has_avx: bool,
        dst: Reg,
        src: Reg,
        temporary: Reg,
    },

    /// Removed when its results are unused.
    Table(TableInst),
    /// Kept even when its results are unused.
    OrderedTable(TableInst),
    /// An instruction without explicit operands, such as `pause` or `rdtsc`. It may change the flags.
    Bytes {
        text: &'static str,
        bytes: &'static [u8],
        clobbers: RegSet,
    },

    /// `xchg`, or `lock xadd` if `add`.
    Exchange {
        add: bool,
        size: Size,
        old: Reg,
        address: Address,
        src: Reg,
    },
    /// Sets the zero flag on success.
    CompareExchange {
        size: Size,
        old: Reg,
        address: Address,
        expected: Reg,
        new: Reg,
    },
    /// `lock cmpxchg16b`, whose six registers are added to it. With `retry`, until it succeeds.
    CompareExchangePair {
        address: Reg,
        retry: bool,
    },
    /// A compare-and-exchange loop.
    AtomicUpdate {
        op: AtomicUpdate,
        size: Size,
        old: Reg,
        temp: Reg,
        address: Address,
        src: Reg,
    },

    /// Says that the next call or return passes on a vector of more than 128 bits. No code.
    PassesWideVector,
    /// Finds a thread local by a call: ELF's general-dynamic access, or through its descriptor.
    ThreadLocalCall {
        dst: Reg,
        symbol: Symbol,
        has_descriptor: bool,
    },

    Control(Control<Callee, Cond>),
}

/// Where a call goes. That of a tail call, if it is in memory, is addressed without registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(Symbol),
    Indirect(RegMem),
}

/// An atomic read-modify-write operation that has no instruction of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicUpdate {
    Alu(AluOp),
    Nand,
    /// Keeps the old value where comparing it with the operand gives this condition.
    KeepIf(Cond),
}

impl Instruction for Inst {
    type Callee = Callee;
    type Test = Cond;

    fn from_control(control: ControlOf<Inst>) -> Inst {
        Inst::Control(control)
    }

    fn as_control(&self) -> Option<&ControlOf<Inst>> {
        if let Inst::Control(control) = self { Some(control) } else { None }
    }

    fn addresses_frame(&self) -> bool {
        { *self }.address_mut().is_some_and(|address| {
            matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(Reg::RSP))
        })
    }

    fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        self.walk(&mut visitor);
    }

    fn without_result(self) -> Inst {
        match self {
            Inst::Alu { op: AluOp::Sub, size, lhs, rhs, .. } => {
                Inst::Compare { size, lhs: lhs.into(), rhs }
            }
            _ => self,
        }
    }

    fn has_effect(&self) -> bool {
        match self {
            Inst::Table(inst) => inst.destination_memory().is_some(),
            Inst::Constant { .. }
            | Inst::ZeroVector { .. }
            | Inst::Undefined { .. }
            | Inst::ZeroExtend { .. }
            | Inst::SignExtend { .. }
            | Inst::Lea { .. }
            | Inst::Alu { .. }
            | Inst::Unary { .. }
            | Inst::ByteSwap { .. }
            | Inst::Shift { .. }
            | Inst::DoubleShift { .. }
            | Inst::ChangeBit { .. }
            | Inst::BitScan { .. }
            | Inst::Multiply { .. }
            | Inst::MultiplyBy { .. }
            | Inst::MultiplyWide { .. }
            | Inst::Divide { .. }
            | Inst::Compare { .. }
            | Inst::Test { .. }
            | Inst::TestBit { .. }
            | Inst::Set { .. }
            | Inst::SpreadCarry { .. }
            | Inst::Select { .. }
            | Inst::SelectVector { .. }
            | Inst::UnsignedToFloat { .. }
            | Inst::ThreadLocalCall { .. } => false,
            _ => true,
        }
    }

    fn reads_flags(&self) -> bool {
        match self {
            Inst::Alu { op, .. } | Inst::AluToMemory { op, .. } => op.reads_carry(),
            Inst::Set { .. }
            | Inst::SpreadCarry { .. }
            | Inst::Select { .. }
            | Inst::SelectVector { .. }
            | Inst::Control(Control::Branch { .. }) => true,
            _ => false,
        }
    }

    fn writes_flags(&self) -> bool {
        match self {
            Inst::Table(inst) | Inst::OrderedTable(inst) => inst.opcode.writes_flags,
            Inst::Unary { op, .. } => *op != UnaryOp::Not,
            Inst::Constant { .. }
            | Inst::ZeroVector { .. }
            | Inst::Undefined { .. }
            | Inst::ZeroExtend { .. }
            | Inst::SignExtend { .. }
            | Inst::OrderedLoad { .. }
            | Inst::Store { .. }
            | Inst::Lea { .. }
            | Inst::ByteSwap { .. }
            | Inst::Set { .. }
            | Inst::Select { .. }
            | Inst::SelectVector { .. } => false,
            _ => true,
        }
    }

    fn as_rematerialisable(&self) -> Option<Reg> {
        let is_fixed = |address: &Address| {
            address.index.is_none()
                && matches!(address.base, Base::Slots | Base::Incoming | Base::Symbol(_))
        };
        let never_changes = |rm: &RegMem| match rm {
            RegMem::Mem(Address { base, index: None, .. }) => matches!(
                base,
                Base::Got(_) | Base::GotThreadOffset(_) | Base::Symbol(Symbol::ReadOnly)
            ),
            _ => false,
        };
        match self {
            Inst::Constant { dst, .. } | Inst::ZeroVector { dst } | Inst::Undefined { dst } => {
                Some(*dst)
            }
            Inst::Lea { dst, address, .. } if is_fixed(address) => Some(*dst),
            Inst::ZeroExtend { dst, src, .. } if never_changes(src) => Some(*dst),
            Inst::Table(inst)
                if inst.opcode.form == Form::Unary
                    && !inst.opcode.writes_flags
                    && inst.mask.is_none()
                    && never_changes(&inst.rm) =>
            {
                inst.dst.filter(|dst| dst.is_virtual())
            }
            _ => None,
        }
    }

    fn is_call(&self) -> bool {
        matches!(self, Inst::Control(Control::Call { .. }) | Inst::ThreadLocalCall { .. })
    }

    fn clobbers(&self) -> RegSet {
        match self {
            Inst::ThreadLocalCall { .. } => crate::registers::CALLER_SAVED,
            Inst::Bytes { clobbers, .. } | Inst::Control(Control::Call { clobbers, .. }) => {
                *clobbers
            }
            _ => RegSet::EMPTY,
        }
    }
}
