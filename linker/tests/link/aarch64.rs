//! AArch64 images, run under QEMU.

use crate::rust_programs::{LIBRARY, PROGRAM, rustc};
use crate::sandbox::{Sandbox, has_tool};

const TARGET: &str = "--target aarch64-unknown-linux-gnu";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

fn sandbox() -> Option<Sandbox> {
    (has_tool("qemu-aarch64") && has_tool("llvm-mc-22")).then(Sandbox::new)
}

fn link_and_run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.link(&format!("{line} -o %/a.out"));
    sandbox.readelf("--all --lint a.out");
    sandbox.run(&format!("{QEMU} a.out"))
}

/// Assembles a program that exits with 0 if all is well, and links it with a script.
fn link_assembly(sandbox: &Sandbox, source: &str, script: &str, options: &str) {
    sandbox.write("main.s", format!(".globl _start\n{source}\n"));
    sandbox.write("test.ld", script);
    sandbox.assemble_aarch64("main");
    sandbox.ld(&format!("%/main.o -T %/test.ld {options} -o %/a.out")).unwrap();
}

#[test]
fn rust_programs_unwind_and_have_thread_locals() {
    for flags in ["", "-Ctarget-feature=+crt-static", "-Crelocation-model=static"] {
        let Some(sandbox) = sandbox() else { return };
        let output = link_and_run(&sandbox, rustc(&sandbox, &format!("{TARGET} {flags}"), PROGRAM));
        assert!(output.starts_with("true 5 4\n") && output.contains("main::trace"), "{output}");
    }
}

#[test]
fn a_library_is_called_lazily_and_shares_thread_locals() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.link(rustc(&sandbox, &format!("{TARGET} --crate-type=cdylib"), LIBRARY));
    sandbox
        .write("shared.s", ".section .tdata,\"awT\"\n.globl theirs\n.word 0\ntheirs: .word 100\n");
    sandbox.write(
        "main.s",
        r#".globl main
        .macro descriptor name
            adrp x0, :tlsdesc:\name; ldr x1, [x0, :tlsdesc_lo12:\name]
            add x0, x0, :tlsdesc_lo12:\name
            .tlsdesccall \name
            blr x1
            ldr w0, [x20, x0]; add w19, w19, w0
        .endm
        main:
            mov w0, 4; bl add; mov w0, 6; bl add; mov w19, w0
            mrs x20, tpidr_el0
            descriptor theirs
            descriptor ours
            adrp x0, :gottprel:ours; ldr x0, [x0, :gottprel_lo12:ours]
            ldr w0, [x20, x0]; add w19, w19, w0
            add x0, x20, :tprel_hi12:ours; ldr w0, [x0, :tprel_lo12_nc:ours]; add w1, w19, w0
            adr x0, format; bl printf; mov w0, 0; bl exit
        format: .asciz "%d"
        .section .tdata,"awT"
            .balign 64; .zero 70000
        ours: .word 1000"#,
    );
    ["shared", "main"].into_iter().for_each(|name| sandbox.assemble_aarch64(name));
    sandbox.link("-shared %/shared.o -o %/libshared.so");
    assert_eq!(link_and_run(&sandbox, "%/main.o %/libshared.so %/libmain.so"), "3142");
}

#[test]
fn relocations_agree_with_lld() {
    let Some(sandbox) = sandbox().filter(|_| has_tool("ld.lld-22")) else { return };
    let source = "_start:
        b.eq after; cbz x0, before; tbnz x1, 3, after; b before; bl after
        ldr x0, after; adr x0, before + 1; adrp x0, datum + 4096; adrp x0, :pg_hi21_nc:before
        add x0, x0, :lo12:datum; ldrb w0, [x0, :lo12:datum + 1]; ldrh w0, [x0, :lo12:datum + 2]
        ldr w0, [x0, :lo12:datum + 4]; ldr x0, [x0, :lo12:datum + 8]; ldr q0, [x0, :lo12:datum]
        movz x0, :abs_g3:wide; movk x0, :abs_g2_nc:wide; movk x0, :abs_g1_nc:wide
        movk x0, :abs_g0_nc:wide; movz x0, :abs_g0:small; movz x0, :abs_g1:datum; movz x0, :abs_g2:datum
        movz x0, :abs_g0_s:negative; movz x0, :abs_g1_s:datum; movz x0, :abs_g2_s:negative
        movz x0, :prel_g0:before; movz x0, :prel_g1:datum; movk x0, :prel_g0_nc:datum
        movz x0, :prel_g3:datum; movk x0, :prel_g2_nc:before; movk x0, :prel_g1_nc:before
        adrp x0, :got:datum; nop; ldr x0, [x0, :got_lo12:datum]; ldr x0, :got:datum
        .quad wide, before - .; .long datum, before - ., after@PLT - .; .short small, after - .
        .section .before, \"ax\"; before: ret
        .section .after, \"ax\"; after: ret
        .data; .zero 48; datum: .zero 16";
    let script = "wide = 0x123456789abcdef0; small = 0xfedc; negative = -77; SECTIONS {
        .text 0x10ff0 : { *(.before) *(.text) *(.after) } .data 0x21230 : { *(.data) *(.got) } }";
    link_assembly(&sandbox, source, script, "--oformat=binary");
    sandbox.run("ld.lld-22 main.o -T test.ld --no-relax --oformat=binary -o theirs");
    let [ours, theirs] = ["a.out", "theirs"].map(|name| sandbox.read(name));
    assert_eq!(ours.len(), theirs.len());
    for (offset, (ours, theirs)) in ours.chunks(4).zip(theirs.chunks(4)).enumerate() {
        assert_eq!(ours, theirs, "word {offset}");
    }
}

#[test]
fn far_calls_go_through_thunks() {
    let Some(sandbox) = sandbox() else { return };
    // The first section runs on into the second, past its own thunks.
    let source = ".weak absent
        _start: mov x0, 7; bl absent; bl far; bl farther
        .section .next, \"ax\"; bl far; mov x8, 93; svc 0
        .section .far, \"ax\"; far: sub x0, x0, 1; ret
        .section .farther, \"ax\"; farther: sub x0, x0, 4; b far";
    let script = "SECTIONS { .text 0x400000 : { *(.text) *(.next) }
        .far 0x10400000 : { *(.far) } .farther 0x300000000 : { *(.farther) } }";
    link_assembly(&sandbox, source, script, "");
    sandbox.run(&format!("{QEMU} a.out"));
}

#[test]
fn the_erratum_sequence_is_broken_up_in_code_only() {
    let Some(sandbox) = sandbox().filter(|_| has_tool("ld.lld-22")) else { return };
    let source = "_start: mov x2, 0
        .macro sequence position, middle
            b 1f; .balign 4096; .skip \\position
            1: adrp x0, one; ldr x3, [sp]; \\middle; ldr x1, [x0, :lo12:one]; add x2, x2, x1
        .endm
        sequence 0xff8
        sequence 0xffc, nop
        sequence 0xff4
        sub x0, x2, 3; mov x8, 93; svc 0
        .balign 4096; .skip 0xff8; .word 0x90000000, 0xf94003e3, 0xf9400001
        .data; .quad 0; one: .quad 1";
    let script = "SECTIONS { .text 0x400000 : { *(.text) } .data 0x500000 : { *(.data) } }";
    link_assembly(&sandbox, source, script, "--fix-cortex-a53-843419");
    sandbox.run(&format!("{QEMU} a.out"));

    let words = |linker: &dyn Fn(&str), option: &str| {
        linker(&format!("%/main.o -T %/test.ld --oformat=binary -o %/raw {option}"));
        sandbox.read("raw")[..0x7000].chunks(4).map(<[u8]>::to_vec).collect::<Vec<_>>()
    };
    let patched = |linker: &dyn Fn(&str)| {
        let pairs = words(linker, "").into_iter().zip(words(linker, "--fix-cortex-a53-843419"));
        pairs.enumerate().filter(|(_, (a, b))| a != b).map(|(at, _)| 4 * at).collect::<Vec<_>>()
    };
    let ours = patched(&|line| _ = sandbox.ld(line).unwrap());
    assert_eq!(ours, [0x2000, 0x4008]);
    assert_eq!(ours, patched(&|line| _ = sandbox.run(&format!("ld.lld-22 {line}"))));
}

/// rustc names musl's start files itself. Here glibc's stand in for them.
#[test]
fn a_self_contained_line_links() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write(
        "main.s",
        ".globl main\nmain: adr x0, text; bl puts; mov x0, 0; b exit\ntext: .asciz \"hello\"\n",
    );
    sandbox.assemble_aarch64("main");
    let line = "-l:crt1.o -l:crti.o -l:crtbeginT.o %/main.o -Wl,--as-needed -Wl,-Bstatic -lc -lgcc \
        -lgcc_eh -Wl,--eh-frame-hdr -nostartfiles -Wl,--gc-sections -static -no-pie -nodefaultlibs \
        -l:crtend.o -l:crtn.o";
    sandbox.link(&format!("{line} -o %/a.out"));
    assert_eq!(sandbox.run(&format!("{QEMU} a.out")), "hello\n");
}
