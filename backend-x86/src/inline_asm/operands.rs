//! Turns constraints into what the register allocator understands.
//!
//! The allocator knows two classes and fixed registers. An operand of a narrower class is given a
//! fixed register here. The mask registers and `zmm16` to `zmm31` are never allocated, so a value
//! for one of those travels in an ordinary register, and is moved by text around the template.

use brine_backend_common::assembly::constraints::{Input, clobber_role};
use brine_middle::{NodeId, Type};
use smallvec::SmallVec;

use super::constraints::{Class, Constraints};
use crate::inst::Role;
use crate::registers::{Reg, X86Reg};
use crate::select::Selector;
use crate::{Error, Result};

const ALLOCATED_VECTORS: usize = 16;

/// Where the template finds an operand.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// Where the allocator puts the instruction's operand with this position.
    Allocated(usize),
    Unallocated(Reg),
}

/// A move between an allocated operand and a register that the allocator does not know.
pub struct Transfer {
    pub position: usize,
    pub unallocated: Reg,
    pub ty: Type,
}

/// One piece of assembly's operands, while its instruction is being made.
#[derive(Default)]
pub struct Operands {
    /// The instruction's operands: inputs, then outputs.
    pub extras: SmallVec<[(Reg, Role); 8]>,
    /// For each output and then each input, unless it is an immediate.
    pub homes: SmallVec<[Option<Home>; 8]>,
    /// For each output that is used: its number and its register.
    pub results: SmallVec<[(usize, Reg); 4]>,
    pub before: Vec<Transfer>,
    pub after: Vec<Transfer>,
}

impl Operands {
    /// Emits what brings the inputs into registers of their classes.
    pub fn new(
        s: &mut Selector,
        constraints: &mut Constraints,
        inputs: &[NodeId],
        outputs: &[Type],
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Operands> {
        constraints.narrow(Class::as_fixed, |class| match class {
            Class::HighByte => Some((0..4).map(Reg::general as fn(u8) -> Reg)),
            Class::Mask => Some((1..8).map(Reg::mask as fn(u8) -> Reg)),
            _ => None,
        })?;
        let mut operands = Operands::default();
        operands.homes.resize(outputs.len() + inputs.len(), None);
        let mut tied_to: SmallVec<[_; 4]> = smallvec::smallvec![None; outputs.len()];
        for (number, (&input, &node)) in constraints.inputs.iter().zip(inputs).enumerate() {
            let (class, is_early) = match input {
                Input::Immediate => continue,
                Input::In(class) => (class, false),
                Input::Tied(output) => {
                    tied_to[output] = Some(operands.extras.len() as u8);
                    (constraints.outputs[output].class, constraints.outputs[output].is_early)
                }
            };
            let ty = s.graph.ty(node);
            let mut reg = s.reg(node);
            reg = in_bank(s, reg, ty, is_general(class));
            if is_early && inputs.len() > 1 {
                reg = s.separate(reg, super::NOTHING);
            }
            let role = allocated(class).map_or(Role::Read, Role::ReadFixed);
            let home = operands.add(reg, role, class, ty);
            operands.homes[outputs.len() + number] = Some(home);
        }
        for (number, (output, &ty)) in constraints.outputs.iter().zip(outputs).enumerate() {
            if let (Some(reg), false) = (unallocated(output.class), is_used(number)) {
                operands.homes[number] = Some(Home::Unallocated(reg));
                continue;
            }
            let role = match unallocated(output.class) {
                Some(_) => Role::Write,
                None => output.role(allocated(output.class), tied_to[number]),
            };
            let reg = match (is_general(output.class), ty.is_int()) {
                (true, _) => s.general(),
                (false, true) => s.vector(8),
                (false, false) => s.register_for(ty),
            };
            operands.homes[number] = Some(operands.add(reg, role, output.class, ty));
            operands.results.extend(is_used(number).then_some((number, reg)));
        }
        operands.check_vectors()?;
        for &clobber in constraints.clobbers.iter().filter(|&&reg| is_allocatable(reg)) {
            if let Some(role) = clobber_role(&operands.extras, clobber) {
                let reg = if clobber.is_general() { s.general() } else { s.vector(8) };
                operands.extras.push((reg, role));
            }
        }
        Ok(operands)
    }

    /// Each vector that is live on entry, or on exit, needs one of the allocator's registers.
    fn check_vectors(&self) -> Result<()> {
        let count = |is_counted: fn(Role) -> bool| {
            self.extras.iter().filter(|(reg, role)| !reg.is_general() && is_counted(*role)).count()
        };
        let is_early = |role| matches!(role, Role::WriteEarly | Role::WriteFixedEarly(_));
        let on_entry = count(Role::is_read) + count(is_early);
        if on_entry.max(count(|role| !role.is_read())) > ALLOCATED_VECTORS {
            return Err(Error::unsupported("more than sixteen vector operands in one `asm!`"));
        }
        Ok(())
    }

    fn add(&mut self, reg: Reg, role: Role, class: Class, ty: Type) -> Home {
        let position = self.extras.len();
        self.extras.push((reg, role));
        let Some(unallocated) = unallocated(class) else { return Home::Allocated(position) };
        let transfers = if role.is_read() { &mut self.before } else { &mut self.after };
        transfers.push(Transfer { position, unallocated, ty });
        Home::Unallocated(unallocated)
    }
}

pub fn is_mask(reg: Reg) -> bool {
    reg == Reg::mask(reg.number())
}

fn is_allocatable(reg: Reg) -> bool {
    !is_mask(reg) && usize::from(reg.number()) < ALLOCATED_VECTORS
}

fn allocated(class: Class) -> Option<Reg> {
    class.as_fixed().filter(|&reg| is_allocatable(reg))
}

fn unallocated(class: Class) -> Option<Reg> {
    class.as_fixed().filter(|&reg| !is_allocatable(reg))
}

/// Whether values of this class are in, or travel in, general registers.
fn is_general(class: Class) -> bool {
    class.as_fixed().map_or(class == Class::General, |reg| reg.is_general() || is_mask(reg))
}

/// A value of type `ty` in a general or in a vector register, wherever it is now.
pub fn in_bank(s: &mut Selector, reg: Reg, ty: Type, wants_general: bool) -> Reg {
    let scalar = if ty.bytes() > 4 { Type::F64 } else { Type::F32 };
    match (reg.is_general(), wants_general) {
        (true, false) => s.move_to_vector(scalar, reg),
        (false, true) => s.move_to_general(scalar, reg),
        _ => reg,
    }
}
