//! `cargo brine watch`, as a real process on real files.
//!
//! No test waits to see that nothing happens. It makes a change that must count, and checks that
//! the next round is for that change alone.

use crate::harness::*;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(180);

struct Watch {
    child: Child,
    /// Both of its streams, in order.
    lines: Receiver<String>,
    log: String,
    rounds: usize,
}

impl Watch {
    fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, lines, log: String::new(), rounds: 0 }
    }

    /// Skips to the next line with this text, and returns what follows the text.
    #[track_caller]
    fn says(&mut self, text: &str) -> String {
        loop {
            let line = self.lines.recv_timeout(PATIENCE);
            let Ok(line) = line else { panic!("no `{text}` after:\n{}", self.log) };
            self.log += &format!("{line}\n");
            if let Some((_, rest)) = line.split_once(text) {
                return rest.to_owned();
            }
        }
    }

    #[track_caller]
    fn next_says(&mut self, status: &str, start: &str) -> String {
        let rest = self.says(&format!("{status:>12} "));
        assert!(rest.starts_with(start), "not `{status} {start}`:\n{}", self.log);
        rest
    }

    #[track_caller]
    fn round(&mut self, ending: &str) -> String {
        self.rounds += 1;
        self.next_says("Round", &format!("{} {ending} in ", self.rounds))
    }

    #[track_caller]
    fn round_for(&mut self, cause: &str, ending: &str) {
        assert_eq!(self.next_says("Changed", ""), cause, "{}", self.log);
        self.round(ending);
    }

    /// For a change of several files, which a busy machine may spread over rounds.
    #[track_caller]
    fn comes_to(&mut self, output: &str) {
        self.says(output);
        self.rounds = self.log.matches("   Round ").count();
    }

    fn signal(&self, name: &str) {
        command("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).finishes();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("TERM");
            self.child.wait().unwrap();
        }
    }
}

/// Saves by renaming, which is one step however busy the machine is.
fn save(project: &Project, path: &str, text: &str) {
    project.write("../staged", text);
    fs::create_dir_all(project.path(path).parent().unwrap()).unwrap();
    fs::rename(project.path("../staged"), project.path(path)).unwrap();
}

fn printing(value: impl std::fmt::Display) -> String {
    format!(r#"fn main() {{ println!("value: {{}}", {value}); }}"#)
}

fn is_alive(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn the_affected_tests_and_those_that_failed_run_before_the_rest() {
    let source = |[first, last]: [u32; 2]| {
        format!(
            "fn main() {{}} #[test] fn a() {{ assert!({first} > 0); }} #[test] fn z() {{ assert!({last} > 0); }}"
        )
    };
    let project = Project::new(&source([1, 1]));
    let mut watch = Watch::start(project.brine("watch test --no-fail-fast"));
    watch.says("Ended with exit status: 0");
    for comment in ["", "// A comment."] {
        save(&project, "src/main.rs", &(source([1, 0]) + comment));
        assert_eq!(watch.says("running "), "1 test", "{}", watch.log);
        watch.says("test z ... FAILED");
        watch.says("Testing what no edit has affected");
        watch.says("running 1 test");
        watch.says("test a ... ok");
        watch.says("Ended with exit status: 101");
    }
}

#[test]
fn the_new_layout_shows_what_a_build_script_and_a_dependency_read() {
    let project = Project::with_helper(&printing("helper::WORD"), "");
    project.write("helper/src/lib.rs", r#"pub const WORD: &str = include_str!("../../word");"#);
    project.write("build.rs", r#"fn main() { println!("cargo::rerun-if-changed=named"); }"#);
    project.write("word", "old");
    project.write("named", "");
    let mut watch = Watch::start(crate::folders::in_new_layout(project.brine("watch run")));
    watch.round("built");
    save(&project, "unnamed", "");
    save(&project, "word", "new");
    watch.round_for("word", "built");
    watch.says("value: new");
    save(&project, "named", "changed");
    watch.round_for("named", "built");
}

#[test]
fn each_kind_of_input_starts_one_round_and_other_files_none() {
    let project = Project::new(&printing(
        r#"[include_str!("../text"), env!("SCRIPT"), outside::WORD, option_env!("SET").unwrap_or("-")].join(" ")"#,
    ));
    project.append("Cargo.toml", "[dependencies]\noutside.path = '../out side'\n");
    project.write("../out side/Cargo.toml", "[package]\nname = 'outside'\nedition = '2024'\n");
    project.write("../out side/src/lib.rs", r#"pub const WORD: &str = "a";"#);
    project.write("text", "a");
    project.write("assets/one", "");
    project.write("exports.map", "{ local: *; };");
    project.write(
        "build.rs",
        r#"fn main() {
            let assets = std::fs::read_dir("assets").unwrap().count();
            println!("cargo::rerun-if-changed=assets\ncargo::rustc-env=SCRIPT={assets}");
            println!("cargo::rustc-link-arg=-Wl,--version-script=exports.map");
        }"#,
    );
    let mut watch = Watch::start(project.brine("watch run"));
    assert!(watch.round("built").ends_with(" reused"));
    watch.says("value: a 1 a -");

    for stray in ["notes.md", "src/unused.rs", "src/.main.rs.swp", "src/bin/.#x.rs", "assets/one~"]
    {
        project.write(stray, "");
    }
    let outside = project.root.with_file_name("out side").join("src/lib.rs");
    let outside = outside.to_str().unwrap();
    for (path, text, output) in [
        ("text", "b", "value: b 2 a -"),
        ("assets/new", "", "value: b 3 a -"),
        (outside, r#"pub const WORD: &str = "b";"#, "value: b 3 b -"),
        (".cargo/config.toml", "env.SET = 'b'", "value: b 3 b b"),
    ] {
        save(&project, path, text);
        watch.round_for(path, "built");
        watch.says(output);
    }
    save(&project, "exports.map", "{ broken");
    watch.round_for("exports.map", "failed");
}

#[test]
fn a_profile_that_comes_or_is_damaged_starts_a_round() {
    let project = Project::new(HELLO);
    let mut watch = Watch::start(project.brine("watch build --release"));
    watch.round("built");
    for (text, ending) in [("brine profile 1\nend\n", "built"), ("junk", "failed")] {
        save(&project, "brine.pgo", text);
        watch.round_for("brine.pgo", ending);
    }
    assert!(watch.log.contains("which fits 0 functions"), "{}", watch.log);
}

#[test]
fn a_broken_build_is_watched_until_it_is_mended() {
    let project = Project::new(&format!("mod late; {}", printing("late::N")));
    let manifest = project.read("Cargo.toml");
    project.append("Cargo.toml", "version =\n");
    let mut watch = Watch::start(project.brine("watch run"));
    watch.round("failed");
    save(&project, "Cargo.toml", &manifest);
    watch.says("file not found for module `late`");
    watch.round("failed");
    save(&project, "src/late.rs", r#"pub const N: &str = include_str!("../../far");"#);
    watch.round_for("src/late.rs", "failed");
    project.write("program.log", "not an input");
    save(&project, "../far", "mended");
    watch.round_for(project.root.with_file_name("far").to_str().unwrap(), "built");
    watch.says("value: mended");
}

#[test]
fn a_member_that_is_added_later_is_tested_and_watched() {
    let project = Project::new(HELLO);
    project.append("Cargo.toml", "[workspace]\nmembers = ['crates/*']\n");
    project.write("crates/first/Cargo.toml", "package = { name = 'first', edition = '2024' }");
    project.write("crates/first/src/lib.rs", "");
    let mut watch = Watch::start(project.brine("watch test --lib --workspace --exclude app"));
    watch.round("built");
    watch.next_says("Ended", "with exit status: 0");

    project.write("../late/Cargo.toml", "package = { name = 'late', edition = '2024' }");
    project.write("../late/src/lib.rs", "#[test] fn sums() { assert_eq!(1 + 1, 3) }");
    fs::rename(project.path("../late"), project.path("crates/late")).unwrap();
    watch.round_for("crates/late/Cargo.toml", "built");
    watch.next_says("Ended", "with exit status: 101");
    save(&project, "crates/late/src/lib.rs", "#[test] fn sums() {}");
    watch.round_for("crates/late/src/lib.rs", "built");
    watch.says("test sums ... ok");
}

#[test]
fn an_edit_during_a_build_counts_even_if_it_is_undone_or_looks_old() {
    let project = Project::new(&printing(1));
    // This stops both before and after rustc, says where, and waits for a word from the test.
    let wrapper = project.script(
        "../wrap",
        r#"pause() { echo "$1" > ../at; read go < ../hold; }
        case "$*" in *"--crate-name app"*) pause before; "$@" || exit; pause after;; *) "$@";; esac"#,
    );
    for pipe in ["../at", "../hold"] {
        command("mkfifo").arg(project.path(pipe)).succeeds();
    }
    let at = |place: &str, act: &dyn Fn()| {
        let reached = program("cat").arg(project.path("../at")).succeeds();
        reached.prints(&format!("{place}\n"));
        act();
        fs::write(project.path("../hold"), "\n").unwrap();
    };
    let rename = |from, to| fs::rename(project.path(from), project.path(to)).unwrap();
    let mut command = project.brine("watch run");
    command.env("RUSTC_WRAPPER", wrapper);
    let mut watch = Watch::start(command);

    // Nothing has yet told brine that the build reads this file.
    at("before", &|| ());
    at("after", &|| project.write("src/main.rs", &printing(2)));
    watch.round("built");
    at("before", &|| {
        rename("src/main.rs", "../backup");
        project.write("src/main.rs", &printing(3));
    });
    at("after", &|| rename("../backup", "src/main.rs"));
    watch.round_for("src/main.rs", "built");
    at("before", &|| ());
    at("after", &|| ());
    watch.round_for("src/main.rs", "built");
    watch.says("value: 2");
    assert_eq!(watch.log.matches("value: ").count(), 1, "{}", watch.log);
}

#[test]
fn a_branch_switch_is_one_round_and_a_scripts_own_writes_settle() {
    if !has_tool("git") {
        return;
    }
    let project = Project::new(&format!("mod a; {}", printing("a::N")));
    project.write("src/a/mod.rs", "pub const N: u8 = 1;");
    project.write(".gitignore", "target\nCargo.lock\n*.log\n");
    let git = |line: &str| {
        let line = format!("-c user.name=test -c user.email=test@example.com {line}");
        project.command("git", &line).env("GIT_CONFIG_GLOBAL", "/dev/null").succeeds()
    };
    for line in ["init -b one", "add .", "commit -m one", "switch -c two", "rm -r src/a"] {
        git(line);
    }
    project.write("src/a.rs", "pub const N: u8 = 2;");
    project.write("build.rs", "fn main() {}");
    for line in ["add .", "commit -m two", "switch one"] {
        git(line);
    }
    // A file that appears between git's answer and the listing of its folder can start a round.
    project.write("ignored.log", "");
    let mut watch = Watch::start(project.brine("watch run"));
    watch.round("built");
    watch.says("value: 1");
    git("switch two");
    watch.round_for("build.rs and 1 more", "built");
    watch.says("value: 2");

    // A script that names no inputs depends on its whole package.
    project.write("ignored.log", "more");
    save(&project, "any file", "");
    watch.round_for("any file", "built");
    save(
        &project,
        "build.rs",
        r#"fn main() { std::fs::write("src/a.rs", "pub const N: u8 = 3;").unwrap() }"#,
    );
    watch.comes_to("value: 3");
    assert_eq!(watch.log.matches("value: 2").count(), 1, "{}", watch.log);
}

#[test]
fn a_program_is_not_restarted_by_its_own_writes() {
    let main =
        |version| printing(format!(r#"{{ std::fs::write("state", "").unwrap(); {version} }}"#));
    let project = Project::new(&main(1));
    project.write("build.rs", "fn main() {}");
    let mut watch = Watch::start(project.brine("watch run"));
    watch.round("built");
    watch.round_for("state", "built");
    save(&project, "src/main.rs", &main(2));
    watch.round_for("src/main.rs", "built");
    watch.says("value: 2");
    assert_eq!(watch.log.matches("value: 1").count(), 1, "{}", watch.log);
}

#[test]
fn what_a_failed_link_read_is_watched() {
    let project = Project::new(&format!(
        "unsafe extern \"C\" {{ safe fn late(n: i32) -> i32; }} {}",
        printing("late(-7)")
    ));
    project.write(".cargo/config.toml", "build.rustflags = ['-Clink-arg=@names']");
    project.write("names", "");
    let mut watch = Watch::start(project.brine("watch run"));
    watch.says("undefined symbol `late`");
    watch.round("failed");
    project.write("../late.c", "int late(int n) { return -n; }");
    project.command("cc", "-c ../late.c -o ../late.o").succeeds();
    save(&project, "names", "../late.o");
    watch.round_for("names", "built");
    watch.says("value: 7");
}

#[test]
fn the_old_program_outlives_a_broken_build_and_nothing_outlives_ctrl_c() {
    // The child ignores every request to stop.
    let server = |version: u8| {
        format!(
            r#"fn main() {{
                println!("version {version} {{:?}}", std::env::args().nth(1).unwrap());
                let script = "trap '' INT TERM; echo processes $PPID $$; exec sleep 600";
                std::process::Command::new("sh").args(["-c", script]).status().unwrap();
            }}"#
        )
    };
    let project = Project::new(&server(1));
    project.append("Cargo.toml", "default-run = 'app'\n");
    project.write("src/bin/other.rs", "does not compile");
    let mut watch = Watch::start(project.brine("watch --poll run -- --poll"));
    watch.round("built");
    watch.says(r#"version 1 "--poll""#);
    let old = watch.says("processes ");

    save(&project, "src/main.rs", "fn main() { broken }");
    watch.round_for("src/main.rs", "failed");
    assert!(watch.log.contains("cannot find value `broken`") && old.split(' ').all(is_alive));
    save(&project, "src/main.rs", &server(2));
    watch.round_for("src/main.rs", "built");
    watch.says("version 2");
    let new = watch.says("processes ");
    let all_end = |processes: &str| {
        let deadline = Instant::now() + PATIENCE / 10;
        while processes.split(' ').any(is_alive) {
            assert!(Instant::now() < deadline, "{processes} still run");
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    all_end(&old);

    watch.signal("INT");
    assert_eq!(watch.child.wait().unwrap().signal(), Some(2));
    all_end(&new);
}

#[test]
fn what_no_edit_can_mend_ends_the_command() {
    let project = Project::new(HELLO);
    project.brine("watch --no-such-flag").exits_with(1).says("unexpected argument");
    project.brine("watch --threads 0").fails().says("`--threads` takes");
    project.brine("watch --grace soon").fails().says("`--grace` takes");
    project.brine("watch --ignore a**b").fails().says("`--ignore` cannot use");
    project.brine("watch nextest list").fails().says("only `run`");
    project.brine("watch publish").fails().says("cannot repeat `publish`");
    project.brine("watch").current_dir(project.path("..")).fails().says("could not find");
}

/// `WATCH_ROUNDS=200` makes the full check.
#[test]
fn memory_threads_and_descriptors_stay_level() {
    let rounds = std::env::var("WATCH_ROUNDS").map_or(10, |text| text.parse().unwrap());
    let project = Project::new(&printing(0));
    let mut watch = Watch::start(project.brine("watch run"));
    let process = format!("/proc/{}", watch.child.id());
    let mut usage = Vec::new();
    watch.round("built");
    for round in 0..rounds {
        watch.says(&format!("value: {round}"));
        watch.next_says("Ended", "");
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let kib = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
        let count = |folder| fs::read_dir(format!("{process}/{folder}")).unwrap().count();
        usage.push([kib.unwrap().parse().unwrap(), count("task"), count("fd")]);
        save(&project, "src/main.rs", &printing(round + 1));
        watch.round_for("src/main.rs", "built");
    }
    println!("KiB, threads and descriptors: {usage:?}");
    // The least of several, since a round's threads take a moment to end.
    let (early, late) = usage[2..].split_at(rounds / 2 - 1);
    for (column, slack) in [4096, 2, 2].into_iter().enumerate() {
        let least = |rows: &[[usize; 3]]| rows.iter().map(|row| row[column]).min().unwrap();
        assert!(least(late) <= least(early) + slack, "{usage:?}");
    }
}

#[test]
fn each_line_is_printed_once_and_the_program_gets_cargos_environment() {
    let value = r#"{ let unused = 1; std::env::var("SET").unwrap() }"#;
    let project = Project::new(&printing(value));
    project.append("Cargo.toml", "stray = 1\n");
    project.write(".cargo/config.toml", "env.SET = 'by cargo'");
    let with_runner = format!("run --config target.{TARGET}.runner='env'");
    let mut lines = vec![("run", "by cargo"), (&with_runner, "by cargo"), ("bench", "0 measured")];
    lines.extend(has_tool("cargo-nextest").then_some(("nextest r --retries 1", "0 tests run")));
    for (line, output) in lines {
        let mut watch = Watch::start(project.brine(&format!("watch {line}")));
        watch.next_says("Ended", "");
        for text in ["unused manifest key", "unused variable: ", "Finished", output] {
            assert_eq!(watch.log.matches(text).count(), 1, "{text}:\n{}", watch.log);
        }
    }
}

#[test]
fn named_paths_restart_the_program_and_ignored_ones_do_not() {
    // It ends only when it is killed, or by itself long after the test has given up.
    let script = "trap '' TERM; cat pages/index; exec sleep 600";
    let project = Project::new(&format!(
        r#"use std::os::unix::process::CommandExt;
        fn main() {{ _ = std::process::Command::new("sh").args(["-c", "{script}"]).exec(); }}"#
    ));
    project.write("pages/index", "old page\n");
    let line = "watch --watch pages --ignore *.log --ignore pages/drafts --grace 0 run";
    let mut watch = Watch::start(project.brine(line));
    watch.round("built");
    watch.says("old page");
    project.write("pages/access.log", "");
    project.write("pages/drafts/next", "");
    save(&project, "pages/index", "new page\n");
    watch.round_for("pages/index", "built");
    watch.says("new page");
}

#[test]
fn the_old_program_has_the_grace_period_to_end() {
    let script = "trap 'sleep 3; echo tidied; exit' TERM; echo ready; while :; do sleep 0.1; done";
    let project = Project::new(&format!(
        r#"fn main() {{ _ = std::process::Command::new("sh").args(["-c", "{script}"]).status(); }}"#
    ));
    let mut watch = Watch::start(project.brine("watch --grace 600 run"));
    watch.says("ready");
    watch.signal("TERM");
    watch.says("tidied");
}

#[test]
fn a_round_is_repeated_if_the_target_folder_is_deleted_under_it() {
    let project = Project::new(&printing(1));
    let wrapper =
        r#"case "$*" in *"--crate-name app"*) mkdir ../once && rm -r target;; esac; "$@""#;
    let mut command = project.brine("watch run");
    command.env("RUSTC_WRAPPER", project.script("../wrap", wrapper));
    let mut watch = Watch::start(command);
    watch.round("failed");
    watch.next_says("Changed", "target");
    watch.round("built");
    watch.says("value: 1");
}

#[test]
fn keys_rerun_and_quit_and_leave_the_terminal_as_it_was() {
    if !has_tool("script") {
        return;
    }
    let project = Project::new("fn main() { broken }");
    let line = r#"before=$(stty -g); "$BRINE" watch --clear check
        echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored"#;
    let mut terminal = project.command("script", "-q /dev/null -c");
    terminal.arg(line).env("BRINE", &*BRINE).env("SHELL", "sh").env("NO_COLOR", "1");
    terminal.stdin(Stdio::piped());
    let mut watch = Watch::start(terminal);
    let mut keyboard = watch.child.stdin.take().unwrap();
    watch.round("failed");
    save(&project, "src/main.rs", HELLO);
    watch.round_for("src/main.rs", "checked");
    watch.says("press r");
    keyboard.write_all(b"r").unwrap();
    watch.round("checked");
    watch.says("press r");
    keyboard.write_all(b"q").unwrap();
    watch.says("status 0");
    watch.says("restored");
    assert_eq!(watch.log.matches("\x1b[2J").count(), 3, "{}", watch.log);
    assert!(project.path("target/debug").exists() && !project.path("target/brine/debug").exists());
}
