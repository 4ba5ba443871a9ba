//! Makes a counted loop of `for i in a..=b`, whose iterator keeps a flag for being exhausted.
//!
//! ```text
//! while !done && i <= b {                               if !done && i <= b {
//!     (next, done) = i < b ? (i + 1, done) : (i, 1)         loop { body; if !(i < b) break; i += 1 }
//!     body; i = next                              =>    }
//! }
//! ```
//!
//! This is jump threading across the back edge. The edge branches again on the condition that chose
//! the flag, which was tested before and so is defined. The tests at the top of the loop are copied
//! into each of its arms, where the builder decides them, and into the edge that enters the loop.

use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::diamonds::as_diamond;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use smallvec::SmallVec;

pub struct InclusiveRanges;

pub struct Plan {
    flag: NodeId,
    /// The constant that the flag equals while the loop goes on.
    unset: NodeId,
    /// The join of the diamond that may set it.
    join: BlockId,
    /// The header, and perhaps the block after it. They only test.
    tests: SmallVec<[BlockId; 2]>,
    /// The block that becomes the header.
    body: BlockId,
}

impl LoopPhase for InclusiveRanges {
    type Plan = Plan;
    const NAME: &'static str = "inclusive-ranges";
    const DONE: &'static str = "freed of its range's flag";

    fn plan(&self, it: &Loop, _: &Context) -> Result<Plan, Declined> {
        Plan::new(it).ok_or(Declined::Idle)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            let is_test =
                |block| plans.around(g, block).is_some_and(|it| it.1.tests.contains(&block));
            copier.allow_repeats(is_test);
            // The copier cannot tell from the new header whether the old one had a phi for memory.
            copier.adds_effects_to_loops = true;
            Threader { plans, is_repeating: false }
        };
        rebuild(g, context, prepare).0
    }
}

impl Plan {
    fn new(it: &Loop) -> Option<Plan> {
        let (g, induction) = (it.g, it.induction());
        let first = induction.exit(it.header).filter(|exit| exit.cond == Cond::Eq)?;
        let (flag, unset) = (first.value, g.as_const(first.bound)?);
        let (Op::Phi, &[_, next]) = (g.op(flag), g.inputs(flag)) else { return None };
        let join = g.block(next);
        let is_set = |n: NodeId| g.as_const(n).is_some_and(|bits| bits != unset);
        let only_tests = |block: BlockId| g.body(block).iter().all(|&n| g.op(n).is_hint());
        let is_flag = g.block(flag) == it.header
            && join > it.header
            && matches!((g.op(next), g.inputs(next)), (Op::Phi, &[a, b]) if a == flag && is_set(b) || b == flag && is_set(a))
            && as_diamond(g, g.idom(join)).is_some()
            && only_tests(it.header);
        let mut plan = is_flag.then(|| Plan {
            flag,
            unset: first.bound,
            join,
            tests: smallvec::smallvec![it.header],
            body: first.stays,
        })?;
        if let Some(second) = induction.exit(plan.body).filter(|_| only_tests(plan.body)) {
            plan.tests.push(std::mem::replace(&mut plan.body, second.stays));
        }
        Some(plan)
    }
}

struct Threader<'a> {
    plans: &'a Plans<'a, Plan>,
    /// Whether the tests are being copied into the back edge.
    is_repeating: bool,
}

impl Threader<'_> {
    fn split_back_edge(&mut self, copier: &mut Copier, it: &Loop, plan: &Plan) {
        let (g, diamond) = (it.g, it.g.idom(plan.join));
        let passed = [0, 1].map(|arm| {
            let from = g.successors(diamond)[arm];
            let position = g.predecessors(plan.join).position(|it| it == from).expect("a diamond");
            let value = |phi: NodeId| {
                let next = g.input(phi, 1);
                let is_chosen = g.op(next) == Op::Phi && g.block(next) == plan.join;
                let next = if is_chosen { g.input(next, position) } else { next };
                copier.value(if phi == plan.flag && next == phi { plan.unset } else { next })
            };
            it.variables().map(value).collect::<Values>()
        });
        let condition = copier.value(g.input(g.terminator(diamond), 0));
        let arms = copier.b.branch(condition, Likelihood::Unknown);
        self.is_repeating = true;
        for (arm, values) in arms.into_iter().zip(&passed) {
            copier.follow(arm, diamond, it.header, values, self);
        }
        self.is_repeating = false;
    }
}

impl Rewrite for Threader<'_> {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        let Some((it, plan)) = self.plans.at(block) else {
            return copier.copy_block(block, copier.old.is_loop_header(block), self);
        };
        // The whole loop comes before the exits of its tests, to which the back edge leads too.
        for &member in it.blocks {
            copier.copy_block(member, member == plan.body, self);
        }
        copier.forget_back_edges(&[plan.body]);
    }

    /// Keeps what the last test has shown, which no longer dominates the body.
    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        let g = copier.old;
        if let Some((it, plan)) = self.plans.around(g, block).filter(|it| it.1.body == block)
            && let [_, second] = plan.tests[..]
            && let Some(exit) = it.induction().exit(second)
        {
            let (value, bound) = (copier.value(exit.value), copier.value(exit.bound));
            copier.b.assume_comparison(exit.cond, value, bound);
        }
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.plans.around(copier.old, to) {
            Some((_, plan)) if self.is_repeating && plan.tests.contains(&to) => {
                copier.bind(to, arguments);
                copier.repeat(to, self);
            }
            Some((it, plan)) if to == it.header && it.contains(from) => {
                self.split_back_edge(copier, it, plan)
            }
            _ => copier.jump(to, arguments),
        }
    }
}
