//! Intrinsics that are one instruction, perhaps under a mask or with a rounding mode of its own.
//!
//! The allocator knows no mask registers, so a mask lives in a general register and passes through
//! `k1` just around the instruction.

use brine_backend_common::select::Select;
use brine_middle::{NodeId, Op, Type};

use super::instructions::Instruction::{self, *};
use super::length_of;
use super::select::{assemble, immediate, register};
use crate::Result;
use crate::features::Feature;
use crate::inst::{Encoding, Form, Inst, Length, RegMem, Role};
use crate::registers::Reg;
use crate::select::Selector;

const MASK: Reg = Reg::special(1);
/// Where a result is merged into the lanes that a mask leaves out.
const MERGED: Reg = Reg::vector(15);
/// The rounding argument that asks for nothing special.
const CURRENT_ROUNDING: u8 = 4;

/// `roles` says what each argument is for: see [`super::intrinsics::Intrinsic::One`].
pub fn select(
    s: &mut Selector,
    node: NodeId,
    instruction: Instruction,
    roles: &str,
    yields_mask: bool,
) -> Result<Option<Reg>> {
    let graph = s.graph;
    let is_effect = matches!(graph.op(node), Op::VendorEffect(_));
    let arguments = &graph.inputs(node)[usize::from(is_effect)..];
    let argument = |role: char| arguments.get(roles.find(role)?).copied();
    let operands = ['0', '1', '2'].map(argument);
    let is_load = is_effect && matches!(instruction.opcode().form, Form::Unary | Form::Binary);
    // What is loaded has the size of the argument after the address.
    let ty = graph.ty(if is_load { arguments[1] } else { node });
    let length = length_of(graph, ty, arguments);
    // A mask of the graph has become a wide integer with a bit for each lane.
    let all_lanes =
        argument('s').map_or(u64::MAX, |others| u64::MAX >> (64 - graph.ty(others).lanes()));
    let enables_all =
        |mask| graph.as_signed_const(mask).is_some_and(|bits| bits as u64 & all_lanes == all_lanes);
    let mask = argument('k').or(argument('z')).filter(|&mask| !enables_all(mask));
    let rounding = argument('r')
        .map(|mode| immediate(s, mode))
        .transpose()?
        .filter(|&mode| mode != CURRENT_ROUNDING);
    let zeroing = argument('z').is_some()
        || argument('s').is_some_and(|others| graph.as_splat_const(others) == Some(0));
    let others = argument('s').filter(|_| mask.is_some() && !zeroing);

    let result = ty.is_value().then(|| s.register_for(ty));
    let dst = if yields_mask { Some(MASK) } else { others.map_or(result, |_| Some(MERGED)) };
    let mut inst = assemble(s, instruction, length, dst, &operands);
    inst.immediate = argument('i').map(|value| immediate(s, value)).transpose()?;
    if let Some(address) = argument('p') {
        inst.rm = s.address(address).into();
    }
    if let Some(mode) = rounding {
        // A rounding mode has no place beside a memory operand.
        let [first, second, third] = operands;
        let in_order =
            [first, second, third].map(|operand| operand.map(|operand| register(s, operand)));
        match inst.opcode.form {
            Form::Binary => {
                (inst.first, inst.rm) = (in_order[0], in_order[1].map_or(inst.rm, RegMem::Reg))
            }
            _ => inst.rm = in_order.into_iter().flatten().next_back().map_or(inst.rm, RegMem::Reg),
        }
        inst.rounding = Some(mode & 3);
    }
    let lacks_short_form = inst.encoding == Encoding::Vex
        && s.has(Feature::Avx512vl)
        && !instruction.exists(length, graph.function.features.into());
    if mask.is_some() || rounding.is_some() || yields_mask || lacks_short_form {
        inst.encoding = Encoding::Evex;
    }
    if let Some(mask) = mask {
        let bits = s.reg(mask);
        move_mask(s, [kmovw, kmovq], MASK, bits);
        (inst.mask, inst.zeroing) = (Some(MASK), zeroing);
    }
    if let (Some(others), Some(result)) = (others, result) {
        let others = s.reg(others);
        s.add_operand(others, Role::ReadFixed(MERGED));
        s.add_operand(result, Role::WriteFixed(MERGED));
    }
    s.emit(if is_effect || yields_mask || others.is_some() {
        Inst::OrderedTable(inst)
    } else {
        Inst::Table(inst)
    });
    if let Some(result) = result.filter(|_| yields_mask) {
        debug_assert!(ty.is_int() && ty != Type::I1);
        move_mask(s, [kmovw_out, kmovq_out], result, MASK);
    }
    if let Some(loaded) = result.filter(|_| is_load) {
        s.define_result(node, 0, loaded);
    }
    Ok(result.filter(|_| !is_effect))
}

/// Masks of more than 16 lanes need the same feature as the wider move does.
fn move_mask(s: &mut Selector, pair: [Instruction; 2], dst: Reg, src: Reg) {
    let instruction = pair[usize::from(s.has(Feature::Avx512bw))];
    s.emit(Inst::OrderedTable(s.table(instruction.opcode(), Length::L128, src).dst(dst)));
}
