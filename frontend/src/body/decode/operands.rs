//! Reads operands, and checks that they have the types that their users expect.
//!
//! They are stored as distances back from the next value's number. A forward reference wraps
//! around, and is followed by its type unless the instruction implies one.

use super::Decoder;
use crate::bitstream::Fields;
use crate::error::{Result, ensure, unsupported};
use crate::module::constants::ValueId;
use crate::module::types::TypeId;

impl Decoder<'_, '_> {
    #[inline]
    pub(super) fn next_value(&self) -> ValueId {
        ValueId(self.body.first_value.0 + self.body.value_types.len() as u32)
    }

    #[inline]
    pub(super) fn type_of(&self, value: ValueId) -> Option<TypeId> {
        match value.0.checked_sub(self.body.first_value.0) {
            Some(local) => self.body.value_types.get(local as usize).copied(),
            None => self.module.value_type(value),
        }
    }

    #[inline]
    pub(super) fn relative(&self, fields: &mut Fields) -> Result<ValueId> {
        Ok(ValueId(self.next_value().0.wrapping_sub(fields.next()? as u32)))
    }

    #[inline]
    pub(super) fn check(&mut self, value: ValueId, expected: TypeId) -> Result<ValueId> {
        match self.type_of(value) {
            Some(ty) => ensure!(ty == expected, "an operand has the wrong type"),
            None => self.forward_references.push((value, expected)),
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn operand(&mut self, fields: &mut Fields, ty: TypeId) -> Result<ValueId> {
        let value = self.relative(fields)?;
        self.check(value, ty)
    }

    #[inline]
    pub(super) fn typed_operand(&mut self, fields: &mut Fields) -> Result<(ValueId, TypeId)> {
        let value = self.relative(fields)?;
        if let Some(ty) = self.type_of(value) {
            return Ok((value, ty));
        }
        let ty = self.types.id(fields.next()?)?;
        self.forward_references.push((value, ty));
        Ok((value, ty))
    }

    #[inline]
    pub(super) fn pointer_operand(&mut self, fields: &mut Fields) -> Result<ValueId> {
        let (value, ty) = self.typed_operand(fields)?;
        if ty != self.types.pointer {
            return Err(unsupported!("addresses of type `{}`", self.types.name(ty)));
        }
        Ok(value)
    }

    pub(super) fn vector_operand(&mut self, fields: &mut Fields) -> Result<(ValueId, TypeId)> {
        let (value, ty) = self.typed_operand(fields)?;
        if self.types.lanes(ty).is_none() {
            return Err(unsupported!("vector operations on `{}`", self.types.name(ty)));
        }
        Ok((value, ty))
    }
}
