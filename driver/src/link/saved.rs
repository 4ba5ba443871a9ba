//! A link saved for replay: a folder with `link.json` and a copy of every file that was read.

use super::files::MappedFiles;
use crate::pgo::{self, Pgo};
use crate::{Error, Result};
use brine_compiler::CrateRecords;
use brine_linker::Toolchain;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

const MANIFEST: &str = "link.json";
const INPUTS: &str = "inputs";
const OUTPUT: &str = "output";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct SavedLink {
    version: u32,
    args: Vec<String>,
    library_dirs: Vec<PathBuf>,
    crates: CrateRecords,
    /// The path of each input's copy within the folder, by the path that the link used.
    files: BTreeMap<PathBuf, PathBuf>,
    /// A profile's path is that of its copy within the folder. Links that were saved earlier have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pgo: Option<Pgo>,
}

impl SavedLink {
    /// `args` have been parsed as a link line, so they are text.
    pub fn new(
        args: &[OsString],
        toolchain: &Toolchain,
        crates: &CrateRecords,
        pgo: Option<Pgo>,
    ) -> Self {
        Self {
            version: VERSION,
            args: args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect(),
            library_dirs: toolchain.library_dirs.clone(),
            crates: crates.clone(),
            files: BTreeMap::new(),
            pgo,
        }
    }

    /// Makes a new folder under `parent`, named after the output.
    pub fn save(mut self, parent: &Path, output: &Path, files: &MappedFiles) -> Result<PathBuf> {
        let folder = create_fresh(parent, file_name(output))?;
        let inputs = folder.join(INPUTS);
        fs::create_dir(&inputs).map_err(|cause| Error::io("create", &inputs, cause))?;
        let write = |name: &Path, bytes: &[u8]| {
            let path = folder.join(name);
            fs::write(&path, bytes).map_err(|cause| Error::io("write", &path, cause))
        };
        for (number, (path, bytes)) in files.mapped().into_iter().enumerate() {
            let copy = Path::new(INPUTS).join(format!("{number}-{}", file_name(&path).display()));
            write(&copy, bytes)?;
            self.files.insert(path, copy);
        }
        if let Some(Pgo::Use(path)) = &mut self.pgo {
            let bytes = fs::read(&path).map_err(|cause| Error::io("read", path, cause))?;
            *path = Path::new(INPUTS).join(pgo::FILE_NAME);
            write(path, &bytes)?;
        }
        let manifest = serde_json::to_vec_pretty(&self);
        write(MANIFEST.as_ref(), &manifest.map_err(|cause| Error::io("write", &folder, cause))?)?;
        Ok(folder)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let fail = |cause: &dyn std::fmt::Display| {
            Error::io("read", &path, cause).help("name one of the folders that `--save-links` made")
        };
        let bytes = fs::read(&path).map_err(|cause| fail(&cause))?;
        let saved: Self = serde_json::from_slice(&bytes).map_err(|cause| fail(&cause))?;
        if saved.version > VERSION {
            return Err(Error::io("read", &path, "a newer brine saved it").help("upgrade brine"));
        }
        Ok(saved)
    }

    pub fn args(&self) -> Vec<OsString> {
        self.args.iter().map(OsString::from).collect()
    }

    pub fn toolchain(&self) -> Toolchain {
        Toolchain { library_dirs: self.library_dirs.clone() }
    }

    pub fn is_whole_program(&self) -> bool {
        self.crates().values().any(|record| record.is_whole_program)
    }

    pub fn crates(&self) -> &CrateRecords {
        &self.crates
    }

    /// A program that counts does so within the folder, and so never into a workspace's profile.
    pub fn pgo(&self, folder: &Path) -> Option<Pgo> {
        Some(match self.pgo.as_ref()? {
            Pgo::Count(_) => Pgo::Count(folder.join(INPUTS).to_string_lossy().into()),
            Pgo::Use(copy) => Pgo::Use(folder.join(copy)),
        })
    }

    pub fn files(&self, folder: &Path) -> MappedFiles {
        let copies = self.files.iter().map(|(path, copy)| (path.clone(), folder.join(copy)));
        MappedFiles::copied(copies.collect())
    }
}

/// Where a replay writes what the saved link wrote to `output`.
pub fn replayed_program(folder: &Path, output: &Path) -> PathBuf {
    let name = file_name(output);
    folder.join(if name == MANIFEST || name == INPUTS { OUTPUT.as_ref() } else { name })
}

fn file_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(OUTPUT.as_ref())
}

/// Creates `name`, or else `name.2` and so on: an earlier link may be the one that is wanted.
fn create_fresh(parent: &Path, name: &OsStr) -> Result<PathBuf> {
    fs::create_dir_all(parent).map_err(|cause| Error::io("create", parent, cause))?;
    let mut folder = parent.join(name);
    for number in 2.. {
        match fs::create_dir(&folder) {
            Ok(()) => break,
            Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {
                folder = parent.join(format!("{}.{number}", name.display()));
            }
            Err(cause) => return Err(Error::io("create", &folder, cause)),
        }
    }
    Ok(folder)
}
