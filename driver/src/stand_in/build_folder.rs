//! Cargo's build folder, and `brine/` inside it, where one crate's wrapper leaves answers for the next.

use crate::Result;
use crate::args::{Args, Subcommand};
use crate::cache::CacheSettings;
use crate::cargo::folders::Folders;
use crate::memo::Memo;
use crate::programs::own_executable;
use crate::wrapper::ownership::folders_around;
use std::path::{Path, PathBuf};

pub struct BuildFolder {
    /// Such as `target`.
    pub root: PathBuf,
    /// Such as `target/release`.
    pub profile: PathBuf,
    /// Holds brine's executable under the name of each role.
    pub tools: PathBuf,
    own: PathBuf,
}

impl BuildFolder {
    /// `inside` is somewhere below the folder of a profile.
    pub fn around(inside: &Path, target: Option<&str>) -> Result<Self> {
        let [root, profile] = folders_around(inside, target).unwrap_or([inside; 2]);
        let own = root.join("brine");
        let folders = Folders { target: own.clone(), build: own.clone(), sets_build_dir: false };
        let tools = folders.install_tools(own_executable()?, &[])?;
        Ok(Self { root: root.into(), profile: profile.into(), tools, own })
    }

    /// The cache, which `cargo brine` uses too. Cargo was started in `cwd`.
    pub fn cache(&self, cwd: &Path) -> Result<CacheSettings> {
        CacheSettings::find(cwd, || Ok(self.own.clone()))
    }

    pub fn memo(&self) -> Memo {
        Memo(self.tools.clone())
    }

    /// The folder has the profile's name, except that two pairs of profiles share one each.
    pub fn profile_name(&self, args: &Args) -> Option<&str> {
        let is_bench = args.subcommand == Subcommand::Bench && args.options.profile.is_none();
        Some(match self.profile.file_name()?.to_str()? {
            "debug" => "dev",
            "release" if is_bench || args.options.profile.as_deref() == Some("bench") => "bench",
            name => name,
        })
    }
}
