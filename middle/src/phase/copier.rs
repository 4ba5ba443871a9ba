//! Copies a graph through a builder, which simplifies it on the way. A [`Rewrite`] steps in where
//! its phase wants something else than a copy.
//!
//! Every block becomes a label, so blocks merge and vanish as branches fold. A block may also be
//! marked *repeatable*, and copied into an edge that leads to it. Its values then become variables,
//! and the floating nodes that depend on them are made anew in each block that uses them.

mod bindings;

use super::Context;
use crate::analysis::alias::Place;
use crate::builder::{Builder, Label, Variable};
use crate::ir::*;
use crate::program::Program;
use rustc_hash::FxHashMap;

/// Each hook does the plain copy unless it is overridden.
pub trait Rewrite: Sized {
    /// Whether it does every write where it was, even one that it does not simply copy. Otherwise
    /// a debugger no longer shows the variables in the bytes of those.
    const KEEPS_WRITES: bool = false;

    #[inline]
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    /// A block has been entered at its label, and its phis have their values.
    #[inline]
    fn entered(&mut self, _copier: &mut Copier, _block: BlockId) {}

    /// A node of a block's body.
    #[inline]
    fn node(&mut self, copier: &mut Copier, node: NodeId) {
        copier.copy_node(node);
    }

    #[inline]
    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        copier.copy_terminator(block, self);
    }

    /// An edge, with the new values of the target's phis, or else of its Results or Exception.
    #[inline]
    fn edge(&mut self, copier: &mut Copier, _from: BlockId, to: BlockId, arguments: &[NodeId]) {
        copier.jump(to, arguments);
    }

    /// Turns what the edges passed to a block back into one value for each of its phis.
    #[inline]
    fn arrive(&mut self, _copier: &mut Copier, _block: BlockId, arguments: Values) -> Values {
        arguments
    }
}

/// Offered each floating node of the old graph, with the copies so far. What it builds must float too.
pub type FloatingRewrite = Box<dyn Fn(&mut Builder, &Graph, &[NodeId], NodeId) -> Option<NodeId>>;

impl Rewrite for () {}

/// Where control goes when an inlined function is left.
#[derive(Clone, Copy)]
pub struct Exits {
    pub returned: Label,
    /// Absent if the call had no landing pad.
    pub unwound: Option<(Label, Handler)>,
    pub may_unwind: bool,
    pub call_site: LocationId,
    pub depth: u8,
    /// The callee is a wrapper, and this was its only call.
    pub hands_on_sole_call: bool,
}

pub struct Copier<'a, 'p> {
    pub b: &'a mut Builder<'p>,
    pub old: &'a Graph,
    pub floating: Option<FloatingRewrite>,
    /// Whether the rewrite may change memory in a loop that did not.
    pub adds_effects_to_loops: bool,
    new: Vec<NodeId>,
    /// The visit in which a node's copy was made, if it serves only that visit. Else `EVERYWHERE`.
    made_in: Vec<u32>,
    visit: u32,
    variables: FxHashMap<NodeId, Variable>,
    labels: Vec<Label>,
    first_slot: u32,
    locations: Vec<LocationId>,
    exits: Option<Exits>,
    /// What the edge into the current block passed.
    received: Values,
    /// Floating nodes before this one have been offered a copy, which keeps them in source order.
    cursor: u32,
    pending: Vec<NodeId>,
    replay: Option<Box<bindings::Replay<'a>>>,
}

const EVERYWHERE: u32 = u32::MAX;

/// Rebuilds a whole function. `prepare` may set up the copier, and returns the rewrite.
pub fn rebuild<R: Rewrite>(
    old: &Graph,
    context: &Context,
    prepare: impl FnOnce(&mut Copier) -> R,
) -> (Graph, R) {
    rebuild_with_room(old, 0, context, prepare)
}

/// As [`rebuild`], for a rewrite that adds about this many nodes.
pub fn rebuild_with_room<R: Rewrite>(
    old: &Graph,
    added_nodes: usize,
    context: &Context,
    prepare: impl FnOnce(&mut Copier) -> R,
) -> (Graph, R) {
    let expected_nodes = old.node_count() * 5 / 4 + added_nodes;
    let mut b = Builder::in_program(old.function.clone(), context.program, expected_nodes);
    b.reserve_like(old);
    if old.function.opt_level != OptLevel::O0 {
        b.escapes = old.escapes().clone();
    }
    let params: Values =
        (0..old.function.signature.params.len()).map(|position| b.param(position)).collect();
    let mut copier = Copier::new(&mut b, old, &params, None);
    let mut rewrite = prepare(&mut copier);
    copier.run(&mut rewrite);
    (b.finish(), rewrite)
}

impl<'a, 'p> Copier<'a, 'p> {
    /// Prepares to copy `old` at the builder's current position.
    pub fn new(
        b: &'a mut Builder<'p>,
        old: &'a Graph,
        params: &[NodeId],
        exits: Option<Exits>,
    ) -> Self {
        let first_slot = b.slots().len() as u32;
        old.slots().iter().for_each(|&slot| _ = b.add_slot(slot));
        let mut made_in = vec![EVERYWHERE; old.node_count()];
        if b.function.opt_level == OptLevel::O0 {
            // The builder will pin them where they are first used, which need not dominate the rest.
            old.nodes().filter(|&n| !old.is_pinned(n)).for_each(|n| made_in[n.index()] = 0);
        }
        Copier {
            labels: old.blocks().map(|_| b.label()).collect(),
            b,
            old,
            floating: None,
            adds_effects_to_loops: false,
            new: vec![NodeId::NONE; old.node_count()],
            made_in,
            visit: 1,
            variables: FxHashMap::default(),
            first_slot,
            locations: vec![LocationId::NONE; old.locations.len()],
            exits,
            received: params.into(),
            cursor: 0,
            pending: Vec::new(),
            replay: bindings::Replay::new(old),
        }
    }

    pub fn program(&self) -> &'p dyn Program {
        self.b.program()
    }

    /// Allows [`repeat`](Self::repeat) for these blocks. To be called before anything is copied.
    pub fn allow_repeats(&mut self, is_repeatable: impl Fn(BlockId) -> bool) {
        let old = self.old;
        for n in old.nodes() {
            let varies = match old.is_pinned(n) {
                true => is_repeatable(old.block(n)),
                false => {
                    old.inputs(n).iter().any(|input| self.made_in[input.index()] != EVERYWHERE)
                }
            };
            if varies {
                self.made_in[n.index()] = 0;
            }
        }
    }

    pub fn run(&mut self, rewrite: &mut impl Rewrite) {
        let old = self.old;
        // The order in which the blocks were filled, which follows the source.
        let mut order: Vec<(NodeId, BlockId)> =
            old.blocks().map(|block| (self.last_filled(block), block)).collect();
        order.sort_unstable();
        for (_, block) in order {
            rewrite.block(self, block);
        }
        if self.replay.is_some() {
            self.finish_replay();
        }
    }

    /// Copies a block, if any edge waits at its label. As a loop, it also takes the edges that
    /// come later. Otherwise those wait for another copy.
    pub fn copy_block(&mut self, block: BlockId, as_loop: bool, rewrite: &mut impl Rewrite) {
        let old = self.old;
        if block != BlockId::ENTRY {
            self.locate(old.head(block));
            let label = self.labels[block.index()];
            let entered = if as_loop {
                // A rotated loop starts just below its old header.
                let header = if old.is_loop_header(block) { block } else { old.idom(block) };
                let has_effects = old.phis(header).iter().any(|&phi| old.ty(phi) == Type::MEMORY);
                self.b.enter_loop_with(label, has_effects || self.adds_effects_to_loops)
            } else {
                self.b.enter(label)
            };
            let Some(arguments) = entered else { return };
            let arguments = rewrite.arrive(self, block, arguments);
            self.bind(block, &arguments);
            rewrite.entered(self, block);
        }
        if self.replay.is_some() {
            self.start_replay(block);
        }
        for &n in old.body(block) {
            self.copy_floating_before(n);
            self.visit_node(n, rewrite);
        }
        self.copy_floating_before(self.last_filled(block));
        self.end_block(block, rewrite);
    }

    #[inline]
    fn visit_node<R: Rewrite>(&mut self, n: NodeId, rewrite: &mut R) {
        if !self.b.is_open() {
            return;
        }
        if self.replay.is_some() {
            self.replay_before(n);
        }
        self.locate(n);
        rewrite.node(self, n);
        if !R::KEEPS_WRITES && self.replay.is_some() {
            self.check_write(n);
        }
    }

    /// Copies a whole loop, for the edges that wait at its header, and readies it for another copy.
    /// Its values are variables, which puts it in loop-closed form: what follows the copies reads
    /// them through phis at the exits.
    pub fn copy_loop(&mut self, blocks: &[BlockId], rewrite: &mut impl Rewrite) {
        for &block in blocks {
            self.copy_block(block, self.old.is_loop_header(block), rewrite);
        }
        self.forget_back_edges(blocks);
    }

    /// Gives blocks that were entered as loops new labels, at which no edge waits.
    pub fn forget_back_edges(&mut self, blocks: &[BlockId]) {
        for block in blocks {
            self.labels[block.index()] = self.b.label();
        }
    }

    fn last_filled(&self, block: BlockId) -> NodeId {
        let old = self.old;
        match old.op(old.terminator(block)) {
            // A jump is made only when its label is entered.
            Op::Jump(_) => old.body(block).last().copied().unwrap_or(old.head(block)),
            _ => old.terminator(block),
        }
    }

    fn end_block(&mut self, block: BlockId, rewrite: &mut impl Rewrite) {
        if self.b.is_open() {
            if self.replay.is_some() {
                self.end_replay();
            }
            self.locate(self.old.terminator(block));
            rewrite.terminator(self, block);
            if self.replay.is_some() {
                self.check_branch(block);
            }
        }
    }

    /// Starts a visit to a block, giving its phis their values.
    pub fn bind(&mut self, block: BlockId, arguments: &[NodeId]) {
        self.visit += 1;
        let mut values = arguments.iter();
        for &phi in self.old.phis(block) {
            let value = if self.old.ty(phi) == Type::MEMORY {
                self.b.memory()
            } else {
                *values.next().expect("one for each phi")
            };
            self.define(phi, value);
        }
        self.received.clear();
        self.received.extend_from_slice(arguments);
    }

    /// Copies a repeatable block, once it is bound, into the edge that is being made.
    pub fn repeat(&mut self, block: BlockId, rewrite: &mut impl Rewrite) {
        if self.replay.is_some() && self.b.is_open() {
            self.check_edge(block);
            self.start_replay(block);
        }
        for &n in self.old.body(block) {
            self.visit_node(n, rewrite);
        }
        self.end_block(block, rewrite);
    }

    /// Says what a pinned node has become.
    #[inline]
    pub fn define(&mut self, old: NodeId, new: NodeId) {
        self.new[old.index()] = new;
        if self.made_in[old.index()] != EVERYWHERE {
            self.made_in[old.index()] = self.visit;
            let ty = self.old.ty(old);
            if ty.is_value() {
                let variable = *self.variables.entry(old).or_insert_with(|| self.b.variable(ty));
                self.b.assign(variable, new);
            }
        }
    }

    /// Changes the copy of a value that has one.
    pub fn replace_copy(&mut self, old: NodeId, new: NodeId) {
        self.new[old.index()] = new;
    }

    /// The builder, and the latest copy of each old node.
    pub fn builder_and_copies(&mut self) -> (&mut Builder<'p>, &[NodeId]) {
        (self.b, &self.new)
    }

    /// Notes that an effect has been replaced by whatever the builder has made since.
    pub fn skip_effect(&mut self, effect: NodeId) {
        self.define(effect, self.b.memory());
    }

    #[inline]
    fn copy_of(&self, n: NodeId) -> NodeId {
        if self.made_in[n.index()] >= self.visit { self.new[n.index()] } else { NodeId::NONE }
    }

    /// The copy of a value, if it has one. Outside a visit, only a sole copy counts.
    fn existing_copy(&self, n: NodeId, is_in_visit: bool) -> Option<NodeId> {
        match self.copy_of(n) {
            _ if !is_in_visit && self.made_in[n.index()] != EVERYWHERE => None,
            NodeId::NONE => self.b.peek(*self.variables.get(&n)?),
            copy => Some(copy),
        }
    }

    /// The copy of a value, for use in the current block.
    #[inline]
    pub fn value(&mut self, n: NodeId) -> NodeId {
        let copy = match self.copy_of(n) {
            NodeId::NONE => self.copy_on_demand(n),
            copy => copy,
        };
        self.b.as_known_here(copy)
    }

    /// The address of a place whose base is a constant or a parameter, before anything is copied.
    pub fn fixed_address(&mut self, place: &Place) -> NodeId {
        let base = match self.old.op(place.base) {
            Op::Param(position) => self.received[position as usize],
            _ => self.value(place.base),
        };
        self.b.offset(base, place.offset)
    }

    pub fn values(&mut self, nodes: &[NodeId]) -> Values {
        let mut values = Values::from_slice(nodes);
        values.iter_mut().for_each(|n| *n = self.value(*n));
        values
    }

    /// The copy of a memory state that a load names, or the current state, which is always right.
    pub fn state(&self, memory: NodeId) -> NodeId {
        match self.copy_of(memory) {
            NodeId::NONE => self.b.memory(),
            copy => copy,
        }
    }

    fn copy_on_demand(&mut self, root: NodeId) -> NodeId {
        let location = self.b.current_location();
        self.pending.push(root);
        while let Some(&n) = self.pending.last() {
            if self.copy_of(n) != NodeId::NONE {
                self.pending.pop();
            } else if self.old.is_pinned(n) {
                let variable = self
                    .variables
                    .get(&n)
                    .unwrap_or_else(|| panic!("{n:?} is used before it is defined"));
                self.new[n.index()] = self.b.read(*variable);
                self.made_in[n.index()] = self.visit;
            } else if !self.copy_floating(n) {
                self.pending.extend(self.old.inputs(n).iter().rev());
            }
        }
        self.b.set_location(location);
        self.new[root.index()]
    }

    #[inline]
    fn copy_floating_before(&mut self, end: NodeId) {
        while self.cursor < end.0 {
            let n = NodeId(self.cursor);
            self.cursor += 1;
            let old = self.old;
            if !old.is_pinned(n)
                && !old.inputs(n).is_empty()
                && self.made_in[n.index()] == EVERYWHERE
                && self.new[n.index()] == NodeId::NONE
                && self.b.is_open()
            {
                for &input in old.inputs(n) {
                    if self.new[input.index()] == NodeId::NONE && old.op(input).is_constant() {
                        self.copy_floating(input);
                    }
                }
                self.copy_floating(n);
            }
        }
    }

    /// Copies a floating node if its inputs have copies.
    #[inline]
    fn copy_floating(&mut self, n: NodeId) -> bool {
        let old = self.old;
        let mut inputs = Values::new();
        for &input in old.inputs(n) {
            match self.copy_of(input) {
                NodeId::NONE => return false,
                copy => inputs.push(copy),
            }
        }
        self.locate(n);
        let rewritten = self.floating.as_ref().and_then(|hook| hook(self.b, old, &self.new, n));
        self.new[n.index()] = match (rewritten, old.op(n)) {
            (Some(rewritten), _) => rewritten,
            (None, Op::Slot(slot)) => self.b.address(Op::Slot(self.slot(slot))),
            (None, Op::Const(bits)) => self.b.constant(old.ty(n), bits),
            (None, op) => self.b.flagged(op, old.ty(n), &inputs, old.flags(n)),
        };
        if self.made_in[n.index()] != EVERYWHERE {
            self.made_in[n.index()] = self.visit;
        }
        true
    }

    pub fn slot(&self, old: SlotId) -> SlotId {
        SlotId(self.first_slot + old.0)
    }

    /// Gives the builder the location of an old node.
    #[inline]
    pub fn locate(&mut self, n: NodeId) {
        let location = self.location(self.old.location(n));
        self.b.set_location(location);
    }

    #[inline]
    fn location(&mut self, old: LocationId) -> LocationId {
        match self.locations.get(old.index()) {
            None => self.exits.map_or(LocationId::NONE, |exits| exits.call_site),
            Some(&LocationId::NONE) => self.copy_location(old),
            Some(&copied) => copied,
        }
    }

    fn copy_location(&mut self, innermost: LocationId) -> LocationId {
        let mut chain = smallvec::SmallVec::<[LocationId; 8]>::new();
        let mut next = innermost;
        while self.locations.get(next.index()) == Some(&LocationId::NONE) {
            chain.push(next);
            next = self.old.locations[next.index()].inlined_at;
        }
        let mut inlined_at = self.location(next);
        for old in chain.into_iter().rev() {
            inlined_at =
                self.b.add_location(Location { inlined_at, ..self.old.locations[old.index()] });
            self.locations[old.index()] = inlined_at;
        }
        inlined_at
    }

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

    /// The description of an old call, with what is known of its callee by now.
    fn describe_call(&self, n: NodeId, target: NodeId) -> Call {
        let mut call = self.old.call(self.old.op(n).as_call().expect("a call")).clone();
        if let Some(summary) = self.old.callee_summary(n, self.program()) {
            summary.refine(&mut call);
            // A caller that lacks the callee's features never had the chance to inline it.
            if self.exits.is_some()
                && !self.old.function.features.contains(summary.graph.function.features)
            {
                call.depth = 0;
            }
        }
        if let Some(exits) = self.exits {
            call.effects.may_unwind &= exits.may_unwind || matches!(self.old.op(n), Op::Invoke(..));
            call.depth = call.depth.max(exits.depth).saturating_add(1);
            call.sole_caller = exits.hands_on_sole_call;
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
        let values = self.values(&self.old.inputs(n)[1..]);
        let call = self.describe_call(n, values[0]);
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
                self.switch(block, &table.cases, table.default, rewrite);
            }
            Op::Invoke(_, handler) => {
                let values = self.values(&inputs[1..]);
                let call = self.describe_call(n, values[0]);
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
        rewrite: &mut impl Rewrite,
    ) {
        let value = self.value(self.old.input(self.old.terminator(block), 0));
        for (number, arm) in self.b.multiway(value, cases, default) {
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
