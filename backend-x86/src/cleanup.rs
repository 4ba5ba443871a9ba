//! Tidies what selection leaves: it removes the code of nodes that every user folded, and the
//! comparisons whose outcome the flags already hold.

use crate::inst::{AluOp, Cond, Inst, RegMem, Role, Size, Source};
use crate::machine::MachineCode;
use crate::registers::Reg;

/// One backward sweep suffices, since every use follows its definition.
pub fn remove_dead_code(code: &mut MachineCode) {
    let mut is_used = vec![false; code.significant_bits.len()];
    let mut flags_are_live = false;
    // Whether the instruction that owns the `Extra`s being visited can do without unused results.
    let mut results_are_optional = false;
    for (slot, _) in code.insts.iter_mut().rev() {
        let Some(inst) = slot else { continue };
        let is_needed = match *inst {
            Inst::Extra(reg, Role::WriteFixed(_)) => is_used[reg.index()] || !results_are_optional,
            Inst::Extra(..) => true,
            _ => {
                results_are_optional =
                    matches!(inst, Inst::Parameters | Inst::Call(_) | Inst::Invoke { .. });
                let mut has_used_result = inst.has_effect();
                if !has_used_result {
                    inst.visit(&mut |reg: &mut Reg, role: Role| {
                        has_used_result |= !role.is_read() && is_used[reg.index()];
                    });
                }
                if !has_used_result {
                    *inst = without_result(*inst);
                }
                has_used_result || (flags_are_live && inst.writes_flags())
            }
        };
        if is_needed {
            flags_are_live = inst.reads_flags() || (flags_are_live && !inst.writes_flags());
            inst.visit(&mut |reg: &mut Reg, role: Role| is_used[reg.index()] |= role.is_read());
        } else {
            *slot = None;
        }
    }
}

/// An instruction that sets the same flags, and needs no register for a result if it can.
fn without_result(inst: Inst) -> Inst {
    match inst {
        Inst::Alu { op: AluOp::Sub, size, lhs, rhs, .. } => {
            Inst::Compare { size, lhs: lhs.into(), rhs }
        }
        _ => inst,
    }
}

/// Removes an instruction that would set the flags to what they are. Its results become aliases.
pub fn reuse_flags(code: &mut MachineCode) {
    for block in &code.blocks {
        let insts = &mut code.insts[block.insts.clone()];
        let mut writer: Option<Inst> = None;
        for position in 0..insts.len() {
            let Some(inst) = insts[position].0 else { continue };
            let later = insts[position + 1..].iter().filter_map(|(inst, _)| inst.as_ref());
            let is_redundant = match (writer, inst) {
                (None, _) => false,
                (Some(Inst::Alu { op, size, dst: original, lhs, rhs }), Inst::Alu { dst, .. }) => {
                    let repeats = inst == Inst::Alu { op, size, dst, lhs, rhs }
                        && !op.reads_carry()
                        && !matches!(rhs, Source::Mem(_));
                    if repeats {
                        code.aliases.push((dst, original));
                    }
                    repeats
                }
                (
                    Some(writer),
                    Inst::Compare { size, lhs: RegMem::Reg(reg), rhs: Source::Imm(0) },
                ) if writer != inst => {
                    let fits = u32::from(code.significant_bits[reg.index()]) <= size.bits();
                    reflects(writer, reg, size, fits).is_some_and(|also_sign| {
                        reads_only(later, |cond| match cond {
                            Cond::Equal | Cond::NotEqual => true,
                            Cond::Sign | Cond::NoSign => also_sign,
                            _ => false,
                        })
                    })
                }
                // A sum is below one of its terms just if the addition carried.
                (
                    Some(Inst::Alu { op: AluOp::Add, size, dst, lhs, rhs }),
                    Inst::Compare { size: compared, lhs: RegMem::Reg(sum), rhs: Source::Reg(term) },
                ) if (size, dst) == (compared, sum) && (term == lhs || rhs == term.into()) => {
                    reads_only(later, |cond| matches!(cond, Cond::Below | Cond::AboveOrEqual))
                }
                (Some(writer), _) => is_same_comparison(writer, inst),
            };
            if is_redundant {
                insts[position].0 = None;
            } else if inst.writes_flags() {
                writer = Some(inst);
            }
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
            | Inst::Branch { cond, or: None, .. }
                if allowed(cond) => {}
            Inst::Alu { op, .. } if op.reads_carry() => return allowed(Cond::Below),
            _ if inst.reads_flags() => return false,
            _ if inst.writes_flags() => break,
            _ => {}
        }
    }
    true
}
