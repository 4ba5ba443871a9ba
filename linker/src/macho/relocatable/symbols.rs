//! The file's symbols: local ones, then the other definitions, then what is undefined.

use super::Writer;
use crate::input::{Family, InputSymbol, SymbolPlace};
use crate::macho::names;
use crate::put::Put;
use crate::section_flags::SectionFlags;
use crate::{Binding, SymbolKind, Visibility};
use object::macho;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Symbols {
    entries: Vec<Entry>,
    /// The entries in the file's order, and each entry's place in that.
    order: Vec<usize>,
    numbers: Vec<u32>,
    /// For each of the object's symbols, an entry and the distance from it.
    meanings: Vec<Option<(usize, i64)>>,
    /// By section.
    anchors: Vec<Option<usize>>,
}

struct Entry {
    name: Vec<u8>,
    /// `N_*`: the type and the description.
    kind: u8,
    marks: u16,
    section: u8,
    value: u64,
    is_thread_local: bool,
}

impl Entry {
    /// Which of the table's three parts holds it.
    fn part(&self) -> usize {
        usize::from(self.kind & macho::N_EXT)
            + usize::from(self.kind & macho::N_TYPE == macho::N_UNDF)
    }
}

impl Symbols {
    pub fn new(writer: &Writer<'_>) -> Self {
        let object = &writer.object;
        let (entries, order, numbers) = Default::default();
        let (meanings, anchors) =
            (vec![None; object.symbols.len()], vec![None; object.sections.len()]);
        let mut table = Self { entries, order, numbers, meanings, anchors };
        let by_name = table.add_definitions(writer);
        table.add_anchors(writer);
        table.add_references(writer, by_name);

        table.order = (0..table.entries.len()).collect();
        table.order.sort_by_key(|&index| {
            let entry = &table.entries[index];
            (entry.part(), (entry.part() != 0).then_some(&entry.name))
        });
        table.numbers = vec![0; table.order.len()];
        table.order.iter().zip(0..).for_each(|(&index, number)| table.numbers[index] = number);
        table
    }

    fn push(&mut self, writer: &Writer<'_>, symbol: &InputSymbol<'_>, is_cut: bool) -> usize {
        let when = |condition: bool, mark: u16| if condition { mark } else { 0 };
        let is_weak = symbol.binding == Binding::Weak;
        let mut is_thread_local = symbol.kind == SymbolKind::ThreadLocal;
        let (kind, marks, section, value) = match symbol.place {
            SymbolPlace::Section(index) => {
                let is_kept =
                    writer.object.sections[index as usize].flags.intersects(SectionFlags::RETAINED);
                let marks = when(is_weak, macho::N_WEAK_DEF)
                    | when(!is_cut, macho::N_ALT_ENTRY)
                    | when(is_kept, macho::N_NO_DEAD_STRIP);
                is_thread_local = writer.output(index).flags & macho::SECTION_TYPE
                    == macho::S_THREAD_LOCAL_VARIABLES;
                let number = writer.places[index as usize].0 as u8 + 1;
                (macho::N_SECT, marks, number, writer.address(index).wrapping_add(symbol.value))
            }
            SymbolPlace::Absolute => (macho::N_ABS, 0, 0, symbol.value),
            _ => (macho::N_UNDF, when(is_weak, macho::N_WEAK_REF), 0, 0),
        };
        let scope = match (symbol.binding, symbol.visibility) {
            _ if kind == macho::N_UNDF => macho::N_EXT,
            (Binding::Local, _) => 0,
            (_, Visibility::Hidden) => macho::N_EXT | macho::N_PEXT,
            _ => macho::N_EXT,
        };
        let name = names::in_file(symbol.name).concat();
        self.entries.push(Entry {
            name,
            kind: kind | scope,
            marks,
            section,
            value,
            is_thread_local,
        });
        self.entries.len() - 1
    }

    /// Returns the entries that are not local.
    fn add_definitions<'a>(&mut self, writer: &Writer<'a>) -> FxHashMap<&'a [u8], usize> {
        let mut by_name = FxHashMap::default();
        for (index, symbol) in writer.object.symbols.iter().enumerate() {
            let section = match symbol.place {
                // The assembler's label for a section may now lie within a function.
                _ if symbol.name.is_empty() || symbol.name.starts_with(b"\x01ltmp") => continue,
                SymbolPlace::Section(section) if writer.output(section).has_atoms() => {
                    Some(section)
                }
                SymbolPlace::Absolute => None,
                _ => continue,
            };
            let entry = self.push(writer, symbol, symbol.value == 0);
            self.meanings[index] = Some((entry, 0));
            if let Some(section) = section.filter(|_| symbol.value == 0) {
                self.anchors[section as usize].get_or_insert(entry);
            }
            if symbol.binding != Binding::Local {
                by_name.insert(symbol.name, entry);
            }
        }
        by_name
    }

    /// A linker finds a function's landing pads by an atom that starts with them.
    fn add_anchors(&mut self, writer: &Writer<'_>) {
        let object = &writer.object;
        let label = |table: &mut Self, section: u32, value: u64| {
            let name = format!("\x01l_{section}_{value}");
            let place = SymbolPlace::Section(section);
            table.push(
                writer,
                &InputSymbol { name: name.as_bytes(), place, value, ..InputSymbol::ZERO },
                true,
            )
        };
        for section in 0..object.sections.len() as u32 {
            if self.anchors[section as usize].is_none() && writer.output(section).has_atoms() {
                self.anchors[section as usize] = Some(label(self, section, 0));
            }
        }
        let frames = object.sections.iter().filter(|section| section.family == Family::Frames);
        let mut seen = FxHashSet::default();
        for relocation in frames.flat_map(|section| section.relocations.iter()) {
            let symbol = &object.symbols[relocation.symbol as usize];
            let offset = symbol.value.wrapping_add_signed(relocation.addend);
            if let SymbolPlace::Section(section) = symbol.place
                && offset != 0
                && seen.insert((section, offset))
            {
                // Code is not cut, but a function in assembly still needs a symbol.
                let entry = label(self, section, offset);
                if object.sections[section as usize].family != Family::LandingPads {
                    self.entries[entry].marks |= macho::N_ALT_ENTRY;
                }
            }
        }
    }

    fn add_references<'a>(&mut self, writer: &Writer<'a>, mut by_name: FxHashMap<&'a [u8], usize>) {
        let object = &writer.object;
        for relocation in object.sections.iter().flat_map(|section| section.relocations.iter()) {
            let index = relocation.symbol as usize;
            let symbol = &object.symbols[index];
            self.meanings[index] = match symbol.place {
                _ if self.meanings[index].is_some() => continue,
                SymbolPlace::Section(section) => {
                    self.anchors[section as usize].map(|anchor| (anchor, symbol.value as i64))
                }
                SymbolPlace::Undefined => {
                    let entry = *by_name
                        .entry(symbol.name)
                        .or_insert_with(|| self.push(writer, symbol, true));
                    if self.entries[entry].part() == 2 && symbol.binding != Binding::Weak {
                        self.entries[entry].marks = 0;
                    }
                    Some((entry, 0))
                }
                _ => None,
            };
        }
    }

    /// The number in the file that stands for a symbol, with an addend, and whether it is that of a
    /// thread-local's descriptor.
    pub fn meaning(&self, symbol: u32) -> Option<(u32, i64, bool)> {
        let (entry, distance) = self.meanings[symbol as usize]?;
        Some((self.numbers[entry], distance, self.entries[entry].is_thread_local))
    }

    pub fn anchor(&self, section: u32) -> Option<u32> {
        Some(self.numbers[self.anchors[section as usize]?])
    }

    /// The sizes of the three parts.
    pub fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|part| self.entries.iter().filter(|entry| entry.part() == part).count())
    }

    /// The entries, and their names.
    pub fn table(&self) -> (Vec<u8>, Vec<u8>) {
        let (mut table, mut strings) = (Vec::new(), vec![0]);
        for entry in self.order.iter().map(|&index| &self.entries[index]) {
            table.u32(strings.len() as u32);
            table.bytes(&[entry.kind, entry.section]);
            table.u16(entry.marks);
            table.u64(entry.value);
            strings.bytes(&entry.name);
            strings.push(0);
        }
        strings.resize(strings.len().next_multiple_of(8), 0);
        (table, strings)
    }
}
