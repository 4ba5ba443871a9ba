//! Replaces a loop's unsigned divisions by an invariant with products (Barrett reduction).
//!
//! For a word of `w` bits, `m = (2^w - 1) / d` is computed once, before the loop. Then `m` is at least
//! `2^w / d - 1`, so `x * m / 2^w` is less than one below `x / d`, and never above it. The high word of
//! that product is therefore the quotient or one less, and the remainder shows which.
//!
//! ```text
//! q = high(x * m);  r = x - q * d;  if r >= d { q += 1; r -= d }
//! ```
//!
//! The loop may never have divided, so the division before it takes a frozen divisor of at least one.
//! Wherever the old division was defined, that is the same divisor. Nothing else can trap.

use crate::analysis::loops::Loop;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct Reciprocals;

/// A loop that is known to end sooner does not repay the division before it.
const MIN_TRIPS: u32 = 4;
/// Each divisor takes another register.
const MAX_DIVISORS: usize = 2;

impl LoopPhase for Reciprocals {
    /// The divisors.
    type Plan = Values;
    const NAME: &'static str = "reciprocals";
    const DONE: &'static str = "given reciprocals for its divisors";
    const MIN_MEASURED_TRIPS: f32 = MIN_TRIPS as f32;

    fn plan(&self, it: &Loop, context: &Context) -> Result<Values, Declined> {
        let (g, induction) = (it.g, it.induction());
        let mut divisors = Values::new();
        for &n in it.nodes.iter().filter(|&&n| is_unsigned_division(g, n)) {
            let divisor = g.input(n, 1);
            let is_usual = g.frequencies().of(g.block(n)) >= 0.25 * g.frequencies().of(it.header);
            if is_usual && induction.is_invariant(divisor) && !divisors.contains(&divisor) {
                divisors.push(divisor);
            }
        }
        divisors.truncate(MAX_DIVISORS);
        let mut tests = it.blocks.iter().filter_map(|&block| induction.test(block));
        if divisors.is_empty() {
            Err(Declined::Idle)
        } else if !context.target.capabilities(g.function.features).integer.high_product {
            Err(Declined::Because("the target has no wide product"))
        } else if tests.any(|test| induction.constant_passes(&test, MIN_TRIPS).is_some()) {
            Err(Declined::Because("it has too few iterations"))
        } else if it.nodes.iter().any(|&n| is_warm_call(g, n)) {
            Err(Declined::Because("beside its calls, a division costs little"))
        } else {
            Ok(divisors)
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Values>, context: &Context) -> Graph {
        rebuild(g, context, |_| Multiplier { plans, ready: FxHashMap::default() }).0
    }
}

/// One by a constant floats, and back ends multiply for it anyway.
fn is_unsigned_division(g: &Graph, n: NodeId) -> bool {
    matches!(g.op(n), Op::UDiv | Op::URem) && g.is_pinned(n) && g.ty(n).is_int()
}

fn is_warm_call(g: &Graph, n: NodeId) -> bool {
    g.op(n).as_call().is_some() && !g.frequencies().is_cold(g.block(n))
}

/// Both are words.
#[derive(Clone, Copy)]
struct Divisor {
    value: NodeId,
    reciprocal: NodeId,
}

impl Divisor {
    fn new(b: &mut Builder, divisor: NodeId) -> Divisor {
        let (word, frozen) = (b.word(), b.freeze(divisor));
        let wide = b.resize(frozen, word);
        let (value, all_ones) = (b.binary_const(Op::UMax, wide, 1), b.constant(word, word.mask()));
        Divisor { value, reciprocal: b.binary(Op::UDiv, all_ones, value) }
    }

    fn divide(self, b: &mut Builder, op: Op, dividend: NodeId) -> NodeId {
        let (ty, word) = (b.ty(dividend), b.word());
        let x = b.resize(dividend, word);
        // For half a word, the error is so small that adding one to `x` makes up for it.
        let is_narrow = 2 * ty.bits() <= word.bits();
        let factor = b.binary_const(Op::Add, x, is_narrow.into());
        let quotient = b.binary(Op::UMulHigh, factor, self.reciprocal);
        let covered = b.binary(Op::Mul, quotient, self.value);
        let remainder = b.binary(Op::Sub, x, covered);
        let is_short = b.cmp(Cond::UGe, remainder, self.value);
        let result = match op {
            Op::UDiv if is_narrow => quotient,
            _ if is_narrow => remainder,
            Op::UDiv => {
                let missing = b.resize(is_short, word);
                b.binary(Op::Add, quotient, missing)
            }
            _ => {
                let less = b.binary(Op::Sub, remainder, self.value);
                b.select(is_short, less, remainder)
            }
        };
        b.resize(result, ty)
    }
}

struct Multiplier<'a> {
    plans: &'a Plans<'a, Values>,
    /// By the loop's header and the old divisor.
    ready: FxHashMap<(BlockId, NodeId), Divisor>,
}

impl Rewrite for Multiplier<'_> {
    const KEEPS_WRITES: bool = true;

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        for &divisor in self.plans.at(to).filter(|_| from < to).into_iter().flat_map(|it| &it.1) {
            let value = copier.value(divisor);
            self.ready.insert((to, divisor), Divisor::new(copier.b, value));
        }
        copier.jump(to, arguments);
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let g = copier.old;
        let header = g.loops().header(g.block(n)).filter(|_| is_unsigned_division(g, n));
        let Some(divisor) = header.and_then(|it| self.ready.get(&(it, g.input(n, 1)))) else {
            return copier.copy_node(n);
        };
        let dividend = copier.value(g.input(n, 0));
        let result = divisor.divide(copier.b, g.op(n), dividend);
        copier.define(n, result);
    }
}
