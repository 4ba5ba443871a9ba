//! Register allocation by priority, with eviction and live-range splitting.
//!
//! The scheme is that of Chow and Hennessy's priority-based colouring, refined as in Olesen's
//! greedy allocator, on SSA form throughout:
//!
//! 1. `liveness` finds each value's spans of program points, two points to an instruction.
//! 2. `ties` picks the input of each two-address result, and `webs` coalesces those and the phis.
//! 3. `uses` prices each web's uses by frequency, and reserves the fixed registers.
//! 4. `assign` gives each web a register, has `evict` free one, or has `split` cut it:
//!    around rare calls, around loops,
//!    around interference (`region`), by block, and at last by instruction.
//! 5. `resolve` finds the moves, `parallel_move` orders them, and `dead_moves` prunes them.
//! 6. `checker` proves the result right.
//!
//! For example, a loop counter that crosses only a cold call keeps a caller-saved register in the
//! loop, and is stored and reloaded beside that call.

mod allocation;
mod assign;
mod bundles;
mod calls;
mod cfg;
mod checker;
mod dead_moves;
mod dominators;
mod evict;
pub mod function;
mod hoist;
mod listing;
mod liveness;
mod loops;
mod occupancy;
mod parallel_move;
mod region;
mod resolve;
mod spill_slots;
mod split;
#[cfg(test)]
mod tests;
mod ties;
mod uses;
mod webs;

pub(crate) use allocation::Item;
pub use allocation::{Allocation, Loc, Move, Step};

use crate::registers::RegisterFile;
use function::{Body, Function};

/// An instruction needs more registers at once than the target has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutOfRegisters;

impl std::fmt::Display for OutOfRegisters {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an instruction needs more registers at once than the target has")
    }
}

impl std::error::Error for OutOfRegisters {}

/// Allocates registers, and may move the function's constants and exchange its commutative inputs.
///
/// With `verify`, and in debug builds, panics if the checker finds a fault.
pub fn allocate<I: std::fmt::Debug + PartialEq, L>(
    function: &mut Function<I, L>,
    registers: &RegisterFile,
    verify: bool,
) -> Result<Allocation, OutOfRegisters> {
    function.propagate_copies();
    hoist::hoist_constants(function);
    let allocation = allocate_body(&mut function.body, registers)?;
    if (verify || cfg!(debug_assertions))
        && let Err(fault) = checker::check(&function.body, registers, &allocation)
    {
        panic!("wrong register allocation {fault}\n{function}\n{}", allocation.listing(function));
    }
    Ok(allocation)
}

fn allocate_body(body: &mut Body, registers: &RegisterFile) -> Result<Allocation, OutOfRegisters> {
    body.widen_phi_arguments();
    let cfg = cfg::Cfg::new(body);
    let mut liveness = liveness::Liveness::new(&cfg);
    let mut ties = ties::Ties::new(&cfg, &mut liveness);
    let webs = webs::Webs::new(&cfg, &liveness, &mut ties.affinities);
    let mut occupancy = occupancy::Occupancy::new(cfg.point_count());
    let uses = uses::collect(&cfg, &liveness, &ties, &webs, &mut occupancy);
    let mut assigner = assign::Assigner::new(&cfg, &webs, registers, occupancy);
    assigner.run(&uses)?;
    let resolver = resolve::Resolver::new(&cfg, &liveness, &webs, &assigner.bundles);
    let mut allocation = resolver.run(&ties, &assigner.occupancy, registers);
    if assigner.has_split {
        dead_moves::remove(&cfg, &ties.operands, &mut allocation);
    }
    body.operands = ties.operands;
    Ok(allocation)
}
