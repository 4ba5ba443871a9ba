//! `cargo brine pgo`, and the builds that use what it has counted.

use crate::harness::*;
use std::fs;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

const PRINTS: &str = "350010000 83000\n";
/// With an argument that takes the paths which training has not.
const PRINTS_FOR_STRIPS: &str = "350010000 20070 33\n";
const LIBRARY: &str = "shapes/src/lib.rs";

/// The words of a function's line, from its number of calls to its last site.
fn counts(project: &Project, function: &str) -> Vec<String> {
    let profile = project.read("brine.pgo");
    let line = profile.lines().find_map(|line| line.strip_suffix(&format!(" : {function}")));
    line.expect(&profile).split(' ').skip(4).map(String::from).collect()
}

fn trained(folder_name: &str) -> Project {
    let project = Project::copy_as("profiled", folder_name);
    project.brine("pgo run").succeeds().prints(PRINTS).says("Saved brine.pgo");
    project
}

#[test]
fn threads_forks_and_runs_add_up_and_the_ordinary_program_stays() {
    let project = Project::copy("profiled");
    project.brine("build --release").succeeds().omits("brine.pgo");
    let ordinary = || fs::read(project.built("release/app")).unwrap();
    let before = ordinary();
    project.brine("pgo run").succeeds().prints(PRINTS).omits("Compiling shapes");
    assert_eq!(counts(&project, "shapes::step"), ["50000", "25000,25000"]);
    assert!(before == ordinary());

    // What a program has counted is kept however it ends.
    assert!(!project.brine("pgo run abort").finishes().omits("Compiling").status.success());
    assert_eq!(counts(&project, "shapes::step"), ["100000", "50000,50000"]);
    project.brine("pgo test -p shapes --lib").succeeds();
    assert_eq!(counts(&project, "shapes::step"), ["100006", "50003,50003"]);

    project.brine("build --release --no-pgo").succeeds().omits("brine.pgo");
    assert!(before == ordinary());
}

#[test]
fn counts_steer_the_code_in_any_checkout_and_links_replay() {
    let profile = trained("first").read("brine.pgo");
    let project = Project::copy_as("profiled", "another checkout");
    assert!(!profile.contains(project.root.parent().unwrap().parent().unwrap().to_str().unwrap()));
    project.write("brine.pgo", &profile.replace('\n', "\r\n"));
    let build =
        "build --release --save-links saved --emit graph --emit-fn total_area --emit-dir emit";
    project.brine(build).succeeds().says("brine.pgo, which fits").omits("warning");
    let graph = project.command("sh", "-c").arg("cat emit/*/*").succeeds().says("odds(");
    // The usual target is tested for and inlined, though its crate is further up.
    assert!(graph.stdout.contains("Square") && graph.stdout.contains(" mul "), "{graph}");

    let built = project.built("release/app");
    program(&built).succeeds().prints(PRINTS);
    program(&built).arg("strips").succeeds().prints(PRINTS_FOR_STRIPS);
    let symbols = command("nm").arg("-nC").arg(&built).succeeds().stdout;
    let [hot, once, never] =
        ["shapes::step", "app::main", "shapes::on_request"].map(|it| symbols.find(it).unwrap());
    assert!(hot < once && once < never);

    fs::remove_file(project.path("brine.pgo")).unwrap();
    let saved = project.path("saved").read_dir().unwrap().next().unwrap().unwrap().path();
    let replayed = |flag| {
        let ran = project.brine(&format!("replay {flag}")).arg(&saved).succeeds();
        fs::read(ran.stdout.trim_end()).unwrap()
    };
    assert!(replayed("") == fs::read(&built).unwrap());
    assert!(replayed("--no-pgo") != fs::read(&built).unwrap());
}

#[test]
fn a_changed_profile_relinks_and_an_edit_costs_only_its_function() {
    let project = trained("app");
    let build = || project.brine("build --release").succeeds();
    let built = || fs::read(project.built("release/app")).unwrap();
    build().says("which fits");
    build().omits("Generating");
    project.brine("build").succeeds().omits("brine.pgo");

    // The cache must not hand out the code of the old counts.
    let first = built();
    fs::remove_file(project.path("brine.pgo")).unwrap();
    project.brine("pgo run strips").succeeds().prints(PRINTS_FOR_STRIPS);
    build().says("which fits");
    let second = built();
    project.brine("build --release").env("BRINE_CACHE_SIZE", "0").succeeds().says("which fits");
    assert!(first != second && second == built());

    project.write(LIBRARY, &project.read(LIBRARY).replace("black_box(3)", "black_box(5)"));
    build().says("which fits").omits("warning");
    let branching = "if black_box(n) == u64::MAX { return black_box(0); }\n if n % 2";
    project.write(LIBRARY, &project.read(LIBRARY).replace("if n % 2", branching));
    build().says("no longer fit 1 function, and are ignored there: `shapes::step`");
    program(project.built("release/app")).succeeds().prints("550010000 83000\n");
}

#[test]
fn a_damaged_profile_is_named_and_no_count_is_lost() {
    let project = trained("app");
    let whole = project.read("brine.pgo");
    let damaged = whole.replace("25000,", "25001,");
    project.write("brine.pgo", &damaged);
    project.brine("build --release").fails().says("brine.pgo`: line ").says("is damaged");
    project.brine("pgo run").fails().prints("").says("brine.pgo`: line ");
    assert_eq!(project.read("brine.pgo"), damaged);
    project.brine("run --release --no-pgo").succeeds().prints(PRINTS);

    // It is damaged while the program runs, so the merge fails. The next one makes up for that.
    project.write("brine.pgo", &whole);
    let runner = project.script("runner", "echo junk > brine.pgo; exec \"$@\"");
    let mut run = project.brine("pgo run --config");
    run.arg(format!("target.{TARGET}.runner={runner:?}")).fails().prints(PRINTS).says("brine.pgo");
    project.write("brine.pgo", &whole);
    project.brine("pgo run").succeeds();
    assert_eq!(counts(&project, "shapes::step")[0], "150000");
}

#[test]
fn plain_cargo_sees_the_profile_come_and_go() {
    let project = trained("app");
    let build = |off: &str| {
        let mut cargo = project.cargo("build --release");
        cargo.env("RUSTC_WRAPPER", &*BRINE).env("BRINE_NO_PGO", off).succeeds()
    };
    let rename = |from, to| fs::rename(project.path(from), project.path(to)).unwrap();
    rename("brine.pgo", "aside");
    build("").omits("brine.pgo");
    build("").omits("Compiling");
    rename("aside", "brine.pgo");
    build("").says("Compiling app").says("which fits");
    build("").omits("Compiling");
    program(project.path("target/release/app")).succeeds().prints(PRINTS);
    build("1").says("Compiling app").omits("brine.pgo");
}

#[test]
fn plain_cargo_sees_an_older_profile_take_the_place_of_a_newer() {
    let project = trained("app");
    project.write(".cargo/config.toml", "alias.apart = 'build --target-dir ../apart'");
    let build = |command: &str| {
        let mut cargo = project.cargo(&format!("{command} --release"));
        cargo.env("RUSTC_WRAPPER", &*BRINE).succeeds()
    };
    // Writes into the file as it stands and gives it an old time, as `cp -p` does.
    let restore = |text: &str| {
        let mut file = fs::File::create(project.path("brine.pgo")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    };
    let (full, commands) = (project.read("brine.pgo"), ["build", "apart"]);
    for command in commands {
        build(command).says("which fits").omits("fits 0 functions");
    }
    restore("brine profile 1\nend\n");
    for command in commands {
        build(command).says("which fits 0 functions");
        build(command).omits("Compiling");
    }
    restore(&full);
    build("build").says("which fits").omits("fits 0 functions");

    fs::remove_file(project.path("brine.pgo")).unwrap();
    build("build").says("Compiling app").omits("brine.pgo");
    assert!(project.path("target/.rustc_info.json").is_file(), "cargo keeps its answers again");
}

#[test]
fn plain_cargo_sees_the_profile_after_a_move() {
    let mut project = trained("app");
    let build = |project: &Project| {
        project.cargo("build --release").env("RUSTC_WRAPPER", &*BRINE).succeeds()
    };
    fs::rename(project.path("brine.pgo"), project.path("aside")).unwrap();
    build(&project).omits("brine.pgo");
    let moved = project.root.with_file_name("moved");
    fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    build(&project);
    fs::rename(project.path("aside"), project.path("brine.pgo")).unwrap();
    build(&project).says("moved/brine.pgo, which fits");
}

#[test]
fn a_counting_test_finds_the_counting_program_beside_it() {
    let project = Project::copy("profiled");
    let test = r#"#[test] fn runs() {
        let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("app");
        assert!(std::process::Command::new(program).status().unwrap().success());
    }"#;
    project.write("tests/beside.rs", test);
    std::os::unix::fs::symlink("kept.pgo", project.path("brine.pgo")).unwrap();
    project.brine("pgo test --test beside").succeeds();
    assert_eq!(counts(&project, "shapes::step")[0], "50000");
    assert!(project.path("brine.pgo").is_symlink() && project.path("kept.pgo").exists());
}

#[test]
fn whole_programs_count_and_use_counts() {
    let project = Project::copy("profiled");
    project.append("Cargo.toml", "[profile.release]\nlto = true\ndebug = true\n");
    project.brine("pgo run").succeeds().prints(PRINTS);
    assert_eq!(counts(&project, "shapes::step"), ["50000", "25000,25000"]);
    let run = project.brine("run --release strips").succeeds();
    run.prints(PRINTS_FOR_STRIPS).says("which fits").omits("warning");
}

#[test]
fn programs_count_with_words_of_32_bits_and_with_musl() {
    let targets = [(ARM_LINUX, has_machine(ARM_LINUX)), (MUSL, has_musl())];
    for (target, _) in targets.into_iter().filter(|it| it.1) {
        let project = Project::copy("profiled");
        project.brine(&format!("pgo run --target {target}")).succeeds().prints(PRINTS);
        assert_eq!(counts(&project, "shapes::step"), ["50000", "25000,25000"]);
        assert!(counts(&project, "shapes::total_area").iter().any(|it| it.contains("=9000")));
    }
}

#[test]
fn shared_and_static_libraries_take_a_profile() {
    let project = Project::copy("profiled");
    project.append("shapes/Cargo.toml", "[lib]\ncrate-type = ['lib', 'cdylib', 'staticlib']\n");
    project.append(
        LIBRARY,
        "#[unsafe(no_mangle)] extern \"C\" fn steps_to(n: u64) -> u64 { on_request(n) }",
    );
    project.brine("pgo run strips").succeeds().prints(PRINTS_FOR_STRIPS);
    project.brine("build --release -p shapes").succeeds().says("which fits");
    project.write("main.c", "long steps_to(long); int main(void) { return steps_to(6); }");
    for library in ["libshapes.so", "libshapes.a"] {
        let library = project.built(&format!("release/{library}"));
        project.command("cc", "main.c -o host").arg(library).succeeds();
        program(project.path("host")).exits_with(33);
    }
}

#[test]
fn what_cannot_count_is_refused() {
    let project = Project::new(HELLO);
    let board = "thumbv7em-none-eabihf";
    project
        .brine(&format!("pgo run --target {board}"))
        .fails()
        .says("`pgo` does not support")
        .says(board);
    project.brine("pgo").fails().says("needs a command");
    project.brine("pgo build").fails().says("choose from run, test, bench");
    project.brine("pgo test --affected").fails().says("does not take `--affected`");
    project.brine("pgo run --profile dev").succeeds().prints("hello\n").says("nothing was counted");
    assert!(!project.path("brine.pgo").exists());
}
