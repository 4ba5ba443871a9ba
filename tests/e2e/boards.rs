//! The firmware of `tests/firmware/checks` on emulated Cortex-M and RISC-V boards, and the tools
//! that read it.

use crate::harness::*;
use brine_machines::{Machine, System, search_path};
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const CORTEX_M0: &str = "thumbv6m-none-eabi";
const BOARDS: [&str; 3] = [CORTEX_M0, "thumbv7em-none-eabihf", "riscv32imac-unknown-none-elf"];

/// Timers then follow the instructions and skip each wait, so a busy host changes nothing.
const STEADY_TIME: &str = "-icount shift=4,sleep=off";

/// defmt's own decoder.
static DECODER: LazyLock<PathBuf> =
    LazyLock::new(|| build("--package=decoder").succeeds().executables().remove(0));

/// Every build is in the dev profile and in one folder, so that they share their macros.
fn build(options: &str) -> Command {
    let mut build = command(&*BRINE);
    build.args(["build", "--verify", "--locked", "--message-format=json-render-diagnostics"]);
    build.args(options.split_whitespace()).current_dir(checkout("tests/firmware"));
    build.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware"));
    build
}

struct Image {
    machine: &'static Machine,
    path: PathBuf,
}

#[test]
fn firmware_runs_and_can_be_debugged() {
    let boards = std::env::var("BOARDS").unwrap_or(BOARDS.join(" "));
    boards.split_whitespace().for_each(check_board);
}

#[test]
fn the_example_drives_its_chip_through_a_hal_and_boots_as_a_raw_image() {
    if !has_machine(CORTEX_M0) {
        return;
    }
    let project = Project::copy_of(&checkout("examples/cortex-m"), "blinker");
    project.brine("image --locked --release flash.bin").succeeds().omits("warning");
    let report =
        "1: the LED is on\r\n2: the LED is off\r\n3: the LED is on\r\n4: the LED is off\r\n";
    let mut run = program(&*BRINE);
    run.args(["run", "--verify", "--locked", "--release"]);
    let mut raw = program("qemu-system-arm");
    raw.args("-machine microbit -nographic -no-reboot -device loader,file=flash.bin".split(' '));
    for command in [&mut run, &mut raw] {
        command.current_dir(&project.root).env("PATH", search_path()).succeeds().prints(report);
    }
    // With the stack below them, the few statics are at the top of the chip's 16 kB of RAM.
    let image = format!("target/brine/{CORTEX_M0}/release/blinker");
    project
        .command("llvm-nm-22", &image)
        .succeeds()
        .says("20000000 A _stack_end")
        .says("20003ff0 D __sdata");
}

fn check_board(target: &str) {
    let tools = ["gdb-multiarch", "llvm-dwarfdump-22", "llvm-objcopy-22"];
    if !has_machine(target) || !tools.into_iter().all(has_tool) {
        return;
    }
    let machine = Machine::of(target).unwrap();
    let mut names = vec!["boot", "embassy"];
    // RV64's code reaches 2 GiB, and defmt's symbols are further from this board's memory.
    names.extend((machine.word_bits == 32).then_some("logging"));
    names.extend(is_cortex_m(machine).then_some("rtic"));
    let programs: String = names.iter().map(|name| format!(" --bin={name}")).collect();
    for level in ["0", "'z'"] {
        let options =
            format!("-p checks --target={target} --config=profile.dev.opt-level={level}{programs}");
        let saved = tempfile::tempdir().unwrap();
        let images = build(&options).arg("--save-links").arg(saved.path()).succeeds().executables();
        if machine.word_bits == 32 && level != "0" {
            check_links_without_rustc(saved.path());
        }
        assert_eq!(images.len(), names.len());
        for path in images {
            eprintln!("{} at level {level}", path.display());
            let name = path.file_name().unwrap().to_str().unwrap().to_owned();
            let image = Image { machine, path };
            let expected = checkout(&format!("tests/firmware/checks/expected/{name}.txt"));
            let printed = if name == "logging" { image.decode() } else { image.run() };
            printed.prints(&fs::read_to_string(expected).unwrap());
            command("llvm-objcopy-22").arg(&image.path).arg(saved.path().join("copy")).succeeds();
            if name == "boot" {
                image.check_what_probe_rs_reads();
                image.check_in_gdb(level == "0");
            }
        }
    }
}

/// The built-in assembler takes all the text of the run-time crates.
fn check_links_without_rustc(saved: &Path) {
    let links = Vec::from_iter(fs::read_dir(saved).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!links.is_empty());
    for link in links {
        let mut replay = command(&*BRINE);
        replay
            .arg("replay")
            .arg(link)
            .env("RUSTC", "false")
            .env("BRINE_CACHE_SIZE", "0")
            .succeeds();
    }
}

fn is_cortex_m(machine: &Machine) -> bool {
    machine.qemu_name() == "qemu-system-arm"
}

impl Image {
    fn qemu(&self) -> Command {
        let mut qemu = program(self.machine.qemu_name());
        qemu.args(self.machine.run(&self.path).get_args()).args(STEADY_TIME.split(' '));
        qemu.env("PATH", search_path());
        qemu
    }

    fn run(&self) -> Ran {
        self.qemu().succeeds()
    }

    fn decode(&self) -> Ran {
        let frames = self.path.with_extension("frames");
        self.qemu().stdout(File::create(&frames).unwrap()).succeeds();
        program(&*DECODER).arg(&self.path).stdin(File::open(frames).unwrap()).succeeds()
    }

    fn inspect(&self, tool: &str, options: &str) -> String {
        command(tool).args(options.split(' ')).arg(&self.path).succeeds().stdout
    }

    /// probe-rs flashes each loaded segment whole, at its physical address. It unwinds by
    /// `.debug_frame` alone, with the plainest rules, and takes functions' names from `.debug_str`.
    fn check_what_probe_rs_reads(&self) {
        let System::Board { flash, .. } = &self.machine.system else { unreachable!() };
        let number = |word: &str| u32::from_str_radix(word.trim_start_matches("0x"), 16).unwrap();
        let headers = self.inspect("readelf", "--segments --wide");
        let stored: Vec<Range<u32>> = (headers.lines())
            .filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["LOAD", offset, _, start, size, ..] if number(size) > 0 => {
                    assert_ne!(number(offset), 0, "the file's header is loaded: {headers}");
                    Some(number(start)..number(start) + number(size))
                }
                _ => None,
            })
            .collect();
        assert_eq!(stored[0].start, flash.start, "{headers}");
        assert!(stored.iter().all(|it| flash.contains(&it.start) && it.end <= flash.end));

        let rules = self.inspect("llvm-dwarfdump-22", "--debug-frame");
        assert!(rules.contains("DW_CFA_offset"), "{rules}");
        for unknown in ["DW_CFA_register", "expression", "DW_CFA_val_offset"] {
            assert!(!rules.contains(unknown), "{rules}");
        }
        let entry = self.inspect("llvm-dwarfdump-22", "--name=mean --show-form");
        assert!(entry.contains("DW_AT_name [DW_FORM_strp]"), "{entry}");
    }

    fn check_in_gdb(&self, is_unoptimised: bool) {
        let source = fs::read_to_string(checkout("tests/firmware/checks/src/bin/boot.rs")).unwrap();
        let line = 1 + source.lines().position(|line| line.contains("total +=")).unwrap();
        // The connection to gdb takes the standard output, so the firmware prints through gdb.
        let runner = self.machine.runner();
        let connect = format!(
            "target remote | exec {runner} '{}' {STEADY_TIME} -S -gdb stdio \
             -semihosting-config target=gdb",
            self.path.display()
        );
        let stop = format!("break boot.rs:{line}");
        let in_mean = [&connect, &stop, "continue", "continue", "p total", "p readings", "bt"];
        let in_handler = ["delete", "break boot::on_tick", "continue", "continue", "bt"];
        let mut gdb = program("gdb-multiarch");
        gdb.args(["-batch", "-nx", "-ex", "set width 0"]).arg(&self.path);
        let commands = in_mean.into_iter().chain(in_handler).chain(["p boot::READINGS", "kill"]);
        gdb.args(commands.flat_map(|command| ["-ex", command])).env("PATH", search_path());
        let ran = gdb.finishes().says("boot::mean (").says("_main () at").says("boot::on_tick (");
        let ran = ran.says("= [2100, 2175, 2250]").omits("Internal error");
        if is_unoptimised {
            let ran = ran.says(&format!("boot.rs:{line}\n")).says("$1 = 2100\n$2 = &[u16]");
            if is_cortex_m(self.machine) {
                let through_exception = ran.stdout.split("<signal handler called>").nth(1);
                assert!(through_exception.is_some_and(|it| it.contains("_main () at")), "{ran}");
            }
        }
    }
}
