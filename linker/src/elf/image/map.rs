//! The text of `-Map`: where each output section, input section and symbol has gone.

use super::ElfImage;
use super::sections::OutputSection;
use crate::error::demangle;
use crate::input::{SectionRef, SymbolPlace, SymbolRef, Target};
use object::elf;
use rustc_hash::FxHashMap;
use std::fmt::Write;

/// One line. `depth` is 0 for an output section, 1 for what is in it, and 2 for an input's symbol.
struct Row {
    address: u64,
    depth: usize,
    size: u64,
    align: u64,
    text: String,
}

#[derive(Default)]
struct Symbols {
    in_inputs: FxHashMap<SectionRef, Vec<Row>>,
    /// Those that the linker defines, by the index in the file of their section.
    computed: FxHashMap<u16, Vec<Row>>,
}

impl ElfImage<'_> {
    /// What `--print-memory-usage` shows.
    pub(super) fn memory_usage(&self) -> String {
        self.layout.memory_usage(&self.graph)
    }

    /// What `-Map` saves, in lld's columns.
    pub(super) fn map(&self) -> String {
        let mut symbols = self.symbol_rows();
        let mut map =
            format!("{:>16} {:>16} {:>8} Align Out     In      Symbol\n", "VMA", "LMA", "Size");
        let mut put = |rows: Vec<Row>, load_offset: u64| {
            for Row { address, depth, size, align, text } in rows {
                let (load, indent) = (address.wrapping_add(load_offset), 8 * depth);
                _ = writeln!(
                    map,
                    "{address:>16x} {load:>16x} {size:>8x} {align:>5} {:indent$}{text}",
                    ""
                );
            }
        };
        put(symbols.computed.remove(&elf::SHN_ABS).unwrap_or_default(), 0);
        for (section, index) in self.layout.sections.iter().zip(1..) {
            let rows = self.section_rows(section, index, &mut symbols);
            put(rows, section.load_address.wrapping_sub(section.address));
        }
        map
    }

    fn symbol_rows(&self) -> Symbols {
        let mut rows = Symbols::default();
        for (contents, object) in self.graph.objects.iter().zip(0..) {
            for (symbol, index) in contents.symbols.iter().zip(0..) {
                let at = SymbolRef { object, index };
                if symbol.target != Target::Itself
                    || !symbol.is_named()
                    || self.graph.is_dropped(at)
                {
                    continue;
                }
                let placement = self.placement(at, 0);
                let (list, depth) = match symbol.place {
                    SymbolPlace::Section(index) => {
                        (rows.in_inputs.entry(SectionRef { object, index }).or_default(), 2)
                    }
                    SymbolPlace::Boundary | SymbolPlace::Assigned { .. } => {
                        (rows.computed.entry(placement.section).or_default(), 1)
                    }
                    _ => continue,
                };
                let (address, text) = (placement.address, demangle(symbol.name));
                list.push(Row { address, depth, size: symbol.size, align: 1, text });
            }
        }
        rows
    }

    fn section_rows(
        &self,
        section: &OutputSection<'_>,
        index: u16,
        symbols: &mut Symbols,
    ) -> Vec<Row> {
        let mut rows = symbols.computed.remove(&index).unwrap_or_default();
        for &at in &section.members {
            let input = self.graph.section(at);
            let origin = self.graph.objects[at.object as usize].origin(at.index);
            let text = format!("{origin}:({})", String::from_utf8_lossy(input.name));
            let address = self.layout.address(at);
            rows.push(Row { address, depth: 1, size: input.size, align: input.align, text });
            rows.extend(symbols.in_inputs.remove(&at).into_iter().flatten());
        }
        rows.extend(section.islands().map(|island| {
            let text = "the linker:(thunks and patches)".into();
            Row { address: island.address, depth: 1, size: island.size(), align: 4, text }
        }));
        rows.sort_by_key(|row| row.address);
        let &OutputSection { address, size, align, .. } = section;
        rows.insert(0, Row { address, depth: 0, size, align, text: section.display_name() });
        rows
    }
}
