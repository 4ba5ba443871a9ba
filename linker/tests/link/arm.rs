//! 32-bit Arm images, compared with lld's and run under QEMU.

use crate::rust_programs::{LIBRARY, PROGRAM, rustc};
use crate::sandbox::{Sandbox, has_tool};
use brine_linker::{OutputFormat, Uf2Family, convert};

const TARGET: &str = "--target armv7-unknown-linux-gnueabihf";
const QEMU: &str = "qemu-arm -L /usr/arm-linux-gnueabihf";
const GCC: &str = "arm-linux-gnueabihf-gcc";

fn sandbox() -> Option<Sandbox> {
    ["qemu-arm", "llvm-mc-22", "ld.lld-22", GCC].into_iter().all(has_tool).then(Sandbox::new)
}

fn link_and_run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.link(&format!("{line} -o %/a.out"));
    sandbox.readelf("--all --lint a.out");
    sandbox.run(&format!("{QEMU} a.out"))
}

/// Makes `NAME.o`, for an architecture such as `thumbv6m`.
fn assemble(sandbox: &Sandbox, name: &str, architecture: &str, source: &str) {
    const PRELUDE: &str = r".syntax unified
        .macro function name; .globl \name; .type \name, %function; \name:
        .endm";
    sandbox.write("source.s", format!("{PRELUDE}\n{source}\n"));
    sandbox.run(&format!(
        "llvm-mc-22 -triple={architecture}-none-eabi --arm-add-build-attributes -filetype=obj \
         source.s -o {name}.o"
    ));
}

/// Links `main.o` with both linkers, into `ours` and `theirs`.
fn link_with_both(sandbox: &Sandbox, script: &str, options: &str) {
    sandbox.write("test.ld", script);
    sandbox.ld(&format!("%/main.o -T %/test.ld {options} -o %/ours")).unwrap();
    sandbox.run(&format!("ld.lld-22 main.o -T test.ld {options} -o theirs"));
}

fn assert_same_words(sandbox: &Sandbox) {
    let [ours, theirs] = ["ours", "theirs"].map(|name| sandbox.read(name));
    for (index, (ours, theirs)) in ours.chunks(4).zip(theirs.chunks(4)).enumerate() {
        assert_eq!(ours, theirs, "at offset {:#x}", 4 * index);
    }
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn rust_programs_unwind_and_have_thread_locals() {
    for flags in ["-g", "-Ctarget-feature=+crt-static", "-Crelocation-model=static"] {
        let Some(sandbox) = sandbox() else { return };
        let output = link_and_run(&sandbox, rustc(&sandbox, &format!("{TARGET} {flags}"), PROGRAM));
        assert!(output.starts_with("true 5 4\n") && output.contains("main::trace"), "{output}");
        assert_eq!(output.contains("main.rs:6"), flags == "-g", "{output}");
        assert!(sandbox.readelf("-h a.out").contains("Version5 EABI, hard-float ABI"));
    }
}

#[test]
fn libraries_share_data_functions_and_thread_locals() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.link(rustc(&sandbox, &format!("{TARGET} --crate-type=cdylib"), LIBRARY));
    sandbox.write(
        "shared.c",
        "int table[3] = {1, 2, 3}, *last = &table[2];
        __thread int general = 10;
        static __thread int local = 20;
        static __thread int initial __attribute__((tls_model(\"initial-exec\"))) = 30;
        int sum(void) { return *last + general + local++ + initial++; }",
    );
    sandbox.write(
        "main.c",
        r#"#include <stdio.h>
        extern int table[], sum(void), add(int), absent(void) __attribute__((weak));
        extern __thread int general;
        static __thread int own[2] __attribute__((aligned(64))) = {4, 5};
        int *second = &table[1], (*pointer)(void) = sum, started;
        static int six(void) { return 6; }
        static void *choose(void) { return six; }
        int chosen(void) __attribute__((ifunc("choose")));
        __attribute__((noinline)) int tail(int n) { return add(n); }
        __attribute__((constructor)) static void start(void) { started = own[1]++; }
        int main(void) {
            table[2] = 100; general += 1; sum();
            printf("%d %d %d %d", pointer(), *second, started + own[1], chosen());
            printf(" %d %d", tail(4), absent ? absent() : 0);
        }"#,
    );
    for (code, line) in [
        ("-mthumb -fPIC", "-Wl,-z,pack-relative-relocs,--emit-relocs"),
        ("-marm -fPIE -gz", "-Wl,--hash-style=sysv -gz"),
        ("-mthumb -fno-pic", "-no-pie"),
    ] {
        sandbox.run(&format!("{GCC} -c -O2 -g {code} main.c"));
        sandbox.run(&format!("{GCC} -c -O2 -g {code} -fPIC shared.c"));
        sandbox.link(&format!("%/shared.o {line} -shared -o %/libshared.so"));
        let line = format!("%/main.o %/libshared.so %/libmain.so {line}");
        assert_eq!(link_and_run(&sandbox, &line), "163 2 11 6 35 0", "{code}");
        assert!(sandbox.readelf("--debug-dump=info a.out").contains("choose"));
    }
}

#[test]
fn relocations_agree_with_lld() {
    let Some(sandbox) = sandbox() else { return };
    let source = r#".weak absent; .globl label, near, datum
        .macro raw kind, symbol, instruction:vararg; .reloc ., R_ARM_\kind, \symbol; \instruction; .endm
        .thumb; function _start
            bl before; bl after + 2; bl arm; nop; bl arm; blx before; bl label; bl absent; b.w absent
            b.w before; b.w after; beq.w before; bne.w after; b.n before; beq.n after
            movw r0, :lower16:datum - 5; movt r0, :upper16:datum - 0x7000
            movw r0, :lower16:before; movw r0, :lower16:(datum - .); movt r0, :upper16:(datum - .)
            movs r0, :upper8_15:datum + 255; adds r0, :upper0_7:datum; adds r0, :lower8_15:datum + 255
            adds r0, :lower0_7:datum + 3; nop
            ldr.w r0, before; ldr.w r0, near + 4; adr.w r0, before; adr.w r0, near
            raw THM_PC8, near, .short 0x48ff; raw THM_PC8, near, .short 0xa001
        .arm; .balign 4
            bl before; bl after; bl arm; blx arm; blx label; b arm; bleq arm; bl absent; b absent
            movw r0, :lower16:datum - 5; movt r0, :upper16:datum - 0x7000
            movw r0, :lower16:(datum - .); movt r0, :upper16:(datum - .)
            adr r0, near; ldr r0, near; ldr r0, before; ldrd r0, r1, near
            raw ALU_PC_G0_NC, datum, .inst 0xe24f0008; raw ALU_PC_G1_NC, datum, .inst 0xe2400004
            raw LDR_PC_G2, datum, .inst 0xe5900000; raw V4BX, near, bx lr
            .word datum - 9, before, datum - ., before - ., high + 0x20, high - ., near(prel31)
            .word datum(target1), datum(target2), datum(got_prel), datum(got), datum(gotoff)
        .section .before, "ax"; .thumb; .balign 4; function before; bx lr; nop
        .section .after, "ax"; .thumb; .balign 4; label: nop; function after; bx lr
            .arm; .balign 4; function arm; bx lr; near: .word 0, 0
        .data; .zero 48; datum: .zero 16"#;
    assemble(&sandbox, "main", "armv7a", source);
    let script = "high = 0xfffffff0; SECTIONS {
        .text 0x8000ff0 : { *(.before) *(.text) *(.after) } .data 0x80112f0 : { *(.data) *(.got) } }";
    for options in ["", "--target1-rel --target2=abs", "--target2=rel"] {
        link_with_both(&sandbox, script, &format!("--oformat=binary {options}"));
        assert_same_words(&sandbox);
    }
}

#[test]
fn a_relocation_may_hold_its_addend() {
    let Some(sandbox) = sandbox().filter(|_| has_tool("yaml2obj-22")) else { return };
    let object = "--- !ELF
FileHeader: {Class: ELFCLASS32, Data: ELFDATA2LSB, Type: ET_REL, Machine: EM_ARM}
Sections:
- {Name: .text, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_EXECINSTR], AddressAlign: 4, Content: 00f000b840f2000000000000}
- {Name: .rela.text, Type: SHT_RELA, Info: .text, Relocations: [
    {Offset: 0, Symbol: _start, Type: R_ARM_THM_JUMP24, Addend: 4},
    {Offset: 4, Symbol: _start, Type: R_ARM_THM_MOVW_ABS_NC, Addend: 0x12344},
    {Offset: 8, Symbol: _start, Type: R_ARM_ABS32, Addend: -8}]}
Symbols: [{Name: _start, Type: STT_FUNC, Section: .text, Binding: STB_GLOBAL, Value: 1}]
";
    sandbox.write("main.yaml", object);
    sandbox.run("yaml2obj-22 main.yaml -o main.o");
    link_with_both(&sandbox, "SECTIONS { .text 0x1000 : { *(.text) } }", "--oformat=binary");
    assert_same_words(&sandbox);
}

/// Each function adds a bit of its own to `r0`, and the others must come through unchanged.
#[test]
fn branches_go_through_veneers_to_far_code_and_the_other_instruction_set() {
    let Some(sandbox) = sandbox() else { return };
    let start = ".thumb; function _start; movs r0, 0; movs r1, 31; bl far; bl label; bl more
        subs r0, r1; movs r7, 1; svc 0
        .section .far, \"ax\"; function far; adds r0, 1; bx lr
        .globl label; label: adds r0, 2; bx lr";
    let small = ".text; function more; adds r0, 28; bx lr";
    let large = ".text; function more; cmp r0, r0; beq.w arm
        .arm; .balign 4; function arm; add r0, 4; b thumb
        .thumb; function thumb; push {r4, lr}; bl far_arm; pop {r4, lr}; b.w far_arm
        .section .far; .arm; .balign 4; function far_arm; add r0, 12; push {r4, lr}; bl back
        pop {r4, pc}
        .text; .thumb; function back; bx lr";
    let script = "SECTIONS { .text 0x400000 : { *(.text) } .far 0x20000000 : { *(.far) } }";
    sandbox.write("test.ld", script);
    // Like a Cortex-M0, the ARM1136 lacks Thumb-2.
    for (architecture, cpu, rest) in [("thumbv6m", "arm1136", small), ("armv7a", "max", large)] {
        assemble(&sandbox, "main", architecture, &format!("{start}\n{rest}"));
        for options in ["", "--pic-veneer"] {
            sandbox.ld(&format!("%/main.o -T %/test.ld {options} -o %/a.out")).unwrap();
            sandbox.run(&format!("qemu-arm -cpu {cpu} a.out"));
            let listing = sandbox.run("llvm-objdump-22 -d a.out");
            assert!(listing.contains("<__far_veneer>:") && listing.contains(".word"), "{listing}");
            assert!(!listing.contains("unknown"), "{listing}");
        }
    }
}

#[test]
fn the_unwind_index_agrees_with_lld() {
    let Some(sandbox) = sandbox() else { return };
    let source = r#".thumb
        .macro start name; .section .text.\name, "ax"; function \name; .fnstart; .endm
        start _start; .save {r4, lr}; bl same; bl bare; bl pads; bl early; bl cannot; .fnend
        start same; .save {r4, lr}; bx lr; .fnend
        start unused; .save {r5, lr}; bx lr; .fnend
        .section .text.bare, "ax"; function bare; bx lr
        start cannot; .cantunwind; bx lr; .fnend
        start pads; .personality bare; bx lr; .handlerdata; .word __exidx_start, __exidx_end; .fnend
        start early; .save {r6, lr}; bx lr; function __aeabi_unwind_cpp_pr0; .fnend"#;
    assemble(&sandbox, "main", "thumbv7m", source);
    let script = "SECTIONS { .text 0x2000 : { *(EXCLUDE_FILE(none) .text.[_sbcpu]*) }
        .ARM.extab : { *(.ARM.extab*) } .ARM.exidx : { *(.ARM.exidx*) }
        .early 0x1000 : { *(.text.early) } }";
    for options in ["--gc-sections", "--no-merge-exidx-entries"] {
        link_with_both(&sandbox, script, options);
        let tables = |image| sandbox.readelf(&format!("-x .ARM.exidx -x .ARM.extab {image}"));
        assert_eq!(tables("ours"), tables("theirs"), "{options}");
        assert!(sandbox.readelf("--all --lint ours").contains("\n  EXIDX"));
    }
}

#[test]
fn attributes_are_merged_and_float_abis_must_agree() {
    let Some(sandbox) = sandbox() else { return };
    let user = |name: &str, attributes: &str| format!("{attributes}\nfunction {name}; bx lr");
    assemble(&sandbox, "old", "thumbv6m", &user("old", ""));
    let hard = ".fpu fpv4-sp-d16; .eabi_attribute Tag_ABI_VFP_args, 1";
    assemble(&sandbox, "hard", "thumbv7em", &user("_start", hard));
    assemble(&sandbox, "stated", "thumbv7m", &user("f", ".eabi_attribute Tag_ABI_VFP_args, 0"));
    let implied = ".eabi_attribute Tag_ABI_FP_number_model, 3";
    assemble(&sandbox, "implied", "thumbv7m", &user("f", implied));

    let link = |line: &str| sandbox.ld(&format!("{line} -o %/a.out"));
    assert_eq!(link("%/old.o %/hard.o").unwrap().warnings, "");
    let report = sandbox.readelf("-h -A a.out");
    for expected in ["hard-float ABI", "arch: v7E-M", "Thumb-2", "VFPv4-D16", "VFP registers"] {
        assert!(report.contains(expected), "{expected}: {report}");
    }
    let error = link("%/stated.o %/hard.o").err().unwrap().to_string();
    assert!(error.contains("hard.o passes floats in VFP") && error.contains("stated.o does not"));
    assert!(link("%/implied.o %/hard.o").unwrap().warnings.contains("implied.o does not"));
    assert!(sandbox.link_error("%/implied.o %/hard.o -nostdlib").contains("implied.o does not"));
    for option in ["--no-warn-mismatch", "--gc-sections"] {
        assert_eq!(link(&format!("%/implied.o %/hard.o {option}")).unwrap().warnings, "");
    }
}

const FIRMWARE: &str = "MEMORY { FLASH : ORIGIN = 0, LENGTH = 64K
    RAM : ORIGIN = 0x20000000, LENGTH = 8K }
    _stack_start = ORIGIN(RAM) + LENGTH(RAM);
    SECTIONS {
        .text : { LONG(_stack_start) LONG(_start) *(.text) } > FLASH
        .data : { *(.data) } > RAM AT> FLASH
        .bss (NOLOAD) : { *(.bss) } > RAM
        PROVIDE(_stack_end = .);
    }
    ASSERT(_stack_start >= _stack_end, \"no stack\")";

#[test]
fn the_flipped_stack_lies_below_the_statics() {
    let Some(sandbox) = sandbox() else { return };
    let source = "function _start; .word datum; .data; datum: .word 1; .bss; .balign 16; .zero 20";
    assemble(&sandbox, "main", "thumbv7m", source);
    sandbox.write("test.ld", FIRMWARE);
    sandbox.ld("%/main.o -T %/test.ld --flip-stack -o %/a.out").unwrap();
    let symbols = sandbox.run("llvm-nm-22 a.out");
    for expected in ["20000000 A _stack_end", "20001fd0 A _stack_start", "20001fd0 d datum"] {
        assert!(symbols.contains(expected), "{symbols}");
    }
    let image = convert(sandbox.read("a.out"), OutputFormat::Binary);
    assert_eq!(image.unwrap(), [0x2000_1fd0, 9, 0x2000_1fd0, 1].map(u32::to_le_bytes).concat());

    for (script, expected) in [
        (FIRMWARE.replace("8K", "40"), "the statics leave no room for a stack in `RAM`"),
        (FIRMWARE.replace("8K", "16"), "the region `RAM` overflows"),
        (FIRMWARE.replace("RAM", "SRAM"), "flip-link"),
    ] {
        sandbox.write("test.ld", script);
        let error = sandbox.ld("%/main.o -T %/test.ld --flip-stack -o %/a.out").err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_stored_number_sees_a_later_assignment() {
    let Some(sandbox) = sandbox() else { return };
    assemble(&sandbox, "main", "thumbv7m", "function _start; .word 7");
    link_with_both(&sandbox, &format!("{FIRMWARE} _stack_start = 0x20001000;"), "--oformat=binary");
    assert_same_words(&sandbox);
}

#[test]
fn uf2_holds_each_page_of_flash() {
    let Some(sandbox) = sandbox() else { return };
    let source = "function _start; .fill 300, 1, 1; .data; .byte 2, 3; .bss; .zero 4";
    assemble(&sandbox, "main", "thumbv6m", source);
    let script = "SECTIONS { .text 0x10000080 : { *(.text) }
        .data 0x20000000 : AT(0x100021ff) { *(.data) } .bss : { *(.bss) } }";
    sandbox.write("test.ld", script);
    sandbox.ld("%/main.o -T %/test.ld -o %/a.out").unwrap();
    let mut flash = vec![0; 0x2300];
    flash[0x80..][..300].fill(1);
    flash[0x21ff..][..2].copy_from_slice(&[2, 3]);

    let touched = vec![0, 1, 0x21, 0x22];
    for (family, flags, id, pages) in [
        ("NRF52840", 0x2000, 0xada5_2840, touched.clone()),
        ("0x1234", 0x2000, 0x1234, touched.clone()),
        ("none", 0, 0, touched),
        ("rp2040", 0x2000, 0xe48b_ff56, (0..0x10).chain(0x20..0x23).collect()),
    ] {
        let format = OutputFormat::Uf2(Uf2Family::named(family).unwrap());
        let mut expected = Vec::new();
        for (&page, number) in pages.iter().zip(0..) {
            let words =
                [0x9e5d_5157, flags, 0x1000_0000 + 256 * page, 256, number, pages.len() as u32, id];
            expected.extend(b"UF2\n");
            expected.extend(words.map(u32::to_le_bytes).concat());
            expected.extend(&flash[256 * page as usize..][..256]);
            expected.extend([0; 220]);
            expected.extend(0x0ab1_6f30_u32.to_le_bytes());
        }
        assert!(convert(sandbox.read("a.out"), format).unwrap() == expected, "{family}");
    }
    assert!(Uf2Family::named("rp2350").unwrap_err().to_string().contains("rp2350-arm-s"));
}

#[test]
fn what_cannot_be_linked_is_refused_by_name() {
    let Some(sandbox) = sandbox() else { return };
    for (source, options, expected) in [
        (".word _start(sbrel)", "", "cannot apply the relocation of type 9"),
        (".zero 32", "-Ttext=0xfffffff0", "`.text` ends beyond 4 GiB"),
        ("function __acle_se__start; bx lr", "", "the secure gateway of `_start`"),
        (
            ".reloc ., R_ARM_THM_JUMP11, arm; .short 0xe7fe; .arm; .balign 4; function arm",
            "",
            "`arm`, which is in the other instruction",
        ),
    ] {
        assemble(&sandbox, "main", "armv7a", &format!(".thumb; function _start; {source}"));
        let error = sandbox.ld(&format!("%/main.o {options} -o %/a.out")).err().expect(source);
        assert!(error.to_string().contains(expected), "{error}");
    }
}
