//! The walk over the blocks and their nodes, the phis and jumps, and the blocks that selection adds.

use brine_middle::{BlockId, Graph, Helper, NodeId, Op, Type};
use smallvec::SmallVec;

use super::branch::branch_on;
use super::switch::switch;
use super::{Branches, Calls, Selection, calls, memory};
use crate::assembly::{self, Dialect};
use crate::backend::Result;
use crate::machine::{Block, Control, Entry, Instruction, MachineBlock, Reg, Role, Unwind};

/// A target's selector, with its patterns for the nodes that the shared code leaves to it.
pub trait Patterns<'a>: Calls<'a> + Branches<'a> {
    type Dialect: Dialect;

    /// Emits the code of a node that has a value, and returns its register.
    fn value(&mut self, node: NodeId) -> Result<Reg>;

    /// Emits the code of a node that has none, and defines its results.
    fn effect(&mut self, node: NodeId) -> Result<()>;

    /// Notes what holds of the bits above the value in `reg`, the fresh register of an integer phi.
    fn describe_phi(&mut self, phi: NodeId, reg: Reg) {
        let bits = self.phi_bits(phi);
        self.limit_bits(reg, bits);
    }

    /// The register that gives an integer phi this input. On a back edge the phi has been described
    /// already, and the register must bear that out.
    fn phi_argument(&mut self, phi: NodeId, input: NodeId) -> Reg {
        let argument = self.reg(input);
        let bits = self.significant_bits(argument);
        let state = &mut self.nodes[phi.index()];
        state.input_bits = state.input_bits.max(bits as u8);
        match state.reg.is_some_and(|promised| self.significant_bits(promised) < bits) {
            true => self.clear_above(self.graph.ty(phi).bits(), argument),
            false => argument,
        }
    }
}

/// Selects the whole function, and lays its blocks out.
pub fn select_function<'a>(s: &mut impl Patterns<'a>) -> Result<()> {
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

fn select_block<'a>(s: &mut impl Patterns<'a>, block: BlockId) -> Result<()> {
    let graph = s.graph;
    s.block = block;
    let branch = graph.inputs(graph.head(block)).first();
    match branch.filter(|&&branch| matches!(graph.op(branch), Op::If(_) | Op::Switch(_))) {
        Some(branch) => s.epoch = s.nodes[branch.index()].epoch,
        None => s.next_epoch(),
    }
    s.begin(Block(block.0));
    parameters(s);
    let (nodes, tail_call) = (s.schedule.nodes(block), calls::find_tail_call(s));
    for (position, &node) in nodes.iter().enumerate() {
        s.position = position;
        s.current = node;
        if Some(node) == tail_call {
            return calls::tail_call(s, node);
        }
        select_node(s, node)?;
        s.nodes[node.index()].epoch = s.epoch;
        if graph.ty(node) == Type::MEMORY && !graph.op(node).is_marker() {
            s.next_epoch();
        }
    }
    let terminator = graph.terminator(block);
    s.position = nodes.len();
    s.nodes[terminator.index()].epoch = s.epoch;
    s.current = terminator;
    select_terminator(s, terminator)
}

fn select_node<'a, S: Patterns<'a>>(s: &mut S, node: NodeId) -> Result<()> {
    let graph = s.graph;
    let reg = match graph.op(node) {
        Op::EntryMemory | Op::Exception | Op::Phi => return Ok(()),
        op if op.is_marker() || op.is_hint() => return Ok(()),
        // The commonest node whose value nobody will ask for.
        Op::Cmp(_) if graph.use_count(node) == 1 && s.is_branch_condition(node) => return Ok(()),
        Op::Call(_) => return calls::call(s, node, None),
        Op::Asm(_) => return assembly::select::<S::Dialect>(s, node),
        Op::Copy(align) | Op::Move(align) => {
            memory::copy(s, node, align);
            return Ok(());
        }
        Op::Fill(align) => {
            memory::fill(s, node, align);
            return Ok(());
        }
        Op::Param(position) => calls::param(s, position as usize),
        Op::Result(position) => calls::result(s, graph.input(node, 0), position),
        _ if !graph.ty(node).is_value() => return s.effect(node),
        _ => s.by_product(node).map_or_else(|| s.value(node), Ok)?,
    };
    s.define(node, reg);
    Ok(())
}

fn select_terminator<'a, S: Patterns<'a>>(s: &mut S, node: NodeId) -> Result<()> {
    let (graph, successors) = (s.graph, s.graph.successors(s.block));
    let arms = || [0, 1].map(|arm| Block(successors[arm].0));
    match graph.op(node) {
        Op::Jump(edge) => jump(s, successors[0], edge as usize),
        Op::If(_) => branch_on(s, graph.input(node, 0), arms(), 0),
        Op::Switch(id) => switch(s, graph.input(node, 0), graph.switch(id)),
        Op::Invoke(_, handler) => {
            let [normal, pad] = arms();
            calls::call(s, node, Some(Unwind { normal, pad, handler }))?;
        }
        Op::AsmGoto(_) => assembly::select::<S::Dialect>(s, node)?,
        Op::Return => calls::return_node(s, node),
        Op::Resume => {
            let exception = s.reg(graph.input(node, 1));
            s.call_helper(Helper::UnwindResume, &[exception]);
            s.emit_control(Control::Unreachable);
        }
        Op::Trap => s.emit_control(Control::Trap),
        Op::Unreachable => s.emit_control(Control::Unreachable),
        op => unreachable!("{op:?} ends no block"),
    }
    Ok(())
}

/// Defines the values that exist when the current block starts.
fn parameters<'a>(s: &mut impl Patterns<'a>) {
    let (graph, block) = (s.graph, s.block);
    if block == BlockId::ENTRY {
        calls::receive_parameters(s);
    }
    for phi in value_phis(graph, block) {
        let reg = s.register_for(graph.ty(phi));
        if reg.is_general() {
            s.describe_phi(phi, reg);
        }
        s.add_operand(reg, Role::Write);
        s.define(phi, reg);
    }
    let is_exception = |node: &&NodeId| graph.op(**node) == Op::Exception;
    if matches!(graph.op(graph.head(block)), Op::Proj(1))
        && let Some(&exception) = s.schedule.nodes(block).iter().find(is_exception)
    {
        let (reg, fixed) = (s.general(), s.isa.exception);
        s.add_operand(reg, Role::WriteFixed(fixed));
        s.define(exception, reg);
    }
    s.push(Entry::Parameters);
}

fn jump<'a>(s: &mut impl Patterns<'a>, target: BlockId, edge: usize) {
    let graph = s.graph;
    let mut arguments = SmallVec::<[Reg; 8]>::new();
    for phi in value_phis(graph, target) {
        let (input, is_int) = (graph.input(phi, edge), graph.ty(phi).is_int());
        arguments.push(if is_int { s.phi_argument(phi, input) } else { s.reg(input) });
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
        let is_narrowed = |&node: &NodeId| {
            matches!(graph.op(node), Op::Const(_) | Op::Load(_) | Op::ZExt | Op::LShr)
        };
        let looks_clean = |input: &NodeId| match graph.op(*input) {
            Op::Trunc | Op::Result(_) | Op::Param(_) | Op::Undef => false,
            _ if ty == Type::I32 => true,
            // The step of a CRC.
            Op::Xor | Op::Or => graph.inputs(*input).iter().all(is_narrowed),
            _ => is_narrowed(input),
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
