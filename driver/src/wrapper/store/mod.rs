//! The store of rustc's results, for packages from a registry or from git.
//!
//! It stands in for one run of rustc. A hit gives back the files and the lines that the run would have
//! given, so the rest of the wrapper cannot tell the difference.
//!
//! 1. The run is read as a [`Call`]. One with an option whose effects are not known is not stored.
//! 2. Its [`Key`] has a digest of each input that is known beforehand.
//! 3. The crate's shelf is locked, so that another build waits instead of compiling it too.
//! 4. An entry is a hit if it has that key, and if the files and variables that its own run turned out
//!    to read are still the same. Otherwise rustc runs, and its results become an entry.
//! 5. A [`Note`] beside the crate's files tells the crates above it what they are built on.
//!
//! The rule is that a hit is never staler than a clean build. Whatever goes wrong is a miss.

mod call;
mod clock;
mod generated;
mod inputs;
mod key;
mod macros;
mod native;
mod note;
mod relocation;
mod scripts;
mod tokens;
mod toolchain;

use super::diagnostics;
use super::ownership::{self, PACKAGE_VAR};
use super::rustc_args::RustcArgs;
use crate::cache::log::{self, CrateEvent, Event};
use crate::cache::{CacheSettings, Entry, Shelf};
use crate::{Error, Result, dep_info, link_inputs};
use call::Call;
use inputs::{Input, Inputs};
use key::Key;
use native::{Bundled, Origins};
use note::{Note, Offer};
use relocation::Relocation;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::SystemTime;

/// Why rustc had to run, in the words of `cargo brine cache`.
type Miss = String;

/// Takes each line of rustc's standard error.
type EachLine<'e> = &'e mut dyn FnMut(Vec<u8>);

/// All of an entry but the compiled files.
#[derive(Serialize, Deserialize)]
struct Record {
    /// Those of the key.
    known: Inputs,
    /// Those that the run showed.
    found: Inputs,
    offer: Offer,
    bundled: Vec<Bundled>,
    /// The build folder that the texts name.
    build_dir: String,
    /// Without the values of variables, which may be secrets.
    dep_info: String,
    link_inputs: Option<String>,
    stdout: String,
    stderr: Vec<String>,
}

/// Whether cargo builds a package here that it has downloaded. Anyone can cap lints, but only
/// cargo leaves these marks: in each unpacked package, at the root of each git checkout, and in
/// each package of a vendor folder.
pub fn serves(unit: &RustcArgs) -> bool {
    let is_marked = |package: PathBuf| {
        package.join(".cargo-checksum.json").exists()
            || package.ancestors().any(|folder| folder.join(".cargo-ok").exists())
    };
    !unit.is_local()
        && ownership::is_from_cargo(unit)
        && std::env::var_os(PACKAGE_VAR).map(PathBuf::from).is_some_and(is_marked)
}

/// As [`run`], for a caller that has no use for rustc's lines.
pub fn run_plainly(
    rustc: &mut Command,
    unit: &RustcArgs,
    cache: Option<&CacheSettings>,
) -> Result<ExitStatus> {
    match serves(unit) {
        true => run(rustc, unit, cache, &mut |line| diagnostics::write_line(&line)),
        false => super::run(rustc),
    }
}

/// Runs `rustc`, which builds `unit`, unless the store has its results.
pub fn run(
    rustc: &mut Command,
    unit: &RustcArgs,
    cache: Option<&CacheSettings>,
    each_line: EachLine,
) -> Result<ExitStatus> {
    let Some(call) = serves(unit).then(|| Call::read(rustc)).flatten() else {
        return Ok(spawn(rustc, each_line)?.0);
    };
    // With the store off too, so that the store changes no byte of a program.
    rustc.args(&call.remapping);
    call.remove_outputs();
    let Some(cache) = cache.filter(|cache| cache.limit > 0) else {
        return Ok(spawn(rustc, each_line)?.0);
    };
    let (status, miss) = match Key::of(&call) {
        Ok(key) => Run { call: &call, key }.restore_or_compile(rustc, cache, each_line)?,
        Err(miss) => (spawn(rustc, each_line)?.0, Some(miss)),
    };
    let build = (call.build_dir.clone(), std::os::unix::process::parent_id());
    log::add(cache, &Event::Crate(CrateEvent { build, name: call.describe(), miss }));
    Ok(status)
}

struct Run<'r> {
    call: &'r Call,
    key: Key,
}

impl Run<'_> {
    fn restore_or_compile(
        &self,
        rustc: &mut Command,
        cache: &CacheSettings,
        each_line: EachLine,
    ) -> Result<(ExitStatus, Option<Miss>)> {
        if let Some(obstacle) = &self.key.obstacle {
            return Ok((self.compile(rustc, each_line)?.0, Some(obstacle.clone())));
        }
        let shelf = Shelf::take(cache, &self.call.stem);
        let miss = match self.restore(&shelf) {
            Ok(record) => {
                drop(shelf);
                _ = std::io::stdout().write_all(record.stdout.as_bytes());
                record.stderr.into_iter().for_each(|line| each_line(line.into()));
                return Ok((ExitStatus::default(), None));
            }
            Err(miss) => miss,
        };
        let (status, record) = shelf.holding(|| self.compile(rustc, each_line))?;
        let stored = record.and_then(|record| {
            shelf.put(&record, &self.call.outputs).map_err(|cause| cause.to_string())
        });
        let unstored = stored.err().map(|why| format!("; not stored: {why}"));
        Ok((status, Some(miss + &unstored.unwrap_or_default())))
    }

    /// Returns the record of a hit, with its texts as they would be here.
    fn restore(&self, shelf: &Shelf) -> Result<Record, Miss> {
        let mut first_miss = None;
        for entry in shelf.entries::<Record>() {
            let Record { known, found, .. } = &entry.description;
            let differing = self.key.inputs.first_difference(known);
            let miss = match differing.or_else(|| found.first_changed(self.call)) {
                Some(input) => input.describe_change(),
                None => match self.restore_entry(shelf, entry) {
                    Ok(record) => return Ok(record),
                    Err(cause) => {
                        self.call.remove_outputs();
                        format!("the stored files could not be restored: {cause}")
                    }
                },
            };
            first_miss.get_or_insert(miss);
        }
        Err(first_miss
            .unwrap_or("not in the cache with these features, settings and dependencies".into()))
    }

    fn restore_entry(&self, shelf: &Shelf, entry: Entry<Record>) -> std::io::Result<Record> {
        let call = self.call;
        shelf.restore(&entry, &call.outputs)?;
        let mut record = entry.description;
        native::bundle_again(call, &record.bundled)?;
        let moved = Relocation { from: &record.build_dir, to: &call.build_dir };
        let value_of = |name: &str| Some(call.variable(name)?.to_str()?.to_owned());
        let dep_info = dep_info::with_values(&moved.in_dep_info(&record.dep_info), value_of);
        fs::write(call.beside("d"), dep_info)?;
        if let Some(list) = &record.link_inputs {
            fs::write(call.beside(link_inputs::EXTENSION), moved.in_text(list))?;
        }
        record.stdout = moved.in_text(&record.stdout);
        record.stderr.iter_mut().for_each(|line| *line = moved.in_json(line));
        Note::write(call, &record.offer, &call.outputs);
        Ok(record)
    }

    /// Runs rustc. Cargo starts the crates above this one as soon as its metadata is announced, so
    /// they must find the note by then.
    fn compile(
        &self,
        rustc: &mut Command,
        each_line: EachLine,
    ) -> Result<(ExitStatus, Result<Record, Miss>)> {
        let (call, started) = (self.call, SystemTime::now());
        let link_line = call.links().then(|| call.beside("link-line"));
        rustc.args(link_line.iter().map(|file| format!("--print=link-args={}", file.display())));
        let needs_probe = self.key.is_direct && macros::may_need_probe(call);
        let probe = needs_probe.then(|| clock::add_probe(rustc, call)).flatten();
        let mark = self.key.clock_reader().and_then(|_| clock::set_mark(rustc, call));
        let complete = || self.key.complete(call, started, probe.is_some());
        let (mut learnt, mut stderr) = (None, Vec::new());
        let (status, stdout) = spawn(rustc, &mut |line| {
            if diagnostics::announces(&line, "metadata") {
                let early = learnt.insert(complete());
                early.iter().for_each(|(_, offer)| Note::write(call, offer, &call.outputs[..1]));
            }
            stderr.push(String::from_utf8_lossy(&line).into_owned());
            each_line(line);
        })?;
        let record = || {
            if !status.success() {
                return Err("it does not compile".into());
            }
            let (mut found, offer) = learnt.unwrap_or_else(complete)?;
            if !Key::of(call).is_ok_and(|now| now.inputs == self.key.inputs) {
                _ = fs::remove_file(call.note_path());
                return Err("an input changed while it was compiled".into());
            }
            let Some(origins) = native::find_origins(call) else {
                // What is linked with it must not be stored either.
                _ = fs::remove_file(call.note_path());
                return Err("it holds a native library from an unknown place".into());
            };
            Note::write(call, &offer, &call.outputs);
            if let Some(obstacle) =
                offer.reach.obstacle.clone().filter(|_| !call.unit.makes("proc-macro"))
            {
                return Err(obstacle);
            }
            if let Some(name) = self.key.clock_reader()
                && !mark.as_ref().is_some_and(|mark| mark.exists())
            {
                return Err(format!("a proc macro, such as `{name}`, has read the clock"));
            }
            let bundled = match origins {
                Origins::Certain(bundled) => bundled,
                Origins::Ambiguous => {
                    found.add(Input::NativeContents, call)?;
                    let libraries = native::candidates(call);
                    libraries.iter().try_for_each(|it| key::check_unchanged(it, started))?;
                    Vec::new()
                }
            };
            if let Some(file) = &link_line {
                key::check_link_line(&fs::read_to_string(file).map_err(|it| it.to_string())?)?;
            }
            let may_hold_path = [&self.key.inputs, &found].iter().any(|it| it.name_build_dir(call));
            if may_hold_path && relocation::is_in_any(&call.outputs, &bundled, &call.build_dir) {
                found.add(Input::BuildFolder, call)?;
            }
            let read = |extension| fs::read_to_string(call.beside(extension));
            Ok(Record {
                known: self.key.inputs.clone(),
                found,
                offer,
                bundled,
                build_dir: call.build_dir.clone(),
                dep_info: dep_info::with_values(&read("d").map_err(|it| it.to_string())?, |_| None),
                link_inputs: read(link_inputs::EXTENSION).ok(),
                stdout: String::from_utf8_lossy(&stdout).into_owned(),
                stderr,
            })
        };
        let record = record();
        link_line.iter().for_each(|file| _ = fs::remove_file(file));
        Ok((status, record))
    }
}

/// Passes on what rustc prints, and returns that of its standard output, where proc macros write.
fn spawn(rustc: &mut Command, each_line: EachLine) -> Result<(ExitStatus, Vec<u8>)> {
    let program = PathBuf::from(rustc.get_program());
    let failed = |cause| Error::io("run", &program, cause);
    let mut child = rustc.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("they are piped");
    let printed = std::thread::scope(|scope| {
        let printed = scope.spawn(|| pass_on_stdout(stdout));
        BufReader::new(stderr).split(b'\n').map_while(|line| line.ok()).for_each(each_line);
        printed.join().expect("reading does not panic")
    });
    Ok((child.wait().map_err(failed)?, printed))
}

fn pass_on_stdout(stdout: impl Read) -> Vec<u8> {
    let (mut stdout, mut all, mut passed) = (BufReader::new(stdout), Vec::new(), 0);
    while stdout.read_until(b'\n', &mut all).is_ok_and(|length| length > 0) {
        _ = std::io::stdout().write_all(&all[std::mem::replace(&mut passed, all.len())..]);
    }
    _ = std::io::stdout().flush();
    all
}
