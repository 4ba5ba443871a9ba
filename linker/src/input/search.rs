//! Turns a link line's inputs into files: finds libraries, and follows the scripts that stand in
//! for some.

use crate::files::{as_text, read};
use crate::link_line::{Input, InputMode, InputName};
use crate::{Error, Files, InputFile, LinkLine, Result, Toolchain, arch, script};
use object::elf;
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

pub fn find_inputs<'a>(
    line: &LinkLine,
    toolchain: &Toolchain,
    files: &'a dyn Files,
) -> Result<Vec<Found<'a>>> {
    let sysroot = line.options.sysroot.as_deref();
    let own = line.options.library_dirs.iter().map(|dir| match dir.strip_prefix("=") {
        Ok(rest) => sysroot.unwrap_or(Path::new("/")).join(rest),
        Err(_) => dir.clone(),
    });
    let system = toolchain.library_dirs.iter();
    let in_sysroot = system.clone().filter_map(|dir| Some(under(sysroot?, dir)));
    let dirs = own.chain(in_sysroot).chain(system.cloned()).collect();

    let mut search =
        Search { files, dirs, sysroot, found: Vec::new(), scripts: FxHashSet::default() };
    for input in &line.inputs {
        search.add(input, None, 0)?;
    }
    Ok(search.found)
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

struct Search<'a, 'l> {
    files: &'a dyn Files,
    dirs: Vec<PathBuf>,
    sysroot: Option<&'l Path>,
    found: Vec<Found<'a>>,
    /// Those already followed, with whether libraries were then linked only as needed.
    scripts: FxHashSet<(PathBuf, bool)>,
}

const DEEPEST_SCRIPT: usize = 16;

impl Search<'_, '_> {
    fn add(&mut self, input: &Input, script: Option<&Path>, depth: usize) -> Result<()> {
        let (path, searched) = match (&input.name, script) {
            (InputName::Library(name), _) => (self.library(name, input.mode)?, true),
            (InputName::Path(path), None) => (path.clone(), false),
            (InputName::Path(path), Some(script)) => (self.named_in_script(path, script), true),
        };
        let file = InputFile { bytes: read(self.files, &path)?, path, member: None };
        if let Some(format) = Format::of(file.bytes) {
            self.found.push(Found { file, format, mode: input.mode, searched });
            return Ok(());
        }
        let text = as_text(file.bytes).filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| not_an_object(&file))?;
        if depth == DEEPEST_SCRIPT {
            return Err(Error::new(format!("{file}: scripts nest more than {depth} deep"))
                .help("check whether the script names itself"));
        }
        if self.scripts.insert((file.path.clone(), input.mode.as_needed)) {
            for named in script::inputs::parse(text, input.mode).map_err(|e| e.at(&file))? {
                self.add(&named, Some(&file.path), depth + 1)?;
            }
        }
        Ok(())
    }

    fn library(&self, name: &str, mode: InputMode) -> Result<PathBuf> {
        let names = match name.strip_prefix(':') {
            Some(exact) => vec![exact.to_owned()],
            None if mode.only_static => vec![format!("lib{name}.a")],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let mut paths = self.dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        paths.find(|path| self.files.exists(path) && !self.is_foreign(path)).ok_or_else(|| {
            let dirs: String = self.dirs.iter().map(|d| format!("\n    {}", d.display())).collect();
            Error::new(format!("cannot find {} in{dirs}", names.join(" or "))).help(
                "install the library's development package, or name its directory with `-L` or \
                 `cargo:rustc-link-search`",
            )
        })
    }

    /// Directories shared between architectures may hold another's library under the same name.
    fn is_foreign(&self, path: &Path) -> bool {
        self.files.map(path).is_ok_and(|bytes| {
            Format::of(bytes) == Some(Format::Shared)
                && bytes.get(18..20) != Some(&arch::MACHINE.to_le_bytes())
        })
    }

    fn named_in_script(&self, path: &Path, script: &Path) -> PathBuf {
        if path.is_absolute() {
            let root = self.sysroot.filter(|root| script.starts_with(root));
            return root.map_or_else(|| path.into(), |root| under(root, path));
        }
        let dirs = [script.parent().unwrap_or(script), Path::new("")].into_iter();
        let mut paths = dirs.chain(self.dirs.iter().map(PathBuf::as_path)).map(|d| d.join(path));
        paths.find(|path| self.files.exists(path)).unwrap_or_else(|| path.into())
    }
}
