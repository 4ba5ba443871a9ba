//! What a compilation is told besides the bitcode: the user's options, and each crate's settings.

use crate::{Error, Result};
use brine_middle::{OptLevel, Pipeline, World};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The name under which reading counts as a phase.
pub const READ: &str = "read";
/// The name under which the peepholes that reading applies can be switched off.
pub const PEEPHOLES: &str = "peepholes";

/// The same for the step between a whole program's rounds, and so for all rounds but the first.
pub const NARROW: &str = "narrow";
/// The same for a whole program's outlining.
pub const OUTLINE: &str = "outline";
/// The same for the compiler's own small versions of `memcpy` and its like.
pub const SMALL_HELPERS: &str = "small-helpers";

/// The options that apply to the whole program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Run the graph verifier between phases and the checker after register allocation.
    pub verify: bool,
    pub emit: Option<Emit>,
    pub bisect: Option<Bisect>,
    /// Names of phases to skip.
    pub disabled_phases: Vec<String>,
    /// Takes the place of the opt-levels' own.
    pub pipeline: Option<String>,
    pub remarks: Option<RemarkFilter>,
    /// The name of a function whose way through the phases is to be reported.
    pub explain: Option<String>,
    /// Whether the link is to report how deep the stack can get.
    #[serde(default)]
    pub stack_usage: bool,
    /// Major versions of LLVM whose bitcode is to be read although brine does not know them.
    pub tried_llvm_versions: Vec<String>,
}

impl Options {
    /// Whether the user wants to see the compiler at work, so that none may be skipped.
    pub fn shows_work(&self) -> bool {
        self.emit.is_some() || self.needs_lines()
    }

    /// Whether what is shown refers to lines of source, so that crates should have line tables.
    pub fn needs_lines(&self) -> bool {
        self.remarks.is_some() || self.explain.is_some()
    }

    pub fn allows_cache(&self) -> bool {
        !self.shows_work() && self.bisect.is_none()
    }

    pub(crate) fn verifies(&self) -> bool {
        self.verify || cfg!(debug_assertions)
    }

    pub(crate) fn is_enabled(&self, phase: &str) -> bool {
        !self.disabled_phases.iter().any(|name| name == phase)
    }

    /// Whether bisection leaves the function at its crate's level.
    pub(crate) fn optimizes(&self, symbol: &str) -> bool {
        self.bisect.is_none_or(|bisect| bisect.selects(symbol.as_bytes()))
    }

    pub(crate) fn check_phase_names(&self) -> Result<()> {
        let known =
            [World::phase_names(), vec![PEEPHOLES, NARROW, OUTLINE, SMALL_HELPERS]].concat();
        let forms = self.emit.iter().flat_map(|emit| &emit.forms);
        let emitted = forms.filter_map(|form| match form {
            EmitForm::GraphAfter(phase) if phase != READ => Some(phase),
            _ => None,
        });
        match self
            .disabled_phases
            .iter()
            .chain(emitted)
            .find(|name| !known.contains(&name.as_str()))
        {
            None => Ok(()),
            Some(unknown) => Err(Error::new(format!("there is no phase called `{unknown}`"))
                .help(format!("the phases are {}", known.join(", ")))),
        }
    }

    pub(crate) fn parse_pipeline(&self) -> Result<Option<Pipeline>> {
        let pipeline = self.pipeline.as_deref().map(Pipeline::parse).transpose();
        pipeline.map_err(|fault| {
            Error::new(format!("`--pipeline` is not understood {fault}"))
                .help(format!("level 3 runs `{}`", World::pipeline_text(OptLevel::O3)))
        })
    }

    /// Lets a command refuse a wrong pipeline before it builds anything.
    pub fn check_pipeline(&self) -> Result<()> {
        self.parse_pipeline().map(drop)
    }
}

/// A request to say what the optimiser does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemarkFilter {
    /// Only for the source files under this.
    pub folder: PathBuf,
    /// The phases to hear from.
    pub phases: Vec<String>,
}

impl RemarkFilter {
    /// The names that `phases` may have.
    pub fn kinds() -> Vec<&'static str> {
        World::phase_names()
    }
}

/// A request to write out functions as they pass through the compiler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Emit {
    /// Selects the functions whose demangled name or symbol contains this text.
    pub filter: String,
    pub forms: Vec<EmitForm>,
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

/// The records of the files that hold bitcode, by path.
pub type CrateRecords = BTreeMap<PathBuf, CrateRecord>;

/// What rustc was told about a crate that its bitcode does not say.
///
/// Saved links hold these as JSON, so the names of fields and values must stay readable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrateRecord {
    pub name: String,
    pub opt_level: OptLevel,
    pub debuginfo: DebugInfo,
    /// The phases that rustc's options switch off. Links that were saved earlier name none.
    #[serde(default)]
    pub disabled_phases: Vec<String>,
    /// Whether `-Clink-dead-code` is on. Links that were saved earlier do not say.
    #[serde(default)]
    pub keeps_dead_code: bool,
    /// Where rustc ran, which is what the paths in assembly text are relative to. Links that were
    /// saved earlier name none.
    #[serde(default)]
    pub folder: Option<String>,
    /// Whether it has many modules only because brine has turned on incremental mode. Links that
    /// were saved earlier do not say.
    #[serde(default)]
    pub is_split: bool,
    /// Whether a link of this crate is optimised as a whole, with the standard
    /// library compiled from its bitcode. Links that were saved earlier do not say.
    #[serde(default)]
    pub is_whole_program: bool,
    /// Whether it is a program of tests. Links that were saved earlier do not say.
    #[serde(default)]
    pub is_test: bool,
}

/// The values of `-Cdebuginfo`, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DebugInfo {
    None,
    LineTables,
    Limited,
    Full,
}
