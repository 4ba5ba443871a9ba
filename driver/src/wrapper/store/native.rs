//! Native static libraries, which rustc copies into an rlib but never looks into.
//!
//! Build scripts always run, and a C compiler seldom gives the same bytes twice: it writes the time or a
//! path. But rustc only copies an archive's members, and lists their symbols in the rlib's index. So the
//! key holds each archive's *outline*: the names of its members and of their symbols. An entry says where
//! each [bundled](Bundled) member of its rlib came from, and a hit puts today's bytes in their places.
//!
//! If a member has several possible origins, the entry depends on the whole contents of all the archives.
//! If it has none, the crate is not stored.

use super::call::Call;
use super::inputs::digest_of_files;
use super::toolchain::files_in;
use crate::digests::{self, Digest};
use object::read::archive::{ArchiveFile, ArchiveKind};
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The length of a member's header, and where in that its size is, in decimal.
const HEADER: usize = 60;
const SIZE: Range<usize> = 48..58;
const MAGIC: &[u8] = b"!<arch>\n";

/// A member of an rlib that is a copy of one in a native library.
#[derive(Serialize, Deserialize)]
pub struct Bundled {
    /// Where its bytes are in the stored rlib.
    pub place: Range<usize>,
    /// With a [portable](Call::portable) path.
    library: String,
    /// Among the library's members.
    position: usize,
}

/// The folders that `-L` names, but for cargo's own.
pub fn folders(call: &Call) -> impl Iterator<Item = &Path> {
    const KINDS: [&str; 5] = ["all", "crate", "dependency", "framework", "native"];
    call.values("-L").filter_map(|value| match value.split_once('=') {
        Some(("dependency", folder)) if Path::new(folder).starts_with(&call.build_dir) => None,
        Some((kind, folder)) if KINDS.contains(&kind) => Some(folder.as_ref()),
        _ => Some(value.as_ref()),
    })
}

/// An attribute in the source may name any library, and a verbatim name may be anything, so all files
/// that could be one count.
fn candidates_in(folder: &Path) -> Vec<PathBuf> {
    files_in(folder, |name| {
        ![".o", ".so", ".dylib"].iter().any(|end| name.ends_with(end)) && !name.contains(".so.")
    })
}

pub fn candidates(call: &Call) -> BTreeSet<PathBuf> {
    folders(call).flat_map(candidates_in).collect()
}

pub fn digest_of_outlines(call: &Call) -> io::Result<Digest> {
    digest_of_all(call, "outlines", |path| {
        let bytes = read_if_library(path)?;
        Ok(outline(&bytes).unwrap_or_else(|| digests::of(bytes)))
    })
}

pub fn digest_of_contents(call: &Call) -> io::Result<Digest> {
    digest_of_all(call, "libraries", |path| read_if_library(path).map(digests::of))
}

fn digest_of_all(
    call: &Call,
    kind: &str,
    each: fn(&Path) -> io::Result<Digest>,
) -> io::Result<Digest> {
    let folders = folders(call).map(|folder| {
        let files = candidates_in(folder);
        let names = digests::of(Vec::from_iter(files.iter().map(|file| file.file_name())));
        Ok((names, digest_of_files(&files, call, kind, each)?))
    });
    Ok(digests::of(folders.collect::<io::Result<Vec<_>>>()?))
}

/// Any other file counts as empty.
fn read_if_library(path: &Path) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    fs::File::open(path)?.take(7).read_to_end(&mut magic)?;
    match &*magic {
        b"!<thin>" => Err(io::Error::other("a thin archive's members lie elsewhere")),
        // The others are a universal archive for macOS, and a crate's metadata.
        b"!<arch>" | [0xca, 0xfe, 0xba, ..] | [b'r', b'u', b's', b't', 0, ..] => fs::read(path),
        _ => Ok(Vec::new()),
    }
}

/// `None` unless it is an archive of ELF objects. A crate is none, since rustc would read its metadata.
fn outline(archive: &[u8]) -> Option<Digest> {
    let outlines = members(archive)?.into_iter().map(|(name, place)| {
        let bytes = &archive[place];
        (bytes.starts_with(b"\x7fELF") && !is_metadata(name)).then_some(())?;
        let object = object::File::parse(bytes).ok()?;
        let listed = object.symbols().filter(|it| !it.is_local() && !it.is_undefined());
        let symbols = listed.map(|it| Some((it.name_bytes().ok()?, it.kind())));
        Some(digests::of((name, symbols.collect::<Option<Vec<_>>>()?)))
    });
    Some(digests::of(outlines.collect::<Option<Vec<_>>>()?))
}

fn is_metadata(member: &[u8]) -> bool {
    member.starts_with(b"lib.rmeta")
}

/// The name of each, and where its bytes are.
fn members(archive: &[u8]) -> Option<Vec<(&[u8], Range<usize>)>> {
    let members = ArchiveFile::parse(archive).ok()?.members().map(|member| {
        let member = member.ok()?;
        let (start, length) = (member.file_range().0 as usize, member.data(archive).ok()?.len());
        Some((member.name(), start..start + length))
    });
    members.collect()
}

/// Where the members of an rlib came from that rustc has not compiled.
pub enum Origins {
    /// Each equals exactly one member of the libraries.
    Certain(Vec<Bundled>),
    /// One equals several.
    Ambiguous,
}

/// Of the rlib that `call` has just made. `None` if a member is from no library that the key knows, as
/// when a wrapper adds a folder.
pub fn find_origins(call: &Call) -> Option<Origins> {
    let Some(rlib) = rlib_of(call) else { return Some(Origins::Certain(Vec::new())) };
    let rlib = fs::read(rlib).ok()?;
    let is_compiled = |name: &[u8]| {
        is_metadata(name) || name.starts_with(call.stem.as_bytes()) && name.ends_with(b".rcgu.o")
    };
    let mut copies = members(&rlib)?;
    copies.retain(|(name, _)| !is_compiled(name));
    if copies.is_empty() {
        return Some(Origins::Certain(Vec::new()));
    }
    let (libraries, mut origins) = (candidates(call), BTreeMap::<_, Vec<_>>::new());
    for library in &libraries {
        let bytes = read_if_library(library).ok()?;
        for (position, (name, place)) in members(&bytes).into_iter().flatten().enumerate() {
            let origin = (library, position);
            origins.entry(digests::of((name, &bytes[place]))).or_default().push(origin);
        }
    }
    let (mut bundled, mut is_certain) = (Vec::new(), true);
    for (name, place) in copies {
        let equals = origins.get(&digests::of((name, &rlib[place.clone()])))?;
        let (library, position) = equals[0];
        bundled.push(Bundled { place, library: call.portable(library.to_str()?), position });
        is_certain &= equals.len() == 1;
    }
    Some(if is_certain { Origins::Certain(bundled) } else { Origins::Ambiguous })
}

fn rlib_of(call: &Call) -> Option<&PathBuf> {
    call.outputs.last().filter(|file| file.extension().is_some_and(|it| it == "rlib"))
}

/// Gives the rlib that has been restored the members that the libraries have now.
pub fn bundle_again(call: &Call, bundled: &[Bundled]) -> io::Result<()> {
    let Some(path) = rlib_of(call).filter(|_| !bundled.is_empty()) else { return Ok(()) };
    let unfit = || io::Error::other("a native library does not fit into the stored rlib");
    let (rlib, mut changes) = (fs::read(path)?, Vec::new());
    for copies in bundled.chunk_by(|a, b| a.library == b.library) {
        let library = fs::read(call.local(&copies[0].library))?;
        let members = members(&library).ok_or_else(unfit)?;
        for Bundled { place, position, .. } in copies {
            let bytes = &library[members.get(*position).ok_or_else(unfit)?.1.clone()];
            if rlib.get(place.clone()).ok_or_else(unfit)? != bytes {
                changes.push((place.clone(), bytes.to_vec()));
            }
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let changed = replace_members(&rlib, &changes).ok_or_else(unfit)?;
    // It may be a hard link into the store.
    fs::remove_file(path)?;
    fs::write(path, changed)
}

/// `changes` are in the archive's order. In GNU's format each member is padded to an even length, and
/// the index is a first member `/`: a count, and then the offset of each symbol's member, in big-endian.
fn replace_members(archive: &[u8], changes: &[(Range<usize>, Vec<u8>)]) -> Option<Vec<u8>> {
    (ArchiveFile::parse(archive).ok()?.kind() == ArchiveKind::Gnu).then_some(())?;
    // Where each stretch that is copied starts, in the old archive and in the new.
    let (mut result, mut stretches) = (Vec::with_capacity(archive.len()), vec![(0, 0)]);
    for (place, bytes) in changes {
        result.extend_from_slice(archive.get(stretches.last()?.0..place.start)?);
        let header = result.len().checked_sub(HEADER)?;
        result[header..][SIZE].copy_from_slice(format!("{:<10}", bytes.len()).as_bytes());
        result.extend_from_slice(bytes);
        result.resize(result.len().next_multiple_of(2), b'\n');
        stretches.push((place.end.next_multiple_of(2), result.len()));
    }
    result.extend_from_slice(archive.get(stretches.last()?.0..)?);

    if result[MAGIC.len()..].starts_with(b"/ ") {
        let (count, offsets) =
            result[MAGIC.len() + HEADER..].as_chunks_mut().0.split_first_mut()?;
        for offset in offsets.get_mut(..u32::from_be_bytes(*count) as usize)? {
            let old = u32::from_be_bytes(*offset) as usize;
            let (from, to) = stretches[stretches.partition_point(|it| it.0 <= old) - 1];
            *offset = u32::try_from(old - from + to).ok()?.to_be_bytes();
        }
    }
    Some(result)
}
