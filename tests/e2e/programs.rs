//! Programs of every kind do what they do when rustc builds them.

use crate::harness::*;
use brine_machines::Machine;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Release without incremental compilation, as for a crate from a registry. rustc then inlines, and
/// writes one module.
const WHOLE_RELEASE: &str = "release-whole";

/// Builds a project of the checkout where it lies. Its target folder lasts between test runs, so
/// that a new brine only links it again. `mode` is a profile, or [`WHOLE_RELEASE`].
fn build_in_place(project: &str, target: &str, mode: &str) -> Ran {
    let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(project).join(mode);
    let profile = if mode == WHOLE_RELEASE { "release" } else { mode };
    let mut build = command(&*BRINE);
    build.env("CARGO_INCREMENTAL", if mode == WHOLE_RELEASE { "0" } else { "1" });
    build.args(["build", "--verify", "--locked", "--keep-going", "--profile", profile]);
    build.args(["--target", target]);
    build.args(["--message-format=json-render-diagnostics", "--target-dir"]).arg(target_dir);
    build.current_dir(checkout(project)).finishes()
}

fn launch(target: &str, executable: &Path) -> Command {
    let runner = Machine::of(target).map(Machine::runner).unwrap_or_default();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([executable.as_os_str()]);
    let mut command = program(words.next().unwrap());
    command.args(words);
    command
}

/// Every file in `probes/src/bin` is a probe, which passes by ending with the line `ok NAME`.
fn probes_pass(target: &str, mode: &str) {
    let build = build_in_place("tests/probes", target, mode);
    let executables = build.executables();
    let mut failures = Vec::new();
    for source in fs::read_dir(checkout("tests/probes/src/bin")).unwrap() {
        let name = source.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let Some(executable) = executables.iter().find(|path| path.ends_with(&name)) else {
            failures.push(format!("{name}: not built"));
            continue;
        };
        let ran = launch(target, executable).finishes();
        if !ran.status.success() || ran.stdout.lines().last() != Some(&format!("ok {name}")) {
            failures.push(format!("{name}: {ran}"));
        }
    }
    failures.sort();
    assert!(failures.is_empty(), "{}\n{}", build.stderr, failures.join("\n"));
    assert!(build.status.success() && !executables.is_empty(), "{}", build.stderr);
}

#[test]
fn probes_pass_in_dev() {
    probes_pass(TARGET, "dev");
}

#[test]
fn probes_pass_in_release() {
    probes_pass(TARGET, "release");
}

#[test]
fn probes_pass_in_release_without_incremental_compilation() {
    probes_pass(TARGET, WHOLE_RELEASE);
}

#[test]
fn probes_pass_on_aarch64() {
    if has_aarch64_linux() {
        probes_pass(AARCH64_LINUX, "dev");
        probes_pass(AARCH64_LINUX, "release");
        probes_pass(AARCH64_LINUX, WHOLE_RELEASE);
    }
}

#[test]
fn probes_pass_on_arm() {
    if has_machine(ARM_LINUX) {
        probes_pass(ARM_LINUX, "dev");
        probes_pass(ARM_LINUX, WHOLE_RELEASE);
    }
}

#[test]
fn probes_pass_on_risc_v() {
    if has_machine(RISCV_LINUX) {
        probes_pass(RISCV_LINUX, "dev");
        probes_pass(RISCV_LINUX, WHOLE_RELEASE);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn probes_pass_with_musl() {
    if has_musl() {
        probes_pass(MUSL, "dev");
        probes_pass(MUSL, WHOLE_RELEASE);
    }
}

#[test]
fn workloads_print_their_checksums() {
    let build = build_in_place("tests/workloads", TARGET, "release");
    assert!(build.status.success(), "{}", build.stderr);
    let executable = &build.executables()[0];
    let names = program(executable).arg("--list").succeeds().stdout;
    let run = |name| program(executable).arg(name).succeeds().stdout;
    let expected = fs::read_to_string(checkout("tests/workloads/expected.txt")).unwrap();
    assert_eq!(names.lines().map(run).collect::<String>(), expected);
}

#[test]
fn hello_world() {
    for profile in ["dev", "release"] {
        let build = build_in_place("examples/hello", TARGET, profile);
        assert!(build.status.success(), "{}", build.stderr);
        let executable = &build.executables()[0];
        program(executable).arg("sea").succeeds().prints("Hello, sea!\n");
        assert!(is_linked_by_brine(executable));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn intrinsics_give_what_they_give_with_rustc() {
    let project = Project::copy("intrinsics");
    let expected = project.cargo("run").succeeds().says("done").stdout;
    for profile in ["dev", "release"] {
        project.brine(&format!("run --profile {profile}")).succeeds().prints(&expected);
    }
}

#[test]
fn unstable_features_give_what_they_give_with_rustc() {
    let project = Project::copy("unstable");
    let expected = project.cargo("run").env("RUSTC_BOOTSTRAP", "1").succeeds().says("done").stdout;
    for profile in ["dev", "release"] {
        let mut run = project.brine(&format!("run --profile {profile}"));
        run.env("RUSTC_BOOTSTRAP", "1").succeeds().prints(&expected);
    }
}

#[test]
fn no_std() {
    let project = Project::copy("no-std");
    project.brine("run").exits_with(10).prints("no std\n");
    project.brine("run --release -- one").exits_with(15).prints("no std\n");
}

#[test]
fn a_c_program_uses_a_cdylib() {
    let project = Project::copy("cdylib");
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        project.brine(&format!("build --profile {profile}")).succeeds();
        let library = project.built(folder).join("libplugin.so");
        assert!(is_linked_by_brine(&library));
        project.command("cc", "host.c -o host").arg(&library).succeeds();
        let mut host = program(project.path("host"));
        host.env("LD_LIBRARY_PATH", project.built(folder)).succeeds().prints("7 501 102 42 -1\n");

        let exports = project.command("nm", "-D --defined-only -j").arg(&library).succeeds();
        let mut exports: Vec<_> = exports.stdout.lines().collect();
        exports.sort();
        assert_eq!(exports, ["PLUGIN_VERSION", "plugin_digits", "plugin_divide"]);
    }
}

#[test]
fn proc_macros_and_build_scripts_stay_with_the_toolchain() {
    let project = Project::copy("workspace");
    let messages = project.brine("build --message-format=json").succeeds().messages();
    for (kind, by_brine) in [("bin", true), ("custom-build", false), ("proc-macro", false)] {
        let artifact = messages.iter().find(|m| m["target"]["kind"][0] == kind).unwrap();
        let file = Path::new(artifact["filenames"][0].as_str().unwrap());
        assert_eq!(is_linked_by_brine(file), by_brine, "{kind}");
    }
    program(project.built("debug/app")).succeeds().prints("area 36 of 9\n");
}

#[test]
fn each_crate_may_have_its_own_opt_level() {
    let project = Project::with_helper(
        r#"fn main() { println!("{}", helper::total(100)); }"#,
        "pub fn total(n: u64) -> u64 { (1..=n).map(|i| i * i).sum() }",
    );
    for (app, helper) in [("0", "3"), ("3", "0"), ("1", "'s'"), ("'z'", "2")] {
        let config = format!(
            "profile.dev.opt-level = {app}\nprofile.dev.package.helper.opt-level = {helper}\n"
        );
        project.write(".cargo/config.toml", &config);
        project.brine("run").succeeds().prints("338350\n");
    }
}
