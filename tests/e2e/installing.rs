//! What a new user meets first: `doctor` and the shell's completions.

use crate::harness::*;

#[test]
fn doctor_tries_the_toolchain_even_outside_a_project() {
    let project = Project::new(HELLO);
    let mut doctor = project.brine("doctor");
    let ran = doctor.current_dir(project.path("..")).succeeds().omits("problem");
    ran.says(TARGET).says("ok       the C library, in /").says("a trial program builds and runs");
    project.brine("doctor --release").fails().says("does not take `--release`");
}

#[test]
fn doctor_names_each_problem_with_its_remedy() {
    let project = Project::new(HELLO);
    project.script("tools/cc", "exit 1");
    let old = r#"[ "$1" = --version ] && echo "rustc 1.85.0" || exec rustc "$@""#;
    let mut doctor = project.brine("doctor");
    doctor.env("PATH", path_after(&project.path("tools")));
    doctor.env("RUSTC", project.script("tools/old", old)).env("RUSTFLAGS", "--sysroot=empty");
    let ran = doctor.fails().says("rustc 1.85.0 is too old").says("build-essential");
    ran.says(&format!("rustup target add {TARGET}")).says("until 3 problems").omits("trial");

    let mut build = project.brine("build");
    build.env("PATH", path_after(&project.path("tools"))).fails().says("build-essential");
    assert!(!project.path("target").exists());
}

#[test]
fn doctor_looks_for_the_configured_runner() {
    let project = Project::new(HELLO);
    let doctor = |runner: &str| {
        project.write(".cargo/config.toml", &format!("target.{TARGET}.runner = '{runner} -x'"));
        project.brine(&format!("doctor --target {TARGET}")).succeeds()
    };
    doctor("no-such-emulator").says("missing  the runner `no-such-emulator` is not installed");
    doctor("tools/run").says("tools/run` is not installed");
    project.script("tools/run", "");
    doctor("tools/run").says("ok       programs run with the configured runner");
    doctor("env").says("ok       programs run with the configured runner");
    let mut bare = project.brine("doctor --target x86_64-unknown-none");
    bare.finishes().says("set `target.x86_64-unknown-none.runner`").omits("natively");
}

#[test]
fn bash_completes_commands_options_and_values() {
    let project = Project::copy("workspace");
    project.brine("completions csh").fails().says("`bash`, `fish` or `zsh`");
    let script = r#"others() { COMPREPLY=(cargos); }; complete -F others cargo
        source <(cargo-brine completions bash); source <(cargo-brine completions bash)
        for line; do
            read -ra COMP_WORDS <<< "cargo $line"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _cargo_brine; echo "${COMPREPLY[*]}"
        done"#;
    let cases = [
        ("brine b", "bench build"),
        ("+stable brine --threads 2 w", "watch"),
        ("brine watch --poll t", "test"),
        ("brine build --emit-", "--emit-dir --emit-fn"),
        ("brine watch test --no-", "--no-default-features --no-fail-fast --no-pgo --no-run"),
        ("brine doctor --t", "--target"),
        ("brine image --rel", "--release"),
        ("brine watch --po", "--poll"),
        ("brine build --po", ""),
        ("brine run --verb", "--verbose"),
        ("brine run --emit = a", "asm"),
        ("brine run --example s", "small"),
        ("brine test -p sh", "shapes"),
        ("brine run -- --re", ""),
        ("build --re", "cargos"),
    ];
    let mut bash = project.command("bash", "-c");
    bash.args([script, "bash"]).args(cases.map(|case| case.0));
    bash.env("PATH", path_after(BRINE.parent().unwrap()));
    bash.succeeds().prints(&cases.map(|case| format!("{}\n", case.1)).concat());
}
