//! The loops for AVX2 that a default x86-64 build chooses at run time.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::harness::*;
use crate::macos::Mac;
use std::path::Path;

const BLEND: &str = r#"
#[unsafe(no_mangle)] #[inline(never)]
pub unsafe extern "C" fn blend(bytes: *mut u8, length: usize) {
    for byte in unsafe { core::slice::from_raw_parts_mut(bytes, length) } {
        *byte = byte.saturating_add(100) ^ 0x55;
    }
}
"#;
const MAIN: &str = r#"fn main() {
    let mut bytes: Vec<u8> = (0..1001).map(|i| i as u8).collect();
    unsafe { blend(bytes.as_mut_ptr(), std::hint::black_box(1001)) };
    println!("{} {}", bytes.iter().map(|&it| u32::from(it)).sum::<u32>(), "WIDE".to_lowercase());
}"#;
const C_MAIN: &str = r#"#include <stdio.h>
void blend(unsigned char *, unsigned long);
int main(void) {
    unsigned char bytes[1001];
    unsigned sum = 0;
    for (int i = 0; i < 1001; i++) bytes[i] = i;
    blend(bytes, 1001);
    for (int i = 0; i < 1001; i++) sum += bytes[i];
    printf("%u wide\n", sum);
}"#;

fn expected() -> String {
    let sum: u32 = (0..1001).map(|i| u32::from((i as u8).saturating_add(100) ^ 0x55)).sum();
    format!("{sum} wide\n")
}

/// Asserts that a file has both wide code and the test of the CPU, or neither.
#[track_caller]
fn assert_wide(file: &Path, is_wide: bool) {
    let code = command("llvm-objdump-22").arg("-d").arg(file).succeeds().stdout;
    assert_eq!([code.contains("ymm"), code.contains("__brine_check_cpu")], [is_wide; 2]);
}

/// Runs a program on a CPU without AVX, and on one with AVX2, which must get the wide loop.
#[track_caller]
fn runs_on_old_and_new_cpus(project: &Project, image: &Path) {
    for (cpu, is_wide) in [("Nehalem", false), ("SandyBridge", false), ("Haswell", true)] {
        let mut qemu = project.command("qemu-x86_64", &format!("-cpu {cpu} -d in_asm -D log"));
        qemu.arg(image).succeeds().prints(&expected());
        // The log has the bytes of what ran, and their text only if QEMU has a disassembler.
        let log = project.read("log").replace("\nOBJD-T: ", "");
        assert_eq!(has_wide_saturating_add(&log), is_wide, "{cpu}");
    }
}

/// `vpaddusb` on `ymm` registers is `c5`, a byte that ends in the bits 101, and `dc`.
fn has_wide_saturating_add(log: &str) -> bool {
    let digits = log.replace(' ', "").into_bytes();
    digits.windows(6).any(|it| matches!(it, [b'c', b'5', _, b'5' | b'd', b'd', b'c']))
}

#[test]
fn a_program_takes_its_wide_loops_where_the_cpu_has_them() {
    if !has_tool("qemu-x86_64") || !has_tool("llvm-objdump-22") {
        return;
    }
    let project = Project::new(&[BLEND, MAIN].concat());
    let image = project.built("release/app");
    project.brine("run --release").succeeds().prints(&expected());
    assert_wide(&image, true);
    runs_on_old_and_new_cpus(&project, &image);

    // `blend` now comes from the cache.
    project.write("src/main.rs", &[BLEND, &MAIN.replace("WIDE", "Wide")].concat());
    project.brine("build --release").succeeds();
    runs_on_old_and_new_cpus(&project, &image);

    for (name, value) in [
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s"),
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "z"),
        ("RUSTFLAGS", "-Ctarget-feature=-avx2"),
    ] {
        project.brine("run --release").env(name, value).succeeds().prints(&expected());
        assert_wide(&image, false);
    }
    for mac in Mac::all().into_iter().filter(|&mac| mac == Mac::Intel) {
        mac.brine(&project, "build --release").succeeds();
        let image = mac.built(&project, "release/app");
        assert_wide(&image, true);
        mac.run(&image).succeeds().prints(&expected());
    }
}

#[test]
fn libraries_test_the_cpu_for_themselves() {
    if !has_tool("qemu-x86_64") || !has_tool("cc") {
        return;
    }
    let project = Project::new("fn main() {}");
    project.append("Cargo.toml", "[lib]\ncrate-type = ['cdylib', 'staticlib']\n");
    project.write("src/lib.rs", BLEND);
    project.write("host.c", C_MAIN);
    project.brine("build --release --lib").succeeds();
    for library in ["release/libapp.so", "release/libapp.a"] {
        let mut link = project.command("cc", "host.c -o host -Wl,--gc-sections");
        link.arg(project.built(library)).succeeds();
        runs_on_old_and_new_cpus(&project, &project.path("host"));
    }
}

#[test]
fn bare_metal_has_no_wide_loops() {
    const BARE: &str = "x86_64-unknown-none";
    if !has_target(BARE) || !has_tool("llvm-objdump-22") {
        return;
    }
    let start = r#"#![no_std] #![no_main]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] extern "C" fn _start(at: *mut u8, length: usize) { unsafe { blend(at, length) } }"#;
    let project = Project::new(&[start, BLEND].concat());
    project.brine(&format!("build --release --target {BARE}")).succeeds();
    assert_wide(&project.path(&format!("target/brine/{BARE}/release/app")), false);
}

#[test]
fn a_backtrace_leads_out_of_a_wide_loop() {
    let main = r#"unsafe extern "C" { fn signal(number: i32, handler: extern "C" fn()); }
        extern "C" fn report() {
            println!("{}", std::backtrace::Backtrace::force_capture());
            std::process::exit(0);
        }
        #[inline(never)]
        fn caller(length: usize) { unsafe { blend(std::hint::black_box(64 as _), length) }; println!(); }
        fn main() { unsafe { signal(11, report) }; caller(std::hint::black_box(4000)); println!(); }"#;
    let project = Project::new(&[BLEND, main].concat());
    project.append("Cargo.toml", "[profile.release]\ndebug = true\n");
    let ran = project.brine("run --release").succeeds();
    let places = ["blend", "main.rs:4", "app::caller", "app::main"].map(|it| ran.stdout.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{ran}");
}
