//! Help, suggestions, and the commands that brine passes on to cargo.

use crate::harness::*;

#[test]
fn each_command_has_its_own_help() {
    let project = Project::new(HELLO);
    let overview = project.command(&*BRINE, "--help").succeeds().stdout;
    let rows = overview.split("\n\n").find(|section| section.starts_with("Commands:")).unwrap();
    let names = rows.lines().skip(1).filter_map(|row| row.trim().split([' ', ',']).next());
    for name in names.filter(|name| !["check", "clippy"].contains(name)) {
        let help = project.command(&*BRINE, &format!("{name} --help")).succeeds();
        let help = help.says(&format!("Usage: cargo brine {name} ")).says("Examples:");
        project.command(&*BRINE, &format!("help {name}")).succeeds().prints(&help.stdout);
    }
    project.brine("test -h").succeeds().says("--remarks").says("--no-fail-fast").omits("--grace");
    project.brine("watch bench -h").succeeds().says("--grace").says("--no-run");
    project.brine("doctor -h").succeeds().says("--target").omits("--remarks");
}

#[test]
fn a_slip_gets_a_suggestion_and_no_sight_of_brines_own_arguments() {
    let project = Project::new(HELLO);
    for (line, code, advice) in [
        ("biuld", 101, "did you mean `build`?"),
        ("metadta", 101, "did you mean `metadata`?"),
        ("watch tset", 101, "did you mean `test`?"),
        ("doctor --targte x", 101, "did you mean `--target`?"),
        ("run --remark", 1, "did you mean `--remarks`?"),
        ("watch --ignor x", 101, "did you mean `--ignore`?"),
        ("--thread 2 build", 101, "did you mean `--threads`?"),
        ("test --relaese", 1, "'--release'"),
        ("image a.uf2", 101, "add `--family rp2040`"),
        ("image a.uf2 --family pico", 101, "`pico` is no UF2 family"),
        ("image a.bin --family rp2040", 101, "only a UF2 file has a `--family`"),
        ("build --family rp2040", 101, "`build` does not take `--family`"),
        ("image a.bin -r --profile dev", 1, "cannot be used with"),
        ("clean --remarks", 101, "`clean` does not take `--remarks`"),
        ("--remarks check", 101, "`check` does not take `--remarks`"),
    ] {
        let ran = project.brine(line).env("CARGO_TERM_COLOR", "always").exits_with(code);
        ran.says(advice).omits("--config").omits("--target-dir").omits("error: error");
    }
    assert!(!project.path("target").exists());
}

#[test]
fn brine_can_be_named_as_cargo() {
    let project = Project::new(HELLO);
    let aliases = "[alias]\ngo = ['quiet-run', '--', 'a b']\nquiet-run = 'brine run -q'\n\
                   where = 'locate-project'\nround = 'round'";
    project.write(".cargo/config.toml", aliases);
    let as_cargo = |line| project.command(&*BRINE, line).env("CARGO", &*BRINE).finishes();
    for line in ["-V", "-vV", "where", "-q metadata --no-deps --format-version 1", "help new"] {
        as_cargo(line).prints(&project.cargo(line).succeeds().stdout);
    }
    as_cargo("check").says("Checking app").omits("note:");
    as_cargo("round").says("recursive");
    as_cargo("go").prints("hello\n");
    assert!(is_linked_by_brine(&project.built("debug/app")));
}

#[test]
fn a_toolchain_is_chosen_through_rustup() {
    let project = Project::new(HELLO);
    project.script("tools/rustup", r#"echo "$1 $2 ${CARGO-unset}"; shift 2; exec "$@""#);
    let mut brine = project.command(&*BRINE, "brine +other --version");
    brine.env("PATH", path_after(&project.path("tools"))).env("CARGO", env!("CARGO"));
    brine.succeeds().says("run other unset\ncargo-brine ");
}

#[test]
fn install_and_other_subcommands_build_with_brine_and_the_users_wrapper() {
    let project = Project::new(HELLO);
    let wrapper = project.script("../wrap", r#"echo "$*" >> "$0.log"; exec "$@""#);
    let mut install = project.brine("install --path . --root ../root");
    install.env("RUSTC_WRAPPER", wrapper).succeeds();
    assert!(project.read("../wrap.log").contains("--crate-name app"));
    assert!(is_linked_by_brine(&project.path("../root/bin/app")));
    program(project.path("../root/bin/app")).succeeds().prints("hello\n");

    project.script("../tools/cargo-ship", r#"exec "$CARGO" build"#);
    project.brine("ship").env("PATH", path_after(&project.path("../tools"))).succeeds();
    assert!(is_linked_by_brine(&project.path("target/debug/app")));
}

#[test]
fn a_build_ends_by_saying_where_its_products_are() {
    let project = Project::new(r#"fn main() { println!("{}", cfg!(extra)); }"#);
    project.write("src/lib.rs", "");
    let ends_with = |line, name: &str| {
        let ran = project.brine(line).succeeds().prints("");
        let last = format!("       Built target/brine/{TARGET}/debug/{name}\n");
        assert!(ran.stderr.ends_with(&last), "{ran}");
    };
    ends_with("build", "app");
    ends_with("build --message-format short", "app");
    project.brine("build -q").succeeds().omits("Built");
    ends_with("rustc --lib --crate-type cdylib", "libapp.so");
    ends_with("rustc --bin app -- --cfg extra", "app");
    assert!(is_linked_by_brine(&project.built("debug/app")));
    program(project.built("debug/app")).succeeds().prints("true\n");

    project.write(".cargo/config.toml", "build.target = 'wasm32-unknown-unknown'");
    project.brine("clean").succeeds();
    assert!(!project.path("target/brine").exists());
}
