//! Finishing a graph: closes its loops, drops what is dead, renumbers the rest and indexes the
//! control skeleton.

use super::{Builder, START};
use crate::ir::*;
use smallvec::smallvec;
use std::hint::select_unpredictable;

/// Most nodes have no more inputs than this. Taking that many from each, without a loop, spares a
/// branch that no processor predicts.
const FEW: usize = 4;

impl Builder<'_> {
    pub fn finish(mut self) -> Graph {
        assert!(self.current.is_none(), "a block is still open");
        self.close_loops();
        self.close_variables();
        let Builder { mut graph, outliving, has_needless_phi, hints, .. } = self;
        let may_replace = has_needless_phi || !outliving.is_empty();
        let replacements = may_replace.then(|| replacements(&mut graph, &outliving)).flatten();
        sweep(&mut graph, &hints, replacements.as_deref());
        graph
    }

    /// Gives a loop's phi its inputs. Only such a phi is made before it is known to be needed.
    pub(super) fn close_phi(&mut self, phi: NodeId, values: &[NodeId]) {
        self.set_inputs(phi, values);
        self.has_needless_phi |= sole_value(self, phi, |n| n).is_some();
    }
}

impl Graph {
    /// Replaces each Freeze and FromExposed by its input, for a back end. No phase may follow, since
    /// it could draw the conclusions that those nodes forbid.
    pub fn remove_barriers(&mut self) {
        if !self.nodes.iter().any(|node| node.op.is_barrier()) {
            return;
        }
        let mut replacements: Vec<NodeId> = self.nodes().collect();
        for n in self.nodes().filter(|&n| self.op(n).is_barrier()) {
            replacements[n.index()] = replacements[self.input(n, 0).index()];
        }
        let hints: Vec<NodeId> = self.nodes().filter(|&n| self.op(n).is_hint()).collect();
        self.analyses = Default::default();
        self.blocks.iter_mut().for_each(|block| block.successors_end = 0);
        sweep(self, &hints, Some(&replacements));
    }
}

/// Replaces nodes, drops what is then dead, and indexes the rest.
fn sweep(graph: &mut Graph, hints: &[NodeId], replacements: Option<&[NodeId]>) {
    if let Some(replacements) = replacements {
        graph.inputs.iter_mut().for_each(|input| *input = replacements[input.index()]);
        raise_floating_nodes(graph);
        graph.unsettled = true;
    }
    graph.inputs.extend([START; FEW]);
    let live = live_nodes(graph, hints);
    compact(graph, &live, hints, replacements);
    graph.index_blocks();
}

/// The one value that a phi passes on, once `find` has replaced its inputs.
fn sole_value(g: &Graph, phi: NodeId, mut find: impl FnMut(NodeId) -> NodeId) -> Option<NodeId> {
    let first = find(g.input(phi, 0));
    // The value on entry to a loop may stand in for an undefined one on a back edge.
    let is_loop = g.is_loop_header(g.block(phi));
    let mut others = g.inputs(phi)[1..].iter().map(|&input| find(input));
    others
        .all(|input| input == first || input == phi || is_loop && matches!(g.op(input), Op::Undef))
        .then_some(first)
}

/// Maps each needless phi to its one value, and each dropped marker to the state before it.
fn replacements(graph: &mut Graph, outliving: &[SlotId]) -> Option<Vec<NodeId>> {
    let mut map: Vec<NodeId> = graph.nodes().collect();
    let mut changed = false;
    if !outliving.is_empty() {
        let mut outlives = vec![false; graph.slots.len()];
        outliving.iter().for_each(|slot| outlives[slot.index()] = true);
        for n in graph.nodes() {
            if matches!(graph.op(n), Op::SlotEnd(slot) if outlives[slot.index()]) {
                map[n.index()] = graph.input(n, 0);
                graph.nodes[n.index()].let_go_if_unused();
                changed = true;
            }
        }
    }
    let find = |map: &mut [NodeId], mut n: NodeId| {
        while map[n.index()] != n {
            map[n.index()] = map[map[n.index()].index()];
            n = map[n.index()];
        }
        n
    };
    let mut phis: Vec<NodeId> = graph.nodes().filter(|&n| matches!(graph.op(n), Op::Phi)).collect();
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            sole_value(graph, phi, |n| find(&mut map, n)).map(|it| map[phi.index()] = it).is_none()
        });
        if phis.len() == before {
            break;
        }
        changed = true;
        // Nested loops resolve from the inside out, so alternate the direction.
        phis.reverse();
    }
    changed.then(|| graph.nodes().map(|n| find(&mut map, n)).collect())
}

/// What used a loop's needless phi may now be computed before the loop, and phases tell an
/// invariant by its block.
fn raise_floating_nodes(graph: &mut Graph) {
    for n in graph.nodes() {
        if !graph.is_pinned(n) {
            graph.nodes[n.index()].block = graph.earliest_block(graph.inputs(n));
        }
    }
}

/// A node's first inputs, and then whatever follows them in the list.
#[inline]
fn first_inputs(graph: &Graph, node: &Node) -> [NodeId; FEW] {
    *graph.inputs[node.first_input as usize..].first_chunk().expect("the list is padded")
}

fn live_nodes(graph: &Graph, hints: &[NodeId]) -> Scratch<bool> {
    let mut table: Scratch<bool> = smallvec![false; graph.node_count()];
    let live = &mut table[..];
    let mut behind = Vec::new();
    // Users come after their inputs, so one backward sweep does all but the back edges.
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let (n, is_live) = (NodeId::new(index), node.is_needed() | live[index]);
        live[index] = is_live;
        let count = node.input_range().len() * usize::from(is_live);
        let first = first_inputs(graph, node);
        let first: [_; FEW] =
            std::array::from_fn(|at| select_unpredictable(at < count, first[at], START));
        if count <= FEW && first.iter().fold(true, |all, &input| all & (input <= n)) {
            first.iter().for_each(|input| live[input.index()] = true);
            continue;
        }
        for &input in graph.inputs(n) {
            if input > n && !live[input.index()] {
                behind.push(input);
            }
            live[input.index()] = true;
        }
    }
    while let Some(n) = behind.pop() {
        for &input in graph.inputs(n) {
            if !std::mem::replace(&mut live[input.index()], true) {
                behind.push(input);
            }
        }
    }
    for &hint in hints.iter().rev() {
        let inputs = graph.inputs(hint);
        if inputs.iter().all(|&n| live[n.index()] || graph.as_const(n).is_some()) {
            live[hint.index()] = true;
            inputs.iter().for_each(|n| live[n.index()] = true);
        }
    }
    table
}

/// Drops the dead nodes, and the slots that no other names.
fn compact(graph: &mut Graph, live: &[bool], hints: &[NodeId], replacements: Option<&[NodeId]>) {
    let mut both: Scratch<NodeId> = smallvec![NodeId::NONE; 2 * live.len()];
    let (renumbered, kept) = both.split_at_mut(live.len());
    let mut count = 0;
    for (index, &is_live) in live.iter().enumerate() {
        renumbered[index] = select_unpredictable(is_live, NodeId::new(count), NodeId::NONE);
        kept[count] = NodeId::new(index);
        count += usize::from(is_live);
    }
    let (renumbered, kept) = (&*renumbered, &kept[..count]);

    let mut slots = KeptSlots { ids: vec![None; graph.slots.len()], kept: Vec::new() };
    slots.kept.reserve_exact(graph.slots.len());
    if !graph.bindings.is_empty() {
        // A slot that is only marked holds nothing.
        let mut used = vec![None; graph.slots.len()];
        for &n in kept {
            match graph.op(n) {
                Op::Slot(slot) => used[slot.index()] = Some(slots.keep(slot, &graph.slots)),
                Op::SlotBegin(slot) | Op::SlotEnd(slot) => _ = slots.keep(slot, &graph.slots),
                _ => {}
            }
        }
        let bindings = std::mem::take(&mut graph.bindings);
        graph.bindings = super::bindings::finish(graph, bindings, replacements, renumbered, &used);
    }

    let mut inputs = Vec::with_capacity(graph.inputs.len());
    for (new, old) in kept.iter().map(|old| old.index()).enumerate() {
        let mut node = graph.nodes[old];
        if let Op::Slot(slot) | Op::SlotBegin(slot) | Op::SlotEnd(slot) = &mut node.op {
            *slot = slots.keep(*slot, &graph.slots);
        }
        let (start, own) = (inputs.len(), node.input_range());
        if own.len() <= FEW {
            inputs.extend(first_inputs(graph, &node));
            inputs.truncate(start + own.len());
        } else {
            inputs.extend_from_slice(&graph.inputs[own]);
        }
        node.first_input = start as u32;
        graph.nodes[new] = node;
    }
    if !graph.node_locations.is_empty() {
        graph.node_locations = kept.iter().map(|&old| graph.location(old)).collect();
    }
    let mut use_counts = vec![0; count];
    for input in &mut inputs {
        *input = renumbered[input.index()];
        use_counts[input.index()] += 1;
    }
    for hint in hints.iter().filter(|hint| live[hint.index()]) {
        let own = graph.nodes[renumbered[hint.index()].index()].input_range();
        inputs[own].iter().for_each(|input| use_counts[input.index()] -= 1);
    }
    let mut has_invoke = false;
    graph.nodes.truncate(count);
    for block in &mut graph.blocks {
        assert!(block.terminator != NodeId::NONE, "a block was never ended");
        block.head = renumbered[block.head.index()];
        block.terminator = renumbered[block.terminator.index()];
        has_invoke |= matches!(graph.nodes[block.terminator.index()].op, Op::Invoke(..));
    }
    if !has_invoke {
        graph.function.personality = None;
    }
    (graph.inputs, graph.use_counts, graph.slots) = (inputs, use_counts, slots.kept);
}

/// Numbers slots as they are met.
struct KeptSlots {
    ids: Vec<Option<SlotId>>,
    kept: Vec<Slot>,
}

impl KeptSlots {
    fn keep(&mut self, slot: SlotId, old: &[Slot]) -> SlotId {
        *self.ids[slot.index()].get_or_insert_with(|| {
            self.kept.push(old[slot.index()]);
            SlotId::new(self.kept.len() - 1)
        })
    }
}
