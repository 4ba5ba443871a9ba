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
mod blocks;
mod build;
mod call;
mod condition;
mod control;
mod divide;
mod float;
mod integer;
mod memory;
mod values;

use brine_backend_common::deref_to_field;
use brine_backend_common::isa::Input;
use brine_backend_common::select::patterns::{as_pair_comparison, involves_vectors};
use brine_backend_common::select::{Memory, Patterns, Select, Selection, select_function};
use brine_middle::{NodeId, Op};

pub use memory::vector_moves;

use crate::features::{Feature, Features};
use crate::inst::{Inst, Size};
use crate::registers::Reg;
use crate::{Error, MachineCode, Result, X86, convention, vector};

pub fn select(input: Input) -> Result<MachineCode> {
    let function = &input.graph.function;
    let mut selection = Selection::new(input, convention::lay_out(&function.signature)?);
    let (preserved, bytes) = convention::preserved_vectors(function)?;
    for fixed in preserved {
        let value = selection.vector(bytes);
        selection.interface.carry(value, fixed);
    }
    let mut selector = Selector { selection, features: function.features.into(), failure: None };
    select_function(&mut selector)?;
    selector.failure.map_or(Ok(selector.selection.code), Err)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
    features: Features,
    /// An error from a place that cannot return one.
    failure: Option<Error>,
}

deref_to_field!(Selector<'a>, selection: Selection<'a, Inst>);

impl<'a> Patterns<'a> for Selector<'a> {
    type Dialect = X86;

    fn effect(&mut self, node: NodeId) -> crate::Result<()> {
        use Op::*;
        match self.graph.op(node) {
            _ if involves_vectors(self.graph, node) => _ = vector::select(self, node)?,
            Store(_) | VolatileStore(_) => self.store_node(node),
            VolatileLoad(_, ty) => self.volatile_load(node, ty),
            Prefetch { locality, .. } => self.prefetch(node, locality),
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
            _ if involves_vectors(graph, node) => {
                vector::select(self, node)?.expect("it has a value")
            }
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
}

impl Selector<'_> {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// The operand size of an integer node.
    pub fn size(&self, node: NodeId) -> Size {
        Size::within(self.graph.ty(node).bytes().into())
    }
}
