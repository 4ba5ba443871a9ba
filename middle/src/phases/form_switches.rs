//! Makes one Switch of a chain of Ifs that compare one value with constants, as `c == ' ' ||
//! c == '\t' || c == '\n'` does. It may then become a bit test, a lookup table or a jump table.
//!
//! The first If already needs the value to be defined. Nothing but hints stands between the Ifs,
//! and those are dropped.

use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct FormSwitches;

/// A back end compares fewer cases in turn anyway.
const MIN_CASES: usize = 3;

/// An If that goes to `equal` when `value` is `constant`.
#[derive(Clone, Copy)]
struct Link {
    value: NodeId,
    constant: u64,
    equal: BlockId,
    unequal: BlockId,
}

impl Link {
    fn at(g: &Graph, block: BlockId) -> Option<Link> {
        let branch = g.terminator(block);
        let Op::If(Likelihood::Unknown | Likelihood::Measured(_)) = g.op(branch) else {
            return None;
        };
        let (condition, arms) = (g.input(branch, 0), g.successors(block));
        let (equal, unequal) = match g.op(condition) {
            Op::Cmp(Cond::Eq) => (arms[0], arms[1]),
            Op::Cmp(Cond::Ne) => (arms[1], arms[0]),
            _ => return None,
        };
        let (value, constant) = g.operands(condition);
        Some(Link { value, constant: g.as_const(constant)?, equal, unequal })
    }

    fn next(&self, g: &Graph) -> Option<Link> {
        let next = Link::at(g, self.unequal).filter(|next| next.value == self.value)?;
        g.body(self.unequal).iter().all(|&n| g.op(n).is_hint()).then_some(next)
    }
}

impl RWPhase for FormSwitches {
    const NAME: &'static str = "form-switches";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let mut chains = FxHashMap::<BlockId, Vec<Link>>::default();
        for block in g.blocks() {
            let Some(first) = Link::at(g, block).filter(|it| it.next(g).is_some()) else {
                continue;
            };
            let before = Link::at(g, g.idom(block)).filter(|it| it.unequal == block);
            if before.is_none_or(|before| before.next(g).is_none()) {
                let chain: Vec<Link> =
                    std::iter::successors(Some(first), |it| it.next(g)).collect();
                if chain.len() >= MIN_CASES && !g.frequencies().is_cold(block) {
                    chains.insert(block, chain);
                }
            }
        }
        (!chains.is_empty()).then(|| rebuild(g, context, |_| Former { chains }).0)
    }
}

struct Former {
    chains: FxHashMap<BlockId, Vec<Link>>,
}

impl Rewrite for Former {
    const KEEPS_WRITES: bool = true;

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let Some(chain) = self.chains.get(&block) else {
            return copier.copy_terminator(block, &mut ());
        };
        // Of two tests of one constant, the first counts.
        let mut cases: Vec<(u64, u32)> = chain.iter().map(|it| (it.constant, it.equal.0)).collect();
        cases.sort_by_key(|case| case.0);
        cases.dedup_by_key(|case| case.0);
        let (value, default) = (copier.value(chain[0].value), chain[chain.len() - 1].unequal);
        let (old, arms) = (copier.old, chain.iter().map(|it| it.equal).chain([default]));
        let is_measured = matches!(old.op(old.terminator(block)), Op::If(Likelihood::Measured(_)));
        let weight = |arm: BlockId| match old.frequencies().is_cold(arm) {
            true => (arm.0, 0.0),
            false => (arm.0, old.frequencies().of(arm)),
        };
        let weights: Vec<_> = arms.filter(|_| is_measured).map(weight).collect();
        for (to, arm) in copier.b.weighted_multiway(value, &cases, Some(default.0), &weights) {
            copier.follow(Some(arm), block, BlockId(to), &[], &mut ());
        }
    }
}
