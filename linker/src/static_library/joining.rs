//! Gives a Rust program and the static libraries in it one copy of each crate's statics.
//!
//! A library defines a static weakly, as `NAME.DIGEST` (see [`super::sharing`]). Where the program
//! has the same static from the same crate, it gives its own that name too, and so the library's
//! code uses the program's. The library's copy of a constructor is dropped, or on macOS the
//! program's. This can follow compilation because in such a link the optimiser does not assume that
//! it sees all uses of a static.

use super::constructors::{ENTRY_SUFFIX, disable, hidden};
use super::sharing::{MARKER, digest_of, home, is_static, name_entries, split_digest};
use crate::archive::{self, is_bitcode};
use crate::{Definition, Files, Link, Object, Result};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

/// `object` is the program's. A link without such a library pays for one look-up.
///
/// Returns the program's rlibs of which a library holds another build. Their statics stay apart.
pub fn join(object: &mut Object, link: &mut Link, files: &dyn Files) -> Result<Vec<PathBuf>> {
    if !is_linked(link) {
        return Ok(Vec::new());
    }
    name_entries(object, link.bitcode_files());
    let mut copies = FxHashMap::<&str, Vec<_>>::default();
    for copy in link.native_definitions() {
        if let Some((name, digest)) = split_digest(copy.trim_end_matches(ENTRY_SUFFIX)) {
            copies.entry(name).or_default().push((copy, digest));
        }
    }

    let (mut digests, mut other_builds) = (FxHashMap::default(), Vec::new());
    for index in 0..object.symbols.len() {
        let symbol = object.symbols[index].clone();
        let Some((section, position)) = home(object, &symbol, link.bitcode_files()) else {
            continue;
        };
        let file = link.bitcode_files()[position].clone();
        let Some(copies) = copies.get(&*symbol.name) else { continue };
        if !is_static(&symbol) || file.member.is_none() {
            continue;
        }
        let own_digest = match digests.entry(file.path.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(rlib_digest(&file.path, files)?),
        };
        for &(copy, digest) in copies {
            if digest != own_digest {
                if !other_builds.contains(&file.path) {
                    other_builds.push(file.path.clone());
                }
                continue;
            }
            let section = &mut object.sections[section as usize];
            if copy.ends_with(ENTRY_SUFFIX) {
                disable(section);
                continue;
            }
            object.symbols.push(hidden(copy.into(), &symbol));
            if symbol.size > 0 && !section.name.ends_with(&*symbol.name) {
                // What has a `#[link_section]` takes effect even if nothing refers to it.
                link.displace(copy);
            }
        }
    }
    Ok(other_builds)
}

/// Whether the link has a static library that brine has built.
pub fn is_linked(link: &Link) -> bool {
    link.own_definition(MARKER) != Definition::Undefined
}

/// Of the whole crate, of which the program may have loaded only some members.
fn rlib_digest(rlib: &Path, files: &dyn Files) -> Result<u64> {
    let bytes = crate::files::read(files, rlib)?;
    let members = archive::read(bytes).map_err(|cause| cause.at(rlib.display()))?;
    Ok(digest_of(members.iter().map(|member| member.bytes).filter(|bytes| is_bitcode(bytes))))
}
