//! Instruction selection: a scheduled graph in, instructions over virtual registers out.
//!
//! The method is that of [`brine_backend_common::select`]. There are no flags, so a branch compares
//! two whole registers, and much of the work is to spare extensions: see `extension`.

mod address;
mod atomic;
mod bits;
mod build;
mod call;
mod condition;
mod control;
mod extension;
mod float;
mod integer;
mod memory;
mod values;

use brine_backend_common::backend::CodeModel;
use brine_backend_common::deref_to_field;
use brine_backend_common::isa::Input;
use brine_backend_common::machine::Block;
use brine_backend_common::select::{Patterns, Select, Selection, select_function};
use brine_middle::{NodeId, Op};
use rustc_hash::FxHashMap;

use crate::assembly::RiscVDialect;
use crate::features::Feature;
use crate::inst::{Form, Inst};
use crate::registers::Reg;
use crate::target::Variant;
use crate::{Error, MachineCode, Result, convention, intrinsics};
use extension::Upper;
use values::Made;

pub fn select(input: Input, variant: Variant) -> Result<MachineCode> {
    let function = &input.graph.function;
    if input.options.code_model == CodeModel::Large && variant.is_64 {
        return Err(Error::unsupported("`-Ccode-model=large` on RISC-V"));
    }
    if function.hardening.marks_branch_targets || function.hardening.signs_return {
        return Err(Error::unsupported("branch protection on RISC-V"));
    }
    let mut selector = Selector {
        selection: Selection::new(input, convention::lay_out(&function.signature, variant)?),
        variant,
        word: function.word.bits(),
        signed_bits: Vec::new(),
        phi_inputs: FxHashMap::default(),
        made: FxHashMap::default(),
    };
    select_function(&mut selector)?;
    Ok(selector.selection.code)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
    variant: Variant,
    /// The bits of a general register.
    word: u32,
    /// [`Upper::signed`] of each virtual register. The list may end early.
    signed_bits: Vec<u8>,
    /// What holds of all the inputs so far of each phi.
    phi_inputs: FxHashMap<NodeId, Upper>,
    /// Where constants and extensions were last made, so that they can be used again.
    made: FxHashMap<Made, (Reg, Block)>,
}

deref_to_field!(Selector<'a>, selection: Selection<'a, Inst>);

impl Selector<'_> {
    fn has(&self, feature: Feature) -> bool {
        feature.is_in(self.graph.function.features)
    }

    /// Whether a constant costs nothing here, since it is made before the loop.
    fn hoists_constants(&self) -> bool {
        !self.is_for_size() && self.code.blocks[self.machine_block.index()].frequency > 1.5
    }

    fn intrinsic(&mut self, node: NodeId, id: u16) -> Result<Reg> {
        let (graph, opcode) = (self.graph, intrinsics::opcode(id));
        let (mut inputs, mut number) = (graph.inputs(node), Some(0));
        if let ([rest @ .., last], Form::Count | Form::ByteSelect) = (inputs, opcode.form()) {
            (inputs, number) = (rest, graph.as_const(*last));
        }
        let refusal = || Error::unsupported(format!("`{}` without a constant", opcode.name()));
        let inputs: Vec<Reg> = inputs.iter().map(|&input| self.reg(input)).collect();
        Ok(self.operate(opcode, &inputs, number.ok_or_else(refusal)? as i64))
    }
}

impl<'a> Patterns<'a> for Selector<'a> {
    type Dialect = RiscVDialect;

    fn effect(&mut self, node: NodeId) -> Result<()> {
        use Op::*;
        match self.graph.op(node) {
            Store(_) | VolatileStore(_) => self.store_node(node),
            VolatileLoad(_, ty) => self.volatile_load(node, ty),
            // It is a hint, and the base instruction set has none.
            Prefetch { .. } => {}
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
        let input = || graph.input(node, 0);
        Ok(match graph.op(node) {
            Vendor(id) => self.intrinsic(node, id)?,
            Load(_) => self.load_node(node),
            Bitcast => {
                let (ty, src) = (graph.ty(node), self.reg(input()));
                self.in_class(ty.is_int(), ty.bytes(), src)
            }
            Op::Select => self.select_node(node),
            ThreadLocal(symbol) => self.thread_local(symbol),
            Offset | Add => self.add(node),
            Sub => self.subtract(node),
            Mul => self.multiply(node),
            UMulHigh | SMulHigh => self.multiply_high(node),
            UDiv | SDiv | URem | SRem => self.divide(node),
            UMin | UMax | SMin | SMax => self.min_max(node),
            Abs => self.absolute(node),
            And | Or | Xor => self.logic(node),
            Shl | LShr | AShr => self.shift(node),
            RotateLeft => self.rotate(node),
            CountOnes | LeadingZeros | TrailingZeros => self.count_bits(node),
            SwapBytes => self.swap_bytes(node),
            Trunc => self.reg(input()),
            ZExt => self.extended(input(), false),
            SExt => self.extended(input(), true),
            Cmp(cond) => self.comparison(cond, graph.operands(node)),
            FCmp(_) => self.float_comparison(node),
            _ => self.float_operation(node)?,
        })
    }

    fn describe_phi(&mut self, phi: NodeId, reg: Reg) {
        self.note_phi(phi, reg);
    }

    fn phi_argument(&mut self, phi: NodeId, input: NodeId) -> Reg {
        self.phi_input(phi, input)
    }
}
