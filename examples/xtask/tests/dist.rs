//! The example builds a project by itself, with no `cargo-brine` to call.

use std::fs;
use std::process::{Command, Output};
use tempfile::TempDir;

fn run_xtask_on(source: &str) -> (TempDir, Output) {
    let project = tempfile::tempdir().unwrap();
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n";
    fs::write(project.path().join("Cargo.toml"), manifest).unwrap();
    fs::create_dir(project.path().join("src")).unwrap();
    fs::write(project.path().join("src/main.rs"), source).unwrap();
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_example-xtask"));
    xtask.env("BRINE_CACHE_DIR", "cache");
    let output = xtask.args(["--target-dir", "out"]).current_dir(&project).output().unwrap();
    (project, output)
}

#[test]
fn the_program_is_built_and_copied() {
    let (project, output) = run_xtask_on(r#"fn main() { println!("{}", 6 * 7); }"#);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.stdout, b"dist/app\n");
    assert!(project.path().join("out/brine").is_dir());
    assert_eq!(Command::new(project.path().join("dist/app")).output().unwrap().stdout, b"42\n");
}

#[test]
fn a_failed_build_is_an_error_after_rustcs_diagnostic() {
    let (project, output) = run_xtask_on("fn main() { missing(); }");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(stderr.contains("E0425") && stderr.contains("the build failed"), "{stderr}");
    assert!(!project.path().join("dist").exists());
}
