//! What is particular to RISC-V: far jumps, relaxation, and the routines that save registers.

use crate::harness::*;
use brine_machines::Machine;

const BOARD: &str = "riscv32imac-unknown-none-elf";

#[test]
fn branches_and_jump_tables_reach_across_a_huge_function() {
    if !has_machine(RISCV_LINUX) {
        return;
    }
    let project = Project::new(
        r#"macro_rules! gap { ($bytes:literal) => {
            unsafe { std::arch::asm!("tail 2f", concat!(".zero ", $bytes), "2:", out("t1") _) }
        } }
        fn main() {
            for turn in 0..std::hint::black_box(7) {
                match turn {
                    0 => { gap!(300); print!("a") }
                    1 => { gap!(5000); print!("b{turn}") }
                    2 => { gap!(1100000); print!("{turn}c") }
                    3 => { gap!(2); print!("d{turn:2}") }
                    4 => { gap!(4); print!("{turn:?}e") }
                    5 => { gap!(6); print!("{turn:x}f") }
                    _ => print!("."),
                }
                if turn % 2 == 0 { gap!(1100002); print!("-") }
            }
        }"#,
    );
    for profile in ["dev", "release"] {
        let mut run = project.brine(&format!("run --profile {profile} --target {RISCV_LINUX}"));
        Machine::of(RISCV_LINUX).unwrap().set_runner(&mut run);
        run.succeeds().prints("a-b12c-d 34e-5f.-");
    }
}

#[test]
fn small_firmware_is_relaxed_and_keeps_its_lines() {
    if !has_machine(BOARD) || !has_tool("llvm-objdump-22") {
        return;
    }
    let (project, machine) = (Project::copy("riscv"), Machine::of(BOARD).unwrap());
    project.write("memory.x", &machine.memory_script().unwrap());
    let mut build = project.brine(&format!("build --release --target {BOARD}"));
    build.env("RUSTFLAGS", "-Clink-arg=-Tlink.x").succeeds();
    let image = format!("target/brine/{BOARD}/release/app");
    let mut run = project.command("timeout", &format!("60 {} {image}", machine.runner()));
    run.env("PATH", brine_machines::search_path()).succeeds();

    let code = |name| {
        let line = format!("--disassemble-symbols={name} --line-numbers {image}");
        project.command("llvm-objdump-22", &line).succeeds()
    };
    code("in_flash").says("<__brine_save_").says("<__brine_restore_").omits("auipc");
    // Padding does not keep the calls around it long.
    code("main").says("<in_flash>").omits("auipc\tra, 0x0");
    // Code with a section of its own may run while the flash is off.
    code("in_ram").omits("__brine_");
    let source = project.read("src/main.rs");
    let line = 1 + source.lines().position(|line| line.contains("TOTAL +=")).unwrap();
    let count = code("count").omits("lui").stdout;
    let (before, _) = count.split_once("(gp)").expect(&count);
    let place = before.lines().rfind(|line| line.starts_with("; /")).expect(&count);
    assert!(place.ends_with(&format!("main.rs:{line}")), "{count}");
    project.command("llvm-dwarfdump-22", &format!("--verify {image}")).succeeds();
}
