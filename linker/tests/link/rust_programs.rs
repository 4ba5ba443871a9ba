//! rustc's own link lines, with the standard library.

use crate::sandbox::Sandbox;
use std::os::unix::fs::PermissionsExt;

/// Compiles `source`, and returns the link line as an argument that names a response file.
pub fn rustc(sandbox: &Sandbox, flags: &str, source: &str) -> &'static str {
    let record = "#!/bin/sh\nprintf '%s\\n' \"$@\" | sed 's/[\\\\ ]/\\\\&/g' > line\n";
    sandbox.write("record", record);
    std::fs::set_permissions(sandbox.path("record"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("main.rs", source);
    let rustc = std::env::var("RUSTC").unwrap_or("rustc".into());
    sandbox.run(&format!("{rustc} main.rs --out-dir % -Csave-temps -Clinker=%/record {flags}"));
    "@%/line"
}

pub const PROGRAM: &str = r#"
use std::{backtrace::Backtrace, cell::Cell, panic, thread};
thread_local!(static COUNT: Cell<u32> = const { Cell::new(4) });
struct Guard;
impl Drop for Guard { fn drop(&mut self) { COUNT.set(COUNT.get() + 1) } }
#[inline(never)] fn trace() -> String { Backtrace::force_capture().to_string() }
fn main() {
    let caught = panic::catch_unwind(|| { let _guard = Guard; panic!() }).is_err();
    let other = thread::spawn(|| COUNT.get()).join().unwrap();
    println!("{caught} {} {other}\n{}", COUNT.get(), trace());
}
"#;

pub const LIBRARY: &str = r#"
thread_local!(static TOTAL: std::cell::Cell<i32> = const { std::cell::Cell::new(30) });
#[no_mangle] pub extern "C" fn add(n: i32) -> i32 {
    let caught = std::panic::catch_unwind(|| panic!()).is_err();
    TOTAL.set(TOTAL.get() + n + caught as i32);
    TOTAL.get()
}"#;

fn check_program(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let output = sandbox.link_and_run(rustc(&sandbox, &format!("-g {flags}"), PROGRAM));
    assert!(output.starts_with("true 5 4\n"), "{output}");
    assert!(output.contains("main::trace") && output.contains("main.rs:6"), "{output}");
    sandbox
}

#[test]
fn position_independent() {
    let sandbox = check_program("");
    let report = sandbox.readelf("--segments --sections --notes -V -p .comment a.out");
    for expected in ["GNU_RELRO", "Build ID", "GLIBC_2.", "Linker: brine "] {
        assert!(report.contains(expected), "{expected}");
    }
    assert!(!report.contains(".llvmbc"));

    let single = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    single.install(|| sandbox.link("@%/line -o %/again"));
    assert!(sandbox.read("a.out") == sandbox.read("again"), "the thread count shows in the output");

    for (option, has_symbols) in [("-Wl,--strip-debug", true), ("-Wl,--strip-all", false)] {
        assert!(sandbox.link_and_run(&format!("@%/line {option}")).starts_with("true 5 4\n"));
        let sections = sandbox.readelf("--sections a.out");
        assert!(!sections.contains(".debug_info"));
        assert_eq!(sections.contains(".symtab"), has_symbols);
    }
}

#[test]
fn fixed_address() {
    assert!(check_program("-Crelocation-model=static").readelf("-h a.out").contains("EXEC"));
}

#[test]
fn static_pie() {
    assert!(!check_program("-Ctarget-feature=+crt-static").readelf("-l a.out").contains("INTERP"));
}

#[test]
fn cdylib_loads_and_exports_only_its_interface() {
    let sandbox = Sandbox::new();
    sandbox.link(rustc(&sandbox, "--crate-type=cdylib", LIBRARY));
    sandbox.readelf("--all libmain.so");
    let exports = sandbox.run("nm -D --defined-only --format=just-symbols libmain.so");
    assert_eq!(exports, "add\n");
    let host = r#"
        #include <dlfcn.h>
        #include <stdio.h>
        int main() {
            int (*add)(int) = dlsym(dlopen("./libmain.so", RTLD_NOW), "add");
            add(4);
            printf("%d", add(6));
        }"#;
    sandbox.compile("host.c", "", host);
    assert_eq!(sandbox.link_and_run("%/host.o -ldl"), "42");
}

#[test]
fn an_undefined_symbol_names_its_user() {
    let sandbox = Sandbox::new();
    let source = "extern \"C\" { fn absent(); } fn caller() { unsafe { absent() } }
        fn main() { caller() }";
    let error = sandbox.link_error(rustc(&sandbox, "", source));
    assert!(
        error.starts_with("undefined symbol `absent`\n  used by `main::caller` in "),
        "{error}"
    );
    assert!(error.contains("help: "));
}
