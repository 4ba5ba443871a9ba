//! `global_asm!` and naked functions, which reach us as text beside a module's bitcode.
//!
//! LLVM would put both into one object file, so they share that file's local names: the text may
//! name the module's private functions, and the module may declare a label that the text keeps local.

mod aliases;

pub use aliases::Role;

use super::bitcode::Bitcode;
use super::modules::is_definition;
use super::program::Program;
use crate::assemble::Assembler;
use crate::cache::Cache;
use crate::crate_record::CrateRecord;
use aliases::{Renaming, Scaffold};
use brine_linker::{Binding, BitcodeSymbol, Error, InputFile, Object, Place, Symbol};
use brine_middle::SymbolId;
use rustc_hash::FxHashMap;
use std::path::PathBuf;

/// A module's text, assembled.
pub struct ModuleAssembly {
    /// The linker borrows its names until the process ends.
    pub object: &'static Object<'static>,
    /// The object's symbols that are also the program's, each with its index. The object defines
    /// those that are external to the bitcode, and refers to the others.
    pub shared: Vec<(usize, SymbolId)>,
    /// For each of the object's sections. A stand-in has the index of its global in the module.
    pub roles: Vec<Role<usize>>,
    /// The definition that each stand-in is for, by the index of its global.
    pub aliased: Vec<(usize, SymbolId)>,
    pub renamings: &'static [Renaming],
    /// An index into [`Program::units`], once it is bound.
    pub unit: usize,
}

impl ModuleAssembly {
    pub fn new(
        module: &Bitcode,
        file: &InputFile,
        cache: &Cache,
    ) -> brine_linker::Result<Option<Self>> {
        if module.assembly().trim().is_empty() {
            return Ok(None);
        }
        let assembler = Assembler { triple: module.triple(), version: module.producer(), cache };
        let scaffold = Scaffold::new(module);
        // A record that cannot be read is reported when the link gathers them all.
        let record = CrateRecord::of_input(&file.path).ok().flatten();
        let folder = record.and_then(|record| record.folder).map(PathBuf::from);
        let mut object =
            assembler.assemble(&scaffold.text(), folder.as_deref()).map_err(|refusal| {
                let name = super::modules::crate_name(&file.path);
                let what = "cannot assemble a `global_asm!` or naked function";
                Error::new(format!("{what} in crate `{name}`: {refusal}")).help(refusal.help())
            })?;
        let (roles, renamings) = scaffold.take_down(&mut object);
        Ok(Some(ModuleAssembly {
            roles,
            aliased: Vec::new(),
            renamings: renamings.leak(),
            object: Box::leak(Box::new(object)),
            shared: Vec::new(),
            unit: 0,
        }))
    }

    /// Makes a module's list of symbols into that of the module and its text together.
    pub fn add_symbols<'a>(&self, module: &Bitcode<'a>, listed: &mut Vec<BitcodeSymbol<'a>>) {
        let (globals, own) = (by_name(module), self.by_name());
        let is_defined_here = |name| own.get(name).is_some_and(|own| is_defined(own));
        listed.retain(|symbol| symbol.defined || !is_defined_here(symbol.name));
        for symbol in listed.iter_mut().filter(|symbol| !symbol.defined) {
            if let Some(renaming) = self.renaming(symbol.name) {
                (symbol.name, symbol.weak) = (&renaming.new, symbol.weak || renaming.is_weak);
            }
        }
        for symbol in self.object.symbols.iter().filter(|s| s.binding != Binding::Local) {
            let global = globals.get(&*symbol.name).map(|&index| &module.globals()[index]);
            if is_defined(symbol) || !global.is_some_and(is_definition) {
                listed.push(BitcodeSymbol {
                    name: &symbol.name,
                    defined: is_defined(symbol),
                    weak: symbol.binding == Binding::Weak,
                    visibility: symbol.visibility,
                });
            }
        }
    }

    /// What the module's references to `name` mean, if the text has changed that.
    pub fn renaming(&self, name: &str) -> Option<&'static Renaming> {
        self.renamings.iter().find(|renaming| renaming.old == name)
    }

    /// The indices of the globals that have a stand-in.
    pub fn stand_ins(&self) -> Vec<usize> {
        let global =
            |role: &Role<usize>| if let Role::StandIn(it) = *role { Some(it) } else { None };
        self.roles.iter().filter_map(global).collect()
    }

    /// The symbols of the program that the text needs.
    pub fn named(&mut self) -> impl Iterator<Item = &mut SymbolId> {
        self.shared.iter_mut().chain(&mut self.aliased).map(|(_, id)| id)
    }

    /// The module's declarations that stand for local labels of the text.
    pub fn local_labels(&self, module: &Bitcode) -> Vec<usize> {
        let own = self.by_name();
        let is_label = |name| own.get(name).is_some_and(|symbol| symbol.binding == Binding::Local);
        let globals = module.globals().iter().enumerate();
        let labels = globals.filter(|(_, g)| !is_definition(g) && is_label(g.name));
        labels.map(|(index, _)| index).collect()
    }

    /// Finds what the text shares with the program, once all the unit's globals have symbols.
    pub fn bind(&mut self, program: &Program, unit: usize) {
        self.unit = unit;
        let unit = &program.units[unit];
        let globals = by_name(&unit.module);
        let shared = self.object.symbols.iter().enumerate().filter_map(|(index, symbol)| {
            let in_module = globals.get(&*symbol.name).map(|&global| unit.symbols[global]);
            let is_external = |id: &SymbolId| program.symbol(*id).is_external;
            let id = match (is_defined(symbol), symbol.binding) {
                (false, _) => {
                    in_module.or(program.named(&symbol.name)).filter(|id| !is_external(id))
                }
                (true, Binding::Local) => in_module.filter(is_external),
                (true, _) => None,
            };
            Some((index, id?))
        });
        self.shared = shared.collect();
    }

    fn by_name(&self) -> FxHashMap<&'static str, &'static Symbol<'static>> {
        let named = self.object.symbols.iter().filter(|symbol| !symbol.name.is_empty());
        named.map(|symbol| (&*symbol.name, symbol)).collect()
    }
}

/// The text that is assembled for `module`.
pub fn text_of(module: &Bitcode) -> String {
    Scaffold::new(module).text()
}

fn is_defined(symbol: &Symbol) -> bool {
    symbol.place != Place::Undefined
}

/// The index of each global that has a name.
fn by_name<'a>(module: &Bitcode<'a>) -> FxHashMap<&'a str, usize> {
    let globals = module.globals().iter().enumerate();
    let named = globals.filter(|(_, global)| !global.name.is_empty() && !global.is_intrinsic());
    named.map(|(index, global)| (global.name, index)).collect()
}
