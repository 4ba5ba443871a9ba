//! What the user asked of the compiler and linker, as it reaches the linker process.

use crate::cache::CacheSettings;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The options of one build. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// An exact number of threads. Without one, threads come from cargo's jobserver.
    pub threads: Option<usize>,
    /// Run the graph verifier between phases and the checker after register allocation.
    pub verify: bool,
    pub emit: Option<Emit>,
    pub bisect: Option<Bisect>,
    /// Names of phases to skip. The compiler refuses those it does not know.
    pub disabled_phases: Vec<String>,
    /// Takes the place of the opt-levels' own. The command has seen that it parses.
    pub pipeline: Option<String>,
    /// Say what the optimiser does with the source files under this folder.
    pub remarks: Option<PathBuf>,
    /// The name of a function whose way through the phases is to be reported.
    pub explain: Option<String>,
    /// Save each link in a folder of its own under this one, for `cargo brine replay`.
    pub save_links: Option<PathBuf>,
    pub cache: Option<CacheSettings>,
}

impl Settings {
    /// Gets rid of a large value at the end of a link. The process is about to end, which frees
    /// memory far faster, unless it is a bisection, which links again and again.
    pub fn discard<T>(&self, value: T) {
        if self.bisect.is_none() {
            std::mem::forget(value);
        }
    }

    /// Whether the user wants to see the compiler at work, so that none may be skipped.
    pub fn shows_work(&self) -> bool {
        self.emit.is_some() || self.remarks.is_some() || self.explain.is_some()
    }
}

/// A request to write out functions as they pass through the compiler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Emit {
    /// Selects the functions whose demangled name or symbol contains this text.
    pub filter: String,
    pub forms: Vec<EmitForm>,
    pub folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EmitForm {
    /// The graph when all phases are done.
    Graph,
    /// The graph after each run of the named phase.
    GraphAfter(String),
    /// The graph as read, and after each run of every phase.
    GraphAfterAll,
    Schedule,
    Assembly,
}

/// Selects the functions to optimise by a hash of their symbol. The rest are compiled at level 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bisect {
    Nothing,
    /// By the hash's low bits. Each further bit halves the selection.
    Suffix {
        bits: u64,
        len: u32,
    },
    Below(u64),
}

impl Bisect {
    pub fn selects(self, symbol: &[u8]) -> bool {
        let hash = u64::from(Self::hash(symbol));
        match self {
            Self::Nothing => false,
            Self::Suffix { bits, len } => (hash ^ bits).trailing_zeros() >= len,
            Self::Below(bound) => hash < bound,
        }
    }

    pub fn hash(symbol: &[u8]) -> u32 {
        // FNV-1a, written out so that a pattern means the same in every build of brine.
        let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = symbol.iter().fold(0xcbf2_9ce4_8422_2325, step);
        (hash ^ hash >> 32) as u32
    }
}
