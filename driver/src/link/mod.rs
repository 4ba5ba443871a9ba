//! From the linker's argument list to the written file.

mod assembler;
mod bisect;
mod crash;
mod files;
mod host;
mod job;
mod macos;
mod output;
mod panics;
mod saved;
mod static_library;
mod threads;
mod toolchain;

pub use bisect::search;
pub use macos::join as join_universal;
pub use output::write_data;
pub use static_library::finish as finish_static_library;

use crate::early_linker::Prepared;
use crate::pgo::Pgo;
use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Result, crate_record};
use brine_compiler::CrateRecords;
use brine_linker::{Dialect, Link, LinkLine};
use files::MappedFiles;
use job::{Afterwards, Job};
use saved::SavedLink;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Compiles and links as rustc's linker arguments ask. Returns the files that were read, other
/// than the C toolchain's.
pub fn run(
    args: &[OsString],
    settings: &Settings,
    prepared: Prepared,
    reporter: &Reporter,
) -> Result<Vec<PathBuf>> {
    let args = with_flavor(args.into());
    job::run_with(prepared, settings, reporter, Afterwards::Exit, |job| {
        let files = MappedFiles::on_disk();
        let line = LinkLine::parse(&args, Dialect::Cc, &files)?;
        let toolchain = toolchain::find()?;
        // A record that cannot be read is reported below, when all are gathered.
        let record_of = |path: &Path| crate_record::of_input(path).ok().flatten();
        let is_whole = crate_record::of_final_crate()?.is_some_and(|it| it.is_whole_program);
        let resolved =
            job.stages.catching(|| job.resolve(&line, &toolchain, &files, record_of, is_whole));
        let crates = match &resolved {
            Ok((link, _)) => crate_records(link)?,
            Err(_) => CrateRecords::new(),
        };
        let save = |folder: &Path| {
            SavedLink::new(&args, &toolchain, &crates, settings.pgo.clone()).save(
                folder,
                &line.options().output,
                &files,
            )
        };
        let outcome = saving(job, save, || job.finish(resolved?, line.options(), &crates, &files));
        let inputs = files.outside(&toolchain.library_dirs);
        outcome.inspect_err(|_| reporter.suspect(&inputs)).map(|()| inputs)
    })
}

/// Under the linker flavour `gnu`, which a custom target may choose, rustc passes `ld`'s own arguments
/// and does not say so. It always passes `--as-needed`, and to a C compiler only through `-Wl,`.
fn with_flavor(mut args: Vec<OsString>) -> Vec<OsString> {
    let has = |wanted: &str| args.iter().any(|arg| arg == wanted);
    if has("--as-needed") && !has("-Wl,--as-needed") && !has("-flavor") {
        args.splice(..0, ["-flavor", "gnu"].map(OsString::from));
    }
    args
}

/// Does the rest of a link, which is saved if the user asks for that or brine fails.
fn saving<T>(
    job: &Job,
    save: impl Fn(&Path) -> Result<PathBuf>,
    rest: impl FnOnce() -> Result<T>,
) -> Result<T> {
    job.settings.save_links.as_deref().map(&save).transpose()?;
    job.stages.catching(rest).map_err(|error| {
        job.confirmation.wait();
        crash::save_replay(error, save)
    })
}

/// What the link that was saved in `folder` did about profiles.
pub fn saved_pgo(folder: &Path) -> Result<Option<Pgo>> {
    Ok(SavedLink::load(folder)?.pgo(folder))
}

/// Repeats the link that was saved in `folder`, and prints the path of the program.
pub fn replay(folder: &Path, settings: &Settings, reporter: &Reporter) -> Result<()> {
    let saved = SavedLink::load(folder)?;
    let program =
        job::run(settings, reporter, Afterwards::Exit, |job| relink(job, &saved, folder))?;
    _ = writeln!(std::io::stdout(), "{}", program.display());
    Ok(())
}

fn relink(job: &Job, saved: &SavedLink, folder: &Path) -> Result<PathBuf> {
    let files = saved.files(folder);
    let mut line = LinkLine::parse(&saved.args(), Dialect::Cc, &files)?;
    line.move_outputs(|path| saved::replayed_program(folder, path));
    let crates = saved.crates();
    let is_whole = saved.is_whole_program();
    let record_of = |path: &Path| crates.get(path).cloned();
    let resolved = job.resolve(&line, &saved.toolchain(), &files, record_of, is_whole)?;
    job.finish(resolved, line.options(), crates, &files)?;
    Ok(line.options().output.clone())
}

fn crate_records(link: &Link) -> Result<CrateRecords> {
    let mut records = CrateRecords::new();
    for files in link.bitcode_files().chunk_by(|a, b| a.path.as_os_str() == b.path.as_os_str()) {
        let file = &files[0];
        if !records.contains_key(&file.path) {
            let record = match crate_record::of_input(&file.path)? {
                // rustdoc's bundle of doctests is an rlib that the wrapper never saw.
                None => crate_record::of_final_crate()?,
                record => record,
            };
            records.extend(record.map(|record| (file.path.clone(), record)));
        }
    }
    Ok(records)
}
