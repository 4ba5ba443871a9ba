//! Gives `Vendor` nodes their registers.

use brine_backend_common::select::Select;
use brine_middle::{Graph, NodeId, Op, Type};
use smallvec::SmallVec;

use super::Vendor;
use crate::inst::opcodes::*;
use crate::inst::{Opcode, Shape, Trait, View};
use crate::registers::Reg;
use crate::select::Selector;
use crate::{Error, Result};

/// Returns the register that the instruction writes, which may be of either class.
pub fn select(s: &mut Selector, node: NodeId) -> Result<Reg> {
    let graph = s.graph;
    let (ty, inputs) = (graph.ty(node), graph.inputs(node));
    let (vendor, inputs) = match graph.op(node) {
        Op::Vendor(id) => (Vendor::from_id(id), inputs),
        Op::VendorEffect(id) => (Vendor::from_id(id), &inputs[1..]),
        op => unreachable!("{op:?} is not the target's"),
    };
    Ok(match vendor {
        Vendor::Cast => s.reg(inputs[0]),
        Vendor::Instruction(opcode) | Vendor::Low(opcode) => {
            instruction(s, opcode, vendor == Vendor::Low(opcode), ty, inputs)?
        }
        Vendor::Across(pairwise) => {
            let (from, x) = (graph.ty(inputs[0]), s.reg(inputs[0]));
            (0..from.lanes().ilog2()).fold(x, |x, _| s.operate(pairwise, shape_of(from), &[x, x]))
        }
        Vendor::LookUp { keeps } => look_up(s, keeps, ty, inputs),
        Vendor::Structure(_) => unreachable!("it was expanded"),
    })
}

fn shape_of(ty: Type) -> Shape {
    Shape::vector(ty.lane().bytes(), ty.bytes())
}

fn instruction(
    s: &mut Selector,
    opcode: &'static Opcode,
    is_low: bool,
    ty: Type,
    mut inputs: &[NodeId],
) -> Result<Reg> {
    let graph = s.graph;
    let mut number = 0;
    if let ([rest @ .., last], true) = (inputs, opcode.takes_number()) {
        let refusal = || Error::unsupported("an intrinsic whose immediate operand is not constant");
        (inputs, number) = (rest, constant(graph, *last).ok_or_else(refusal)? as u8);
    }
    let views = &opcode.operands[usize::from(!opcode.has(Trait::Accumulates))..];
    if views.len() != inputs.len() {
        return Err(Error::unsupported(format!(
            "these operands for the instruction {}",
            opcode.name
        )));
    }
    let input_types = views.iter().zip(inputs).map(|(view, &input)| (view, graph.ty(input)));
    let mut operands = [(&opcode.operands[0], ty)].into_iter().chain(input_types);
    let telling = operands.find(|(view, _)| matches!(view, View::V | View::Bytes | View::Lane));
    let mut shape = telling.map_or(Shape::vector(8, 16), |(_, ty)| shape_of(ty));
    if is_low {
        shape.bytes = 8;
    }
    let register = |(view, &input): (&View, _)| {
        let reg = s.reg(input);
        s.in_class(view.is_general(), graph.ty(input).bytes(), reg)
    };
    let regs: SmallVec<[Reg; 4]> = views.iter().zip(inputs).map(register).collect();
    Ok(s.operate_with(variant(opcode, shape, ty), shape, &regs, number))
}

/// The opcode for a shape that has an encoding of its own, or a result of type `ty` that has.
fn variant(opcode: &'static Opcode, shape: Shape, ty: Type) -> &'static Opcode {
    let variants: &[(&Opcode, &'static Opcode)] = match (shape.bytes / shape.lane_bytes, ty.bytes())
    {
        (1, _) => &[(&FMAX_V, &FMAX), (&FMIN_V, &FMIN), (&FMAXNM_V, &FMAXNM), (&FMINNM_V, &FMINNM)],
        (2, 16) => {
            &[(&FMLAL, &FMLAL_Q), (&FMLSL, &FMLSL_Q), (&FMLAL2, &FMLAL2_Q), (&FMLSL2, &FMLSL2_Q)]
        }
        (2, _) => &[(&SADDLV, &SADDLP), (&UADDLV, &UADDLP)],
        _ => &[],
    };
    variants.iter().find(|variant| variant.0 == opcode).map_or(opcode, |variant| variant.1)
}

/// A number, which LLVM sometimes gives in every lane of a vector.
fn constant(graph: &Graph, mut node: NodeId) -> Option<u64> {
    while Vendor::of(graph.op(node)) == Some(Vendor::Cast) {
        node = graph.input(node, 0);
    }
    graph.as_const(node).or_else(|| *graph.as_const_lanes(node)?.first()?)
}

/// The indices move down by a register each time, and those that wrap are out of range.
fn look_up(s: &mut Selector, keeps: bool, ty: Type, inputs: &[NodeId]) -> Reg {
    let regs: SmallVec<[Reg; 6]> = inputs.iter().map(|&input| s.reg(input)).collect();
    let (shape, mut indices) = (shape_of(ty), regs[regs.len() - 1]);
    let tables = &regs[usize::from(keeps)..regs.len() - 1];
    let mut result = match keeps {
        true => s.operate(&TBX, shape, &[regs[0], tables[0], indices]),
        false => s.operate(&TBL, shape, &[tables[0], indices]),
    };
    for &table in &tables[1..] {
        let step = s.vector_constant(&[16; 16]);
        indices = s.operate(&SUB, shape, &[indices, step]);
        result = s.operate(&TBX, shape, &[result, table, indices]);
    }
    result
}
