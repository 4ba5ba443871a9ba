//! Searches a saved link for a function whose optimisation makes a test fail.
//!
//! The functions are ordered by the hash of their names, and the search optimises ever more or
//! fewer from the start of that order. Unlike halving a set, this ends at a single function even
//! if the fault needs several, as one in inlining does.

use super::job::{self, Afterwards, Job};
use super::relink;
use super::saved::SavedLink;
use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Error, Result};
use brine_compiler::{Bisect, InputModule};
use brine_linker::{Dialect, LinkLine};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Stands for the program in the test's command line.
const PROGRAM: &str = "{}";

/// `test` is a command line that succeeds if the program is right.
pub fn search(folder: &Path, settings: &Settings, test: &[OsString]) -> Result<()> {
    let saved = SavedLink::load(folder)?;
    let silent = Reporter::new(None, "");
    let functions = job::run(settings, &silent, Afterwards::Continue, |job| {
        functions_by_hash(job, &saved, folder)
    })?;
    let bound = |count: usize| functions.get(count).map_or(1 << 32, |&(hash, _)| hash.into());
    let passes = |count: usize| {
        let mut settings = settings.clone();
        settings.compiler.bisect = Some(Bisect::Below(bound(count)));
        let program =
            job::run(&settings, &silent, Afterwards::Continue, |job| relink(job, &saved, folder))?;
        let passed = run_test(test, &program)?;
        let verdict = if passed { "passes" } else { "fails" };
        eprintln!("{verdict} with {count} of {} functions optimised", functions.len());
        Ok::<_, Error>(passed)
    };

    let (mut good, mut bad) = (0, functions.len());
    if passes(bad)? {
        return Err(Error::new("the test passes with every function optimised")
            .help("give a command that fails when the program is wrong"));
    } else if !passes(good)? {
        return Err(Error::new("the test fails with no function optimised")
            .help("check the command with a program that cargo built, then try `--verify`"));
    }
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *(if passes(middle)? { &mut good } else { &mut bad }) = middle;
    }
    let (hash, symbol) = &functions[good];
    _ = writeln!(
        std::io::stdout(),
        "optimising `{:#}` makes the test fail\nits symbol is {symbol}\n\
         the test passes with `--bisect ..{hash}` and fails with `--bisect ..{}`",
        rustc_demangle::demangle(symbol),
        u64::from(*hash) + 1
    );
    Ok(())
}

fn functions_by_hash(job: &Job, saved: &SavedLink, folder: &Path) -> Result<Vec<(u32, String)>> {
    let files = saved.files(folder);
    let line = LinkLine::parse(&saved.args(), Dialect::Cc, &files)?;
    let record_of = |path: &Path| saved.crates().get(path).cloned();
    let is_whole = saved.is_whole_program();
    let (_, modules) = job.resolve(&line, &saved.toolchain(), &files, record_of, is_whole)?;
    let names = modules.iter().flat_map(InputModule::function_names);
    let mut functions: Vec<_> =
        names.map(|name| (Bisect::hash(name.as_bytes()), name.to_owned())).collect();
    functions.sort_unstable();
    functions.dedup_by_key(|(hash, _)| *hash);
    Ok(functions)
}

fn run_test(test: &[OsString], program: &Path) -> Result<bool> {
    let mut words =
        test.iter().map(|word| if word == PROGRAM { program.as_os_str() } else { word });
    let command = words.next().unwrap_or(OsStr::new(program));
    let mut child = Command::new(command);
    child.args(words).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = child.status().map_err(|cause| Error::io("run", command.as_ref(), cause))?;
    Ok(status.success())
}
