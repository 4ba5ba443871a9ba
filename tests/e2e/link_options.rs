//! Linker options and scripts, applied to the code that brine itself compiles.

use crate::harness::*;
use std::fs;

const MAIN: &str = r#"
    use std::hint::black_box;
    #[unsafe(no_mangle)] #[inline(never)] fn alpha(x: u32) -> u32 { x + 1 }
    #[unsafe(no_mangle)] #[inline(never)] fn beta(x: u32) -> u32 { x * 3 }
    #[unsafe(no_mangle)] static STEPS: [fn(u32) -> u32; 2] = [alpha, beta];
    #[unsafe(link_section = ".spare")] static SPARE: u8 = 9;
    #[used] #[unsafe(link_section = ".table.2")] static B: u8 = 2;
    #[used] #[unsafe(link_section = ".table.1")] static A: u8 = 1;
    unsafe extern "C" { static table: [u8; 2]; }
    fn main() {
        let value = black_box(&STEPS).iter().fold(1, |x, step| step(x));
        let trace = std::backtrace::Backtrace::force_capture().to_string();
        let flushed = black_box(1e-310) / 2.0 == 0.0;
        println!("{value} {:?} {} {flushed}", unsafe { table }, trace.contains("main.rs:12"));
    }"#;

const OPTIONS: &str = "-Ttable.ld -ffast-math -Wl,--emit-relocs -Wl,-z,pack-relative-relocs \
    -Wl,--compress-debug-sections=zlib -Wl,--symbol-ordering-file=order \
    -Wl,--retain-symbols-file=retained -Wl,--package-metadata={} -Wl,--print-gc-sections=garbage";

#[test]
fn options_apply_to_compiled_code_and_their_files_are_inputs() {
    let project = Project::new(MAIN);
    let script =
        "SECTIONS { .table : { table = .; KEEP(*(SORT(.table .table.*))) } } INSERT AFTER .rodata";
    project.write("table.ld", script);
    project.write("order", "beta\nalpha\n");
    project.write("retained", "main\n");
    let flags: Vec<_> = OPTIONS.split(' ').map(|option| format!("-Clink-arg={option}")).collect();
    let run = || {
        let mut run = project.brine("run --save-links saved");
        run.env("RUSTFLAGS", flags.join(" ")).succeeds().prints("6 [1, 2] true true\n");
    };
    let program = project.built("debug/app");
    let tool = |name: &str, line: &str| project.command(name, line).arg(&program).succeeds();
    let functions = |kinds: &str| {
        let listing = tool("nm", "-n").stdout;
        let words = listing.lines().map(|line| line.split(' ').collect::<Vec<_>>());
        let chosen = words.filter(|words| words.len() == 3 && kinds.contains(words[1]));
        chosen
            .map(|words| words[2].to_owned())
            .filter(|name| !name.starts_with('.'))
            .collect::<Vec<_>>()
    };

    run();
    assert_eq!(functions("tT")[..2], ["beta", "alpha"]);
    assert_eq!(functions("T"), ["main"]);
    assert!(project.read("garbage").contains(":(.spare)\n"));
    tool("readelf", "-W -t -n -d").says("ZLIB").says("(RELR)").says("Packaging Metadata: {}");
    let relocations = tool("readelf", "-W -r").says(".rela.text").stdout;
    let steps =
        tool("nm", "").stdout.lines().find(|it| it.ends_with(" STEPS")).unwrap()[..16].to_owned();
    assert!(
        relocations.lines().any(|line| line.starts_with(&steps) && line.ends_with("alpha + 0"))
    );

    let first = fs::read(&program).unwrap();
    project.write("order", "alpha\nbeta\n");
    run();
    assert_eq!(functions("tT")[..2], ["alpha", "beta"]);

    ["order", "retained", "garbage"]
        .iter()
        .for_each(|it| fs::remove_file(project.path(it)).unwrap());
    let saved = fs::read_dir(project.path("saved")).unwrap().map(|entry| entry.unwrap().path());
    let replayed = project.brine("replay").arg(saved.min().unwrap()).succeeds().stdout;
    assert!(fs::read(project.path(replayed.trim())).unwrap() == first);
    assert!(!project.path("garbage").exists());
}

#[test]
fn clangs_bitcode_is_not_blamed_on_rust() {
    if !has_tool("llvm-as-22") {
        return;
    }
    let project = Project::new("unsafe extern \"C\" { safe fn f(); } fn main() { f() }");
    let texts = [
        "target triple = \"i686-linux-gnu\"\ndefine void @f() { ret void }",
        "target triple = \"x86_64-unknown-linux-gnu\"\n\
         define void @f() { %n = va_arg ptr null, ppc_fp128\nstore volatile ppc_fp128 %n, ptr @f\nret void }",
    ];
    for text in texts {
        project.write(
            "c.ll",
            &format!("{text}\n!llvm.ident = !{{!0}}\n!0 = !{{!\"clang version 22\"}}"),
        );
        project.command("llvm-as-22", "c.ll -o c.o").succeeds();
        let failed = project.brine("build").env("RUSTFLAGS", "-Clink-arg=c.o").fails();
        failed.says("a C compiler's `-flto`").says("compile it without").omits("rustc-codegen");
    }
}
