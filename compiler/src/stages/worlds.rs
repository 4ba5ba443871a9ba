//! The optimiser of each crate.

use crate::program::Program;
use brine_middle::{Graph, OptLevel, Pipeline, SymbolId, World};
use std::hash::Hash;

/// A world for each crate, and one each for the functions that stay at levels 0 and 1 wherever they
/// are.
pub struct Worlds<'w> {
    of_crates: Vec<World<'w>>,
    unoptimized: World<'w>,
    compact: World<'w>,
}

impl<'w> Worlds<'w> {
    pub fn new(program: &'w Program, pipeline: Option<&Pipeline>) -> Self {
        let world = |level| {
            World::new(level, &*program.backend)
                .thorough(program.is_whole())
                .with_pipeline(pipeline)
        };
        let of_crates = program.crates.iter().map(|owner| world(owner.opt_level)).collect();
        Self { of_crates, unoptimized: world(OptLevel::O0), compact: world(OptLevel::O1) }
    }

    pub fn of(&self, program: &Program, symbol: SymbolId, graph: &Graph) -> &World<'w> {
        match graph.function.opt_level {
            OptLevel::O0 => &self.unoptimized,
            OptLevel::O1 => &self.compact,
            _ => &self.of_crates[program.owner(symbol)],
        }
    }

    /// For a cache key: all that decides, besides a function's graph, how its world treats it.
    pub fn inputs<'p>(program: &'p Program, symbol: SymbolId) -> impl Hash + use<'p> {
        let owner = program.crate_of(symbol);
        (program.platform, program.is_whole(), owner.opt_level, &owner.disabled_phases)
    }
}
