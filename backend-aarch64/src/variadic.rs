//! The `va_list` of a variadic function (AAPCS64 appendix "Variable argument lists").
//!
//! Apple passes all unnamed arguments on the stack, and its `va_list` is just their address.

use brine_backend_common::variadic::{self, store};
use brine_middle::{Align, Builder, NodeId, Op, Signature, Slot, Type};
use brine_platform::Abi;

use crate::convention;

pub fn add_params(signature: &mut Signature, abi: Abi, has_float_registers: bool) {
    if let Ok(named) = convention::lay_out(signature, abi) {
        variadic::add_params(signature, &named, has_float_registers.then_some(Type::F128));
    }
}

pub fn start(b: &mut Builder, list: NodeId, abi: Abi) -> Option<()> {
    let (in_registers, on_stack) = variadic::unnamed_arguments(b, list)?;
    store(b, list, 0, on_stack);
    // For each class the list has the end of the saved registers, and how far before that the
    // next one is.
    let classes: &[_] = match abi {
        Abi::Standard => &[(Type::I64, 8, 24), (Type::F128, 16, 28)],
        Abi::Apple => &[],
    };
    for &(ty, end_field, distance_field) in classes {
        let params = &b.function.signature.params;
        let positions: Vec<_> = in_registers.clone().filter(|&at| params[at].ty == ty).collect();
        let bytes = i64::from(ty.bytes());
        let size = bytes * positions.len() as i64;
        let area = b.add_slot(Slot { size: size as u64, align: Align::new(16) });
        let area = b.address(Op::Slot(area));
        for (number, position) in (0..).zip(positions) {
            store(b, area, number * bytes, b.param(position));
        }
        let (end, distance) = (b.offset(area, size), b.constant(Type::I32, -size as u64));
        store(b, list, end_field, end);
        store(b, list, distance_field, distance);
    }
    Some(())
}

pub fn copy(b: &mut Builder, to: NodeId, from: NodeId, abi: Abi) -> Option<()> {
    let size = match abi {
        Abi::Standard => 32,
        Abi::Apple => 8,
    };
    variadic::copy(b, to, from, size)
}
