//! Carries the bindings of variables through a copy, whatever the phase does.
//!
//! The changes of each block are replayed as it is copied. A phase that departs from that loses
//! values instead of leaving stale ones:
//!
//! - an edge that passes blocks by loses what those assign;
//! - so does a join, for the arms that were dropped from a branch which the phase rewrote;
//! - a loop that the phase makes up loses what the loop after it assigns;
//! - a write that is not copied loses the variables that live in its bytes.

use super::Copier;
use crate::analysis::alias::{MemoryRange, Object, object_of};
use crate::debug::{Base, Binding, Change, Piece, VariableId};
use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The state of a copy whose old graph has bindings.
pub(super) struct Replay<'a> {
    /// The old block that the builder's position stands for, and its changes that are yet to come.
    pub at: BlockId,
    ahead: &'a [Change],
    /// The new changes whose nodes have no copy yet, by their index and with the old binding.
    unresolved: Vec<(usize, Binding)>,
    /// From this one on, those belong to the current visit.
    first_of_visit: usize,
    /// The old blocks that a rewritten branch leads to, as long as they have not been copied.
    is_doubtful: Vec<bool>,
    /// The last node that got a plain copy, and the last such terminator.
    pub copied: NodeId,
    stale_bytes: FxHashMap<SlotId, Vec<Range<u64>>>,
    /// Other than slots.
    stale_objects: FxHashSet<Object>,
    /// The old bindings of the new changes that read memory.
    in_memory: Vec<(usize, Binding)>,
}

impl<'a> Replay<'a> {
    pub fn new(old: &'a Graph) -> Option<Box<Self>> {
        (!old.bindings.is_empty()).then(|| {
            Box::new(Replay {
                at: BlockId::ENTRY,
                ahead: &[],
                unresolved: Vec::new(),
                first_of_visit: 0,
                is_doubtful: vec![false; old.block_count()],
                copied: NodeId::NONE,
                stale_bytes: FxHashMap::default(),
                stale_objects: FxHashSet::default(),
                in_memory: Vec::new(),
            })
        })
    }
}

impl<'a> Copier<'a, '_> {
    fn replay(&mut self) -> &mut Replay<'a> {
        self.replay.as_mut().expect("the graph has bindings")
    }

    /// An old piece, for the new graph.
    pub fn piece(&mut self, old: Piece) -> Piece {
        let variable = VariableId { frame: self.location(old.variable.frame), ..old.variable };
        Piece { variable, ..old }
    }

    /// Loses, from here on, the variables that the old loop with this header assigns.
    pub fn lose_assigned_by(&mut self, header: BlockId) {
        if !self.old.bindings.changes.is_empty() {
            let mut blocks = leading_to(self.old, header, header);
            blocks.push(header);
            self.lose_assigned_in(blocks);
        }
    }

    fn lose_assigned_in(&mut self, blocks: impl IntoIterator<Item = BlockId>) {
        let old = self.old;
        for change in blocks.into_iter().flat_map(|block| old.bindings.changes_in(block)) {
            let piece = self.piece(change.binding.piece);
            self.b.rebind(Binding::lost(piece));
        }
    }

    pub(super) fn start_replay(&mut self, block: BlockId) {
        let old = self.old;
        let replay = self.replay();
        (replay.at, replay.ahead) = (block, old.bindings.changes_in(block));
        replay.first_of_visit = replay.unresolved.len();
        replay.is_doubtful[block.index()] = false;
        for from in old.predecessors(block) {
            if self.replay().is_doubtful[from.index()] {
                self.lose_assigned_in([from]);
            }
        }
    }

    /// Replays the changes that precede an old node.
    pub(super) fn replay_before(&mut self, n: NodeId) {
        while let [change, rest @ ..] = self.replay().ahead
            && change.before <= n
        {
            let old = change.binding;
            let (index, piece) = (self.b.bindings.changes.len(), self.piece(old.piece));
            let copy = self.copy_binding(old, piece, true);
            self.b.rebind(copy.unwrap_or(Binding::lost(piece)));
            let replay = self.replay();
            replay.ahead = rest;
            replay.unresolved.extend(copy.is_none().then_some((index, old)));
            replay.in_memory.extend((old.path.loads() > 0).then_some((index, old)));
        }
    }

    /// Replays the rest of the block, whose body has been copied.
    pub(super) fn end_replay(&mut self) {
        self.replay_before(NodeId::NONE);
        let first = self.replay().first_of_visit;
        self.resolve(first, true);
    }

    /// Notes that the phase has dealt with an old node of a body.
    pub(super) fn check_write(&mut self, n: NodeId) {
        let old = self.old;
        let replay = self.replay();
        let Some(place) = MemoryRange::written_by(old, n).filter(|_| replay.copied != n) else {
            return;
        };
        let Object::Slot(slot) = place.object else {
            replay.stale_objects.insert(place.object);
            return;
        };
        let bytes = match (old.op(place.base), u64::try_from(place.offset)) {
            (Op::Slot(_), Ok(start)) => start..start.saturating_add(place.size.unwrap_or(u64::MAX)),
            _ => 0..u64::MAX,
        };
        replay.stale_bytes.entry(slot).or_default().push(bytes);
    }

    /// Notes that the phase has dealt with a block's terminator.
    pub(super) fn check_branch(&mut self, block: BlockId) {
        let old = self.old;
        let replay = self.replay();
        if replay.copied != old.terminator(block) && old.successors(block).len() > 1 {
            old.successors(block).iter().for_each(|arm| replay.is_doubtful[arm.index()] = true);
        }
    }

    /// Notes that the builder's position is about to lead to an old block.
    pub(super) fn check_edge(&mut self, to: BlockId) {
        let old = self.old;
        let at = self.replay().at;
        let is_direct = match old.op(old.head(to)) {
            Op::Region => old.successors(at) == [to],
            _ => old.idom(to) == at,
        };
        if !is_direct && !old.bindings.changes.is_empty() {
            self.lose_assigned_in(leading_to(old, to, at));
        }
    }

    /// Copies the homes, and completes the changes, once all blocks are copied.
    pub(super) fn finish_replay(&mut self) {
        self.resolve(0, false);
        let (old, word) = (self.old, self.b.word());
        let mut replay = self.replay.take().expect("the graph has bindings");
        replay.stale_bytes.values_mut().for_each(|list| list.sort_by_key(|bytes| bytes.start));
        for &(index, binding) in &replay.in_memory {
            let is_touched = |(slot, own): (SlotId, Range<u64>)| {
                let mut stale = replay.stale_bytes.get(&slot).into_iter().flatten();
                stale.any(|bytes| bytes.start < own.end && own.start < bytes.end)
            };
            if replay.is_stale(old, &binding) || binding.slot_bytes(word).is_some_and(is_touched) {
                let change = &mut self.b.changes_mut()[index].binding;
                *change = Binding::lost(change.piece);
            }
        }
        for home in old.bindings.homes.iter().filter(|home| !replay.is_stale(old, home)) {
            let stale = home.slot_bytes(word).and_then(|(slot, _)| replay.stale_bytes.get(&slot));
            let Some(stale) = stale else {
                self.copy_home(*home);
                continue;
            };
            let mut start = 0;
            for bytes in stale.iter().chain([&(u64::MAX..u64::MAX)]) {
                if let Some(part) = home.within(word, start..bytes.start) {
                    self.copy_home(part);
                }
                start = start.max(bytes.end);
            }
        }
    }

    fn copy_home(&mut self, old: Binding) {
        if let Some(copy) = self.copy_binding(old, old.piece, false) {
            let piece = self.piece(old.piece);
            self.b.add_home(Binding { piece, ..copy });
        }
    }

    /// Gives the unresolved changes from `first` on the copies that have been made since.
    fn resolve(&mut self, first: usize, is_in_visit: bool) {
        let mut unresolved = std::mem::take(&mut self.replay().unresolved);
        let mut kept = first;
        for position in first..unresolved.len() {
            let (index, old) = unresolved[position];
            let piece = self.b.bindings.changes[index].binding.piece;
            let mut alternatives = std::iter::successors(Some(old), |old| old.by_input(self.old));
            let copy = match is_in_visit {
                true => self.copy_binding(old, piece, true),
                false => alternatives.find_map(|old| self.copy_binding(old, piece, false)),
            };
            match copy {
                Some(copy) => self.b.changes_mut()[index].binding = copy,
                None => {
                    unresolved[kept] = (index, old);
                    kept += 1;
                }
            }
        }
        unresolved.truncate(kept);
        self.replay().unresolved = unresolved;
    }

    /// Makes no node. A node with several copies has one only within a visit.
    fn copy_binding(&self, old: Binding, piece: Piece, is_in_visit: bool) -> Option<Binding> {
        let base = match old.base {
            Base::Slot(slot) => Base::Slot(self.slot(slot)),
            Base::Node(n) => {
                let copy = self.existing_copy(n, is_in_visit)?;
                let is_alike = self.b.ty(copy) == self.old.ty(n);
                return is_alike.then(|| Binding::new(self.b, piece, copy, old.path));
            }
            base => base,
        };
        Some(Binding { piece, base, ..old })
    }
}

/// The blocks later than `after` from which `target` is reached without passing an earlier one.
fn leading_to(g: &Graph, target: BlockId, after: BlockId) -> Vec<BlockId> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut block = Some(target);
    for next in 0.. {
        let Some(to) = block else { break };
        found.extend(g.predecessors(to).filter(|&from| from > after && seen.insert(from)));
        block = found.get(next).copied();
    }
    found
}

impl Replay<'_> {
    /// Whether its path may load from memory, other than a slot, to which a write was dropped.
    fn is_stale(&self, old: &Graph, binding: &Binding) -> bool {
        match (binding.path.loads(), binding.base) {
            _ if self.stale_objects.is_empty() => false,
            (0, _) | (1, Base::Slot(_)) => false,
            (1, Base::Node(pointer)) => self.stale_objects.contains(&object_of(old, pointer)),
            _ => true,
        }
    }
}
