//! RISC-V images, compared with lld's and run under QEMU.

use crate::rust_programs::{LIBRARY, PROGRAM, rustc};
use crate::sandbox::{Sandbox, has_tool};

const TARGET: &str = "--target riscv64gc-unknown-linux-gnu";
const QEMU: &str = "qemu-riscv64 -L /usr/riscv64-linux-gnu";

fn sandbox() -> Option<Sandbox> {
    let tools = ["qemu-riscv64", "llvm-mc-22", "ld.lld-22", "riscv64-linux-gnu-gcc"];
    tools.into_iter().all(has_tool).then(Sandbox::new)
}

fn link_and_run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.link(&format!("{line} -o %/a.out"));
    sandbox.readelf("--all --lint a.out");
    sandbox.run(&format!("{QEMU} a.out"))
}

fn assemble(sandbox: &Sandbox, name: &str, bits: u32, flags: &str, source: &str) {
    sandbox.write(&format!("{name}.s"), format!("{source}\n"));
    let triple = format!("-triple=riscv{bits}");
    sandbox.run(&format!("llvm-mc-22 {triple} {flags} -filetype=obj {name}.s -o {name}.o"));
}

fn compile_c(sandbox: &Sandbox, name: &str, flags: &str, source: &str) {
    sandbox.write(&format!("{name}.c"), source);
    sandbox.run(&format!("riscv64-linux-gnu-gcc -c {flags} {name}.c"));
}

/// The instructions of `image`, without their addresses and their targets' numbers.
fn instructions(sandbox: &Sandbox, image: &str) -> Vec<String> {
    let flags = "-d -Mno-aliases --no-show-raw-insn --no-leading-addr";
    let listing = sandbox.run(&format!("llvm-objdump-22 {flags} {image}"));
    let words = |line: &str| {
        let is_jump = line.contains('<');
        let words = line.split_whitespace().filter(|word| !(is_jump && word.starts_with("0x")));
        words.collect::<Vec<_>>().join(" ")
    };
    listing.lines().filter(|line| line.starts_with([' ', '\t'])).map(words).collect()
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
fn a_library_is_called_lazily_and_shares_thread_locals_in_every_model() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.link(rustc(&sandbox, &format!("{TARGET} --crate-type=cdylib"), LIBRARY));
    let shared = "__thread int theirs = 100; static __thread int own = 20; int copied = 3;
        int from_library(void) { return theirs + own++; }";
    compile_c(&sandbox, "shared", "-O2 -fPIC", shared);
    sandbox.link("-shared %/shared.o -o %/libshared.so");
    let descriptors = r#".globl by_descriptors
        .macro descriptor name
            1: auipc a2, %tlsdesc_hi(\name); ld a3, %tlsdesc_load_lo(1b)(a2)
            addi a0, a2, %tlsdesc_add_lo(1b); jalr t0, 0(a3), %tlsdesc_call(1b)
            add a0, a0, tp; lw a0, 0(a0)
        .endm
        by_descriptors: descriptor theirs; mv a1, a0; descriptor ours; add a0, a0, a1; ret"#;
    assemble(&sandbox, "descriptors", 64, "-mattr=+c,+d,+relax -target-abi=lp64d", descriptors);
    let main = r#"extern __thread int theirs; extern int copied, absent __attribute__((weak));
        __thread int near = 7, far[2000] = {1}, ours = 1000;
        int printf(const char *, ...), add(int), from_library(void), by_descriptors(void);
        int main(void) {
            add(4);
            printf("%d %d %d %d", add(6), theirs + near + far[0] + ours + copied, from_library(), by_descriptors());
            return &absent != 0;
        }"#;
    for (flags, kind) in [("-fPIC", "-pie"), ("-fPIE", "-pie"), ("-fno-pie", "-no-pie")] {
        compile_c(&sandbox, "main", &format!("-O2 {flags}"), main);
        let line = format!("{kind} %/main.o %/descriptors.o %/libshared.so %/libmain.so");
        assert_eq!(link_and_run(&sandbox, &line), "42 1111 120 1100", "{flags}");
    }
}

/// Every relocation of code and data, and what lld too can relax.
const EVERYTHING: &str = r#".globl _start, near, far
    .type _start, @function
    _start: .cfi_startproc
        call near; tail near; call t0, near; call middle; tail middle; call far
        addi sp, sp, -16; .cfi_def_cfa_offset 16
    1:  beq a0, a1, 1b; c.beqz a0, 2f; jal a1, near; c.j 2f; call near
        .balign 8
    2:  lui a0, %hi(datum + 0x900); lw a1, %lo(datum + 0x900)(a0); sw a1, %lo(datum + 0x900)(a0)
    3:  auipc a0, %pcrel_hi(datum + 3); call near; lb a1, %pcrel_lo(3b)(a0); sb a1, %pcrel_lo(3b)(a0)
        lui a0, %tprel_hi(own); add a0, a0, tp, %tprel_add(own); sw a1, %tprel_lo(own)(a0)
        lui a0, %tprel_hi(late); add a0, a0, tp, %tprel_add(late); lw a1, %tprel_lo(late)(a0)
        .option push; .option norelax; call near; .option pop
        .cfi_def_cfa_offset 32
        .rept 40; call near; .endr
        .balign 16
    end: .cfi_def_cfa_offset 0; ret; .cfi_endproc
    .size _start, . - _start
    near: ret
    .section .middle, "ax"; middle: ret
    .section .far, "ax"; far: tail _start
    .data; datum: .byte 2b - 1b, 0; .half end - 1b; .word end - _start, near, near - ., far@plt - .
        .quad end - 2b; .uleb128 end - _start, 3b - 1b
    .section .tdata, "awT"; own: .zero 5000; late: .word 1"#;

#[test]
fn bytes_symbols_and_descriptions_agree_with_lld() {
    let Some(sandbox) = sandbox() else { return };
    let script = "SECTIONS { .text 0x10000000 : { *(.text) } .middle 0x10001000 : { *(.middle) }
        .data : { *(.data) } .tdata : { *(.tdata) } .eh_frame : { *(.eh_frame) }
        .far 0x10200000 : { *(.far) } }";
    sandbox.write("test.ld", script);
    for bits in [32, 64] {
        for (features, options) in [("+c,+relax", ""), ("+c,+relax", "--no-relax"), ("+relax", "")]
        {
            let source = EVERYTHING.replace("far@plt - .", "%pltpcrel(far)");
            let source = match features.contains("+c") {
                true => source,
                false => source.replace("c.beqz", "beqz").replace("c.j", "j"),
            };
            assemble(&sandbox, "main", bits, &format!("-g -mattr={features}"), &source);
            let line = format!("%/main.o -T %/test.ld {options}");
            sandbox.ld(&format!("{line} -o %/ours")).unwrap();
            sandbox.run(&format!("ld.lld-22 {line} -X -o theirs"));
            for tool in [
                "llvm-objdump-22 -s -j .text -j .data -j .far",
                "llvm-nm-22 -S",
                "llvm-dwarfdump-22 --debug-line --debug-aranges",
                "readelf -A --debug-dump=frames-interp",
            ] {
                let [ours, theirs] = ["ours", "theirs"].map(|image| {
                    let text = sandbox.run(&format!("{tool} {image}")).replace(image, "");
                    // lld pads unwind records, and so gives them other lengths.
                    let lines = text.lines().map(|it| it.split(" FDE ").last().unwrap().to_owned());
                    lines
                        .filter(|it| !it.contains("CIE") && !it.contains("ZERO"))
                        .collect::<Vec<_>>()
                });
                assert_eq!(ours, theirs, "{tool}, RV{bits} {features} {options}");
            }
        }
    }
}

#[test]
fn addresses_shrink_as_far_as_all_their_parts_allow() {
    let Some(sandbox) = sandbox() else { return };
    let body = "lui a0, %hi(small); lw a0, %lo(small)(a0)
        lui a0, %hi(medium); addi a0, a0, %lo(medium)
        lui a0, %hi(first); sw a1, %lo(first)(a0)
        1: auipc a0, %pcrel_hi(second); lw a1, %pcrel_lo(1b)(a0); sw a1, %pcrel_lo(1b)(a0)
        lui a0, %hi(edge); lw a1, %lo(edge)(a0); lw a2, %lo(edge + 4)(a0)
        .data; first: .word 0; second: .zero 4088; edge: .zero 8";
    let script =
        "small = 0x7fc; alias = body; medium = 0x1f000; SECTIONS { .text 0x20000000 : { *(.text*) }
        .data 0x80000010 : { PROVIDE(__global_pointer$ = . + 0x800); *(.data) } }";
    sandbox.write("test.ld", script);
    let link = |start: &str, options: &str| {
        let source = format!(
            ".macro load; .option push; .option norelax; la gp, __global_pointer$; .option pop; .endm
            .globl _start, body; body: {body}
            .section .text.start, \"ax\"; _start: {start}"
        );
        assemble(&sandbox, "main", 32, "-mattr=+c,+relax", &source);
        sandbox.ld(&format!("%/main.o -T %/test.ld {options} -o %/a.out")).unwrap();
        instructions(&sandbox, "a.out")
    };
    let expected = [
        "lw a0, 0x7fc(zero)",
        "c.lui a0, 0x1f",
        "addi a0, a0, 0x0",
        "sw a1, -0x800(gp)",
        "lw a1, -0x7fc(gp)",
        "sw a1, -0x7fc(gp)",
        "lui a0, 0x80001",
        "lw a1, 0xc(a0)",
        "lw a2, 0x10(a0)",
    ];
    assert_eq!(link("li gp, 0; load; j body", "")[..expected.len()], expected);

    let restores = "j 1f; lw gp, 8(sp); ret; 1: load; j body";
    for (start, options, uses_it) in [
        ("load; 1: bnez a0, 1b; la t0, alias; jr t0", "", true),
        ("la a0, __global_pointer$; j body", "", false),
        ("load; j body", "--no-relax-gp", false),
        (restores, "", false),
        (restores, "--relax-gp", true),
        ("la a0, first; load; ret", "", false),
        ("call body; load; j body", "", false),
        // A second hart takes another path, or is given an address to start at.
        ("bnez a0, 1f; load; 1: j body", "", false),
        ("bnez a0, 1f; load; j body; 1: j body", "", false),
        ("load; la a0, alias; sw a0, 0(a1); call body; 1: j 1b", "", false),
        ("load; j next; .section .text.next, \"ax\"; next: j body", "", false),
        (
            "load; j next; .section .text.next, \"ax\"; next: j body; .globl main; main = body",
            "",
            true,
        ),
        ("load; j body; .section .rodata; .word body", "", false),
    ] {
        let code = link(start, options);
        assert_eq!(code.iter().any(|it| it.contains("(gp)")), uses_it, "{start} {options}");
    }
}

#[test]
fn a_call_that_shrinking_puts_out_of_reach_grows_again() {
    let Some(sandbox) = sandbox() else { return };
    // The last call reaches `fixed` with `c.j` only while the others are long.
    let source = ".globl _start; _start: call next; call next; next: tail fixed
        .section .fixed, \"ax\"; fixed: ret";
    assemble(&sandbox, "main", 32, "-mattr=+c,+relax", source);
    sandbox
        .write("test.ld", "SECTIONS { .text 0x1000 : { *(.text) } .fixed 0x180e : { *(.fixed) } }");
    sandbox.ld("%/main.o -T %/test.ld -o %/a.out").unwrap();
    let expected = ["c.jal <next>", "c.jal <next>", "jal zero, <fixed>"];
    assert_eq!(instructions(&sandbox, "a.out")[..3], expected);
}

#[test]
fn an_absent_weak_symbol_is_null_from_high_memory() {
    let Some(sandbox) = sandbox() else { return };
    let source = ".globl _start; .weak absent
        _start: lla a0, absent; beqz a0, 1f; call absent; 1: snez a0, a0; li a7, 93; ecall";
    assemble(&sandbox, "main", 64, "", source);
    sandbox.ld("%/main.o --image-base=0x180000000 -o %/a.out").unwrap();
    sandbox.run("qemu-riscv64 a.out");
}

#[test]
fn flags_and_attributes_are_merged_or_refused() {
    let Some(sandbox) = sandbox() else { return };
    let code = |arch: &str| format!(".attribute arch, \"{arch}\"\nnop");
    assemble(&sandbox, "first", 32, "", &(code("rv32im_zbb") + "\n.globl _start; _start:"));
    assemble(&sandbox, "second", 32, "-mattr=+c", &code("rv32iac_zicsr_xtheadba"));
    sandbox.ld("%/first.o %/second.o -o %/ours").unwrap();
    sandbox.run("ld.lld-22 first.o second.o -o theirs");
    let [ours, theirs] = ["ours", "theirs"].map(|image| sandbox.readelf(&format!("-A {image}")));
    assert_eq!(ours, theirs);
    assert!(sandbox.readelf("-h ours").contains("0x1, RVC, soft-float ABI"));

    assemble(&sandbox, "hard", 32, "-mattr=+f -target-abi=ilp32f", "nop");
    assemble(&sandbox, "wide", 64, "", "nop");
    assemble(&sandbox, "stray", 32, "", "1: nop; .reloc ., R_RISCV_PCREL_LO12_I, 1b; nop");
    for (object, expected) in [
        ("hard", "hard.o is for the ABI ilp32f, but"),
        ("wide", "not an ELF file for 32-bit RISC-V"),
        ("stray", "must name the label of an `auipc`"),
    ] {
        let error = sandbox.ld(&format!("%/first.o %/{object}.o -o %/ours")).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
