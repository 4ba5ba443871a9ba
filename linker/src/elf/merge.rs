//! Merges equal strings and constants (`SHF_MERGE`).
//!
//! Sections that may share are cut into pieces and hashed. The hash assigns each piece to a shard,
//! and each shard keeps the first of its equal pieces, so that shards run in parallel and the
//! result does not depend on timing. The shards together become one new section.

use super::sections::output_name;
use crate::input::{InputSection, SectionRef, State};
use crate::program::Program;
use crate::{Error, Result};
use object::elf;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::xxh3_64;

/// Where the pieces of a merged section went.
pub struct Merged {
    pub into: SectionRef,
    /// Each piece's offset in the input and in `into`.
    pieces: Vec<(u32, u32)>,
}

impl Merged {
    #[inline]
    pub fn translate(&self, offset: u64) -> u64 {
        let after = self.pieces.partition_point(|&(from, _)| u64::from(from) <= offset);
        let (from, to) = self.pieces[after - 1];
        (offset - u64::from(from)).wrapping_add(to.into())
    }
}

/// Sections merge if they agree in these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    name: &'a [u8],
    flags: u32,
    entry_size: u32,
    align: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Piece<'d> {
    hash: u64,
    bytes: &'d [u8],
}

impl Hash for Piece<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

pub fn merge_sections(program: &mut Program<'_>) -> Result<Vec<Merged>> {
    let mut groups: BTreeMap<Group<'_>, Vec<SectionRef>> = BTreeMap::new();
    for at in program.live_sections() {
        let section = program.section(at);
        if is_mergeable(section) {
            let flags = section.flags & (elf::SHF_ALLOC | elf::SHF_MERGE | elf::SHF_STRINGS);
            let (entry_size, align) = (section.entry_size, section.align);
            let group = Group { name: output_name(section), flags, entry_size, align };
            groups.entry(group).or_default().push(at);
        }
    }
    let groups: Vec<_> = groups.into_iter().collect();
    let results: Vec<_> =
        groups.par_iter().map(|(group, members)| merge(program, group, members)).collect();

    let mut merged = Vec::new();
    for ((group, members), result) in groups.into_iter().zip(results) {
        let Contents { bytes, translations } = result?;
        let section = InputSection::with_bytes(group.name, group.flags, group.align, bytes);
        let into = program.add_section(InputSection { entry_size: group.entry_size, ..section });
        for (at, pieces) in members.into_iter().zip(translations) {
            let section = &mut program.objects[at.object as usize].sections[at.index as usize];
            section.state = State::Merged(merged.len() as u32);
            merged.push(Merged { into, pieces });
        }
    }
    Ok(merged)
}

fn is_mergeable(section: &InputSection<'_>) -> bool {
    /// Every piece is aligned like its section, so more would waste what merging saves.
    const MOST_ALIGNMENT: u64 = 64;
    section.has(elf::SHF_MERGE)
        && !section.has(elf::SHF_WRITE | elf::SHF_EXECINSTR | elf::SHF_TLS)
        && section.entry_size != 0
        && section.align <= MOST_ALIGNMENT
        && section.relocations.is_empty()
        && (1..1 << 32).contains(&(section.data.len() as u64))
}

struct Contents {
    bytes: Vec<u8>,
    /// [`Merged::pieces`] for each member.
    translations: Vec<Vec<(u32, u32)>>,
}

#[derive(Default)]
struct Shard {
    bytes: Vec<u8>,
    /// Where each of the shard's pieces went, in their order.
    offsets: Vec<u32>,
}

fn merge(program: &Program<'_>, group: &Group<'_>, members: &[SectionRef]) -> Result<Contents> {
    const PIECES_PER_SHARD: usize = 1 << 12;
    const MOST_SHARDS: usize = 8;

    let cut: Vec<Vec<Piece<'_>>> = members.par_iter().map(|&at| cut(program.section(at))).collect();
    let count: usize = cut.iter().map(Vec::len).sum();
    let shard_count = (count / PIECES_PER_SHARD).next_power_of_two().min(MOST_SHARDS);
    let shard_of = |piece: &Piece<'_>| (piece.hash >> 32) as usize & (shard_count - 1);
    let align = |bytes: &mut Vec<u8>| {
        bytes.resize(bytes.len().next_multiple_of(group.align as usize), 0);
        bytes.len() as u32
    };

    let fill = |index| {
        let mut shard = Shard::default();
        let mut known = FxHashMap::with_capacity_and_hasher(count / shard_count / 2, FxBuildHasher);
        for piece in cut.iter().flatten().filter(|piece| shard_of(piece) == index) {
            shard.offsets.push(*known.entry(piece).or_insert_with(|| {
                let offset = align(&mut shard.bytes);
                shard.bytes.extend_from_slice(piece.bytes);
                offset
            }));
        }
        shard
    };
    let shards: Vec<Shard> = (0..shard_count).into_par_iter().map(fill).collect();

    let mut bytes = Vec::with_capacity(shards.iter().map(|shard| shard.bytes.len() + 64).sum());
    let mut cursors = Vec::new();
    for shard in &shards {
        cursors.push((align(&mut bytes), shard.offsets.iter()));
        bytes.extend_from_slice(&shard.bytes);
    }
    if u32::try_from(bytes.len()).is_err() {
        let name = String::from_utf8_lossy(group.name);
        return Err(Error::new(format!("`{name}` exceeds 4 GiB")).help("lower the `debug` level"));
    }
    let translate = |pieces: &Vec<Piece<'_>>| {
        let mut next = 0;
        let place = |piece: &Piece<'_>| {
            let (base, offsets) = &mut cursors[shard_of(piece)];
            let from = next;
            next += piece.bytes.len() as u32;
            (from, *base + offsets.next().expect("the shard saw every piece"))
        };
        pieces.iter().map(place).collect()
    };
    Ok(Contents { bytes, translations: cut.iter().map(translate).collect() })
}

fn cut<'d>(section: &'d InputSection<'_>) -> Vec<Piece<'d>> {
    let unit = section.entry_size as usize;
    let mut pieces = Vec::new();
    let mut rest: &[u8] = &section.data;
    while !rest.is_empty() {
        let length = if !section.has(elf::SHF_STRINGS) {
            Some(unit)
        } else if unit == 1 {
            CStr::from_bytes_until_nul(rest).ok().map(|string| string.count_bytes() + 1)
        } else {
            let end = rest.chunks(unit).position(|c| c.iter().all(|&byte| byte == 0));
            end.map(|units| (units + 1) * unit)
        };
        let (bytes, after) = rest.split_at(length.unwrap_or(usize::MAX).min(rest.len()));
        pieces.push(Piece { hash: xxh3_64(bytes), bytes });
        rest = after;
    }
    pieces
}
