//! One process compiles many programs in turn, with services that keep everything in memory.
//!
//! There is one test, since it counts all the memory of its process.

// rustc makes the inputs, and the outputs are run.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod allocator;
mod services;

use brine_compiler::{
    Compiler, CrateRecord, DebugInfo, FUNCTIONS_COMPILED, OptLevel, Options, Request, Services,
    Store,
};
use brine_linker::{Dialect, Image, Link, LinkLine, Toolchain};
use services::{MemoryHost, MemoryStore, OneFile, rustc};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Its large table makes a leak of assembled text stand out.
const START: &str = r#"#![no_std]
    use core::hint::black_box;
    core::arch::global_asm!(
        ".globl _start", "_start: call answer", "mov edi, eax", "mov eax, 60", "syscall",
        ".pushsection .rodata", ".globl TABLE", "TABLE: .fill 65536, 1, 9", ".popsection",
    );"#;

/// Each with its exit status. They use the same names for different things.
const PROGRAMS: [(&str, i32); 3] = [
    (
        r#"#[inline(never)] fn part(n: u32) -> u32 { if n < 2 { n } else { part(n - 1) + part(n - 2) } }
        #[unsafe(no_mangle)] extern "C" fn answer() -> u32 { part(black_box(10)) }"#,
        55,
    ),
    (
        r#"unsafe extern "C" { safe static TABLE: [u8; 65536]; }
        #[inline(never)] fn part(pair: &(u8, u16)) -> u8 { pair.0 + TABLE[pair.1 as usize] }
        #[unsafe(no_mangle)] extern "C" fn answer() -> u8 { part(&(black_box(3), black_box(500))) }"#,
        12,
    ),
    (
        r#"fn part(mut n: u32) -> u32 { unsafe { core::arch::asm!("shl {:e}, 2", inout(reg) n) }; n }
        #[unsafe(no_mangle)] extern "C" fn answer() -> u32 { part(black_box(5)) }"#,
        20,
    ),
];

/// The linked program, and how many functions were not found in the cache.
fn build(bitcode: &[u8], host: &MemoryHost, store: Option<&dyn Store>) -> (Vec<u8>, u64) {
    let files = OneFile(bitcode);
    let arguments =
        ["-Wl,-m,elf_x86_64", "app.o", "-o", "app", "-static", "-nostartfiles", "-nodefaultlibs"];
    let line = LinkLine::parse(&arguments.map(Into::into), Dialect::Cc, &files).unwrap();
    let record = CrateRecord {
        name: "app".into(),
        opt_level: OptLevel::O3,
        debuginfo: DebugInfo::Full,
        disabled_phases: Vec::new(),
        keeps_dead_code: false,
        folder: None,
        is_split: false,
        is_test: false,
        is_whole_program: false,
    };
    let (options, crates) = (Options::default(), [("app.o".into(), record)].into());

    let services = Services { host, store, progress: &(), crash_hook: None };
    let compiler = Compiler::new(&options, services).unwrap();
    let (link, modules) = Link::resolve(&line, &Toolchain::default(), &files, None, |files| {
        compiler.read_modules(files, |_| None, |_| None)
    })
    .unwrap();
    let request = Request { link: &link, link_options: line.options(), modules, crates: &crates };
    let compilation = compiler.compile(request, None);

    let counts = compilation.report.counts;
    let object = compilation.object.unwrap();
    let Image::Elf(image) = link.finish(&object).unwrap() else { panic!("the link is for ELF") };
    (
        image.to_bytes().unwrap(),
        counts.iter().find(|(name, _)| *name == FUNCTIONS_COMPILED).unwrap().1,
    )
}

fn exit_status(image: &[u8]) -> Option<i32> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app");
    std::fs::write(&path, image).unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    Command::new(path).status().unwrap().code()
}

#[test]
fn programs_compiled_in_turn_are_right_and_repeatable_and_leave_no_memory_behind() {
    let flags = ["-O", "-g", "-Clinker-plugin-lto", "-Cno-prepopulate-passes"];
    let programs = PROGRAMS.map(|(source, _)| rustc(&format!("{START}\n{source}"), &flags));
    let (host, pool) = (MemoryHost::default(), rayon::ThreadPoolBuilder::new().num_threads(2));
    pool.build().unwrap().install(|| {
        let images = programs.each_ref().map(|bitcode| build(bitcode, &host, None).0);
        for (image, (_, status)) in images.iter().zip(PROGRAMS) {
            assert_eq!(exit_status(image), Some(status));
        }

        // All share a store, which is cold at first and then warm.
        let round = || {
            let store = MemoryStore::default();
            for is_warm in [false, true] {
                for (bitcode, expected) in programs.iter().zip(&images) {
                    let (image, compiled) = build(bitcode, &host, Some(&store));
                    assert!(image == *expected);
                    // A function with `asm!` is always generated anew.
                    let has_asm = *bitcode == programs[2];
                    assert_eq!(compiled > 0, !is_warm || has_asm);
                }
            }
        };
        round();
        let before = allocator::live_bytes();
        (0..4).for_each(|_| round());
        // The queues of the thread pool come and go.
        let growth = allocator::live_bytes().saturating_sub(before);
        assert!(growth < 4096, "24 compilations have left {growth} bytes");
    });
}
