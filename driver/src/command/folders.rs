//! Where brine's output goes: `brine/` inside the folders that plain cargo would use.

use super::args::Args;
use super::config::UserConfig;
use super::workspace::Workspace;
use crate::paths::normal;
use crate::role::Role;
use crate::target::SUPPORTED;
use crate::{Error, Result};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Marks a folder as derived data (<https://bford.info/cachedir/>). Cargo writes it only into
/// folders that it creates itself, and looks for it before cleaning.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";
const CACHE_TAG_FILE: &str = "CACHEDIR.TAG";

const TOOLS: &str = ".tools";
/// Besides a folder for each target, what a copy of brine's folder may hold that has lost its tag.
const OWN_NAMES: &[&str] = &[
    TOOLS,
    ".rustc_info.json",
    "cache",
    "debug",
    "emit",
    "explain",
    "release",
    "timings.json",
    "tmp",
];

pub struct Folders {
    /// Final artifacts, and brine's own files.
    pub target: PathBuf,
    /// Intermediate artifacts.
    pub build: PathBuf,
    /// Whether the user set `build.build-dir`, so that `build` does not follow `--target-dir`. It may
    /// be the same as `target` all the same.
    pub sets_build_dir: bool,
}

impl Folders {
    pub fn of_workspace(workspace: &Workspace, config: &UserConfig, args: &Args) -> Self {
        let (plain_target, plain_build) = workspace.cargo_folders();
        let is_set = config.sources.has(&["build", "build-dir"]);
        let plain_build = plain_build.filter(|&folder| is_set || folder != plain_target);
        let target = Self::target(workspace, args);
        let build = plain_build.map_or(target.clone(), |folder| normal(folder).join("brine"));
        Self { target, build, sets_build_dir: plain_build.is_some() }
    }

    pub fn target(workspace: &Workspace, args: &Args) -> PathBuf {
        normal(&args.path("--target-dir").unwrap_or(workspace.cargo_folders().0.into()))
            .join("brine")
    }

    /// Links `executable` under the name of each role, and returns the folder of those links.
    /// Its path is the same from build to build, since cargo and build scripts remember it.
    pub fn install_tools(&self, executable: &Path) -> Result<PathBuf> {
        for folder in [&self.target, &self.build] {
            create_tagged(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        let tools = self.target.join(TOOLS).join(digest(executable));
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

/// The tag is what lets `clean` remove a folder, so one that holds a stranger's files gets none.
fn create_tagged(folder: &Path) -> std::io::Result<()> {
    let tag = |folder: &Path| std::fs::write(folder.join(CACHE_TAG_FILE), CACHE_TAG);
    if has_cache_tag(folder) {
        return Ok(());
    }
    let new_parent = folder.parent().filter(|parent| !parent.exists());
    std::fs::create_dir_all(folder)?;
    new_parent.map_or(Ok(()), tag)?;
    let mut names = folder.read_dir()?.flatten().map(|entry| entry.file_name());
    if names.all(|name| OWN_NAMES.iter().chain(SUPPORTED).any(|own| name == *own)) {
        tag(folder)?;
    }
    Ok(())
}

pub fn has_cache_tag(folder: &Path) -> bool {
    let text = std::fs::read_to_string(folder.join(CACHE_TAG_FILE));
    text.is_ok_and(|text| text.starts_with(CACHE_TAG.trim_end()))
}

/// A short name for a value, the same in every run of one executable.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
