//! Global code motion (Click, "Global Code Motion / Global Value Numbering", 1995).
//!
//! The builder has already noted each floating node's earliest block. Its latest is the common
//! dominator of its uses. It goes to the latest, unless that is in a loop which it can leave for a
//! block that runs less often. Within a block, nodes keep the order of the source.
//!
//! A load is pinned, but in code for speed it moves down into the arm that holds all its uses, if no
//! effect lies on the way. It then reads the same memory, on fewer paths.

use crate::analysis::frequency::Frequencies;
use crate::analysis::loops::Loops;
use crate::ir::*;
use rustc_hash::FxHashSet;

pub(super) struct Placement {
    pub blocks: Vec<BlockId>,
    pub nodes: Vec<NodeId>,
    /// Where each block's nodes start, and one more entry for the end.
    pub starts: Vec<u32>,
}

/// How many dominators below its own block a load may be used, and still be moved.
const MAX_SINKING_STEPS: usize = 12;
const UNUSED: BlockId = BlockId(u32::MAX);

pub(super) fn place(
    g: &Graph,
    loops: &Loops,
    frequencies: &Frequencies,
    sinks_loads: bool,
) -> Placement {
    let mut blocks = vec![UNUSED; g.node_count()];
    // The first block in which something other than the block's end uses the node.
    let mut needed_within = vec![UNUSED; g.node_count()];
    let mut at_end = vec![false; g.node_count()];
    let may_sink = |n: NodeId| sinks_loads && matches!(g.op(n), Op::Load(_));
    let mut last_effects = vec![None; g.block_count()];
    for n in g.nodes().filter(|&n| sinks_loads && g.ty(n) == Type::MEMORY) {
        last_effects[g.block(n).index()] = Some(n);
    }
    let note_use = |blocks: &mut [BlockId], input: NodeId, block: BlockId| {
        if !g.is_pinned(input) && !g.op(input).is_constant() || may_sink(input) {
            let latest = &mut blocks[input.index()];
            *latest = if *latest == UNUSED { block } else { g.common_dominator(*latest, block) };
        }
    };
    for block in g.blocks() {
        for &phi in g.phis(block) {
            g.inputs(phi)
                .iter()
                .zip(g.predecessors(block))
                .for_each(|(&input, from)| note_use(&mut blocks, input, from));
        }
    }
    // Addresses that a loop compares with, and so needs in a register.
    let mut bounds = FxHashSet::default();
    let mut starts = vec![0; g.block_count() + 1];
    let mut placed = Vec::with_capacity(g.node_count());
    for n in g.nodes().rev() {
        let op = g.op(n);
        let block = if blocks[n.index()] == UNUSED {
            g.block(n)
        } else if may_sink(n) {
            arm_for_load(g, loops, frequencies, n, blocks[n.index()], &last_effects)
        } else {
            best_block(g, loops, frequencies, n, blocks[n.index()], &bounds)
        };
        if matches!(op, Op::Cmp(_)) && loops.depth(block) > 0 && !frequencies.is_cold(block) {
            bounds.extend(g.inputs(n).iter().copied().filter(|&it| matches!(g.op(it), Op::Offset)));
        }
        blocks[n.index()] = block;
        if op.is_head()
            || op.is_hint()
            || matches!(op, Op::Phi | Op::EntryMemory)
            || g.is_constant(n)
        {
            continue;
        }
        // Stepping a counter last lets its old and new values share a register.
        let may_wait =
            !g.is_pinned(n) && (is_step(g, n) || matches!(op, Op::Cmp(_)) && g.use_count(n) == 1);
        at_end[n.index()] = op.is_terminator() || may_wait && needed_within[n.index()] != block;
        for &input in g.inputs(n) {
            note_use(&mut blocks, input, block);
            let within = &mut needed_within[input.index()];
            // Only the uses in the input's own block matter, and that has the least number.
            if !at_end[n.index()] && block < *within {
                *within = block;
            }
        }
        if !op.is_terminator() {
            starts[block.index()] += 1;
            placed.push(n);
        }
    }
    let mut total = 0;
    for start in &mut starts {
        total += *start;
        *start = total;
    }
    let mut nodes = vec![NodeId::NONE; placed.len()];
    // Each block is filled from its end. What the edge into it defines comes first.
    let rank = |n: NodeId| match g.op(n) {
        _ if at_end[n.index()] => 2,
        Op::Param(_) | Op::Exception => 0,
        Op::Result(_) if g.op(g.input(n, 0)).is_terminator() => 0,
        _ => 1,
    };
    for wanted in [2, 1, 0] {
        for &n in placed.iter().filter(|&&n| rank(n) == wanted) {
            let start = &mut starts[blocks[n.index()].index()];
            *start -= 1;
            nodes[*start as usize] = n;
        }
    }
    Placement { blocks, nodes, starts }
}

/// The last block on the way to `latest` that only branches without effects lead to from the load.
fn arm_for_load(
    g: &Graph,
    loops: &Loops,
    frequencies: &Frequencies,
    load: NodeId,
    latest: BlockId,
    last_effects: &[Option<NodeId>],
) -> BlockId {
    let own = g.block(load);
    let (mut best, mut block) = (latest, latest);
    for _ in 0..MAX_SINKING_STEPS {
        if block == own {
            return best;
        }
        let above = g.idom(block);
        let is_open = matches!(g.op(g.head(block)), Op::Proj(_))
            && last_effects[above.index()].is_none_or(|effect| above == own && effect < load)
            // After a loop, the address would keep the counter's old value in a register.
            && !loops.is_exit(above, block);
        // Beside a cold arm, it would run as often, but later.
        let gains = best != block || frequencies.of(block) < 0.9 * frequencies.of(above);
        if !is_open || !gains {
            best = above;
        }
        block = above;
    }
    own
}

fn is_step(g: &Graph, n: NodeId) -> bool {
    matches!(g.op(n), Op::Add | Op::Offset) && g.as_const(g.input(n, 1)).is_some()
}

/// The least frequent among `latest` and the preheaders of the loops that `n` is invariant in.
fn best_block(
    g: &Graph,
    loops: &Loops,
    frequencies: &Frequencies,
    n: NodeId,
    latest: BlockId,
    bounds: &FxHashSet<NodeId>,
) -> BlockId {
    // These are folded into their users or cost nothing, so hoisting would only take a register.
    let is_free = match g.op(n) {
        Op::Offset => g.as_const(g.input(n, 1)).is_some() && !bounds.contains(&n),
        Op::Trunc | Op::Cmp(_) | Op::Overflows(_) => !g.ty(n).is_vector(),
        _ => false,
    };
    // What a loop hands on is computed before its last test, so that carries and the halves of a product
    // stay together. A step waits, since the old value may be needed until then.
    let is_early = g.is_bare_latch(latest)
        && g.block(n) != latest
        && !is_step(g, n)
        && frequencies.of(latest) > 0.8 * frequencies.of(g.idom(latest));
    let mut best = if is_early { g.idom(latest) } else { latest };
    let mut header = loops.header(latest).filter(|_| !is_free);
    while let Some(left) = header.filter(|&header| g.block(n) < header) {
        let preheader = g.idom(left);
        if frequencies.of(preheader) < frequencies.of(best) {
            best = preheader;
        }
        header = loops.parent(left);
    }
    best
}
