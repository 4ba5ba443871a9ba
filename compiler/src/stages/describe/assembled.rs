//! Adds what the assembler has made to the object, once functions and data are in it.

use super::ObjectBuilder;
use crate::program::{ModuleAssembly, Role};
use crate::stages::generate::Spliced;
use brine_backend_common::assembly::{as_label, as_symbol};
use brine_linker::{
    Binding, COMPACT_UNWIND, Object, Part, Relocation, Section, Symbol, SymbolValue,
};
use brine_middle::SymbolId;
use rustc_hash::FxHashMap;

/// A section of the object, and an offset in it.
type Position = (u32, u64);

/// The object's symbol for each name, unless there are several.
type LocalLabels = FxHashMap<String, Option<u32>>;

impl ObjectBuilder<'_, '_> {
    pub(super) fn add_assembly(&mut self, spliced: Spliced) {
        let (program, first) = (self.program, self.object.symbols.len());
        program.assemblies.iter().for_each(|assembly| self.add_module_assembly(assembly));
        // An `asm!` may name a local label of a `global_asm!`, if no other symbol has that name.
        let mut local_labels = LocalLabels::default();
        for (symbol, index) in self.object.symbols[first..].iter().zip(first as u32..) {
            if symbol.binding == Binding::Local && program.named(&symbol.name).is_none() {
                let entry = local_labels.entry(symbol.name.to_string());
                entry.and_modify(|known| *known = None).or_insert(Some(index));
            }
        }
        // What snippets add to other sections comes from many crates.
        let first_section = self.object.sections.len() as u32;
        let name = "an `asm!`".into();
        self.object.parts.push(Part { first_section, name, bitcode_file: usize::MAX });
        self.add_inline_assembly(spliced, &local_labels);
    }

    fn add_module_assembly(&mut self, assembly: &ModuleAssembly) {
        self.note_unit(assembly.unit);
        let (source, representatives) = (&assembly.text.object, self.representatives);
        let mut indices = vec![None; source.symbols.len()];
        for &(symbol, id) in &assembly.shared {
            indices[symbol] = Some(self.index(representatives[id.index()]));
        }
        let mut aliased = assembly.aliased.iter().map(|id| representatives[id.index()]);
        let start = |(section, role): (&Section<'static>, &Role)| match role {
            Role::Own => Some(self.append(section)),
            Role::StandIn(_) => aliased.next().map(|id| (self.section_of(id), 0)),
            Role::Probe => None,
        };
        let starts: Vec<_> = source.sections.iter().zip(&assembly.text.roles).map(start).collect();
        self.connect(source, &starts, &indices);
    }

    fn add_inline_assembly(&mut self, spliced: Spliced, local_labels: &LocalLabels) {
        let Spliced { batches, placements } = spliced;
        for batch in batches {
            let mut starts = Vec::new();
            for (section, snippet) in batch.object.sections.iter().zip(batch.snippets) {
                starts.push(match snippet.map(|unique| &placements[unique]) {
                    Some((function, placed)) => {
                        Some((self.section_of(*function), placed.offset.into()))
                    }
                    // A snippet's unwind rules have become part of its function's.
                    None if section.name == COMPACT_UNWIND => None,
                    None if section.name == ".eh_frame" && section.relocations.is_empty() => None,
                    None => Some(self.append(section)),
                });
            }
            let bind = |symbol: &Symbol| {
                if let (SymbolValue::Undefined, Some(&label)) =
                    (symbol.value, local_labels.get(&*symbol.name))
                {
                    return label;
                }
                let Some((snippet, label)) = as_label(&symbol.name) else {
                    let id =
                        as_symbol(&symbol.name).filter(|id| id.index() < self.indices.len())?;
                    return Some(self.index(id));
                };
                let (function, placed) = placements.get(snippet)?;
                let (section, offset) = (self.section_of(*function), *placed.labels.get(label)?);
                let value = SymbolValue::Section { section, offset: offset.into() };
                Some(self.push(Symbol { value, ..super::undefined("", Binding::Local) }))
            };
            let indices: Vec<_> = batch.object.symbols.iter().map(bind).collect();
            self.connect(&batch.object, &starts, &indices);
        }
    }

    fn section_of(&mut self, definition: SymbolId) -> u32 {
        let index = self.index(definition);
        match self.object.symbols[index as usize].value {
            SymbolValue::Section { section, .. } => section,
            _ => unreachable!("definitions are added before any assembly"),
        }
    }

    /// Copies a section without its relocations.
    fn append(&mut self, section: &Section<'static>) -> Position {
        self.object.sections.push(Section { relocations: Vec::new(), ..section.clone() });
        (self.object.sections.len() as u32 - 1, 0)
    }

    /// Adds the symbols and relocations of `source`, whose sections' bytes are at `starts` if they are kept.
    /// `indices` names the object's symbol for those of its symbols that have one already.
    fn connect(
        &mut self,
        source: &Object<'static>,
        starts: &[Option<Position>],
        indices: &[Option<u32>],
    ) {
        let add = |(symbol, &known): (&Symbol<'static>, &Option<u32>)| {
            let value = match symbol.value {
                SymbolValue::Section { section, offset } => match starts[section as usize] {
                    Some((section, start)) => {
                        SymbolValue::Section { section, offset: start + offset }
                    }
                    None => SymbolValue::Absolute(0),
                },
                value => value,
            };
            let moved = Symbol { value, ..symbol.clone() };
            let Some(index) = known else { return self.push(moved) };
            if value != SymbolValue::Undefined {
                self.object.symbols[index as usize] = moved;
            }
            index
        };
        let indices: Vec<u32> = source.symbols.iter().zip(indices).map(add).collect();
        for (section, &start) in source.sections.iter().zip(starts) {
            let Some((target, start)) = start else { continue };
            let moved = section.relocations.iter().map(|relocation| Relocation {
                offset: start + relocation.offset,
                symbol: indices[relocation.symbol as usize],
                ..*relocation
            });
            self.object.sections[target as usize].relocations.extend(moved);
        }
    }
}
