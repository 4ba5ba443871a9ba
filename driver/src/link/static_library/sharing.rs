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
//!   `#[no_mangle]` function can stay strong. Mach-O has no groups, so a dependency's are weak.

use crate::cache::Digest;
use crate::compile::{is_mangled, is_runtime_hook};
use brine_linker::{
    Binding, InputFile, Object, Place, Section, SectionKind, Symbol, SymbolKind, Visibility,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;

/// Part of a name that only the module with the default allocator defines.
const SHIM_MARK: &str = "__rust_no_alloc_shim_is_unstable";

/// Sections of which a link keeps the first copy that has this signature.
pub struct Group {
    pub signature: String,
    pub sections: std::ops::Range<u32>,
}

/// `files` are the bitcode that `object` was made from, in an archive for each crate, with the
/// library's own crate first.
pub fn share(object: &mut Object, files: &[InputFile], is_for_macos: bool) -> Vec<Group> {
    let homes: Vec<_> = object.symbols.iter().map(|symbol| home(object, symbol, files)).collect();
    let shim = object.symbols.iter().zip(&homes).find_map(|(symbol, home)| {
        home.filter(|_| symbol.name.contains(SHIM_MARK)).map(|(_, file)| file)
    });
    let mut digests = crate_digests(files, shim);
    if is_for_macos {
        // Both copies of a constructor will run, so each needs statics of its own.
        for &(section, file) in homes.iter().flatten() {
            if object.sections[section as usize].name.contains("__mod_") {
                digests.remove(files[file].path.as_path());
            }
        }
    }

    let mut candidates = Vec::new();
    for (index, (symbol, home)) in object.symbols.iter_mut().zip(homes).enumerate() {
        let Some((section, position)) = home else { continue };
        let file = &files[position];
        if symbol.binding == Binding::Local {
            let is_data = matches!(symbol.kind, SymbolKind::Data | SymbolKind::ThreadLocal);
            let digest = digests.get(file.path.as_path());
            let Some(digest) = digest.filter(|_| is_data && is_mangled(&symbol.name)) else {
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
            // Two crates that define one name must still clash.
            let member = file.member.as_deref().unwrap_or_default();
            format!("{}.{}", symbol.name, member.split(['-', '.']).next().unwrap_or_default())
        };
        let has_tables = symbol.kind == SymbolKind::Function
            && object.sections.get(section as usize + 1).is_some_and(|it| is_table(it, symbol));
        let sections = section..section + 1 + u32::from(has_tables);
        candidates.push((index, file.path != files[0].path, Group { signature, sections }));
    }

    let entangled = entangled(object, candidates.iter().map(|(.., group)| group));
    let (mut groups, mut grouped) = (Vec::new(), FxHashSet::default());
    for (index, is_dependency, group) in candidates {
        if is_for_macos || entangled.contains(&group.sections.start) {
            if is_dependency {
                object.symbols[index].binding = Binding::Weak;
            }
        } else if grouped.insert(group.sections.start) {
            groups.push(group);
        }
    }
    groups
}

/// The section of a named definition, and the position of its bitcode among `files`.
fn home(object: &Object, symbol: &Symbol, files: &[InputFile]) -> Option<(u32, usize)> {
    let Place::Section { section, .. } = symbol.place else { return None };
    let before = object.parts.partition_point(|part| part.first_section <= section);
    let file = object.parts[..before].last()?.bitcode_file;
    (!symbol.name.is_empty() && file < files.len()).then_some((section, file))
}

/// The allocator's module is left out, since a crate has it only where it is the library.
fn crate_digests<'f>(files: &'f [InputFile], shim: Option<usize>) -> FxHashMap<&'f Path, u64> {
    let mut digests = FxHashMap::<_, u64>::default();
    for (_, file) in files.iter().enumerate().filter(|&(position, _)| Some(position) != shim) {
        let sum = digests.entry(file.path.as_path()).or_default();
        *sum = sum.wrapping_add(Digest::of_bytes(file.bytes) as u64);
    }
    digests
}

/// Whether a section holds the jump tables and constants of `function`.
fn is_table(section: &Section, function: &Symbol) -> bool {
    let stem = section.name.strip_suffix(&*function.name);
    matches!(stem, Some(".rodata." | ".data.rel.ro."))
}

/// The first sections of those groups that cannot be dropped, because assembly elsewhere refers to
/// a local symbol in them. Linkers allow that only for unwind tables and debug information.
fn entangled<'g>(object: &Object, groups: impl Iterator<Item = &'g Group>) -> FxHashSet<u32> {
    let members =
        groups.flat_map(|it| it.sections.clone().map(|member| (member, it.sections.start)));
    let first: FxHashMap<u32, u32> = members.collect();
    let mut entangled = FxHashSet::default();
    for (section, index) in object.sections.iter().zip(0..) {
        if section.kind == SectionKind::Debug || section.name == ".eh_frame" {
            continue;
        }
        for relocation in &section.relocations {
            let symbol = &object.symbols[relocation.symbol as usize];
            if let (Binding::Local, Place::Section { section, .. }) = (symbol.binding, symbol.place)
            {
                entangled.extend(first.get(&section).filter(|&it| Some(it) != first.get(&index)));
            }
        }
    }
    entangled
}
