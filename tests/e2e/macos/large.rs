//! Real programs before the judges. They take too long for every run of the tests.

use super::judges::{Summary, accept, llvm};
use super::{Mac, write_sdk};
use crate::harness::*;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Folders and their programs. `cargo xtask bench ripgrep` downloads the last.
const PROGRAMS: [(&str, &str); 3] = [
    ("tests/workloads", "workloads"),
    ("driver", "cargo-brine"),
    ("target/bench/ripgrep-14.1.1/source", "rg"),
];

fn built(mut tool: Command, line: &str, mac: Mac, (folder, name): (&str, &str)) -> Command {
    let (verb, flags) = line.split_once(' ').unwrap_or((line, ""));
    tool.args([verb, "--bin", name, "--target", mac.target(), "--target-dir"]);
    tool.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("large"));
    tool.arg("--message-format=json-render-diagnostics").args(flags.split_whitespace());
    tool.current_dir(checkout(folder)).env("CARGO_INCREMENTAL", "0");
    tool
}

fn image(build: &mut Command) -> PathBuf {
    build.succeeds().executables().pop().unwrap()
}

#[test]
#[ignore = "takes minutes"]
fn they_are_accepted_with_their_debug_information() {
    for (mac, program) in Mac::all().into_iter().flat_map(|mac| PROGRAMS.map(|it| (mac, it))) {
        let image = image(built(command(&*BRINE), "build", mac, program).env_remove("SDKROOT"));
        accept(&image);
        assert!(llvm("dwarfdump --verify", &image.with_extension("dSYM")).contains("No errors"));
        let mut lldb = command("lldb-22");
        lldb.args(["--batch", "-o", "image lookup -s main"]).arg(&image);
        lldb.succeeds().says("__TEXT.__text");
    }
}

#[test]
#[ignore = "takes minutes"]
fn their_objects_give_what_they_give_with_lld() {
    let tools = Project::new(HELLO);
    let (sdk, ours) = (write_sdk(&tools), super::linking::linker(&tools));
    for (mac, program) in Mac::all().into_iter().flat_map(|mac| PROGRAMS.map(|it| (mac, it))) {
        let [ours, theirs] = [&ours, Path::new("rust-lld")].map(|linker| {
            let line = format!("rustc -- -Clinker={}", linker.display());
            let mut cargo = built(command(env!("CARGO")), &line, mac, program);
            Summary::of(&image(cargo.env("SDKROOT", &sdk).env("CARGO_PROFILE_DEV_DEBUG", "none")))
        });
        assert_eq!(ours.imports, theirs.imports, "{program:?}");
        assert_eq!(ours.exports, theirs.exports, "{program:?}");
        assert_eq!(ours.fixups, theirs.fixups, "{program:?}");
        let differs = |(name, ours): &(&String, &u64)| theirs.unwinding.get(*name) != Some(ours);
        assert_eq!(ours.unwinding.iter().find(differs), None, "{program:?}");
        assert_eq!(ours.unwinding.len(), theirs.unwinding.len(), "{program:?}");
    }
}
