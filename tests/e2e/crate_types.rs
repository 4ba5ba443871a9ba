//! Static and dynamic libraries, and the settings that change how a program is linked.

use crate::harness::*;

const MAIN: &str = r#"fn main() {
    let caught = std::panic::catch_unwind(|| helper::count(0)).is_err();
    let total = helper::count(2) + helper::count(3);
    println!("{caught} {total} {:?} {:?}", helper::CALLS, helper::sorted([2, 1]));
}"#;
const HELPER: &str = r#"use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    pub static CALLS: AtomicU8 = AtomicU8::new(0);
    thread_local!(static TOTAL: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    pub fn count(amount: u32) -> u32 {
        CALLS.fetch_add(1, Relaxed);
        TOTAL.set(TOTAL.get() + 6 / amount);
        TOTAL.get()
    }
    pub fn sorted<const N: usize>(mut items: [u8; N]) -> Vec<u8> { items.reverse(); items.into() }"#;
const OUTPUT: &str = "true 8 3 [1, 2]\n";

#[test]
fn a_c_program_uses_a_staticlib_alone_or_beside_other_types() {
    let project = Project::copy("cdylib");
    let manifest = project.read("Cargo.toml") + "[dependencies]\nhelper.path = 'helper'\n";
    project.write("helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n");
    // C reaches this though no Rust code does, and it must run before `main`.
    let helper = r#"static mut READY: u8 = 0;
        extern "C" fn prepare() { unsafe { READY = 9 } }
        #[used] #[unsafe(link_section = ".init_array")] static PREPARE: extern "C" fn() = prepare;
        #[unsafe(no_mangle)] pub extern "C" fn ready() -> u8 { unsafe { READY } }"#;
    project.write("helper/src/lib.rs", helper);
    project.append("src/lib.rs", "extern crate helper;");
    project.write("ready.c", "char ready(void); int main(void) { return ready(); }");
    for (types, profile, folder) in
        [("'staticlib'", "dev", "debug"), ("'lib', 'cdylib', 'staticlib'", "release", "release")]
    {
        project.write("Cargo.toml", &manifest.replace("\"cdylib\"", types));
        project.brine(&format!("build --profile {profile}")).succeeds();
        let library = project.built(folder).join("libplugin.a");
        // A linker with a plug-in might compile bitcode that was left over.
        let link = |line| project.command("cc", line).arg(&library).arg("-fno-lto").succeeds();
        assert_eq!(link("host.c -o host").stderr, "");
        program(project.path("host")).succeeds().prints("7 501 102 42 -1\n");
        link("ready.c -o ready");
        program(project.path("ready")).exits_with(9);
        link("-shared -fPIC host.c -o shared.so");
    }
}

#[test]
fn a_program_uses_a_rust_dylib() {
    let project = Project::with_helper(MAIN, HELPER);
    project.append("helper/Cargo.toml", "[lib]\ncrate-type = ['dylib']\n");
    project.write(".cargo/config.toml", "build.rustflags = ['-Cprefer-dynamic']");
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        project.brine(&format!("run --profile {profile}")).succeeds().prints(OUTPUT);
        assert!(is_linked_by_brine(&project.built(folder).join("libhelper.so")));
        let mut needed = project.command("readelf", "-d");
        needed
            .arg(project.built(folder).join("app"))
            .succeeds()
            .says("libhelper.so")
            .says("libstd");
    }
}

#[test]
fn a_program_can_be_static_and_stripped() {
    let project = Project::with_helper(MAIN, HELPER);
    project.append("Cargo.toml", "[profile.release]\nstrip = true\nlto = 'thin'\n");
    project.write(".cargo/config.toml", "build.rustflags = ['-Ctarget-feature=+crt-static']");
    project.brine("run --release").succeeds().prints(OUTPUT);
    let mut headers = project.command("readelf", "-dS");
    headers.arg(project.built("release/app")).succeeds().omits("NEEDED").omits(".symtab");
}

#[test]
fn every_opt_level_works_and_a_panic_can_abort() {
    let project = Project::with_helper(MAIN, HELPER);
    for level in ["1", "2", "s", "z"] {
        let mut run = project.brine("run --release");
        run.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level).succeeds().prints(OUTPUT);
    }
    let ran = project.brine("run --config profile.dev.panic='abort'").finishes().prints("");
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&ran.status), Some(6), "{ran}");
}

#[test]
fn a_response_file_is_read_and_an_edit_of_it_links_again() {
    let project = Project::new(HELLO);
    project.write(".cargo/config.toml", "build.rustflags = ['@rustc args']");
    project.write("rustc args", "-Clink-arg=@link args\r\n");
    for folder in ["/one", "/two"] {
        project.write("link args", &format!("-Wl,-rpath,{folder}\r\n"));
        project.brine("run").succeeds().prints("hello\n");
        project.command("readelf", "-d").arg(project.built("debug/app")).succeeds().says(folder);
    }
    project.brine("build").succeeds().omits("Compiling");
}
