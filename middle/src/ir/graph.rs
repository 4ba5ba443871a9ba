//! One function's nodes, and the tables that they refer to.

use super::*;
use crate::debug::Bindings;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A function as one graph of control, memory and data.
///
/// Only a [`Builder`](crate::Builder) makes one, and phases rebuild rather than edit. In a finished
/// graph every node is live, every block is reachable, and every loop has one entry. A node's
/// inputs have smaller numbers than the node, except those that reach a Region or Phi on a back edge,
/// and follow those of the node before in one list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Graph {
    pub function: Function,
    pub locations: Vec<Location>,
    pub bindings: Bindings,
    #[serde(with = "super::node::by_columns")]
    pub(crate) nodes: Vec<Node>,
    #[serde(with = "crate::encoding::as_column")]
    pub(crate) inputs: Vec<NodeId>,
    /// It may end after the last node that has one, and is empty without debug information.
    #[serde(with = "crate::encoding::as_column")]
    pub(crate) node_locations: Vec<LocationId>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) calls: Vec<Call>,
    pub(crate) switches: Vec<Switch>,
    pub(crate) asms: Vec<Arc<InlineAsm>>,
    pub(crate) blocks: Vec<Block>,
    // The rest is filled in when the graph is finished.
    #[serde(skip)]
    pub(crate) pinned: Vec<NodeId>,
    #[serde(skip)]
    pub(crate) successors: Vec<BlockId>,
    #[serde(skip)]
    pub(crate) use_counts: Vec<u32>,
    /// Another plain rebuild is known to simplify it further.
    pub(crate) unsettled: bool,
    /// See [`Graph::set_quiet`].
    pub(crate) is_quiet: bool,
    #[serde(skip)]
    pub(crate) analyses: crate::analysis::CachedAnalyses,
}

impl Graph {
    pub(crate) fn empty(function: Function) -> Graph {
        Graph {
            function,
            locations: Vec::new(),
            bindings: Bindings::default(),
            nodes: Vec::new(),
            inputs: Vec::new(),
            node_locations: Vec::new(),
            slots: Vec::new(),
            calls: Vec::new(),
            switches: Vec::new(),
            asms: Vec::new(),
            blocks: Vec::new(),
            pinned: Vec::new(),
            successors: Vec::new(),
            use_counts: Vec::new(),
            unsettled: false,
            is_quiet: false,
            analyses: Default::default(),
        }
    }

    /// Frees the room that was left for building, in a graph that is to be kept for long.
    pub fn shrink(&mut self) {
        self.nodes.shrink_to_fit();
        self.inputs.shrink_to_fit();
        self.node_locations.shrink_to_fit();
        self.blocks.shrink_to_fit();
    }

    #[inline]
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    #[inline]
    pub fn op(&self, n: NodeId) -> Op {
        self.nodes[n.index()].op
    }

    #[inline]
    pub fn ty(&self, n: NodeId) -> Type {
        self.nodes[n.index()].ty
    }

    #[inline]
    pub fn flags(&self, n: NodeId) -> Flags {
        self.nodes[n.index()].flags()
    }

    #[inline]
    pub fn inputs(&self, n: NodeId) -> &[NodeId] {
        &self.inputs[self.nodes[n.index()].input_range()]
    }

    #[inline]
    pub fn input(&self, n: NodeId, position: usize) -> NodeId {
        debug_assert!(position < self.inputs(n).len());
        self.inputs[self.nodes[n.index()].first_input as usize + position]
    }

    /// The first two inputs.
    #[inline]
    pub fn operands(&self, n: NodeId) -> (NodeId, NodeId) {
        (self.input(n, 0), self.input(n, 1))
    }

    #[inline]
    pub fn is_pinned(&self, n: NodeId) -> bool {
        self.nodes[n.index()].is_pinned()
    }

    /// The block of a pinned node, or the earliest block in which a floating one could be placed.
    #[inline]
    pub fn block(&self, n: NodeId) -> BlockId {
        self.nodes[n.index()].block
    }

    /// The first block that has all these values. Their blocks all dominate some use, so the deepest
    /// has the greatest number.
    #[inline]
    pub(crate) fn earliest_block(&self, values: &[NodeId]) -> BlockId {
        values.iter().map(|&n| self.block(n)).max().unwrap_or(BlockId::ENTRY)
    }

    /// Whether every path to the pinned node `later` has first passed the pinned node `earlier`.
    pub fn always_precedes(&self, earlier: NodeId, later: NodeId) -> bool {
        match (self.block(earlier), self.block(later)) {
            (first, second) if first == second => earlier < later,
            (first, second) => self.dominates(first, second),
        }
    }

    /// Whether control is sure to go on past a node of a block's body.
    pub fn always_continues(&self, n: NodeId) -> bool {
        let op = self.op(n);
        self.ty(n) != Type::MEMORY
            || op.is_marker()
            || matches!(op, Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_))
    }

    #[inline]
    pub fn location(&self, n: NodeId) -> LocationId {
        self.node_locations.get(n.index()).copied().unwrap_or(LocationId::NONE)
    }

    /// Gives a location to a node, after which no node has one yet.
    #[inline]
    pub(crate) fn locate_newest(&mut self, n: NodeId, location: LocationId) {
        if location != LocationId::NONE {
            self.node_locations.resize(n.index(), LocationId::NONE);
            self.node_locations.push(location);
        }
    }

    /// How many inputs name this node, those of hints apart.
    #[inline]
    pub fn use_count(&self, n: NodeId) -> u32 {
        self.use_counts[n.index()]
    }

    /// The bits of a scalar constant, zero-extended.
    #[inline]
    pub fn as_const(&self, n: NodeId) -> Option<u64> {
        match self.op(n) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn as_signed_const(&self, n: NodeId) -> Option<i64> {
        self.as_const(n).map(|bits| self.ty(n).signed(bits))
    }

    /// Whether the value is cheap to make anew at each use: a constant, a constant address with a
    /// constant offset, a vector of constant lanes, or the address of a table.
    #[inline]
    pub fn is_constant(&self, n: NodeId) -> bool {
        match self.op(n) {
            Op::Offset => {
                self.op(self.input(n, 0)).is_constant() && self.as_const(self.input(n, 1)).is_some()
            }
            Op::Vector | Op::Splat => {
                self.inputs(n).iter().all(|&lane| matches!(self.op(lane), Op::Const(_) | Op::Undef))
            }
            Op::Table => true,
            op => op.is_constant(),
        }
    }

    /// Matches `op(x, constant)`. Constants are always on the right.
    #[inline]
    pub fn as_op_const(&self, n: NodeId, op: Op) -> Option<(NodeId, u64)> {
        // The whole comparison is too big to be inlined.
        if std::mem::discriminant(&self.op(n)) != std::mem::discriminant(&op) || self.op(n) != op {
            return None;
        }
        let (x, constant) = self.operands(n);
        Some((x, self.as_const(constant)?))
    }

    /// Splits an address into a base and a constant number of bytes.
    #[inline]
    pub fn split_address(&self, address: NodeId) -> (NodeId, i64) {
        if let Op::Offset = self.op(address)
            && let Some(offset) = self.as_signed_const(self.input(address, 1))
        {
            return (self.input(address, 0), offset);
        }
        (address, 0)
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    #[inline]
    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.index()]
    }

    pub fn switch(&self, id: SwitchId) -> &Switch {
        &self.switches[id.index()]
    }

    pub fn asms(&self) -> &[Arc<InlineAsm>] {
        &self.asms
    }

    pub fn asm(&self, id: AsmId) -> &Arc<InlineAsm> {
        &self.asms[id.index()]
    }

    /// The arguments of a Call or Invoke.
    pub fn arguments(&self, call: NodeId) -> &[NodeId] {
        &self.inputs(call)[2..]
    }

    /// The function that a Call or Invoke names directly.
    pub fn callee(&self, call: NodeId) -> Option<SymbolId> {
        match self.op(self.input(call, 1)) {
            Op::Address(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The types of all Results of an effect other than a call, used or not.
    pub(crate) fn result_types(&self, effect: NodeId) -> smallvec::SmallVec<[Type; 4]> {
        let word = self.function.word;
        let types: &[Type] = match self.op(effect) {
            Op::Asm(asm) | Op::AsmGoto(asm) => &self.asm(asm).results,
            Op::VolatileLoad(_, ty) | Op::Peek(ty) => &[ty],
            Op::AtomicLoad(_, Width::Pair) => &[word, word],
            Op::AtomicLoad(_, Width::Bytes(size)) => {
                &[Type::int(8 * u32::from(size)).expect("an integer")]
            }
            Op::AtomicUpdate(..) => &[self.ty(self.input(effect, 2))],
            Op::CompareExchange { .. } if self.inputs(effect).len() == 6 => &[word, word, Type::I1],
            Op::CompareExchange { .. } => &[self.ty(self.input(effect, 2)), Type::I1],
            Op::VendorEffect(_) => {
                // Those that are used follow it. The others' types do not matter.
                let mut types = smallvec::SmallVec::new();
                for n in (effect.0 + 1..self.nodes.len() as u32).map(NodeId) {
                    let Op::Result(position) = self.op(n) else { break };
                    types.resize(position as usize + 1, self.ty(n));
                }
                return types;
            }
            _ => &[],
        };
        types.into()
    }
}
