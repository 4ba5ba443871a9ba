//! Puts the generated code and data into one object for the linker.
//!
//! With one object, local symbols need no unique names and references need no look-up. Every
//! definition has a section of its own, named as LLVM would name it, so that the linker can drop
//! and place them singly. The exception is a module that is compiled apart (`finishing.rs`).

mod assembled;
mod cpu_check;
mod descriptions;
mod finishing;
mod labels;
mod mapping_symbols;
mod relocations;
mod routines;
mod sections;
mod stack;

pub use sections::possible_sections;

use super::context::Context;
use super::finished::Modules;
use super::generate::{Code, Generated};
use crate::Result;
use crate::program::{Catalogs, LocalSymbol, Program};
use brine_backend_common::compiled::RelocTarget;
use brine_backend_common::sections::{self as described, SectionTarget};
use brine_frontend::Linkage;
use brine_linker::{
    Binding, Object, Part, Relocation, Symbol, SymbolKind, SymbolValue, Visibility,
};
use brine_middle::{Data, Helper, SymbolId};
use brine_platform::System;
use brine_platform::relocation::RelocationKind;
use labels::Labels;
use rustc_hash::FxHashMap;

pub fn run<'a>(
    context: &Context,
    program: &Program<'a>,
    catalogs: &Catalogs,
    representatives: &[SymbolId],
    mut generated: Generated,
    apart: Modules<'a>,
) -> Result<Object<'a>> {
    let _stage = context.stage("describe", 0);
    let finished = finishing::finish_missing(context, program, catalogs, apart, &mut generated)?;
    let modules = program.units.iter().map(|unit| unit.module.digest).collect();
    let descriptions = descriptions::write(context, program, catalogs, &generated, Some(&modules))?;
    let Generated { functions, data, never_written, spliced } = generated;
    let mut builder = ObjectBuilder::new(program, representatives);
    builder.object.symbols.reserve(finished.iter().map(|(_, it)| it.symbols.len()).sum());
    finished.into_iter().for_each(|(unit, finished)| builder.add_finished(unit, finished));
    builder.object.stack_frames =
        context.options.stack_usage.then(|| stack::frames(program)).transpose()?;
    builder.object.sections.reserve(functions.len() + data.len());
    functions.into_iter().for_each(|code| builder.add_function(code));
    for (symbol, data) in data {
        builder.add_data(symbol, data, never_written.get(symbol.index()) == Some(&true));
    }
    for description in descriptions {
        builder.add_description(&description.definitions, description.sections);
    }
    builder.add_routines();
    builder.add_cpu_check();
    builder.add_assembly(spliced);
    builder.add_exports();
    builder.object.sections.extend(brine_linker::build_attributes(program.platform, program.cpu()));
    Ok(builder.object)
}

pub fn empty_object<'a>() -> Object<'a> {
    Object { name: "the compiled crates".into(), ..Object::default() }
}

struct ObjectBuilder<'b, 'a> {
    program: &'b Program<'a>,
    /// What each symbol has been merged into. Exports and assembly text still name the old ones.
    representatives: &'b [SymbolId],
    object: Object<'a>,
    /// Where each of the program's symbols stands among the object's, once it is mentioned.
    indices: FxHashMap<SymbolId, u32>,
    helpers: FxHashMap<&'a str, u32>,
    /// The symbol for the first byte of each function whose own symbol may mean something else.
    starts: FxHashMap<SymbolId, u32>,
    wide_vectors_flag: Option<u32>,
    /// The number and the symbol of each routine that has been named.
    routines: Vec<(u8, u32)>,
    labels: Option<Labels>,
}

impl<'b, 'a> ObjectBuilder<'b, 'a> {
    fn new(program: &'b Program<'a>, representatives: &'b [SymbolId]) -> Self {
        Self {
            program,
            representatives,
            object: empty_object(),
            indices: FxHashMap::default(),
            helpers: FxHashMap::default(),
            starts: FxHashMap::default(),
            wide_vectors_flag: None,
            routines: Vec::new(),
            labels: Labels::of(program.platform),
        }
    }

    fn add_function(&mut self, Code { symbol, is_cold, compiled }: Code) {
        let (code, read_only, lookup_tables) =
            (compiled.code, compiled.read_only, compiled.lookup_tables);
        let section = self.object.sections.len() as u32;
        if let Some((all, own)) = self.object.stack_frames.as_mut().zip(compiled.stack) {
            all.frames.push(stack::frame(section, *own));
        }
        // References within a function must not follow its name to another image, nor get its mode.
        let has_mode = self.program.platform.function_address_bits() != 0;
        let start = if self.program.symbol(symbol).is_preemptible || has_mode {
            let anchor = self.anchor(section);
            self.starts.insert(symbol, anchor);
            anchor
        } else {
            self.index(symbol)
        };
        let tables = if read_only.bytes.is_empty() { start } else { self.anchor(section + 1) };
        let lookup_start = match lookup_tables.bytes.is_empty() {
            true => start,
            false => self.anchor(section + 1 + u32::from(!read_only.bytes.is_empty())),
        };
        let unit = self.program.defined_at(symbol).unit as usize;
        let mut target = |target| match target {
            RelocTarget::Symbol(id) if id == LocalSymbol::WideVectorsFlag.id() => {
                self.wide_vectors_flag()
            }
            RelocTarget::Symbol(symbol) => self.index(symbol),
            RelocTarget::Helper(helper) => self.helper(helper, unit),
            RelocTarget::Routine(number) => self.routine(number),
            RelocTarget::Code => start,
            RelocTarget::ReadOnly => tables,
            RelocTarget::LookupTables => lookup_start,
        };
        let blobs = [&code, &read_only, &lookup_tables];
        let mut found = blobs.map(|blob| relocations::of(blob, &mut target));
        if let Some(labels) = &mut self.labels {
            labels.add_to_function(&mut self.object, symbol, section, blobs, &mut found);
        }
        let [in_code, in_tables, in_lookup_tables] = found;

        let global = self.program.definition(symbol);
        self.define(symbol, SymbolKind::Function, code.bytes.len() as u64);
        self.add_mapping_symbols(section, code.bytes.len() as u32, &compiled.data_in_code);
        self.object.sections.push(sections::of_code(global, is_cold, code, in_code));
        if !read_only.bytes.is_empty() {
            self.object.sections.push(sections::of_tables(
                global,
                self.program,
                read_only,
                in_tables,
            ));
        }
        if !lookup_tables.bytes.is_empty() {
            self.object.sections.push(sections::of_lookup_tables(
                global,
                self.program,
                lookup_tables,
                in_lookup_tables,
            ));
        }
    }

    fn add_data(&mut self, symbol: SymbolId, data: Data, is_never_written: bool) {
        let pointers = data.pointers.iter().map(|pointer| Relocation {
            offset: pointer.offset,
            kind: match pointer.is_relative {
                true if self.program.platform.architecture.word_bytes() == 4 => {
                    RelocationKind::RELATIVE_32
                }
                true => RelocationKind::RELATIVE_64,
                false => self.program.backend.dwarf().address_relocation(),
            },
            symbol: self.index(pointer.symbol),
            addend: pointer.addend,
        });
        let relocations = pointers.collect();
        let global = self.program.definition(symbol);
        let kind = if global.is_thread_local { SymbolKind::ThreadLocal } else { SymbolKind::Data };
        self.define(symbol, kind, data.size);
        let is_large = self.program.is_large_data(symbol)
            && sections::has_large_sections(self.program.platform);
        // Firmware makes a static mutable to have it in RAM, where it can be read while the flash is busy.
        // Zeros take no room in the file unless they are constant.
        let may_move = self.program.platform.system != System::BareMetal && !data.is_zero();
        self.object.sections.push(sections::of_data(
            global,
            self.program,
            global.is_constant || is_never_written && may_move,
            is_large,
            data,
            relocations,
        ));
    }

    /// Adds the sections that one writer made for `definitions`.
    fn add_description(&mut self, definitions: &[SymbolId], sections: Vec<described::Section>) {
        let first = self.object.sections.len() as u32;
        let starts: Vec<_> =
            sections.iter().zip(first..).map(|(s, index)| (s.kind, self.anchor(index))).collect();
        for described::Section { kind, contents } in sections {
            let mut relocations = relocations::of(&contents, |target| match target {
                SectionTarget::Definition(position) => self.start_of(definitions[position]),
                SectionTarget::Personality(routine) => self.index(SymbolId(routine)),
                SectionTarget::Section(kind) => {
                    starts
                        .iter()
                        .find(|start| start.0 == kind)
                        .expect("a section of the same result")
                        .1
                }
            });
            if let Some(labels) = &mut self.labels {
                labels.add_to_description(
                    &mut self.object,
                    definitions,
                    &contents,
                    &mut relocations,
                );
            }
            self.object.sections.push(sections::of_description(kind, contents, relocations));
        }
    }

    /// Gives definitions the names by which other objects know them.
    fn add_exports(&mut self) {
        for export in &self.program.exports {
            let symbol = self.representatives[export.symbol.index()];
            let index = self.index(symbol) as usize;
            let (binding, visibility) = (export.binding, export.visibility);
            let symbols = &mut self.object.symbols;
            let exported =
                Symbol { name: export.name.into(), binding, visibility, ..symbols[index] };
            match self.program.symbol(symbol).name == export.name {
                true => symbols[index] = exported,
                false => symbols.push(exported),
            }
        }
    }

    /// Places a symbol at the start of the next section.
    fn define(&mut self, symbol: SymbolId, kind: SymbolKind, size: u64) {
        let global = self.program.definition(symbol);
        let is_named = global.linkage != Linkage::Private;
        let name = if is_named { self.program.full_name(symbol) } else { "".into() };
        let offset = if kind == SymbolKind::Function {
            self.program.platform.function_address_bits()
        } else {
            0
        };
        let value = SymbolValue::Section { section: self.object.sections.len() as u32, offset };
        self.note_unit(self.program.defined_at(symbol).unit as usize);
        let index = self.index(symbol) as usize;
        self.object.symbols[index] =
            Symbol { name, kind, size, value, ..undefined("", Binding::Local) };
    }

    /// Tells the linker, for its messages and a script's patterns, where the next section is from.
    fn note_unit(&mut self, unit: usize) {
        if self.object.parts.last().is_none_or(|part| part.bitcode_file != unit) {
            let name =
                format!("crate `{}`", self.program.crates[self.program.units[unit].owner].name);
            let first_section = self.object.sections.len() as u32;
            self.object.parts.push(Part { first_section, name, bitcode_file: unit });
        }
    }

    fn index(&mut self, id: SymbolId) -> u32 {
        if let Some(&index) = self.indices.get(&id) {
            return index;
        }
        let symbol = self.program.symbol(id);
        let binding = if symbol.is_weak_reference { Binding::Weak } else { Binding::Global };
        let kind =
            if symbol.is_thread_local { SymbolKind::ThreadLocal } else { SymbolKind::Unknown };
        let index = self.push(Symbol { kind, ..undefined(symbol.name, binding) });
        self.indices.insert(id, index);
        index
    }

    fn helper(&mut self, helper: Helper, unit: usize) -> u32 {
        let usual = helper.symbol(self.program.platform);
        let renaming = self.program.assembly_of(unit).and_then(|it| it.text.renaming(usual));
        let name = renaming.map_or(usual, |renaming| &renaming.new);
        if let Some(&index) = self.helpers.get(name) {
            return index;
        }
        let index = self.push(undefined(name, Binding::Global));
        self.helpers.insert(name, index);
        index
    }

    /// A symbol for a definition itself, whatever its name comes to mean.
    fn start_of(&mut self, symbol: SymbolId) -> u32 {
        if let Some(&start) = self.starts.get(&symbol) {
            return start;
        }
        let index = self.index(symbol);
        match self.object.symbols[index as usize].value {
            SymbolValue::Section { section, .. } if self.program.symbol(symbol).is_preemptible => {
                self.anchor(section)
            }
            _ => index,
        }
    }

    /// A new symbol for the start of a section.
    fn anchor(&mut self, section: u32) -> u32 {
        let value = SymbolValue::Section { section, offset: 0 };
        self.push(Symbol { kind: SymbolKind::Section, value, ..undefined("", Binding::Local) })
    }

    fn push(&mut self, symbol: Symbol<'a>) -> u32 {
        self.object.symbols.push(symbol);
        self.object.symbols.len() as u32 - 1
    }
}

fn undefined(name: &str, binding: Binding) -> Symbol<'_> {
    Symbol {
        name: name.into(),
        binding,
        visibility: Visibility::Default,
        kind: SymbolKind::Unknown,
        value: SymbolValue::Undefined,
        size: 0,
    }
}
