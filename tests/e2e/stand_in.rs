//! Plain cargo with brine as its wrapper: enabling, disabling and switching.

use crate::harness::{BRINE, HELLO, Project, Run, TARGET, is_linked_by_brine, path_after};
use std::process::Command;

const BY_BRINE: &str = "brine brine 42\n";
const BY_RUSTC: &str = "rustc rustc 42\n";

/// Puts `cargo-brine` into `bin`, where [`cargo`] finds it.
fn installed(project: Project) -> Project {
    std::fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink(&*BRINE, project.path("bin/cargo-brine")).unwrap();
    project
}

/// Plain cargo, with a home of its own.
fn cargo(project: &Project, line: &str) -> Command {
    let mut cargo = project.cargo(line);
    cargo.env("PATH", path_after(&project.path("bin"))).env("CARGO_HOME", project.path("home"));
    cargo.env("MAKER", "brine").env_remove("RUSTDOC");
    cargo
}

/// A wrapper that notes each call in `log`.
fn logging_wrapper(project: &Project, name: &str) {
    let log = project.path("log");
    project.script(name, &format!("echo {name} \"$@\" >> '{}'\nexec \"$@\"", log.display()));
}

/// The calls since the last look that compiled `app`.
fn logged(project: &Project) -> Vec<String> {
    let log = project.read("log");
    project.write("log", "");
    log.lines().filter(|line| line.contains("--crate-name app")).map(str::to_owned).collect()
}

#[test]
fn enabling_gives_every_kind_of_crate_to_brine_until_it_is_disabled() {
    let project = installed(Project::copy("stand-in"));
    let cargo = |line| cargo(&project, line);
    cargo("run").succeeds().prints(BY_RUSTC);

    cargo("brine enable").succeeds().says(".cargo/config.toml").says("commit").omits("warning");
    cargo("run").succeeds().prints(BY_BRINE).omits("warning");
    assert!(is_linked_by_brine(&project.path("target/debug/app")));
    cargo("build").succeeds().omits("Compiling");
    let tested = cargo("test --workspace").succeeds().says("bare test: brine").omits("warning");
    assert_eq!(tested.stdout.matches("ok. 1 passed").count(), 3, "{tested}");
    cargo("doc --no-deps -p shared-parts").succeeds().omits("warning");
    assert!(project.path("target/doc/shared/fn.maker.html").exists());

    // An override leaves brine as rustdoc, which must then keep out of the doctests.
    let mut overridden = cargo("test --doc -p shared-parts");
    overridden.env("RUSTC_WRAPPER", "").env("MAKER", "rustc").succeeds().says("1 passed");

    cargo("brine disable").succeeds().omits("warning");
    assert!(!project.path(".cargo").exists());
    cargo("run").succeeds().prints(BY_RUSTC);
    assert!(!is_linked_by_brine(&project.path("target/debug/app")));
}

#[test]
fn the_variable_alone_serves_one_command() {
    let project = installed(Project::copy("stand-in"));
    let cargo = |line| {
        let mut cargo = cargo(&project, line);
        cargo.env("RUSTC_WRAPPER", "cargo-brine").env("RUSTFLAGS", "-Cforce-frame-pointers");
        cargo
    };
    cargo("install --path . --root installed").succeeds();
    let installed = project.command(project.path("installed/bin/app"), "").succeeds();
    installed.prints("brine brine 42-Cforce-frame-pointers\n");
    // As under `cargo brine build --release`.
    assert!(project.path("target/release/incremental").read_dir().unwrap().next().is_some());

    let mut test = cargo("test -p shared-parts");
    test.arg("--lib").succeeds().says("RUSTDOC=cargo-brine");
    let mut test = cargo("test -p shared-parts");
    test.env("RUSTDOC", "cargo-brine").succeeds().says("Doc-tests").omits("warning");
}

#[test]
fn the_users_wrapper_is_called_once_and_comes_back() {
    let project = installed(Project::new(HELLO));
    let cargo = |line| cargo(&project, line);
    logging_wrapper(&project, "tools/near");
    logging_wrapper(&project, "tools/far");
    let near = "# Ours.\r\n[build]\r\nrustc-wrapper = 'tools/near' # Fast.\r\n";
    project.write(".cargo/config", near);
    project.write("home/config.toml", "build.rustc-wrapper = 'tools/far'\n");
    let is_compiled_once_through = |name: &str| {
        let calls = logged(&project);
        assert!(matches!(&*calls, [call] if call.starts_with(name)), "{calls:?}");
        assert_eq!(calls[0].matches("-Cno-prepopulate-passes").count(), 1, "{calls:?}");
    };

    cargo("brine enable").succeeds().says("tools/near");
    assert!(!project.path(".cargo/config.toml").exists());
    cargo("build").succeeds();
    is_compiled_once_through("tools/near");
    cargo("brine run").succeeds().prints("hello\n");
    is_compiled_once_through("tools/near");

    // A wrapper in the environment overrides the file, and may itself call brine.
    project.script("tools/outer", "exec cargo-brine \"$@\"");
    project.write("src/main.rs", HELLO);
    cargo("brine run").env("RUSTC_WRAPPER", "tools/outer").succeeds().prints("hello\n");
    let doctor =
        cargo("brine doctor --target x86_64-apple-darwin").env("RUSTC_WRAPPER", "").finishes();
    doctor.says("`RUSTC_WRAPPER` overrides");

    cargo("brine disable").succeeds();
    assert_eq!(project.read(".cargo/config"), near);

    // The project's file stays fit to commit: it does not learn of the user's own wrapper.
    project.write(".cargo/config", "");
    cargo("brine enable").succeeds();
    assert!(!project.read(".cargo/config").contains("far"));
    cargo("build").succeeds();
    is_compiled_once_through("tools/far");
}

#[test]
fn the_user_can_enable_brine_everywhere_and_upgrade_it() {
    let project = installed(Project::with_helper(HELLO, ""));
    let cargo = |line| cargo(&project, line);
    let doctor = || cargo("brine doctor --target x86_64-apple-darwin").finishes();
    doctor().says("does not use brine");
    cargo("brine enable --global").succeeds().says("home/config.toml");
    doctor().says("brine is enabled");
    cargo("brine disable").succeeds().says("still enables brine").says("--global");
    cargo("build").succeeds();
    assert!(is_linked_by_brine(&project.path("target/debug/app")));

    let brine = project.path("bin/cargo-brine");
    std::fs::remove_file(&brine).unwrap();
    // A child writes the file, lest another test's child inherit it open and keep it from running.
    let mut upgrade = project.command("sh", "-c");
    upgrade.arg(r#"cp "$0" "$1" && echo >> "$1""#).arg(&*BRINE).arg(&brine).succeeds();
    cargo("build").succeeds().says("Compiling helper");

    cargo("brine disable --global").succeeds().omits("warning");
    doctor().says("does not use brine");
}

#[test]
fn what_brine_does_not_support_goes_to_rustc_with_one_warning() {
    let project = installed(Project::with_helper(HELLO, ""));
    cargo(&project, "brine enable").succeeds();
    // This rustc claims another LLVM, and takes the target for the host.
    project.script(
        "rustc",
        &format!(
            r#"[ "$1" = -vV ] && {{ rustc -vV | sed "/^LLVM/s/: [0-9]*/: $LLVM/"; exit; }}
            for word; do
                shift
                [ "$word" = sparc64-unknown-linux-gnu ] && word={TARGET}
                set -- "$@" "$word"
            done
            exec rustc "$@""#
        ),
    );
    let build = |line, llvm, reason: &str| {
        // The second build only repeats what cargo has kept.
        for _ in 0..2 {
            let mut build = cargo(&project, line);
            let built = build.env("RUSTC", project.path("rustc")).env("LLVM", llvm).succeeds();
            assert_eq!(built.says(reason).stderr.matches("warning").count(), 1);
        }
    };
    build("build --target-dir new", "99", "a toolchain that brine does not support");
    assert!(!is_linked_by_brine(&project.path("new/debug/app")));
    build("build --target sparc64-unknown-linux-gnu", "22", "a target that brine does not support");
    assert!(!is_linked_by_brine(&project.path("target/sparc64-unknown-linux-gnu/debug/app")));
}

#[test]
fn a_change_to_the_crates_left_to_rustc_is_never_missed() {
    let project = installed(Project::with_helper("fn main() { helper::f() }", "pub fn f() {}"));
    project.append("helper/Cargo.toml", "[lib]\nname = 'helper'\n");
    project.write(
        "helper/Cargo.toml",
        &project.read("helper/Cargo.toml").replacen("helper", "a-kit", 1),
    );
    project.write("Cargo.toml", &project.read("Cargo.toml").replace("helper.path", "a-kit.path"));
    let cargo = |line| cargo(&project, line);
    cargo("brine enable").succeeds();
    cargo("build").succeeds();

    let manifest = project.read("Cargo.toml");
    project.append("Cargo.toml", "[workspace.metadata.brine]\nrustc-codegen = ['a-kit', 'typo']\n");
    cargo("build").fails().says("run the same command again");
    cargo("build").succeeds().says("generates the code of `helper`").says("lists `typo`");
    project.write("Cargo.toml", &manifest);
    cargo("build").succeeds().says("Compiling a-kit").omits("warning");
}

#[test]
fn a_proc_macro_that_is_listed_after_it_was_built_is_built_again() {
    let source = "use proc_macro::TokenStream as T;\n#[proc_macro] pub fn same(t: T) -> T { t }";
    let project = installed(Project::with_helper("fn main() { helper::same!(()) }", source));
    project.append("helper/Cargo.toml", "[lib]\nproc-macro = true\n");
    let cargo = |line| cargo(&project, line);
    cargo("brine enable").succeeds();
    cargo("build").succeeds();
    project.append("Cargo.toml", "[workspace.metadata.brine]\nrustc-codegen = ['helper']\n");
    cargo("build").fails().says("run the same command again");
    cargo("build").succeeds().says("generates the code of `helper`");
    cargo("build").succeeds().omits("Compiling");
}

#[test]
fn a_root_that_lies_beside_the_package_is_read_again() {
    let project = installed(Project::new(HELLO));
    let package = "[package]\nname = 'member'\nedition = '2021'\nworkspace = '../root'\n";
    project.write("member/Cargo.toml", package);
    project.write("member/src/main.rs", HELLO);
    project.write("root/Cargo.toml", "[workspace]\nmembers = ['../member']\n");
    let build = || {
        let mut cargo = cargo(&project, "build --manifest-path member/Cargo.toml");
        cargo.env("RUSTC_WRAPPER", "cargo-brine").succeeds()
    };
    build().omits("generates the code");
    project.append("root/Cargo.toml", "[workspace.metadata.brine]\nrustc-codegen = ['member']\n");
    build().says("generates the code of `member`");
}

#[test]
fn a_library_that_cargo_fix_built_past_the_wrapper_is_named() {
    let project = installed(Project::with_helper("fn main() { helper::f() }", "pub fn f() {}"));
    let shared = "[build-dependencies]\nhelper.path = 'helper'\n[profile.dev]\ndebug = false\n";
    project.append("Cargo.toml", &format!("{shared}[workspace]\n"));
    project.write("build.rs", "fn main() { helper::f() }");
    cargo(&project, "brine enable").succeeds();
    cargo(&project, "fix --workspace --allow-no-vcs").succeeds();
    cargo(&project, "build").succeeds().says("libhelper-").says("`cargo fix`");
}
