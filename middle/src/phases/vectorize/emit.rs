//! Builds the vector loops, the fill or the copy on the edge that enters the scalar loop.

use super::body::{MAX_SMALL, carried_type};
use super::carried::Role;
use super::memory::{Check, Extent, Stream};
use super::plan::{Method, Plan, Stage};
use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::Copier;
use crate::rewrite::counting::{Counting, advance};
use crate::rewrite::inlining::inline_graph;

/// A few iterations are quicker than a call of `memset` or `memmove`.
const MIN_FOR_BULK: u32 = 4;

/// Ends the current block with jumps to the loop: with `initial`, or with the values after the
/// iterations that were done here. If those were all, it may jump to the loop's exit instead, with the
/// final values in `finals`.
pub fn before_loop(
    copier: &mut Copier,
    it: &Loop,
    plan: &Plan,
    initial: &[NodeId],
    finals: &[Variable],
    context: &Context,
) {
    let counting = Counting::new(it, initial);
    let mut counts: Values = plan.tests.iter().map(|test| counting.passes(copier, test)).collect();
    // Whether the count of the test that ends the loop is exact, and that count.
    let ending = plan.finish.as_ref().map(|finish| {
        let meets = counting.meets_bound(copier, &plan.tests[finish.test]);
        let b = &mut *copier.b;
        let meets = b.freeze(meets);
        if finish.is_at_bottom {
            let last = b.resize(meets, b.word());
            counts[finish.test] = b.binary(Op::Add, counts[finish.test], last);
        }
        (meets, counts[finish.test])
    });
    let b = &mut *copier.b;
    let sure = counts.into_iter().reduce(|x, y| b.binary(Op::UMin, x, y)).expect("it has a test");
    let (fewest, lanes) = match &plan.method {
        Method::Skip => (1, None),
        Method::Fill { .. } | Method::Copy { .. } => (MIN_FOR_BULK, None),
        Method::Vectors(stages) => (
            stages.iter().map(|stage| stage.threshold).min().expect("it has a stage"),
            stages.iter().map(|stage| stage.shape.lanes).max(),
        ),
    };
    let spare = u64::from(plan.spares_last);
    let is_long = b.cmp_const(Cond::UGe, sure, u64::from(fewest) + spare);
    let count = b.binary_const(Op::Sub, sure, spare);
    let mut emitter = Emitter { copier, it, plan, context, values: initial.into() };
    if !emitter.go_on_if(is_long, Likelihood::Unknown) {
        return;
    }
    // As one condition, the tests that an outer loop does not change can leave it together.
    let mut is_safe = emitter.copier.b.bool(true);
    for check in &plan.checks {
        let are_apart = emitter.are_apart(check, count, lanes);
        is_safe = emitter.copier.b.binary(Op::And, is_safe, are_apart);
    }
    // The address of a store that never runs may be poison.
    if !plan.masked.is_empty() {
        is_safe = emitter.copier.b.freeze(is_safe);
    }
    if !emitter.go_on_if(is_safe, Likelihood::Unknown) {
        return;
    }
    for &(counter, step) in &plan.small_counters {
        let is_small = emitter.stays_small(counter, step, count);
        if !emitter.go_on_if(is_small, Likelihood::Likely) {
            return;
        }
    }
    emitter.copier.locate(it.place());
    let mut left = emitter.copier.b.constant(it.g.function.word, 0);
    match &plan.method {
        Method::Skip => emitter.advance(count, &[]),
        Method::Fill { to, byte } => {
            let byte = byte.map(|byte| emitter.next(byte));
            let byte = byte.unwrap_or_else(|bits| emitter.copier.b.constant(Type::I8, bits.into()));
            emitter.bulk(Op::Fill(Align::BYTE), to, byte, count);
        }
        Method::Copy { to, from } => {
            let from = emitter.address(from.base, from.offset);
            emitter.bulk(Op::Move(Align::BYTE), to, from, count);
        }
        Method::Vectors(stages) => {
            match stages.iter().try_fold(count, |left, it| emitter.stage(it, left)) {
                Some(rest) => left = rest,
                None => return,
            }
        }
    }
    let Some((finish, (is_exact, all))) = plan.finish.as_ref().zip(ending) else {
        return emitter.copier.jump(it.header, &emitter.values);
    };
    let b = &mut *emitter.copier.b;
    let [none_left, were_all] = [b.cmp_const(Cond::Eq, left, 0), b.cmp(Cond::Eq, count, all)];
    if [is_exact, were_all, none_left]
        .into_iter()
        .all(|condition| emitter.go_on_if(condition, Likelihood::Unknown))
    {
        for ((&variable, &n), &value) in finals.iter().zip(&finish.finals).zip(&emitter.values) {
            let value = emitter.copier.b.resize(value, it.g.ty(n));
            emitter.copier.b.assign(variable, value);
        }
        emitter.copier.jump(finish.exit, &[]);
    }
}

struct Emitter<'e, 'a, 'p> {
    copier: &'e mut Copier<'a, 'p>,
    it: &'e Loop<'e>,
    plan: &'e Plan,
    context: &'e Context<'e>,
    /// The loop's variables, for its next iteration.
    values: Values,
}

impl Emitter<'_, '_, '_> {
    /// Leaves the rest to the original loop unless the condition holds. Returns whether it can hold.
    fn go_on_if(&mut self, condition: NodeId, likelihood: Likelihood) -> bool {
        let [holds, fails] = self.copier.b.branch(condition, likelihood);
        if let Some(fails) = fails {
            self.copier.b.resume_in(fails);
            self.copier.jump(self.it.header, &self.values);
        }
        holds.map(|holds| self.copier.b.resume_in(holds)).is_some()
    }

    /// A linear value, or a variable, in the next iteration.
    fn next(&mut self, n: NodeId) -> NodeId {
        Counting::new(self.it, &self.values).first(self.copier, n)
    }

    fn address(&mut self, base: NodeId, offset: i64) -> NodeId {
        let base = self.next(base);
        self.copier.b.offset(base, offset)
    }

    /// Whether doing `lanes` iterations at once, or else all, changes nothing for two extents.
    fn are_apart(&mut self, check: &Check, count: NodeId, lanes: Option<u16>) -> NodeId {
        let Check { store, other } = *check;
        let [to, from] = [store, other].map(|extent| self.address(extent.base, extent.start));
        let b = &mut *self.copier.b;
        if let Some(lanes) = lanes.filter(|_| store.step == other.step) {
            let (low, high) = check.forbidden_distances(lanes);
            let distance = b.binary(Op::Sub, to, from);
            let beyond = b.binary_const(Op::Sub, distance, (low + 1) as u64);
            return b.cmp_const(Cond::UGe, beyond, (high - low - 1).max(0) as u64);
        }
        let last = b.binary_const(Op::Sub, count, 1);
        let [(to, to_length), (from, from_length)] =
            [(to, store), (from, other)].map(|(start, Extent { start: low, end, step, .. })| {
                let own = b.constant(b.word(), (end - low) as u64);
                (
                    advance(b, Op::Offset, start, last, step.min(0)),
                    advance(b, Op::Add, own, last, step.abs()),
                )
            });
        let (ahead, behind) = (b.binary(Op::Sub, to, from), b.binary(Op::Sub, from, to));
        let clears =
            [(ahead, from_length), (behind, to_length)].map(|it| b.cmp(Cond::UGe, it.0, it.1));
        match self.plan.method {
            // A Move serves a lower target however near it is.
            Method::Copy { .. } => clears[0],
            _ => b.binary(Op::And, clears[0], clears[1]),
        }
    }

    fn stays_small(&mut self, counter: NodeId, step: i64, count: NodeId) -> NodeId {
        let first = self.next(counter);
        let b = &mut *self.copier.b;
        let starts_small = b.cmp_const(Cond::ULt, first, MAX_SMALL as u64);
        let moves_little = b.cmp_const(Cond::ULt, count, (MAX_SMALL / step) as u64);
        let both = b.binary(Op::And, starts_small, moves_little);
        // The loop may compute with a counter that is poison.
        b.freeze(both)
    }

    fn bulk(&mut self, op: Op, to: &Stream, from: NodeId, count: NodeId) {
        let address = self.address(to.base, to.offset);
        let length = self.copier.b.binary_const(Op::Mul, count, to.step as u64);
        self.copier.b.effect(op, &[address, from, length], &[]);
        self.advance(count, &[]);
    }

    /// Moves the variables on by `count` iterations, whose vector loop has returned `results`.
    fn advance(&mut self, count: NodeId, results: &[NodeId]) {
        let (g, b) = (self.it.g, &mut *self.copier.b);
        for (phi, value) in self.it.variables().zip(&mut self.values) {
            let Some(at) = self.plan.carried.iter().position(|carried| carried.0 == phi) else {
                let step = self.it.induction().step(phi).expect("a counter");
                *value = advance(b, g.op(g.input(phi, 1)), *value, count, step);
                continue;
            };
            let result = b.resize(results[at], carried_type(g, phi));
            let result = b.resize(result, g.ty(phi));
            *value = match &self.plan.carried[at].1 {
                Role::Total(total) => b.binary(total.op, *value, result),
                Role::Extreme(extreme) => match extreme.op {
                    Some(op) => b.binary(op, *value, result),
                    None => extreme.choose(b, result, *value),
                },
                Role::Ordered(_) | Role::Previous => result,
            };
        }
    }

    /// Does as many of the `left` iterations as the stage can, and returns how many are then left,
    /// unless every path has gone to the original loop.
    fn stage(&mut self, stage: &Stage, left: NodeId) -> Option<NodeId> {
        let after = self.copier.b.label();
        let leave = |this: &mut Self, left: NodeId| {
            let mut state = this.values.clone();
            state.push(left);
            this.copier.b.jump(after, &state);
        };
        // Short loops must not pay for the call, so its spills and its frame belong on its own path.
        let likelihood = if stage.is_wide { Likelihood::Unlikely } else { Likelihood::Unknown };
        let enter_if = |this: &mut Self, condition: NodeId| {
            let [holds, fails] = this.copier.b.branch(condition, likelihood);
            if let Some(fails) = fails {
                this.copier.b.resume_in(fails);
                leave(this, left);
            }
            holds.map(|holds| this.copier.b.resume_in(holds)).is_some()
        };
        let is_long = self.copier.b.cmp_const(Cond::UGe, left, stage.threshold.into());
        let is_entered = enter_if(self, is_long)
            && (!stage.is_wide || {
                let has_features = self.context.has_wide_vectors(self.copier.b);
                enter_if(self, has_features)
            });
        if is_entered {
            let (b, each) = (&mut *self.copier.b, u64::from(stage.shape.iterations()));
            let (count, rest) = if stage.shape.repeats {
                (
                    b.binary_const(Op::And, left, !(each - 1)),
                    b.binary_const(Op::And, left, each - 1),
                )
            } else {
                (b.constant(b.word(), each), b.binary_const(Op::Sub, left, each))
            };
            let results = self.run(stage, count);
            if self.go_on_unless_order_shows(&results) {
                self.advance(count, &results);
                leave(self, rest);
            }
        }
        self.values = self.copier.b.enter(after)?;
        self.values.pop()
    }

    /// See [`Extreme`](super::carried::Extreme).
    fn go_on_unless_order_shows(&mut self, results: &[NodeId]) -> bool {
        self.plan.carried.iter().zip(results).all(|((_, role), &result)| {
            let (Role::Extreme(extreme), ty) = (role, self.copier.b.ty(result)) else {
                return true;
            };
            [0, extreme.neutral(ty)].into_iter().all(|bits| {
                let b = &mut *self.copier.b;
                let other = b.constant(ty, bits);
                let differs = b.node(Op::FCmp(FloatCond::ONe), Type::I1, &[result, other]);
                // What the loop finds may be poison, and be thrown away after it.
                let differs = b.freeze(differs);
                self.go_on_if(differs, Likelihood::Likely)
            })
        })
    }

    fn run(&mut self, stage: &Stage, count: NodeId) -> Values {
        let counting = Counting::new(self.it, &self.values);
        let arguments = stage.code.arguments(self.copier, &counting, count);
        let (b, graph) = (&mut *self.copier.b, &stage.code.graph);
        if !stage.is_wide {
            return inline_graph(b, graph, &arguments);
        }
        let callee = b.address(Op::Address(self.context.outline(graph.clone())));
        let call = Call::new(graph.function.signature.clone(), graph.function.effects);
        b.plain_call(call, callee, &arguments)
    }
}
