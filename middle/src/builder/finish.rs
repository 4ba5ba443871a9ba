//! Finishing a graph: closes its loops, drops what is dead, renumbers the rest and indexes the
//! control skeleton.

use super::Builder;
use crate::ir::*;
use std::hint::select_unpredictable;

impl Builder<'_> {
    pub fn finish(mut self) -> Graph {
        assert!(self.current.is_none(), "a block is still open");
        self.close_loops();
        self.close_variables();
        let Builder { mut graph, outliving, .. } = self;
        let replacements = replacements(&graph, &outliving);
        if let Some(replacements) = &replacements {
            graph.inputs.iter_mut().for_each(|input| *input = replacements[input.index()]);
            graph.unsettled = true;
        }
        let live = live_nodes(&graph, replacements.as_deref());
        compact(&mut graph, &live, replacements.as_deref());
        graph.index_blocks();
        graph
    }
}

/// Maps each needless phi to its one value, and each dropped marker to the state before it.
fn replacements(graph: &Graph, outliving: &[SlotId]) -> Option<Vec<NodeId>> {
    // Only a loop's phi is made before its inputs are known.
    if outliving.is_empty() && !graph.unsettled && !graph.blocks.iter().any(|block| block.is_loop) {
        return None;
    }
    let mut map: Vec<NodeId> = graph.nodes().collect();
    let mut changed = false;
    if !outliving.is_empty() {
        let mut outlives = vec![false; graph.slots.len()];
        outliving.iter().for_each(|slot| outlives[slot.index()] = true);
        for n in graph
            .nodes()
            .filter(|&n| matches!(graph.op(n), Op::SlotEnd(slot) if outlives[slot.index()]))
        {
            map[n.index()] = graph.input(n, 0);
            changed = true;
        }
    }
    let find = |map: &mut [NodeId], mut n: NodeId| {
        while map[n.index()] != n {
            map[n.index()] = map[map[n.index()].index()];
            n = map[n.index()];
        }
        n
    };
    let mut phis: Vec<NodeId> = graph.nodes().filter(|&n| graph.op(n) == Op::Phi).collect();
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            let first = find(&mut map, graph.input(phi, 0));
            // The value on entry to a loop may stand in for an undefined one on a back edge.
            let is_loop = graph.is_loop_header(graph.block(phi));
            let needless = graph.inputs(phi)[1..].iter().all(|&input| {
                let input = find(&mut map, input);
                input == first || input == phi || is_loop && graph.op(input) == Op::Undef
            });
            if needless {
                map[phi.index()] = first;
            }
            !needless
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

fn live_nodes(graph: &Graph, replacements: Option<&[NodeId]>) -> Vec<bool> {
    let mut live = vec![false; graph.node_count()];
    let mut behind = Vec::new();
    let mut hints = Vec::new();
    // Users come after their inputs, so one backward sweep does all but the back edges.
    for n in graph.nodes().rev() {
        let node = &graph.nodes[n.index()];
        let is_root = match node.op {
            _ if node.ty.is_value() => false,
            Op::Phi => false,
            Op::Call(call) => !graph.call(call).effects.is_removable(),
            Op::SlotEnd(_) => replacements.is_none_or(|map| map[n.index()] == n),
            Op::InRange | Op::Assume(_) => {
                hints.push(n);
                false
            }
            _ => true,
        };
        if is_root || live[n.index()] {
            live[n.index()] = true;
            for &input in graph.inputs(n) {
                if input > n && !live[input.index()] {
                    behind.push(input);
                }
                live[input.index()] = true;
            }
        }
    }
    while let Some(n) = behind.pop() {
        for &input in graph.inputs(n) {
            if !std::mem::replace(&mut live[input.index()], true) {
                behind.push(input);
            }
        }
    }
    for hint in hints {
        let inputs = graph.inputs(hint);
        if inputs.iter().all(|&n| live[n.index()] || graph.as_const(n).is_some()) {
            live[hint.index()] = true;
            inputs.iter().for_each(|n| live[n.index()] = true);
        }
    }
    live
}

/// Drops the dead nodes, and the slots that no other names.
fn compact(graph: &mut Graph, live: &[bool], replacements: Option<&[NodeId]>) {
    let mut renumbered = vec![NodeId::NONE; live.len()];
    let mut kept = vec![NodeId::NONE; live.len()];
    let mut count = 0;
    for (index, &is_live) in live.iter().enumerate() {
        renumbered[index] = select_unpredictable(is_live, NodeId::new(count), NodeId::NONE);
        kept[count] = NodeId::new(index);
        count += usize::from(is_live);
    }
    kept.truncate(count);

    let mut slots = KeptSlots { ids: vec![None; graph.slots.len()], kept: Vec::new() };
    slots.kept.reserve_exact(graph.slots.len());
    if !graph.bindings.is_empty() {
        // A slot that is only marked holds nothing.
        let mut used = vec![None; graph.slots.len()];
        for &n in &kept {
            match graph.op(n) {
                Op::Slot(slot) => used[slot.index()] = Some(slots.keep(slot, &graph.slots)),
                Op::SlotBegin(slot) | Op::SlotEnd(slot) => _ = slots.keep(slot, &graph.slots),
                _ => {}
            }
        }
        let bindings = std::mem::take(&mut graph.bindings);
        graph.bindings = super::bindings::finish(graph, bindings, replacements, &renumbered, &used);
    }

    let input_count = kept.iter().map(|&n| graph.nodes[n.index()].input_range().len()).sum();
    let mut inputs = Vec::with_capacity(input_count);
    let mut use_counts = vec![0; count];
    let mut has_invoke = false;
    for (new, old) in kept.iter().map(|old| old.index()).enumerate() {
        let mut node = graph.nodes[old];
        if let Op::Slot(slot) | Op::SlotBegin(slot) | Op::SlotEnd(slot) = &mut node.op {
            *slot = slots.keep(*slot, &graph.slots);
        }
        has_invoke |= matches!(node.op, Op::Invoke(..));
        let (own, used) = (&graph.inputs[node.input_range()], u32::from(!node.op.is_hint()));
        node.first_input = inputs.len() as u32;
        for input in own {
            let input = renumbered[input.index()];
            use_counts[input.index()] += used;
            inputs.push(input);
        }
        graph.nodes[new] = node;
        graph.node_locations[new] = graph.node_locations[old];
    }
    graph.nodes.truncate(count);
    graph.node_locations.truncate(count);
    for block in &mut graph.blocks {
        assert!(block.terminator != NodeId::NONE, "a block was never ended");
        block.head = renumbered[block.head.index()];
        block.terminator = renumbered[block.terminator.index()];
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
