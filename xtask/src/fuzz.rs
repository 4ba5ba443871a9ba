//! `cargo xtask fuzz`: gives the tests that damage each parser's input more time, and limits.

use crate::{Result, process, root};
use brine_generator::fuzz::{INPUT_VAR, SECONDS_VAR, SEED_VAR};
use clap::builder::PossibleValuesParser;
use std::process::Command;

/// Each parser, with the package and the test executable that hold its test `fuzz_NAME`.
const PARSERS: &[(&str, &str, &str)] = &[
    ("bitcode", "brine-frontend", "read"),
    ("graphs", "brine-middle", "graphs"),
    ("arguments", "brine-linker", "link"),
    ("scripts", "brine-linker", "link"),
    ("layouts", "brine-linker", "link"),
    ("objects", "brine-linker", "link"),
    ("arm_objects", "brine-linker", "link"),
];

/// An allocation beyond this fails, which ends the test.
const MEMORY_LIMIT: &str = "--data=1073741824";

#[derive(clap::Args)]
pub struct Options {
    /// Without any, all in turn
    #[arg(value_parser = PossibleValuesParser::new(PARSERS.iter().map(|parser| parser.0)))]
    parsers: Vec<String>,
    /// The time for each parser
    #[arg(long, value_name = "N", default_value_t = 600)]
    seconds: u64,
    /// Another seed tries other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(Options { parsers, seconds, seed }: Options) -> Result<()> {
    let is_chosen = |name: &str| parsers.is_empty() || parsers.iter().any(|named| named == name);
    let folder = root().join("target/fuzz");
    std::fs::create_dir_all(&folder)?;
    for (name, package, test) in PARSERS.iter().filter(|parser| is_chosen(parser.0)) {
        let mut build = process::cargo();
        build.args(["test", "--no-run", "--profile", "fuzz", "--package", package, "--test", test]);
        let program = process::executables(build.current_dir(root()))?.pop();
        let input = folder.join(format!("{name}.input"));
        let mut fuzz = Command::new("prlimit");
        fuzz.arg(MEMORY_LIMIT).arg(program.ok_or("cargo built no test")?);
        fuzz.args(["--nocapture", "--quiet", &format!("fuzz_{name}")]).env(INPUT_VAR, &input);
        fuzz.env(SECONDS_VAR, seconds.to_string()).env(SEED_VAR, seed.to_string());
        process::run(&mut fuzz).map_err(|cause| {
            format!("{cause}\nthe input is `{}`; the same seed repeats it", input.display())
        })?;
    }
    Ok(())
}
