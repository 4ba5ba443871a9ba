//! Loop peeling: copies the first iteration in front of a loop whose later ones all skip a branch.
//!
//! ```text
//! first = true; loop { if first { a }; first = false; b }   =>   a; b; loop { b }
//! ```
//!
//! Such flags are in `skip` and `step_by`, and in an `Option` that holds the previous element. The copy
//! does just what the iteration did. The loop then gets a hint of the flag's value, which is true and
//! defined: each way round sets the flag to that constant, or leaves it where it has that value already.

use crate::analysis::iteration::{Constants, Iteration, first_constants};
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct Peel;

const MAX_SIZE: u32 = 200;
/// How many edges are followed to find a flag's next value.
const MAX_EDGES: usize = 32;

/// A loop's variable that has one value from the second iteration on.
#[derive(Clone, Copy)]
pub struct Flag {
    phi: NodeId,
    settled: u64,
}

impl LoopPhase for Peel {
    type Plan = Flag;
    const NAME: &'static str = "peel";
    const DONE: &'static str = "peeled";
    const MIN_MEASURED_TRIPS: f32 = 2.0;

    fn plan(&self, it: &Loop, _: &Context) -> Result<Flag, Declined> {
        let mut flags = it.variables().filter_map(|phi| as_flag(it, phi));
        let decides_branch = |flag: &Flag| {
            Iteration::run(it, Constants::from_slice(&[(flag.phi, flag.settled)])).decides_branch
        };
        let flag = flags.find(decides_branch).ok_or(Declined::Idle)?;
        (it.size() <= MAX_SIZE).then_some(flag).ok_or(Declined::Because("it is too big to copy"))
    }

    fn apply(&self, g: &Graph, plans: &Plans<Flag>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Peeler(plans)
        };
        rebuild(g, context, prepare).0
    }
}

fn as_flag(it: &Loop, phi: NodeId) -> Option<Flag> {
    let g = it.g;
    // Follows the next value back through the loop's joins, to constants and to the variable itself.
    let (mut settled, mut kept_in) = (None, Vec::new());
    let mut pending: Vec<_> = g.predecessors(it.header).zip(g.inputs(phi)).skip(1).collect();
    for _ in 0..MAX_EDGES {
        let Some((from, &value)) = pending.pop() else { break };
        match g.op(value) {
            _ if value == phi => kept_in.push(from),
            Op::Const(bits) if *settled.get_or_insert(bits) == bits => {}
            Op::Phi if g.block(value) > it.header => {
                pending.extend(g.predecessors(g.block(value)).zip(g.inputs(value)))
            }
            _ => return None,
        }
    }
    let is_changed = |&bits: &u64| g.ty(phi).is_int() && g.as_const(g.input(phi, 0)) != Some(bits);
    let settled = settled.filter(|bits| pending.is_empty() && is_changed(bits))?;
    let is_tested_before = |&from: &BlockId| {
        let mut arms = it.blocks.iter().filter_map(|&block| arm_if_equal(g, block, phi, settled));
        arms.any(|arm| g.dominates(arm, from))
    };
    let is_set_at_once = || {
        let second = Iteration::run(it, first_constants(it)).next;
        second.is_some_and(|second| second.contains(&(phi, settled)))
    };
    (kept_in.iter().all(is_tested_before) || is_set_at_once()).then_some(Flag { phi, settled })
}

/// The arm of the block's branch that is taken just if `x` is this constant.
fn arm_if_equal(g: &Graph, block: BlockId, x: NodeId, bits: u64) -> Option<BlockId> {
    let (Op::If(_), &[condition]) = (g.op(g.terminator(block)), g.inputs(g.terminator(block)))
    else {
        return None;
    };
    let tests = |cond| g.as_op_const(condition, Op::Cmp(cond)) == Some((x, bits));
    Some(g.successors(block)[[Cond::Eq, Cond::Ne].into_iter().position(tests)?])
}

struct Peeler<'a>(&'a Plans<'a, Flag>);

impl Rewrite for Peeler<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some((it, _)) = self.0.at(block) {
            copier.peel(it.blocks, &mut ());
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some(&(_, Flag { phi, settled })) = self.0.at(block) {
            let flag = copier.value(phi);
            copier.b.assume_range(flag, settled, settled);
        }
    }
}
