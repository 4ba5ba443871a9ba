//! Two files beside a test program: what its tests reach, and with what they have passed. Both are
//! derived data. Without either, more tests run.

use crate::digests::{self, Digest};
use crate::memo::{Stamp, replace_with_json};
use brine_compiler::{Reach, TestReach};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::Path;
use std::time::SystemTime;

const REACH: &str = "brine-tests";
const HISTORY: &str = "brine-passed";

/// Stands for a program whose tests cannot be told apart.
pub const WHOLE_PROGRAM: &str = "";

/// A digest for each test, by its name.
pub type Tests = BTreeMap<String, Digest>;

#[derive(Serialize, Deserialize)]
struct Linked {
    /// The program's size and time of modification.
    program: (u64, (i64, i64)),
    /// Of the shared libraries and the scripts that the link read.
    other_inputs: Digest,
    reach: TestReach,
}

impl Linked {
    fn of(program: &Path) -> Option<Self> {
        read::<Self>(program, REACH).filter(|linked| Some(linked.program) == stamp(program))
    }
}

fn stamp(program: &Path) -> Option<(u64, (i64, i64))> {
    Stamp::of(program).map(|stamp| (stamp.size, stamp.modified))
}

/// Whether one test may end the program before the others have run. Its status then says nothing of them.
pub fn may_end_early(program: &Path) -> bool {
    let Some(Linked { reach, .. }) = Linked::of(program) else { return false };
    reach.tests.iter().flatten().any(|(_, test)| test.exits)
}

/// For the linker, once it has written `program`.
pub fn note_link(program: &Path, reach: TestReach, other_inputs: Digest) {
    if let Some(stamp) = stamp(program) {
        let linked = Linked { program: stamp, other_inputs, reach };
        _ = replace_with_json(&program.with_extension(REACH), &linked);
    }
}

/// The tests of a program as they are now, when they are run with `options`.
///
/// Which program a test starts is not known, so one that may start any depends on `last_build`.
pub fn current(program: &Path, last_build: &Path, options: impl Hash) -> Tests {
    let now = || digests::of(SystemTime::now());
    let last_build = digests::of_file(last_build).unwrap_or_else(|_| now());
    let Some(Linked { other_inputs, reach, .. }) = Linked::of(program) else {
        return [(WHOLE_PROGRAM.into(), digests::of((stamp(program), last_build, options)))].into();
    };
    let state = |reach: Reach| (reach.digest, reach.starts_programs.then_some(last_build));
    let shared = digests::of((state(reach.shared), other_inputs, options));
    let Some(reached) = reach.tests else { return [(WHOLE_PROGRAM.into(), shared)].into() };
    let mut tests = Tests::new();
    for (name, own) in reached {
        // A message may equal another test's name.
        let digest = tests.entry(name).or_insert(shared);
        *digest = digests::of((*digest, state(own)));
    }
    tests
}

/// The tests that passed when they last ran, as they were then.
#[derive(Default, Serialize, Deserialize)]
pub struct History(pub Tests);

impl History {
    pub fn of(program: &Path) -> Self {
        read(program, HISTORY).unwrap_or_default()
    }

    pub fn has_passed(&self, name: &str, digest: Digest) -> bool {
        self.0.get(name) == Some(&digest)
    }

    pub fn save(&self, program: &Path) {
        let file = program.with_extension(HISTORY);
        if replace_with_json(&file, self).is_err() {
            _ = std::fs::remove_file(file);
        }
    }
}

fn read<T: DeserializeOwned>(program: &Path, extension: &str) -> Option<T> {
    serde_json::from_slice(&std::fs::read(program.with_extension(extension)).ok()?).ok()
}
