//! Decides which slots are split, and into which parts.
//!
//! Loads and stores give the first parts: overlapping ones share a word or a vector. Copies between
//! slots hand those shapes on, so that a value keeps its form as it is moved. What only copies touch
//! is cut into integers if it is short, and otherwise stays in memory.

use super::as_slot_address;
use crate::ir::*;
use smallvec::SmallVec;

/// The longest run of merely copied bytes that is kept in registers.
const MAX_COPIED_RUN: u64 = 32;
/// Each copy of a slot costs one move for each part, so their product is bounded.
const MAX_MOVES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn new(start: u64, size: u64) -> Span {
        Span { start, end: start.saturating_add(size) }
    }

    pub fn size(self) -> u64 {
        self.end - self.start
    }

    pub fn intersect(self, other: Span) -> Option<Span> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Span { start, end })
    }

    /// Covers the span with integers of at most a word, each aligned to its size from `origin`.
    pub fn integers(self, origin: u64, word: Type) -> impl Iterator<Item = (u64, Type)> {
        let mut at = self.start;
        std::iter::from_fn(move || {
            let fitting = 1 << (self.end - at).checked_ilog2()?;
            let size = Align::new(word.bytes().into()).at_offset(at - origin).bytes().min(fitting);
            at += size;
            Some((at - size, Type::int(8 * size as u32)?))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Value(Type),
    Memory,
    Unread,
}

pub type Parts = Vec<(Span, Storage)>;

#[derive(Clone, Default)]
struct Uses {
    is_whole: bool,
    accesses: SmallVec<[(Span, Type); 4]>,
    /// What copies and fills touch, with whether they read it.
    bulk: SmallVec<[(Span, bool); 2]>,
}

/// A copy from one slot to another.
struct Link {
    ends: [(SlotId, u64); 2],
    size: u64,
}

/// The parts of each slot that is split, or `None` if no slot is.
pub fn plan(g: &Graph) -> Option<Vec<Option<Parts>>> {
    if g.slots().is_empty() {
        return None;
    }
    let (mut uses, links) = find_uses(g);
    let word = g.function.word;
    let mut plans: Vec<Option<Parts>> = uses
        .iter_mut()
        .map(|uses| (!uses.is_whole).then(|| accessed_parts(&mut uses.accesses, word)))
        .collect();
    share_shapes(&mut plans, &links);
    for ((plan, uses), slot) in plans.iter_mut().zip(&mut uses).zip(g.slots()) {
        let Some(parts) = plan else { continue };
        add_copied_parts(parts, &mut uses.bulk, word);
        let is_unchanged = parts[..] == [(Span::new(0, slot.size), Storage::Memory)];
        if is_unchanged || parts.len() > 8 && parts.len() * uses.bulk.len() > MAX_MOVES {
            *plan = None;
        }
    }
    super::spread::limit(g, &mut plans);
    plans.iter().any(Option::is_some).then_some(plans)
}

fn find_uses(g: &Graph) -> (Vec<Uses>, Vec<Link>) {
    let mut uses = vec![Uses::default(); g.slots().len()];
    let mut links = Vec::new();
    let mut is_address: Scratch<bool> = smallvec::smallvec![false; g.node_count()];
    let is_address = &mut is_address[..];
    for n in g.nodes().filter(|&n| matches!(g.op(n), Op::Slot(_) | Op::Offset)) {
        is_address[n.index()] = as_slot_address(g, n).is_some();
    }
    for (n, position) in g.uses_of(|n| is_address[n.index()]) {
        let (op, inputs, input) = (g.op(n), g.inputs(n), g.input(n, position));
        let (slot, offset) = as_slot_address(g, input).expect("it is marked");
        let uses = &mut uses[slot.index()];
        let inside = |size: u64| {
            Some(Span::new(offset, size)).filter(|span| span.end <= g.slots()[slot.index()].size)
        };
        let mut access =
            |ty: Type| inside(ty.bytes().into()).map(|span| uses.accesses.push((span, ty)));
        let understood = match (op, position) {
            (Op::Offset, 0) if input == g.split_address(input).0 => g.as_const(inputs[1]).map(drop),
            (Op::Load(_), 1) => access(g.ty(n)),
            (Op::Store(_), 1) => access(g.ty(inputs[2])),
            (Op::Copy(_), 1 | 2) | (Op::Fill(_), 1) => {
                g.as_const(inputs[3]).and_then(inside).map(|span| {
                    uses.bulk.push((span, position == 2));
                    if let (2, Some(to)) = (position, as_slot_address(g, inputs[1])) {
                        links.push(Link { ends: [(slot, offset), to], size: span.size() });
                    }
                })
            }
            _ => None,
        };
        uses.is_whole |= understood.is_none();
    }
    (uses, links)
}

fn accessed_parts(accesses: &mut [(Span, Type)], word: Type) -> Parts {
    accesses.sort_unstable_by_key(|&(span, ty)| (span, ty.kind() as u8, ty.lanes()));
    let mut parts = Parts::new();
    for (span, cluster) in clusters(accesses) {
        let covering = || cluster.iter().filter(|access| access.0 == span).map(|access| access.1);
        let vector = covering().find(|ty| {
            ty.is_vector() && ty.bytes().is_power_of_two() && ty.lane_bits() <= word.bits()
        });
        if let Some(vector) = vector.filter(|_| {
            span.size() > word.bytes().into() || cluster.iter().all(|access| access.1.is_vector())
        }) {
            parts.push((span, Storage::Value(vector)));
        } else if span.size() <= word.bytes().into() {
            add_word_parts(&mut parts, span, cluster);
        } else {
            let size = u64::from(word.bytes());
            let mut clipped = Vec::new();
            for &(access, ty) in cluster {
                let words = (access.start / size..access.end.div_ceil(size))
                    .map(|number| Span::new(number * size, size));
                clipped.extend(words.filter_map(|word| Some((word.intersect(access)?, ty))));
            }
            clipped.sort_by_key(|access| access.0);
            clusters(&clipped)
                .for_each(|(span, cluster)| add_word_parts(&mut parts, span, cluster));
        }
    }
    parts
}

/// Groups sorted accesses that overlap, directly or through others.
fn clusters(mut rest: &[(Span, Type)]) -> impl Iterator<Item = (Span, &[(Span, Type)])> {
    std::iter::from_fn(move || {
        let mut span = rest.first()?.0;
        let mut count = 1;
        while let Some((next, _)) = rest.get(count).filter(|next| next.0.start < span.end) {
            span.end = span.end.max(next.end);
            count += 1;
        }
        Some((span, rest.split_off(..count)?))
    })
}

/// Overlapping accesses within a word share one integer, unless they are fields that are now and
/// then moved together.
fn add_word_parts(parts: &mut Parts, span: Span, cluster: &[(Span, Type)]) {
    let type_of = |span: Span| {
        let mut types = cluster.iter().filter(|access| access.0 == span).map(|access| access.1);
        let float = types.clone().find(|ty| ty.is_float() && span.size() == ty.bytes().into());
        let mostly_float =
            2 * types.clone().filter(|ty| ty.is_float()).count() >= types.by_ref().count();
        let integer =
            Type::int(8 * span.size().next_power_of_two() as u32).expect("at most a word");
        float.filter(|_| mostly_float).unwrap_or(integer)
    };
    let mut fields: SmallVec<[Span; 4]> =
        cluster.iter().map(|access| access.0).filter(|&field| field != span).collect();
    let is_mostly_fields = 2 * fields.len() > cluster.len()
        || cluster.iter().any(|access| access.0 != span && access.1.is_float());
    fields.dedup();
    let tiled_to =
        fields.iter().try_fold(span.start, |end, field| (field.start == end).then_some(field.end));
    if !is_mostly_fields || tiled_to != Some(span.end) {
        fields = smallvec::smallvec![span];
    }
    parts.extend(fields.into_iter().map(|field| (field, Storage::Value(type_of(field)))));
}

/// Gives each slot the parts of those it is copied to or from, where it has none of its own.
fn share_shapes(plans: &mut [Option<Parts>], links: &[Link]) {
    for _ in 0..3 {
        let mut changed = false;
        for link in links.iter().chain(links.iter().rev()) {
            for [(from, start), (to, base)] in [link.ends, [link.ends[1], link.ends[0]]] {
                let Ok([Some(known), Some(parts)]) =
                    plans.get_disjoint_mut([from.index(), to.index()])
                else {
                    continue;
                };
                let first = known.partition_point(|part| part.0.start < start);
                for &(span, storage) in
                    known[first..].iter().take_while(|part| part.0.end <= start + link.size)
                {
                    let span = Span::new(span.start - start + base, span.size());
                    let place = parts.partition_point(|part| part.0.end <= span.start);
                    if parts.get(place).is_none_or(|next| next.0.start >= span.end) {
                        parts.insert(place, (span, storage));
                        changed = true;
                    }
                }
            }
        }
        if !changed {
            break;
        }
    }
}

/// Covers the bytes that only copies and fills touch.
fn add_copied_parts(parts: &mut Parts, bulk: &mut [(Span, bool)], word: Type) {
    if bulk.is_empty() {
        return;
    }
    bulk.sort_unstable();
    let merged = |only_reads: bool| {
        let mut runs = SmallVec::<[Span; 4]>::new();
        for &(span, _) in bulk.iter().filter(|&&(_, reads)| reads || !only_reads) {
            match runs.last_mut() {
                Some(last) if span.start < last.end => last.end = last.end.max(span.end),
                _ => runs.push(span),
            }
        }
        runs
    };
    let (touched, read) = (merged(false), merged(true));
    let mut edges: SmallVec<[u64; 8]> =
        bulk.iter().flat_map(|(span, _)| [span.start, span.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut gaps = SmallVec::<[Span; 4]>::new();
    for run in touched {
        let mut start = run.start;
        let first = parts.partition_point(|part| part.0.end <= run.start);
        for (part, _) in parts[first..].iter().take_while(|part| part.0.start < run.end) {
            gaps.extend(run.intersect(Span { start, end: part.start }));
            start = part.end;
        }
        gaps.extend(run.intersect(Span { start, end: run.end }));
    }
    for gap in gaps {
        let next_read = read.get(read.partition_point(|span| span.end <= gap.start));
        if next_read.is_none_or(|span| span.start >= gap.end) {
            parts.push((gap, Storage::Unread));
        } else if gap.size() > MAX_COPIED_RUN {
            parts.push((gap, Storage::Memory));
        } else {
            let inner = edges[edges.partition_point(|&edge| edge <= gap.start)..]
                .iter()
                .take_while(|&&edge| edge < gap.end);
            let mut start = gap.start;
            for &end in inner.chain([&gap.end]) {
                let integers = Span { start, end }.integers(0, word);
                parts.extend(
                    integers.map(|(at, ty)| (Span::new(at, ty.bytes().into()), Storage::Value(ty))),
                );
                start = end;
            }
        }
    }
    parts.sort_unstable_by_key(|part| part.0);
}
