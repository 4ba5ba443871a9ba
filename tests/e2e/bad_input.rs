//! Bad input stops the build with a message that helps, and the last good program stays whole.

use crate::harness::*;
use std::fs;

const MAIN: &str = r#"fn main() { println!("{}", helper::answer()); }"#;
const HELPER: &str = "#[inline(never)] pub fn answer() -> u32 { 42 }";

/// Builds a good program, and then has `spoil` make a build that must fail.
fn refusal(spoil: impl FnOnce(&Project) -> std::process::Command) -> Ran {
    let project = Project::with_helper(MAIN, HELPER);
    project.brine("build --release").succeeds();
    let ran = spoil(&project).fails().says("help: ").omits("panicked").omits("-Wl,--as-needed");
    program(project.built("release/app")).succeeds().prints("42\n");
    ran
}

#[test]
fn an_undefined_symbol_names_the_function_that_wants_it() {
    let ran = refusal(|project| {
        let source = r#"unsafe extern "C" { safe fn nowhere_defined() -> u32; }
            #[inline(never)] pub fn answer() -> u32 { nowhere_defined() + 1 }"#;
        project.write("helper/src/lib.rs", source);
        project.brine("build --release")
    });
    ran.says("nowhere_defined").says("`helper::answer` in crate `helper`");
}

#[test]
fn an_unknown_linker_option_is_named() {
    let ran = refusal(|project| {
        let script = r#"fn main() { println!("cargo::rustc-link-arg=-Wl,--no-such-option"); }"#;
        project.write("build.rs", script);
        project.brine("build --release")
    });
    ran.says("`--no-such-option`");
}

#[test]
fn damaged_bitcode_names_its_crate() {
    let ran = refusal(|project| {
        let found = project.command("find", "target -name libhelper-*.rlib").succeeds();
        let rlib = project.path(found.stdout.trim_end());
        let mut bytes = fs::read(&rlib).unwrap();
        let bitcode = bytes.windows(4).position(|magic| magic == b"BC\xc0\xde").unwrap();
        bytes[bitcode + 40..][..400].fill(0xff);
        fs::write(&rlib, bytes).unwrap();
        project.brine("build --release")
    });
    ran.says("helper").says("bitcode");
}

#[test]
fn an_unsupported_target_is_refused_before_building() {
    let project = Project::new(HELLO);
    let refused = "does not support the target `wasm32-unknown-unknown`";
    project.brine("build --target wasm32-unknown-unknown").fails().says(refused).says(TARGET);
    project.brine("build --config build.target='wasm32-unknown-unknown'").fails().says(refused);
    project.write(".cargo/config.toml", "build.target = 'wasm32-unknown-unknown'");
    project.brine("run").fails().says(refused);
    assert!(!project.path("target").exists());
}

#[test]
fn profile_generate_is_refused_by_name() {
    let project = Project::new(HELLO);
    let refused = "cannot honour `-Cprofile-generate`";
    project.brine("build").env("RUSTFLAGS", "-C profile-generate=data").fails().says(refused);
    assert!(!project.path("target").exists());
    project.brine("build --config build.rustflags=['-Cprofile-generate']").fails().says(refused);
}

#[test]
fn brines_own_flags_are_checked() {
    let project = Project::new(HELLO);
    for (line, complaint) in [
        ("build --threads 0", "`--threads` takes"),
        ("build --threads", "`--threads` needs a value"),
        ("build --bisect 012", "binary digits"),
        ("build --poll", "an option of `watch`"),
        ("build --emit asm", "`--emit-fn`"),
        ("build --emit machine --emit-fn main", "does not know `machine`"),
        ("build --disable-phase no-such-phase", "no-such-phase"),
        ("replay", "one saved link"),
        ("replay no-such-folder", "no-such-folder"),
    ] {
        project.brine(line).fails().says(complaint);
    }
}

#[test]
fn a_broken_manifest_gets_cargos_diagnostic() {
    let project = Project::new(HELLO);
    project.append("Cargo.toml", "version =\n");
    assert_eq!(project.brine("build").fails().stderr, project.cargo("build").fails().stderr);
}
