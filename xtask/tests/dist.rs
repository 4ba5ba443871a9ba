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
    let run = r#"cd app; PATH="$PWD/../bin:$PATH" cargo brine run --release --target-dir target"#;
    assert_eq!(shell(run), "Hello, world!\n");
}
