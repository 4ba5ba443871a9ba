//! Instructions for what the graph has no operator for, and the front end would spell lane by lane.

use brine_middle::{Builder, NodeId, Op, Type};

use super::Vendor;
use super::instructions::Instruction::{self, *};
use super::intrinsics::{Intrinsic, row_of};
use super::lower::{by_lanes, by_wide_lanes};
use crate::inst::Length;

/// The number of an intrinsic, if the function has its instruction for a full register of type `ty`.
fn intrinsic(
    b: &Builder,
    ty: Type,
    instruction: Option<Instruction>,
    roles: &'static str,
) -> Option<u16> {
    let (instruction, length) = (instruction?, Length::holding(ty.bytes()));
    let exists =
        length.bytes() == ty.bytes() && instruction.exists(length, b.function.features.into());
    exists.then(|| Vendor::Intrinsic(row_of(Intrinsic::One(instruction, roles))).id())
}

pub fn masked_load(
    b: &mut Builder,
    address: NodeId,
    mask: NodeId,
    others: NodeId,
) -> Option<NodeId> {
    let ty = b.ty(others);
    if let Some(id) =
        intrinsic(b, ty, by_lanes(&[vmovdqu8, vmovdqu16, vmovdqu32, vmovdqu64], ty), "psk")
    {
        return Some(b.effect(Op::VendorEffect(id), &[address, others, mask], &[ty])[0]);
    }
    let id = intrinsic(b, ty, by_wide_lanes(&[vmaskmovps, vmaskmovpd], ty), "p0")?;
    let signs = b.resize_signed(mask, ty.with_integer_lanes());
    let loaded = b.effect(Op::VendorEffect(id), &[address, signs], &[ty])[0];
    Some(if b.as_splat_const(others) == Some(0) { loaded } else { b.select(mask, loaded, others) })
}

pub fn masked_store(b: &mut Builder, address: NodeId, mask: NodeId, value: NodeId) -> Option<()> {
    let ty = b.ty(value);
    let under_mask = by_lanes(&[vmovdqu8_out, vmovdqu16_out, vmovdqu32_out, vmovdqu64_out], ty);
    let (id, inputs) = match intrinsic(b, ty, under_mask, "p0k") {
        Some(id) => (id, [address, value, mask]),
        None => {
            let id = intrinsic(b, ty, by_wide_lanes(&[vmaskmovps_out, vmaskmovpd_out], ty), "p01")?;
            (id, [address, b.resize_signed(mask, ty.with_integer_lanes()), value])
        }
    };
    b.effect(Op::VendorEffect(id), &inputs, &[]);
    Some(())
}

pub fn widen_halves(b: &mut Builder, halves: NodeId) -> Option<NodeId> {
    let ty = b.ty(halves).with_lane(Type::F32);
    let id = intrinsic(b, ty, Some(vcvtph2ps), "0skr")?;
    Some(b.node(Op::Vendor(id), ty, &[halves]))
}

/// An instruction on two registers whose result has lanes of type `lane`, if the function has it.
pub fn on_registers(
    b: &mut Builder,
    instruction: Instruction,
    lane: Type,
    inputs: [NodeId; 2],
) -> Option<NodeId> {
    let bytes = b.ty(inputs[0]).bytes();
    let exists = instruction.exists(Length::holding(bytes), b.function.features.into());
    exists.then(|| b.verbatim(Vendor::Instruction(instruction).op(), lane.filling(bytes), &inputs))
}

/// The instructions pack within each 16 bytes, so the pieces of a wider register are then sorted.
pub fn pack_saturated(b: &mut Builder, pair: [NodeId; 2], is_signed: bool) -> Option<NodeId> {
    let (instruction, lane) = match b.ty(pair[0]).lane() {
        Type::I16 => (if is_signed { packsswb } else { packuswb }, Type::I8),
        Type::I32 => (if is_signed { packssdw } else { packusdw }, Type::I16),
        _ => return None,
    };
    let packed = on_registers(b, instruction, lane, pair)?;
    let ty = b.ty(packed);
    if ty.bytes() == 16 {
        return Some(packed);
    }
    let pieces = b.bitcast(packed, Type::I64.vector(4));
    let order = b.constant_lanes(Type::I32.vector(4), &[0, 2, 1, 3].map(Some));
    let sorted = b.node(Op::Shuffle, b.ty(pieces), &[pieces, pieces, order]);
    Some(b.bitcast(sorted, ty))
}
