//! The `va_list` of a variadic function, which is the address of the next argument.
//!
//! So the argument registers must be saved just below the arguments on the stack. The frame of a
//! variadic function starts with [`save_area`], which `va_start` fills.

use brine_backend_common::variadic;
use brine_middle::{Builder, Function, NodeId, Signature};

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

pub fn copy(b: &mut Builder, to: NodeId, from: NodeId) -> Option<()> {
    variadic::copy(b, to, from, b.word().bytes().into())
}
