//! Finishes a `staticlib`: the bitcode in rustc's archive becomes one object of machine code.
//!
//! The archive is compiled as if it were linked into a shared library, because such code suits
//! any later link. Its native members, the standard library's among them, stay as they are.

use super::files::MappedFiles;
use super::job::{self, Afterwards};
use super::saved::SavedLink;
use super::{output, saving};
use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Error, Result, crate_record};
use brine_compiler::{CrateRecords, Request};
use brine_linker::archive::{self, Member, is_bitcode};
use brine_linker::{Dialect, Files, LinkLine, Toolchain, static_library};
use object::Object as _;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// C can call whatever has a name that Rust did not make. Rust's own end in a hash, or are a
/// path that starts at a crate with one (`Cs`).
const PRIVATE_NAMES: [&str; 3] = ["_ZN*17h????????????????E*", "_R[NI]*Cs*_*", "anon.*"];

/// Returns the rlibs that the library was made from, which are looked for in `folders`.
pub fn finish(
    path: &Path,
    folders: &[OsString],
    settings: &Settings,
    reporter: &Reporter,
) -> Result<Vec<PathBuf>> {
    job::run(settings, reporter, Afterwards::Exit, |job| {
        let files = MappedFiles::on_disk();
        let bytes = files.map(path).map_err(|cause| Error::io("read", path, cause))?;
        let members = archive::read(bytes).map_err(|cause| Error::io("read", path, cause))?;
        let rlibs = members.chunk_by(is_same_crate);
        let rlibs = rlibs.filter_map(|group| rlib_of(&group[0], folders)).collect();
        let (bitcode, native): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|m| is_bitcode(m.bytes));
        let Some(first) = bitcode.first().filter(|_| !native.is_empty()) else {
            return Ok(rlibs);
        };

        let parent = path.parent().unwrap_or(".".as_ref());
        let scratch =
            tempfile::tempdir_in(parent).map_err(|cause| Error::io("write", parent, cause))?;
        let (args, records) = lay_out_link(&bitcode, &native, path, folders, scratch.path())?;
        let line = LinkLine::parse(&args, Dialect::Ld, &files)?;
        let toolchain = Toolchain::default();
        let (link, modules) =
            job.resolve(&line, &toolchain, &files, |path| records.get(path).cloned(), false)?;
        let request =
            Request { link: &link, link_options: line.options(), modules, crates: &records };
        let save = |folder: &Path| {
            SavedLink::new(&args, &toolchain, &records, settings.pgo.clone())
                .save(folder, path, &files)
        };
        let object = saving(job, save, || job.compile(request))?.object;

        let _stage = job.stage("link");
        let library = static_library::write(object, &link, first.crate_stem(), native)?;
        library.warnings.into_iter().for_each(|warning| reporter.warn(warning));
        output::write_data(&library.bytes, path)?;
        Ok(rlibs)
    })
}

/// Writes an archive for each crate into `scratch`, since a link tells crates apart by their
/// files. Returns the linker's arguments, and the crates' records.
fn lay_out_link(
    bitcode: &[Member],
    native: &[Member],
    library: &Path,
    folders: &[OsString],
    scratch: &Path,
) -> Result<(Vec<OsString>, CrateRecords)> {
    let write = |name: &str, bytes: &[u8]| {
        let path = scratch.join(name);
        std::fs::write(&path, bytes).map_err(|cause| Error::io("write", &path, cause))?;
        Ok::<_, Error>(path)
    };
    // Any member may be wanted in the end, and with it whatever that member needs.
    let mut args: Vec<OsString> = Vec::new();
    if let Some(architecture) = apple_architecture(native[0].bytes)? {
        args.extend(["-arch", architecture, "-dylib", "-all_load"].map(OsString::from));
        for pattern in PRIVATE_NAMES {
            args.extend(["-unexported_symbol".into(), format!("_{pattern}").into()]);
        }
    } else {
        // The flavour tells a replay how to read the line.
        args.extend(
            ["-flavor", "gnu", "-shared", "--whole-archive", "-zmuldefs"].map(OsString::from),
        );
        let exports = format!("{{ global: *; local: {}; }};", PRIVATE_NAMES.join("; "));
        args.extend(["--version-script".into(), write("exports", exports.as_bytes())?.into()]);
    }
    args.extend(["-o".into(), library.into()]);
    let mut records = CrateRecords::new();
    for (number, group) in bitcode.chunk_by(is_same_crate).enumerate() {
        let path = write(&format!("{number}.a"), &archive::write(group)?)?;
        let record = rlib_of(&group[0], folders).map(|rlib| crate_record::of_input(&rlib));
        let record = match record.transpose()?.flatten() {
            None => crate_record::of_final_crate()?,
            record => record,
        };
        records.extend(record.map(|record| (path.clone(), record)));
        args.push(path.into());
    }
    args.push(write("native.a", &archive::write(native)?)?.into());
    Ok((args, records))
}

/// What Apple's linker calls the architecture of an object, if that is Mach-O.
fn apple_architecture(object: &[u8]) -> Result<Option<&'static str>> {
    let file = object::File::parse(object).ok();
    match file
        .filter(|file| file.format() == object::BinaryFormat::MachO)
        .map(|file| file.architecture())
    {
        None => Ok(None),
        Some(object::Architecture::X86_64) => Ok(Some("x86_64")),
        Some(object::Architecture::Aarch64) => Ok(Some("arm64")),
        Some(other) => {
            Err(Error::new(format!("brine cannot write a Mach-O static library for {other:?}")))
        }
    }
}

fn is_same_crate(a: &Member, b: &Member) -> bool {
    a.crate_stem() == b.crate_stem()
}

fn rlib_of(member: &Member, folders: &[OsString]) -> Option<PathBuf> {
    let name = format!("lib{}.rlib", member.crate_stem());
    folders.iter().map(|folder| Path::new(folder).join(&name)).find(|rlib| rlib.exists())
}
