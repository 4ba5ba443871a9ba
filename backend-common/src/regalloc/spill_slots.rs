//! The spill area. Webs of one size that are never live together share a slot.

use super::webs::{WebId, Webs};
use crate::spans::SpanSet;

/// How many slots a web tries before it opens a new one.
const MAX_PROBES: usize = 24;

#[derive(Default)]
pub struct SpillArea {
    pub size: u32,
    pub align: u32,
    offsets: Vec<u32>,
}

impl SpillArea {
    pub fn new(webs: &Webs, spilled: impl Iterator<Item = WebId>) -> SpillArea {
        // The largest first, so that no padding is needed.
        let mut spilled: Vec<WebId> = spilled.collect();
        spilled.sort_by_key(|&web| (std::cmp::Reverse(webs[web].size), webs.spans(web)[0].start));
        let offsets = vec![0; if spilled.is_empty() { 0 } else { webs.webs.len() }];
        let mut area = SpillArea { size: 0, align: 1, offsets };
        for same_size in spilled.chunk_by(|&a, &b| webs[a].size == webs[b].size) {
            let mut slots: Vec<(u32, SpanSet)> = Vec::new();
            let mut cursor = 0;
            for &web in same_size {
                let spans = webs.spans(web).iter().copied();
                let mut probes =
                    (0..slots.len().min(MAX_PROBES)).map(|i| (cursor + i) % slots.len());
                let slot = probes.find(|&slot| !slots[slot].1.overlaps(spans.clone()));
                cursor = slot.unwrap_or(cursor + MAX_PROBES);
                let slot = slot.unwrap_or_else(|| {
                    slots.push((area.add(webs[web].size), SpanSet::default()));
                    slots.len() - 1
                });
                slots[slot].1.extend(spans);
                area.offsets[web.index()] = slots[slot].0;
            }
        }
        area
    }

    /// Opens a slot, and returns its offset.
    pub fn add(&mut self, size: u8) -> u32 {
        let offset = self.size.next_multiple_of(size.into());
        self.size = offset + u32::from(size);
        self.align = self.align.max(size.into());
        offset
    }

    pub fn offset(&self, web: WebId) -> u32 {
        self.offsets[web.index()]
    }
}
