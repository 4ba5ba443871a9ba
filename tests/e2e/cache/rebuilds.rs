//! What a rebuild does early or remembers changes no result.

use super::{SavedLink, WORDS, count};
use crate::harness::*;
use std::fs;

#[test]
fn a_linker_that_starts_early_gives_the_same_program_and_the_same_errors() {
    let project = Project::new(WORDS);
    // Cargo then has a token to spare, however many cores there are.
    let build = || project.brine("run -j4 --timings");
    build().succeeds().omits("links started early");
    // The new program is the smaller, and then the larger.
    for source in [HELLO, WORDS] {
        project.write("src/main.rs", source);
        _ = fs::remove_dir_all(project.path("saved"));
        build().args(["--save-links", "saved"]).succeeds();
        assert_eq!(count(&project, "links started early"), 1);
        let program = fs::read(project.built("debug/app")).unwrap();
        assert!(program == SavedLink::only_one_in(&project).uncached);
    }

    // An optimised link takes the bodies that have been decoded for it, with their debug records.
    for source in [WORDS.to_owned(), format!("{WORDS}\n#[used] static MORE: u8 = 1;")] {
        project.write("src/main.rs", &source);
        _ = fs::remove_dir_all(project.path("saved"));
        build().args(["--config=profile.dev.opt-level=2", "--save-links", "saved"]).succeeds();
    }
    assert_eq!(count(&project, "links started early"), 1);
    let program = fs::read(project.built("debug/app")).unwrap();
    assert!(program == SavedLink::only_one_in(&project).uncached);

    project
        .write("src/main.rs", r#"unsafe extern "C" { safe fn absent(); } fn main() { absent() }"#);
    build().fails().says("absent").omits("brine died");
    project.write("src/main.rs", WORDS);
    let wrapper = project.script("wrapper", "rm -f \"$BRINE_EARLY_LINKER\"\nexec \"$@\"");
    build().env("RUSTC_WRAPPER", wrapper).succeeds().prints("2\n").omits("links started early");
}

#[test]
fn a_link_that_begins_before_its_call_counts_only_if_that_is_as_foreseen() {
    let project = Project::new(HELLO);
    for value in [1, 2] {
        project.write("value.c", &format!("int value(void) {{ return {value}; }}"));
        project.command("cc", &format!("-c value.c -o {value}.o")).succeeds();
    }
    // Stands between rustc and the linker. It leaves time for a guess, and then does what `change` says.
    let linker = r#"sleep 0.4; object=1.o; . ./change
        exec env -u PWD -u OLDPWD -u SHLVL -u _ "$(cat linker)" "$@" $object"#;
    project.script("slow/brine-linker", linker);
    let wrapper = r#"for word; do case $word in -Clinker=*) echo "${word#*=}" > linker; slow=-Clinker=slow/brine-linker; esac; done
        exec "$@" $slow"#;
    let wrapper = project.script("wrapper", wrapper);
    let mut edits = 0;
    let mut is_foreseen = |change: &str, value: i32| {
        edits += 1;
        let main = format!("fn main() {{ print!(\"{{}}\", {edits}00 + value()) }}");
        project.write("src/main.rs", &(main + r#"unsafe extern "C" { safe fn value() -> i32; }"#));
        project.write("change", change);
        let mut run = project.brine("run -j4 --timings");
        ["PWD", "OLDPWD", "SHLVL", "_"].iter().for_each(|name| _ = run.env_remove(name));
        let ran = run.env("RUSTC_WRAPPER", &wrapper).succeeds().prints(&format!("{edits}0{value}"));
        ran.stderr.contains("links foreseen")
    };
    assert!(!is_foreseen("", 1));
    assert!(is_foreseen("", 1));
    let each = |action| format!("for file; do case $file in {action} \"$file\"; esac; done");
    assert!(!is_foreseen(&each("*.rcgu.o) touch"), 1));
    assert!(!is_foreseen("object=2.o", 2));
    assert!(is_foreseen("object=2.o", 2));
    assert!(!is_foreseen("object=2.o; export BRINE_TRY_LLVM=1", 2));
    assert!(!is_foreseen(&format!("object=2.o; {}", each("*/symbols.o) echo >>")), 2));
}

#[test]
fn a_linker_that_starts_early_writes_to_the_streams_that_rustc_reads() {
    let project = Project::new(HELLO);
    let line = "rustc -j4 --timings -- -Wlinker-messages -Clink-arg=-Wl,-Map=/dev/stderr";
    project.brine(line).succeeds().says(".text");
    project.write("src/main.rs", WORDS);
    project.brine(line).succeeds().says("links started early").says(".text");
}

#[test]
fn cargo_is_asked_about_the_workspace_only_when_its_answer_may_differ() {
    let project = Project::new(HELLO);
    let manifest = project.read("Cargo.toml").replace("[workspace]", "");
    project.write("Cargo.toml", &(manifest + "\n[workspace]\nmembers = ['crates/*']\n"));
    let add_member = |name: &str, rest: &str| {
        let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
        project.write(&format!("crates/{name}/Cargo.toml"), &manifest);
        project.write(&format!("crates/{name}/src/lib.rs"), "");
    };
    add_member("first", "");
    let cargo = project.script("logging-cargo", "echo $1 >> log\nexec cargo \"$@\"");
    let build = || project.brine("build").env("CARGO", &cargo).finishes();
    let remember = || {
        // Files that have just changed are never trusted.
        std::thread::sleep(std::time::Duration::from_millis(4100));
        build();
        project.write("log", "");
        build();
        assert_eq!(project.read("log"), "build\n");
    };
    build();
    remember();
    add_member("second", "[package.metadata.brine]\n");
    build().says("brine does not read `[package.metadata.brine]`");
    add_member("second", "");
    remember();
    project.write(".cargo/config.toml", "build.build-dir = 'elsewhere'");
    build();
    assert!(project.path("elsewhere/brine").exists());
}
