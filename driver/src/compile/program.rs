//! The whole program's symbols, numbered densely in link order.
//!
//! Every global of every module maps to one [`SymbolId`]: a declaration or a definition that lost
//! to the winner's, an alias to its target's, and a local one to an id of its own.

use super::Job;
use super::bitcode::Bitcode;
use super::module_assembly::ModuleAssembly;
use super::modules::{self, Crate, Parsed, is_definition};
use super::readings::Readings;
use super::sources::Sources;
use crate::{Error, Result};
use brine_backend_common::backend::{Backend, CodeModel};
use brine_frontend::{Global, GlobalKind, Linkage};
use brine_linker::{Binding, Definition, Link, OutputKind, Visibility};
use brine_middle::{OptLevel, SymbolId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::OnceLock;

/// Stands for an intrinsic, which is no symbol of the program.
const NO_SYMBOL: SymbolId = SymbolId(u32::MAX);

pub struct Program<'a> {
    pub target: &'static dyn Backend,
    pub output: OutputKind,
    pub is_for_macos: bool,
    /// Each precedes its dependencies. The last stands for the precompiled libraries.
    pub crates: Vec<Crate>,
    pub units: Vec<Unit<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// The names by which code outside the bitcode reaches into it.
    pub exports: Vec<Export<'a>>,
    pub assemblies: Vec<ModuleAssembly>,
    /// Filled in when identical definitions are merged.
    pub sources: Sources,
    /// Each name that is not local, with its winning definition if that is in the bitcode.
    names: FxHashMap<&'a str, (SymbolId, Option<Home>)>,
}

/// A module, as part of the program.
pub struct Unit<'a> {
    pub module: Bitcode<'a>,
    /// An index into [`Program::crates`].
    pub owner: usize,
    /// One for each of the module's globals.
    pub symbols: Vec<SymbolId>,
    /// Loaded when the first of its definitions is wanted.
    pub readings: OnceLock<Readings>,
}

/// A global of a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Home {
    pub unit: u32,
    pub global: u32,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    /// Where its body or its contents can be read.
    pub home: Option<Home>,
    /// It is defined outside the bitcode, if at all. A body then serves only for inlining.
    pub is_external: bool,
    /// It may be absent.
    pub is_weak_reference: bool,
    /// A linker or the loader may bind its name to another definition, so references use the name.
    pub is_preemptible: bool,
    /// That other definition may behave differently, so nothing is learnt from this one.
    pub is_replaceable: bool,
    pub is_thread_local: bool,
    /// It is the [inner function](Program::inner) of the symbol that has the same name and home.
    pub is_inner: bool,
}

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub name: &'a str,
    pub symbol: SymbolId,
    pub binding: Binding,
    pub visibility: Visibility,
}

impl<'a> Program<'a> {
    pub fn new(link: &Link<'a>, modules: Vec<Parsed<'a>>, job: &Job) -> Result<Self> {
        let (mut crates, owners) = modules::crates(link.bitcode_files(), job);
        let has_lines = crates.iter().any(|owner| owner.has_lines);
        crates.push(Crate {
            name: "std".into(),
            opt_level: OptLevel::O3,
            has_lines,
            keeps_dead_code: false,
            folder: None,
        });
        // Each module's triple was checked as it was parsed. Without a module no back end runs.
        let target =
            modules.first().and_then(|(module, _)| crate::target::backend(module.triple()));
        let mut program = Program {
            target: target.unwrap_or(&brine_backend_x86::X86),
            output: job.options.kind,
            is_for_macos: job.options.is_for_macos(),
            crates,
            units: Vec::new(),
            symbols: Vec::new(),
            exports: Vec::new(),
            assemblies: Vec::new(),
            sources: Sources::default(),
            names: FxHashMap::default(),
        };
        let counted = modules.par_iter().enumerate().map(|(position, (module, _))| {
            let wins =
                |global: &Global| link.own_definition(global.name) == Definition::Bitcode(position);
            let counts =
                |g| is_definition(g) && !g.is_intrinsic() && (g.linkage.is_local() || wins(g));
            module.globals().iter().map(counts).collect()
        });
        let counted: Vec<Vec<bool>> = counted.collect();
        let mut assemblies = Vec::new();
        for (position, ((module, assembly), owner)) in modules.into_iter().zip(owners).enumerate() {
            let mut symbols = program.define(&module, &counted[position]).map_err(|alias| {
                let name = &program.crates[owner].name;
                Error::new(format!("in crate `{name}`: brine does not support the alias `{alias}`"))
                    .help(modules::USE_CARGO)
            })?;
            if let Some(mut assembly) = assembly {
                for label in assembly.local_labels(&module) {
                    symbols[label] = program.add(&module.globals()[label], None, true);
                }
                for index in assembly.stand_ins() {
                    // An alias keeps to the module's own definition, even if that has lost.
                    let home = Some(Home::new(position, index));
                    let id = match symbols[index] {
                        NO_SYMBOL => program.add(&module.globals()[index], home, false),
                        id => id,
                    };
                    assembly.aliased.push((index, id));
                }
                assemblies.push((position, assembly));
            }
            program.units.push(Unit { module, owner, symbols, readings: OnceLock::new() });
        }
        assemblies.iter().for_each(|(unit, assembly)| program.apply_renamings(*unit, assembly));
        program.resolve_references(0);
        for (unit, mut assembly) in assemblies {
            assembly.bind(&program, unit);
            program.assemblies.push(assembly);
        }
        Ok(program)
    }

    /// Adds the bitcode of a native object, whose machine code defines all its public names.
    pub fn add_precompiled(&mut self, module: Bitcode<'a>) -> usize {
        let unit = self.units.len();
        let mut symbols = vec![NO_SYMBOL; module.globals().len()];
        for (index, global) in module.globals().iter().enumerate() {
            if global.linkage.is_local() {
                let is_copyable = match global.kind {
                    GlobalKind::Function => true,
                    GlobalKind::Variable => global.is_constant && !global.is_thread_local,
                    GlobalKind::Alias { .. } => false,
                } && global.is_unnamed_addr
                    && global.section.is_none();
                symbols[index] =
                    self.add(global, is_copyable.then(|| Home::new(unit, index)), false);
            }
        }
        let owner = self.crates.len() - 1;
        self.units.push(Unit { module, owner, symbols, readings: OnceLock::new() });
        self.resolve_references(unit);
        unit
    }

    /// Doubles the symbols, once they are complete, so that each has one for an inner function.
    pub fn add_inner_symbols(&mut self) {
        let count = self.symbols.len();
        self.symbols.reserve_exact(count);
        for index in 0..count {
            let Symbol { name, home, .. } = self.symbols[index];
            self.symbols.push(Symbol { is_inner: true, ..Symbol::new(name, home, false) });
        }
    }

    /// The local function to which the optimiser may move a function's body, with another signature.
    pub fn inner(&self, outer: SymbolId) -> SymbolId {
        SymbolId::new(outer.index() + self.symbols.len() / 2)
    }

    /// The symbol itself, unless it is an inner function.
    pub fn outer(&self, id: SymbolId) -> SymbolId {
        if self.symbol(id).is_inner {
            SymbolId::new(id.index() - self.symbols.len() / 2)
        } else {
            id
        }
    }

    /// Numbers the globals of the next unit that are local or winning definitions. Fails with the name of an alias that is
    /// more than another name for one of them.
    fn define(
        &mut self,
        module: &Bitcode<'a>,
        is_counted: &[bool],
    ) -> Result<Vec<SymbolId>, &'a str> {
        let (unit, globals) = (self.units.len(), module.globals());
        let mut symbols = vec![NO_SYMBOL; globals.len()];
        let is_alias = |index: &usize| matches!(globals[*index].kind, GlobalKind::Alias { .. });
        let all = (0..globals.len()).filter(|&index| is_counted[index]);
        for index in all.clone().filter(|index| !is_alias(index)).chain(all.filter(is_alias)) {
            let (global, home) = (&globals[index], Some(Home::new(unit, index)));
            let (name, is_local) = (global.name, global.linkage.is_local());
            symbols[index] = match global.kind {
                GlobalKind::Alias { target, offset: 0 } if symbols[target] != NO_SYMBOL => {
                    symbols[target]
                }
                // The front end adds the offset, and so never uses this symbol.
                GlobalKind::Alias { target, .. } if is_local && symbols[target] != NO_SYMBOL => {
                    symbols[target]
                }
                GlobalKind::Alias { .. } => return Err(name),
                _ => self.add(global, home, false),
            };
            if !is_local {
                self.names.insert(name, (symbols[index], home));
            }
        }
        Ok(symbols)
    }

    /// Finds a symbol for each global that still lacks one, in the units from `first` on.
    fn resolve_references(&mut self, first: usize) {
        let names = &self.names;
        let units = self.units.par_iter_mut().enumerate().skip(first);
        // What the bitcode defines can be looked up by all threads. The rest may need a new number.
        let external = units.flat_map_iter(|(unit, Unit { module, symbols, .. })| {
            let globals = module.globals().iter().zip(symbols).enumerate();
            let open =
                globals.filter(|(_, (g, symbol))| **symbol == NO_SYMBOL && !g.is_intrinsic());
            open.filter_map(move |(index, (global, symbol))| {
                let Some(&(id, Some(_))) = names.get(global.name) else {
                    return Some((unit, index));
                };
                *symbol = id;
                None
            })
        });
        for (unit, index) in external.collect::<Vec<_>>() {
            let global = &self.units[unit].module.globals()[index];
            self.refer(Home::new(unit, index), global.name, false);
        }
    }

    /// Binds the declarations to which a unit's assembly has given other names.
    fn apply_renamings(&mut self, unit: usize, assembly: &ModuleAssembly) {
        for index in 0..self.units[unit].symbols.len() {
            if let Some(renaming) = assembly.renaming(self.global(Home::new(unit, index)).name) {
                self.refer(Home::new(unit, index), &renaming.new, renaming.is_weak);
            }
        }
    }

    /// Has a global stand for the symbol `name`, which is external if it is new.
    fn refer(&mut self, from: Home, name: &'a str, is_weak: bool) {
        let Global { linkage, is_thread_local, .. } = *self.global(from);
        let (id, _) = *self.names.entry(name).or_insert_with(|| {
            let symbol = Symbol::new(name, None, true);
            self.symbols.push(Symbol { is_weak_reference: true, is_thread_local, ..symbol });
            (SymbolId::new(self.symbols.len() - 1), None)
        });
        self.symbols[id.index()].is_weak_reference &= is_weak || linkage == Linkage::ExternWeak;
        self.units[from.unit as usize].symbols[from.global as usize] = id;
    }

    fn add(&mut self, global: &Global<'a>, home: Option<Home>, is_external: bool) -> SymbolId {
        let symbol = Symbol::new(global.name, home, is_external);
        self.symbols.push(Symbol { is_thread_local: global.is_thread_local, ..symbol });
        SymbolId::new(self.symbols.len() - 1)
    }

    /// The symbol that a name which is not local stands for, if any module knows the name.
    pub fn named(&self, name: &str) -> Option<SymbolId> {
        self.names.get(name).map(|&(symbol, _)| symbol)
    }

    /// The name as its winning definition states it, if that is in the bitcode.
    pub fn as_export(&self, name: &str) -> Option<Export<'a>> {
        let &(symbol, home) = self.names.get(name)?;
        let global = self.global(home?);
        let binding = if modules::is_weak(global) { Binding::Weak } else { Binding::Global };
        Some(Export { name: global.name, symbol, binding, visibility: modules::visibility(global) })
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol<'a> {
        &self.symbols[id.index()]
    }

    pub fn global(&self, home: Home) -> &Global<'a> {
        &self.units[home.unit as usize].module.globals()[home.global as usize]
    }

    /// The home of a symbol that has been read.
    pub fn home(&self, id: SymbolId) -> Home {
        self.symbol(id).home.expect("a symbol with a body has a home")
    }

    /// The definition of a symbol that has been read.
    pub fn definition(&self, id: SymbolId) -> &Global<'a> {
        self.global(self.home(id))
    }

    /// The unit of a symbol that has been read.
    pub fn unit(&self, id: SymbolId) -> &Unit<'a> {
        &self.units[self.home(id).unit as usize]
    }

    /// The position among the crates of a symbol that has been read.
    pub fn owner(&self, id: SymbolId) -> usize {
        self.unit(id).owner
    }

    /// Whether the body that has been read comes from a native object's bitcode.
    pub fn is_precompiled(&self, id: SymbolId) -> bool {
        self.owner(id) == self.crates.len() - 1
    }

    /// Whether the body that has been read says what the symbol will be when the program runs.
    pub fn is_final(&self, id: SymbolId) -> bool {
        !self.definition(id).linkage.is_replaceable() && !self.symbol(id).is_replaceable
    }

    /// Whether it is a variable that the medium and large code models allow to lie anywhere.
    pub fn is_large_data(&self, id: SymbolId) -> bool {
        /// As in gcc and LLVM.
        const LARGEST_NEAR: u64 = 1 << 16;
        self.symbol(id).home.is_some_and(|home| {
            let global = self.global(home);
            global.size > LARGEST_NEAR
                && !global.is_thread_local
                && self.unit(id).module.code_model() == CodeModel::Large
        })
    }

    /// A name for listings, in which many instances share one demangled name.
    pub fn label(&self, id: SymbolId) -> String {
        format!("{}.{}", self.demangled(id), id.0)
    }

    pub fn demangled(&self, id: SymbolId) -> String {
        format!("{:#}", rustc_demangle::demangle(&self.symbol(id).full_name()))
    }
}

impl Home {
    pub fn new(unit: usize, global: usize) -> Self {
        Self { unit: unit as u32, global: global as u32 }
    }
}

impl<'a> Symbol<'a> {
    fn new(name: &'a str, home: Option<Home>, is_external: bool) -> Self {
        Self {
            name,
            home,
            is_external,
            is_weak_reference: false,
            is_preemptible: false,
            is_replaceable: false,
            is_thread_local: false,
            is_inner: false,
        }
    }

    /// Its name in the symbol table.
    pub fn full_name(&self) -> Cow<'a, str> {
        if self.is_inner { format!("{}.inner", self.name).into() } else { self.name.into() }
    }
}

/// Marks the symbols that `roots` lead to.
pub fn reach<I: IntoIterator<Item = SymbolId>>(
    symbol_count: usize,
    roots: &[SymbolId],
    named_by: impl Fn(SymbolId) -> I,
) -> Vec<bool> {
    let mut reached = vec![false; symbol_count];
    let mut pending = roots.to_vec();
    roots.iter().for_each(|root| reached[root.index()] = true);
    while let Some(symbol) = pending.pop() {
        let named = named_by(symbol).into_iter();
        pending.extend(named.filter(|next| !std::mem::replace(&mut reached[next.index()], true)));
    }
    reached
}
