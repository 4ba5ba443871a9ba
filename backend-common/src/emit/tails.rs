//! Tail merging, or cross-jumping: where two blocks end in the same instructions and go on to the same
//! places, one jumps into the other. It runs at the size levels, once registers are chosen.
//!
//! ```text
//! a: mov r0, 1; str r1, [r4]; bl f; b next         a: mov r0, 1; b shared
//! b: mov r0, 2; str r1, [r4]; bl f; b next    =>   b: mov r0, 2
//!                                                  shared: str r1, [r4]; bl f; b next
//! ```
//!
//! Blocks that are equal as a whole merge first, since that can make their predecessors equal. The
//! same instructions then run on the same registers, with one more jump at most. No jump is put where
//! the flags are live, so an assembler may take them to be dead at each label.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::AllocatedCode;
use super::plan::Plan;
use super::written_out::{WrittenOut, flags_live_before};
use crate::frame::Frame;
use crate::machine::{Block, Control, Instruction};

/// How many of the blocks that go to the same places a block is compared with.
const MAX_COMPARED: usize = 64;
/// How often blocks are compared as a whole.
const MAX_SWEEPS: usize = 4;

/// Where a block's code goes on in another's.
#[derive(Clone, Copy)]
pub struct Join {
    /// How many of the block's own steps come first.
    pub own_steps: u32,
    pub host: Block,
    /// The first of the host's steps that both run.
    pub step: u32,
}

/// Every block but the entry runs in the frame.
pub fn merge<I: Instruction>(plan: &mut Plan, code: &AllocatedCode<I>, frame: &Frame) {
    for _ in 0..MAX_SWEEPS {
        let mut is_quiet = true;
        for group in groups(plan, code, frame) {
            // A jump to the entry would make the frame again.
            let candidates: Vec<_> = group.iter().filter(|it| it.block != Block(0)).collect();
            let mut hosts: Vec<&Ending<I>> = Vec::new();
            for ending in candidates {
                match hosts.iter().rev().take(MAX_COMPARED).find(|it| it.steps == ending.steps) {
                    Some(host) => {
                        plan.blocks[ending.block.index()].destination = host.block;
                        plan.blocks[host.block.index()].stands_for_others = true;
                        is_quiet = false;
                    }
                    None => hosts.push(ending),
                }
            }
        }
        if is_quiet {
            break;
        }
        plan.compress_all();
    }
    plan.joins = vec![None; plan.blocks.len()];
    for group in groups(plan, code, frame) {
        for (position, ending) in group.iter().enumerate() {
            // The first may fall through, so that it is the cheapest host.
            let hosts = group[..position].iter().take(1);
            let hosts = hosts.chain(group[..position].iter().skip(1).rev().take(MAX_COMPARED));
            let offers = hosts.filter_map(|host| ending.join(host, plan));
            let best = offers.min_by_key(|join| join.own_steps);
            plan.joins[ending.block.index()] = best;
        }
    }
}

/// A block, as tail merging compares it.
struct Ending<I> {
    block: Block,
    steps: Vec<WrittenOut<I>>,
    flags_are_live: Vec<bool>,
    /// Roughly, the instructions of its last step.
    last_weight: usize,
}

/// The emitted blocks, by where they go. A block that falls through is first in its group.
fn groups<I: Instruction>(
    plan: &Plan,
    code: &AllocatedCode<I>,
    frame: &Frame,
) -> Vec<Vec<Ending<I>>> {
    let emitted: Vec<_> = code.function.blocks().filter(|&block| plan.is_emitted(block)).collect();
    let (mut numbers, mut groups) = (FxHashMap::default(), Vec::<Vec<_>>::new());
    for (position, &block) in emitted.iter().enumerate() {
        let onward = code.function.successors(block).iter().map(|&to| plan.destination(to));
        let mut onward: SmallVec<[Block; 2]> = onward.collect();
        onward.sort_unstable();
        let falls_through = emitted.get(position + 1).is_some_and(|next| onward.contains(next));
        let number = *numbers.entry(onward).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        let group = &mut groups[number];
        group.insert(if falls_through { 0 } else { group.len() }, (block, falls_through));
    }
    let ending = |(block, falls_through): (Block, bool)| {
        let steps = code.steps(block).map(|step| WrittenOut::new(step, |to| plan.destination(to)));
        let steps: Vec<_> = steps.collect();
        let jump = usize::from(!falls_through);
        let last_weight = match steps.last().and_then(WrittenOut::as_control) {
            None => jump,
            Some(Control::Unreachable) => 0,
            Some(Control::Return) => frame.prologue_length.max(1),
            Some(Control::TailCall(_)) => frame.prologue_length + 2,
            Some(_) => 1 + jump,
        };
        Ending { block, flags_are_live: flags_live_before(&steps), steps, last_weight }
    };
    groups.retain(|group| group.len() > 1);
    groups.into_iter().map(|group| group.into_iter().map(ending).collect()).collect()
}

impl<I: Instruction> Ending<I> {
    /// The longest tail that it can leave to `host`, if that saves more than the jump takes.
    fn join(&self, host: &Ending<I>, plan: &Plan) -> Option<Join> {
        let pairs = self.steps.iter().rev().zip(host.steps.iter().rev());
        let common = pairs.take_while(|(ours, theirs)| ours == theirs).count();
        let earliest = (self.steps.len() - common).max(usize::from(self.block == Block(0)));
        let own_steps = (earliest..self.steps.len()).find(|&at| !self.flags_are_live[at])?;
        let shared = &self.steps[own_steps..];
        let step = (host.steps.len() - shared.len()) as u32;
        let weights = shared[..shared.len() - 1].iter().map(|it| 1 + usize::from(it.is_call()));
        // A block that goes as a whole needs no jump, since what led to it leads into the host.
        let pays = own_steps == 0 || weights.sum::<usize>() + self.last_weight > 1;
        let is_emitted = plan.joins[host.block.index()].is_none_or(|its| step < its.own_steps);
        (pays && is_emitted).then_some(Join { own_steps: own_steps as u32, host: host.block, step })
    }
}
