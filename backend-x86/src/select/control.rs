//! The two ends of a block: its phis, and its terminator.

use brine_backend_common::mir::Block;
use brine_middle::{self as middle, BlockId, FloatCond, Helper, NodeId, Op, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::inst::{Cond, Inst, Role};
use crate::registers::Reg;
use crate::{Handler, Result, inline_asm};

/// How many levels of And and Or are turned into separate branches.
const SHORT_CIRCUIT_DEPTH: u32 = 3;

impl Selector<'_> {
    /// Defines the values that exist when the current block starts.
    pub(super) fn block_parameters(&mut self) {
        let graph = self.graph;
        if self.block == BlockId::ENTRY {
            self.entry_parameters();
        }
        for phi in value_phis(graph, self.block) {
            let reg = self.register_for(graph.ty(phi));
            if reg.is_general() {
                self.limit_bits(reg, self.phi_bits(phi));
            }
            self.emit(Inst::Extra(reg, Role::Write));
            self.define(phi, reg);
        }
        let nodes = self.schedule.nodes(self.block);
        if matches!(graph.op(graph.head(self.block)), Op::Proj(1))
            && let Some(&exception) = nodes.iter().find(|&&node| graph.op(node) == Op::Exception)
        {
            let reg = self.general();
            self.emit(Inst::Extra(reg, Role::WriteFixed(Reg::RAX)));
            self.define(exception, reg);
        }
        self.emit(Inst::Parameters);
    }

    /// How many bits of a phi's register may be set. In a loop this is a promise, made when the
    /// values on the back edges look as if they will keep it, and enforced there.
    fn phi_bits(&self, phi: NodeId) -> u32 {
        let graph = self.graph;
        let seen = u32::from(self.nodes[phi.index()].input_bits);
        if !graph.is_loop_header(self.block) {
            return seen;
        }
        let (ty, width) = (graph.ty(phi), self.size(phi).bits());
        let looks_clean = |&input: &NodeId| match graph.op(input) {
            Op::Const(_) | Op::Load(_) | Op::ZExt => true,
            Op::Trunc | Op::Result(_) | Op::Param(_) | Op::Undef => false,
            _ => ty == Type::I32,
        };
        if seen <= width && graph.inputs(phi)[1..].iter().all(looks_clean) { width } else { 64 }
    }

    pub(super) fn terminator(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let successors = graph.successors(self.block);
        match graph.op(node) {
            Op::Jump(edge) => self.jump(successors[0], edge as usize),
            Op::If(_) => {
                let targets = (Block(successors[0].0), Block(successors[1].0));
                self.branch(graph.input(node, 0), targets, 0);
            }
            Op::Switch(id) => self.switch(graph.input(node, 0), graph.switch(id)),
            Op::Invoke(_, handler) => self.invoke(node, machine_handler(handler))?,
            Op::AsmGoto(_) => inline_asm::select(self, node)?,
            Op::Return => self.return_node(node),
            Op::Resume => {
                let exception = self.reg(graph.input(node, 1));
                self.call_helper(Helper::UnwindResume, &[exception], None);
                self.emit(Inst::Unreachable);
            }
            Op::Trap => self.emit(Inst::Trap),
            Op::Unreachable => self.emit(Inst::Unreachable),
            op => unreachable!("{op:?} ends no block"),
        }
        while let Some((edge, target)) = self.pending_edges.pop() {
            self.begin(edge);
            self.emit(Inst::Jump(target));
        }
        Ok(())
    }

    fn jump(&mut self, target: BlockId, edge: usize) {
        let graph = self.graph;
        let mut arguments = SmallVec::<[Reg; 8]>::new();
        for phi in value_phis(graph, target) {
            let mut argument = self.reg(graph.input(phi, edge));
            if argument.is_general() {
                let bits = self.significant_bits(argument);
                let state = &mut self.nodes[phi.index()];
                state.input_bits = state.input_bits.max(bits as u8);
                if state.reg.is_some_and(|promised| self.significant_bits(promised) < bits) {
                    argument = self.clear_above(self.size(phi), argument);
                }
            }
            arguments.push(argument);
        }
        for argument in arguments {
            self.emit(Inst::Extra(argument, Role::Read));
        }
        self.emit(Inst::Jump(Block(target.0)));
    }

    pub(super) fn is_branch_condition(&self, node: NodeId) -> bool {
        let terminator = self.graph.terminator(self.block);
        matches!(self.graph.op(terminator), Op::If(_)) && self.graph.input(terminator, 0) == node
    }

    /// Branches on `condition`. Within a short circuit, several branches share each target.
    fn branch(&mut self, condition: NodeId, targets: (Block, Block), depth: u32) {
        let graph = self.graph;
        let (condition, is_negated) = self.strip_negation(condition);
        let (mut taken, mut otherwise) = if is_negated { (targets.1, targets.0) } else { targets };
        if depth < SHORT_CIRCUIT_DEPTH && self.is_short_circuit(condition) {
            let (first, second) = graph.operands(condition);
            let here = &self.code.blocks[self.machine_block.index()];
            let next = self.new_block(here.frequency * 0.75, here.cold);
            let is_and = graph.op(condition) == Op::And;
            self.branch(first, if is_and { (next, otherwise) } else { (taken, next) }, depth + 1);
            self.begin(next);
            return self.branch(second, (taken, otherwise), depth + 1);
        }
        if depth > 0 {
            (taken, otherwise) = (self.edge(taken), self.edge(otherwise));
        }
        let is_scalar = !super::involves_vectors(graph, condition);
        let inst = match graph.op(condition) {
            Op::FCmp(cond @ (FloatCond::OEq | FloatCond::UNe)) if is_scalar => {
                self.compare_floats(condition);
                if cond == FloatCond::OEq {
                    (taken, otherwise) = (otherwise, taken);
                }
                Inst::Branch { cond: Cond::NotEqual, or: Some(Cond::Parity), taken, otherwise }
            }
            _ => Inst::Branch { cond: self.flags(condition), or: None, taken, otherwise },
        };
        self.emit(inst);
    }

    /// Whether `node` combines two comparisons that exist only for this branch.
    fn is_short_circuit(&self, node: NodeId) -> bool {
        let graph = self.graph;
        let is_test = |node| {
            let (node, _) = self.strip_negation(node);
            matches!(graph.op(node), Op::Cmp(_) | Op::FCmp(_) | Op::And | Op::Or)
                && self.is_in_this_block(node)
        };
        matches!(graph.op(node), Op::And | Op::Or)
            && graph.use_count(node) == 1
            && self.is_in_this_block(node)
            && graph.inputs(node).iter().copied().all(is_test)
            && self.as_pair_comparison(node).is_none()
    }

    /// A block of its own for one more branch to `target`, so that no edge is critical.
    pub(super) fn edge(&mut self, target: Block) -> Block {
        let (from, to) =
            (&self.code.blocks[self.machine_block.index()], &self.code.blocks[target.index()]);
        let edge = self.new_block(from.frequency.min(to.frequency), to.cold);
        self.pending_edges.push((edge, target));
        edge
    }
}

fn value_phis(graph: &middle::Graph, block: BlockId) -> impl Iterator<Item = NodeId> {
    graph.phis(block).iter().copied().filter(|&phi| graph.ty(phi).is_value())
}

fn machine_handler(handler: middle::Handler) -> Handler {
    match handler {
        middle::Handler::Cleanup => Handler::Cleanup,
        middle::Handler::Catch => Handler::Catch,
        middle::Handler::Filter => Handler::Filter,
    }
}
