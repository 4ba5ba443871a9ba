//! The spill area. Webs of one size that are never live together share a slot, and the
//! busiest slots come first, where short instructions reach them.

use super::webs::{WebId, Webs};
use crate::spans::SpanSet;

/// How many slots a web tries before it opens a new one.
const MAX_PROBES: usize = 24;
/// This many slots are within the reach of short instructions in any order.
const FEW_SLOTS: usize = 12;

#[derive(Default)]
pub struct SpillArea {
    pub size: u32,
    pub align: u32,
    offsets: Vec<u32>,
}

impl SpillArea {
    /// `uses` has the number of each web's uses.
    pub fn new(webs: &Webs, spilled: impl Iterator<Item = WebId>, uses: &[u32]) -> SpillArea {
        // The largest first, so that no padding is needed.
        let mut spilled: Vec<WebId> = spilled.collect();
        spilled.sort_by_key(|&web| (std::cmp::Reverse(webs[web].size), webs.spans(web)[0].start));
        let offsets = vec![0; if spilled.is_empty() { 0 } else { webs.webs.len() }];
        let mut area = SpillArea { size: 0, align: 1, offsets };
        for same_size in spilled.chunk_by(|&a, &b| webs[a].size == webs[b].size) {
            // Each with the uses of its webs, and where those are live.
            let mut slots: Vec<(u32, SpanSet)> = Vec::new();
            let mut cursor = 0;
            for &web in same_size {
                let spans = webs.spans(web).iter().copied();
                let mut probes =
                    (0..slots.len().min(MAX_PROBES)).map(|i| (cursor + i) % slots.len());
                let slot = probes.find(|&slot| !slots[slot].1.overlaps(spans.clone()));
                cursor = slot.unwrap_or(cursor + MAX_PROBES);
                let slot = slot.unwrap_or_else(|| {
                    slots.push((0, SpanSet::default()));
                    slots.len() - 1
                });
                slots[slot].1.extend(spans);
                slots[slot].0 += uses[web.index()];
                area.offsets[web.index()] = slot as u32;
            }
            let mut order: Vec<_> = (0..slots.len()).collect();
            if slots.len() > FEW_SLOTS {
                order.sort_by_key(|&slot| std::cmp::Reverse(slots[slot].0));
            }
            let mut offsets = vec![0; slots.len()];
            order.into_iter().for_each(|slot| offsets[slot] = area.add(webs[same_size[0]].size));
            for web in same_size {
                area.offsets[web.index()] = offsets[area.offsets[web.index()] as usize];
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
