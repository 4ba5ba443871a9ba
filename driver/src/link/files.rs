//! The linker's inputs, mapped into memory.

use crate::digests::{self, Digest};
use brine_platform::Architecture;
use memmap2::Mmap;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Files stay mapped for as long as this lives.
pub struct MappedFiles {
    /// In a replayed link, the only files there are, each with the path of its copy.
    copies: Option<BTreeMap<PathBuf, PathBuf>>,
    mapped: boxcar::Vec<(PathBuf, Bytes)>,
    /// For each rlib, by the address at which it is mapped: its length and its [version](digests::of_version).
    versions: Mutex<BTreeMap<usize, (usize, Digest)>>,
}

impl MappedFiles {
    pub fn on_disk() -> Self {
        Self { copies: None, mapped: boxcar::Vec::new(), versions: Mutex::default() }
    }

    pub fn copied(copies: BTreeMap<PathBuf, PathBuf>) -> Self {
        Self { copies: Some(copies), ..Self::on_disk() }
    }

    /// Every file that has been read so far.
    pub fn mapped(&self) -> BTreeMap<PathBuf, &[u8]> {
        self.mapped.iter().map(|(_, (path, bytes))| (path.clone(), (**bytes).as_ref())).collect()
    }

    /// If the bytes lie in an rlib: a number that other bytes never have, found without reading them.
    pub fn version_of(&self, bytes: &[u8]) -> Option<Digest> {
        let (address, versions) =
            (bytes.as_ptr().addr(), self.versions.lock().expect("no holder panics"));
        let (start, &(length, version)) = versions.range(..=address).next_back()?;
        (address - start < length).then(|| digests::of((version, address - start, bytes.len())))
    }

    /// The files that have been read so far, without those in any of `folders`.
    pub fn outside(&self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let identity = |folder: &Path| folder.metadata().ok().map(|it| (it.dev(), it.ino()));
        let folders: Vec<_> = folders.iter().filter_map(|folder| identity(folder)).collect();
        let mut paths: Vec<_> = self.mapped.iter().map(|(_, (path, _))| path).collect();
        paths.sort_unstable_by_key(|path| path.as_os_str());
        paths.dedup_by_key(|path| path.as_os_str());
        let is_outside = |neighbours: &&[&PathBuf]| {
            let folder = neighbours[0].parent().and_then(identity);
            folder.is_none_or(|folder| !folders.contains(&folder))
        };
        let outside = paths.chunk_by(|a, b| a.parent() == b.parent()).filter(is_outside).flatten();
        outside.filter(|path| path.is_file()).map(|&path| path.clone()).collect()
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
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(self.record(path, Box::new(bytes)));
        }
        // SAFETY: cargo locks its build folder, and tools replace their outputs rather than
        // rewrite them, so nothing changes an input while the link runs.
        let bytes = self.record(path, Box::new(unsafe { Mmap::map(&file)? }));
        // Not for a codegen unit: rustc links it under a new name in each build, which is a new version.
        let is_rlib = path.extension().is_some_and(|extension| extension == "rlib");
        if let Some(version) = digests::of_version(&metadata).filter(|_| is_rlib) {
            let mut versions = self.versions.lock().expect("no holder panics");
            versions.insert(bytes.as_ptr().addr(), (bytes.len(), version));
        }
        Ok(bytes)
    }

    fn architecture_of_bitcode(&self, bytes: &[u8]) -> Option<Architecture> {
        brine_compiler::architecture_of_bitcode(bytes)
    }
}
