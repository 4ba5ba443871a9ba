//! Reads a table of relocations, and knows how a field holds the addend that REL leaves out.

use crate::elf::arch::Machine;
use crate::elf::class::Class;
use crate::input::Relocations;
use crate::{Error, Relocation, Result};
use brine_platform::relocation::{Field, RelocationKind};
use object::pod::{Pod, slice_from_all_bytes};
use object::{LittleEndian as Le, elf};

/// `contents` are those of the section that the table applies to.
pub fn read<'a>(
    sh_type: u32,
    table: &'a [u8],
    contents: &[u8],
    machine: &Machine,
) -> Result<Relocations<'a>> {
    let decode = |offset: u32, number, symbol, addend: Option<i32>| {
        let kind = machine.kinds.get(number);
        let addend = match addend {
            _ if kind == RelocationKind::UNKNOWN => number.into(),
            // An Arm object may use RELA too. Its addends allow for `pc`, which here the field does.
            Some(addend) => match kind.field {
                Field::Arm(immediate) => addend.wrapping_add(immediate.lead()).into(),
                _ => addend.into(),
            },
            // A field outside the section is an error once it is to be filled.
            None => contents
                .get(offset as usize..)
                .and_then(|it| addend_in(kind.field, it))
                .unwrap_or(0),
        };
        Relocation { offset: offset.into(), kind, symbol, addend }
    };
    Ok(match (machine.class(), sh_type) {
        (Class::Elf64, elf::SHT_RELA) => Relocations::Mapped(entries(table)?, machine.kinds),
        (Class::Elf32, elf::SHT_RELA) => {
            let list = entries::<elf::Rela32<Le>>(table)?.iter().map(|it| {
                decode(it.r_offset.get(Le), it.r_type(Le), it.r_sym(Le), Some(it.r_addend.get(Le)))
            });
            Relocations::Decoded(list.collect())
        }
        (Class::Elf32, _) if !machine.has_addends => {
            let list = entries::<elf::Rel32<Le>>(table)?.iter();
            let list =
                list.map(|it| decode(it.r_offset.get(Le), it.r_type(Le), it.r_sym(Le), None));
            Relocations::Decoded(list.collect())
        }
        _ => return Err(Error::damaged("its relocations are not in the RELA format")),
    })
}

fn entries<T: Pod>(table: &[u8]) -> Result<&[T]> {
    slice_from_all_bytes(table).map_err(|()| Error::damaged("a table of relocations is cut short"))
}

/// `None` if `bytes` are too few for the field.
fn addend_in(field: Field, bytes: &[u8]) -> Option<i64> {
    Some(match (field, bytes.get(..field.size() as usize)?) {
        (Field::Arm(immediate), bytes) => immediate.addend(immediate.read(bytes)),
        (_, &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]).into(),
        (_, &[a, b]) => i16::from_le_bytes([a, b]).into(),
        (_, &[a]) => (a as i8).into(),
        _ => 0,
    })
}

/// Puts an addend into the field at the start of `bytes`, and says whether that can hold it.
pub fn store_addend(field: Field, bytes: &mut [u8], addend: i64) -> bool {
    let Field::Arm(immediate) = field else {
        // A word wraps around, as addresses do.
        return field.store(bytes, addend as u64) || field.size() == 4;
    };
    let instruction = immediate.with_addend(immediate.read(bytes), addend);
    instruction.map(|instruction| immediate.write(bytes, instruction)).is_some()
}
