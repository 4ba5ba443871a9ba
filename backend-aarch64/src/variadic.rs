//! Definitions of variadic functions, and their `va_list` (AAPCS64 appendix "Variable argument
//! lists").
//!
//! Such a function gets a parameter for each argument register that its named parameters leave
//! free, and last an empty one on the stack, whose address is that of the remaining arguments.
//! Apple passes all unnamed arguments on the stack, and its `va_list` is just that address. rustc
//! itself spells out `va_arg`.

use brine_middle::{Align, Builder, NodeId, Op, Param, Passing, Signature, Slot, Type};
use brine_platform::Abi;

use crate::convention::Assignment;

const LIST_SIZE: u64 = 32;
const APPLE_LIST_SIZE: u64 = 8;

pub fn add_params(signature: &mut Signature, abi: Abi, has_float_registers: bool) {
    let Ok(named) = Assignment::of(signature, abi) else { return };
    if abi == Abi::Standard {
        let [general, vector] = named.unused_registers;
        let vector = if has_float_registers { vector } else { 0 };
        for (ty, count) in [(Type::I64, general), (Type::F128, vector)] {
            signature.params.extend(std::iter::repeat_n(Param::plain(ty), count.into()));
        }
    }
    let passing = Passing::ByValue { size: 0, align: Align::new(8) };
    signature.params.push(Param { ty: Type::I64, passing });
}

pub fn start(b: &mut Builder, list: NodeId, abi: Abi) -> Option<()> {
    let signature = b.function.signature.clone();
    let (first, last) = (signature.fixed_params? as usize, signature.params.len().checked_sub(1)?);
    if first > last || b.ty(list) != Type::I64 {
        return None;
    }
    store(b, list, 0, b.param(last));
    if abi == Abi::Apple {
        return Some(());
    }
    // For each class the list has the end of the saved registers, and how far before that the
    // next one is.
    for (ty, end_field, distance_field) in [(Type::I64, 8, 24), (Type::F128, 16, 28)] {
        let positions: Vec<_> = (first..last).filter(|&at| signature.params[at].ty == ty).collect();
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

fn store(b: &mut Builder, base: NodeId, offset: i64, value: NodeId) {
    let address = b.offset(base, offset);
    b.store(address, value, Align::new(b.ty(value).bytes().into()));
}

pub fn copy(b: &mut Builder, to: NodeId, from: NodeId, abi: Abi) -> Option<()> {
    let size = b.constant(Type::I64, if abi == Abi::Apple { APPLE_LIST_SIZE } else { LIST_SIZE });
    ([to, from].map(|list| b.ty(list)) == [Type::I64; 2])
        .then(|| _ = b.effect(Op::Copy(Align::new(8)), &[to, from, size], &[]))
}
