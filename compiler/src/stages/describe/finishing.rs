//! Makes the [`Finished`] object of a module, and adds such objects to the program's.
//!
//! Finishing does once what every link would repeat. Definitions that are certain to be needed are
//! joined into one section of each kind, and calls among them need no relocation. The relocations of DWARF, which are nine in ten, are applied
//! as if every section were at address 0, which leaves the linker one addition for each. Strings are not
//! merged with those of other modules, since writing them twice is quicker.

use super::{ObjectBuilder, descriptions, sections, undefined};
use crate::Result;
use crate::program::{Catalogs, Program};
use crate::stages::context::Context;
use crate::stages::finished::{Finished, Modules, State};
use crate::stages::generate::Generated;
use brine_linker::{
    Binding, Contents, Object, Rebase, Relocation, Section, SectionKind, Symbol, SymbolKind,
    SymbolValue,
};
use brine_middle::SymbolId;
use brine_platform::relocation::{Base, RelocationKind, Value};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The longer of two that start alike comes first.
const JOINED: [&str; 6] = [".text.unlikely", ".text", ".rodata", ".data.rel.ro", ".data", ".bss"];
/// The linker places large zeros after all else, and a joined section is padded to its largest alignment.
const MAX_JOINED_ZEROS: u64 = 1 << 12;
const MAX_JOINED_ALIGN: u64 = 64;

/// Takes from `generated` what belongs to the modules that are apart. Returns all of those, by unit.
pub fn finish_missing<'a>(
    context: &Context,
    program: &Program<'a>,
    catalogs: &Catalogs,
    Modules { states, is_certain, .. }: Modules<'a>,
    generated: &mut Generated,
) -> Result<Vec<(usize, Finished<'a>)>> {
    let unit_of = |symbol| program.defined_at(symbol).unit as usize;
    let is_apart = |symbol| !states.is_empty() && program.unit(symbol).is_apart;
    let mut parts = BTreeMap::<usize, Generated>::new();
    for code in generated.functions.extract_if(.., |code| is_apart(code.symbol)) {
        parts.entry(unit_of(code.symbol)).or_default().functions.push(code);
    }
    for data in generated.data.extract_if(.., |data| is_apart(data.0)) {
        parts.entry(unit_of(data.0)).or_default().data.push(data);
    }
    let with_part = |(unit, state)| (unit, state, parts.remove(&unit).unwrap_or_default());
    let tasks: Vec<_> = states.into_iter().map(with_part).collect();
    let finish = |(unit, state, part): (usize, State<'a>, Generated)| match state {
        State::Found(finished) => Ok((unit, finished)),
        State::Missing(key) => {
            let finished = finish(context, program, catalogs, unit, part, &is_certain)?;
            context.cache.put(key, &finished);
            Ok((unit, finished))
        }
    };
    let outcomes: Vec<_> = tasks.into_par_iter().with_max_len(1).map(finish).collect();
    outcomes.into_iter().collect()
}

fn finish<'a>(
    context: &Context,
    program: &Program<'a>,
    catalogs: &Catalogs,
    unit: usize,
    generated: Generated,
    is_certain: &[bool],
) -> Result<Finished<'a>> {
    let descriptions = descriptions::write(context, program, catalogs, &generated, None)?;
    let (mut builder, mut may_join) = (ObjectBuilder::new(program, &[]), Vec::new());
    let is_certain = |symbol: SymbolId| is_certain.get(symbol.index()) == Some(&true);
    for code in generated.functions {
        let symbol = code.symbol;
        builder.add_function(code);
        may_join.resize(builder.object.sections.len(), is_certain(symbol));
    }
    for (symbol, data) in generated.data {
        builder.add_data(symbol, data, false);
        may_join.resize(builder.object.sections.len(), is_certain(symbol));
    }
    for description in descriptions {
        builder.add_description(&description.definitions, description.sections);
    }
    may_join.resize(builder.object.sections.len(), false);

    let mut globals = vec![None; builder.object.symbols.len()];
    for (id, global) in program.units[unit].symbols.iter().zip(0..) {
        if let Some(&index) = builder.indices.get(id)
            && program.symbol(*id).is_opaque
        {
            globals[index as usize].get_or_insert(global);
        }
    }
    let is_bound = builder.indices.keys().all(|&id| {
        let symbol = program.symbol(id);
        !symbol.is_preemptible || symbol.defined_at.is_none_or(|at| at.unit as usize != unit)
    });
    Ok(condense(builder.object, &may_join, &globals, is_bound))
}

/// Joins sections, and keeps only the symbols that have a name or that a relocation still needs.
/// `is_bound` says that no name which the object defines can come to mean another definition.
fn condense<'a>(
    object: Object<'a>,
    may_join: &[bool],
    globals: &[Option<u32>],
    is_bound: bool,
) -> Finished<'a> {
    let (mut sections, places) = join(object.sections, may_join);
    let moved = |value| match value {
        SymbolValue::Section { section, offset } => {
            let (section, start) = places[section as usize];
            SymbolValue::Section { section, offset: start + offset }
        }
        other => other,
    };
    // The first symbols stand for the sections.
    let anchor = |section| Symbol {
        kind: SymbolKind::Section,
        value: SymbolValue::Section { section, offset: 0 },
        ..undefined("", Binding::Local)
    };
    let mut symbols: Vec<_> = (0..sections.len() as u32).map(anchor).collect();
    let (mut kept_globals, mut indices) = (vec![None; symbols.len()], vec![None; globals.len()]);
    let mut keep = |old: usize| {
        *indices[old].get_or_insert_with(|| {
            let symbol = &object.symbols[old];
            let is_foreign = globals[old].is_some() && symbol.value == SymbolValue::Undefined;
            let symbol = if is_foreign { undefined("", Binding::Global) } else { symbol.clone() };
            symbols.push(Symbol { value: moved(symbol.value), ..symbol });
            kept_globals.push(globals[old]);
            symbols.len() as u32 - 1
        })
    };
    let is_known = |old: usize| globals[old].is_some() || !object.symbols[old].name.is_empty();
    (0..globals.len()).filter(|&old| is_known(old)).for_each(|old| _ = keep(old));

    let mut rebases = Vec::new();
    for (section, index) in sections.iter_mut().zip(0..) {
        let mut offsets = BTreeMap::<_, Vec<u8>>::new();
        let Section { kind, contents, relocations, .. } = section;
        relocations.retain_mut(|relocation| {
            let old = relocation.symbol as usize;
            let Relocation { offset: at, kind: how, addend, .. } = *relocation;
            match moved(object.symbols[old].value) {
                // A call within one section has its distance already.
                SymbolValue::Section { section, offset }
                    if is_bound
                        && section == index
                        && (how.value, how.base) == (Value::Callee, Base::Place) =>
                {
                    let distance = offset.wrapping_add_signed(addend).wrapping_sub(at);
                    if let Contents::Bytes(bytes) = contents
                        && how.field.store(&mut bytes.to_mut()[at as usize..], distance)
                    {
                        return false;
                    }
                }
                SymbolValue::Section { section, offset } if how.value == Value::Address => {
                    let (addend, width) = (addend.wrapping_add_unsigned(offset), plain_width(how));
                    if let (SectionKind::Debug, Contents::Bytes(bytes), Some(width)) =
                        (*kind, &mut *contents, width)
                    {
                        let field = &mut bytes.to_mut()[at as usize..][..width];
                        field.copy_from_slice(&addend.to_le_bytes()[..width]);
                        offsets
                            .entry((section, width))
                            .or_default()
                            .extend((at as u32).to_le_bytes());
                        return false;
                    } else if !is_known(old) {
                        (relocation.symbol, relocation.addend) = (section, addend);
                        return true;
                    }
                }
                _ => {}
            }
            relocation.symbol = keep(old);
            true
        });
        rebases.extend(offsets.into_iter().map(|((symbol, width), offsets)| Rebase {
            section: index,
            symbol,
            is_wide: width == 8,
            offsets: offsets.into(),
        }));
    }
    Finished { sections, symbols, rebases, globals: kept_globals }
}

/// In bytes, if the relocation only stores an address.
fn plain_width(kind: RelocationKind) -> Option<usize> {
    match kind {
        RelocationKind::ABSOLUTE_32 => Some(4),
        RelocationKind::ABSOLUTE_64 => Some(8),
        _ => None,
    }
}

/// Also returns, for each old section, its new one and its offset there.
fn join<'a>(old: Vec<Section<'a>>, may_join: &[bool]) -> (Vec<Section<'a>>, Vec<(u32, u64)>) {
    let (mut sections, mut places, mut joined) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (mut section, &may_join) in old.into_iter().zip(may_join) {
        if section.kind == SectionKind::DebugStrings {
            section.kind = SectionKind::Debug;
        }
        let is_zeros = matches!(section.contents, Contents::Zeros(_));
        let is_modest = section.align <= MAX_JOINED_ALIGN
            && !matches!(section.contents, Contents::Zeros(size) if size > MAX_JOINED_ZEROS);
        let stem = JOINED.into_iter().find(|stem| sections::is_within(&section.name, stem));
        let Some(stem) = stem.filter(|_| may_join && is_modest && !section.retain) else {
            places.push((sections.len() as u32, 0));
            sections.push(section);
            continue;
        };
        let index = *joined.entry((stem, is_zeros)).or_insert_with(|| {
            let contents =
                if is_zeros { Contents::Zeros(0) } else { Contents::Bytes(Vec::new().into()) };
            let (name, relocations) = (stem.into(), Vec::new());
            sections.push(Section { name, contents, relocations, ..section });
            sections.len() - 1
        });
        let whole = &mut sections[index];
        let start = match (&mut whole.contents, section.contents) {
            (Contents::Zeros(size), Contents::Zeros(more)) => {
                let start = size.next_multiple_of(section.align);
                *size = start + more;
                start
            }
            (Contents::Bytes(bytes), Contents::Bytes(more)) => {
                let (start, bytes) =
                    (bytes.len().next_multiple_of(section.align as usize), bytes.to_mut());
                bytes.resize(start, 0);
                bytes.extend_from_slice(&more);
                start as u64
            }
            _ => unreachable!("zeros join only zeros"),
        };
        whole.align = whole.align.max(section.align);
        let relocations = section.relocations.into_iter();
        whole
            .relocations
            .extend(relocations.map(|it| Relocation { offset: start + it.offset, ..it }));
        places.push((index as u32, start));
    }
    (sections, places)
}

impl<'a> ObjectBuilder<'_, 'a> {
    pub(super) fn add_finished(&mut self, unit: usize, finished: Finished<'a>) {
        let Finished { mut sections, symbols, rebases, globals } = finished;
        self.note_unit(unit);
        let first = self.object.sections.len() as u32;
        let add = |(mut symbol, global): (Symbol<'a>, Option<u32>)| {
            if let SymbolValue::Section { section, .. } = &mut symbol.value {
                *section += first;
            }
            let Some(global) = global else { return self.push(symbol) };
            let index = self.index(self.program.units[unit].symbols[global as usize]);
            if symbol.value != SymbolValue::Undefined {
                self.object.symbols[index as usize] = symbol;
            }
            index
        };
        let indices: Vec<_> = symbols.into_iter().zip(globals).map(add).collect();
        for relocation in sections.iter_mut().flat_map(|section| &mut section.relocations) {
            relocation.symbol = indices[relocation.symbol as usize];
        }
        self.object.sections.append(&mut sections);
        self.object.rebases.extend(rebases.into_iter().map(|rebase| Rebase {
            section: first + rebase.section,
            symbol: indices[rebase.symbol as usize],
            ..rebase
        }));
    }
}
