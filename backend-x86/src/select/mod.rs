//! Instruction selection: a scheduled graph in, instructions over virtual registers out.
//!
//! Blocks are visited after their dominators, and nodes in their scheduled order. Every node emits
//! code for its own value, and is free to look through its inputs: to fold an address, to read an
//! operand straight from memory, or to compare again instead of testing a boolean. Whatever that
//! leaves unused is swept away by [`crate::cleanup`], so no rule needs to know another's choice.
//!
//! ```text
//! p = Offset(a, 8)      lea   v1, [a + 8]        dead
//! x = Load(p)           mov   v2, [a + 8]        dead
//! y = Add(b, x)         add   v3, b, [a + 8]
//! ```
//!
//! An integer narrower than its register has arbitrary bits above it, unless the instruction that
//! made it is known to clear them. An `I1` is 0 or 1 in the low byte.

mod address;
mod atomic;
mod bits;
mod build;
mod call;
mod condition;
mod control;
mod divide;
mod float;
mod integer;
mod memory;
mod switch;
mod twins;
mod values;
mod wide_loads;

use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::mir::Block;
use brine_middle::{BlockId, Graph, LocationId, NodeId, Op, Schedule, Type};
use rustc_hash::FxHashMap;

pub use memory::vector_moves;

use crate::convention::Assignment;
use crate::features::{Feature, Features};
use crate::inst::{Inst, Size};
use crate::machine::{MachineBlock, MachineCode};
use crate::registers::Reg;
use crate::{Error, Options, Result, Symbols, inline_asm, vector};

pub fn select(
    graph: &Graph,
    schedule: &Schedule,
    slots: &SlotLayout,
    options: &Options,
    symbols: &dyn Symbols,
) -> Result<MachineCode> {
    let mut selector = Selector::new(graph, schedule, slots, options, symbols)?;
    let mut added_blocks = Vec::with_capacity(graph.block_count());
    for block in graph.blocks() {
        let first = selector.added_blocks.len();
        selector.select_block(block)?;
        added_blocks.push(first..selector.added_blocks.len());
    }
    let mut code = selector.code;
    for &block in schedule.order() {
        code.layout.push(Block(block.0));
        code.layout.extend(&selector.added_blocks[added_blocks[block.index()].clone()]);
    }
    selector.failure.map_or(Ok(code), Err)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    pub graph: &'a Graph,
    schedule: &'a Schedule,
    slots: &'a SlotLayout,
    options: &'a Options,
    symbols: &'a dyn Symbols,
    features: Features,
    /// Where the function's own parameters and results are.
    interface: Assignment,
    /// The register of each parameter that arrives in one.
    params: Vec<Option<Reg>>,
    /// The caller's values that are carried from the entry to each return, with their registers.
    preserved_vectors: Vec<(Reg, Reg)>,
    may_tail_call: bool,

    code: MachineCode,
    /// The blocks that the graph does not have, in the order in which they were begun.
    added_blocks: Vec<Block>,
    /// Blocks that are yet to be begun, each holding only a jump to the second.
    pending_edges: Vec<(Block, Block)>,
    pool: FxHashMap<smallvec::SmallVec<[u8; 16]>, u32>,
    /// An error from a place that cannot return one.
    failure: Option<Error>,

    nodes: Vec<NodeState>,
    results: FxHashMap<(NodeId, u32), Reg>,
    by_products: FxHashMap<twins::Computation, (Reg, BlockId)>,

    block: BlockId,
    machine_block: Block,
    /// The current node's position among those of its block.
    position: usize,
    location: LocationId,
    /// Changes at each merge and each write to memory. Within an epoch, a load can be repeated.
    epoch: u32,
    last_epoch: u32,
}

#[derive(Clone, Copy)]
struct NodeState {
    reg: Option<Reg>,
    /// The epoch in which the node was selected.
    epoch: u32,
    /// For a phi, the most significant bits of the inputs seen so far.
    input_bits: u8,
    /// It is an input of a phi, other than the first value of a loop.
    feeds_phi: bool,
    has_result: bool,
    /// Whether it is the input of an SExt, and of a ZExt.
    is_sign_extended: bool,
    is_zero_extended: bool,
    /// For a call, all that is asked of its result is whether it is zero.
    is_only_tested: bool,
}

impl<'a> Selector<'a> {
    fn new(
        graph: &'a Graph,
        schedule: &'a Schedule,
        slots: &'a SlotLayout,
        options: &'a Options,
        symbols: &'a dyn Symbols,
    ) -> Result<Selector<'a>> {
        let features = Features::from(graph.function.features);
        let blocks = graph.blocks().map(|block| MachineBlock {
            insts: 0..0,
            frequency: schedule.frequencies.of(block),
            cold: schedule.frequencies.is_cold(block),
        });
        let code = MachineCode {
            insts: Vec::with_capacity(graph.node_count() * 3 / 2),
            blocks: blocks.collect(),
            ..MachineCode::default()
        };
        Ok(Selector {
            graph,
            schedule,
            slots,
            options,
            symbols,
            features,
            interface: Assignment::of(&graph.function.signature)?,
            params: Vec::new(),
            preserved_vectors: Vec::new(),
            may_tail_call: call::may_tail_call(graph),
            code,
            added_blocks: Vec::new(),
            pending_edges: Vec::new(),
            pool: FxHashMap::default(),
            failure: None,
            nodes: survey_uses(graph),
            results: FxHashMap::default(),
            by_products: FxHashMap::default(),
            block: BlockId::ENTRY,
            machine_block: Block(0),
            position: 0,
            location: LocationId::NONE,
            epoch: 0,
            last_epoch: 0,
        })
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    fn select_block(&mut self, block: BlockId) -> Result<()> {
        let graph = self.graph;
        self.block = block;
        let branch = graph.inputs(graph.head(block)).first();
        match branch.filter(|&&branch| matches!(graph.op(branch), Op::If(_) | Op::Switch(_))) {
            Some(branch) => self.epoch = self.nodes[branch.index()].epoch,
            None => self.next_epoch(),
        }
        self.begin(Block(block.0));
        self.block_parameters();
        let nodes = self.schedule.nodes(block);
        let tail_call = self.find_tail_call();
        for (position, &node) in nodes.iter().enumerate() {
            self.position = position;
            self.location = graph.location(node);
            if Some(node) == tail_call {
                return self.tail_call(node);
            }
            self.select_node(node)?;
            self.nodes[node.index()].epoch = self.epoch;
            if graph.ty(node) == Type::MEMORY && !graph.op(node).is_marker() {
                self.next_epoch();
            }
        }
        self.position = nodes.len();
        self.nodes[graph.terminator(block).index()].epoch = self.epoch;
        self.location = graph.location(graph.terminator(block));
        self.terminator(graph.terminator(block))
    }

    fn next_epoch(&mut self) {
        self.last_epoch += 1;
        self.epoch = self.last_epoch;
    }

    fn select_node(&mut self, node: NodeId) -> crate::Result<()> {
        use Op::*;
        let graph = self.graph;
        let op = graph.op(node);
        match op {
            EntryMemory | Exception | Phi | SlotBegin(_) | SlotEnd(_) | InRange | Assume(_) => {}
            Param(position) => self.param(node, position as usize),
            Result(position) => {
                let reg = self.result(graph.input(node, 0), position);
                self.define(node, reg);
            }
            Call(_) => self.call(node)?,
            Asm(_) => inline_asm::select(self, node)?,
            _ if involves_vectors(graph, node) => vector::select(self, node)?,
            Store(_) | VolatileStore(_) => self.store_node(node),
            VolatileLoad(_, ty) => self.volatile_load(node, ty),
            Copy(_) | Move(_) => self.copy_node(node),
            Fill(_) => self.fill_node(node),
            Prefetch { locality, .. } => self.prefetch(node, locality),
            AtomicLoad(..) | AtomicStore(_) | AtomicUpdate(..) | CompareExchange { .. } => {
                self.atomic(node)?;
            }
            Fence { ordering, compiler_only } => self.fence(ordering, compiler_only),
            // The commonest node whose value nobody will ask for.
            Cmp(_) if graph.use_count(node) == 1 && self.is_branch_condition(node) => {}
            _ => {
                let reg = self.value(node)?;
                self.define(node, reg);
            }
        }
        Ok(())
    }

    /// Emits the code of a scalar node that has a value.
    fn value(&mut self, node: NodeId) -> Result<Reg> {
        use Op::*;
        let graph = self.graph;
        if let Some(reg) = self.by_product(node) {
            return Ok(reg);
        }
        Ok(match graph.op(node) {
            Load(_) => {
                let address = self.address(graph.input(node, 1));
                if self.is_loaded_signed(node) {
                    let (from, to, src) = (self.size(node), Size::B64, address.into());
                    return Ok(self.compute(|dst| Inst::SignExtend { from, to, dst, src }));
                }
                self.load(graph.ty(node), address)
            }
            ThreadLocal(symbol) => self.thread_local(symbol),
            Offset | Add => self.add(node),
            Sub => self.subtract(node),
            Mul => self.multiply(node),
            UMulHigh | SMulHigh => self.multiply_high(node),
            UDiv | SDiv | URem | SRem => self.divide(node),
            Or if self.as_pair_comparison(node).is_some() => self.boolean(node),
            Or => self.wide_load(node).unwrap_or_else(|| self.logic(node)),
            And | Xor => self.logic(node),
            Shl | LShr | AShr => self.shift_node(node),
            RotateLeft => self.rotate(node),
            FunnelLeft | FunnelRight => self.funnel(node),
            CountOnes => self.count_ones(node),
            LeadingZeros => self.leading_zeros(node),
            TrailingZeros => self.trailing_zeros(node),
            SwapBytes => self.swap_bytes(node),
            UMin | UMax | SMin | SMax => self.min_max(node),
            Abs => self.absolute(node),
            Trunc => self.truncate(node),
            ZExt => self.zero_extend_node(node),
            SExt => self.sign_extended(graph.input(node, 0), self.size(node).widened()),
            Cmp(_) | Overflows(_) | FCmp(_) => self.boolean(node),
            Select if graph.ty(node).is_int() => self.select_integer(node),
            Select => self.select_float(node),
            Bitcast => self.bitcast(node),
            _ => self.float_operation(node)?,
        })
    }

    /// Whether `node` is scheduled in the current block.
    pub fn is_in_this_block(&self, node: NodeId) -> bool {
        !self.graph.is_constant(node) && self.schedule.block(node) == self.block
    }

    /// The operand size of an integer node.
    pub fn size(&self, node: NodeId) -> Size {
        Size::within(self.graph.ty(node).bytes().into())
    }

    /// Records the register that holds a node's value.
    pub fn define(&mut self, node: NodeId, reg: Reg) {
        self.nodes[node.index()].reg = Some(reg);
    }

    /// Records the register that holds one Result of an effect.
    pub fn define_result(&mut self, effect: NodeId, position: u32, reg: Reg) {
        if self.nodes[effect.index()].has_result {
            self.results.insert((effect, position), reg);
        }
    }

    /// Appends an instruction to the current block.
    pub fn emit(&mut self, inst: Inst) {
        self.note_significant_bits(&inst);
        self.code.insts.push((Some(inst), self.location));
        self.code.blocks[self.machine_block.index()].insts.end += 1;
    }

    /// A block that the graph does not have. It will be laid out after the current one.
    fn new_block(&mut self, frequency: f32, cold: bool) -> Block {
        self.code.blocks.push(MachineBlock { insts: 0..0, frequency, cold });
        Block(self.code.blocks.len() as u32 - 1)
    }

    fn begin(&mut self, block: Block) {
        let start = self.code.insts.len();
        self.code.blocks[block.index()].insts = start..start;
        self.machine_block = block;
        if block.index() >= self.graph.block_count() {
            self.added_blocks.push(block);
        }
    }
}

fn involves_vectors(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Vendor(_) | Op::VendorEffect(_) => true,
        Op::VolatileLoad(_, ty) => ty.is_vector(),
        _ => {
            let is_vector = |&node: &NodeId| graph.ty(node).is_vector();
            is_vector(&node) || graph.inputs(node).iter().any(is_vector)
        }
    }
}

/// Finds the few facts about nodes' users that selection needs before it reaches those.
fn survey_uses(graph: &Graph) -> Vec<NodeState> {
    let blank = NodeState {
        reg: None,
        epoch: 0,
        input_bits: 0,
        feeds_phi: false,
        has_result: false,
        is_sign_extended: false,
        is_zero_extended: false,
        is_only_tested: false,
    };
    let mut states = vec![blank; graph.node_count()];
    for node in graph.nodes() {
        match graph.op(node) {
            Op::Result(_) => states[graph.input(node, 0).index()].has_result = true,
            Op::SExt => states[graph.input(node, 0).index()].is_sign_extended = true,
            Op::ZExt => states[graph.input(node, 0).index()].is_zero_extended = true,
            Op::Phi => {
                let entries = usize::from(graph.is_loop_header(graph.block(node)));
                for input in &graph.inputs(node)[entries..] {
                    states[input.index()].feeds_phi = true;
                }
            }
            Op::Cmp(cond) if cond.is_equality() => {
                let (value, zero) = graph.operands(node);
                if graph.op(value) == Op::Result(0)
                    && graph.use_count(value) == 1
                    && graph.as_const(zero) == Some(0)
                {
                    states[graph.input(value, 0).index()].is_only_tested = true;
                }
            }
            _ => {}
        }
    }
    states
}
