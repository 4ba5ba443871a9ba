//! The linker alone, on objects from LLVM.

use super::judges::{Summary, accept, llvm};
use super::{Mac, write_sdk};
use crate::harness::*;
use std::path::PathBuf;
use std::process::Command;

pub fn linker(project: &Project) -> PathBuf {
    let path = project.path("brine-linker");
    _ = std::os::unix::fs::symlink(&*BRINE, &path);
    path
}

#[test]
fn the_same_objects_give_what_they_give_with_lld() {
    let project = Project::copy("macos");
    let sdk = write_sdk(&project);
    for (mac, system) in Mac::all().into_iter().flat_map(|mac| [(mac, "11.0"), (mac, "13.0")]) {
        let [ours, theirs] = [linker(&project), "rust-lld".into()].map(|linker| {
            let line = format!("--edition=2024 src/main.rs -o program --target {}", mac.target());
            let mut rustc = project.command("rustc", &line);
            rustc.arg(format!("-Clinker={}", linker.display()));
            rustc.env("SDKROOT", &sdk).env("MACOSX_DEPLOYMENT_TARGET", system).succeeds();
            // That lld's program runs shows that the loader does not share a mistake with brine.
            let image = project.path("program");
            mac.run(&image).succeeds().prints(&project.read("expected.txt"));
            Summary::of(&image)
        });
        assert!(ours.imports.len() > 50 && ours.fixups.len() > 50 && ours.unwinding.len() > 500);
        assert_eq!(ours.imports, theirs.imports);
        assert_eq!(ours.exports, theirs.exports);
        assert_eq!(ours.fixups, theirs.fixups);
        assert_eq!(ours.unwinding, theirs.unwinding);
    }
}

/// Assembles each text, and returns the command that links them into `program`.
fn link(project: &Project, mac: Mac, texts: &[&str], options: &str) -> Command {
    let mut line = format!("-arch {} -o program -Wl,-dead_strip {options}", mac.name());
    for (number, text) in texts.iter().enumerate() {
        project.write("text.s", &format!(".subsections_via_symbols\n{text}\n"));
        let options = format!("-triple={}-apple-macos -filetype=obj", mac.name());
        project.command("llvm-mc-22", &format!("{options} text.s -o {number}.o")).succeeds();
        line += &format!(" {number}.o");
    }
    project.command(linker(project), &line)
}

#[test]
fn far_branches_go_through_thunks() {
    let Some(&mac) = Mac::all().last() else { return };
    let text = "
        .globl _main
        _main: stp x29, x30, [sp, -16]!
            bl _far
            ldp x29, x30, [sp], 16
            ret
        _back: add x0, x0, 2
            b _exit
        .no_dead_strip _one, _two
        _one: .space 0x4100000
        _two: .space 0x4100000
        _far: mov x0, 40
            b _back";
    let project = Project::new(HELLO);
    link(&project, mac, &[text], "").succeeds();
    mac.run(&project.path("program")).exits_with(42);
}

#[test]
fn symbols_and_pointers_of_unusual_kinds() {
    let Some(&mac) = Mac::all().first() else { return };
    let main = "
        .globl _main
        _main: movb $1, _shared(%rip)
            movl _shared(%rip), %eax
            addl _rival(%rip), %eax
            movq _packed+1(%rip), %rcx
            addl (%rcx), %eax
            leaq _one(%rip), %rcx
            addq _distance(%rip), %rcx
            addl (%rcx), %eax
            movq _absent@GOTPCREL(%rip), %rcx
            addl %ecx, %eax
            movl section$start$__TEXT$__made(%rip), %ecx
            addb %cl, %al
            ret
        _unused: callq _undefined
        .weak_reference _absent
        .comm _shared, 4, 2
        .data
        .globl _rival
        .weak_definition _rival
        _rival: .long 100
        _one: .long 4
        _dropped: .long 100
        _packed: .byte 0
            .quad _one
        _distance: .quad _two - _one
        .const
        _two: .long 8";
    let other = ".data\n.globl _rival\n_rival: .long 2\n.comm _shared, 4, 2";
    let project = Project::new(HELLO);
    project.write("made", "@\0\0\0");
    let options =
        "-mmacosx-version-min=14.0 -Wl,-sectcreate,__TEXT,__made,made -Wl,-rpath,a,-rpath,a";
    link(&project, mac, &[main, other], options).succeeds();
    let image = project.path("program");
    accept(&image);
    mac.run(&image).exits_with(1 + 2 + 4 + 8 + 64);
    assert!(!llvm("nm", &image).contains("_dropped"));
    // No chain can hold the pointer that is not aligned.
    assert!(llvm("otool -l", &image).contains("LC_DYLD_INFO_ONLY"));
}

#[test]
fn what_cannot_be_loaded_is_refused() {
    let Some(&mac) = Mac::all().first() else { return };
    let project = Project::new(HELLO);
    for (text, options, message) in [
        ("ret; .quad _main", "", "by a pointer in a read-only segment"),
        ("leaq _environ(%rip), %rax", "", "`environ`, by its distance, but it is in another image"),
        ("ret", "-Wl,-flat_namespace", "does not know the option `-flat_namespace`"),
        ("ret", "-lz", "if it is part of macOS, set `SDKROOT`"),
        ("ret", "-mmacosx-version-min=eleven", "`eleven` is not a version"),
        ("ret", "-arch arm64", "0.o: this is not a Mach-O file for AArch64"),
    ] {
        link(&project, mac, &[&format!(".globl _main\n_main: {text}")], options)
            .fails()
            .says(message);
    }
}
