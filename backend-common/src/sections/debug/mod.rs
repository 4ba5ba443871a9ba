//! DWARF 2 to 5, laid out as rustc's is, so that the same debuggers and pretty-printers read it.
//! One call writes one compilation unit, which holds every type that it needs.

mod expressions;
mod functions;
mod output;
mod types;

use std::rc::Rc;

use brine_middle::debug::{Descriptions, Key, Record, SourceType};
use gimli::constants::*;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList,
    StringId, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;

use super::{DwarfTarget, Section};
use crate::source_map::EncodedMap;

/// A longer string goes into `.debug_str`. A shorter one would not repay its relocation.
const MAX_INLINE_STRING: usize = 12;

/// Deeper entries are written beside their parents, which bounds every reader's recursion.
const MAX_DEPTH: u32 = 500;

/// What a compilation unit says of itself.
#[derive(Clone, Copy, Hash)]
pub struct DebugUnit<'a> {
    pub name: &'a str,
    pub producer: &'a str,
    /// Of DWARF. As with LLVM, an old version gets the old forms, but every attribute and operator.
    pub version: u16,
}

/// A definition to describe.
#[derive(Clone, Copy, Hash)]
pub enum Described<'a> {
    Function { symbol_name: &'a str, length: u32, may_shrink: bool, map: &'a EncodedMap },
    Static { description: Key, is_thread_local: bool },
}

/// Writes the `.debug_*` sections of one unit.
pub fn write_debug<'a>(
    target: &DwarfTarget,
    unit: &DebugUnit<'a>,
    definitions: &[Described<'a>],
    descriptions: &dyn Descriptions<'a>,
) -> Vec<Section> {
    let maps = definitions.iter().filter_map(|definition| match definition {
        Described::Function { map, .. } => Some(map.decode()),
        Described::Static { .. } => None,
    });
    // rustc gives a directory, its own, just to the files within that.
    let mut directories = maps.filter_map(|map| {
        let file = descriptions.function(map.description)?.routines.first()?.file;
        Some(descriptions.file(file)?.directory).filter(|directory| !directory.is_empty())
    });
    let directory = directories.next().unwrap_or_default();

    let mut writer = UnitWriter::new(target, unit, directory, descriptions);
    // Statics come first, as with LLVM: defmt takes the last namespace that began for a static's own.
    for (index, definition) in definitions.iter().enumerate() {
        if let Described::Static { description, is_thread_local } = *definition {
            let is_reachable = !is_thread_local || target.thread_offset.is_some();
            let location = expressions::of_static(index, is_thread_local);
            writer.add_static(description, is_reachable.then_some(location));
        }
    }
    let mut code = Vec::new();
    for (index, definition) in definitions.iter().enumerate() {
        if let Described::Function { symbol_name, length: length @ 1.., may_shrink, map } =
            *definition
        {
            let function = Code { index, length, may_shrink };
            if writer.add_function(function, symbol_name, &map.decode()).is_some() {
                code.push(function);
            }
        }
    }
    writer.complete_types();
    if !code.is_empty() {
        let range = |&Code { index, length, may_shrink }: &Code| match may_shrink {
            true => Range::StartEnd { begin: address(index, 0), end: address(index, length) },
            false => Range::StartLength { begin: address(index, 0), length: length.into() },
        };
        let ranges = code.iter().map(range).collect();
        let (root, ranges) = (writer.root(), writer.dwarf.unit.ranges.add(RangeList(ranges)));
        writer.set(root, DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        writer.set(root, DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }
    let mut sections = output::sections(writer.dwarf, target, definitions);
    sections.extend((!code.is_empty()).then(|| output::address_ranges(target, &code)));
    sections
}

/// A function's machine code.
#[derive(Clone, Copy)]
struct Code {
    /// Its position among the definitions.
    index: usize,
    length: u32,
    /// If so, each place in it is written as an address, which the linker fills in. Otherwise the
    /// shorter offsets and lengths serve.
    may_shrink: bool,
}

fn address(definition: usize, offset: u32) -> Address {
    Address::Symbol { symbol: definition, addend: offset.into() }
}

struct UnitWriter<'w, 'a> {
    dwarf: DwarfUnit,
    descriptions: &'w dyn Descriptions<'a>,
    directory: &'a str,
    strings: FxHashMap<&'a str, StringId>,
    files: FxHashMap<Key, FileId>,
    /// Of namespaces and types.
    entries: FxHashMap<Key, UnitEntryId>,
    /// The types whose entries are still empty.
    incomplete: Vec<(UnitEntryId, SourceType<'a>)>,
    functions: FxHashMap<Key, Option<Rc<functions::Outline<'a>>>>,
    /// The abstract entries of inlined functions, by their linkage names, names and results.
    origins: FxHashMap<(&'a str, &'a str, Option<Key>), UnitEntryId>,
}

impl<'w, 'a> UnitWriter<'w, 'a> {
    fn new(
        target: &DwarfTarget,
        unit: &DebugUnit<'a>,
        directory: &'a str,
        descriptions: &'w dyn Descriptions<'a>,
    ) -> Self {
        let encoding = Encoding {
            format: Format::Dwarf32,
            version: unit.version,
            address_size: target.address_size,
        };
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program = LineProgram::new(
            encoding,
            LineEncoding::default(),
            path(directory, "."),
            None,
            path(unit.name, UNKNOWN_FILE),
            None,
        );
        let mut writer = UnitWriter {
            dwarf,
            descriptions,
            directory,
            strings: FxHashMap::default(),
            files: FxHashMap::default(),
            entries: FxHashMap::default(),
            incomplete: Vec::new(),
            functions: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        let root = writer.root();
        writer.set_text(root, DW_AT_producer, unit.producer);
        writer.set(root, DW_AT_language, AttributeValue::Language(DW_LANG_Rust));
        writer.set_text(root, DW_AT_name, unit.name);
        writer.set_text(root, DW_AT_comp_dir, directory);
        writer
    }

    fn add_static(&mut self, key: Key, location: Option<gimli::write::Expression>) {
        let Some(Record::Static(variable)) = self.descriptions.record(key) else { return };
        let entry = self.add_named(variable.namespace, DW_TAG_variable, variable.name);
        self.set_text(entry, DW_AT_linkage_name, variable.linkage_name);
        self.set_type(entry, variable.ty);
        self.set_flag(entry, DW_AT_external, variable.is_external);
        self.set_declaration(entry, variable.file, variable.line);
        if let Some(location) = location {
            self.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
        }
    }

    fn root(&self) -> UnitEntryId {
        self.dwarf.unit.root()
    }

    fn version(&self) -> u16 {
        self.dwarf.unit.version()
    }

    fn add_named(&mut self, namespace: Option<Key>, tag: DwTag, name: &'a str) -> UnitEntryId {
        let parent = namespace.and_then(|key| self.entry(key, 0)).unwrap_or(self.root());
        self.add_child(parent, tag, name)
    }

    fn add_child(&mut self, parent: UnitEntryId, tag: DwTag, name: &'a str) -> UnitEntryId {
        let entry = self.dwarf.unit.add(parent, tag);
        self.set_text(entry, DW_AT_name, name);
        entry
    }

    /// The entry of a namespace or a type, which is `depth` steps out along another's path.
    fn entry(&mut self, key: Key, depth: u32) -> Option<UnitEntryId> {
        if let Some(&known) = self.entries.get(&key) {
            return Some(known);
        }
        let (parent, tag, name, ty) = match self.descriptions.record(key)? {
            Record::Namespace(namespace) => {
                (namespace.parent, DW_TAG_namespace, namespace.name, None)
            }
            Record::Type(ty) => (ty.namespace, types::tag(&ty.kind), ty.name, Some(ty)),
            _ => return None,
        };
        let parent =
            parent.filter(|_| depth < MAX_DEPTH).and_then(|key| self.entry(key, depth + 1));
        let entry = self.add_child(parent.unwrap_or(self.root()), tag, name);
        self.entries.insert(key, entry);
        self.incomplete.extend(ty.map(|ty| (entry, ty)));
        Some(entry)
    }

    fn file(&mut self, key: Key) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        *self.files.entry(key).or_insert_with(|| {
            let file = self.descriptions.file(key).unwrap_or_default();
            let is_elsewhere = !["", self.directory].contains(&file.directory);
            let directory = match is_elsewhere && !file.name.starts_with('/') {
                true => program.add_directory(path(file.directory, ".")),
                false => program.default_directory(),
            };
            program.add_file(path(file.name, UNKNOWN_FILE), directory, None)
        })
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_flag(&mut self, entry: UnitEntryId, name: DwAt, is_set: bool) {
        if is_set {
            let is_old = self.version() < 4;
            self.set(
                entry,
                name,
                if is_old { AttributeValue::Flag(true) } else { AttributeValue::FlagPresent },
            );
        }
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &'a str) {
        // probe-rs reads a function's name only from `.debug_str`, and defmt a namespace's.
        let may_be_inline =
            ![DW_TAG_subprogram, DW_TAG_namespace].contains(&self.dwarf.unit.get(entry).tag());
        let value = match text.len() {
            0 => return,
            1..=MAX_INLINE_STRING if may_be_inline => AttributeValue::String(text.into()),
            _ => AttributeValue::StringRef(
                *self.strings.entry(text).or_insert_with(|| self.dwarf.strings.add(text)),
            ),
        };
        self.set(entry, name, value);
    }

    fn set_type(&mut self, entry: UnitEntryId, ty: Option<Key>) {
        self.set_reference(entry, DW_AT_type, ty);
    }

    fn set_reference(&mut self, entry: UnitEntryId, name: DwAt, key: Option<Key>) {
        if let Some(other) = key.and_then(|key| self.entry(key, 0)) {
            self.set(entry, name, AttributeValue::UnitRef(other));
        }
    }

    fn set_declaration(&mut self, entry: UnitEntryId, file: Key, line: u32) {
        if line > 0 {
            let file = self.file(file);
            self.set(entry, DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set_number(entry, DW_AT_decl_line, line);
        }
    }
}

const UNKNOWN_FILE: &str = "<unknown>";

/// An empty path would end its list in the line table's header.
fn path(text: &str, if_empty: &str) -> LineString {
    LineString::String(if text.is_empty() { if_empty } else { text }.into())
}
