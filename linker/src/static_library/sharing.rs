//! Lets a static library meet another copy of one of its crates.
//!
//! In rustc's archive each crate has members of its own, and a linker takes them from the first
//! library that has them. So two libraries in one program share one allocator, and one copy of a
//! dependency with its statics. Our one object is always taken whole, so its definitions must give
//! way singly:
//!
//! - The default allocator is weak, and so are Rust's mangled names.
//! - A private static gets a hidden name that includes a digest of its crate, so that only the very
//!   same crate shares it.
//! - In ELF, each definition is a COMDAT group. A repeated constructor is then dropped, and a
//!   `#[no_mangle]` function can stay strong. Mach-O has no groups, so a dependency's are weak, and
//!   [`super::constructors`] keeps constructors from repeating.
//! - In ELF, what `global_asm!` adds to a list that the linker gathers becomes a private static.
//!   Its own COMDAT groups stay as they are.

use super::constructors::{entry_name, lists_constructors, move_out, reference};
use crate::object::Group;
use crate::rust_names::{is_mangled, is_runtime_hook};
use crate::{
    Binding, Contents, InputFile, Object, Part, Section, SectionKind, Symbol, SymbolKind,
    SymbolValue, Visibility,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_128;

/// Every library defines this name, by which a later link knows that it has one.
pub const MARKER: &str = "__brine_static_library";

/// Part of a name that only the module with the default allocator defines.
const SHIM_MARK: &str = "__rust_no_alloc_shim_is_unstable";

/// How a format lets a definition be repeated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    /// In COMDAT groups.
    InGroups,
    AsWeakSymbols,
}

/// What goes into the archive with the main object.
pub struct Shared<'a> {
    pub groups: Vec<Group>,
    /// Without groups, an object for each crate that has constructors.
    pub constructors: Vec<Object<'a>>,
}

/// `files` are the bitcode that `object` was made from, in an archive for each crate, with the
/// library's own crate first.
pub fn share<'a>(
    object: &mut Object<'a>,
    files: &[InputFile],
    repeats: Repeats,
    warnings: &mut Vec<String>,
) -> Shared<'a> {
    if repeats == Repeats::InGroups {
        name_entries(object, files);
    }
    let homes: Vec<_> = object.symbols.iter().map(|symbol| home(object, symbol, files)).collect();
    let shim = object.symbols.iter().zip(&homes).find_map(|(symbol, home)| {
        home.filter(|_| symbol.name.contains(SHIM_MARK)).map(|(_, file)| file)
    });
    let digests = crate_digests(files, shim);
    let statics = object.symbols.iter().zip(&homes).filter(|(symbol, _)| is_static(symbol));
    let statics = statics.filter_map(|(symbol, &home)| Some((symbol, home?)));
    let constructors: Vec<_> = statics
        .filter(|&(_, (section, _))| lists_constructors(&object.sections[section as usize]))
        .map(|(symbol, (section, file))| {
            let digest = digests[files[file].path.as_path()];
            (section, digest, entry_name(&symbol.name, digest))
        })
        .collect();
    let shared =
        constructors.iter().map(|it| it.0).chain(object.group_members.iter().map(|it| it.section));
    warn_of_assembly(object, files, shared.collect(), warnings);
    let mut members = BTreeMap::<u64, Object>::new();
    if repeats == Repeats::AsWeakSymbols {
        let library_digest = digests.values().fold(0, |sum, &it| u64::wrapping_add(sum, it));
        for (section, digest, entry) in constructors {
            move_out(object, section, entry, library_digest, members.entry(digest).or_default());
        }
    }

    let mut candidates = Vec::new();
    for (index, (symbol, home)) in object.symbols.iter_mut().zip(homes).enumerate() {
        let Some((section, position)) = home else { continue };
        let file = &files[position];
        if symbol.binding == Binding::Local {
            let digest = digests.get(file.path.as_path());
            let Some(digest) = digest.filter(|_| is_static(symbol) && is_mangled(&symbol.name))
            else {
                continue;
            };
            symbol.name = format!("{}.{digest:016x}", symbol.name).into();
            symbol.visibility = Visibility::Hidden;
        }
        let signature = if Some(position) == shim {
            symbol.binding = Binding::Weak;
            continue;
        } else if is_mangled(&symbol.name) && !is_runtime_hook(&symbol.name) {
            symbol.binding = Binding::Weak;
            symbol.name.to_string()
        } else {
            // Two crates that define one name must still clash. The linker reads this form too.
            let member = file.member.as_deref().unwrap_or_default();
            format!("{}.{}", symbol.name, member.split(['-', '.']).next().unwrap_or_default())
        };
        let has_tables = symbol.kind == SymbolKind::Function
            && object.sections.get(section as usize + 1).is_some_and(|it| is_table(it, symbol));
        let sections = (section..=section + u32::from(has_tables)).collect();
        candidates.push((index, file.path != files[0].path, Group { signature, sections }));
    }

    let entangled = entangled(object, candidates.iter().map(|(.., group)| group));
    let mut groups = Vec::new();
    for (signature, members) in object.groups() {
        let sections = members.iter().map(|member| member.section).collect();
        groups.push(Group { signature: signature.into(), sections });
    }
    let mut grouped: FxHashSet<_> = object.group_members.iter().map(|it| it.section).collect();
    for (index, is_dependency, group) in candidates {
        if repeats == Repeats::AsWeakSymbols || entangled.contains(&group.sections[0]) {
            if is_dependency {
                object.symbols[index].binding = Binding::Weak;
            }
        } else if grouped.insert(group.sections[0]) {
            groups.push(group);
        }
    }
    add_marker(object);
    Shared { groups, constructors: members.into_values().collect() }
}

/// Gives a private static's name to each section without one that adds to the constructors, the
/// destructors or a list between `__start_NAME` and `__stop_NAME`. Every copy of a module has the
/// same ones in the same order, so their number tells them apart.
pub fn name_entries(object: &mut Object, files: &[InputFile]) {
    let named = object.symbols.iter().filter(|it| is_static(it) || it.binding != Binding::Local);
    let mut named: FxHashSet<_> = named.filter_map(|it| Some(home(object, it, files)?.0)).collect();
    // A group of the assembly's own has its signature to be shared by.
    named.extend(object.group_members.iter().map(|member| member.section));
    let is_list = |section: &Section| {
        let has_boundaries =
            section.name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        lists_constructors(section) || has_boundaries && section.kind != SectionKind::Code
    };
    let sections = object.sections.iter().zip(0_u32..);
    let entries: Vec<_> = (sections.filter(|(it, index)| is_list(it) && !named.contains(index)))
        .map(|(_, index)| Group { signature: String::new(), sections: vec![index] })
        .collect();
    let entangled = entangled(object, entries.iter());
    let mut modules = FxHashMap::<usize, (u64, u32)>::default();
    for section in entries.iter().map(|it| it.sections[0]).filter(|it| !entangled.contains(it)) {
        let Some(position) = part_of(object, section).map(|it| it.bitcode_file) else { continue };
        let Some(file) = files.get(position) else { continue };
        let (digest, count) =
            modules.entry(position).or_insert_with(|| (xxh3_128(file.bytes) as u64, 0));
        *count += 1;
        let size = match &object.sections[section as usize].contents {
            Contents::Bytes(bytes) => bytes.len() as u64,
            Contents::Zeros(size) => *size,
        };
        object.symbols.push(Symbol {
            binding: Binding::Local,
            kind: SymbolKind::Data,
            value: SymbolValue::Section { section, offset: 0 },
            size,
            ..reference(format!("_ZN13entry{count:08x}17h{digest:016x}E"))
        });
    }
}

/// Whether it is a variable that Rust defines, or that assembly offers to other objects.
pub fn is_static(symbol: &Symbol) -> bool {
    matches!(symbol.kind, SymbolKind::Data | SymbolKind::ThreadLocal)
        && (symbol.binding != Binding::Local || is_mangled(&symbol.name))
}

/// The name that rustc gave a shared static, and the digest of its crate.
pub fn split_digest(shared: &str) -> Option<(&str, u64)> {
    let (name, digest) = shared.rsplit_once('.').filter(|(_, digest)| digest.len() == 16)?;
    Some((name, u64::from_str_radix(digest, 16).ok()?))
}

/// The section of a named definition, and the position of its bitcode among `files`.
pub fn home(object: &Object, symbol: &Symbol, files: &[InputFile]) -> Option<(u32, usize)> {
    let SymbolValue::Section { section, .. } = symbol.value else { return None };
    let file = part_of(object, section)?.bitcode_file;
    (!symbol.name.is_empty() && file < files.len()).then_some((section, file))
}

fn part_of<'o>(object: &'o Object, section: u32) -> Option<&'o Part> {
    object.parts[..object.parts.partition_point(|part| part.first_section <= section)].last()
}

/// The digest of a crate's modules, in any order.
pub fn digest_of<'b>(modules: impl Iterator<Item = &'b [u8]>) -> u64 {
    modules.map(|bytes| xxh3_128(bytes) as u64).fold(0, u64::wrapping_add)
}

/// The allocator's module is left out, since a crate has it only where it is the library.
fn crate_digests<'f>(files: &'f [InputFile], shim: Option<usize>) -> FxHashMap<&'f Path, u64> {
    let files: Vec<_> = files.iter().enumerate().collect();
    let crates = files.chunk_by(|a, b| a.1.path == b.1.path).map(|modules| {
        let own = modules.iter().filter(|&&(position, _)| Some(position) != shim);
        (modules[0].1.path.as_path(), digest_of(own.map(|(_, file)| file.bytes)))
    });
    crates.collect()
}

/// A constructor that is not among the sections of `statics` has no name to be shared by.
fn warn_of_assembly(
    object: &Object,
    files: &[InputFile],
    statics: FxHashSet<u32>,
    warnings: &mut Vec<String>,
) {
    let sections = object.sections.iter().zip(0..);
    let nameless =
        sections.filter(|(it, index)| lists_constructors(it) && !statics.contains(index));
    let parts = nameless.filter_map(|(_, index)| part_of(object, index));
    let dependencies = parts
        .filter(|part| files.get(part.bitcode_file).is_some_and(|it| it.path != files[0].path));
    for name in BTreeSet::from_iter(dependencies.map(|part| &part.name)) {
        warnings.push(format!(
            "{name} lists a constructor in assembly, which will run again if the program or \
             another static library holds that crate too\n  \
             help: list it in a `#[used]` static with `#[link_section]`"
        ));
    }
}

fn add_marker(object: &mut Object) {
    let value = SymbolValue::Section { section: object.sections.len() as u32, offset: 0 };
    let (binding, visibility) = (Binding::Weak, Visibility::Hidden);
    object.symbols.push(Symbol { value, binding, visibility, ..reference(MARKER.into()) });
    object.sections.push(Section {
        name: format!(".rodata.{MARKER}").into(),
        kind: SectionKind::ReadOnly,
        align: 1,
        contents: Contents::Bytes(vec![0].into()),
        retain: false,
        relocations: Vec::new(),
    });
}

/// Whether a section holds the jump tables and constants of `function`.
fn is_table(section: &Section, function: &Symbol) -> bool {
    let stem = section.name.strip_suffix(&*function.name);
    matches!(stem, Some(".rodata." | ".data.rel.ro."))
}

/// The first sections of those groups that cannot be dropped, because assembly elsewhere refers to
/// a local symbol in them. Linkers allow that only for unwind tables and debug information.
fn entangled<'g>(object: &Object, groups: impl Iterator<Item = &'g Group>) -> FxHashSet<u32> {
    let members = groups.flat_map(|it| it.sections.iter().map(|&member| (member, it.sections[0])));
    let first: FxHashMap<u32, u32> = members.collect();
    let mut entangled = FxHashSet::default();
    for (section, index) in object.sections.iter().zip(0..) {
        let is_unwind_table =
            section.name == ".eh_frame" || object.code_indexed_by(section).is_some();
        if section.kind == SectionKind::Debug || is_unwind_table {
            continue;
        }
        for relocation in &section.relocations {
            let symbol = &object.symbols[relocation.symbol as usize];
            if let (Binding::Local, SymbolValue::Section { section, .. }) =
                (symbol.binding, symbol.value)
            {
                entangled.extend(first.get(&section).filter(|&it| Some(it) != first.get(&index)));
            }
        }
    }
    entangled
}
