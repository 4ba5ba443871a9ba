//! A copy of a project that is built with `lto`, and that lasts from one measurement to the next.

use crate::bench::builds::timed;
use crate::bench::project::{Kind, Project};
use crate::{Result, process};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const BRINE: Kind = Kind::BRINE.incremental(false);

/// Keys of the release profile, as cargo's variables spell them, and their values.
type Settings = &'static [(&'static str, &'static str)];

/// It is a copy so that no other section meets its `brine.pgo`.
pub struct Site {
    pub project: Project,
    settings: Settings,
}

impl Site {
    /// It starts afresh if the sources, the settings or the toolchain have changed.
    pub fn open(original: &Project, name: &str, settings: Settings) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        (process::toolchain()?, settings).hash(&mut hasher);
        hash_folder(&original.source, &mut hasher)?;
        let (home, key) = (original.home.join(name), hasher.finish().to_string());
        let key_file = home.join("key");
        if !fs::read_to_string(&key_file).is_ok_and(|old| old == key) {
            original.copy_to(&home)?;
            fs::write(key_file, key)?;
        }
        let project = Project { source: home.join("source"), home, ..original.clone() };
        Ok(Self { project, settings })
    }

    pub fn command(&self, kind: Kind, verb: &str, binary: &str) -> Result<Command> {
        let mut command = self.project.subcommand(kind, verb)?;
        for (key, value) in [("LTO", "fat"), ("CODEGEN_UNITS", "1")].iter().chain(self.settings) {
            command.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }
        command.args(["--bin", binary]).env_remove("BRINE_NO_PGO");
        Ok(command)
    }

    /// Where the program of the build with this name is kept.
    pub fn program(&self, name: &str) -> PathBuf {
        self.file(name, "program")
    }

    /// Copies the program that `command` makes to `kept`, and returns the build's CPU seconds.
    pub fn build(&self, command: &mut Command, kept: &Path) -> Result<f64> {
        let name = kept.file_stem().unwrap_or_default().display();
        eprintln!("{:>12} {} ({name})", "Building", self.project.name);
        let (programs, cost) = timed(|| process::executables_quietly(command))?;
        fs::copy(programs.first().ok_or(format!("{} has no program", self.project.name))?, kept)?;
        Ok(cost.cpu)
    }

    /// Has brine compile the whole program with an empty cache, and returns its own CPU seconds.
    pub fn link_cold(&self, binary: &str, kept: &Path) -> Result<f64> {
        let mut build = self.command(BRINE, "build", binary)?;
        self.project.make_cold(BRINE, &mut build)?;
        self.build(&mut build, kept)?;
        Ok(self.project.own_work(BRINE)?.cpu_seconds)
    }

    /// The result of `work`, which builds with LLVM from clean, and is done again only for other `inputs`.
    pub fn kept<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        inputs: impl Hash,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        let (file, key) = (self.file(name, "json"), hasher.finish());
        let old = fs::read(&file).ok().and_then(|it| serde_json::from_slice::<(u64, T)>(&it).ok());
        if let Some((_, result)) = old.filter(|old| old.0 == key) {
            eprintln!("{:>12} {} ({name})", "Reusing", self.project.name);
            return Ok(result);
        }
        let folders = [Kind::RELEASE, Kind::FLOOR].map(|kind| self.project.target_dir(kind));
        let clean = || folders.iter().try_for_each(|folder| process::remove_folder(folder));
        clean()?;
        let result = work()?;
        clean()?;
        fs::write(file, serde_json::to_vec(&(key, &result))?)?;
        Ok(result)
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.project.home.join(name.replace(' ', "-")).with_extension(extension)
    }
}

fn hash_folder(folder: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths.iter().filter(|path| !path.ends_with("target")) {
        path.file_name().hash(hasher);
        if path.is_dir() { hash_folder(path, hasher)? } else { fs::read(path)?.hash(hasher) }
    }
    Ok(())
}
