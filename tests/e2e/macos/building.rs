//! `cargo brine build` for macOS.

use super::Mac;
use super::judges::{accept, exports, field, llvm};
use crate::harness::*;
use std::path::{Path, PathBuf};

#[test]
fn programs_run_in_both_profiles() {
    let project = Project::copy("macos");
    for mac in Mac::all() {
        // The newer system gets chained fixups.
        for (profile, folder, system) in [("dev", "debug", "11.0"), ("release", "release", "14.0")]
        {
            let mut build = mac.brine(&project, &format!("build --profile {profile}"));
            build.env("MACOSX_DEPLOYMENT_TARGET", system).succeeds().omits("warning");
            let image = mac.built(&project, folder).join("macos");
            mac.run(&image).succeeds().prints(&project.read("expected.txt"));
            accept(&image);
            let commands = llvm("otool -l", &image);
            assert_eq!(field(&commands, "minos"), system);
            assert_eq!(commands.contains("LC_DYLD_CHAINED_FIXUPS"), system == "14.0");
            assert_eq!(image.with_extension("dSYM").exists(), profile == "dev");
        }
    }
}

const TRACED: &str = r#"#[inline(never)]
fn inner() {
    println!("{}", std::backtrace::Backtrace::force_capture());
}
fn main() {
    inner();
}"#;

fn debug_file(image: &Path) -> PathBuf {
    let folder = image.with_extension("dSYM").join("Contents/Resources/DWARF");
    folder.read_dir().unwrap().next().unwrap().unwrap().path()
}

fn uuids(file: &Path) -> Vec<String> {
    let listing = llvm("dwarfdump --uuid", file);
    listing.lines().map(|line| field(line, "UUID:").to_owned()).collect()
}

#[test]
fn a_universal_program_has_a_universal_debug_bundle() {
    if Mac::all().is_empty() {
        return;
    }
    let project = Project::new(TRACED);
    let brine = |line: &str| {
        let mut brine = project.brine(&format!("{line} --target universal2-apple-darwin"));
        brine.env_remove("SDKROOT").finishes()
    };
    let image = project.path("target/brine/universal2-apple-darwin/debug/app");
    assert!(brine("build").prints("").status.success());
    assert_eq!(llvm("lipo -archs", &image).trim(), "x86_64 arm64");
    let bundle = image.with_extension("dSYM");
    assert!(llvm("dwarfdump --verify", &bundle).contains("No errors"));
    assert_eq!(uuids(&bundle), uuids(&image));
    for mac in Mac::all() {
        // The standard library finds the bundle by its UUID, and reads it.
        mac.run(&image).succeeds().says("app::inner").says("src/main.rs:3:").says("src/main.rs:6:");
        for image in [&image, &mac.built(&project, "debug/app")] {
            let mut lldb = command("lldb-22");
            // Only on a Mac does lldb look for the bundle by itself.
            let files = format!("--symfile {} {}", debug_file(image).display(), image.display());
            lldb.args(["--batch", "-o", &format!("target create --arch {} {files}", mac.name())]);
            lldb.args(["-o", "breakpoint set -f main.rs -l 6", "-o", "image lookup -r -s inner"]);
            lldb.succeeds().says("app::main").says("at main.rs:6").says("app::inner");
        }
    }
    assert_eq!(brine("build --message-format=json").executables().last(), Some(&image));
    brine("run").says("only `build` takes the target");
}

#[test]
fn stripping_keeps_a_packed_debug_bundle() {
    let Some(&mac) = Mac::all().last() else { return };
    let project = Project::new(TRACED);
    project.append("Cargo.toml", "[profile.dev]\nstrip = true\nsplit-debuginfo = 'packed'\n");
    mac.brine(&project, "build").succeeds().omits("warning");
    let image = mac.built(&project, "debug/app");
    accept(&image);
    assert!(!llvm("nm", &image).contains("3app5inner"));
    assert!(llvm("nm", &debug_file(&image)).contains("3app5inner"));
}

const LIBRARY: &str = r#"
thread_local!(static CALLS: std::cell::Cell<u32> = const { std::cell::Cell::new(100) });
#[unsafe(no_mangle)]
pub static LIMITS: [u32; 100] = { let mut limits = [0; 100]; limits[90] = 9; limits };
#[unsafe(no_mangle)]
pub extern "C" fn count() -> u32 { CALLS.set(CALLS.get() + 1); CALLS.get() }
"#;

const LIBRARY_USER: &str = r#"
#[link(name = "helper")]
unsafe extern "C" { safe fn count() -> u32; safe static LIMITS: [u32; 100]; }
static FAR: &u32 = &LIMITS[90];
fn main() {
    let far = *std::hint::black_box(&FAR);
    println!("{} {} {} {far}", count(), count(), std::thread::spawn(|| count()).join().unwrap());
}"#;

#[test]
fn a_program_uses_a_cdylib() {
    let project = Project::with_helper(LIBRARY_USER, LIBRARY);
    project.append("helper/Cargo.toml", "[lib]\ncrate-type = ['cdylib', 'rlib']\n");
    project.append("Cargo.toml", "[workspace]\n");
    for (mac, system) in Mac::all().into_iter().zip(["10.12", "12.0"]) {
        let search = format!("-L{}", mac.built(&project, "debug").display());
        for package in ["helper", "app"] {
            let mut build = mac.brine(&project, &format!("build -p {package}"));
            build.env("MACOSX_DEPLOYMENT_TARGET", system).env("RUSTFLAGS", &search).succeeds();
        }
        let library = mac.built(&project, "debug/libhelper.dylib");
        accept(&library);
        assert_eq!(Vec::from_iter(exports(&library)), ["_LIMITS", "_count"]);
        mac.run(&mac.built(&project, "debug/app")).succeeds().prints("101 102 101 9\n");
    }
}

/// On Intel Macs alone, the runtime passes an `f16` in an integer register.
#[test]
fn half_precision_is_converted_by_the_runtime() {
    let project = Project::new(
        r#"#![feature(f16)]
        use std::hint::black_box as bb;
        fn main() {
            let halves = [bb(1.5f32) as f16, bb(-2.0f64) as f16, bb(0.25f16) + bb(3.0)];
            println!("{:x?} {}", halves.map(f16::to_bits), bb(0.375f16) as f64);
        }"#,
    );
    for mac in Mac::all() {
        mac.brine(&project, "build").env("RUSTC_BOOTSTRAP", "1").succeeds();
        mac.run(&mac.built(&project, "debug/app")).succeeds().prints("[3e00, c000, 4280] 0.375\n");
    }
}

#[test]
fn in_asm_a_constant_keeps_its_underscore_and_a_comment_defines_nothing() {
    let target = "aarch64-apple-darwin";
    if !has_target(target) {
        return;
    }
    let project = Project::new(
        r#"std::arch::global_asm!(".set _MOST, 5", ".set MOST, 6", ".macro rest", "nop", ".endm");
        fn main() { unsafe { std::arch::asm!(
            ".if _MOST != 5 || MOST != 6", ".err", ".endif",
            "rest ; .macro rest",
        ) } }"#,
    );
    project.brine("build --release --target").arg(target).succeeds();
}
