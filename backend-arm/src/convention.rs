//! Where arguments and results are passed: AAPCS32 section 6.5, as LLVM applies it to values that
//! rustc has already classified.
//!
//! Where the base standard applies, legalisation has made integers of all floats. So a float here
//! always takes a floating-point register: the lowest that is free, even below one that is taken.
//!
//! ```text
//! (i32, pair of i32, f32, f64, f32, i32)
//!  r0   r2 and r3    s0   d1   s1   [0]
//! ```

use brine_backend_common::convention::{
    Allotment, ArgumentLoc, CallingConvention, Pairs, SignatureLayout,
};
use brine_middle::{Convention, Param, Passing, Signature, Type};

use crate::registers::Reg;
use crate::{Error, Result};

pub const GENERAL: [Reg; 4] = Reg::general(0).and_following();
const FLOATS: [Reg; 16] = Reg::vector(0).and_following();

/// What call lowering reads. The placement itself has rules that this form cannot state.
pub const AAPCS: CallingConvention = CallingConvention {
    word: Type::I32,
    arguments: [&GENERAL, &FLOATS],
    results: [&GENERAL, &FLOATS],
    allotment: Allotment::InOrder,
    pairs: Pairs::WholeAndEven,
    floats_fall_back: false,
    keeps_arrays_whole: true,
    result_address: None,
    returned_result_address: None,
    extension_bits: 32,
    unwraps_single_lanes: false,
    least_vector_bytes: 1,
    largest_direct_bytes: u32::MAX,
    stack_align: 8,
    home_area: 0,
    packs_stack: false,
    stacks_variadics: false,
    allows_tail_calls: true,
};

pub fn lay_out(signature: &Signature) -> Result<SignatureLayout> {
    // LLVM treats `preserve_most` as the ordinary convention here.
    if !matches!(signature.convention, Convention::C | Convention::PreserveMost) {
        return Err(Error::unsupported("another architecture's calling convention on Arm"));
    }
    let mut layout = AAPCS.lay_out(&Signature::default())?;
    let mut free = Free::ALL;
    for result in &signature.results {
        let reg = match result.ty.is_int() {
            true => free.general(),
            false => free.floats(result.ty, 1).map(Reg::vector),
        };
        let refusal = || Error::unsupported("more results than there are result registers");
        layout.results.push(reg.ok_or_else(refusal)?);
    }
    let mut free = Free::ALL;
    while let Some(&param) = signature.params.get(layout.params.len()) {
        place(&mut layout, &mut free, param)?;
    }
    layout.used_registers[0] = free.next_general;
    Ok(layout)
}

/// Places `param`, and with it the rest of the number or the array that it starts.
fn place(layout: &mut SignatureLayout, free: &mut Free, param: Param) -> Result<()> {
    let bytes = param.ty.bytes().max(4);
    let (count, align, is_array) = match param.passing {
        // An empty one only marks where the unnamed arguments of a variadic function start.
        Passing::ByValue { size: 0, .. } => {
            layout.params.push(ArgumentLoc::Stack(layout.stack_size as i32));
            return Ok(());
        }
        Passing::ByValue { .. } => return Err(Error::unsupported("`byval` on Arm")),
        Passing::PairLow => (2, 8, false),
        Passing::WideStart(words) => (words.into(), 8, false),
        Passing::ArrayStart(length) => (length.into(), bytes, true),
        Passing::PairArrayStart(words) => (words.into(), 8, true),
        _ => (1, bytes, false),
    };
    let end = layout.params.len() + count;
    if param.ty.is_int() {
        free.next_general = free.next_general.next_multiple_of(align as usize / 4);
        // An array is split between the registers and the stack only while that is empty.
        if is_array && layout.stack_size > 0 && free.next_general + count > GENERAL.len() {
            free.next_general = GENERAL.len();
        }
        let registers = std::iter::from_fn(|| free.general()).take(count);
        layout.params.extend(registers.map(ArgumentLoc::Reg));
    } else if let Some(first) = free.floats(param.ty, count) {
        let numbers = (first..).step_by(bytes as usize / 4).take(count);
        layout.params.extend(numbers.map(|number| ArgumentLoc::Reg(Reg::vector(number))));
    }
    if layout.params.len() < end {
        layout.stack_size = layout.stack_size.next_multiple_of(align);
    }
    while layout.params.len() < end {
        layout.params.push(ArgumentLoc::Stack(layout.stack_size as i32));
        layout.stack_size += bytes;
    }
    Ok(())
}

/// The argument registers that have not been handed out.
struct Free {
    next_general: usize,
    /// A bit for each single.
    floats: u32,
}

impl Free {
    const ALL: Free = Free { next_general: 0, floats: 0xffff };

    fn general(&mut self) -> Option<Reg> {
        GENERAL.get(self.next_general).copied().inspect(|_| self.next_general += 1)
    }

    /// The number of the first of `count` adjacent registers. If there are none, later floats get
    /// none either.
    fn floats(&mut self, ty: Type, count: usize) -> Option<u8> {
        let singles = if ty == Type::F64 { 2 } else { 1 };
        let run = (1 << (singles * count).min(FLOATS.len() + 1)) - 1;
        let mut starts = (0..FLOATS.len() as u8).step_by(singles);
        let first = starts.find(|first| self.floats >> first & run == run);
        self.floats &= first.map_or(0, |first| !(run << first));
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registers::name;

    fn places(params: &[Param]) -> String {
        let layout = lay_out(&Signature { params: params.into(), ..Signature::default() }).unwrap();
        let text = |(place, param): (&ArgumentLoc, &Param)| match *place {
            ArgumentLoc::Reg(reg) => name(reg, param.ty.bytes()),
            ArgumentLoc::Stack(offset) => offset.to_string(),
        };
        layout.params.iter().zip(params).map(text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn pairs_are_even_floats_fill_gaps_and_arrays_split_only_onto_an_empty_stack() {
        let [word, single, double] = [Type::I32, Type::F32, Type::F64].map(Param::plain);
        let start = |passing| Param { passing, ..word };
        let (pair, array) = (start(Passing::PairLow), start(Passing::ArrayStart(2)));
        assert_eq!(
            places(&[word, pair, word, single, double, single, word]),
            "r0 r2 r3 s0 d1 s1 0"
        );
        assert_eq!(places(&[word, word, word, pair, word, word]), "r0 r1 r2 0 4 8");
        assert_eq!(places(&[word, start(Passing::WideStart(4)), word, word, word]), "r0 r2 r3 0 4");
        assert_eq!(places(&[word, word, word, array, word]), "r0 r1 r2 r3 0");
        let crowded = [&[single][..], &[double; 8], &[single, word, word, word, array, word]];
        assert!(places(&crowded.concat()).ends_with("d7 0 8 r0 r1 r2 12 16"));
    }
}
