//! Turns ELF's relocations into Mach-O's, which keep the addend in the field or, for AArch64's
//! instructions, in a relocation of its own.

use super::symbols::Symbols;
use super::{Output, Writer};
use crate::arch::aarch64::Immediate;
use crate::arch::{Base, Field, GotKind, Value};
use crate::input::{Family, SymbolPlace};
use crate::macho::input::relocations::Difference;
use crate::{Architecture, Error, Relocation, Result};
use object::elf;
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
            8 => Field::Word,
            4 => Field::Bits32,
            _ => return None,
        };
        kind.store(field, value as u64).then_some(())
    }
}

/// Both architectures give it this number.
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
            let is_minuend = |kind| Difference::of(kind).is_some_and(|half| !half.is_subtrahend);
            relocations.sort_by_key(|it| (std::cmp::Reverse(it.offset), is_minuend(it.kind)));
            for relocation in relocations {
                let r_address = (self.places[section as usize].1 + relocation.offset) as u32;
                let mut site = Site { section, relocation, bytes, list: &mut list, r_address };
                self.convert(&mut site, symbols).ok_or_else(|| {
                    let (place, kind) =
                        (self.object.describe(section, relocation.offset), relocation.kind);
                    Error::new(format!(
                        "{place}: Mach-O cannot express a relocation of type {kind}"
                    ))
                    .help("have the assembly refer to the symbol as a compiler would")
                })?;
            }
        }
        Ok(list)
    }

    fn subtractor(&self) -> u8 {
        match self.architecture {
            Architecture::X86_64 => macho::X86_64_RELOC_SUBTRACTOR,
            Architecture::AArch64 => macho::ARM64_RELOC_SUBTRACTOR,
        }
    }

    fn convert(&self, site: &mut Site<'_>, symbols: &Symbols) -> Option<()> {
        let Relocation { kind, offset, addend, symbol } = site.relocation;
        let section = &self.object.sections[site.section as usize];
        if let Some(Difference { is_subtrahend, is_wide }) = Difference::of(kind) {
            let ((number, distance, _), size) =
                (symbols.meaning(symbol)?, if is_wide { 8 } else { 4 });
            site.add(if is_subtrahend { self.subtractor() } else { UNSIGNED }, number, size, false);
            return if is_subtrahend {
                (distance == 0).then_some(())
            } else {
                site.store(size, addend + distance)
            };
        }
        let (value, base, field) = self.architecture.meaning(kind)?;
        if section.is_debug() || section.family == Family::Frames && value == Value::Address {
            return self.convert_by_address(site, base, field.size());
        }
        let (number, distance, is_thread_local) = symbols.meaning(symbol)?;
        let addend = addend + distance;
        match (value, base, field) {
            (_, _, Field::A64(immediate)) => {
                let r_type = arm64_type(value, immediate, is_thread_local)?;
                if addend != 0 {
                    let fits =
                        (-1 << 23..1 << 23).contains(&addend) && !matches!(value, Value::Got(_));
                    let bits = fits.then_some(addend as u32 & 0xff_ffff)?;
                    site.add(macho::ARM64_RELOC_ADDEND, bits, 4, false).r_extern = false;
                }
                site.add(r_type, number, 4, base != Base::Zero);
                Some(())
            }
            (Value::Address, Base::Zero, _) => {
                site.add(UNSIGNED, number, field.size(), false);
                site.store(field.size(), addend)
            }
            // In data, a distance is the difference from the section's anchor.
            (Value::Address, Base::Place, _)
                if !section.has(elf::SHF_EXECINSTR) || field != Field::Signed32 =>
            {
                site.add(self.subtractor(), symbols.anchor(site.section)?, field.size(), false);
                site.add(UNSIGNED, number, field.size(), false);
                site.store(field.size(), addend - offset as i64)
            }
            (Value::Got(GotKind::Address), Base::Place, _)
                if self.architecture == Architecture::AArch64 =>
            {
                site.add(macho::ARM64_RELOC_POINTER_TO_GOT, number, 4, true);
                site.store(4, 0).filter(|()| addend == 0)
            }
            (_, Base::Place, Field::Signed32) if self.architecture == Architecture::X86_64 => {
                let before = site.bytes.get(..offset as usize)?;
                let is_load =
                    section.has(elf::SHF_EXECINSTR) && matches!(before, [.., 0x48 | 0x4c, 0x8b, _]);
                let r_type = match value {
                    Value::Address if addend == -5 => macho::X86_64_RELOC_SIGNED_1,
                    Value::Address if addend == -6 => macho::X86_64_RELOC_SIGNED_2,
                    Value::Address if addend == -8 => macho::X86_64_RELOC_SIGNED_4,
                    Value::Address => macho::X86_64_RELOC_SIGNED,
                    Value::Callee => macho::X86_64_RELOC_BRANCH,
                    Value::Got(GotKind::Address) if is_thread_local => macho::X86_64_RELOC_TLV,
                    Value::Got(GotKind::Address) if is_load => macho::X86_64_RELOC_GOT_LOAD,
                    Value::Got(GotKind::Address) => macho::X86_64_RELOC_GOT,
                    _ => return None,
                };
                site.add(r_type, number, 4, true);
                site.store(4, addend + 4)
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

fn arm64_type(value: Value, immediate: Immediate, is_thread_local: bool) -> Option<u8> {
    const GOT: Value = Value::Got(GotKind::Address);
    Some(match (value, immediate) {
        (Value::Callee, Immediate::Branch26) => macho::ARM64_RELOC_BRANCH26,
        (Value::Address, Immediate::Adrp) => macho::ARM64_RELOC_PAGE21,
        (Value::Address, Immediate::Low12(_)) => macho::ARM64_RELOC_PAGEOFF12,
        (GOT, Immediate::Adrp) if is_thread_local => macho::ARM64_RELOC_TLVP_LOAD_PAGE21,
        (GOT, Immediate::Low12(_)) if is_thread_local => macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12,
        (GOT, Immediate::Adrp) => macho::ARM64_RELOC_GOT_LOAD_PAGE21,
        (GOT, Immediate::Low12(_)) => macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12,
        _ => return None,
    })
}
