//! Lets control pass the scalar loop by when the vector loops have done all its iterations.
//!
//! A loop that tests at its bottom would otherwise always keep its last iteration. For a length that
//! is a multiple of the vector's, that would leave it a whole vector's worth of them.

use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::ir::*;
use rustc_hash::FxHashSet;

pub struct Finish {
    /// The position of the test that normally ends the loop, and the block that it leaves to.
    pub test: usize,
    pub exit: BlockId,
    /// Whether the iteration in which the test fails has done all its work by then.
    pub is_at_bottom: bool,
    /// For each of the loop's variables, the node by which the code after the loop knows its final
    /// value, or its low bits. That code uses nothing else of the loop.
    pub finals: Values,
}

impl Finish {
    pub fn new(it: &Loop, tests: &[Test]) -> Option<Finish> {
        let g = it.g;
        let only_hints = |block: BlockId| g.body(block).iter().all(|&n| g.op(n).is_hint());
        let counts = |test: &Test| test.is_exact() || test.cond == Cond::Ne;
        let [.., bottom, latch] = *it.blocks else { return None };
        let at_bottom = tests.iter().position(|test| {
            test.block == bottom
                && counts(test)
                && only_hints(latch)
                && g.predecessors(latch).eq([bottom])
                && g.predecessors(it.header).len() == 2
        });
        // At the top, the test itself is as quick as passing it by, unless its outcome is known.
        let at_top = tests.iter().position(|test| {
            test.block == it.header
                && counts(test)
                && g.body(it.header).iter().all(|&n| g.ty(n) != Type::MEMORY)
                && it.induction().constant_passes(test, super::plan::MAX_KNOWN_TRIPS).is_some()
        });
        [(at_bottom, true), (at_top, false)].into_iter().find_map(|(test, is_at_bottom)| {
            let exit = it.induction().exit(tests[test?].block)?.leaves;
            let finals = it.variables().map(|phi| match g.input(phi, 1) {
                _ if !is_at_bottom => phi,
                // A boolean is widened only for the next iteration.
                next if g.op(next) == Op::ZExt => g.input(next, 0),
                next => next,
            });
            let finish = Finish { test: test?, exit, is_at_bottom, finals: finals.collect() };
            finish.covers_later_uses(it).then_some(finish)
        })
    }

    fn covers_later_uses(&self, it: &Loop) -> bool {
        let g = it.g;
        let mut unknown = FxHashSet::default();
        for &n in it.nodes.iter().filter(|&n| g.ty(*n).is_value() && !self.finals.contains(n)) {
            if g.is_pinned(n) || g.inputs(n).iter().any(|input| unknown.contains(input)) {
                unknown.insert(n);
            }
        }
        let is_unknown = |n: NodeId| it.contains(g.block(n)) && unknown.contains(&n);
        g.uses_of(is_unknown).all(|(user, position)| {
            let block = match g.op(user) {
                Op::Phi => g.block(g.input(g.head(g.block(user)), position)),
                _ => g.block(user),
            };
            it.contains(block) || it.exits().any(|it| it != self.exit && g.dominates(it, block))
        })
    }
}
