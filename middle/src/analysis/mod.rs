//! Facts about a graph, found without changing it.

pub mod alias;
pub mod bits;
pub mod cost;
pub mod effects;
pub mod failures;
pub mod fold;
pub mod frame_access;
pub mod frequency;
pub mod induction;
pub mod iteration;
pub mod loops;
pub mod range;
pub mod tail_calls;
pub mod timing;
pub mod uses;

use crate::ir::Graph;
use std::sync::OnceLock;
use {alias::Escapes, frequency::Frequencies, loops::Loop, loops::Loops, loops::Members};

/// The analyses that have been asked of a finished graph, kept for the phases that leave it alone.
#[derive(Default)]
pub(crate) struct CachedAnalyses {
    escapes: OnceLock<Escapes>,
    loops: OnceLock<Loops>,
    innermost: OnceLock<Vec<Members>>,
    nests: OnceLock<Vec<Members>>,
    frequencies: OnceLock<Frequencies>,
}

impl Graph {
    pub fn escapes(&self) -> &Escapes {
        self.analyses.escapes.get_or_init(|| Escapes::new(self))
    }

    pub fn loops(&self) -> &Loops {
        self.analyses.loops.get_or_init(|| Loops::new(self))
    }

    pub fn innermost_loops(&self) -> impl Iterator<Item = Loop<'_>> {
        let all = self.analyses.innermost.get_or_init(|| Members::of_loops(self, 0));
        all.iter().map(|members| Loop::new(self, members))
    }

    /// The loops that hold innermost loops, and no others.
    pub fn loop_nests(&self) -> impl Iterator<Item = Loop<'_>> {
        let all = self.analyses.nests.get_or_init(|| Members::of_loops(self, 1));
        all.iter().map(|members| Loop::new(self, members))
    }

    pub fn frequencies(&self) -> &Frequencies {
        self.analyses.frequencies.get_or_init(|| Frequencies::new(self, self.loops()))
    }
}

/// A copy of a graph works them out again.
impl Clone for CachedAnalyses {
    fn clone(&self) -> CachedAnalyses {
        CachedAnalyses::default()
    }
}

impl std::fmt::Debug for CachedAnalyses {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}
