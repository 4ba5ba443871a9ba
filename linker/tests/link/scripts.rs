//! Linker scripts. Each `tests/scripts/*.ld` must place everything where lld does.

use crate::sandbox::{Sandbox, has_tool};
use brine_linker::{Dialect, OutputFormat, convert};
use std::fs;
use std::path::Path;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts");
const INPUTS: &str = "-L % %/program.o %/lib.a --gc-sections --no-relax";

/// Holds a copy of the folder, and the objects that its scripts link.
pub fn prepared() -> Option<Sandbox> {
    if !(has_tool("llvm-mc-22") && has_tool("ld.lld-22")) {
        return None;
    }
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(FOLDER).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), sandbox.path("").join(entry.file_name())).unwrap();
    }
    ["program", "member"].into_iter().for_each(|name| sandbox.assemble_aarch64(name));
    sandbox.run("llvm-ar-22 rc lib.a member.o");
    Some(sandbox)
}

pub fn names() -> Vec<String> {
    let names =
        fs::read_dir(FOLDER).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> =
        names.filter(|name| Path::new(name).extension() == Some("ld".as_ref())).collect();
    names.sort();
    names
}

fn symbol_values(sandbox: &Sandbox, image: &str) -> Vec<String> {
    let listing = sandbox.run(&format!("llvm-nm-22 --defined-only --format=posix {image}"));
    let name_and_value = |line: &str| line.split(' ').step_by(2).collect::<Vec<_>>().join(" ");
    listing.lines().map(name_and_value).collect()
}

#[test]
fn symbols_sizes_bytes_and_memory_usage_agree_with_lld() {
    let Some(sandbox) = prepared() else { return };
    for script in names() {
        let line = format!("{INPUTS} -T {script} --print-memory-usage");
        let usage = sandbox.run(&format!("ld.lld-22 {line} -o theirs"));
        let reports = sandbox.ld(&format!("{line} -o %/ours")).unwrap_or_else(|e| panic!("{e}"));
        sandbox.readelf("--all --lint ours");
        assert_eq!(symbol_values(&sandbox, "ours"), symbol_values(&sandbox, "theirs"), "{script}");
        let sizes = |image| sandbox.run(&format!("llvm-size-22 {image}")).replace(image, "");
        assert_eq!(sizes("ours"), sizes("theirs"), "{script}");
        // lld repeats a region for each of its aliases.
        let usage = usage.split_inclusive('\n').take(3).collect::<String>();
        assert_eq!(reports.shown, usage, "{script}");

        sandbox.run("llvm-objcopy-22 -O binary theirs theirs.bin");
        sandbox.ld(&format!("{line} --oformat=binary -o %/ours.bin")).unwrap();
        assert!(sandbox.read("ours.bin") == sandbox.read("theirs.bin"), "{script}");
    }
}

#[test]
fn intel_hex_holds_the_same_bytes() {
    let Some(sandbox) = prepared() else { return };
    // The data crosses into another 64 KiB.
    let script =
        "ENTRY(start) handler = start; SECTIONS { .all 0x800ff80 : { *(.text.* .rodata.*) } }";
    sandbox.write("test.ld", script);
    sandbox.ld(&format!("{INPUTS} -T test.ld -o %/elf")).unwrap();
    sandbox.ld(&format!("{INPUTS} -T test.ld --oformat ihex -o %/hex")).unwrap();
    sandbox.run("objcopy -I ihex -O binary hex binary");
    assert!(sandbox.read("binary") == convert(sandbox.read("elf"), OutputFormat::Binary).unwrap());
    let header = sandbox.run("objdump -fh hex");
    assert!(
        header.contains("start address 0x0800ff84") && header.contains(" 0800ff80 "),
        "{header}"
    );
}

#[test]
fn the_map_lists_sections_inputs_and_symbols() {
    let Some(sandbox) = prepared() else { return };
    let map = sandbox.ld(&format!("{INPUTS} -T flash_and_ram.ld -M -o %/out")).unwrap().shown;
    let rows: Vec<_> =
        map.lines().map(|l| l.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let data = rows.iter().position(|row| row.ends_with(" .data")).unwrap();
    let input =
        format!("8101000 80001b8 10 8 {}:(.data.variable)", sandbox.path("program.o").display());
    let expected = [
        "8101000 80001b8 10 8 .data",
        "8101000 80001b8 0 1 data_start",
        &input,
        "8101000 80001b8 10 1 variable",
    ];
    assert_eq!(rows[data..][..4], expected, "{map}");
    assert!(!map.contains("unused"), "{map}");
}

#[test]
fn errors_give_the_file_the_line_and_the_cause() {
    let Some(sandbox) = prepared() else { return };
    const REST: &str = ".rest : { *(.rodata.* .log.* .data.* .noinit .bss.* COMMON) }";
    sandbox.write("broken.x", "\n\nMEMORY { A : ORIGIN = 12Q, LENGTH = 1 }");
    for (script, expected) in [
        ("SECTIONS {\n.text { }\n}", "test.ld:2: expected `:`"),
        ("a = 1\nb = 2;", "test.ld:1: expected `;`"),
        ("/* open\n", "test.ld:1: expected a command of a linker script, found a comment"),
        ("\nsections { }", "test.ld:2: brine's linker does not know `sections` here"),
        ("INCLUDE broken.x", "broken.x:3: `12Q` is not a number"),
        ("\nINCLUDE absent.x", "test.ld:2: cannot find the script absent.x"),
        ("INCLUDE test.ld", "test.ld:1: test.ld includes itself"),
        ("\na = b + 1;", "test.ld:2: the symbol `b` is not defined"),
        ("a = 1 / (start - start);", "test.ld:1: division by zero"),
        ("a = b + 1;\nb = a + 1;", "test.ld:1: the value of `a` never settles"),
        ("a = ADDR(.absent);", "test.ld:1: there is no section `.absent`"),
        ("\nASSERT(start == 1, \"too far\")", "test.ld:2: assertion failed: too far"),
        ("SECTIONS {\n.a : { *(.text.*) } > ROM }", "test.ld:2: there is no memory region `ROM`"),
        ("SECTIONS { .a : { *(.text.*) } } INSERT AFTER .b", "there is no section `.b` to insert"),
        (
            "SECTIONS { .a : {\nkeep(*(.text.*)) } }",
            "test.ld:2: brine's linker does not know `keep`",
        ),
        ("SECTIONS { .a : { CLASS(c) } }", "test.ld:1: there is no class `c`"),
        ("SECTIONS { CLASS(c) { *(.noinit) } }", "no section takes `.noinit` of the class `c`"),
        ("SECTIONS { .a : { *(.text.*) } =0x112233445 }", "test.ld:1: the fill has more than four"),
        ("NOCROSSREFS(.data .rodata)", "`constant`, but `.data` must not refer to `.rodata`"),
        ("SECTIONS { .a : { *(.text.*) } :b }", "test.ld:1: there is no segment `b`"),
        ("SECTIONS { .a : ALIGN(12) { *(.text.*) } }", "test.ld:1: 12 is no alignment"),
        ("SECTIONS { .a 64 : { *(.text.*)\n. = 8; } }", "test.ld:2: `.` would move back"),
        ("SECTIONS { .a -64 : { *(.text.*) } }", "test.ld:1: the section `.a` runs past the last"),
        ("SECTIONS { /DISCARD/ : { *(.text.apple) } }", "`apple`, whose section was discarded"),
        (
            "SECTIONS { .a 0 : { *(.text.*) }\n.b 8 : { *(.rodata.*) } }",
            "test.ld:2: the section `.b` at 0x8 overlaps `.a`",
        ),
        ("SECTIONS { .a 0 : { *(.text.*) } . = 1 << 40; REST }", "does not fit in the field"),
        (
            "MEMORY { A : o = 0, l = 1M }\nSECTIONS { REST }",
            "test.ld:2: the section `.rest` has no memory region",
        ),
        (
            "MEMORY { A (rwx) : o = 4K, l = 1M }\nSECTIONS { .a 0 : { *(.text.*) } > A }",
            "test.ld:2: the section `.a` starts at 0x0, outside the region `A`",
        ),
        (
            "MEMORY {\nA (x) : o = 0, l = 1M\nB (w) : o = 1M, l = 1K }\nSECTIONS { .a : { *(.text.*) } REST > B }",
            "test.ld:3: the region `B` overflows by 344 bytes: it has 1024 and needs 1368\n  \
             its sections:\n        1368  .rest\n  its largest symbols:\n        1000  zeros\n         309  constant\n",
        ),
        (
            "OUTPUT_FORMAT(binary) SECTIONS { .a 0 : { *(.text.*) } . = 1 << 30; REST }",
            "1023 MiB of padding before `.rest`",
        ),
    ] {
        sandbox.write("test.ld", script.replace("REST", REST));
        let line = format!("{INPUTS} -e start --defsym=handler=start -T test.ld -o %/out");
        let error = sandbox.ld(&line).err().unwrap_or_else(|| panic!("{script}")).to_string();
        assert!(error.contains(expected), "{script}\n{error}");
    }
}

#[test]
fn a_script_saved_on_windows_means_the_same() {
    let Some(sandbox) = prepared() else { return };
    let line = format!("{INPUTS} -T flash_and_ram.ld");
    sandbox.ld(&format!("{line} -o %/clean")).unwrap();
    for name in ["flash_and_ram.ld", "memory.x"] {
        let text = String::from_utf8(sandbox.read(name)).unwrap();
        sandbox.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n").replace("  ", "\t")));
    }
    sandbox.ld(&format!("{line} -o %/saved")).unwrap();
    assert!(sandbox.read("clean") == sandbox.read("saved"));
}

#[test]
fn a_script_can_lay_out_a_linux_program() {
    let sandbox = Sandbox::new();
    let source = r#"
        #include <stdio.h>
        extern const int first[], last[];
        __attribute__((used, section(".list.b"))) static const int b = 2;
        __attribute__((used, section(".list.a"))) static const int a = 1;
        static __thread int local = 5, zero;
        static int ran;
        __attribute__((constructor)) static void early() { ran = 1; }
        int main() { printf("%d %d %d %d", (int)(last - first), *first, local + zero, ran); }"#;
    sandbox.compile("main.c", "-fPIE", source);
    sandbox.write(
        "test.ld",
        "SECTIONS {
            . = 0x400000 + SIZEOF_HEADERS;
            .rodata : { *(.rodata*) . = ALIGN(4); first = .; KEEP(*(SORT(.list.*))) last = .; }
            .text ALIGN(4K) : { *(.text*) *(.plt) }
            .data ALIGN(4K) : { *(.data*) *(.got) KEEP(*(.init_array*)) }
            .bss : { *(.bss*) }
        }",
    );
    for kind in ["-pie", "-no-pie", "-static"] {
        assert_eq!(
            sandbox.link_and_run(&format!("%/main.o -T %/test.ld {kind}")),
            "2 1 5 1",
            "{kind}"
        );
    }
}

#[test]
fn comments_hold_any_bytes_and_commands_span_files() {
    let Some(sandbox) = prepared() else { return };
    sandbox.write("start.x", b"/* \xa9 M\xfcller \0 */ ENTRY(start) # \xff\xfe\nhandler = 0x100 +");
    sandbox.write("open.x", ".all : { INCLUDE inputs.x");
    sandbox.write("inputs.x", "*(.text.*");
    sandbox.write(
        "test.ld",
        b"INCLUDE start.x 0x20; ASSERT(1, \"\xe9\") SECTIONS { INCLUDE open.x .rodata.*) } }",
    );
    sandbox.ld(&format!("{INPUTS} %/test.ld -o %/out")).unwrap();
    assert!(symbol_values(&sandbox, "out").contains(&"handler 120".into()));
    assert!(!sandbox.readelf("-S out").contains(".rodata"));

    sandbox.write("test.ld", b"\n\xe9 = 1;");
    let error = sandbox.ld(&format!("{INPUTS} -T test.ld")).err().unwrap().to_string();
    assert!(error.contains("test.ld:2:") && error.contains("save the file as UTF-8"), "{error}");
}

const TABLE: &str = r#"
    #include <stdio.h>
    extern int first[], last[];
    extern char stack[];
    __attribute__((used, section(".list.b"))) static int b = 2;
    __attribute__((used, section(".list.a"))) static int a = 1;
    static __thread int local = 5;
    int main() { *stack = ++*first; printf("%d %d %d", (int)(last - first), *stack, local); }"#;

#[test]
fn sections_are_inserted_into_the_standard_layout() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "-fPIE", TABLE);
    let list = ".list : { first = .; KEEP(*(SORT(.list .list.*))) last = .; }";
    let stack = ".stack : { stack = .; . += 64; }";
    let places = ["AFTER .rodata", "BEFORE .text", "AFTER .got", "BEFORE .data", "AFTER .bss"];
    for (place, kind) in places.into_iter().zip(["-pie", "-static", "-no-pie"].iter().cycle()) {
        sandbox.write(
            "test.ld",
            format!("SECTIONS {{ {list} .none : {{ }} {stack} }} INSERT {place};"),
        );
        assert_eq!(sandbox.link_and_run(&format!("%/main.o -T %/test.ld {kind}")), "2 2 5");
        let headers = sandbox.readelf("-S -l a.out");
        let names: Vec<_> = (headers.lines().filter_map(|line| line.split_once("] ")))
            .filter_map(|(_, rest)| rest.split(' ').next())
            .collect();
        let expected = match place.split_once(' ').unwrap() {
            ("AFTER", anchor) => [anchor, ".list", ".stack"],
            (_, anchor) => [".list", ".stack", anchor],
        };
        assert!(names.windows(3).any(|it| it == expected), "{place}: {names:?}");
        assert!(headers.contains("GNU_RELRO"), "{place}");
    }

    // The program has no `.tbss`, and this `.` is not inserted.
    sandbox.write("test.ld", format!("SECTIONS {{ {list}\nstack = .; }} INSERT AFTER .tbss;"));
    let reports = crate::host::link(&sandbox.words("%/main.o -T %/test.ld -o %/out"), Dialect::Cc);
    assert!(reports.unwrap().warnings.contains("test.ld:2: `INSERT` moves only sections"));
    let error = sandbox.link_error("%/main.o -T %/test.ld -Wl,--fatal-warnings -o %/out");
    assert!(error.contains("`INSERT` moves only sections"), "{error}");
}

#[test]
fn gnu_lds_own_script_lays_out_a_protected_program() {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "main.c",
        "-fPIE",
        "#include <stdio.h>\n__thread int n = 4; int main() { printf(\"%d\", n); }",
    );
    for kind in ["-pie", "-no-pie"] {
        let text = sandbox.run(&format!("ld --verbose {kind} -z now"));
        sandbox.write("test.ld", text.split(&"=".repeat(50)).nth(1).unwrap());
        assert_eq!(sandbox.link_and_run(&format!("%/main.o -T %/test.ld -z now {kind}")), "4");
        assert!(sandbox.readelf("-l a.out").contains("GNU_RELRO"));
    }
}

#[test]
fn a_script_can_hold_versions() {
    let sandbox = Sandbox::new();
    sandbox.compile("lib.c", "-fPIC", "void shown() {} void hidden() {}");
    sandbox.write("test.ld", b"VERSION { /* \xe9 } */ V1 { global: shown; local: *; }; } x = 1;");
    sandbox.link("-shared %/lib.o %/test.ld -o %/lib.so");
    let symbols = sandbox.readelf("--dyn-syms lib.so");
    assert!(symbols.contains("shown@@V1") && !symbols.contains("hidden"), "{symbols}");
}

#[test]
fn a_symbol_is_provided_for_a_shared_library() {
    let sandbox = Sandbox::new();
    sandbox.compile("lib.c", "-fPIC", "int hook(void); int call(void) { return hook(); }");
    sandbox.link("-shared %/lib.o -o %/lib.so");
    let source = r#"
        #include <stdio.h>
        int call(void), usual(void);
        int usual(void) { return 7; }
        int main() { printf("%d", call()); }"#;
    sandbox.compile("main.c", "", source);
    sandbox.write("test.ld", "PROVIDE(hook = usual);");
    assert_eq!(sandbox.link_and_run("%/main.o %/lib.so %/test.ld"), "7");
}
