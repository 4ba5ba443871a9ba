//! Where arguments and results are passed: AAPCS64 section 6.8, as LLVM applies it to values that
//! rustc has already classified.

use brine_backend_common::convention::{Allotment, CallingConvention, Pairs, SignatureLayout};
use brine_backend_common::registers::RegSet;
use brine_middle::{Convention, Passing, Signature, Type};
use brine_platform::Abi;

use crate::registers::{CALLEE_SAVED, MOSTLY_PRESERVED, RESULT_ADDRESS, Reg};
use crate::{Error, Result};

const REGISTERS: [&[Reg]; 2] =
    [&Reg::general(0).and_following::<8>(), &Reg::vector(0).and_following::<8>()];

pub const AAPCS: CallingConvention = CallingConvention {
    word: Type::I64,
    arguments: REGISTERS,
    results: REGISTERS,
    allotment: Allotment::InOrder,
    pairs: Pairs::WholeAndEven,
    floats_fall_back: false,
    keeps_arrays_whole: true,
    result_address: Some(RESULT_ADDRESS),
    returned_result_address: None,
    extension_bits: 32,
    unwraps_single_lanes: false,
    least_vector_bytes: 1,
    largest_direct_bytes: u32::MAX,
    stack_align: 16,
    home_area: 0,
    packs_stack: false,
    stacks_variadics: false,
    allows_tail_calls: true,
};

/// See "Writing ARM64 code for Apple platforms".
const APPLE: CallingConvention =
    CallingConvention { pairs: Pairs::Whole, packs_stack: true, stacks_variadics: true, ..AAPCS };

pub fn lay_out(signature: &Signature, abi: Abi) -> Result<SignatureLayout> {
    if !matches!(signature.convention, Convention::C | Convention::PreserveMost) {
        return Err(Error::unsupported("a convention of another architecture on AArch64"));
    }
    for param in signature.params.iter().chain(&signature.results) {
        // LLVM widens the lanes of such a vector, and C has none.
        if param.ty.lanes() > 1 && param.ty.lane().is_int() && param.ty.bytes() < 8 {
            return Err(Error::unsupported(format!("passing `{}` by value on AArch64", param.ty)));
        }
        // An empty one only marks where the unnamed arguments of a variadic function start.
        if matches!(param.passing, Passing::ByValue { size: 1.., .. }) {
            return Err(Error::unsupported("`byval` on AArch64"));
        }
    }
    match abi {
        Abi::Standard => AAPCS.lay_out(signature),
        Abi::Apple => APPLE.lay_out(signature),
    }
}

/// The registers that a function with this signature must leave as it found them.
pub fn preserved_by(signature: &Signature) -> RegSet {
    match signature.convention {
        Convention::PreserveMost => CALLEE_SAVED | MOSTLY_PRESERVED,
        _ => CALLEE_SAVED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use brine_backend_common::convention::ArgumentLoc;

    /// The stack offsets of arguments that follow eight words.
    fn offsets(types: &[Type], fixed_params: Option<u32>, abi: Abi) -> Vec<i32> {
        let params = [&[Type::I64; 8], types].concat();
        let signature = Signature { fixed_params, ..Signature::of(&params, &[]) };
        let places = lay_out(&signature, abi).unwrap().params;
        let on_stack =
            |place| if let ArgumentLoc::Stack(offset) = place { Some(offset) } else { None };
        places.into_iter().filter_map(on_stack).collect()
    }

    #[test]
    fn apple_packs_fixed_arguments_and_stacks_variadic_ones() {
        let types = [Type::I8, Type::I16, Type::I8, Type::I32, Type::F64];
        assert_eq!(offsets(&types, None, Abi::Standard), [0, 8, 16, 24]);
        assert_eq!(offsets(&types, None, Abi::Apple), [0, 2, 4, 8]);
        assert_eq!(offsets(&types, Some(11), Abi::Apple), [0, 2, 4, 8, 16]);
        assert_eq!(offsets(&[Type::I32], Some(7), Abi::Apple), [0, 8]);
    }
}
