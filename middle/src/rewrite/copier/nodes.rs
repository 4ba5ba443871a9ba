//! The plain copies of pinned nodes and terminators.

use super::{Copier, Exits, Rewrite};
use crate::builder::Label;
use crate::ir::*;
use crate::rewrite::inlining::is_only_call_in_module;

impl Copier<'_, '_> {
    pub fn copy_node(&mut self, n: NodeId) {
        let old = self.old;
        let (op, ty, inputs) = (old.op(n), old.ty(n), old.inputs(n));
        let copy = match op {
            Op::EntryMemory => self.b.memory(),
            Op::Param(position) => self.received[position as usize],
            Op::Exception => self.received[0],
            Op::Result(position) => self.received[position as usize],
            Op::Load(align) => {
                let address = self.value(inputs[1]);
                self.b.load_from(self.state(inputs[0]), ty, address, align)
            }
            Op::InRange => {
                let x = self.value(inputs[0]);
                let [low, high] = [1, 2]
                    .map(|position| old.as_const(inputs[position]).expect("a constant bound"));
                return self.b.assume_range(x, low, high);
            }
            Op::Assume(cond) => {
                let (a, b) = (self.value(inputs[0]), self.value(inputs[1]));
                return self.b.assume_comparison(cond, a, b);
            }
            Op::Call(_) => return drop(self.copy_call(n)),
            _ if ty == Type::MEMORY => {
                let op = match op {
                    Op::SlotBegin(slot) => Op::SlotBegin(self.slot(slot)),
                    Op::SlotEnd(slot) => Op::SlotEnd(self.slot(slot)),
                    Op::Asm(asm) => Op::Asm(self.b.add_asm(old.asm(asm).clone())),
                    op => op,
                };
                let values = self.values(&inputs[1..]);
                self.received = self.b.effect(op, &values, &old.result_types(n));
                self.b.memory()
            }
            _ => {
                let values = self.values(inputs);
                self.b.flagged(op, ty, &values, old.flags(n))
            }
        };
        self.define(n, copy);
        self.note_copied(n);
    }

    #[inline]
    fn note_copied(&mut self, n: NodeId) {
        if let Some(replay) = &mut self.replay {
            replay.copied = n;
        }
    }

    /// Says what a call that has been replaced has returned.
    pub fn set_results(&mut self, call: NodeId, results: Values) {
        self.received = results;
        self.skip_effect(call);
    }

    /// The description of an old call, with what is known of its callee by now. `values` are its new
    /// target and arguments. Those that the callee never looks at become poison.
    fn describe_call(&mut self, n: NodeId, values: &mut [NodeId]) -> Call {
        let target = values[0];
        let mut call = self.old.call(self.old.op(n).as_call().expect("a call")).clone();
        let summary = self.old.callee_summary(n, self.program());
        summary.inspect(|summary| summary.promises.refine(&mut call));
        if let Some(unused) = summary.map(|it| it.promises.unused).filter(|unused| unused.0 != 0) {
            for (_, value) in values[1..].iter_mut().enumerate().filter(|it| unused.contains(it.0))
            {
                *value = self.b.undef(self.b.ty(*value));
            }
        }
        if let Some(exits) = self.exits {
            call.effects.may_unwind &= exits.may_unwind || matches!(self.old.op(n), Op::Invoke(..));
            // A caller that lacks the callee's features never had the chance to inline it.
            let had_chance = summary
                .is_none_or(|it| self.old.function.features.contains(it.graph.function.features));
            call.depth = if had_chance {
                call.depth.max(exits.depth).saturating_add(1)
            } else {
                exits.depth
            };
            call.sole_in_module =
                exits.is_sole_in_module && is_only_call_in_module(self.old, n, &call);
            (call.sole_caller, call.all_calls) = (exits.hands_on_sole_call, 0);
            call.must_tail &= exits.must_tail;
            call.heat = match (call.heat, exits.heat, self.old.function.heat) {
                (Some(own), Some(site), Some(all_sites)) => Some(own.scaled(site, all_sites)),
                (own, site, _) => own.or(site),
            };
        }
        if let (None, Op::Address(callee)) = (self.old.callee(n), self.b.op(target))
            && self.b.function.opt_level != OptLevel::O0
        {
            // No inliner has seen this callee yet.
            (call.bound, call.depth) = (self.program().may_bind(callee), 0);
        }
        call
    }

    /// Copies a Call, or an Invoke without its own landing pad.
    pub fn copy_call(&mut self, n: NodeId) -> Values {
        let mut values = self.values(&self.old.inputs(n)[1..]);
        let call = self.describe_call(n, &mut values);
        let may_return = call.effects.may_return;
        let results = match self.exits.and_then(|exits| exits.unwound) {
            None => self.b.plain_call(call, values[0], &values[1..]),
            Some((outer_pad, handler)) => {
                let invoked = self.b.invoke(call, values[0], &values[1..], handler);
                if let Some((pad, exception)) = invoked.unwind {
                    self.b.resume_in(pad);
                    self.b.jump(outer_pad, &[exception]);
                }
                self.b.resume_in(invoked.normal);
                invoked.results
            }
        };
        self.set_results(n, results.clone());
        if !may_return {
            self.b.exit(Op::Unreachable, &[]);
        }
        results
    }

    pub fn copy_terminator(&mut self, block: BlockId, rewrite: &mut impl Rewrite) {
        let old = self.old;
        let n = old.terminator(block);
        let (inputs, successors) = (old.inputs(n), old.successors(block));
        match old.op(n) {
            Op::Jump(_) => {
                let arguments = self.jump_arguments(block);
                rewrite.edge(self, block, successors[0], &arguments);
            }
            Op::If(likelihood) => {
                let condition = self.value(inputs[0]);
                for (arm, &to) in self.b.branch(condition, likelihood).into_iter().zip(successors) {
                    self.follow(arm, block, to, &[], rewrite);
                }
            }
            Op::Switch(table) => {
                let table = old.switch(table);
                self.switch(block, &table.cases, table.default, &table.weights(Some), rewrite);
            }
            Op::Invoke(_, handler) => {
                let mut values = self.values(&inputs[1..]);
                let call = self.describe_call(n, &mut values);
                let may_return = call.effects.may_return;
                let invoked = self.b.invoke(call, values[0], &values[1..], self.handler(handler));
                if may_return {
                    self.follow(
                        Some(invoked.normal),
                        block,
                        successors[0],
                        &invoked.results,
                        rewrite,
                    );
                } else {
                    self.b.resume_in(invoked.normal);
                    self.b.exit(Op::Unreachable, &[]);
                }
                if let Some((pad, exception)) = invoked.unwind {
                    self.follow(Some(pad), block, successors[1], &[exception], rewrite);
                }
            }
            Op::AsmGoto(asm) => {
                let (asm, values) =
                    (self.b.add_asm(old.asm(asm).clone()), self.values(&inputs[1..]));
                let arms = self.b.asm_goto(asm, &values, successors.len() as u32 - 1);
                for ((arm, results), &to) in arms.into_iter().zip(successors) {
                    self.follow(Some(arm), block, to, &results, rewrite);
                }
            }
            op => {
                let values = self.values(&inputs[1..]);
                match (op, self.exits) {
                    (Op::Return, Some(exits)) => self.b.jump(exits.returned, &values),
                    (Op::Resume, Some(Exits { unwound: Some((pad, _)), .. })) => {
                        self.b.jump(pad, &values)
                    }
                    (Op::Resume, Some(Exits { may_unwind: false, .. })) => {
                        self.b.exit(Op::Unreachable, &[])
                    }
                    _ => self.b.exit(op, &values),
                }
            }
        }
        self.note_copied(n);
    }

    /// An inlined clean-up goes on into the caller's landing pad, so it must announce what that does.
    fn handler(&self, own: Handler) -> Handler {
        match (own, self.exits.and_then(|exits| exits.unwound)) {
            (Handler::Cleanup, Some((_, outer))) => outer,
            _ => own,
        }
    }

    /// Ends the block with a switch on the old terminator's value, by a table of its successors.
    pub fn switch(
        &mut self,
        block: BlockId,
        cases: &[(u64, u32)],
        default: Option<u32>,
        weights: &[(u32, f32)],
        rewrite: &mut impl Rewrite,
    ) {
        let value = self.value(self.old.input(self.old.terminator(block), 0));
        for (number, arm) in self.b.weighted_multiway(value, cases, default, weights) {
            self.follow(
                Some(arm),
                block,
                self.old.successors(block)[number as usize],
                &[],
                rewrite,
            );
        }
    }

    /// Leads an arm of a new branch to an old block.
    pub fn follow(
        &mut self,
        arm: Option<BlockId>,
        from: BlockId,
        to: BlockId,
        arguments: &[NodeId],
        rewrite: &mut impl Rewrite,
    ) {
        if let Some(arm) = arm {
            self.b.resume_in(arm);
            self.locate(self.old.terminator(from));
            // The previous arm may have repeated blocks, whose values do not reach this one.
            self.visit += 1;
            let at = self.replay.as_ref().map(|replay| replay.at);
            rewrite.edge(self, from, to, arguments);
            if let Some((replay, at)) = self.replay.as_mut().zip(at) {
                replay.at = at;
            }
        }
    }

    /// What a block that ends in a Jump passes to its successor's phis.
    pub fn jump_arguments(&mut self, block: BlockId) -> Values {
        let old = self.old;
        old.passed_values(block).map(|value| self.value(value)).collect()
    }

    pub fn label(&self, block: BlockId) -> Label {
        self.labels[block.index()]
    }

    pub fn jump(&mut self, to: BlockId, arguments: &[NodeId]) {
        if self.replay.is_some() {
            self.check_edge(to);
        }
        self.b.jump(self.label(to), arguments);
    }
}
