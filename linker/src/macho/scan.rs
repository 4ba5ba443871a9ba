//! Plans each relocation, and makes the GOT and the stubs that the plans need.
//!
//! A stub jumps through its function's entry in the GOT, so dyld binds every import at launch, as
//! it always does under chained fixups.

use super::input::{Difference, Loading, NEEDS_SDK};
use super::{Template, pointer, unwind};
use crate::arch::{Base, Field, GotKind, Plan, Site, Value, aarch64};
use crate::diagnosis::{bad_reference, bad_relocation, undefined_symbols};
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::program::{Program, Reach};
use crate::{Architecture, Binding, Relocation, Result};
use object::{elf, macho};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub struct Indirection {
    pub may_relax: bool,
    pub got: Table,
    pub stubs: Table,
    /// In the order of their names.
    pub imports: Vec<Import>,
    pub import_numbers: FxHashMap<SymbolRef, u32>,
    /// The libraries that the image loads, as indices into [`Program::libraries`].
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

pub struct Reference {
    pub target: SymbolRef,
    pub reach: Reach,
    pub plan: Plan,
    pub difference: Option<Difference>,
}

#[derive(Default)]
struct Needs {
    got: Vec<SymbolRef>,
    stubs: Vec<SymbolRef>,
    imports: Vec<SymbolRef>,
    undefined: Vec<(SymbolRef, (SectionRef, u64))>,
}

/// What a relocation of a loaded section is to do. Scanning and writing both ask.
pub fn plan(
    program: &Program<'_>,
    at: SectionRef,
    relocation: Relocation,
    may_relax: bool,
) -> Result<Reference> {
    let (section, architecture) = (program.section(at), program.options.architecture);
    let bad = || bad_relocation(program, at, relocation);
    let target = program.target(at.object, relocation.symbol).ok_or_else(bad)?;
    let (reach, difference) = (program.reach(target), Difference::of(relocation.kind));
    let site = Site {
        bytes: &section.data,
        is_code: section.has(elf::SHF_EXECINSTR),
        reach,
        is_undefined: false,
        in_executable: false,
        may_relax,
    };
    let plan = match difference {
        Some(half) => {
            let Relocation { offset, addend, .. } = relocation;
            let field = if half.is_wide { Field::Word } else { Field::Bits32 };
            Plan { value: Value::Address, base: Base::Zero, field, offset, addend, rewrite: None }
        }
        None => architecture.plan(relocation, site).ok_or_else(bad)?,
    };
    let is_known =
        matches!(plan.value, Value::Address | Value::Callee | Value::Got(GotKind::Address))
            && matches!(plan.base, Base::Zero | Base::Place | Base::Page);
    if !is_known || plan.offset.saturating_add(plan.field.size()) > section.data.len() as u64 {
        return Err(bad());
    }
    Ok(Reference {
        target,
        reach,
        plan: aarch64::bypass_got(plan, site).ok_or_else(bad)?,
        difference,
    })
}

impl Reference {
    /// Whether the field holds an address, which the loader has to write or to move.
    pub fn is_pointer(&self) -> bool {
        let Plan { base, field, .. } = self.plan;
        self.difference.is_none() && base == Base::Zero && field == Field::Word
    }
}

pub fn scan(program: &mut Program<'_>, unwind: &unwind::Records) -> Result<Indirection> {
    let may_relax = program.may_relax();
    let scan_run = |run: &[SectionRef]| {
        let mut needs = Needs::default();
        let mut loaded = run.iter().filter(|&&at| program.section(at).has(elf::SHF_ALLOC));
        loaded.try_for_each(|&at| needs.add_section(program, at, may_relax)).map(|()| needs)
    };
    let runs: Vec<_> = program.live.par_chunks(1024).map(scan_run).collect();
    let mut all = Needs::default();
    for (routine, user) in unwind.personalities(program) {
        all.got.push(routine);
        all.add_symbol(program, routine, (user, 0));
    }
    for needs in runs {
        let Needs { got, stubs, imports, undefined } = needs?;
        all.got.extend(got);
        all.stubs.extend(stubs);
        all.imports.extend(imports);
        all.undefined.extend(undefined);
    }
    if !all.undefined.is_empty() {
        let error = undefined_symbols(program, all.undefined);
        return Err(match program.options.sysroot {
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
    let (libraries, imports) = number_imports(program, all.imports);
    let import_numbers = imports.iter().map(|import| import.symbol).zip(0..).collect();

    let architecture = program.options.architecture;
    let entry = Template { bytes: &[0; 8], relocations: &[(0, pointer(architecture), 0)] };
    let got = b"__DATA,__got,non_lazy_symbol_pointers";
    let got = Table::new(program, got, (elf::SHF_WRITE, 8), &entry, all.got);
    let stubs = b"__TEXT,__stubs,symbol_stubs";
    let stubs = Table::new(program, stubs, (elf::SHF_EXECINSTR, 4), &stub(architecture), all.stubs);
    Ok(Indirection { may_relax, got, stubs, imports, import_numbers, libraries })
}

fn stub(architecture: Architecture) -> Template<'static> {
    match architecture {
        // jmp [entry]
        Architecture::X86_64 => {
            Template { bytes: b"\xff\x25\0\0\0\0", relocations: &[(2, elf::R_X86_64_GOTPCREL, -4)] }
        }
        // adrp x16, entry; ldr x16, [x16, entry]; br x16
        Architecture::AArch64 => Template {
            bytes: b"\x10\0\0\x90\x10\x02\x40\xf9\0\x02\x1f\xd6",
            relocations: &[
                (0, elf::R_AARCH64_ADR_GOT_PAGE, 0),
                (4, elf::R_AARCH64_LD64_GOT_LO12_NC, 0),
            ],
        },
    }
}

impl Needs {
    fn add_section(
        &mut self,
        program: &Program<'_>,
        at: SectionRef,
        may_relax: bool,
    ) -> Result<()> {
        for relocation in program.section(at).relocations.iter() {
            let reference = plan(program, at, relocation, may_relax)?;
            let Reference { target, reach, plan, .. } = reference;
            if !self.add_symbol(program, target, (at, plan.offset)) {
                continue;
            }
            let is_absolute = plan.base == Base::Zero
                && reference.difference.is_none()
                && !plan.field.is_within_page();
            let problem = match (plan.value, reach) {
                (Value::Got(_), _) => {
                    self.got.push(target);
                    continue;
                }
                (Value::Callee, Reach::Loader) => {
                    self.stubs.push(target);
                    continue;
                }
                _ if reference.is_pointer() => continue,
                (_, Reach::Loader) => "by its distance, but it is in another image",
                (_, Reach::Image) if is_absolute => "by a short address, but the image moves",
                _ => continue,
            };
            return Err(bad_reference(program, at, plan.offset, target, problem)
                .help("load its address from the GOT, with `@GOTPCREL` or `@GOTPAGE`"));
        }
        Ok(())
    }

    /// Notes an import or an undefined symbol, and says whether the symbol can be used.
    fn add_symbol(
        &mut self,
        program: &Program<'_>,
        at: SymbolRef,
        user: (SectionRef, u64),
    ) -> bool {
        let (symbol, options) = (program.symbol(at), program.options);
        let is_missing = symbol.place == SymbolPlace::Undefined
            && symbol.binding != Binding::Weak
            && options.allow_undefined != Some(true)
            && !options.apple().looked_up.iter().any(|name| name.as_bytes() == symbol.name);
        if is_missing {
            self.undefined.push((at, user));
        } else if program.reach(at) == Reach::Loader {
            self.imports.push(at);
        }
        !is_missing
    }
}

fn number_imports(program: &Program<'_>, mut symbols: Vec<SymbolRef>) -> (Vec<usize>, Vec<Import>) {
    let library_of = |symbol: &SymbolRef| program.imports.get(symbol).map(|at| at.library as usize);
    let mut is_loaded: Vec<_> =
        program.libraries.iter().map(|library| !library.as_needed).collect();
    symbols.iter().filter_map(library_of).for_each(|library| is_loaded[library] = true);
    let libraries: Vec<_> = (0..is_loaded.len()).filter(|&library| is_loaded[library]).collect();
    symbols.sort_by_key(|&symbol| program.symbol(symbol).name);
    let imports = symbols.into_iter().map(|symbol| {
        let library = library_of(&symbol);
        let ordinal = library.map(|library| 1 + libraries.partition_point(|&l| l < library) as i32);
        let is_weak = program.symbol(symbol).binding == Binding::Weak
            || library.is_some_and(|at| program.libraries[at].dylib.loading == Loading::Weak);
        let ordinal = ordinal.unwrap_or(macho::BIND_SPECIAL_DYLIB_FLAT_LOOKUP.into());
        Import { symbol, ordinal, is_weak }
    });
    let imports = imports.collect();
    (libraries, imports)
}

impl Table {
    fn new(
        program: &mut Program<'_>,
        name: &'static [u8],
        flags_and_align: (u32, u64),
        entry: &Template<'_>,
        targets: Vec<SymbolRef>,
    ) -> Self {
        let entries = targets.iter().map(|&target| (target, 0));
        let section =
            (!targets.is_empty()).then(|| entry.add_table(program, name, flags_and_align, entries));
        Self { section, entry_size: entry.bytes.len() as u64, targets }
    }

    /// The section and the offset of a symbol's entry.
    pub fn entry(&self, target: SymbolRef) -> Option<(SectionRef, u64)> {
        Some((self.section?, self.targets.binary_search(&target).ok()? as u64 * self.entry_size))
    }
}
