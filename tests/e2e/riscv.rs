//! What is particular to RISC-V: far jumps, relaxation, and the routines that save registers.

use crate::harness::*;
use brine_machines::Machine;

const BOARD: &str = "riscv32imac-unknown-none-elf";
const IMAGE: &str = "target/brine/riscv32imac-unknown-none-elf/release/app";

#[test]
fn branches_and_jump_tables_reach_across_a_huge_function() {
    if !has_machine(RISCV_LINUX) {
        return;
    }
    let project = Project::new(
        r#"macro_rules! gap { ($bytes:literal) => {
            unsafe { std::arch::asm!("lla t1, 2f; jr t1", concat!(".zero ", $bytes), "2:", out("t1") _) }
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

/// Builds `tests/projects/riscv` with more flags for rustc, and sees that its own checks hold.
fn run_firmware(line: &str, flags: &str) -> Option<Project> {
    if !has_machine(BOARD) || !has_tool("llvm-objdump-22") {
        return None;
    }
    let (project, machine) = (Project::copy("riscv"), Machine::of(BOARD).unwrap());
    project.write("memory.x", &machine.memory_script().unwrap());
    let mut build = project.brine(&format!("build --release --target {BOARD} {line}"));
    build.env("RUSTFLAGS", format!("-Clink-arg=-Tlink.x {flags}")).succeeds();
    let mut run = project.command("timeout", &format!("60 {} {IMAGE}", machine.runner()));
    run.env("PATH", brine_machines::search_path()).succeeds();
    Some(project)
}

#[test]
fn small_firmware_is_relaxed_and_keeps_its_lines() {
    let Some(project) = run_firmware("", "") else { return };
    let code = |name| {
        let line = format!("--disassemble-symbols={name} --line-numbers {IMAGE}");
        project.command("llvm-objdump-22", &line).succeeds()
    };
    code("in_flash").says("<__brine_save_").says("<__brine_restore_").omits("auipc");
    // Padding does not keep the calls around it long.
    code("main").says("<in_flash>").omits("auipc\tra, 0x0");
    // Code with a section of its own may run while the flash is off.
    code("in_ram").omits("__brine_").omits("stir");
    code("in_flash").says("stir");
    let source = project.read("src/main.rs");
    let line = 1 + source.lines().position(|line| line.contains("TOTAL +=")).unwrap();
    let count = code("count").omits("lui").stdout;
    let (before, _) = count.split_once("(gp)").expect(&count);
    let place = before.lines().rfind(|line| line.starts_with("; /")).expect(&count);
    assert!(place.ends_with(&format!("main.rs:{line}")), "{count}");
    project.command("llvm-dwarfdump-22", &format!("--verify {IMAGE}")).succeeds();
}

#[test]
fn fast_firmware_has_its_own_memcpy_and_no_idle_unwind_tables() {
    let line = "--config profile.release.opt-level=3 --config profile.release.lto=true";
    for (flags, has_tables) in [("", false), ("-Cforce-unwind-tables=yes", true)] {
        let Some(project) = run_firmware(line, flags) else { return };
        let symbols = project.command("llvm-nm-22", IMAGE).succeeds().says("t memcpy\n").stdout;
        // The official `core` asks for tables, but one that is built from source does not.
        let name = if has_tables { " main" } else { "panic_fmt" };
        let symbol = symbols.lines().find(|line| line.contains(name)).expect(&symbols);
        let frames = project.command("readelf", &format!("--debug-dump=frames {IMAGE}")).succeeds();
        let loaded = frames.stdout.split("Contents of the ").find(|it| it.starts_with(".eh_frame"));
        let is_described = loaded.is_some_and(|it| it.contains(&format!("pc={}", &symbol[..8])));
        assert_eq!(is_described, has_tables, "{frames}");
    }
}

#[test]
fn position_independent_firmware_counts_from_its_code() {
    let Some(project) = run_firmware("", "-Crelocation-model=pic") else { return };
    let mut count =
        project.command("llvm-objdump-22", &format!("--disassemble-symbols=count {IMAGE}"));
    count.succeeds().says("auipc").omits("lui").omits("gp");
}

#[test]
fn relaxation_can_be_turned_off() {
    let Some(project) = run_firmware("", "-Ctarget-feature=-relax") else { return };
    let mut code = project
        .command("llvm-objdump-22", &format!("--disassemble-symbols=count,in_flash {IMAGE}"));
    code.succeeds().says("auipc").omits("gp").omits("__brine_");
}
