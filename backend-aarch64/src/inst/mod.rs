//! The machine instructions that selection produces and emission encodes.

pub mod opcodes;
mod operands;
mod table;

use brine_backend_common::machine::{Control, ControlOf, Instruction};
use brine_backend_common::registers::RegSet;
use brine_middle::{Ordering, Update};

pub use brine_backend_common::machine::Role;
pub use operands::{
    AccessMode, Address, AluOp, Base, Cond, Extend, Field, Fill, Index, Operand, Shift, Size, Test,
};
#[cfg(test)]
pub use table::Number;
pub use table::{Opcode, Operation, Shape, Sizing, Trait, View};

use crate::Symbol;
use crate::registers::{LINK, Reg, STACK, TAIL_TARGET, ZERO};

/// One machine instruction, or a short sequence that the allocator must not separate.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Inst {
    Constant {
        dst: Reg,
        value: u64,
    },
    /// Repeats 64 bits in a vector register. They must be a modified immediate.
    Pattern {
        dst: Reg,
        bits: u64,
    },
    /// A value that nothing depends on. No code.
    Undefined {
        dst: Reg,
    },
    /// The address itself, which has no index.
    Address {
        dst: Reg,
        address: Address,
    },
    /// What the linker has to say of a symbol that is not simply near.
    LookUp {
        dst: Reg,
        symbol: Symbol,
        what: LookUp,
    },
    /// `thread` plus the offset of a thread local of the executable.
    ThreadLocal {
        dst: Reg,
        thread: Reg,
        symbol: Symbol,
    },

    Load {
        access: AccessMode,
        bytes: u8,
        dst: Reg,
        address: Address,
    },
    Store {
        access: AccessMode,
        bytes: u8,
        src: Reg,
        address: Address,
    },
    /// Two accesses side by side, of `bytes` each. The address has no index.
    LoadPair {
        bytes: u8,
        dst: [Reg; 2],
        address: Address,
    },
    StorePair {
        bytes: u8,
        src: [Reg; 2],
        address: Address,
    },
    Prefetch {
        operation: u8,
        address: Reg,
    },

    /// Only arithmetic and `And` can set the flags. A comparison has [`ZERO`] as its result.
    Alu {
        op: AluOp,
        size: Size,
        sets_flags: bool,
        dst: Reg,
        lhs: Reg,
        rhs: Operand,
    },
    /// `kept` matters for [`Fill::Keep`], and is otherwise [`ZERO`].
    Bitfield {
        fill: Fill,
        size: Size,
        field: Field,
        dst: Reg,
        src: Reg,
        kept: Reg,
    },
    Table(Operation),

    /// With `in_one`, an instruction of the large system extensions, and else a loop of exclusive
    /// accesses that needs `temp`.
    AtomicUpdate {
        update: Update,
        atomic: Atomic,
        old: Reg,
        temp: Reg,
        src: Reg,
    },
    /// Sets the zero flag on success.
    CompareExchange {
        atomic: Atomic,
        old: Reg,
        expected: Reg,
        new: Reg,
    },
    /// A load, a store or a comparing exchange of two words. The operands that are added to it are
    /// the two that it reads from memory, and then none, the new ones, or the expected and the new.
    AtomicPair(Atomic),

    Control(Control<Callee, Test>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LookUp {
    /// Its address, from the global offset table.
    Address,
    /// Its distance from the thread pointer, from the global offset table.
    ThreadOffset,
    /// The same, by a call through its descriptor that keeps nearly all registers.
    Descriptor,
    /// The address of a thread local of macOS, by a call through its descriptor that does likewise.
    Variable,
}

/// What all atomic operations have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub bytes: u8,
    pub ordering: Ordering,
    pub in_one: bool,
    pub address: Reg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(Symbol),
    Indirect(Reg),
}

impl Inst {
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Inst::Address { address, .. }
            | Inst::Load { address, .. }
            | Inst::Store { address, .. }
            | Inst::LoadPair { address, .. }
            | Inst::StorePair { address, .. } => Some(address),
            _ => None,
        }
    }
}

impl Instruction for Inst {
    type Callee = Callee;
    type Test = Test;

    fn from_control(control: ControlOf<Inst>) -> Inst {
        Inst::Control(control)
    }

    fn as_control(&self) -> Option<&ControlOf<Inst>> {
        if let Inst::Control(control) = self { Some(control) } else { None }
    }

    fn addresses_frame(&self) -> bool {
        { *self }.address_mut().is_some_and(|address| {
            matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(STACK))
        })
    }

    fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        use Role::{Overwrite, Read, ReadFixed, Write, WriteEarly, WriteFixed};
        let mut v = |reg: &mut Reg, role| {
            if reg.is_virtual() {
                visitor(reg, role);
            }
        };
        if let Some(Address { base: Base::Reg(base), index, .. }) = self.address_mut() {
            v(base, Read);
            index.iter_mut().for_each(|index| v(&mut index.reg, Read));
        }
        match self {
            Inst::LookUp { dst, what: LookUp::Descriptor | LookUp::Variable, .. } => {
                v(dst, WriteFixed(Reg::general(0)))
            }
            Inst::Constant { dst, .. }
            | Inst::Pattern { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. }
            | Inst::LookUp { dst, .. }
            | Inst::Load { dst, .. } => v(dst, Write),
            Inst::ThreadLocal { dst, thread: src, .. }
            | Inst::Bitfield { dst, src, kept: ZERO, .. } => {
                v(src, Read);
                v(dst, Write);
            }
            Inst::Store { src, .. } | Inst::Prefetch { address: src, .. } => v(src, Read),
            Inst::LoadPair { dst, .. } => dst.iter_mut().for_each(|dst| v(dst, Write)),
            Inst::StorePair { src, .. } => src.iter_mut().for_each(|src| v(src, Read)),
            Inst::Alu { dst, lhs, rhs, .. } => {
                v(lhs, Read);
                if let Operand::Shifted(rhs, ..) | Operand::Extended(rhs, ..) = rhs {
                    v(rhs, Read);
                }
                v(dst, Write);
            }
            Inst::Bitfield { dst, src, kept, .. } => {
                v(kept, Read);
                v(src, Read);
                v(dst, Overwrite(0));
            }
            Inst::Table(Operation { regs: [dst, inputs @ ..], accumulator, .. }) => {
                let role = if *accumulator == ZERO { Write } else { Overwrite(0) };
                v(accumulator, Read);
                inputs.iter_mut().for_each(|input| v(input, Read));
                v(dst, role);
            }
            Inst::AtomicUpdate { atomic, old, temp, src, .. } => {
                v(src, Read);
                v(&mut atomic.address, Read);
                v(old, if atomic.in_one { Write } else { WriteEarly });
                v(temp, WriteEarly);
            }
            Inst::CompareExchange { atomic, old, expected, new } => {
                [&mut atomic.address, expected, new].into_iter().for_each(|input| v(input, Read));
                v(old, WriteEarly);
            }
            Inst::AtomicPair(atomic) => v(&mut atomic.address, Read),
            Inst::Control(control) => match control {
                Control::Call { callee: Callee::Indirect(target), .. } => v(target, Read),
                Control::TailCall(Callee::Indirect(target)) => v(target, ReadFixed(TAIL_TARGET)),
                Control::Branch {
                    test: Test::Zero { reg, .. } | Test::Bit { reg, .. }, ..
                } => v(reg, Read),
                _ => {}
            },
        }
    }

    fn has_effect(&self) -> bool {
        match self {
            Inst::Table(operation) => operation.opcode.has(Trait::HasEffect),
            Inst::Load { access, .. } => matches!(
                access,
                AccessMode::Volatile
                    | AccessMode::Ordered
                    | AccessMode::Bytewise { is_volatile: true }
            ),
            Inst::Constant { .. }
            | Inst::Pattern { .. }
            | Inst::Undefined { .. }
            | Inst::Address { .. }
            | Inst::LookUp { .. }
            | Inst::ThreadLocal { .. }
            | Inst::LoadPair { .. }
            | Inst::Alu { .. }
            | Inst::Bitfield { .. } => false,
            _ => true,
        }
    }

    fn reads_flags(&self) -> bool {
        match self {
            Inst::Table(operation) => operation.opcode.has(Trait::ReadsFlags),
            _ => matches!(self, Inst::Control(Control::Branch { test: Test::Flags(_), .. })),
        }
    }

    fn writes_flags(&self) -> bool {
        match self {
            Inst::Table(operation) => operation.opcode.has(Trait::WritesFlags),
            Inst::Alu { sets_flags, .. } => *sets_flags,
            Inst::AtomicUpdate { .. }
            | Inst::CompareExchange { .. }
            | Inst::AtomicPair(_)
            | Inst::Control(Control::Assembly { .. }) => true,
            _ => self.is_call(),
        }
    }

    fn without_result(mut self) -> Inst {
        if let Inst::Alu { dst, .. } = &mut self {
            *dst = ZERO;
        }
        self
    }

    fn as_rematerialisable(&self) -> Option<Reg> {
        match *self {
            Inst::Address { address: Address { base: Base::Reg(_), .. }, .. }
            | Inst::LookUp { what: LookUp::Descriptor | LookUp::Variable, .. } => None,
            Inst::Load { dst, address, .. } => {
                (address.base == Base::Symbol(Symbol::ReadOnly)).then_some(dst)
            }
            Inst::Constant { dst, .. }
            | Inst::Pattern { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. }
            | Inst::LookUp { dst, .. } => Some(dst),
            _ => None,
        }
    }

    fn is_call(&self) -> bool {
        matches!(
            self,
            Inst::Control(Control::Call { .. })
                | Inst::LookUp { what: LookUp::Descriptor | LookUp::Variable, .. }
        )
    }

    fn clobbers(&self) -> RegSet {
        match self {
            Inst::Control(Control::Call { clobbers, .. }) => *clobbers,
            Inst::LookUp { what: LookUp::Variable, .. } => {
                RegSet::of(&[TAIL_TARGET.physical(), LINK.physical()])
            }
            Inst::LookUp { what: LookUp::Descriptor, .. } => {
                RegSet::of(&[Reg::general(1).physical(), LINK.physical()])
            }
            _ => RegSet::EMPTY,
        }
    }
}
