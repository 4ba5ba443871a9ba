//! Intrinsics that use the flags or fixed registers, or take several instructions.

use brine_backend_common::registers::{RegClass, RegSet};
use brine_backend_common::select::Select;
use brine_middle::{NodeId, Op};

use super::instructions::Instruction::{self, *};
use super::intrinsics::{Intrinsic, Output};
use super::length_of;
use super::select::{assemble, immediate, pooled_constant, register};
use crate::Result;
use crate::inst::{AluOp, Cond, Inst, Length, RegImm, Role, ShiftOp, Size};
use crate::registers::{Reg, X86Reg};
use crate::select::Selector;

/// Returns the value of a pure intrinsic. An effect defines its own results.
pub fn select(s: &mut Selector, node: NodeId, intrinsic: Intrinsic) -> Result<Option<Reg>> {
    let graph = s.graph;
    let is_effect = matches!(graph.op(node), Op::VendorEffect(_));
    let (ty, arguments) = (graph.ty(node), &graph.inputs(node)[usize::from(is_effect)..]);
    Ok(Some(match (intrinsic, arguments) {
        (Intrinsic::Doubled(instruction), &[x]) => {
            let x = s.reg(x);
            s.binary(instruction.opcode(), x, x)
        }
        (Intrinsic::Flag(..), _) => {
            let rest = Some(s.constant(0));
            let cond = flags(s, node).expect("it is a test");
            s.compute(|dst| Inst::Set { cond, dst, rest })
        }
        (Intrinsic::Order(instruction, cond), &[a, b]) => order(s, instruction, cond, a, b),
        (Intrinsic::Strings(instruction, cond), _) => strings(s, instruction, cond, arguments)?,
        (Intrinsic::CrcOfWord, &[crc, word]) => {
            let (crc, low) = (s.reg(crc), s.reg(word));
            let high = s.shift(ShiftOp::Shr, Size::B32, low, 8);
            [low, high].into_iter().fold(crc, |crc, byte| s.binary(crc32_8.opcode(), crc, byte))
        }
        (Intrinsic::Field, &[x, control]) => {
            let (start, length) = (
                immediate(s, control)?,
                graph.as_const(control).map_or(0, |control| control >> 8 & 0xff),
            );
            let (size, x) = (s.size(node), s.reg(x));
            let kept = if u32::from(start) < size.bits() {
                1u64.unbounded_shl(length as u32).wrapping_sub(1)
            } else {
                0
            };
            let lowered = s.shift(ShiftOp::Shr, size, x, u32::from(start) % size.bits());
            s.alu_constant(AluOp::And, size, lowered, kept & size.mask())
        }
        (Intrinsic::VectorField(instruction), &[x, ref inserted @ .., length, start]) => {
            let place = u128::from(immediate(s, length)?) | u128::from(immediate(s, start)?) << 8;
            let mut control = pooled_constant(s, &place.to_le_bytes());
            if let [inserted] = *inserted {
                let inserted = s.reg(inserted);
                control = s.binary(punpcklqdq.opcode(), inserted, control);
            }
            let x = s.reg(x);
            s.binary(instruction.opcode(), x, control)
        }
        _ => {
            debug_assert!(!ty.is_value(), "{intrinsic:?} has other arguments");
            effect(s, node, intrinsic, arguments);
            return Ok(None);
        }
    }))
}

fn effect(s: &mut Selector, node: NodeId, intrinsic: Intrinsic, arguments: &[NodeId]) {
    match (intrinsic, arguments) {
        (Intrinsic::Carry(op), &[carry, a, b]) => with_carry(s, node, op, carry, (a, b)),
        (Intrinsic::MaskedBytes, &[bytes, mask, address]) => {
            let address = s.reg(address);
            let inst = assemble(s, maskmovdqu, Length::L128, None, &[Some(bytes), Some(mask)]);
            s.add_operand(address, Role::ReadFixed(Reg::RDI));
            s.emit(Inst::OrderedTable(inst));
        }
        (Intrinsic::Fixed { text, bytes, inputs, output }, _) => {
            let clobbers = if output == Output::NoVectors {
                RegSet::class(RegClass::Vector)
            } else {
                RegSet::EMPTY
            };
            let reads: smallvec::SmallVec<[_; 3]> = arguments
                .iter()
                .zip(inputs)
                .map(|(&argument, &fixed)| (s.reg(argument), fixed))
                .collect();
            in_fixed_registers(s, node, Inst::Bytes { text, bytes, clobbers }, &reads, output);
        }
        _ => panic!("{intrinsic:?} has other arguments, or was to be expanded"),
    }
}

/// If `node` is a test that yields 0 or 1, runs it and returns the condition for 1.
pub fn flags(s: &mut Selector, node: NodeId) -> Option<Cond> {
    let graph = s.graph;
    let Op::Vendor(id) = graph.op(node) else { return None };
    let Intrinsic::Flag(instruction, cond) = Intrinsic::from_id(id)? else { return None };
    let ((a, b), length) =
        (graph.operands(node), length_of(graph, graph.ty(node), graph.inputs(node)));
    let (a, b) = (register(s, a), register(s, b));
    s.emit(Inst::Table(s.table(instruction.opcode(), length, b).first(a)));
    Some(cond)
}

fn order(s: &mut Selector, instruction: Instruction, cond: Cond, a: NodeId, b: NodeId) -> Reg {
    // A NaN sets the carry flag, so only the conditions for "above" fail on it.
    let is_below = matches!(cond, Cond::Below | Cond::BelowOrEqual);
    let (cond, a, b) = if is_below { (cond.swapped(), b, a) } else { (cond, a, b) };
    let rest = Some(s.constant(0));
    let inst = assemble(s, instruction, Length::L128, None, &[Some(a), Some(b)]);
    s.emit(Inst::Table(inst));
    let holds = s.compute(|dst| Inst::Set { cond, dst, rest });
    let (op, cond) = match cond {
        Cond::Equal => (AluOp::And, Cond::NoParity),
        Cond::NotEqual => (AluOp::Or, Cond::Parity),
        _ => return holds,
    };
    let by_nan = s.compute(|dst| Inst::Set { cond, dst, rest });
    s.alu(op, Size::B32, holds, by_nan)
}

fn strings(
    s: &mut Selector,
    instruction: Instruction,
    cond: Option<Cond>,
    arguments: &[NodeId],
) -> Result<Reg> {
    let (operands, lengths) = match *arguments {
        [a, a_length, b, b_length, _] => {
            ([a, b], vec![(s.reg(a_length), Reg::RAX), (s.reg(b_length), Reg::RDX)])
        }
        _ => ([arguments[0], arguments[1]], Vec::new()),
    };
    let inst = assemble(s, instruction, Length::L128, None, &operands.map(Some));
    let inst = inst.immediate(immediate(s, arguments[arguments.len() - 1])?);
    let rest = Some(s.constant(0));
    let (result, place) = if matches!(instruction, pcmpestrm | pcmpistrm) {
        (s.vector(16), Reg::vector(0))
    } else {
        (s.general(), Reg::RCX)
    };
    with_operands(s, Inst::OrderedTable(inst), &lengths, &[(result, place)]);
    Ok(cond.map_or(result, |cond| s.compute(|dst| Inst::Set { cond, dst, rest })))
}

/// Emits an instruction that reads and writes values in the registers paired with them.
fn with_operands(s: &mut Selector, inst: Inst, reads: &[(Reg, Reg)], writes: &[(Reg, Reg)]) {
    reads.iter().for_each(|&(value, fixed)| s.add_operand(value, Role::ReadFixed(fixed)));
    writes.iter().for_each(|&(value, fixed)| s.add_operand(value, Role::WriteFixed(fixed)));
    s.emit(inst);
}

fn in_fixed_registers(
    s: &mut Selector,
    node: NodeId,
    inst: Inst,
    reads: &[(Reg, Reg)],
    output: Output,
) {
    let [low, high, extra] = [Reg::RAX, Reg::RDX, Reg::RCX].map(|fixed| (s.general(), fixed));
    match output {
        Output::Nothing | Output::NoVectors => with_operands(s, inst, reads, &[]),
        Output::Pair { with_ecx } => {
            with_operands(s, inst, reads, &[low, high, extra][..2 + usize::from(with_ecx)]);
            let raised = s.shift(ShiftOp::Shl, Size::B64, high.0, 32);
            let whole = s.alu(AluOp::Or, Size::B64, raised, low.0);
            s.define_result(node, 0, whole);
            s.define_result(node, 1, extra.0);
        }
        Output::Checked => {
            let rest = Some(s.constant(0));
            with_operands(s, inst, reads, &[low]);
            let succeeded = s.compute(|dst| Inst::Set { cond: Cond::Below, dst, rest });
            s.define_result(node, 0, low.0);
            s.define_result(node, 1, succeeded);
        }
    }
}

/// One step of a long addition or subtraction. In a chain of them, the carry stays in its flag.
fn with_carry(
    s: &mut Selector,
    node: NodeId,
    mut op: AluOp,
    carry: NodeId,
    (a, b): (NodeId, NodeId),
) {
    let (size, lhs, rhs) = (s.size(a), s.reg(a), s.reg_mem(b));
    let is_from_like_step = s.graph.op(carry) == Op::Result(0)
        && s.graph.op(s.graph.input(carry, 0)) == s.graph.op(node);
    if s.graph.as_const(carry) == Some(0) {
        op = if op == AluOp::Adc { AluOp::Add } else { AluOp::Sub };
    } else if is_from_like_step {
        // This goes again if the flag has not changed since that step.
        let src = s.reg(carry);
        s.emit(Inst::TestBit { size: Size::B32, src, bit: RegImm::Imm(0) });
    } else {
        let carry = s.reg(carry);
        s.alu(AluOp::Add, Size::B8, carry, -1);
    }
    let result = s.alu(op, size, lhs, rhs);
    let carry = s.compute(|dst| Inst::Set { cond: Cond::Below, dst, rest: None });
    s.define_result(node, 0, carry);
    s.define_result(node, 1, result);
}
