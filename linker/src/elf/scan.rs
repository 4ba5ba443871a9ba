//! Goes through the relocations of live, loaded sections to find what they need: table entries,
//! stubs, copies and work for the loader. What cannot be linked is reported here.

use crate::arch::{self, Base, Field, GotKind, Plan, Site, Value};
use crate::diagnosis::{bad_reference, bad_relocation, undefined_symbols};
use crate::input::{Family, SectionRef, SymbolPlace, SymbolRef};
use crate::program::{Program, Reach};
use crate::{Binding, Error, Relocation, Result, Visibility};
use object::elf;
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
    /// Whether some call goes to an address that need not be in any section.
    pub calls_by_number: bool,
}

/// A relocation with its plan.
pub struct Reference {
    pub relocation: Relocation,
    pub target: SymbolRef,
    pub reach: Reach,
    pub plan: Plan,
}

/// Calls `visit` for each relocation of a loaded section that no rewrite has made void.
#[inline]
pub fn for_each_reference(
    program: &Program<'_>,
    at: SectionRef,
    may_relax: bool,
    mut visit: impl FnMut(&Reference) -> Result<()>,
) -> Result<()> {
    let section = program.section(at);
    let (bytes, is_code) = (&*section.data, section.has(elf::SHF_EXECINSTR));
    let in_executable = !program.options.is_shared();
    let mut rewrite: Option<arch::Rewrite> = None;
    for relocation in section.relocations.iter() {
        if rewrite.is_some_and(|rewrite| rewrite.covers(relocation.offset)) {
            continue;
        }
        let bad = || bad_relocation(program, at, relocation);
        let target = program.target(at.object, relocation.symbol).ok_or_else(bad)?;
        let reach = program.reach(target);
        let is_undefined =
            reach != Reach::Image && program.symbol(target).place == SymbolPlace::Undefined;
        let may_relax = may_relax && !program.is_far(target) && !program.is_undecided(target);
        let site = Site { bytes, is_code, reach, is_undefined, in_executable, may_relax };
        let plan = (program.options.architecture.plan(relocation, site))
            .filter(|plan| plan.offset.saturating_add(plan.field.size()) <= bytes.len() as u64)
            .ok_or_else(bad)?;
        rewrite = plan.rewrite;
        visit(&Reference { relocation, target, reach, plan })?;
    }
    Ok(())
}

pub fn scan(program: &Program<'_>, may_relax: bool) -> Result<Needs> {
    const SECTIONS_PER_TASK: usize = 512;
    let scan_some = |sections: &[SectionRef]| {
        let mut scanner = Scanner::default();
        for &at in sections.iter().filter(|&&at| program.section(at).has(elf::SHF_ALLOC)) {
            for_each_reference(program, at, may_relax, |r| scanner.visit(program, at, r))?;
        }
        Ok(scanner)
    };
    let scanners: Vec<Result<Scanner>> =
        program.live.par_chunks(SECTIONS_PER_TASK).map(scan_some).collect();

    let mut needs = Needs::default();
    let mut undefined = Vec::new();
    for scanner in scanners {
        let scanner = scanner?;
        needs.symbols.extend(scanner.symbols);
        needs.words.extend(scanner.words);
        needs.calls_by_number |= scanner.calls_by_number;
        undefined.extend(scanner.undefined);
    }
    if !undefined.is_empty() {
        return Err(undefined_symbols(program, undefined));
    }
    if !program.options.collect_garbage {
        needs.symbols.extend(program.outside.iter().map(|&symbol| (symbol, Need::Listing)));
    }
    needs.symbols.sort_unstable();
    needs.symbols.dedup();
    Ok(needs)
}

#[derive(Default)]
struct Scanner {
    symbols: FxHashSet<(SymbolRef, Need)>,
    words: Vec<LoaderWord>,
    calls_by_number: bool,
    /// The first reference to each.
    undefined: FxHashMap<SymbolRef, (SectionRef, u64)>,
}

#[cold]
fn not_relocatable(program: &Program<'_>, at: SectionRef, reference: &Reference) -> Error {
    let Reference { target, plan, .. } = *reference;
    let help = match program.options.is_shared() {
        true if program.symbol(target).is_preemptible && plan.base != Base::Zero => {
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
    bad_reference(program, at, plan.offset, target, why).help(help)
}

impl Scanner {
    fn need(&mut self, symbol: SymbolRef, need: Need) {
        self.symbols.insert((symbol, need));
    }

    #[inline]
    fn visit(
        &mut self,
        program: &Program<'_>,
        at: SectionRef,
        reference: &Reference,
    ) -> Result<()> {
        let Reference { relocation, target, reach, plan } = *reference;
        let options = program.options;
        let symbol = program.symbol(target);
        let refuse = |why| bad_reference(program, at, relocation.offset, target, why);
        match symbol.place {
            SymbolPlace::Imported | SymbolPlace::Undefined => {
                let own = program.symbol(SymbolRef { object: at.object, index: relocation.symbol });
                let is_allowed = symbol.place == SymbolPlace::Imported
                    || (symbol.visibility == Visibility::Default
                        && symbol.binding != Binding::Local
                        && options.allow_undefined.unwrap_or(options.is_shared()));
                if !is_allowed && (own.binding, symbol.binding) != (Binding::Weak, Binding::Weak) {
                    self.undefined.entry(target).or_insert((at, relocation.offset));
                    return Ok(());
                }
                self.need(target, Need::Listing);
            }
            // gcc shares one table among functions of which some may be repeated COMDATs.
            SymbolPlace::Discarded if program.section(at).family == Family::LandingPads => {
                return Ok(());
            }
            SymbolPlace::Discarded => {
                return Err(refuse("whose section was discarded").help(
                    if program.script.patterns.iter().any(|pattern| pattern.discards) {
                        "narrow the script's `/DISCARD/`, or place the section before it"
                    } else {
                        "its COMDAT group differs between objects; rebuild them all"
                    },
                ));
            }
            _ if symbol.kind == elf::STT_GNU_IFUNC && !symbol.is_preemptible => {
                self.need(target, Need::StubAsAddress);
            }
            _ => {}
        }

        match plan.value {
            Value::Address => return self.visit_address(program, at, reference),
            Value::Callee if reach == Reach::Loader => self.need(target, Need::Stub),
            Value::Callee => {
                self.calls_by_number |= !matches!(symbol.place, SymbolPlace::Section(_))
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
        program: &Program<'_>,
        at: SectionRef,
        reference: &Reference,
    ) -> Result<()> {
        let Reference { target, reach, plan, .. } = *reference;
        let moves = program.options.is_position_independent();
        let is_absolute = plan.base == Base::Zero && !plan.field.is_within_page();
        let symbol = program.symbol(target);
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
        let is_writable = program.section(at).has(elf::SHF_WRITE);
        let is_word = is_absolute && plan.field == Field::Word;
        if is_word && (is_writable || (moves && program.options.text_relocations)) {
            let (offset, addend) = (plan.offset, plan.addend);
            self.words.push(LoaderWord { section: at, offset, symbol: target, addend });
            return Ok(());
        }
        let own = SymbolRef { object: at.object, index: reference.relocation.symbol };
        match symbol.place {
            SymbolPlace::Undefined
                if program.symbol(own).binding == Binding::Weak && !program.options.is_shared() => {
            }
            SymbolPlace::Imported if !(program.options.is_shared() || moves && is_absolute) => {
                let is_function = symbol.kind == elf::STT_FUNC;
                self.need(target, if is_function { Need::StubAsAddress } else { Need::Copy });
            }
            _ => return Err(not_relocatable(program, at, reference)),
        }
        Ok(())
    }
}
