//! Bundles: the parts of webs that compete for registers.
//!
//! A bundle gets one register for all its spans, or is cut into smaller ones. Whatever part of a
//! web ends up in no assigned bundle is in the spill slot.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut, Range};

use super::function::indices;
use super::uses::Use;
use super::webs::WebId;
use crate::registers::PReg;
use crate::spans::{Span, clip};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BundleId(NonZeroU32);

/// What is tried next if a bundle finds no register. Pieces of a bundle are at the same stage only
/// if they are smaller, so allocation ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Cutting out the calls, if they are rare.
    AroundCalls,
    /// Giving each loop its own piece.
    AroundLoops,
    /// Waiting until all else is assigned, so that the interference is known.
    Defer,
    /// Taking the best region in which some register is free; this many have been taken.
    Region(u8),
    /// Within one block: taking runs of uses over which some register is free.
    Local,
    /// One instruction's operand, which must have a register.
    Minimal,
}

pub struct Bundle {
    pub web: WebId,
    pub stage: Stage,
    pub reg: Option<PReg>,
    /// The total cost of its uses.
    pub cost: f32,
    /// The number of points held, in which cold ones count for less.
    pub length: u32,
    /// Cost for each point held. A bundle may evict lighter ones.
    pub weight: f32,
    /// The total weight of the calls that it crosses, once that has mattered.
    pub call_weight: f32,
    pub times_evicted: u8,
    spans: Range<u32>,
    uses: Range<u32>,
}

#[derive(Default)]
pub struct Bundles {
    bundles: Vec<Bundle>,
    spans: Vec<Span>,
    uses: Vec<Use>,
}

impl Bundles {
    pub fn with_capacity(webs: usize, uses: usize) -> Bundles {
        Bundles {
            bundles: Vec::with_capacity(webs + webs / 4),
            spans: Vec::with_capacity(webs * 2),
            uses: Vec::with_capacity(uses + uses / 4),
        }
    }

    pub fn add(&mut self, web: WebId, stage: Stage, spans: &[Span], uses: &[Use]) -> BundleId {
        let (first_span, first_use) = (self.spans.len(), self.uses.len());
        self.spans.extend_from_slice(spans);
        self.uses.extend_from_slice(uses);
        self.finish(web, stage, first_span, first_use)
    }

    /// Adds the part of `parent` that lies within `windows`, unless it is empty.
    pub fn add_piece(
        &mut self,
        parent: BundleId,
        stage: Stage,
        windows: &[Span],
    ) -> Option<BundleId> {
        let (first_span, first_use) = (self.spans.len(), self.uses.len());
        let (spans, uses) = (indices(&self[parent].spans), indices(&self[parent].uses));
        let mut clipped = smallvec::SmallVec::<[Span; 8]>::new();
        for &window in windows {
            clipped.extend(clip(&self.spans[spans.clone()], window));
            let before =
                |point| uses.start + self.uses[uses.clone()].partition_point(|u| u.point < point);
            let inside = before(window.start)..before(window.end);
            self.uses.extend_from_within(inside);
        }
        self.spans.extend_from_slice(&clipped);
        (!clipped.is_empty()).then(|| self.finish(self[parent].web, stage, first_span, first_use))
    }

    fn finish(
        &mut self,
        web: WebId,
        stage: Stage,
        first_span: usize,
        first_use: usize,
    ) -> BundleId {
        self.bundles.push(Bundle {
            web,
            stage,
            reg: None,
            cost: self.uses[first_use..].iter().map(|u| u.cost).sum(),
            length: 0,
            weight: 0.0,
            call_weight: 0.0,
            times_evicted: 0,
            spans: first_span as u32..self.spans.len() as u32,
            uses: first_use as u32..self.uses.len() as u32,
        });
        BundleId(NonZeroU32::new(self.bundles.len() as u32).expect("a bundle was just added"))
    }

    pub fn ids(&self) -> impl Iterator<Item = BundleId> + Clone + use<> {
        (1..=self.bundles.len() as u32).filter_map(NonZeroU32::new).map(BundleId)
    }

    pub fn spans(&self, id: BundleId) -> &[Span] {
        &self.spans[indices(&self[id].spans)]
    }

    pub fn uses(&self, id: BundleId) -> &[Use] {
        &self.uses[indices(&self[id].uses)]
    }

    /// From the bundle's first point to its last.
    pub fn hull(&self, id: BundleId) -> Span {
        let spans = self.spans(id);
        Span::new(spans[0].start, spans[spans.len() - 1].end)
    }
}

impl Index<BundleId> for Bundles {
    type Output = Bundle;
    fn index(&self, id: BundleId) -> &Bundle {
        &self.bundles[id.0.get() as usize - 1]
    }
}

impl IndexMut<BundleId> for Bundles {
    fn index_mut(&mut self, id: BundleId) -> &mut Bundle {
        &mut self.bundles[id.0.get() as usize - 1]
    }
}
