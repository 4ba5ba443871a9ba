//! The part of instruction selection that is the same for every target.
//!
//! Blocks are visited after their dominators, and nodes in their scheduled order. Every node emits
//! code for its own value, and is free to look through its inputs: to fold an address, or to
//! compare again instead of testing a boolean. Whatever that leaves unused is swept away by
//! [`MachineCode::remove_dead_code`], so no rule needs to know another's choice.
//!
//! ```text
//! p = Offset(a, 8)      add   v1, a, 8           dead
//! x = Load(p)           load  v2, [a + 8]
//! ```
//!
//! An integer narrower than its register has arbitrary bits above it, unless the instruction that
//! made it is known to clear them.
//!
//! The shared code selects parameters, calls, block moves, inline assembly and every terminator. It
//! builds them from what a target's selector implements:
//!
//! | Trait | Supplies |
//! |---|---|
//! | [`Select`] | values in registers |
//! | [`Patterns`] | the instructions of every other node |
//! | [`Branches`] | the tests of branches and switches |
//! | [`Arithmetic`](division::Arithmetic) | the steps of a division by a constant |
//! | [`Memory`], [`BlockMoves`] | plain loads and stores, and how much to do inline |
//! | [`Calls`] | callees, and what a [convention](crate::convention)'s data cannot say |

mod branch;
mod by_products;
mod calls;
pub mod carry;
pub mod division;
mod lookup_table;
mod memory;
pub mod patterns;
mod switch;
mod tail_call;
mod uses;
mod walk;
pub mod wide_load;

use std::ops::DerefMut;

use brine_middle::{BlockId, Graph, NodeId, Op, Schedule, SymbolId, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use branch::Branches;
pub use calls::{Bindings, Calls, Interface};
pub use memory::{Area, BlockLimits, BlockMoves, Memory, Piece, every_byte};
pub use uses::Uses;
pub use walk::{Patterns, select_function};

use crate::backend::{Options, Symbols, TlsModel};
use crate::convention::SignatureLayout;
use crate::frame_slots::SlotLayout;
use crate::isa::{Input, IsaInfo};
use crate::machine::{
    Block, Control, ControlOf, Entry, FunctionData, Instruction, MachineBlock, MachineCode, Reg,
    Role,
};

/// How a target's selector emits instructions and gets values into registers.
pub trait Select<'a>: DerefMut<Target = Selection<'a, Self::Inst>> + Sized {
    type Inst: Instruction;

    /// Appends an instruction to the current block, and notes the significant bits of its result.
    fn emit(&mut self, inst: Self::Inst);

    /// A virtual register that holds `node`. Constants are made anew, without touching the flags.
    fn reg(&mut self, node: NodeId) -> Reg;

    /// A general register that holds `value`, made without touching the flags.
    fn constant(&mut self, value: u64) -> Reg;

    /// The low `bits` of `reg`, with zeros above them.
    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg;

    /// The low `bytes` of a general register, in a vector register.
    fn move_to_vector(&mut self, bytes: u32, src: Reg) -> Reg;

    /// The low `bytes` of a vector register, in a general register.
    fn move_to_general(&mut self, bytes: u32, src: Reg) -> Reg;

    /// Emits the instruction that `make` builds around a fresh general register.
    fn compute(&mut self, make: impl FnOnce(Reg) -> Self::Inst) -> Reg {
        let dst = self.general();
        self.emit(make(dst));
        dst
    }

    fn emit_control(&mut self, control: ControlOf<Self::Inst>) {
        self.push(Entry::Inst(Self::Inst::from_control(control)));
    }

    /// The integer `node`, with zeros in the rest of its register.
    fn zero_extended(&mut self, node: NodeId) -> Reg {
        let reg = self.reg(node);
        self.clear_above(self.graph.ty(node).bits(), reg)
    }

    /// The low `bytes` of a register in a general or in a vector register, wherever they are now.
    fn in_class(&mut self, wants_general: bool, bytes: u32, src: Reg) -> Reg {
        match (src.is_general(), wants_general) {
            (true, false) => self.move_to_vector(bytes, src),
            (false, true) => self.move_to_general(bytes, src),
            _ => src,
        }
    }
}

/// The state of selection within one function.
pub struct Selection<'a, I> {
    pub graph: &'a Graph,
    pub schedule: &'a Schedule,
    pub slots: &'a SlotLayout,
    pub options: &'a Options,
    pub symbols: &'a dyn Symbols,
    isa: &'static IsaInfo,
    pub interface: Interface,
    pub code: MachineCode<I>,

    pub block: BlockId,
    pub machine_block: Block,
    /// The current node's position among those of its block.
    position: usize,
    /// The node that is being selected.
    pub current: NodeId,
    /// Changes at each merge and each write to memory. Within an epoch, a load can be repeated.
    epoch: u32,
    last_epoch: u32,

    uses: Vec<Uses>,
    nodes: Vec<NodeState>,
    results: FxHashMap<(NodeId, u32), Reg>,
    by_products: by_products::ByProducts,
    /// The blocks that the graph does not have, in the order in which they were begun.
    added_blocks: Vec<Block>,
    /// Blocks that are yet to be begun, each holding only a jump to the second.
    pending_edges: Vec<(Block, Block)>,
    pool: FxHashMap<SmallVec<[u8; 16]>, u32>,
    lookup_tables: FxHashMap<NodeId, u32>,
}

#[derive(Clone, Copy, Default)]
struct NodeState {
    reg: Option<Reg>,
    /// The epoch in which the node was selected.
    epoch: u32,
    /// For a phi, the most significant bits of the inputs seen so far.
    input_bits: u8,
    /// See [`Selection::keep_for_by_product`].
    has_by_product: bool,
}

impl<'a, I: Instruction> Selection<'a, I> {
    /// `layout` is that of the function's own signature.
    pub fn new(input: Input<'a>, layout: SignatureLayout) -> Self {
        let Input { graph, schedule, slots, options, symbols, isa } = input;
        let blocks = graph.blocks().map(|block| MachineBlock {
            entries: 0..0,
            frequency: schedule.frequencies.of(block),
            cold: schedule.frequencies.is_cold(block),
        });
        let code = MachineCode {
            entries: Vec::with_capacity(graph.node_count() * 3 / 2),
            blocks: blocks.collect(),
            layout: Vec::new(),
            is_measured: graph.function.heat.is_some_and(|_| !graph.function.cold)
                && !graph.function.opt_level.is_for_size(),
            significant_bits: Vec::new(),
            aliases: Vec::new(),
            values: Vec::new(),
            data: FunctionData::default(),
        };
        Selection {
            graph,
            schedule,
            slots,
            options,
            symbols,
            isa,
            interface: Interface::new(layout, tail_call::candidates(graph)),
            code,
            block: BlockId::ENTRY,
            machine_block: Block(0),
            position: 0,
            current: NodeId::NONE,
            epoch: 0,
            last_epoch: 0,
            uses: Uses::survey(graph),
            nodes: vec![NodeState::default(); graph.node_count()],
            results: FxHashMap::default(),
            by_products: Default::default(),
            added_blocks: Vec::new(),
            pending_edges: Vec::new(),
            pool: FxHashMap::default(),
            lookup_tables: FxHashMap::default(),
        }
    }

    pub fn uses(&self, node: NodeId) -> Uses {
        self.uses[node.index()]
    }

    pub fn tls_model(&self, symbol: SymbolId) -> TlsModel {
        self.options.tls_model(|| self.symbols.is_near(symbol))
    }

    /// Whether `node` is scheduled in the current block.
    pub fn is_in_this_block(&self, node: NodeId) -> bool {
        !self.graph.is_constant(node) && self.schedule.block(node) == self.block
    }

    /// Whether all that has been selected into `block` has run before the current position.
    pub fn is_dominated_by(&self, block: Block) -> bool {
        // A block that selection has added dominates none of the graph's.
        let is_own = block.index() < self.graph.block_count();
        block == self.machine_block || is_own && self.graph.dominates(BlockId(block.0), self.block)
    }

    /// The width of a node's type.
    pub fn bits(&self, node: NodeId) -> u32 {
        self.graph.ty(node).bits()
    }

    /// Whether `node` is an `op` that has no other use, so that looking through it removes it.
    pub fn is_sole(&self, node: NodeId, op: Op) -> bool {
        self.graph.op(node) == op && self.graph.use_count(node) == 1 && !self.is_hoisted(node)
    }

    /// Whether `node` was computed in a block that runs less often than the current one.
    pub fn is_hoisted(&self, node: NodeId) -> bool {
        let frequencies = &self.schedule.frequencies;
        !self.graph.is_constant(node)
            && frequencies.of(self.schedule.block(node)) * 1.5 < frequencies.of(self.block)
    }

    /// Whether the current block is better short than fast.
    pub fn is_for_size(&self) -> bool {
        let block = &self.code.blocks[self.machine_block.index()];
        self.graph.function.opt_level.is_for_size() || block.cold
    }

    /// Whether the current block runs often enough for the allocator to move its constants out.
    pub fn hoists_constants(&self) -> bool {
        self.schedule.frequencies.of(self.block) > crate::regalloc::MIN_HOISTING_GAIN
    }

    /// Whether `node` is a load with no other use, whose memory has not been written since.
    pub fn is_foldable_load(&self, node: NodeId) -> bool {
        self.graph.use_count(node) == 1 && self.is_current_load(node)
    }

    /// Whether `node` is a load whose memory has not been written since.
    pub fn is_current_load(&self, node: NodeId) -> bool {
        matches!(self.graph.op(node), Op::Load(_)) && self.nodes[node.index()].epoch == self.epoch
    }

    /// Whether `node` is a load that should fill its register with its sign, as its users prefer.
    pub fn is_loaded_signed(&self, node: NodeId) -> bool {
        let uses = self.uses(node);
        matches!(self.graph.op(node), Op::Load(_))
            && uses.is_sign_extended
            && !uses.is_zero_extended
    }

    /// Whether the current block ends with a branch on `node`.
    fn is_branch_condition(&self, node: NodeId) -> bool {
        let terminator = self.graph.terminator(self.block);
        matches!(self.graph.op(terminator), Op::If(_)) && self.graph.input(terminator, 0) == node
    }

    /// Says that no load so far may be repeated from here on.
    fn next_epoch(&mut self) {
        self.last_epoch += 1;
        self.epoch = self.last_epoch;
    }

    /// Records the register that holds a node's value.
    pub fn define(&mut self, node: NodeId, reg: Reg) {
        self.nodes[node.index()].reg = Some(reg);
    }

    /// The register of a node that has been selected.
    pub fn defined(&self, node: NodeId) -> Option<Reg> {
        self.nodes[node.index()].reg
    }

    /// Records the register that holds one Result of an effect.
    pub fn define_result(&mut self, effect: NodeId, position: u32, reg: Reg) {
        if self.uses(effect).has_result {
            self.results.insert((effect, position), reg);
        }
    }

    fn result(&self, effect: NodeId, position: u32) -> Reg {
        self.results[&(effect, position)]
    }

    /// A fresh general register.
    pub fn general(&mut self) -> Reg {
        Reg::virtual_general(self.next_register())
    }

    /// A fresh vector register of which `bytes`, a power of two, matter.
    pub fn vector(&mut self, bytes: u32) -> Reg {
        Reg::virtual_vector(self.next_register(), bytes)
    }

    /// A fresh register for a value of type `ty`.
    pub fn register_for(&mut self, ty: Type) -> Reg {
        if ty.is_int() {
            self.general()
        } else {
            self.vector(ty.bytes().next_power_of_two().max(4))
        }
    }

    fn next_register(&mut self) -> u32 {
        self.code.significant_bits.push(self.graph.function.word.bits() as u8);
        self.code.significant_bits.len() as u32 - 1
    }

    /// How many of the low bits of a virtual general register may be set.
    pub fn significant_bits(&self, reg: Reg) -> u32 {
        self.code.significant_bits[reg.index()].into()
    }

    /// Records that only the low `bits` of `reg` may be set.
    pub fn limit_bits(&mut self, reg: Reg, bits: u32) {
        let known = &mut self.code.significant_bits[reg.index()];
        *known = u32::from(*known).min(bits) as u8;
    }

    /// Appends to the current block.
    pub fn push(&mut self, entry: Entry<I>) {
        self.code.entries.push((entry, self.current));
        self.code.blocks[self.machine_block.index()].entries.end += 1;
    }

    /// Gives the next instruction one more operand.
    pub fn add_operand(&mut self, reg: Reg, role: Role) {
        self.push(Entry::Operand(reg, role));
    }

    /// The same value under a name of its own, so that it shares no register with an equal operand.
    pub(crate) fn separate(&mut self, reg: Reg) -> Reg {
        let copy = match reg.vector_bytes() {
            Some(bytes) => self.vector(bytes),
            None => self.general(),
        };
        self.add_operand(reg, Role::Read);
        self.add_operand(copy, Role::Overwrite(0));
        self.push(Entry::Inst(I::from_control(Control::Opaque)));
        copy
    }

    /// The offset in the read-only data of a copy of `bytes`, aligned to its size.
    pub fn pooled(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&offset) = self.pool.get(bytes) {
            return offset;
        }
        let offset = self.code.data.read_only.reserve(bytes.len(), bytes.len().next_power_of_two());
        self.code.data.read_only.bytes[offset as usize..].copy_from_slice(bytes);
        self.pool.insert(bytes.into(), offset);
        offset
    }
}

/// The number of bits up to the highest that is set.
pub fn bit_length(value: u64) -> u32 {
    64 - value.leading_zeros()
}
