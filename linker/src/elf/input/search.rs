//! Turns a link line's inputs into files: finds libraries, and reads linker scripts, of which
//! some stand in for a library.

use super::object::header;
use crate::elf::class::with_header;
use crate::elf::options::ElfOptions;
use crate::files::{as_text, read};
use crate::input::{FileKind, Found, not_an_object};
use crate::options::{Input, InputMode, InputName};
use crate::script::{Includes, Script};
use crate::{Error, Files, InputFile, Result, Toolchain};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as Le, elf};
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};

/// Also returns the sum of the scripts that were met.
pub fn find_inputs<'a>(
    options: &'a ElfOptions,
    toolchain: &Toolchain,
    files: &'a dyn Files,
) -> Result<(Vec<Found<'a>>, Script<'a>)> {
    let sysroot = options.sysroot.as_deref();
    let mut directories = Directories { files, options, list: Vec::new() };
    options.library_dirs.iter().for_each(|dir| directories.add(dir));
    let system = toolchain.library_dirs.iter();
    directories.list.extend(system.clone().filter_map(|dir| Some(under(sysroot?, dir))));
    directories.list.extend(system.cloned());

    let mut script = Script::default();
    options
        .inputs
        .defined
        .iter()
        .try_for_each(|text| script.add_definition(text, &mut directories))?;
    let mut search = Search { directories, found: Vec::new(), script, seen: FxHashSet::default() };
    for input in &options.inputs.list {
        search.add(input, None, 0)?;
    }
    let has_script =
        options.inputs.list.iter().any(|input| matches!(input.name, InputName::Script(_)));
    if let Some(path) = options.inputs.default_script.as_ref().filter(|_| !has_script) {
        let name = InputName::Script(path.clone());
        search.add(&Input { name, mode: InputMode::default() }, None, 0)?;
    }
    if options.layout.flips_stack {
        search.script.flip_stack()?;
    }
    search.script.finish(options.layout.sort_order);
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

impl<'a> Search<'a> {
    fn add(&mut self, input: &Input, script: Option<&Path>, depth: usize) -> Result<()> {
        let directories = &self.directories;
        let (path, searched) = match (&input.name, script) {
            (InputName::Library(name), _) => (directories.library(name, input.mode)?, true),
            (InputName::Path(path), None) => (path.clone(), false),
            (InputName::Path(path), Some(from)) => (directories.named_in_script(path, from), true),
            (InputName::Script(path), _) => (directories.script(path, None)?, false),
            (InputName::Addresses(path), _) => {
                let bytes = read(directories.files, path)?;
                let class = directories.options.machine.class();
                let added = with_header!(class, H => self.add_addresses::<H>(bytes, path));
                return added.map_err(|error| error.at(path.display()));
            }
            (InputName::FastMath, _) => {
                let path = directories.library(":crtfastmath.o", input.mode)?;
                if directories.options.is_shared() && gcc_version(&path) >= Some(13) {
                    return Ok(());
                }
                (path, true)
            }
        };
        let file = InputFile { bytes: read(directories.files, &path)?, path, member: None };
        let is_script = matches!(input.name, InputName::Script(_));
        let kind = if input.mode.is_raw { Some(FileKind::Raw) } else { FileKind::of(file.bytes) };
        if let Some(kind) = kind.filter(|_| !is_script) {
            self.found.push(Found { file, kind, mode: input.mode, searched });
            return Ok(());
        } else if !is_script && file.bytes.is_empty() {
            return Err(not_an_object(&file));
        }
        if depth == DEEPEST_SCRIPT {
            return Err(Error::new(format!("{file}: scripts nest more than {depth} deep"))
                .help("check whether the script names itself"));
        }
        if self.seen.insert((file.path.clone(), input.mode.as_needed)) {
            let named =
                self.script.add_file(&file.path, file.bytes, input.mode, &mut self.directories);
            let is_text = is_script || as_text(file.bytes).is_some();
            let named =
                named.map_err(|error| if is_text { error } else { not_an_object(&file) })?;
            named.iter().try_for_each(|named| self.add(named, Some(&file.path), depth + 1))?;
        }
        Ok(())
    }

    /// `--just-symbols`: the global symbols of another image become plain numbers.
    fn add_addresses<H: FileHeader<Endian = Le>>(
        &mut self,
        bytes: &'a [u8],
        path: &Path,
    ) -> Result<()> {
        let header = header::<H>(bytes, self.directories.options.machine)?;
        let symbols = header.sections(Le, bytes)?.symbols(Le, bytes, elf::SHT_SYMTAB)?;
        for symbol in symbols.iter().filter(|it| !(it.is_local() || it.is_undefined(Le))) {
            let name = std::str::from_utf8(symbol.name(Le, symbols.strings())?);
            self.script.add_number(name.map_err(Error::damaged)?, symbol.st_value(Le).into(), path);
        }
        Ok(())
    }
}

/// gcc keeps its own start files in a folder such as `12` or `13.2.0`.
fn gcc_version(start_file: &Path) -> Option<u32> {
    start_file.parent()?.file_name()?.to_str()?.split('.').next()?.parse().ok()
}

/// Where libraries and scripts are looked for.
struct Directories<'a> {
    files: &'a dyn Files,
    options: &'a ElfOptions,
    list: Vec<PathBuf>,
}

impl Directories<'_> {
    fn add(&mut self, directory: &Path) {
        self.list.push(self.in_sysroot(directory).unwrap_or_else(|| directory.into()));
    }

    /// A leading `=` stands for the sysroot.
    fn in_sysroot(&self, path: &Path) -> Option<PathBuf> {
        let rest = Path::new(path.to_str()?.strip_prefix('=')?);
        Some(self.options.sysroot.as_deref().map_or_else(|| rest.into(), |root| under(root, rest)))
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
            matches!(FileKind::of(bytes), Some(FileKind::Shared | FileKind::Object))
                && !self.options.machine.owns(bytes)
        })
    }

    fn named_in_script(&self, path: &Path, script: &Path) -> PathBuf {
        if let Some(path) = self.in_sysroot(path) {
            return path;
        } else if path.is_absolute() {
            let root = self.options.sysroot.as_deref().filter(|root| script.starts_with(root));
            return root.map_or_else(|| path.into(), |root| under(root, path));
        }
        let dirs = [script.parent().unwrap_or(script), Path::new("")].into_iter();
        let mut paths = dirs.chain(self.list.iter().map(PathBuf::as_path)).map(|d| d.join(path));
        paths.find(|path| self.files.exists(path)).unwrap_or_else(|| path.into())
    }

    /// Looks in the working directory, then in the list, and last beside the script `from`.
    fn script(&self, name: &Path, from: Option<&Path>) -> Result<PathBuf> {
        if name.is_absolute() {
            return Ok(name.into());
        }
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
    fn open(&self, name: &str, from: &Path) -> Result<(PathBuf, &'a [u8])> {
        let path = self.script(name.as_ref(), Some(from))?;
        read(self.files, &path).map(|text| (path, text))
    }

    fn add_directory(&mut self, directory: &str) {
        if !self.options.inputs.only_given_dirs {
            self.add(directory.as_ref());
        }
    }
}
