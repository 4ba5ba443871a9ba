//! `global_asm!` and naked functions, which reach us as text beside a module's bitcode.
//!
//! LLVM would put both into one object file, so they share that file's local names: the text may
//! name the module's private functions, and the module may declare a label that the text keeps local.

use super::aliases::{Renaming, Role, Scaffold};
use super::linkage::{is_definition, is_weak, visibility};
use super::{Bitcode, Program, Unit};
use brine_frontend::{Global, GlobalKind};
use brine_linker::{Binding, BitcodeSymbol, NameId, Object, Symbol, SymbolValue};
use brine_middle::SymbolId;
use rustc_hash::FxHashMap;

/// A bitcode file of the link, with its assembly text if it has any.
pub struct InputModule<'a> {
    pub(crate) bitcode: Bitcode<'a>,
    pub(crate) assembly: Option<&'a AssembledText>,
}

/// A module's text, assembled.
pub struct AssembledText {
    pub object: Object<'static>,
    /// For each of the object's sections.
    pub roles: Vec<Role>,
    pub renamings: Vec<Renaming>,
}

/// A module's text, as part of the program.
pub struct ModuleAssembly<'a> {
    pub text: &'a AssembledText,
    /// An index into [`Program::units`].
    pub unit: usize,
    /// The object's symbols that are also the program's, each with its index. The object defines
    /// those that are external to the bitcode, and refers to the others.
    pub shared: Vec<(usize, SymbolId)>,
    /// The definition that each stand-in is for.
    pub aliased: Vec<SymbolId>,
}

impl<'a> InputModule<'a> {
    /// The names of the functions that the bitcode defines.
    pub fn function_names(&self) -> impl Iterator<Item = &'a str> {
        let globals = self.bitcode.globals().iter();
        let functions = globals.filter(|it| it.is_defined && it.kind == GlobalKind::Function);
        functions.map(|function| function.name)
    }

    /// Whether it has `global_asm!` or naked functions.
    pub fn has_assembly(&self) -> bool {
        self.assembly.is_some()
    }

    /// What the module and its text together define and need.
    pub(crate) fn linker_symbols(&self) -> Vec<BitcodeSymbol<'a>> {
        let visible = self.bitcode.globals().iter().filter(|global| is_visible(global));
        let symbols = visible.map(|global| BitcodeSymbol {
            name: global.name,
            defined: is_definition(global),
            weak: is_weak(global),
            visibility: visibility(global),
        });
        let mut symbols = symbols.collect();
        if let Some(text) = self.assembly {
            text.add_symbols(&self.bitcode, &mut symbols);
        }
        symbols
    }

    /// The number of each global's name, as far as those of the [`Self::linker_symbols`] tell it.
    pub(super) fn name_numbers(&self, listed: &[Option<NameId>]) -> Vec<Option<NameId>> {
        let mut listed = if self.has_assembly() { &[] } else { listed }.iter();
        let number = |global| is_visible(global).then(|| *listed.next()?).flatten();
        self.bitcode.globals().iter().map(number).collect()
    }
}

fn is_visible(global: &Global) -> bool {
    !global.linkage.is_local() && !global.is_intrinsic()
}

impl AssembledText {
    /// `object` has been made from the text of `scaffold`.
    pub fn new(mut object: Object<'static>, scaffold: &Scaffold) -> Self {
        let weakened = scaffold.weakened(&object);
        let (roles, mut renamings) = scaffold.take_down(&mut object);
        renamings.extend(weakened);
        Self { object, roles, renamings }
    }

    /// Makes a module's list of symbols into that of the module and its text together.
    fn add_symbols<'a>(&'a self, module: &Bitcode<'a>, listed: &mut Vec<BitcodeSymbol<'a>>) {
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
    pub fn renaming(&self, name: &str) -> Option<&Renaming> {
        self.renamings.iter().find(|renaming| renaming.old == name)
    }

    /// The logarithm of the alignment of a symbol that the text defines and exports. It is known only at
    /// the start of a section, since the linker may shorten code.
    pub fn align_bits_of(&self, name: &str) -> u8 {
        let mut symbols = self.object.symbols.iter();
        match symbols.find(|it| it.name == name && it.binding == Binding::Global).map(|it| it.value)
        {
            Some(SymbolValue::Section { section, offset: 0 })
                if matches!(self.roles[section as usize], Role::Own) =>
            {
                self.object.sections[section as usize].align.max(1).trailing_zeros() as u8
            }
            _ => 0,
        }
    }

    /// The indices of the globals that have a stand-in.
    pub fn stand_ins(&self) -> impl Iterator<Item = usize> {
        self.roles.iter().filter_map(|role| match *role {
            Role::StandIn(global) => Some(global),
            Role::Own | Role::Probe => None,
        })
    }

    /// The module's declarations that stand for local labels of the text.
    pub fn local_labels(&self, module: &Bitcode) -> Vec<usize> {
        let own = self.by_name();
        let is_label = |name| own.get(name).is_some_and(|symbol| symbol.binding == Binding::Local);
        let globals = module.globals().iter().enumerate();
        let labels = globals.filter(|(_, g)| !is_definition(g) && is_label(g.name));
        labels.map(|(index, _)| index).collect()
    }

    fn by_name(&self) -> FxHashMap<&str, &Symbol<'_>> {
        let named = self.object.symbols.iter().filter(|symbol| !symbol.name.is_empty());
        named.map(|symbol| (&*symbol.name, symbol)).collect()
    }
}

impl<'a> ModuleAssembly<'a> {
    /// Finds what the text shares with the program, once all the unit's globals have symbols.
    pub(super) fn bind(
        program: &Program,
        unit: usize,
        text: &'a AssembledText,
        aliased: Vec<SymbolId>,
    ) -> Self {
        let Unit { module, symbols, .. } = &program.units[unit];
        let globals = by_name(module);
        let shared = text.object.symbols.iter().enumerate().filter_map(|(index, symbol)| {
            let in_module = globals.get(&*symbol.name).map(|&global| symbols[global]);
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
        Self { text, unit, shared: shared.collect(), aliased }
    }

    /// The symbols of the program that the text needs.
    pub fn references(&self) -> impl Iterator<Item = SymbolId> {
        self.shared.iter().map(|&(_, id)| id).chain(self.aliased.iter().copied())
    }
}

fn is_defined(symbol: &Symbol) -> bool {
    symbol.value != SymbolValue::Undefined
}

/// The index of each global that has a name.
fn by_name<'a>(module: &Bitcode<'a>) -> FxHashMap<&'a str, usize> {
    let globals = module.globals().iter().enumerate();
    let named = globals.filter(|(_, global)| !global.name.is_empty() && !global.is_intrinsic());
    named.map(|(index, global)| (global.name, index)).collect()
}
