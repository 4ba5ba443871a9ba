//! The file in a `.dSYM` bundle: the image's UUID, symbols and segments without their contents,
//! and then DWARF with final addresses, as `dsymutil` lays them out.

use super::MachOImage;
use super::commands::Commands;
use super::layout::{OutputSection, Segment, file_offset};
use super::link_edit::{Span, append};
use super::symtab::{self, Symbols};
use crate::Result;
use crate::put::Put;
use object::macho;

impl MachOImage<'_> {
    pub(super) fn debug_file(
        &self,
        uuid: [u8; 16],
        symbols: &Symbols<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let sources = &self.layout.debug_sections;
        if sources.is_empty() {
            return Ok(None);
        }
        let page = self.graph.options.cpu.page_size as usize;
        let mut sections: Vec<_> = sources.iter().map(without_contents).collect();
        let size = self.debug_header(uuid, Default::default(), &sections).len();
        let mut file = vec![0; size.next_multiple_of(page)];
        let (table, strings) = symtab::write(&[&symbols.locals, &symbols.exported]);
        let tables = [append(&mut file, &table, 8), append(&mut file, &strings, page)];

        // The segment follows `__LINKEDIT` in memory as it does in the file.
        let shift = self.layout.end().0.wrapping_sub(tables[0].offset.into());
        for (section, source) in sections.iter_mut().zip(sources) {
            let start = file.len();
            (section.offset, section.address) = (start as u64, shift.wrapping_add(start as u64));
            section.align = 1;
            file.resize(file_offset(section.offset + section.size)? as usize, 0);
            self.write_section(source, &mut file[start..], |at, out| self.relocate_debug(at, out))?;
        }
        file.as_mut_slice().bytes(&self.debug_header(uuid, tables, &sections));
        Ok(Some(file))
    }

    fn debug_header(
        &self,
        uuid: [u8; 16],
        tables: [Span; 2],
        dwarf: &[OutputSection<'_>],
    ) -> Vec<u8> {
        let options = self.graph.options;
        let mut commands = Commands::default();
        commands.add_identity(uuid, options);
        commands.add_symbols(tables[0], tables[1]);
        let no_tables = |_: &OutputSection<'_>| [0, 0];
        for segment in &self.layout.segments {
            let sections = self.layout.sections[segment.sections.clone()].iter();
            let sections: Vec<_> = sections.map(without_contents).collect();
            let segment = Segment { offset: 0, file_size: 0, ..segment.clone() };
            commands.add_segment(&segment, &sections, no_tables);
        }
        let (first, last) = (&dwarf[0], &dwarf[dwarf.len() - 1]);
        let link_edit = self.link_edit_segment(tables[0].offset.into(), first.offset);
        commands.add_segment(&link_edit, &[], no_tables);
        let segment = Segment {
            name: first.segment,
            address: first.address,
            ..self.link_edit_segment(first.offset, last.offset + last.size)
        };
        commands.add_segment(&segment, dwarf, no_tables);
        commands.finish(options, macho::MH_DSYM, 0)
    }
}

fn without_contents<'a>(section: &OutputSection<'a>) -> OutputSection<'a> {
    let name = section.name.clone();
    OutputSection { name, offset: 0, members: Vec::new(), runs: Vec::new(), ..*section }
}
