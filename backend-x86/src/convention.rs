//! Where arguments and results are passed: the System V convention, as LLVM applies it to values
//! that rustc has already classified (psABI section 3.2.3), that of `extern "win64"`, and what the
//! processor hands to an interrupt handler (Intel's manual, volume 3, "64-Bit Mode Stack Frame").

use brine_backend_common::convention::{
    Allotment, ArgumentLoc, CallingConvention, Pairs, SignatureLayout, result_address,
};
use brine_backend_common::registers::RegSet;
use brine_middle::{Convention, Function, Param, Passing, Signature, Type};

use crate::features::{Feature, Features};
use crate::registers::{CALLEE_SAVED, CALLER_SAVED, Reg, X86Reg};
use crate::{Error, Result};

const FOUR_VECTORS: [Reg; 4] = Reg::vector(0).and_following();

pub const SYSTEM_V: CallingConvention = CallingConvention {
    word: Type::I64,
    arguments: [
        &[Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9],
        &Reg::vector(0).and_following::<8>(),
    ],
    results: [&[Reg::RAX, Reg::RDX, Reg::RCX], &FOUR_VECTORS],
    allotment: Allotment::Backfilling,
    pairs: Pairs::Whole,
    floats_fall_back: false,
    keeps_arrays_whole: false,
    result_address: None,
    returned_result_address: Some(Reg::RAX),
    extension_bits: 32,
    unwraps_single_lanes: true,
    least_vector_bytes: 16,
    largest_direct_bytes: u32::MAX,
    stack_align: 16,
    home_area: 0,
    packs_stack: false,
    stacks_variadics: false,
    allows_tail_calls: true,
};

/// For a callee that keeps the registers of its arguments too.
const PRESERVING: CallingConvention = CallingConvention { allows_tail_calls: false, ..SYSTEM_V };

const WINDOWS: CallingConvention = CallingConvention {
    arguments: [&[Reg::RCX, Reg::RDX, Reg::R8, Reg::R9], &FOUR_VECTORS],
    allotment: Allotment::ByPosition,
    pairs: Pairs::Separate,
    largest_direct_bytes: 8,
    home_area: 32,
    ..SYSTEM_V
};

pub fn lay_out(signature: &Signature) -> Result<SignatureLayout> {
    match signature.convention {
        Convention::C => SYSTEM_V.lay_out(signature),
        Convention::PreserveMost => PRESERVING.lay_out(signature),
        Convention::Win64 if signature.params.iter().any(is_by_value) => {
            Err(Error::unsupported("`byval` in the Windows convention"))
        }
        Convention::Win64 => WINDOWS.lay_out(signature),
        Convention::Interrupt => lay_out_interrupt(signature),
        Convention::MachineInterrupt | Convention::SupervisorInterrupt => Err(foreign()),
    }
}

fn foreign() -> Error {
    Error::unsupported("a convention of RISC-V on x86-64")
}

fn is_by_value(param: &Param) -> bool {
    matches!(param.passing, Passing::ByValue { .. })
}

/// The interrupt's frame starts where a return address would be. An error code is below that.
fn lay_out_interrupt(signature: &Signature) -> Result<SignatureLayout> {
    let is_valid = match &signature.params[..] {
        [] => true,
        [frame] => is_by_value(frame),
        [frame, code] => is_by_value(frame) && code.ty.is_int() && !is_by_value(code),
        _ => false,
    };
    if !is_valid || !signature.results.is_empty() {
        return Err(Error::unsupported(
            "an interrupt handler that takes more than a frame and an error code of one word",
        ));
    }
    let params = [-8, -16].map(ArgumentLoc::Stack)[..signature.params.len()].into();
    Ok(SignatureLayout { params, ..PRESERVING.lay_out(&Signature::default())? })
}

/// The vector registers that a function must keep, and how many bytes of each.
pub fn preserved_vectors(function: &Function) -> Result<(impl Iterator<Item = Reg> + use<>, u32)> {
    let features = Features::from(function.features);
    let (first, bytes) = match function.signature.convention {
        // Such code may run before the vector registers are switched on.
        _ if features.has(Feature::SoftFloat) => (16, 0),
        Convention::C | Convention::PreserveMost => (16, 0),
        Convention::Win64 => (6, 16),
        Convention::Interrupt if features.has(Feature::Avx512f) => {
            return Err(Error::unsupported("an interrupt handler that may use AVX-512"));
        }
        Convention::Interrupt => (0, features.vector_bytes()),
        Convention::MachineInterrupt | Convention::SupervisorInterrupt => return Err(foreign()),
    };
    Ok(((first..16).map(Reg::vector), bytes))
}

/// Whether the processor has pushed an error code when the function starts.
pub fn has_error_code(signature: &Signature) -> bool {
    signature.convention == Convention::Interrupt && signature.params.len() == 2
}

/// The general registers that a function with this signature must leave as it found them.
pub fn preserved_by(signature: &Signature) -> Result<RegSet> {
    let general = CALLER_SAVED & RegSet::class(Reg::RAX.class());
    match signature.convention {
        Convention::C => return Ok(CALLEE_SAVED),
        Convention::Win64 => {
            return Ok(CALLEE_SAVED.with(Reg::RSI.physical()).with(Reg::RDI.physical()));
        }
        Convention::PreserveMost => {}
        Convention::Interrupt => return Ok(CALLEE_SAVED | general),
        Convention::MachineInterrupt | Convention::SupervisorInterrupt => return Err(foreign()),
    }
    let returned = PRESERVING
        .result_registers(signature)?
        .into_iter()
        .chain(result_address(signature).map(|_| Reg::RAX));
    let free: RegSet = returned.chain([Reg::R11]).map(Reg::physical).collect();
    Ok(CALLEE_SAVED | (general - free))
}
