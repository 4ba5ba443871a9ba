//! `cargo brine test --affected`: it leaves tests out, and never one that fails.

use crate::harness::*;
use crate::random::Random;
use std::collections::BTreeSet;

/// Each way in which a function can lead to the one before it, `PREVIOUS`. `VALUE` is what is mutated.
const SHAPES: &[&str] = &[
    "pub fn NAME() -> u32 { PREVIOUS() + VALUE }",
    "pub fn NAME() -> u32 { fn generic<T: Into<u32>>(it: T) -> u32 { it.into() + VALUE } generic(PREVIOUS()) }",
    "pub fn NAME() -> u32 { static TABLE: [fn() -> u32; 2] = [PREVIOUS, || VALUE]; TABLE.iter().map(|f| f()).sum() }",
    "pub fn NAME() -> u32 { const DATA: &[&[u32]] = &[&[VALUE]]; std::hint::black_box(DATA)[0][0] + PREVIOUS() }",
    "pub fn NAME() -> u32 { let it: Box<dyn Fn() -> u32> = Box::new(|| PREVIOUS() + VALUE); it() }",
    "pub fn NAME() -> u32 { thread_local!(static KEPT: u32 = const { VALUE }); KEPT.with(|it| it + PREVIOUS()) }",
    "pub fn NAME() -> u32 { std::thread::spawn(|| PREVIOUS() + VALUE).join().unwrap() }",
    "#[inline(always)] pub fn NAME() -> u32 { fn down(n: u32) -> u32 { if n == 0 { VALUE } else { up(n) } }
        fn up(n: u32) -> u32 { down(n - 1) } up(3) + PREVIOUS() }",
    "pub fn NAME() -> u32 { struct Guard<'a>(&'a mut u32); impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += VALUE } }
        let mut sum = PREVIOUS(); drop(Guard(&mut sum)); sum }",
];

/// The names of the tests that ran, and of those that failed.
fn outcomes(ran: &Ran) -> [BTreeSet<String>; 2] {
    let results =
        ran.stdout.lines().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... "));
    let name = |(name, _): (&str, &str)| name.trim_end_matches(" - should panic").to_owned();
    [results.clone().map(name).collect(), results.filter(|it| it.1 == "FAILED").map(name).collect()]
}

fn affected(project: &Project) -> Ran {
    project.brine("test --affected --no-fail-fast --tests").finishes()
}

#[test]
fn no_test_that_a_mutation_breaks_is_left_out() {
    for seed in 0..std::env::var("SEEDS").map_or(1, |count| count.parse().unwrap()) {
        let (mut random, count) = (Random(seed), SHAPES.len());
        // Function 0 is `zero`, and each other leads to an earlier one.
        let previous: Vec<_> = (0..count).map(|at| random.below(at as u64 + 1) as usize).collect();
        let library = |mutated: Option<usize>| {
            let function = |at: usize| {
                // A mutation also moves all that follows it.
                let value = if mutated == Some(at) { "\n\n2" } else { "1" };
                let shape = SHAPES[(at + seed as usize) % count].replace("VALUE", value);
                shape
                    .replace("NAME", &format!("f{}", at + 1))
                    .replace("PREVIOUS", &format!("f{}", previous[at]))
                    + "\n"
            };
            "pub fn f0() -> u32 { 0 }\n".to_owned() + &(0..count).map(function).collect::<String>()
        };
        let chain = |at: usize| std::iter::successors(Some(at), |&at| previous[at].checked_sub(1));
        let test = |at: usize, from: &str| {
            let sum = chain(at).count();
            format!("#[test] fn {from}_{at}() {{ assert_eq!({from}::f{}(), {sum}); }}\n", at + 1)
        };
        let tests = |from| (0..count).map(|at| test(at, from)).collect::<String>();
        let project = Project::new("fn main() {}");
        let write = |mutated| project.write("src/lib.rs", &(library(mutated) + &tests("crate")));
        project.write("tests/outer.rs", &tests("app"));
        write(None);
        project.brine("test --tests").succeeds();

        let mut failed_before = BTreeSet::new();
        for mutated in 0..count {
            write(Some(mutated));
            let broken = (0..count).filter(|&at| chain(at).any(|step| step == mutated));
            let broken: BTreeSet<_> =
                broken.flat_map(|at| [format!("app_{at}"), format!("crate_{at}")]).collect();
            let ran = affected(&project);
            let expected = &broken | &failed_before;
            let left_out = format!("Left out {} tests", 2 * count - expected.len());
            assert_eq!(outcomes(&ran), [expected, broken.clone()], "seed {seed}: {ran}");
            ran.says(&left_out).says("cannot see the files");
            failed_before = broken;
        }
    }
}

#[test]
fn what_a_test_depends_on_besides_functions_counts_too() {
    let project = Project::new(r#"fn main() { print!("{}", 1); }"#);
    project.write(
        "tests/all.rs",
        r#"static NUMBER: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        #[used] #[unsafe(link_section = ".init_array")] static START: extern "C" fn() = start;
        extern "C" fn start() { NUMBER.store(10, std::sync::atomic::Ordering::SeqCst) }
        #[test] fn number() { assert_eq!(NUMBER.load(std::sync::atomic::Ordering::SeqCst), 5 + 5); }
        #[test] fn line() { assert_eq!(std::panic::Location::caller().line(), 5); }
        #[test] #[should_panic] fn panics() { panic!() }
        #[test] #[ignore] fn ignored() { panic!() }
        #[test] fn program() {
            assert_eq!(std::process::Command::new(env!("CARGO_BIN_EXE_app")).output().unwrap().stdout, b"1");
        }"#,
    );
    project.write(
        "tests/own.rs",
        r#"fn main() { println!("test own ... {}", if 7 > 0 { "ok" } else { "FAILED" }); }"#,
    );
    project.append("Cargo.toml", "[[test]]\nname = 'own'\nharness = false\n");
    assert_eq!(outcomes(&affected(&project).exits(0))[0].len(), 6);
    assert_eq!(outcomes(&affected(&project).exits(0))[0].len(), 0);
    for (file, old, new, broken) in [
        ("src/main.rs", "1", "2", "program"),
        ("tests/all.rs", "store(10", "store(11", "number"),
        ("tests/all.rs", "static NUMBER", "\nstatic NUMBER", "line"),
        ("tests/all.rs", "#[should_panic]", "               ", "panics"),
        ("tests/all.rs", "#[ignore]", "         ", "ignored"),
        ("tests/own.rs", "7 > 0", "7 < 0", "own"),
    ] {
        let original = project.read(file);
        project.write(file, &original.replace(old, new));
        let ran = affected(&project);
        assert_eq!(outcomes(&ran)[1], [broken.to_owned()].into(), "{ran}");
        project.write(file, &original);
        affected(&project).exits(0);
    }
    let mut ignored = project.brine("test --affected --test all ign -- --include-ignored");
    ignored.fails().says("test ignored ... FAILED").says("running 1 test");
}

#[test]
fn what_the_code_does_not_show_counts_too() {
    if !has_tool("cc") {
        return;
    }
    let project = Project::with_helper(
        r#"fn main() { std::process::exit(0) }"#,
        "pub fn run(path: &str) -> bool { std::process::Command::new(path).status().unwrap().success() }",
    );
    project.append("helper/Cargo.toml", "[lib]\ncrate-type = ['dylib']\n");
    project.write("run.c", "#include <stdlib.h>\nint run(const char *it) { return system(it); }");
    project.command("cc", "-c -fPIC run.c").succeeds();
    project.write("blob", "A");
    project.write(
        "build.rs",
        r#"fn main() {
            println!("cargo:rustc-link-arg-tests=-Wl,--defsym=ANSWER=42");
            println!("cargo:rustc-link-arg-tests={}/run.o", env!("CARGO_MANIFEST_DIR"));
            println!("cargo:rerun-if-changed=blob");
        }"#,
    );
    project.write(
        "tests/text.rs",
        r#"std::arch::global_asm!(".pushsection .rodata\n.globl BLOB\nBLOB: .incbin \"blob\"\n.popsection");
        unsafe extern "C" { safe static BLOB: u8; }
        #[test] fn included() { assert_eq!(BLOB, b'A') }"#,
    );
    project.write(
        "tests/shared.rs",
        r#"#[test] fn through_dylib() { assert!(helper::run(env!("CARGO_BIN_EXE_app"))) }"#,
    );
    project.write(
        "tests/rest.rs",
        r#"unsafe extern "C" { static ANSWER: u8; safe fn run(command: *const u8) -> i32; }
        #[repr(C)] struct Table { data: &'static [u8; 4], mask: usize, seed: u64 }
        static TABLE: Table = Table { data: &[1, 2, 3, 0], mask: 3, seed: 7 };
        #[test] fn like_a_location() { assert_eq!(TABLE.seed, 7) }
        #[test] fn defined() { assert_eq!(&raw const ANSWER as usize % 4096, 42) }
        #[test] fn through_c() { assert_eq!(run(concat!(env!("CARGO_BIN_EXE_app"), "\0").as_ptr()), 0) }"#,
    );
    affected(&project).exits(0);
    let mut failing = BTreeSet::new();
    for (file, old, new, broken) in [
        ("src/main.rs", "0", "1", &["through_c", "through_dylib"][..]),
        ("tests/rest.rs", "seed: 7", "seed: 8", &["like_a_location"]),
        ("blob", "A", "B", &["included"]),
        ("build.rs", "42", "43", &["defined"]),
    ] {
        project.write(file, &project.read(file).replace(old, new));
        failing.extend(broken.iter().map(|&name| name.to_owned()));
        let ran = affected(&project);
        assert_eq!(outcomes(&ran)[1], failing, "{ran}");
    }
}

#[test]
fn what_a_shared_library_starts_and_a_path_among_the_link_arguments_count() {
    if !has_tool("cc") {
        return;
    }
    let project = Project::new("fn main() { std::process::exit(0) }");
    project.write("run.c", "#include <stdlib.h>\nint run(const char *it) { return system(it); }");
    project.write("other.c", "int run(const char *it) { return 9; }");
    for (source, folder) in [("run.c", "one"), ("other.c", "two")] {
        project.write(&format!("{folder}/librun.so"), "");
        project.command("cc", &format!("-shared -fPIC {source} -o {folder}/librun.so")).succeeds();
    }
    project.write(
        "build.rs",
        r#"fn main() {
            let root = env!("CARGO_MANIFEST_DIR");
            println!("cargo:rustc-link-arg-tests=-L{root}/one");
            println!("cargo:rustc-link-arg-tests=-lrun");
            println!("cargo:rustc-link-arg-tests=-Wl,-rpath,{root}/one/.");
            println!("cargo:rerun-if-changed=build.rs");
        }"#,
    );
    project.write(
        "tests/all.rs",
        r#"unsafe extern "C" { safe fn run(command: *const u8) -> i32; }
        #[test] fn starts() { assert_eq!(run(concat!(env!("CARGO_BIN_EXE_app"), "\0").as_ptr()), 0) }
        #[test] fn other() {}"#,
    );
    affected(&project).exits(0);
    project.write("src/main.rs", "fn main() { std::process::exit(1) }");
    let starts = BTreeSet::from(["starts".to_owned()]);
    assert_eq!(outcomes(&affected(&project)), [starts.clone(), starts.clone()]);
    project.write("build.rs", &project.read("build.rs").replace("one/.", "two/."));
    assert_eq!(outcomes(&affected(&project))[0].len(), 2);
}

#[test]
fn the_tests_after_one_that_exits_have_not_passed() {
    let source =
        "fn main() {} #[test] fn a() { std::process::exit(0) } #[test] fn b() { panic!() }";
    for first in ["test", "test --affected"] {
        let project = Project::new(source);
        project.brine(first).env("RUST_TEST_THREADS", "1").succeeds();
        project.write("src/main.rs", &source.replace("std::process::exit(0)", ""));
        affected(&project).says("test b ... FAILED");
    }
}

#[test]
fn a_test_that_failed_in_a_full_run_is_affected() {
    let source = r#"fn main() {}
        #[test] fn reads() { assert!(!std::path::Path::new("flag").exists()) }
        #[test] fn edited() { std::hint::black_box(1); }"#;
    let project = Project::new(source);
    project.brine("test").succeeds();
    project.write("flag", "");
    project.write("src/main.rs", &source.replace('1', "2"));
    project.brine("test").fails();
    affected(&project).says("test reads ... FAILED");
}

#[test]
fn doctests_always_run_and_a_runner_is_refused() {
    let project = Project::new(HELLO);
    project.write("src/lib.rs", "/// ```\n/// assert!(true);\n/// ```\npub fn f() {}");
    for _ in 0..2 {
        project.brine("test --affected").succeeds().says("f (line 1) ... ok");
    }
    let runner = format!("CARGO_TARGET_{}_RUNNER", TARGET.to_uppercase().replace('-', "_"));
    project.brine("test --affected").env(runner, "env").fails().says("tests that need a runner");
    project.brine("build --affected").fails().says("does not take `--affected`");
}

impl Ran {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }
}
