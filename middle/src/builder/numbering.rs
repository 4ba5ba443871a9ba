//! Value numbering: a hash table that finds the node which already computes something.

use super::Builder;
use crate::ir::*;
use std::hash::{Hash, Hasher};

/// An open-addressed table of nodes, each with its hash.
pub(super) struct Numbering {
    entries: Vec<(u32, NodeId)>,
    filled: usize,
}

impl Numbering {
    pub fn new(expected_nodes: usize) -> Numbering {
        Numbering {
            entries: vec![(0, NodeId::NONE); expected_nodes.max(32).next_power_of_two()],
            filled: 0,
        }
    }

    #[inline(always)]
    fn put(&mut self, at: usize, hash: u32, node: NodeId) {
        self.filled += usize::from(self.entries[at].1 == NodeId::NONE);
        self.entries[at] = (hash, node);
        if self.filled * 3 > self.entries.len() * 2 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![(0, NodeId::NONE); self.entries.len() * 2];
        let mask = doubled.len() - 1;
        for entry in std::mem::replace(&mut self.entries, doubled) {
            if entry.1 != NodeId::NONE {
                let mut at = entry.0 as usize & mask;
                while self.entries[at].1 != NodeId::NONE {
                    at = (at + 1) & mask;
                }
                self.entries[at] = entry;
            }
        }
    }
}

impl Builder<'_> {
    /// The node with exactly this form, made if there is none. A pinned node serves only where it
    /// dominates, and otherwise gives up its place in the table.
    pub(super) fn intern(&mut self, op: Op, ty: Type, inputs: &[NodeId], flags: Flags) -> NodeId {
        self.find_or_add(op, ty, inputs, flags)
    }

    /// As [`intern`](Self::intern), compiled apart for the commonest operator.
    pub(super) fn intern_constant(&mut self, ty: Type, bits: u64) -> NodeId {
        self.find_or_add(Op::Const(bits), ty, &[], Flags::NONE)
    }

    #[inline(always)]
    fn find_or_add(&mut self, op: Op, ty: Type, inputs: &[NodeId], flags: Flags) -> NodeId {
        if self.in_source_order && !op.is_constant() && !self.is_compound_constant(op, inputs) {
            return self.push(Node::new(op, ty, self.current_block(), flags, true), inputs);
        }
        let hash = hash(op, ty, 0, inputs);
        let (at, known) = self.probe(hash, op, ty, inputs, |_| true);
        if known != NodeId::NONE
            && (!self.is_pinned(known) || self.dominates(self.block(known), self.current_block()))
        {
            self.graph.nodes[known.index()].intersect_flags(flags);
            return known;
        }
        let pinned = matches!(op, Op::Load(_) | Op::Freeze) || self.may_trap(op, inputs);

        let block = if pinned { self.current_block() } else { self.earliest_block(inputs) };
        let node = self.push(Node::new(op, ty, block, flags, pinned), inputs);
        self.numbering.put(at, hash, node);
        node
    }

    /// A pinned node of this form that has run by now.
    pub(super) fn existing(&self, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        let (_, known) = self.probe(hash(op, ty, 0, inputs), op, ty, inputs, |_| true);
        Some(known)
            .filter(|&n| n != NodeId::NONE && self.dominates(self.block(n), self.current_block()))
    }

    pub(super) fn intern_phi(&mut self, region: BlockId, values: &[NodeId]) -> NodeId {
        let ty = self.ty(values[0]);
        if ty == Type::MEMORY {
            return self.pin_in(region, Op::Phi, ty, values);
        }
        let hash = hash(Op::Phi, ty, region.0, values);
        let (at, known) = self.probe(hash, Op::Phi, ty, values, |phi| self.block(phi) == region);
        if known != NodeId::NONE {
            return known;
        }
        let phi = self.pin_in(region, Op::Phi, ty, values);
        self.numbering.put(at, hash, phi);
        phi
    }

    /// The place of a node of this form and that node, or else a free place and `NONE`.
    #[inline(always)]
    fn probe(
        &self,
        hash: u32,
        op: Op,
        ty: Type,
        inputs: &[NodeId],
        accept: impl Fn(NodeId) -> bool,
    ) -> (usize, NodeId) {
        let mask = self.numbering.entries.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let (its_hash, n) = self.numbering.entries[at];
            if n == NodeId::NONE
                || its_hash == hash
                    && is_same(self.op(n), op)
                    && self.ty(n) == ty
                    && self.inputs(n).iter().eq(inputs)
                    && accept(n)
            {
                return (at, n);
            }
            at = (at + 1) & mask;
        }
    }

    fn is_compound_constant(&self, op: Op, inputs: &[NodeId]) -> bool {
        matches!(op, Op::Vector | Op::Splat | Op::Offset)
            && inputs.iter().all(|&n| self.op(n).is_constant())
    }

    pub(super) fn may_trap(&self, op: Op, inputs: &[NodeId]) -> bool {
        op.is_division()
            && match self.as_signed_const(inputs[1]) {
                None | Some(0) => true,
                Some(-1) => matches!(op, Op::SDiv | Op::SRem),
                Some(_) => false,
            }
    }
}

/// The derived comparison is too big to be inlined.
#[inline(always)]
fn is_same(found: Op, wanted: Op) -> bool {
    match wanted {
        Op::Const(bits) => matches!(found, Op::Const(its) if its == bits),
        Op::Offset => matches!(found, Op::Offset),
        _ => found == wanted,
    }
}

/// Of an operator's fields, only those of a node without inputs count. Others differ too seldom
/// to repay a branch on the operator.
#[inline(always)]
fn hash(op: Op, ty: Type, salt: u32, inputs: &[NodeId]) -> u32 {
    let mut hasher = rustc_hash::FxHasher::default();
    (std::mem::discriminant(&op), ty, salt).hash(&mut hasher);
    match op {
        Op::Const(bits) => bits.hash(&mut hasher),
        _ if inputs.is_empty() => op.hash(&mut hasher),
        _ => {}
    }
    inputs.iter().for_each(|input| hasher.write_u32(input.0));
    hasher.finish() as u32
}
