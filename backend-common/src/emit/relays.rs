//! Branch chaining, for size: a jump whose target is out of its short form's reach goes to a nearby
//! jump that leads there.
//!
//! ```text
//! beq.w fail                 beq  relay
//! ...                        ...
//! bcs.w fail          =>     bcc  next
//! ...                 relay: b    fail
//! bmi.w fail          next:  ...
//!                            bmi  relay
//! ```
//!
//! A first encoding shows where each jump lies, and a second follows the [`Route`]s that are planned
//! from that. The assembler still sizes every jump, so a wrong estimate costs only bytes. A relay
//! changes no register, and one that is itself relayed gets nearer to the target, so there is no cycle.

use std::collections::BTreeMap;

use super::{Assemble, CodeBuffer, Emit, Label, negated};
use crate::machine::Instruction;

/// The jumps of one function, numbered in the order of their emission.
#[derive(Default)]
pub struct Relays {
    /// Those that have been emitted so far.
    sites: Vec<Site>,
    /// Empty in the first encoding.
    routes: Vec<Route>,
}

#[derive(Clone, Copy)]
struct Site {
    position: u32,
    target: Label,
    is_conditional: bool,
    /// How far its short form reaches.
    reach: u32,
    /// The same for an unconditional jump.
    relay_reach: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Route {
    /// Others go through it. If it is conditional, it becomes the opposite branch around a jump.
    is_relay: bool,
    /// The relay that it goes to.
    via: Option<usize>,
}

impl Relays {
    /// How many labels it needs, after those of the blocks and the joins.
    pub(super) fn label_count(&self) -> usize {
        self.routes.len()
    }

    pub(super) fn restarted(self) -> Relays {
        Relays { sites: Vec::new(), routes: self.routes }
    }

    /// Plans the next encoding from the one in `buffer`, and says whether that would differ.
    pub(super) fn plan(&mut self, buffer: &CodeBuffer) -> bool {
        let offset = |site: &Site| buffer.final_offset(site.position);
        let mut numbers: Vec<_> = (0..self.sites.len()).collect();
        numbers.sort_by_key(|&number| self.sites[number].target);
        self.routes = vec![Route::default(); self.sites.len()];
        for group in numbers.chunk_by(|&a, &b| self.sites[a].target == self.sites[b].target) {
            let jumps = group.iter().map(|&it| (it, offset(&self.sites[it]), self.sites[it]));
            let target = buffer.offset_of(self.sites[group[0]].target);
            route(&jumps.collect::<Vec<_>>(), target, &mut self.routes);
        }
        self.routes.iter().any(|route| route.is_relay)
    }
}

/// `jumps` all go to the offset `target`. Each has its number and its offset, and they are in order.
fn route(jumps: &[(usize, u32, Site)], target: u32, routes: &mut [Route]) {
    let is_far = |&&(_, at, site): &&(usize, u32, Site)| at.abs_diff(target) > site.reach;
    let plain = jumps.iter().filter(|it| !it.2.is_conditional);
    let mut offers: BTreeMap<u32, usize> = plain.map(|it| (it.1, it.0)).collect();
    let nearest_to_target = |offers: &BTreeMap<u32, usize>, at: u32, reach: u32| {
        let mut within = offers.range(at.saturating_sub(reach)..=at.saturating_add(reach));
        let offer = if target > at { within.next_back() } else { within.next() };
        offer.map(|(&at, &number)| (at, number))
    };
    let branches: Vec<_> = jumps.iter().filter(|it| it.2.is_conditional).filter(is_far).collect();
    for (position, &&(number, at, site)) in branches.iter().enumerate() {
        if routes[number].is_relay {
            continue;
        }
        // The last branch in reach serves those after it too.
        let later = branches[position + 1..].iter().take_while(|it| it.1 - at <= site.reach);
        let found = nearest_to_target(&offers, at, site.reach);
        if let Some((at, relay)) = found.or_else(|| later.last().map(|it| (it.1, it.0))) {
            (routes[number].via, routes[relay].is_relay) = (Some(relay), true);
            offers.insert(at, relay);
        }
    }
    for &(number, at, site) in jumps.iter().filter(|it| offers.get(&it.1) == Some(&it.0)) {
        let distance = at.abs_diff(target);
        let found = nearest_to_target(&offers, at, site.relay_reach);
        if let Some((_, relay)) =
            found.filter(|it| distance > site.relay_reach && it.0.abs_diff(target) < distance)
        {
            (routes[number].via, routes[relay].is_relay) = (Some(relay), true);
        }
    }
}

/// Jumps to `target`, always or if `test` holds. The flags are dead after it.
pub(super) fn jump<'a, E: Emit<'a>>(
    e: &mut E,
    test: Option<<E::Inst as Instruction>::Test>,
    mut target: Label,
) {
    let mut own_label = None;
    if !e.plan.joins.is_empty() {
        let (a, is_conditional) = (e.assembler(), test.is_some());
        let (position, reach, relay_reach) = (a.position(), a.reach(test.as_ref()), a.reach(None));
        let number = e.relays.sites.len();
        e.relays.sites.push(Site { position, target, is_conditional, reach, relay_reach });
        let route = e.relays.routes.get(number).copied().unwrap_or_default();
        let label = |number: usize| Label::numbered(e.plan.label_count() + number);
        (target, own_label) =
            (route.via.map_or(target, label), route.is_relay.then(|| label(number)));
    }
    let a = e.assembler();
    match (test, own_label) {
        (None, None) => a.jump(target),
        (Some(test), None) => a.jump_if(test, target),
        (test, Some(own_label)) => {
            let next = test.map(|test| {
                let (next, opposite) = (a.new_label(), negated(a, test));
                a.jump_if(opposite, next);
                next
            });
            a.bind(own_label);
            a.jump(target);
            next.into_iter().for_each(|next| a.bind(next));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each jump is an offset, and whether it is conditional. Those reach 100 bytes, and others 1000.
    fn relays(jumps: &[(u32, bool)], target: u32) -> Vec<Option<usize>> {
        let site = |is_conditional| {
            let (target, reach) = (Label::numbered(0), if is_conditional { 100 } else { 1000 });
            Site { position: 0, target, is_conditional, reach, relay_reach: 1000 }
        };
        let jumps: Vec<_> = jumps.iter().enumerate().map(|(n, it)| (n, it.0, site(it.1))).collect();
        let mut routes = vec![Route::default(); jumps.len()];
        route(&jumps, target, &mut routes);
        routes.iter().map(|route| route.via).collect()
    }

    #[test]
    fn far_branches_share_one_jump() {
        let branches = [0, 50, 90, 180, 400, 850].map(|at| (at, true));
        assert_eq!(relays(&branches, 900), [Some(2), Some(2), None, Some(2), None, None]);
    }

    #[test]
    fn jumps_are_relayed_only_towards_their_target() {
        let jumps = [0, 900, 1500, 4000, 4900].map(|at| (at, false));
        assert_eq!(relays(&jumps, 2600), [Some(1), Some(2), None, None, Some(3)]);
    }
}
