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

#[test]
fn gnu_ld_relaxes_a_static_library_for_riscv_around_its_assembly() {
    if !has_machine(RISCV_LINUX) {
        return;
    }
    let project = Project::copy("cdylib");
    project.write("Cargo.toml", &project.read("Cargo.toml").replace("\"cdylib\"", "'staticlib'"));
    let library = r#"
        #![allow(named_asm_labels)]
        unsafe extern "C" { static named: u8; fn getpid() -> i32; }
        #[inline(never)]
        fn tick() { unsafe { getpid() }; }
        #[unsafe(no_mangle)]
        extern "C" fn main() -> i32 {
            let place: usize;
            (0..3).for_each(|_| tick());
            unsafe { std::arch::asm!(".balign 64", ".global named", "named: auipc {}, 0", out(reg) place) };
            println!("{} {}", place % 64, place == std::hint::black_box(&raw const named).addr());
            0
        }"#;
    project.write("src/lib.rs", library);
    project.brine(&format!("build --release --target {RISCV_LINUX}")).succeeds();
    let library = project.path(&format!("target/brine/{RISCV_LINUX}/release/libplugin.a"));
    project.command("riscv64-linux-gnu-gcc", "-o host -fno-lto -Wl,-S").arg(library).succeeds();
    let mut host = project.command("qemu-riscv64", "-L /usr/riscv64-linux-gnu ./host");
    host.succeeds().prints("0 true\n");
}
