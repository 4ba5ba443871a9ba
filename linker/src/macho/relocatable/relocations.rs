//! Turns the linker's relocations into Mach-O's.

use super::symbols::Symbols;
use super::{Output, Writer};
use crate::input::{Family, SymbolPlace};
use crate::macho::arch::{Addend, Use};
use crate::{Error, Relocation, Result};
use brine_platform::relocation::{Base, Field, RelocationKind, Value};
use object::macho::{self, RelocationInfo};

/// One relocation of the object, on its way into the file.
struct Site<'s> {
    section: u32,
    relocation: Relocation,
    /// The section's copy in the file.
    bytes: &'s mut [u8],
    list: &'s mut Vec<RelocationInfo>,
    /// Of the field in the file's section.
    r_address: u32,
}

impl Site<'_> {
    /// Adds an entry that names a symbol. `size` is in bytes.
    fn add(
        &mut self,
        r_type: u8,
        r_symbolnum: u32,
        size: u64,
        r_pcrel: bool,
    ) -> &mut RelocationInfo {
        let (r_address, r_length) = (self.r_address, size.ilog2() as u8);
        let r_extern = true;
        self.list.push(RelocationInfo {
            r_address,
            r_symbolnum,
            r_pcrel,
            r_length,
            r_extern,
            r_type,
        });
        self.list.last_mut().expect("it has just been added")
    }

    fn store(&mut self, size: u64, value: i64) -> Option<()> {
        let field =
            self.bytes.get_mut(self.relocation.offset as usize..)?.get_mut(..size as usize)?;
        let kind = match size {
            8 => Field::Bits64,
            4 => Field::Bits32,
            _ => return None,
        };
        kind.store(field, value as u64).then_some(())
    }
}

/// Each processor gives it this number.
const UNSIGNED: u8 = macho::GENERIC_RELOC_VANILLA;

impl Writer<'_> {
    /// Copies a section's bytes to its address in `body`, and returns its relocations.
    pub(super) fn fill(
        &self,
        output: &Output<'_>,
        symbols: &Symbols,
        body: &mut [u8],
    ) -> Result<Vec<RelocationInfo>> {
        let mut list = Vec::new();
        // Assemblers list relocations from the last to the first.
        for &section in output.members.iter().rev().filter(|_| !output.is_zeros()) {
            let source = &self.object.sections[section as usize];
            let bytes = &mut body[self.address(section) as usize..][..source.data.len()];
            bytes.copy_from_slice(&source.data);
            let mut relocations: Vec<_> = source.relocations.iter().collect();
            relocations
                .sort_by_key(|it| (std::cmp::Reverse(it.offset), it.kind.value == Value::Minuend));
            for relocation in relocations {
                let r_address = (self.places[section as usize].1 + relocation.offset) as u32;
                let mut site = Site { section, relocation, bytes, list: &mut list, r_address };
                self.convert(&mut site, symbols).ok_or_else(|| {
                    let (place, kind) =
                        (self.object.describe(section, relocation.offset), relocation.kind);
                    Error::new(format!("{place}: Mach-O cannot express the relocation {kind:?}"))
                        .help("have the assembly refer to the symbol as a compiler would")
                })?;
            }
        }
        Ok(list)
    }

    fn convert(&self, site: &mut Site<'_>, symbols: &Symbols) -> Option<()> {
        let Relocation { kind, offset, addend, symbol } = site.relocation;
        let section = &self.object.sections[site.section as usize];
        let RelocationKind { value, base, field } = kind;
        if let Value::Minuend | Value::Subtrahend = value {
            let (number, distance, _) = symbols.meaning(symbol)?;
            if value == Value::Subtrahend {
                site.add(self.cpu.subtractor, number, field.size(), false);
                return (distance == 0).then_some(());
            }
            site.add(UNSIGNED, number, field.size(), false);
            return site.store(field.size(), addend + distance);
        }
        if section.is_debug() || section.family == Family::Frames && value == Value::Address {
            return self.convert_by_address(site, base, field.size());
        }
        let (number, distance, is_thread_local) = symbols.meaning(symbol)?;
        let addend = addend + distance;
        let code_before = site.bytes.get(..offset as usize).filter(|_| section.flags.is_code());
        if let Some(encoded) =
            (self.cpu.write_relocation)(Use { kind, addend, is_thread_local, code_before })
        {
            match encoded.addend {
                Addend::None => {}
                Addend::InField(addend) => site.store(4, addend)?,
                Addend::InEntry(r_type, bits) => site.add(r_type, bits, 4, false).r_extern = false,
            }
            site.add(encoded.r_type, number, 4, base != Base::Zero);
            return Some(());
        }
        let is_number =
            matches!(field, Field::Bits64 | Field::Bits32 | Field::Signed32 | Field::Unsigned32);
        match (value, base) {
            (Value::Address, Base::Zero) if is_number => {
                site.add(UNSIGNED, number, field.size(), false);
                site.store(field.size(), addend)
            }
            // In data, a distance is the difference from the section's anchor.
            (Value::Address, Base::Place) if is_number => {
                site.add(self.cpu.subtractor, symbols.anchor(site.section)?, field.size(), false);
                site.add(UNSIGNED, number, field.size(), false);
                site.store(field.size(), addend - offset as i64)
            }
            _ => None,
        }
    }

    /// Debug information and FDEs hold the file's own addresses, from which linkers find the atoms.
    fn convert_by_address(&self, site: &mut Site<'_>, base: Base, size: u64) -> Option<()> {
        let symbol = &self.object.symbols[site.relocation.symbol as usize];
        let SymbolPlace::Section(target) = symbol.place else { return site.store(size, 0) };
        let (output, start) = self.places[target as usize];
        let offset = (start + symbol.value) as i64 + site.relocation.addend;
        let address = self.outputs[output].address as i64 + offset;
        if self.object.sections[target as usize].is_debug() {
            site.store(size, offset)
        } else if base == Base::Place {
            site.store(size, address - (self.address(site.section) + site.relocation.offset) as i64)
        } else {
            site.add(UNSIGNED, output as u32 + 1, size, false).r_extern = false;
            site.store(size, address)
        }
    }
}
