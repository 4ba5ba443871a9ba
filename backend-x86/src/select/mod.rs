//! Instruction selection: a scheduled graph in, instructions over virtual registers out.
//!
//! The method is that of [`brine_backend_common::select`]. Here a node may also read an operand
//! straight from memory:
//!
//! ```text
//! x = Load(a)           mov   v1, [a]        dead
//! y = Add(b, x)         add   v2, b, [a]
//! ```
//!
//! An `I1` is 0 or 1 in the low byte.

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
mod values;

use std::ops::{Deref, DerefMut};

use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::machine::{Block, Entry};
use brine_backend_common::select::patterns::{as_pair_comparison, involves_vectors};
use brine_backend_common::select::{Select, Selection, select_blocks, tail_call};
use brine_middle::{Graph, NodeId, Op, Schedule};

pub use memory::vector_moves;

use crate::convention::Assignment;
use crate::features::{Feature, Features};
use crate::inst::{Inst, Size};
use crate::registers::{Reg, X86Reg};
use crate::{Error, MachineCode, Options, Result, Symbols, inline_asm, vector};

pub fn select(
    graph: &Graph,
    schedule: &Schedule,
    slots: &SlotLayout,
    options: &Options,
    symbols: &dyn Symbols,
) -> Result<MachineCode> {
    let mut selector = Selector {
        selection: Selection::new(graph, schedule),
        slots,
        options,
        symbols,
        features: Features::from(graph.function.features),
        interface: Assignment::of(&graph.function.signature)?,
        params: Vec::new(),
        preserved_vectors: Vec::new(),
        may_tail_call: tail_call::is_allowed(graph),
        failure: None,
    };
    select_blocks(&mut selector)?;
    selector.failure.map_or(Ok(selector.selection.code), Err)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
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
    /// An error from a place that cannot return one.
    failure: Option<Error>,
}

impl<'a> Deref for Selector<'a> {
    type Target = Selection<'a, Inst>;
    fn deref(&self) -> &Self::Target {
        &self.selection
    }
}

impl DerefMut for Selector<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.selection
    }
}

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    const EXCEPTION: Reg = Reg::RAX;

    fn entry_parameters(&mut self) {
        self.receive_parameters();
    }

    fn node(&mut self, node: NodeId) -> Result<()> {
        self.select_node(node)
    }

    fn terminator(&mut self, node: NodeId) -> Result<()> {
        self.leave_block(node)
    }

    fn branch(&mut self, condition: NodeId, to: [Block; 2]) {
        self.branch_on_boolean(condition, to);
    }

    fn find_tail_call(&self) -> Option<NodeId> {
        self.jumpable_call()
    }

    fn tail_call(&mut self, call: NodeId) -> Result<()> {
        self.jump_to_callee(call)
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        Selector::reg(self, node)
    }

    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        Selector::clear_above(self, Size::within(bits.div_ceil(8).into()), reg)
    }
}

impl Selector<'_> {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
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
            Or if as_pair_comparison(graph, node).is_some() => self.boolean(node),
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
            Op::Select if graph.ty(node).is_int() => self.select_integer(node),
            Op::Select => self.select_float(node),
            Bitcast => self.bitcast(node),
            _ => self.float_operation(node)?,
        })
    }

    /// The operand size of an integer node.
    pub fn size(&self, node: NodeId) -> Size {
        Size::within(self.graph.ty(node).bytes().into())
    }

    /// Appends an instruction to the current block.
    pub fn emit(&mut self, inst: Inst) {
        self.note_significant_bits(&inst);
        self.push(Entry::Inst(inst));
    }
}
