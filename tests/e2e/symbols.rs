//! What a name means: preemption, `--wrap`, versions, aliases, and static libraries that meet.

use crate::harness::*;

const PROFILES: [(&str, &str); 2] = [("dev", "debug"), ("release", "release")];

fn library(kind: &str, source: &str) -> Project {
    let project = Project::new("");
    std::fs::rename(project.path("src/main.rs"), project.path("src/lib.rs")).unwrap();
    project.append("Cargo.toml", &format!("[lib]\ncrate-type = ['{kind}']\n"));
    project.write("src/lib.rs", source);
    project
}

fn build_with(project: &Project, profile: &str, options: &str) {
    let mut build = project.brine(&format!("build --profile {profile}"));
    build.env("RUSTFLAGS", format!("-Clink-arg=-Wl,{options}")).succeeds();
}

#[test]
fn a_c_program_preempts_a_cdylibs_symbols() {
    let project = library(
        "cdylib",
        r#"#[unsafe(no_mangle)] static mut LEVEL: i32 = 1;
        #[unsafe(no_mangle)] static LIMIT: i32 = 1;
        #[unsafe(no_mangle)] extern "C" fn hook() -> i32 { 1 }
        #[unsafe(no_mangle)] extern "C" fn digits() -> i32 { unsafe { LEVEL * 100 + by_name::LIMIT * 10 + hook() } }
        // rustc itself would fold the constant.
        mod by_name { unsafe extern "C" { pub static LIMIT: i32; } }
        #[unsafe(no_mangle)] extern "C" fn address() -> *const () { digits as _ }"#,
    );
    project.write(
        "host.c",
        r#"#include <stdio.h>
        extern int LEVEL;
        const int LIMIT = 2;
        int hook(void) { return 2; }
        int digits(void);
        void *address(void);
        int main(void) { LEVEL = 2; printf("%d %d", digits(), address() == (void *)digits); }"#,
    );
    project.write("list", "{ hook; };");
    for (profile, folder, options, output) in [
        ("dev", "debug", "-O1", "222 1"),
        ("release", "release", "-O1", "222 1"),
        ("release", "release", "-Bsymbolic-functions", "221 0"),
        ("release", "release", "-Bsymbolic", "111 0"),
        ("release", "release", "--dynamic-list=list", "112 0"),
    ] {
        build_with(&project, profile, options);
        let mut cc = project.command("cc", "-fno-pie -no-pie host.c -o host");
        cc.arg(project.built(folder).join("libapp.so")).succeeds();
        program(project.path("host")).succeeds().prints(output);
    }
}

#[test]
fn names_that_resemble_rustcs_are_the_users() {
    let source = r#"#[unsafe(export_name = "_ZN2ns3getEv")] extern "C" fn get() -> i32 { 1 }
        #[unsafe(no_mangle)] extern "C" fn _Read() -> i32 { 1 }
        #[unsafe(no_mangle)] extern "C" fn digits() -> i32 { get() * 10 + _Read() }"#;
    let replaces = "int digits(void); int _ZN2ns3getEv(void) { return 2; }
        int _Read(void) { return 3; } int main(void) { return digits(); }";
    let calls = "int _ZN2ns3getEv(void), _Read(void);
        int main(void) { return _ZN2ns3getEv() + _Read(); }";
    for (kind, file, host, code) in
        [("cdylib", "libapp.so", replaces, 23), ("staticlib", "libapp.a", calls, 2)]
    {
        let project = library(kind, source);
        project.write("host.c", host);
        project.brine("build --release").succeeds();
        project.command("cc", "host.c -o host").arg(project.built("release").join(file)).succeeds();
        program(project.path("host")).exits_with(code);
    }
}

#[test]
fn a_cdylib_exports_several_versions_of_a_name() {
    let project = library(
        "cdylib",
        r#"#[unsafe(no_mangle)] extern "C" fn level_old() -> i32 { 1 }
        #[unsafe(no_mangle)] extern "C" fn level_new() -> i32 { 2 }
        #[unsafe(no_mangle)] static TABLE_NEW: [i32; 3] = [3, 4, 5];
        std::arch::global_asm!(
            ".symver {}, level@V1", ".symver {}, level@@V2", ".symver TABLE_NEW, TABLE@@V2",
            sym level_old, sym level_new,
        );"#,
    );
    project.write("versions", "V1 { }; V2 { } V1;");
    project.write(
        "host.c",
        r#"__asm__(".symver old, level@V1");
        int old(void), level(void);
        extern int TABLE[];
        int main(void) { return old() * 100 + level() * 10 + TABLE[2]; }"#,
    );
    for (profile, folder) in PROFILES {
        build_with(&project, profile, "--version-script=versions");
        project
            .command("cc", "host.c -o host")
            .arg(project.built(folder).join("libapp.so"))
            .succeeds();
        program(project.path("host")).exits_with(125);
    }
}

#[test]
fn options_and_assembly_rename_symbols() {
    let helper = r#"#[unsafe(no_mangle)] pub extern "C" fn sensor() -> i32 { 1 }
        #[unsafe(no_mangle)] pub extern "C" fn replaced() -> i32 { 2 }
        pub fn both() -> [i32; 2] { [sensor(), replaced()] }"#;
    let main = r#"
        #[unsafe(no_mangle)] extern "C" fn __wrap_sensor() -> i32 { __real_sensor() + 100 }
        #[unsafe(no_mangle)] extern "C" fn substitute() -> i32 { 3 }
        extern "C" fn fallback() -> i32 { 4 }
        static PAIR: [i32; 2] = [5, 6];
        std::arch::global_asm!(
            ".weak on_interrupt", ".set on_interrupt, {fallback}",
            ".macro name_it new, old", "\\new = \\old + 4", ".endm", "name_it SECOND, {pair}",
            ".symver realpath, realpath@GLIBC_2.2.5", ".symver memcpy, memcpy@GLIBC_2.2.5",
            ".set magnitude, abs",
            fallback = sym fallback, pair = sym PAIR,
        );
        unsafe extern "C" {
            safe fn __real_sensor() -> i32;
            safe fn on_interrupt() -> i32;
            safe fn magnitude(number: i32) -> i32;
            safe static SECOND: i32;
            fn realpath(path: *const i8, out: *mut i8) -> *mut i8;
        }
        fn main() {
            // The old version refuses to allocate.
            let is_old = unsafe { realpath(c"/".as_ptr(), std::ptr::null_mut()) }.is_null();
            let copy = *std::hint::black_box(&[7_u8; 9000]);
            let values = [on_interrupt(), SECOND, magnitude(-8), std::hint::black_box(&copy)[0].into()];
            println!("{:?} {values:?} {is_old}", helper::both());
        }"#;
    let project = Project::with_helper(main, helper);
    for (profile, folder) in PROFILES {
        build_with(&project, profile, "--wrap=sensor,--defsym=replaced=substitute");
        let app = project.built(folder).join("app");
        program(&app).succeeds().prints("[101, 3] [4, 6, 8, 7] true\n");
        project.command("nm", "-D").arg(app).succeeds().says("memcpy@GLIBC_2.2.5");
    }
}

#[test]
fn a_scripts_numbers_do_not_move_with_the_image() {
    let project = Project::new(
        r#"unsafe extern "C" { static hook: u8; static count: u8; static size: u8; }
        #[used] #[unsafe(link_section = ".table")] static ENTRY: u32 = 1;
        fn main() {
            let numbers = std::hint::black_box([&raw const hook, &raw const count, &raw const size]);
            println!("{:?}", numbers.map(|it| it as usize));
        }"#,
    );
    let script = "SECTIONS { .table : { KEEP(*(.table)) last = .; } } INSERT AFTER .rodata;
        size = last - first; first = ADDR(.table); count = last; count -= first;";
    project.write("early.ld", &format!("{script} hook = DEFINED(absent) ? first : 0;"));
    build_with(&project, "dev", "-T,early.ld");
    program(project.built("debug").join("app")).succeeds().prints("[0, 4, 4]\n");
    project.write("late.ld", &format!("{script} hook = SIZEOF(.table) > 4 ? first : 7;"));
    build_with(&project, "dev", "-T,late.ld");
    program(project.built("debug").join("app")).succeeds().prints("[7, 4, 4]\n");
}

/// Both libraries depend on `helper`, whose state and constructor must exist once.
#[test]
fn static_libraries_share_a_program() {
    let helper = r#"use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
        static COUNT: AtomicI32 = AtomicI32::new(0);
        extern "C" fn prepare() { COUNT.fetch_add(5, Relaxed); }
        std::arch::global_asm!(
            ".pushsection .init_array,\"aw\"", ".p2align 3", ".quad {}", ".popsection", sym prepare,
        );
        #[used] #[unsafe(link_section = ".init_array")] static PREPARE: extern "C" fn() = prepare;
        pub fn next() -> i32 { COUNT.fetch_add(1, Relaxed) }
        #[unsafe(no_mangle)] extern "C" fn handler(n: u8) -> i32 {
            match n { 0 => next(), 1 => -next(), 2 => 7 * next(), 3 => 9, 4 => next() / 3, _ => 0 }
        }"#;
    let main = r#"#[link(name = "a", kind = "static")] unsafe extern "C" { safe fn a() -> usize; }
        fn main() { println!("{}", a()); }"#;
    let project = Project::with_helper(main, helper);
    let function = r#"() -> usize {
        let text = std::panic::catch_unwind(|| helper::next().to_string()).unwrap();
        print!("{text} ");
        println!();
        text.len()
    }"#;
    add_static_libraries(&project, function);
    project.write(
        "host.c",
        "long a(void), b(void); __attribute__((weak)) int handler(char n) { return 0; }
        int main(void) { a(); b(); return handler(0); }",
    );
    for (profile, folder) in PROFILES {
        project.brine(&format!("build -p a -p b --profile {profile}")).succeeds();
        let libraries = ["liba.a", "libb.a"].map(|name| project.built(folder).join(name));
        for linker in ["", "-fuse-ld=lld -B/usr/lib/llvm-22/bin"] {
            let mut cc = project.command("cc", &format!("{linker} host.c -o host"));
            assert_eq!(cc.args(&libraries).succeeds().stderr, "");
            program(project.path("host")).exits_with(12).prints("10 \n11 \n");
        }
        let search = format!("-L{}", project.built(folder).display());
        project.command("rustc", &format!("--edition=2024 src/main.rs {search}")).succeeds();
        program(project.path("main")).succeeds().prints("10 \n2\n");
        project
            .brine(&format!("build -p app --profile {profile}"))
            .env("RUSTFLAGS", search)
            .succeeds();
        program(project.built(folder).join("app")).succeeds().prints("10 \n2\n");
    }
}

/// Makes `helper` a dependency of the program and of the static libraries `a` and `b`. Each prints
/// the state that it sees, and the text returned is what a program from cargo prints.
pub fn with_shared_helper() -> (Project, &'static str) {
    let helper = r#"use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
        static PRIVATE: AtomicI32 = AtomicI32::new(0);
        pub static PUBLIC: AtomicI32 = AtomicI32::new(0);
        #[unsafe(no_mangle)] static NAMED: AtomicI32 = AtomicI32::new(0);
        thread_local!(static LOCAL: AtomicI32 = AtomicI32::new(0));
        extern "C" fn prepare() { PRIVATE.fetch_add(10, Relaxed); }
        #[unsafe(no_mangle)] extern "C" fn prepare_named() { NAMED.fetch_add(20, Relaxed); }
        macro_rules! constructor { ($item:item) => {
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
            #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
            $item
        } }
        constructor!(static PREPARE: extern "C" fn() = prepare;);
        constructor!(#[unsafe(no_mangle)] static PREPARE_NAMED: extern "C" fn() = prepare_named;);
        pub fn show() {
            let next = |count: &AtomicI32| count.fetch_add(1, Relaxed);
            println!("{} {} {} {}", next(&PRIVATE), next(&PUBLIC), next(&NAMED), LOCAL.with(next));
        }"#;
    let main = r#"unsafe extern "C" { safe fn a(); safe fn b(); }
        fn main() { helper::show(); a(); b(); helper::show(); }"#;
    let project = Project::with_helper(main, helper);
    // The libraries stand before `helper` on the link line in one profile, and after it in the other.
    let script = r#"fn main() {
        println!("cargo:rustc-link-search={}", std::env::var("LIBRARIES").unwrap());
        let key = if std::env::var("PROFILE").unwrap() == "debug" { "lib=" } else { "arg=-l" };
        println!("cargo:rustc-link-{key}a\ncargo:rustc-link-{key}b");
    }"#;
    project.write("build.rs", script);
    add_static_libraries(&project, "() { helper::show() }");
    (project, "10 0 20 0\n11 1 21 1\n12 2 22 2\n13 3 23 3\n")
}

/// The libraries `a` and `b` depend on `helper`, and each has a `function` of its own name.
fn add_static_libraries(project: &Project, function: &str) {
    project.append("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\n");
    for name in ["a", "b"] {
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[lib]\ncrate-type = ['staticlib']\n\
             [dependencies]\nhelper.path = '../helper'\n"
        );
        project.write(&format!("{name}/Cargo.toml"), &manifest);
        let source = format!("#[unsafe(no_mangle)] extern \"C\" fn {name}{function}");
        project.write(&format!("{name}/src/lib.rs"), &source);
    }
}

#[test]
fn a_rust_program_shares_a_crate_with_static_libraries() {
    let (project, in_all) = with_shared_helper();
    let run = |profile: &str, folder: &str| {
        let line = format!("build -p app --profile {profile}");
        let built = project.brine(&line).env("LIBRARIES", project.built(folder)).succeeds();
        (built, program(project.built(folder).join("app")).succeeds())
    };
    for (profile, folder) in PROFILES {
        project.brine(&format!("build -p a -p b --profile {profile}")).succeeds().omits("warning");
        let (built, ran) = run(profile, folder);
        built.omits("warning");
        ran.prints(in_all);
    }

    let listed = r#"std::arch::global_asm!(
        ".pushsection .init_array", ".balign 8", ".quad prepare_named", ".popsection");"#;
    project.append("helper/src/lib.rs", listed);
    run("dev", "debug").0.says("a static library holds another build of crate `helper`");
    project.brine("build -p a -p b").succeeds().omits("warning");
    project.append("src/main.rs", "// As with cargo, a changed library alone does not link again.");
    let (built, ran) = run("dev", "debug");
    built.omits("warning");
    ran.prints("10 0 40 0\n11 1 41 1\n12 2 42 2\n13 3 43 3\n");

    let labelled = r#"std::arch::global_asm!(
        ".pushsection .fini_array", ".balign 8", "entry: .quad prepare_named", ".popsection",
        ".pushsection .data.entry", ".quad entry", ".popsection");"#;
    project.append("helper/src/lib.rs", labelled);
    project.brine("build -p a").succeeds().says("crate `helper` lists a constructor in assembly");
}

#[test]
fn native_numbers_and_large_data_are_reached() {
    let project = Project::new(
        r#"unsafe extern "C" { static _binary_blob_size: u8; static mut first: u8; static mut second: u8; }
        fn main() {
            unsafe { (first, second) = std::hint::black_box((1, 2)) };
            println!("{} {}", &raw const _binary_blob_size as usize, unsafe { first + second });
        }"#,
    );
    project.write("blob", "hello");
    project.write("large.c", "char first[9UL << 28], second[9UL << 28];");
    project.command("cc", "-mcmodel=medium -fPIC -c large.c").succeeds();
    build_with(&project, "dev", "large.o,-b,binary,blob,-b,elf");
    program(project.built("debug").join("app")).succeeds().prints("5 3\n");

    if has_aarch64_linux() {
        project.write("large.c", "char first[17UL << 28], second[17UL << 28];");
        project.command("aarch64-linux-gnu-gcc", "-fdata-sections -c large.c").succeeds();
        let mut run = project.brine(&format!("run --target {AARCH64_LINUX}"));
        run.env("RUSTFLAGS", "-Clink-arg=-Wl,large.o,-b,binary,blob,-b,elf")
            .succeeds()
            .prints("5 3\n");
    }
}

const HUGE: &str = r#"use std::hint::black_box;
    const SIZE: usize = 9 << 28;
    static mut FIRST: [u8; SIZE] = [0; SIZE];
    static mut SECOND: [u8; SIZE] = [0; SIZE];
    static mut FILLED: [u8; 1 << 17] = [3; 1 << 17];
    static TABLE: [u8; 1 << 17] = [4; 1 << 17];
    static mut SMALL: u8 = 0;
    fn main() {
        unsafe {
            (FIRST[SIZE - 1], SECOND[SIZE - 1], SMALL) = black_box((1, 2, 5));
            let (last, some) = black_box((SIZE - 1, 9));
            FILLED[some] += 0 * black_box(1);
            println!("{:?}", [FIRST[last], SECOND[last], FILLED[some], TABLE[some], SMALL]);
        }
    }"#;

#[test]
fn the_advised_code_model_reaches_huge_statics() {
    let project = Project::new(HUGE);
    project.brine("build").fails().says("-Ccode-model=medium").omits("glibc");
    let mut with_static_glibc = project.brine("build");
    with_static_glibc.env("RUSTFLAGS", "-Ccode-model=medium -Ctarget-feature=+crt-static");
    with_static_glibc.fails().says("link glibc dynamically");
    let mut runs = vec![
        ("run", "-Ccode-model=medium"),
        ("run --release", "-Ccode-model=large -Crelocation-model=static"),
    ];
    let for_arm = format!("run --release --target {AARCH64_LINUX}");
    runs.extend(has_aarch64_linux().then_some((&*for_arm, "-Ccode-model=large")));
    for (line, flags) in runs {
        project.brine(line).env("RUSTFLAGS", flags).succeeds().prints("[1, 2, 3, 4, 5]\n");
    }
}
