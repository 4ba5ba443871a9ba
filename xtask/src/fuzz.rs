//! `cargo xtask fuzz`: gives the tests that damage each parser's input more time, and limits.

use crate::{Result, options, process, root};
use brine_generator::fuzz::{INPUT_VAR, SECONDS_VAR, SEED_VAR};
use std::process::Command;

/// Each parser, with the package and the test executable that hold its test `fuzz_NAME`.
const PARSERS: &[(&str, &str, &str)] = &[
    ("bitcode", "brine-frontend", "read"),
    ("graphs", "brine-middle", "graphs"),
    ("arguments", "brine-linker", "link"),
    ("scripts", "brine-linker", "link"),
    ("layouts", "brine-linker", "link"),
    ("objects", "brine-linker", "link"),
];

/// An allocation beyond this fails, which ends the test.
const MEMORY_LIMIT: &str = "--data=1073741824";

pub fn run(args: &[String]) -> Result<()> {
    let (mut parsers, mut seconds, mut seed) = (Vec::new(), 600, 0);
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match &**arg {
            "--seconds" => seconds = options::number(arg, options::value_of(arg, &mut args)?)?,
            "--seed" => seed = options::number(arg, options::value_of(arg, &mut args)?)?,
            name => {
                let parser = PARSERS.iter().find(|parser| parser.0 == name);
                parsers
                    .push(*parser.ok_or(format!("`{name}` is no parser; see `cargo xtask help`"))?);
            }
        }
    }
    let folder = root().join("target/fuzz");
    std::fs::create_dir_all(&folder)?;
    for (name, package, test) in if parsers.is_empty() { PARSERS.to_vec() } else { parsers } {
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
