//! Where brine builds and what it cleans, under cargo's settings and both its layouts.

use crate::harness::*;
use std::process::Command;

/// Turns on the layout that cargo uses from 1.100, in the releases that have it as an experiment.
pub fn in_new_layout(mut command: Command) -> Command {
    command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    command
}

fn files(project: &Project) -> Vec<String> {
    let found = project.command("find", ". -type f").succeeds();
    let mut files: Vec<_> = found.stdout.lines().map(str::to_owned).collect();
    files.sort();
    files
}

#[test]
fn brine_compiles_and_cleans_its_own_under_any_pair_of_folders() {
    for (settings, option) in [
        ("build-dir = '{workspace-root}/target'", ""),
        ("build-dir = '{workspace-root}/target'", "--target-dir other/../out"),
        ("target-dir = 'both'\nbuild-dir = 'both'", ""),
        ("target-dir = 'work/out'\nbuild-dir = 'src/../work'", ""),
    ] {
        let project = Project::new(HELLO);
        project.write(".cargo/config.toml", &format!("[build]\n{settings}\n"));
        project.write("other/kept", "");
        project.cargo(&format!("build --target {TARGET} {option}")).succeeds();
        let before = files(&project);

        let built = project.brine(&format!("build --message-format=json {option}")).succeeds();
        let program = &built.executables()[0];
        assert!(is_linked_by_brine(program), "{settings} {option}");
        project.brine(&format!("clean --profile dev {option}")).succeeds();
        assert!(!program.exists());
        project.brine(&format!("clean {option}")).succeeds();
        assert_eq!(files(&project), before, "{settings} {option}");
    }
}

#[test]
fn clean_spares_a_folder_that_only_has_brines_name() {
    let project = Project::new(HELLO);
    project.append("Cargo.toml", "[profile.brine]\ninherits = 'dev'\n");
    project.write("mine/brine/notes.txt", "kept");
    project.brine("build --target-dir mine").succeeds();
    project.write("named/brine/release/notes.txt", "kept");
    project.brine("build --target-dir named").succeeds();
    project.cargo("build --target-dir shared/brine").succeeds();
    project.brine("clean -p app --target-dir fresh").succeeds();
    project.brine("clean --target-dir fresh").succeeds();
    project.cargo("build --profile brine").succeeds();
    project.cargo("build --config build.build-dir='out/brine'").succeeds();
    let before = files(&project);
    for (line, reason) in [
        ("clean --target-dir mine", "did not make"),
        ("clean --target-dir named", "did not make"),
        ("clean --target-dir shared", "did not make"),
        ("clean", "a profile called `brine`"),
        ("clean --target-dir out --config build.build-dir='out/brine'", "is not brine's"),
    ] {
        project.brine(line).fails().says(reason).says("nothing was removed");
    }
    assert_eq!(files(&project), before);
}

#[test]
fn a_program_that_llvm_compiled_is_not_passed_off_as_brines() {
    let project = Project::new(HELLO);
    // Build scripts hand their own variables on to the crate in this way.
    let script = r#"fn main() {
        println!("cargo::rustc-env=CARGO_CFG_TARGET_ARCH=x86_64");
        println!("cargo::rustc-env=CARGO_CRATE_NAME=other");
    }"#;
    project.write("build.rs", script);
    project.write(".cargo/config.toml", "build.rustflags = ['--print=link-args=line.txt']");
    project.cargo(&format!("build --target-dir target/brine --target {TARGET}")).succeeds();
    project.brine("run").succeeds().prints("hello\n");
    assert!(is_linked_by_brine(&project.built("debug/app")));
}

#[test]
fn a_build_scripts_own_runs_of_rustc_and_cargo_are_left_alone() {
    let project = Project::new(HELLO);
    project.write("inner/Cargo.toml", "[package]\nname = 'inner'\nedition = '2024'\n[workspace]\n");
    project.write("inner/src/main.rs", HELLO);
    let script = r#"fn main() {
        let line = "cd inner && $CARGO build --target $TARGET --target-dir $OUT_DIR &&
            $RUSTC_WRAPPER $RUSTC src/main.rs --crate-name probe --emit=link --target $TARGET \\
                --out-dir $OUT_DIR && cp $OUT_DIR/probe $OUT_DIR/$TARGET/debug/inner .";
        assert!(std::process::Command::new("sh").args(["-c", line]).status().unwrap().success());
    }"#;
    project.write("build.rs", script);
    in_new_layout(project.brine("build")).succeeds();
    assert!(is_linked_by_brine(&project.built("debug/app")));
    assert!(
        ["inner/probe", "inner/inner"].iter().all(|name| !is_linked_by_brine(&project.path(name)))
    );
}

#[test]
fn the_new_layout_serves_tests_static_libraries_and_clean() {
    let helper = r#"
        /// ```
        /// let mut readelf = std::process::Command::new("readelf");
        /// readelf.args(["-p", ".comment"]).arg(std::env::current_exe().unwrap());
        /// assert!(String::from_utf8(readelf.output().unwrap().stdout).unwrap().contains("brine"));
        /// ```
        #[inline(never)] pub fn sum(n: u32) -> u32 { (0..n).map(|i| i ^ 5).sum() }"#;
    let project = Project::with_helper(HELLO, helper);
    let settings =
        "[lib]\ncrate-type = ['staticlib']\n[profile.dev.package.helper]\nopt-level = 3\n";
    project.append("Cargo.toml", &format!("{settings}[workspace]\n"));
    project
        .write("src/lib.rs", "#[unsafe(no_mangle)] pub fn sum(n: u32) -> u32 { helper::sum(n) }");
    let brine = |line| in_new_layout(project.brine(line));

    brine("test -p helper").succeeds().says("1 passed");
    // Only with the crate's record is `sum` optimised, and so free of calls.
    brine("build --lib --emit asm --emit-fn helper::sum --emit-dir emitted").succeeds();
    let code = project.command("grep", "-rh . emitted").succeeds();
    code.says("ret").omits("Iterator");
    brine("clean -p app").succeeds();
    assert!(!project.built("debug/libapp.a").exists());
}
