//! LLVM's intrinsics that only Arm has or that it does in its own way, and the `va_list`.
//!
//! A `va_list` is just the address of the next argument (AAPCS32 section 8.1.4). So the frame of a
//! variadic function starts with room for `r0` to `r3`, right below the arguments on the stack.

use brine_backend_common::variadic;
use brine_middle::{Builder, NodeId, Op, Signature, Type, Values, VendorIntrinsic};

use crate::convention;
use crate::features::Feature;
use crate::inst::opcodes::{self, INTRINSICS};
use crate::inst::{Opcode, Trait};

pub fn named(name: &str) -> Option<VendorIntrinsic> {
    let name = name.strip_prefix("llvm.arm.")?;
    let id = INTRINSICS.iter().position(|(_, opcode)| opcode.mnemonic == name)?;
    Some(VendorIntrinsic { id: id as u16, pure: !INTRINSICS[id].1.has(Trait::HasEffect) })
}

/// The instruction of an intrinsic, and the feature that it needs.
pub fn numbered(id: u16) -> (Option<Feature>, &'static Opcode) {
    INTRINSICS[usize::from(id)]
}

pub fn expand(
    b: &mut Builder,
    name: &str,
    arguments: &[NodeId],
    results: &[Type],
) -> Option<Values> {
    match (name.trim_end_matches(".p0"), arguments) {
        ("llvm.va_start", &[list]) => variadic::start_below_stack_arguments(b, list)?,
        ("llvm.va_copy", &[to, from]) => variadic::copy(b, to, from, 4)?,
        (_, &[x]) if results == [Type::I32] => return saturating_conversion(b, name, x),
        _ => return None,
    }
    Some(Values::new())
}

/// `vcvt` clamps its result and makes zero of a NaN, just as Rust's `as` does.
fn saturating_conversion(b: &mut Builder, name: &str, x: NodeId) -> Option<Values> {
    let (opcode, feature) = match name {
        "llvm.fptosi.sat.i32.f32" => (&opcodes::VCVT_TO_SIGNED, Feature::Single),
        "llvm.fptoui.sat.i32.f32" => (&opcodes::VCVT_TO_UNSIGNED, Feature::Single),
        "llvm.fptosi.sat.i32.f64" => (&opcodes::VCVT_TO_SIGNED, Feature::Vfp2Double),
        "llvm.fptoui.sat.i32.f64" => (&opcodes::VCVT_TO_UNSIGNED, Feature::Vfp2Double),
        _ => return None,
    };
    let id = INTRINSICS.iter().position(|row| row.1 == opcode)? as u16;
    let is_present = feature.is_in(b.function.features);
    is_present.then(|| Values::from_slice(&[b.node(Op::Vendor(id), Type::I32, &[x])]))
}

pub fn add_unnamed_params(signature: &mut Signature) {
    if let Ok(named) = convention::lay_out(signature) {
        variadic::add_params(signature, &named, None);
    }
}
