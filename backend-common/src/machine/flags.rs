//! Removes the comparisons whose outcome the flags already hold.
//!
//! Selection repeats a comparison at each use, and computes a difference apart from the comparison
//! of its terms. One forward pass over each block offers every instruction to the one that last
//! wrote the flags. Failing that, an instruction that writes the flags is offered to the last one
//! that could have, provided that nothing has touched the flags in between:
//!
//! ```text
//! sub   v1, a, b         subs  v1, a, b
//! cmp   a, b
//! csel  v2, .., lo       csel  v2, .., lo
//! ```

use brine_middle::NodeId;

use super::{Entry, Instruction, MachineCode, Reg};

/// A target's knowledge of which instructions set the same flags.
pub trait ReuseFlags: Instruction {
    /// Whether it has a form that also writes the flags.
    fn could_write_flags(&self) -> bool {
        false
    }

    /// Makes this instruction do the work of a `later` one too, and returns whether it could. The
    /// later one is then removed, so each of its results must become this one's, or an alias.
    fn absorb(&mut self, later: Self, context: &mut FlagsContext<Self>) -> bool;
}

/// What surrounds the later instruction.
pub struct FlagsContext<'a, I> {
    between: &'a [(Entry<I>, NodeId)],
    rest_of_block: &'a [(Entry<I>, NodeId)],
    /// See [`MachineCode`].
    pub significant_bits: &'a [u8],
    pub aliases: &'a mut Vec<(Reg, Reg)>,
    /// To be set if the later instruction may have been the last use of a register.
    pub leaves_dead_code: bool,
}

impl<I> FlagsContext<'_, I> {
    /// The instructions between the two.
    pub fn between(&self) -> impl Iterator<Item = &I> {
        self.between.iter().filter_map(|(entry, _)| entry.as_inst())
    }

    /// The instructions that follow it in its block.
    pub fn following(&self) -> impl Iterator<Item = &I> {
        self.rest_of_block.iter().filter_map(|(entry, _)| entry.as_inst())
    }
}

impl<I: ReuseFlags> MachineCode<I> {
    pub(crate) fn reuse_flags(&mut self) {
        let MachineCode { entries, blocks, significant_bits, aliases, .. } = self;
        let mut has_dead_code = false;
        for block in blocks {
            let entries = &mut entries[block.entries.clone()];
            let (mut writer, mut candidate) = (None::<usize>, None::<usize>);
            for position in 0..entries.len() {
                let Entry::Inst(inst) = entries[position].0 else { continue };
                let (before, rest_of_block) = entries.split_at_mut(position + 1);
                let writes_flags = inst.writes_flags();
                let mut absorbs = |&at: &usize| {
                    let Some(((Entry::Inst(earlier), _), between)) =
                        before[at..position].split_first_mut()
                    else {
                        return false;
                    };
                    let mut context = FlagsContext {
                        between,
                        rest_of_block,
                        significant_bits,
                        aliases,
                        leaves_dead_code: false,
                    };
                    let absorbs = earlier.absorb(inst, &mut context);
                    has_dead_code |= context.leaves_dead_code;
                    absorbs
                };
                let absorber = writer.filter(&mut absorbs);
                let absorber =
                    absorber.or_else(|| candidate.filter(|at| writes_flags && absorbs(at)));
                if absorber.is_some() {
                    (entries[position].0, writer, candidate) = (Entry::Removed, absorber, None);
                } else if writes_flags {
                    (writer, candidate) = (Some(position), None);
                } else if inst.could_write_flags() {
                    candidate = Some(position);
                } else if candidate.is_some() && inst.reads_flags() {
                    candidate = None;
                }
            }
        }
        if has_dead_code {
            self.remove_dead_code();
        }
    }
}
