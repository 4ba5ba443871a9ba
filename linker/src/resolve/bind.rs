//! Ends resolution: every symbol is pointed at its winning definition.
//!
//! Names that no object defines become symbols of one last object, the linker's own, so that later
//! stages know a single kind of symbol.

use super::table::{Claim, Global};
use super::{Provider, Resolver};
use crate::elf::boundary::Boundary;
use crate::error::demangle;
use crate::input::{
    InputObject, InputSection, InputSymbol, Rank, State, SymbolPlace, SymbolRef, Target,
};
use crate::program::{Export, Program};
use crate::script::Script;
use crate::script::versions::Scope;
use crate::{Binding, Error, InputFile, Options, Result, Visibility};
use object::elf;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

impl<'a> Resolver<'a> {
    pub fn bind(mut self) -> Result<Program<'a>> {
        self.exports.check_defined(&self.globals)?;
        self.check_library_references()?;
        self.redirect_wrapped();
        self.join_versions()?;
        let mut objects = std::mem::take(&mut self.objects);
        let file = InputFile { path: "the linker".into(), member: None, bytes: &[] };
        objects.push(InputObject::new(file, Rank { input: u32::MAX, member: 0 }));
        let libraries = std::mem::take(&mut self.libraries);
        let mut program = Program::new(self.options, objects, libraries);
        program.versions = self.exports.script.versions.clone();

        let named_sections = named_sections(&program, &self.script);
        let mut winners = Vec::with_capacity(self.globals.iter().len());
        for global in self.globals.iter() {
            winners.push(match global.native {
                _ if matches!(global.provider(), Provider::Assignment) => None,
                Some(claim) => Some(settle_definition(&mut program, global, claim)),
                None if global.in_objects || global.used_natively || global.used_by_libraries => {
                    add_outside_symbol(&mut program, global, &named_sections)
                }
                None => None,
            });
        }
        self.assign_symbols(&mut program, &mut winners);

        let meanings = self.follow_redirects(&mut program, &mut winners);

        program.objects.par_iter_mut().enumerate().for_each(|(object, contents)| {
            for (symbol, index) in contents.symbols.iter_mut().zip(0..) {
                if let Target::Global(id) = symbol.target {
                    let winner = meanings[id as usize].expect("names in objects have winners");
                    let is_winner = winner == SymbolRef { object: object as u32, index };
                    symbol.target = if is_winner { Target::Itself } else { Target::Other(winner) };
                }
            }
        });
        self.find_exports(&mut program, &winners)?;
        self.find_roots(&mut program, &meanings)?;
        program.script = self.script;
        Ok(program)
    }

    /// Returns the symbol that references to each global mean. A redirected definition moves to a
    /// new symbol, since its object's relocations use the old one.
    fn follow_redirects(
        &self,
        program: &mut Program<'a>,
        winners: &mut [Option<SymbolRef>],
    ) -> Vec<Option<SymbolRef>> {
        for &(from, _) in &self.redirects {
            let winner = &mut winners[from as usize];
            if let Some(at) = winner.filter(|&at| program.symbol(at).target != Target::Itself) {
                let definition = InputSymbol { target: Target::Itself, ..*program.symbol(at) };
                *winner = Some(program.add_symbol(at.object, definition));
            }
        }
        let mut meanings = winners.to_vec();
        for &(from, to) in &self.redirects {
            meanings[from as usize] = winners[to as usize];
        }
        meanings
    }

    fn find_exports(&self, program: &mut Program<'a>, winners: &[Option<SymbolRef>]) -> Result<()> {
        for (global, winner) in self.globals.iter().zip(winners) {
            let Some(at) = *winner else { continue };
            let symbol = program.symbol(at);
            let is_boundary = symbol.place == SymbolPlace::Boundary;
            if !(program.is_defined_here(at) || is_boundary)
                || symbol.visibility == Visibility::Hidden
            {
                continue;
            }
            let scope = match is_boundary.then(|| Boundary::named(global.name)).flatten() {
                // lld defines these after it has applied the version script.
                Some(Boundary::Start(_) | Boundary::End(_)) => Scope::Global(None),
                _ => self.exports.scope_in_script(global),
            };
            let Scope::Global(version) = scope else {
                program.symbol_mut(at).is_localised = true;
                continue;
            };
            if !(program.is_dynamic() && self.exports.is_candidate(global)) {
                continue;
            }
            let name = global.version();
            if let Some(name) = name.filter(|_| version.is_none() && self.options.is_shared()) {
                let (stem, version) = (demangle(name.stem), String::from_utf8_lossy(name.version));
                return Err(Error::new(format!("`{stem}` has the unknown version `{version}`"))
                    .help(format!(
                        "put `{version} {{ }};` in a file, and pass `-Wl,--version-script=FILE`"
                    )));
            }
            let (is_function, is_weak) = (symbol.kind == elf::STT_FUNC, symbol.is_weak());
            program.symbol_mut(at).is_preemptible = symbol.visibility == Visibility::Default
                && self.exports.is_preemptible(global, is_function, is_weak);
            let is_default = name.is_none_or(|name| name.is_default);
            program.exports.push(Export { symbol: at, version, is_default });
        }
        // A symbol may have two names, of which only one is local.
        for index in 0..program.exports.len() {
            let at = program.exports[index].symbol;
            program.symbol_mut(at).is_localised = false;
        }
        Ok(())
    }

    fn find_roots(&self, program: &mut Program<'a>, winners: &[Option<SymbolRef>]) -> Result<()> {
        let find = |name: &str| winners[self.globals.id(name.as_bytes())? as usize];
        let defined = |name: &str| find(name).filter(|&at| program.is_defined_here(at));
        let is_missing = |name: &&String| {
            find(name).is_none_or(|at| program.symbol(at).place == SymbolPlace::Undefined)
        };
        if let Some(name) = self.options.required.iter().find(is_missing) {
            let name = demangle(name.as_bytes());
            return Err(Error::new(format!(
                "`--require-defined` needs `{name}`, which is not defined"
            ))
            .help("check its spelling, or link the library that defines it"));
        }
        let entry = self.entry_name().and_then(|(name, _)| defined(name));
        if let (None, Some((name, true))) = (entry, self.entry_name()) {
            return Err(Error::new(format!("the entry point `{name}` is not defined")).help(
                "define it with `#[unsafe(no_mangle)]`, or name another with `-e` or `ENTRY`",
            ));
        }
        let (init, fini) = (self.options.init_symbol(), self.options.fini_symbol());
        (program.entry, program.init, program.fini) = (entry, defined(init), defined(fini));
        program.roots.extend(self.root_names().into_iter().filter_map(find));
        Ok(())
    }
}

/// The section names that `__start_` and `__stop_` can follow.
fn named_sections<'a>(program: &Program<'a>, script: &Script<'a>) -> FxHashSet<&'a [u8]> {
    let sections = program.objects.par_iter().flat_map_iter(|object| &object.sections);
    let kept = sections.filter(|s| s.state != State::Discarded && s.can_have_boundaries());
    let mut names: FxHashSet<_> = kept.map(|section| section.name).collect();
    names.extend(script.rules().map(|rule| rule.name.as_bytes()));
    names
}

fn settle_definition<'a>(
    program: &mut Program<'a>,
    global: &Global<'a>,
    claim: Claim,
) -> SymbolRef {
    let shared_size = global.shared.map_or(0, |import| program.import(import).size);
    let object = &mut program.objects[claim.file as usize];
    let symbol = &mut object.symbols[claim.symbol as usize];
    symbol.visibility = global.visibility;
    if let Some(name) = global.version() {
        symbol.name = name.stem;
    }
    if symbol.place == SymbolPlace::Common {
        symbol.place = SymbolPlace::Section(object.sections.len() as u32);
        symbol.kind = elf::STT_OBJECT;
        // A library that defines it too will use this one.
        symbol.size = symbol.size.max(shared_size.min(u32::MAX.into()));
        let align = std::mem::take(&mut symbol.value).max(global.common_align.into());
        let space = InputSection::bss(symbol.size, align, State::Unreached);
        object.sections.push(InputSection { name: b"COMMON", ..space });
    }
    SymbolRef { object: claim.file, index: claim.symbol }
}

/// How other images see a symbol that the linker defines, if they do.
pub(super) fn boundary_visibility(name: &[u8], options: &Options) -> Option<Visibility> {
    match Boundary::named(name).filter(|_| !options.is_for_macos())? {
        Boundary::CodeEnd | Boundary::DataEnd | Boundary::ImageEnd => Some(Visibility::Default),
        Boundary::Start(section) | Boundary::End(section) if !section.starts_with(b".") => {
            Some(options.section_boundary_visibility.unwrap_or(Visibility::Protected))
        }
        _ => None,
    }
}

/// Makes the symbol for a name that no object defines, unless only libraries care for it.
fn add_outside_symbol<'a>(
    program: &mut Program<'a>,
    global: &Global<'a>,
    named_sections: &FxHashSet<&[u8]>,
) -> Option<SymbolRef> {
    let mut symbol = InputSymbol {
        name: global.name,
        place: SymbolPlace::Undefined,
        kind: global.referred_kind,
        binding: if global.wanted { Binding::Global } else { Binding::Weak },
        visibility: global.visibility,
        ..InputSymbol::ZERO
    };
    let is_boundary = Boundary::named(global.name).is_some_and(|boundary| match boundary {
        Boundary::Start(section) | Boundary::End(section) if !section.starts_with(b".") => {
            named_sections.contains(section)
        }
        Boundary::Dynamic => program.is_dynamic(),
        _ => true,
    });
    if is_boundary {
        let usual = boundary_visibility(global.name, program.options);
        symbol.visibility = global.visibility.max(usual.unwrap_or(Visibility::Hidden));
        (symbol.place, symbol.kind) = (SymbolPlace::Boundary, elf::STT_NOTYPE);
        symbol.binding = Binding::Global;
        return Some(program.add_symbol(program.own_object(), symbol));
    }
    if !(global.in_objects || global.used_natively) {
        return None;
    }
    let import = match global.version() {
        Some(name) => {
            // The loader cannot look for a version without the name of its library.
            symbol.visibility = Visibility::Hidden;
            name.import(&program.libraries)
        }
        None => global.import(),
    };
    let at = match import {
        Some(import) => program.add_import(import),
        None => program.add_symbol(program.own_object(), symbol),
    };
    program.symbol_mut(at).binding = symbol.binding;
    if global.in_objects {
        program.outside.push(at);
    }
    Some(at)
}
