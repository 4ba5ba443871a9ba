//! Finds phis of one loop that always hold the same value, such as the counters of two iterators
//! that advance together.
//!
//! Value numbering cannot see this, since each phi is an input of its own next value. So phis that
//! start alike are assumed equal, and the assumption is dropped for those whose next values then
//! differ, until it holds for all that are left (Alpern, Wegman and Zadeck, "Detecting Equality of
//! Variables in Programs", 1988).

use crate::ir::*;
use crate::phase::{Context, Copier, RWPhase, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct MergePhis;

const MAX_PHIS: usize = 64;
const MAX_DEPTH: u32 = 4;

/// Maps a phi to an earlier one that is taken to be equal.
#[derive(Default)]
struct Twins(FxHashMap<NodeId, NodeId>);

impl RWPhase for MergePhis {
    const NAME: &'static str = "merge-phis";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let mut twins = Twins::default();
        for header in
            g.blocks().filter(|&block| g.is_loop_header(block) && g.phis(block).len() <= MAX_PHIS)
        {
            twins.find(g, g.phis(header));
        }
        (!twins.0.is_empty()).then(|| rebuild(g, context, |_| twins).0)
    }
}

impl Twins {
    fn find(&mut self, g: &Graph, phis: &[NodeId]) {
        for (position, &phi) in phis.iter().enumerate() {
            let twin =
                phis[..position].iter().find(|&&earlier| g.input(earlier, 0) == g.input(phi, 0));
            self.0.extend(twin.map(|&twin| (phi, twin)));
        }
        loop {
            let steps_alike = |a: NodeId, b: NodeId| {
                g.inputs(a)
                    .iter()
                    .zip(g.inputs(b))
                    .all(|(&x, &y)| self.are_equal(g, x, y, MAX_DEPTH))
            };
            let parted: Vec<(NodeId, NodeId)> = phis
                .iter()
                .filter_map(|phi| Some((*phi, *self.0.get(phi)?)))
                .filter(|&(phi, twin)| !steps_alike(phi, twin))
                .collect();
            if parted.is_empty() {
                return;
            }
            // Those that leave one class may still equal each other.
            for &(phi, twin) in &parted {
                match parted.iter().find(|other| other.1 == twin) {
                    Some(&(first, _)) if first != phi => self.0.insert(phi, first),
                    _ => self.0.remove(&phi),
                };
            }
        }
    }

    fn are_equal(&self, g: &Graph, a: NodeId, b: NodeId, depth: u32) -> bool {
        let class = |n| self.0.get(&n).copied().unwrap_or(n);
        let is_join = |n| g.op(n) == Op::Phi && !g.is_loop_header(g.block(n));
        class(a) == class(b)
            || depth > 0
                && (g.op(a), g.ty(a), g.inputs(a).len()) == (g.op(b), g.ty(b), g.inputs(b).len())
                && g.inputs(a).len() <= 4
                && (!g.is_pinned(a) || is_join(a) && g.block(a) == g.block(b))
                && g.inputs(a)
                    .iter()
                    .zip(g.inputs(b))
                    .all(|(&x, &y)| self.are_equal(g, x, y, depth - 1))
    }
}

impl Rewrite for Twins {
    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        for phi in copier.old.phis(block) {
            if let Some(&twin) = self.0.get(phi) {
                let value = copier.value(twin);
                copier.define(*phi, value);
            }
        }
    }
}
