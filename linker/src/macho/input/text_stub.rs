//! The `.tbd` files with which an SDK describes its libraries. Versions 3 and 4 are YAML, with a
//! document for each library, and version 5 is JSON, which is YAML too.

use super::library::Interface;
use crate::arena::Arena;
use crate::files::{as_text, read_text};
use crate::macho::arch::Cpu;
use crate::macho::names;
use crate::macho::version::Version;
use crate::{Error, Files, Result};
use std::path::Path;
use yaml_rust2::{Yaml, YamlLoader};

/// The keys of lists of symbols, with the prefixes that make each entry into names.
const LISTS: &[(&[&str], &[&str])] = &[
    (&["symbols", "weak-symbols", "weak-def-symbols", "thread-local-symbols"], &[""]),
    (&["global", "weak", "thread_local"], &[""]),
    (&["objc-classes", "objc_class"], &["_OBJC_CLASS_$_", "_OBJC_METACLASS_$_"]),
    (&["objc-eh-types", "objc_eh_type"], &["_OBJC_EHTYPE_$_"]),
    (&["objc-ivars", "objc_ivar"], &["_OBJC_IVAR_$_"]),
];

/// The version that an SDK states for itself, if it does.
pub fn sdk_version(root: &Path, files: &dyn Files) -> Result<Option<Version>> {
    let path = root.join("SDKSettings.json");
    if !files.exists(&path) {
        return Ok(None);
    }
    let read = parse(read_text(files, &path)?).and_then(|all| version(&all[0]["Version"]));
    read.map_err(|error| error.at(path.display()))
}

pub fn read<'a>(bytes: &[u8], cpu: &Cpu, arena: &'a Arena) -> Result<Vec<Interface<'a>>> {
    let documents = parse(as_text(bytes).ok_or_else(|| bad("it is not UTF-8 text"))?)?;
    let libraries: Vec<&Yaml> = match &documents[0]["main_library"] {
        Yaml::BadValue => documents.iter().collect(),
        main => [main].into_iter().chain(items(&documents[0]["libraries"])).collect(),
    };
    if !applies(libraries[0], cpu) {
        let name = cpu.facts().name;
        return Err(Error::new(format!("it describes no library for macOS on {name}"))
            .help("use the macOS SDK of Xcode 12 or later"));
    }
    libraries.into_iter().map(|library| interface(library, cpu, arena)).collect()
}

fn interface<'a>(library: &Yaml, cpu: &Cpu, arena: &'a Arena) -> Result<Interface<'a>> {
    let groups = |key: &str| items(&library[key]).filter(move |group| applies(group, cpu));
    // Version 5 gives each value in a list, for one set of targets after another.
    let single = |old: &str, new: &str, field: &str| {
        groups(new).next().map_or(&library[old], |group| &group[field])
    };
    let name = single("install-name", "install_names", "name").as_str();
    let install_name = name.ok_or_else(|| bad("a library has no install name"))?.into();
    let mut interface = Interface { install_name, ..Interface::default() };
    let stated = |old, new| version(single(old, new, "version"));
    let first = Version::new(1, 0);
    interface.versions.current = stated("current-version", "current_versions")?.unwrap_or(first).0;
    interface.versions.compatibility =
        stated("compatibility-version", "compatibility_versions")?.unwrap_or(first).0;

    let libraries = [
        ("exports", "re-exports"),
        ("reexported-libraries", "libraries"),
        ("reexported_libraries", "names"),
    ];
    for (key, list) in libraries {
        let names = groups(key).flat_map(|group| strings(&group[list]));
        interface.reexported.extend(names.map(str::to_owned));
    }
    let keys = ["exports", "reexports", "re-exports", "exported_symbols", "reexported_symbols"];
    for group in keys.into_iter().flat_map(groups).flat_map(|g| [g, &g["text"], &g["data"]]) {
        for (keys, prefixes) in LISTS {
            let listed = keys.iter().flat_map(|key| strings(&group[*key]));
            // `$ld$` starts a remark about older systems, which is no symbol.
            for name in listed.filter(|name| !name.starts_with("$ld$")) {
                let full = prefixes.iter().map(|prefix| arena.keep([prefix, name].concat()));
                interface.symbols.extend(full.map(|name| names::borrowed_from_file(name, arena)));
            }
        }
    }
    Ok(interface)
}

/// Whether a library or a group is for this architecture. One that names no target is for all.
fn applies(node: &Yaml, cpu: &Cpu) -> bool {
    let described = items(&node["target_info"]).filter_map(|info| info["target"].as_str());
    let targets = strings(&node["targets"]).chain(strings(&node["archs"])).chain(described);
    let mut targets = targets.peekable();
    targets.peek().is_none()
        || targets.any(|target| {
            cpu.names_in_stubs.contains(&target.strip_suffix("-macos").unwrap_or(target))
        })
}

fn parse(text: &str) -> Result<Vec<Yaml>> {
    let documents = YamlLoader::load_from_str(text).map_err(bad)?;
    if documents.is_empty() { Err(bad("it is empty")) } else { Ok(documents) }
}

fn items(list: &Yaml) -> impl Iterator<Item = &Yaml> {
    list.as_vec().into_iter().flatten()
}

fn strings(list: &Yaml) -> impl Iterator<Item = &str> {
    items(list).filter_map(Yaml::as_str)
}

fn version(node: &Yaml) -> Result<Option<Version>> {
    match node {
        Yaml::String(text) | Yaml::Real(text) => text.parse().map(Some),
        Yaml::Integer(major) => major.to_string().parse().map(Some),
        _ => Ok(None),
    }
}

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read this part of an SDK: {cause}"))
        .help("copy the SDK again, with its symbolic links")
}
