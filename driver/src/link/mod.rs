//! From the linker's argument list to the written file.

mod bisect;
mod crash;
mod files;
mod macos;
mod output;
mod saved;
mod static_library;
mod threads;
mod toolchain;

pub use bisect::search;
pub use crash::crash_if_asked;
pub use macos::join as join_universal;
pub use output::write_data;
pub use static_library::finish as finish_static_library;

use crate::cache::Cache;
use crate::compile::{self, Job};
use crate::crate_record::CrateRecord;
use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Error, Result};
use brine_linker::{Compiled, Dialect, Link, LinkLine, Toolchain};
use files::MappedFiles;
use saved::SavedLink;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Compiles and links as rustc's linker arguments ask. Returns the files that were read, other
/// than the C toolchain's.
pub fn run(args: Vec<OsString>, settings: &Settings, reporter: &Reporter) -> Result<Vec<PathBuf>> {
    prepared(settings, reporter, |cache| {
        let files = MappedFiles::on_disk();
        let line = LinkLine::parse(&args, Dialect::Cc, &files)?;
        let toolchain = toolchain::find()?;
        let resolved =
            crash::catching(reporter, || resolve(&line, &toolchain, &files, reporter, cache));
        let records = match &resolved {
            Ok((link, _)) => crate_records(link)?,
            Err(_) => Records::new(),
        };
        let job = Job { options: &line.options, records: &records, settings, reporter, cache };
        let outcome = saving(&args, &toolchain, &files, &job, || finish(resolved?, &files, &job));
        let inputs = files.outside(&toolchain.library_dirs);
        outcome.inspect_err(|_| reporter.suspect(&inputs)).map(|()| inputs)
    })
}

/// Does the rest of a link, which is saved if the user asks for that or brine fails.
fn saving<T>(
    args: &[OsString],
    toolchain: &Toolchain,
    files: &MappedFiles,
    job: &Job,
    rest: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let save = |folder: &Path| {
        SavedLink::new(args, toolchain, job.records).save(folder, &job.options.output, files)
    };
    job.settings.save_links.as_deref().map(save).transpose()?;
    crash::catching(job.reporter, rest).map_err(|error| crash::save_replay(error, save))
}

/// Repeats the link that was saved in `folder`, and prints the path of the program.
pub fn replay(folder: &Path, settings: &Settings, reporter: &Reporter) -> Result<()> {
    let program = relink(&SavedLink::load(folder)?, folder, settings, reporter)?;
    _ = writeln!(std::io::stdout(), "{}", program.display());
    Ok(())
}

fn relink(
    saved: &SavedLink,
    folder: &Path,
    settings: &Settings,
    reporter: &Reporter,
) -> Result<PathBuf> {
    prepared(settings, reporter, |cache| {
        let files = saved.files(folder);
        let mut line = LinkLine::parse(&saved.args(), Dialect::Cc, &files)?;
        line.options.output = saved::replayed_program(folder, &line.options.output);
        for report in line.options.map_file.iter_mut().chain(&mut line.options.garbage_file) {
            *report = saved::replayed_program(folder, report);
        }
        let resolved = resolve(&line, &saved.toolchain(), &files, reporter, cache)?;
        let (options, records) = (&line.options, saved.records());
        finish(resolved, &files, &Job { options, records, settings, reporter, cache })?;
        Ok(options.output.clone())
    })
}

/// Runs a link on its worker threads, with the cache open. What a failed link has done is kept too.
fn prepared<T: Send>(
    settings: &Settings,
    reporter: &Reporter,
    link: impl FnOnce(&Cache) -> Result<T> + Send,
) -> Result<T> {
    threads::run(settings.threads, || {
        let stage = reporter.stage("cache", 0);
        let cache = Cache::open(settings);
        drop(stage);
        let outcome = crash::catching(reporter, || link(&cache));
        let _stage = reporter.stage("cache", 0);
        cache.close().unwrap_or_else(|warning| reporter.warn(warning));
        outcome
    })
}

/// The records of the files that hold bitcode, by path.
pub type Records = BTreeMap<PathBuf, CrateRecord>;

/// A link, and a module for each of its bitcode files.
type Resolved<'a> = (Link<'a>, Vec<compile::Parsed<'a>>);

fn resolve<'a>(
    line: &'a LinkLine,
    toolchain: &Toolchain,
    files: &'a MappedFiles,
    reporter: &Reporter,
    cache: &Cache,
) -> Result<Resolved<'a>> {
    let _stage = reporter.stage("resolve", 0);
    Ok(Link::resolve(line, toolchain, files, |file| compile::parse_module(file, cache))?)
}

fn finish((mut link, modules): Resolved, files: &MappedFiles, job: &Job) -> Result<()> {
    let mut compiled = compile::compile(&link, modules, job)?;
    let _stage = job.reporter.stage("link", 0);
    for part in &mut compiled {
        if let Compiled::Object(object) = part {
            static_library::join(object, &mut link, files, job.reporter)?;
        }
    }
    if job.options.is_for_macos() {
        macos::write(&link.finish_for_macos(&compiled)?, &job.options.output)?;
    } else {
        let image = link.finish(&compiled)?;
        output::write(&image, job.options, job.reporter)?;
        job.settings.discard(image);
    }
    job.settings.discard(compiled);
    Ok(())
}

fn crate_records(link: &Link) -> Result<Records> {
    let mut records = Records::new();
    for file in link.bitcode_files() {
        if !records.contains_key(&file.path) {
            let record = match CrateRecord::of_input(&file.path)? {
                // rustdoc's bundle of doctests is an rlib that the wrapper never saw.
                None => CrateRecord::of_final_crate()?,
                record => record,
            };
            records.extend(record.map(|record| (file.path.clone(), record)));
        }
    }
    Ok(records)
}

impl From<brine_linker::Error> for Error {
    fn from(error: brine_linker::Error) -> Self {
        Error::new(error.to_string())
    }
}
