//! Final value replacement: a counted loop with no effect, whose variables are counters or sums of
//! polynomials in those, is replaced by formulas and its last iteration.
//!
//! ```text
//! for i in 0..n { total += i }   =>   total += n * (n - 1) / 2
//! ```
//!
//! If `t0`, `t1` and `t2` are what the first three iterations add, and the term's degree is at most
//! two, then `n` iterations add (by Newton's forward differences)
//!
//! ```text
//! t0 * n + (t1 - t0) * choose(n, 2) + (t2 - 2 * t1 + t0) * choose(n, 3)
//! ```
//!
//! That holds modulo any power of two, so it is exact for wrapping arithmetic. A term is frozen,
//! since it may be poison in an iteration that never runs. Its factor is then zero.

use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::counting::Counting;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct ClosedForms;

const MAX_DEGREE: u32 = 2;
const MAX_DEPTH: u32 = 5;

pub struct Plan {
    test: Test,
    exit: BlockId,
    /// One for each of the loop's variables.
    sums: Vec<Sum>,
}

/// Each iteration adds `term` to a variable, by an Add or an Offset.
struct Sum {
    op: Op,
    term: NodeId,
    degree: u32,
}

impl LoopPhase for ClosedForms {
    type Plan = Plan;
    const NAME: &'static str = "closed-forms";
    const DONE: &'static str = "replaced by a formula";

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        let plan = || {
            let (g, mut exits) = (it.g, it.exits());
            let exit = exits.next().filter(|_| !it.has_effects() && exits.next().is_none())?;
            let sums: Vec<Sum> =
                it.variables().map(|phi| Sum::new(it, phi)).collect::<Option<_>>()?;
            let test = it.induction().test(g.idom(exit))?;
            let integer = context.target.capabilities(g.function.features).integer;
            let is_counted = test.is_exact_as_only_exit(g) && it.always_runs(test.block);
            (is_counted && integer.multiply && integer.divide).then_some(Plan { test, exit, sums })
        };
        plan().ok_or(Declined::Idle)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        rebuild(g, context, |_| Replacer(plans)).0
    }
}

impl Sum {
    fn new(it: &Loop, phi: NodeId) -> Option<Sum> {
        let (g, next) = (it.g, it.g.input(phi, 1));
        let term = match (g.op(next), g.inputs(next)) {
            (Op::Add | Op::Offset, &[a, b]) if a == phi => b,
            (Op::Add, &[a, b]) if b == phi => a,
            _ => return None,
        };
        let degree = degree(it, term, MAX_DEPTH).filter(|&degree| degree <= MAX_DEGREE)?;
        let is_only = g.inputs(phi)[2..].iter().all(|&other| other == next);
        (is_only && g.ty(phi).is_int()).then_some(Sum { op: g.op(next), term, degree })
    }
}

/// The degree of a value as a polynomial in the number of the iteration.
fn degree(it: &Loop, n: NodeId, depth: u32) -> Option<u32> {
    let (g, induction) = (it.g, it.induction());
    let input = |position| degree(it, g.input(n, position), depth.checked_sub(1)?);
    // A counter that would wrap is poison instead, so its extension may be taken to go on.
    let never_wraps = |flag| {
        let counter = g.input(n, 0);
        g.op(counter) == Op::Phi && g.flags(g.input(counter, 1)).has(flag)
    };
    match g.op(n) {
        _ if induction.is_invariant(n) => Some(0),
        Op::Phi => induction.increment(n).map(|_| 1),
        Op::Add | Op::Sub => Some(input(0)?.max(input(1)?)),
        Op::Mul => Some(input(0)? + input(1)?),
        Op::Shl if g.as_const(g.input(n, 1)).is_some() => input(0),
        Op::Trunc => input(0),
        Op::ZExt if never_wraps(Flags::NO_UNSIGNED_WRAP) => input(0),
        Op::SExt if never_wraps(Flags::NO_SIGNED_WRAP) => input(0),
        _ => None,
    }
}

/// `choose(n, k)` for `k` from 1 to 3, modulo the size of `n`'s type.
fn binomials(b: &mut Builder, n: NodeId) -> [NodeId; 3] {
    const INVERSE_OF_THREE: u64 = 0xaaaa_aaaa_aaaa_aaab;
    // Of `n` and `n - 1`, the even one is halved and the odd one is kept.
    let (half, below) = (b.binary_const(Op::LShr, n, 1), b.binary_const(Op::Sub, n, 1));
    let odd = b.binary_const(Op::Or, below, 1);
    let pairs = b.binary(Op::Mul, half, odd);
    let further = b.binary_const(Op::Sub, n, 2);
    let tripled = b.binary(Op::Mul, pairs, further);
    [n, pairs, b.binary_const(Op::Mul, tripled, INVERSE_OF_THREE)]
}

/// The variables at the start of the last iteration.
fn last_values(copier: &mut Copier, it: &Loop, plan: &Plan, initial: &[NodeId]) -> Values {
    let count = Counting::new(it, initial).passes(copier, &plan.test);
    let factors = binomials(copier.b, count);
    // For each of the first iterations, what it adds to each variable.
    let (mut values, mut terms) = (Values::from_slice(initial), Vec::<Values>::new());
    for _ in 0..=MAX_DEGREE {
        let counting = Counting::new(it, &values);
        let added: Values = plan.sums.iter().map(|sum| counting.first(copier, sum.term)).collect();
        for ((value, sum), &term) in values.iter_mut().zip(&plan.sums).zip(&added) {
            *value = copier.b.binary(sum.op, *value, term);
        }
        terms.push(added);
    }
    let b = &mut *copier.b;
    let is_first = b.cmp_const(Cond::Eq, count, 0);
    let last = plan.sums.iter().zip(initial).enumerate().map(|(at, (sum, &start))| {
        let needed = terms.iter().take(sum.degree as usize + 1);
        let mut differences: Values = needed.map(|added| b.freeze(added[at])).collect();
        let mut total = b.constant(b.ty(start), 0);
        for &factor in &factors[..differences.len()] {
            let factor = b.resize(factor, b.ty(start));
            let part = b.binary(Op::Mul, differences[0], factor);
            total = b.binary(Op::Add, total, part);
            differences =
                differences.windows(2).map(|it| b.binary(Op::Sub, it[1], it[0])).collect();
        }
        // Adding even zero would spread poison, and lose a pointer's provenance.
        let advanced = b.binary(sum.op, start, total);
        b.select(is_first, start, advanced)
    });
    last.collect()
}

struct Replacer<'a>(&'a Plans<'a, Plan>);

impl Rewrite for Replacer<'_> {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        let is_loop = copier.old.is_loop_header(block) && self.0.at(block).is_none();
        copier.copy_block(block, is_loop, self);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        match self.0.around(copier.old, block) {
            Some((_, plan)) if plan.test.block == block => copier.jump(plan.exit, &[]),
            _ => copier.copy_terminator(block, self),
        }
    }

    fn edge(&mut self, copier: &mut Copier, _: BlockId, to: BlockId, arguments: &[NodeId]) {
        let Some((it, plan)) = self.0.at(to) else { return copier.jump(to, arguments) };
        copier.lose_assigned_by(to);
        let values = last_values(copier, it, plan, arguments);
        copier.jump(to, &values);
    }
}
