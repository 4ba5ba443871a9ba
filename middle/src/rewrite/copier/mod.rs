//! Copies a graph through a builder, which simplifies it on the way. Phases never edit a graph: each
//! is a [`Rewrite`] that steps in where it wants something other than a copy. Inlining is the same
//! walk over the callee, into the caller's builder.
//!
//! # Method
//!
//! Each old block gets a label. Blocks are visited in the order in which they were filled, which puts
//! each after its predecessors. A block that nothing has jumped to is skipped, and one that has a single
//! jump continues its predecessor, so blocks vanish and merge as branches fold. Pinned nodes are copied
//! in order. A floating node is copied when the walk passes its number, which keeps the source's order,
//! or earlier if it is used. `new` maps each old node to its copy.
//!
//! Jump threading, unrolling, unswitching and rotation copy a block more than once. They first mark it
//! *repeatable*. Each copying of a block is a *visit*, and a copy of a value from a repeatable block is
//! good only within the visit that made it, which `made_in` records. Outside that visit, a pinned value
//! is read from an SSA variable that each visit assigns, so the builder places the phis; a floating
//! value is computed again from its inputs.
//!
//! # Invariants
//!
//! - `made_in[n]` is `EVERYWHERE` unless `n` is pinned in a repeatable block, or floats and depends on
//!   such a node. At opt-level 0 no floating node has one copy for all, since the builder pins it.
//! - An old loop header is entered as a loop at most once for each label, so loops keep one entry.
//! - A load whose old memory state has no valid copy reads the current state, which is always right.
//!
//! # Example
//!
//! Threading repeats `join` into both edges. `y` is then defined twice, and its use gets a phi.
//!
//! ```text
//! a: jump join(1)                      a: y1 = f(1); jump next
//! b: jump join(z)                 =>   b: y2 = f(z); jump next
//! join(x): y = f(x); jump next         next: return phi(y1, y2)
//! next: return y
//! ```

mod bindings;
mod nodes;
mod values;

use crate::builder::{Builder, Label, Variable};
use crate::ir::*;
use crate::phase_man::Context;
use crate::summary::ProgramFacts;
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
    /// The call's. Those of the callee get its share of their own.
    pub heat: Option<Ratio>,
    /// The callee is a wrapper, and this was its only call.
    pub hands_on_sole_call: bool,
    /// No other call in the caller's module leads to the callee.
    pub is_sole_in_module: bool,
    /// The call was a guaranteed tail call, so those of the callee still are.
    pub must_tail: bool,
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

    pub fn program(&self) -> &'p dyn ProgramFacts {
        self.b.program()
    }

    /// Allows [`repeat`](Self::repeat) for these blocks. To be called before anything is copied.
    pub fn allow_repeats(&mut self, is_repeatable: impl Fn(BlockId) -> bool) {
        let old = self.old;
        self.allow_redefinitions(|n| old.is_pinned(n) && is_repeatable(old.block(n)));
    }

    /// Lets these nodes have other copies in other visits, and so the floating nodes that use them.
    /// To be called before anything is copied.
    pub fn allow_redefinitions(&mut self, is_redefined: impl Fn(NodeId) -> bool) {
        let old = self.old;
        for n in old.nodes() {
            let varies = |input: &NodeId| self.made_in[input.index()] != EVERYWHERE;
            if is_redefined(n) || !old.is_pinned(n) && old.inputs(n).iter().any(varies) {
                self.made_in[n.index()] = 0;
            }
        }
    }

    pub fn run(&mut self, rewrite: &mut impl Rewrite) {
        let old = self.old;
        // The order in which the blocks were filled, which follows the source.
        let mut order: Scratch<NodeId> =
            old.blocks().map(|block| self.last_filled(block)).collect();
        order.sort_unstable();
        for &last in &order {
            rewrite.block(self, old.block(last));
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

    /// Copies one iteration of a repeatable loop, for the edges that wait at its header. The copy's
    /// back edges then wait there in turn.
    pub fn peel(&mut self, blocks: &[BlockId], rewrite: &mut impl Rewrite) {
        let old = self.old;
        let is_inner_header = |block: BlockId| block != blocks[0] && old.is_loop_header(block);
        blocks.iter().for_each(|&block| self.copy_block(block, is_inner_header(block), rewrite));
        for &block in blocks.iter().filter(|&&block| is_inner_header(block)) {
            self.forget_back_edges(&[block]);
        }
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
        arguments.iter().for_each(|&argument| self.received.push(argument));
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
}
