//! What the workspace's manifests say, as cargo reads them.

use crate::args::Args;
use crate::config::Sources;
use crate::memo::Memo;
use crate::programs::cargo_program;
use crate::{Error, Result};
use cargo_metadata::{Metadata, MetadataCommand};
use serde::Deserialize;
use std::path::Path;
use std::process::Command;

pub struct Workspace(Metadata);

/// `[workspace.metadata.brine]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct BrineTable {
    rustc_codegen: Vec<String>,
}

#[derive(Deserialize)]
struct LockFile {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
}

impl Workspace {
    pub fn find(args: &Args) -> Result<Self> {
        let mut cargo = Command::new(cargo_program());
        cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(&args.cwd);
        // These can change where cargo finds the workspace or puts its output.
        let options = &args.options;
        options.manifest_path.iter().for_each(|path| _ = cargo.arg("--manifest-path").arg(path));
        options.config.iter().for_each(|value| _ = cargo.arg("--config").arg(value));
        options.unstable.iter().for_each(|flag| _ = cargo.arg("-Z").arg(flag));
        let output = cargo.output().map_err(|cause| Error::io("run", &cargo_program(), cause))?;
        if !output.status.success() {
            let diagnostic = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(diagnostic.trim_end().trim_start_matches("error: ")));
        }
        let metadata = MetadataCommand::parse(String::from_utf8_lossy(&output.stdout));
        metadata.map(Self).map_err(|cause| Error::new(cause.to_string()))
    }

    /// As [`Self::find`], but cargo is asked only if its answer may have changed.
    pub fn recall(memo: &Memo, args: &Args, sources: &Sources) -> Result<Self> {
        super::remembered::metadata(memo, args, sources, || Ok(Self::find(args)?.0)).map(Self)
    }

    pub fn root(&self) -> &Path {
        self.0.workspace_root.as_ref()
    }

    /// Plain cargo's target folder, and its build folder unless cargo is too old to have one.
    pub fn cargo_folders(&self) -> (&Path, Option<&Path>) {
        let Metadata { target_directory, build_directory, .. } = &self.0;
        (target_directory.as_ref(), build_directory.as_ref().map(AsRef::as_ref))
    }

    /// The crates that are left to rustc, with `_` for each `-`.
    pub fn rustc_codegen(&self) -> Result<Vec<String>> {
        const FORM: &str = "the workspace's `Cargo.toml` may say, under \
                            `[workspace.metadata.brine]`: rustc-codegen = [\"some-crate\"]";
        if let Some(package) = self.0.packages.iter().find(|p| p.metadata.get("brine").is_some()) {
            let problem = "brine does not read `[package.metadata.brine]`";
            return Err(Error::new(format!("{}: {problem}", package.manifest_path)).help(FORM));
        }
        let table = self.0.workspace_metadata.get("brine").map(BrineTable::deserialize);
        let table = table.transpose().map_err(|cause| {
            let manifest = self.root().join("Cargo.toml");
            Error::io("read `[workspace.metadata.brine]` in", &manifest, cause).help(FORM)
        })?;
        let names = table.unwrap_or_default().rustc_codegen;
        Ok(names.iter().map(|name| crate_name(name)).collect())
    }

    /// A warning for each of `names` that is no member's target and no package of the lock file.
    pub fn warnings_for_unknown(&self, names: &[String], sources: &Sources) -> Vec<String> {
        let moved = sources.path(&["resolver", "lockfile-path"]).filter(|path| path.exists());
        let path = moved.unwrap_or_else(|| self.root().join("Cargo.lock"));
        let read = || toml::from_str(&std::fs::read_to_string(&path).ok()?).ok();
        let Some(LockFile { package }) = names.first().and_then(|_| read()) else {
            return Vec::new();
        };
        let targets = self.0.packages.iter().flat_map(|package| &package.targets);
        let known = package.iter().map(|locked| &locked.name).chain(targets.map(|t| &t.name));
        let known: Vec<_> = known.map(|name| crate_name(name)).collect();
        let warning =
            |name| format!("`rustc-codegen` lists `{name}`, but Cargo.lock has no such package");
        names.iter().filter(|name| !known.contains(name)).map(warning).collect()
    }

    /// The names of the members' targets of one kind, such as `bin`, or else of the members.
    pub fn names(&self, target_kind: Option<&str>) -> Vec<String> {
        let packages = self.0.packages.iter();
        let Some(kind) = target_kind else { return packages.map(|p| p.name.to_string()).collect() };
        let targets = packages.flat_map(|package| &package.targets);
        targets.filter(|target| target.is_kind(kind.into())).map(|t| t.name.clone()).collect()
    }

    /// The binary that `cargo run` would choose, unless that is in doubt.
    pub fn default_binary(&self, args: &Args) -> Option<&str> {
        let packages = match args.options.packages.first() {
            Some(spec) => {
                let name = spec.split('@').next()?;
                self.0.packages.iter().filter(|package| package.name.as_str() == name).collect()
            }
            None => self.0.workspace_default_packages(),
        };
        let mut names: Vec<_> = packages.iter().filter_map(|p| p.default_run.as_deref()).collect();
        if names.len() != 1 {
            let targets = packages.iter().flat_map(|package| &package.targets);
            names = targets.filter(|target| target.is_bin()).map(|bin| &*bin.name).collect();
        }
        names.pop().filter(|_| names.is_empty())
    }
}

fn crate_name(name: &str) -> String {
    name.trim().replace('-', "_")
}
