//! Gives an indirect call direct arms, each behind a test of its target, so that they can be inlined.
//!
//! ```text
//! m(x)   =>   if m == @Circle::area { @Circle::area(x) } else { m(x) }
//! ```
//!
//! The test makes any guess a refinement: every arm makes the call that was made before. The branch
//! is defined, since a call of a poison address is not.

use super::{Copier, Rewrite, rebuild};
use crate::builder::{Builder, Label};
use crate::ir::*;
use crate::phase_man::Context;
use crate::{NoProgramFacts, Target};
use rustc_hash::FxHashMap;

pub struct Guess {
    pub callee: SymbolId,
    /// That it is right, where those before it were not.
    pub likelihood: Likelihood,
    /// Of the direct call, and of all that is left after it.
    pub heats: [Option<Ratio>; 2],
}

impl Guess {
    /// Whether the call `n` may be made in several arms, and its function is optimised for speed.
    pub fn is_allowed(g: &Graph, n: NodeId) -> bool {
        let is_ordinary = |it: &Call| it.effects.may_return && !(it.must_tail || it.returns_twice);
        matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3)
            && g.op(n).as_call().is_some_and(|id| is_ordinary(g.call(id)))
    }
}

/// Each call's guesses are tested in their order.
pub fn guard_calls(g: Graph, guesses: FxHashMap<NodeId, Vec<Guess>>, target: &dyn Target) -> Graph {
    if guesses.is_empty() {
        return g;
    }
    rebuild(&g, &Context::new(target, &NoProgramFacts, &()), |_| Guard { guesses }).0
}

struct Guard {
    guesses: FxHashMap<NodeId, Vec<Guess>>,
}

impl Rewrite for Guard {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match self.guesses.get(&n) {
            None => copier.copy_node(n),
            Some(guesses) => {
                let results = call_in_arms(copier, n, guesses, None);
                copier.set_results(n, results);
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let (old, n) = (copier.old, copier.old.terminator(block));
        match (old.op(n), self.guesses.get(&n), old.successors(block)) {
            (Op::Invoke(_, handler), Some(guesses), &[normal, pad]) => {
                let results = call_in_arms(copier, n, guesses, Some((copier.label(pad), handler)));
                copier.jump(normal, &results);
            }
            _ => copier.copy_terminator(block, self),
        }
    }
}

/// Makes the old call `n` in an arm for each guess and one for the rest. Returns the results of their join.
fn call_in_arms(
    copier: &mut Copier,
    n: NodeId,
    guesses: &[Guess],
    unwound: Option<(Label, Handler)>,
) -> Values {
    let old = copier.old;
    let call = old.call(old.op(n).as_call().expect("a call"));
    let (pointer, arguments) = (copier.value(old.input(n, 1)), copier.values(old.arguments(n)));
    let b: &mut Builder = copier.b;
    let returned = b.label();
    let make_call = |b: &mut Builder, callee: NodeId, heat: Option<Ratio>| {
        let call = Call { depth: 0, heat, ..call.clone() };
        let results = match unwound {
            None => b.plain_call(call, callee, &arguments),
            Some((outer_pad, handler)) => {
                let invoked = b.invoke(call, callee, &arguments, handler);
                if let Some((pad, exception)) = invoked.unwind {
                    b.resume_in(pad);
                    b.jump(outer_pad, &[exception]);
                }
                b.resume_in(invoked.normal);
                invoked.results
            }
        };
        b.jump(returned, &results);
    };
    for guess in guesses {
        let known = b.address(Op::Address(guess.callee));
        let is_known = b.cmp(Cond::Eq, pointer, known);
        let [right, wrong] = b.branch(is_known, guess.likelihood);
        if let Some(arm) = right {
            b.resume_in(arm);
            make_call(b, known, guess.heats[0]);
        }
        let Some(arm) = wrong else { break };
        b.resume_in(arm);
    }
    if b.is_open() {
        make_call(b, pointer, guesses.last().and_then(|guess| guess.heats[1]));
    }
    b.enter(returned).expect("one arm at least is taken")
}
