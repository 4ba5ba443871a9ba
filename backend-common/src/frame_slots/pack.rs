//! Packs slots into areas, the largest first, and orders the areas by how much they are used.

use std::cmp::Reverse;

use super::SlotLayout;
use crate::spans::{Point, Span, SpanSet, clip};

/// How many areas a slot tries before it opens a new one.
const MAX_PROBES: usize = 64;
/// In an area of more slots than this, no gap is looked for.
const MAX_NEIGHBOURS: usize = 32;

pub const ALWAYS: Span = Span { start: 0, end: Point::MAX };

/// A slot that wants memory.
pub struct Request {
    pub size: u64,
    pub align: u64,
    /// How often its address is used. `None` if never.
    pub heat: Option<f32>,
    pub spans: Vec<Span>,
    /// The points at which it may come into use.
    pub begins: Vec<Span>,
}

impl Request {
    fn begins_during(&self, other: &Request) -> bool {
        self.begins.iter().any(|&begin| clip(&other.spans, begin).next().is_some())
    }
}

/// Memory for slots that take turns. It is as large as the first, which is the largest.
#[derive(Default)]
struct SharedArea {
    size: u64,
    align: u64,
    heat: f32,
    taken: SpanSet,
    begins: SpanSet,
    /// Each with its offset in the area, by which they are sorted.
    slots: Vec<(u64, usize)>,
}

impl SharedArea {
    fn is_free_for(&self, request: &Request) -> bool {
        !self.taken.overlaps(request.begins.iter().copied())
            && !self.begins.overlaps(request.spans.iter().copied())
    }

    /// The lowest offset that is clear of the slots which are in use together with this one.
    fn gap_for(&self, request: &Request, requests: &[Request]) -> Option<u64> {
        (self.slots.len() <= MAX_NEIGHBOURS).then_some(())?;
        let mut offset = 0;
        for (start, other) in self.slots.iter().map(|&(start, slot)| (start, &requests[slot])) {
            if start < offset + request.size
                && (request.begins_during(other) || other.begins_during(request))
            {
                offset = offset.max((start + other.size).next_multiple_of(request.align));
            }
        }
        (offset + request.size <= self.size).then_some(offset)
    }
}

/// With `fills_gaps`, slots that are in use together may lie side by side in a larger one's place.
pub fn pack(requests: &[Request], fills_gaps: bool) -> SlotLayout {
    let mut order: Vec<usize> =
        (0..requests.len()).filter(|&i| requests[i].heat.is_some()).collect();
    order.sort_by_key(|&slot| (Reverse(requests[slot].size), requests[slot].spans[0].start));
    let (mut shared, mut private) = (Vec::<SharedArea>::new(), Vec::new());
    for slot in order {
        let request = &requests[slot];
        let areas = if request.spans == [ALWAYS] { &mut private } else { &mut shared };
        // The latest areas are the closest in size.
        let mut probes =
            (0..areas.len()).rev().take(if request.spans == [ALWAYS] { 0 } else { MAX_PROBES });
        let place = probes.find_map(|index| match areas[index].is_free_for(request) {
            true => Some((index, 0)),
            false if fills_gaps => Some((index, areas[index].gap_for(request, requests)?)),
            false => None,
        });
        let (index, offset) = place.unwrap_or_else(|| {
            areas.push(SharedArea { size: request.size, ..SharedArea::default() });
            (areas.len() - 1, 0)
        });
        let area = &mut areas[index];
        area.align = area.align.max(request.align);
        area.heat += request.heat.unwrap_or(0.0);
        request.spans.iter().for_each(|&span| area.taken.cover(span));
        request.begins.iter().for_each(|&begin| area.begins.cover(begin));
        area.slots.insert(area.slots.partition_point(|it| it.0 <= offset), (offset, slot));
    }

    shared.append(&mut private);
    let density = |area: &SharedArea| area.heat / area.size.max(1) as f32;
    shared.sort_by(|a, b| density(b).total_cmp(&density(a)));
    let offsets = vec![0; requests.len()];
    let mut layout = SlotLayout { size: 0, align: 1, offsets, releases: Vec::new() };
    for area in shared {
        let offset = layout.size.next_multiple_of(area.align);
        area.slots.iter().for_each(|&(within, slot)| layout.offsets[slot] = offset + within);
        layout.size = offset + area.size;
        layout.align = layout.align.max(area.align);
    }
    layout.size = layout.size.next_multiple_of(layout.align);
    layout
}
