//! Estimates how often each block runs.
//!
//! A branch avoids paths that end in a panic or call a cold function, follows the source's hints,
//! and tends to stay in its loop. Probabilities then flow forwards, and a loop multiplies what
//! enters it by the trip count that its exits imply (Wu and Larus, "Static Branch Frequency and
//! Program Profile Analysis", 1994). What a profile has measured of a branch replaces those guesses.

use super::loops::Loops;
use crate::ir::*;

pub struct Frequencies {
    /// Runs per call of the function.
    frequency: Vec<f32>,
    cold: Vec<bool>,
}

/// How reluctantly a block is entered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coldness {
    Warm,
    /// It calls a cold function, or a hint speaks against it.
    Rare,
    /// It never returns, as a panic does not.
    Fatal,
}

const STAYING_IN_LOOP: f32 = 12.0;
const RARE_IN_TEXT: f32 = 0.2;
const MAX_TRIPS: f32 = 32.0;
/// Where there is a profile. More would be lost in the rounding of the probabilities.
const MAX_MEASURED_TRIPS: f32 = 4096.0;
/// An arm that looks cold is so, unless a profile has seen it take this share of its branch.
const WARM_SHARE: f32 = 1.0 / 64.0;

impl Frequencies {
    pub fn new(g: &Graph, loops: &Loops) -> Frequencies {
        let (coldness, leads_to_loop) = coldness_of_blocks(g);
        let mut cold = vec![false; g.block_count()];
        // For a Proj, the chance that its branch takes it. Other blocks get all that is sent to them.
        let mut chance = vec![1.0; g.block_count()];
        for block in g.blocks() {
            if g.op(g.head(block)) == Op::Region {
                cold[block.index()] =
                    g.predecessors(block).all(|from| from >= block || cold[from.index()]);
            }
            let successors = g.successors(block);
            if successors.len() < 2 {
                continue;
            }
            let terminator = g.terminator(block);
            let coldness_of = |number: usize| {
                let unlikely = matches!(
                    (g.op(terminator), number),
                    (Op::If(Likelihood::Likely), 1) | (Op::If(Likelihood::Unlikely), 0)
                );
                // A loop may be unlikely to end in any one iteration, and yet hand most of its work to
                // another, as that of `retain` does.
                let to = successors[number];
                let mut onward =
                    g.successors(to).iter().filter(|_| g.successors(to).len() == 1).chain([&to]);
                let hands_over =
                    loops.is_exit(block, to) && onward.any(|it| leads_to_loop[it.index()]);
                coldness[to.index()].max(if unlikely && !hands_over {
                    Coldness::Rare
                } else {
                    Coldness::Warm
                })
            };
            let warmest = (0..successors.len()).map(coldness_of).min().unwrap_or(Coldness::Warm);
            if let Some(shares) = measured_shares(g, terminator) {
                for (number, (&to, share)) in successors.iter().zip(shares).enumerate() {
                    let looks_cold = coldness_of(number) > warmest && share < WARM_SHARE;
                    chance[to.index()] = share;
                    cold[to.index()] = cold[block.index()] || share == 0.0 || looks_cold;
                }
                continue;
            }
            let mut total = 0.0;
            for (number, &to) in successors.iter().enumerate() {
                let is_pad = number == 1 && matches!(g.op(terminator), Op::Invoke(..));
                let weight = match coldness_of(number) {
                    _ if is_pad => 1e-5,
                    level if level == warmest => bias(g, terminator, number),
                    Coldness::Rare => 1.0 / 128.0,
                    _ => 1e-4,
                };
                chance[to.index()] =
                    if loops.is_exit(block, to) { weight / STAYING_IN_LOOP } else { weight };
                cold[to.index()] = cold[block.index()] || is_pad || coldness_of(number) > warmest;
                total += chance[to.index()];
            }
            successors.iter().for_each(|to| chance[to.index()] /= total);
        }
        Frequencies { frequency: propagate(g, loops, chance), cold }
    }

    /// Makes them weights for code that is to be small, where a spill takes as much room in a rare
    /// block as in any other. No block is then cold or weighs less than the entry, and one in a loop
    /// gains this percentage of the entry's weight with each doubling of its frequency.
    pub(crate) fn flatten(&mut self, percent: u32) {
        for frequency in &mut self.frequency {
            *frequency = 1.0 + ((*frequency as u32).max(1).ilog2() * percent) as f32 / 100.0;
        }
        self.cold.fill(false);
    }

    pub fn of(&self, block: BlockId) -> f32 {
        self.frequency[block.index()]
    }

    /// Whether the block is reached only by branches that are hardly ever taken.
    pub fn is_cold(&self, block: BlockId) -> bool {
        self.cold[block.index()]
    }
}

/// The probability of each successor, if a profile has seen the branch.
fn measured_shares(g: &Graph, terminator: NodeId) -> Option<Vec<f32>> {
    match g.op(terminator) {
        Op::If(Likelihood::Measured(odds)) => Some(vec![odds.chance(), odds.inverse().chance()]),
        Op::Switch(id) => {
            let shares = g.switch(id).shares.iter().map(|share| share.value());
            let total: f32 = shares.clone().sum();
            (total > 0.0).then(|| shares.map(|share| share / total).collect())
        }
        _ => None,
    }
}

/// The least coldness on any way from each block to the function's end, and whether the block
/// dominates a warm loop.
fn coldness_of_blocks(g: &Graph) -> (Vec<Coldness>, Vec<bool>) {
    let mut coldness = vec![Coldness::Warm; g.block_count()];
    // A cold call before a loop, such as a vector's first allocation, says nothing about the loop.
    let mut leads_to_loop = vec![false; g.block_count()];
    for block in g.blocks().rev() {
        let terminator = g.terminator(block);
        let onward = match (g.op(terminator), g.successors(block)) {
            (Op::Return, _) => Coldness::Warm,
            (Op::Invoke(..), &[normal, _]) => coldness[normal.index()],
            (_, successors) => {
                successors.iter().map(|to| coldness[to.index()]).min().unwrap_or(Coldness::Fatal)
            }
        };
        let mut calls =
            g.body(block).iter().chain([&terminator]).filter_map(|&n| g.op(n).as_call());
        let is_rare = !leads_to_loop[block.index()] && calls.any(|call| g.call(call).cold);
        coldness[block.index()] = if is_rare { onward.max(Coldness::Rare) } else { onward };
        if block != BlockId::ENTRY && coldness[block.index()] == Coldness::Warm {
            leads_to_loop[g.idom(block).index()] |=
                leads_to_loop[block.index()] || g.is_loop_header(block);
        }
    }
    (coldness, leads_to_loop)
}

/// Two values are more often unequal than equal, and arithmetic seldom overflows. Text is mostly
/// ASCII, and any one character is rare in it.
fn bias(g: &Graph, terminator: NodeId, successor: usize) -> f32 {
    /// Smaller constants are mostly the tags of enums.
    const CHARACTERS: std::ops::Range<u64> = 9..128;
    let Op::If(_) = g.op(terminator) else { return 1.0 };
    let condition = g.input(terminator, 0);
    let Op::Cmp(cond) = g.op(condition) else {
        return if matches!(g.op(condition), Op::Overflows(_)) && successor == 0 {
            0.1
        } else {
            1.0
        };
    };
    let (x, other) = g.operands(condition);
    let cond = if successor == 0 { cond } else { cond.negated() };
    match (cond, g.ty(x), g.as_const(other)) {
        (Cond::Eq, Type::I8 | Type::I32, Some(bits)) if CHARACTERS.contains(&bits) => RARE_IN_TEXT,
        (Cond::Eq, _, None) if calls_aside(g, g.successors(g.block(terminator))[successor]) => 0.1,
        (Cond::Eq, _, None) if is_cursor(g, x) || is_cursor(g, other) => 0.15,
        (Cond::Eq, ..) => 0.75,
        (Cond::SLt, Type::I8, Some(0))
        | (Cond::SLe, Type::I8, Some(0xff))
        | (Cond::UGe, Type::I8 | Type::I32, Some(128))
        | (Cond::UGt, Type::I8 | Type::I32, Some(127)) => RARE_IN_TEXT,
        _ => 1.0,
    }
}

/// Whether a word is a loop's variable that steps on one path and starts again on another, as the
/// position in a ring does.
fn is_cursor(g: &Graph, n: NodeId) -> bool {
    let is_step = |&it: &NodeId| {
        matches!(g.op(it), Op::Add | Op::Offset)
            && g.input(it, 0) == n
            && g.as_const(g.input(it, 1)).is_some()
    };
    let is_merge = |next: NodeId| g.op(next) == Op::Phi && g.inputs(next).iter().any(is_step);
    (g.op(n), g.ty(n)) == (Op::Phi, g.function.word)
        && g.is_loop_header(g.block(n))
        && is_merge(g.input(n, 1))
}

/// Whether a block calls a function that its author has kept out of line, as a full vector's growth is.
fn calls_aside(g: &Graph, block: BlockId) -> bool {
    let nodes = g.body(block).iter().copied().chain([g.terminator(block)]);
    nodes.filter_map(|n| g.op(n).as_call()).any(|call| g.call(call).inline == Inline::Never)
}

/// `gain` is what each block multiplies its inflow by. Loops' trip counts are added to it.
fn propagate(g: &Graph, loops: &Loops, mut gain: Vec<f32>) -> Vec<f32> {
    /// Loops nested deeper than this within another are left out of its estimate, to bound the work.
    const MAX_NESTING: usize = 16;
    let mut frequency = vec![0.0; g.block_count()];
    let flow = |frequency: &mut [f32], gain: &[f32], block: BlockId| {
        let inflow: f32 = g
            .predecessors(block)
            .filter(|&from| from < block)
            .map(|from| frequency[from.index()])
            .sum();
        frequency[block.index()] = (inflow * gain[block.index()]).clamp(1e-12, 1e12);
    };
    let mut members: Vec<(BlockId, BlockId)> = Vec::new();
    for block in g.blocks() {
        let around = std::iter::successors(loops.header(block), |&header| loops.parent(header));
        members.extend(around.take(MAX_NESTING).map(|header| (header, block)));
    }
    members.sort_unstable();
    let max_trips = if g.function.heat.is_some() { MAX_MEASURED_TRIPS } else { MAX_TRIPS };
    for body in members.chunk_by(|a, b| a.0 == b.0).rev() {
        let header = body[0].0;
        frequency[header.index()] = 1.0;
        body[1..].iter().for_each(|&(_, block)| flow(&mut frequency, &gain, block));
        let again: f32 = g.predecessors(header).skip(1).map(|latch| frequency[latch.index()]).sum();
        gain[header.index()] = 1.0 / (1.0 - again).max(1.0 / max_trips);
    }
    frequency[0] = 1.0;
    g.blocks().skip(1).for_each(|block| flow(&mut frequency, &gain, block));
    frequency
}
