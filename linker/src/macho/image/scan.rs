//! Makes the GOT and the stubs that the relocations' plans need.
//!
//! A stub jumps through its function's entry in the GOT, so dyld binds every import at launch, as
//! it always does under chained fixups.

use super::unwind;
use crate::arch::{Plan, Reach};
use crate::diagnosis::{bad_reference, undefined_symbols};
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::macho::MachOGraph;
use crate::macho::arch::Template;
use crate::macho::input::NEEDS_SDK;
use crate::options::Loading;
use crate::relocate::{Reference, for_each_reference};
use crate::section_flags::SectionFlags;
use crate::{Binding, Result};
use brine_platform::relocation::{Field, RelocationKind, Value};
use object::macho;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub struct Indirection {
    pub may_relax: bool,
    pub got: Table,
    pub stubs: Table,
    /// In the order of their names.
    pub imports: Vec<Import>,
    pub import_numbers: FxHashMap<SymbolRef, u32>,
    /// The libraries that the image loads, as indices into [`MachOGraph::libraries`].
    pub libraries: Vec<usize>,
}

#[derive(Default)]
pub struct Table {
    pub section: Option<SectionRef>,
    pub entry_size: u64,
    /// In ascending order.
    pub targets: Vec<SymbolRef>,
}

#[derive(Clone, Copy)]
pub struct Import {
    pub symbol: SymbolRef,
    /// The library's place among those loaded, from 1, or `BIND_SPECIAL_DYLIB_FLAT_LOOKUP`.
    pub ordinal: i32,
    pub is_weak: bool,
}

#[derive(Default)]
struct Needs {
    got: Vec<SymbolRef>,
    stubs: Vec<SymbolRef>,
    imports: Vec<SymbolRef>,
    undefined: Vec<(SymbolRef, (SectionRef, u64))>,
}

/// Whether the field holds an address, which the loader has to write or to move.
pub fn is_pointer(plan: &Plan) -> bool {
    plan.is_absolute() && plan.field == Field::Bits64
}

pub fn scan(graph: &mut MachOGraph<'_>, unwind: &unwind::Records) -> Result<Indirection> {
    let may_relax = graph.may_relax();
    let scan_run = |run: &[SectionRef]| {
        let mut needs = Needs::default();
        let mut loaded = run.iter().filter(|&&at| graph.section(at).flags.is_loaded());
        loaded.try_for_each(|&at| needs.add_section(graph, at, may_relax)).map(|()| needs)
    };
    let runs: Vec<_> = graph.live.par_chunks(1024).map(scan_run).collect();
    let mut all = Needs::default();
    for (routine, user) in unwind.personalities(graph) {
        all.got.push(routine);
        all.add_symbol(graph, routine, (user, 0));
    }
    for needs in runs {
        let Needs { got, stubs, imports, undefined } = needs?;
        all.got.extend(got);
        all.stubs.extend(stubs);
        all.imports.extend(imports);
        all.undefined.extend(undefined);
    }
    if !all.undefined.is_empty() {
        let error = undefined_symbols(graph, all.undefined);
        return Err(match graph.options.sysroot {
            Some(_) => error,
            None => error.help(format!(
                "check the spelling, and link the library that defines it; if it is part of macOS, \
                 {NEEDS_SDK}, or have it looked up at launch with `-Clink-arg=-Wl,-U,_NAME`"
            )),
        });
    }
    all.got.extend(&all.stubs);
    for list in [&mut all.got, &mut all.stubs, &mut all.imports] {
        list.sort_unstable();
        list.dedup();
    }
    let (libraries, imports) = number_imports(graph, all.imports);
    let import_numbers = imports.iter().map(|import| import.symbol).zip(0..).collect();

    let cpu = graph.options.cpu;
    let entry = Template { bytes: &[0; 8], relocations: &[(0, RelocationKind::ABSOLUTE_64, 0)] };
    let got = b"__DATA,__got,non_lazy_symbol_pointers";
    let got = Table::new(graph, got, (SectionFlags::WRITABLE, 8), &entry, all.got);
    let stubs = b"__TEXT,__stubs,symbol_stubs";
    let stubs = Table::new(graph, stubs, (SectionFlags::CODE, 4), &cpu.stub, all.stubs);
    Ok(Indirection { may_relax, got, stubs, imports, import_numbers, libraries })
}

impl Needs {
    fn add_section(
        &mut self,
        graph: &MachOGraph<'_>,
        at: SectionRef,
        may_relax: bool,
    ) -> Result<()> {
        for_each_reference(graph, at, may_relax, |&Reference { target, reach, plan, .. }| {
            let refuse = |problem| {
                Err(bad_reference(graph, at, plan.offset, target, problem)
                    .help("load its address from the GOT, with `@GOTPCREL` or `@GOTPAGE`"))
            };
            let is_usable = self.add_symbol(graph, target, (at, plan.offset));
            match (plan.value, reach) {
                _ if !is_usable => {}
                (Value::Got(_), _) => self.got.push(target),
                (Value::Callee, Reach::Loader) => self.stubs.push(target),
                _ if is_pointer(&plan) => {}
                (_, Reach::Loader) => return refuse("by its distance, but it is in another image"),
                (_, Reach::Image) if plan.is_absolute() => {
                    return refuse("by a short address, but the image moves");
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// Notes an import or an undefined symbol, and says whether the symbol can be used.
    fn add_symbol(
        &mut self,
        graph: &MachOGraph<'_>,
        at: SymbolRef,
        user: (SectionRef, u64),
    ) -> bool {
        let (symbol, options) = (graph.symbol(at), graph.options);
        let is_missing = symbol.place == SymbolPlace::Undefined
            && symbol.binding != Binding::Weak
            && options.symbols.allow_undefined != Some(true)
            && !options.looked_up.iter().any(|name| name.as_bytes() == symbol.name);
        if is_missing {
            self.undefined.push((at, user));
        } else if graph.reach(at) == Reach::Loader {
            self.imports.push(at);
        }
        !is_missing
    }
}

fn number_imports(
    graph: &MachOGraph<'_>,
    mut symbols: Vec<SymbolRef>,
) -> (Vec<usize>, Vec<Import>) {
    let library_of = |symbol: &SymbolRef| graph.imports.get(symbol).map(|at| at.library as usize);
    let mut is_loaded: Vec<_> = graph.libraries.iter().map(|library| !library.as_needed).collect();
    symbols.iter().filter_map(library_of).for_each(|library| is_loaded[library] = true);
    let libraries: Vec<_> = (0..is_loaded.len()).filter(|&library| is_loaded[library]).collect();
    symbols.sort_by_key(|&symbol| graph.symbol(symbol).name);
    let imports = symbols.into_iter().map(|symbol| {
        let library = library_of(&symbol);
        let ordinal = library.map(|library| 1 + libraries.partition_point(|&l| l < library) as i32);
        let is_weak = graph.symbol(symbol).binding == Binding::Weak
            || library.is_some_and(|at| graph.libraries[at].loading == Loading::Weak);
        let ordinal = ordinal.unwrap_or(macho::BIND_SPECIAL_DYLIB_FLAT_LOOKUP.into());
        Import { symbol, ordinal, is_weak }
    });
    let imports = imports.collect();
    (libraries, imports)
}

impl Table {
    fn new(
        graph: &mut MachOGraph<'_>,
        name: &'static [u8],
        flags_and_align: (SectionFlags, u64),
        entry: &Template,
        targets: Vec<SymbolRef>,
    ) -> Self {
        let section =
            (!targets.is_empty()).then(|| entry.add_table(graph, name, flags_and_align, &targets));
        Self { section, entry_size: entry.bytes.len() as u64, targets }
    }

    /// The section and the offset of a symbol's entry.
    pub fn entry(&self, target: SymbolRef) -> Option<(SectionRef, u64)> {
        Some((self.section?, self.targets.binary_search(&target).ok()? as u64 * self.entry_size))
    }
}
