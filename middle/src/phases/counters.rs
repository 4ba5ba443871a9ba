//! Induction variable simplification: says what range a loop's counter stays in, and widens one that is
//! narrower than the indices that are made of it.
//!
//! A counter that goes up by one, and only while it is less than a bound, never wraps. So it stays
//! between its start and that bound, and its extension to a word is a counter too.
//!
//! ```text
//! for i in 1..n { a[(i - 1) as usize] }    =>    for w in 1..n as usize { hint w >= 1; a[w - 1] }
//! ```
//!
//! The hint is given only for a constant start, with which the counter is never poison. A wide counter
//! has the poison of the narrow one's extension until the first test, and none after it.

use crate::analysis::induction::{Exit, Induction};
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct Counters;

struct Counter {
    phi: NodeId,
    /// The block that ends in its test.
    tested_in: BlockId,
    exit: Exit,
    /// The least and the greatest value, with the sign that its test takes it to have.
    least: i128,
    greatest: i128,
    /// The words that are the counter and a constant.
    extensions: Vec<(NodeId, i64)>,
}

impl RWPhase for Counters {
    const NAME: &'static str = "counters";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let headers = g.blocks().filter(|&block| g.is_loop_header(block));
        let phis = headers.flat_map(|header| g.phis(header));
        let mut counters: FxHashMap<NodeId, Counter> =
            phis.filter_map(|&phi| Some((phi, Counter::new(g, phi)?))).collect();
        if counters.keys().any(|&phi| g.ty(phi) != g.function.word) {
            g.nodes().for_each(|n| _ = note_extension(g, n, &mut counters));
        }
        counters.retain(|_, it| !it.extensions.is_empty() || it.needs_hint(g));
        let prepare = |_: &mut Copier| Rewriter { counters: &counters, wide: FxHashMap::default() };
        (!counters.is_empty()).then(|| rebuild(g, context, prepare).0)
    }
}

/// The least and the greatest value of an integer type.
fn limits(ty: Type, is_signed: bool) -> (i128, i128) {
    let shift = if is_signed { ty.sign_bit().into() } else { 0 };
    (-shift, i128::from(ty.mask()) - shift)
}

impl Counter {
    fn new(g: &Graph, phi: NodeId) -> Option<Counter> {
        let (header, ty) = (g.block(phi), g.ty(phi));
        let induction = Induction::new(g, header);
        if g.as_op_const(g.input(phi, 1), Op::Add) != Some((phi, 1)) || ty == Type::I1 {
            return None;
        }
        induction.increment(phi).filter(|_| !g.frequencies().is_cold(header))?;
        let latches = g.predecessors(header).skip(1);
        let last = latches.reduce(|a, b| g.common_dominator(a, b))?;
        let above = |&block: &BlockId| (block != header).then(|| g.idom(block));
        let (tested_in, exit) =
            std::iter::successors(Some(last), above).take(64).find_map(|block| {
                let exit = induction.exit(block).filter(|exit| exit.value == phi)?;
                matches!(exit.cond, Cond::ULt | Cond::SLt).then_some((block, exit))
            })?;
        let is_signed = exit.cond.is_signed();
        let number = |n: NodeId| match is_signed {
            true => g.as_signed_const(n).map(i128::from),
            false => g.as_const(n).map(i128::from),
        };
        let ((lowest, highest), start) = (limits(ty, is_signed), number(g.input(phi, 0)));
        let greatest = start.zip(number(exit.bound)).map_or(highest, |(a, b)| a.max(b));
        let least = start.unwrap_or(lowest);
        Some(Counter { phi, tested_in, exit, least, greatest, extensions: Vec::new() })
    }

    fn has_constant_start(&self, g: &Graph) -> bool {
        g.as_const(g.input(self.phi, 0)).is_some()
    }

    /// Its test already shows the upper bound.
    fn needs_hint(&self, g: &Graph) -> bool {
        let is_hint = |&n: &NodeId| g.op(n) == Op::InRange && g.input(n, 0) == self.phi;
        self.least > limits(g.ty(self.phi), self.exit.cond.is_signed()).0
            && !g.body(g.block(self.phi)).iter().any(is_hint)
    }

    fn widened(&self, copier: &mut Copier, narrow: NodeId) -> NodeId {
        match self.exit.cond.is_signed() {
            true => copier.b.resize_signed(narrow, copier.b.word()),
            false => copier.b.resize(narrow, copier.b.word()),
        }
    }
}

/// Lists `n` with its counter, if it extends that and a constant, whose sum cannot wrap.
fn note_extension(g: &Graph, n: NodeId, counters: &mut FxHashMap<NodeId, Counter>) -> Option<()> {
    let op @ (Op::ZExt | Op::SExt) = g.op(n) else { return None };
    let narrow = Some(g.input(n, 0)).filter(|_| g.ty(n) == g.function.word)?;
    let (phi, added) = g.as_op_const(narrow, Op::Add).unwrap_or((narrow, 0));
    let (counter, added) = (counters.get_mut(&phi)?, g.ty(phi).signed(added));
    let (lowest, highest) = limits(g.ty(phi), op == Op::SExt);
    let fits = counter.least + i128::from(added) >= lowest
        && counter.greatest + i128::from(added) <= highest;
    fits.then(|| counter.extensions.push((n, added)))
}

struct Rewriter<'a> {
    counters: &'a FxHashMap<NodeId, Counter>,
    wide: FxHashMap<NodeId, Variable>,
}

impl Rewrite for Rewriter<'_> {
    const KEEPS_WRITES: bool = true;

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let g = copier.old;
        let phis = g.phis(to).iter().filter(|&&phi| from < to && g.ty(phi).is_value());
        for (phi, &start) in phis.zip(arguments) {
            if let Some(counter) = self.counters.get(phi).filter(|it| !it.extensions.is_empty()) {
                let (variable, start) =
                    (copier.b.variable(g.function.word), counter.widened(copier, start));
                copier.b.assign(variable, start);
                self.wide.insert(*phi, variable);
            }
        }
        copier.jump(to, arguments);
    }

    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        let g = copier.old;
        for counter in g.phis(block).iter().filter_map(|phi| self.counters.get(phi)) {
            let wide = self.wide.get(&counter.phi).map(|&variable| {
                let wide = copier.b.read(variable);
                let next = copier.b.binary_const(Op::Add, wide, 1);
                copier.b.assign(variable, next);
                wide
            });
            if counter.has_constant_start(g) {
                let value = wide.unwrap_or_else(|| copier.value(counter.phi));
                copier.b.assume_range(value, counter.least as u64, counter.greatest as u64);
            }
            let Some(wide) = wide else { continue };
            let narrow = copier.b.resize(wide, g.ty(counter.phi));
            copier.define(counter.phi, narrow);
            for &(extension, added) in &counter.extensions {
                let sum = copier.b.binary_const(Op::Add, wide, added as u64);
                copier.define(extension, sum);
            }
            let Exit { cond, bound, stays, .. } = counter.exit;
            let cond =
                if g.successors(counter.tested_in)[0] == stays { cond } else { cond.negated() };
            let bound = copier.value(bound);
            let bound = counter.widened(copier, bound);
            let test = copier.b.cmp(cond, wide, bound);
            copier.define(g.input(g.terminator(counter.tested_in), 0), test);
        }
    }
}
