//! Eviction: taking a register from bundles that need it less.
//!
//! A bundle's weight says what it loses by being spilled. Some lose far less, since they can be
//! split around the rival at little cost, and resist accordingly.

use smallvec::SmallVec;

use super::assign::Assigner;
use super::bundles::{BundleId, Stage};
use super::loops::Loop;
use crate::registers::PReg;
use crate::spans::{self, Span};

/// A bundle that was evicted this often evicts no more.
const MAX_EVICTIONS: u8 = 3;

/// The most bundles that one eviction displaces.
const MAX_VICTIMS: usize = 10;

/// The bundle that wants a register.
struct Rival<'a> {
    id: BundleId,
    /// The innermost loop that holds all of it.
    home: Option<&'a Loop>,
}

impl Assigner<'_> {
    /// Takes the register whose occupants resist least, if all resist less than this bundle weighs.
    pub fn evict_for(&mut self, id: BundleId) -> bool {
        let bundle = &self.bundles[id];
        let may_evict = match bundle.stage {
            Stage::Minimal => true,
            Stage::Region(_) => false,
            _ => bundle.times_evicted < MAX_EVICTIONS,
        };
        if !may_evict {
            return false;
        }
        let nest = self.cfg.loops();
        let home = nest.common(self.cfg, self.bundles.spans(id)).map(|home| &nest.loops[home]);
        let rival = Rival { id, home };
        let weight = bundle.weight;
        let (mut limit, mut best) = (weight, None);
        for reg in (self.candidates(id) - self.unsaved()).iter() {
            if let Some((strongest, victims)) = self.victims(&rival, reg, limit) {
                (limit, best) = (strongest, Some((reg, victims)));
            }
        }
        let Some((reg, victims)) = best else { return false };
        for victim in victims {
            self.unassign(victim);
            let bundle = &mut self.bundles[victim];
            // A heavier victim would only take the register back.
            let step = if bundle.weight >= weight { MAX_EVICTIONS } else { 1 };
            bundle.times_evicted = bundle.times_evicted.saturating_add(step);
            self.requeue(victim);
        }
        self.assign(id, reg);
        true
    }

    /// The bundles in the way in `reg` and their greatest resistance, if that is below `limit`.
    fn victims(
        &self,
        rival: &Rival,
        reg: PReg,
        limit: f32,
    ) -> Option<(f32, SmallVec<[BundleId; 4]>)> {
        let (mut strongest, mut victims) = (0.0f32, SmallVec::new());
        for &span in self.bundles.spans(rival.id) {
            let mut rest = span;
            while let Some(point) = self.occupancy.first_taken(reg, rest) {
                let victim = self.occupancy.owner(reg, point)?;
                if !victims.contains(&victim) {
                    strongest = strongest.max(self.resistance(victim, rival));
                    if strongest >= limit || victims.len() == MAX_VICTIMS {
                        return None;
                    }
                    victims.push(victim);
                }
                let held = self.bundles.spans(victim);
                rest = Span::new(held[spans::position(held, point)?].end, span.end);
            }
        }
        Some((strongest, victims))
    }

    fn resistance(&self, victim: BundleId, rival: &Rival) -> f32 {
        let (held, wanted) = (&self.bundles[victim], &self.bundles[rival.id]);
        let mut resistance = held.weight;
        // It holds a callee-saved register only for rare calls, and the rival crosses frequent ones.
        if self.crosses_only_rare_calls(victim) && held.call_weight * 4.0 < wanted.call_weight {
            resistance *= 2.0 * held.call_weight / held.cost;
        }
        // It only passes through the rival's loop, and would be stored before and reloaded after.
        if let Some(home) = rival.home
            && held.stage < Stage::Local
        {
            let detour = self.density(rival.id, 2.0 * home.entry_weight);
            if detour < resistance && !self.is_used_in(victim, home) {
                resistance = detour;
            }
        }
        resistance
    }

    fn is_used_in(&self, id: BundleId, home: &Loop) -> bool {
        let uses = self.bundles.uses(id);
        if uses.len() < home.spans.len() {
            return uses.iter().any(|u| spans::covers(&home.spans, u.point));
        }
        home.spans.iter().any(|span| {
            let next = uses.get(uses.partition_point(|u| u.point < span.start));
            next.is_some_and(|u| u.point < span.end)
        })
    }
}
