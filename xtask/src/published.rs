//! Published crates, downloaded by cargo and copied under `target/` to be built.

use crate::{Result, process};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Debug)]
pub struct Published {
    pub name: String,
    version: String,
}

impl Published {
    /// Reads `NAME@VERSION`.
    pub fn parse(spec: &str) -> Option<Self> {
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        let (name, version) = spec.split_once('@').filter(|(n, v)| is_plain(n) && is_plain(v))?;
        Some(Self { name: name.to_owned(), version: version.to_owned() })
    }

    pub fn folder_name(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    /// Makes `folder` a workspace that holds the crate, with its manifest passed through `edit`
    /// and its dependencies downloaded. A folder that exists is complete.
    pub fn unpack(&self, folder: &Path, edit: fn(&str) -> String) -> Result<()> {
        if !folder.exists() {
            let partial = folder.with_file_name("partial");
            process::remove_folder(&partial)?;
            fs::create_dir_all(folder.parent().ok_or("the folder has no parent")?)?;
            self.copy_to(&partial)?;
            let manifest = partial.join("Cargo.toml");
            // Without this table, cargo would take the crate for a stray member of brine's.
            fs::write(&manifest, edit(&fs::read_to_string(&manifest)?) + "\n[workspace]\n")?;
            fs::rename(&partial, folder)?;
        }
        process::run(process::cargo().args(["fetch", "--quiet"]).current_dir(folder))
    }

    /// Makes the unpacked crate stand in for the version of itself that its dependencies use.
    pub fn replace(&self, version: &str, folder: &Path) -> Result<()> {
        let (manifest, name) = (folder.join("Cargo.toml"), &self.name);
        let (text, patch) = (fs::read_to_string(&manifest)?, format!("patch.crates-io.{name}"));
        if text.contains(&patch) {
            return Ok(());
        }
        let mut update = process::cargo();
        update.args(["update", "--quiet", "--config", &format!("{patch}.path='.'")]);
        process::run(update.arg(format!("{name}@{version}")).current_dir(folder))?;
        Ok(fs::write(manifest, format!("{text}[{patch}]\npath = '.'\n"))?)
    }

    /// Makes a new folder that holds the crate as it was published.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        process::run(Command::new("cp").arg("-R").arg(self.download()?).arg(folder))
    }

    fn download(&self) -> Result<PathBuf> {
        let spec = format!("{}@{}", self.name, self.version);
        process::output(process::cargo().args(["info", "--quiet", &spec]))?;
        let home = std::env::var_os("CARGO_HOME").ok_or("run this through `cargo xtask`")?;
        let registries = fs::read_dir(Path::new(&home).join("registry/src"))?;
        let mut copies = registries.flatten().map(|entry| entry.path().join(self.folder_name()));
        Ok(copies.find(|copy| copy.is_dir()).ok_or(format!("cargo did not unpack {spec}"))?)
    }
}
