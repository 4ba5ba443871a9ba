//! Turns Mach-O's relocations into the linker's, which name a symbol and carry their addend.
//!
//! Mach-O keeps the addend in the field. A relocation that names a section and no symbol has the
//! target's address there instead, which says what atom is meant. A thread-local's symbol stands
//! for its descriptor, so loading the descriptor's address is an ordinary load from the GOT.

use super::object::Reader;
use crate::macho::arch::{Decoded, FileRelocation};
use crate::{Error, Relocation, Result, SymbolValue};
use brine_platform::relocation::{Base, Field, RelocationKind, Value};
use object::LittleEndian as Le;
use object::macho::{self, RelocationInfo};

/// A field that a relocation fills.
#[derive(Clone, Copy)]
struct Site {
    atom: u32,
    offset: u64,
    contents: i64,
    is_wide: bool,
}

impl Reader<'_> {
    pub(super) fn add_relocations(&mut self, source: usize) -> Result<()> {
        let atoms = self.sources[source].atoms.clone();
        if atoms.is_empty() {
            return Ok(());
        }
        let mut list = self.sources[source].relocations.iter().map(|entry| entry.info(Le));
        while let Some(first) = list.next() {
            let added = self.add_relocation(source, first, &mut list);
            added.ok_or_else(|| {
                let RelocationInfo { r_type, r_address, .. } = first;
                Error::damaged(format!(
                    "a relocation of type {r_type} at {r_address:#x} is invalid"
                ))
            })?;
        }
        for atom in &mut self.object.sections[atoms] {
            atom.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Ok(())
    }

    fn add_relocation(
        &mut self,
        source: usize,
        first: RelocationInfo,
        rest: &mut impl Iterator<Item = RelocationInfo>,
    ) -> Option<()> {
        let address = self.sources[source].address.wrapping_add(first.r_address.into());
        let (atom, offset) = self.locate(source, address)?;
        let is_wide = [2, 3].iter().position(|&length| length == first.r_length)? == 1;
        let contents = signed(self.sources[source].bytes, first.r_address as usize, is_wide)?;
        let site = Site { atom, offset, contents, is_wide };
        let decoded = match first.r_type {
            number if number == self.cpu.subtractor => {
                return self.add_difference(site, rest.next()?, first);
            }
            // Each processor calls it `UNSIGNED`.
            macho::GENERIC_RELOC_VANILLA => Decoded {
                kind: absolute(Value::Address, is_wide),
                info: first,
                target: contents,
                bias: 0,
            },
            _ if is_wide => return None,
            _ => {
                (self.cpu.read_relocation)(FileRelocation { info: first, address, contents }, rest)?
            }
        };
        let (symbol, addend) = self.target(decoded.info, decoded.target)?;
        self.push(site, decoded.kind, symbol, addend.wrapping_add(decoded.bias));
        Some(())
    }

    fn push(&mut self, site: Site, kind: RelocationKind, symbol: u32, addend: i64) {
        let relocation = Relocation { offset: site.offset, kind, symbol, addend };
        self.object.sections[site.atom as usize].relocations.push(relocation);
    }

    /// A symbol and an addend. `value` is the addend if a symbol is named, and else an address.
    fn target(&self, info: RelocationInfo, value: i64) -> Option<(u32, i64)> {
        let number = info.r_symbolnum as usize;
        if info.r_extern {
            return (number < self.symbols.len()).then_some((info.r_symbolnum, value));
        }
        let (atom, offset) = self.locate(number.checked_sub(1)?, value as u64)?;
        Some((self.anchor(atom), offset as i64))
    }

    fn add_difference(
        &mut self,
        site: Site,
        minuend: RelocationInfo,
        subtrahend: RelocationInfo,
    ) -> Option<()> {
        let (symbol, addend) = self.target(minuend, site.contents)?;
        let (base, _) = self.target(subtrahend, 0).filter(|_| subtrahend.r_extern)?;
        match self.object.symbols[base as usize].value {
            SymbolValue::Section { section, offset } if section == site.atom => {
                let addend = addend.wrapping_add(site.offset.wrapping_sub(offset) as i64);
                self.push(site, relative(site.is_wide), symbol, addend);
            }
            _ => {
                self.push(site, absolute(Value::Minuend, site.is_wide), symbol, addend);
                self.push(site, absolute(Value::Subtrahend, site.is_wide), base, 0);
            }
        }
        Some(())
    }
}

/// The little-endian number of four or eight bytes at `offset`.
pub fn signed(bytes: &[u8], offset: usize, is_wide: bool) -> Option<i64> {
    let bytes = bytes.get(offset..)?;
    Some(match is_wide {
        true => i64::from_le_bytes(*bytes.first_chunk()?),
        false => i32::from_le_bytes(*bytes.first_chunk()?).into(),
    })
}

/// A distance from the field itself.
pub fn relative(is_wide: bool) -> RelocationKind {
    if is_wide { RelocationKind::RELATIVE_64 } else { RelocationKind::RELATIVE_32 }
}

fn absolute(value: Value, is_wide: bool) -> RelocationKind {
    RelocationKind::new(value, Base::Zero, if is_wide { Field::Bits64 } else { Field::Bits32 })
}
