//! Programs that are linked with musl. The probes run with it too.

use crate::harness::*;

const PROGRAM: &str = r#"thread_local!(static DEPTH: std::cell::Cell<u8> = const { std::cell::Cell::new(3) });
    fn main() {
        let caught = std::thread::spawn(|| { DEPTH.set(9); panic!() }).join().is_err();
        println!("{caught} {}", DEPTH.get());
    }"#;

/// Runs the program, and returns its headers.
fn headers(project: &Project, flags: &str) -> String {
    let mut run = project.brine(&format!("run --target {MUSL}"));
    run.env("RUSTFLAGS", flags).succeeds().prints("true 3\n");
    let image = project.path(&format!("target/brine/{MUSL}/debug/app"));
    assert!(is_linked_by_brine(&image));
    command("readelf").arg("-l").arg(image).succeeds().stdout
}

#[test]
fn a_static_program_needs_only_what_rust_brings() {
    if has_musl() {
        let project = Project::new(PROGRAM);
        for (flags, kind) in [("", "type is DYN"), ("-Crelocation-model=static", "type is EXEC")] {
            let headers = headers(&project, flags);
            assert!(headers.contains(kind) && !headers.contains("INTERP"), "{headers}");
        }
    }
}

/// Debian has no compiler that is built for musl, as Alpine's is, so a script answers for one.
#[test]
fn a_dynamic_program_takes_the_libraries_of_a_compiler_for_musl() {
    if !has_musl() {
        return;
    }
    let project = Project::new(PROGRAM);
    let folder = command("rustc").args(["--print=target-libdir", "--target", MUSL]).succeeds();
    let own = format!("{}/self-contained", folder.stdout.trim_end());
    project.write("lib/libgcc_s.so", &format!("INPUT({own}/libunwind.a)"));
    let folders = format!("{}:/usr/lib/x86_64-linux-musl:{own}", project.path("lib").display());
    let answers = format!(
        "case $1 in -dumpmachine) echo x86_64-alpine-linux-musl;; \
         -print-search-dirs) echo 'libraries: ={folders}';; esac"
    );
    let compiler = project.script("musl-cc", &answers);
    let settings = format!("[target.{MUSL}]\nlinker = {compiler:?}\n");
    project.write(".cargo/config.toml", &settings);
    let headers = headers(&project, "-Ctarget-feature=-crt-static");
    assert!(headers.contains("/lib/ld-musl-x86_64.so.1"), "{headers}");
}
