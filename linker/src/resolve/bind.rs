//! Ends resolution: every symbol is pointed at its winning definition.
//!
//! Names that no object defines become symbols of one last object, the linker's own, so that later
//! stages know a single kind of symbol.

use super::table::{Claim, Global};
use super::{Provider, Resolver};
use crate::error::demangle;
use crate::format::{BoundaryRule, Format, ImagePart};
use crate::graph::{Export, LinkGraph};
use crate::input::{
    InputObject, InputSection, InputSymbol, Rank, State, SymbolPlace, SymbolRef, Target,
};
use crate::script::Script;
use crate::script::versions::Scope;
use crate::{Binding, Error, InputFile, Result, SymbolKind, Visibility};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

impl<'a> Resolver<'a> {
    /// `options` are those that the inputs were loaded with.
    pub fn bind<F: Format>(mut self, options: &'a F) -> Result<LinkGraph<'a, F>> {
        self.exports.check_defined(&self.globals)?;
        self.check_library_references()?;
        self.redirect_wrapped();
        self.join_versions()?;
        let mut objects = std::mem::take(&mut self.objects);
        let file = InputFile { path: "the linker".into(), member: None, bytes: &[] };
        objects.push(InputObject::new(file, Rank { input: u32::MAX, member: 0 }));
        let libraries = std::mem::take(&mut self.libraries);
        let mut graph = LinkGraph::new(options, objects, libraries);
        graph.versions = self.exports.script.versions.clone();

        let named_sections = named_sections(&graph, &self.script);
        let mut winners = Vec::with_capacity(self.globals.iter().len());
        for global in self.globals.iter() {
            winners.push(match global.native {
                _ if matches!(global.provider(), Provider::Assignment) => None,
                Some(claim) => Some(settle_definition(&mut graph, global, claim)),
                None if global.in_objects || global.used_natively || global.used_by_libraries => {
                    add_outside_symbol(&mut graph, global, &named_sections)
                }
                None => None,
            });
        }
        self.assign_symbols(&mut graph, &mut winners);

        let meanings = self.follow_redirects(&mut graph, &mut winners);

        graph.objects.par_iter_mut().enumerate().for_each(|(object, contents)| {
            for (symbol, index) in contents.symbols.iter_mut().zip(0..) {
                if let Target::Global(id) = symbol.target {
                    let winner = meanings[id as usize].expect("names in objects have winners");
                    let is_winner = winner == SymbolRef { object: object as u32, index };
                    symbol.target = if is_winner { Target::Itself } else { Target::Other(winner) };
                }
            }
        });
        self.find_exports(&mut graph, &winners)?;
        self.find_roots(&mut graph, &meanings)?;
        graph.script = self.script;
        Ok(graph)
    }

    /// Returns the symbol that references to each global mean. A redirected definition moves to a
    /// new symbol, since its object's relocations use the old one.
    fn follow_redirects(
        &self,
        graph: &mut LinkGraph<'a, impl Format>,
        winners: &mut [Option<SymbolRef>],
    ) -> Vec<Option<SymbolRef>> {
        for &(from, _) in &self.redirects {
            let winner = &mut winners[from as usize];
            if let Some(at) = winner.filter(|&at| graph.symbol(at).target != Target::Itself) {
                let definition = InputSymbol { target: Target::Itself, ..*graph.symbol(at) };
                *winner = Some(graph.add_symbol(at.object, definition));
            }
        }
        let mut meanings = winners.to_vec();
        for &(from, to) in &self.redirects {
            meanings[from as usize] = winners[to as usize];
        }
        meanings
    }

    fn find_exports(
        &self,
        graph: &mut LinkGraph<'a, impl Format>,
        winners: &[Option<SymbolRef>],
    ) -> Result<()> {
        for (global, winner) in self.globals.iter().zip(winners) {
            let Some(at) = *winner else { continue };
            let symbol = graph.symbol(at);
            let is_boundary = symbol.place == SymbolPlace::Boundary;
            if !(graph.is_defined_here(at) || is_boundary)
                || symbol.visibility == Visibility::Hidden
            {
                continue;
            }
            let scope = match is_boundary.then(|| self.format.boundary(global.name)).flatten() {
                // lld defines these after it has applied the version script.
                Some(BoundaryRule { part: ImagePart::Sections(_), .. }) => Scope::Global(None),
                _ => self.exports.scope_in_script(global),
            };
            let Scope::Global(version) = scope else {
                graph.symbol_mut(at).is_localised = true;
                continue;
            };
            if !(graph.is_dynamic() && self.exports.is_candidate(global)) {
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
            let (is_function, is_weak) = (symbol.kind == SymbolKind::Function, symbol.is_weak());
            graph.symbol_mut(at).is_preemptible = symbol.visibility == Visibility::Default
                && self.exports.is_preemptible(global, is_function, is_weak);
            let is_default = name.is_none_or(|name| name.is_default);
            graph.exports.push(Export { symbol: at, version, is_default });
        }
        // A symbol may have two names, of which only one is local.
        for index in 0..graph.exports.len() {
            let at = graph.exports[index].symbol;
            graph.symbol_mut(at).is_localised = false;
        }
        Ok(())
    }

    fn find_roots(
        &self,
        graph: &mut LinkGraph<'a, impl Format>,
        winners: &[Option<SymbolRef>],
    ) -> Result<()> {
        let find = |name: &str| winners[self.globals.id(name.as_bytes())? as usize];
        let defined = |name: &str| find(name).filter(|&at| graph.is_defined_here(at));
        let is_missing = |name: &&String| {
            find(name).is_none_or(|at| graph.symbol(at).place == SymbolPlace::Undefined)
        };
        if let Some(name) = self.options.symbols.required.iter().find(is_missing) {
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
        let (init, fini) =
            (self.options.symbols.init.as_deref(), self.options.symbols.fini.as_deref());
        (graph.entry, graph.init, graph.fini) =
            (entry, init.and_then(defined), fini.and_then(defined));
        graph.roots.extend(self.root_names().into_iter().filter_map(find));
        Ok(())
    }
}

/// The section names that `__start_` and `__stop_` can follow.
fn named_sections<'a>(
    graph: &LinkGraph<'a, impl Format>,
    script: &Script<'a>,
) -> FxHashSet<&'a [u8]> {
    let sections = graph.objects.par_iter().flat_map_iter(|object| &object.sections);
    let kept = sections.filter(|s| s.state != State::Discarded && s.can_have_boundaries());
    let mut names: FxHashSet<_> = kept.map(|section| section.name).collect();
    names.extend(script.rules().map(|rule| rule.name.as_bytes()));
    names
}

fn settle_definition<'a>(
    graph: &mut LinkGraph<'a, impl Format>,
    global: &Global<'a>,
    claim: Claim,
) -> SymbolRef {
    let shared_size = global.shared.map_or(0, |import| graph.import(import).size);
    let object = &mut graph.objects[claim.file as usize];
    let symbol = &mut object.symbols[claim.symbol as usize];
    symbol.visibility = global.visibility;
    if let Some(name) = global.version() {
        symbol.name = name.stem;
    }
    if symbol.place == SymbolPlace::Common {
        symbol.place = SymbolPlace::Section(object.sections.len() as u32);
        symbol.kind = SymbolKind::Data;
        // A library that defines it too will use this one.
        symbol.size = symbol.size.max(shared_size.min(u32::MAX.into()));
        let align = std::mem::take(&mut symbol.value).max(global.common_align.into());
        let space = InputSection::bss(symbol.size, align, State::Unreached);
        object.sections.push(InputSection { name: b"COMMON", ..space });
    }
    SymbolRef { object: claim.file, index: claim.symbol }
}

/// Makes the symbol for a name that no object defines, unless only libraries care for it.
fn add_outside_symbol<'a>(
    graph: &mut LinkGraph<'a, impl Format>,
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
    let boundary = graph.options.boundary(global.name).filter(|boundary| match boundary.part {
        ImagePart::Standard => true,
        ImagePart::Dynamic => graph.is_dynamic(),
        ImagePart::Sections(name) => named_sections.contains(name),
    });
    if let Some(boundary) = boundary {
        symbol.visibility =
            global.visibility.max(boundary.visibility.unwrap_or(Visibility::Hidden));
        (symbol.place, symbol.kind) = (SymbolPlace::Boundary, SymbolKind::Unknown);
        symbol.binding = Binding::Global;
        return Some(graph.add_symbol(graph.own_object(), symbol));
    }
    if !(global.in_objects || global.used_natively) {
        return None;
    }
    let import = match global.version() {
        Some(name) => {
            // The loader cannot look for a version without the name of its library.
            symbol.visibility = Visibility::Hidden;
            name.import(&graph.libraries)
        }
        None => global.import(),
    };
    let at = match import {
        Some(import) => graph.add_import(import),
        None => graph.add_symbol(graph.own_object(), symbol),
    };
    graph.symbol_mut(at).binding = symbol.binding;
    if global.in_objects {
        graph.outside.push(at);
    }
    Some(at)
}
