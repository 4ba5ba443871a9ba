//! Loop peeling: runs the first iteration apart, if a variable that the loop tests is a constant from the
//! second on. `skip`, `step_by` and a flag for "the first element" all leave such a variable.
//!
//! ```text
//! loop { if n != 0 { a; n = 0 }; b }   =>   if n != 0 { a }; b; loop { b }
//! ```
//!
//! A copy of an iteration does what the iteration did. The back edges then pass the constant itself.
//! Where they passed the variable, a branch has shown that it is defined and equal to the constant.

use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use smallvec::SmallVec;

pub struct Peel;

const MAX_SIZE: u32 = 200;
/// The most joins that are followed back from the back edge.
const MAX_JOINS: u32 = 4;

/// A variable's position among those of its loop, and its value from the second iteration on.
type Settled = SmallVec<[(usize, u64); 2]>;

impl LoopPhase for Peel {
    type Plan = Settled;
    const NAME: &'static str = "peel";
    const DONE: &'static str = "peeled";
    const MIN_MEASURED_TRIPS: f32 = 2.0;

    fn plan(&self, it: &Loop, _: &Context) -> Result<Settled, Declined> {
        let g = it.g;
        let is_tested = |variable| {
            let mut usual = it.blocks.iter().filter(|&&block| it.mostly_runs(block));
            usual.any(|&block| test_of(g, block).is_some_and(|test| test.subject == variable))
        };
        let settled: Settled = (it.variables().enumerate())
            .filter_map(|(at, variable)| {
                let value = value_of_join(g, variable, variable, 1, MAX_JOINS)?;
                is_tested(variable).then_some((at, value))
            })
            .collect();
        if settled.is_empty() {
            Err(Declined::Idle)
        } else if it.size() > MAX_SIZE {
            Err(Declined::Because("it is too big to copy"))
        } else {
            Ok(settled)
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Settled>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Peeler(plans)
        };
        rebuild(g, context, prepare).0
    }
}

/// A branch on whether a value is a constant.
struct Test {
    subject: NodeId,
    constant: u64,
    /// The arm on which it is.
    equal: BlockId,
}

fn test_of(g: &Graph, block: BlockId) -> Option<Test> {
    let (Op::If(_), &[yes, no]) = (g.op(g.terminator(block)), g.successors(block)) else {
        return None;
    };
    let condition = g.input(g.terminator(block), 0);
    Some(match g.op(condition) {
        Op::Cmp(cond) if cond.is_equality() => {
            let (subject, other) = g.operands(condition);
            let equal = if cond == Cond::Eq { yes } else { no };
            Test { subject, constant: g.as_const(other)?, equal }
        }
        _ => Test { subject: condition, constant: 0, equal: no },
    })
}

/// The constant that `phi` gets on all its edges from number `first` on, if there is one.
fn value_of_join(
    g: &Graph,
    variable: NodeId,
    phi: NodeId,
    first: usize,
    joins: u32,
) -> Option<u64> {
    let edges = g.predecessors(g.block(phi)).zip(g.inputs(phi)).skip(first);
    let mut values = edges.map(|(from, &input)| match g.op(input) {
        _ if input == variable => is_known_zero(g, variable, from).then_some(0),
        Op::Const(bits) => Some(bits),
        Op::Phi
            if joins > 0 && g.block(input) > g.block(variable) && g.inputs(input).len() <= 8 =>
        {
            value_of_join(g, variable, input, 0, joins - 1)
        }
        _ => None,
    });
    let value = values.next()??;
    values.all(|other| other == Some(value)).then_some(value)
}

/// Only zero counts, since a pointer that equals another constant may still have its own provenance.
fn is_known_zero(g: &Graph, variable: NodeId, block: BlockId) -> bool {
    let header = g.block(variable);
    let above = |&block: &BlockId| (block > header).then(|| g.idom(block));
    std::iter::successors(Some(block), above).take_while(|&arm| arm > header).any(|arm| {
        test_of(g, g.idom(arm))
            .is_some_and(|test| (test.subject, test.constant, test.equal) == (variable, 0, arm))
    })
}

struct Peeler<'a>(&'a Plans<'a, Settled>);

impl Rewrite for Peeler<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some((it, _)) = self.0.at(block) {
            copier.peel(it.blocks, self);
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let mut arguments = Values::from_slice(arguments);
        if let Some((it, settled)) = self.0.at(to).filter(|(it, _)| it.contains(from)) {
            for &(at, value) in settled {
                let variable = it.variables().nth(at).expect("it is one of them");
                arguments[at] = copier.b.constant(it.g.ty(variable), value);
            }
        }
        copier.jump(to, &arguments);
    }
}
