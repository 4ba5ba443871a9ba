//! The built-in assembler against LLVM's, which must accept whatever it accepts and make the same
//! object of it.

// These tests run a tool.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros)]

use super::assemble;
use crate::services::{AssemblyText, HOST_SECTION};
use brine_linker::{Contents, Object, SectionKind, SymbolValue, read_assembled};
use brine_platform::relocation::Field;
use brine_platform::{Cpu, Platform};
use std::process::Command;

/// A platform, its triple for LLVM, and its features.
type Target = (&'static str, &'static str, &'static str);

const THUMB: [Target; 3] = [
    ("thumbv6m-none-eabi", "thumbv6m-none-eabi", "+strict-align"),
    ("thumbv8m.base-none-eabi", "thumbv8m.base-none-eabi", "+strict-align"),
    ("thumbv7em-none-eabihf", "thumbv7em-none-eabihf", "+vfp4d16sp"),
];
const RISC_V: [Target; 3] = [
    ("riscv32i-unknown-none-elf", "riscv32", ""),
    ("riscv32imac-unknown-none-elf", "riscv32", "+m,+a,+c"),
    ("riscv32imac-unknown-none-elf", "riscv32", "+m,+a,+c,+zcb,+zba,+zbb"),
];

fn ours((name, _, features): Target, text: &str) -> Option<Object<'static>> {
    let text = AssemblyText { pieces: vec![format!(".text\n{text}")], ..AssemblyText::default() };
    assemble(&[text], Platform::named(name).unwrap(), Cpu { name: "generic", features })
}

/// `None` if the tool is missing.
fn llvms((name, triple, features): Target, text: &str) -> Option<Object<'static>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), format!("{text}\n")).unwrap();
    let mut tool = Command::new("llvm-mc-22");
    tool.args([format!("-triple={triple}"), format!("-mattr={features}")]);
    tool.args(["-filetype=obj", "a.s", "-o", "a.o"]).current_dir(folder.path());
    let Ok(output) = tool.output() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs `llvm-mc-22`");
        eprintln!("skipped: `llvm-mc-22` is not installed");
        return None;
    };
    assert!(output.status.success(), "{name}: {:.3000}", String::from_utf8_lossy(&output.stderr));
    let file = std::fs::read(folder.path().join("a.o")).unwrap();
    Some(read_assembled(&file, Platform::named(name).unwrap()).unwrap())
}

/// All that matters of an object, as sorted lines.
fn describe(object: &Object) -> Vec<String> {
    let place = |value, addend: i64| match value {
        SymbolValue::Section { section, offset } => {
            format!("{}+{}", object.sections[section as usize].name, offset as i64 + addend)
        }
        other => format!("{other:?}+{addend}"),
    };
    let mut lines = Vec::new();
    for section in &object.sections {
        let Contents::Bytes(bytes) = &section.contents else { panic!("{}", section.name) };
        if bytes.is_empty() || section.name.ends_with(".attributes") {
            continue;
        }
        let mut bytes = bytes.to_vec();
        for it in &section.relocations {
            // Arm's files keep addends in the fields.
            let field = &mut bytes[it.offset as usize..];
            match it.kind.field {
                Field::Arm(immediate) => _ = immediate.store(field, 0),
                Field::Rv(_) => {}
                _ => field[..4].fill(0),
            }
            let symbol = &object.symbols[it.symbol as usize];
            let name =
                if symbol.binding == brine_linker::Binding::Local { "" } else { &symbol.name };
            let target = place(symbol.value, it.addend);
            lines.push(format!("{}+{}: {:?} {name} {target}", section.name, it.offset, it.kind));
        }
        let align = if section.name == ".text" { 0 } else { section.align };
        lines.push(format!("{}: {:?} {align} {bytes:02x?}", section.name, section.kind));
    }
    for it in &object.symbols {
        let is_in_code = matches!(it.value, SymbolValue::Section { section, .. }
            if object.sections[section as usize].kind == SectionKind::Code);
        if !it.name.is_empty() && !it.name.starts_with('.') && (is_in_code || it.name != "$d") {
            let (value, about) =
                (place(it.value, 0), (it.binding, it.visibility, it.kind, it.size));
            lines.push(format!("{value}: {} {about:?}", it.name));
        }
    }
    lines.sort();
    lines
}

/// `text` must be accepted. `source_of` finds the text that a line of the description is about.
fn check(target: Target, text: &str, source_of: impl Fn(&str) -> String) {
    let ours =
        describe(&ours(target, text).unwrap_or_else(|| panic!("{target:?} declines {text}")));
    let Some(theirs) = llvms(target, text).as_ref().map(describe) else { return };
    let only = |side: &str, a: &[String], b: &[String]| {
        let lines = a.iter().filter(|line| b.binary_search(line).is_err());
        Vec::from_iter(lines.map(|line| format!("{}  {line}  ({side})", source_of(line))))
    };
    let mut differences = [only("ours", &ours, &theirs), only("LLVM's", &theirs, &ours)].concat();
    differences.sort();
    assert!(differences.is_empty(), "{target:?}:\n{:.6000}", differences.join("\n"));
}

/// Each line of `patterns` stands for all the statements that come of choosing one word from each
/// list `<a|b>`, or from the lists that `named` has under names such as `<R>`.
fn expand(pattern: &str, named: &[(&str, &str)]) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else { return vec![pattern.into()] };
    let (list, after) = rest.split_once('>').unwrap();
    let list = named.iter().find(|it| it.0 == list).map_or(list, |it| it.1);
    let tails = expand(after, named);
    let join = |word| tails.iter().map(move |tail| format!("{before}{word}{tail}"));
    list.split('|').flat_map(join).collect()
}

/// Some statements of each pattern must be accepted on the last target. Many are not valid.
fn check_statements(targets: &[Target], patterns: &str, named: &[(&str, &str)]) {
    for &target in targets {
        let mut accepted = Vec::new();
        for pattern in patterns.lines().map(str::trim).filter(|it| !it.is_empty()) {
            let (all, before) = (expand(pattern, named).into_iter(), accepted.len());
            accepted.extend(all.filter(|statement| ours(target, statement).is_some()));
            assert!(accepted.len() > before || Some(&target) != targets.last(), "{pattern}");
        }
        let sections = accepted.iter().enumerate().map(|(number, statement)| {
            format!(".section .text.{number},\"ax\"\n.option push\n{statement}\n.option pop\n")
        });
        let mut text = String::from_iter(sections);
        if THUMB.contains(&target) {
            text = text.replace(".option push", "").replace(".option pop", "");
        }
        check(target, &text, |line| {
            let number = line.trim_start_matches(".text.").split([':', '+']).next().unwrap();
            number.parse().map_or(String::new(), |number: usize| accepted[number].clone())
        });
    }
}

#[test]
fn thumb_instructions_are_llvms() {
    let named = [
        ("R", "r0|r7|r8|sp|LR|pc"),
        ("N", "0|1|7|8|31|32|124|255|256|508|1020|4095|0xf00000|0xffffff00|0xffffffff|-1"),
        ("ALU", "add|sub|adc|sbc|rsb|and|orr|eor|bic|lsl|lsr|asr|mov|mvn|cmp|tst"),
        ("SPECIAL", "IPSR|MSP|psp|PRIMASK|basepri|BASEPRI_MAX|FAULTMASK|CONTROL|msplim"),
        ("LIST", "r0|r1, r7|r7, r1|r0-r3|r4-r7, lr|r4, pc|r8|r1,r1|lr, pc|sp"),
    ];
    let patterns = "
        <nop|yield|wfe|wfi|sev|dsb|dmb|isb>< | sy| r0>
        <bkpt|udf|svc> <#|><N>
        <cpsid|cpsie> <i|f|x>
        mrs <R>, <SPECIAL>
        msr <SPECIAL>, <R>
        <bx|blx> <R>
        <ALU><|s> <R>, <R>
        <ALU><|s> <R>, #<N>
        <ALU><|s> <r0|r8|sp>, <R>, <R>
        <ALU><|s> <r0|r8|sp>, <r0|r7|r8|sp>, #<N>
        <ldr|str><|b|h|sb> <r1|r8|sp>, [<R>]
        <ldr|str><|b|h> <r1|r8>, [<r0|r8|sp>, #<N>]
        ldr <R>, =<N|65535|0x12345678|elsewhere|elsewhere+4>
        ldr <r1|r8>, =<N>
        ldr r0, =<1000001|far>; ldr r1, =<1000001|far|far+4>; <nop|.ltorg>; ldr r2, =far
        <push|pop> {<LIST>}
        <ldm|stm|ldmia|stmia> <R><!|>, {<LIST>}
        1: nop; b<|l|.n|.w|eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|xx> <1b|2f|far|.|r0>; nop; 2:
        b<|l|eq> 1f; .space <254|256|258|2046|2048|2050>; 1: nop
        1: nop; .space <250|252|2042|2044>; b<|l|eq> 1b
        1: nop; b<|l|eq> <2f|.+8|1b+2|2f+0>; nop; 2:
        <nop|nop; .byte 1|.inst.n 0x46c0>; <.balign 8|.p2align 2|.align 3|.thumb>; <nop|.word far>
    ";
    check_statements(&THUMB, patterns, &named);
}

#[test]
fn risc_v_instructions_are_llvms() {
    let named = [
        ("R", "zero|ra|sp|x8|a5|t6"),
        ("N", "0|1|4|16|31|32|124|128|252|255|496|1020|2047|2048|-1|-32|-33|-512|-2048"),
        (
            "WIDE",
            "0x800|0x1000|0x1f000|0xfffe0|0x12345|0x7ffff800|0x80000000|0xffffffff|-4098|6144",
        ),
    ];
    let patterns = "
        <|.option norvc;><nop|ecall|ebreak|wfi|fence|fence.i|fence.tso|ret|mret|sret|unimp>
        fence <r|rw|iorw|wr|o>, <w|io|x>
        <add|sub|sll|slt|sltu|xor|srl|sra|or|and|mul|mulh|mulhu|div|divu|rem|remu> <R>, <R>, <R>
        <addi|slti|sltiu|xori|ori|andi|slli|srli|srai> <zero|sp|a5|t6>, <zero|sp|a5>, <N>
        .option norvc; <slli|srai|addi> <R>, x0, <0|7|31>
        <mv|not|neg|seqz|snez|sltz|sgtz> <R>, <R>
        <li|lui|auipc> <R>, <N>
        <li|lui|auipc> <R>, <WIDE>
        <lb|lh|lw|lbu|lhu|sb|sh|sw|jalr> <zero|ra|a5>, <N>(<zero|sp|fp|t6>)
        <lw|sw|jalr> a0, <|%lo(far)|%lo(far+4)|%hi(far)|(2)|2*4 >(s1)
        <lui|auipc> a0, %<hi|lo>(<far|far-8|1>)
        addi a0, a0, %<hi|lo>(far)
        <jr|jalr> <R|0(a0)|4(a0)|%lo(far)(ra)>
        <jr|jalr|jalr ra,|jalr a0,> <R>
        <la|lla> <R>, <far|far+12|1f|4>; 1:
        1: nop; <j|jal|jal t0,|jal zero,|call|tail> <1b|2f|far|far+2|.|.+8|1b+2|2f+0|(2f)>; nop; 2:
        1: nop; b<eq|ne|lt|ge|ltu|geu|gt|le|gtu|leu> <zero|a0|t6>, <zero|a0|t6>, <1b|far>
        b<eq|ne|lt|ge|gt|le|ltu>z <R>, <1f|.+8|1f-0>; nop; 1:
        <j|beqz a0,|beq a0, a1,> 1f; .space <252|254|2044|2046|4090|4092>; 1: nop
        csr<r|w|s|c|wi|si|ci|rw> <a0|mstatus|0x342>, <a1|zero|mie|0|31|32>
        csr<rw|rs|rc|rwi|rsi|rci|w> <zero|a0>, <mtvec|0xfff|4096>, <x0|a1|5>
        csrr a0, <sstatus|sie|stvec|sscratch|sepc|scause|stval|sip|satp|mstatus|misa|medeleg|mideleg>
        csrr a0, <mie|mtvec|mscratch|mepc|mcause|mtval|mip|mcycle|minstret|mhartid>
        <nop|nop; .byte 1|.2byte 1|.option norvc; .short 1>; <.balign 8|.p2align 2|.align 4>; <nop|.word far>
        .word <1+2*3|-16 * 4|~0xf0 & 0xff|(1 + 2) * 3|7/2|0b101|010|5 ^ 1 + 2|1b|0x1ffffffff|(1|far - 4|2 + far>
    ";
    check_statements(&RISC_V, patterns, &named);
}

#[test]
fn whole_texts_are_llvms() {
    let shared = r#"
        .equ WORDS, 1 << 2 | 1 + 64 >> 3
        .section .vectors, "a", %progbits
        .balign 8
        .type table, %object
        table: .word entry, "handler", private + 2, .Lhidden, WORDS * 4
        .byte 1, -1; .balign 4; .2byte 7
        .size table, . - table
        .pushsection .data.counter
        .weak counter; .hidden counter; .weak absent; counter: .zero 4
        .popsection
    "#;
    let thumb = r#"
        .syntax unified
        .section .start, "ax"
        .global entry
        .type entry, %function
        .thumb_func
        .cfi_startproc
        entry: push {r4, lr} @ A comment.
        .cfi_def_cfa_offset 8
        .cfi_offset lr, -4
        ldr r0, =table; ldr r1, =private
        bl private; bl handler; bl entry; b handler
        .space 70
        .cfi_undefined r4
        pop {r4, pc}
        .cfi_endproc
        .size entry, . - entry
        .thumb_func
        private: .cfi_startproc
        .Lhidden: b private
        .cfi_endproc
        .globl handler
        handler: bx lr
        .type handler, %function
    "#;
    let risc_v = r#"
        .attribute arch, "rv32i"
        .section .init, "ax"
        .global entry
        entry: .cfi_startproc
        .cfi_undefined ra
        lui ra, %hi(private); jr %lo(private)(ra) # A comment.
        .cfi_def_cfa sp, 16
        .cfi_offset 8, -8
        la a0, table; call private; call handler; j entry
        private: .Lhidden: ret
        .cfi_endproc
        .section .text.trap
        .globl handler
        .type handler, @function
        handler: j private
        .set end, .
        .subsection 8191
        mret
    "#;
    for (targets, code) in [(THUMB, thumb), (RISC_V, risc_v)] {
        for frames in ["", ".cfi_sections .debug_frame"] {
            let text = [frames, shared, code].join("\n");
            targets.iter().for_each(|&target| check(target, &text, |_| String::new()));
        }
    }
}

#[test]
fn what_is_wrong_or_unknown_is_left_to_rustc() {
    let nested = format!(".word {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    let in_host = format!(".section \"{HOST_SECTION}\"; nop");
    let declined = [
        "a: a:",
        ".word 1b",
        ".word 1f",
        ".word .Lnowhere",
        ".word 1/0",
        ".word 1,",
        ".word later; .equ later, 1",
        ".equ a, 1; .equ a, 2",
        ".set a, b",
        ".macro nop; .endm",
        ".if 0; .endif",
        ".cfi_startproc",
        ".cfi_endproc",
        ".popsection",
        ".section .bss.a, \"aw\"",
        ".section .sbss, \"aw\"",
        ".section .text.a, \"a\"",
        ".section .a",
        ".section .a, \"a\"; nop",
        ".subsection 1; .text",
        ".balign 3",
        ".space 1 << 40",
        ".option relax",
        "é: nop",
        &nested,
        &in_host,
    ];
    for target in [THUMB[2], RISC_V[1]] {
        for text in declined {
            assert!(ours(target, text).is_none(), "{target:?} accepts {text:.100}");
        }
    }
    let functions = [
        "base: nop; .thumb_func; f: nop; .word f - base",
        "base: nop; f: ldr r0, =f - base; .type f, %function",
        ".set f, 0x1000; .type f, %function",
        ".type f, %function; .set f, .",
    ];
    functions.iter().for_each(|text| assert!(ours(THUMB[2], text).is_none(), "{text}"));
    assert!(ours((RISC_V[1].0, "riscv32", "+c,+zbs"), "li a0, 0x800").is_none());
}
