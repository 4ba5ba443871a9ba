//! Which instructions set the flags to what they already are.

use brine_backend_common::machine::{Control, FlagsContext, Instruction, ReuseFlags};

use crate::inst::{AluOp, Cond, Inst, RegImm, RegMem, Size, Source};
use crate::registers::Reg;

impl ReuseFlags for Inst {
    fn absorb(&mut self, later: Inst, context: &mut FlagsContext<Inst>) -> bool {
        match (*self, later) {
            (Inst::Alu { op, size, dst: original, lhs, rhs }, Inst::Alu { dst, .. }) => {
                let repeats = later == Inst::Alu { op, size, dst, lhs, rhs }
                    && !op.reads_carry()
                    && !matches!(rhs, Source::Mem(_));
                if repeats {
                    context.aliases.push((dst, original));
                }
                repeats
            }
            (writer, Inst::Compare { size, lhs: RegMem::Reg(reg), rhs: Source::Imm(0) })
                if writer != later =>
            {
                let fits = u32::from(context.significant_bits[reg.index()]) <= size.bits();
                reflects(writer, reg, size, fits).is_some_and(|also_sign| {
                    reads_only(context.following(), |cond| match cond {
                        Cond::Equal | Cond::NotEqual => true,
                        Cond::Sign | Cond::NoSign => also_sign,
                        _ => false,
                    })
                })
            }
            // A sum is below one of its terms just if the addition carried.
            (
                Inst::Alu { op: AluOp::Add, size, dst, lhs, rhs },
                Inst::Compare { size: compared, lhs: RegMem::Reg(sum), rhs: Source::Reg(term) },
            ) if (size, dst) == (compared, sum) && (term == lhs || rhs == term.into()) => {
                reads_only(context.following(), |cond| {
                    matches!(cond, Cond::Below | Cond::AboveOrEqual)
                })
            }
            // In a chain of additions, the carry is still in its flag.
            (_, Inst::TestBit { src, bit: RegImm::Imm(0), .. }) => {
                let saved = Inst::Set { cond: Cond::Below, dst: src, rest: None };
                let is_there = context.between().any(|inst| *inst == saved);
                context.leaves_dead_code |= is_there;
                is_there
            }
            (writer, _) => is_same_comparison(writer, later),
        }
    }
}

/// Whether `later` compares the same registers or constants as `earlier` did.
fn is_same_comparison(earlier: Inst, later: Inst) -> bool {
    match (earlier, later) {
        (_, Inst::Compare { rhs: Source::Mem(_), .. }) => false,
        (Inst::Alu { op: AluOp::Sub, size, lhs, rhs, .. }, Inst::Compare { .. }) => {
            later == Inst::Compare { size, lhs: lhs.into(), rhs }
        }
        (_, Inst::Compare { lhs: RegMem::Reg(_), .. } | Inst::Test { lhs: RegMem::Reg(_), .. }) => {
            earlier == later
        }
        _ => false,
    }
}

/// If `writer` left the zero flag as a test of `reg` would, whether that holds for the sign too.
/// `fits` says that `reg` has no bits above `tested`.
fn reflects(writer: Inst, reg: Reg, tested: Size, fits: bool) -> Option<bool> {
    match writer {
        Inst::Alu { size, dst, .. }
            if dst == reg && (size == tested || fits && size >= Size::B32) =>
        {
            Some(size == tested)
        }
        _ => None,
    }
}

/// Whether all that `insts` ask of the current flags are conditions that `allowed` accepts.
fn reads_only<'a>(insts: impl Iterator<Item = &'a Inst>, allowed: impl Fn(Cond) -> bool) -> bool {
    for inst in insts {
        match *inst {
            Inst::Set { cond, .. }
            | Inst::Select { cond, .. }
            | Inst::SelectVector { cond, .. }
            | Inst::Control(Control::Branch { test: cond, or: None, .. })
                if allowed(cond) => {}
            Inst::Alu { op, .. } if op.reads_carry() => return allowed(Cond::Below),
            _ if inst.reads_flags() => return false,
            _ if inst.writes_flags() => break,
            _ => {}
        }
    }
    true
}
