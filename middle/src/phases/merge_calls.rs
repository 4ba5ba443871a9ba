//! Contification of a function that is called from several places but always returns to one.
//!
//! ```text
//! if c { r = f(a) } else { r = f(b) }   =>   r = f(if c { a } else { b })
//! ```
//!
//! If no other function calls it, the one call that is left is then inlined, and the callee has
//! become local control flow.

use super::inline::fits_its_only_call;
use crate::Label;
use crate::analysis::alias::{Object, object_of};
use crate::analysis::tail_calls::{as_result_of, final_call, is_trailer, precedes};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct MergeCalls;

impl RWPhase for MergeCalls {
    const NAME: &'static str = "merge-calls";
    const LOOKS_OUTWARD: bool = true;

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.calls.iter().filter(|call| call.sole_caller).nth(1)?;
        let mut sites: Vec<Site> = g.blocks().filter_map(|block| Site::at(g, block)).collect();
        sites.sort_by_key(|site| (g.input(site.call, 1), site.call));
        let groups = sites.chunk_by(|a, b| g.input(a.call, 1) == g.input(b.call, 1));
        let groups: Vec<&[Site]> = groups.filter(|sites| can_merge(g, sites, context)).collect();
        groups.first()?;
        let prepare = |copier: &mut Copier| {
            let mut merger = Merger::default();
            for sites in groups {
                let group = Group { sites, label: copier.b.label() };
                for site in sites {
                    context.remark(g, site.call, true, format_args!("merged with its other calls"));
                    merger.sites.insert(site.call, (site, group.label));
                    let differing = differing_arguments(g, site, &sites[0]);
                    differing.for_each(|object| copier.b.escapes.let_escape(object));
                }
                // Every site is copied before either of the joins that they lead to.
                for onward in &sites[0].onward {
                    merger.before.entry(onward.join).or_default().push(group);
                }
            }
            merger
        };
        Some(rebuild(g, context, prepare).0)
    }
}

struct Site {
    call: NodeId,
    /// After a return, and then after unwinding, if there is a landing pad.
    onward: Vec<Onward>,
}

/// A jump that directly follows a call.
struct Onward {
    join: BlockId,
    passed: Vec<Passed>,
}

#[derive(Clone, Copy, PartialEq)]
enum Passed {
    /// A Result by its position, or the exception.
    Outcome(u32),
    Earlier(NodeId),
}

impl Site {
    fn at(g: &Graph, block: BlockId) -> Option<Site> {
        let end = g.terminator(block);
        let (call, ends) = match g.op(end) {
            Op::Invoke(..) => (end, g.successors(block)),
            _ => (final_call(g, block)?, std::slice::from_ref(&block)),
        };
        if !g.call(g.op(call).as_call()?).sole_caller || g.use_count(g.input(call, 1)) < 2 {
            return None;
        }
        let passed = |n: NodeId| match as_result_of(g, n, call) {
            Some(position) => Some(Passed::Outcome(position)),
            None if g.op(n) == Op::Exception && g.input(n, 0) == call => Some(Passed::Outcome(0)),
            None => precedes(g, n, call).then_some(Passed::Earlier(n)),
        };
        let onward = ends.iter().map(|&from| {
            let is_empty = from == block || g.body(from).iter().all(|&n| is_trailer(g, n));
            let (true, &[join]) = (is_empty, g.successors(from)) else { return None };
            let passed = g.passed_values(from).map(passed).collect::<Option<_>>()?;
            (!g.is_loop_header(join)).then_some(Onward { join, passed })
        });
        Some(Site { call, onward: onward.collect::<Option<_>>()? })
    }

    fn passed(&self) -> impl Iterator<Item = Passed> {
        self.onward.iter().flat_map(|onward| onward.passed.iter().copied())
    }
}

fn differing_arguments(g: &Graph, a: &Site, b: &Site) -> impl Iterator<Item = Object> {
    let pairs = g.arguments(a.call).iter().zip(g.arguments(b.call)).filter(|(x, y)| x != y);
    pairs.flat_map(|(&x, &y)| [object_of(g, x), object_of(g, y)])
}

/// `sites` call one function.
fn can_merge(g: &Graph, sites: &[Site], context: &Context) -> bool {
    let first = &sites[0];
    let description = |site: &Site| {
        let handler =
            if let Op::Invoke(_, handler) = g.op(site.call) { Some(handler) } else { None };
        (g.op(site.call).as_call().map(|call| Call { heat: None, ..g.call(call).clone() }), handler)
    };
    let is_alike = |site: &Site| {
        description(site) == description(first)
            && site.onward.iter().zip(&first.onward).all(|(a, b)| a.join == b.join)
            && site.passed().zip(first.passed()).all(|pair| {
                pair.0 == pair.1 || matches!(pair, (Passed::Earlier(_), Passed::Earlier(_)))
            })
            // Slots whose addresses meet in a phi can no longer be split.
            && !differing_arguments(g, site, first).any(|object| matches!(object, Object::Slot(_)))
    };
    g.use_count(g.input(first.call, 1)) as usize == sites.len()
        && g.callee_summary(first.call, context.program).is_some_and(fits_its_only_call)
        && sites.iter().all(is_alike)
}

#[derive(Clone, Copy)]
struct Group<'s> {
    sites: &'s [Site],
    /// Takes the arguments, and then the earlier values that are passed on.
    label: Label,
}

#[derive(Default)]
struct Merger<'s> {
    sites: FxHashMap<NodeId, (&'s Site, Label)>,
    before: FxHashMap<BlockId, Vec<Group<'s>>>,
}

impl Merger<'_> {
    fn redirect(&self, copier: &mut Copier, n: NodeId) -> bool {
        let Some(&(site, label)) = self.sites.get(&n) else { return false };
        let mut arguments = copier.values(copier.old.arguments(n));
        for passed in site.passed() {
            if let Passed::Earlier(value) = passed {
                arguments.push(copier.value(value));
            }
        }
        copier.b.jump(label, &arguments);
        true
    }
}

impl Rewrite for Merger<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        for group in self.before.get(&block).into_iter().flatten() {
            group.call(copier);
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        if !self.redirect(copier, n) {
            copier.copy_node(n);
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        if !self.redirect(copier, copier.old.terminator(block)) {
            copier.copy_terminator(block, self);
        }
    }
}

impl Group<'_> {
    /// Makes the one call, unless that has been done.
    fn call(&self, copier: &mut Copier) {
        let (old, site) = (copier.old, &self.sites[0]);
        copier.locate(site.call);
        let Some(values) = copier.b.enter(self.label) else { return };
        let (arguments, earlier) = values.split_at(old.arguments(site.call).len());
        let target = copier.value(old.input(site.call, 1));
        let call = old.call(old.op(site.call).as_call().expect("a call"));
        // One site's heat says little of them all.
        let call = Call { heat: None, ..call.clone() };
        let outcomes = match old.op(site.call) {
            Op::Invoke(_, handler) => {
                let invoked = copier.b.invoke(call, target, arguments, handler);
                let unwound = invoked.unwind.map(|(pad, it)| (pad, Values::from_slice(&[it])));
                [Some((invoked.normal, invoked.results)), unwound]
            }
            _ => {
                let results = copier.b.plain_call(call, target, arguments);
                [Some((copier.b.suspend(), results)), None]
            }
        };
        let mut earlier = earlier.iter().copied();
        for (onward, (block, outcome)) in site.onward.iter().zip(outcomes.into_iter().flatten()) {
            let passed = onward.passed.iter().map(|passed| match *passed {
                Passed::Outcome(position) => outcome[position as usize],
                Passed::Earlier(_) => earlier.next().expect("passed by each site"),
            });
            let passed: Values = passed.collect();
            copier.b.resume_in(block);
            copier.jump(onward.join, &passed);
        }
    }
}
