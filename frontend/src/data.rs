//! Lays out a variable's initial value as bytes and pointers.

use brine_middle::ir::{Data, DataPointer};

use crate::Context;
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::{Constant, ValueId};
use crate::module::evaluate::Evaluator;
use crate::module::globals::{GlobalKind, Linkage};
use crate::module::types::{MAX_VALUE_BITS, TypeId, TypeKind};
use crate::module::{ParsedModule, lists};

/// Zeros at the end of a variable do not count.
const MAX_BYTES: u64 = 1 << 31;
/// Fewer undefined bytes are mostly padding, which is as quick to copy as to leave out.
const MIN_UNDEFINED: u64 = 16;

pub fn read(module: &ParsedModule, index: usize, context: &Context) -> Result<Data> {
    let global = &module.globals()[index];
    let value = global.operand.filter(|_| global.kind == GlobalKind::Variable);
    let value = value.ok_or_else(|| damaged!("`{}` has no initial value", global.name))?;
    let data = Data { size: global.size, ..Data::default() };
    let mut writer = Writer { module, constants: Evaluator::new(module), context, index, data };
    match lists::as_table(module, index)? {
        Some(functions) => {
            let word = u64::from(module.word_bits() / 8);
            for (function, position) in functions.into_iter().zip(0..) {
                writer.write(function, module.types.pointer, position * word)?;
            }
        }
        None => writer.write(value, global.ty, 0)?,
    }
    Ok(writer.data)
}

struct Writer<'w, 'a> {
    module: &'w ParsedModule<'a>,
    constants: Evaluator<'w, 'a>,
    context: &'w Context<'w>,
    /// The variable's own.
    index: usize,
    data: Data,
}

impl Writer<'_, '_> {
    /// Recursion ends because each member has a less deeply nested type.
    fn write(&mut self, value: ValueId, ty: TypeId, offset: u64) -> Result<()> {
        let (module, types) = (self.module, &self.module.types);
        let (actual, constant) = self.constants.expect(value)?;
        ensure!(actual == ty, "a constant has the wrong type");
        let info = &types[ty];
        let lane = &types[types.scalar(ty)];
        match constant {
            _ if info.size == 0 => {}
            Constant::Undefined if info.size >= MIN_UNDEFINED => {
                let (runs, end) = (&mut self.data.undefined, offset + info.size);
                match runs.last_mut() {
                    Some(last) if last.end == offset => last.end = end,
                    _ => runs.push(offset..end),
                }
            }
            Constant::Zero | Constant::Undefined => {}
            _ if types.lanes(ty).is_some() && u64::from(lane.bits) != 8 * lane.size => {
                return Err(unsupported!("a variable of type `{}`", types.name(ty)));
            }
            Constant::Bytes(bytes) => {
                ensure!(u64::from(bytes.len) <= info.size, "a string is longer than its type");
                bytes.unpack(module.bytes, self.bytes(offset, bytes.len.into())?);
            }
            Constant::Elements(elements) => {
                for (&bits, index) in elements.iter().zip(0..) {
                    let member = types.member(ty, index)?;
                    self.write_number(member.ty, offset + member.offset, &[bits], 0)?;
                }
            }
            Constant::Aggregate(members) => {
                for (&value, index) in members.iter().zip(0..) {
                    let member = types.member(ty, index)?;
                    self.write(ValueId(value as u32), member.ty, offset + member.offset)?;
                }
            }
            Constant::Integer(number) => {
                self.write_number(ty, offset, &[number as u64], (number >> 63) as u64)?
            }
            Constant::Words(words) => self.write_number(ty, offset, words, 0)?,
            _ => {
                let distance = self.constants.as_distance_from(value, self.index)?;
                let address = distance.map_or_else(|| self.constants.address(value), Ok)?;
                let Some(target) = address.global else {
                    return self.write_number(ty, offset, &[address.offset as u64], 0);
                };
                let global = &module.globals()[target];
                ensure!(!global.is_intrinsic(), "the address of `{}` is taken", global.name);
                ensure!(info.bits == module.word_bits(), "an address is not as wide as a pointer");
                self.bytes(offset, info.size)?;
                self.data.pointers.push(DataPointer {
                    offset,
                    symbol: self.context.symbols[target],
                    addend: address.offset.wrapping_add(distance.map_or(0, |_| offset as i64)),
                    is_relative: distance.is_some(),
                    weak: global.linkage == Linkage::ExternWeak,
                });
            }
        }
        Ok(())
    }

    /// Writes a scalar, or each lane of a vector, from words whose missing ones are `fill`.
    fn write_number(&mut self, ty: TypeId, offset: u64, words: &[u64], fill: u64) -> Result<()> {
        let types = &self.module.types;
        let lane = &types[types.scalar(ty)];
        if !matches!(
            lane.kind,
            TypeKind::Integer(..=MAX_VALUE_BITS) | TypeKind::Float(_) | TypeKind::Pointer
        ) {
            return Err(unsupported!("a number of type `{}`", types.name(ty)));
        }
        for index in 0..types.lanes(ty).unwrap_or(1) {
            let bytes =
                self.bytes(offset + u64::from(index) * lane.size, lane.bits.div_ceil(8).into())?;
            for (at, byte) in bytes.iter_mut().enumerate() {
                let used = (lane.bits - 8 * at as u32).min(8);
                *byte = words.get(at / 8).unwrap_or(&fill).to_le_bytes()[at % 8]
                    & u8::MAX >> (8 - used);
            }
        }
        Ok(())
    }

    fn bytes(&mut self, offset: u64, len: u64) -> Result<&mut [u8]> {
        let end = offset + len;
        if end > MAX_BYTES {
            return Err(unsupported!("a variable with more than 2 GiB of initial contents"));
        }
        let bytes = &mut self.data.bytes;
        bytes.resize(bytes.len().max(end as usize), 0);
        Ok(&mut bytes[offset as usize..end as usize])
    }
}
