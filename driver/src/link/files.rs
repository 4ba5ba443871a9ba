//! The linker's inputs, mapped into memory.

use brine_platform::Architecture;
use memmap2::Mmap;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Files stay mapped for as long as this lives.
pub struct MappedFiles {
    /// In a replayed link, the only files there are, each with the path of its copy.
    copies: Option<BTreeMap<PathBuf, PathBuf>>,
    mapped: boxcar::Vec<(PathBuf, Bytes)>,
}

impl MappedFiles {
    pub fn on_disk() -> Self {
        Self { copies: None, mapped: boxcar::Vec::new() }
    }

    pub fn copied(copies: BTreeMap<PathBuf, PathBuf>) -> Self {
        Self { copies: Some(copies), mapped: boxcar::Vec::new() }
    }

    /// Every file that has been read so far.
    pub fn mapped(&self) -> BTreeMap<PathBuf, &[u8]> {
        self.mapped.iter().map(|(_, (path, bytes))| (path.clone(), (**bytes).as_ref())).collect()
    }

    /// The files that have been read so far, without those in any of `folders`.
    pub fn outside(&self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let folders: Vec<_> = folders.iter().flat_map(|folder| folder.canonicalize()).collect();
        let is_inside = |path: &Path| {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            folder.is_some_and(|folder| folders.contains(&folder))
        };
        self.mapped().into_keys().filter(|path| !is_inside(path) && path.is_file()).collect()
    }

    fn record(&self, path: &Path, bytes: Bytes) -> &[u8] {
        let (_, bytes) = &self.mapped[self.mapped.push((path.to_owned(), bytes))];
        (**bytes).as_ref()
    }

    fn locate<'p>(&'p self, path: &'p Path) -> Option<&'p Path> {
        self.copies.as_ref().map_or(Some(path), |copies| copies.get(path).map(PathBuf::as_path))
    }
}

impl brine_linker::Files for MappedFiles {
    fn exists(&self, path: &Path) -> bool {
        self.locate(path).is_some_and(Path::is_file)
    }

    #[allow(unsafe_code)]
    fn map(&self, path: &Path) -> io::Result<&[u8]> {
        let mut file = File::open(self.locate(path).ok_or(io::ErrorKind::NotFound)?)?;
        // A device or a pipe, such as `/dev/null` for an empty list, cannot be mapped.
        if !file.metadata()?.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(self.record(path, Box::new(bytes)));
        }
        // SAFETY: cargo locks its build folder, and tools replace their outputs rather than
        // rewrite them, so nothing changes an input while the link runs.
        Ok(self.record(path, Box::new(unsafe { Mmap::map(&file)? })))
    }

    fn architecture_of_bitcode(&self, bytes: &[u8]) -> Option<Architecture> {
        brine_compiler::architecture_of_bitcode(bytes)
    }
}
