//! The tools for finding a miscompile.

use crate::harness::*;
use std::fs;
use std::path::{Path, PathBuf};

fn project() -> Project {
    Project::new(
        r#"#[inline(never)]
        fn triangle(n: u64) -> u64 { (0..n).fold(0, |sum, i| sum ^ i * 31337) }
        fn main() { println!("{}", triangle(std::hint::black_box(3))); }"#,
    )
}

const OUTPUT: &str = "36539\n";

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The text of every file under `folder`.
fn emitted(folder: &Path) -> String {
    let read = |path: &PathBuf| match path.is_dir() {
        true => emitted(path),
        false => fs::read_to_string(path).unwrap(),
    };
    entries(folder).iter().map(read).collect()
}

#[test]
fn emit_writes_each_form_even_if_the_program_is_fresh() {
    let project = project();
    project.brine("build --release").succeeds();
    let mut texts = Vec::new();
    for form in ["graph", "graph:all", "schedule", "asm"] {
        project
            .brine(&format!("build --release --emit {form} --emit-fn app::triangle"))
            .succeeds()
            .says("Emitted into /");
        let folder = project.path("target/brine/emit");
        let text = emitted(&folder);
        assert!(text.contains("triangle"), "{form}: {text}");
        assert!(text.contains("31337") || text.contains("0x7a69"), "{form}: {text}");
        assert!(!texts.contains(&text), "{form} is the same as another form");
        texts.push(text);
        fs::remove_dir_all(folder).unwrap();
    }
}

#[test]
fn bisection_changes_the_code_and_not_the_result() {
    let project = project();
    let mut programs = Vec::new();
    for flag in ["", "--bisect none", "--bisect 0", "--bisect 1"] {
        project.brine(&format!("run --release {flag}")).succeeds().prints(OUTPUT);
        programs.push(fs::read(project.built("release/app")).unwrap());
    }
    assert!(programs[0] != programs[1] && programs[2] != programs[3]);
}

#[test]
fn a_saved_link_replays_without_the_project() {
    let project = project();
    project.brine("build --release --save-links saved").succeeds();
    let original = fs::read(project.built("release/app")).unwrap();
    project.brine("clean").succeeds();

    let [saved] = &*entries(&project.path("saved")) else { panic!("there was one link") };
    let mut replay = project.brine("replay --timings --emit asm --emit-fn triangle --emit-dir out");
    let ran = replay.arg(saved).succeeds().says("over 1 link");
    let replayed = Path::new(ran.stdout.trim_end());
    program(replayed).succeeds().prints(OUTPUT);
    assert!(fs::read(replayed).unwrap() == original);
    assert!(emitted(&project.path("out")).contains("triangle"));
}

#[test]
fn a_search_finds_the_function_whose_optimisation_fails_a_test() {
    // The program has a fault that shows only when `fickle` is optimised: it inlines `marker`.
    let project = Project::new(
        r#"fn marker() -> String { std::backtrace::Backtrace::force_capture().to_string() }
        #[inline(never)] fn fickle() -> bool { marker().contains("app::marker") }
        fn main() { std::process::exit(if fickle() { 0 } else { 1 }) }"#,
    );
    project.append("Cargo.toml", "[profile.release]\nopt-level = 1\nincremental = false\n");
    project.brine("build --release --save-links saved").succeeds();
    let [saved] = &*entries(&project.path("saved")) else { panic!("there was one link") };
    let search = |test: &str| {
        let mut replay = project.brine("replay");
        replay.arg(saved).args(["--", test]).finishes()
    };
    let found = search("{}").stdout;
    assert!(found.contains("`app::fickle`") || found.contains("`app::marker`"), "{found}");
    search("true").says("passes with every function optimised");
    search("false").says("fails with no function optimised");
}

#[test]
fn an_internal_error_names_its_place_and_saves_a_replay() {
    let project = project();
    for (step, place) in [
        ("inline", "in crate `app`: internal error in `inline`"),
        ("link", "internal error in the stage `link`"),
    ] {
        let ran = project.brine("build --release").env("BRINE_CRASH", step).fails().says(place);
        let [saved] = &*entries(&project.path("target/brine/crash")) else { panic!("{ran}") };
        ran.says(saved.to_str().unwrap()).says("rustc-codegen").omits("-Wl,");
        project.brine("replay").arg(saved).env("BRINE_CRASH", step).fails().says(place);
        let replayed = project.brine("replay").arg(saved).succeeds();
        program(replayed.stdout.trim()).succeeds().prints(OUTPUT);
    }
}
