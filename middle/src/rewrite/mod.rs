//! What phases build their new graphs with: the copier, and the rewrites that several of them share.

mod copier;
pub(crate) mod counting;
pub(crate) mod diamonds;
pub(crate) mod guessing;
pub(crate) mod inlining;
mod loops;

pub use copier::{Copier, Exits, Rewrite, rebuild, rebuild_with_room};
pub use loops::{Declined, LoopPhase, Plans};
