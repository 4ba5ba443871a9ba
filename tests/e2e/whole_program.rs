//! What is reachable, what is merged, and what is taken from the standard library's bitcode.

use crate::harness::*;

#[test]
fn identical_instances_are_compiled_once_and_their_statics_stay_apart() {
    let project = Project::with_helper(
        r#"use helper::*;
        use std::hint::black_box;
        fn main() {
            let same = |a: Sum, b: Sum| std::ptr::fn_addr_eq(black_box(a), black_box(b));
            println!("{} {}", same(sum::<u32>, their_sum()), same(sum::<u32>, other_name));
            println!("{} {} {}", first::next(), first::next(), second::next());
            println!("{}", black_box(&raw const LEFT) == black_box(&raw const RIGHT));
        }"#,
        r#"pub type Sum = fn(&[u32]) -> u32;
        pub fn sum<T: Copy + std::iter::Sum>(items: &[T]) -> T { items.iter().copied().sum() }
        pub fn other_name(items: &[u32]) -> u32 { items.iter().copied().sum() }
        #[inline(never)] pub fn their_sum() -> Sum { sum::<u32> }
        pub static LEFT: u32 = 7;
        pub static RIGHT: u32 = 7;
        macro_rules! counter { ($name:ident) => { pub mod $name {
            use std::sync::atomic::*;
            static COUNT: AtomicU32 = AtomicU32::new(0);
            #[inline] pub fn next() -> u32 { COUNT.fetch_add(1, Ordering::Relaxed) }
        } } }
        counter!(first);
        counter!(second);"#,
    );
    project.brine("run --release").succeeds().prints("true false\n0 1 0\nfalse\n");
}

#[test]
fn equal_closures_keep_their_own_lines() {
    let project = Project::new(
        "fn trace() -> String { std::backtrace::Backtrace::force_capture().to_string() }
        fn main() {
            let first: fn() -> String = || trace();
            let second: fn() -> String = || trace();
            println!(\"{} {}\", first().contains(\"main.rs:3:\"), second().contains(\"main.rs:4:\"));
        }",
    );
    project.brine("run").succeeds().prints("true true\n");
}

#[test]
fn what_nothing_reaches_may_name_what_nothing_defines() {
    let project = Project::with_helper(
        r#"fn main() { println!("{}", helper::used()); }"#,
        r#"unsafe extern "C" { safe fn nowhere_defined() -> u32; }
        #[inline(never)] pub fn used() -> u32 { 1 }
        #[inline(never)] pub fn unused() -> u32 { nowhere_defined() }"#,
    );
    project.brine("run").succeeds().prints("1\n");
}

#[test]
fn small_functions_of_the_standard_library_are_inlined() {
    let project = Project::new(
        r#"#[inline(never)]
        fn code() -> u32 { std::process::id() }
        fn main() { println!("{}", std::fs::exists(format!("/proc/{}", code())).unwrap()); }"#,
    );
    let run = "run --release --emit graph:read,graph --emit-fn app::code --emit-dir out";
    project.brine(run).succeeds().prints("true\n");
    let calls_std = |extension: &str| {
        let files = std::fs::read_dir(project.path("out")).unwrap();
        let files = files.flat_map(|link| std::fs::read_dir(link.unwrap().path()).unwrap());
        let file =
            files.map(|file| file.unwrap().path()).find(|f| f.extension().unwrap() == extension);
        std::fs::read_to_string(file.unwrap()).unwrap().contains("std::process::id")
    };
    assert!(calls_std("phases") && !calls_std("graph"));
}
