//! Reassociation: reorders a loop's sums, products and exclusive ors of integers.
//!
//! | An expression such as | becomes | so that |
//! |---|---|---|
//! | `(x + a) + b`, with invariants `a` and `b` | `(a + b) + x` | one addition leaves the loop |
//! | `(total + x) + y` | `(x + y) + total` | the next iteration waits for one addition, not two |
//!
//! The second holds for any term that comes late because it waits for the iteration before, as in the
//! rounds of a hash (tree-height reduction), and for the [addresses] of loads.
//!
//! These operators wrap, so their order changes no bit, nor which bytes are poison. Flags are
//! dropped, since a partial sum may overflow that did not exist before. `And` and `Or` are left
//! alone, because one operand may hide another's poison.

mod addresses;

use crate::analysis::loops::Loop;
use crate::analysis::timing::{Timing, latency};
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, rebuild};
use addresses::Address;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::LazyCell;

pub struct Reassociate;

const MAX_NODES: usize = 400;
const MAX_TERMS: usize = 16;

pub struct Plan {
    trees: Vec<Tree>,
    addresses: Vec<Address>,
}

/// An expression of one operator, with its terms in their new order.
#[derive(Clone)]
struct Tree {
    /// Its old nodes, the root first.
    nodes: Values,
    op: Op,
    terms: SmallVec<[Term; 4]>,
}

#[derive(Clone, Copy)]
struct Term {
    value: NodeId,
    is_subtracted: bool,
}

/// The order of the terms: by how late they are known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Invariant,
    Varying,
    /// It waits for the iteration before, until this cycle.
    Late(u32),
}

impl LoopPhase for Reassociate {
    type Plan = Plan;
    const NAME: &'static str = "reassociate";
    const DONE: &'static str = "given shorter sums";

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        if it.nodes.len() > MAX_NODES || it.has_calls() {
            return Err(Declined::Idle);
        }
        let (mut trees, mut inner) = (Vec::new(), Values::new());
        let timing = LazyCell::new(|| Timing::new(it));
        let overflows = it.nodes.iter().filter(|&&n| matches!(it.g.op(n), Op::Overflows(_)));
        let checked: Vec<_> = overflows.map(|&n| it.g.operands(n)).collect();
        // One instruction gives such a value and its overflow, so it stays as it is.
        let operator =
            |n: NodeId| operator(it.g, n).filter(|_| !checked.contains(&it.g.operands(n)));
        for &root in it.nodes.iter().rev() {
            if let Some(op) = operator(root).filter(|_| !inner.contains(&root)) {
                let tree = Tree::new(it, root, op, |n| operator(n) == Some(op));
                inner.extend_from_slice(&tree.nodes[1..]);
                if tree.terms.len() > 2 {
                    trees.extend(tree.reordered(it, &timing));
                }
            }
        }
        let max_scale = context.costs(it.g).max_index_scale.into();
        let address = |&load: &NodeId| Address::of(it, load, max_scale, || &timing);
        let addresses: Vec<_> = it.nodes.iter().filter_map(address).collect();
        match trees.is_empty() && addresses.is_empty() {
            true => Err(Declined::Idle),
            false => Ok(Plan { trees, addresses }),
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let trees: Vec<Tree> = plans.all().flat_map(|it| &it.trees).cloned().collect();
        let addresses = plans.all().flat_map(|it| &it.addresses).map(|&it| (it.node, it));
        let addresses: FxHashMap<NodeId, Address> = addresses.collect();
        let places =
            trees.iter().enumerate().flat_map(|(at, it)| it.nodes.iter().map(move |&n| (n, at)));
        let tree_of: FxHashMap<NodeId, usize> = places.collect();
        let prepare = |copier: &mut Copier| {
            copier.floating = Some(Box::new(move |b, _, copies, n| match addresses.get(&n) {
                Some(address) => address.build(b, copies),
                None => trees[*tree_of.get(&n)?].build(b, copies, n),
            }));
        };
        rebuild(g, context, prepare).0
    }
}

/// The operator of a tree that the node can be part of.
fn operator(g: &Graph, n: NodeId) -> Option<Op> {
    match g.op(n) {
        Op::Add | Op::Sub => Some(Op::Add),
        op @ (Op::Mul | Op::Xor) => Some(op),
        _ => None,
    }
    .filter(|_| g.ty(n).is_int())
}

impl Tree {
    /// The tree at `root`, with its terms in their old order.
    fn new(it: &Loop, root: NodeId, op: Op, may_join: impl Fn(NodeId) -> bool) -> Tree {
        let (g, induction) = (it.g, it.induction());
        let (mut terms, mut nodes) = (SmallVec::<[Term; 4]>::new(), Values::new());
        let mut pending: SmallVec<[Term; 4]> =
            smallvec::smallvec![Term { value: root, is_subtracted: false }];
        while let Some(term @ Term { value, is_subtracted }) = pending.pop() {
            let is_inner = may_join(value)
                && g.use_count(value) == 1
                && !induction.is_invariant(value)
                && terms.len() + pending.len() < MAX_TERMS;
            if value == root || is_inner {
                let (a, b) = g.operands(value);
                pending.push(Term {
                    value: b,
                    is_subtracted: is_subtracted ^ (g.op(value) == Op::Sub),
                });
                pending.push(Term { value: a, is_subtracted });
                nodes.push(value);
            } else {
                terms.push(term);
            }
        }
        Tree { nodes, op, terms }
    }

    /// The same in another order, if that is better.
    fn reordered(mut self, it: &Loop, timing: &Timing) -> Option<Tree> {
        let (g, induction, root) = (it.g, it.induction(), self.nodes[0]);
        let rank = |&Term { value, .. }: &Term| match value {
            _ if induction.is_invariant(value) => Rank::Invariant,
            _ if timing.is_late(value) => Rank::Late(timing.ready(value)),
            _ => Rank::Varying,
        };
        self.terms.sort_by_key(|term| (rank(term), term.value));
        let each = latency(g, root);
        let cycles = self.terms.iter().map(|term| timing.ready(term.value));
        let ready = cycles.reduce(|partial, next| partial.max(next) + each)?;
        let is_sooner = timing.is_late(root) && ready < timing.ready(root);
        // A constant is best left outermost, where an address may absorb it.
        let is_hoistable =
            |term: &&Term| rank(term) == Rank::Invariant && !g.is_constant(term.value);
        let gains = is_sooner || self.terms.iter().filter(is_hoistable).count() > 1;
        // Strength reduction does better with a linear value.
        (gains && !induction.is_linear(root)).then_some(self)
    }

    /// The new root, if `n` is the old one. For another node it makes as much of the tree as it can,
    /// so that each term is added as early as it was, and does not hold a register until the end.
    fn build(&self, b: &mut Builder, copies: &[NodeId], n: NodeId) -> Option<NodeId> {
        let terms = self.terms.iter().map(|it| Term { value: copies[it.value.index()], ..*it });
        let mut terms = terms.take_while(|term| term.value != NodeId::NONE);
        let first = terms.next()?;
        // Some term is not subtracted, and from there on neither is the sum.
        let total = terms.fold(first, |sum, term| {
            let value = match (sum.is_subtracted, term.is_subtracted) {
                (false, true) => b.binary(Op::Sub, sum.value, term.value),
                (true, false) => b.binary(Op::Sub, term.value, sum.value),
                _ => b.binary(self.op, sum.value, term.value),
            };
            Term { value, is_subtracted: sum.is_subtracted && term.is_subtracted }
        });
        (n == self.nodes[0]).then_some(total.value)
    }
}
