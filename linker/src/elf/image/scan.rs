//! Goes through the relocations of live, loaded sections to find what they need: table entries,
//! stubs, copies and work for the loader. What cannot be linked is reported here.

use crate::arch::Reach;
use crate::diagnosis::{bad_reference, undefined_symbols};
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::relocate::{Reference, for_each_reference};
use crate::{Binding, Error, Result, SymbolKind, Visibility};
use brine_platform::relocation::{Base, Field, GotKind, Value};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Need {
    /// An entry in the dynamic symbol table, for a symbol that is not defined here.
    Listing,
    Got(GotKind),
    Stub,
    /// A stub that is also the function's address, in every module.
    StubAsAddress,
    /// Space in the executable for a library's variable.
    Copy,
}

/// A word of a section that the loader fills in.
pub struct LoaderWord {
    pub section: SectionRef,
    pub offset: u64,
    pub symbol: SymbolRef,
    pub addend: i64,
}

#[derive(Default)]
pub struct Needs {
    /// Sorted, without repeats.
    pub symbols: Vec<(SymbolRef, Need)>,
    pub words: Vec<LoaderWord>,
    /// Whether some branch may need a thunk however small the image is: it goes to another
    /// instruction set, or to an address that need not be in any section.
    pub has_odd_branches: bool,
}

pub fn scan(graph: &ElfGraph<'_>, may_relax: bool) -> Result<Needs> {
    const SECTIONS_PER_TASK: usize = 512;
    let scan_some = |sections: &[SectionRef]| {
        let mut scanner = Scanner::default();
        for &at in sections.iter().filter(|&&at| graph.section(at).flags.is_loaded()) {
            for_each_reference(graph, at, may_relax, |r| scanner.visit(graph, at, r))?;
        }
        Ok(scanner)
    };
    let scanners: Vec<Result<Scanner>> =
        graph.live.par_chunks(SECTIONS_PER_TASK).map(scan_some).collect();

    let mut needs = Needs::default();
    let mut undefined = Vec::new();
    for scanner in scanners {
        let scanner = scanner?;
        needs.symbols.extend(scanner.symbols);
        needs.words.extend(scanner.words);
        needs.has_odd_branches |= scanner.has_odd_branches;
        undefined.extend(scanner.undefined);
    }
    if !undefined.is_empty() {
        return Err(undefined_symbols(graph, undefined));
    }
    if !graph.options.collect_garbage {
        needs.symbols.extend(graph.outside.iter().map(|&symbol| (symbol, Need::Listing)));
    }
    needs.symbols.sort_unstable();
    needs.symbols.dedup();
    Ok(needs)
}

#[derive(Default)]
struct Scanner {
    symbols: FxHashSet<(SymbolRef, Need)>,
    words: Vec<LoaderWord>,
    has_odd_branches: bool,
    /// The first reference to each.
    undefined: FxHashMap<SymbolRef, (SectionRef, u64)>,
}

#[cold]
fn not_relocatable(graph: &ElfGraph<'_>, at: SectionRef, reference: &Reference) -> Error {
    let Reference { target, plan, .. } = *reference;
    let help = match graph.options.is_shared() {
        true if graph.symbol(target).is_preemptible && plan.base != Base::Zero => {
            "another image may replace it: compile C with `-fPIC`, have assembly use the global \
             offset table, or bind the library to its own definitions with `-Wl,-Bsymbolic`"
        }
        true => "compile C with `-fPIC`, and make assembly position-independent",
        false => {
            "compile C with `-fPIC` and make assembly position-independent, or link at a fixed \
             address with `-Crelocation-model=static`"
        }
    };
    let why = "in a way that the loader cannot relocate";
    bad_reference(graph, at, plan.offset, target, why).help(help)
}

impl Scanner {
    fn need(&mut self, symbol: SymbolRef, need: Need) {
        self.symbols.insert((symbol, need));
    }

    #[inline]
    fn visit(&mut self, graph: &ElfGraph<'_>, at: SectionRef, reference: &Reference) -> Result<()> {
        let Reference { relocation, target, reach, plan } = *reference;
        let options = graph.options;
        let symbol = graph.symbol(target);
        let refuse = |why| bad_reference(graph, at, relocation.offset, target, why);
        match symbol.place {
            SymbolPlace::Imported | SymbolPlace::Undefined => {
                let own = graph.symbol(SymbolRef { object: at.object, index: relocation.symbol });
                let is_allowed = symbol.place == SymbolPlace::Imported
                    || (symbol.visibility == Visibility::Default
                        && symbol.binding != Binding::Local
                        && options.symbols.allow_undefined.unwrap_or(options.is_shared()));
                if !is_allowed && (own.binding, symbol.binding) != (Binding::Weak, Binding::Weak) {
                    self.undefined.entry(target).or_insert((at, relocation.offset));
                    return Ok(());
                }
                self.need(target, Need::Listing);
            }
            // gcc shares one table among functions of which some may be repeated COMDATs.
            SymbolPlace::Discarded if graph.section(at).family.is_landing_pads() => {
                return Ok(());
            }
            SymbolPlace::Discarded => {
                return Err(refuse("whose section was discarded").help(
                    if graph.script.patterns.iter().any(|pattern| pattern.discards) {
                        "narrow the script's `/DISCARD/`, or place the section before it"
                    } else {
                        "its COMDAT group differs between objects; rebuild them all"
                    },
                ));
            }
            _ if symbol.kind == SymbolKind::Resolver && !symbol.is_preemptible => {
                self.need(target, Need::StubAsAddress);
            }
            _ => {}
        }

        match plan.value {
            Value::Address => return self.visit_address(graph, at, reference),
            _ if plan.is_difference() && symbol.place == SymbolPlace::Imported => {
                return self.visit_address(graph, at, reference);
            }
            Value::Callee if reach == Reach::Loader => {
                self.has_odd_branches |= plan.needs_thunk;
                self.need(target, Need::Stub);
            }
            Value::Callee => {
                self.has_odd_branches |=
                    plan.needs_thunk || !matches!(symbol.place, SymbolPlace::Section(_))
            }
            Value::Got(kind) => self.need(target, Need::Got(kind)),
            Value::ThreadOffset if options.is_shared() || symbol.place == SymbolPlace::Imported => {
                return Err(refuse("as a thread-local of the executable itself")
                    .help("compile it with `-fPIC` and the default thread-local model"));
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn visit_address(
        &mut self,
        graph: &ElfGraph<'_>,
        at: SectionRef,
        reference: &Reference,
    ) -> Result<()> {
        let Reference { target, reach, plan, .. } = *reference;
        let moves = graph.options.is_position_independent();
        let is_absolute = plan.is_absolute();
        let symbol = graph.symbol(target);
        let is_constant = match reach {
            Reach::Image => !(moves && is_absolute),
            // Code tests an undefined weak symbol before it uses such a distance, and a script's
            // numbers are meant for the addresses that the script gives.
            Reach::Absolute => {
                !moves || plan.base == Base::Zero || symbol.place != SymbolPlace::Absolute
            }
            // At a fixed address, a weak symbol that the link has not found stays null.
            Reach::Loader => {
                !moves && symbol.place == SymbolPlace::Undefined && symbol.binding == Binding::Weak
            }
        };
        if is_constant {
            return Ok(());
        }
        let is_writable = graph.section(at).flags.is_writable();
        let is_word = is_absolute
            && match plan.field {
                Field::Bits64 => true,
                Field::Unsigned32 | Field::Bits32 => graph.options.machine.class() == Class::Elf32,
                _ => false,
            };
        if is_word && (is_writable || (moves && graph.options.loader.text_relocations)) {
            let (offset, addend) = (plan.offset, plan.addend);
            self.words.push(LoaderWord { section: at, offset, symbol: target, addend });
            return Ok(());
        }
        let own = SymbolRef { object: at.object, index: reference.relocation.symbol };
        match symbol.place {
            SymbolPlace::Undefined
                if graph.symbol(own).binding == Binding::Weak && !graph.options.is_shared() => {}
            SymbolPlace::Imported if !(graph.options.is_shared() || moves && is_absolute) => {
                let is_function = symbol.kind == SymbolKind::Function;
                self.need(target, if is_function { Need::StubAsAddress } else { Need::Copy });
            }
            _ => return Err(not_relocatable(graph, at, reference)),
        }
        Ok(())
    }
}
