//! Where arguments and results are passed: the System V convention, as LLVM applies it to values
//! that rustc has already classified (psABI section 3.2.3), that of `extern "win64"`, and what the
//! processor hands to an interrupt handler (Intel's manual, volume 3, "64-Bit Mode Stack Frame").

use brine_backend_common::registers::RegSet;
use brine_middle::{Convention, Function, Param, Passing, Signature, Type};
use smallvec::SmallVec;

use crate::features::{Feature, Features};
use crate::registers::{CALLEE_SAVED, CALLER_SAVED, Reg, X86Reg};
use crate::{Error, Result, vector};

pub const INTEGER_ARGUMENTS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
pub const VECTOR_ARGUMENTS: u8 = 8;
pub const WINDOWS_ARGUMENTS: [Reg; 4] = [Reg::RCX, Reg::RDX, Reg::R8, Reg::R9];
const INTEGER_RESULTS: [Reg; 3] = [Reg::RAX, Reg::RDX, Reg::RCX];
const VECTOR_RESULTS: u8 = 4;

/// Where one argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// An offset into the argument area.
    Stack(i32),
}

/// Where the values of one signature are.
pub struct Assignment {
    pub params: SmallVec<[Place; 8]>,
    pub results: SmallVec<[Reg; 4]>,
    /// The parameters whose place holds only the address of a copy. Each has its position, and the
    /// offset in the argument area at which a caller makes that copy.
    pub by_reference: SmallVec<[(usize, i32); 1]>,
    pub stack_size: u32,
    pub stack_align: u32,
    /// How many vector registers hold arguments, which a variadic callee is told in `al`.
    pub vector_count: u8,
}

impl Assignment {
    pub fn of(signature: &Signature) -> Result<Assignment> {
        let mut assignment = Assignment {
            params: SmallVec::new(),
            results: results(signature)?,
            by_reference: SmallVec::new(),
            stack_size: 0,
            stack_align: 16,
            vector_count: 0,
        };
        match signature.convention {
            Convention::Win64 => return assignment.by_position(signature),
            Convention::Interrupt => return assignment.of_interrupt(signature),
            Convention::C | Convention::PreserveMost => {}
        }
        let mut integers = INTEGER_ARGUMENTS.iter();
        for param in &signature.params {
            let ty = passed_type(param.ty);
            let follows_on_stack = matches!(assignment.params.last(), Some(Place::Stack(_)));
            let place = match param.passing {
                Passing::ByValue { size, align } => {
                    assignment.reserve(size, align.bytes() as u32)?
                }
                // A pair is never split, and a register that it leaves goes to a later argument.
                Passing::PairLow if integers.len() < 2 => assignment.reserve(8, 16)?,
                Passing::PairHigh if follows_on_stack => assignment.reserve(8, 8)?,
                _ if ty.is_int() => match integers.next() {
                    Some(&reg) => Place::Reg(reg),
                    None => assignment.reserve(8, 8)?,
                },
                _ if assignment.vector_count < VECTOR_ARGUMENTS => {
                    assignment.vector_count += 1;
                    Place::Reg(Reg::vector(assignment.vector_count - 1))
                }
                _ => assignment.reserve(stack_bytes(ty), stack_bytes(ty))?,
            };
            assignment.params.push(place);
        }
        Ok(assignment)
    }

    /// The Windows convention: each argument has a word of the stack, and the first four leave
    /// theirs empty for a register. A vector or an `f128` is passed by reference.
    fn by_position(mut self, signature: &Signature) -> Result<Assignment> {
        let is_by_reference = |ty: Type| stack_bytes(passed_type(ty)) > 8;
        for (position, param) in signature.params.iter().enumerate() {
            if matches!(param.passing, Passing::ByValue { .. }) {
                return Err(Error::unsupported("`byval` in the Windows convention"));
            }
            let on_stack = self.reserve(8, 8)?;
            self.params.push(match WINDOWS_ARGUMENTS.get(position) {
                Some(&reg) if passed_type(param.ty).is_int() || is_by_reference(param.ty) => {
                    Place::Reg(reg)
                }
                Some(_) => Place::Reg(Reg::vector(position as u8)),
                None => on_stack,
            });
        }
        self.stack_size = self.stack_size.max(8 * WINDOWS_ARGUMENTS.len() as u32);
        for (position, param) in signature.params.iter().enumerate() {
            if is_by_reference(param.ty) {
                // LLVM reads the copy with an aligned load.
                let bytes = stack_bytes(param.ty);
                let offset = self.make_room(bytes, bytes)?;
                self.by_reference.push((position, offset));
            }
        }
        Ok(self)
    }

    /// The interrupt's frame starts where a return address would be. An error code is below that.
    fn of_interrupt(mut self, signature: &Signature) -> Result<Assignment> {
        let is_frame = |param: &Param| matches!(param.passing, Passing::ByValue { .. });
        let is_code = |param: &Param| param.ty.is_int() && !is_frame(param);
        let is_valid = match &signature.params[..] {
            [] => true,
            [frame] => is_frame(frame),
            [frame, code] => is_frame(frame) && is_code(code),
            _ => false,
        };
        if !is_valid || !signature.results.is_empty() {
            return Err(Error::unsupported(
                "an interrupt handler that takes more than a frame and an error code of one word",
            ));
        }
        self.params.extend([-8, -16].map(Place::Stack).into_iter().take(signature.params.len()));
        Ok(self)
    }

    /// Where the copy of a parameter goes, if that is passed by reference.
    pub fn copy_of(&self, position: usize) -> Option<i32> {
        self.by_reference.iter().find(|entry| entry.0 == position).map(|entry| entry.1)
    }

    fn reserve(&mut self, size: u32, align: u32) -> Result<Place> {
        self.make_room(size, align).map(Place::Stack)
    }

    fn make_room(&mut self, size: u32, align: u32) -> Result<i32> {
        let start = u64::from(self.stack_size).next_multiple_of(align.max(8).into());
        let end = start + u64::from(size).next_multiple_of(8);
        if end > 1 << 30 {
            return Err(Error::unsupported("more than 1 GiB of arguments on the stack"));
        }
        self.stack_size = end as u32;
        self.stack_align = self.stack_align.max(align);
        Ok(start as i32)
    }
}

fn results(signature: &Signature) -> Result<SmallVec<[Reg; 4]>> {
    let mut integers = INTEGER_RESULTS.into_iter();
    let mut vectors = (0..VECTOR_RESULTS).map(Reg::vector);
    (signature.results.iter())
        .map(
            |result| if passed_type(result.ty).is_int() { integers.next() } else { vectors.next() },
        )
        .collect::<Option<_>>()
        .ok_or_else(|| Error::unsupported("more results than there are result registers"))
}

/// LLVM passes a vector of one lane as that lane.
pub fn passed_type(ty: Type) -> Type {
    if ty.lanes() == 1 { ty.lane() } else { ty }
}

/// The size and alignment of a value's place in memory. LLVM widens a short vector.
fn stack_bytes(ty: Type) -> u32 {
    register_bytes(ty).max(if ty.is_vector() { 16 } else { 8 })
}

/// How much of a vector register a value of a floating-point or vector type occupies.
pub fn register_bytes(ty: Type) -> u32 {
    if ty.is_vector() { vector::register_bytes(ty) } else { ty.bytes().max(4) }
}

/// The position of the parameter that is also returned in `rax`, if there is one.
pub fn result_address(signature: &Signature) -> Option<usize> {
    signature.params.iter().position(|param| param.passing == Passing::ResultAddress)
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
    }
    let returned =
        results(signature)?.into_iter().chain(result_address(signature).map(|_| Reg::RAX));
    let free: RegSet = returned.chain([Reg::R11]).map(Reg::physical).collect();
    Ok(CALLEE_SAVED | (general - free))
}
