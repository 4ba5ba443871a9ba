//! Reduces constant expressions to numbers and addresses, where no instruction can compute them: in
//! variables and aliases.

use super::ParsedModule;
use super::constants::{Constant, Constants, ValueId};
use super::types::{TypeId, TypeKind};
use crate::error::{Result, damaged, unsupported};

/// Bounds the work on one expression, which in a damaged file may contain itself.
const MAX_STEPS: u32 = 512;

const ADD: u8 = 0;
const SUBTRACT: u8 = 1;
const XOR: u8 = 12;

/// The address of a global plus an offset, or without a global just a number.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub global: Option<usize>,
    pub offset: i64,
}

/// Looks up the constants of a module and, inside a function, of that function.
#[derive(Clone, Copy)]
pub struct Evaluator<'m, 'a> {
    pub module: &'m ParsedModule<'a>,
    /// A function's constants, and the number of the first.
    local: Option<(&'m Constants, u32)>,
}

impl<'m, 'a> Evaluator<'m, 'a> {
    pub fn new(module: &'m ParsedModule<'a>) -> Self {
        Evaluator { module, local: None }
    }

    pub fn with_local(
        module: &'m ParsedModule<'a>,
        constants: &'m Constants,
        first: ValueId,
    ) -> Self {
        Evaluator { module, local: Some((constants, first.0)) }
    }

    /// The constant with this number, if the value is one.
    #[inline]
    pub fn get(&self, value: ValueId) -> Option<(TypeId, Constant<'m>)> {
        match self.local {
            Some((constants, first)) if value.0 >= first => {
                constants.get((value.0 - first) as usize)
            }
            _ => self.module.constant(value),
        }
    }

    pub fn expect(&self, value: ValueId) -> Result<(TypeId, Constant<'m>)> {
        self.get(value).ok_or_else(|| damaged!("value {} is no constant", value.0))
    }

    /// The value, sign-extended, if it is a plain integer of at most 64 bits.
    #[inline]
    pub fn integer(&self, value: ValueId) -> Option<i64> {
        match self.get(value)? {
            (_, Constant::Integer(number)) => Some(number),
            (ty, Constant::Zero) if matches!(self.module.types[ty].kind, TypeKind::Integer(_)) => {
                Some(0)
            }
            _ => None,
        }
    }

    /// Evaluates a scalar of at most the width of a pointer.
    pub fn address(&self, value: ValueId) -> Result<Address> {
        self.evaluate(value, &mut { MAX_STEPS })
    }

    /// The address from which the value subtracts that of the global `origin`, if it does.
    pub fn as_distance_from(&self, value: ValueId, origin: usize) -> Result<Option<Address>> {
        let (_, Constant::Binary { opcode: SUBTRACT, left, right }) = self.expect(value)? else {
            return Ok(None);
        };
        let (left, right) = (self.address(left)?, self.address(right)?);
        let offset = left.offset.wrapping_sub(right.offset);
        let is_distance = right.global == Some(origin) && left.global.is_some_and(|g| g != origin);
        Ok(is_distance.then_some(Address { offset, ..left }))
    }

    fn evaluate(&self, value: ValueId, steps: &mut u32) -> Result<Address> {
        const TRUNCATE: u8 = 0;
        const POINTER_CASTS: [u8; 4] = [9, 10, 11, 13];

        *steps =
            steps.checked_sub(1).ok_or_else(|| unsupported!("so large a constant expression"))?;
        let types = &self.module.types;
        let number = |offset| Address { global: None, offset };
        let (ty, constant) = self.expect(value)?;
        let beyond_linker =
            || unsupported!("this constant expression of type `{}`", types.name(ty));
        if !matches!(types[ty].kind, TypeKind::Integer(..=64) | TypeKind::Pointer) {
            return Err(beyond_linker());
        }
        match constant {
            Constant::Global(index) => {
                let (global, offset) = self.module.place_of(index);
                Ok(Address { global: Some(global), offset })
            }
            Constant::Zero | Constant::Undefined => Ok(number(0)),
            Constant::Integer(value) => Ok(number(value)),
            Constant::Same(global) => self.evaluate(global, steps),
            Constant::Cast { opcode, operand }
                if opcode == TRUNCATE || POINTER_CASTS.contains(&opcode) =>
            {
                let address = self.evaluate(operand, steps)?;
                let (from, to) = (types[self.expect(operand)?.0].bits, types[ty].bits);
                match address.global {
                    _ if from == to => Ok(address),
                    None if from < to => Ok(number(address.offset & !(-1 << from))),
                    None => Ok(number(address.offset << (64 - to) >> (64 - to))),
                    Some(_) => Err(beyond_linker()),
                }
            }
            Constant::Binary { opcode, left, right } => {
                let (left, right) = (self.evaluate(left, steps)?, self.evaluate(right, steps)?);
                let (sum, difference) = (
                    left.offset.wrapping_add(right.offset),
                    left.offset.wrapping_sub(right.offset),
                );
                match (opcode, left.global, right.global) {
                    (ADD, global, None) | (ADD, None, global) => {
                        Ok(Address { global, offset: sum })
                    }
                    (SUBTRACT, global, None) => Ok(Address { global, offset: difference }),
                    (SUBTRACT, a, b) if a == b => Ok(number(difference)),
                    (SUBTRACT, Some(_), Some(_)) => {
                        Err(unsupported!("the distance between two other symbols as a constant"))
                    }
                    (XOR, None, None) => Ok(number(left.offset ^ right.offset)),
                    _ => Err(beyond_linker()),
                }
            }
            Constant::Address { element, .. } => {
                let mut values = constant.operands().into_iter();
                let mut address = self.evaluate(values.next().ok_or_else(beyond_linker)?, steps)?;
                let mut walk = IndexWalk::new(types.id(element)?);
                for index in values {
                    let Address { global: None, offset: index } = self.evaluate(index, steps)?
                    else {
                        return Err(beyond_linker());
                    };
                    let distance = match walk.step(self.module, Some(index))? {
                        Step::Field(offset) => offset,
                        Step::Scale(size) => size.wrapping_mul(index),
                    };
                    address.offset = address.offset.wrapping_add(distance);
                }
                Ok(address)
            }
            Constant::Unsupported(what) => Err(unsupported!("{what}")),
            _ => Err(beyond_linker()),
        }
    }
}

/// What one index of a `getelementptr` adds to the address.
pub enum Step {
    /// This many bytes.
    Field(i64),
    /// The index times this many bytes.
    Scale(i64),
}

/// Follows the indices of a `getelementptr` into its type.
pub struct IndexWalk {
    ty: TypeId,
    is_first: bool,
}

impl IndexWalk {
    pub fn new(element: TypeId) -> IndexWalk {
        IndexWalk { ty: element, is_first: true }
    }

    /// Takes the next index, which must be known if it selects a field.
    #[inline]
    pub fn step(&mut self, module: &ParsedModule, index: Option<i64>) -> Result<Step> {
        let types = &module.types;
        if !std::mem::take(&mut self.is_first) {
            match (&types[self.ty].kind, index) {
                (&(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }), _) => {
                    self.ty = element
                }
                (TypeKind::Struct(_), Some(index)) => {
                    let member = types.member(self.ty, index as u64)?;
                    self.ty = member.ty;
                    return Ok(Step::Field(member.offset as i64));
                }
                _ => return Err(damaged!("an index into `{}` is wrong", types.name(self.ty))),
            }
        }
        Ok(Step::Scale(types[self.ty].size as i64))
    }
}
