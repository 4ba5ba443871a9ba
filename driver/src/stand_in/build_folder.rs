//! Cargo's build folder, and `brine/` inside it, where one crate's wrapper leaves answers for the next.

use crate::args::{Args, Subcommand};
use crate::cargo::folders::{Folders, digest};
use crate::programs::own_executable;
use crate::wrapper::ownership::is_profile_folder;
use crate::{Result, platforms};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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
    /// `inside` is somewhere below the folder of a profile. How far depends on cargo's version.
    pub fn around(inside: &Path, target: Option<&str>) -> Result<Self> {
        let found = inside.ancestors().find(|folder| is_profile_folder(folder));
        let mut root = found.and_then(Path::parent).unwrap_or(inside);
        if target.is_some_and(|target| root.ends_with(platforms::short_name(target))) {
            root = root.parent().unwrap_or(root);
        }
        let own = root.join("brine");
        let folders = Folders { target: own.clone(), build: own.clone(), sets_build_dir: false };
        let tools = folders.install_tools(own_executable()?, &[])?;
        Ok(Self { root: root.into(), profile: found.unwrap_or(inside).into(), tools, own })
    }

    /// The cache of compiled functions, which `cargo brine` uses too.
    pub fn cache(&self) -> PathBuf {
        self.own.join("cache")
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

    /// The answer to a `question` that takes a process to ask. It is asked again only when `state`
    /// has changed, or if the answer could not be stored.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        question: impl Hash,
        state: impl Hash,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let file = self.tools.join(digest(question)).with_extension("json");
        let state = digest((state, own_executable().ok().and_then(stamp)));
        let stored = std::fs::read(&file).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice::<(String, T)>(&bytes).ok());
        if let Some((_, answer)) = stored.filter(|(then, _)| *then == state) {
            return Ok(answer);
        }
        let answer = ask()?;
        // Other crates' wrappers may be reading it.
        if let Ok(new) = tempfile::NamedTempFile::new_in(&self.tools)
            && let Ok(text) = serde_json::to_vec(&(&state, &answer))
            && std::fs::write(&new, text).is_ok()
        {
            _ = new.persist(&file);
        }
        Ok(answer)
    }
}

/// What changes when a file is written.
pub fn stamp(file: &Path) -> Option<(u64, SystemTime)> {
    file.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}
