//! Register allocation by priority, with coalescing, eviction and live-range splitting.
//!
//! The scheme is Chow and Hennessy's priority-based colouring, refined as in Olesen's greedy
//! allocator for LLVM. It works on SSA form throughout, and knows nothing of any target: it reads a
//! [`Function`] of operands and constraints, and a [`RegisterFile`].
//!
//! # Terms
//!
//! - A *point* is a moment in the function as it is laid out. Each instruction has an early one, at
//!   which it reads, and a late one, at which it writes. A *span* is a run of points.
//! - A *value* is a virtual register. Its live range is a list of spans, with exact holes.
//! - A *web* is a set of values that are never live together and would like one register, such as a
//!   phi and its inputs. A web has at most one spill slot.
//! - A *bundle* is a part of a web that gets one register for all its spans. Each web starts as one
//!   bundle. Wherever no assigned bundle covers a web, the web is in its spill slot.
//!
//! # Method
//!
//! 1. `hoist` moves constants out of loops, and merges equal ones.
//! 2. `liveness` finds each value's live range.
//! 3. `ties` picks the input that each two-address result overwrites. `webs` then coalesces those
//!    pairs and the phis, the most frequent first, where their ranges do not overlap.
//! 4. `uses` lists what each web gains from a register at each use, weighted by the block's
//!    frequency. It also reserves fixed operands and clobbers in `occupancy`, the table of which
//!    register is taken at which point.
//! 5. `assign` takes bundles from a priority queue, long ones first. A bundle gets a free register if
//!    there is one, and prefers that which saves the most moves. Otherwise `evict` may take one from
//!    bundles of less weight (gain for their length), which return to the queue. Otherwise `split`
//!    cuts the bundle, and its pieces join the queue. Where size matters, `short_forms` then has
//!    bundles trade registers so that more instructions are short.
//! 6. `resolve` turns the bundles into a location for each operand, and finds the moves between them.
//!    `parallel_move` orders the moves of each gap, and `dead_moves` drops those that nothing reads.
//! 7. `checker` proves the result right, in debug builds and under `--verify`.
//!
//! Cuts go from coarse to fine: around rarely executed calls, around loops, around the region in which
//! some register is free (`region`), by block, and at last around single instructions. A bundle never
//! goes back to a coarser stage, and one around a single instruction outweighs all others. So the loop
//! ends, and fails only if one instruction needs more registers than there are.
//!
//! Spilling is no step of its own: it is what happens to the pieces that have no uses. A constant or an
//! address is never spilled, but *rematerialised*: its instruction is repeated in place of a reload.
//! A callee-saved register costs a save and a restore the first time that it is used, so a bundle
//! that gains less than that does not start one.
//!
//! # What it requires
//!
//! - Each value has one definition, which dominates its uses.
//! - No edge is critical: only a jump leads to a block with several predecessors. So the moves of an
//!   edge always have a place, before the jump or at the start of the successor.
//! - Moves and rematerialisations may go between any two instructions, so they must leave the
//!   condition flags alone wherever those are live.
//!
//! # What it leaves
//!
//! The blocks and the order of their instructions are unchanged, but for constants. The
//! [`Allocation`] gives each operand a location that meets its constraint, and lists the moves to
//! insert. Phis have become such moves, and no move goes from memory to memory. It also says which
//! registers are written and how large the spill area is, from which a target lays out its frame.
//!
//! # Example
//!
//! ```text
//! loop:  i = phi(0, j)                  loop:
//!        if rare(i) -> slow, next              if rare(r0) -> slow, next
//! slow:  call report                    slow:  store r0 -> [0]
//!        jump next                             call report
//! next:  j = add i, 1                          load  [0] -> r0
//!        jump loop                      next:  add r0, 1
//!                                              jump loop
//! ```
//!
//! `i` and `j` form one web, so the phi needs no move. The call clobbers every caller-saved register,
//! so none is free for the whole web, and a callee-saved one would cost more than the call is likely
//! to. The web is therefore split around the call. The piece in the loop gets `r0`. The piece across
//! the call has no uses, so it stays in the spill slot, and `resolve` adds the store and the load.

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
mod short_forms;
mod spill_slots;
mod split;
#[cfg(test)]
mod tests;
mod ties;
mod uses;
mod webs;

pub(crate) use allocation::Item;
pub use allocation::{Allocation, Loc, Move, Step};
pub(crate) use hoist::MIN_HOISTING_GAIN;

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
    assigner.seek_short_forms();
    let resolver = resolve::Resolver::new(&cfg, &liveness, &webs, &assigner.bundles);
    let mut allocation = resolver.run(&ties, &assigner.occupancy, registers);
    if assigner.has_split {
        dead_moves::remove(&cfg, &ties.operands, &mut allocation);
    }
    body.operands = ties.operands;
    Ok(allocation)
}
