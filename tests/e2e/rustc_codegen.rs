//! Leaving a crate to rustc: by name, or because it cannot give bitcode.

use crate::harness::*;

const MAIN: &str = r#"fn main() { println!("{}", helper::twice(21)); }"#;
const HELPER: &str = "#[inline(never)] pub fn twice(n: u32) -> u32 { n * 2 }";
const LEFT: &str = "warning: rustc, not brine, generates the code of";

/// Whether brine compiled `twice`, which it then writes out.
fn compiles_helper(project: &Project) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let mut build = project.brine("run --release --emit asm --emit-fn helper::twice --emit-dir");
    build.arg(folder.path()).succeeds().prints("42\n");
    folder.path().read_dir().unwrap().next().is_some()
}

#[test]
fn a_listed_crate_is_left_to_rustc_and_every_build_says_so() {
    let project = Project::with_helper(MAIN, HELPER);
    project.append("Cargo.toml", "[profile.release]\nlto = true\n[workspace.metadata.brine]\n");
    let manifest = project.read("Cargo.toml");
    assert!(compiles_helper(&project));

    project.append("Cargo.toml", "rustc-codegen = ['helper']\n");
    assert!(!compiles_helper(&project));
    for _ in ["linked", "fresh"] {
        let ran = project.brine("build --release").succeeds();
        assert_eq!(ran.stderr.matches(&format!("{LEFT} `helper`")).count(), 1, "{ran}");
    }
    project.write("Cargo.toml", &format!("{manifest}rustc-codegen = ['app']\n"));
    let ran = project.brine("run --release").succeeds().prints("42\n");
    ran.says(&format!("{LEFT} `app`")).omits("`helper`");
    assert!(is_linked_by_brine(&project.built("release/app")));
}

#[test]
fn an_error_offers_the_way_out_and_it_works() {
    let project = Project::new(
        r#"fn main() {
            if std::env::args().count() > 1 {
                unsafe { std::arch::asm!(".cfi_signal_frame") }
            }
            println!("built");
        }"#,
    );
    project.brine("run").fails().says("`app`").says("rustc-codegen").omits("--crate-name");
    project.append("Cargo.toml", "[workspace.metadata.brine]\nrustc-codegen = ['app']\n");
    project.brine("run --release").succeeds().prints("built\n");
}

#[test]
fn a_no_builtins_crate_is_left_to_rustc_by_itself() {
    let project = Project::with_helper(MAIN, "");
    for (attribute, is_left) in [
        ("no_builtins", true),
        ("cfg_attr(windows, no_builtins)", false),
        ("cfg_attr(unix, no_builtins)", true),
    ] {
        project.write("helper/src/lib.rs", &format!("#![{attribute}]\n{HELPER}"));
        let ran = project.brine("run --release").succeeds().prints("42\n");
        assert_eq!(ran.stderr.contains(&format!("{LEFT} `helper`")), is_left, "{ran}");
    }
    // Unoptimised, the function would check its product for overflow or pass it through the stack.
    let mut code = project.command("objdump", "-C --disassemble=helper::twice");
    code.arg(project.built("release/app")).succeeds().says("lea ").omits("rsp");
}

#[test]
fn a_mistake_in_the_table_is_named() {
    let project = Project::new(HELLO);
    let manifest = project.read("Cargo.toml");
    for (table, complaint) in [
        ("[workspace.metadata.brine]\nrustc_codegen = []", "unknown field `rustc_codegen`"),
        ("[workspace.metadata.brine]\nrustc-codegen = 'app'", "expected a sequence"),
        (
            "[package.metadata.brine]\nrustc-codegen = []",
            "does not read `[package.metadata.brine]`",
        ),
    ] {
        project.write("Cargo.toml", &format!("{manifest}{table}"));
        project.brine("build").fails().says(complaint).says("help: ");
    }
    project.cargo("generate-lockfile").succeeds();
    let table = "[workspace.metadata.brine]\nrustc-codegen = ['App', ' app']";
    project.write("Cargo.toml", &format!("{manifest}{table}"));
    project.brine("build").succeeds().says("lists `App`, but").omits("lists `app`, but");
}

#[test]
fn a_crate_left_to_rustc_is_compiled_as_plain_cargo_would_compile_it() {
    let project = Project::new(
        r#"std::arch::global_asm!(".section .rodata", ".globl WORD", "WORD: .incbin \"word\"");
        unsafe extern "C" { safe static WORD: [u8; 3]; }
        fn main() { println!("{}", String::from_utf8_lossy(&WORD)); }"#,
    );
    project.write("build.rs", r#"fn main() { println!("cargo::rerun-if-changed=word"); }"#);
    project.append("Cargo.toml", "[workspace.metadata.brine]\nrustc-codegen = ['app']\n");
    let body = r#"case "$*" in *"--crate-name app"*) echo "$*" > log;; esac; exec "$@""#;
    project.script("wrap", body);
    project.write(".cargo/config.toml", "build.rustc-wrapper = './wrap'");
    for word in ["old", "new"] {
        project.write("word", word);
        project.brine("run --release").succeeds().prints(&format!("{word}\n"));
    }
    let log = project.read("log");
    assert!(
        !["incremental=", "lto=", "codegen-units="].iter().any(|key| log.contains(key)),
        "{log}"
    );

    project.append("Cargo.toml", "[profile.release.package.app]\nincremental = true\n");
    project.write("word", "own");
    project.brine("build --release").succeeds();
    assert!(project.read("log").contains("incremental="));
}
