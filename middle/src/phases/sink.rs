//! Gives each arm of a loop's Switch its own copy of the expressions that it shares with others.
//!
//! Value numbering makes one node of the `i + 1` and the `c - b'0'` in many states of a lexer or an
//! interpreter. That node can only be placed before the Switch, where every iteration computes it,
//! and where it takes a register. Copies are placed where they are used.
//!
//! The step of a loop's variable is copied into the arms of any branch. Before the branch it would
//! need a second register, and then a move on the way to the next iteration.
//!
//! So is what a loop's body shares with the code after the loop. Before the exit test, it would be
//! computed apart from its uses in the body, and hold a register until then.
//!
//! With a profile, [rare arms](super::sink_rare) get copies too.
//!
//! A copy differs from the others by a `Freeze` of an input, pinned at the start of its arm.
//! Freezing is always a refinement. Any later rebuild may merge the copies again, so this phase
//! comes last, and the `Freeze`s go with all the others.

use super::sink_rare::RareCopies;
use crate::analysis::alias::object_of;
use crate::analysis::cost::weight;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct Sink;

const MIN_ARMS: usize = 4;
/// The most instructions that are added for each arm of a Switch.
const GROWTH_PER_ARM: usize = 8;
/// The most nodes that are copied for one Switch, and the most Switches around a block that count.
/// These two keep the work linear.
const MAX_NODES: usize = 64;
const MAX_NESTING: usize = 3;

impl RWPhase for Sink {
    const NAME: &'static str = "sink";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let has_profile = RareCopies::is_wanted(g);
        g.blocks().find(|&block| {
            has_profile
                || is_dispatch(g, block)
                || has_shared_step(g, block)
                || is_usual_exit(g, block)
        })?;
        let (sunk, mut is_sunk) = (choose(g), vec![false; g.node_count()]);
        sunk.values().flatten().for_each(|n| is_sunk[n.index()] = true);
        let rare =
            if has_profile { RareCopies::choose(g, &is_sunk) } else { RareCopies::default() };
        rare.nodes().for_each(|n| is_sunk[n.index()] = true);
        if !is_sunk.contains(&true) {
            return None;
        }
        let prepare = |copier: &mut Copier| {
            let inputs = g.nodes().filter(|n| is_sunk[n.index()]).flat_map(|n| g.inputs(n));
            inputs.for_each(|&input| copier.b.escapes.let_escape(object_of(g, input)));
            copier.allow_redefinitions(|n| is_sunk[n.index()]);
            Sinker { sunk, arms: vec![None; g.block_count()], copies: FxHashMap::default(), rare }
        };
        Some(rebuild(g, context, prepare).0)
    }
}

/// Whether the block ends in a Switch with many arms, which runs often.
fn is_dispatch(g: &Graph, block: BlockId) -> bool {
    g.successors(block).len() >= MIN_ARMS
        && matches!(g.op(g.terminator(block)), Op::Switch(_))
        && g.loops().depth(block) > 0
        && !g.frequencies().is_cold(block)
}

/// Whether the block ends in a test that ends a loop in the usual way, and most of the loop follows.
fn is_usual_exit(g: &Graph, block: BlockId) -> bool {
    let is_warm = |to: BlockId| !g.frequencies().is_cold(to);
    g.is_loop_header(block)
        && matches!(g.op(g.terminator(block)), Op::If(_))
        && g.successors(block).iter().any(|&to| g.loops().is_exit(block, to))
        && g.successors(block).iter().all(|&to| is_warm(to) && !g.is_bare_latch(to))
}

/// Whether the block is a loop's header with a variable whose next value has several uses.
fn has_shared_step(g: &Graph, block: BlockId) -> bool {
    let is_shared = |&n: &NodeId| is_step(g, n, block) && g.use_count(n) > 1;
    let is_stepped = |&next: &NodeId| match g.op(next) {
        Op::Phi => g.inputs(next).iter().any(is_shared),
        _ => is_shared(&next),
    };
    g.is_loop_header(block) && g.phis(block).iter().flat_map(|&phi| g.inputs(phi)).any(is_stepped)
}

/// Whether a node adds a constant to a variable of the loop.
fn is_step(g: &Graph, n: NodeId, header: BlockId) -> bool {
    matches!(g.op(n), Op::Add | Op::Offset) && {
        let (variable, step) = g.operands(n);
        g.op(variable) == Op::Phi && g.block(variable) == header && g.as_const(step).is_some()
    }
}

/// What is known of a floating node's uses.
#[derive(Clone, Copy)]
struct Uses {
    /// Their common dominator.
    latest: BlockId,
    /// Whether one of them is in that block itself.
    is_needed_there: bool,
    /// How many copies they could need.
    count: usize,
}

/// For each Switch, the nodes that its arms are to copy, in ascending order.
fn choose(g: &Graph) -> FxHashMap<BlockId, Vec<NodeId>> {
    let mut uses: Vec<Option<Uses>> = vec![None; g.node_count()];
    let note = |uses: &mut [Option<Uses>], n: NodeId, new: Uses| {
        if !g.is_pinned(n) && !g.is_constant(n) {
            uses[n.index()] = Some(uses[n.index()].map_or(new, |old| {
                let latest = g.common_dominator(old.latest, new.latest);
                let is_needed_there =
                    [old, new].iter().any(|it| it.is_needed_there && it.latest == latest);
                Uses { latest, is_needed_there, count: old.count.saturating_add(new.count) }
            }));
        }
    };
    let one_in = |latest| Uses { latest, is_needed_there: true, count: 1 };
    for block in g.blocks() {
        for &phi in g.phis(block) {
            for (&input, from) in g.inputs(phi).iter().zip(g.predecessors(block)) {
                note(&mut uses, input, one_in(from));
            }
        }
    }

    let mut sunk = FxHashMap::<BlockId, (Vec<NodeId>, usize)>::default();
    for n in g.nodes().rev().filter(|&n| g.op(n) != Op::Phi && !g.op(n).is_hint()) {
        let own = match uses[n.index()] {
            None => one_in(g.block(n)),
            Some(Uses { latest, is_needed_there: false, count }) if can_sink(g, n, latest) => {
                let (nodes, growth) = sunk.entry(latest).or_default();
                let arms = g.successors(latest).len();
                // Back ends repeat a comparison at each of its uses anyway.
                let size = if matches!(g.op(n), Op::Cmp(_)) { 0 } else { weight(g, n) as usize };
                let grown = *growth + size * count.min(arms);
                if nodes.len() < MAX_NODES && grown <= GROWTH_PER_ARM * arms.max(2 * MIN_ARMS) {
                    nodes.push(n);
                    *growth = grown;
                    Uses { latest, is_needed_there: false, count: count.min(arms) }
                } else {
                    one_in(latest)
                }
            }
            Some(Uses { latest, .. }) => one_in(latest),
        };
        g.inputs(n).iter().for_each(|&input| note(&mut uses, input, own));
    }
    let sunk = sunk.into_iter().filter(|(_, (nodes, _))| !nodes.is_empty());
    sunk.map(|(block, (nodes, _))| (block, nodes.into_iter().rev().collect())).collect()
}

/// An invariant is better off before the loop.
fn can_sink(g: &Graph, n: NodeId, block: BlockId) -> bool {
    let is_worth_it = |header: BlockId| match is_dispatch(g, block) {
        true => g.block(n) >= header,
        false if is_usual_exit(g, block) && !is_step(g, n, header) => {
            g.block(n) >= header && weight(g, n) > 0
        }
        false => {
            is_step(g, n, header)
                && matches!(g.op(g.terminator(block)), Op::If(_))
                && !g.frequencies().is_cold(block)
        }
    };
    g.loops().header(block).is_some_and(is_worth_it)
        && g.inputs(n).iter().chain([&n]).all(|&it| !g.ty(it).is_vector())
}

struct Sinker {
    sunk: FxHashMap<BlockId, Vec<NodeId>>,
    /// For each block, its nearest dominator that has copies of its own: an arm or a join, whose
    /// immediate dominator is the Switch.
    arms: Vec<Option<BlockId>>,
    /// The copies of each of those, in the order of `sunk`.
    copies: FxHashMap<BlockId, Vec<NodeId>>,
    rare: RareCopies,
}

impl Rewrite for Sinker {
    const KEEPS_WRITES: bool = true;

    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        let g = copier.old;
        let around = |arm: &BlockId| self.arms[g.idom(*arm).index()];
        let outer = around(&block);
        for arm in std::iter::successors(outer, around).take(MAX_NESTING) {
            let copies = self.sunk[&g.idom(arm)].iter().zip(&self.copies[&arm]);
            copies.for_each(|(&n, &copy)| copier.redefine(n, copy));
        }
        self.arms[block.index()] = outer;
        if let Some(nodes) = self.sunk.get(&g.idom(block)) {
            self.copies.insert(block, copy_apart(copier, nodes));
            self.arms[block.index()] = Some(block);
        }
        self.rare.enter(copier, block);
    }
}

/// Gives the current block copies of the ascending `nodes` that are shared with no other.
pub(super) fn copy_apart(copier: &mut Copier, nodes: &[NodeId]) -> Vec<NodeId> {
    let g = copier.old;
    let copy = |&n: &NodeId| {
        let mut inputs = copier.values(g.inputs(n));
        if !g.inputs(n).iter().any(|input| nodes.binary_search(input).is_ok()) {
            let b = &*copier.b;
            let varying = inputs.iter_mut().max_by_key(|it| (!b.is_constant(**it), b.block(**it)));
            let varying = varying.expect("it is no constant");
            *varying = copier.b.distinct(*varying);
        }
        copier.locate(n);
        let copy = copier.b.flagged(g.op(n), g.ty(n), &inputs, g.flags(n));
        copier.redefine(n, copy);
        copy
    };
    nodes.iter().map(copy).collect()
}
