//! Which instructions set the same flags.

use brine_backend_common::machine::{Control, FlagsContext, Instruction, ReuseFlags};

use crate::encode::immediates::modified;
use crate::inst::{Alu, AluOp, Cond, Flags, Inst, Operand};
use crate::registers::NONE;

impl ReuseFlags for Inst {
    fn could_write_flags(&self) -> bool {
        matches!(self, Inst::Alu { alu, .. } if can_set_flags(alu))
    }

    fn absorb(&mut self, later: Inst, context: &mut FlagsContext<Inst>) -> bool {
        let (Inst::Alu { alu: first, .. }, Inst::Alu { alu: second, .. }) = (&mut *self, later)
        else {
            return matches!(later, Inst::Table(it) if it.opcode.results == 0)
                && later.writes_flags()
                && *self == later;
        };
        if !can_set_flags(first) {
            return false;
        }
        let is_same = (first.op, first.lhs, first.rhs) == (second.op, second.lhs, second.rhs);
        if is_same && !later.reads_flags() && [first.flags, second.flags].contains(&Flags::Set) {
            match (first.dst, second.dst) {
                (_, NONE) => {}
                (NONE, dst) => first.dst = dst,
                (kept, dropped) => context.aliases.push((dropped, kept)),
            }
        } else if first.dst == NONE
            || second != Alu::compare(first.dst, Operand::Imm(0))
            || !asks_only_of_value(context)
        {
            return false;
        }
        first.flags = Flags::Set;
        true
    }
}

/// Only the 16-bit `mul` sets them, and an immediate of twelve plain bits leaves no room to ask.
fn can_set_flags(alu: &Alu) -> bool {
    alu.op != AluOp::Mul && !matches!(alu.rhs, Operand::Imm(value) if modified(value).is_none())
}

/// Whether all that read the flags next ask only for the sign and the zero flag.
fn asks_only_of_value(context: &FlagsContext<Inst>) -> bool {
    for inst in context.following() {
        let cond = match *inst {
            Inst::Select { cond, .. }
            | Inst::Guarded { cond, .. }
            | Inst::Control(Control::Branch { test: cond, .. }) => Some(cond),
            _ => None,
        };
        if inst.reads_flags() && !matches!(cond, Some(Cond::Eq | Cond::Ne | Cond::Mi | Cond::Pl)) {
            return false;
        }
        if inst.writes_flags() {
            break;
        }
    }
    true
}
