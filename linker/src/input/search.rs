//! Turns a link line's inputs into files: finds libraries, and reads linker scripts, of which
//! some stand in for a library.

use crate::files::{as_text, read, read_text};
use crate::link_line::{Input, InputMode, InputName};
use crate::script::{Includes, Script};
use crate::{Architecture, Error, Files, InputFile, LinkLine, Options, Result, Toolchain};
use object::{elf, macho};
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};

pub struct Found<'a> {
    pub file: InputFile<'a>,
    pub format: Format,
    pub mode: InputMode,
    /// Whether it was found by `-l`, so that the loader is to search for it too.
    pub searched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Object,
    Bitcode,
    Archive,
    Shared,
}

impl Format {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x7f, b'E', b'L', b'F', ..] => {
                let is_shared = bytes.get(16..18) == Some(&elf::ET_DYN.to_le_bytes());
                Some(if is_shared { Self::Shared } else { Self::Object })
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] => {
                let is_shared = bytes.get(12..16) == Some(&macho::MH_DYLIB.to_le_bytes());
                Some(if is_shared { Self::Shared } else { Self::Object })
            }
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Some(Self::Bitcode),
            _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => {
                Some(Self::Archive)
            }
            _ => None,
        }
    }
}

pub fn not_an_object(file: &InputFile<'_>) -> Error {
    Error::new(format!("{file} is not an object, an archive or a shared library"))
        .help("rebuild it for the target, for instance after `cargo brine clean`")
}

/// Also returns the sum of the scripts that were met.
pub fn find_inputs<'a>(
    line: &'a LinkLine,
    toolchain: &Toolchain,
    files: &'a dyn Files,
) -> Result<(Vec<Found<'a>>, Script<'a>)> {
    let options = &line.options;
    if options.is_for_macos() {
        return Ok((crate::macho::input::find_inputs(options, files)?, Script::default()));
    }
    let sysroot = options.sysroot.as_deref();
    let mut directories = Directories { files, options, list: Vec::new() };
    options.library_dirs.iter().for_each(|dir| directories.add(dir));
    let system = toolchain.library_dirs.iter();
    directories.list.extend(system.clone().filter_map(|dir| Some(under(sysroot?, dir))));
    directories.list.extend(system.cloned());

    let mut script = Script::default();
    options.defined.iter().try_for_each(|text| script.add_definition(text, &mut directories))?;
    let mut search = Search { directories, found: Vec::new(), script, seen: FxHashSet::default() };
    for input in &line.inputs {
        search.add(input, None, 0)?;
    }
    search.script.finish()?;
    Ok((search.found, search.script))
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

struct Search<'a> {
    directories: Directories<'a>,
    found: Vec<Found<'a>>,
    script: Script<'a>,
    /// The scripts already read, with whether libraries were then linked only as needed.
    seen: FxHashSet<(PathBuf, bool)>,
}

const DEEPEST_SCRIPT: usize = 16;

impl Search<'_> {
    fn add(&mut self, input: &Input, script: Option<&Path>, depth: usize) -> Result<()> {
        let directories = &self.directories;
        let (path, searched) = match (&input.name, script) {
            (InputName::Library(name), _) => (directories.library(name, input.mode)?, true),
            (InputName::Path(path), None) => (path.clone(), false),
            (InputName::Path(path), Some(from)) => (directories.named_in_script(path, from), true),
            (InputName::Script(path), _) => (directories.script(path, None)?, false),
        };
        let file = InputFile { bytes: read(directories.files, &path)?, path, member: None };
        let text = match (&input.name, Format::of(file.bytes)) {
            (InputName::Script(_), _) => read_text(directories.files, &file.path)?,
            (_, Some(format)) => {
                self.found.push(Found { file, format, mode: input.mode, searched });
                return Ok(());
            }
            _ => {
                as_text(file.bytes).filter(|t| !t.is_empty()).ok_or_else(|| not_an_object(&file))?
            }
        };
        if depth == DEEPEST_SCRIPT {
            return Err(Error::new(format!("{file}: scripts nest more than {depth} deep"))
                .help("check whether the script names itself"));
        }
        if self.seen.insert((file.path.clone(), input.mode.as_needed)) {
            let named =
                self.script.add_file(&file.path, text, input.mode, &mut self.directories)?;
            named.iter().try_for_each(|named| self.add(named, Some(&file.path), depth + 1))?;
        }
        Ok(())
    }
}

/// Where libraries and scripts are looked for.
struct Directories<'a> {
    files: &'a dyn Files,
    options: &'a Options,
    list: Vec<PathBuf>,
}

impl Directories<'_> {
    /// A leading `=` stands for the sysroot.
    fn add(&mut self, directory: &Path) {
        self.list.push(match directory.strip_prefix("=") {
            Ok(rest) => self.options.sysroot.as_deref().unwrap_or(Path::new("/")).join(rest),
            Err(_) => directory.into(),
        });
    }

    fn library(&self, name: &str, mode: InputMode) -> Result<PathBuf> {
        let names = match name.strip_prefix(':') {
            Some(exact) => vec![exact.to_owned()],
            None if mode.only_static => vec![format!("lib{name}.a")],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let mut paths = self.list.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        paths.find(|path| self.files.exists(path) && !self.is_foreign(path)).ok_or_else(|| {
            Error::new(format!("cannot find {} in{}", names.join(" or "), self.listing())).help(
                "install the library's development package, or name its directory with `-L` or \
                 `cargo:rustc-link-search`",
            )
        })
    }

    fn listing(&self) -> String {
        self.list.iter().map(|dir| format!("\n    {}", dir.display())).collect()
    }

    /// Directories shared between architectures may hold another's library under the same name.
    fn is_foreign(&self, path: &Path) -> bool {
        self.files.map(path).is_ok_and(|bytes| {
            matches!(Format::of(bytes), Some(Format::Shared | Format::Object))
                && Architecture::of_file(bytes) != Some(self.options.architecture)
        })
    }

    fn named_in_script(&self, path: &Path, script: &Path) -> PathBuf {
        if path.is_absolute() {
            let root = self.options.sysroot.as_deref().filter(|root| script.starts_with(root));
            return root.map_or_else(|| path.into(), |root| under(root, path));
        }
        let dirs = [script.parent().unwrap_or(script), Path::new("")].into_iter();
        let mut paths = dirs.chain(self.list.iter().map(PathBuf::as_path)).map(|d| d.join(path));
        paths.find(|path| self.files.exists(path)).unwrap_or_else(|| path.into())
    }

    /// Looks in the working directory, then in the list, and last beside the script `from`.
    fn script(&self, name: &Path, from: Option<&Path>) -> Result<PathBuf> {
        let dirs = std::iter::once(Path::new("")).chain(self.list.iter().map(PathBuf::as_path));
        let mut paths = dirs.chain(from.and_then(Path::parent)).map(|dir| dir.join(name));
        paths.find(|path| self.files.exists(path)).ok_or_else(|| {
            let (name, listing) = (name.display(), self.listing());
            Error::new(format!(
                "cannot find the script {name} in\n    the workspace's root{listing}"
            ))
            .help("name its directory in a build script's `cargo:rustc-link-search`")
        })
    }
}

impl<'a> Includes<'a> for Directories<'a> {
    fn open(&self, name: &str, from: &Path) -> Result<(PathBuf, &'a str)> {
        let path = self.script(name.as_ref(), Some(from))?;
        read_text(self.files, &path).map(|text| (path, text))
    }

    fn add_directory(&mut self, directory: &str) {
        self.add(directory.as_ref());
    }
}
