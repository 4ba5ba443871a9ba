//! Gives lowered vector nodes their registers and memory operands.

use brine_backend_common::select::{Memory, Select};
use brine_middle::{NodeId, Op, Type};
use smallvec::SmallVec;

use super::instructions::Instruction::{self, *};
use super::intrinsics::Intrinsic;
use super::{Vendor, evex, inputs_of, length_of, register_bytes, special};
use crate::inst::scalar_opcodes::{MOVAPS, MOVUPS};
use crate::inst::{Encoding, Form, Inst, Length, RegMem, TableInst};
use crate::registers::Reg;
use crate::select::Selector;
use crate::{Error, Result};

/// Returns the value of `node`. An effect defines its own results.
pub fn select(s: &mut Selector, node: NodeId) -> Result<Option<Reg>> {
    let graph = s.graph;
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
    let result = match op {
        Op::Vendor(id) | Op::VendorEffect(id) => return vendor(s, node, Vendor::from_id(id)),
        Op::Load(_) => {
            let address = s.address(inputs[1]);
            s.load(ty, address)
        }
        Op::Peek(ty) => {
            let address = s.address(inputs[1]);
            let loaded = s.load(ty, address);
            s.define_result(node, 0, loaded);
            return Ok(None);
        }
        Op::VolatileLoad(_, ty) => {
            let (address, dst) = (s.address(inputs[1]), s.register_for(ty));
            s.emit(Inst::OrderedTable(
                s.table(&MOVUPS, Length::holding(ty.bytes()), address).dst(dst),
            ));
            s.define_result(node, 0, dst);
            return Ok(None);
        }
        Op::Store(_) | Op::VolatileStore(_) => {
            let (value, address) = (register(s, inputs[2]), s.address(inputs[1]));
            s.store_register(graph.ty(inputs[2]).bytes(), address, value);
            return Ok(None);
        }
        Op::Bitcast => s.reg(inputs[0]),
        Op::Select if graph.ty(inputs[0]) == Type::I1 => {
            let (if_true, if_false) = (s.reg(inputs[1]), s.reg(inputs[2]));
            let cond = s.flags(inputs[0]);
            s.select_vector(cond, if_true, if_false)
        }
        _ if graph.is_constant(node) => constant(s, node),
        _ => panic!("{op:?} of type {ty} was not lowered"),
    };
    Ok(Some(result))
}

fn constant(s: &mut Selector, node: NodeId) -> Reg {
    pooled_constant(s, &constant_bytes(s, node))
}

fn constant_bytes(s: &Selector, node: NodeId) -> SmallVec<[u8; 64]> {
    let ty = s.graph.ty(node);
    let lanes = s.graph.as_const_lanes(node).expect("a constant vector");
    let bytes = lanes.iter().flat_map(|bits| {
        bits.unwrap_or(0).to_le_bytes().into_iter().take(ty.lane().bytes() as usize)
    });
    bytes.collect()
}

pub fn pooled_constant(s: &mut Selector, bytes: &[u8]) -> Reg {
    let dst = s.vector(bytes.len() as u32);
    if bytes.iter().all(|&byte| byte == 0) {
        s.emit(Inst::ZeroVector { dst });
        return dst;
    }
    let address = s.pooled(bytes);
    s.unary(&MOVAPS, dst, address)
}

fn vendor(s: &mut Selector, node: NodeId, vendor: Vendor) -> Result<Option<Reg>> {
    let graph = s.graph;
    let (ty, inputs) = (graph.ty(node), graph.inputs(node));
    Ok(Some(match vendor {
        Vendor::Cast | Vendor::ZeroUpper => {
            let bytes = ty.bytes().min(graph.ty(inputs[0]).bytes());
            let dst = s.vector(register_bytes(ty));
            let length = Length::holding(bytes);
            let (opcode, source) =
                match operand(s, inputs[0], bytes.max(if ty.is_vector() { 16 } else { 4 }), true) {
                    RegMem::Mem(address) if !ty.is_vector() => {
                        return Ok(Some(s.load(ty, address)));
                    }
                    memory @ RegMem::Mem(_) => (&MOVUPS, memory),
                    register if vendor == Vendor::ZeroUpper => (&MOVUPS, register),
                    register => (&MOVAPS, register),
                };
            s.emit(Inst::Table(s.table(opcode, length, source).dst(dst)));
            dst
        }
        Vendor::Instruction(instruction) => {
            let registers = inputs.len().min(register_operands(instruction));
            let operands: SmallVec<[_; 3]> =
                inputs[..registers].iter().copied().map(Some).collect();
            let immediate = inputs
                .get(registers)
                .map(|&immediate| self::immediate(s, immediate))
                .transpose()?;
            let dst = s.register_for(ty);
            let inst = assemble(s, instruction, length_of(graph, ty, inputs), Some(dst), &operands);
            s.emit(Inst::Table(TableInst { immediate, ..inst }));
            note_result_bits(s, instruction, inputs, dst);
            dst
        }
        Vendor::Intrinsic(row) => match Intrinsic::in_row(row) {
            Intrinsic::One(instruction, roles) => {
                return evex::select(s, node, instruction, roles, false);
            }
            Intrinsic::ToMask(instruction, roles) => {
                return evex::select(s, node, instruction, roles, true);
            }
            intrinsic => return special::select(s, node, intrinsic),
        },
    }))
}

fn register_operands(instruction: Instruction) -> usize {
    match instruction.opcode().form {
        Form::Memory(_) => 0,
        Form::Unary | Form::ScalarUnary | Form::ToRm | Form::Group(_) => 1,
        Form::Binary | Form::BinaryReversed | Form::Test | Form::MaskedStore => 2,
        Form::Ternary | Form::Blend => 3,
    }
}

fn note_result_bits(s: &mut Selector, instruction: Instruction, inputs: &[NodeId], dst: Reg) {
    let bytes = s.graph.ty(inputs[0]).bytes();
    let bits = match instruction {
        pmovmskb => bytes,
        movmskps => bytes / 4,
        movmskpd => bytes / 8,
        pextrb => 8,
        pextrw => 16,
        pextrd | movd_out => 32,
        _ => return,
    };
    s.limit_bits(dst, bits);
}

pub fn immediate(s: &Selector, node: NodeId) -> Result<u8> {
    let value = s.graph.as_const(node).ok_or_else(|| {
        Error::unsupported("an intrinsic whose immediate operand is not constant")
    })?;
    Ok(value as u8)
}

/// What `node` is the same low bytes as, and whether nothing on the way to it has another use.
fn without_casts(s: &Selector, mut node: NodeId) -> (NodeId, bool) {
    let graph = s.graph;
    let mut is_sole = true;
    while graph.op(node) == Vendor::Cast.op() || graph.without_bitcast(node) != node {
        is_sole &= graph.use_count(node) == 1;
        node = graph.input(node, 0);
    }
    (node, is_sole)
}

/// A register that starts with `node`. It may be larger, or smaller if the rest is undefined.
pub fn register(s: &mut Selector, node: NodeId) -> Reg {
    s.reg(without_casts(s, node).0)
}

/// The load that an operand of `bytes` can stand in for.
fn as_foldable_load(
    s: &Selector,
    node: NodeId,
    bytes: u32,
    may_be_unaligned: bool,
) -> Option<NodeId> {
    let graph = s.graph;
    let (mut node, true) = without_casts(s, node) else { return None };
    if let Some(&[scalar]) =
        inputs_of(graph, node, &[movd, movq]).filter(|_| graph.use_count(node) == 1)
    {
        node = scalar;
    }
    let Op::Load(align) = graph.op(node) else { return None };
    let fits =
        graph.ty(node).bytes() >= bytes && (may_be_unaligned || bytes < 16 || align.bytes() >= 16);
    (fits && s.is_foldable_load(node)).then_some(node)
}

fn operand(s: &mut Selector, node: NodeId, bytes: u32, may_be_unaligned: bool) -> RegMem {
    match as_foldable_load(s, node, bytes, may_be_unaligned) {
        Some(load) => s.address(s.graph.input(load, 1)).into(),
        None if is_read_in_place(s, node, bytes) => s.pooled(&constant_bytes(s, node)).into(),
        None => register(s, node).into(),
    }
}

/// Whether an operand is a constant that would not be hoisted, and so needs no register.
fn is_read_in_place(s: &Selector, node: NodeId, bytes: u32) -> bool {
    let (graph, ty) = (s.graph, s.graph.ty(node));
    ty.is_vector()
        && ty.bytes() >= bytes.max(16)
        && matches!(graph.op(node), Op::Vector | Op::Splat)
        && graph.is_constant(node)
        && graph.as_splat_const(node) != Some(0)
        && !s.hoists_constants()
}

/// An instruction with its register operands, which are in the order of the manual.
pub fn assemble(
    s: &mut Selector,
    instruction: Instruction,
    length: Length,
    dst: Option<Reg>,
    operands: &[Option<NodeId>],
) -> TableInst {
    let opcode = instruction.opcode();
    // An absent operand is encoded as the first register is.
    let absent = Reg::vector(0);
    let mut inst = s.table(opcode, length, absent);
    inst.dst = dst;
    let operand_at = |position: usize| operands.get(position).copied().flatten();
    let (mut first, second, mut rm) = match opcode.form {
        Form::Unary | Form::ScalarUnary | Form::Group(_) | Form::Memory(_) => {
            (None, None, operand_at(0))
        }
        Form::Binary | Form::Test => (operand_at(0), None, operand_at(1)),
        Form::BinaryReversed => (operand_at(1), None, operand_at(0)),
        Form::Ternary => (operand_at(0), operand_at(1), operand_at(2)),
        Form::Blend => (operand_at(0), operand_at(2), operand_at(1)),
        Form::ToRm | Form::MaskedStore => (operand_at(0), operand_at(1), None),
    };
    let (bytes, may_be_unaligned) = (inst.rm_bytes(), inst.encoding != Encoding::Legacy);
    let folds = |node: Option<NodeId>| {
        node.is_some_and(|node| as_foldable_load(s, node, bytes, may_be_unaligned).is_some())
    };
    if opcode.commutative
        && !folds(rm)
        && (folds(first) || first.is_some_and(|first| s.graph.is_constant(first)))
    {
        (first, rm) = (rm, first);
    }
    inst.first = first.map(|node| register(s, node));
    inst.second =
        second.map(|node| register(s, node)).or((opcode.form == Form::Ternary).then_some(absent));
    inst.rm = match rm {
        Some(node) if opcode.register_only || matches!(opcode.form, Form::Group(_)) => {
            register(s, node).into()
        }
        Some(node) => operand(s, node, bytes, may_be_unaligned),
        None if opcode.form == Form::ToRm => inst.dst.take().unwrap_or(absent).into(),
        None => absent.into(),
    };
    inst
}
