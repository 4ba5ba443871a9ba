//! Orders blocks so that likely branches fall through.
//!
//! A block is ready once its forward predecessors are placed, rarer ones apart. The likeliest ready
//! successor comes next. A loop is finished before any of its exits. The rare arms of loops, and
//! those that a profile shows, follow all the usual blocks. Cold blocks come last.

use crate::analysis::frequency::Frequencies;
use crate::analysis::loops::Loops;
use crate::ir::*;
use std::collections::BinaryHeap;

/// An arm with at most this share of its branch is placed aside. Going there and back takes two jumps,
/// where passing over it would take one.
const RARE_SHARE: f32 = 0.2;
/// The same for an arm that a profile has counted, beside the most frequent arm of its branch.
const RARE_BESIDE_USUAL: f32 = 0.5;
/// A loop that a profile has seen run less often for each entry does not repay the jump into it.
const MIN_ROTATED_TRIPS: f32 = 2.0;

/// Warmer blocks come first. Each rare arm on the way to a block takes one off.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Warmth(u8);

impl Warmth {
    const COLD: Warmth = Warmth(0);
    const RAREST: Warmth = Warmth(1);
    const USUAL: Warmth = Warmth(8);
}

fn warmth_of_blocks(g: &Graph, loops: &Loops, frequencies: &Frequencies) -> Vec<Warmth> {
    let mut warmth = vec![Warmth::USUAL; g.block_count()];
    let is_for_speed = matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3);
    // Guesses tell only the rare from the usual.
    let least =
        if g.function.heat.is_some() { Warmth::RAREST } else { Warmth(Warmth::USUAL.0 - 1) };
    // By block, for a branch that has been counted: the frequency of its usual arm.
    let usual_arm = |block: BlockId| {
        let is_counted = match g.op(g.terminator(block)) {
            Op::If(likelihood) => matches!(likelihood, Likelihood::Measured(_)),
            Op::Switch(id) => !g.switch(id).shares.is_empty(),
            _ => false,
        };
        is_counted
            .then(|| g.successors(block).iter().map(|&arm| frequencies.of(arm)).fold(0.0, f32::max))
    };
    let usual_arms: Vec<_> =
        g.blocks().take_while(|_| g.function.heat.is_some()).map(usual_arm).collect();
    for block in g.blocks().skip(1) {
        let before = g.predecessors(block).filter(|&from| from < block);
        let inherited = before.map(|from| warmth[from.index()]).max().expect("it is reached");
        let is_rare_arm = || {
            let branch = g.idom(block);
            loops.header(block) == loops.header(branch)
                && match usual_arms.get(branch.index()).copied().flatten() {
                    Some(usual) => {
                        g.op(g.head(block)) != Op::Region
                            && frequencies.of(block) <= RARE_BESIDE_USUAL * usual
                    }
                    // Outside loops, a guess is not worth the longer jumps.
                    None => {
                        g.successors(branch).len() == 2
                            && loops.header(block).is_some()
                            && frequencies.of(block) <= RARE_SHARE * frequencies.of(branch)
                    }
                }
        };
        warmth[block.index()] = match inherited {
            _ if frequencies.is_cold(block) => Warmth::COLD,
            _ if inherited > least && is_for_speed && is_rare_arm() => Warmth(inherited.0 - 1),
            _ => inherited.max(least),
        };
    }
    warmth
}

pub(super) fn order_blocks(g: &Graph, loops: &Loops, frequencies: &Frequencies) -> Vec<BlockId> {
    let warmth = warmth_of_blocks(g, loops, frequencies);
    let warmth = |block: BlockId| warmth[block.index()];
    let is_cold = |block| frequencies.is_cold(block);
    let holds_up = |from: BlockId, to: BlockId| from < to && warmth(from) >= warmth(to);
    let mut waiting: Vec<usize> = g
        .blocks()
        .map(|to| g.predecessors(to).filter(|&from| holds_up(from, to)).count())
        .collect();
    let mut order = Vec::with_capacity(g.block_count());
    // The warmest, then the deepest loop, then the block that became ready last.
    let mut ready = BinaryHeap::from([(Warmth::USUAL, 0, 0, BlockId::ENTRY)]);
    let mut clock = 0;
    let mut successors = Vec::new();
    while let Some((.., block)) = ready.pop() {
        order.push(block);
        successors.extend(g.successors(block).iter().rev().filter(|&&to| holds_up(block, to)));
        successors.sort_by(|&a, &b| frequencies.of(a).total_cmp(&frequencies.of(b)));
        for to in successors.drain(..) {
            waiting[to.index()] -= 1;
            if waiting[to.index()] == 0 {
                clock += 1;
                let depth =
                    if is_cold(to) { 0 } else { loops.depth(to) - u32::from(g.is_loop_header(to)) };
                ready.push((warmth(to), depth, clock, to));
            }
        }
    }
    debug_assert_eq!(order.len(), g.block_count());
    rotate_loops(g, loops, frequencies, &mut order);
    order
}

/// Moves each loop's exit test to its bottom, so that an iteration takes one branch and not two. That
/// costs a jump into the loop, which level `z` saves.
fn rotate_loops(g: &Graph, loops: &Loops, frequencies: &Frequencies, order: &mut [BlockId]) {
    // Going backwards, inner loops come first, and leave the start of the outer one where it is.
    for start in (0..order.len()).rev() {
        let header = order[start];
        if !g.is_loop_header(header)
            || frequencies.is_cold(header)
            || g.function.heat.is_some()
                && frequencies.of(header) < MIN_ROTATED_TRIPS * frequencies.of(g.idom(header))
            || matches!(g.function.opt_level, OptLevel::O0 | OptLevel::MinSize)
        {
            continue;
        }
        let is_inside =
            |&&block: &&BlockId| loops.contains(header, block) && !frequencies.is_cold(block);
        let end = start + order[start..].iter().take_while(is_inside).count();
        let Some(&exit) = order.get(end).filter(|&&exit| !frequencies.is_cold(exit)) else {
            continue;
        };
        let body = &mut order[start..end];
        let runs_mostly = |&test: &BlockId| {
            loops.header(test) == Some(header)
                && frequencies.of(test) >= 0.5 * frequencies.of(header)
        };
        // The exit that follows is best, since the test falls into it. Another one takes a jump, but only once.
        let ends_loop = |&header: &BlockId| {
            let is_usual_exit =
                |&to: &BlockId| loops.is_exit(header, to) && !frequencies.is_cold(to);
            !g.function.opt_level.is_for_size()
                && matches!(g.op(g.terminator(header)), Op::If(_))
                && g.successors(header).iter().any(is_usual_exit)
        };
        let test = Some(g.idom(exit)).filter(runs_mostly).or(Some(header).filter(ends_loop));
        if g.successors(body[body.len() - 1]) == [header]
            && let Some(at) = body.iter().position(|&block| Some(block) == test)
        {
            body.rotate_left(at + 1);
        }
    }
}
