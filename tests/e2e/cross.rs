//! Programs for other targets, run in QEMU: AArch64 Linux, firmware and a kernel.

use crate::harness::*;
use std::process::Command;

const FIRMWARE_TARGETS: [&str; 2] = ["aarch64-unknown-none", "aarch64-unknown-none-softfloat"];
const BOARD: &str = "-machine virt -cpu cortex-a53 -nic none";
pub const REPORT: &str = "booted with the sensor at 2100\r\ntick 1\r\ntick 2\r\ntick 3\r\n\
                      readings [2175, 2250, 2325], mean 72 F\r\n";

/// A command that finds the emulators where `cargo xtask setup` has unpacked them, and is stopped
/// if the firmware hangs.
pub fn emulating(project: &Project, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
    let mut command = project.command("timeout", "120");
    command.arg(program).args(line.split_whitespace());
    command.env("PATH", path_after(&checkout("target/tools/bin")));
    command
}

pub fn has_emulator(name: &str) -> bool {
    checkout("target/tools/bin").join(name).exists() || has_tool(name)
}

pub fn example(name: &str) -> Project {
    Project::copy_of(&checkout("examples").join(name), name)
}

#[test]
fn aarch64_linux_programs_run_linked_either_way() {
    if !has_aarch64_linux() {
        return;
    }
    let project = Project::new(
        r#"thread_local!(static DEPTH: std::cell::Cell<u8> = const { std::cell::Cell::new(3) });
        fn main() {
            let caught = std::thread::spawn(|| { DEPTH.set(9); panic!() }).join().is_err();
            println!("{} {caught} {}", std::env::consts::ARCH, DEPTH.get());
        }"#,
    );
    for (flags, is_dynamic) in [("", true), ("-Ctarget-feature=+crt-static", false)] {
        let mut run = project.brine(&format!("run --release --target {AARCH64_LINUX}"));
        run.env("RUSTFLAGS", flags).succeeds().prints("aarch64 true 3\n");
        let image = project.path(&format!("target/brine/{AARCH64_LINUX}/release/app"));
        assert!(is_linked_by_brine(&image));
        let segments = command("readelf").arg("-l").arg(image).succeeds().stdout;
        assert_eq!(segments.contains("INTERP"), is_dynamic);
    }
}

#[test]
fn firmware_boots_with_and_without_soft_float() {
    if !has_emulator("qemu-system-aarch64") || !FIRMWARE_TARGETS.into_iter().all(has_target) {
        return;
    }
    let project = example("firmware");
    for target in FIRMWARE_TARGETS {
        for profile in ["dev", "release"] {
            let line = format!("run --verify --profile {profile} --target {target}");
            emulating(&project, &*BRINE, &line).succeeds().prints(REPORT);
        }
    }
    if has_tool("llvm-objdump-22") {
        let image = format!("target/brine/{}/release/firmware", FIRMWARE_TARGETS[1]);
        let code = project.command("llvm-objdump-22", "-d --no-show-raw-insn --no-leading-addr");
        let code = { code }.arg(image).succeeds().stdout;
        let is_vector_register = |word: &str| {
            let number = word.strip_prefix(['b', 'h', 's', 'd', 'q', 'v']);
            number.is_some_and(|number| number.parse::<u8>().is_ok())
        };
        let mut words = code.split(|c: char| !c.is_ascii_alphanumeric());
        assert_eq!(words.find(|word| is_vector_register(word)), None);
    }
}

#[test]
fn a_raw_image_boots_from_flash() {
    if has_emulator("qemu-system-aarch64") && has_target(FIRMWARE_TARGETS[0]) {
        let project = example("firmware");
        project.brine("image --release flash.bin").succeeds().says("Saved /").omits("warning");
        let line = format!("{BOARD} -nographic -bios flash.bin");
        emulating(&project, "qemu-system-aarch64", &line).succeeds().prints(REPORT);
    }
}

#[test]
fn flip_link_as_the_linker_puts_the_stack_below_the_statics() {
    if has_emulator("qemu-system-aarch64") && has_target(FIRMWARE_TARGETS[0]) {
        let project = example("firmware");
        project.append(".cargo/config.toml", "linker = 'flip-link'\n");
        let checks = "ASSERT(_stack_end == 0x40000000 && _stack_start == data_start, \"no stack\")
            ASSERT(stack_top > 0x40020000 - 64, \"not flipped\")";
        project.append("link.x", checks);
        project.brine("image --release flash.bin").succeeds().omits("warning");
        let line = format!("{BOARD} -nographic -bios flash.bin");
        emulating(&project, "qemu-system-aarch64", &line).succeeds().prints(REPORT);
        project.brine("image --release --family rp2040 flash.uf2").succeeds();
        let [raw, blocks] =
            ["flash.bin", "flash.uf2"].map(|it| std::fs::read(project.path(it)).unwrap());
        let pages: Vec<_> =
            blocks.chunks(512).flat_map(|block| &block[32..][..256]).copied().collect();
        assert!(pages.starts_with(&raw));
    }
}

#[test]
fn an_image_of_a_linux_program_gets_a_warning() {
    Project::new(HELLO).brine("image app.bin").succeeds().says("name a bare-metal target");
}

#[test]
fn gdb_stops_at_a_line_of_the_firmware() {
    let target = FIRMWARE_TARGETS[0];
    if !has_emulator("qemu-system-aarch64") || !has_tool("gdb-multiarch") || !has_target(target) {
        return;
    }
    let project = example("firmware");
    project.brine("build").succeeds();
    let source = project.read("src/main.rs");
    let line = 1 + source.lines().position(|line| line.contains("readings.push")).unwrap();
    let image = format!("target/brine/{target}/debug/firmware");
    let connect = format!(
        "target remote | exec qemu-system-aarch64 {BOARD} -display none -serial null \
         -monitor none -S -gdb stdio -kernel {image}"
    );
    let stop = format!("break main.rs:{line}");
    let commands = [&connect, &stop, "continue", "continue", "p tick", "p readings.len", "bt 1"];
    let mut gdb = emulating(&project, "gdb-multiarch", &format!("-batch -nx {image}"));
    gdb.args(commands.into_iter().chain(["kill"]).flat_map(|command| ["-ex", command]));
    let frame = format!("firmware::main () at src/main.rs:{line}");
    gdb.finishes().says("$1 = 2\n$2 = 1\n").says(&frame).omits("Internal error");
}

#[test]
fn an_x86_kernel_boots() {
    if has_emulator("qemu-system-x86_64") && has_target("x86_64-unknown-none") {
        let project = example("kernel");
        for profile in ["dev", "release"] {
            let mut run =
                emulating(&project, &*BRINE, &format!("run --verify --profile {profile}"));
            run.succeeds().prints("168 primes below 1000, a share of 0.168\n");
        }
        let image = "target/brine/x86_64-unknown-none/release/kernel";
        project.command("objdump", "-d").arg(image).succeeds().omits("%xmm");
    }
}
