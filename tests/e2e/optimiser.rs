//! Seeing and choosing what the optimiser does.

use crate::harness::*;

#[test]
fn each_optimisation_is_made_on_real_code_and_not_on_its_near_miss() {
    let project = Project::copy("remarks");
    let expected = project.cargo("run --quiet").succeeds().stdout;
    // The lines that remarks need are added to a crate that was built without them.
    project.brine("build --release").succeeds().omits("remark:");
    let ran = project.brine("run --release --quiet --remarks=all").succeeds().prints(&expected);
    let mut wrong = Vec::new();
    for (source, number) in project.read("src/main.rs").lines().zip(1..).skip(2) {
        let start = format!("remark: src/main.rs:{number}:");
        for (sign, text) in source.split(" //").skip(1).filter_map(|it| it.split_once(' ')) {
            let is_said = ran.stderr.lines().any(|it| it.starts_with(&start) && it.contains(text));
            wrong.extend(
                (sign == ["+", "-"][usize::from(is_said)])
                    .then_some((number, sign, text))
                    .map(|it| format!("{it:?}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}\n{ran}");
    let warnings: Vec<_> = ran.stderr.lines().filter(|it| it.contains("irreducible")).collect();
    assert!(matches!(warnings[..], [only] if only.starts_with("warning: src/main.rs:")), "{ran}");
    ran.omits("library/core");

    let remarks = |option| project.brine(&format!("build --release {option}"));
    remarks("--remarks").succeeds().says("loop vectorised").says("unswitched").omits("inlined");
    remarks("--remarks=inline,Unswitch")
        .succeeds()
        .says("inlined")
        .says("unswitched")
        .omits("vectorised");
    remarks("--remarks=vectorise").finishes().says("no kind `vectorise`").says("mean `vectorize`");
}

const SUM: &str = r#"
    #[inline(never)]
    fn sum(values: &[u32]) -> u32 { values.iter().fold(0, |sum, &x| sum ^ x) }
    fn main() { println!("{}", sum(std::hint::black_box(&[1, 2, 4]))); }"#;

#[test]
fn a_pipeline_runs_the_phases_that_it_names_and_no_others() {
    let project = Project::new(SUM);
    let run = |pipeline: &str| {
        let mut run = project.brine("run --release --timings --pipeline");
        run.arg(pipeline).finishes()
    };
    let chosen = run("Inline, fix:4( split-slots,fold-branches )/if-convert").prints("7\n");
    chosen.says("split-slots").says("if-convert").omits("thread-jumps").omits("vectorize");
    run("inline").prints("7\n").says("vectorize").omits("thread-jumps");
    run("inline,fix(sccp)").says("column 12: there is no phase called `sccp`").says("level 3 runs");
    run("fix(inline").says("column 11: expected `)`").omits("Compiling");
}

#[test]
fn a_private_function_gets_the_constant_that_all_its_callers_pass() {
    let body = "{ let mut x = x; for _ in 0..x { for _ in 0..x { for _ in 0..x { for _ in 0..x { \
                for _ in 0..x { x = std::hint::black_box(x) / by; } } } } } x }";
    let project = Project::new(&format!(
        "#[inline(never)] fn agreed(x: u64, by: u64) -> u64 {body}
         #[inline(never)] fn disputed(x: u64, by: u64) -> u64 {body}
         #[inline(never)] fn handing_on(x: u64, by: u64) -> u64 {{ agreed(x, by) + 1 }}
         fn main() {{ print!(\"{{:?}}\", [agreed(2, 77), handing_on(3, 77), disputed(2, 77), disputed(2, 1)]); }}"
    ));
    project.append("Cargo.toml", "[profile.release]\nincremental = false\n");
    for (function, is_constant) in [("agreed", true), ("disputed", false)] {
        let line = format!("run --release --emit graph --emit-fn {function} --emit-dir {function}");
        project.brine(&line).succeeds().prints("[0, 1, 0, 2]");
        let graph = project.command("grep", &format!("-rh udiv {function}")).succeeds().stdout;
        assert_eq!(graph.contains("i64 77"), is_constant, "{graph}");
    }
}
