//! Which binding each variable has at each node: the one that all paths to the node agree on.
//!
//! In optimised code a variable's slot may serve others before and after. So its home there counts
//! from the end of a run of writes to the slot, until the slot's next marker or until it gives up its bytes.

use std::ops::Range;

use brine_middle::analysis::alias::{Object, object_of};
use brine_middle::debug::{Base, Binding, Change, Path, Piece};
use brine_middle::{BlockId, Graph, LocationId, NodeId, Op, OptLevel, Schedule, SlotId};
use smallvec::SmallVec;

use crate::frame_slots::SlotLayout;
use crate::lists::Lists;

/// A function may have this many bindings in force at all its blocks together. One that needs more
/// shows only the variables that never move.
const BUDGET: usize = 1 << 24;

/// Bindings by their number, ascending, and therefore by variable.
pub type InForce = Vec<u32>;

#[derive(Default)]
pub struct Assignments {
    pub bindings: Vec<Assigned>,
    /// Those that hold throughout.
    pub lasting: Vec<u32>,
    /// For each block.
    pub on_entry: Vec<InForce>,
    /// By block, each with the node that it precedes.
    changes: Vec<(BlockId, NodeId, u32)>,
    /// For each node, its block and whether it ends that.
    pub places: Vec<(BlockId, bool)>,
}

pub struct Assigned {
    pub piece: Piece,
    /// Ways to the same bytes, for when the better ones are not computed. None if it is lost.
    pub ways: SmallVec<[(Start, Path); 2]>,
    /// The bindings of the same variable.
    rivals: Range<u32>,
    /// No later block has code of the call that the variable belongs to.
    last_block: BlockId,
}

#[derive(Clone, Copy)]
pub enum Start {
    Constant(u64),
    /// An offset among the slots.
    Slot(u64),
    Node(NodeId),
}

impl Assignments {
    pub fn new(g: &Graph, schedule: &Schedule, slots: &SlotLayout) -> Assignments {
        if g.bindings.is_empty() {
            return Assignments::default();
        }
        let last_blocks = last_blocks(g, schedule);
        let last_block = |binding: &Binding| match g
            .locations
            .get(binding.piece.variable.frame.index())?
            .inlined_at
        {
            LocationId::NONE => Some(BlockId(u32::MAX)),
            call => last_blocks[call.index()],
        };
        let is_optimised = g.function.opt_level != OptLevel::O0;
        let homes = g.bindings.homes.iter().filter(|home| last_block(home).is_some());
        let (in_slots, lasting): (Vec<Binding>, Vec<Binding>) = homes.partition(|home| {
            is_optimised && matches!(home.base, Base::Slot(_)) && home.path.loads() > 0
        });
        let mut changes = g.bindings.changes.clone();
        changes.retain(|change| last_block(&change.binding).is_some());
        add_slot_changes(g, slots, &in_slots, &mut changes);
        changes.sort_by_key(|change| (change.block, change.before));

        let mut all = lasting.clone();
        all.extend(changes.iter().map(|change| change.binding));
        all.sort_unstable();
        all.dedup();
        let number = |binding| all.binary_search(binding).expect("it was listed") as u32;
        let mut bindings = Vec::with_capacity(all.len());
        for rivals in all.chunk_by(|a, b| a.piece.variable == b.piece.variable) {
            let first = bindings.len() as u32;
            bindings.extend(rivals.iter().map(|binding| Assigned {
                piece: binding.piece,
                ways: ways(g, slots, *binding),
                rivals: first..first + rivals.len() as u32,
                last_block: last_block(binding).expect("the others were dropped"),
            }));
        }
        let mut this = Assignments {
            bindings,
            lasting: lasting.iter().map(number).collect(),
            on_entry: Vec::new(),
            changes: changes.iter().map(|c| (c.block, c.before, number(&c.binding))).collect(),
            places: g.nodes().map(|n| (schedule.block(n), g.op(n).is_terminator())).collect(),
        };
        this.lasting.sort_unstable();
        this.lasting.dedup();
        this.on_entry = this.propagate(g).unwrap_or_else(|| {
            this.changes.clear();
            vec![InForce::new(); g.block_count()]
        });
        this
    }

    pub fn changes_in(&self, block: BlockId) -> &[(BlockId, NodeId, u32)] {
        let rest = &self.changes[self.changes.partition_point(|change| change.0 < block)..];
        &rest[..rest.partition_point(|change| change.0 == block)]
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Puts a binding in force, and reports those that it ends.
    pub fn apply(&self, in_force: &mut InForce, number: u32, mut ended: impl FnMut(u32)) {
        let new = &self.bindings[number as usize];
        let mut at = in_force.partition_point(|&other| other < new.rivals.start);
        while let Some(&other) = in_force.get(at).filter(|other| new.rivals.contains(other)) {
            match self.bindings[other as usize].piece.overlaps(&new.piece) {
                true => ended(in_force.remove(at)),
                false => at += 1,
            }
        }
        if !new.ways.is_empty() {
            in_force.insert(in_force.partition_point(|&other| other < number), number);
        }
    }

    fn propagate(&self, g: &Graph) -> Option<Vec<InForce>> {
        if self.changes.is_empty() {
            return None;
        }
        let mut on_entry: Vec<Option<InForce>> = vec![None; g.block_count()];
        let mut is_stale = vec![false; g.block_count()];
        (on_entry[0], is_stale[0]) = (Some(InForce::new()), true);
        let mut spent = 0;
        while is_stale.contains(&true) {
            for block in g.blocks() {
                if !std::mem::take(&mut is_stale[block.index()]) {
                    continue;
                }
                let mut leaving = on_entry[block.index()].clone().expect("it has been reached");
                for &(.., number) in self.changes_in(block) {
                    self.apply(&mut leaving, number, |_| {});
                }
                spent += leaving.len() * g.successors(block).len();
                if spent > BUDGET {
                    return None;
                }
                for &next in g.successors(block) {
                    let entering = &mut on_entry[next.index()];
                    let before = entering.as_ref().map(Vec::len);
                    let entering = entering.get_or_insert_with(|| leaving.clone());
                    match before {
                        Some(_) => entering.retain(|n| leaving.binary_search(n).is_ok()),
                        None => entering.retain(|&n| next <= self.bindings[n as usize].last_block),
                    }
                    is_stale[next.index()] |= before != Some(entering.len());
                }
            }
        }
        Some(on_entry.into_iter().map(Option::unwrap_or_default).collect())
    }
}

fn ways(g: &Graph, slots: &SlotLayout, binding: Binding) -> SmallVec<[(Start, Path); 2]> {
    const MOST: usize = 3;
    let ways = std::iter::successors(Some(binding), |binding| binding.by_input(g));
    let start = |binding: Binding| match binding.base {
        Base::Lost => None,
        Base::Constant(_) if binding.path.loads() > 0 => None,
        Base::Constant(bits) => Some((Start::Constant(bits), binding.path)),
        Base::Slot(slot) => Some((Start::Slot(slots.offset(slot)), binding.path)),
        Base::Node(n) => Some((Start::Node(n), binding.path)),
    };
    ways.take(MOST).map_while(start).collect()
}

/// For each location of a call, the last block with a node that was inlined there.
fn last_blocks(g: &Graph, schedule: &Schedule) -> Vec<Option<BlockId>> {
    let mut own = vec![None; g.locations.len()];
    for n in g.nodes().filter(|&n| !g.is_constant(n)) {
        if let Some(last) = own.get_mut(g.location(n).index()) {
            *last = Some(schedule.block(n)).max(*last);
        }
    }
    let mut within = vec![None; g.locations.len()];
    for (index, location) in g.locations.iter().enumerate().rev() {
        let last = own[index].max(within[index]);
        if let Some(outer) = within.get_mut(location.inlined_at.index()) {
            *outer = last.max(*outer);
        }
    }
    within
}

fn add_slot_changes(g: &Graph, slots: &SlotLayout, homes: &[Binding], changes: &mut Vec<Change>) {
    if homes.is_empty() {
        return;
    }
    let in_slot = homes.iter().filter_map(|home| match home.base {
        Base::Slot(slot) => Some((slot.index(), *home)),
        _ => None,
    });
    let homes = Lists::group(g.slots().len(), in_slot);
    let mut add = |slot: SlotId, block, before, holds: bool| {
        changes.extend(homes[slot.index()].iter().map(|&home| Change {
            block,
            before,
            binding: if holds { home } else { Binding::lost(home.piece) },
        }));
    };
    let slot_of = |&address: &NodeId| match object_of(g, address) {
        Object::Slot(slot) => Some(slot),
        _ => None,
    };
    // For each slot in a run of writes, the node after the latest.
    let mut latest = vec![None; g.slots().len()];
    let mut written = Vec::new();
    for block in g.blocks() {
        for &n in g.body(block).iter().chain([&g.terminator(block)]) {
            let (op, after) = (g.op(n), NodeId(n.0 + 1));
            if op.is_terminator() || op.as_call().is_some() {
                for slot in written.drain(..) {
                    let before = Option::take(&mut latest[SlotId::index(slot)]);
                    before.into_iter().for_each(|before| add(slot, block, before, true));
                }
            }
            match op {
                Op::Store(_) | Op::VolatileStore(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                    if let Some(slot) = slot_of(&g.input(n, 1)) {
                        latest[slot.index()] = Some(after);
                        written.push(slot);
                    }
                }
                Op::SlotBegin(slot) | Op::SlotEnd(slot) => {
                    latest[slot.index()]
                        .take()
                        .into_iter()
                        .for_each(|at| add(slot, block, at, true));
                    add(slot, block, n, false);
                }
                Op::Call(_) => {
                    g.arguments(n)
                        .iter()
                        .filter_map(slot_of)
                        .for_each(|s| add(s, block, after, true));
                }
                Op::Invoke(..) => {
                    let slots = g.arguments(n).iter().filter_map(slot_of);
                    slots.for_each(|slot| add(slot, g.successors(block)[0], NodeId(0), true));
                }
                _ => {}
            }
        }
    }
    slots.releases.iter().for_each(|it| add(it.slot, it.block, it.before, false));
}
