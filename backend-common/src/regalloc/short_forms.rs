//! Trades registers between assigned bundles, so that more instructions have their short forms.
//!
//! Thumb's and RISC-V's 16-bit instructions name only a few registers. Those come first in the order,
//! but bundles are assigned by their length, so a long one with few uses may hold such a register while
//! a busy one goes without. Here each bundle that would gain from a short register takes one, if the
//! bundles in the way can move to other registers and lose less.
//!
//! It is a local search of one sweep. It cuts and spills nothing, and starts no callee-saved register.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::assign::Assigner;
use super::bundles::BundleId;
use super::function::InstKind;
use super::uses::{Hint, Need, Use};
use crate::registers::{PReg, RegSet};
use crate::spans::Span;

/// The most bundles that make way for one.
const MAX_DISPLACED: usize = 24;

/// A bundle's new register, and those of the bundles that it displaces.
struct Trade {
    gain: i32,
    reg: PReg,
    displaced: SmallVec<[(BundleId, PReg); 4]>,
}

impl Assigner<'_> {
    pub fn seek_short_forms(&mut self) {
        let short = self.cfg.body.short_registers;
        if short.is_empty() {
            return;
        }
        let mut ids: Vec<_> = self.bundles.ids().filter(|&id| self.may_trade(id)).collect();
        ids.sort_by_cached_key(|&id| Reverse(self.short_uses(id)));
        for id in ids {
            let old = self.bundles[id].reg.expect("it is assigned");
            if short.contains(old) || self.short_uses(id) == 0 {
                continue;
            }
            self.unassign(id);
            let trades =
                (self.usable(id) & short).iter().filter_map(|reg| self.trade(id, old, reg));
            let best = trades.max_by_key(|trade| trade.gain);
            for &(other, reg) in best.iter().flat_map(|trade| &trade.displaced) {
                self.unassign(other);
                self.assign(other, reg);
            }
            self.assign(id, best.map_or(old, |trade| trade.reg));
        }
    }

    /// Pieces of a web in different registers would need moves between them.
    fn may_trade(&self, id: BundleId) -> bool {
        let bundle = &self.bundles[id];
        bundle.reg.is_some()
            && (self.webs[bundle.web].is_remat
                || self.bundles.spans(id) == self.webs.spans(bundle.web))
    }

    fn usable(&self, id: BundleId) -> RegSet {
        self.candidates(id) - self.unsaved()
    }

    /// What giving `reg` to the bundle, which had `old`, would take. `None` unless that gains.
    fn trade(&self, id: BundleId, old: PReg, reg: PReg) -> Option<Trade> {
        let gain = self.merit(id, reg) - self.merit(id, old);
        let mut trade = Trade { gain, reg, displaced: SmallVec::new() };
        for &Span { mut start, end } in self.bundles.spans(id) {
            while let Some(point) = self.occupancy.first_taken(reg, Span::new(start, end)) {
                let other = self.occupancy.owner(reg, point).filter(|&it| self.may_trade(it))?;
                // The displaced bundles have shared a register, so they can share another.
                if trade.displaced.iter().all(|it| it.0 != other) {
                    let free = self.free(other) - self.unsaved();
                    let order = self.registers.order.iter().rev().copied();
                    let options = order.filter(|&it| free.contains(it));
                    let new = options.max_by_key(|&it| self.merit(other, it))?;
                    trade.gain += self.merit(other, new) - self.merit(other, reg);
                    trade.displaced.push((other, new));
                }
                if trade.gain <= 0 || trade.displaced.len() > MAX_DISPLACED {
                    return None;
                }
                let spans = self.bundles.spans(other);
                start = spans[spans.partition_point(|span| span.end <= point)].end.min(end);
            }
        }
        (trade.gain > 0).then_some(trade)
    }

    /// What a register is worth to the bundle. A move that it saves is certain, and counts for more
    /// than a short form, which also depends on the other operands.
    fn merit(&self, id: BundleId, reg: PReg) -> i32 {
        let moves = self.bundles.uses(id).iter().filter(|it| match it.hint {
            Hint::None => false,
            Hint::Reg(wanted) => wanted == reg,
            Hint::Web(web) => it.need == Need::Any && self.favourite(web) == Some(reg),
        });
        let is_short = self.cfg.body.short_registers.contains(reg);
        3 * moves.count() as i32 + if is_short { 2 * self.short_uses(id) as i32 } else { 0 }
    }

    /// How many instructions with a short form name the bundle.
    fn short_uses(&self, id: BundleId) -> usize {
        let body = self.cfg.body;
        let inst = |it: &Use| it.point as usize / 2;
        let by_inst = self.bundles.uses(id).chunk_by(|a, b| inst(a) == inst(b));
        let has_short_form = |uses: &&[Use]| {
            uses.iter().any(|it| it.need != Need::Any)
                && matches!(body.insts[inst(&uses[0])].kind, InstKind::Target(number) if body.has_short_form[number as usize])
        };
        by_inst.filter(has_short_form).count()
    }
}
