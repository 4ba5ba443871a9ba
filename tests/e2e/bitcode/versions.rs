//! What LLVM 23 changes, simulated with LLVM 22's tools, and a version that brine does not know.

use std::fs;
use std::path::{Path, PathBuf};

use super::{X86_HEADER, with_foreign};
use crate::harness::*;

/// `total` frees its table and then does not read it. From LLVM 23 on, rustc marks a `Box` so.
/// `read_buffer` is `read_volatile` as newer versions of rustc write it.
const NEW_FORMS: &str = r#"
declare i32 @munmap(ptr, i64) nounwind
declare i64 @llvm.pext.i64(i64, i64)
declare i32 @llvm.pdep.i32(i32, i32)

define i64 @total(ptr noalias noundef align 8 dereferenceable(4096) %table, i64 %count, i64 %least) noinline {
start:
  call i32 @munmap(ptr %table, i64 4096)
  br label %loop
loop:
  %round = phi i64 [0, %start], [%next, %again]
  %sum = phi i64 [1, %start], [%new, %again]
  %mixed = mul i64 %sum, 31
  %wanted = icmp ugt i64 %mixed, %least
  br i1 %wanted, label %read, label %again
read:
  %entry = load i64, ptr %table
  %more = add i64 %mixed, %entry
  br label %again
again:
  %new = phi i64 [%mixed, %loop], [%more, %read]
  %next = add i64 %round, 1
  %done = icmp eq i64 %next, %count
  br i1 %done, label %end, label %loop
end:
  ret i64 %new
}

define i64 @gather(i64 %value, i64 %mask) {
  %bits = call i64 @llvm.pext.i64(i64 %value, i64 %mask)
  ret i64 %bits
}

define i32 @scatter_with_bmi2(i32 %value, i32 %mask) noinline "target-features"="+bmi2" {
  %bits = call i32 @llvm.pdep.i32(i32 %value, i32 %mask)
  ret i32 %bits
}

define void @read_buffer(ptr %to, ptr %from) {
  %buffer = load volatile i800024, ptr %from, align 1
  store i800024 %buffer, ptr %to, align 1
  ret void
}
"#;

const USES_NEW_FORMS: &str = r#"
use std::hint::black_box as bb;
unsafe extern "C" {
    fn mmap(at: usize, size: usize, rights: i32, flags: i32, file: i32, offset: i64) -> *mut u64;
    fn total(table: *mut u64, count: u64, least: u64) -> u64;
    fn gather(value: u64, mask: u64) -> u64;
    fn scatter_with_bmi2(value: u32, mask: u32) -> u32;
    fn read_buffer(to: *mut u8, from: *const u8);
}
fn main() {
    let from: Vec<u8> = (0..100_003).map(|at| (at % 251) as u8).collect();
    let mut to = vec![255; 100_004];
    unsafe {
        read_buffer(to.as_mut_ptr(), from.as_ptr());
        assert!(to.pop() == Some(255) && to == from);
        assert!(!is_x86_feature_detected!("bmi2") || scatter_with_bmi2(bb(0b101), 0xf0) == 0x50);
        let total = total(mmap(0, 4096, 3, 0x22, -1, 0), bb(3), bb(u64::MAX));
        println!("{total} {}", gather(bb(0xf0), bb(0x3c)));
    }
}
"#;

#[test]
fn new_intrinsics_and_meanings() {
    if !has_tool("llvm-as-22") {
        return;
    }
    let project = with_foreign(USES_NEW_FORMS, &[X86_HEADER, NEW_FORMS].concat());
    for profile in ["dev", "release"] {
        project.brine(&format!("run --profile {profile}")).succeeds().prints("29791 12\n");
    }
    let mut disassemble = project.command("objdump", "--disassemble=scatter_with_bmi2");
    disassemble.arg(project.built("release/app")).succeeds().says("pdep");
}

/// Replaces each occurrence of some bytes in the objects and libraries under a folder.
fn replace_in(folder: &Path, old: &[u8], new: &[u8]) -> usize {
    let mut count = 0;
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            count += replace_in(&path, old, new);
        } else if path.extension().is_some_and(|it| it == "o" || it == "rlib") {
            let mut bytes = fs::read(&path).unwrap();
            let windows = bytes.windows(old.len()).enumerate();
            let places: Vec<_> = windows.filter(|it| it.1 == old).map(|it| it.0).collect();
            places.iter().for_each(|&at| bytes[at..][..new.len()].copy_from_slice(new));
            count += places.len();
            fs::write(&path, bytes).unwrap();
        }
    }
    count
}

/// The first word of a summary block: its version, and the start of its flags.
fn summary_start(version: u32) -> [u8; 4] {
    (3 | 10 << 4 | 1 << 10 | version << 16 | 3 << 22 | 20 << 26).to_le_bytes()
}

#[test]
fn a_newer_summary_gives_the_same_code_or_an_error() {
    let main = r#"fn main() { println!("{}", std::hint::black_box(String::from("a")).clone()) }"#;
    let project = Project::new(main);
    project.brine("build --release --save-links saved").succeeds();
    // The copy holds no links to the toolchain's files.
    project.command("cp", "-RL saved copy").succeeds();
    let link = fs::read_dir(project.path("copy")).unwrap().next().unwrap().unwrap().path();
    let replay = || project.command(&*BRINE, "replay").arg(&link).finishes();
    let code = || {
        let program = PathBuf::from(replay().stdout.trim_end());
        command("objdump").arg("-d").arg(program).succeeds().stdout
    };
    let expected = code();
    let changed = (9..=14).map(|old| replace_in(&link, &summary_start(old), &summary_start(14)));
    assert!(changed.sum::<usize>() > 5, "the program and the standard library have summaries");
    assert!(code() == expected);
    replace_in(&link, &summary_start(14), &summary_start(15));
    let refusal = replay().says("does not know version 15 of the ThinLTO summary");
    assert!(!refusal.status.success());
}

/// Changes the `LLVM22` at the start of a file, which is six bits to a letter, to `LLVM2x`.
fn set_last_digit_of_version(path: &Path, digit: u128) {
    let letters =
        |last: u128| [37, 37, 47, 38, 54, 52 + last].iter().rfold(0, |all, it| all << 6 | it);
    let mut bytes = fs::read(path).unwrap();
    let start = u128::from_le_bytes(bytes[12..28].try_into().unwrap());
    let at = (0..92).find(|at| start >> at & ((1 << 36) - 1) == letters(2)).unwrap();
    bytes[12..28].copy_from_slice(&(start ^ (letters(2) ^ letters(digit)) << at).to_le_bytes());
    fs::write(path, bytes).unwrap();
}

#[test]
fn an_unknown_llvm_is_refused_unless_it_is_named() {
    if !has_tool("llvm-as-22") {
        return;
    }
    let project = with_foreign(
        r#"unsafe extern "C" { safe fn seven() -> i32; } fn main() { println!("{}", seven()) }"#,
        &[X86_HEADER, "define i32 @seven() { ret i32 7 }"].concat(),
    );
    set_last_digit_of_version(&project.path("foreign.bc"), 9);
    let refusal = project.brine("run").fails().says("foreign.bc").says("comes from `LLVM29.");
    refusal.says("LLVM 20 to 23").says("BRINE_TRY_LLVM=29");
    project.brine("run").env("BRINE_TRY_LLVM", "28").fails();
    project.brine("run").env("BRINE_TRY_LLVM", "19, 29").succeeds().prints("7\n");
    // What that link has left in the cache does not let the next one through.
    project.append("src/main.rs", "\n");
    project.brine("run").fails().says("BRINE_TRY_LLVM=29");
}
