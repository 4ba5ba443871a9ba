//! Scalar promotion: keeps in a variable the bytes that a loop stores at a fixed address, and
//! stores them once, when the loop is left.
//!
//! ```text
//! for x in xs { *p += x }   =>   t = *p; for x in xs { t += x }; *p = t
//! ```
//!
//! Nothing else in the loop may touch the bytes, and the loop has only plain accesses, so nothing
//! can see them meanwhile: it neither calls, nor unwinds, nor synchronises with another thread.
//!
//! The store on the way out must not be the first on its path, since the address could be invalid
//! or another thread's. So either the bytes were written just before the loop, or every whole
//! iteration writes them, and the first is peeled off.

use crate::analysis::alias::MemoryRange;
use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use smallvec::SmallVec;

pub struct Promote;

/// The most instructions in a loop, whose first iteration may be copied.
const MAX_SIZE: u32 = 60;
/// Each takes a register.
const MAX_PLACES: usize = 8;
/// How many effects before the loop are searched for a write.
const LOOK_BACK: usize = 16;

pub struct Place {
    address: NodeId,
    ty: Type,
    /// It holds once one of the stores has run.
    align: Align,
    needs_peeling: bool,
}

impl LoopPhase for Promote {
    type Plan = Vec<Place>;
    const NAME: &'static str = "promote";
    const DONE: &'static str = "given registers for what it stores";

    fn plan(&self, it: &Loop, _: &Context) -> Result<Vec<Place>, Declined> {
        let g = it.g;
        let is_fixed_store = |&n: &NodeId| {
            matches!(g.op(n), Op::Store(_)) && it.induction().is_invariant(g.input(n, 1))
        };
        let mut stores: SmallVec<[NodeId; 8]> = it.accesses().filter(is_fixed_store).collect();
        if stores.is_empty() || !it.has_only_plain_accesses() || it.size() > MAX_SIZE {
            return Err(Declined::Idle);
        }
        stores.sort_by_key(|&store| g.input(store, 1));
        let by_address = stores.chunk_by(|&a, &b| g.input(a, 1) == g.input(b, 1));
        let places: Vec<Place> =
            by_address.filter_map(|stores| Place::new(it, stores)).take(MAX_PLACES).collect();
        if places.is_empty() { Err(Declined::Idle) } else { Ok(places) }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Vec<Place>>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Promoter { plans, variables: Vec::new() }
        };
        rebuild(g, context, prepare).0
    }
}

impl Place {
    /// `stores` are all those of the loop at one address.
    fn new(it: &Loop, stores: &[NodeId]) -> Option<Place> {
        let g = it.g;
        let (address, ty) = (g.input(stores[0], 1), g.ty(g.input(stores[0], 2)));
        let bytes = MemoryRange::of_value(g, address, ty);
        // An iterator's pointer is a phi, of which alias analysis knows nothing.
        let is_elsewhere =
            |(other, _)| !g.escapes().objects_may_overlap(g, bytes.object, it.object_of(other));
        let is_harmless = |n: NodeId| {
            accessed(g, n).is_some_and(|own| own == (address, ty.bits()) || is_elsewhere(own))
                || g.escapes().access(g, n, &bytes) == Access::None
        };
        if !it.accesses().all(is_harmless) {
            return None;
        }
        let earlier = earlier_write(it, &bytes);
        let align = earlier.or_else(|| {
            let aligns = stores.iter().filter_map(|&store| stated_align(g, store));
            aligns.min().filter(|_| is_always_stored(it, stores))
        })?;
        Some(Place { address, ty, align, needs_peeling: earlier.is_none() })
    }
}

/// The address and width of a load or store.
fn accessed(g: &Graph, n: NodeId) -> Option<(NodeId, u32)> {
    match g.op(n) {
        Op::Load(_) => Some((g.input(n, 1), g.ty(n).bits())),
        Op::Store(_) => Some((g.input(n, 1), g.ty(g.input(n, 2)).bits())),
        _ => None,
    }
}

fn stated_align(g: &Graph, write: NodeId) -> Option<Align> {
    match g.op(write) {
        Op::Store(align) | Op::Copy(align) | Op::Move(align) | Op::Fill(align) => Some(align),
        _ => None,
    }
}

/// The alignment of the bytes, if they are among those of the plain writes that lead to the loop.
fn earlier_write(it: &Loop, bytes: &MemoryRange) -> Option<Align> {
    let g = it.g;
    let mut state = *g.phis(it.header).iter().find(|&&phi| g.ty(phi) == Type::MEMORY)?;
    for _ in 0..LOOK_BACK {
        state = g.input(state, 0);
        let align = stated_align(g, state)?;
        if let Some(start) = bytes.within(&MemoryRange::written_by(g, state)?) {
            return Some(align.at_offset(start));
        }
    }
    None
}

/// Whether no iteration comes round without one of the stores.
fn is_always_stored(it: &Loop, stores: &[NodeId]) -> bool {
    let g = it.g;
    // The blocks by whose ends one has run.
    let mut done = SmallVec::<[BlockId; 16]>::new();
    for &block in it.blocks {
        if stores.iter().any(|&store| g.block(store) == block)
            || block != it.header && g.predecessors(block).all(|from| done.contains(&from))
        {
            done.push(block);
        }
    }
    g.predecessors(it.header).skip(1).all(|latch| done.contains(&latch))
}

struct Promoter<'a> {
    plans: &'a Plans<'a, Vec<Place>>,
    /// The places of the loops that have been entered, each with its loop's header.
    variables: Vec<(BlockId, &'a Place, Variable)>,
}

impl<'a> Promoter<'a> {
    /// The places of the loop that holds a block.
    fn places_in(&self, g: &Graph, block: BlockId) -> impl Iterator<Item = (&'a Place, Variable)> {
        let header = g.loops().header(block).filter(|&header| self.plans.at(header).is_some());
        let all = if header.is_some() { &self.variables[..] } else { &[] };
        all.iter().filter(move |it| Some(it.0) == header).map(|it| (it.1, it.2))
    }
}

impl Rewrite for Promoter<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some((it, places)) = self.plans.at(block) {
            if places.iter().any(|place| place.needs_peeling) {
                copier.peel(it.blocks, self);
            }
            let Some(initial) = copier.b.enter(copier.label(block)) else { return };
            for place in places {
                let address = copier.value(place.address);
                let value = copier.b.load(place.ty, address, place.align);
                let variable = copier.b.variable(place.ty);
                copier.b.assign(variable, value);
                self.variables.push((block, place, variable));
            }
            copier.jump(block, &initial);
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let g = copier.old;
        let Some(access) = accessed(g, n) else { return copier.copy_node(n) };
        let promoted = self.places_in(g, g.block(n)).find(|it| it.0.address == access.0);
        match (g.op(n), promoted) {
            (Op::Load(_), Some((_, variable))) => {
                let value = copier.b.read(variable);
                let value = copier.b.bitcast(value, g.ty(n));
                copier.define(n, value);
            }
            (_, Some((place, variable))) => {
                let value = copier.value(g.input(n, 2));
                let value = copier.b.bitcast(value, place.ty);
                copier.b.assign(variable, value);
                copier.skip_effect(n);
            }
            // It may name a state in a loop, whose stores now come later.
            (Op::Load(align), None) if self.plans.around(g, g.block(g.input(n, 0))).is_some() => {
                let address = copier.value(access.0);
                let value = copier.b.load(g.ty(n), address, align);
                copier.define(n, value);
            }
            _ => copier.copy_node(n),
        }
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let g = copier.old;
        for (place, variable) in self.places_in(g, from).filter(|_| g.loops().is_exit(from, to)) {
            let (address, value) = (copier.value(place.address), copier.b.read(variable));
            copier.b.store(address, value, place.align);
        }
        copier.jump(to, arguments);
    }
}
