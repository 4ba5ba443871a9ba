//! Merges equal strings and constants.
//!
//! Sections that may share are cut into pieces and hashed. The hash assigns each piece to a shard,
//! and each shard keeps the first of its equal pieces, so that shards run in parallel and the
//! result does not depend on timing. The shards together become one new section.
//! Garbage collection goes on here: of a loaded section, only the pieces in use are kept.

use super::garbage;
use crate::format::Format;
use crate::graph::LinkGraph;
use crate::hashed::Hashed;
use crate::input::{InputObject, InputSection, InputSymbol, SectionRef, State, SymbolRef};
use crate::script::PatternId;
use crate::section_flags::SectionFlags;
use crate::{Error, Result, SymbolKind};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;

/// Where the pieces of a merged section went.
pub struct Merged {
    pub from: SectionRef,
    pub into: SectionRef,
    translation: Translation,
}

struct Translation {
    /// Each piece's offset in the input and in the output.
    pieces: Vec<(u32, u32)>,
    /// For each stretch of the input, the piece in which it begins. Debug sections ask millions of
    /// times, and bisection would miss the cache at each step.
    stretches: Vec<u32>,
}

const STRETCH: usize = 64;

impl Merged {
    /// Where a symbol of the section, plus an addend, lies in the new one.
    #[inline]
    pub fn offset_of(&self, symbol: &InputSymbol<'_>, addend: i64) -> u64 {
        let (within, distance) = piece_and_distance(symbol, addend);
        self.translate(within).wrapping_add_signed(distance)
    }

    #[inline]
    fn translate(&self, offset: u64) -> u64 {
        let Translation { pieces, stretches } = &self.translation;
        let stretch = stretches.get(offset as usize / STRETCH);
        let mut index = stretch.map_or(pieces.len() - 1, |&index| index as usize);
        while pieces.get(index + 1).is_some_and(|&(from, _)| u64::from(from) <= offset) {
            index += 1;
        }
        let (from, to) = pieces[index];
        (offset - u64::from(from)).wrapping_add(to.into())
    }
}

/// After a section symbol the addend picks the piece; after any other it is a distance from that
/// symbol's piece.
#[inline]
fn piece_and_distance(symbol: &InputSymbol<'_>, addend: i64) -> (u64, i64) {
    match symbol.kind {
        SymbolKind::Section => (symbol.value.wrapping_add_signed(addend), 0),
        _ => (symbol.value, addend),
    }
}

/// The places in mergeable sections that the image refers to, in order.
fn places_in_use(graph: &LinkGraph<'_, impl Format>) -> Vec<(SectionRef, u64)> {
    let place = |symbol: SymbolRef, addend| {
        let at = graph
            .section_of(symbol)
            .filter(|&at| graph.section(at).flags.intersects(SectionFlags::MERGEABLE))?;
        Some((at, piece_and_distance(graph.symbol(symbol), addend).0))
    };
    // A program of finished modules has millions of relocations, and few of them lead to such a place.
    let leads_there = |(contents, object): (&InputObject, u32)| -> Vec<_> {
        let is_mergeable =
            |index| graph.target(object, index).is_some_and(|it| place(it, 0).is_some());
        (0..contents.symbols.len() as u32).map(is_mergeable).collect()
    };
    let objects = graph.objects.par_iter().zip(0..graph.objects.len() as u32);
    let leads_there: Vec<_> = objects.map(leads_there).collect();
    let loaded = graph.live.par_iter().filter(|&&at| graph.section(at).flags.is_loaded());
    let named = loaded.flat_map_iter(|&at| {
        let leads_there = &leads_there[at.object as usize];
        let relocations = graph.section(at).relocations.iter();
        let relocations =
            relocations.filter(|it| leads_there.get(it.symbol as usize) == Some(&true));
        relocations.filter_map(move |it| place(graph.target(at.object, it.symbol)?, it.addend))
    });
    let mut places: Vec<_> = named.collect();
    let exports = graph.exports.iter().map(|export| &export.symbol);
    places.extend(exports.chain(&graph.roots).filter_map(|&symbol| place(symbol, 0)));
    places.sort_unstable();
    places
}

/// Sections merge if they agree in these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    pattern: Option<PatternId>,
    name: &'a [u8],
    flags: SectionFlags,
    entry_size: u32,
    align: u64,
}

pub fn merge_sections(graph: &mut LinkGraph<'_, impl Format>) -> Result<Vec<Merged>> {
    let mut groups: BTreeMap<Group<'_>, Vec<SectionRef>> = BTreeMap::new();
    let (mergeable, rest): (Vec<_>, _) =
        graph.live.par_iter().partition(|&&at| is_mergeable(graph.section(at)));
    graph.live = rest;
    for at in mergeable {
        let section = graph.section(at);
        let flags = section.flags
            & (SectionFlags::LOADED | SectionFlags::MERGEABLE | SectionFlags::STRINGS);
        let (entry_size, align) = (section.entry_size, section.align);
        let (pattern, name) = (section.pattern, section.output_name());
        let group = Group { pattern, name, flags, entry_size, align };
        groups.entry(group).or_default().push(at);
    }
    let groups: Vec<_> = groups.into_iter().collect();
    let used = places_in_use(graph);
    let results: Vec<_> =
        groups.par_iter().map(|(group, members)| merge(graph, group, members, &used)).collect();

    let mut merged = Vec::new();
    for ((group, members), result) in groups.into_iter().zip(results) {
        let Contents { bytes, translations } = result?;
        let section = InputSection::with_bytes(group.name, group.flags, group.align, bytes);
        let section = InputSection { entry_size: group.entry_size, ..section };
        let into = graph.add_section_at(section, group.pattern);
        for (at, translation) in members.into_iter().zip(translations) {
            let section = &mut graph.objects[at.object as usize].sections[at.index as usize];
            section.state = State::Merged;
            merged.push(Merged { from: at, into, translation });
        }
    }
    Ok(merged)
}

fn is_mergeable(section: &InputSection<'_>) -> bool {
    /// Every piece is aligned like its section, so more would waste what merging saves.
    const MOST_ALIGNMENT: u64 = 64;
    section.flags.intersects(SectionFlags::MERGEABLE)
        && !section
            .flags
            .intersects(SectionFlags::WRITABLE | SectionFlags::CODE | SectionFlags::THREAD_LOCAL)
        && section.entry_size != 0
        && section.align <= MOST_ALIGNMENT
        && section.relocations.is_empty()
        && (1..1 << 32).contains(&(section.data.len() as u64))
}

struct Contents {
    bytes: Vec<u8>,
    /// For each member.
    translations: Vec<Translation>,
}

#[derive(Default)]
struct Shard<'d> {
    /// The distinct pieces, and their size when each is padded.
    kept: Vec<&'d [u8]>,
    size: usize,
    /// Where each of the shard's pieces went, in their order.
    offsets: Vec<u32>,
}

fn merge(
    graph: &LinkGraph<'_, impl Format>,
    group: &Group<'_>,
    members: &[SectionRef],
    used: &[(SectionRef, u64)],
) -> Result<Contents> {
    const PIECES_PER_SHARD: usize = 1 << 12;
    const MOST_SHARDS: usize = 16;

    let cut: Vec<_> = members
        .par_iter()
        .map(|&at| {
            let (section, used) =
                (graph.section(at), &used[used.partition_point(|it| it.0 < at)..]);
            let used = &used[..used.partition_point(|it| it.0 == at)];
            let mut pieces = cut(section);
            if graph.options.collect_garbage && !garbage::is_kept_whole(graph, section) {
                drop_unused(&mut pieces, used.iter().map(|it| it.1));
            }
            pieces
        })
        .collect();
    let count: usize = cut.iter().map(Vec::len).sum();
    let shard_count = (count / PIECES_PER_SHARD).next_power_of_two().min(MOST_SHARDS);
    let shard_of = |piece: &Hashed<'_>| (piece.hash >> 24) as usize & (shard_count - 1);
    let mut shares = vec![Vec::new(); shard_count];
    let kept = cut.iter().flatten().filter(|piece| piece.is_used);
    kept.for_each(|piece| shares[shard_of(&piece.text)].push(piece.text));
    let align = group.align as usize;
    let shards: Vec<_> = shares.into_par_iter().map(|share| Shard::new(share, align)).collect();

    let size = shards.iter().map(|shard| shard.size).sum();
    if u32::try_from(size).is_err() {
        let name = String::from_utf8_lossy(group.name);
        return Err(Error::new(format!("`{name}` exceeds 4 GiB")).help("lower the `debug` level"));
    }
    let copy = || {
        let mut bytes = Vec::with_capacity(size);
        for piece in shards.iter().flat_map(|shard| &shard.kept) {
            bytes.extend_from_slice(piece);
            bytes.resize(bytes.len().next_multiple_of(align), 0);
        }
        bytes
    };
    let translate = || {
        let (mut cursors, mut base) = (Vec::new(), 0);
        for shard in &shards {
            cursors.push((base, shard.offsets.iter()));
            base += shard.size as u32;
        }
        let mut destination = |piece: &Hashed<'_>| {
            let (base, offsets) = &mut cursors[shard_of(piece)];
            *base + offsets.next().expect("the shard saw every piece")
        };
        cut.iter().map(|pieces| Translation::new(pieces, &mut destination)).collect()
    };
    let (bytes, translations) = rayon::join(copy, translate);
    Ok(Contents { bytes, translations })
}

impl<'d> Shard<'d> {
    fn new(pieces: Vec<Hashed<'d>>, align: usize) -> Self {
        let mut shard = Self { offsets: Vec::with_capacity(pieces.len()), ..Self::default() };
        let mut known = FxHashMap::with_capacity_and_hasher(pieces.len() / 2, FxBuildHasher);
        for piece in pieces {
            shard.offsets.push(*known.entry(piece).or_insert_with(|| {
                let offset = shard.size as u32;
                shard.size += piece.bytes.len().next_multiple_of(align);
                shard.kept.push(piece.bytes);
                offset
            }));
        }
        shard
    }
}

impl Translation {
    /// Only debug information names an unused piece, and is led to the section's start.
    fn new(cut: &[Piece<'_>], mut destination: impl FnMut(&Hashed<'_>) -> u32) -> Self {
        let (mut pieces, mut stretches) = (Vec::with_capacity(cut.len()), Vec::new());
        let mut end = 0;
        for (piece, index) in cut.iter().zip(0..) {
            pieces.push((end as u32, if piece.is_used { destination(&piece.text) } else { 0 }));
            end += piece.text.bytes.len();
            stretches.resize(end.div_ceil(STRETCH), index);
        }
        Self { pieces, stretches }
    }
}

struct Piece<'d> {
    text: Hashed<'d>,
    is_used: bool,
}

/// `used` are offsets in the section, in order. One past its end counts for the last piece.
fn drop_unused(pieces: &mut [Piece<'_>], used: impl Iterator<Item = u64>) {
    let (mut used, mut end) = (used.peekable(), 0);
    for piece in pieces.iter_mut() {
        end += piece.text.bytes.len() as u64;
        piece.is_used = std::iter::from_fn(|| used.next_if(|&offset| offset < end)).count() > 0;
    }
    if let Some(last) = pieces.last_mut() {
        last.is_used |= used.next().is_some();
    }
}

fn cut<'d>(section: &'d InputSection<'_>) -> Vec<Piece<'d>> {
    let unit = section.entry_size as usize;
    let mut pieces = Vec::new();
    let mut rest: &[u8] = &section.data;
    while !rest.is_empty() {
        let length = if !section.flags.intersects(SectionFlags::STRINGS) {
            Some(unit)
        } else if unit == 1 {
            memchr::memchr(0, rest).map(|end| end + 1)
        } else {
            let end = rest.chunks(unit).position(|c| c.iter().all(|&byte| byte == 0));
            end.map(|units| (units + 1) * unit)
        };
        let (bytes, after) = rest.split_at(length.unwrap_or(usize::MAX).min(rest.len()));
        pieces.push(Piece { text: Hashed::new(bytes), is_used: true });
        rest = after;
    }
    pieces
}
