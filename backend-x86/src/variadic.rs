//! Definitions of variadic functions, and their `va_list` (psABI section 3.5.7).
//!
//! Such a function gets a parameter for each argument register that its named parameters leave
//! free, and last an empty one on the stack, whose address is that of the remaining arguments.
//! rustc itself spells out `va_arg`.

use brine_middle::{Align, Builder, Convention, NodeId, Op, Param, Passing, Signature, Slot, Type};

use crate::convention::{Assignment, INTEGER_ARGUMENTS, Place, VECTOR_ARGUMENTS};

const INTEGERS_END: u64 = 8 * INTEGER_ARGUMENTS.len() as u64;
const SAVE_AREA_SIZE: u64 = INTEGERS_END + 16 * VECTOR_ARGUMENTS as u64;
const LIST_SIZE: u64 = 24;

pub fn add_params(signature: &mut Signature, has_float_registers: bool) {
    let named = Assignment::of(signature).ok().filter(|_| signature.convention == Convention::C);
    let Some(named) = named else { return };
    let is_free = |&&reg: &&_| !named.params.contains(&Place::Reg(reg));
    let integers = INTEGER_ARGUMENTS.iter().filter(is_free).map(|_| Type::I64);
    let vectors = (named.vector_count..VECTOR_ARGUMENTS).filter(|_| has_float_registers);
    let vectors = vectors.map(|_| Type::F128);
    signature.params.extend(integers.chain(vectors).map(Param::plain));
    let passing = Passing::ByValue { size: 0, align: Align::new(8) };
    signature.params.push(Param { ty: Type::I64, passing });
}

pub fn start(b: &mut Builder, list: NodeId) -> Option<()> {
    let signature = b.function.signature.clone();
    let (first, last) = (signature.fixed_params? as usize, signature.params.len().checked_sub(1)?);
    if first > last || b.ty(list) != Type::I64 {
        return None;
    }
    let area = b.add_slot(Slot { size: SAVE_AREA_SIZE, align: Align::new(16) });
    let area = b.address(Op::Slot(area));
    // The free registers are the last of their kinds, so each part of the area fills from its end.
    let mut starts = [INTEGERS_END, SAVE_AREA_SIZE];
    for position in (first..last).rev() {
        let ty = signature.params[position].ty;
        let start = &mut starts[usize::from(!ty.is_int())];
        *start -= u64::from(ty.bytes());
        let address = b.offset(area, *start as i64);
        b.store(address, b.param(position), Align::new(ty.bytes().into()));
    }
    let [integers, vectors] = starts.map(|start| b.constant(Type::I32, start));
    for (offset, field) in [(0, integers), (4, vectors), (8, b.param(last)), (16, area)] {
        let address = b.offset(list, offset);
        b.store(address, field, Align::new(b.ty(field).bytes().into()));
    }
    Some(())
}

pub fn copy(b: &mut Builder, to: NodeId, from: NodeId) -> Option<()> {
    let size = b.constant(Type::I64, LIST_SIZE);
    ([to, from].map(|list| b.ty(list)) == [Type::I64; 2])
        .then(|| _ = b.effect(Op::Copy(Align::new(8)), &[to, from, size], &[]))
}
