//! Targets that a JSON file describes, and C compilers that a variable names.

use crate::harness::*;
use serde_json::{Value, json};
use std::process::Command;

/// Exits with 42. It needs no library, which a custom target would take minutes to build.
const FREESTANDING: &str = r#"
    #![feature(no_core, lang_items, rustc_attrs, decl_macro)]
    #![allow(internal_features)]
    #![no_core]
    #![no_main]
    #[lang = "pointee_sized"] trait PointeeSized {}
    #[lang = "meta_sized"] trait MetaSized: PointeeSized {}
    #[lang = "sized"] trait Sized: MetaSized {}
    #[lang = "copy"] trait Copy {}
    #[rustc_builtin_macro] macro global_asm() {}
    extern "C" fn answer() -> u32 { 42 }
    global_asm!(".globl _start; _start: call {}; mov edi, eax; mov eax, 60; syscall", sym answer);
"#;

/// `LINE` in a toolchain that has no target's library, for `x86_64-unknown-none` with these changes.
fn for_custom_target(project: &Project, line: &str, changes: Value) -> Command {
    let mut rustc = project.command("rustc", "-Zunstable-options --print=target-spec-json");
    let printed = rustc.arg("--target=x86_64-unknown-none").env("RUSTC_BOOTSTRAP", "1").succeeds();
    let mut keys: serde_json::Map<_, _> = serde_json::from_str(&printed.stdout).unwrap();
    keys.extend(changes.as_object().unwrap().clone());
    keys.retain(|_, value| !value.is_null());
    project.write("targets/my os.json", &Value::from(keys).to_string());
    let config = "build.target = 'targets/my os.json'\nunstable.json-target-spec = true";
    project.write(".cargo/config.toml", config);
    let mut brine = project.brine(line);
    brine.env("RUSTC", project.script("../rustc", r#"exec rustc --sysroot=/nonexistent "$@""#));
    brine.env("RUSTC_BOOTSTRAP", "1").current_dir(project.path("src"));
    brine
}

#[test]
fn a_json_target_that_amounts_to_a_known_platform_builds() {
    let project = Project::new(FREESTANDING);
    let script = "SECTIONS { . = 0x500000; .text : { *(.text .text.*) } }";
    for (flavour, arguments) in [
        ("gnu-lld", "--defsym=mark=7"),
        ("gnu", "--defsym=mark=7"),
        ("gnu-cc", "-nostdlib -Wl,--defsym=mark=7"),
    ] {
        let changes = json!({
            "os": "mine",
            "exe-suffix": ".elf",
            "code-model": "small",
            "relocation-model": "static",
            "features": null,
            "rustc-abi": null,
            "linker-flavor": flavour,
            "link-script": script,
            "pre-link-args": { flavour: arguments.split(' ').collect::<Vec<_>>() },
        });
        for_custom_target(&project, "run", changes).exits_with(42);
        let image = project.path("target/brine/my os/debug/app.elf");
        assert!(is_linked_by_brine(&image));
        command("nm").arg(&image).succeeds().says("0007 A mark").says("000000000050");
    }
}

#[test]
fn a_key_that_brine_cannot_honour_is_named() {
    let project = Project::new(FREESTANDING);
    let refusal = |changes| for_custom_target(&project, "build", changes).fails();
    refusal(json!({ "function-sections": false })).says("whose `function-sections` is `false`");
    refusal(json!({ "singlethread": true })).says("`singlethread`").says("needs LLVM");
    refusal(json!({ "code-model": "vast" })).says("my os.json").says("vast");
    assert!(!project.path("target").exists());
}

#[test]
fn the_c_library_is_that_of_the_compiler_that_a_variable_names() {
    let project = Project::new(HELLO);
    for file in ["Scrt1.o", "crtbeginS.o"] {
        project.write(&format!("own libc/{file}"), "");
    }
    let folder = project.path("own libc").display().to_string();
    for (target, variable) in [(TARGET, "CC"), (AARCH64_LINUX, "CC_aarch64_unknown_linux_gnu")] {
        let answers = format!(
            r#"case "$*" in *-dumpmachine) echo {target};;
                *-print-search-dirs) echo "libraries: ={folder}";; *) exit 1;; esac"#
        );
        let compiler = project.script("own-cc", &answers);
        let mut doctor = project.brine(&format!("doctor --target {target}"));
        let ran = doctor.env(variable, compiler).finishes();
        ran.says(&format!("the C library, in {folder}")).omits("cargo:");
    }
    // Plain cargo would not look at it either, in a project without C.
    project.brine("run").env("CC", "no-such-compiler").succeeds().prints("hello\n");
}
