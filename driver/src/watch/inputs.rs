//! What rustc, the linker and build scripts read, according to the files that they leave.

use super::build::Outcome;
use super::builder::Builder;
use super::snapshot::{Input, Inputs, Selection};
use crate::dep_info;
use crate::paths::normal;
use crate::script_output::ScriptOutput;
use cargo_metadata::{Artifact, BuildScript, PackageId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The inputs of the crates that were built or found fresh, and of failed links. Like cargo, this
/// takes packages from a registry or from git never to change.
pub fn of_build(outcome: &Outcome, builder: &Builder) -> Inputs {
    let mut inputs = Inputs::new();
    let mut folders = FxHashMap::default();
    for artifact in outcome.artifacts.iter().filter(|artifact| is_local(&artifact.package_id)) {
        folders.insert(&artifact.package_id, artifact.manifest_path.parent());
        let read = dep_info_files(artifact).into_iter().flat_map(|file| dep_info::sources(&file));
        let sources = read.chain([artifact.manifest_path.clone().into()]);
        inputs.extend(
            sources.map(|path| Input::File(normal(&builder.workspace().root().join(path)))),
        );
    }
    for script in &outcome.scripts {
        if let Some(Some(folder)) = folders.get(&script.package_id) {
            inputs.extend(of_script(script, folder.as_ref()));
        }
    }
    inputs.extend(outcome.link_inputs.iter().map(|path| Input::File(normal(path))));
    let own = builder.output_folders();
    inputs.retain(|input| match input {
        // Cargo's dep-info files list a script's folders too.
        Input::File(path) => !own.iter().any(|own| path.starts_with(own)) && !path.is_dir(),
        _ => true,
    });
    inputs
}

/// A crate that fails leaves no account of what it read, so more is watched until it builds.
pub fn suspects(
    outcome: &Outcome,
    packages: &BTreeSet<PathBuf>,
    builder: Option<&Builder>,
) -> Inputs {
    let selection = match &*outcome.errors {
        "" => Selection::Package,
        errors => Selection::RustOrNamedIn(Arc::from(errors)),
    };
    let mut inputs: Inputs =
        packages.iter().map(|folder| Input::Tree(folder.clone(), selection.clone())).collect();
    if let Some(root) = builder.map(|builder| builder.workspace().root()) {
        // A file that `include_str!` or `#[path]` misses may lie in no package.
        let unread = outcome.errors.split("couldn't read `").skip(1);
        let unread = unread.filter_map(|rest| rest.split('`').next());
        inputs.extend(unread.map(|path| Input::File(normal(&root.join(path)))));
    }
    inputs
}

/// When the last build script to run ended.
pub fn end_of_scripts(outcome: &Outcome) -> Option<SystemTime> {
    let outputs = outcome.scripts.iter().map(|script| ScriptOutput::path(script.out_dir.as_ref()));
    outputs.flat_map(|output| output.metadata()?.modified()).max()
}

fn is_local(package: &PackageId) -> bool {
    package.repr.starts_with("path+")
}

/// Beside a final artifact lies cargo's list, and beside any other rustc's.
fn dep_info_files(artifact: &Artifact) -> Vec<PathBuf> {
    let Some(output) = artifact.filenames.first().map(|path| path.as_std_path()) else {
        return Vec::new();
    };
    if artifact.target.is_custom_build() {
        let files = output.with_file_name("").read_dir().into_iter().flatten().flatten();
        let files = files.map(|entry| entry.path());
        return files.filter(|path| path.extension().is_some_and(|e| e == "d")).collect();
    }
    let beside = output.with_extension("d");
    let name = beside.file_name().unwrap_or_default().to_string_lossy();
    let unprefixed = name.strip_prefix("lib").map(|name| beside.with_file_name(name));
    [beside.clone()].into_iter().chain(unprefixed).filter(|path| path.is_file()).take(1).collect()
}

/// What makes cargo run a script again: the paths that it named, or else its whole package.
fn of_script(script: &BuildScript, package: &Path) -> Vec<Input> {
    let output = ScriptOutput::read(script.out_dir.as_ref());
    let Some(output) = output.filter(|output| output.after("rerun-if-").next().is_some()) else {
        return vec![Input::Tree(package.to_owned(), Selection::Package)];
    };
    let paths = output.after("rerun-if-changed=");
    paths.map(|path| Input::Tree(normal(&package.join(path)), Selection::Everything)).collect()
}
