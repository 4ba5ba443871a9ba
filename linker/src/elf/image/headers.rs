//! The file header, and the tables of segments and of sections.

use super::ElfImage;
use super::sections::OutputSection;
use super::tables::Table;
use crate::put::Put;
use object::elf;

pub const FILE_HEADER_SIZE: u64 = 64;
pub const SEGMENT_HEADER_SIZE: u64 = 56;
pub const SECTION_HEADER_SIZE: u64 = 64;

impl ElfImage<'_> {
    pub(super) fn write_headers(&self, file: &mut [u8]) {
        let mut out = &mut *file;
        self.put_file_header(&mut out);
        for segment in &self.layout.segments {
            out.u32(segment.kind);
            out.u32(segment.flags);
            out.u64(segment.file_offset);
            out.u64(segment.address);
            out.u64(segment.load_address);
            out.u64(segment.file_size);
            out.u64(segment.size);
            out.u64(segment.align);
        }

        let mut out = &mut file[(self.layout.section_headers + SECTION_HEADER_SIZE) as usize..];
        let mut name = 1;
        for section in &self.layout.sections {
            let (link, info) = self.link_and_info(section);
            out.u32(name);
            out.u32(section.kind);
            out.u64(section.sh_flags().into());
            out.u64(section.address);
            out.u64(section.file_offset);
            out.u64(section.size);
            out.u32(link.map_or(0, |table| self.layout.table_index(table).into()));
            out.u32(info);
            out.u64(section.align);
            out.u64(section.entry_size.into());
            name += section.name_size() as u32;
        }
    }

    pub(super) fn write_section_names(&self, mut out: &mut [u8]) {
        for section in &self.layout.sections {
            out.bytes(&[0]);
            out.bytes(section.name_prefix().as_bytes());
            out.bytes(section.name);
        }
    }

    fn put_file_header(&self, out: &mut &mut [u8]) {
        let layout = &self.layout;
        let moves = self.graph.options.is_position_independent();
        let abi = if self.symtab.has_gnu_kinds { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        out.bytes(&elf::ELFMAG);
        out.bytes(&[elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT, abi]);
        out.u64(0);
        out.u16(if moves { elf::ET_DYN } else { elf::ET_EXEC });
        out.u16(self.graph.options.machine.number);
        out.u32(elf::EV_CURRENT.into());
        out.u64(self.entry_address());
        out.u64(FILE_HEADER_SIZE);
        out.u64(layout.section_headers);
        out.u32(0);
        out.u16(FILE_HEADER_SIZE as u16);
        out.u16(SEGMENT_HEADER_SIZE as u16);
        out.u16(layout.segments.len() as u16);
        out.u16(SECTION_HEADER_SIZE as u16);
        out.u16(layout.sections.len() as u16 + 1);
        out.u16(layout.table_index(Table::SectionNames));
    }

    fn link_and_info(&self, section: &OutputSection<'_>) -> (Option<Table>, u32) {
        if let Some(index) = section.relocates {
            return (Some(Table::Symbols), index as u32 + 1);
        }
        let Some(table) = section.table else { return (None, 0) };
        let (symbols, strings) = (Some(Table::DynamicSymbols), Some(Table::DynamicStrings));
        match table {
            Table::GnuHash | Table::SysvHash | Table::SymbolVersions => (symbols, 0),
            Table::Relocations | Table::PltRelocations => (symbols, 0),
            Table::DynamicSymbols => (strings, 1),
            Table::DefinedVersions => (strings, self.dynamic_symbols.defined_version_count),
            Table::NeededVersions => (strings, self.dynamic_symbols.needed_version_count),
            Table::Dynamic => (strings, 0),
            Table::Symbols => {
                let locals = 1 + self.layout.section_symbols + self.symtab.local_count;
                (Some(Table::Strings), locals as u32)
            }
            _ => (None, 0),
        }
    }
}
