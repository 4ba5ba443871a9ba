//! Where arguments and results are passed: the System V convention, as LLVM applies it to values
//! that rustc has already classified (psABI section 3.2.3), and that of `extern "win64"`.

use brine_backend_common::mir::RegSet;
use brine_middle::{Convention, Passing, Signature, Type};
use smallvec::SmallVec;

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
            stack_size: 0,
            stack_align: 16,
            vector_count: 0,
        };
        if signature.convention == Convention::Win64 {
            return assignment.by_position(signature);
        }
        let mut integers = INTEGER_ARGUMENTS.iter();
        for param in &signature.params {
            let follows_on_stack = matches!(assignment.params.last(), Some(Place::Stack(_)));
            let place = match param.passing {
                Passing::ByValue { size, align } => {
                    assignment.reserve(size, align.bytes() as u32)?
                }
                // A pair is never split, and a register that it leaves goes to a later argument.
                Passing::PairLow if integers.len() < 2 => assignment.reserve(8, 16)?,
                Passing::PairHigh if follows_on_stack => assignment.reserve(8, 8)?,
                _ if param.ty.is_int() => match integers.next() {
                    Some(&reg) => Place::Reg(reg),
                    None => assignment.reserve(8, 8)?,
                },
                _ if assignment.vector_count < VECTOR_ARGUMENTS => {
                    assignment.vector_count += 1;
                    Place::Reg(Reg::vector(assignment.vector_count - 1))
                }
                _ => assignment.reserve(register_bytes(param.ty), register_bytes(param.ty))?,
            };
            assignment.params.push(place);
        }
        Ok(assignment)
    }

    /// The Windows convention: each argument has a word of the stack, and the first four leave
    /// theirs empty for a register.
    fn by_position(mut self, signature: &Signature) -> Result<Assignment> {
        for (position, param) in signature.params.iter().enumerate() {
            if param.ty.bytes() > 8 || matches!(param.passing, Passing::ByValue { .. }) {
                let construct = format!("a direct {} argument in the Windows convention", param.ty);
                return Err(Error::unsupported(construct));
            }
            let on_stack = self.reserve(8, 8)?;
            self.params.push(match WINDOWS_ARGUMENTS.get(position) {
                Some(&reg) if param.ty.is_int() => Place::Reg(reg),
                Some(_) => Place::Reg(Reg::vector(position as u8)),
                None => on_stack,
            });
        }
        self.stack_size = self.stack_size.max(8 * WINDOWS_ARGUMENTS.len() as u32);
        Ok(self)
    }

    fn reserve(&mut self, size: u32, align: u32) -> Result<Place> {
        let start = u64::from(self.stack_size).next_multiple_of(align.max(8).into());
        let end = start + u64::from(size).next_multiple_of(8);
        if end > 1 << 30 {
            return Err(Error::unsupported("more than 1 GiB of arguments on the stack"));
        }
        self.stack_size = end as u32;
        self.stack_align = self.stack_align.max(align);
        Ok(Place::Stack(start as i32))
    }
}

fn results(signature: &Signature) -> Result<SmallVec<[Reg; 4]>> {
    let mut integers = INTEGER_RESULTS.into_iter();
    let mut vectors = (0..VECTOR_RESULTS).map(Reg::vector);
    (signature.results.iter())
        .map(|result| if result.ty.is_int() { integers.next() } else { vectors.next() })
        .collect::<Option<_>>()
        .ok_or_else(|| Error::unsupported("more results than there are result registers"))
}

/// How much of a vector register a value of a floating-point or vector type occupies.
pub fn register_bytes(ty: Type) -> u32 {
    if ty.is_vector() { vector::register_bytes(ty) } else { ty.bytes().max(4) }
}

/// The position of the parameter that is also returned in `rax`, if there is one.
pub fn result_address(signature: &Signature) -> Option<usize> {
    signature.params.iter().position(|param| param.passing == Passing::ResultAddress)
}

/// The vector registers whose low 128 bits a function with this signature must keep.
pub fn preserved_vectors(signature: &Signature) -> impl Iterator<Item = Reg> + use<> {
    let first = if signature.convention == Convention::Win64 { 6 } else { 16 };
    (first..16).map(Reg::vector)
}

/// The general registers that a function with this signature must leave as it found them.
pub fn preserved_by(signature: &Signature) -> Result<RegSet> {
    match signature.convention {
        Convention::C => return Ok(CALLEE_SAVED),
        Convention::Win64 => {
            return Ok(CALLEE_SAVED.with(Reg::RSI.physical()).with(Reg::RDI.physical()));
        }
        Convention::PreserveMost => {}
        Convention::Interrupt => return Err(Error::unsupported("interrupt handlers")),
    }
    let returned =
        results(signature)?.into_iter().chain(result_address(signature).map(|_| Reg::RAX));
    let free: RegSet = returned.chain([Reg::R11]).map(Reg::physical).collect();
    let general = CALLER_SAVED & RegSet::class(Reg::RAX.class());
    Ok(CALLEE_SAVED | (general - free))
}
