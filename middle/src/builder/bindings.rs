//! Records where variables are, and follows their values as the graph is finished.

use super::Builder;
use crate::debug::{Base, Binding, Bindings, Change, Path, Piece, VariableId};
use crate::ir::*;
use rustc_hash::FxHashMap;

impl Builder<'_> {
    /// Says where a piece of a variable is throughout its life.
    pub fn add_home(&mut self, binding: Binding) {
        if binding.base != Base::Lost {
            self.graph.bindings.homes.push(binding);
        }
    }

    /// Says where a piece of a variable is from the current position on.
    pub fn rebind(&mut self, binding: Binding) {
        let (block, before) = (self.current_block(), NodeId::new(self.node_count()));
        self.graph.bindings.changes.push(Change { block, before, binding });
    }

    /// Has a piece start from `phi` as soon as that has its value.
    pub(super) fn rebind_to_phi(&mut self, block: BlockId, piece: Piece, phi: NodeId, path: Path) {
        let binding = Binding::new(self, piece, phi, path);
        self.graph.bindings.changes.push(Change { block, before: NodeId(0), binding });
    }

    pub(crate) fn changes_mut(&mut self) -> &mut [Change] {
        &mut self.graph.bindings.changes
    }
}

/// Puts the bindings of an unfinished graph in terms of the nodes and slots that stay.
/// `renumbered` is `NONE` for a dead node.
pub(super) fn finish(
    g: &Graph,
    Bindings { mut homes, mut changes }: Bindings,
    replacements: Option<&[NodeId]>,
    renumbered: &[NodeId],
    slots: &[Option<SlotId>],
) -> Bindings {
    let surviving = |mut binding: Binding| loop {
        binding = match binding.base {
            Base::Slot(slot) => {
                return Some(Binding { base: Base::Slot(slots[slot.index()]?), ..binding });
            }
            Base::Node(n) => match (replacements.map_or(n, |map| map[n.index()]), n) {
                (other, n) if other != n => Binding::new(g, binding.piece, other, binding.path),
                _ if renumbered[n.index()] == NodeId::NONE => binding.by_input(g)?,
                _ => return Some(Binding { base: Base::Node(renumbered[n.index()]), ..binding }),
            },
            Base::Constant(_) => return Some(binding),
            Base::Lost => return None,
        }
    };
    homes.retain_mut(|home| surviving(*home).map(|new| *home = new).is_some());
    if changes.is_empty() {
        return Bindings { homes, changes };
    }

    // A change that stood before a dead node comes to stand before the next live one.
    let mut next_live = vec![NodeId::NONE; renumbered.len() + 1];
    for (index, &n) in renumbered.iter().enumerate().rev() {
        next_live[index] = n.min(next_live[index + 1]);
    }
    // For each variable, how many changes it has, and whether any of them is to a known value.
    let mut tally: FxHashMap<VariableId, (u32, bool)> = FxHashMap::default();
    changes.sort_by_key(|change| (change.block, change.before));
    for Change { before, binding, .. } in &mut changes {
        *before = next_live[before.index()];
        *binding = surviving(*binding).unwrap_or(Binding::lost(binding.piece));
        let (count, is_known) = tally.entry(binding.piece.variable).or_default();
        *count += 1;
        *is_known |= binding.base != Base::Lost;
    }
    changes.retain(|Change { binding, .. }| {
        let (count, is_known) = tally[&binding.piece.variable];
        // As a home it can follow the slot's bytes when those are split.
        let is_home = count == 1 && binding.slot_bytes(g.function.word).is_some();
        homes.extend(is_home.then_some(*binding));
        is_known && !is_home
    });
    Bindings { homes, changes }
}
