//! Link lines for ELF.
//!
//! A C compiler's arguments are first rewritten as the `ld` arguments that they stand for, so
//! that each option has one meaning, in `ld.rs`.

mod cc;
mod inert;
mod ld;
mod values;

use super::arch::Machine;
use super::options::ElfOptions;
use crate::arguments::expand_response_files;
use crate::files::read;
use crate::options::{Input, InputName};
use crate::{Dialect, Error, Files, Result};
use object::read::archive::ArchiveFile;

pub fn parse(args: &[String], dialect: Dialect, files: &dyn Files) -> Result<ElfOptions> {
    match dialect {
        Dialect::Ld => ld::parse(args, dialect, None, files),
        Dialect::Cc => {
            let is_bare = args.iter().any(|arg| arg == cc::BARE_METAL);
            let dialect = if is_bare { Dialect::Ld } else { dialect };
            let (args, implied) = cc::to_ld(args, is_bare)?;
            ld::parse(&expand_response_files(args, files)?, dialect, implied, files)
        }
    }
}

/// That of the first object or shared library on the line, or failing that of the first in an
/// archive, or of the first bitcode.
fn machine_of(inputs: &[Input], files: &dyn Files) -> Result<&'static Machine> {
    let paths = inputs.iter().filter_map(|input| match &input.name {
        InputName::Path(path) | InputName::Addresses(path) if !input.mode.is_raw => Some(path),
        _ => None,
    });
    let contents = paths.clone().filter_map(|path| files.map(path).ok());
    let of_archive = |bytes| {
        let mut members = ArchiveFile::parse(bytes).ok()?.members().map_while(|member| member.ok());
        members.find_map(|member| Machine::of_file(member.data(bytes).ok()?))
    };
    let found = contents.clone().find_map(Machine::of_file);
    let found = found.or_else(|| contents.clone().find_map(of_archive));
    let of_bitcode = |bytes| files.architecture_of_bitcode(bytes).map(Machine::of);
    if let Some(machine) = found.or_else(|| contents.clone().find_map(of_bitcode)) {
        return Ok(machine);
    }
    let mut names = String::new();
    for path in paths {
        read(files, path)?;
        names += &format!("\n    {}", path.display());
    }
    let emulations: Vec<_> =
        Machine::all().map(|it| format!("`-m {}`", it.emulations[0])).collect();
    Err(Error::new(format!(
        "no file on the link line is ELF for an architecture that brine knows{names}"
    ))
    .help(format!("rebuild the files for the target, or name it with {}", emulations.join(" or "))))
}
