//! The main loop: each bundle takes a free register, evicts lighter bundles, or is split.
//!
//! Long bundles go first, since short ones fit into the gaps, and bundles within one block go in
//! order, which colours an interval graph best.

use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::OutOfRegisters;
use super::bundles::{BundleId, Bundles, Stage};
use super::calls::Calls;
use super::cfg::Cfg;
use super::occupancy::Occupancy;
use super::region::RegionFinder;
use super::uses::{Hint, REMAT, Use};
use super::webs::{WebId, Webs};
use crate::lists::Lists;
use crate::registers::{PReg, RegSet, RegisterFile};

/// What the first use of a callee-saved register costs, in instructions per call. It is less than
/// a save and a restore, since later bundles get the register for nothing.
pub const SAVE_COST: f32 = 1.2;

/// Added to every length, so that weights of short bundles depend little on chance.
const LENGTH_BIAS: f32 = 50.0;

pub struct Assigner<'a> {
    pub cfg: &'a Cfg<'a>,
    pub webs: &'a Webs,
    pub registers: &'a RegisterFile<'a>,
    pub occupancy: Occupancy,
    pub bundles: Bundles,
    pub calls: Calls,
    pub regions: RegionFinder,
    /// Whether any bundle failed to get a register as it was.
    pub has_split: bool,
    allocatable: RegSet,
    queue: BinaryHeap<(u32, BundleId)>,
    /// For each web, the register of its costliest bundle so far and that cost, or else a wish.
    favourites: Vec<Option<(PReg, f32)>>,
    /// The bundles that were assigned against a hint.
    dissatisfied: Vec<BundleId>,
}

/// For some registers, the weight of the moves that each would save.
type Votes = SmallVec<[(PReg, f32); 4]>;

impl<'a> Assigner<'a> {
    pub fn new(
        cfg: &'a Cfg,
        webs: &'a Webs,
        registers: &'a RegisterFile,
        occupancy: Occupancy,
    ) -> Assigner<'a> {
        let allocatable: RegSet = registers.order.iter().copied().collect();
        Assigner {
            cfg,
            webs,
            registers,
            occupancy,
            bundles: Bundles::with_capacity(webs.webs.len(), cfg.body.operands.len()),
            calls: Calls::new(cfg, allocatable - registers.callee_saved),
            regions: RegionFinder::default(),
            has_split: false,
            allocatable,
            queue: BinaryHeap::with_capacity(webs.webs.len()),
            favourites: vec![None; webs.webs.len()],
            dissatisfied: Vec::new(),
        }
    }

    pub fn run(&mut self, uses: &Lists<Use>) -> Result<(), OutOfRegisters> {
        for web in self.webs.ids() {
            self.add_web(web, &uses[web.index()]);
        }
        while let Some((_, id)) = self.queue.pop() {
            self.place(id)?;
        }
        for id in std::mem::take(&mut self.dissatisfied) {
            self.reconsider(id);
        }
        Ok(())
    }

    fn add_web(&mut self, web: WebId, uses: &[Use]) {
        if uses.is_empty() {
            return;
        }
        let wishes = uses.iter().filter_map(|u| match u.hint {
            Hint::Reg(reg) => Some((reg, u.cost)),
            _ => None,
        });
        self.favourites[web.index()] =
            wishes.max_by(|a, b| a.1.total_cmp(&b.1)).map(|w| (w.0, 0.0));
        let id = self.bundles.add(web, Stage::AroundCalls, self.webs.spans(web), uses);
        if self.webs[web].is_remat && self.bundles[id].cost <= self.webs[web].def_weight * REMAT {
            // Recomputing it at every use is no dearer than its definition.
            self.split_by_block(id);
        } else {
            self.enqueue(id);
        }
    }

    /// Weighs a new bundle and queues it. One without uses is better off in the spill slot.
    pub fn enqueue(&mut self, id: BundleId) {
        if self.bundles.uses(id).is_empty() {
            return;
        }
        if self.is_local(id) {
            self.bundles[id].stage = self.bundles[id].stage.max(Stage::Local);
        }
        self.weigh(id);
        self.requeue(id);
    }

    pub fn weigh(&mut self, id: BundleId) {
        let hull = self.bundles.hull(id);
        self.bundles[id].length = self.length(id);
        self.bundles[id].weight = match self.bundles[id].stage {
            // An operand that lasts through its instruction has the fewest registers to choose from.
            Stage::Minimal if hull.end - hull.start > 1 => f32::INFINITY,
            Stage::Minimal => f32::MAX,
            _ => self.density(id, self.bundles[id].cost),
        };
    }

    /// `cost`, spread over the bundle's length.
    pub fn density(&self, id: BundleId, cost: f32) -> f32 {
        cost / (self.bundles[id].length as f32 + LENGTH_BIAS)
    }

    fn length(&self, id: BundleId) -> u32 {
        let cold = self.cfg.cold_start;
        let scaled = |point: u32| point.min(cold) + point.saturating_sub(cold) / 4;
        self.bundles.spans(id).iter().map(|span| scaled(span.end) - scaled(span.start)).sum()
    }

    /// Whether the bundle is within one block, and not carried around it.
    fn is_local(&self, id: BundleId) -> bool {
        let hull = self.bundles.hull(id);
        let block = self.cfg.span(self.cfg.block_at(hull.start));
        hull.end <= block.end && hull != block
    }

    pub fn requeue(&mut self, id: BundleId) {
        const RANK: u32 = 1 << 29;
        let bundle = &self.bundles[id];
        let priority = match bundle.stage {
            Stage::Minimal => 4 * RANK,
            Stage::AroundCalls | Stage::AroundLoops | Stage::Defer => 3 * RANK + bundle.length,
            Stage::Local => {
                let hinted = self.bundles.uses(id).iter().any(|u| matches!(u.hint, Hint::Reg(_)));
                (2 + u32::from(hinted)) * RANK - 1 - self.bundles.hull(id).start
            }
            // The bits of positive floats are ordered as the numbers are.
            Stage::Region(_) => bundle.cost.to_bits() >> 2,
        };
        self.queue.push((priority, id));
    }

    /// The allocatable registers of the bundle's class.
    pub fn candidates(&self, id: BundleId) -> RegSet {
        self.allocatable & RegSet::class(self.webs[self.bundles[id].web].class)
    }

    /// The callee-saved registers that nothing has used yet.
    pub fn unsaved(&self) -> RegSet {
        self.registers.callee_saved - self.registers.saved_for_free - self.occupancy.touched
    }

    pub fn free(&self, id: BundleId) -> RegSet {
        self.occupancy.free(self.candidates(id), self.bundles.spans(id).iter().copied())
    }

    fn place(&mut self, id: BundleId) -> Result<(), OutOfRegisters> {
        let free = self.free(id);
        let stage = self.bundles[id].stage;
        if stage < Stage::Minimal && (free - self.registers.callee_saved).is_empty() {
            self.bundles[id].call_weight = self.calls.weight(self.bundles.spans(id));
        }
        if self.assign_best(id, free - self.unsaved()) {
            return Ok(());
        }
        let (cost, call_weight) = (self.bundles[id].cost, self.bundles[id].call_weight);
        let saving_pays = stage == Stage::Minimal || cost > SAVE_COST;
        if self.crosses_only_rare_calls(id)
            && (free.is_empty() || 2.0 * call_weight < SAVE_COST)
            && self.split_around_calls(id)
        {
            self.has_split = true;
            return Ok(());
        }
        if saving_pays && self.assign_best(id, free) || self.evict_for(id) {
            return Ok(());
        }
        self.has_split = true;
        match stage {
            Stage::AroundCalls | Stage::AroundLoops if self.split_around_loops(id) => {}
            Stage::AroundCalls | Stage::AroundLoops | Stage::Defer => {
                self.bundles[id].stage = Stage::Region(0);
                self.requeue(id);
            }
            Stage::Region(taken) => self.split_by_region(id, taken),
            Stage::Local => self.split_into_runs(id),
            Stage::Minimal => return Err(OutOfRegisters),
        }
        Ok(())
    }

    pub fn crosses_only_rare_calls(&self, id: BundleId) -> bool {
        let bundle = &self.bundles[id];
        bundle.stage == Stage::AroundCalls
            && bundle.call_weight > 0.0
            && bundle.call_weight * 4.0 < bundle.cost
    }

    fn votes(&self, id: BundleId) -> Votes {
        let mut votes = Votes::new();
        let mut vote = |reg, weight| match votes.iter_mut().find(|vote| vote.0 == reg) {
            Some(vote) => vote.1 += weight,
            None => votes.push((reg, weight)),
        };
        for u in self.bundles.uses(id) {
            match u.hint {
                Hint::None => {}
                Hint::Reg(reg) => vote(reg, u.cost),
                Hint::Web(web) => {
                    self.favourites[web.index()].iter().for_each(|f| vote(f.0, u.cost))
                }
            }
        }
        // Pieces of one web are joined by moves, of a weight that is not known here.
        let (web, hull) = (self.bundles[id].web, self.bundles.hull(id));
        if self.bundles.spans(id) != self.webs.spans(web) {
            let weight = self.cfg.weight_at(hull.start).min(self.cfg.weight_at(hull.end - 1));
            self.favourites[web.index()].iter().for_each(|f| vote(f.0, weight / 2.0));
        }
        votes
    }

    /// The register of the web's costliest bundle so far, or else the one that it wishes for.
    pub fn favourite(&self, web: WebId) -> Option<PReg> {
        self.favourites[web.index()].map(|favourite| favourite.0)
    }

    /// The register that the bundle's hints favour most, among `regs`.
    pub fn hinted(&self, id: BundleId, regs: RegSet) -> Option<PReg> {
        best_vote(&self.votes(id), regs)
    }

    /// Assigns the best of `free`, unless there is none.
    pub fn assign_best(&mut self, id: BundleId, free: RegSet) -> bool {
        if free.is_empty() {
            return false;
        }
        let votes = self.votes(id);
        let first_of =
            |regs: RegSet| self.registers.order.iter().copied().find(|&r| regs.contains(r));
        let best = best_vote(&votes, free)
            .or_else(|| first_of(free - self.registers.callee_saved))
            .or_else(|| first_of(free));
        let reg = best.expect("free registers are allocatable");
        let awaits_partner = self.bundles.uses(id).iter().any(|u| matches!(u.hint, Hint::Web(_)));
        if awaits_partner || votes.iter().any(|vote| vote.0 != reg) {
            self.dissatisfied.push(id);
        }
        self.assign(id, reg);
        true
    }

    pub fn assign(&mut self, id: BundleId, reg: PReg) {
        self.occupancy.take(reg, self.bundles.spans(id), id);
        let bundle = &mut self.bundles[id];
        bundle.reg = Some(reg);
        let favourite = &mut self.favourites[bundle.web.index()];
        if favourite.is_none_or(|(_, cost)| cost <= bundle.cost) {
            *favourite = Some((reg, bundle.cost));
        }
    }

    pub fn unassign(&mut self, id: BundleId) {
        let reg = self.bundles[id].reg.take().expect("the bundle is assigned");
        self.occupancy.release(reg, self.bundles.spans(id));
        if let Some((favourite, cost)) = &mut self.favourites[self.bundles[id].web.index()]
            && *favourite == reg
        {
            *cost = 0.0;
        }
    }

    /// Moves a bundle to a register that saves more moves, now that its partners are assigned.
    fn reconsider(&mut self, id: BundleId) {
        let Some(current) = self.bundles[id].reg else { return };
        let votes = self.votes(id);
        let saved = votes.iter().find(|vote| vote.0 == current).map_or(0.0, |vote| vote.1);
        let better: RegSet =
            votes.iter().filter(|vote| vote.1 > saved).map(|vote| vote.0).collect();
        let better = better & (self.candidates(id) - self.unsaved());
        let free = self.occupancy.free(better, self.bundles.spans(id).iter().copied());
        if let Some(reg) = best_vote(&votes, free) {
            self.unassign(id);
            self.assign(id, reg);
        }
    }
}

fn best_vote(votes: &Votes, regs: RegSet) -> Option<PReg> {
    let eligible = votes.iter().filter(|vote| regs.contains(vote.0));
    eligible.max_by(|a, b| a.1.total_cmp(&b.1)).map(|vote| vote.0)
}
