//! Runs each file in `tests/golden`. `BLESS=1` rewrites what they expect.
//!
//! A file holds functions, and these comments:
//!
//! - `; phases: NAME...` to run after the builder, where `schedule` asks to see the schedule;
//! - `; run: FUNCTION ARGUMENT... = RESULT...`, which each phase must refine. An argument is a
//!   number, `poison` or `@global`. A result is a number or `poison`, and `unwinds`, `exits`, `traps`
//!   or `loops` may stand for the results;
//! - `; constant: NAME BYTE...` for constant data;
//! - `; expected:`, followed by the text of the optimised functions.

use crate::arithmetic::Bits;
use crate::interpreter::{Argument, Ending, Input, Interpreter, Rules, address_of};
use crate::refinement;
use crate::unit::{Phases, Step, Unit};
use brine_middle::{Type, World};
use std::fs;
use std::path::Path;

const MAX_STEPS: u32 = 200_000;
const EXPECTED: &str = "; expected:\n";

#[test]
fn golden_files() {
    check_all("tests/golden", |before, _, phases| {
        let is_known = |phase: &&str| *phase == "schedule" || World::phase_names().contains(phase);
        if !phases.iter().all(is_known) {
            return Err("it names an unknown phase".into());
        }
        before.optimized(Phases::Enabled(&|phase| phases.contains(&phase)))
    });
}

/// What a file's functions go through, given its runs and the names that its other comments list.
type Transform = fn(&Unit, &[Input], &[&str]) -> Result<(Unit, Vec<Step>), String>;

pub fn check_all(folder: &str, transform: Transform) {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    let failure =
        |path: &Path| check(path, transform).err().map(|why| format!("{}: {why}", path.display()));
    let failures: Vec<_> = paths.iter().filter_map(|path| failure(path)).collect();
    assert!(!paths.is_empty() && failures.is_empty(), "{}", failures.join("\n\n"));
}

fn check(path: &Path, transform: Transform) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (input, expected) = text.split_once(EXPECTED).unwrap_or((&text, ""));
    let directives = |name| input.lines().filter_map(move |line| line.strip_prefix(name));
    let listed =
        directives("; phases:").chain(directives("; closed:")).chain(directives("; counts:"));
    let listed: Vec<&str> = listed.flat_map(str::split_whitespace).collect();
    if directives("; run:").next().is_none() {
        return Err("it runs nothing".into());
    }
    let mut before = Unit::parse(input).map_err(|error| error.to_string())?;
    let globals = directives("; run:")
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_prefix('@'));
    before.names.extend(globals.map(str::to_owned));
    let runs = directives("; run:")
        .map(|run| stated_run(run, &before).map_err(|why| format!("`{}` {why}", run.trim())));
    let inputs: Vec<Input> = runs.collect::<Result<_, _>>()?;
    let (after, steps) = transform(&before, &inputs, &listed)?;
    let trials = refinement::trials(&before, inputs, MAX_STEPS);
    refinement::check(&before, &steps, &after, trials)?;
    let found = after.text(listed.contains(&"schedule"));
    if std::env::var_os("BLESS").is_some() {
        fs::write(path, format!("{}\n\n{EXPECTED}{found}", input.trim_end())).unwrap();
    } else if found != expected {
        return Err(format!("the text differs; BLESS=1 would accept this:\n{found}"));
    }
    Ok(())
}

/// The input of a run, if the unchanged functions give what it states.
fn stated_run(run: &str, unit: &Unit) -> Result<Input, String> {
    let (call, stated) = run.split_once('=').ok_or("states no results")?;
    let mut words = call.split_whitespace();
    let function = unit.symbol(words.next().ok_or("names no function")?);
    let argument = |word: &str| match word.strip_prefix('@') {
        Some(global) => Argument::Pointer(address_of(unit.symbol(global))),
        None if word == "poison" => Argument::Number(Bits::poison(Type::I64)),
        None => Argument::Number(Bits::defined(word.parse::<i128>().expect("a number") as u64)),
    };
    let input =
        Input { function, arguments: words.map(argument).collect(), catches: true, junk: 0 };
    let number = |it: Bits| if it.poison == 0 { it.bits.to_string() } else { "poison".into() };
    let found = match Interpreter::new(unit).run(&input, Rules::Wary, MAX_STEPS)?.ending {
        Ending::Returns(results) => {
            results.iter().map(|result| number(result.value)).collect::<Vec<_>>().join(" ")
        }
        Ending::Never => "loops".into(),
        ending => format!("{ending:?}").to_lowercase(),
    };
    if found == stated.trim() { Ok(input) } else { Err(format!("gives {found} before any change")) }
}
