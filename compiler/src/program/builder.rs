//! Gives every global of every module its symbol, following the linker's resolution.

use super::AssembledText;
use super::clones::{OUTLINED, SMALL_HELPERS};
use super::linkage::is_definition;
use super::names::NameTable;
use super::{Bitcode, Crate, Export, GlobalId, InputModule, ModuleAssembly, Program, Symbol, Unit};
use crate::error::Cause;
use crate::{Error, Result};
use brine_backend_common::backend::Backend;
use brine_frontend::{Global, GlobalKind, Linkage};
use brine_linker::{Definition, Link, NameId, OutputKind};
use brine_middle::SymbolId;
use brine_platform::{Architecture, Platform};
use rayon::prelude::*;
use std::ops::Deref;

/// The symbol of an intrinsic, which is no part of the program, or of a global not yet numbered.
const NO_SYMBOL: SymbolId = SymbolId(u32::MAX);

/// A program that may still grow.
pub struct ProgramBuilder<'a>(Program<'a>);

impl<'a> Deref for ProgramBuilder<'a> {
    type Target = Program<'a>;

    fn deref(&self) -> &Program<'a> {
        &self.0
    }
}

impl<'a> ProgramBuilder<'a> {
    /// `owners` has the position in `crates` of each module.
    pub fn new(
        link: &Link<'a>,
        output: OutputKind,
        crates: Vec<Crate>,
        owners: Vec<usize>,
        modules: Vec<InputModule<'a>>,
    ) -> Result<Self> {
        let platform = common_platform(link, &modules)?;
        let mut program = Self(Program {
            platform,
            backend: backend(platform),
            output,
            crates,
            units: Vec::new(),
            exports: Vec::new(),
            assemblies: Vec::new(),
            scopes: Vec::new(),
            symbols: Vec::new(),
            names: NameTable::new(link.names()),
        });
        let resolved = modules.par_iter().enumerate().map(|(position, module)| {
            let numbers = module.name_numbers(link.names_in_bitcode(position));
            let prevails = |(global, &number): (&Global, &Option<NameId>)| {
                let winner = || match number {
                    Some(number) => link.definition_of_numbered(number),
                    None => link.own_definition(global.name),
                };
                is_definition(global)
                    && !global.is_intrinsic()
                    && (global.linkage.is_local() || winner() == Definition::Bitcode(position))
            };
            let globals = module.bitcode.globals().iter().zip(&numbers);
            (globals.map(prevails).collect(), numbers)
        });
        let (prevailing, numbers): (Vec<Vec<bool>>, Vec<_>) = resolved.unzip();
        program.0.symbols.reserve(prevailing.iter().map(Vec::len).sum());
        let mut assemblies = Vec::new();
        for (unit, (module, owner)) in modules.into_iter().zip(owners).enumerate() {
            let InputModule { bitcode: module, assembly } = module;
            let symbols = program.define(&module, &prevailing[unit], &numbers[unit]);
            let mut symbols = symbols.map_err(|alias| {
                let name = &program.crates[owner].name;
                Error::new(format!("in crate `{name}`: brine does not support the alias `{alias}`"))
                    .caused_by(Cause::Unsupported)
            })?;
            if let Some(text) = assembly {
                let aliased = program.define_for_assembly(&module, text, &mut symbols);
                assemblies.push((unit, text, aliased));
            }
            program.0.units.push(Unit { module, owner, symbols, is_apart: false });
        }
        assemblies.iter().for_each(|&(unit, text, _)| program.apply_renamings(unit, text));
        program.resolve_references(0, |unit, global| numbers[unit][global]);
        let bind = |(unit, text, aliased)| ModuleAssembly::bind(&program, unit, text, aliased);
        program.0.assemblies = assemblies.into_iter().map(bind).collect();
        if output != OutputKind::Shared && !program.assemblies.is_empty() {
            program.align_labels(link);
        }
        Ok(program)
    }

    /// Notes the alignment of the symbols that a module's assembly text defines, under their own names
    /// or under those that a script gives them. Start-up code tests that of its vector table.
    fn align_labels(&mut self, link: &Link) {
        for index in 0..self.symbols.len() {
            let symbol = self.symbols[index];
            // A label that is local to one text may have the name of another's.
            let is_global = || self.named(symbol.name) == Some(SymbolId::new(index));
            if symbol.is_external
                && is_global()
                && let name = link.original_name(symbol.name)
                && let Definition::Bitcode(unit) = link.definition(name)
                && let Some(assembly) = self.assembly_of(unit)
                && !link.is_wrapped(symbol.name)
            {
                self.0.symbols[index].label_align_bits = assembly.text.align_bits_of(name);
            }
        }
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
                    self.add(global, is_copyable.then(|| GlobalId::new(unit, index)), false);
            }
        }
        let owner = self.crates.len() - 1;
        self.0.units.push(Unit { module, owner, symbols, is_apart: false });
        self.resolve_references(unit, |_, _| None);
        unit
    }

    /// Says where the body of an external function can be read, for inlining, if anywhere.
    pub fn set_imported_body(&mut self, symbol: SymbolId, defined_at: Option<GlobalId>) {
        self.0.symbols[symbol.index()].defined_at = defined_at;
    }

    /// Enters the exports that are new, and returns their symbols.
    pub fn export(&mut self, mut exports: Vec<Export<'a>>) -> Vec<SymbolId> {
        exports.sort_unstable_by_key(|export| export.name);
        exports.dedup_by_key(|export| export.name);
        exports.retain(|new| self.exports.binary_search_by_key(&new.name, |old| old.name).is_err());
        for export in &exports {
            self.0.symbols[export.symbol.index()].is_preemptible |=
                self.output == OutputKind::Shared;
        }
        self.0.exports.extend(&exports);
        self.0.exports.sort_by_key(|export| export.name);
        exports.iter().map(|export| export.symbol).collect()
    }

    /// Notes that the symbol's name may come to mean a definition that behaves differently.
    pub fn mark_replaceable(&mut self, symbol: SymbolId) {
        let symbol = &mut self.0.symbols[symbol.index()];
        (symbol.is_replaceable, symbol.is_preemptible) = (true, true);
    }

    /// Notes that a script places the symbol apart from the ordinary ones.
    pub fn mark_placed(&mut self, symbol: SymbolId) {
        self.0.symbols[symbol.index()].is_placed_by_script = true;
    }

    /// `is_apart` is by unit, and `is_opaque` by symbol.
    pub fn set_apart(&mut self, is_apart: &[bool], is_opaque: impl Iterator<Item = bool>) {
        self.0.units.iter_mut().zip(is_apart).for_each(|(unit, &is)| unit.is_apart = is);
        self.0.symbols.iter_mut().zip(is_opaque).for_each(|(symbol, is)| symbol.is_opaque = is);
    }

    /// A new scope for the `asm!` of a unit.
    pub fn add_scope(&mut self, unit: usize) -> u64 {
        self.0.scopes.push(unit);
        self.scopes.len() as u64
    }

    /// A symbol for what the compiler makes itself. It counts as part of the first unit.
    pub fn add_made(&mut self, global: Global<'a>) -> SymbolId {
        let index = self.0.units[0].module.add_global(global.clone());
        let symbol = self.add(&global, Some(GlobalId::new(0, index)), false);
        self.0.units[0].symbols.push(symbol);
        symbol
    }

    /// A symbol by which such code names a function that the linker is to find.
    pub fn add_external(&mut self, name: &'static str) -> SymbolId {
        self.add(&Global::made_function(name), None, true)
    }

    /// A whole program gets symbols for the functions that the compiler may make itself.
    pub fn finish(mut self) -> Program<'a> {
        if self.is_whole() {
            let helpers = SMALL_HELPERS.iter().map(|helper| helper.name());
            for name in helpers.chain([OUTLINED]) {
                self.add_made(Global::made_function(name));
            }
        }
        self.0
    }

    /// Numbers the globals of the next unit that are local or winning definitions. Fails with the
    /// name of an alias that is more than another name for one of them.
    fn define(
        &mut self,
        module: &Bitcode<'a>,
        prevails: &[bool],
        numbers: &[Option<NameId>],
    ) -> Result<Vec<SymbolId>, &'a str> {
        let (unit, globals) = (self.units.len(), module.globals());
        let mut symbols = vec![NO_SYMBOL; globals.len()];
        let is_alias = |index: &usize| matches!(globals[*index].kind, GlobalKind::Alias { .. });
        let all = (0..globals.len()).filter(|&index| prevails[index]);
        for index in all.clone().filter(|index| !is_alias(index)).chain(all.filter(is_alias)) {
            let (global, defined_at) = (&globals[index], Some(GlobalId::new(unit, index)));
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
                _ => self.add(global, defined_at, false),
            };
            if !is_local {
                *self.0.names.entry(name, numbers[index]) = Some((symbols[index], defined_at));
            }
        }
        Ok(symbols)
    }

    /// Numbers the next unit's globals that its assembly text defines or gives other names. Returns
    /// the symbol of each definition that has a stand-in.
    fn define_for_assembly(
        &mut self,
        module: &Bitcode<'a>,
        text: &AssembledText,
        symbols: &mut [SymbolId],
    ) -> Vec<SymbolId> {
        for label in text.local_labels(module) {
            symbols[label] = self.add(&module.globals()[label], None, true);
        }
        let unit = self.units.len();
        let symbol_of = |index: usize| match symbols[index] {
            // An alias keeps to the module's own definition, even if that has lost.
            NO_SYMBOL => {
                self.add(&module.globals()[index], Some(GlobalId::new(unit, index)), false)
            }
            id => id,
        };
        text.stand_ins().map(symbol_of).collect()
    }

    /// Finds a symbol for each global that still lacks one, in the units from `first` on. `number`
    /// may know that of a global's name.
    fn resolve_references(
        &mut self,
        first: usize,
        number: impl Fn(usize, usize) -> Option<NameId> + Sync,
    ) {
        let (names, number) = (&self.0.names, &number);
        let units = self.0.units.par_iter_mut().enumerate().skip(first);
        // What the bitcode defines can be looked up by all threads. The rest may need a new number.
        let external = units.flat_map_iter(|(unit, Unit { module, symbols, .. })| {
            let globals = module.globals().iter().zip(symbols).enumerate();
            let open =
                globals.filter(|(_, (g, symbol))| **symbol == NO_SYMBOL && !g.is_intrinsic());
            open.filter_map(move |(index, (global, symbol))| {
                let Some((id, Some(_))) = names.get(global.name, number(unit, index)) else {
                    return Some((unit, index));
                };
                *symbol = id;
                None
            })
        });
        for (unit, index) in external.collect::<Vec<_>>() {
            let global = &self.units[unit].module.globals()[index];
            self.refer(GlobalId::new(unit, index), global.name, number(unit, index), false);
        }
    }

    /// Binds the declarations to which a unit's assembly has given other names.
    fn apply_renamings(&mut self, unit: usize, assembly: &'a AssembledText) {
        for index in 0..self.units[unit].symbols.len() {
            if let Some(renaming) = assembly.renaming(self.global(GlobalId::new(unit, index)).name)
            {
                self.refer(GlobalId::new(unit, index), &renaming.new, None, renaming.is_weak);
            }
        }
    }

    /// Has a global stand for the symbol `name`, which is external if it is new.
    fn refer(&mut self, from: GlobalId, name: &'a str, number: Option<NameId>, is_weak: bool) {
        let Global { linkage, is_thread_local, .. } = *self.global(from);
        let (id, _) = *self.0.names.entry(name, number).get_or_insert_with(|| {
            let symbol = Symbol::new(name, None, true);
            self.0.symbols.push(Symbol { is_weak_reference: true, is_thread_local, ..symbol });
            (SymbolId::new(self.0.symbols.len() - 1), None)
        });
        self.0.symbols[id.index()].is_weak_reference &= is_weak || linkage == Linkage::ExternWeak;
        self.0.units[from.unit as usize].symbols[from.global as usize] = id;
    }

    fn add(
        &mut self,
        global: &Global<'a>,
        defined_at: Option<GlobalId>,
        is_external: bool,
    ) -> SymbolId {
        let symbol = Symbol::new(global.name, defined_at, is_external);
        self.0.symbols.push(Symbol { is_thread_local: global.is_thread_local, ..symbol });
        SymbolId::new(self.0.symbols.len() - 1)
    }
}

/// The back end of each architecture.
fn backend(platform: Platform) -> Box<dyn Backend> {
    match platform.architecture {
        Architecture::X86_64 => Box::new(brine_backend_x86::X86),
        Architecture::Arm => Box::new(brine_backend_arm::Arm { platform }),
        Architecture::AArch64 => Box::new(brine_backend_aarch64::AArch64 { abi: platform.abi() }),
        Architecture::RiscV32 => Box::new(brine_backend_riscv::RiscV32::new(platform)),
        Architecture::RiscV64 => Box::new(brine_backend_riscv::RiscV64::new(platform)),
    }
}

/// The platform that all the modules are for. There is at least one.
fn common_platform(link: &Link, modules: &[InputModule]) -> Result<Platform> {
    let (files, modules) = (link.bitcode_files(), modules.iter().map(|module| &module.bitcode));
    let first = modules.clone().next().expect("there is a module").platform;
    let other = modules.clone().zip(files).find(|(it, _)| !it.platform.is_compatible_with(first));
    let Some((other, file)) = other else {
        return Ok(Bitcode::most_typical(modules).map_or(first, |module| module.platform));
    };
    Err(Error::new(format!(
        "{file} is bitcode for `{}`, but {} is for `{first}`",
        other.platform, files[0]
    ))
    .help("compile all code for one target; a build script may be using the host's C compiler"))
}
