//! Instructions with two results. The graph keeps a sum and its overflow, the halves of a product,
//! or a quotient and its remainder as separate nodes, and one instruction computes both.
//!
//! Selecting one of such twin nodes offers the other's value as a by-product. A twin that is selected later takes
//! it. One that was selected just before is bound to it anew, and its own code dies if still unused.

use brine_middle::{BlockId, NodeId, Op};
use rustc_hash::FxHashMap;

use super::Selection;
use crate::machine::{Instruction, Reg};

/// How many nodes on either side are searched for a twin.
const WINDOW: usize = 32;

pub(super) type ByProducts = FxHashMap<Computation, (Reg, BlockId)>;

/// A binary operation on particular inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Computation(Op, NodeId, Input);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Node(NodeId),
    Constant(u64),
}

impl<I: Instruction> Selection<'_, I> {
    fn computation(&self, op: Op, (a, b): (NodeId, NodeId)) -> Computation {
        match self.graph.as_const(b) {
            Some(value) if op == Op::Sub => {
                let negated = value.wrapping_neg() & self.graph.ty(b).mask();
                Computation(Op::Add, a, Input::Constant(negated))
            }
            Some(value) => Computation(op, a, Input::Constant(value)),
            None if op.is_commutative() => Computation(op, a.min(b), Input::Node(a.max(b))),
            None => Computation(op, a, Input::Node(b)),
        }
    }

    fn computation_of(&self, node: NodeId) -> Option<Computation> {
        use Op::*;
        let op = self.graph.op(node);
        let has_twin = op.is_division() || matches!(op, Add | Sub | Or | Mul | UMulHigh | SMulHigh);
        has_twin.then(|| self.computation(op, self.graph.operands(node)))
    }

    /// Says that `reg` holds `op` of `inputs` from here on.
    pub fn offer(&mut self, op: Op, inputs: (NodeId, NodeId), reg: Reg) {
        // A block that was split no longer dominates the graph's successors as a whole.
        if self.machine_block.0 != self.block.0 {
            return;
        }
        let computation = self.computation(op, inputs);
        self.by_products.insert(computation, (reg, self.block));
        let earlier = &self.schedule.nodes(self.block)[..self.position];
        let mut recent = earlier.iter().rev().take(WINDOW);
        if let Some(&twin) = recent.find(|&&node| self.computation_of(node) == Some(computation))
            && !self.nodes[twin.index()].has_by_product
        {
            self.define(twin, reg);
        }
    }

    /// The register in which `op` of `inputs` was offered, if that is valid here.
    pub fn offered(&self, op: Op, inputs: (NodeId, NodeId)) -> Option<Reg> {
        self.look_up(self.computation(op, inputs))
    }

    /// Says that the instruction for `node` is needed for a by-product too, so no twin should replace it.
    pub fn keep_for_by_product(&mut self, node: NodeId) {
        self.nodes[node.index()].has_by_product = true;
    }

    /// Says that `reg` holds a multiple of `x`, for the rest of this block.
    pub fn offer_multiple(&mut self, x: NodeId, factor: u64, reg: Reg) {
        if self.machine_block.0 == self.block.0 {
            let product = Computation(Op::Mul, x, Input::Constant(factor));
            self.by_products.insert(product, (reg, self.block));
        }
    }

    pub fn shared_multiple(&self, x: NodeId, factor: u64) -> Option<Reg> {
        let found = self.by_products.get(&Computation(Op::Mul, x, Input::Constant(factor)));
        found.filter(|it| it.1 == self.block).map(|it| it.0)
    }

    pub fn by_product(&self, node: NodeId) -> Option<Reg> {
        if self.by_products.is_empty() {
            return None;
        }
        self.look_up(self.computation_of(node)?)
    }

    /// Whether `op` of `inputs` is about to be selected in this block.
    pub fn is_upcoming(&self, op: Op, inputs: (NodeId, NodeId)) -> bool {
        let computation = Some(self.computation(op, inputs));
        let later = &self.schedule.nodes(self.block)[self.position..];
        later.iter().take(WINDOW).any(|&node| self.computation_of(node) == computation)
    }

    /// The nodes of this block that a by-product of the current one can serve.
    pub(super) fn nearby(&self) -> impl Iterator<Item = NodeId> {
        let nodes = &self.schedule.nodes(self.block)[self.position.saturating_sub(WINDOW)..];
        nodes.iter().copied().take(2 * WINDOW)
    }

    fn look_up(&self, computation: Computation) -> Option<Reg> {
        let &(reg, block) = self.by_products.get(&computation)?;
        self.graph.dominates(block, self.block).then_some(reg)
    }
}
