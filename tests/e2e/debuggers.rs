//! What gdb, backtraces and profilers make of brine's debug information. Where they can, the tests
//! take rustc's own build of the same program as the judge.

use crate::harness::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

struct Builds {
    project: Project,
    /// Plain cargo's, in the dev profile.
    reference: PathBuf,
    dev: PathBuf,
    release: PathBuf,
}

static BUILDS: LazyLock<Builds> = LazyLock::new(|| {
    let project = Project::copy("debuggee");
    project.cargo("build").succeeds();
    project.brine("build").succeeds();
    project.brine("build --release").succeeds();
    Builds {
        reference: project.path("target/debug/debuggee"),
        dev: project.built("debug/debuggee"),
        release: project.built("release/debuggee"),
        project,
    }
});

fn has_gdb() -> bool {
    has_tool("gdb") && has_tool("rust-gdb")
}

/// `FILE:LINE` of the line that ends in this comment.
fn at(comment: &str) -> String {
    let in_file = |file| {
        let text = BUILDS.project.read(&format!("src/{file}"));
        let index = text.lines().position(|line| line.ends_with(&format!("// {comment}")))?;
        Some(format!("{file}:{}", index + 1))
    };
    ["main.rs", "values.rs"].into_iter().find_map(in_file).expect(comment)
}

/// What gdb prints for these commands, without the addresses.
fn gdb(path: &Path, commands: &[&str]) -> String {
    let mut gdb = program("rust-gdb");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex", "set width 0"]);
    gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
    let ran = gdb.arg(path).current_dir(&BUILDS.project.root).succeeds();
    let mut parts = ran.stdout.split("0x");
    let first = parts.next().unwrap_or_default();
    let text: String = [first]
        .into_iter()
        .chain(parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit())))
        .collect();
    text.replace(" in debuggee::", "debuggee::")
}

/// Runs the commands on rustc's build and on brine's, which must look alike.
#[track_caller]
fn as_with_rustc(commands: &[&str]) -> String {
    let [expected, actual] = [&BUILDS.reference, &BUILDS.dev].map(|path| gdb(path, commands));
    // rustc loses some large arguments, and variants that have a negative discriminant.
    let is_lost = |line: &str| line.contains("<optimized out>") || line.contains("<error reading");
    // The instances of a generic function are numbered by address.
    let [theirs, ours] = [&expected, &actual].map(|it| it.replace("3.2,", "3.1,"));
    let agree = theirs.lines().count() == ours.lines().count()
        && theirs.lines().zip(ours.lines()).all(|(theirs, ours)| theirs == ours || is_lost(theirs));
    assert!(agree, "--- rustc\n{expected}\n--- brine\n{actual}");
    actual
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place: {text}")).1;
    }
}

#[test]
fn gdb_shows_the_values_that_it_shows_with_rustc() {
    if !has_gdb() {
        return;
    }
    let stops =
        ["all are set", "in a closure", "in a method"].map(|it| format!("break {}", at(it)));
    let mut commands: Vec<_> = stops.iter().map(String::as_str).collect();
    commands.extend(["run", "info locals", "p *object.pointer", "p shared", "ptype boxed"]);
    commands.extend(["p debuggee::values::COUNTER", "p debuggee::values::GREETING"]);
    commands.extend(["continue", "info locals", "info args", "up", "p owned"]);
    commands.extend(["continue", "info args", "p *self", "continue", "info args", "p *self"]);
    let shown = as_with_rustc(&commands);
    for value in [
        "small = 1007",
        "negative = -7",
        "double = 0.875",
        "text = \"text\"",
        "owned = \"owned 7\"",
        "list = Vec(size=3) = {1, 2, 7}",
        "[2] = \"two\"",
        "some = core::option::Option<u8>::Some(7)",
        "Niche::Holds(true)",
        "Signed::Below(1)",
        "captured = \"owned 7\"",
        "moved = [5, 4, 3, 2, 1]",
        "last = -6",
        "= 42",
    ] {
        assert!(shown.contains(value), "no `{value}`: {shown}");
    }
}

#[test]
fn gdb_reads_a_thread_local() {
    if has_gdb() {
        let find = "python print([s.value() for s in gdb.selected_frame().block().static_block \
                    if s.is_variable and '::LOCAL::' in s.name and 'Cell<u16>' in str(s.type)][0])";
        let shown = gdb(&BUILDS.dev, &[&format!("break {}", at("all are set")), "run", find]);
        assert!(shown.contains("value = 6"), "{shown}");
    }
}

#[test]
fn gdb_steps_as_it_does_with_rustc() {
    if !has_gdb() {
        return;
    }
    let mut commands = vec!["tbreak debuggee::control", "run"];
    commands.extend(["next"; 5].into_iter().chain(["step", "info args", "next", "finish"]));
    commands.extend(["next"; 18].into_iter().chain(["info locals"]));
    let shown = as_with_rustc(&commands);
    assert_in_order(
        &shown,
        &["debuggee::double (value=1)", "Value returned is $1 = 2", "total = 16"],
    );

    let stop = format!("break {}", at("doubles"));
    let shown = as_with_rustc(&[&stop, "run", "p index", "continue", "p index"]);
    assert_in_order(&shown, &["$1 = 1", "$2 = 3"]);
}

/// The functions that lead to the division, innermost first, each with its line.
fn frames() -> Vec<String> {
    let frames = ["leaf divides", "inner calls", "middle calls", "outer calls", "main calls"];
    let name = |comment: &str| format!("debuggee::{}", comment.split(' ').next().unwrap());
    frames.into_iter().flat_map(|comment| [name(comment), at(comment)]).collect()
}

#[test]
fn backtraces_lead_through_inlined_frames() {
    let frames = frames();
    let frames: Vec<_> = frames.iter().map(String::as_str).collect();
    for path in [&BUILDS.dev, &BUILDS.release] {
        let ran = program(path).arg("panic").env("RUST_BACKTRACE", "1").fails();
        assert_in_order(ran.stderr.split_once("stack backtrace").unwrap().1, &frames);
        if has_gdb() {
            let shown = gdb(path, &["break debuggee::leaf", "run panic", "backtrace"]);
            assert_in_order(shown.split_once("#0").unwrap().1, &frames);
            assert!(shown.contains("debuggee::leaf (divisor=0)"), "{shown}");
        }
    }
}

#[test]
fn optimised_code_shows_only_values_that_the_variables_have() {
    if !has_gdb() {
        return;
    }
    let [possible, shown] = [&BUILDS.reference, &BUILDS.release].map(|path| {
        let output = gdb(path, &["source trace.py"]);
        let seen = output.lines().filter_map(|line| line.strip_prefix("seen debuggee::sums::"));
        seen.map(String::from).collect::<BTreeSet<_>>()
    });
    let wrong: Vec<_> = shown.difference(&possible).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    for value in [
        "looping: step = 4",
        "looping: pair.low = 7000",
        "mix: right = 9000",
        "crowding: b = 1315",
        "choosing: second = 4006",
        "floating: half = 2.5",
    ] {
        assert!(shown.contains(value), "no `{value}`: {shown:#?}");
    }
}

#[test]
fn other_tools_read_it() {
    for path in [&BUILDS.dev, &BUILDS.release] {
        if has_tool("llvm-dwarfdump-22") {
            // The standard library's units describe discarded code, which the tool objects to.
            let report = command("llvm-dwarfdump-22").arg("--verify").arg(path).finishes().stdout;
            let units = report.split("Verifying unit: ");
            let own = units.filter(|unit| unit.lines().next().unwrap().ends_with("\"debuggee\""));
            let faults: Vec<_> = own.map(|unit| unit.contains("error")).collect();
            assert!(!faults.is_empty() && !faults.contains(&true), "{faults:?}");
        }
        let symbols = command("nm").arg(path).succeeds().stdout;
        let leaf = symbols.lines().find(|line| line.contains("8debuggee4leaf")).unwrap();
        let mut addr2line = command("addr2line");
        addr2line.args(["-fC", "-e"]).arg(path).arg(leaf.split(' ').next().unwrap());
        addr2line.succeeds().says("leaf").says("debuggee/src/main.rs:5");
        if has_tool("valgrind") {
            let profile = path.with_extension("callgrind");
            let output = format!("--callgrind-out-file={}", profile.display());
            program("valgrind")
                .args(["--tool=callgrind", &output])
                .arg(path)
                .succeeds()
                .omits("DWARF");
            let profile = std::fs::read_to_string(profile).unwrap();
            assert!(profile.contains("debuggee/src/sums.rs") && profile.contains("sums::crowding"));
        }
    }
}

#[test]
fn debug_information_changes_no_code() {
    let project = Project::copy("debuggee");
    let code = |profile: &str, folder: &str, strip: &str| {
        // A change of profile would change the symbols' hashes, and so their order.
        let mut build = project.brine(&format!("build --profile {profile}"));
        build.env("RUSTFLAGS", format!("-Cstrip={strip}")).succeeds();
        let path = project.built(&format!("{folder}/debuggee"));
        let sections = command("readelf").arg("-SW").arg(&path).succeeds().stdout;
        assert_eq!(sections.contains(".debug_info"), strip == "none", "{sections}");
        command("readelf").args(["-x", ".text"]).arg(path).succeeds().stdout
    };
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        assert!(code(profile, folder, "none") == code(profile, folder, "debuginfo"), "{profile}");
    }
}

#[test]
fn each_crate_gets_the_level_that_it_asks_for() {
    if !has_tool("llvm-dwarfdump-22") {
        return;
    }
    let main = "fn main() { let own_local = helper::work(3); println!(\"{own_local}\"); }";
    let helper = "pub fn work(helper_parameter: u8) -> u8 { helper_parameter + 1 }";
    let project = Project::with_helper(main, helper);
    for (level, has_lines, has_variables) in
        [("none", false, false), ("line-tables-only", true, false), ("full", true, true)]
    {
        project
            .brine(&format!("build --config profile.dev.package.helper.debug='{level}'"))
            .succeeds();
        let has = |name: &str| {
            let mut dump = command("llvm-dwarfdump-22");
            dump.args(["--name", name])
                .arg(project.built("debug/app"))
                .succeeds()
                .stdout
                .contains("DW_TAG")
        };
        let found = [has("own_local"), has("work"), has("helper_parameter")];
        assert_eq!(found, [true, has_lines, has_variables], "{level}");
    }
}
