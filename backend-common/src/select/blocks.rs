//! The walk over the blocks, their phis and jumps, and the blocks that selection adds.

use brine_middle::{BlockId, Graph, NodeId, Op, Type};
use smallvec::SmallVec;

use super::branch::branch_on;
use super::switch::switch;
use super::{Dispatch, Select, Selection};
use crate::backend::Result;
use crate::machine::{Block, Entry, Instruction, MachineBlock, Reg, Role};

/// Selects the whole function, and lays its blocks out.
pub fn select_blocks<'a>(s: &mut impl Dispatch<'a>) -> Result<()> {
    let (graph, schedule) = (s.graph, s.schedule);
    let mut added = Vec::with_capacity(graph.block_count());
    for block in graph.blocks() {
        let first = s.added_blocks.len();
        select_block(s, block)?;
        while let Some((edge, target)) = s.pending_edges.pop() {
            s.begin(edge);
            s.push(Entry::Jump(target));
        }
        added.push(first..s.added_blocks.len());
    }
    let Selection { code, added_blocks, nodes, .. } = &mut **s;
    if !graph.bindings.is_empty() {
        code.values = nodes.iter().map(|node| node.reg).collect();
    }
    for &block in schedule.order() {
        code.layout.push(Block(block.0));
        code.layout.extend(&added_blocks[added[block.index()].clone()]);
    }
    Ok(())
}

fn select_block<'a>(s: &mut impl Dispatch<'a>, block: BlockId) -> Result<()> {
    let graph = s.graph;
    s.block = block;
    let branch = graph.inputs(graph.head(block)).first();
    match branch.filter(|&&branch| matches!(graph.op(branch), Op::If(_) | Op::Switch(_))) {
        Some(branch) => s.epoch = s.nodes[branch.index()].epoch,
        None => s.next_epoch(),
    }
    s.begin(Block(block.0));
    parameters(s);
    let (nodes, tail_call) = (s.schedule.nodes(block), s.find_tail_call());
    for (position, &node) in nodes.iter().enumerate() {
        s.position = position;
        s.current = node;
        if Some(node) == tail_call {
            return s.tail_call(node);
        }
        s.node(node)?;
        s.nodes[node.index()].epoch = s.epoch;
        if graph.ty(node) == Type::MEMORY && !graph.op(node).is_marker() {
            s.next_epoch();
        }
    }
    let terminator = graph.terminator(block);
    s.position = nodes.len();
    s.nodes[terminator.index()].epoch = s.epoch;
    s.current = terminator;
    match graph.op(terminator) {
        Op::Jump(edge) => jump(s, graph.successors(block)[0], edge as usize),
        Op::If(_) => {
            let to = [0, 1].map(|arm| Block(graph.successors(block)[arm].0));
            branch_on(s, graph.input(terminator, 0), to, 0);
        }
        Op::Switch(id) => switch(s, graph.input(terminator, 0), graph.switch(id)),
        _ => s.terminator(terminator)?,
    }
    Ok(())
}

/// Defines the values that exist when the current block starts.
fn parameters<'a, S: Select<'a>>(s: &mut S) {
    let (graph, block) = (s.graph, s.block);
    if block == BlockId::ENTRY {
        s.entry_parameters();
    }
    for phi in value_phis(graph, block) {
        let reg = s.register_for(graph.ty(phi));
        if reg.is_general() {
            let bits = s.phi_bits(phi);
            s.limit_bits(reg, bits);
        }
        s.add_operand(reg, Role::Write);
        s.define(phi, reg);
    }
    let is_exception = |node: &&NodeId| graph.op(**node) == Op::Exception;
    if matches!(graph.op(graph.head(block)), Op::Proj(1))
        && let Some(&exception) = s.schedule.nodes(block).iter().find(is_exception)
    {
        let reg = s.general();
        s.add_operand(reg, Role::WriteFixed(S::EXCEPTION));
        s.define(exception, reg);
    }
    s.push(Entry::Parameters);
}

fn jump<'a>(s: &mut impl Select<'a>, target: BlockId, edge: usize) {
    let graph = s.graph;
    let mut arguments = SmallVec::<[Reg; 8]>::new();
    for phi in value_phis(graph, target) {
        let mut argument = s.reg(graph.input(phi, edge));
        if argument.is_general() {
            let bits = s.significant_bits(argument);
            let state = &mut s.nodes[phi.index()];
            state.input_bits = state.input_bits.max(bits as u8);
            if state.reg.is_some_and(|promised| s.significant_bits(promised) < bits) {
                argument = s.clear_above(graph.ty(phi).bits(), argument);
            }
        }
        arguments.push(argument);
    }
    for argument in arguments {
        s.add_operand(argument, Role::Read);
    }
    s.push(Entry::Jump(Block(target.0)));
}

fn value_phis(graph: &Graph, block: BlockId) -> impl Iterator<Item = NodeId> {
    graph.phis(block).iter().copied().filter(|&phi| graph.ty(phi).is_value())
}

impl<I: Instruction> Selection<'_, I> {
    /// How many bits of a phi's register may be set. In a loop this is a promise, made when the
    /// values on the back edges look as if they will keep it, and enforced there.
    fn phi_bits(&self, phi: NodeId) -> u32 {
        let graph = self.graph;
        let seen = u32::from(self.nodes[phi.index()].input_bits);
        if !graph.is_loop_header(self.block) {
            return seen;
        }
        let ty = graph.ty(phi);
        let looks_clean = |&input: &NodeId| match graph.op(input) {
            Op::Const(_) | Op::Load(_) | Op::ZExt => true,
            Op::Trunc | Op::Result(_) | Op::Param(_) | Op::Undef => false,
            _ => ty == Type::I32,
        };
        let is_clean = seen <= ty.bits() && graph.inputs(phi)[1..].iter().all(looks_clean);
        if is_clean { ty.bits() } else { graph.function.word.bits() }
    }

    /// Makes `block` the one that code is appended to.
    pub fn begin(&mut self, block: Block) {
        let start = self.code.entries.len();
        self.code.blocks[block.index()].entries = start..start;
        self.machine_block = block;
        if block.index() >= self.graph.block_count() {
            self.added_blocks.push(block);
        }
    }

    /// A new block that runs for this share of the current one's runs, and is laid out after it.
    pub fn continuation(&mut self, share: f32) -> Block {
        let here = &self.code.blocks[self.machine_block.index()];
        self.new_block(here.frequency * share, here.cold)
    }

    /// A block of its own for one more branch to `target`, so that no edge is critical.
    pub fn edge(&mut self, target: Block) -> Block {
        let blocks = &self.code.blocks;
        let (from, to) = (&blocks[self.machine_block.index()], &blocks[target.index()]);
        let edge = self.new_block(from.frequency.min(to.frequency), to.cold);
        self.pending_edges.push((edge, target));
        edge
    }

    fn new_block(&mut self, frequency: f32, cold: bool) -> Block {
        self.code.blocks.push(MachineBlock { entries: 0..0, frequency, cold });
        Block(self.code.blocks.len() as u32 - 1)
    }
}
