//! Reads the outcome of each test from a log in libtest's format, and compares two logs.

use crate::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each test's outcome (`ok`, `FAILED` or `ignored`), by suite and name.
type Outcomes = BTreeMap<String, &'static str>;

/// Stands among a suite's tests if the suite printed its summary, and so did not crash.
const SUITE_END: &str = "(to its end)";
const NOT_RUN: &str = "not run";
/// Starts the last line of a log whose command failed.
pub const FAILED_RUN: &str = "The run ends with ";

struct Difference<'a> {
    name: &'a str,
    cargo: &'static str,
    brine: &'static str,
}

impl Difference<'_> {
    fn is_fault(&self) -> bool {
        matches!(self.cargo, "ok" | "reached") || self.brine == "FAILED"
    }
}

/// Prints the tests that differ, and says whether brine did as well as cargo. Cargo's log is
/// always the host's, and brine's only if `is_host`.
pub fn compare(title: &str, cargo_log: &Path, brine_log: &Path, is_host: bool) -> Result<bool> {
    let (cargo, brine) = (read_log(cargo_log)?, read_log(brine_log)?);
    for (outcomes, log) in [(&cargo, cargo_log), (&brine, brine_log)] {
        if passed(outcomes) == 0 {
            println!("{title}: no test passed; see {}", log.display());
            return Ok(false);
        }
    }
    println!("{title}: {} pass with cargo, {} with brine", passed(&cargo), passed(&brine));
    let differences = differences(&cargo, &brine, is_host);
    for Difference { name, cargo, brine } in &differences {
        println!("    {name}: {cargo} with cargo, {brine} with brine");
    }
    if !differences.is_empty() {
        println!("    see {}", brine_log.display());
    }
    Ok(!differences.iter().any(Difference::is_fault))
}

fn differences<'a>(cargo: &'a Outcomes, brine: &'a Outcomes, is_host: bool) -> Vec<Difference<'a>> {
    let names: BTreeSet<_> = cargo.keys().chain(brine.keys()).collect();
    let outcome = |outcomes: &Outcomes, name| outcomes.get(name).copied().unwrap_or(NOT_RUN);
    let rows = names.into_iter().map(|name| Difference {
        name,
        cargo: outcome(cargo, name),
        brine: outcome(brine, name),
    });
    // Two targets do not have the same tests.
    let counts = |row: &Difference| is_host || row.brine == "FAILED" || row.cargo == "reached";
    rows.filter(|row| row.cargo != row.brine && counts(row)).collect()
}

fn passed(outcomes: &Outcomes) -> usize {
    outcomes.values().filter(|&&result| result == "ok").count()
}

/// How many tests passed, if some did and nothing failed.
pub fn count_if_flawless(log: &Path) -> Result<Option<usize>> {
    let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let outcomes = parse_log(&text);
    let has_failure = text.contains(FAILED_RUN) || outcomes.values().any(|&it| it == "FAILED");
    Ok(Some(passed(&outcomes)).filter(|&count| count > 0 && !has_failure))
}

pub fn has_tests(log: &Path) -> Result<bool> {
    Ok(read_log(log)?.keys().any(|name| !name.ends_with(SUITE_END)))
}

/// Lines in libtest's format, for a suite that some other harness ran.
pub fn format_suite<'a>(suite: &str, tests: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let tests: String =
        tests.map(|(name, outcome)| format!("test {name} ... {outcome}\n")).collect();
    format!("     Running {suite}\n{tests}test result: \n")
}

fn read_log(log: &Path) -> Result<Outcomes> {
    Ok(parse_log(&String::from_utf8_lossy(&fs::read(log)?)))
}

fn parse_log(log: &str) -> Outcomes {
    let (mut outcomes, mut suite) = (Outcomes::new(), "");
    // A test's child processes can write into the middle of its line. Its suite's summary then
    // tells the outcome, by listing the failures.
    let (mut garbled, mut failures) = (Vec::new(), BTreeSet::new());
    for line in log.lines() {
        if let Some(running) = line.strip_prefix("     Running ") {
            // The binary's path follows in brackets, and differs between the two builds.
            suite = running.split(" (").next().unwrap_or(running);
        } else if line.starts_with("   Doc-tests ") {
            suite = "doctests";
        } else if let Some((name, rest)) =
            line.strip_prefix("test ").and_then(|test| test.split_once(" ... "))
        {
            match ["ok", "FAILED", "ignored"].iter().find(|o| rest.starts_with(**o)) {
                Some(outcome) => _ = outcomes.insert(format!("{suite}: {name}"), outcome),
                None => garbled.push((suite, name)),
            }
        } else if line.starts_with("test result: ") {
            for (_, name) in garbled.drain(..).filter(|test| test.0 == suite) {
                let outcome = if failures.contains(name) { "FAILED" } else { "ok" };
                outcomes.insert(format!("{suite}: {name}"), outcome);
            }
            failures.clear();
            outcomes.insert(format!("{suite}: {SUITE_END}"), "reached");
        } else {
            failures.extend(line.strip_prefix("    "));
        }
    }
    outcomes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_of_one_name_in_two_suites_stay_apart() {
        let log = "     Running unittests src/lib.rs (x/deps/a-12)\ntest t ... ok\n\
                   test result: ok. 1 passed\n     Running tests/b.rs (x/deps/b-34)\n\
                   test t ... FAILED\ntest u ... ignored, slow\n   Doc-tests a\n\
                   test src/lib.rs - f (line 3) ... ok\n";
        let expected = [
            ("doctests: src/lib.rs - f (line 3)", "ok"),
            ("tests/b.rs: t", "FAILED"),
            ("tests/b.rs: u", "ignored"),
            ("unittests src/lib.rs: (to its end)", "reached"),
            ("unittests src/lib.rs: t", "ok"),
        ];
        assert_eq!(parse_log(log), expected.map(|(name, result)| (name.to_owned(), result)).into());
    }

    #[test]
    fn a_garbled_line_is_judged_by_its_suites_summary() {
        let log = "     Running a (x)\ntest p ... warningok: x\ntest f ... noteFAILED\n\
                   failures:\n    f\n\ntest result: FAILED.\n     Running b (y)\ntest crashed ... \n";
        let expected = [("a: (to its end)", "reached"), ("a: f", "FAILED"), ("a: p", "ok")];
        assert_eq!(parse_log(log), expected.map(|(name, result)| (name.to_owned(), result)).into());
    }

    #[test]
    fn two_suites_without_tests_do_not_agree() {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(&log, format_suite("empty", std::iter::empty())).unwrap();
        assert!(!has_tests(log.path()).unwrap());
        assert!(!compare("empty", log.path(), log.path(), true).unwrap());
    }

    #[test]
    fn another_target_may_lack_tests_but_not_suites() {
        let host =
            parse_log("     Running a (x)\ntest sse ... ok\ntest t ... ok\ntest result: ok.\n");
        let faults = |log, is_host| {
            let brine = parse_log(log);
            let differences = differences(&host, &brine, is_host);
            let faults = differences.iter().filter(|difference| difference.is_fault());
            faults.map(|difference| difference.name.to_owned()).collect::<Vec<_>>()
        };
        let fewer = "     Running a (y)\ntest t ... ok\ntest result: ok.\n";
        assert_eq!(faults(fewer, true), ["a: sse"]);
        assert_eq!(faults(fewer, false), [""; 0]);
        assert_eq!(faults("     Running a (y)\ntest t ... ok\n", false), ["a: (to its end)"]);
        let own = "     Running a (y)\ntest neon ... FAILED\ntest result: FAILED.\n";
        assert_eq!(faults(own, false), ["a: neon"]);
    }
}
