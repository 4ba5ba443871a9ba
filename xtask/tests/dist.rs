//! The archive alone is enough to build a project.

use std::fs;
use std::process::Command;

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn brine_installs_from_its_archive() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |line| output(Command::new("sh").args(["-ec", line]).current_dir(&folder));
    let archive = output(Command::new(env!("CARGO_BIN_EXE_xtask")).arg("dist").arg(folder.path()));
    assert!(fs::exists(archive.trim_end()).unwrap(), "{archive}");
    shell(
        "sha256sum -c *.sha256; tar xf *.tar.gz
        ls brine-*/LICENSE-MIT brine-*/docs/usage.md brine-*/completions/_cargo-brine
        install -D brine-*/cargo-brine bin/cargo-brine; rm -r brine-*
        cargo new --quiet --vcs none app",
    );
    let run = r#"cd app; export BRINE_CACHE_DIR=cache
        PATH="$PWD/../bin:$PATH" cargo brine run --release --target-dir target"#;
    assert_eq!(shell(run), "Hello, world!\n");
}

/// `cargo package --workspace` needs that, and is too slow to run here.
#[test]
fn every_dependency_has_a_version_and_can_be_published() {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = output(cargo.args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let private: Vec<_> = packages.iter().filter(|p| p["publish"].is_array()).collect();
    for package in packages {
        for dependency in package["dependencies"].as_array().unwrap() {
            let is_private = private.iter().any(|other| other["name"] == dependency["name"]);
            assert!(!is_private && dependency["req"] != "*", "{}: {dependency}", package["name"]);
        }
    }
}
