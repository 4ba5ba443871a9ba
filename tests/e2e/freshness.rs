//! What is built again, and that equal input gives equal bytes.

use crate::harness::*;
use std::fs;

fn project() -> Project {
    Project::with_helper(
        r#"fn main() { println!("{:?}", helper::sorted("the salt of the sea")); }"#,
        "pub fn sorted(text: &str) -> std::collections::BTreeSet<&str> { text.split(' ').collect() }",
    )
}

/// The crates that a build compiled, not finding them fresh.
fn compiled(build: &mut std::process::Command) -> Vec<String> {
    let messages = build.arg("--message-format=json").succeeds().messages();
    let stale = messages.iter().filter(|message| message["fresh"] == false);
    stale.map(|message| message["target"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn cargo_and_brine_keep_each_other_fresh() {
    let project = project();
    assert_eq!(compiled(&mut project.cargo("build")), ["helper", "app"]);
    assert_eq!(compiled(&mut project.brine("build")), ["helper", "app"]);
    assert!(compiled(&mut project.cargo("build")).is_empty());
    assert!(compiled(&mut project.brine("build")).is_empty());
}

#[test]
fn an_edit_reaches_the_program() {
    let project = project();
    project.brine("run").succeeds().prints("{\"of\", \"salt\", \"sea\", \"the\"}\n");
    project.write("helper/src/lib.rs", "pub fn sorted(text: &str) -> usize { text.len() }");
    project.brine("run").succeeds().prints("19\n");
}

#[test]
fn a_new_brine_links_again_but_keeps_the_libraries() {
    let project = project();
    // Copying in another process keeps this one from holding the file open while it forks.
    let install = || command("cp").arg(&*BRINE).arg(project.path("cargo-brine")).succeeds();
    let build = || compiled(&mut project.command(project.path("cargo-brine"), "build"));
    install();
    assert_eq!(build(), ["helper", "app"]);
    assert!(build().is_empty());
    install();
    assert_eq!(build(), ["app"]);
}

#[test]
fn the_number_of_threads_does_not_change_the_bytes() {
    let project = project();
    let build = |threads: u32| {
        let mut build = project.brine(&format!("build --release --threads {threads}"));
        build.env("BRINE_CACHE_SIZE", "0");
        assert!(compiled(&mut build).contains(&"app".to_owned()));
        fs::read(project.built("release/app")).unwrap()
    };
    let one = build(1);
    assert!(one == build(2) && one == build(5));
}
