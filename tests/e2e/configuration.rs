//! What the user has configured for cargo keeps working.

use crate::harness::*;
use std::process::Command;

const PRINTS_CFG: &str = r#"#![allow(unexpected_cfgs)]
    fn main() { println!("{} {}", cfg!(marked), env!("SCRIPT_MARKED")); }"#;
const SCRIPT_PRINTS_CFG: &str = r#"#![allow(unexpected_cfgs)]
    fn main() { println!("cargo::rustc-env=SCRIPT_MARKED={}", cfg!(marked)); }"#;

#[test]
fn rustflags_reach_the_same_crates_as_with_cargo() {
    let project = Project::new(PRINTS_CFG);
    project.write("build.rs", SCRIPT_PRINTS_CFG);
    project.brine("run").succeeds().prints("false false\n");
    project.brine("run").env("RUSTFLAGS", "--cfg marked").succeeds().prints("true true\n");
    project.brine("run").succeeds().prints("false false\n");

    project.write(".cargo/config.toml", "target.'cfg(unix)'.rustflags = ['--cfg', 'marked']");
    project.brine("run").succeeds().prints("true true\n");
    project.brine(&format!("run --target {TARGET}")).succeeds().prints("true false\n");
}

/// Cargo is the judge. The wrapper stops each build at its first crate, which is the build script.
#[test]
fn a_build_script_gets_the_flags_that_cargo_finds_in_all_its_sources() {
    let project = Project::new(HELLO);
    project.write("build.rs", "fn main() {}");
    let body =
        r#"case "$*" in *build_script_build*) echo "$*" > "$0.log"; exit 1;; esac; exec "$@""#;
    project.script("tools/stop", body);
    let flags = |name: &str| format!("rustflags = ['--cfg', 'from_{name}']\n");
    let build = |name| format!("[build]\n{}", flags(name));
    let includes = "include = ['a.toml', { path = 'no.toml', optional = true }, '../more/b.toml']";
    project.write(".cargo/config.toml", &format!("{includes}\n{}", build("near")));
    project.write(".cargo/a.toml", &format!("\u{feff}{}jobs = 'default'\r\n", build("a")));
    project.write("more/b.toml", &format!("include = ['in/c.toml']\n{}", build("b")));
    project.write("more/in/c.toml", &format!("{}rustc-wrapper = '../tools/stop'", build("c")));
    project.write("../.cargo/config", &build("far"));
    project.write("../.cargo/config.toml", &build("hidden"));
    project.write("../home/config.toml", &build("home"));
    project.write("given.toml", &build("given"));
    let tables = [("'cfg(unix)'", "unix"), ("'cfg(windows)'", "windows"), (TARGET, "triple")];
    let tables = tables.into_iter().chain([("'cfg(from_triple)'", "second_round")]);
    let tables = tables.map(|(key, name)| format!("[target.{key}]\n{}", flags(name)));
    project.write("targets.toml", &tables.collect::<String>());

    let (in_build, in_target) =
        ("CARGO_BUILD_RUSTFLAGS", "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS");
    let strings = "--config target.'cfg(unix)'.rustflags='--cfg=from_first' \
                   --config target.'cfg(unix)'.rustflags='--cfg=from_last'";
    for (options, variable) in [
        ("", "UNRELATED"),
        ("--config given.toml --config build.rustflags=['--cfg=from_option']", in_build),
        ("--config include=['targets.toml']", in_target),
        (strings, in_target),
        ("--config targets.toml", "RUSTFLAGS"),
    ] {
        let seen = |mut build: Command| {
            project.write("tools/stop.log", "");
            build.env("CARGO_HOME", project.path("../home")).env(variable, "--cfg  from_variable");
            build.env("CARGO_NET_GIT_FETCH_WITH_CLI", "1").fails();
            let log = project.read("tools/stop.log");
            let names =
                log.split("from_").skip(1).filter_map(|rest| rest.split_whitespace().next());
            names.collect::<Vec<_>>().join(" ")
        };
        let line = format!("build {options}");
        let expected = seen(project.cargo(&line));
        assert_ne!(expected, "", "{options}");
        assert_eq!(seen(project.brine(&line)), expected, "{options}");
    }
}

#[test]
fn an_included_file_may_decide_a_profile() {
    let project = Project::new(HELLO);
    project.write(".cargo/config.toml", "include = ['more.toml']");
    project.write(".cargo/more.toml", "profile.release.incremental = false");
    project.brine("build --release -v").succeeds().says("--crate-name app").omits("incremental=");
}

#[test]
fn no_vectorize_loops_is_honoured_though_the_cache_holds_the_vector_loop() {
    let project = Project::new(
        "#[inline(never)] fn bump(items: &mut [u32]) { for item in items { *item += 3 } }
        fn main() { bump(std::hint::black_box(&mut [1; 99])) }",
    );
    let code = |flags| {
        project.brine("build --release").env("RUSTFLAGS", flags).succeeds();
        let mut objdump = project.command("objdump", "-C --disassemble=app::bump");
        objdump.arg(project.built("release/app")).succeeds().says("ret")
    };
    code("").says("paddd");
    code("-Cno-vectorize-loops").omits("paddd");
}

#[test]
fn rustdocflags_and_the_users_rustdoc_are_kept() {
    let project = Project::new(HELLO);
    project.write("src/lib.rs", "//! ```\n//! assert!(cfg!(marked));\n//! ```\n");
    project.script("tools/doc", r#"echo "own rustdoc" >&2; exec rustdoc "$@""#);
    let config = "[build]\nrustdoc = 'tools/doc'\nrustdocflags = ['--cfg', 'marked']\n";
    project.write(".cargo/config.toml", config);
    project.brine("test --doc").succeeds().says("1 passed").says("own rustdoc");
}

#[test]
fn the_users_wrapper_is_called_with_brines_flags() {
    let project = Project::new(HELLO);
    let body = r#"echo "$@" >> "$(dirname "$0")/log"; exec "$@""#;
    let wrapper = project.script("tools/wrap", body);
    let assert_wrapped = |build: &mut std::process::Command| {
        project.write("tools/log", "");
        project.append("src/main.rs", "\n");
        build.succeeds().prints("hello\n");
        assert!(project.read("tools/log").contains("-Clinker-plugin-lto"));
    };
    assert_wrapped(project.brine("run").env("RUSTC_WRAPPER", &wrapper));
    assert_wrapped(project.brine("run").env("RUSTC_WORKSPACE_WRAPPER", &wrapper));
    assert_wrapped(&mut project.brine("run --config build.rustc-wrapper='tools/wrap'"));
    project.write(".cargo/config.toml", "build.rustc-wrapper = 'tools/wrap'");
    assert_wrapped(project.brine("run").current_dir(project.path("src")));
}

#[test]
fn brine_adds_no_path_that_would_keep_a_compiler_cache_from_finding_an_rlib() {
    let project = Project::with_helper(HELLO, "");
    let body = r#"case "$*" in *"--crate-name helper"*) echo "$*" > ../log;; esac; exec "$@""#;
    project.brine("build").env("RUSTC_WRAPPER", project.script("wrap", body)).succeeds();
    let log = project.read("../log");
    let (_, added) = log.split_once("-Clinker-plugin-lto").unwrap();
    assert!(!added.contains('/'), "{added}");
}

#[test]
fn the_users_linker_serves_only_build_scripts_and_the_runner_runs() {
    let project = Project::new(HELLO);
    project.write("build.rs", "fn main() {}");
    project.script("tools/cc", r#"echo linked >> "$(dirname "$0")/log"; exec cc "$@""#);
    project.script("tools/run", r#"echo runner; exec "$@""#);
    let config = format!(
        "[target.{TARGET}]\nlinker = 'tools/cc'\nrunner = 'tools/run'\n\
         rustflags = ['-Clink-arg=-fuse-ld=bfd']\n"
    );
    project.write(".cargo/config.toml", &config);
    project.brine("run").succeeds().prints("runner\nhello\n");
    assert_eq!(project.read("tools/log"), "linked\n");
    assert!(is_linked_by_brine(&project.built("debug/app")));
}

#[test]
fn output_goes_under_brine_in_the_users_folders() {
    let project = Project::new(HELLO);
    let is_built_in = |folder| project.path(&format!("{folder}/brine/{TARGET}/debug/app")).exists();
    project.write(".cargo/config.toml", "[build]\ntarget-dir = 'one'\nbuild-dir = 'work'\n");
    project.brine("run").succeeds().prints("hello\n");
    project.brine("build").env("CARGO_TARGET_DIR", "two").succeeds();
    project.brine("build --target-dir three").env("CARGO_TARGET_DIR", "two").succeeds();
    assert!(is_built_in("one") && is_built_in("two") && is_built_in("three"));
    assert!(project.path("work/brine").exists() && !project.path("work/debug").exists());
    assert!(is_linked_by_brine(&project.path(&format!("one/brine/{TARGET}/debug/app"))));
}

#[test]
fn a_nested_cargo_is_left_alone_and_a_nested_brine_works() {
    let project = Project::new(
        r#"fn main() {
            let mut args = std::env::args().skip(1);
            let mut nested = std::process::Command::new(args.next().unwrap());
            assert!(nested.args(args).current_dir("inner").status().unwrap().success());
        }"#,
    );
    project.write("inner/Cargo.toml", "[package]\nname = 'inner'\nedition = '2024'\n");
    project.write("inner/src/main.rs", HELLO);

    let nested = ["run", "--target", TARGET];
    project.brine("run --").arg(env!("CARGO")).args(nested).succeeds().prints("hello\n");
    assert!(!is_linked_by_brine(&project.path(&format!("inner/target/{TARGET}/debug/inner"))));
    project.brine("run --").arg(&*BRINE).args(nested).succeeds().prints("hello\n");
    assert!(is_linked_by_brine(&project.path(&format!("inner/target/brine/{TARGET}/debug/inner"))));
}

#[test]
fn build_scripts_have_debug_information_only_if_asked() {
    let project = Project::new(HELLO);
    project.write("build.rs", "fn main() {}");
    let has_it = |build: &mut Command| {
        let log = build.succeeds().stderr;
        let script = log.lines().find(|line| line.contains("--crate-name build_script_build"));
        script.expect("it is compiled again").contains("debuginfo=2")
    };
    assert!(!has_it(&mut project.brine("build -v")));
    assert!(has_it(
        project.brine("build -v").env("CARGO_PROFILE_DEV_BUILD_OVERRIDE_DEBUG", "true")
    ));
    project.brine("clean").succeeds();
    project.append("Cargo.toml", "[profile.dev.build-override]\ndebug = true\n");
    assert!(has_it(&mut project.brine("build -v")));
}

#[test]
fn there_is_one_codegen_unit_unless_the_build_is_incremental() {
    let project = Project::new(HELLO);
    let body = r#"case "$*" in *-Ccodegen-units=1*) echo "one unit" >&2;; esac; exec "$@""#;
    let wrapper = project.script("wrap", body);
    let mut build = project.brine("build --release");
    build.env("RUSTC_WRAPPER", &wrapper).succeeds().omits("one unit");
    build.env("CARGO_INCREMENTAL", "0").succeeds().says("one unit");
}

#[test]
fn a_profile_that_asks_for_llvms_work_still_builds() {
    let project = Project::with_helper(
        r#"fn main() { println!("{}", helper::two()); }"#,
        "pub fn two() -> u8 { 2 }",
    );
    let profile = "lto = 'fat'\ndebug = true\nsplit-debuginfo = 'packed'\npanic = 'abort'\n";
    project.append("Cargo.toml", &format!("[profile.release]\n{profile}"));
    project.brine("run --release").succeeds().prints("2\n").says("`split-debuginfo` has no effect");
    assert!(is_linked_by_brine(&project.built("release/app")));
}

#[test]
fn flags_choose_a_proc_macros_dependencies_and_reach_its_doctests() {
    let helper = r#"#![allow(unexpected_cfgs)]
        //! ```
        //! assert!(cfg!(in_docs));
        //! ```
        #[cfg(marked)] use extra as _;
        const _: () = assert!(cfg!(marked) == (env!("SEEN").len() == "true".len()));"#;
    let script = r#"fn main() {
        println!("cargo::rustc-env=SEEN={}", std::env::var("CARGO_CFG_MARKED").is_ok());
    }"#;
    let project = Project::with_helper(HELLO, helper);
    project.append("Cargo.toml", "[workspace]\n");
    let tables = "[lib]\nproc-macro = true\n[target.'cfg(marked)'.dependencies]\n";
    project.append("helper/Cargo.toml", &format!("{tables}extra.path = '../extra'\n"));
    project.write("helper/build.rs", script);
    project.write("extra/Cargo.toml", "[package]\nname = 'extra'\nedition = '2024'\n");
    project.write("extra/src/lib.rs", "");
    project.brine("build -p helper").succeeds();
    let flags = "[build]\nrustflags = '--cfg marked'\nrustdocflags = '--cfg in_docs'\n";
    project.write(".cargo/config.toml", flags);
    project.brine("test --doc -p helper").succeeds().says("1 passed");
}
