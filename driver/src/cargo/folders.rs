//! Where brine's output goes: `brine/` inside the folders that plain cargo would use.

use super::workspace::Workspace;
use crate::args::{Args, Subcommand};
use crate::config::UserConfig;
use crate::paths::normal;
use crate::role::Role;
use crate::{Error, Result};
use brine_platform::Platform;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Marks a folder as derived data (<https://bford.info/cachedir/>). Cargo writes it only into
/// folders that it creates itself, and looks for it before cleaning.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";
/// Brine's own folders have the bare signature. Cargo adds a comment, as does this tag for its folder.
const PARENTS_TAG_COMMENT: &str = "# This folder holds the output of builds.\n";
const CACHE_TAG_FILE: &str = "CACHEDIR.TAG";

pub const TOOLS: &str = ".tools";
const PGO: &str = "pgo";
/// Besides a folder for each target, what a copy of brine's folder may hold that has lost its tag.
const OWN_NAMES: &[&str] = &[
    TOOLS,
    ".rustc_info.json",
    "cache",
    "debug",
    "emit",
    "explain",
    PGO,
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
        if args.options.counts {
            // Programs that count go to a folder of their own. `run` shares the crates with ordinary builds,
            // if cargo has a build folder. Tests cannot: they lie there, and look for programs beside it.
            let shares =
                args.subcommand == Subcommand::Run && workspace.cargo_folders().1.is_some();
            let (target, build) = (target.join(PGO), if shares { build } else { build.join(PGO) });
            return Self { target, build, sets_build_dir: shares || plain_build.is_some() };
        }
        Self { target, build, sets_build_dir: plain_build.is_some() }
    }

    pub fn target(workspace: &Workspace, args: &Args) -> PathBuf {
        normal(&args.options.target_dir.clone().unwrap_or(workspace.cargo_folders().0.into()))
            .join("brine")
    }

    /// Where programs count.
    pub fn counters(&self) -> PathBuf {
        self.target.join("counters")
    }

    pub fn create(&self) -> Result<()> {
        for folder in [&self.target, &self.build] {
            create_tagged(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        Ok(())
    }

    /// Links `executable` under the name of each role, and returns the folder of those links.
    /// Its path is the same from build to build, since cargo and build scripts remember it.
    /// It changes with `host_flags`, because cargo keeps rustc's answers by the wrapper's path.
    pub fn install_tools(&self, executable: &Path, host_flags: &[String]) -> Result<PathBuf> {
        self.create()?;
        let tools = self.target.join(TOOLS).join(digest((executable, host_flags)));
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
    if has_own_tag(folder) {
        return Ok(());
    }
    let new_parent = folder.parent().filter(|parent| !parent.exists());
    std::fs::create_dir_all(folder)?;
    if let Some(parent) = new_parent {
        std::fs::write(parent.join(CACHE_TAG_FILE), [CACHE_TAG, PARENTS_TAG_COMMENT].concat())?;
    }
    let names: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.file_name()).collect();
    let is_in = |list: &[&str], name: &OsString| list.iter().any(|listed| name == listed);
    let is_target = |name: &OsString| name.to_str().and_then(Platform::named).is_some();
    // Anyone may call a folder `release` or `tmp`, so those names alone prove nothing.
    let is_copy = names.iter().all(|name| is_in(OWN_NAMES, name) || is_target(name))
        && names.iter().any(|name| name == TOOLS || is_target(name));
    if names.is_empty() || is_copy {
        std::fs::write(folder.join(CACHE_TAG_FILE), CACHE_TAG)?;
    }
    Ok(())
}

/// Cargo and other tools tag their folders too, but not with the bare signature.
pub fn has_own_tag(folder: &Path) -> bool {
    std::fs::read_to_string(folder.join(CACHE_TAG_FILE)).is_ok_and(|text| text == CACHE_TAG)
}

/// A short name for a value, the same in every run of one executable.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
