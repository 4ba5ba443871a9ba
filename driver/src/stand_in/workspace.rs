//! What the workspace's manifest says to brine.
//!
//! Cargo rebuilds nothing for a change of `rustc-codegen`, so the listed crates and the programs are
//! made to depend on the manifest. `libraries.rs` sees to a crate that has just been listed.

use super::build_folder::BuildFolder;
use super::caller::Caller;
use crate::Result;
use crate::cargo::Workspace;
use crate::memo::Stamp;
use crate::wrapper::left_to_rustc;
use crate::wrapper::rustc_args::RustcArgs;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// They are empty where the user has no workspace, as when cargo installs a published package.
#[derive(Default, Serialize, Deserialize)]
pub struct WorkspaceFacts {
    pub root: Option<PathBuf>,
    pub members: Vec<String>,
    /// With `_` for each `-`.
    pub rustc_codegen: Vec<String>,
    pub warnings: Vec<String>,
}

impl WorkspaceFacts {
    pub fn of(caller: &Caller, folder: &BuildFolder) -> Result<Self> {
        if caller.is_downloading {
            return Ok(Self::default());
        }
        let args = &caller.args;
        let start = args.options.manifest_path.as_deref().and_then(Path::parent);
        let start = start.unwrap_or(&args.cwd);
        let start = start.canonicalize().unwrap_or(start.into());
        let stamps: Vec<_> =
            start.ancestors().map(|up| Stamp::of(&up.join("Cargo.toml"))).collect();
        let ask = || {
            let Ok(workspace) = Workspace::find(args) else { return Ok(Self::default()) };
            let rustc_codegen = workspace.rustc_codegen()?;
            Ok(Self {
                root: Some(workspace.root().into()),
                members: workspace.names(None),
                warnings: workspace.warnings_for_unknown(&rustc_codegen, &caller.sources),
                rustc_codegen,
            })
        };
        // `package.workspace` may name a root that is not above the package.
        let state = |facts: &Self| (&stamps, facts.manifest().and_then(|file| Stamp::of(&file)));
        folder.memo().remember_while(&start, state, ask)
    }

    pub fn manifest(&self) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("Cargo.toml"))
    }

    pub fn lists(&self, unit: &RustcArgs) -> bool {
        left_to_rustc::is_listed(unit, &self.rustc_codegen)
    }
}
