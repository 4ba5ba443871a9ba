//! Adds what the assembler has made to the object, once functions and data are in it.

use super::ObjectBuilder;
use crate::program::{ModuleAssembly, Role};
use crate::stages::generate::{BoundBatch, Spliced};
use brine_backend_common::assembly::{Placement, as_label, as_symbol};
use brine_linker::{
    Binding, COMPACT_UNWIND, GroupMember, Object, Part, Relocation, Section, SectionKind, Symbol,
    SymbolValue,
};
use brine_middle::SymbolId;
use rustc_hash::FxHashSet;

/// A section of the object, and an offset in it.
type Position = (u32, u64);

impl ObjectBuilder<'_, '_> {
    pub(super) fn add_assembly(&mut self, Spliced { batches, placements }: Spliced) {
        // A batch holds its modules' text again, with what their snippets have added to it.
        let replaced: FxHashSet<_> = batches.iter().flat_map(|batch| &batch.units).collect();
        let assemblies = self.program.assemblies.iter();
        let mut signatures = FxHashSet::default();
        for assembly in assemblies.filter(|it| !replaced.contains(&it.unit)) {
            let first = self.object.group_members.len();
            self.add_module_assembly(assembly);
            self.retire_repeated_groups(first, &mut signatures);
        }
        for batch in &batches {
            let first = self.object.group_members.len();
            self.add_batch(batch, &placements);
            self.retire_repeated_groups(first, &mut signatures);
        }
    }

    /// A link keeps only the first COMDAT group with a signature. A later one becomes ordinary
    /// sections that are in no table. Its weak symbols lose, so it is collected as garbage.
    fn retire_repeated_groups(&mut self, first: usize, signatures: &mut FxHashSet<String>) {
        let members = &mut self.object.group_members;
        for member in members.extract_if(first.., |it| signatures.contains(&it.signature)) {
            let section = &mut self.object.sections[member.section as usize];
            section.retain = false;
            if member.is_in_table {
                section.name = match section.kind {
                    SectionKind::Code => ".text",
                    SectionKind::ReadOnly | SectionKind::Constants(_) => ".rodata",
                    SectionKind::Data | SectionKind::WritableCode => ".data",
                    SectionKind::ThreadLocal => ".tdata",
                    SectionKind::Debug | SectionKind::DebugStrings => ".discarded",
                }
                .into();
            }
        }
        signatures.extend(members[first..].iter().map(|it| it.signature.clone()));
    }

    fn add_module_assembly(
        &mut self,
        ModuleAssembly { text, unit, shared, aliased }: &ModuleAssembly,
    ) {
        self.note_unit(*unit);
        let mut aliased = aliased.iter();
        let sections = text.object.sections.iter().zip(&text.roles);
        let starts: Vec<_> =
            sections.map(|(section, &role)| self.place(section, role, &mut aliased)).collect();
        self.connect(&text.object, &starts, vec![None; text.object.symbols.len()], shared);
    }

    fn add_batch(&mut self, bound: &BoundBatch, placements: &[(SymbolId, Placement)]) {
        let (object, snippets) = (&bound.batch.object, &bound.batch.snippets);
        match bound.units.first() {
            Some(&unit) => self.note_unit(unit),
            None => {
                let (first_section, name) = (self.object.sections.len() as u32, "an `asm!`".into());
                self.object.parts.push(Part { first_section, name, bitcode_file: usize::MAX });
            }
        }
        // A snippet's unwind rules have become part of its function's.
        let is_of_snippet = |it: &Relocation| match object.symbols[it.symbol as usize].value {
            SymbolValue::Section { section, .. } => snippets[section as usize].is_some(),
            _ => false,
        };
        let is_needless = |section: &Section| {
            [COMPACT_UNWIND, ".eh_frame"].contains(&&*section.name)
                && section.relocations.iter().all(is_of_snippet)
        };
        let (mut starts, mut aliased) = (Vec::new(), bound.aliased.iter());
        for ((section, snippet), &role) in object.sections.iter().zip(snippets).zip(&bound.roles) {
            starts.push(match snippet.map(|unique| &placements[unique]) {
                Some((function, placed)) => {
                    Some((self.section_of(*function), placed.offset.into()))
                }
                None if is_needless(section) => None,
                None => self.place(section, role, &mut aliased),
            });
        }
        let of_placeholder = |symbol: &Symbol| {
            let Some((snippet, label)) = as_label(&symbol.name) else {
                let id = as_symbol(&symbol.name).filter(|id| id.index() < self.indices.len())?;
                return Some(self.index(id));
            };
            let (function, placed) = placements.get(snippet)?;
            let (section, offset) = (self.section_of(*function), *placed.labels.get(label)?);
            let value = SymbolValue::Section { section, offset: offset.into() };
            Some(self.push(Symbol { value, ..super::undefined("", Binding::Local) }))
        };
        let indices = object.symbols.iter().map(of_placeholder).collect();
        self.connect(object, &starts, indices, &bound.shared);
    }

    /// Where a section's bytes are, if it is kept. `aliased` yields the definition of each stand-in.
    fn place(
        &mut self,
        section: &Section<'static>,
        role: Role,
        aliased: &mut std::slice::Iter<SymbolId>,
    ) -> Option<Position> {
        match role {
            Role::Own => Some(self.append(section)),
            Role::StandIn(_) => {
                aliased.next().map(|id| (self.section_of(self.representatives[id.index()]), 0))
            }
            Role::Probe => None,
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
    /// `indices` names the object's symbol for those of its symbols that have one already, and
    /// `shared` pairs others with the program's.
    fn connect(
        &mut self,
        source: &Object<'static>,
        starts: &[Option<Position>],
        mut indices: Vec<Option<u32>>,
        shared: &[(usize, SymbolId)],
    ) {
        self.object.group_members.extend(source.group_members.iter().filter_map(|member| {
            Some(GroupMember { section: starts[member.section as usize]?.0, ..member.clone() })
        }));
        let moved = |symbol: &Symbol<'static>| {
            let value = match symbol.value {
                SymbolValue::Section { section, offset } => match starts[section as usize] {
                    Some((section, start)) => {
                        SymbolValue::Section { section, offset: start + offset }
                    }
                    None => SymbolValue::Absolute(0),
                },
                value => value,
            };
            Symbol { value, ..symbol.clone() }
        };
        for &(position, id) in shared {
            let (symbol, index) =
                (&source.symbols[position], self.index(self.representatives[id.index()]));
            if symbol.value != SymbolValue::Undefined {
                self.object.symbols[index as usize] = moved(symbol);
            }
            indices[position] = Some(index);
        }
        let indices = source.symbols.iter().zip(indices);
        let indices: Vec<u32> = indices
            .map(|(symbol, known)| known.unwrap_or_else(|| self.push(moved(symbol))))
            .collect();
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
