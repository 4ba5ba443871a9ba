//! What the user sees while brine works.

use crate::harness::*;

#[test]
fn a_pipe_gets_plain_lines_and_quiet_gets_nothing() {
    let project = Project::new(HELLO);
    project.brine("build").succeeds().says("Generating app\n").says("Linked app in ").omits("\x1b");
    assert_eq!(project.brine("build --release -q").succeeds().prints("").stderr, "");
}

#[test]
fn a_terminal_gets_a_bar_that_is_gone_before_the_program_starts() {
    if !has_tool("script") {
        return;
    }
    let project = Project::new(
        r#"use std::io::IsTerminal;
        fn main() { println!("terminal: {}", std::io::stderr().is_terminal()); }"#,
    );
    let mut script = project.command("script", "-qe /dev/null -c");
    script.arg(r#"stty rows 20 cols 90; "$BRINE" run"#).env("BRINE", &*BRINE);
    let screen = script.env("TERM", "xterm").env("SHELL", "/bin/sh").succeeds().stdout;

    // Narrow the scrolling region, draw below it, widen it again, and only then run.
    let mut rest = screen.as_str();
    for step in ["\x1b[1;19r", "\x1b[20;1H", "Generating [", "app", "\x1b[r", "terminal: true"] {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step:?} in {screen:?}")).1;
    }
    assert!(!rest.contains("Generating"), "{screen:?}");
}

#[test]
fn timings_show_stages_and_phases() {
    let project = Project::new(HELLO);
    let ran = project.brine("build --release --timings").succeeds();
    ran.says("over 1 link").says("  stage ").says("  phase ").says("peak memory");
    let totals: serde_json::Value =
        serde_json::from_str(&project.read("target/brine/timings.json")).unwrap();
    assert_eq!(totals["links"], 1);
    for figure in ["wall_seconds", "cpu_seconds", "peak_memory_bytes"] {
        assert!(totals[figure].as_f64().unwrap() > 0.0, "{totals}");
    }
    project.brine("build --release --timings").succeeds().says("linked nothing");
}
