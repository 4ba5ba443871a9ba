//! Finishing a graph: closes its loops, drops what is dead, renumbers the rest and indexes the
//! control skeleton.

use super::Builder;
use crate::ir::*;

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
        let mut graph = compact(graph, &live, replacements.as_deref());
        index_blocks(&mut graph);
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
            Op::Phi => false,
            Op::Call(call) => !graph.call(call).effects.is_removable(),
            Op::SlotEnd(_) => replacements.is_none_or(|map| map[n.index()] == n),
            Op::InRange | Op::Assume(_) => {
                hints.push(n);
                false
            }
            _ => !node.ty.is_value(),
        };
        if is_root || live[n.index()] {
            live[n.index()] = true;
            for &input in graph.inputs(n) {
                if !std::mem::replace(&mut live[input.index()], true) && input > n {
                    behind.push(input);
                }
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

fn compact(mut old: Graph, live: &[bool], replacements: Option<&[NodeId]>) -> Graph {
    let mut renumbered = vec![NodeId::NONE; live.len()];
    let (mut count, mut input_count) = (0, 0);
    let mut slot_ids = vec![None; old.slots.len()];
    let mut slots = Vec::new();
    let mut has_invoke = false;
    for n in old.nodes().filter(|n| live[n.index()]) {
        renumbered[n.index()] = NodeId(count);
        count += 1;
        input_count += old.inputs(n).len();
        match old.op(n) {
            Op::Slot(slot) | Op::SlotBegin(slot) | Op::SlotEnd(slot) => {
                slot_ids[slot.index()].get_or_insert_with(|| {
                    slots.push(old.slots[slot.index()]);
                    SlotId::new(slots.len() - 1)
                });
            }
            Op::Invoke(..) => has_invoke = true,
            _ => {}
        }
    }
    if !old.bindings.is_empty() {
        // A slot that is only marked holds nothing.
        let mut used = vec![None; slot_ids.len()];
        for n in old.nodes().filter(|n| live[n.index()]) {
            if let Op::Slot(slot) = old.op(n) {
                used[slot.index()] = slot_ids[slot.index()];
            }
        }
        let bindings = std::mem::take(&mut old.bindings);
        old.bindings = super::bindings::finish(&old, bindings, replacements, &renumbered, &used);
    }
    let mut nodes = Vec::with_capacity(count as usize);
    let mut node_locations = Vec::with_capacity(count as usize);
    let mut inputs = Vec::with_capacity(input_count);
    let mut use_counts = vec![0; count as usize];
    for n in old.nodes().filter(|n| live[n.index()]) {
        let mut node = old.nodes[n.index()];
        if let Op::Slot(slot) | Op::SlotBegin(slot) | Op::SlotEnd(slot) = &mut node.op {
            *slot = slot_ids[slot.index()].expect("numbered above");
        }
        let used = u32::from(!node.op.is_hint());
        node.set_inputs(inputs.len(), old.inputs(n).len());
        for input in old.inputs(n) {
            let input = renumbered[input.index()];
            use_counts[input.index()] += used;
            inputs.push(input);
        }
        nodes.push(node);
        node_locations.push(old.location(n));
    }
    for block in &mut old.blocks {
        assert!(block.terminator != NodeId::NONE, "a block was never ended");
        block.head = renumbered[block.head.index()];
        block.terminator = renumbered[block.terminator.index()];
    }
    if !has_invoke {
        old.function.personality = None;
    }
    old.blocks.shrink_to_fit();
    Graph { nodes, node_locations, inputs, use_counts, slots, ..old }
}

/// Sorts pinned nodes and successors by block. Nodes were made in the order in which they run.
pub(crate) fn index_blocks(graph: &mut Graph) {
    let Graph { nodes, inputs, blocks, .. } = graph;
    for node in nodes.iter().filter(|node| node.is_pinned()) {
        match node.op {
            Op::Phi => blocks[node.block.index()].body_start += 1,
            Op::Jump(_) => blocks[node.block.index()].successors_end = 1,
            Op::Proj(_) => {
                blocks[nodes[inputs[node.first_input as usize].index()].block.index()]
                    .successors_end += 1
            }
            op if op.is_head() || op.is_terminator() => {}
            _ => blocks[node.block.index()].body_end += 1,
        }
    }
    let (mut pinned_count, mut successor_count) = (0, 0);
    let mut cursors = Vec::with_capacity(blocks.len());
    for block in blocks.iter_mut() {
        block.phis_start = pinned_count;
        block.body_start += block.phis_start;
        block.body_end += block.body_start;
        pinned_count = block.body_end;
        block.successors_start = successor_count;
        block.successors_end += successor_count;
        successor_count = block.successors_end;
        cursors.push([block.phis_start, block.body_start]);
    }
    let mut pinned = vec![NodeId::NONE; pinned_count as usize];
    let mut successors = vec![BlockId::ENTRY; successor_count as usize];
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_pinned()) {
        if node.op.is_head() {
            let number = if let Op::Proj(number) = node.op { number } else { 0 };
            for edge in &inputs[node.input_range()] {
                let from = &blocks[nodes[edge.index()].block.index()];
                successors[(from.successors_start + number) as usize] = node.block;
            }
        } else if !node.op.is_terminator() {
            let cursor = &mut cursors[node.block.index()][usize::from(node.op != Op::Phi)];
            pinned[*cursor as usize] = NodeId::new(index);
            *cursor += 1;
        }
    }
    graph.pinned = pinned;
    graph.successors = successors;
}
