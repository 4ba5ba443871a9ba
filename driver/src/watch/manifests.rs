//! The files that tell cargo what to build: manifests, the lock file and the configuration.
//!
//! They are followed here and not through `cargo metadata`, which says nothing while one of them
//! is broken, just when it matters which to watch.

use super::snapshot::{Input, Inputs, Selection};
use crate::args::{Args, Subcommand};
use crate::config::Sources;
use crate::paths::normal;
use crate::pgo;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

pub const MANIFEST: &str = "Cargo.toml";
pub const LOCK_FILE: &str = "Cargo.lock";

/// The files whose mere presence gives a package a target, and the folders that may hold more.
const TARGET_FILES: &[&str] = &["build.rs", "src/lib.rs", "src/main.rs"];
const TARGET_FOLDERS: &[&str] = &["src/bin", "tests", "examples", "benches"];

#[derive(Default)]
pub struct Manifests {
    pub inputs: Inputs,
    /// The folders that hold a manifest.
    pub folders: BTreeSet<PathBuf>,
}

impl Manifests {
    /// The inputs include those of `--watch`, which are known without a build too.
    pub fn follow(args: &Args) -> Self {
        let named = args.options.watch.paths.iter();
        let inputs = named.map(|path| Input::Tree(normal(path), Selection::Everything)).collect();
        let mut found = Self { inputs, ..Self::default() };
        let manifest = args.options.manifest_path.as_deref().map(normal);
        let start = manifest.as_deref().and_then(Path::parent).unwrap_or(&args.cwd);
        let mut pending = found.follow_configuration(args);
        pending.push(start.to_owned());
        let builds_tests =
            matches!(args.subcommand, Subcommand::Test | Subcommand::Bench | Subcommand::Nextest)
                || args.options.selects_extra_targets;
        let target_folders = if builds_tests { TARGET_FOLDERS } else { &TARGET_FOLDERS[..1] };

        while let Some(package) = pending.pop() {
            // A manifest further up may be its workspace's.
            for folder in package.ancestors() {
                let manifest = folder.join(MANIFEST);
                if found.inputs.insert(Input::File(manifest.clone())) && manifest.is_file() {
                    // If it became known only after a build, its absence would pass for a removal.
                    found.inputs.insert(Input::File(folder.join(pgo::FILE_NAME)));
                    found.add_folder(folder, target_folders);
                    found.follow_manifest(folder, &read(&manifest), &mut pending);
                }
            }
        }
        found
    }

    fn add_folder(&mut self, folder: &Path, target_folders: &[&str]) {
        self.folders.insert(folder.to_owned());
        self.inputs.insert(Input::File(folder.join(LOCK_FILE)));
        let in_folders =
            target_folders.iter().map(|f| [format!("{f}/*.rs"), format!("{f}/*/main.rs")]);
        let patterns = TARGET_FILES.iter().map(|&file| file.to_owned()).chain(in_folders.flatten());
        self.inputs.extend(patterns.map(|pattern| Input::Matches(folder.to_owned(), pattern)));
    }

    fn follow_manifest(&mut self, folder: &Path, manifest: &Table, pending: &mut Vec<PathBuf>) {
        let members = manifest.get("workspace").and_then(|workspace| workspace.get("members"));
        for pattern in strings(members) {
            let members = Input::Matches(folder.to_owned(), format!("{pattern}/{MANIFEST}"));
            pending.extend(members.matches().iter().filter_map(|m| m.parent().map(Path::to_owned)));
            self.inputs.insert(members);
        }
        let root = manifest.get("package").and_then(|package| package.get("workspace"));
        pending.extend(root.and_then(Value::as_str).map(|root| normal(&folder.join(root))));
        add_path_dependencies(manifest, folder, pending);
    }

    /// Returns the packages that the configuration puts in the place of others.
    fn follow_configuration(&mut self, args: &Args) -> Vec<PathBuf> {
        let sources = Sources::read_what_is_whole(args);
        let lock_file = sources.path(&["resolver", "lockfile-path"]);
        let files = sources.files.iter().chain(&lock_file);
        self.inputs.extend(files.map(|file| Input::File(normal(file))));

        let mut packages = Vec::new();
        for layer in sources.layers() {
            let replaced = strings(layer.table.get("paths"));
            packages.extend(replaced.map(|path| normal(&layer.base.join(path))));
            if let Some(Value::Table(patches)) = layer.table.get("patch") {
                add_path_dependencies(patches, &layer.base, &mut packages);
            }
        }
        packages
    }
}

/// A file that is missing or broken names nothing. Cargo will report it.
fn read(path: &Path) -> Table {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

fn strings(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Every kind of dependency, for every target, and every patch is a nested table with a `path`.
fn add_path_dependencies(table: &Table, base: &Path, packages: &mut Vec<PathBuf>) {
    for (key, value) in table {
        match value {
            Value::String(path) if key == "path" => packages.push(normal(&base.join(path))),
            Value::Table(inner) if !["lib", "package", "metadata"].contains(&&**key) => {
                add_path_dependencies(inner, base, packages);
            }
            _ => {}
        }
    }
}
