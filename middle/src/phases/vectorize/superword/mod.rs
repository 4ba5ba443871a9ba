//! Superword-level parallelism (SLP): does like operations on neighbouring fields in one vector
//! (Larsen and Amarasinghe, "Exploiting Superword Level Parallelism with Multimedia Instruction
//! Sets", 2000), bottom-up from their uses.
//!
//! # Method
//!
//! 1. [`seeds`] finds scalars that would be at home in one register: those stored side by side, a
//!    loop's like variables, and the like terms of a sum.
//! 2. [`packs`] follows their operands, as long as all lanes have the same operator. It ends in
//!    neighbouring loads, in constants, or in scalars that are gathered one by one.
//! 3. [`cost`] weighs the trees that share packs together, and keeps those that gain.
//! 4. [`emit`] builds their vectors. The scalars stay, and die unless something else needs them.
//!
//! A tree is kept as one scalar expression, for any of its lanes. So the loop vectoriser's
//! [`Widener`](super::widen::Widener) can make its vectors, in the narrowest lanes that will do.
//!
//! ```text
//! store p, (load a) * k                 v = load f32x2 a
//! store p + 4, (load a + 4) * k    =>   store p, v * splat k
//! ```
//!
//! # Why it is a refinement
//!
//! Each lane computes what its scalar did, without its flags. One that only passes through a sum or a
//! product is frozen first. Only integer sums and bitwise operations are reordered, and their terms
//! are frozen where the poison of the result would depend on the order.
//!
//! A vector is loaded where the first of its lanes was, and stored where the last was. Only plain
//! accesses lie in between, so all lanes were sure to run. None of those writes what a later lane
//! loads, or touches what an earlier lane stores, and no store is delayed past a load that needs it.

mod cost;
mod emit;
mod packs;
mod seeds;

use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use packs::Forest;

pub struct Superword;

impl RWPhase for Superword {
    const NAME: &'static str = "superword";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let target = context.target.vectors()?;
        let register_bytes = target.preferred_bytes(g.function.features);
        let seeds = seeds::find(g, register_bytes);
        if !seeds.iter().any(|seed| seed.computes(g)) {
            return None;
        }
        super::plan::vector_target(g, context).ok()?;
        let mut forest = Forest::grow(g, seeds);
        let ranges = super::ranges::Ranges::new(&forest.scratch);
        cost::keep_profitable(&mut forest, &ranges, target, context);
        // Moving fields in pairs alone does not repay a rebuild.
        forest.trees.iter().find(|tree| tree.seed.computes(g))?;
        for tree in &forest.trees {
            let lanes = tree.seed.groups[0].len();
            context.remark(g, tree.seed.place(), true, format_args!("{lanes} lanes vectorised"));
        }
        Some(emit::rebuilt(&forest, &ranges, target, context))
    }
}
