//! The one way to make a graph. It optimises as it builds, so the first round of optimisation is done
//! while a function is read, and again whenever a phase copies it.
//!
//! # Method
//!
//! A client asks for a value and gets a node that computes it, which is often not a new one:
//!
//! 1. constants go to the right of commutative operators and comparisons;
//! 2. constant folding and the peepholes ([`peephole`], [`compare`], [`vector`]) may give a simpler node;
//! 3. global value numbering ([`numbering`]) may find a node of the same form;
//! 4. only then is a node added.
//!
//! Loads take their value from earlier stores ([`memory`]). Branches and hints leave facts in the
//! blocks that they dominate, and a branch that those facts decide is never made ([`facts`]). Values
//! that differ at a join become phis, whether they are passed to a [`Label`] ([`control`]) or assigned
//! to a [`Variable`] ([`variables`]). [`Builder::finish`] closes the loops and removes dead code.
//!
//! # Invariants
//!
//! - Code is added to the *current* block. A terminator closes it, after which the client opens another
//!   with [`Builder::resume_in`] or [`Builder::enter`].
//! - A block is filled before the blocks that it leads to, back edges apart. [`Flow`] finds such an
//!   order for any control-flow graph. So a block's dominator is known when the block is made, and a
//!   node's inputs precede it, except on the back edges of a loop's header.
//! - A node's operator and inputs never change once it is made; a loop's phis get their inputs late.
//!   Its flags can only be lost, when value numbering shares it with a client that promises less.
//! - A pure node *floats*: it belongs to no block, and any use may share it. So what a branch has shown
//!   may decide a later branch, but never simplifies a floating node.
//! - Every rule is a refinement in the sense of `docs/ir.md`.
//!
//! At opt-level 0, pure nodes are pinned in source order and not shared, so that a debugger can step
//! through them.
//!
//! # Example
//!
//! ```text
//! asked for                     made
//! a = 3 + x                     a = add x, 3
//! b = a + 1                     b = add x, 4
//! if x < 10 {                   if x < 10 {
//!     store p, b                    store p, b
//!     if x < 20 { f(load p) }       f(b)
//! }                             }                    and `finish` drops a
//! ```

mod bindings;
mod compare;
mod control;
mod facts;
mod fields;
mod finish;
mod flow;
mod helpers;
mod memory;
mod numbering;
mod peephole;
mod variables;
mod vector;

pub use control::{Invoked, Label};
pub use flow::Flow;
pub use variables::Variable;
pub use vector::{LaneBits, LaneSources};

use crate::analysis::alias::Escapes;
use crate::ir::*;
use crate::summary::{NoProgramFacts, ProgramFacts};
use std::sync::Arc;

pub struct Builder<'p> {
    graph: Graph,
    program: &'p dyn ProgramFacts,
    /// The block being filled, and the state of memory at its end.
    current: Option<BlockId>,
    memory: NodeId,
    /// The state of memory at the end of each block other than the current one.
    block_memory: Vec<NodeId>,
    location: LocationId,
    in_source_order: bool,
    /// How deeply peepholes are nested just now.
    peephole_depth: u32,
    numbering: numbering::Numbering,
    labels: control::Labels,
    variables: variables::Variables,
    facts: facts::Facts,
    helper_calls: helpers::HelperCalls,
    pub(crate) escapes: Escapes,
    /// Slots that are read after their end markers, which are therefore dropped.
    outliving: Vec<SlotId>,
    hints: Vec<NodeId>,
    has_needless_phi: bool,
}

/// The graph so far. Its blocks' contents, successors and use counts exist only once it is finished.
impl std::ops::Deref for Builder<'_> {
    type Target = Graph;
    #[inline]
    fn deref(&self) -> &Graph {
        &self.graph
    }
}

const START: NodeId = NodeId(0);
const ENTRY_MEMORY: NodeId = NodeId(1);

impl Builder<'static> {
    /// Starts a function, with its entry block current.
    pub fn new(function: Function) -> Self {
        let mut builder = Builder::in_program(function, &NoProgramFacts, 64);
        // Constants and callees are still to be looked at.
        builder.graph.unsettled = true;
        builder
    }
}

impl<'p> Builder<'p> {
    pub(crate) fn in_program(
        function: Function,
        program: &'p dyn ProgramFacts,
        expected_nodes: usize,
    ) -> Self {
        let signature = function.signature.clone();
        let in_source_order = function.opt_level == OptLevel::O0;
        let mut graph = Graph::empty(function);
        graph.nodes.reserve(expected_nodes);
        graph.inputs.reserve(2 * expected_nodes);
        graph.blocks.reserve(expected_nodes / 3);
        let mut builder = Builder {
            graph,
            program,
            current: None,
            memory: ENTRY_MEMORY,
            block_memory: Vec::with_capacity(expected_nodes / 3),
            location: LocationId::NONE,
            in_source_order,
            peephole_depth: 0,
            numbering: numbering::Numbering::new(expected_nodes),
            labels: control::Labels::with_capacity(expected_nodes / 3),
            variables: Default::default(),
            facts: Default::default(),
            helper_calls: Default::default(),
            escapes: Escapes::default(),
            outliving: Vec::new(),
            hints: Vec::new(),
            has_needless_phi: false,
        };
        builder.current = Some(builder.new_block(Op::Start, &[], BlockId::ENTRY));
        builder.pin(Op::EntryMemory, Type::MEMORY, &[]);
        for (position, param) in signature.params.iter().enumerate() {
            builder.pin(Op::Param(position as u32), param.ty, &[]);
        }
        builder
    }

    /// Makes room for a copy of another graph's tables.
    pub(crate) fn reserve_like(&mut self, other: &Graph) {
        self.graph.calls.reserve(other.calls.len());
        self.graph.slots.reserve(other.slots.len());
        self.graph.locations.reserve(other.locations.len());
        if !other.node_locations.is_empty() {
            self.graph.node_locations.reserve(self.graph.nodes.capacity());
        }
    }

    pub fn param(&self, position: usize) -> NodeId {
        assert!(position < self.function.signature.params.len());
        NodeId::new(ENTRY_MEMORY.index() + 1 + position)
    }

    pub fn word(&self) -> Type {
        self.function.word
    }

    pub(crate) fn program(&self) -> &'p dyn ProgramFacts {
        self.program
    }

    pub fn current_location(&self) -> LocationId {
        self.location
    }

    pub fn set_personality(&mut self, personality: SymbolId) {
        self.graph.function.personality = Some(personality);
    }

    pub fn add_location(&mut self, location: Location) -> LocationId {
        self.graph.locations.push(location);
        LocationId::new(self.graph.locations.len() - 1)
    }

    /// Gives this location to the nodes that are made from now on.
    #[inline]
    pub fn set_location(&mut self, location: LocationId) {
        self.location = location;
    }

    pub fn add_slot(&mut self, slot: Slot) -> SlotId {
        self.graph.slots.push(slot);
        SlotId::new(self.graph.slots.len() - 1)
    }

    pub fn add_asm(&mut self, asm: Arc<InlineAsm>) -> AsmId {
        self.graph.asms.push(asm);
        AsmId::new(self.graph.asms.len() - 1)
    }

    /// The scalar with these bits, cut to its width, or a vector with them in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> NodeId {
        let lane = self.intern_constant(ty.lane(), bits & ty.mask());
        if ty.is_vector() { self.node(Op::Splat, ty, &[lane]) } else { lane }
    }

    pub fn bool(&mut self, value: bool) -> NodeId {
        self.constant(Type::I1, u64::from(value))
    }

    pub fn undef(&mut self, ty: Type) -> NodeId {
        self.intern(Op::Undef, ty, &[], Flags::NONE)
    }

    /// A value of which nothing is known, for a graph that only serves to compare expressions.
    pub(crate) fn opaque(&mut self, ty: Type) -> NodeId {
        self.pin(Op::Exception, ty, &[])
    }

    /// An `Address`, `WeakAddress`, `Helper`, `Slot` or `ThreadLocal`.
    pub fn address(&mut self, op: Op) -> NodeId {
        self.intern(op, self.word(), &[], Flags::NONE)
    }

    /// A pure node or a division, or whatever it simplifies to.
    #[inline]
    pub fn node(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.flagged(op, ty, inputs, Flags::NONE)
    }

    pub fn flagged(&mut self, op: Op, ty: Type, inputs: &[NodeId], flags: Flags) -> NodeId {
        let swapped;
        let (op, inputs) = match (op, inputs) {
            (Op::Cmp(cond), &[a, b]) if self.belongs_right(a, b) => {
                swapped = [b, a];
                (Op::Cmp(cond.swapped()), &swapped[..])
            }
            (_, &[a, b]) if op.is_commutative() && self.belongs_right(a, b) => {
                swapped = [b, a];
                (op, &swapped[..])
            }
            _ => (op, inputs),
        };
        self.simplify(op, ty, inputs, flags).unwrap_or_else(|| self.intern(op, ty, inputs, flags))
    }

    /// Takes the flags off the one node that computes this, wherever it is used.
    pub(crate) fn drop_flags(&mut self, op: Op, ty: Type, inputs: &[NodeId]) {
        // Value numbering leaves a node only the flags that all who asked for it gave.
        self.node(op, ty, inputs);
    }

    /// The canonical order of operands: constants last, and otherwise the older node first.
    #[inline]
    fn belongs_right(&self, a: NodeId, b: NodeId) -> bool {
        let rank = |n| match self.op(n) {
            Op::Const(_) | Op::Undef => (2, n),
            Op::Vector | Op::Splat => (u8::from(self.is_constant(n)), n),
            op => (u8::from(op.is_constant()), n),
        };
        rank(a) > rank(b)
    }

    /// An operator whose result has the type of its first operand.
    #[inline]
    pub fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.node(op, self.ty(a), &[a, b])
    }

    #[inline]
    pub fn binary_const(&mut self, op: Op, a: NodeId, bits: u64) -> NodeId {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn offset(&mut self, pointer: NodeId, bytes: i64) -> NodeId {
        if bytes == 0 { pointer } else { self.binary_const(Op::Offset, pointer, bytes as u64) }
    }

    pub fn not(&mut self, x: NodeId) -> NodeId {
        self.binary_const(Op::Xor, x, u64::MAX)
    }

    pub fn cmp(&mut self, cond: Cond, a: NodeId, b: NodeId) -> NodeId {
        self.node(Op::Cmp(cond), self.ty(a).with_lane(Type::I1), &[a, b])
    }

    pub fn cmp_const(&mut self, cond: Cond, a: NodeId, bits: u64) -> NodeId {
        let b = self.constant(self.ty(a), bits);
        self.cmp(cond, a, b)
    }

    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        self.node(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Truncates or zero-extends an integer to `ty`.
    pub fn resize(&mut self, x: NodeId, ty: Type) -> NodeId {
        self.resize_with(Op::ZExt, x, ty)
    }

    /// Truncates or sign-extends an integer to `ty`.
    pub fn resize_signed(&mut self, x: NodeId, ty: Type) -> NodeId {
        self.resize_with(Op::SExt, x, ty)
    }

    fn resize_with(&mut self, extension: Op, x: NodeId, ty: Type) -> NodeId {
        match self.ty(x).lane_bits().cmp(&ty.lane_bits()) {
            std::cmp::Ordering::Less => self.node(extension, ty, &[x]),
            std::cmp::Ordering::Equal => x,
            std::cmp::Ordering::Greater => self.node(Op::Trunc, ty, &[x]),
        }
    }

    /// A value that is `x` where that is defined, and may be branched on even where it is not.
    pub fn freeze(&mut self, x: NodeId) -> NodeId {
        self.node(Op::Freeze, self.ty(x), &[x])
    }

    /// A `Freeze` of a scalar that is shared with no other, and so neither is what uses it.
    pub(crate) fn distinct(&mut self, x: NodeId) -> NodeId {
        self.pin(Op::Freeze, self.ty(x), &[x])
    }

    pub fn bitcast(&mut self, x: NodeId, ty: Type) -> NodeId {
        if self.ty(x) == ty { x } else { self.node(Op::Bitcast, ty, &[x]) }
    }

    #[inline(always)]
    fn push(&mut self, mut node: Node, inputs: &[NodeId]) -> NodeId {
        let id = NodeId::new(self.node_count());
        node.set_inputs(self.graph.inputs.len(), inputs.len());
        self.graph.inputs.extend(inputs.iter().copied());
        self.graph.nodes.push(node);
        self.graph.locate_newest(id, self.location);
        id
    }

    #[inline]
    fn pin(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.pin_in(self.current_block(), op, ty, inputs)
    }

    #[inline]
    fn pin_in(&mut self, block: BlockId, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.push(Node::new(op, ty, block, Flags::NONE, true), inputs)
    }
}
