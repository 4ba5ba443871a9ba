//! The `va_list` of a variadic function (psABI section 3.5.7).

use brine_backend_common::variadic::{self, store};
use brine_middle::{Align, Builder, Convention, NodeId, Op, Signature, Slot, Type};

use crate::convention::SYSTEM_V;

const INTEGERS_END: u64 = 8 * SYSTEM_V.arguments[0].len() as u64;
const SAVE_AREA_SIZE: u64 = INTEGERS_END + 16 * SYSTEM_V.arguments[1].len() as u64;
pub const LIST_SIZE: u64 = 24;

pub fn add_params(signature: &mut Signature, has_float_registers: bool) {
    if let (Convention::C, Ok(named)) = (signature.convention, SYSTEM_V.lay_out(signature)) {
        variadic::add_params(signature, &named, has_float_registers.then_some(Type::F128));
    }
}

pub fn start(b: &mut Builder, list: NodeId) -> Option<()> {
    let (in_registers, on_stack) = variadic::unnamed_arguments(b, list)?;
    let area = b.add_slot(Slot { size: SAVE_AREA_SIZE, align: Align::new(16) });
    let area = b.address(Op::Slot(area));
    // The free registers are the last of their kinds, so each part of the area fills from its end.
    let mut starts = [INTEGERS_END, SAVE_AREA_SIZE];
    for position in in_registers.rev() {
        let ty = b.function.signature.params[position].ty;
        let start = &mut starts[usize::from(!ty.is_int())];
        *start -= u64::from(ty.bytes());
        store(b, area, *start as i64, b.param(position));
    }
    let [integers, vectors] = starts.map(|start| b.constant(Type::I32, start));
    for (offset, field) in [(0, integers), (4, vectors), (8, on_stack), (16, area)] {
        store(b, list, offset, field);
    }
    Some(())
}
