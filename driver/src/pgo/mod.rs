//! [Profiles](brine_compiler::Profile) as files: which links use the workspace's `brine.pgo` or count
//! for it. `counters.rs` has the files that programs count in, and `sentinels.rs` tells plain cargo of changes.

pub mod counters;
pub mod sentinels;

use crate::report::Reporter;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result};
use brine_compiler::{Damage, Fit, OptLevel, Profile};
use brine_platform::{Platform, System};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// It lies beside the workspace's manifest.
pub const FILE_NAME: &str = "brine.pgo";
/// The user's way to say `--no-pgo` to plain cargo.
pub const OFF_VAR: &str = "BRINE_NO_PGO";
/// Holds a digest of the profile. Every program that could use one depends on it.
pub const KEY_VAR: &str = "BRINE_PGO_KEY";
const LINK_VAR: &str = "BRINE_PGO";
const MOST_STALE_NAMED: usize = 3;

/// What the links of a build do about profiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pgo {
    /// Programs count, into files of this folder.
    Count(String),
    /// Optimised programs use this file.
    Use(PathBuf),
}

impl Pgo {
    /// For an ordinary build of a workspace.
    pub fn find(root: &Path) -> Option<Self> {
        let is_off = std::env::var_os(OFF_VAR).is_some_and(|it| !it.is_empty() && it != "0");
        let file = root.join(FILE_NAME);
        // One that cannot even be looked at is reported when it is read.
        (!is_off && file.try_exists().unwrap_or(true)).then_some(Self::Use(file))
    }

    /// Tells the link that `command` may start, if this concerns it.
    pub fn pass_to(
        pgo: Option<&Self>,
        command: &mut Command,
        unit: &RustcArgs,
        platform: Platform,
    ) {
        match pgo.filter(|pgo| matches!(pgo, Self::Count(_)) || may_use(unit, platform)) {
            Some(pgo) => command.env(LINK_VAR, serde_json::to_string(pgo).unwrap_or_default()),
            None => command.env_remove(LINK_VAR),
        };
    }

    pub fn of_this_link() -> Result<Option<Self>> {
        let Ok(text) = std::env::var(LINK_VAR) else { return Ok(None) };
        serde_json::from_str(&text)
            .map_err(|it| Error::new(format!("`{LINK_VAR}` is damaged: {it}")))
    }
}

/// Whether programs for it can count. Firmware has no file to count in, and others' counts would
/// mislead it.
pub fn serves(platform: Platform) -> bool {
    match platform.system {
        System::Linux(_) | System::MacOs => true,
        System::BareMetal => false,
    }
}

/// Whether the crate's link uses a profile, if there is one.
pub fn may_use(unit: &RustcArgs, platform: Platform) -> bool {
    unit.makes_machine_code() && unit.opt_level() != OptLevel::O0 && serves(platform)
}

pub fn read(path: &Path) -> Result<Profile> {
    let bytes = fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
    Profile::parse(&String::from_utf8_lossy(&bytes)).map_err(|damage| {
        let help = match damage {
            Damage::Newer(_) => "upgrade brine, or build with `--no-pgo`",
            _ => "restore it, or delete it and run `cargo brine pgo` again; `--no-pgo` builds without it",
        };
        Error::io("read the profile", path, damage).help(help)
    })
}

/// Whatever happens, the file is either the old one or the new one. A link to it stays a link.
fn write(profile: &Profile, path: &Path) -> io::Result<()> {
    /// Linux gives up after as many.
    const MAX_LINKS: usize = 40;
    // The last link may lead to a file that does not exist yet.
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.into()), follow).take(MAX_LINKS);
    let path = chain.last().expect("it has a start");
    let mut new = tempfile::Builder::new()
        .prefix(".brine")
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(".".as_ref()))?;
    if let Ok(old) = path.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(profile.to_string().as_bytes())?;
    new.as_file().sync_all()?;
    Ok(new.persist(path).map(drop)?)
}

/// Says that a link has used the profile at `path`, and how well that has suited it.
pub fn announce(Fit { counted, stale }: &Fit, path: &Path, reporter: &Reporter) {
    const RETRAIN: &str = "help: to count again, run `cargo brine pgo`";
    reporter.note("Using", format!("{}, which fits {}", path.display(), functions(*counted)));
    if !stale.is_empty() {
        let named: Vec<_> =
            stale.iter().take(MOST_STALE_NAMED).map(|it| format!("`{it}`")).collect();
        reporter.warn(format!(
            "the counts in {FILE_NAME} no longer fit {}, and are ignored there: {}{}\n{RETRAIN}",
            functions(stale.len()),
            named.join(", "),
            if stale.len() > named.len() { " and others" } else { "" },
        ));
    }
}

pub fn functions(count: usize) -> String {
    format!("{count} function{}", if count == 1 { "" } else { "s" })
}
