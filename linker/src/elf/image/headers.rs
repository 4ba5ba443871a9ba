//! The file header, and the tables of segments and of sections.

use super::ElfImage;
use super::layout::Segment;
use super::sections::OutputSection;
use super::tables::Table;
use crate::elf::class::Class;
use crate::put::Put;
use object::elf;

impl ElfImage<'_> {
    pub(super) fn write_headers(&self, file: &mut [u8]) {
        let (class, mut out) = (self.class(), &mut *file);
        self.put_file_header(&mut out);
        for segment in &self.layout.segments {
            let &Segment { file_offset, address, load_address, file_size, size, .. } = segment;
            out.u32(segment.kind);
            if class == Class::Elf64 {
                out.u32(segment.flags);
            }
            for word in [file_offset, address, load_address, file_size, size] {
                class.put_word(&mut out, word);
            }
            if class == Class::Elf32 {
                out.u32(segment.flags);
            }
            class.put_word(&mut out, segment.align);
        }

        let first = self.layout.section_headers + class.section_header_size();
        let (mut out, mut name) = (&mut file[first as usize..], 1);
        for section in &self.layout.sections {
            let (link, info) = self.link_and_info(section);
            out.u32(name);
            out.u32(section.kind);
            for word in
                [section.sh_flags().into(), section.address, section.file_offset, section.size]
            {
                class.put_word(&mut out, word);
            }
            out.u32(link.into());
            out.u32(info);
            class.put_word(&mut out, section.align);
            class.put_word(&mut out, section.entry_size.into());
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
        let (layout, class) = (&self.layout, self.class());
        let moves = self.graph.options.is_position_independent();
        let abi = if self.symtab.has_gnu_kinds { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        out.bytes(&elf::ELFMAG);
        out.bytes(&[class.number(), elf::ELFDATA2LSB, elf::EV_CURRENT, abi]);
        out.u64(0);
        out.u16(if moves { elf::ET_DYN } else { elf::ET_EXEC });
        out.u16(self.graph.options.machine.number);
        out.u32(elf::EV_CURRENT.into());
        for word in [self.entry_address(), class.file_header_size(), layout.section_headers] {
            class.put_word(out, word);
        }
        out.u32(self.e_flags);
        out.u16(class.file_header_size() as u16);
        out.u16(class.segment_header_size() as u16);
        out.u16(layout.segments.len() as u16);
        out.u16(class.section_header_size() as u16);
        out.u16(layout.sections.len() as u16 + 1);
        out.u16(layout.table_index(Table::SectionNames));
    }

    fn link_and_info(&self, section: &OutputSection<'_>) -> (u16, u32) {
        let index_of = |table| self.layout.table_index(table);
        if let Some(index) = section.relocates {
            return (index_of(Table::Symbols), index as u32 + 1);
        }
        let Some(table) = section.table else { return (0, 0) };
        let (symbols, strings) = (index_of(Table::DynamicSymbols), index_of(Table::DynamicStrings));
        match table {
            Table::GnuHash | Table::SysvHash | Table::SymbolVersions => (symbols, 0),
            Table::Relocations | Table::PltRelocations => (symbols, 0),
            Table::DynamicSymbols => (strings, 1),
            Table::DefinedVersions => (strings, self.dynamic_symbols.defined_version_count),
            Table::NeededVersions => (strings, self.dynamic_symbols.needed_version_count),
            Table::Dynamic => (strings, 0),
            Table::UnwindIndex => {
                let code = self.layout.sections.iter().position(|it| it.flags.is_code());
                (code.map_or(0, |index| index as u16 + 1), 0)
            }
            Table::Symbols => {
                let locals = self.first_input_symbol() + self.symtab.local_count;
                (index_of(Table::Strings), locals as u32)
            }
            _ => (0, 0),
        }
    }
}
