//! What single options do, with lld as the judge.

use crate::host;
use crate::sandbox::{Sandbox, has_tool};
use brine_linker::Dialect;

const PROGRAM: &str = r#"
    #include <stdio.h>
    static int one(void) { return 1; }
    int two(void) { return 2; }
    int three(void) { return 3; }
    int unused(void) { return 4; }
    int (*table[150])(void) = { one, two, three, [70] = two, [149] = one };
    struct __attribute__((packed)) { char c; int (*f)(void); } odd = { 1, three };
    const char *text = "sum";
    int main() { printf("%s %d", text, table[0]() + table[70]() + table[149]() + odd.f()); }"#;

/// Holds `main.o`, and an `ld.lld` for `cc -B`.
fn prepared() -> Option<Sandbox> {
    if !has_tool("ld.lld-22") {
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "-g -O1 -fPIC -ffunction-sections -fdata-sections", PROGRAM);
    let mut folders = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    folders.retain(|folder| folder.join("ld.lld-22").exists());
    std::os::unix::fs::symlink(folders[0].join("ld.lld-22"), sandbox.path("ld.lld")).unwrap();
    Some(sandbox)
}

/// Links `ours` and `theirs`, and returns what each linker has shown.
fn link_both(sandbox: &Sandbox, options: &str) -> [String; 2] {
    let theirs = sandbox.run(&format!("cc -B % -fuse-ld=lld %/main.o {options} -o theirs"));
    let line = sandbox.words(&format!("%/main.o {options} -o %/ours"));
    let ours = host::link(&line, Dialect::Cc).unwrap_or_else(|error| panic!("{options}: {error}"));
    sandbox.readelf("--all --lint ours");
    if !options.contains("-shared") {
        assert_eq!(sandbox.run("%/ours"), "sum 7", "{options}");
    }
    [ours.shown, theirs]
}

/// What `view` makes of brine's image, which must be what it makes of lld's.
fn agreed<T: PartialEq + std::fmt::Debug>(options: &str, view: impl Fn(&str) -> T) -> T {
    let ours = view("ours");
    assert_eq!(ours, view("theirs"), "{options}");
    ours
}

fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect()).collect()
}

fn hexadecimal(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap()
}

/// The program's own symbols by address, each with its letter in `nm`.
fn own_symbols(sandbox: &Sandbox, image: &str) -> Vec<(u64, String)> {
    let is_own = |name| ["one", "two", "three", "main", "table", "odd", "text"].contains(&name);
    let listing = sandbox.run(&format!("nm -n --defined-only {image}"));
    let own = rows(&listing).into_iter().filter(|row| is_own(row[2]));
    own.map(|row| (hexadecimal(row[0]), format!("{} {}", row[1], row[2]))).collect()
}

/// An address as a symbol and an offset, which mean the same in both images.
fn name_of(symbols: &[(u64, String)], address: u64) -> Option<String> {
    let (start, name) = symbols.iter().rfind(|symbol| symbol.0 <= address)?;
    let size = match name.as_str() {
        "D table" => 1200,
        "T main" => 64,
        _ => 2,
    };
    (address - start < size).then(|| format!("{name}+{}", address - start))
}

#[test]
fn emitted_relocations() {
    let Some(sandbox) = prepared() else { return };
    for options in ["-Wl,-q,--gc-sections", "-Wl,--emit-relocs -no-pie"] {
        link_both(&sandbox, options);
        let found = agreed(options, |image| {
            let (symbols, text) =
                (own_symbols(&sandbox, image), sandbox.readelf(&format!("-r {image}")));
            let tables = text.split("Relocation section '.rela");
            let tables = tables.filter(|it| it.starts_with(".text'") || it.starts_with(".data'"));
            let mut found: Vec<_> = (tables.flat_map(rows))
                .filter(|row| row.len() == 7 && row[2].starts_with("R_"))
                .filter_map(|row| {
                    let target = hexadecimal(row[3]) + hexadecimal(row[6]);
                    let target = match row[4] {
                        ".text" => name_of(&symbols, target)?,
                        name => name.split('@').next().unwrap().into(),
                    };
                    Some(format!("{} {} {target}", name_of(&symbols, hexadecimal(row[0]))?, row[2]))
                })
                .collect();
            found.sort();
            found
        });
        assert!(found.contains(&"D table+1192 R_X86_64_64 t one+0".into()), "{found:?}");
        assert!(found.iter().any(|it| it.contains("GOTPCRELX table")), "{found:?}");
        let sections = sandbox.readelf("-S ours");
        assert!(sections.contains(".rela.eh_frame") && sections.contains(".rela.debug_info"));
    }
    assert!(sandbox.link_error("%/main.o -s -Wl,-q").contains("`--strip-all`"));
}

#[test]
fn packed_relocations() {
    let Some(sandbox) = prepared() else { return };
    let kinds = ["", "-static-pie", "-shared", "-no-pie"];
    for options in kinds.map(|kind| format!("{kind} -Wl,-z,pack-relative-relocs")) {
        link_both(&sandbox, &options);
        let (packed, _) = agreed(&options, |image| {
            let symbols = own_symbols(&sandbox, image);
            let text = sandbox.run(&format!("llvm-readobj-22 -r {image}"));
            let table = rows(text.split(".relr.dyn").nth(1).unwrap_or_default());
            let table = table.iter().skip(1).take_while(|row| row.len() > 1);
            let mut words: Vec<_> =
                table.filter_map(|row| name_of(&symbols, hexadecimal(&row[0][2..]))).collect();
            words.sort();
            (words, sandbox.readelf(&format!("-V {image}")).contains("GLIBC_ABI_DT_RELR"))
        });
        assert_eq!(packed.contains(&"D table+1192".into()), !options.contains("-no-pie"));
    }
}

#[test]
fn compressed_sections() {
    let Some(sandbox) = prepared() else { return };
    let contents = |image: &str| {
        let text = sandbox.run(&format!("llvm-dwarfdump-22 --debug-info --debug-line {image}"));
        text.lines().skip(1).collect::<Vec<_>>().join("\n")
    };
    sandbox.link("%/main.o -o %/plain");
    for options in
        ["-gz", "-Wl,--compress-debug-sections=zstd", "-Wl,-q,--compress-sections=.debug_*=zlib:9"]
    {
        link_both(&sandbox, options);
        let method = agreed(options, |image| {
            let text = sandbox.readelf(&format!("-t {image}"));
            let mut info = text.lines().skip_while(|line| !line.ends_with("] .debug_info"));
            info.nth(3).unwrap().trim()[..4].to_owned()
        });
        assert_eq!(method, if options.contains("zstd") { "ZSTD" } else { "ZLIB" });
        assert_eq!(contents("ours"), contents("plain"), "{options}");
    }
}

#[test]
fn ordered_and_retained_symbols() {
    let Some(sandbox) = prepared() else { return };
    sandbox.write(
        "order",
        "\u{feff}# hot\r\n  three \r\nabsent\r\nmain\r\n\r\none\r\ntext\r\nthree\r\n",
    );
    sandbox.write("retained", "two\nmain\n");
    let names =
        |image: &str| own_symbols(&sandbox, image).into_iter().map(|it| it.1).collect::<Vec<_>>();
    let options = "-Wl,--symbol-ordering-file=%/order,--retain-symbols-file=%/retained -shared";
    link_both(&sandbox, options);
    assert_eq!(agreed(options, names)[..5], ["t three", "T main", "t one", "T two", "d text"]);
    let exports = |image: &str| sandbox.run(&format!("nm -Dj --defined-only {image}"));
    assert_eq!(agreed(options, exports), "main\ntwo\n");

    sandbox.compile("list.s", "", ".section list,\"aw\"\n.quad __start_list, __stop_list");
    sandbox.write("versions", r#"{ global: "tw*"; main; local: *; };"#);
    for kind in ["-no-pie", "-shared"] {
        let options = &format!("%/list.o -Wl,--version-script=%/versions {kind}");
        link_both(&sandbox, options);
        assert_eq!(agreed(options, names)[..4], ["t one", "T two", "t three", "T main"]);
    }
    assert_eq!(agreed("versions", exports), "__start_list\n__stop_list\nmain\ntwo\n");
}

#[test]
fn reports_and_notes() {
    let Some(sandbox) = prepared() else { return };
    let options = r#"-Wl,--gc-sections,--print-gc-sections,--package-metadata={"a":1%2C"b":"%25"}"#;
    // The sandbox would take each `%` for its folder.
    sandbox.write("line", options.replace('"', "\\\""));
    let [ours, theirs] = link_both(&sandbox, "@%/line").map(|shown| {
        shown.lines().filter(|line| line.contains("main.o")).collect::<Vec<_>>().join("\n")
    });
    assert!(ours == theirs && ours.contains("main.o:(.text.unused)"), "{ours}\n{theirs}");
    let note = agreed(options, |image| {
        sandbox.run(&format!("objcopy -O binary -j .note.package {image} note"));
        sandbox.read("note")
    });
    assert!(note.ends_with(b"FDO\0{\"a\":1,\"b\":\"%\"}\0"), "{note:?}");

    let [shown, _] = link_both(&sandbox, "-Wl,--cref,--trace");
    let main = sandbox.path("main.o").display().to_string();
    assert!(rows(&shown).contains(&vec![&main]) && rows(&shown).contains(&vec!["two", &main]));

    for check in ["--warn-common", "--warn-unresolved-symbols", "-z cet-report=warning"] {
        let line = format!("%/main.o -Wl,--fatal-warnings,{}", check.replace(' ', ","));
        assert!(sandbox.link_error(&line).contains(check), "{check}");
    }
    link_both(&sandbox, "-Wl,--fatal-warnings,--warn-common,--no-warn-common,--warn-once");
}

#[test]
fn options_that_show_in_the_headers() {
    let Some(sandbox) = prepared() else { return };
    for (options, mark, is_there) in [
        ("-Wl,--no-eh-frame-hdr", "GNU_EH_FRAME", false),
        ("-Wl,-z,nognustack", "GNU_STACK", false),
        ("-Wl,--hash-style=sysv", "GNU_HASH", false),
        ("-Wl,--no-rosegment", " R   0x1000", false),
        ("-Wl,-z,notext", "(TEXTREL)", true),
        ("-Wl,-z,notext,-z,text", "TEXTREL", false),
        ("-Wl,-s,-S", ".symtab", true),
        ("-Wl,-S,-s", ".symtab", false),
        ("-Wl,-N -static", "RWE", true),
        ("-Wl,-z,keep-text-section-prefix -static", " .text.unlikely ", true),
        ("-shared -Wl,-F,libfilter.so", "Filter library: [libfilter.so]", true),
        ("-shared -Wl,--auxiliary=libaux.so", "Auxiliary library: [libaux.so]", true),
        ("-shared -Wl,-e,0x1234", "Entry point address:               0x1234", true),
    ] {
        link_both(&sandbox, options);
        let has_mark =
            |image: &str| sandbox.readelf(&format!("-h -l -d -S {image}")).contains(mark);
        assert_eq!(agreed(options, has_mark), is_there, "{options}");
    }
}

#[test]
fn a_scripts_addresses_move_with_the_image_and_its_numbers_do_not() {
    let Some(sandbox) = prepared() else { return };
    sandbox.write(
        "values.ld",
        "small = SIZEOF(.text) > 1M ? two : 5; large = SIZEOF(.text) < 1M ? two : 5;
        after_small = small + 1; after_large = large + 1; most = MAX(two, three);",
    );
    let source = r#"extern char small[], large[], after_small[], after_large[], most[];
        char *words[] = { small, large, after_small, after_large, most };
        int two(void);
        __attribute__((constructor)) void check(void) {
            char *volatile in_code[] = { small, large, after_small, after_large, most };
            char *wanted[] = { (char *)5, (char *)two, (char *)6, (char *)two + 1 };
            for (int i = 0; i < 4; i++)
                if (words[i] != wanted[i] || in_code[i] != wanted[i]) __builtin_trap();
            if ((unsigned long)words[4] >> 24 || in_code[4] != words[4]) __builtin_trap();
        }"#;
    sandbox.compile("check.c", "-fPIC", source);
    for kind in ["", "-Wl,-z,pack-relative-relocs", "-no-pie"] {
        let options = &format!("%/check.o %/values.ld {kind}");
        link_both(&sandbox, options);
        let numbers = agreed(options, |image| {
            let listing = sandbox.run(&format!("nm {image}"));
            let numbers = rows(&listing).into_iter().filter(|row| row[1] == "A");
            numbers.map(|row| row[2].to_owned()).collect::<Vec<_>>()
        });
        assert_eq!(numbers, ["after_small", "most", "small"]);
    }
}

#[test]
fn raw_files_and_other_images_as_inputs() {
    let sandbox = Sandbox::new();
    sandbox.write("blob.txt", "\x7fELF raw");
    sandbox.compile("rom.s", "", ".globl in_rom\nin_rom = 0x4321");
    let path = sandbox.path("blob.txt").display().to_string();
    let stem = path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let source = format!(
        r#"#include <stdio.h>
        extern char _binary_{stem}_start[], _binary_{stem}_end[], in_rom[];
        int main() {{
            char *start = _binary_{stem}_start;
            printf("%.*s %p", (int)(_binary_{stem}_end - start), start, in_rom);
        }}"#
    );
    sandbox.compile("main.c", "-fno-pie", &source);
    let line = "-no-pie -Wl,-b,binary,%/blob.txt,-b,elf64-x86-64,--just-symbols=%/rom.o %/main.o";
    assert_eq!(sandbox.link_and_run(line), "\x7fELF raw 0x4321");
}

#[test]
fn options_for_compiling_bring_in_what_they_do_with_gcc() {
    let sandbox = Sandbox::new();
    let source =
        "#include <stdio.h>\nint main() { volatile double x = 1e-310; printf(\"%g\", x / 2); }";
    sandbox.compile("main.c", "", source);
    for (options, expected) in [
        ("-ffast-math", "0"),
        ("-O2 -Ofast -I include", "0"),
        ("-funsafe-math-optimizations -static", "0"),
        ("-ffast-math -fno-fast-math", "5e-311"),
        ("-Ofast -O2", "5e-311"),
    ] {
        sandbox.run(&format!("cc main.o {options} -o theirs"));
        assert_eq!(sandbox.run("%/theirs"), expected, "{options}");
        assert_eq!(sandbox.link_and_run(&format!("%/main.o {options}")), expected, "{options}");
    }
    sandbox.compile("main.c", "--coverage", source);
    sandbox.link_and_run("%/main.o --coverage");
    assert!(sandbox.path("main.gcda").exists());
}

#[test]
fn a_c_compilers_lto_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "", "int f(void); int main() { return f(); }");
    sandbox.compile("slim.c", "-flto", "int f(void) { return 0; }");
    sandbox.write("clang.o", b"BC\xc0\xde clang version 14");
    sandbox.run("ar rc indexed.a slim.o");
    sandbox.run("ar rcS bare.a slim.o");
    let mut inputs = vec!["slim.o", "clang.o", "indexed.a", "bare.a"];
    if has_tool("llvm-ar-22") {
        // Like rustc's own archiver, it indexes only the marker.
        sandbox.run("llvm-ar-22 rc marked.a slim.o");
        inputs.push("marked.a");
    }
    for input in inputs {
        let error = sandbox.link_error(&format!("%/main.o %/{input}"));
        assert!(error.contains("compile it without `-flto`"), "{input}: {error}");
    }
}
