//! DWARF 4 line information: which function, file and line each instruction came from, through
//! any depth of inlining. One call writes one compilation unit.

use brine_middle::{Location, LocationId, ScopeId};
use gimli::constants::*;
use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, Range,
    RangeList, RelocateWriter, RelocationTarget, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, SectionId};
use rustc_hash::FxHashMap;

use super::{DwarfTarget, Section, SectionKind, SectionTarget, without_empty};
use crate::compiled::{Blob, CompiledFunction, RelocKind, Relocation};

/// What a compilation unit says of itself.
#[derive(Clone, Copy)]
pub struct DebugUnit<'a> {
    pub name: &'a str,
    /// What relative paths are relative to.
    pub directory: &'a str,
    pub producer: &'a str,
}

/// A function to describe. One with no source location is left out.
#[derive(Clone, Copy)]
pub struct DebugFunction<'a> {
    pub compiled: &'a CompiledFunction,
    pub symbol_name: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile<'a> {
    /// May be empty, and is ignored if `name` is absolute.
    pub directory: &'a str,
    pub name: &'a str,
}

/// A lexical scope, and the source function that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    pub file: SourceFile<'a>,
    pub function_name: &'a str,
    /// The function's mangled name. May be empty.
    pub linkage_name: &'a str,
    pub function_file: SourceFile<'a>,
    pub function_line: u32,
}

/// Explains the scopes that locations name.
pub trait Scopes {
    /// `scope`, as found in the locations of the function at position `function` in the list.
    fn scope(&self, function: usize, scope: ScopeId) -> Scope<'_>;
}

/// Writes the `.debug_*` sections of one unit, or nothing if no function has a source location.
pub fn write_debug(
    target: &DwarfTarget,
    unit: &DebugUnit,
    functions: &[DebugFunction],
    scopes: &dyn Scopes,
) -> Vec<Section> {
    let mut writer = UnitWriter::new(target, unit, scopes);
    let mut ranges = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let compiled = function.compiled;
        let length = compiled.code.bytes.len() as u64;
        if length > 0 && compiled.lines.iter().any(|row| row.location.is_some()) {
            writer.add_function(index, function);
            ranges.push(Range::StartLength { begin: address(index, 0), length });
        }
    }
    if ranges.is_empty() { Vec::new() } else { writer.finish(RangeList(ranges)) }
}

fn address(function: usize, offset: u32) -> Address {
    Address::Symbol { symbol: function, addend: offset.into() }
}

/// The call at which `location` was inlined.
fn caller(location: &Location) -> Option<LocationId> {
    Some(location.inlined_at).filter(|&call| call != LocationId::NONE)
}

struct UnitWriter<'a> {
    dwarf: DwarfUnit,
    scopes: &'a dyn Scopes,
    files: FxHashMap<SourceFile<'a>, FileId>,
    /// The abstract entries of inlined functions, by linkage name, name, file and line.
    origins: FxHashMap<(&'a str, &'a str, FileId, u32), UnitEntryId>,
}

/// A function, or one inlined call in it.
struct Frame {
    entry: UnitEntryId,
    parent: Option<usize>,
    ranges: Vec<std::ops::Range<u32>>,
}

/// The tree of frames of one function, built as its rows are met. Frame 0 is the function itself.
struct Frames<'f> {
    function: usize,
    locations: &'f [Location],
    frames: Vec<Frame>,
    by_call: FxHashMap<(LocationId, UnitEntryId), usize>,
    /// For each location met so far, its frame and its file.
    placed: Vec<Option<(usize, FileId)>>,
}

impl<'a> UnitWriter<'a> {
    fn new(target: &DwarfTarget, unit: &DebugUnit, scopes: &'a dyn Scopes) -> Self {
        let encoding =
            Encoding { format: Format::Dwarf32, version: 4, address_size: target.address_size };
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program = LineProgram::new(
            encoding,
            LineEncoding::default(),
            path(unit.directory, "."),
            None,
            path(unit.name, UNKNOWN_FILE),
            None,
        );
        let mut writer = UnitWriter {
            dwarf,
            scopes,
            files: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        let root = writer.dwarf.unit.root();
        writer.set_text(root, DW_AT_producer, unit.producer);
        writer.set(root, DW_AT_language, AttributeValue::Language(DW_LANG_Rust));
        writer.set_text(root, DW_AT_name, unit.name);
        writer.set_text(root, DW_AT_comp_dir, unit.directory);
        writer
    }

    fn add_function(&mut self, index: usize, function: &DebugFunction<'a>) {
        let compiled = function.compiled;
        let length = compiled.code.bytes.len() as u32;
        let entry = self.add_subprogram(index, function);
        let mut frames = Frames {
            function: index,
            locations: &compiled.locations,
            frames: vec![Frame { entry, parent: None, ranges: Vec::new() }],
            by_call: FxHashMap::default(),
            placed: vec![None; compiled.locations.len()],
        };

        // The prologue belongs to the line that declares the function.
        let scope = self.outermost_scope(index, compiled);
        let mut file = self.file(scope.function_file);
        self.dwarf.unit.line_program.begin_sequence(Some(address(index, 0)));
        let mut rows = compiled.lines.iter().skip_while(|row| row.location.is_none()).peekable();
        if rows.peek().is_some_and(|row| row.offset > 0) {
            self.add_row(0, file, scope.function_line, 0);
        }
        while let Some(row) = rows.next() {
            let end = rows.peek().map_or(length, |next| next.offset);
            if row.offset == end {
                continue;
            }
            let Some(id) = row.location else {
                self.add_row(row.offset, file, 0, 0);
                continue;
            };
            let frame;
            (frame, file) = self.place(&mut frames, id);
            let location = &compiled.locations[id.index()];
            self.add_row(row.offset, file, location.line, location.column);
            frames.cover(frame, row.offset..end);
        }
        self.dwarf.unit.line_program.end_sequence(length.into());

        for frame in &frames.frames[1..] {
            self.set_ranges(frame.entry, index, &frame.ranges);
        }
    }

    fn outermost_scope(&self, index: usize, compiled: &CompiledFunction) -> Scope<'a> {
        let first = compiled.lines.iter().find_map(|row| row.location);
        let mut location = &compiled.locations[first.expect("the function has a location").index()];
        while let Some(call) = caller(location) {
            location = &compiled.locations[call.index()];
        }
        self.scopes.scope(index, location.scope)
    }

    fn add_subprogram(&mut self, index: usize, function: &DebugFunction<'a>) -> UnitEntryId {
        let scope = self.outermost_scope(index, function.compiled);
        let entry = self.declare(&Scope { linkage_name: function.symbol_name, ..scope });
        let whole = 0..function.compiled.code.bytes.len() as u32;
        self.set_ranges(entry, index, std::slice::from_ref(&whole));
        entry
    }

    fn declare(&mut self, scope: &Scope<'a>) -> UnitEntryId {
        let file = self.file(scope.function_file);
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), DW_TAG_subprogram);
        self.set_text(entry, DW_AT_linkage_name, scope.linkage_name);
        self.set_text(entry, DW_AT_name, scope.function_name);
        self.set(entry, DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, DW_AT_decl_line, AttributeValue::Udata(scope.function_line.into()));
        entry
    }

    /// The abstract entry of the function that holds `scope`.
    fn origin(&mut self, scope: &Scope<'a>) -> UnitEntryId {
        let file = self.file(scope.function_file);
        let key = (scope.linkage_name, scope.function_name, file, scope.function_line);
        if let Some(&entry) = self.origins.get(&key) {
            return entry;
        }
        let entry = self.declare(scope);
        self.set(entry, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        self.origins.insert(key, entry);
        entry
    }

    /// The frame and file of a location, adding the inlined calls that lead to it.
    fn place(&mut self, frames: &mut Frames, id: LocationId) -> (usize, FileId) {
        let chain = std::iter::successors(Some(id), |id| caller(&frames.locations[id.index()]));
        let unplaced: smallvec::SmallVec<[LocationId; 8]> =
            chain.take_while(|id| frames.placed[id.index()].is_none()).collect();
        for &id in unplaced.iter().rev() {
            let location = &frames.locations[id.index()];
            let scope = self.scopes.scope(frames.function, location.scope);
            let frame = caller(location).map_or(0, |call| self.inlined(frames, call, &scope));
            frames.placed[id.index()] = Some((frame, self.file(scope.file)));
        }
        frames.placed[id.index()].expect("the location was just placed")
    }

    /// The frame of the call at `call` to the function that holds `scope`.
    fn inlined(&mut self, frames: &mut Frames, call: LocationId, scope: &Scope<'a>) -> usize {
        let origin = self.origin(scope);
        *frames.by_call.entry((call, origin)).or_insert_with(|| {
            let (parent, file) = frames.placed[call.index()].expect("callers are placed first");
            let call = &frames.locations[call.index()];
            let entry = self.dwarf.unit.add(frames.frames[parent].entry, DW_TAG_inlined_subroutine);
            self.set(entry, DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            self.set(entry, DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, DW_AT_call_line, AttributeValue::Udata(call.line.into()));
            self.set(entry, DW_AT_call_column, AttributeValue::Udata(call.column.into()));
            frames.frames.push(Frame { entry, parent: Some(parent), ranges: Vec::new() });
            frames.frames.len() - 1
        })
    }

    fn add_row(&mut self, offset: u32, file: FileId, line: u32, column: u32) {
        let program = &mut self.dwarf.unit.line_program;
        let row = program.row();
        row.address_offset = offset.into();
        row.file = file;
        row.line = line.into();
        row.column = column.into();
        program.generate_row();
    }

    fn file(&mut self, file: SourceFile<'a>) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        *self.files.entry(file).or_insert_with(|| {
            let directory = if file.directory.is_empty() || file.name.starts_with('/') {
                program.default_directory()
            } else {
                program.add_directory(path(file.directory, "."))
            };
            program.add_file(path(file.name, UNKNOWN_FILE), directory, None)
        })
    }

    fn set_ranges(&mut self, entry: UnitEntryId, function: usize, ranges: &[std::ops::Range<u32>]) {
        if let [only] = ranges {
            self.set(entry, DW_AT_low_pc, AttributeValue::Address(address(function, only.start)));
            self.set(entry, DW_AT_high_pc, AttributeValue::Udata(only.len() as u64));
        } else {
            let base = Range::BaseAddress { address: address(function, 0) };
            let pairs = ranges
                .iter()
                .map(|r| Range::OffsetPair { begin: r.start.into(), end: r.end.into() });
            let list =
                self.dwarf.unit.ranges.add(RangeList([base].into_iter().chain(pairs).collect()));
            self.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        if !text.is_empty() {
            let string = self.dwarf.strings.add(text);
            self.set(entry, name, AttributeValue::StringRef(string));
        }
    }

    fn finish(mut self, ranges: RangeList) -> Vec<Section> {
        let root = self.dwarf.unit.root();
        let ranges = self.dwarf.unit.ranges.add(ranges);
        self.set(root, DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        self.set(root, DW_AT_ranges, AttributeValue::RangeListRef(ranges));

        let empty = Recorder { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() };
        let mut sections = write::Sections::new(empty);
        self.dwarf.write(&mut sections).expect("the unit is well formed");
        without_empty(SECTIONS.map(|(id, kind)| {
            let recorder = sections.get_mut(id).expect("gimli writes this section");
            let relocations = std::mem::take(&mut recorder.relocations);
            Section { kind, contents: Blob { bytes: recorder.bytes.take(), align: 1, relocations } }
        }))
    }
}

impl Frames<'_> {
    /// Adds `range`, which follows all earlier ones, to `frame` and the frames around it.
    fn cover(&mut self, mut frame: usize, range: std::ops::Range<u32>) {
        while let Frame { parent: Some(parent), ranges, .. } = &mut self.frames[frame] {
            match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range.clone()),
            }
            frame = *parent;
        }
    }
}

const UNKNOWN_FILE: &str = "<unknown>";

/// An empty path would end its list in the line table's header.
fn path(text: &str, if_empty: &str) -> LineString {
    LineString::String(if text.is_empty() { if_empty } else { text }.into())
}

const SECTIONS: [(SectionId, SectionKind); 5] = [
    (SectionId::DebugAbbrev, SectionKind::DebugAbbrev),
    (SectionId::DebugInfo, SectionKind::DebugInfo),
    (SectionId::DebugLine, SectionKind::DebugLine),
    (SectionId::DebugRanges, SectionKind::DebugRanges),
    (SectionId::DebugStr, SectionKind::DebugStr),
];

/// Takes gimli's output for one section.
#[derive(Clone)]
struct Recorder {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation<SectionTarget>>,
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        let target = match relocation.target {
            RelocationTarget::Symbol(function) => SectionTarget::Function(function),
            RelocationTarget::Section(id) => {
                let known = SECTIONS.iter().find(|(known, _)| *known == id);
                SectionTarget::Section(known.expect("DWARF 4 needs no other section").1)
            }
        };
        self.relocations.push(Relocation {
            offset: relocation.offset as u32,
            kind: if relocation.size == 8 { RelocKind::Absolute64 } else { RelocKind::Absolute32 },
            target,
            addend: relocation.addend,
        });
    }
}
