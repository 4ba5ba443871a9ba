//! What the options ask to be told about a link, in lld's words, since scripts read them.

use super::ElfImage;
use super::sections::Groups;
use crate::elf::ElfGraph;
use crate::elf::options::Orphans;
use crate::error::demangle;
use crate::input::{InputObject, SectionRef, State, SymbolPlace, SymbolRef};
use crate::{Binding, Error, Result};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

pub struct Report<'a> {
    /// Where the caller is to save it. Without a path it is to be shown.
    pub path: Option<&'a Path>,
    pub text: String,
}

impl<'a> ElfImage<'a> {
    pub fn reports(&self) -> Vec<Report<'a>> {
        let options = self.graph.options;
        let mut reports = Vec::new();
        let mut add = |is_wanted: bool, path: Option<&'a Path>, text: &dyn Fn() -> String| {
            reports.extend(is_wanted.then(|| Report { path, text: text() }));
        };
        let (map_file, garbage_file) =
            (options.reports.map_file.as_deref(), options.reports.garbage_file.as_deref());
        let has_map = options.reports.print_map || map_file.is_some();
        let cross_references = || options.reports.cross_references.then(|| self.cross_references());
        let map = || self.map() + &cross_references().unwrap_or_default();
        add(options.reports.print_inputs, None, &|| self.inputs());
        add(options.reports.print_garbage, garbage_file, &|| self.garbage());
        add(map_file.is_some(), map_file, &map);
        add(options.reports.print_map, None, &map);
        add(options.reports.cross_references && !has_map, None, &|| self.cross_references());
        add(options.reports.print_memory_usage, None, &|| self.memory_usage());
        reports.extend(self.stack_usage.clone().map(|text| Report { path: None, text }));
        reports
    }

    /// With the linker's own left out.
    fn objects(&self) -> impl Iterator<Item = (u32, &InputObject<'a>)> {
        let order = self.graph.link_order().into_iter();
        let given = order.filter(|&object| object != self.graph.own_object());
        given.map(|object| (object, &self.graph.objects[object as usize]))
    }

    /// `--trace`
    fn inputs(&self) -> String {
        let native =
            self.objects().map(|(_, object)| &object.file).filter(|it| !it.bytes.is_empty());
        let objects = self.graph.bitcode_files.iter().chain(native).map(ToString::to_string);
        let libraries = self.graph.libraries.iter();
        let libraries = libraries.map(|library| String::from_utf8_lossy(&library.soname).into());
        objects.chain(libraries).map(|name| name + "\n").collect()
    }

    /// `--print-gc-sections`
    fn garbage(&self) -> String {
        let mut text = String::new();
        for (object, contents) in self.objects() {
            for (section, index) in contents.sections.iter().zip(0..) {
                if section.state == State::Unreached {
                    let file = self.graph.source(SectionRef { object, index });
                    let name = String::from_utf8_lossy(section.name);
                    _ = writeln!(text, "removing unused section {file}:({name})");
                }
            }
        }
        text
    }

    /// `--cref`: each global symbol, with the object that defines it and then those that use it.
    fn cross_references(&self) -> String {
        let graph = &self.graph;
        let mut users: BTreeMap<(&[u8], SymbolRef), Vec<u32>> = BTreeMap::new();
        for (object, contents) in self.objects() {
            for (symbol, index) in contents.symbols.iter().zip(0..) {
                if symbol.binding != Binding::Local
                    && let Some(target) = graph.target(object, index)
                    && graph.symbol(target).place != SymbolPlace::Undefined
                    && !graph.is_dropped(target)
                {
                    let users = users.entry((graph.symbol(target).name, target)).or_default();
                    users.extend((object != target.object).then_some(object));
                }
            }
        }
        let mut text = format!("\nCross Reference Table\n\n{:<50}File\n", "Symbol");
        for ((name, symbol), users) in users {
            let home = match (graph.section_of(symbol), graph.imports.get(&symbol)) {
                (_, Some(import)) => {
                    String::from_utf8_lossy(&graph.libraries[import.library as usize].soname).into()
                }
                (Some(section), _) => graph.source(section).to_string(),
                _ => graph.objects[symbol.object as usize].to_string(),
            };
            _ = writeln!(text, "{:<49} {home}", demangle(name));
            users
                .iter()
                .for_each(|&it| _ = writeln!(text, "{:<50}{}", "", graph.objects[it as usize]));
        }
        text
    }
}

/// Adds to `warnings`. The first of them is an error under `--fatal-warnings`.
pub fn warnings(
    graph: &ElfGraph<'_>,
    groups: &Groups<'_>,
    mut warnings: Vec<Error>,
) -> Result<Vec<Error>> {
    let options = graph.options;
    warnings.extend_from_slice(&graph.script.warnings);
    if options.is_hosted && super::notes::is_all_marked(graph) {
        warnings.push(
            Error::new("the image is not marked for branch protection, though all its inputs are")
                .help("link with plain cargo if the system is to enforce it"),
        );
    }
    if options.layout.orphans != Orphans::Place && graph.script.has_sections {
        for (_, members) in &groups.orphans {
            let Some(&at) = members.iter().find(|&&at| graph.section(at).size != 0) else {
                continue;
            };
            let name = String::from_utf8_lossy(graph.section(at).name);
            let origin = graph.objects[at.object as usize].origin(at.index);
            let error = Error::new(format!("the script does not place `{name}` of {origin}"))
                .help("place or discard it, or remove `--orphan-handling`");
            if options.layout.orphans == Orphans::Refuse {
                return Err(error);
            }
            warnings.push(error);
        }
    }
    match warnings.first() {
        _ if options.reports.no_warnings => Ok(Vec::new()),
        Some(first) if options.reports.fatal_warnings => Err(first.clone()),
        _ => Ok(warnings),
    }
}
