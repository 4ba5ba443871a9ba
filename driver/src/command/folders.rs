//! Where brine's output goes: `brine/` inside the folders that plain cargo would use.

use super::args::Args;
use super::workspace::Workspace;
use crate::role::Role;
use crate::{Error, Result};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Marks a folder as derived data (<https://bford.info/cachedir/>). Cargo writes it only into
/// folders that it creates itself, and looks for it before cleaning.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

pub struct Folders {
    /// Final artifacts, and brine's own files.
    pub target: PathBuf,
    /// Intermediate artifacts. The same as `target` unless the user set `build.build-dir`.
    pub build: PathBuf,
    pub workspace: PathBuf,
}

impl Folders {
    pub fn of_workspace(workspace: &Workspace, args: &Args) -> Self {
        let (plain_target, plain_build) = workspace.cargo_folders();
        let target = args.path("--target-dir").unwrap_or(plain_target.into()).join("brine");
        let build = plain_build.map_or(target.clone(), |dir| dir.join("brine"));
        Self { target, build, workspace: workspace.root().into() }
    }

    /// Links `executable` under the name of each role, and returns the folder of those links.
    /// Its path is the same from build to build, since cargo and build scripts remember it.
    pub fn install_tools(&self, executable: &Path) -> Result<PathBuf> {
        for folder in self.target.ancestors().take(2).collect::<Vec<_>>().into_iter().rev() {
            if !folder.exists() {
                std::fs::create_dir_all(folder)
                    .and_then(|()| std::fs::write(folder.join("CACHEDIR.TAG"), CACHE_TAG))
                    .map_err(|cause| Error::io("create", folder, cause))?;
            }
        }
        let tools = self.target.join(".tools").join(digest(executable));
        std::fs::create_dir_all(&tools).map_err(|cause| Error::io("create", &tools, cause))?;
        for link in Role::ALL.map(|role| tools.join(role.program_name())) {
            // A copy of the target folder, such as a restored CI cache, may hold a file instead.
            if link.symlink_metadata().is_ok_and(|found| !found.is_symlink()) {
                _ = std::fs::remove_file(&link);
            }
            if let Err(cause) = std::os::unix::fs::symlink(executable, &link)
                && cause.kind() != ErrorKind::AlreadyExists
            {
                return Err(Error::io("create", &link, cause));
            }
        }
        Ok(tools)
    }
}

/// A short name for a value, the same in every run of one executable.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
