//! Where arguments and results are passed: AAPCS64 section 6.8, as LLVM applies it to values that
//! rustc has already classified.
//!
//! Apple departs from it in three ways ("Writing ARM64 code for Apple platforms"): arguments on the
//! stack are packed, a pair may start in an odd register, and all variadic arguments are on the stack.

use brine_backend_common::registers::RegSet;
use brine_middle::{Convention, Param, Passing, Signature, Type};
use brine_platform::Abi;
use smallvec::SmallVec;

use crate::registers::{CALLEE_SAVED, MOSTLY_PRESERVED, RESULT_ADDRESS, Reg};
use crate::{Error, Result};

/// How many registers of each class pass arguments, and results.
const REGISTERS: u8 = 8;

/// Where one argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// An offset into the argument area.
    Stack(u32),
}

/// Where the values of one signature are.
pub struct Assignment {
    pub params: SmallVec<[Place; 8]>,
    pub results: SmallVec<[Reg; 4]>,
    pub stack_size: u32,
    /// How many general registers, and vector registers, are left for further arguments.
    pub unused_registers: [u8; 2],
}

/// The next free general and vector register.
#[derive(Default)]
struct Free([u8; 2]);

impl Free {
    /// Takes `count` registers in a row for values like `param`, or else uses the class up.
    fn take(&mut self, param: Param, count: u8) -> Option<impl Iterator<Item = Reg> + use<>> {
        let next = &mut self.0[usize::from(!param.ty.is_int())];
        let first = *next;
        *next = (first + count).min(REGISTERS);
        let make = if param.ty.is_int() { Reg::general } else { Reg::vector };
        (first + count <= REGISTERS).then(|| (first..first + count).map(make))
    }
}

impl Assignment {
    pub fn of(signature: &Signature, abi: Abi) -> Result<Assignment> {
        if matches!(signature.convention, Convention::Win64 | Convention::Interrupt) {
            return Err(Error::unsupported("a convention of x86-64 on AArch64"));
        }
        // LLVM widens the lanes of such a vector, and C has none.
        let is_odd = |ty: Type| ty.lanes() > 1 && ty.lane().is_int() && ty.bytes() < 8;
        if let Some(odd) =
            signature.params.iter().chain(&signature.results).find(|it| is_odd(it.ty))
        {
            return Err(Error::unsupported(format!("passing `{}` by value on AArch64", odd.ty)));
        }
        let mut free = Free::default();
        let results = signature.results.iter().map(|&result| free.take(result, 1)?.next());
        let results = (results.collect::<Option<_>>())
            .ok_or_else(|| Error::unsupported("more results than there are result registers"))?;
        let mut assignment = Assignment {
            params: SmallVec::new(),
            results,
            stack_size: 0,
            unused_registers: [0; 2],
        };
        let mut free = Free::default();
        let first_variadic = signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize);
        while let Some(&param) = signature.params.get(assignment.params.len()) {
            let is_variadic = assignment.params.len() >= first_variadic;
            if abi == Abi::Apple && is_variadic {
                free = Free([REGISTERS; 2]);
            }
            assignment.add(param, &mut free, abi == Abi::Apple && !is_variadic)?;
        }
        assignment.unused_registers = free.0.map(|next| REGISTERS - next);
        Ok(assignment)
    }

    /// Places `param` and the rest of its pair or array, which are never split.
    fn add(&mut self, param: Param, free: &mut Free, is_packed: bool) -> Result<()> {
        let bytes = param.ty.bytes().next_power_of_two();
        let (count, align) = match param.passing {
            Passing::ResultAddress => {
                self.params.push(Place::Reg(RESULT_ADDRESS));
                return Ok(());
            }
            // It marks where the unnamed arguments of a variadic function start.
            Passing::ByValue { size: 0, .. } => {
                self.params.push(Place::Stack(self.stack_size.next_multiple_of(8)));
                return Ok(());
            }
            Passing::ByValue { .. } => return Err(Error::unsupported("`byval` on AArch64")),
            Passing::PairLow if is_packed => (2, 16),
            Passing::PairLow => {
                free.0[0] = free.0[0].next_multiple_of(2);
                (2, 16)
            }
            Passing::ArrayStart(length) => (length, bytes),
            _ => (1, bytes),
        };
        if let Some(registers) = free.take(param, count) {
            self.params.extend(registers.map(Place::Reg));
            return Ok(());
        }
        let start = self.stack_size.next_multiple_of(if is_packed { align } else { align.max(8) });
        self.params.extend((0..count.into()).map(|at: u32| Place::Stack(start + at * bytes)));
        self.stack_size = start + u32::from(count) * bytes;
        Ok(())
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

    /// The stack offsets of arguments that follow eight words.
    fn offsets(types: &[Type], fixed_params: Option<u32>, abi: Abi) -> Vec<u32> {
        let params = [&[Type::I64; 8], types].concat();
        let signature = Signature { fixed_params, ..Signature::of(&params, &[]) };
        let places = Assignment::of(&signature, abi).unwrap().params;
        let on_stack = |place| if let Place::Stack(offset) = place { Some(offset) } else { None };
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
