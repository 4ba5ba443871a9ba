//! The `va_list` of a variadic function, which is the address of the next argument.
//!
//! So the argument registers must be saved just below the arguments on the stack. The frame of a
//! variadic function starts with [`save_area`], which `va_start` fills.

use brine_backend_common::variadic::{self, store};
use brine_middle::{Align, Builder, Function, NodeId, Op, Signature};

use crate::convention;
use crate::target::Variant;

pub fn add_params(signature: &mut Signature, variant: Variant) {
    if let Ok(named) = convention::lay_out(signature, variant) {
        variadic::add_params(signature, &named, None);
    }
}

/// The bytes that a function keeps free at the top of its frame.
pub fn save_area(function: &Function) -> u32 {
    let signature = &function.signature;
    let unnamed = signature.fixed_params.map(|fixed| signature.params.len() as u32 - fixed);
    (unnamed.unwrap_or(0).saturating_sub(1) * function.word.bytes()).next_multiple_of(16)
}

pub fn start(b: &mut Builder, list: NodeId) -> Option<()> {
    let (in_registers, on_stack) = variadic::unnamed_arguments(b, list)?;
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

pub fn copy(b: &mut Builder, to: NodeId, from: NodeId) -> Option<()> {
    variadic::copy(b, to, from, b.word().bytes().into())
}
