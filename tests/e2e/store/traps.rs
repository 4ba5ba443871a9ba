//! Inputs that rustc does not report. Each case builds one checkout, changes such an input, and builds
//! another.

use super::Home;
use crate::harness::*;

const PROC_MACRO: &str = "[lib]\nproc-macro = true\n";

impl Home {
    /// A home whose program prints `user::value()`.
    fn with_user(manifest: &str, source: &str) -> Self {
        let home = Self::new();
        home.0.write("app/Cargo.toml", &home.0.read("app/Cargo.toml").replace("top", "user"));
        home.0.write("app/src/main.rs", r#"fn main() { print!("{}", user::value()); }"#);
        home.publish("user", manifest, source);
        home
    }

    fn publish(&self, name: &str, manifest: &str, source: &str) {
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
        self.0.write(&format!("vendor/{name}/Cargo.toml"), &(package + manifest));
        self.0.write(&format!("vendor/{name}/.cargo-checksum.json"), r#"{"files":{}}"#);
        self.0.write(&format!("vendor/{name}/src/lib.rs"), source);
    }

    /// `prepare` is given each checkout's name, which its program must print.
    #[track_caller]
    fn each_checkout_prints_its_name(&self, prepare: impl Fn(&str, &mut std::process::Command)) {
        for name in ["old", "new"] {
            let mut run = self.brine(name, "run -q");
            prepare(name, &mut run);
            run.succeeds().prints(name);
        }
    }
}

#[test]
fn a_macro_that_another_crate_passes_on() {
    let home = Home::with_user(
        "[dependencies]\nfacade = '1'",
        "pub fn value() -> &'static str { facade::page!() }",
    );
    let export = "macro_rules! export { ($vis:vis) => { $vis use page::page; } } export!(pub);";
    home.publish("facade", "[dependencies]\npage = '1'", export);
    home.each_checkout_prints_its_name(|name, _| home.0.write("page.txt", name));
}

#[test]
fn a_variable_of_the_terminal_that_a_crate_names_to_a_macro() {
    let home = Home::with_user(
        "[dependencies]\nsetting = '1'",
        "pub fn value() -> &'static str { setting::setting!(TMUX_PANE) }",
    );
    let source = r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn setting(name: TokenStream) -> TokenStream {
            format!("{:?}", std::env::var(name.to_string()).unwrap()).parse().unwrap()
        }"#;
    home.publish("setting", PROC_MACRO, source);
    home.each_checkout_prints_its_name(|name, run| _ = run.env("TMUX_PANE", name));
}

#[test]
fn a_macro_that_reads_the_clock_only_for_some_crates() {
    let home = Home::with_user(
        "[dependencies]\nstamp = '1'\ntimeless = '1'",
        "pub fn value() -> u128 { timeless::ZERO + stamp::stamp!(now) }",
    );
    home.publish(
        "timeless",
        "[dependencies]\nstamp = '1'",
        "pub const ZERO: u128 = stamp::stamp!();",
    );
    home.publish(
        "now",
        "",
        "pub fn now() -> u128 { std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() }",
    );
    let source = r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn stamp(asked: TokenStream) -> TokenStream {
            (if asked.is_empty() { 0 } else { now::now() }).to_string().parse().unwrap()
        }"#;
    home.publish("stamp", &format!("{PROC_MACRO}[dependencies]\nnow = '1'"), source);
    let time_in =
        |checkout| home.brine(checkout, "run -q").succeeds().stdout.parse::<u128>().unwrap();
    assert!(time_in("old") < time_in("new"));
    home.last_build_had(3, 1).says("such as `stamp`, has read the clock");
}

#[test]
fn a_native_library_that_differs_in_each_build() {
    let source = r#"extern "C" { fn text() -> *const std::ffi::c_char; }
        pub fn value() -> &'static str { unsafe { std::ffi::CStr::from_ptr(text()) }.to_str().unwrap() }"#;
    let home = Home::with_user("", source);
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let shell = std::process::Command::new("sh").args(["-ec", &std::env::var("MAKE_IT").unwrap()]).current_dir(&out).status();
        assert!(shell.unwrap().success());
        println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=static=text");
    }"#;
    home.0.write("vendor/user/build.rs", script);
    let run = |checkout: &str, symbol: &str, further: &str| {
        let make = format!(
            "echo 'const char {symbol}[] = \"{checkout}\";' > a.c
             echo 'extern const char {symbol}[]; const char *text(void) {{ return {symbol}; }}' > b.c
             cc -fPIC -c a.c b.c; ar rcsD libtext.a a.o b.o; {further}"
        );
        home.brine(checkout, "run -q").env("MAKE_IT", make).succeeds().prints(checkout);
    };
    let rlib_in = |checkout| {
        let mut files = home.files_under(&format!("{checkout}/target")).into_iter();
        std::fs::read(files.find(|it| it.extension() == Some("rlib".as_ref())).unwrap()).unwrap()
    };
    let longer = "a-name-that-is-long-enough-to-move-the-members-after-it";
    run("old", "word", "");
    run(longer, "word", "");
    home.last_build_had(2, 0);
    let restored = rlib_in(longer);
    home.brine("old", "cache clear").succeeds();
    home.check_out(longer);
    run(longer, "word", "");
    assert!(restored == rlib_in(longer));

    run("renamed", "other_word", "");
    home.last_build_had(1, 1).says("a native library differs");
    // Nothing tells which of two equal libraries rustc has copied.
    run("one", "word", "cp libtext.a libcopy.a");
    run("two", "word", "cp libtext.a libcopy.a");
    home.last_build_had(1, 1).says("a native library differs");
}

#[test]
fn a_native_library_in_a_folder_that_a_wrapper_adds() {
    let source = r#"#[link(name = "native", kind = "static")] extern "C" { fn native() -> i32; }
        pub fn value() -> &'static str { ["old", "new"][unsafe { native() } as usize] }"#;
    let home = Home::with_user("", source);
    let folder = home.0.path("native");
    let wrapper = home.0.script("wrapper", &format!("exec \"$@\" -L '{}'", folder.display()));
    home.each_checkout_prints_its_name(|name, run| {
        home.set_native_result((name == "new").into());
        run.env("RUSTC_WRAPPER", &wrapper);
    });
}

#[test]
fn a_file_that_assembly_includes() {
    let source = r#"std::arch::global_asm!(concat!(".section .rodata\n.globl data\ndata: .incbin \"",
            env!("CARGO_MANIFEST_DIR"), "/blob\"\n.text"));
        extern "C" { static data: [u8; 3]; }
        pub fn value() -> String { String::from_utf8_lossy(unsafe { &data }).into() }"#;
    let home = Home::with_user("", source);
    home.0.append("app/Cargo.toml", "metadata.brine.rustc-codegen = ['user']\n");
    home.each_checkout_prints_its_name(|name, _| home.0.write("vendor/user/blob", name));
}

#[test]
fn a_library_of_the_system_that_a_build_script_is_linked_with() {
    let home = Home::with_user(
        "[build-dependencies]\nbinding = '1'",
        r#"pub fn value() -> &'static str { env!("AGE") }"#,
    );
    home.publish(
        "binding",
        "",
        r#"#[link(name = "native")] extern "C" { pub fn native() -> i32; }"#,
    );
    let script = r#"fn main() {
        println!("cargo::rustc-env=AGE={}", ["old", "new"][unsafe { binding::native() } as usize]);
    }"#;
    home.0.write("vendor/user/build.rs", script);
    let linker =
        home.0.script("linker", &format!("exec cc \"$@\" -L'{}'", home.0.path("native").display()));
    home.each_checkout_prints_its_name(|name, run| {
        home.set_native_result((name == "new").into());
        run.arg(format!("--config=target.{TARGET}.linker='{}'", linker.display()));
    });
}

#[test]
fn flags_that_a_wrapper_takes_from_a_file_for_one_crate() {
    let source = r#"pub fn value() -> &'static str { if cfg!(new) { "new" } else { "old" } }"#;
    let home = Home::with_user("", source);
    let flags = format!("$(cat '{}')", home.0.path("flags").display());
    let choice = format!("[ \"$CARGO_CRATE_NAME\" = user ] && FLAGS={flags}");
    let script = |name, next| home.0.script(name, &format!("{choice}\nexec {next} \"$@\" $FLAGS"));
    // Their names, and the compiler's library beside one, do not make them those programs.
    home.0.write("lib/librustc_driver.so", "");
    let (wrapper, compiler) = (script("bin/sccache", ""), script("bin/rustc", "rustc"));
    let outer = home.0.script("outer", &format!("exec '{}' \"$@\"", compiler.display()));
    for (variable, script) in [("RUSTC_WRAPPER", wrapper), ("RUSTC", compiler), ("RUSTC", outer)] {
        home.each_checkout_prints_its_name(|name, run| {
            home.check_out(name);
            home.0.write("flags", &format!("--cfg {name}"));
            run.env(variable, &script);
        });
    }
}

#[test]
fn generated_code_that_asks_for_its_own_path() {
    let source = r#"include!(concat!(env!("OUT_DIR"), "/code.rs"));
        #[track_caller] fn place() -> &'static str { std::panic::Location::caller().file() }"#;
    let home = Home::with_user("[dependencies]\nhere = '1'\n", source);
    home.publish("here", "", "#[macro_export] macro_rules! here { () => { file!() } }");
    let script = r#"fn main() {
        let path = std::env::var("OUT_DIR").unwrap() + "/code.rs";
        let code = std::env::var("PLACE").unwrap();
        std::fs::write(path, format!("pub fn value() -> &'static str {{ {code} }}")).unwrap();
    }"#;
    home.0.write("vendor/user/build.rs", script);
    let remapping = format!("--remap-path-prefix={}=~", home.0.root.display());
    for (place, flags) in [("here::here ! ()", ""), ("place()", &remapping)] {
        for name in ["old", "new"] {
            let checkout = home.check_out(name).display().to_string();
            let expected = if flags.is_empty() { checkout } else { format!("~/{name}") };
            let mut run = home.brine(name, "run -q");
            run.env("PLACE", place).env("RUSTFLAGS", flags);
            run.succeeds().says(&format!("{expected}/target/brine/"));
        }
    }
}

#[test]
fn the_value_of_a_variable_is_not_kept() {
    let home = Home::with_user("", r#"pub fn value() -> bool { option_env!("TOKEN").is_some() }"#);
    for checkout in ["old", "new", "new"] {
        home.brine(checkout, "run -q").env("TOKEN", "a \\ secret").succeeds().prints("true");
    }
    home.last_build_had(1, 0);
    home.0.command("grep", "-r --include=manifest secret caches").exits_with(1);
    home.brine("new", "run -q").succeeds().prints("false");
}
