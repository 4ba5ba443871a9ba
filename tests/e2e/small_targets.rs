//! What lies between rustc and the back ends of Arm and RISC-V: assembly text, soft float ABIs on CPUs
//! with an FPU, and the tables that describe code. A freestanding program that exits through Linux
//! runs in QEMU's user mode, which spares a board.

use crate::harness::*;
use brine_machines::Machine;
use std::path::Path;

const V6M: &str = "thumbv6m-none-eabi";
const V7EM_HARD: &str = "thumbv7em-none-eabihf";
const ARMV7: &str = "armv7-unknown-linux-gnueabihf";
const RV32I: &str = "riscv32i-unknown-none-elf";
const RV32: &str = "riscv32imac-unknown-none-elf";

/// Exits with the number of the first line whose `check!` fails.
const FREESTANDING: &str = r#"#![no_std] #![no_main] #![allow(unused)]
    use core::{arch::*, hint::black_box};
    macro_rules! check { ($holds:expr) => { if !$holds { exit(line!()) } } }
    #[cfg(target_arch = "arm")]
    fn exit(code: u32) -> ! { unsafe { asm!("movs r7, #1", "svc 0", in("r0") code, options(noreturn)) } }
    #[cfg(target_arch = "riscv32")]
    fn exit(code: u32) -> ! { unsafe { asm!("ecall", in("a0") code, in("a7") 93, options(noreturn)) } }
    #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { exit(255) }
    #[unsafe(no_mangle)] extern "C" fn _start() -> ! { unsafe { checks() }; exit(0) }
"#;

/// Builds with debug information in both profiles, and runs each program.
fn passes(project: &Project, target: &str, flags: &str, emulator: &str) {
    let (qemu, options) = emulator.split_once(' ').unwrap_or((emulator, ""));
    if !has_target(target) || !has_tool(qemu) {
        return;
    }
    for profile in ["dev", "release"] {
        let mut build = project.brine(&format!(
            "build --message-format=json-render-diagnostics --target={target} --profile={profile}"
        ));
        let built = build
            .envs([("RUSTFLAGS", flags), ("CARGO_PROFILE_RELEASE_DEBUG", "true")])
            .succeeds()
            .omits("rustc, not brine");
        project.command(qemu, options).arg(&built.executables()[0]).succeeds();
    }
}

fn freestanding(checks: &str) -> Project {
    Project::new(&[FREESTANDING, checks].concat())
}

/// The output of one of LLVM's tools on the release build, with single spaces.
fn inspect(project: &Project, target: &str, tool: &str, options: &str) -> Option<String> {
    let image = project.path(&format!("target/brine/{target}/release/app"));
    (Path::exists(&image) && has_tool(tool)).then(|| {
        let text = project.command(tool, options).arg(image).succeeds().stdout;
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    })
}

#[test]
fn thumb_text_keeps_its_pools_labels_aliases_and_unwind_entries() {
    let project = freestanding(
        r#"
        #[unsafe(no_mangle)] extern "C" fn twice(x: u32) -> u32 { 2 * x }
        global_asm!(
            ".cfi_sections .debug_frame", ".globl doubled", ".set doubled, {twice}",
            ".globl seven", ".type seven, %function", ".thumb_func", "seven:",
            ".fnstart", ".cfi_startproc", "movs r0, #7", "bx lr", ".cfi_endproc", ".fnend",
            twice = sym twice,
        );
        unsafe extern "C" { fn doubled(x: u32) -> u32; fn seven() -> u32; }
        #[unsafe(naked)] extern "C" fn next(x: u32) -> u32 { naked_asm!("adds r0, #1", "bx lr") }
        static TABLE: [extern "C" fn(u32) -> u32; 2] = [twice, next];
        #[inline(never)] extern "aapcs" fn mixed(a: u8, b: f64, c: f32) -> f64 { b + f64::from(c) + f64::from(a) }
        #[inline(never)] fn is_zero(x: u32) -> bool {
            unsafe { asm!("cmp {}, #0", "bne 2f", "b {}", "2:", in(reg) x, label { return true }) };
            false
        }
        // The loop's label is between two pieces of text.
        #[inline(never)] fn halved(mut x: u32) -> u32 {
            unsafe { asm!("adds r0, #64", inout("r0") x) };
            loop { unsafe { asm!("lsrs r0, #1", inout("r0") x) }; if x < 10 { return x } }
        }
        unsafe fn checks() { unsafe {
            check!(halved(black_box(8)) == 9);
            let (mut x, mut y): (u32, u32);
            asm!("ldr {}, =0x12345678", out(reg) x);
            check!(x == 0x1234_5678);
            asm!("nop", "adr {0}, 2f", "ldr {0}, [{0}]", "b 3f", ".balign 4", "2: .word 99", "3:", out(reg) x);
            check!(x == 99);
            asm!("push {{r0, r1}}", ".cfi_adjust_cfa_offset 8", "pop {{r0, r1}}", ".cfi_adjust_cfa_offset -8");
            asm!("bl {}", sym twice, inout("r0") 4 => x, out("r1") _, out("r2") _, out("r3") _, out("r12") _, out("lr") _);
            check!(x == 8);
            check!(is_zero(black_box(0)) && !is_zero(black_box(1)));
            check!(doubled(4) == 8 && black_box(doubled as unsafe extern "C" fn(u32) -> u32)(5) == 10);
            check!(seven() == 7 && black_box(&TABLE).map(|f| f(3)) == [6, 4]);
            check!(black_box(twice as *const () as usize) & 1 == 1);
            let in_words: extern "C" fn(u32, u64, u32) -> u64 = core::mem::transmute(black_box(mixed as *const ()));
            check!(in_words(1, 2f64.to_bits(), 4f32.to_bits()) == 7f64.to_bits());
            check!(mixed(black_box(1), black_box(0.5), black_box(0.25)) == 1.75);
        } }"#,
    );
    passes(&project, V6M, "", "qemu-arm");
    passes(&project, V7EM_HARD, "", "qemu-arm");
    if let Some(code) = inspect(&project, V6M, "llvm-objdump-22", "-dh") {
        assert!(code.contains(".word 0x12345678") && !code.contains("<unknown>"), "{code}");
        assert!(code.contains(".debug_frame") && !code.contains(".eh_frame"), "{code}");
    }
}

#[test]
fn text_for_armv7_runs_in_arm_state() {
    let project = Project::new(
        r#"use std::{arch::*, hint::black_box};
        #[unsafe(no_mangle)] extern "C" fn twice(x: u32) -> u32 { 2 * x }
        global_asm!(".globl doubled", ".set doubled, {}", sym twice);
        unsafe extern "C" { fn doubled(x: u32) -> u32; }
        #[unsafe(naked)] extern "C" fn larger(a: u32, b: u32) -> u32 { naked_asm!("cmp r0, r1", "movlo r0, r1", "bx lr") }
        #[inline(never)] fn sign(x: i32) -> i32 {
            unsafe { asm!("cmp {}, #0", "blt {}", "bgt {}", in(reg) x, label { return -1 }, label { return 1 }) };
            0
        }
        fn main() { unsafe {
            let (mut x, mut y): (u32, u32);
            asm!("cmp {0}, #5", "moveq {0}, #1", "ldrne {0}, =0x12345678", inout(reg) black_box(4) => x);
            assert_eq!(x, 0x1234_5678);
            asm!("2: mov {}, pc", "adr {}, 2b", out(reg) x, out(reg) y);
            assert_eq!(x - y, 8);
            asm!("svc 0", in("r7") 20, lateout("r0") x);
            assert_eq!(x, std::process::id());
            asm!("bl {}", sym twice, inout("r0") 4 => x, clobber_abi("C"));
            assert_eq!(x, 8);
            assert_eq!(black_box([-5, 0, 5]).map(sign), [-1, 0, 1]);
            assert_eq!((larger(2, 3), black_box(doubled as unsafe extern "C" fn(u32) -> u32)(5)), (3, 10));
        } }"#,
    );
    passes(&project, ARMV7, "", "qemu-arm -L /usr/arm-linux-gnueabihf");
}

#[test]
fn risc_v_text_has_exactly_the_extensions_of_its_function() {
    let project = freestanding(
        r#"
        #[inline(never)] extern "C" fn twice(x: u32) -> u32 { 2 * x }
        #[unsafe(naked)] extern "C" fn next(x: u32) -> u32 { naked_asm!("addi a0, a0, 1", "ret") }
        #[target_feature(enable = "zbb")]
        unsafe fn ones(mut x: u32) -> u32 { unsafe { asm!("cpop {0}, {0}", inout(reg) x) }; x }
        #[inline(never)] fn is_zero(x: u32) -> bool {
            unsafe { asm!("beqz {}, {}", in(reg) x, label { return true }) };
            false
        }
        #[inline(never)] extern "C" fn mixed(a: f32, b: f64) -> f64 { b * f64::from(a) }
        static VALUE: u32 = 99;
        unsafe fn checks() { unsafe {
            let (mut x, mut y): (u32, u32);
            asm!("2: nop", "3: la {}, 2b", "la {}, 3b", out(reg) x, out(reg) y);
            check!(y - x == if cfg!(target_feature = "c") { 2 } else { 4 });
            check!(black_box(twice)(1) == 2 && next(1) == 2 && ones(black_box(0xf1)) == 5);
            asm!(".option push", ".option relax", "lw {}, {}", ".option pop", out(reg) x, sym VALUE);
            check!(x == 99);
            asm!("call {}", sym twice, inout("a0") 4 => x, clobber_abi("C"));
            check!(x == 8);
            asm!(".balign 16", "auipc {}, 0", out(reg) x);
            check!(x % 16 == 0);
            asm!("addi sp, sp, -16", ".cfi_adjust_cfa_offset 16", "addi sp, sp, 16", ".cfi_adjust_cfa_offset -16");
            check!(is_zero(black_box(0)) && !is_zero(black_box(1)));
            let in_words: extern "C" fn(u32, u64) -> u64 = core::mem::transmute(black_box(mixed as *const ()));
            check!(in_words(2f32.to_bits(), 4f64.to_bits()) == 8f64.to_bits());
            check!(mixed(black_box(0.5), black_box(7.0)) % black_box(2.0) == 1.5);
        } }"#,
    );
    passes(&project, RV32I, "", "qemu-riscv32 -cpu rv32,c=false");
    passes(&project, RV32, "", "qemu-riscv32");
    // With an FPU, floats are still passed in integer registers.
    passes(&project, RV32, "-Ctarget-feature=+f,+d", "qemu-riscv32");
}

/// As a chip's vendor ships it: built by GCC, with a section for each function and unwind tables.
#[test]
fn an_archive_of_c_links_with_its_data_helpers_and_callbacks() {
    let project = freestanding(
        r#"
        #[repr(C)] struct Sample { channel: u8, time: u64, value: f32 }
        #[link(name = "vendor", kind = "static")]
        unsafe extern "C" {
            fn convert(sample: Sample, report: extern "C" fn(f32) -> f32) -> Sample;
            static conversions: u32;
        }
        extern "C" fn halve(value: f32) -> f32 { value / 2.0 }
        #[unsafe(no_mangle)] extern "C" fn clock_rate() -> u32 { 1000 }
        unsafe fn checks() { unsafe {
            let Sample { channel, time, value } = convert(Sample { channel: 2, time: 7 << 40, value: 5.0 }, halve);
            check!(channel == 3 && time == (7 << 40) / 1000 && value == 10.0 && conversions == 1);
        } }"#,
    );
    project.write("build.rs", r#"fn main() { println!("cargo::rustc-link-search={}", std::env::var("TARGET").unwrap()) }"#);
    project.write(
        "convert.c",
        "struct sample { unsigned char channel; unsigned long long time; float value; };
        unsigned conversions;
        float gains[] = { 1, 2, 4 };
        __attribute__((weak)) unsigned clock_rate(void) { return 1; }
        __attribute__((weak)) void trace(void);
        void missing(void);
        void unused(void) { missing(); }
        struct sample convert(struct sample s, float (*report)(float)) {
            if (trace) trace();
            conversions++;
            return (struct sample) { s.channel + 1, s.time / clock_rate(), report(s.value * gains[s.channel]) };
        }",
    );
    for (target, emulator) in [(V6M, "qemu-arm"), (V7EM_HARD, "qemu-arm"), (RV32, "qemu-riscv32")] {
        if has_machine(target) {
            let mut gcc = Machine::of(target).unwrap().gcc();
            gcc.args("-c -g -Os -fcommon -ffunction-sections -funwind-tables convert.c".split(' '));
            gcc.current_dir(&project.root).succeeds();
            std::fs::create_dir(project.path(target)).unwrap();
            project.command("llvm-ar-22", &format!("rc {target}/libvendor.a convert.o")).succeeds();
            passes(&project, target, "", emulator);
        }
    }
}

#[test]
fn a_c_compiler_as_the_linker_has_its_options_read_and_its_libraries_found() {
    if !has_machine(V6M) {
        return;
    }
    let project = freestanding(
        r#"unsafe extern "C" { fn wrapped() -> u32; }
        unsafe fn checks() { check!(unsafe { wrapped() } == 7) }"#,
    );
    project.write("m0/c.c", "int seven(void) { return 7; }");
    Machine::of(V6M).unwrap().gcc().args(["-c", "m0/c.c"]).current_dir(&project.root).succeeds();
    project.command("llvm-ar-22", "rc m0/libc_nano.a c.o").succeeds();
    let answer = r#"[ "$*" = "-mcpu=cortex-m0 -print-search-dirs" ] && echo "libraries: =$PWD/m0""#;
    let compiler = project.script("arm-none-eabi-gcc", answer);
    let options = "-mcpu=cortex-m0 --specs=nano.specs -Wl,--defsym,wrapped=seven -lc";
    let flags: String = options.split(' ').map(|option| format!(" -Clink-arg={option}")).collect();
    let flags = format!("-Clinker={}{flags}", compiler.display());
    let mut build = project.brine(&format!("build --target={V6M}"));
    build.env("RUSTFLAGS", &flags).fails().says("-nostartfiles");
    passes(&project, V6M, &format!("{flags} -Clink-arg=-nostartfiles"), "qemu-arm");
    let sections = inspect(&project, V6M, "readelf", "--sections --wide");
    assert!(sections.is_none_or(|sections| !sections.contains(".note")));
}

/// rp2040-hal does this, to use the routines in the chip's ROM.
#[test]
fn a_crate_may_replace_a_helper_that_only_other_helpers_call() {
    let checks = "unsafe fn checks() {
        check!(black_box(f64::from_bits(3)) * black_box(2.0) == f64::from_bits(6));
        check!(unsafe { (&raw const helper::CALLS).read_volatile() } > 0);
    }";
    let helper = r#"#![no_std]
        pub static mut CALLS: u32 = 0;
        #[unsafe(no_mangle)] extern "C" fn __clzsi2(mut x: u32) -> u32 {
            unsafe { CALLS += 1 };
            let mut zeros = 32;
            while core::hint::black_box(x) != 0 { (x, zeros) = (x >> 1, zeros - 1) }
            zeros
        }"#;
    passes(&Project::with_helper(&[FREESTANDING, checks].concat(), helper), V6M, "", "qemu-arm");
}

#[test]
fn what_only_llvm_can_do_for_a_microcontroller_is_refused_by_name() {
    if has_target(V6M) {
        let project = freestanding("unsafe fn checks() {}");
        let mut build = project.brine(&format!("build --target={V6M}"));
        build.env("RUSTFLAGS", "-Crelocation-model=ropi").fails().says("-Crelocation-model");
    }
}

#[test]
fn what_a_script_places_in_ram_stays_there_and_calls_nothing_in_flash() {
    if !has_target(V7EM_HARD) {
        return;
    }
    let main = r#"
        unsafe fn checks() { unsafe {
            use helper::*;
            let r = black_box(0x4000_0000 as *mut u32);
            check!(in_ram_erase(r) + in_ram_write(r) + in_ram_lock(r) + status(r) + in_ram_status(r) == 1);
            check!(in_ram_copy(r, black_box(9)) + sectioned(r) == COMMANDS[black_box(1) & 3]);
            MAILBOX = 5;
        } }"#;
    let helper = r#"#![no_std]
        pub static mut COMMANDS: [u32; 4] = [6, 32, 2, 5];
        pub static mut MAILBOX: u32 = 0;
        macro_rules! unlocking { ($(#[$how:meta] $name:ident $n:literal)*) => { $(
            #[$how] pub unsafe fn $name(r: *mut u32) -> u32 { unsafe {
                r.write_volatile(0x45670123); r.add(1).write_volatile(0xcdef89ab);
                r.add(2).write_volatile(0x12345678); r.add(3).write_volatile(0x0badf00d);
                r.add($n).read_volatile()
            } }
        )* } }
        unlocking!(#[inline(never)] in_ram_erase 1 #[inline(never)] in_ram_write 2 #[inline(never)] in_ram_lock 3);
        #[inline(never)] pub unsafe fn status(r: *mut u32) -> u32 { unsafe { r.read_volatile() } }
        #[inline(never)] pub unsafe fn in_ram_status(r: *mut u32) -> u32 { unsafe { r.read_volatile() } }
        #[inline(never)] pub unsafe fn in_ram_copy(r: *mut u32, n: usize) -> u32 { unsafe { r.copy_to_nonoverlapping(r.add(32), n); 0 } }
        #[unsafe(link_section = ".ram")] pub unsafe fn sectioned(r: *mut u32) -> u32 { unsafe { in_ram_lock(r) + 1 } }"#;
    let project = Project::with_helper(&[FREESTANDING, main].concat(), helper);
    let build = |patterns: &str| {
        let script = format!(
            "SECTIONS {{ .ram 0x20000000 : {{ *(.ram) {patterns} }} .data : {{ *(.data .data.* .bss .bss.*) }}
            .text 0x1000 : {{ *(.text .text.*) }} .rodata : {{ *(.rodata .rodata.*) }}
            /DISCARD/ : {{ *(.ARM.exidx*) }} }}"
        );
        let name = format!("{}.x", patterns.len());
        project.write(&name, &script);
        let flags = format!("-Clink-arg=-T{name}");
        let settings = [("RUSTFLAGS", &*flags), ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "z")];
        project.brine(&format!("build --release --target={V7EM_HARD}")).envs(settings).succeeds();
        inspect(&project, V7EM_HARD, "llvm-objdump-22", "-dC -j .ram")
    };
    let Some(unplaced) = build("") else { return };
    assert!(unplaced.contains("<helper::sectioned"), "{unplaced}");

    let code =
        build("*(.text.*in_ram_*) *libcompiler_builtins*:*(.text.*) *(.bss.*MAILBOX*)").unwrap();
    assert!(code.contains("<helper::in_ram_status") && code.contains("memcpy"), "{code}");
    assert!(!code.contains("outlined") && !code.contains("_veneer>"), "{code}");
    let symbols = inspect(&project, V7EM_HARD, "llvm-nm-22", "-C").unwrap();
    let words: Vec<_> = symbols.split(' ').collect();
    for name in ["helper::COMMANDS", "helper::MAILBOX", "memcpy"] {
        let is_in_ram = |row: &[&str]| row[2].starts_with(name) && row[0].starts_with("2000");
        assert!(words.windows(3).any(is_in_ram), "{name}: {symbols}");
    }
}
