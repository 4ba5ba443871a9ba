//! Gives a Rust program and the static libraries in it one copy of each crate's statics.
//!
//! A library defines a static weakly, as `NAME.DIGEST` (see [`super::sharing`]). Where the program
//! has the same static from the same crate, it gives its own that name too, and so the library's
//! code uses the program's. The library's copy of a constructor is dropped, or on macOS the
//! program's. This can follow compilation because the optimiser never assumes that it sees all
//! uses of a static.

use super::constructors::{ENTRY_SUFFIX, disable, hidden};
use super::sharing::{MARKER, digest_of, home, is_static, name_entries, split_digest};
use super::{archive, is_bitcode};
use crate::report::Reporter;
use crate::{Error, Result};
use brine_linker::{Definition, Files, Link, Object};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::path::Path;

/// `object` is the program's. A link without such a library pays for one look-up.
pub fn join(
    object: &mut Object,
    link: &mut Link,
    files: &dyn Files,
    reporter: &Reporter,
) -> Result<()> {
    if link.own_definition(MARKER) == Definition::Undefined {
        return Ok(());
    }
    name_entries(object, link.bitcode_files());
    let mut copies = FxHashMap::<&str, Vec<_>>::default();
    for copy in link.native_definitions() {
        if let Some((name, digest)) = split_digest(copy.trim_end_matches(ENTRY_SUFFIX)) {
            copies.entry(name).or_default().push((copy, digest));
        }
    }

    let (mut digests, mut warned) = (FxHashMap::default(), FxHashSet::default());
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
                if warned.insert(file.path.clone()) {
                    reporter.warn(format!(
                        "a static library holds another build of crate `{}`, so it and the \
                         program each have their own copy of that crate's statics\n  \
                         help: build both again from the same sources, with the same settings",
                        crate::compile::crate_name(&file.path)
                    ));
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
    Ok(())
}

/// Of the whole crate, of which the program may have loaded only some members.
fn rlib_digest(rlib: &Path, files: &dyn Files) -> Result<u64> {
    let bytes = files.map(rlib).map_err(|cause| Error::io("read", rlib, cause))?;
    let members = archive::read(bytes).map_err(|cause| Error::io("read", rlib, cause))?;
    Ok(digest_of(members.iter().map(|member| member.bytes).filter(|bytes| is_bitcode(bytes))))
}
