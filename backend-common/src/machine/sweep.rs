//! Removes the code of nodes that every user has folded.

use super::{Entry, Instruction, MachineCode, Role};

impl<I: Instruction> MachineCode<I> {
    /// One backward sweep suffices, since every use follows its definition.
    pub(crate) fn remove_dead_code(&mut self) {
        let mut is_used = vec![false; self.significant_bits.len()];
        self.aliases.iter().for_each(|(_, original)| is_used[original.index()] = true);
        let mut flags_are_live = false;
        // Whether the owner of the operands being visited can do without unused results.
        let mut results_are_optional = false;
        for (entry, _) in self.entries.iter_mut().rev() {
            match entry {
                Entry::Operand(reg, Role::WriteFixed(_)) => {
                    if results_are_optional && !is_used[reg.index()] {
                        *entry = Entry::Removed;
                    }
                }
                Entry::Operand(reg, role) => is_used[reg.index()] |= role.is_read(),
                Entry::Parameters => results_are_optional = true,
                Entry::Jump(_) | Entry::Removed => {}
                Entry::Inst(inst) => {
                    results_are_optional = inst.is_call();
                    let mut is_needed = inst.has_effect();
                    if !is_needed {
                        inst.visit(|reg, role| {
                            is_needed |= !role.is_read() && is_used[reg.index()]
                        });
                    }
                    if !is_needed {
                        if !(flags_are_live && inst.writes_flags()) {
                            *entry = Entry::Removed;
                            continue;
                        }
                        *inst = inst.without_result();
                    }
                    flags_are_live = inst.reads_flags() || (flags_are_live && !inst.writes_flags());
                    inst.visit(|reg, role| is_used[reg.index()] |= role.is_read());
                }
            }
        }
    }
}
