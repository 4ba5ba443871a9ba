//! Compares brine with plain rustc on generated cases, and shrinks the first that differs.
//!
//! A case is a module whose `run` feeds a checksum. It depends on its seed alone, so a case that
//! fails among a hundred can be repeated by itself.
//!
//! [`fuzz`] makes random input of another kind, for the tests of the parsers.

pub mod fuzz;
mod intrinsics;
mod loops;
mod programs;
mod project;
mod random;
mod signatures;

pub use intrinsics::Chain;
pub use loops::Loop;
pub use programs::Program;
pub use project::Project;
pub use signatures::Signature;

use brine_machines::Machine;
use project::Fault;
use std::ops::Range;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const CASES_PER_BINARY: usize = 100;
/// An `i` makes the build incremental, in which rustc inlines nothing and writes many modules.
pub const OPT_LEVELS: &[&str] = &["0", "1", "2", "3", "3i", "s", "z"];
const CANDIDATES_PER_BINARY: usize = 16;

pub trait Case: Clone {
    /// What every binary of these cases starts with.
    const PRELUDE: &'static str;

    /// Whether its checksum is to come from rustc's program for the target, and not for the host.
    /// Most cases see the width of `usize`, and whether a panic unwinds.
    fn depends_on(target: &str) -> bool {
        Machine::of(target).is_some_and(|machine| machine.word_bits != 64 || machine.is_board())
    }

    /// Whether there are such cases for this target.
    fn exists_for(_target: &str) -> bool {
        true
    }

    fn new(seed: u64, target: &str) -> Self;

    /// The items of the case's module. `id` tells its symbols from those of other cases.
    fn module(&self, id: usize) -> String;

    /// Its part of the objects that the C compiler and plain rustc build.
    fn partners(&self, _id: usize) -> Option<Partners> {
        None
    }

    /// The cases that are one step simpler, the largest steps first.
    fn simpler(&self) -> Vec<Self>;
}

pub struct Partners {
    pub c: String,
    pub rust: String,
}

fn word_bits(target: &str) -> usize {
    Machine::of(target).map_or(64, |machine| machine.word_bits)
}

/// Checks the cases of these seeds in one binary, at each of the opt-levels. A difference is an
/// error that shows the reduced case, which is also left in the project.
pub fn compare<C: Case>(project: &Project, seeds: Range<u64>, levels: &[&str]) -> Result<()> {
    let cases: Vec<C> = seeds.clone().map(|seed| C::new(seed, &project.target)).collect();
    let Some(Fault { case, level, symptom }) = project.first_fault(&cases, levels)? else {
        return Ok(());
    };
    let subject = format!("at opt-level {level}, seed {}", seeds.start + case as u64);
    eprintln!("{subject} {symptom}");
    if project.first_fault(&cases[case..=case], &[level])?.is_none() {
        return Err(format!("{subject} {symptom}, but only among the seeds {seeds:?}").into());
    }
    eprintln!("reducing it");
    let case = reduce(project, cases[case].clone(), level)?;
    let fault = project.first_fault(std::slice::from_ref(&case), &[level])?;
    let symptom = fault.map_or(symptom, |fault| fault.symptom);
    let (module, folder) = (case.module(0), project.folder.display());
    Err(format!("{subject} {symptom}\nreduced, in `{folder}`:\n{module}").into())
}

/// Takes simpler cases that still fail, until there is none.
fn reduce<C: Case>(project: &Project, mut case: C, level: &str) -> Result<C> {
    // Steps that were refused are tried again only after the others.
    let (mut next, mut has_shrunk) = (0, false);
    loop {
        let candidates: Vec<C> =
            case.simpler().into_iter().skip(next).take(CANDIDATES_PER_BINARY).collect();
        if candidates.is_empty() {
            if !has_shrunk {
                return Ok(case);
            }
            (next, has_shrunk) = (0, false);
        } else if let Some(fault) = project.first_fault(&candidates, &[level])? {
            case = candidates[fault.case].clone();
            (next, has_shrunk) = (next + fault.case, true);
        } else {
            next += candidates.len();
        }
    }
}
