//! Turns Mach-O's relocations into ELF's, which name a symbol and carry their addend.
//!
//! Mach-O keeps the addend in the field. A relocation that names a section and no symbol has the
//! target's address there instead, which says what atom is meant. A thread-local's symbol stands
//! for its descriptor, so loading the descriptor's address is an ordinary load from the GOT.

use super::object::Reader;
use crate::arch::aarch64::GOTPCREL32;
use crate::{Architecture, Error, Place, Relocation, Result};
use object::macho::{self, RelocationInfo};
use object::{LittleEndian as Le, elf};

/// Half of `A - B`, for which ELF has no relocation. The minuend is stored first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Difference {
    pub is_subtrahend: bool,
    pub is_wide: bool,
}

impl Difference {
    /// Above all of ELF's types.
    const FIRST: u32 = 1 << 30;

    fn kind(self) -> u32 {
        Self::FIRST + 2 * u32::from(self.is_subtrahend) + u32::from(self.is_wide)
    }

    pub fn of(kind: u32) -> Option<Self> {
        let bits = kind.checked_sub(Self::FIRST)?;
        Some(Self { is_subtrahend: bits & 2 != 0, is_wide: bits & 1 != 0 })
    }
}

/// A field that a relocation fills.
#[derive(Clone, Copy)]
struct Site {
    atom: u32,
    offset: u64,
    /// In the file's own address space.
    address: u64,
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
        let site = Site { atom, offset, address, contents, is_wide };
        let (kind, (symbol, addend)) = match (self.architecture, first.r_type) {
            (Architecture::X86_64, macho::X86_64_RELOC_SUBTRACTOR)
            | (Architecture::AArch64, macho::ARM64_RELOC_SUBTRACTOR) => {
                return self.add_difference(site, rest.next()?, first);
            }
            // Both call it `UNSIGNED`.
            (_, macho::GENERIC_RELOC_VANILLA) => {
                let kind = match (self.architecture, is_wide) {
                    (Architecture::X86_64, true) => elf::R_X86_64_64,
                    (Architecture::X86_64, false) => elf::R_X86_64_32,
                    (Architecture::AArch64, true) => elf::R_AARCH64_ABS64,
                    (Architecture::AArch64, false) => elf::R_AARCH64_ABS32,
                };
                (kind, self.target(first, contents)?)
            }
            _ if is_wide => return None,
            (Architecture::X86_64, _) => self.x86_64(site, first)?,
            (Architecture::AArch64, macho::ARM64_RELOC_ADDEND) => {
                let addend = (first.r_symbolnum << 8) as i32 >> 8;
                self.arm64(site, rest.next()?, addend.into())?
            }
            (Architecture::AArch64, _) => self.arm64(site, first, 0)?,
        };
        self.push(site, kind, symbol, addend);
        Some(())
    }

    fn push(&mut self, site: Site, kind: u32, symbol: u32, addend: i64) {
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
        match self.object.symbols[base as usize].place {
            Place::Section { section, offset } if section == site.atom => {
                let addend = addend.wrapping_add(site.offset.wrapping_sub(offset) as i64);
                self.push(site, relative(self.architecture, site.is_wide), symbol, addend);
            }
            _ => {
                let half =
                    |is_subtrahend| Difference { is_subtrahend, is_wide: site.is_wide }.kind();
                self.push(site, half(false), symbol, addend);
                self.push(site, half(true), base, 0);
            }
        }
        Some(())
    }

    fn x86_64(&self, site: Site, info: RelocationInfo) -> Option<(u32, (u32, i64))> {
        // The bytes of an immediate may stand between the field and the next instruction.
        let (kind, trailing) = match info.r_type {
            macho::X86_64_RELOC_SIGNED => (elf::R_X86_64_PC32, 0),
            macho::X86_64_RELOC_SIGNED_1 => (elf::R_X86_64_PC32, 1),
            macho::X86_64_RELOC_SIGNED_2 => (elf::R_X86_64_PC32, 2),
            macho::X86_64_RELOC_SIGNED_4 => (elf::R_X86_64_PC32, 4),
            macho::X86_64_RELOC_BRANCH => (elf::R_X86_64_PLT32, 0),
            macho::X86_64_RELOC_GOT => (elf::R_X86_64_GOTPCREL, 0),
            macho::X86_64_RELOC_GOT_LOAD | macho::X86_64_RELOC_TLV => {
                (elf::R_X86_64_REX_GOTPCRELX, 0)
            }
            _ => return None,
        };
        let next = if info.r_extern { 0 } else { (site.address as i64).wrapping_add(4) };
        let (symbol, addend) = self.target(info, (site.contents + trailing).wrapping_add(next))?;
        Some((kind, (symbol, addend.wrapping_sub(4 + trailing))))
    }

    fn arm64(&self, site: Site, info: RelocationInfo, addend: i64) -> Option<(u32, (u32, i64))> {
        let kind = match info.r_type {
            _ if !info.r_extern => return None,
            macho::ARM64_RELOC_BRANCH26 => elf::R_AARCH64_CALL26,
            macho::ARM64_RELOC_PAGE21 => elf::R_AARCH64_ADR_PREL_PG_HI21,
            macho::ARM64_RELOC_PAGEOFF12 => page_offset(site.contents as u32),
            macho::ARM64_RELOC_GOT_LOAD_PAGE21 | macho::ARM64_RELOC_TLVP_LOAD_PAGE21 => {
                elf::R_AARCH64_ADR_GOT_PAGE
            }
            macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12 | macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 => {
                elf::R_AARCH64_LD64_GOT_LO12_NC
            }
            macho::ARM64_RELOC_POINTER_TO_GOT if info.r_pcrel => GOTPCREL32,
            _ => return None,
        };
        Some((kind, self.target(info, addend)?))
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

/// The type of a distance from the field itself.
pub fn relative(architecture: Architecture, is_wide: bool) -> u32 {
    match (architecture, is_wide) {
        (Architecture::X86_64, true) => elf::R_X86_64_PC64,
        (Architecture::X86_64, false) => elf::R_X86_64_PC32,
        (Architecture::AArch64, true) => elf::R_AARCH64_PREL64,
        (Architecture::AArch64, false) => elf::R_AARCH64_PREL32,
    }
}

/// ELF's type says how the offset is scaled, where Mach-O leaves that to the instruction.
fn page_offset(instruction: u32) -> u32 {
    const QUADWORD: u32 = 0x0480_0000;
    let is_access = instruction & 0x3b00_0000 == 0x3900_0000;
    match instruction >> 30 {
        _ if !is_access => elf::R_AARCH64_ADD_ABS_LO12_NC,
        0 if instruction & QUADWORD == QUADWORD => elf::R_AARCH64_LDST128_ABS_LO12_NC,
        0 => elf::R_AARCH64_LDST8_ABS_LO12_NC,
        1 => elf::R_AARCH64_LDST16_ABS_LO12_NC,
        2 => elf::R_AARCH64_LDST32_ABS_LO12_NC,
        _ => elf::R_AARCH64_LDST64_ABS_LO12_NC,
    }
}
