//! Runs each file in `tests/golden`. `BLESS=1` rewrites what they expect.
//!
//! A file holds functions, and these comments:
//!
//! - `; phases: NAME...` to run after the builder, where `schedule` asks to see the schedule;
//! - `; run: FUNCTION ARGUMENT... = RESULT...`, which must hold before and after. An argument is a
//!   number or `@global`, and `unwinds` may stand for the results;
//! - `; expected:`, followed by the text of the optimised functions.

use crate::interpreter::{Interpreter, address_of};
use crate::unit::Unit;
use brine_middle::World;
use std::fs;
use std::path::Path;

const EXPECTED: &str = "; expected:\n";

#[test]
fn golden_files() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    let failure = |path: &Path| check(path).err().map(|why| format!("{}: {why}", path.display()));
    let failures: Vec<_> = paths.iter().filter_map(|path| failure(path)).collect();
    assert!(!paths.is_empty() && failures.is_empty(), "{}", failures.join("\n\n"));
}

fn check(path: &Path) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (input, expected) = text.split_once(EXPECTED).unwrap_or((&text, ""));
    let directives = |name| input.lines().filter_map(move |line| line.strip_prefix(name));
    let phases: Vec<&str> = directives("; phases:").flat_map(str::split_whitespace).collect();
    let is_known = |phase: &&str| *phase == "schedule" || World::phase_names().contains(phase);
    if !phases.iter().all(is_known) || directives("; run:").next().is_none() {
        return Err("it names an unknown phase, or runs nothing".into());
    }
    let mut before = Unit::parse(input).map_err(|error| error.to_string())?;
    let globals = directives("; run:")
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_prefix('@'));
    before.names.extend(globals.map(str::to_owned));
    let after = before.optimized(&|phase| phases.contains(&phase))?;
    let found = after.text(phases.contains(&"schedule"));
    for run in directives("; run:") {
        check_run(run, &before, &after)
            .map_err(|why| format!("`{}` {why}\n{found}", run.trim()))?;
    }
    if std::env::var_os("BLESS").is_some() {
        fs::write(path, format!("{}\n\n{EXPECTED}{found}", input.trim_end())).unwrap();
    } else if found != expected {
        return Err(format!("the text differs; BLESS=1 would accept this:\n{found}"));
    }
    Ok(())
}

fn check_run(run: &str, before: &Unit, after: &Unit) -> Result<(), String> {
    let (call, stated) = run.split_once('=').ok_or("states no results")?;
    let mut words = call.split_whitespace();
    let function = before.symbol(words.next().ok_or("names no function")?);
    let argument = |word: &str| match word.strip_prefix('@') {
        Some(global) => address_of(before.symbol(global)),
        None => word.parse::<i128>().expect("an argument is a number") as u64,
    };
    let arguments: Vec<u64> = words.map(argument).collect();
    let original = Interpreter::new(before).run(function, &arguments)?;
    let results = original.results.as_ref().map_or("unwinds".into(), |results| {
        results.iter().map(|result| result.bits.to_string()).collect::<Vec<_>>().join(" ")
    });
    if results != stated.trim() || !original.is_determined {
        return Err(format!("gives {results} before any change"));
    }
    for interpreter in [Interpreter::new(after), Interpreter::scheduled(after)] {
        let changed = interpreter.run(function, &arguments)?;
        if !original.allows(&changed) {
            return Err(format!("has changed from {original:?} to {changed:?}"));
        }
    }
    Ok(())
}
