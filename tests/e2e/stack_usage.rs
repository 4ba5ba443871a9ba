//! `--stack-usage`, held against a painted stack in QEMU.

use crate::cross::{emulating, example, has_emulator};
use crate::harness::*;
use brine_machines::Machine;

const AARCH64: &str = "aarch64-unknown-none-softfloat";
const AARCH64_MEMORY: &str =
    "MEMORY { FLASH : ORIGIN = 0x40200000, LENGTH = 1M RAM : ORIGIN = 0x40400000, LENGTH = 1M }";
const AARCH64_RUNNER: &str = "qemu-system-aarch64 -machine virt -cpu cortex-a53 -nic none \
                              -nodefaults -display none -semihosting -kernel";
/// What a bound may have in excess: padding, and the paths of a division that the run does not take.
const SLACK: u64 = 64;
/// What a Cortex-M4 pushes besides, if its floating-point unit is in use.
const FLOAT_CONTEXT: u64 = 72;

/// The bytes that the report's first heading of this kind gives as an upper bound.
fn bound(report: &Ran, kind: &str) -> u64 {
    let text = format!("{}{}", report.stdout, report.stderr);
    let heading = text.lines().find(|line| line.starts_with(kind));
    let bytes = heading.and_then(|line| line.split_once(": at most ")?.1.parse().ok());
    bytes.unwrap_or_else(|| panic!("no {kind} has a bound: {report}"))
}

fn the_bounds_hold_and_are_tight(target: &str) {
    let (memory, runner) = match Machine::of(target) {
        Some(machine) => (machine.memory_script().unwrap(), machine.runner()),
        None => (AARCH64_MEMORY.into(), AARCH64_RUNNER.into()),
    };
    let (emulator, options) = runner.split_once(' ').unwrap();
    if !has_target(target) || !has_emulator(emulator) {
        return;
    }
    let project = Project::copy("stack");
    project.write("memory.x", &memory);
    project.write(".cargo/config.toml", "build.rustflags = ['-Clink-arg=-Tlink.x']");
    let build = |line| project.brine(&format!("build --stack-usage --target {target} {line}"));
    for (line, folder) in [
        ("", "debug"),
        ("--release", "release"),
        ("--release --config profile.release.opt-level=3", "release"),
    ] {
        let report = build(line).succeeds().says("  stack::main\n").says("  stack::handler\n");
        let (entry, handler) = (bound(&report, "entry"), bound(&report, "handler"));
        let image = format!("{options} target/brine/{target}/{folder}/stack");
        let printed = emulating(&project, emulator, &image).succeeds().stderr;
        let depths: Vec<_> =
            printed.lines().filter_map(|it| u64::from_str_radix(it, 16).ok()).collect();
        let holds = depths[0] <= entry && depths[0] < depths[1] && depths[1] <= entry + handler;
        // In dev, the deepest paths are those of checks that never fail.
        let is_tight = folder == "debug"
            || entry <= depths[0] + SLACK
                && entry + handler <= depths[1] + 2 * SLACK + FLOAT_CONTEXT;
        assert!(holds && is_tight, "the depths are {depths:?} with `{line}`: {report}");
    }
    build("--release --features unbounded")
        .succeeds()
        .says("entry start: at least ")
        .says("  stack::outer\n")
        .says("recursion, in\n          stack::unbounded::recursive\n")
        .says("a call through a pointer, in\n          stack::unbounded::indirect\n")
        .says("a computed stack pointer, in\n          stack::cpu::switch_stack\n")
        .says("  stack::unbounded::pointed_to");
}

#[test]
fn on_cortex_m() {
    ["thumbv6m-none-eabi", "thumbv7em-none-eabihf"]
        .into_iter()
        .for_each(the_bounds_hold_and_are_tight);
}

#[test]
fn on_riscv() {
    the_bounds_hold_and_are_tight("riscv32imac-unknown-none-elf");
}

#[test]
fn on_aarch64() {
    the_bounds_hold_and_are_tight(AARCH64);
}

/// Builds each piece of assembly as a program's start, and looks for its text in the report.
/// `deep` holds 400 bytes while it calls `leaf`, which holds 8 on Arm. `stop` never returns.
fn reports_on_assembly(target: &str, prelude: &str, cases: &[(&str, &str)]) {
    if !has_target(target) {
        return;
    }
    let project = Project::copy("stack");
    let memory = Machine::of(target).and_then(|machine| machine.memory_script());
    project.write("memory.x", memory.as_deref().unwrap_or(AARCH64_MEMORY));
    project.write(".cargo/config.toml", "build.rustflags = ['-Clink-arg=-Tlink.x']");
    for (code, text) in cases {
        let program = format!(
            r#"#![no_std]
            #![no_main]
            core::arch::global_asm!("{prelude}; .section .start, \"ax\"; .global start; start: {code}", options(raw));
            #[unsafe(no_mangle)] extern "C" fn leaf() {{}}
            #[unsafe(no_mangle)] extern "C" fn stop() -> ! {{ loop {{}} }}
            #[cfg(target_arch = "riscv32")]
            #[unsafe(no_mangle)] extern "C" fn leap() -> ! {{
                unsafe {{ core::arch::asm!("jr a0", options(nostack, noreturn)) }}
            }}
            #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}"#
        );
        project.write("src/main.rs", &program);
        project
            .brine(&format!("build --release --stack-usage --target {target}"))
            .succeeds()
            .says(text);
    }
}

#[test]
fn riscv_assembly_is_followed_or_named() {
    let prelude = ".section .text.deep; deep: addi sp, sp, -400; call leaf; addi sp, sp, 400; ret";
    let cases = [
        (
            "la t0, trap; csrw mtvec, t0; 1: j 1b; trap: call deep; mret",
            "handler trap: at most 400",
        ),
        ("call leaf; .global warm; warm: call deep; call stop", "entry start: at most 400"),
        ("la t0, deep; li a0, 0; li a1, 0; jr t0", "a call through a pointer, in\n          start"),
        ("la t0, deep; csrw mepc, t0; mret", "a return from start-up code, in\n          start"),
        ("li sp, 4096; add sp, sp, t0; call stop", "a computed stack pointer, in\n          start"),
        (
            "call save; call stop; .global save; save: addi sp, sp, -48; ret",
            "leaves bytes on the stack, in\n          save",
        ),
        (
            "call away; call stop; .global away; away: la ra, deep; li a0, 0; ret",
            "a return to another address, in\n          away",
        ),
        (
            "call away; call stop; .global away; away: mv ra, a0; tail leaf",
            "a return to another address, in\n          away",
        ),
        (
            "call back; call stop; .global back; back: mv s1, ra; call deep; mv ra, s1; ret",
            "entry start: at most 400",
        ),
        ("call leaf", "off its section, in\n          start"),
        ("call leap", "a call through a pointer, in\n          leap"),
    ];
    reports_on_assembly("riscv32imac-unknown-none-elf", prelude, &cases);
}

#[test]
fn the_arms_of_a_thumb_1_switch_start_with_their_functions_frame() {
    let prelude =
        ".section .text.deep; .thumb_func; deep: sub sp, #400; bl leaf; add sp, #400; bx lr";
    let code = "bl choose; bl stop; .type choose, %function; choose: push {r4, lr}; bl leaf; \
                .byte 1, 1; bl deep; pop {r4, pc}; .size choose, . - choose";
    reports_on_assembly("thumbv7em-none-eabihf", prelude, &[(code, "entry start: at most 416")]);
}

#[test]
fn a_return_to_another_address_is_named_on_arm() {
    let named = "a return to another address, in\n          away";
    let codes = ["mov lr, r0; bx lr", "push {r0}; pop {pc}"]
        .map(|code| format!("bl away; bl stop; .global away; .thumb_func; away: {code}"));
    reports_on_assembly("thumbv7em-none-eabihf", "", &codes.each_ref().map(|it| (&**it, named)));
    let code = "bl away; bl stop; .global away; away: ldr x30, [x0]; ret";
    reports_on_assembly(AARCH64, "", &[(code, named)]);
}

#[test]
fn an_x86_kernel_gets_a_report() {
    if has_target("x86_64-unknown-none") {
        let report = example("kernel").brine("build --release --stack-usage").succeeds();
        report.says("kernel::main\n").says("a call through a pointer, in\n");
    }
}

#[test]
fn a_program_for_linux_is_refused() {
    Project::new(HELLO).brine("build --stack-usage").fails().says("a bare-metal target");
}
