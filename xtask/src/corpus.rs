//! `cargo xtask corpus`: published crates' own tests, under plain cargo and under brine.
//!
//! Each finished run leaves a log whose first line names what produced it. A run whose log is
//! current is not repeated, so an interrupted corpus resumes, and a new brine repeats only its half.

use crate::published::Published;
use crate::{Result, process, root};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIST: &str = include_str!("../corpus.txt");
const PROFILES: [&str; 2] = ["dev", "release"];
/// For building and running one crate's tests, since a miscompiled test may never end.
const TIME_LIMIT: &str = "45m";

struct Entry {
    krate: Published,
    flags: Vec<&'static str>,
}

/// Each test's outcome (`ok`, `FAILED` or `ignored`), by suite and name.
type Outcomes = BTreeMap<String, &'static str>;

pub fn run(args: &[String]) -> Result<()> {
    let (entries, profiles) = select(args)?;
    let brine = process::optimised_brine()?;
    let toolchain = process::toolchain()?.lines().next().unwrap_or_default().to_owned();
    let brine_stamp = format!("{toolchain}, brine of {:?}", brine.metadata()?.modified()?);
    let mut disagreements = 0;
    for entry in entries {
        let home = root().join("target/corpus").join(entry.krate.folder_name());
        entry.krate.unpack(&home.join("source"), str::to_owned)?;
        for &profile in &profiles {
            let trial = Trial { entry: &entry, home: &home, profile };
            let cargo_log =
                trial.run("cargo", process::cargo().get_program().as_ref(), &toolchain)?;
            // Cargo's results are kept, and its binaries would only fill the disk.
            process::remove_folder(&home.join("cargo"))?;
            let brine_log = trial.run("brine", &brine, &brine_stamp)?;
            let title = format!("{} ({profile})", entry.krate.folder_name());
            disagreements += usize::from(!compare(&title, &cargo_log, &brine_log)?);
        }
    }
    match disagreements {
        0 => Ok(()),
        count => Err(format!("{count} of the runs above did not agree").into()),
    }
}

fn select(args: &[String]) -> Result<(Vec<Entry>, Vec<&'static str>)> {
    let listed = || {
        LIST.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            let mut words = line.split_whitespace();
            let krate = Published::parse(words.next()?).expect("corpus.txt has NAME@VERSION");
            Some(Entry { krate, flags: words.collect() })
        })
    };
    let (mut entries, mut profiles) = (Vec::new(), PROFILES.to_vec());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg == "--profile" {
            let name = args.next().and_then(|name| PROFILES.into_iter().find(|p| p == name));
            profiles = vec![name.ok_or("`--profile` takes `dev` or `release`")?];
            continue;
        }
        let entry = listed()
            .find(|entry| entry.krate.name == *arg)
            .or_else(|| Some(Entry { krate: Published::parse(arg)?, flags: Vec::new() }));
        entries.push(entry.ok_or(format!("`{arg}` is neither in corpus.txt nor NAME@VERSION"))?);
    }
    Ok((if entries.is_empty() { listed().collect() } else { entries }, profiles))
}

struct Trial<'a> {
    entry: &'a Entry,
    home: &'a Path,
    profile: &'a str,
}

impl Trial<'_> {
    /// Runs `program test`, unless a log with this stamp exists. Returns the log.
    fn run(&self, label: &str, program: &Path, stamp: &str) -> Result<PathBuf> {
        let log = self.home.join(format!("{label}-{}.log", self.profile));
        let stamp = format!("{stamp}, flags {:?}\n", self.entry.flags);
        if fs::read(&log).is_ok_and(|text| text.starts_with(stamp.as_bytes())) {
            return Ok(log);
        }
        let partial = log.with_extension("partial");
        eprintln!("{:>12} {}", "Testing", partial.display());
        let mut file = File::create(&partial)?;
        file.write_all(stamp.as_bytes())?;
        let mut test = Command::new("timeout");
        test.arg(TIME_LIMIT).arg(program).args(["test", "--no-fail-fast", "--color=never"]);
        test.args(["--profile", self.profile, "--target-dir"]).arg(self.home.join(label));
        test.args(&self.entry.flags).current_dir(self.home.join("source"));
        // Failing tests are results too, so the status is not looked at.
        test.stdin(File::open("/dev/null")?).stdout(file.try_clone()?).stderr(file).status()?;
        if read_log(&partial)?.is_empty() {
            return Ok(partial);
        }
        fs::rename(&partial, &log)?;
        Ok(log)
    }
}

/// Prints the tests that differ, and says whether brine passed all that cargo passed.
fn compare(title: &str, cargo_log: &Path, brine_log: &Path) -> Result<bool> {
    let (cargo, brine) = (read_log(cargo_log)?, read_log(brine_log)?);
    for (outcomes, log) in [(&cargo, cargo_log), (&brine, brine_log)] {
        if outcomes.is_empty() {
            println!("{title}: no test ran; see {}", log.display());
            return Ok(false);
        }
    }
    let names: BTreeSet<_> = cargo.keys().chain(brine.keys()).collect();
    let outcome = |outcomes: &Outcomes, name| outcomes.get(name).copied().unwrap_or("not run");
    let rows = names.into_iter().map(|name| (name, outcome(&cargo, name), outcome(&brine, name)));
    let different: Vec<_> = rows.filter(|(_, cargo, brine)| cargo != brine).collect();
    let passed = |outcomes: &Outcomes| outcomes.values().filter(|&&result| result == "ok").count();
    println!("{title}: {} pass with cargo, {} with brine", passed(&cargo), passed(&brine));
    for (name, cargo, brine) in &different {
        println!("    {name}: {cargo} with cargo, {brine} with brine");
    }
    if !different.is_empty() {
        println!("    see {}", brine_log.display());
    }
    Ok(different.iter().all(|(_, cargo, _)| *cargo != "ok"))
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
            ("unittests src/lib.rs: t", "ok"),
        ];
        assert_eq!(parse_log(log), expected.map(|(name, result)| (name.to_owned(), result)).into());
    }

    #[test]
    fn a_garbled_line_is_judged_by_its_suites_summary() {
        let log = "     Running a (x)\ntest p ... warningok: x\ntest f ... noteFAILED\n\
                   failures:\n    f\n\ntest result: FAILED.\n     Running b (y)\ntest crashed ... \n";
        let expected = [("a: f", "FAILED"), ("a: p", "ok")];
        assert_eq!(parse_log(log), expected.map(|(name, result)| (name.to_owned(), result)).into());
    }

    #[test]
    fn the_list_is_well_formed() {
        assert!(select(&[]).unwrap().0.iter().any(|entry| entry.krate.name == "ripgrep"));
    }
}
