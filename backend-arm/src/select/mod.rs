//! Instruction selection: a scheduled graph in, instructions over virtual registers out.
//!
//! The method is that of [`brine_backend_common::select`]. One selector serves both instruction sets:
//! the shorthands in `build` know which operands each has, and put the others into registers.
//!
//! Nearly every instruction of Thumb-1 sets the flags. So whatever reads them has all its inputs in
//! registers before it asks for the comparison.

mod address;
mod atomic;
mod bits;
mod build;
mod call;
mod condition;
mod control;
mod float;
mod integer;
mod memory;
mod values;

use brine_backend_common::deref_to_field;
use brine_backend_common::isa::Input;
use brine_backend_common::machine::Block;
use brine_backend_common::select::{Patterns, Select, Selection, select_function};
use brine_middle::{NodeId, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::features::Feature;
use crate::inst::opcodes::PLD;
use crate::inst::{Inst, Place};
use crate::registers::{Reg, has_doubles};
use crate::{Arm, Error, MachineCode, Result, convention, intrinsics};
use address::FarFields;
use values::Made;

pub fn select(input: Input, is_bare_metal: bool) -> Result<MachineCode> {
    let function = &input.graph.function;
    if function.hardening.marks_branch_targets || function.hardening.signs_return {
        return Err(Error::unsupported("branch protection on Arm"));
    }
    let layout = convention::lay_out(&function.signature)?;
    let spare = convention::GENERAL.into_iter().filter(|reg| !layout.results.contains(reg));
    let spare_at_return = spare.map(Reg::physical).collect();
    let is_thumb2 = Feature::Thumb2.is_in(function.features);
    if !is_thumb2 && input.graph.nodes().any(|node| call::needs_high_register(input.graph, node)) {
        return Err(Error::unsupported(
            "`become` of a function pointer with four words of arguments, without Thumb-2",
        ));
    }
    let mut selector = Selector {
        selection: Selection::new(input, layout),
        is_bare_metal,
        is_thumb2,
        far_fields: if is_thumb2 { FarFields::default() } else { address::far_fields(input.graph) },
        has_doubles: has_doubles(input.graph),
        signed_bits: FxHashMap::default(),
        made: FxHashMap::default(),
        received_doubles: [None; 8],
        halves: FxHashMap::default(),
        exchanges: FxHashMap::default(),
    };
    selector.code.data.spare_at_return = spare_at_return;
    select_function(&mut selector)?;
    Ok(selector.selection.code)
}

/// The state of selection within one function.
pub struct Selector<'a> {
    selection: Selection<'a, Inst>,
    is_bare_metal: bool,
    is_thumb2: bool,
    has_doubles: bool,
    /// Empty with Thumb-2.
    far_fields: FarFields,
    /// The registers that hold a number of so many bits, with copies of its sign above.
    signed_bits: FxHashMap<Reg, u32>,
    /// Where constants and extensions were last made, so that they can be used again.
    made: FxHashMap<Made, (Reg, Block)>,
    /// For each of `d0` to `d7`, the register in which it last arrived.
    received_doubles: [Option<Reg>; 8],
    /// The singles that have arrived as part of such a register, and whether as its upper half.
    halves: FxHashMap<Reg, (Reg, bool)>,
    /// What each CompareExchange of a word has found, and what it expected.
    exchanges: FxHashMap<NodeId, (Reg, Reg)>,
}

deref_to_field!(Selector<'a>, selection: Selection<'a, Inst>);

impl Selector<'_> {
    fn has(&self, feature: Feature) -> bool {
        feature.is_in(self.graph.function.features)
    }

    /// Emits a vendor intrinsic, and returns its result if it has one.
    fn intrinsic(&mut self, id: u16, arguments: &[NodeId]) -> Result<Option<Reg>> {
        let (feature, opcode) = intrinsics::numbered(id);
        let refusal =
            |what| Error::unsupported(format!("the intrinsic `{}` {what}", opcode.mnemonic));
        if !feature.is_none_or(|feature| self.has(feature)) {
            return Err(refusal("on this core"));
        }
        let (arguments, number) = match arguments {
            [rest @ .., last] if opcode.operands.iter().any(|place| place.is_number()) => {
                (rest, self.graph.as_const(*last).ok_or_else(|| refusal("without a constant"))?)
            }
            _ => (arguments, 0),
        };
        if let (Place::Single(..), &[x]) = (opcode.operands[0], arguments) {
            return Ok(Some(self.float_to_integer(opcode, x)));
        }
        let mut regs: SmallVec<[Reg; 4]> = (0..opcode.results).map(|_| self.general()).collect();
        let result = regs.first().copied();
        regs.extend(arguments.iter().map(|&argument| self.reg(argument)));
        self.emit(Inst::Table(opcode.on(&regs).with(number as u32)));
        Ok(result)
    }
}

impl<'a> Patterns<'a> for Selector<'a> {
    type Dialect = Arm;

    fn effect(&mut self, node: NodeId) -> Result<()> {
        use Op::*;
        match self.graph.op(node) {
            Store(align) => self.store_node(node, align, false),
            VolatileStore(align) => self.store_node(node, align, true),
            VolatileLoad(_, ty) => self.volatile_load(node, ty),
            Prefetch { .. } if self.is_thumb2 => {
                let address = self.reg(self.graph.input(node, 1));
                self.emit(Inst::Table(PLD.on(&[address])));
            }
            // It is a hint, which Thumb-1 lacks.
            Prefetch { .. } => {}
            AtomicLoad(..) | AtomicStore(_) | AtomicUpdate(..) | CompareExchange { .. } => {
                self.atomic(node)?
            }
            Fence { compiler_only, .. } => self.fence(compiler_only),
            VendorEffect(id) => {
                let result = self.intrinsic(id, &self.graph.inputs(node)[1..])?;
                result.into_iter().for_each(|reg| self.define_result(node, 0, reg));
            }
            op => return Err(Error::unsupported(format!("the operation {op:?}"))),
        }
        Ok(())
    }

    fn value(&mut self, node: NodeId) -> Result<Reg> {
        use Op::*;
        let graph = self.graph;
        let input = || graph.input(node, 0);
        Ok(match graph.op(node) {
            Vendor(id) => self.intrinsic(id, graph.inputs(node))?.expect("a pure one has a result"),
            Load(align) => self.load_node(node, align),
            Bitcast => self.bitcast(node),
            Op::Select => self.select_node(node),
            ThreadLocal(symbol) => self.thread_local(symbol)?,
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
            LeadingZeros | TrailingZeros => self.count_zeros(node),
            SwapBytes => {
                let x = self.reg(input());
                self.swap_bytes(x, self.bits(node))
            }
            Trunc => self.reg(input()),
            ZExt => self.extended(input(), false),
            SExt => self.extended(input(), true),
            Cmp(_) | FCmp(_) | Overflows(_) => self.boolean(node),
            _ => self.float_operation(node)?,
        })
    }
}
