//! How the linker sees the file system.

use crate::{Error, Result};
use brine_platform::Architecture;
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// File access, supplied by the caller.
pub trait Files: Sync {
    /// Whether `path` names a file.
    fn exists(&self, path: &Path) -> bool;

    /// The file's bytes, which stay mapped for as long as `self` lives.
    fn map(&self, path: &Path) -> io::Result<&[u8]>;

    /// That of a file's bytes, if they are bitcode that the caller can compile. The linker asks only
    /// if nothing else on the line tells it.
    fn architecture_of_bitcode(&self, _bytes: &[u8]) -> Option<Architecture> {
        None
    }
}

/// What a C compiler driver would know and the link line does not say.
#[derive(Clone, Debug, Default)]
pub struct Toolchain {
    /// Searched after the line's `-L` directories for libraries, and for start files.
    pub library_dirs: Vec<PathBuf>,
}

/// A file, or a member of an archive.
#[derive(Clone, Debug)]
pub struct InputFile<'a> {
    /// The file itself, or the archive that holds it.
    pub path: PathBuf,
    pub member: Option<String>,
    pub bytes: &'a [u8],
}

impl fmt::Display for InputFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.member {
            Some(member) => write!(f, "{}({member})", self.path.display()),
            None => write!(f, "{}", self.path.display()),
        }
    }
}

pub(crate) fn read<'a>(files: &'a dyn Files, path: &Path) -> Result<&'a [u8]> {
    files.map(path).map_err(|error| {
        Error::new(format!("cannot read {}: {error}", path.display()))
            .help("check the path in the build script or in rustflags")
    })
}

/// Reads a response file or a script.
pub(crate) fn read_text<'a>(files: &'a dyn Files, path: &Path) -> Result<&'a str> {
    as_text(read(files, path)?).ok_or_else(|| {
        Error::new(format!("{} is not UTF-8 text", path.display())).help("save it as UTF-8")
    })
}

pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}'))
}
