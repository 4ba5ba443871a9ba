//! Where arguments and results are passed: the psABI's "Procedure Calling Convention", as LLVM
//! applies it to values that rustc has already classified.
//!
//! rustc never returns more than two values in registers. The optimiser may, between functions of
//! its own making, and those take the following argument registers.

use brine_backend_common::convention::{Allotment, CallingConvention, Pairs, SignatureLayout};
use brine_backend_common::registers::{RegClass, RegSet};
use brine_middle::{Convention, Function, Passing, Signature, Type};
use brine_platform::FloatAbi;

use crate::features::Feature;
use crate::inst::Opcode;
use crate::registers::{self, ARGUMENTS, FLOAT_ARGUMENTS, GENERAL, LINK, Reg};
use crate::target::Variant;
use crate::{Error, Result};

const fn convention(word: Type, bytes: u32, floats: &'static [Reg]) -> CallingConvention {
    CallingConvention {
        word,
        arguments: [&ARGUMENTS, floats],
        results: [&ARGUMENTS, floats],
        allotment: Allotment::InOrder,
        pairs: Pairs::Split,
        floats_fall_back: true,
        keeps_arrays_whole: false,
        result_address: None,
        returned_result_address: None,
        extension_bits: 8 * bytes,
        unwraps_single_lanes: false,
        least_vector_bytes: 1,
        largest_direct_bytes: 2 * bytes,
        stack_align: 16,
        home_area: 0,
        packs_stack: false,
        stacks_variadics: false,
        allows_tail_calls: true,
    }
}

pub const ILP32: CallingConvention = convention(Type::I32, 4, &[]);
const ILP32F: CallingConvention = convention(Type::I32, 4, &FLOAT_ARGUMENTS);
const LP64: CallingConvention = convention(Type::I64, 8, &[]);
/// Also `lp64f`, under which no graph has an `f64`.
const LP64D: CallingConvention = convention(Type::I64, 8, &FLOAT_ARGUMENTS);

pub fn lay_out(signature: &Signature, variant: Variant) -> Result<SignatureLayout> {
    match signature.convention {
        Convention::C | Convention::PreserveMost => {}
        Convention::MachineInterrupt | Convention::SupervisorInterrupt => {
            if !signature.params.is_empty() || !signature.results.is_empty() {
                return Err(Error::unsupported("an interrupt handler with parameters or results"));
            }
        }
        Convention::Win64 | Convention::Interrupt => {
            return Err(Error::unsupported("a convention of x86-64 on RISC-V"));
        }
    }
    // An empty one only marks where the unnamed arguments of a variadic function start.
    if signature.params.iter().any(|it| matches!(it.passing, Passing::ByValue { size: 1.., .. })) {
        return Err(Error::unsupported("`byval` on RISC-V"));
    }
    match (variant.is_64, variant.float_abi) {
        (false, FloatAbi::Soft) => ILP32.lay_out(signature),
        (false, FloatAbi::Single | FloatAbi::Hard) => ILP32F.lay_out(signature),
        (true, FloatAbi::Soft) => LP64.lay_out(signature),
        (true, FloatAbi::Single | FloatAbi::Hard) => LP64D.lay_out(signature),
    }
}

/// The instruction that returns from an interrupt, if the function is a handler.
pub fn interrupt_return(convention: Convention) -> Option<Opcode> {
    match convention {
        Convention::MachineInterrupt => Some(Opcode::Mret),
        Convention::SupervisorInterrupt => Some(Opcode::Sret),
        Convention::C | Convention::PreserveMost | Convention::Win64 | Convention::Interrupt => {
            None
        }
    }
}

/// The registers that a call keeps.
fn kept_by_calls(variant: Variant) -> RegSet {
    match variant.float_abi {
        FloatAbi::Soft => registers::saved(RegClass::Int),
        FloatAbi::Single | FloatAbi::Hard => {
            registers::saved(RegClass::Int) | registers::saved(RegClass::Vector)
        }
    }
}

pub fn call_clobbers(variant: Variant) -> RegSet {
    (GENERAL | RegSet::class(RegClass::Vector)) - kept_by_calls(variant)
}

/// The registers that a function must leave as it found them.
pub fn preserved_by(function: &Function, variant: Variant) -> Result<RegSet> {
    let convention = function.signature.convention;
    if convention == Convention::PreserveMost {
        return Err(Error::unsupported("the definition of an `extern \"rust-cold\"` function"));
    }
    Ok(match (interrupt_return(convention), Feature::F.is_in(function.features)) {
        (Some(_), true) => GENERAL | RegSet::class(RegClass::Vector),
        (Some(_), false) => GENERAL,
        (None, _) => kept_by_calls(variant).with(LINK.physical()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use brine_backend_common::convention::ArgumentLoc::{self, Stack};
    use brine_middle::Param;

    fn a(number: usize) -> ArgumentLoc {
        ArgumentLoc::Reg(ARGUMENTS[number])
    }

    /// The places of the parameters that follow this many words.
    fn places(words: usize, rest: &[Param], fixed_params: Option<u32>) -> Vec<ArgumentLoc> {
        let params = [&vec![Param::plain(Type::I32); words], rest].concat();
        let signature = Signature { params, fixed_params, ..Signature::default() };
        ILP32F.lay_out(&signature).unwrap().params[words..].to_vec()
    }

    #[test]
    fn a_pair_is_aligned_only_on_the_stack_or_if_it_is_variadic() {
        let pair: Vec<_> = Param::parts(Type::I32, 2).collect();
        assert_eq!(places(1, &pair, None), [a(1), a(2)]);
        assert_eq!(places(1, &pair, Some(1)), [a(2), a(3)]);
        assert_eq!(places(7, &pair, None), [a(7), Stack(0)]);
        assert_eq!(places(7, &pair, Some(1)), [Stack(0), Stack(4)]);
        assert_eq!(places(9, &pair, None), [Stack(8), Stack(12)]);
    }

    #[test]
    fn floats_take_general_registers_once_their_own_are_gone() {
        let floats = [Param::plain(Type::F32); 10];
        let last = ArgumentLoc::Reg(FLOAT_ARGUMENTS[7]);
        assert_eq!(places(7, &floats, None)[7..], [last, a(7), Stack(0)]);
        assert_eq!(places(1, &floats[..1], Some(1)), [a(1)]);
    }

    #[test]
    fn four_words_are_passed_and_returned_in_memory() {
        let wide: Vec<_> = Param::parts(Type::I32, 4).collect();
        let params = [&wide[..], &[Param::plain(Type::I8)]].concat();
        let layout = ILP32.lay_out(&Signature { params, results: wide, ..Signature::default() });
        let layout = layout.unwrap();
        assert_eq!(layout.params[..], [a(1), a(1), a(1), a(1), a(2)]);
        assert_eq!((layout.result_room, layout.stack_size), (Some(16), 32));
    }
}
