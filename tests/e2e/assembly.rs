//! Assembly text across crates, what it costs, and how a fault in it is reported. The probes check
//! what it computes.

use crate::harness::*;
use std::fs;

const MAIN: &str = r#"fn main() { println!("{}", helper::answer()); }"#;

#[test]
fn a_bad_instruction_is_named_with_its_function_and_line() {
    let helper = r#"#[inline(never)] pub fn answer() -> u32 { unsafe { std::arch::asm!("nop") }; wrong(); 42 }
        #[inline(never)] fn wrong() {
            unsafe { std::arch::asm!("nop", "bogus {:e}", in(reg) 1) }
        }"#;
    let project = Project::with_helper(MAIN, helper);
    let ran = project.brine("build").fails().says("`helper::wrong` in crate `helper`");
    ran.says("src/lib.rs:3")
        .says("invalid instruction mnemonic 'bogus', in `bogus e")
        .says("help: ");
}

#[test]
fn crates_reach_each_other_through_global_assembly() {
    let main = r#"extern crate helper;
        #[unsafe(no_mangle)] extern "C" fn from_app() -> u32 { 40 }
        unsafe extern "C" { safe fn from_helper() -> u32; }
        fn main() { println!("{} {}", from_helper(), helper::twice()); }"#;
    // Both copies of the `asm!` define one label, which an assembler accepts only once.
    let helper = r#"std::arch::global_asm!(
            ".globl from_helper", "from_helper: push rax", "call from_app", "add eax, 2", "pop rcx", "ret");
        #[inline(always)] #[allow(named_asm_labels)]
        fn step(mut x: u32) -> u32 {
            unsafe { std::arch::asm!("jmp .Lover", "ud2", ".Lover: inc {:e}", inout(reg) x) };
            x
        }
        pub fn twice() -> u32 { step(step(0)) }"#;
    let project = Project::with_helper(main, helper);
    project.brine("run").succeeds().prints("42 2\n");
    project.brine("run --release").succeeds().prints("42 2\n");
}

#[test]
fn a_cdylib_exports_a_naked_function() {
    let project = Project::new(HELLO);
    project.append("Cargo.toml", "[lib]\ncrate-type = ['cdylib']\n");
    let library = r#"extern "C" fn private(x: u32) -> u32 { x * 6 }
        #[unsafe(no_mangle)] #[unsafe(naked)]
        pub extern "C" fn exported(x: u32) -> u32 { std::arch::naked_asm!("inc edi", "jmp {}", sym private) }"#;
    project.write("src/lib.rs", library);
    project.write("host.c", "int exported(int); int main(void) { return exported(6); }");
    project.brine("build --release --lib").succeeds();
    project.command("cc", "host.c -o host").arg(project.built("release/libapp.so")).succeeds();
    program(project.path("host")).env("LD_LIBRARY_PATH", project.built("release")).exits_with(42);
}

#[test]
fn cargos_own_rustc_assembles_once_and_only_if_there_is_text() {
    let project = Project::new("fn main() { std::hint::black_box(1); }");
    let log = project.path("runs");
    let body = format!("echo \"$*\" >> '{}'\nexec rustc \"$@\"", log.display());
    let rustc = project.script("logging-rustc", &body);
    project.write(".cargo/config.toml", &format!("build.rustc = '{}'", rustc.display()));
    let assembler_runs = || fs::read_to_string(&log).unwrap().matches("--emit=obj").count();
    project.brine("run").env_remove("RUSTC").succeeds();
    assert_eq!(assembler_runs(), 0);

    let main = r#"fn other() { unsafe { std::arch::asm!("pause") } }
        fn main() { other(); assert!(std::arch::x86_64::__cpuid(0).eax > 0); }"#;
    project.write("src/main.rs", main);
    project.brine("run").env_remove("RUSTC").succeeds();
    assert_eq!(assembler_runs(), 1);
}
