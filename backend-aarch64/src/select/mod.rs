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

use brine_backend_common::deref_to_field;
use brine_backend_common::isa::Input;
use brine_backend_common::select::patterns::{as_pair_comparison, involves_vectors};
use brine_backend_common::select::{Patterns, Select, Selection, select_function};
use brine_middle::{NodeId, Op};
use brine_platform::Abi;

use crate::features::Feature;
use crate::inst::{Inst, Size};
use crate::registers::Reg;
use crate::{AArch64, Error, MachineCode, Result, convention, vector};

pub fn select(input: Input, abi: Abi) -> Result<MachineCode> {
    let graph = input.graph;
    let mut selector = Selector {
        selection: Selection::new(input, convention::lay_out(&graph.function.signature, abi)?),
        abi,
        keeps_floats: graph.nodes().all(|n| graph.ty(n).bytes() <= 8 && !graph.ty(n).is_vector()),
    };
    select_function(&mut selector)?;
    Ok(selector.selection.code)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
    abi: Abi,
    /// A callee keeps only the low halves of some vector registers. That is enough for a function
    /// whose values are all that small.
    keeps_floats: bool,
}

deref_to_field!(Selector<'a>, selection: Selection<'a, Inst>);

impl Selector<'_> {
    pub fn has(&self, feature: Feature) -> bool {
        feature.is_in(self.graph.function.features)
    }

    /// The size of the operations on an integer node.
    fn size(&self, node: NodeId) -> Size {
        Size::holding(self.bits(node))
    }
}

impl<'a> Patterns<'a> for Selector<'a> {
    type Dialect = AArch64;

    fn effect(&mut self, node: NodeId) -> Result<()> {
        use Op::*;
        match self.graph.op(node) {
            VendorEffect(_) => _ = vector::select(self, node)?,
            Store(align) | VolatileStore(align) => self.store_node(node, align),
            VolatileLoad(align, ty) => self.volatile_load(node, ty, align),
            Prefetch { write, locality } => {
                self.prefetch(self.graph.input(node, 1), write, locality)
            }
            AtomicLoad(..) | AtomicStore(_) | AtomicUpdate(..) | CompareExchange { .. } => {
                self.atomic(node)?;
            }
            Fence { ordering, compiler_only } => self.fence(ordering, compiler_only),
            op => return Err(Error::unsupported(format!("the operation {op:?}"))),
        }
        Ok(())
    }

    fn value(&mut self, node: NodeId) -> Result<Reg> {
        use Op::*;
        let graph = self.graph;
        Ok(match graph.op(node) {
            Vendor(_) => {
                let (ty, result) = (graph.ty(node), vector::select(self, node)?);
                self.in_class(ty.is_int(), ty.bytes(), result)
            }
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
