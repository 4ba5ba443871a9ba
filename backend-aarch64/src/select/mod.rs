//! Instruction selection: a scheduled graph in, instructions over virtual registers out.
//!
//! The method is that of [`brine_backend_common::select`]. Here a node may also absorb a shift or
//! an extension of its input:
//!
//! ```text
//! s = Shl(i, 3)         lsl  v1, i, #3           dead
//! p = Add(a, s)         add  v2, a, i, lsl #3
//! ```
//!
//! An `I1` is like any narrow integer: only its lowest bit counts.

mod address;
mod assembly;
mod atomic;
mod bits;
mod blocks;
mod build;
mod call;
mod condition;
mod control;
mod float;
mod integer;
mod memory;
mod values;

pub(crate) use float::may_signal;

use std::ops::{Deref, DerefMut};

use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::machine::Block;
use brine_backend_common::select::patterns::{as_pair_comparison, involves_vectors};
use brine_backend_common::select::{Select, Selection, select_blocks, tail_call};
use brine_middle::{Graph, NodeId, Op, Schedule};
use brine_platform::Abi;

use crate::convention::Assignment;
use crate::features::Feature;
use crate::inst::{Inst, Size};
use crate::registers::Reg;
use crate::{MachineCode, Options, Result, Symbols, vector};

pub fn select(
    graph: &Graph,
    schedule: &Schedule,
    slots: &SlotLayout,
    options: &Options,
    symbols: &dyn Symbols,
    abi: Abi,
) -> Result<MachineCode> {
    let mut selector = Selector {
        selection: Selection::new(graph, schedule),
        slots,
        options,
        symbols,
        abi,
        interface: Assignment::of(&graph.function.signature, abi)?,
        params: Vec::new(),
        may_tail_call: tail_call::is_allowed(graph),
        keeps_floats: graph.nodes().all(|n| graph.ty(n).bytes() <= 8 && !graph.ty(n).is_vector()),
    };
    select_blocks(&mut selector)?;
    Ok(selector.selection.code)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
    slots: &'a SlotLayout,
    options: &'a Options,
    symbols: &'a dyn Symbols,
    abi: Abi,
    /// Where the function's own parameters and results are.
    interface: Assignment,
    /// The register of each parameter that arrives in one.
    params: Vec<Option<Reg>>,
    may_tail_call: bool,
    /// See [`Call::keeps_floats`](crate::inst::Call::keeps_floats).
    keeps_floats: bool,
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

    const EXCEPTION: Reg = Reg::general(0);

    fn entry_parameters(&mut self) {
        self.receive_parameters();
    }

    fn node(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        match graph.op(node) {
            Op::EntryMemory | Op::Exception | Op::Phi => {}
            op if op.is_marker() || op.is_hint() => {}
            Op::Param(position) => self.param(node, position as usize),
            Op::Result(position) => {
                let reg = self.result(graph.input(node, 0), position);
                self.define(node, reg);
            }
            Op::Call(_) => self.call(node)?,
            Op::Asm(_) => self.inline_assembly(node)?,
            Op::Vendor(_) | Op::VendorEffect(_) => vector::select(self, node)?,
            Op::Store(align) | Op::VolatileStore(align) => self.store_node(node, align),
            Op::VolatileLoad(align, ty) => self.volatile_load(node, ty, align),
            Op::Copy(align) | Op::Move(align) => self.copy_node(node, align),
            Op::Fill(align) => self.fill_node(node, align),
            Op::Prefetch { write, locality } => {
                self.prefetch(graph.input(node, 1), write, locality)
            }
            Op::AtomicLoad(..)
            | Op::AtomicStore(_)
            | Op::AtomicUpdate(..)
            | Op::CompareExchange { .. } => self.atomic(node)?,
            Op::Fence { ordering, compiler_only } => self.fence(ordering, compiler_only),
            // The commonest node whose value nobody will ask for.
            Op::Cmp(_) if graph.use_count(node) == 1 && self.is_branch_condition(node) => {}
            _ => {
                let reg = self.by_product(node).map_or_else(|| self.value(node), Ok)?;
                self.define(node, reg);
            }
        }
        Ok(())
    }

    fn terminator(&mut self, node: NodeId) -> Result<()> {
        self.leave_block(node)
    }

    fn branch(&mut self, condition: NodeId, [taken, otherwise]: [Block; 2]) {
        let test = self.test(condition);
        self.emit(Inst::Branch { test, taken, otherwise });
    }

    fn find_tail_call(&self) -> Option<NodeId> {
        self.jumpable_call()
    }

    fn tail_call(&mut self, call: NodeId) -> Result<()> {
        self.jump_to_callee(call)
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        self.register_of(node)
    }

    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        if self.bits_of(reg) <= bits { reg } else { self.extract(false, reg, 0, bits) }
    }
}

impl Selector<'_> {
    pub fn has(&self, feature: Feature) -> bool {
        feature.is_in(self.graph.function.features)
    }

    /// The size of the operations on an integer node.
    fn size(&self, node: NodeId) -> Size {
        Size::holding(self.bits(node))
    }

    fn bits(&self, node: NodeId) -> u32 {
        self.graph.ty(node).bits()
    }

    /// Emits the code of a node that has a value.
    fn value(&mut self, node: NodeId) -> Result<Reg> {
        use Op::*;
        let graph = self.graph;
        Ok(match graph.op(node) {
            Load(align) => self.load_node(node, align),
            Bitcast => self.bitcast(node),
            Op::Select if graph.ty(node).is_int() => self.select_integer(node),
            Op::Select => self.select_float(node),
            op if involves_vectors(graph, node) => panic!("{op:?} on vectors was not lowered"),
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
            RotateLeft | FunnelLeft | FunnelRight => self.funnel(node),
            CountOnes => self.count_ones(node),
            LeadingZeros | TrailingZeros => self.count_zeros(node),
            SwapBytes => {
                let x = self.reg(graph.input(node, 0));
                self.swap_bytes(graph.ty(node).bytes(), x)
            }
            UMin | UMax | SMin | SMax => self.min_max(node),
            Abs => self.absolute(node),
            Trunc => self.reg(graph.input(node, 0)),
            ZExt => self.zero_extended(graph.input(node, 0)),
            SExt => self.sign_extended(graph.input(node, 0), self.size(node)),
            Cmp(_) | Overflows(_) | FCmp(_) => self.boolean(node),
            _ => self.float_operation(node)?,
        })
    }
}
