//! What cargo has said of the workspace in an earlier build. Asking again would take a twentieth of a
//! small rebuild.
//!
//! The answer stands for as long as all that cargo read for it is unchanged: its configuration, the
//! manifests, and the folders in which it discovers members and targets.

use crate::args::{Args, Subcommand};
use crate::config::{Sources, find};
use crate::memo::{Memo, version_of};
use crate::programs::{cargo_program, locate};
use cargo_metadata::Metadata;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};

const MANIFEST: &str = "Cargo.toml";
const TARGET_FILES: [&str; 3] = ["build.rs", "src/lib.rs", "src/main.rs"];
const TARGET_FOLDERS: [&str; 4] = ["benches", "examples", "src/bin", "tests"];

/// It lies in brine's target folder. Only cargo knows where that is, so this looks in the likely places.
/// A wrong guess does no harm, since each answer says what it holds for.
pub fn memo(args: &Args, sources: &Sources) -> Option<Memo> {
    // `clean` may find that the folder is not brine's, and must then leave it as it is.
    if args.subcommand == Subcommand::Clean {
        return None;
    }
    let named = (args.options.target_dir.clone())
        .or_else(|| Some(args.cwd.join(std::env::var_os("CARGO_TARGET_DIR")?)))
        .or_else(|| sources.path(&["build", "target-dir"]));
    let start = start(args);
    let packages = start.ancestors().filter(|folder| folder.join(MANIFEST).exists());
    let targets = named.into_iter().chain(packages.map(|folder| folder.join("target")));
    let mut tools = targets.map(|target| target.join("brine").join(super::folders::TOOLS));
    Some(Memo(tools.find(|folder| folder.is_dir())?.join("memo")))
}

pub fn metadata<E>(
    memo: &Memo,
    args: &Args,
    sources: &Sources,
    ask: impl FnOnce() -> Result<Metadata, E>,
) -> Result<Metadata, E> {
    let options = &args.options;
    let question = ("metadata", &args.cwd, &options.manifest_path);
    let steers_cargo = |name: &str| name.starts_with("CARGO") || name.starts_with("RUST");
    let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(steers_cargo));
    let variables: BTreeSet<_> = variables.filter(|(name, _)| name != "CARGO_MAKEFLAGS").collect();
    let mut files = sources.files.clone();
    files.extend(locate(&cargo_program()));
    files.extend(start(args).ancestors().map(|folder| folder.join(MANIFEST)));
    let state = |metadata: &Metadata| {
        let versions = Vec::from_iter(files.iter().map(|file| version_of(file)));
        (&options.config, &options.unstable, &variables, versions, state_of_members(metadata))
    };
    memo.remember_while(question, state, ask)
}

/// The folder in which cargo starts to look for a manifest.
fn start(args: &Args) -> PathBuf {
    let named = args.options.manifest_path.as_deref().and_then(Path::parent);
    let start = named.unwrap_or(&args.cwd);
    start.canonicalize().unwrap_or(start.into())
}

fn state_of_members(metadata: &Metadata) -> impl Hash + use<> {
    let root = metadata.workspace_root.as_std_path();
    let packages = metadata.packages.iter().filter_map(|it| it.manifest_path.parent());
    let mut folders = BTreeSet::from_iter(packages.map(PathBuf::from).chain([root.into()]));
    folders.extend(matches_of_members(root));
    // A path dependency anywhere may name this workspace, and so become a member.
    let dependencies = metadata.packages.iter().flat_map(|it| &it.dependencies);
    folders.extend(dependencies.filter_map(|it| it.path.clone()).map(PathBuf::from));
    let state = |folder: PathBuf| {
        let entries = TARGET_FOLDERS.iter().flat_map(|name| folder.join(name).read_dir());
        let entries = entries.flatten().flatten().map(|entry| entry.path());
        let sources = entries.map(|it| if it.is_dir() { it.join("main.rs") } else { it });
        let sources = sources.chain(TARGET_FILES.map(|name| folder.join(name)));
        let is_source = |it: &PathBuf| it.extension() == Some("rs".as_ref()) && it.exists();
        (version_of(&folder.join(MANIFEST)), BTreeSet::from_iter(sources.filter(is_source)), folder)
    };
    Vec::from_iter(folders.into_iter().map(state))
}

/// What the patterns in `workspace.members` match now.
fn matches_of_members(root: &Path) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(root.join(MANIFEST)).unwrap_or_default();
    let manifest = text.parse().unwrap_or_default();
    let members = find(&manifest, &["workspace", "members"]).and_then(|it| it.as_array());
    let patterns = members.into_iter().flatten().filter_map(|it| Some(root.join(it.as_str()?)));
    patterns.flat_map(|it| glob::glob(&it.to_string_lossy())).flatten().flatten().collect()
}
