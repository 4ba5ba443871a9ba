//! What an instruction asks of the register allocator.
//!
//! An instruction has an early and a late moment. By default it reads early and writes late, so a
//! result may share a register with an input that dies. A sequence that writes a result before it
//! has read all its inputs marks the result [`Operand::early`], or the input [`Operand::late`].
//! Clobbers happen late: early uses and fixed definitions may be in clobbered registers, and
//! nothing else is. An instruction never changes an input, unless that register is also a result
//! or a clobber.

use crate::registers::{PReg, VReg};

/// Whether an operand is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Use,
    Def,
}

/// When, within its instruction, an operand is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Early,
    Late,
}

/// Where an operand may be. Numbers are positions in the same instruction's operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// Any register of the value's class.
    Reg,
    /// A register, or the value's spill slot.
    RegOrStack,
    Fixed(PReg),
    /// A result in the register of the early use `input`, which the allocator copies first if it
    /// lives on. No other value of the instruction is in that register. With `commutes_with`, the
    /// allocator may exchange the two inputs' values; the emitter need not know.
    Reuse {
        input: u8,
        commutes_with: Option<u8>,
    },
    /// A result in any register, though the instruction is cheaper in that of one of these inputs.
    Prefer {
        input: u8,
        or: Option<u8>,
    },
}

/// One register operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub vreg: VReg,
    pub kind: OperandKind,
    pub timing: Timing,
    pub constraint: Constraint,
}

impl Operand {
    const fn read(vreg: VReg, constraint: Constraint) -> Operand {
        Operand { vreg, kind: OperandKind::Use, timing: Timing::Early, constraint }
    }

    const fn write(vreg: VReg, constraint: Constraint) -> Operand {
        Operand { vreg, kind: OperandKind::Def, timing: Timing::Late, constraint }
    }

    pub const fn use_reg(vreg: VReg) -> Operand {
        Operand::read(vreg, Constraint::Reg)
    }

    /// An input that the instruction can also read from a spill slot.
    pub const fn use_any(vreg: VReg) -> Operand {
        Operand::read(vreg, Constraint::RegOrStack)
    }

    pub const fn use_fixed(vreg: VReg, reg: PReg) -> Operand {
        Operand::read(vreg, Constraint::Fixed(reg))
    }

    pub const fn def_reg(vreg: VReg) -> Operand {
        Operand::write(vreg, Constraint::Reg)
    }

    /// A result that the instruction can also write to a spill slot, filling the value's size.
    pub const fn def_any(vreg: VReg) -> Operand {
        Operand::write(vreg, Constraint::RegOrStack)
    }

    pub const fn def_fixed(vreg: VReg, reg: PReg) -> Operand {
        Operand::write(vreg, Constraint::Fixed(reg))
    }

    /// The result of a two-address instruction, which overwrites operand number `input`.
    pub const fn def_reuse(vreg: VReg, input: u8) -> Operand {
        Operand::write(vreg, Constraint::Reuse { input, commutes_with: None })
    }

    /// As [`Operand::def_reuse`], where the values of `input` and `other` may be exchanged.
    pub const fn def_reuse_commutative(vreg: VReg, input: u8, other: u8) -> Operand {
        Operand::write(vreg, Constraint::Reuse { input, commutes_with: Some(other) })
    }

    /// A result with a shorter form when it shares an input's register, as `add` is to `lea`.
    pub const fn def_prefer(vreg: VReg, input: u8, or: Option<u8>) -> Operand {
        Operand::write(vreg, Constraint::Prefer { input, or })
    }

    /// A scratch register, distinct from every other operand. `vreg` must be fresh.
    pub const fn temp(vreg: VReg) -> Operand {
        Operand::def_reg(vreg).early()
    }

    /// Makes a result distinct from all inputs.
    pub const fn early(self) -> Operand {
        Operand { timing: Timing::Early, ..self }
    }

    /// Makes an input distinct from all results and clobbers.
    pub const fn late(self) -> Operand {
        Operand { timing: Timing::Late, ..self }
    }
}
