//! Calling conventions as data, and the one algorithm that places a signature's values by them.
//!
//! rustc has already classified each argument: an aggregate arrives as scalars, as an array of them,
//! or as an address. What is left is to hand out registers from left to right, general and vector
//! ones apart, and to put what gets none on the stack.
//!
//! ```text
//! System V:  (i64, f64, i64, i64, i64, i64, pair of i64, i64)
//!             rdi  xmm0 rsi  rdx  rcx  r8   [0] and [8]  r9
//! ```

use brine_middle::{Param, Passing, Signature, Type};
use smallvec::SmallVec;

use crate::backend::{Error, Result};
use crate::machine::Reg;

/// The most bytes of arguments on the stack, which leaves room in a 32-bit offset.
const STACK_LIMIT: u64 = 1 << 30;

pub struct CallingConvention {
    /// The type of an address. Its size is also the least room that an argument takes on the stack.
    pub word: Type,
    /// The general and then the vector registers that pass arguments, in the order of their use.
    pub arguments: [&'static [Reg]; 2],
    pub results: [&'static [Reg]; 2],
    pub allotment: Allotment,
    /// How the two words of a double-word integer are placed.
    pub pairs: Pairs,
    /// Whether a float takes a general register if it is variadic, or finds none of its own class.
    pub floats_fall_back: bool,
    /// Whether the elements of an array are all in registers or all on the stack.
    pub keeps_arrays_whole: bool,
    /// Where the address of a large result is passed, if not as an ordinary argument.
    pub result_address: Option<Reg>,
    /// Where the callee hands that address back, if it does.
    pub returned_result_address: Option<Reg>,
    /// The width to which a narrow integer is extended, if its parameter asks for that.
    pub extension_bits: u32,
    /// Whether a vector of one lane is passed as that lane.
    pub unwraps_single_lanes: bool,
    /// A shorter vector is widened to this many bytes.
    pub least_vector_bytes: u32,
    /// A larger value is copied by the caller, who passes the address of the copy. If the result is a
    /// larger integer, the caller passes the address of room for it, before all arguments.
    pub largest_direct_bytes: u32,
    /// The alignment of the stack at a call.
    pub stack_align: u32,
    /// The bytes below the first stack argument that the caller reserves for the callee.
    pub home_area: u32,
    /// Whether a fixed argument takes only its own size and alignment on the stack.
    pub packs_stack: bool,
    /// Whether every variadic argument goes on the stack.
    pub stacks_variadics: bool,
    /// Not if the epilogue restores registers that pass arguments.
    pub allows_tail_calls: bool,
}

/// How registers are handed out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allotment {
    /// In order. Once a value has gone on the stack, its class has no registers left.
    InOrder,
    /// In order, and the registers that a value could not use go to later ones.
    Backfilling,
    /// The argument's position chooses the register, whatever the classes of those before it.
    ByPosition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairs {
    /// As two arguments.
    Separate,
    /// Both in registers, or both on the stack and aligned to two words.
    Whole,
    /// The same, and the first register is an even one.
    WholeAndEven,
    /// The high word may be on the stack alone. If both are there, they are aligned to two words, and
    /// a variadic pair starts at an even register.
    Split,
}

/// Where one argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentLoc {
    Reg(Reg),
    /// An offset into the argument area.
    Stack(i32),
}

/// Where the values of one signature are.
pub struct SignatureLayout {
    pub convention: &'static CallingConvention,
    pub params: SmallVec<[ArgumentLoc; 8]>,
    pub results: SmallVec<[Reg; 4]>,
    /// The values that are passed as the address of a copy.
    pub by_reference: SmallVec<[Referenced; 1]>,
    /// If the results are the words of an integer that is returned in memory, the offset of a
    /// caller's room for it in the argument area.
    pub result_room: Option<i32>,
    /// A whole number of words.
    pub stack_size: u32,
    pub stack_align: u32,
    /// How many general registers, and how many vector registers, are no longer free for arguments.
    pub used_registers: [usize; 2],
}

/// A value that is passed as the address of a copy. Each of its parameters has the place of that address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Referenced {
    /// The position of its first parameter, and how many it has.
    pub first: usize,
    pub count: usize,
    /// Where in the argument area a caller makes the copy.
    pub offset: i32,
}

/// An index into the lists of registers.
fn class_of(ty: Type) -> usize {
    usize::from(!ty.is_int())
}

/// How many parameters are copied together, if `param` is passed by reference.
fn parts_of(param: Param) -> usize {
    if let Passing::WideStart(words) = param.passing { words.into() } else { 1 }
}

impl CallingConvention {
    pub fn lay_out(&'static self, signature: &Signature) -> Result<SignatureLayout> {
        let mut layout = SignatureLayout {
            convention: self,
            params: SmallVec::new(),
            results: self.result_registers(signature)?,
            by_reference: SmallVec::new(),
            result_room: None,
            stack_size: self.home_area,
            stack_align: self.stack_align,
            used_registers: [0; 2],
        };
        let result_bytes = self.bytes_returned_in_memory(signature);
        layout.used_registers[0] = result_bytes.is_some().into();
        let first_variadic = signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize);
        while let Some(&param) = signature.params.get(layout.params.len()) {
            layout.place(param, layout.params.len() >= first_variadic)?;
        }
        for index in 0..layout.by_reference.len() {
            // LLVM reads the copy with an aligned load.
            let bytes = self.whole_bytes(signature.params[layout.by_reference[index].first]);
            layout.by_reference[index].offset = layout.reserve(bytes, bytes)?;
        }
        if let Some(bytes) = result_bytes {
            layout.result_room = Some(layout.reserve(bytes, bytes)?);
        }
        layout.stack_size = layout.stack_size.next_multiple_of(self.word.bytes());
        Ok(layout)
    }

    pub fn result_registers(&self, signature: &Signature) -> Result<SmallVec<[Reg; 4]>> {
        let mut free = self.results.map(<[Reg]>::iter);
        let next = |result: &Param| match free[class_of(self.passed_type(result.ty))].next() {
            None if self.floats_fall_back => free[0].next().copied(),
            reg => reg.copied(),
        };
        let registers: Option<_> = signature.results.iter().map(next).collect();
        registers.ok_or_else(|| Error::unsupported("more results than there are result registers"))
    }

    /// The type that a value of type `ty` has while it is passed.
    pub fn passed_type(&self, ty: Type) -> Type {
        if self.unwraps_single_lanes && ty.lanes() == 1 { ty.lane() } else { ty }
    }

    /// The size of the room for the result, if the caller must provide that.
    #[inline]
    pub fn bytes_returned_in_memory(&self, signature: &Signature) -> Option<u32> {
        let is_wide = |result: &&Param| matches!(result.passing, Passing::WideStart(_));
        let bytes = self.whole_bytes(*signature.results.first().filter(is_wide)?);
        (bytes > self.largest_direct_bytes).then_some(bytes)
    }

    /// The size in memory of the value that starts with `param`.
    fn whole_bytes(&self, param: Param) -> u32 {
        (self.bytes_of(self.passed_type(param.ty)) * parts_of(param) as u32).next_power_of_two()
    }

    /// The size of a value in memory, which is also its alignment.
    fn bytes_of(&self, ty: Type) -> u32 {
        let least = if ty.is_vector() { self.least_vector_bytes } else { 1 };
        ty.bytes().next_power_of_two().max(least)
    }
}

impl SignatureLayout {
    /// If this parameter is passed by reference, the position of the first in its copy.
    pub fn first_in_copy(&self, position: usize) -> Option<usize> {
        let holds = |it: &&Referenced| (it.first..it.first + it.count).contains(&position);
        self.by_reference.iter().find(holds).map(|it| it.first)
    }

    /// Places `param`, and with it the rest of a pair or an array that stays whole.
    fn place(&mut self, param: Param, is_variadic: bool) -> Result<()> {
        let (convention, position) = (self.convention, self.params.len());
        let word = convention.word.bytes();
        if convention.allotment == Allotment::ByPosition {
            self.used_registers = convention.arguments.map(|all| all.len().min(position));
        }
        if convention.stacks_variadics && is_variadic {
            self.used_registers = convention.arguments.map(<[Reg]>::len);
        }
        if convention.whole_bytes(param) > convention.largest_direct_bytes {
            let count = parts_of(param);
            self.by_reference.push(Referenced { first: position, count, offset: 0 });
            self.place(Param::plain(convention.word), is_variadic)?;
            self.params.resize(position + count, self.params[position]);
            return Ok(());
        }
        let ty = convention.passed_type(param.ty);
        let bytes = convention.bytes_of(ty);
        let (count, align) = match (param.passing, convention.result_address) {
            (Passing::ResultAddress, Some(reg)) => {
                self.params.push(ArgumentLoc::Reg(reg));
                return Ok(());
            }
            (Passing::ByValue { size, align }, _) => {
                let offset = self.reserve(size, word.max(align.bytes() as u32))?;
                self.params.push(ArgumentLoc::Stack(offset));
                return Ok(());
            }
            (Passing::PairLow, _) if convention.pairs == Pairs::Split => {
                if is_variadic {
                    self.used_registers[0] = self.used_registers[0].next_multiple_of(2);
                }
                (1, 2 * word)
            }
            (Passing::PairLow, _) if convention.pairs != Pairs::Separate => {
                if convention.pairs == Pairs::WholeAndEven {
                    self.used_registers[0] = self.used_registers[0].next_multiple_of(2);
                }
                (2, 2 * word)
            }
            (Passing::ArrayStart(length), _) if convention.keeps_arrays_whole => {
                (length.into(), bytes)
            }
            _ => (1, bytes),
        };

        let falls_back = convention.floats_fall_back
            && (is_variadic || self.used_registers[1] == convention.arguments[1].len());
        let class = if falls_back { 0 } else { class_of(ty) };
        let (all, used) = (convention.arguments[class], &mut self.used_registers[class]);
        if let Some(registers) = all.get(*used..*used + count) {
            *used += count;
            registers.iter().for_each(|&reg| self.params.push(ArgumentLoc::Reg(reg)));
            return Ok(());
        }
        if convention.allotment != Allotment::Backfilling {
            *used = all.len();
        }
        let align = if convention.packs_stack && !is_variadic { align } else { align.max(word) };
        let start = self.reserve(count as u32 * bytes, align)?;
        let offsets = (start..).step_by(bytes as usize).take(count);
        self.params.extend(offsets.map(ArgumentLoc::Stack));
        Ok(())
    }

    /// Makes room in the argument area, and returns its offset.
    fn reserve(&mut self, size: u32, align: u32) -> Result<i32> {
        let start = u64::from(self.stack_size).next_multiple_of(align.into());
        if start + u64::from(size) > STACK_LIMIT {
            return Err(Error::unsupported("more than 1 GiB of arguments on the stack"));
        }
        self.stack_size = start as u32 + size;
        self.stack_align = self.stack_align.max(align);
        Ok(start as i32)
    }
}

/// The position of the parameter that holds the address of a large result, if there is one.
pub fn result_address(signature: &Signature) -> Option<usize> {
    signature.params.iter().position(|param| param.passing == Passing::ResultAddress)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOUR: [&[Reg]; 2] = [&Reg::general(0).and_following::<4>(), &[]];

    /// The base standard of AAPCS32.
    const WORDS_OF_32_BITS: CallingConvention = CallingConvention {
        word: Type::I32,
        arguments: FOUR,
        results: FOUR,
        allotment: Allotment::InOrder,
        pairs: Pairs::WholeAndEven,
        floats_fall_back: false,
        keeps_arrays_whole: false,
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

    #[test]
    fn sizes_and_alignments_follow_the_word() {
        use ArgumentLoc::Stack;
        let (byte, half) = (Param::plain(Type::I8), |passing| Param { ty: Type::I32, passing });
        let (low, high) = (half(Passing::PairLow), half(Passing::PairHigh));
        let params = vec![byte, low, high, byte, low, high, byte];
        let layout =
            WORDS_OF_32_BITS.lay_out(&Signature { params, ..Signature::default() }).unwrap();
        let r = |number| ArgumentLoc::Reg(Reg::general(number));
        assert_eq!(layout.params[..], [r(0), r(2), r(3), Stack(0), Stack(8), Stack(12), Stack(16)]);
        assert_eq!((layout.stack_size, layout.stack_align), (20, 8));
    }
}
