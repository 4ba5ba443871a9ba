//! What the workspace's manifest says to brine, and keeping `rustc-codegen` true when it changes.
//!
//! Cargo rebuilds nothing for a change of that list, so the listed crates and the programs are made
//! to depend on the manifest. That still misses a library that has just been listed: cargo finds it
//! fresh, and its wrapper never runs. The link notices, removes the library, and asks for another build.

use super::build_folder::{BuildFolder, stamp};
use super::caller::Caller;
use crate::cargo::Workspace;
use crate::wrapper::left_to_rustc;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result, crate_record};
use brine_compiler::CrateRecord;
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
        let stamps: Vec<_> = start.ancestors().map(|up| stamp(&up.join("Cargo.toml"))).collect();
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
        let facts = folder.remember(&start, &stamps, ask)?;
        // `package.workspace` may name a root that is not above the package.
        let is_apart = facts.root.as_ref().is_some_and(|root| !start.starts_with(root));
        match facts.manifest().filter(|_| is_apart) {
            Some(file) => folder.remember((&start, &file), (&stamps, stamp(&file)), ask),
            None => Ok(facts),
        }
    }

    pub fn manifest(&self) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("Cargo.toml"))
    }

    pub fn lists(&self, unit: &RustcArgs) -> bool {
        left_to_rustc::is_listed(unit, &self.rustc_codegen)
    }

    /// Fails if one of a link's `inputs` was built as bitcode before it was listed.
    pub fn check_linked(&self, inputs: &[PathBuf]) -> Result<()> {
        if self.rustc_codegen.is_empty() {
            return Ok(());
        }
        let mut names = Vec::new();
        for rlib in inputs.iter().filter(|path| path.extension().is_some_and(|it| it == "rlib")) {
            let Some(CrateRecord { name, .. }) = crate_record::of_input(rlib)? else { continue };
            let package = std::fs::read_to_string(package_note(rlib)).unwrap_or_default();
            let is_listed = [&name, &package].iter().any(|it| self.rustc_codegen.contains(it));
            if is_listed && !left_to_rustc::was_left(rlib) {
                // Another link may have removed it already.
                _ = std::fs::remove_file(rlib);
                names.push(format!("`{name}`"));
            }
        }
        match names.is_empty() {
            true => Ok(()),
            false => Err(Error::new(format!(
                "`rustc-codegen` now lists {}, which cargo had already built with brine",
                names.join(" and ")
            ))
            .help("run the same command again, and cargo will build that anew")),
        }
    }
}

/// The list may name a library by its package, which a link does not otherwise know.
pub fn note_package(unit: &RustcArgs) -> Result<()> {
    let package = left_to_rustc::package_name();
    let Some(rlib) = unit.rlib().filter(|_| unit.crate_name() != Some(&package)) else {
        return Ok(());
    };
    let note = package_note(&rlib);
    std::fs::write(&note, package).map_err(|cause| Error::io("write", &note, cause))
}

fn package_note(rlib: &Path) -> PathBuf {
    rlib.with_extension("package")
}
