//! The inputs once every symbol is resolved: a graph whose nodes are sections and symbols, and
//! whose edges are relocations.

use crate::arch::{self, Reach, ThunkRules};
use crate::format::Format;
use crate::input::shared::{SharedLibrary, SharedRef, SharedSymbol};
use crate::input::{
    Family, InputObject, InputSection, InputSymbol, SectionRef, State, SymbolPlace, SymbolRef,
    Target,
};
use crate::script::expression::Expression;
use crate::script::{PatternId, Script};
use crate::{Binding, InputFile, SymbolKind, Visibility};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// `F` is the format's options, so that its writer sees all of them and the shared stages only the
/// common ones.
pub struct LinkGraph<'a, F> {
    pub options: &'a F,
    pub script: Script<'a>,
    pub script_symbols: ScriptSymbols<'a>,
    /// What the compiled objects were made from, in link order.
    pub bitcode_files: Vec<InputFile<'a>>,
    /// In the order of loading. The last is the linker's own.
    pub objects: Vec<InputObject<'a>>,
    pub libraries: Vec<SharedLibrary<'a>>,
    /// Where each imported or copied symbol comes from.
    pub imports: FxHashMap<SymbolRef, SharedRef>,
    /// The imported and the undefined symbols that objects name.
    pub outside: Vec<SymbolRef>,
    pub exports: Vec<Export>,
    /// The symbol versions that the output defines.
    pub versions: Vec<&'a str>,
    pub entry: Option<SymbolRef>,
    pub init: Option<SymbolRef>,
    pub fini: Option<SymbolRef>,
    /// Symbols that the options keep alive.
    pub roots: Vec<SymbolRef>,
    /// Once garbage is collected: the sections to be copied into the image, in link order.
    pub live: Vec<SectionRef>,
    /// `None` if a call reaches all code.
    pub thunk_rules: Option<&'static ThunkRules>,
    /// The size of the live sections that lie near the code, and whether there are others.
    near_size: u64,
    has_far_sections: bool,
}

/// What the names in the script mean.
#[derive(Default)]
pub struct ScriptSymbols<'a> {
    /// For each assignment, the symbol whose value it computes. One that only gives another name
    /// to a symbol has none, nor has one without effect.
    pub assigned: Vec<Option<SymbolRef>>,
    pub read: FxHashMap<&'a str, SymbolRef>,
    /// For `DEFINED`: how many assignments must have been written before each name is defined.
    pub defined_after: FxHashMap<&'a str, usize>,
}

impl ScriptSymbols<'_> {
    /// Whether the inputs define `name`, or one of this many first assignments does.
    pub fn is_defined(&self, name: &str, assignments: usize) -> bool {
        self.defined_after.get(name).is_some_and(|&after| after <= assignments)
    }
}

#[derive(Clone, Copy)]
pub struct Export {
    pub symbol: SymbolRef,
    /// An index into [`LinkGraph::versions`].
    pub version: Option<u16>,
    /// Whether a reference without a version means this one.
    pub is_default: bool,
}

/// Within an image of this size, a signed 32-bit distance reaches everything, tables included.
const NEAR_LIMIT: u64 = 0x7000_0000;

/// In an image beyond that size, zeroed sections above this size go after all else.
pub const BIG_ZEROS: u64 = 1 << 16;

impl<'a, F: Format> LinkGraph<'a, F> {
    pub fn new(
        options: &'a F,
        objects: Vec<InputObject<'a>>,
        libraries: Vec<SharedLibrary<'a>>,
    ) -> Self {
        Self {
            options,
            script: Script::default(),
            script_symbols: ScriptSymbols::default(),
            bitcode_files: Vec::new(),
            objects,
            libraries,
            imports: FxHashMap::default(),
            outside: Vec::new(),
            exports: Vec::new(),
            versions: Vec::new(),
            entry: None,
            init: None,
            fini: None,
            roots: Vec::new(),
            live: Vec::new(),
            thunk_rules: arch::facts(options.architecture()).thunks.as_ref(),
            near_size: 0,
            has_far_sections: false,
        }
    }

    /// Whether the image has a dynamic section.
    pub fn is_dynamic(&self) -> bool {
        self.options.is_position_independent() || !self.libraries.is_empty()
    }

    /// Whether a loader can look symbols up for the image.
    pub fn can_import(&self) -> bool {
        self.is_dynamic() && (self.options.is_shared() || !self.options.no_interpreter)
    }

    #[inline]
    pub fn section(&self, at: SectionRef) -> &InputSection<'a> {
        &self.objects[at.object as usize].sections[at.index as usize]
    }

    pub fn section_mut(&mut self, at: SectionRef) -> &mut InputSection<'a> {
        &mut self.objects[at.object as usize].sections[at.index as usize]
    }

    #[inline]
    pub fn symbol(&self, at: SymbolRef) -> &InputSymbol<'a> {
        &self.objects[at.object as usize].symbols[at.index as usize]
    }

    pub fn symbol_mut(&mut self, at: SymbolRef) -> &mut InputSymbol<'a> {
        &mut self.objects[at.object as usize].symbols[at.index as usize]
    }

    pub fn import(&self, at: SharedRef) -> &SharedSymbol<'a> {
        &self.libraries[at.library as usize].definitions[at.index as usize]
    }

    /// The definition that a relocation's symbol means, unless the index is out of range.
    #[inline]
    pub fn target(&self, object: u32, index: u32) -> Option<SymbolRef> {
        match self.objects[object as usize].symbols.get(index as usize)?.target {
            Target::Other(winner) => Some(winner),
            _ => Some(SymbolRef { object, index }),
        }
    }

    #[inline]
    pub fn section_of(&self, at: SymbolRef) -> Option<SectionRef> {
        match self.symbol(at).place {
            SymbolPlace::Section(index) => Some(SectionRef { object: at.object, index }),
            _ => None,
        }
    }

    pub fn is_defined_here(&self, at: SymbolRef) -> bool {
        use SymbolPlace::{Absolute, Assigned, Section};
        matches!(self.symbol(at).place, Section(_) | Absolute | Assigned { .. })
    }

    /// Whether the symbol lies in a section that the output lacks.
    #[inline]
    pub fn is_dropped(&self, at: SymbolRef) -> bool {
        self.symbol(at).place == SymbolPlace::Discarded
            || self.section_of(at).is_some_and(|section| !self.section(section).is_live())
    }

    /// When the address that references mean becomes known.
    #[inline]
    pub fn reach(&self, at: SymbolRef) -> Reach {
        if self.symbol(at).is_preemptible { Reach::Loader } else { self.reach_of_definition(at) }
    }

    /// Whether the loader looks for the symbols that no input defines.
    fn looks_up_undefined(&self) -> bool {
        let is_usual = self.options.is_shared() || !self.libraries.is_empty();
        self.can_import() && self.options.symbols.dynamic_undefined_weak.unwrap_or(is_usual)
    }

    /// As [`LinkGraph::reach`], if no other image takes the symbol's place.
    #[inline]
    pub fn reach_of_definition(&self, at: SymbolRef) -> Reach {
        let symbol = self.symbol(at);
        match symbol.place {
            SymbolPlace::Section(_) | SymbolPlace::Boundary | SymbolPlace::Common => Reach::Image,
            SymbolPlace::Assigned { moves: Some(true) | None } => Reach::Image,
            SymbolPlace::Assigned { moves: Some(false) } => Reach::Absolute,
            SymbolPlace::Imported => Reach::Loader,
            SymbolPlace::Undefined
                if symbol.visibility == Visibility::Default && self.looks_up_undefined() =>
            {
                Reach::Loader
            }
            SymbolPlace::Undefined | SymbolPlace::Absolute | SymbolPlace::Discarded => {
                Reach::Absolute
            }
        }
    }

    /// Whether a script's expression gives an address that moves with the image, unless only the
    /// layout can tell.
    pub fn moves(&self, expression: &Expression<'a>) -> Option<bool> {
        let is_defined = |name: &str, before| Some(self.script_symbols.is_defined(name, before));
        expression.moves(&|name| self.symbol_moves(name), &|it| it.early_value(&is_defined))
    }

    /// The same for a symbol that a script reads.
    pub fn symbol_moves(&self, name: &str) -> Option<bool> {
        let Some(&at) = self.script_symbols.read.get(name) else { return Some(false) };
        (!self.is_undecided(at)).then(|| self.reach_of_definition(at) == Reach::Image)
    }

    /// Whether the layout decides if the symbol is an address or a plain number. Relocations are
    /// planned for an address, in forms that can be left without effect.
    #[inline]
    pub fn is_undecided(&self, at: SymbolRef) -> bool {
        self.symbol(at).place == SymbolPlace::Assigned { moves: None }
    }

    /// The indices of all objects, in link order.
    pub fn link_order(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.objects.len() as u32).collect();
        order.sort_by_key(|&object| self.objects[object as usize].rank);
        order
    }

    pub fn list_live_sections(&mut self) {
        let live = self.link_order().into_par_iter().flat_map_iter(|object| {
            let sections = self.objects[object as usize].sections.iter().zip(0..);
            let copied = sections.filter(|(section, _)| section.state == State::Live);
            copied.map(move |(_, index)| SectionRef { object, index })
        });
        self.live = live.collect();
        self.measure();
        if self.near_size >= NEAR_LIMIT && !self.script.has_sections {
            self.move_big_zeros_last();
            self.measure();
        }
    }

    fn measure(&mut self) {
        let sections = self.live.par_iter().map(|&at| self.section(at));
        let sizes = sections.filter(|s| s.flags.is_loaded()).map(|section| {
            // A script may put large data between the rest.
            let is_far = section.family.is_large_data() && !self.script.has_sections;
            (if is_far { 0 } else { section.size + section.align }, is_far)
        });
        (self.near_size, self.has_far_sections) =
            sizes.reduce(|| (0, false), |a, b| (a.0.saturating_add(b.0), a.1 || b.1));
    }

    /// Keeps small variables within reach of precompiled code. AArch64 has no sections for large
    /// data, so compilers leave this to the linker.
    fn move_big_zeros_last(&mut self) {
        let sections = self.objects.iter_mut().flat_map(|object| &mut object.sections);
        for section in sections.filter(|it| it.family == Family::Zeros && it.size > BIG_ZEROS) {
            section.family = Family::LargeZeros;
        }
    }

    /// Whether a 32-bit distance surely reaches all of the image that is not [far](Self::is_far).
    /// A script may put its parts anywhere.
    pub fn may_relax(&self) -> bool {
        self.script.memories.is_empty() && self.near_size < NEAR_LIMIT
    }

    /// Whether the symbol lies in large data, beyond the rest of the image.
    #[inline]
    pub fn is_far(&self, at: SymbolRef) -> bool {
        self.has_far_sections
            && self.section_of(at).is_some_and(|at| self.section(at).family.is_large_data())
    }

    /// The file that a section comes from. For compiled code, that is its bitcode's.
    pub fn source(&self, at: SectionRef) -> &InputFile<'a> {
        let object = &self.objects[at.object as usize];
        let bitcode = object.part(at.index).and_then(|p| self.bitcode_files.get(p.bitcode_file));
        bitcode.unwrap_or(&object.file)
    }

    pub fn own_object(&self) -> u32 {
        self.objects.len() as u32 - 1
    }

    /// Adds a live section, which goes where the script's patterns send it.
    pub fn add_section(&mut self, section: InputSection<'a>) -> SectionRef {
        let pattern =
            self.pattern_for_own(&section).filter(|&id| !self.script.pattern(id).discards);
        self.add_section_at(section, pattern)
    }

    pub fn pattern_for_own(&self, section: &InputSection<'_>) -> Option<PatternId> {
        let file = &self.objects[self.own_object() as usize].file;
        self.script.choose(file, section.name, self.options.flags_in_scripts(section))
    }

    /// Adds a live section, which goes with the others of `pattern`.
    pub fn add_section_at(
        &mut self,
        section: InputSection<'a>,
        pattern: Option<PatternId>,
    ) -> SectionRef {
        let object = self.own_object();
        let sections = &mut self.objects[object as usize].sections;
        let at = SectionRef { object, index: sections.len() as u32 };
        sections.push(InputSection { pattern, ..section });
        self.live.push(at);
        at
    }

    pub fn add_symbol(&mut self, object: u32, symbol: InputSymbol<'a>) -> SymbolRef {
        let symbols = &mut self.objects[object as usize].symbols;
        symbols.push(symbol);
        SymbolRef { object, index: symbols.len() as u32 - 1 }
    }

    pub fn add_import(&mut self, import: SharedRef) -> SymbolRef {
        let source = self.import(import);
        let symbol = InputSymbol {
            name: source.name,
            place: SymbolPlace::Imported,
            kind: if source.kind == SymbolKind::Resolver {
                SymbolKind::Function
            } else {
                source.kind
            },
            binding: Binding::Global,
            ..InputSymbol::ZERO
        };
        let at = self.add_symbol(self.own_object(), symbol);
        self.imports.insert(at, import);
        at
    }
}
