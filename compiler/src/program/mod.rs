//! The whole program: its crates, their modules, and one table of symbols, numbered in link order.
//!
//! Every global of every module maps to one [`SymbolId`]. A declaration, or a definition that lost
//! to another, has the winner's. An alias has its target's, and a local global has one of its own.
//!
//! Only a [`ProgramBuilder`] alters a program, while it is loaded. Later stages keep what they find
//! out in tables of their own.

mod adjacency;
mod aliases;
mod bitcode;
mod body;
mod builder;
mod clones;
mod crates;
mod debug_info;
pub mod linkage;
mod module_assembly;
mod names;
mod outline;

pub use adjacency::{AdjacencyLists, reachable};
pub use aliases::{Role, Scaffold};
pub(crate) use bitcode::Header;
pub use bitcode::{Bitcode, OpenError, architecture_of_bitcode};
pub use body::{Bodies, Body, Contents, Function, Naming, is_location, work};
pub use builder::ProgramBuilder;
pub use clones::{CloneIds, LocalSymbol, SMALL_HELPERS, Variant};
pub use crates::{Crate, crate_name, group_by_crate, is_compilable_library};
pub use debug_info::{Catalogs, DebugIndex};
pub use module_assembly::{AssembledText, InputModule, ModuleAssembly};
pub use outline::{Kind, Needed, Outline, References};

use brine_backend_common::backend::{Backend, CodeModel};
use brine_frontend::{Global, GlobalKind};
use brine_linker::{Binding, OutputKind, Visibility};
use brine_middle::SymbolId;
use brine_platform::{Architecture, Cpu, Platform, System};
use names::NameTable;
use std::borrow::Cow;

pub struct Program<'a> {
    /// See [`Platform::of_bitcode`].
    pub platform: Platform,
    pub backend: Box<dyn Backend>,
    pub output: OutputKind,
    /// Each precedes its dependencies. The last stands for the precompiled libraries.
    pub crates: Vec<Crate>,
    pub units: Vec<Unit<'a>>,
    /// The names by which code outside the bitcode reaches into it, in order.
    pub exports: Vec<Export<'a>>,
    /// In the order of their units.
    pub assemblies: Vec<ModuleAssembly<'a>>,
    /// The unit that each [scope](brine_middle::InlineAsm::scope) stands for, from the first on.
    scopes: Vec<usize>,
    symbols: Vec<Symbol<'a>>,
    names: NameTable<'a>,
}

/// A module, as part of the program.
pub struct Unit<'a> {
    pub module: Bitcode<'a>,
    /// An index into [`Program::crates`].
    pub owner: usize,
    /// One for each of the module's globals.
    pub symbols: Vec<SymbolId>,
    /// Whether it is compiled apart from all others, as `stages/load/apart.rs` describes.
    pub is_apart: bool,
}

/// A global of a unit, by their indices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct GlobalId {
    pub unit: u32,
    pub global: u32,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    /// Where its body or its contents can be read.
    pub defined_at: Option<GlobalId>,
    /// It is defined outside the bitcode, if at all. A body then serves only for inlining.
    pub is_external: bool,
    /// It may be absent.
    pub is_weak_reference: bool,
    /// A linker or the loader may bind its name to another definition, so references use the name.
    pub is_preemptible: bool,
    /// That other definition may behave differently, so nothing is learnt from this one.
    pub is_replaceable: bool,
    pub is_thread_local: bool,
    /// It is named across the border of a unit that is apart.
    pub is_opaque: bool,
    /// See [`Program::is_placed`].
    is_placed_by_script: bool,
    /// The logarithm of its alignment, as far as that is known from the assembly text that defines it.
    label_align_bits: u8,
}

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub name: &'a str,
    pub symbol: SymbolId,
    pub binding: Binding,
    pub visibility: Visibility,
}

impl<'a> Program<'a> {
    /// The symbols of the bitcode, by id. Clones are not among them.
    pub fn symbols(&self) -> &[Symbol<'a>] {
        &self.symbols
    }

    /// The kind of image that the code must suit. A static library is linked as if it were shared, but
    /// nothing loads a microcontroller's firmware, and its scripts have no place for a table of offsets.
    /// Position-independent firmware is linked as if it were not, and may be copied elsewhere to run.
    pub fn code_output(&self) -> OutputKind {
        let is_firmware = self.platform.system == System::BareMetal
            && match self.platform.architecture {
                Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64 => true,
                Architecture::X86_64 | Architecture::AArch64 => false,
            };
        let unit = self.units.first().filter(|_| is_firmware);
        match (self.output, unit.map(|unit| unit.module.is_position_independent())) {
            (OutputKind::Shared, Some(false)) => OutputKind::Executable,
            (OutputKind::Executable, Some(true)) => OutputKind::Pie,
            (output, _) => output,
        }
    }

    /// The processor that assembly text is for.
    pub fn cpu(&self) -> Cpu<'_> {
        let own = self.units.iter().filter(|unit| !self.crates[unit.owner].is_standard);
        Bitcode::most_typical(own.map(|unit| &unit.module))
            .and_then(Bitcode::cpu)
            .unwrap_or_default()
    }

    /// Whether it is optimised as a whole, so that any function's code may depend on any other.
    pub fn is_whole(&self) -> bool {
        self.crates[0].is_whole_program
    }

    /// Whether the standard library is compiled with the program, and its panics abort. The program's
    /// own crates then have no landing pads, and stop any foreign exception where it enters them.
    pub fn never_unwinds(&self) -> bool {
        self.is_whole() && self.crates.iter().any(|it| it.is_standard && it.name == "panic_abort")
    }

    /// Whether the crate that is being linked asks for small code.
    pub fn is_for_size(&self) -> bool {
        self.crates[0].opt_level.is_for_size()
    }

    /// The ids of clones follow all others, so they are settled only once the program is built.
    pub fn clone_ids(&self) -> CloneIds {
        CloneIds::after(self.symbols.len())
    }

    /// A clone is a local function with the name and the definition of its original.
    #[inline]
    pub fn symbol(&self, id: SymbolId) -> Symbol<'a> {
        self.symbols.get(id.index()).copied().unwrap_or_else(|| {
            let Symbol { name, defined_at, .. } =
                self.symbols[self.clone_ids().original(id).index()];
            Symbol::new(name, defined_at, false)
        })
    }

    /// The symbol that a name which is not local stands for, if any module knows the name.
    pub fn named(&self, name: &str) -> Option<SymbolId> {
        self.names.get(name, None).map(|(symbol, _)| symbol)
    }

    /// The name as its winning definition states it, if that is in the bitcode.
    pub fn as_export(&self, name: &str) -> Option<Export<'a>> {
        let (symbol, defined_at) = self.names.get(name, None)?;
        let global = self.global(defined_at?);
        let binding = if linkage::is_weak(global) { Binding::Weak } else { Binding::Global };
        Some(Export { name: global.name, symbol, binding, visibility: linkage::visibility(global) })
    }

    pub fn assembly_of(&self, unit: usize) -> Option<&ModuleAssembly<'a>> {
        let position = self.assemblies.binary_search_by_key(&unit, |assembly| assembly.unit);
        Some(&self.assemblies[position.ok()?])
    }

    /// The unit that an `asm!` with this scope was read from, if that matters.
    pub fn unit_of_scope(&self, scope: u64) -> Option<usize> {
        Some(self.scopes[scope.checked_sub(1)? as usize])
    }

    pub fn global(&self, id: GlobalId) -> &Global<'a> {
        &self.units[id.unit as usize].module.globals()[id.global as usize]
    }

    /// Where a symbol that has a body is defined. The methods below also need such a symbol.
    #[inline]
    pub fn defined_at(&self, id: SymbolId) -> GlobalId {
        self.symbol(id).defined_at.expect("a symbol with a body has a definition")
    }

    pub fn definition(&self, id: SymbolId) -> &Global<'a> {
        self.global(self.defined_at(id))
    }

    pub fn unit(&self, id: SymbolId) -> &Unit<'a> {
        &self.units[self.defined_at(id).unit as usize]
    }

    /// The position of its crate.
    pub fn owner(&self, id: SymbolId) -> usize {
        self.unit(id).owner
    }

    pub fn crate_of(&self, id: SymbolId) -> &Crate {
        &self.crates[self.owner(id)]
    }

    /// Whether its body comes from the bitcode that a native object embeds.
    pub fn is_precompiled(&self, id: SymbolId) -> bool {
        self.owner(id) == self.crates.len() - 1
    }

    /// Whether its body says what the symbol will be when the program runs, and may be relied on.
    pub fn is_final(&self, id: SymbolId) -> bool {
        let Symbol { is_replaceable, is_opaque, is_external, .. } = self.symbol(id);
        !(self.definition(id).linkage.is_replaceable()
            || is_replaceable
            || is_opaque && !is_external)
    }

    /// Whether it has a section of its own, or a script places it apart by its name or its file. Such
    /// code may run while the rest is out of reach, and such data may be shared with other programs.
    pub fn is_placed(&self, id: SymbolId) -> bool {
        self.definition(id).section.is_some()
            || self.symbols[self.clone_ids().original(id).index()].is_placed_by_script
    }

    /// A power of two that the symbol's address is a multiple of.
    pub fn alignment(&self, id: SymbolId) -> u32 {
        let symbol = self.symbol(id);
        let is_odd = |global: &Global| {
            global.kind == GlobalKind::Function && self.platform.function_address_bits() != 0
        };
        match symbol.defined_at.filter(|_| !symbol.is_external).map(|at| self.global(at)) {
            Some(global) if is_odd(global) => 1,
            Some(global) => global.align.max(1),
            None => 1 << symbol.label_align_bits,
        }
    }

    /// Whether it is a variable that the medium and large code models allow to lie anywhere.
    pub fn is_large_data(&self, id: SymbolId) -> bool {
        /// As in gcc and LLVM.
        const LARGEST_NEAR: u64 = 1 << 16;
        self.symbol(id).defined_at.is_some_and(|defined_at| {
            let global = self.global(defined_at);
            global.size > LARGEST_NEAR
                && !global.is_thread_local
                && self.unit(id).module.code_model() == CodeModel::Large
        })
    }

    /// Its name in the symbol table.
    pub fn full_name(&self, id: SymbolId) -> Cow<'a, str> {
        if let Some(number) = self.clone_ids().as_outlined(id) {
            return format!("{}.{number}", self.symbol(id).name).into();
        }
        match (self.symbol(id).name, self.clone_ids().split(id).1.suffix()) {
            (name, "") => name.into(),
            (name, suffix) => [name, suffix].concat().into(),
        }
    }

    pub fn demangled(&self, id: SymbolId) -> String {
        match LocalSymbol::of(id) {
            Some(local) => local.name(),
            None => format!("{:#}", rustc_demangle::demangle(&self.full_name(id))),
        }
    }

    /// A name for listings, in which many instances share one demangled name.
    pub fn label(&self, id: SymbolId) -> String {
        match LocalSymbol::of(id) {
            Some(local) => local.name(),
            None => format!("{}.{}", self.demangled(id), id.0),
        }
    }
}

impl GlobalId {
    pub fn new(unit: usize, global: usize) -> Self {
        Self { unit: unit as u32, global: global as u32 }
    }
}

impl<'a> Symbol<'a> {
    fn new(name: &'a str, defined_at: Option<GlobalId>, is_external: bool) -> Self {
        Self {
            name,
            defined_at,
            is_external,
            is_weak_reference: false,
            is_preemptible: false,
            is_replaceable: false,
            is_thread_local: false,
            is_opaque: false,
            is_placed_by_script: false,
            label_align_bits: 0,
        }
    }
}
