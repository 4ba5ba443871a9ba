//! Finds a link line's inputs, and reads them into the forms that all inputs take.

mod built_in;
pub(super) mod frames;
mod library;
pub(super) mod object;
pub(super) mod relocations;
mod text_stub;

pub use self::object::{Split, read_object};
pub use library::read_library;
pub use text_stub::sdk_version;

use super::options::{AppleInput, MachOOptions};
use super::universal;
use crate::arena::Arena;
use crate::files::read;
use crate::input::{FileKind, Found, InputObject, Rank, memory, not_an_object};
use crate::{Error, Files, InputFile, Result};
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};

/// Libraries that on macOS are only other names for libSystem.
const PARTS_OF_SYSTEM: &[&str] = &["c", "m", "dl", "pthread", "proc", "info", "poll"];

const SYSTEM_FRAMEWORKS: &str = "/System/Library/Frameworks";

pub const NEEDS_SDK: &str = "set `SDKROOT` to a macOS SDK, such as Xcode's `MacOSX.sdk`";

pub fn find_inputs<'a>(options: &MachOOptions, files: &'a dyn Files) -> Result<Vec<Found<'a>>> {
    let search = Search { options, files };
    let (mut found, mut libraries) = (Vec::new(), FxHashSet::default());
    for (input, mode) in &options.inputs {
        let file = match input {
            AppleInput::Path(path) => search.open(path.clone())?,
            AppleInput::Library(name) => search.library(name)?,
            AppleInput::Framework(name) => search.framework(name)?,
        };
        let is_stub = file.path.extension().is_some_and(|extension| extension == "tbd");
        let kind = FileKind::of(file.bytes).or(is_stub.then_some(FileKind::Shared));
        let kind = kind.ok_or_else(|| not_an_object(&file))?;
        if kind != FileKind::Shared || libraries.insert((file.path.clone(), mode.as_needed)) {
            found.push(Found { file, kind, mode: *mode, searched: false });
        }
    }
    Ok(found)
}

/// Reads an object or an archive's member.
pub fn read_input<'a>(
    file: InputFile<'a>,
    rank: Rank,
    options: &MachOOptions,
    arena: &'a Arena,
) -> Result<InputObject<'a>> {
    let read = read_object(file.bytes, options.cpu, Split::AtSymbols, arena);
    let (object, embedded_bitcode) = read.map_err(|error| error.at(&file))?;
    let object = memory::take(object, file, rank, options.strip, arena)?;
    Ok(InputObject { embedded_bitcode, ..object })
}

#[derive(Clone, Copy)]
struct Search<'s, 'a> {
    options: &'s MachOOptions,
    files: &'a dyn Files,
}

impl<'a> Search<'_, 'a> {
    /// Of a universal file, only the link's architecture is seen.
    fn open(self, path: PathBuf) -> Result<InputFile<'a>> {
        let bytes = universal::slice(read(self.files, &path)?, self.options.cpu);
        Ok(InputFile { bytes: bytes.map_err(|e| e.at(path.display()))?, path, member: None })
    }

    fn first(self, mut paths: impl Iterator<Item = PathBuf>) -> Option<Result<InputFile<'a>>> {
        paths.find(|path| self.files.exists(path)).map(|path| self.open(path))
    }

    fn in_sdk(self, path: &Path) -> Option<PathBuf> {
        Some(self.options.sysroot.as_ref()?.join(path.strip_prefix("/").ok()?))
    }

    /// Each given directory, after its namesake in the SDK, and then the SDK's `standard` one.
    fn directories(self, given: &[PathBuf], standard: &str) -> Vec<PathBuf> {
        let given = given.iter().flat_map(|dir| [self.in_sdk(dir), Some(dir.clone())]);
        given.chain([self.in_sdk(standard.as_ref())]).flatten().collect()
    }

    fn library(self, name: &str) -> Result<InputFile<'a>> {
        let name = if PARTS_OF_SYSTEM.contains(&name) { "System" } else { name };
        let directories = self.directories(&self.options.library_dirs, "/usr/lib");
        let names = ["tbd", "dylib", "a"].map(|extension| format!("lib{name}.{extension}"));
        let paths = directories.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        if let Some(found) = self.first(paths) {
            return found;
        }
        let error = not_found(&format!("the library `{name}`"), &directories);
        match (built_in::find(built_in::LIBRARIES, name, &names[0]), &self.options.sysroot) {
            (Some(stub), None) => Ok(stub),
            (Some(_), Some(_)) => Err(error.help(format!("{NEEDS_SDK}, or unset it"))),
            (None, None) => Err(error.help(format!(
                "if it is part of macOS, {NEEDS_SDK}; otherwise name its directory with `-L` or \
                 `cargo:rustc-link-search`"
            ))),
            (None, Some(_)) => {
                Err(error.help("name its directory with `-L` or `cargo:rustc-link-search`"))
            }
        }
    }

    fn framework(self, name: &str) -> Result<InputFile<'a>> {
        let given = &self.options.framework_dirs;
        let directories = self.directories(given, SYSTEM_FRAMEWORKS);
        let names = [format!("{name}.framework/{name}.tbd"), format!("{name}.framework/{name}")];
        let paths = directories.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        if let Some(found) = self.first(paths) {
            return found;
        }
        if self.options.sysroot.is_some() {
            return Err(not_found(&format!("the framework `{name}`"), &directories)
                .help("check `SDKROOT`, or name its directory with `-L framework=DIR`"));
        }
        built_in::find(built_in::FRAMEWORKS, name, &names[0]).ok_or_else(|| {
            let known: Vec<_> = built_in::FRAMEWORKS.iter().map(|stub| stub.name).collect();
            Error::new(format!("the framework `{name}` needs a macOS SDK, and none is set"))
                .help(format!("{NEEDS_SDK}; without one, brine knows only {}", known.join(", ")))
        })
    }

    /// The library that `parent` re-exports under this install name.
    fn reexported(self, name: &str, parent: &Path) -> Result<InputFile<'a>> {
        let name = Path::new(name);
        let beside = name.file_name().map(|file| parent.with_file_name(file));
        let places = [self.in_sdk(name), Some(name.into()), beside].into_iter().flatten();
        if let Some(found) = self.first(places.flat_map(|path| [path.with_extension("tbd"), path]))
        {
            return found;
        }
        let is_known = self.options.sysroot.is_none() && name.starts_with(SYSTEM_FRAMEWORKS);
        let framework = name.file_name().and_then(|it| it.to_str()).filter(|_| is_known);
        framework
            .and_then(|it| built_in::find(built_in::FRAMEWORKS, it, &format!("{it}.tbd")))
            .ok_or_else(|| {
                Error::new(format!("cannot find {}, which it re-exports", name.display()))
                    .help(format!("put that library beside it, or {NEEDS_SDK}"))
            })
    }
}

fn not_found(what: &str, directories: &[PathBuf]) -> Error {
    let listing: String =
        directories.iter().map(|dir| format!("\n    {}", dir.display())).collect();
    Error::new(format!(
        "cannot find {what}{}{listing}",
        if listing.is_empty() { "" } else { " in" }
    ))
}
