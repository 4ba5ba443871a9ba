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
fn global_assembly_makes_a_declaration_weak() {
    let main = r#"std::arch::global_asm!(".weak {}", sym absent);
        unsafe extern "C" { safe fn absent(); }
        fn main() {
            let address: usize;
            unsafe { std::arch::asm!("mov {}, [rip + {}@GOTPCREL]", out(reg) address, sym absent) };
            if address != 0 { absent() }
            println!("{address}");
        }"#;
    let project = Project::new(main);
    project.brine("run").succeeds().prints("0\n");
    project.brine("run --release").succeeds().prints("0\n");
}

#[test]
fn a_dependencys_constructor_runs_though_nothing_names_its_module() {
    let helper = r#"static mut ANSWER: u32 = 0;
        extern "C" fn start() { unsafe { ANSWER = 42 } }
        mod constructor {
            std::arch::global_asm!(
                ".pushsection .init_array, \"aw\"", ".p2align 3", ".quad {}", ".popsection", sym super::start);
        }
        #[inline(never)] pub fn answer() -> u32 { unsafe { ANSWER } }"#;
    Project::with_helper(MAIN, helper).brine("run --release").succeeds().prints("42\n");
}

#[test]
fn one_copy_of_a_comdat_group_is_kept() {
    let entry = r#"std::arch::global_asm!(".pushsection entries, \"awRG\", @progbits, entry, comdat",
        ".weak entry", "entry: .quad 0", ".popsection");"#;
    let main = r#"unsafe extern "C" { static __start_entries: u8; static __stop_entries: u8; }
        fn main() {
            helper::answer();
            println!("{}", &raw const __stop_entries as usize - &raw const __start_entries as usize);
        }"#;
    let helper = [entry, "#[inline(never)] pub fn answer() {}"].concat();
    Project::with_helper(&[entry, main].concat(), &helper).brine("run").succeeds().prints("8\n");
}

#[test]
fn a_comdat_group_is_shared_with_c_by_a_program_and_by_a_static_library() {
    const GROUP: &str = r#"".pushsection entries, \"awG\", @progbits, entry, comdat;\
        .globl entry; entry: .quad 7; .popsection""#;
    let rust = r#"unsafe extern "C" { static __start_entries: u64; static __stop_entries: u64; static entry: u64; }
        #[unsafe(no_mangle)] pub extern "C" fn report() {
            let (start, stop) = (&raw const __start_entries, &raw const __stop_entries);
            println!("{} {}", stop as usize - start as usize, &raw const entry as usize - start as usize);
        }"#;
    let rust = format!("std::arch::global_asm!({GROUP});\n{rust}");
    let project = Project::new(&format!("{rust} fn main() {{ report() }}"));
    project.append("Cargo.toml", "[lib]\nname = 'part'\ncrate-type = ['staticlib']\n");
    project.write("src/lib.rs", &rust);
    project.write("group.c", &format!("__asm__({GROUP});"));
    project.write("host.c", "void report(void); int main(void) { report(); }");
    project.command("cc", "-c group.c").succeeds();

    project.brine("rustc --bin app -- -Clink-arg=group.o").succeeds();
    program(project.built("debug/app")).succeeds().prints("8 0\n");
    project.brine("build --lib").succeeds();
    for first in ["group.o host.c", "host.c"] {
        let mut cc = project.command("cc", &format!("-o host {first}"));
        cc.arg(project.built("debug/libpart.a"))
            .args((first == "host.c").then_some("group.o"))
            .succeeds();
        program(project.path("host")).succeeds().prints("8 0\n");
    }
}

#[test]
fn code_may_be_writable() {
    let main = r#"std::arch::global_asm!(".pushsection patched, \"awx\"",
            ".globl answer", "answer: mov eax, 1", "ret", ".popsection");
        unsafe extern "C" { fn answer() -> u32; }
        fn main() { unsafe { (answer as *mut u8).add(1).write_volatile(42); println!("{}", answer()) } }"#;
    Project::new(main).brine("run").succeeds().prints("42\n");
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

    // One more run serves the text of all modules, and one their `asm!`. Then the cache does.
    let module = |n| {
        format!(
            r#"mod m{n} {{ std::arch::global_asm!("own: ret");
                pub fn f() {{ unsafe {{ std::arch::asm!("call own") }} }} }}"#
        )
    };
    let modules: String = (0..5).map(module).collect();
    for comment in ["", "// changed"] {
        let main = format!(
            "{modules} fn main() {{ m0::f(); m1::f(); m2::f(); m3::f(); m4::f(); }} {comment}"
        );
        project.write("src/main.rs", &main);
        project.brine("run").env_remove("RUSTC").succeeds();
        assert_eq!(assembler_runs(), 3);
    }
}

/// Cargo compiles a package outside the workspace in that package's folder.
#[test]
fn a_dependency_includes_files_from_its_own_folder() {
    let project = Project::new(MAIN);
    project.append("Cargo.toml", "[dependencies]\nhelper.path = '../helper'\n");
    project.write("../helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n");
    project.write("../helper/macros.s", ".macro add_two reg\r\nadd \\reg, 2\r\n.endm\r\n");
    project.write("../helper/text/forty.s", "mov eax, 40\n");
    let helper = r#"std::arch::global_asm!(".include \"macros.s\"");
        pub fn answer() -> u32 {
            let answer;
            unsafe { std::arch::asm!(".include \"text/forty.s\"", "add_two eax", out("eax") answer) };
            answer
        }"#;
    project.write("../helper/src/lib.rs", helper);
    project.brine("run").succeeds().prints("42\n");
}

#[test]
fn asm_sees_the_definitions_that_are_in_force_in_its_own_crate() {
    let helper = r#"use std::arch::*;
        global_asm!(".macro inc r", "add \\r, 8", ".endm", ".set answer, 8", ".set SIZE, 1");
        #[inline(never)]
        pub fn step(mut x: u64) -> u64 { unsafe { asm!("inc {}", inout(reg) x) }; x }"#;
    let main = r##"use std::arch::*;
        global_asm!(
            ".set SIZE, 2",
            ".macro neg r; not \\r; .endm", ".purgem neg",
            "// .macro starts a macro", "# so; .macro does", "/*\n.macro bump r\n.endm\n*/",
            ".if 0", ".macro dec r; .endm", ".macro bump r; .endm",
            ".else", ".macro bump r; add \\r, SIZE; .endm", ".endif",
        );
        #[allow(non_upper_case_globals)] #[unsafe(no_mangle)] #[used] static answer: u64 = 42;
        macro_rules! on_five {
            ($text:literal) => {{ let mut x = 5i64; unsafe { asm!($text, inout(reg) x) }; x }};
        }
        fn main() {
            let own = [on_five!("neg {}"), on_five!("dec {}"), on_five!("bump {}")];
            let foreign = [on_five!("inc {}"), on_five!("mov {}, qword ptr [rip + answer]")];
            println!("{own:?} {foreign:?} {}", helper::step(5));
        }"##;
    let project = Project::with_helper(main, helper);
    for command in ["run", "run --release"] {
        project.brine(command).succeeds().prints("[-5, 4, 7] [6, 42] 13\n");
    }
}

#[test]
fn asm_sees_its_own_constants_however_it_names_them() {
    let helper = r#"use std::arch::*;
        global_asm!(".set stride, 8");
        #[inline(never)]
        pub fn step(mut x: u64) -> u64 { unsafe { asm!("add {}, stride", inout(reg) x) }; x }"#;
    let main = r#"use std::arch::*;
        global_asm!(
            ".set LIMIT, 9", ".set STEP, 1", ".set ROW0, 20", ".set ROW1, 30", ".set HAS_b, 1",
            r".macro probe r, n; .ifdef HAS_\n; inc \r; .endif; .endm",
        );
        #[allow(non_upper_case_globals)] #[unsafe(no_mangle)] #[used] static stride: u64 = 42;
        macro_rules! on_five {
            ($text:literal) => {{ let mut x = 5i64; unsafe { asm!($text, inout(reg) x) }; x }};
        }
        fn main() {
            let values = [
                on_five!(".ifndef LIMIT; .set LIMIT, 3; .endif; mov {}, LIMIT"),
                on_five!("add {0}, STEP; .set STEP, 100; add {0}, STEP"),
                on_five!("probe {}, b"),
                on_five!(".irp i, 0, 1\nadd {}, ROW\\i\n.endr"),
                on_five!("mov {}, qword ptr [rip + stride]"),
            ];
            println!("{values:?} {}", helper::step(5));
        }"#;
    let project = Project::with_helper(main, helper);
    for command in ["run", "run --release"] {
        project.brine(command).succeeds().prints("[9, 106, 6, 55, 42] 13\n");
    }
}

/// Runs a text on the number five.
const ON_FIVE: &str = r#"#![allow(warnings, named_asm_labels)] use std::arch::*;
    macro_rules! on_five { ($text:literal $($rest:tt)*) => {{
        let mut x = 5i64; unsafe { std::arch::asm!($text $($rest)*, inout("rax") x, clobber_abi("C")) }; x
    }} }"#;

#[test]
fn what_one_crates_assembly_defines_stays_in_that_crate() {
    let helper = r#"global_asm!(".set FAST, 1", ".set getpgrp, 111", "getppid: mov rax, -7; ret");
        #[unsafe(no_mangle)] pub extern "C" fn twin() -> u64 { 1 }
        #[inline(never)] pub fn values() -> [i64; 4] {[
            on_five!(".ifndef N; .set N, 2; .endif; mov rax, N"),
            on_five!("inc rax"),
            on_five!(".macro dec r; sub \\r, 8; .endm; dec rax"),
            on_five!("jmp done; ud2; done: add rax, 2"),
        ]}
        #[inline(never)] pub fn same() -> i64 { on_five!(".ifdef FAST; inc rax; .endif") }"#;
    let main = r#"global_asm!("twin: mov eax, 2; ret");
        #[unsafe(no_mangle)] #[used] static done: u8 = 77;
        fn main() {
            let values = [
                on_five!(".ifndef N; .set N, 3; .endif; mov rax, N"),
                on_five!(".ifdef FAST; inc rax; .endif"),
                on_five!(".macro inc r; add \\r, 8; .endm; inc rax"),
                on_five!("dec rax"),
                on_five!("movzx eax, byte ptr [rip + done]"),
                on_five!("call twin"),
                on_five!("call getppid; shr eax, 31"),
                on_five!("call getpgrp; shr eax, 31"),
            ];
            println!("{values:?} {:?} {}", helper::values(), helper::same());
        }"#;
    let project = Project::with_helper(&[ON_FIVE, main].concat(), &[ON_FIVE, helper].concat());
    for command in ["run", "run --release"] {
        project.brine(command).succeeds().prints("[3, 5, 13, 4, 77, 2, 0, 0] [2, 6, -3, 7] 6\n");
    }
    // The same `asm!` after another `global_asm!` is not found in the cache.
    project
        .write("helper/src/lib.rs", &[ON_FIVE, &helper.replace("set FAST", "set SLOW")].concat());
    project.brine("run").succeeds().prints("[3, 5, 13, 4, 77, 2, 0, 0] [2, 6, -3, 7] 5\n");
}

/// What is expected is what cargo prints, whose release build joins these modules.
#[test]
fn a_crates_modules_are_joined_as_cargo_would() {
    let main = r#"mod a {
            std::arch::global_asm!(".set FAST, 1", "own: mov eax, 1; ret");
            #[inline] pub fn fast() -> i64 { on_five!(".ifdef FAST; inc rax; .endif") }
            #[inline(never)] pub fn own() -> i64 { on_five!("call own") }
        }
        mod b { SIBLING }
        fn main() { println!("{} {} {}", a::fast(), a::own(), b::value()); }"#;
    let project = Project::new(HELLO);
    let run = |sibling: &str, command, printed| {
        project.write("src/main.rs", &[ON_FIVE, &main.replace("SIBLING", sibling)].concat());
        project.brine(command).succeeds().prints(printed);
    };
    let tests =
        r#"#[inline(never)] pub fn value() -> i64 { on_five!(".ifdef FAST; inc rax; .endif") }"#;
    run(tests, "run", "6 1 5\n");
    run(tests, "run --release", "6 1 6\n");
    // Cargo accepts each of these in only one profile, or only in a crate of a certain size.
    run(r#"pub fn value() -> i64 { on_five!("call own") }"#, "run", "6 1 1\n");
    let clashes = r#"std::arch::global_asm!("own: mov eax, 2; ret");
        #[inline(never)] pub fn value() -> i64 { on_five!("call own") }"#;
    run(clashes, "run --release", "5 1 2\n");
}

#[test]
fn modules_that_use_one_name_are_not_joined() {
    let project = Project::new(HELLO);
    let write = |module: &str| {
        let [a, b] = ["1", "2"].map(|value| module.replace('@', value));
        let main = r#"fn main() { println!("{} {}", a::value(), b::value()); }"#;
        project.write("src/main.rs", &format!("{ON_FIVE} mod a {{ {a} }} mod b {{ {b} }} {main}"));
    };
    for text in [".set .Lsize, @", ".Lsize = @"] {
        write(&format!(
            r#"std::arch::global_asm!({text:?});
            #[inline(never)] pub fn value() -> i64 {{ on_five!("mov rax, .Lsize") }}"#
        ));
        project.brine("run --release").succeeds().prints("1 2\n");
    }
    for (global, inline) in [
        (".set N, 1", ".set N, 2; mov eax, N"),
        (".set N, 1; .macro neg r; .endm", "mov rax, -2; neg rax"),
    ] {
        let main = format!(
            r#"mod b {{ #[inline(never)] pub fn value() -> i64 {{ on_five!({inline:?}) }} }}
            mod a {{
                std::arch::global_asm!({global:?});
                #[inline(never)] pub fn value() -> i64 {{ on_five!("mov eax, N") }}
            }}
            fn main() {{ println!("{{}} {{}}", a::value(), b::value()); }}"#
        );
        project.write("src/main.rs", &[ON_FIVE, &main].concat());
        project.brine("run --release").succeeds().prints("1 2\n");
    }
    let main = r#"mod a { std::arch::global_asm!("step: mov eax, 1; ret"); }
        mod b {
            #[unsafe(no_mangle)] extern "C" fn step() -> i64 { 2 }
            #[inline(never)] pub fn value() -> i64 { on_five!("call {}", sym step) }
        }
        fn main() { println!("{}", b::value()); }"#;
    project.write("src/main.rs", &[ON_FIVE, main].concat());
    project.brine("run --release").succeeds().prints("2\n");
    write(
        r#"unsafe extern "C" { static cell: u8; }
        #[inline(never)] pub fn value() -> u8 {
            on_five!(".pushsection .rodata; cell: .byte @; .popsection");
            unsafe { cell }
        }"#,
    );
    project.brine("build --release").fails().says("Rust declares `cell`");
}

#[test]
fn what_asm_cannot_do_is_refused_by_name() {
    let operands = "inout(zmm_reg) black_box(1f32) => _, ".repeat(17);
    let template: String = (0..17).map(|number| format!("/* {{{number}}} */ nop;")).collect();
    let cases = [
        (r#"asm!(".cfi_signal_frame")"#.to_owned(), "`.cfi_signal_frame` and the like in `asm!`"),
        (r#"asm!(".ifdef {}", ".endif", sym main)"#.into(), "`.ifdef` in an `asm!`"),
        (r#"asm!(".set getpid, getppid"); getpid()"#.into(), "give `getpid` another meaning"),
        (r#"asm!("getpid: nop"); getpid()"#.into(), "Rust declares `getpid`"),
        (
            r#"asm!(".macro lost; .cfi_undefined rbx; .endm"); asm!("lost", options(nostack))"#
                .into(),
            "remove `options(nostack)`",
        ),
        (r#"asm!(".data", ".text", "nop")"#.into(), "ends in another section"),
        (r#"asm!(".cfi_endproc", "nop", ".cfi_startproc")"#.into(), "`.cfi_endproc`"),
        (format!("asm!({template:?}, {operands})"), "more than sixteen vector operands"),
    ];
    let helper = "pub fn answer() {}";
    let project = Project::with_helper(MAIN, helper);
    for (statement, complaint) in cases {
        let main = format!(
            r#"#![allow(warnings, named_asm_labels)] use std::{{arch::*, hint::black_box}};
            unsafe extern "C" {{ fn getpid(); }}
            #[target_feature(enable = "avx512f")] unsafe fn wrong() {{ {statement} }}
            fn main() {{ helper::answer(); black_box(wrong as unsafe fn()); }}"#
        );
        project.write("src/main.rs", &main);
        project.brine("build").fails().says("`app::wrong`").says(complaint);
    }
}

/// No Linux target has `strict-align`, but an image for a bare one can still ask QEMU's Linux.
#[test]
fn a_volatile_read_of_a_packed_float_happens_under_strict_alignment() {
    if !has_target("aarch64-unknown-none") || !has_tool("qemu-aarch64") {
        return;
    }
    let project = Project::new(
        r#"#![no_std] #![no_main]
        #[repr(C, packed)] struct Packed(f64);
        fn system(number: usize, a: [usize; 6]) -> usize {
            let result;
            unsafe { core::arch::asm!("svc 0", in("x8") number, inout("x0") a[0] => result,
                in("x1") a[1], in("x2") a[2], in("x3") a[3], in("x4") a[4], in("x5") a[5]) };
            result
        }
        #[unsafe(no_mangle)] extern "C" fn _start() {
            let (mmap, mincore, exit, mut is_resident) = (222, 232, 93, 0u8);
            let page = system(mmap, [0, 4096, 3, 0x22, usize::MAX, 0]);
            unsafe { (page as *const Packed).read_volatile() };
            system(mincore, [page, 4096, &raw mut is_resident as usize, 0, 0, 0]);
            system(exit, [40 + usize::from(is_resident & 1), 0, 0, 0, 0, 0]);
        }
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }"#,
    );
    project.brine("build --release --target aarch64-unknown-none").succeeds();
    let image = project.path("target/brine/aarch64-unknown-none/release/app");
    program("qemu-aarch64").arg(image).exits_with(41);
}

/// Coverage data refer to their counters by 64-bit distances.
#[test]
fn distances_of_64_bits_are_relocated_on_aarch64() {
    if has_aarch64_linux() {
        let project = Project::new(HELLO);
        let mut run = project.brine(&format!("run --target {AARCH64_LINUX}"));
        run.env("RUSTFLAGS", "-Cinstrument-coverage -Zno-profiler-runtime");
        run.env("RUSTC_BOOTSTRAP", "1").succeeds().prints("hello\n");
    }
}
