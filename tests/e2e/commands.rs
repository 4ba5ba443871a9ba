//! The subcommands behave as their cargo namesakes do.

use crate::harness::*;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

#[test]
fn cargo_finds_the_command_and_its_help() {
    let project = Project::new(HELLO);
    let path = path_after(BRINE.parent().unwrap());
    let cargo = |line| project.cargo(line).env("PATH", &path).finishes();
    cargo("brine run").prints("hello\n");
    cargo("brine --version").says(concat!("cargo-brine ", env!("CARGO_PKG_VERSION")));
    cargo("brine").says("Usage: cargo brine");
    cargo("brine test --help").says("--timings");
}

#[test]
fn run_passes_on_arguments_input_and_the_exit_code() {
    let project = Project::new(
        r#"fn main() {
            let input = std::io::read_to_string(std::io::stdin()).unwrap();
            println!("{:?} {input}", std::env::args().skip(1).collect::<Vec<_>>());
            std::process::exit(7);
        }"#,
    );
    project.write("input", "typed");
    let input = std::fs::File::open(project.path("input")).unwrap();
    let mut run = project.brine("run -- --verify -q");
    run.arg("a b").stdin(input).exits_with(7).prints("[\"--verify\", \"-q\", \"a b\"] typed\n");
    project.brine("run file --help").exits_with(7).prints("[\"file\", \"--help\"] \n");
}

#[test]
fn a_programs_fatal_signal_is_the_commands() {
    let ran = Project::new("fn main() { std::process::abort() }").brine("run").finishes();
    assert_eq!(ran.status.signal(), Some(6), "{ran}");
}

#[test]
fn a_signal_to_the_command_reaches_the_program() {
    let project = Project::new(
        r#"fn main() {
            println!("started");
            std::thread::sleep(std::time::Duration::from_secs(60));
            println!("survived");
        }"#,
    );
    for signal in [15, 9] {
        let mut run = project.brine("run -q").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
        let first = lines.next();
        command("sh").arg("-c").arg(format!("kill -{signal} {}", run.id())).succeeds();
        assert_eq!(run.wait().unwrap().signal(), Some(signal));
        assert_eq!((first.as_deref(), lines.next()), (Some("started"), None));
    }
}

#[test]
fn test_runs_unit_tests_integration_tests_and_doctests() {
    let project = Project::copy("workspace");
    for profile in ["dev", "release"] {
        let ran =
            project.brine(&format!("test --workspace --locked --profile {profile}")).succeeds();
        assert_eq!(ran.stdout.matches(" ... ok").count(), 7, "{ran}");
    }
}

#[test]
fn a_failing_test_fails_the_command() {
    let project = Project::new("fn main() {} #[test] fn good() {} #[test] fn bad() { panic!() }");
    project.brine("test").fails().says("test bad ... FAILED");
    project.brine("test good -- --exact").succeeds().says("1 passed; 0 failed");
}

#[test]
fn cargos_flags_select_what_is_built() {
    let project = Project::copy("workspace");
    project.brine("run -p app -F loud -j1").succeeds().prints("AREA 36 OF 9\n");
    project.brine("run --example small").succeeds().prints("example 4\n");
    project.brine("bench --bench area").succeeds().prints("benchmarked 144\n");
    project.brine(&format!("build --profile small --target {TARGET}")).succeeds();
    program(project.built("small/app")).succeeds().prints("area 36 of 9\n");
}

#[test]
fn the_project_is_found_from_anywhere() {
    let project = Project::new(HELLO);
    project.brine("run").current_dir(project.path("src")).succeeds().prints("hello\n");
    let mut outside = project.brine("build --manifest-path app/Cargo.toml");
    outside.current_dir(project.path("..")).succeeds().omits("Compiling");
    project
        .brine("build")
        .current_dir(project.path(".."))
        .fails()
        .says("could not find `Cargo.toml`");
}

#[test]
fn odd_paths_and_line_endings_change_nothing() {
    let project = Project::copy_as("workspace", "a b, ç=海");
    for file in ["Cargo.toml", "app/src/main.rs", "shapes/Cargo.toml"] {
        project.write(file, &format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    project.brine("run").succeeds().prints("area 36 of 9\n");
    project.brine("test --doc -p shapes").succeeds().omits("FAILED").says("... ok");
}

#[test]
fn diagnostics_and_json_messages_are_cargos() {
    let project = Project::new("fn main() { let unused = 1; }");
    project.brine("build").succeeds().says("warning: unused variable: `unused`");
    let ran = project.brine("build --message-format=json").succeeds();
    let reasons: Vec<_> = ran.messages().iter().map(|message| message["reason"].clone()).collect();
    assert_eq!(reasons, ["compiler-message", "compiler-artifact", "build-finished"]);
    assert_eq!(ran.executables(), [project.built("debug/app")]);

    project.write("src/main.rs", "fn main() { missing() }");
    project.brine("build").fails().says("error[E0425]");
    project
        .brine("build --no-such-flag")
        .exits_with(1)
        .says("unexpected argument '--no-such-flag'");
}

#[test]
fn clean_removes_only_what_brine_built() {
    let project = Project::new(HELLO);
    project.cargo("build").succeeds();
    project.brine("build").succeeds();
    project.brine("build --release").succeeds();

    project.brine("clean --release").succeeds();
    assert!(!project.built("release").exists() && project.built("debug/app").exists());
    project.brine("clean -p app").succeeds();
    assert!(!project.built("debug/app").exists());
    project.brine("clean").succeeds();
    assert!(!project.path("target/brine").exists() && project.path("target/debug/app").exists());
}

#[test]
fn nextest_runs_tests_that_brine_built() {
    let project = Project::new("fn main() {} #[test] fn good() {} #[test] fn bad() { panic!() }");
    if has_tool("cargo-nextest") {
        project.brine("nextest run -Etest(=good)").succeeds().says("Linked app").says("1 passed");
        project.brine("nextest run --no-fail-fast").exits_with(100).says("1 failed");
    }
}
