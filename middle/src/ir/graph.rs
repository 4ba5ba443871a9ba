//! One function's nodes, and the index of its control skeleton.

use super::*;
use crate::debug::Bindings;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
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
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<NodeId>,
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
    #[serde(skip)]
    pub(crate) known: crate::analysis::Known,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub op: Op,
    pub ty: Type,
    /// A pinned node's control input. For a floating one, the first block that has all its inputs.
    pub block: BlockId,
    #[serde(skip)]
    pub first_input: u32,
    /// The number of inputs, above a byte that holds the flags and `PINNED`.
    packed: u32,
}

impl Node {
    const PINNED: u32 = 0x80;

    #[inline]
    pub fn new(op: Op, ty: Type, block: BlockId, flags: Flags, pinned: bool) -> Node {
        let packed = u32::from(flags.0) | if pinned { Node::PINNED } else { 0 };
        Node { op, ty, block, first_input: 0, packed }
    }

    #[inline]
    pub fn set_inputs(&mut self, first: usize, count: usize) {
        assert!(count < 1 << 24, "a node has {count} inputs");
        self.first_input = first as u32;
        self.packed = self.packed & 0xff | (count as u32) << 8;
    }

    #[inline]
    pub fn input_range(&self) -> std::ops::Range<usize> {
        let first = self.first_input as usize;
        first..first + (self.packed >> 8) as usize
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.packed & Node::PINNED != 0
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        Flags(self.packed as u8 & 0x7f)
    }

    #[inline]
    pub fn intersect_flags(&mut self, flags: Flags) {
        self.packed &= !0x7f | u32::from(flags.0);
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub head: NodeId,
    pub terminator: NodeId,
    pub idom: BlockId,
    /// A further dominator, chosen as in a skew-binary list, so that any is reached in log time.
    pub skip: BlockId,
    pub depth: u32,
    pub is_loop: bool,
    /// Bounds in `Graph::pinned`: phis, then the body.
    #[serde(skip)]
    pub phis_start: u32,
    #[serde(skip)]
    pub body_start: u32,
    #[serde(skip)]
    pub body_end: u32,
    #[serde(skip)]
    pub successors_start: u32,
    #[serde(skip)]
    pub successors_end: u32,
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
            known: Default::default(),
        }
    }

    /// Appends a block that is yet to be ended.
    #[inline]
    pub(crate) fn add_block(&mut self, head: NodeId, idom: BlockId) {
        let id = BlockId::new(self.blocks.len());
        let (depth, skip) = match self.blocks.get(idom.index()) {
            None => (0, id),
            Some(parent) => {
                let far = &self.blocks[parent.skip.index()];
                let even =
                    parent.depth - far.depth == far.depth - self.blocks[far.skip.index()].depth;
                (parent.depth + 1, if even { far.skip } else { idom })
            }
        };
        self.blocks.push(Block {
            head,
            terminator: NodeId::NONE,
            idom,
            skip,
            depth,
            is_loop: false,
            phis_start: 0,
            body_start: 0,
            body_end: 0,
            successors_start: 0,
            successors_end: 0,
        });
    }

    /// Frees the room that was left for building, in a graph that is to be kept for long.
    pub fn shrink(&mut self) {
        self.nodes.shrink_to_fit();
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

    #[inline]
    pub fn location(&self, n: NodeId) -> LocationId {
        self.node_locations[n.index()]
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
    /// constant offset, or a vector of constant lanes.
    #[inline]
    pub fn is_constant(&self, n: NodeId) -> bool {
        match self.op(n) {
            Op::Offset => {
                self.op(self.input(n, 0)).is_constant() && self.as_const(self.input(n, 1)).is_some()
            }
            Op::Vector | Op::Splat => {
                self.inputs(n).iter().all(|&lane| matches!(self.op(lane), Op::Const(_) | Op::Undef))
            }
            op => op.is_constant(),
        }
    }

    /// Matches `op(x, constant)`. Constants are always on the right.
    #[inline]
    pub fn as_op_const(&self, n: NodeId, op: Op) -> Option<(NodeId, u64)> {
        if self.op(n) != op {
            return None;
        }
        let (x, constant) = self.operands(n);
        Some((x, self.as_const(constant)?))
    }

    /// Splits an address into a base and a constant number of bytes.
    #[inline]
    pub fn split_address(&self, address: NodeId) -> (NodeId, i64) {
        match self.as_op_const(address, Op::Offset) {
            Some((base, offset)) => (base, self.ty(address).signed(offset)),
            None => (address, 0),
        }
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
            Op::VolatileLoad(_, ty) => &[ty],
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

    /// The number of the successor that an If or a Switch takes on this value.
    pub fn successor_for(&self, branch: NodeId, value: u64) -> Option<u32> {
        let Op::Switch(table) = self.op(branch) else { return Some(u32::from(value == 0)) };
        let table = self.switch(table);
        match table.cases.binary_search_by_key(&value, |case| case.0) {
            Ok(found) => Some(table.cases[found].1),
            Err(_) => table.default,
        }
    }

    /// What a block that ends in a Jump passes to the phis of its successor, the memory apart.
    pub fn passed_values(&self, block: BlockId) -> impl Iterator<Item = NodeId> + Clone {
        let Op::Jump(position) = self.op(self.terminator(block)) else {
            panic!("{block:?} ends in no jump")
        };
        let phis =
            self.phis(self.successors(block)[0]).iter().filter(|&&phi| self.ty(phi).is_value());
        phis.map(move |&phi| self.input(phi, position as usize))
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every block, each after its predecessors on forward edges.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The block's Start, Region or Proj.
    #[inline]
    pub fn head(&self, block: BlockId) -> NodeId {
        self.blocks[block.index()].head
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> NodeId {
        self.blocks[block.index()].terminator
    }

    /// The block's phis, the one for memory included.
    #[inline]
    pub fn phis(&self, block: BlockId) -> &[NodeId] {
        let block = &self.blocks[block.index()];
        &self.pinned[block.phis_start as usize..block.body_start as usize]
    }

    /// The pinned nodes between the block's phis and its terminator, in order.
    #[inline]
    pub fn body(&self, block: BlockId) -> &[NodeId] {
        let block = &self.blocks[block.index()];
        &self.pinned[block.body_start as usize..block.body_end as usize]
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        let block = &self.blocks[block.index()];
        &self.successors[block.successors_start as usize..block.successors_end as usize]
    }

    /// In the order of the phis' inputs.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.inputs(self.head(block)).iter().map(|&edge| self.block(edge))
    }

    #[inline]
    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.blocks[block.index()].is_loop
    }

    /// The immediate dominator. The entry block is its own.
    #[inline]
    pub fn idom(&self, block: BlockId) -> BlockId {
        self.blocks[block.index()].idom
    }

    /// Whether every path to `b` passes through `a`, which may be `b` itself.
    #[inline]
    pub fn dominates(&self, a: BlockId, mut b: BlockId) -> bool {
        while b > a {
            let block = &self.blocks[b.index()];
            b = if block.skip >= a { block.skip } else { block.idom };
        }
        a == b
    }

    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if a < b {
                std::mem::swap(&mut a, &mut b);
            }
            let block = &self.blocks[a.index()];
            a = if block.skip >= b { block.skip } else { block.idom };
        }
        a
    }

    /// Every symbol that the function names, in a fixed order and possibly repeated.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        let named = self.nodes.iter().filter_map(|node| match node.op {
            Op::Address(symbol) | Op::WeakAddress(symbol) | Op::ThreadLocal(symbol) => Some(symbol),
            _ => None,
        });
        named.chain(self.function.personality)
    }

    /// Renames symbols, for instance to the representatives of identical functions.
    pub fn map_symbols(&mut self, mut map: impl FnMut(SymbolId) -> SymbolId) {
        for node in &mut self.nodes {
            if let Op::Address(symbol) | Op::WeakAddress(symbol) | Op::ThreadLocal(symbol) =
                &mut node.op
            {
                *symbol = map(*symbol);
            }
        }
        self.function.personality = self.function.personality.map(map);
    }

    /// Offers each direct callee to `bind`. By answering true, the caller undertakes to optimise
    /// that function before this one, or in one cycle with it.
    pub fn bind_calls(&mut self, mut bind: impl FnMut(SymbolId) -> bool) {
        for n in self.nodes() {
            if let Some(call) = self.op(n).as_call() {
                self.calls[call.index()].bound = self.callee(n).is_some_and(&mut bind);
            }
        }
    }

    /// Hashes everything but the identity of symbols, and debug data. Two graphs do the same if they
    /// feed `state` alike and their [`symbols`](Self::symbols) are pairwise equivalent.
    pub fn hash_structure(&self, state: &mut impl Hasher) {
        let personality = self.function.personality.map(|_| SymbolId(0));
        Function { personality, description: None, ..self.function.clone() }.hash(state);
        for n in self.nodes() {
            match self.op(n) {
                op @ (Op::Address(_) | Op::WeakAddress(_) | Op::ThreadLocal(_)) => {
                    std::mem::discriminant(&op).hash(state)
                }
                op => op.hash(state),
            }
            (self.ty(n), self.flags(n), self.block(n), self.inputs(n)).hash(state);
        }
        // Who else calls a callee differs from crate to crate, and only guides the inliner.
        self.calls.iter().for_each(|call| Call { sole_caller: false, ..call.clone() }.hash(state));
        (&self.slots, &self.switches, &self.asms).hash(state);
    }
}
