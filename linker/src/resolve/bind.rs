//! Ends resolution: every symbol is pointed at its winning definition.
//!
//! Names that no object defines become symbols of one last object, the linker's own, so that later
//! stages know a single kind of symbol.

use super::table::{Claim, Global};
use super::{Provider, Resolver};
use crate::elf::boundary::Boundary;
use crate::error::demangle;
use crate::input::shared::SharedRef;
use crate::input::{
    InputObject, InputSection, InputSymbol, Rank, State, SymbolPlace, SymbolRef, Target,
};
use crate::program::{Export, Program};
use crate::script::versions::Scope;
use crate::{Binding, Error, InputFile, Result, Visibility};
use object::elf;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

impl<'a> Resolver<'a> {
    pub fn bind(mut self) -> Result<Program<'a>> {
        self.exports.check_defined(&self.globals)?;
        let mut objects = std::mem::take(&mut self.objects);
        let file = InputFile { path: "the linker".into(), member: None, bytes: &[] };
        objects.push(InputObject::new(file, Rank { input: u32::MAX, member: 0 }));
        let libraries = std::mem::take(&mut self.libraries);
        let mut program = Program::new(self.options, objects, libraries);
        program.versions = self.exports.script.versions.clone();

        let named_sections = named_sections(&program);
        let mut winners = Vec::with_capacity(self.globals.iter().len());
        for global in self.globals.iter() {
            winners.push(match global.native {
                _ if matches!(global.provider(), Provider::Assignment) => None,
                Some(claim) => Some(settle_definition(&mut program, global, claim)),
                None if global.in_objects || global.used_natively => {
                    Some(add_outside_symbol(&mut program, global, &named_sections))
                }
                None => None,
            });
        }
        self.assign_symbols(&mut program, &mut winners);

        program.objects.par_iter_mut().enumerate().for_each(|(object, contents)| {
            for (symbol, index) in contents.symbols.iter_mut().zip(0..) {
                if let Target::Global(id) = symbol.target {
                    let winner = winners[id as usize].expect("names in objects have winners");
                    let is_winner = winner == SymbolRef { object: object as u32, index };
                    symbol.target = if is_winner { Target::Itself } else { Target::Other(winner) };
                }
            }
        });
        self.find_exports(&mut program, &winners);
        self.find_roots(&mut program, &winners)?;
        program.script = self.script;
        Ok(program)
    }

    fn find_exports(&self, program: &mut Program<'a>, winners: &[Option<SymbolRef>]) {
        if !program.is_dynamic() {
            return;
        }
        for (global, winner) in self.globals.iter().zip(winners) {
            if let Some(symbol) = *winner
                && program.is_defined_here(symbol)
                && let Scope::Global(version) = self.exports.scope(global)
            {
                program.exports.push(Export { symbol, version });
            }
        }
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
fn named_sections<'a>(program: &Program<'a>) -> FxHashSet<&'a [u8]> {
    let sections = program.objects.par_iter().flat_map_iter(|object| &object.sections);
    let kept = sections.filter(|s| s.state != State::Discarded && s.can_have_boundaries());
    kept.map(|section| section.name).collect()
}

fn settle_definition(program: &mut Program<'_>, global: &Global<'_>, claim: Claim) -> SymbolRef {
    let object = &mut program.objects[claim.file as usize];
    let symbol = &mut object.symbols[claim.symbol as usize];
    symbol.visibility = global.visibility;
    if symbol.place == SymbolPlace::Common {
        symbol.place = SymbolPlace::Section(object.sections.len() as u32);
        symbol.kind = elf::STT_OBJECT;
        let align = std::mem::take(&mut symbol.value).max(global.common_align);
        let space = InputSection::bss(symbol.size, align, State::Unreached);
        object.sections.push(InputSection { name: b"COMMON", ..space });
    }
    SymbolRef { object: claim.file, index: claim.symbol }
}

/// Makes the symbol for a name that no object defines.
fn add_outside_symbol<'a>(
    program: &mut Program<'a>,
    global: &Global<'a>,
    named_sections: &FxHashSet<&[u8]>,
) -> SymbolRef {
    let mut symbol = InputSymbol {
        name: global.name,
        place: SymbolPlace::Undefined,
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
    let import = match global.provider() {
        Provider::Shared(import) => Some(import),
        _ => versioned_import(program, global.name),
    };
    if is_boundary {
        (symbol.place, symbol.visibility) = (SymbolPlace::Boundary, Visibility::Hidden);
    } else if let Some(import) = import {
        let at = program.add_import(import);
        // ELF decides this for each reference that is kept.
        if program.options.is_for_macos() {
            program.objects[at.object as usize].symbols[at.index as usize].binding = symbol.binding;
        }
        return at;
    }
    program.add_symbol(program.own_object(), symbol)
}

/// `name@VERSION`, as `.symver` writes it, means that very version.
fn versioned_import(program: &Program<'_>, name: &[u8]) -> Option<SharedRef> {
    let at = name.iter().position(|&byte| byte == b'@')?;
    let wanted = (&name[..at], Some(&name[at + 1..]));
    program.libraries.iter().zip(0..).find_map(|(contents, library)| {
        let index = contents.definitions.iter().position(|s| (s.name, s.version) == wanted)?;
        Some(SharedRef { library, index: index as u32 })
    })
}
