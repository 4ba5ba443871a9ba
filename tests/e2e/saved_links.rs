//! Saved links in each format that brine has written. These folders must replay in every release.

use crate::harness::*;

/// Needs no library, so that a link of it has few inputs.
const PROGRAM: &str = r#"#![no_std]
    #[unsafe(no_mangle)]
    extern "C" fn _start() -> ! {
        let status = core::hint::black_box(6) * 7;
        unsafe { core::arch::asm!("syscall", in("rax") 60, in("rdi") status, options(noreturn)) }
    }"#;

/// `link.json` as the first release wrote it, with every value that a crate's settings could have.
const FORMAT_1: &str = r#"{
  "version": 1,
  "args": [
    "-m64", "/gone/symbols.o", "/gone/app.o", "-nostartfiles",
    "-o", "/gone/app-1234", "-static", "-no-pie", "-nodefaultlibs"
  ],
  "library_dirs": ["/gone/lib/"],
  "crates": {
    "/gone/app.o": { "name": "recorded", "opt_level": "O3", "debuginfo": "None" },
    "/gone/liba.rlib": { "name": "a", "opt_level": "O0", "debuginfo": "LineTables" },
    "/gone/libb.rlib": { "name": "b", "opt_level": "O1", "debuginfo": "Limited" },
    "/gone/libc.rlib": { "name": "c", "opt_level": "O2", "debuginfo": "Full" },
    "/gone/libd.rlib": { "name": "d", "opt_level": "Size", "debuginfo": "None" },
    "/gone/libe.rlib": { "name": "e", "opt_level": "MinSize", "debuginfo": "None" }
  },
  "files": { "/gone/app.o": "inputs/0-app.o", "/gone/symbols.o": "inputs/1-symbols.o" }
}"#;

/// A project with the folder `saved`.
fn saved(manifest: &str) -> Project {
    let project = Project::new(PROGRAM);
    project.write("saved/link.json", manifest);
    std::fs::create_dir(project.path("saved/inputs")).unwrap();
    write_bitcode(&project, "src/main.rs -o saved/inputs/0-app.o");
    // rustc adds a native object to every link.
    project.write("symbols.rs", "#![no_std]");
    project
        .command("rustc", "symbols.rs --crate-type=lib --emit=obj -o saved/inputs/1-symbols.o")
        .succeeds();
    project
}

fn write_bitcode(project: &Project, arguments: &str) {
    let flags = "--edition=2024 --crate-type=lib --emit=obj -O -Cpanic=abort -Clinker-plugin-lto";
    project.command("rustc", &format!("{flags} -Cno-prepopulate-passes {arguments}")).succeeds();
}

#[test]
fn format_1_replays_with_its_crates_settings() {
    let project = saved(FORMAT_1);
    project.brine("replay saved --timings").succeeds().says("split-slots");
    program(project.path("saved/app-1234")).exits_with(42);
    project
        .brine("replay saved")
        .env("BRINE_CRASH", "schedule")
        .fails()
        .says("in crate `recorded`");

    project.write("saved/link.json", &FORMAT_1.replace("\"version\": 1", "\"version\": 2"));
    project.brine("replay saved").fails().says("a newer brine saved it");
}

#[test]
fn bitcode_for_two_architectures_is_refused() {
    if !has_target(AARCH64_LINUX) {
        return;
    }
    let manifest = FORMAT_1
        .replace(r#""-nostartfiles""#, r#""/gone/arm.o", "-nostartfiles""#)
        .replace(r#""files": {"#, r#""files": { "/gone/arm.o": "inputs/2-arm.o","#);
    let project = saved(&manifest);
    project.write("arm.rs", "#![no_std] pub fn nothing() {}");
    write_bitcode(&project, &format!("arm.rs -o saved/inputs/2-arm.o --target {AARCH64_LINUX}"));
    project
        .brine("replay saved")
        .fails()
        .says("arm.o is bitcode for `aarch64")
        .says("app.o is for `x86_64");
}
