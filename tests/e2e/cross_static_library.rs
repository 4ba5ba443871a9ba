//! A `staticlib` for another architecture than the host's.

use crate::harness::*;

/// Its link line holds only archives, so those must say what the architecture is.
#[test]
fn a_static_library_for_aarch64_runs_in_a_c_program() {
    if !has_aarch64_linux() {
        return;
    }
    let project = Project::copy("cdylib");
    project.write("Cargo.toml", &project.read("Cargo.toml").replace("\"cdylib\"", "'staticlib'"));
    project.brine(&format!("build --target {AARCH64_LINUX}")).succeeds();
    let library = project.path(&format!("target/brine/{AARCH64_LINUX}/debug/libplugin.a"));
    project.command("aarch64-linux-gnu-gcc", "host.c -o host -fno-lto").arg(library).succeeds();
    let mut host = project.command("qemu-aarch64", "-L /usr/aarch64-linux-gnu ./host");
    host.succeeds().prints("7 501 102 42 -1\n");
}
