//! Keeps `rustc-codegen` true when it comes to list a library or a proc macro that is already built.
//!
//! Cargo finds that crate fresh, and its wrapper never runs. So brine notes each one that it compiles,
//! in a folder for its name. The next link looks up the listed names, removes the files that it finds
//! noted there, and asks for another build.

use super::build_folder::BuildFolder;
use crate::cargo::folders::digest;
use crate::wrapper::left_to_rustc;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result};
use std::collections::BTreeSet;
use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};

/// The notes of one profile. Each holds the path of a crate's file within the build folder.
pub struct Libraries<'f> {
    root: &'f Path,
    notes: PathBuf,
}

impl<'f> Libraries<'f> {
    /// They lie in the host's folder, which also serves the builds for other targets.
    pub fn of(folder: &'f BuildFolder) -> Self {
        let profile = folder.profile.file_name().unwrap_or_default();
        Self { root: &folder.root, notes: folder.root.join(profile).join(".brine-libraries") }
    }

    /// A listed name may be any text, so it is no part of the path.
    fn folder_for(&self, name: &str) -> PathBuf {
        self.notes.join(digest(name))
    }

    /// Must come before the crate is compiled, or another link could take the new file for the old.
    pub fn note(&self, unit: &RustcArgs, is_listed: bool) -> Result<()> {
        let of_macro = || unit.output("lib", DLL_EXTENSION).filter(|_| unit.makes("proc-macro"));
        let file = unit.rlib().or_else(of_macro);
        let Some(file) = file.as_ref().and_then(|file| file.strip_prefix(self.root).ok()?.to_str())
        else {
            return Ok(());
        };
        let package = left_to_rustc::package_name();
        for name in BTreeSet::from_iter(unit.crate_name().into_iter().chain([&*package])) {
            let folder = self.folder_for(name);
            let note = folder.join(digest(file));
            _ = fs::remove_file(&note);
            if !is_listed {
                let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&note, file));
                written.map_err(|cause| Error::io("write", &note, cause))?;
            }
        }
        Ok(())
    }

    /// Fails if brine compiled one of these crates or packages before it was listed.
    pub fn check(&self, listed: &[String]) -> Result<()> {
        let mut stale = BTreeSet::new();
        for name in listed {
            for note in fs::read_dir(self.folder_for(name)).into_iter().flatten().flatten() {
                let file = fs::read_to_string(note.path());
                if file.and_then(|file| fs::remove_file(self.root.join(file))).is_ok() {
                    stale.insert(format!("`{name}`"));
                }
                _ = fs::remove_file(note.path());
            }
        }
        if stale.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!(
            "`rustc-codegen` now lists {}, which cargo had already built with brine",
            Vec::from_iter(stale).join(" and ")
        ))
        .help("run the same command again, and cargo will build that anew"))
    }
}
