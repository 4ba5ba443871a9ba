//! What the definitions of variadic functions have in common. The form of a `va_list` is the target's.
//!
//! Such a function gets a parameter for each argument register that its named parameters leave
//! free, and last an empty one on the stack, whose address is that of the remaining arguments.
//! `va_start` saves the former and points the list at both. rustc itself spells out `va_arg`.

use std::iter::repeat_n;
use std::ops::Range;

use brine_middle::{Align, Builder, NodeId, Op, Param, Passing, Signature, Type};

use crate::convention::SignatureLayout;

/// Adds those parameters after the `named` ones. `vector` is the type that fills a vector register,
/// if the function may use those.
pub fn add_params(signature: &mut Signature, named: &SignatureLayout, vector: Option<Type>) {
    let convention = named.convention;
    for (class, ty) in [Some(convention.word), vector].into_iter().enumerate() {
        if let Some(ty) = ty.filter(|_| !convention.stacks_variadics) {
            let free = convention.arguments[class].len() - named.used_registers[class];
            signature.params.extend(repeat_n(Param::plain(ty), free));
        }
    }
    let passing = Passing::ByValue { size: 0, align: natural_align(convention.word) };
    signature.params.push(Param { ty: convention.word, passing });
}

/// For a `va_start` of `list`: the positions of the parameters that stand for registers, and the
/// address of the arguments on the stack. `None` if the function or the list is not what it must be.
pub fn unnamed_arguments(b: &Builder, list: NodeId) -> Option<(Range<usize>, NodeId)> {
    let signature = &b.function.signature;
    let (first, last) = (signature.fixed_params? as usize, signature.params.len().checked_sub(1)?);
    (first <= last && b.ty(list) == b.function.word).then(|| (first..last, b.param(last)))
}

/// Builds a `va_start` of a list that is just the address of the next argument. The registers are
/// saved right below the arguments on the stack, where the frame must have room for them.
pub fn start_below_stack_arguments(b: &mut Builder, list: NodeId) -> Option<()> {
    let (in_registers, on_stack) = unnamed_arguments(b, list)?;
    let (word, bytes) = (b.word(), i64::from(b.word().bytes()));
    // The area lies outside the object that the parameter points to, so the address is made anew.
    let start = b.binary_const(Op::Add, on_stack, (-bytes * in_registers.len() as i64) as u64);
    let start = b.node(Op::FromExposed, word, &[start]);
    for (number, position) in (0..).zip(in_registers) {
        store(b, start, number * bytes, b.param(position));
    }
    b.store(list, start, Align::new(bytes as u64));
    Some(())
}

/// Stores a field of a list, or a register in its save area.
pub fn store(b: &mut Builder, base: NodeId, offset: i64, value: NodeId) {
    let address = b.offset(base, offset);
    b.store(address, value, natural_align(b.ty(value)));
}

/// Builds a `va_copy` of a list of `size` bytes.
pub fn copy(b: &mut Builder, to: NodeId, from: NodeId, size: u64) -> Option<()> {
    let word = b.function.word;
    let size = b.constant(word, size);
    (b.ty(to) == word && b.ty(from) == word)
        .then(|| _ = b.effect(Op::Copy(natural_align(word)), &[to, from, size], &[]))
}

fn natural_align(ty: Type) -> Align {
    Align::new(ty.bytes().into())
}
