//! Coalescing. A web is a set of values that are never live together and would like to share a
//! register. It has one spill slot, and is what the allocator assigns and splits.
//!
//! Affinities are met greedily, the heaviest first. Splitting undoes what proves too much.

use std::ops::Range;

use super::cfg::{Cfg, early};
use super::function::indices;
use super::liveness::Liveness;
use super::ties::Affinity;
use crate::registers::{RegClass, VReg};
use crate::spans::{Span, SpanSet, push_joined};
use crate::union_find::UnionFind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WebId(pub u32);

impl WebId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Web {
    pub class: RegClass,
    pub size: u8,
    /// A single value that is recomputed instead of spilled.
    pub is_remat: bool,
    /// The weight of its hottest definition: one store there does for all later spills.
    pub def_weight: f32,
    spans: Range<u32>,
}

pub struct Webs {
    pub webs: Vec<Web>,
    web_of: Vec<WebId>,
    spans: Vec<Span>,
}

impl Webs {
    pub fn new(cfg: &Cfg, liveness: &Liveness, affinities: &mut [Affinity]) -> Webs {
        let vregs = &cfg.body.vregs;
        let mut merger = Merger {
            liveness,
            roots: UnionFind::new(vregs.len()),
            set_of: vec![None; vregs.len()],
            sets: Vec::new(),
        };
        affinities.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for &Affinity { values: [a, b], .. } in affinities.iter() {
            assert!(
                vregs[a.index()].class == vregs[b.index()].class,
                "{a:?} and {b:?} differ in class"
            );
            merger.merge(a, b);
        }

        let mut result = Webs {
            webs: Vec::with_capacity(vregs.len()),
            web_of: vec![WebId(0); vregs.len()],
            spans: Vec::with_capacity(vregs.len() * 2),
        };
        let (mut unsorted, mut joined) = (Vec::new(), Vec::new());
        for (index, data) in vregs.iter().enumerate() {
            if liveness.defs[index].is_none() || merger.roots.find(index) != index {
                continue;
            }
            let start = result.spans.len() as u32;
            if let Some(set) = merger.set_of[index] {
                unsorted.extend(merger.sets[set as usize].iter());
                unsorted.sort();
                unsorted.drain(..).for_each(|span| push_joined(&mut joined, span));
                result.spans.append(&mut joined);
            } else {
                result.spans.extend_from_slice(liveness.spans(VReg(index as u32)));
            }
            result.web_of[index] = WebId(result.webs.len() as u32);
            result.webs.push(Web {
                class: data.class,
                size: 1,
                is_remat: data.remat.is_some(),
                def_weight: 0.0,
                spans: start..result.spans.len() as u32,
            });
        }
        for (index, def) in liveness.defs.iter().enumerate() {
            let Some(def) = def else { continue };
            let id = result.web_of[merger.roots.find(index)];
            result.web_of[index] = id;
            let web = &mut result.webs[id.index()];
            web.size = web.size.max(vregs[index].size);
            web.def_weight = web.def_weight.max(cfg.weight_at(early(def.inst)));
        }
        result
    }

    pub fn ids(&self) -> impl Iterator<Item = WebId> + use<> {
        (0..self.webs.len() as u32).map(WebId)
    }

    pub fn of(&self, vreg: VReg) -> WebId {
        self.web_of[vreg.index()]
    }

    pub fn spans(&self, web: WebId) -> &[Span] {
        &self.spans[indices(&self[web].spans)]
    }
}

impl std::ops::Index<WebId> for Webs {
    type Output = Web;
    fn index(&self, web: WebId) -> &Web {
        &self.webs[web.index()]
    }
}

struct Merger<'a> {
    liveness: &'a Liveness,
    roots: UnionFind,
    /// For the representative of several values, where in `sets` their spans are.
    set_of: Vec<Option<u32>>,
    sets: Vec<SpanSet>,
}

impl Merger<'_> {
    fn merge(&mut self, a: VReg, b: VReg) {
        let (a, b) = (self.roots.find(a.index()), self.roots.find(b.index()));
        if a == b {
            return;
        }
        let (a_set, b_set) = (self.set(a), self.set(b));
        let Ok([a_set, b_set]) = self.sets.get_disjoint_mut([a_set, b_set]) else { return };
        let ((root, large), (child, small)) = if a_set.len() >= b_set.len() {
            ((a, a_set), (b, b_set))
        } else {
            ((b, b_set), (a, a_set))
        };
        if !large.overlaps(small.iter()) {
            large.extend(std::mem::take(small).iter());
            self.roots.attach(child, root);
        }
    }

    fn set(&mut self, root: usize) -> usize {
        *self.set_of[root].get_or_insert_with(|| {
            let mut set = SpanSet::default();
            set.extend(self.liveness.spans(VReg(root as u32)).iter().copied());
            self.sets.push(set);
            self.sets.len() as u32 - 1
        }) as usize
    }
}
