//! Forms of bitcode that plain Rust code does not give, judged by LLVM's tools.

mod operations;
mod versions;

use crate::harness::*;

const X86_HEADER: &str = r#"
target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
"#;

/// A package that links `foreign.bc`, which is assembled from `ir`.
fn with_foreign(main: &str, ir: &str) -> Project {
    let project = Project::new(main);
    project.write("foreign.ll", ir);
    project.write("build.rs", r#"fn main() { println!("cargo::rustc-link-arg=foreign.bc"); }"#);
    project.command("llvm-as-22", "foreign.ll").succeeds();
    project
}

const COVERED: &str = r#"
fn sign<T: Default + PartialOrd>(x: T) -> i32 {
    if x < T::default() {
        -1
    } else {
        1
    }
}

fn never() {
    println!("never");
}

fn main() {
    let total: i32 = (-3..7).map(|i| sign(i) + sign(f64::from(i)) + helper::twice(i)).sum();
    if total == 0 {
        never();
    }
}
"#;

const COVERED_HELPER: &str = "
#[inline]
pub fn twice(x: i32) -> i32 {
    2 * x
}

pub fn unused() {}
";

#[test]
fn coverage_is_what_it_is_with_rustc() {
    if !has_tool("llvm-cov-22") {
        return;
    }
    let project = Project::with_helper(COVERED, COVERED_HELPER);
    project.write(".cargo/config.toml", "build.rustflags = ['-Cinstrument-coverage']");
    let report = |executable: &std::path::Path| {
        program(executable).env("LLVM_PROFILE_FILE", project.path("raw")).succeeds();
        project.command("llvm-profdata-22", "merge raw -o counts").succeeds();
        let mut show = project.command("llvm-cov-22", "show --instr-profile counts");
        show.arg("--show-instantiations=false").arg(executable).succeeds().omits("warning")
    };
    project.cargo("build").succeeds();
    let expected = report(&project.path("target/debug/app"));
    let expected = expected.says("6|        -1").says("0|fn never").says("10|    2 * x").stdout;
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        project.brine(&format!("build --profile {profile}")).succeeds();
        report(&project.built(folder).join("app")).prints(&expected);
    }
}

/// As a C compiler writes with `-flto`.
const FOREIGN: &str = r#"
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @first, ptr null },
  { i32, ptr, ptr } { i32 65535, ptr @second, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 200, ptr @last, ptr null }]
@pair = internal global [2 x i32] [i32 1, i32 2]
@high = internal alias i32, getelementptr (i8, ptr @pair, i64 4)
@links = internal constant { ptr, i64 } {
  ptr @high, i64 sub (i64 ptrtoint (ptr @high to i64), i64 ptrtoint (ptr @links to i64)) }
@farewell = private constant [5 x i8] c"last\00"

declare i32 @puts(ptr)

define internal void @first() {
  store i32 30, ptr @high
  ret void
}

define internal void @second() {
  %old = load i32, ptr getelementptr (i8, ptr @pair, i64 4)
  %new = add i32 %old, 4
  store i32 %new, ptr @high
  ret void
}

define internal void @last() {
  call i32 @puts(ptr @farewell)
  ret void
}

define ptr @by_address() {
  %address = load ptr, ptr @links
  ret ptr %address
}

define i64 @by_distance() {
  %distance = load i64, ptr getelementptr (i8, ptr @links, i64 8)
  %address = add i64 %distance, ptrtoint (ptr @links to i64)
  ret i64 %address
}
"#;

#[test]
fn constructors_inner_aliases_and_distances() {
    if !has_tool("llvm-as-22") {
        return;
    }
    let project = with_foreign(
        r#"unsafe extern "C" {
            fn by_address() -> *const i32;
            fn by_distance() -> usize;
        }
        fn main() {
            unsafe { println!("{} {}", *by_address(), by_address() as usize == by_distance()) }
        }"#,
        &[X86_HEADER, FOREIGN].concat(),
    );
    for profile in ["dev", "release"] {
        project.brine(&format!("run --profile {profile}")).succeeds().prints("34 true\nlast\n");
    }
}
