//! Profile-guided optimisation of one function: where it is counted, and what the counts make of it.
//!
//! A function is counted as a first round of the optimiser leaves it. Small callees are inlined by
//! then, so each copy of an iterator's test has counts of its own, and few counters are needed.
//! [`Sites`] lists the places. With that list, [`count`](Sites::count) adds the counters in one
//! build, and [`annotate`](Sites::annotate) writes what they showed into the graph in a later one.
//! Ordinary rounds of the optimiser follow both.
//!
//! Counts reach a graph only as [`Ratio`]s, which have no meaning in `docs/ir.md`, and as guarded
//! guesses of a call's target. So any counts at all, right or wrong, only refine a function.

mod annotate;
mod count;

pub use annotate::Measured;
pub use count::{CELL_BYTES, FIRST_SITE_CELL};

use crate::ir::*;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// What is counted at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SiteKind {
    /// Each successor of an If or a Switch.
    Branch { arms: u32 },
    /// The targets of a call through a pointer.
    IndirectCall,
}

/// The places that are counted in one graph, in the order of its blocks. Code that only an exception
/// reaches has none.
pub struct Sites(Vec<(NodeId, SiteKind)>);

impl Sites {
    pub fn of(g: &Graph) -> Sites {
        let (mut sites, mut is_unwinding) = (Vec::new(), vec![false; g.block_count()]);
        for block in g.blocks() {
            let (head, end) = (g.head(block), g.terminator(block));
            is_unwinding[block.index()] = match g.op(head) {
                Op::Start => false,
                Op::Proj(1) if matches!(g.op(g.input(head, 0)), Op::Invoke(..)) => true,
                _ => g.predecessors(block).all(|from| from >= block || is_unwinding[from.index()]),
            };
            let kind = |n: NodeId| match g.op(n) {
                Op::If(_) | Op::Switch(_) => {
                    Some(SiteKind::Branch { arms: g.successors(block).len() as u32 })
                }
                Op::Call(_) | Op::Invoke(..) if !g.is_constant(g.input(n, 1)) => {
                    Some(SiteKind::IndirectCall)
                }
                _ => None,
            };
            if !is_unwinding[block.index()] {
                sites.extend(
                    g.body(block).iter().chain([&end]).filter_map(|&n| Some((n, kind(n)?))),
                );
            }
        }
        Sites(sites)
    }

    pub fn kinds(&self) -> impl ExactSizeIterator<Item = SiteKind> {
        self.0.iter().map(|site| site.1)
    }

    /// Hashes what counts must agree with: each site's kind, its comparison, its depth in loops, and
    /// the arm of an earlier site that leads to it. Straight code and constants are left out, so most
    /// edits of those keep the hash. Profiles store it, so the bytes must never change.
    pub fn hash_shape(&self, g: &Graph, state: &mut impl Hasher) {
        // By block: the nearest arm of a site above it, as the site's number from 1 and the arm's.
        let mut under = vec![[0u32; 2]; g.block_count()];
        for (number, &(n, _)) in (1..).zip(&self.0).filter(|(_, it)| it.1 != SiteKind::IndirectCall)
        {
            (0..)
                .zip(g.successors(g.block(n)))
                .for_each(|(arm, to)| under[to.index()] = [number, arm]);
        }
        for block in g.blocks() {
            if under[block.index()] == [0; 2] {
                under[block.index()] = under[g.idom(block).index()];
            }
        }
        for &(n, kind) in &self.0 {
            let (arms, test) = match (kind, g.op(g.input(n, 0))) {
                (SiteKind::IndirectCall, _) => (0, 0),
                (SiteKind::Branch { arms }, Op::Cmp(cond)) => (arms, 1 + cond as u32),
                (SiteKind::Branch { arms }, _) => (arms, 0),
            };
            let [site, arm] = under[g.block(n).index()];
            for word in [arms, test, g.loops().depth(g.block(n)), site, arm] {
                state.write(&word.to_le_bytes());
            }
        }
    }
}

/// Hashes enough of a function's code to tell it from others of its name and shape, such as the
/// closures of one function. Large constants are left out, since those of a `TypeId` differ from one
/// checkout to the next.
pub fn hash_operations(g: &Graph, state: &mut impl Hasher) {
    for n in g.nodes().filter(|&n| !g.op(n).is_hint() && !g.op(n).is_marker()) {
        let op = g.op(n);
        std::mem::discriminant(&op).hash(state);
        match op {
            Op::Const(bits)
                if g.ty(n).is_float() || i32::try_from(g.ty(n).signed(bits)).is_ok() =>
            {
                state.write(&bits.to_le_bytes())
            }
            Op::Cmp(cond) => state.write_u8(cond as u8),
            _ => {}
        }
    }
}

impl Graph {
    /// The symbols whose addresses serve otherwise than as the targets of calls.
    pub fn addresses_taken(&self) -> impl Iterator<Item = SymbolId> {
        let inputs = self.nodes().flat_map(move |n| {
            let is_call = self.op(n).as_call().is_some();
            self.inputs(n).iter().skip(if is_call { 2 } else { 0 })
        });
        inputs.filter_map(|&input| match self.op(input) {
            Op::Address(symbol) => Some(symbol),
            _ => None,
        })
    }
}
