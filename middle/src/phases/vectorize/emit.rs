//! Builds the vector loop, fill or copy on the edge that enters the scalar loop.

use super::plan::{Access, Method, Plan, Role};
use crate::analysis::induction::Induction;
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::rewrite::Copier;
use crate::rewrite::counting::{Counting, advance};
use rustc_hash::FxHashMap;

/// Ends the current block with jumps to the loop: with `initial`, or with the values after the vector loop.
pub fn vector_loop(copier: &mut Copier, it: &Loop, plan: &Plan, initial: &[NodeId]) {
    let (induction, counting) = (it.induction(), Counting::new(it, initial));
    let counts: Values = plan.tests.iter().map(|test| counting.passes(copier, test)).collect();
    let mut emitter = Emitter { copier, plan, induction, counting, lanes: FxHashMap::default() };
    let b = &mut *emitter.copier.b;
    let mut count =
        counts.into_iter().reduce(|x, y| b.binary(Op::UMin, x, y)).expect("a loop with a test");
    if let Method::Lanes(lanes) = plan.method {
        count = b.binary_const(Op::And, count, !(u64::from(lanes) - 1));
    }
    let worthwhile = match plan.method {
        // A few iterations are quicker than a call.
        Method::Fill | Method::Copy => 4,
        _ => 1,
    };
    let is_long = b.cmp_const(Cond::UGe, count, worthwhile);
    if !emitter.go_on_if(is_long, initial) {
        return;
    }
    for &(first, second) in &plan.checks {
        let is_safe = emitter.are_apart(plan.accesses[first], plan.accesses[second], count);
        if !emitter.go_on_if(is_safe, initial) {
            return;
        }
    }
    let totals = match plan.method {
        Method::Skip => Values::new(),
        Method::Fill | Method::Copy => emitter.bulk(count),
        Method::Lanes(lanes) => emitter.vector_loop(count, lanes),
    };
    let mut totals = totals.into_iter();
    let b = &mut *emitter.copier.b;
    let advanced = plan.roles.iter().zip(initial).map(|(&(phi, role), &start)| match role {
        Role::Counter(step) => {
            advance(b, emitter.copier.old.op(emitter.copier.old.input(phi, 1)), start, count, step)
        }
        Role::Total(op, reduction) => {
            let gathered = b.node(
                Op::Reduce(reduction),
                b.ty(start),
                &[totals.next().expect("one for each total")],
            );
            b.binary(op, start, gathered)
        }
    });
    let advanced: Values = advanced.collect();
    copier.jump(plan.header, &advanced);
}

struct Emitter<'e, 'a, 'p> {
    copier: &'e mut Copier<'a, 'p>,
    plan: &'e Plan,
    induction: Induction<'e>,
    counting: Counting<'e>,
    /// Old nodes' values in the vector loop.
    lanes: FxHashMap<NodeId, NodeId>,
}

impl Emitter<'_, '_, '_> {
    /// Leaves the rest to the original loop unless the condition holds. Returns whether it can hold.
    fn go_on_if(&mut self, condition: NodeId, initial: &[NodeId]) -> bool {
        let [holds, fails] = self.copier.b.branch(condition, Likelihood::Unknown);
        if let Some(fails) = fails {
            self.copier.b.resume_in(fails);
            self.copier.jump(self.plan.header, initial);
        }
        holds.map(|holds| self.copier.b.resume_in(holds)).is_some()
    }

    fn first(&mut self, n: NodeId) -> NodeId {
        self.counting.first(self.copier, n)
    }

    /// Whether doing several iterations of `a` before those of `b`, which follows it, changes nothing.
    fn are_apart(&mut self, a: Access, b: Access, count: NodeId) -> NodeId {
        let (from, to) = (self.first(a.address), self.first(b.address));
        let builder = &mut *self.copier.b;
        let ahead = builder.binary(Op::Sub, to, from);
        if let (Method::Lanes(lanes), true) =
            (self.plan.method, a.advances && b.advances && a.ty.bytes() == b.ty.bytes())
        {
            // Only if `b` runs ahead of `a` by less than a vector does a later lane of `a` need it.
            let beyond = builder.binary_const(Op::Sub, ahead, 1);
            return builder.cmp_const(
                Cond::UGe,
                beyond,
                u64::from(lanes) * u64::from(a.ty.bytes()) - 1,
            );
        }
        let behind = builder.binary(Op::Sub, from, to);
        let [clears_a, clears_b] = [(ahead, a), (behind, b)].map(|(gap, access)| {
            let iterations =
                if access.advances { count } else { builder.constant(builder.word(), 1) };
            let length = builder.binary_const(Op::Mul, iterations, access.ty.bytes().into());
            builder.cmp(Cond::UGe, gap, length)
        });
        builder.binary(Op::And, clears_a, clears_b)
    }

    fn bulk(&mut self, count: NodeId) -> Values {
        let old = self.copier.old;
        let (source, store) = (self.plan.accesses[0], *self.plan.accesses.last().expect("a store"));
        self.copier.locate(store.node);
        let to = self.first(store.address);
        let (op, from) = match self.plan.method {
            // With no check between the two, the target may lie just before the source.
            Method::Copy => (Op::Move(Align::BYTE), self.first(source.address)),
            _ => {
                let value = self.copier.value(old.input(store.node, 2));
                (
                    Op::Fill(Align::BYTE),
                    self.copier.b.part_of(value, 0, Type::I8).expect("a scalar"),
                )
            }
        };
        let length = self.copier.b.binary_const(Op::Mul, count, store.ty.bytes().into());
        self.copier.b.effect(op, &[to, from, length], &[])
    }

    /// Returns the lanes of each total.
    fn vector_loop(&mut self, count: NodeId, lanes: u16) -> Values {
        let old = self.copier.old;
        let totals = || {
            self.plan.roles.iter().filter_map(|&(phi, role)| {
                if let Role::Total(op, _) = role { Some((phi, op)) } else { None }
            })
        };
        let b = &mut *self.copier.b;
        let mut initial: Values = smallvec::smallvec![b.constant(b.word(), 0)];
        for (phi, op) in totals() {
            let ty = old.ty(phi);
            let neutral = match op {
                Op::And | Op::UMin => ty.mask(),
                Op::SMin => ty.mask() >> 1,
                Op::SMax => ty.sign_bit(),
                _ => 0,
            };
            initial.push(b.constant(ty.vector(lanes), neutral));
        }
        let header = b.label();
        b.jump(header, &initial);
        let current = b.enter_loop(header).expect("just jumped to");
        let done = current[0];
        self.lanes.extend(totals().map(|total| total.0).zip(current[1..].iter().copied()));

        for access in &self.plan.accesses {
            self.copier.locate(access.node);
            let start = self.first(access.address);
            let step = if access.advances { access.ty.bytes().into() } else { 0 };
            let address = advance(self.copier.b, Op::Offset, start, done, step);
            match old.op(access.node) {
                Op::Store(align) => {
                    let value = self.widened(old.input(access.node, 2), done, lanes);
                    self.copier.b.store(address, value, align);
                }
                Op::Load(align) => {
                    let (b, vector) = (&mut *self.copier.b, access.ty.vector(lanes));
                    let loaded =
                        b.load(if access.advances { vector } else { access.ty }, address, align);
                    self.lanes.insert(
                        access.node,
                        if access.advances { loaded } else { b.node(Op::Splat, vector, &[loaded]) },
                    );
                }
                op => unreachable!("{op:?} is no access"),
            }
        }
        let mut next: Values =
            smallvec::smallvec![self.copier.b.binary_const(Op::Add, done, lanes.into())];
        let phis: Values = totals().map(|total| total.0).collect();
        for phi in phis {
            next.push(self.widened(old.input(phi, 1), done, lanes));
        }
        let b = &mut *self.copier.b;
        let has_more = b.cmp(Cond::Ne, next[0], count);
        let [again, exit] = b
            .branch(has_more, Likelihood::Unknown)
            .map(|arm| arm.expect("a fresh counter decides nothing"));
        b.resume_in(again);
        b.jump(header, &next);
        b.resume_in(exit);
        next[1..].into()
    }

    /// The values of `n` in the iterations from `done` on. The plan bounds the depth.
    fn widened(&mut self, n: NodeId, done: NodeId, lanes: u16) -> NodeId {
        if let Some(&value) = self.lanes.get(&n) {
            return value;
        }
        let old = self.copier.old;
        let (ty, vector) = (old.ty(n), old.ty(n).vector(lanes));
        let value = match self.induction.step(n) {
            Some(0) => {
                let scalar = self.first(n);
                self.copier.b.node(Op::Splat, vector, &[scalar])
            }
            Some(step) => {
                let start = self.first(n);
                let b = &mut *self.copier.b;
                let current = advance(b, Op::Add, start, done, step);
                let steps: Values = (0..lanes.into())
                    .map(|lane: u64| b.constant(ty, lane.wrapping_mul(step as u64)))
                    .collect();
                let (current, steps) =
                    (b.node(Op::Splat, vector, &[current]), b.node(Op::Vector, vector, &steps));
                b.binary(Op::Add, current, steps)
            }
            None => {
                let inputs: Values =
                    old.inputs(n).iter().map(|&input| self.widened(input, done, lanes)).collect();
                self.copier.b.node(old.op(n), vector, &inputs)
            }
        };
        self.lanes.insert(n, value);
        value
    }
}
