//! Writes a function's counts into its graph: odds on each If, shares on each Switch, and heat on each
//! call and on the function. A hot indirect call then gets direct arms for its usual targets.

use super::Sites;
use crate::Target;
use crate::ir::*;
use crate::rewrite::guessing::{Guess, guard_calls};
use rustc_hash::FxHashMap;

/// A target is tested for if it takes this share of the calls that earlier tests leave.
const LEAST_TARGET_SHARE: f64 = 0.3;
const MAX_TARGETS: usize = 3;

/// What was counted at one site.
#[derive(Default)]
pub struct Measured<'m> {
    /// For each arm of a branch, or the one total of a call. Those that are absent are zero.
    pub counts: &'m [u64],
    /// A call's known targets, the most frequent first.
    pub targets: Vec<(SymbolId, u64)>,
}

impl Measured<'_> {
    fn count(&self, position: usize) -> f64 {
        self.counts.get(position).map_or(0.0, |&count| count as f64)
    }
}

impl Sites {
    /// The function was called `calls` times. What has run `hot` times has a heat of one.
    pub fn annotate(
        &self,
        mut g: Graph,
        (calls, measured): (u64, &[Measured]),
        hot: u64,
        target: &dyn Target,
    ) -> Graph {
        let (calls, hot) = (calls as f64, hot as f64);
        let mut runs = vec![0.0; g.block_count()];
        let mut guesses = FxHashMap::default();
        for (&(n, _), site) in self.0.iter().zip(measured) {
            if g.op(n).as_call().is_some() {
                guesses.extend(guess(&g, n, site, hot).map(|guessed| (n, guessed)));
                continue;
            }
            let arms = g.successors(g.block(n));
            arms.iter().enumerate().for_each(|(arm, to)| runs[to.index()] = site.count(arm));
            let most = (0..arms.len()).map(|arm| site.count(arm)).fold(0.0, f64::max);
            match g.op(n) {
                _ if most == 0.0 => {}
                Op::Switch(id) => {
                    let shares = (0..arms.len()).map(|arm| Ratio::of(site.count(arm), most));
                    g.switches[id.index()].shares = shares.collect();
                }
                _ => {
                    let odds = Ratio::of(site.count(0), site.count(1));
                    g.nodes[n.index()].op = Op::If(Likelihood::Measured(odds));
                }
            }
        }
        runs[0] = calls;
        complete(&g, &mut runs);

        for n in g.nodes() {
            if let Some(id) = g.op(n).as_call() {
                let heat = Ratio::of(runs[g.block(n).index()], hot);
                let call = &mut g.calls[id.index()];
                call.heat = Some(heat);
                if heat >= Ratio::ONE {
                    (call.cold, call.depth) = (false, 0);
                }
            }
        }
        let most = runs.into_iter().fold(0.0, f64::max);
        g.function.heat = Some(Ratio::of(calls, hot));
        g.function.cold = most == 0.0 || g.function.cold && most < hot;
        g.analyses = Default::default();
        guard_calls(g, guesses, target)
    }
}

/// Derives how often each block has run from the entry and the arms of branches. A loop's back edges
/// are known after the first pass, since a branch lies between them and its header.
fn complete(g: &Graph, runs: &mut [f64]) {
    for block in g.blocks().chain(g.blocks()) {
        let head = g.head(block);
        let is_derived = match g.op(head) {
            Op::Region => true,
            Op::Proj(0) => matches!(g.op(g.input(head, 0)), Op::Invoke(..) | Op::AsmGoto(_)),
            _ => false,
        };
        if is_derived {
            runs[block.index()] = g.predecessors(block).map(|from| runs[from.index()]).sum();
        }
    }
}

/// Indirect call promotion: the hot targets that are worth a test each.
fn guess(g: &Graph, n: NodeId, site: &Measured, hot: f64) -> Option<Vec<Guess>> {
    let mut left = site.count(0);
    let worthwhile = site.targets.iter().take(MAX_TARGETS).map_while(|&(callee, count)| {
        let count = count as f64;
        (count >= hot && count >= LEAST_TARGET_SHARE * left).then(|| {
            left = (left - count).max(0.0);
            let heats = [count, left].map(|count| Some(Ratio::of(count, hot)));
            Guess { callee, likelihood: Likelihood::Measured(Ratio::of(count, left)), heats }
        })
    });
    let guesses: Vec<_> = worthwhile.collect();
    (Guess::is_allowed(g, n) && !guesses.is_empty()).then_some(guesses)
}
