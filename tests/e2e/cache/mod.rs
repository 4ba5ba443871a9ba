//! The cache of compiled functions: what is reused, and that reuse changes no byte.

mod edits;
mod mishaps;
mod rebuilds;

use crate::harness::*;
use crate::random::Random;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const WORDS: &str = r#"fn main() {
    let mut counts = std::collections::HashMap::new();
    "the salt of the sea".split(' ').for_each(|word| *counts.entry(word).or_insert(0) += 1);
    println!("{}", counts[std::env::args().nth(1).as_deref().unwrap_or("the")]);
}"#;

const SORTED: &str = "pub fn sorted(text: &str) -> Vec<String> {
    let words: std::collections::BTreeSet<_> = text.split(' ').map(str::to_uppercase).collect();
    assert!(!words.is_empty());
    words.into_iter().collect()
}";
const FIRST_SORTED: &str = r#"fn main() { println!("{}", helper::sorted("the salt")[0]); }"#;

/// One of the counts of the last build with `--timings`.
fn count(project: &Project, name: &str) -> u64 {
    let timings = project.read("target/brine/timings.json");
    let timings: serde_json::Value = serde_json::from_str(&timings).unwrap();
    timings["counts"][name].as_u64().unwrap_or_else(|| panic!("no `{name}` in {timings}"))
}

fn reused_share(project: &Project) -> f64 {
    let reused = count(project, "functions reused");
    reused as f64 / (reused + count(project, "functions compiled")) as f64
}

#[test]
fn a_comment_line_has_nothing_optimised_again() {
    let project = Project::with_helper(FIRST_SORTED, SORTED);
    project.brine("run --release --timings").succeeds().prints("SALT\n");
    assert_eq!(count(&project, "functions reused"), 0);
    project.write("helper/src/lib.rs", &format!("// A comment.\n{SORTED}"));
    project.write("src/main.rs", &format!("// A comment.\n{FIRST_SORTED}"));
    project.brine("run --release --timings").succeeds().prints("SALT\n");
    assert_eq!(count(&project, "functions optimised"), 0);
    assert_eq!(reused_share(&project), 1.0);
}

#[test]
fn unchanged_modules_are_not_parsed() {
    let project = Project::with_helper(FIRST_SORTED, SORTED);
    project.brine("build --release").succeeds();
    project.brine("build --release --timings --threads 1").succeeds();
    assert_eq!(count(&project, "modules parsed"), 0);
}

#[test]
fn a_dev_rebuild_finishes_only_the_modules_that_changed() {
    // Only the linker's garbage collection saves this from its undefined symbol.
    let unused = r#"#[unsafe(no_mangle)] pub extern "C" fn unused() {
        unsafe extern "C" { safe fn missing(); }
        missing()
    }
    pub fn shout(text: &str) -> String { text.to_uppercase() }"#;
    let project = Project::with_helper(FIRST_SORTED, &[SORTED, unused].concat());
    project.brine("run --timings").succeeds().prints("SALT\n");
    assert!(count(&project, "modules finished") > 20);
    project.write("src/main.rs", &FIRST_SORTED.replace("[0]", "[1]"));
    project.brine("run --timings").succeeds().prints("THE\n");
    assert_eq!(count(&project, "modules finished"), 1);
    assert!(reused_share(&project) > 0.99);
    // The library has not changed, but more of it is needed.
    project.write("src/main.rs", &FIRST_SORTED.replace("\"the salt\"", "&helper::shout(\"a\")"));
    project.brine("run").succeeds().prints("A\n");
}

#[test]
fn a_dev_link_drops_what_only_an_optimised_away_call_needs() {
    let main = r#"fn never() { unsafe extern "C" { safe fn missing(); } missing() }
        fn main() { println!("{}", helper::low(std::env::args().count() as u32)); }
        #[unsafe(no_mangle)] extern "C" fn too_many() { never() }"#;
    let helper = r#"unsafe extern "C" { safe fn too_many(); }
        #[inline] fn mask(x: u32) -> u32 { x & 3 }
        #[inline(never)] pub fn low(x: u32) -> u32 { if mask(x) > 4 { too_many() } mask(x) }"#;
    let project = Project::with_helper(main, helper);
    project.append("Cargo.toml", "[profile.dev.package.helper]\nopt-level = 3\n");
    project.brine("run").succeeds().prints("1\n");
}

#[test]
fn programs_share_their_libraries_code() {
    let project = Project::with_helper(FIRST_SORTED, SORTED);
    project.write("src/bin/other.rs", r#"fn main() { dbg!(helper::sorted("a b").len()); }"#);
    project.brine("build --release --bin app").succeeds();
    project.brine("run --release --bin other --timings").succeeds().says("= 2");
    assert!(reused_share(&project) > 0.9);
}

#[test]
fn a_restored_cache_serves_a_checkout_at_another_path() {
    let [first, second] = [(); 2].map(|()| Project::with_helper(FIRST_SORTED, SORTED));
    first.brine("build --release").env("BRINE_CACHE_DIR", "kept").succeeds();
    command("cp").arg("-R").args([first.path("kept"), second.path("restored")]).succeeds();
    let mut run = second.brine("run --release --timings");
    run.env("BRINE_CACHE_DIR", "restored").succeeds().prints("SALT\n");
    assert_eq!(reused_share(&second), 1.0);
}

#[test]
fn other_flags_and_another_brine_get_no_stale_code() {
    let project = Project::new(WORDS);
    let agrees_with_uncached = |build: &mut Command| {
        build.args(["--release", "--save-links", "saved", "--timings"]).succeeds();
        let cached = fs::read(project.built("release/app")).unwrap();
        assert!(cached == SavedLink::only_one_in(&project).uncached);
        fs::remove_dir_all(project.path("saved")).unwrap();
        reused_share(&project)
    };
    project.brine("build --release --disable-phase inline").succeeds();
    assert_eq!(agrees_with_uncached(&mut project.brine("build")), 0.0);
    for flags in ["-Copt-level=s", "-Ctarget-feature=+popcnt", "-Cforce-frame-pointers"] {
        assert!(agrees_with_uncached(project.brine("build").env("RUSTFLAGS", flags)) < 0.5);
    }
    // Another process writes it, so that this one holds no such file open while it forks.
    let install = project.script("install", "cp \"$1\" cargo-brine && echo >> cargo-brine");
    project.command("sh", "").args([&install, &*BRINE]).succeeds();
    let mut other = project.command(project.path("cargo-brine"), "build --verify");
    assert_eq!(agrees_with_uncached(&mut other), 0.0);
}

#[test]
fn release_is_incremental_unless_the_user_says_otherwise() {
    let project = Project::new(HELLO);
    let is_incremental = |build: &mut Command| build.succeeds().stderr.contains("incremental=/");
    assert!(is_incremental(&mut project.brine("build --release -v")));
    assert!(!is_incremental(project.brine("build --release -v").env("CARGO_INCREMENTAL", "0")));
    project.brine("clean").succeeds();
    project.append("Cargo.toml", "[profile.release]\nincremental = false\n");
    assert!(!is_incremental(&mut project.brine("build --release -v")));
}

#[test]
fn a_large_constant_is_neither_stored_nor_multiplied() {
    const SIZE: u64 = 24 << 20;
    let main = r#"static DATA: &[u8] = include_bytes!("data");
        fn main() { println!("{}", DATA.iter().step_by(1001).map(|&it| it as u64).sum::<u64>()); }"#;
    let (project, mut random) = (Project::new(main), Random(1));
    let data: Vec<_> = (0..1 << 16).map(|_| random.below(256) as u8).collect();
    let data = data.repeat(SIZE as usize >> 16);
    let sum: u64 = data.iter().step_by(1001).map(|&byte| u64::from(byte)).sum();
    fs::write(project.path("src/data"), data).unwrap();
    project.brine("run --timings").succeeds().prints(&format!("{sum}\n"));
    let timings: serde_json::Value =
        serde_json::from_str(&project.read("target/brine/timings.json")).unwrap();
    // The mapped bitcode, the object and the image each hold it once.
    assert!(timings["peak_memory_bytes"].as_u64().unwrap() < 3 * SIZE + (80 << 20), "{timings}");
    let files = fs::read_dir(project.path("target/brine/cache")).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < SIZE / 4);
}

#[test]
fn the_command_shows_and_clears_it() {
    let project = Project::new(HELLO);
    let cache = |line| project.command(&*BRINE, line);
    project.brine("build").env("BRINE_CACHE_SIZE", "0").succeeds();
    cache("cache").succeeds().says("target/brine/cache").says("entries  0\n");
    project.brine("build").succeeds();
    cache("cache").succeeds().omits("entries  0\n");
    cache("cache clear").succeeds().says("removed");
    cache("cache").succeeds().says("entries  0\n");
    cache("cache").env("BRINE_CACHE_SIZE", "lots").fails().says("`lots`, which is no size");
}

#[derive(Clone)]
struct SavedLink {
    folder: PathBuf,
    /// The program that it gives without a cache.
    uncached: Vec<u8>,
}

/// What a replay said of its work.
struct Replayed(Ran);

impl SavedLink {
    /// After one link with `--save-links saved`.
    fn only_one_in(project: &Project) -> Self {
        let folder = fs::read_dir(project.path("saved")).unwrap().next().unwrap().unwrap().path();
        let replayed = project.command(&*BRINE, "replay").arg(&folder).succeeds();
        Self { folder, uncached: fs::read(replayed.stdout.trim_end()).unwrap() }
    }

    /// With the project's folder `cache`.
    fn replay(&self, project: &Project) -> Command {
        let mut replay = project.command(&*BRINE, "replay --timings");
        replay.arg(&self.folder).env("BRINE_CACHE_DIR", "cache");
        replay
    }

    #[track_caller]
    fn replay_agrees(&self, project: &Project) -> Replayed {
        self.check(self.replay(project).succeeds())
    }

    #[track_caller]
    fn check(&self, replayed: Ran) -> Replayed {
        assert!(fs::read(replayed.stdout.trim_end()).unwrap() == self.uncached, "{replayed}");
        Replayed(replayed)
    }
}

impl Replayed {
    fn compiled_nothing(&self) -> bool {
        self.0.stderr.lines().any(|line| line.split_whitespace().eq(["functions", "compiled", "0"]))
    }
}
