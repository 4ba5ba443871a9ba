//! Seeded changes to all that a crate can depend on. Each build is a clean one in one of several
//! checkouts, and must behave as one that has no store.

use super::{Home, PUBLISHED_CRATES};
use crate::harness::*;
use crate::random::Random;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Flag,
    Profile,
    Feature,
    /// One that rustc reports.
    Variable,
    /// One that only a proc macro's build script declares.
    MacrosVariable,
    /// One that a build script reads without saying so.
    ScriptsVariable,
    /// Another compiler at the same path, which gives the same version.
    Toolchain,
    /// Another commit of a git repository takes a published crate's place.
    GitPatch,
    PathPatch,
    NativeLibrary,
}

use Change::*;

const CHANGES: [Change; 10] = [
    Flag,
    Profile,
    Feature,
    Variable,
    MacrosVariable,
    ScriptsVariable,
    Toolchain,
    GitPatch,
    PathPatch,
    NativeLibrary,
];

type State = BTreeSet<Change>;

#[test]
fn every_program_behaves_as_one_built_with_no_store() {
    let seeds = std::env::var("SEEDS").map_or(1, |count| count.parse().unwrap());
    let home = Home::new();
    for origin in ["git", "path"] {
        home.0.command("cp", "-R vendor/base").arg(origin).succeeds();
        let source = format!("{origin}/src/lib.rs");
        home.0.write(&source, &home.0.read(&source).replace("published", origin));
    }
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a";
    home.0.command("sh", "-c").arg(format!("cd git && {commit}")).succeeds();

    let mut expected = BTreeMap::new();
    for seed in 0..seeds {
        let (mut random, mut state, mut pending) = (Random(seed), State::new(), CHANGES.to_vec());
        let mut build = |state: &State, random: &mut Random| {
            let expected: &String = expected.entry(state.clone()).or_insert_with(|| {
                run(&home, state, "uncached").env("BRINE_CACHE_SIZE", "0").succeeds().stdout
            });
            let checkout = *random.pick(&mut ["a", "b", "c"]);
            assert_eq!(run(&home, state, checkout).succeeds().stdout, *expected, "{state:?}");
            expected.clone()
        };
        let mut before = build(&state, &mut random);
        while !pending.is_empty() {
            let change = pending.swap_remove(random.below(pending.len() as u64) as usize);
            state.insert(change);
            let after = build(&state, &mut random);
            assert_ne!(before, after, "{change:?} shows");
            // A compiler that is a script puts every variable into the key, and a local crate keeps
            // those above it out of the store. Either would hide a fault in the later rounds.
            if matches!(change, Toolchain | PathPatch) || random.below(3) == 0 {
                state.remove(&change);
                assert_eq!(build(&state, &mut random), before);
                home.last_build_had(PUBLISHED_CRATES, 0);
            } else {
                before = after;
            }
            if change == Toolchain {
                let mut usual = run(&home, &state, "a");
                assert_eq!(usual.env("RUSTC", compiler(&home, "")).succeeds().stdout, before);
            }
        }
    }
}

fn compiler(home: &Home, options: &str) -> std::path::PathBuf {
    home.0.script("compiler", &format!("exec rustc \"$@\" {options}"))
}

fn run(home: &Home, state: &State, checkout: &str) -> Command {
    home.check_out(checkout);
    home.set_native_result(1 + u64::from(state.contains(&NativeLibrary)));
    let mut run = home.brine(checkout, "run -q");
    let root = home.0.root.display();
    for change in state {
        match change {
            Flag => run.env("RUSTFLAGS", "--cfg flag"),
            Profile => run.arg("--config=profile.dev.debug-assertions=false"),
            Feature => run.arg("--features=top/extra"),
            Variable => run.env("BASE_VARIABLE", "set"),
            MacrosVariable => run.env("LEVEL", "trace"),
            ScriptsVariable => run.env("TABLE", "other"),
            Toolchain => run.env("RUSTC", compiler(home, "--cfg other_toolchain")),
            GitPatch if !state.contains(&PathPatch) => {
                run.arg(format!("--config=patch.crates-io.base.git='file://{root}/git'"))
            }
            PathPatch => run.arg(format!("--config=patch.crates-io.base.path='{root}/path'")),
            GitPatch | NativeLibrary => continue,
        };
    }
    run
}
