//! Tells the runs of rustc that belong to this build from those of others.
//!
//! Build scripts' probes and nested runs of cargo inherit the wrapper too, and must get plain rustc.
//! Nothing here depends on how cargo lays out a profile's folder, which changes between versions:
//! a run that were mistaken for another's would be compiled by LLVM without a word.

use super::rustc_args::RustcArgs;
use crate::platforms::short_name;
use crate::session::Session;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Cargo sets this for build scripts, and a build script can set it for rustc.
const BUILD_SCRIPT_VAR: &str = "CARGO_CFG_TARGET_ARCH";
/// Cargo sets this for rustc, and for no build script.
const CRATE_VAR: &str = "CARGO_CRATE_NAME";
/// Cargo sets this for all that it runs on behalf of a package.
pub const PACKAGE_VAR: &str = "CARGO_MANIFEST_DIR";

/// The command keeps these from its cargo, so that they say what lies between that and the wrapper.
pub const TELLTALE_VARS: [&str; 3] = [BUILD_SCRIPT_VAR, CRATE_VAR, PACKAGE_VAR];

/// Names the run that brine has handed to the user's wrapper, which may call brine in its turn.
const WRAPPED_VAR: &str = "BRINE_WRAPPED";

/// One of these is in a cargo's folder for a profile.
const PROFILE_FILES: &[&str] = &[".cargo-lock", ".cargo-build-lock", ".fingerprint"];
/// This is in the build folder above that. Cargo keeps what rustc has said of itself there.
pub const RUSTC_ANSWERS_FILE: &str = ".rustc_info.json";

/// Whether a cargo started the run to generate code in this build's folder.
pub fn is_ours(unit: &RustcArgs, session: &Session) -> bool {
    let root = folder_for_target(unit, session);
    let Some(Ok(inside)) = unit.out_dir().map(|dir| dir.strip_prefix(&root)) else { return false };
    // Tests and build scripts keep nested builds somewhere below the folder of a profile.
    let mut below_profile = inside.ancestors().filter(|folder| folder.iter().count() > 1);
    let is_cargos =
        |folder: &Path| is_profile_folder(folder) || folder.join(RUSTC_ANSWERS_FILE).exists();
    let is_nested = below_profile.any(|folder| is_cargos(&root.join(folder)));
    // A build script may also share the folder, to build something for another machine.
    let is_for_other_target = std::env::var_os(BUILD_SCRIPT_VAR).is_some()
        && unit.target().is_some_and(|target| !session.c_libraries.contains_key(target));
    is_code_for_cargo(unit) && !is_nested && !is_for_other_target
}

/// The part of this build's folder that is for the run's target.
fn folder_for_target(unit: &RustcArgs, session: &Session) -> PathBuf {
    session.build_dir.join(unit.target().map(short_name).unwrap_or_default())
}

/// Whether a cargo, and not a build script's probe, started the run to generate code.
pub fn is_code_for_cargo(unit: &RustcArgs) -> bool {
    is_from_cargo(unit) && unit.emits_link()
}

pub fn is_from_cargo(unit: &RustcArgs) -> bool {
    // A build script can give the variable another value, but cargo always passes `-Cmetadata`.
    std::env::var(CRATE_VAR)
        .is_ok_and(|name| Some(&*name) == unit.crate_name() || unit.codegen("metadata").is_some())
}

/// The build folder, such as `target`, and the profile's folder in it, below which `inside` lies.
/// How far below depends on cargo's version.
pub fn folders_around<'p>(inside: &'p Path, target: Option<&str>) -> Option<[&'p Path; 2]> {
    let profile = inside.ancestors().find(|folder| is_profile_folder(folder))?;
    let above = profile.parent()?;
    let is_for_target = target.is_some_and(|target| above.ends_with(short_name(target)));
    Some([above.parent().filter(|_| is_for_target).unwrap_or(above), profile])
}

fn is_profile_folder(folder: &Path) -> bool {
    PROFILE_FILES.iter().any(|name| folder.join(name).exists())
}

pub fn mark_as_wrapped(command: &mut Command, unit: &RustcArgs) {
    command.env(WRAPPED_VAR, identity(unit));
}

/// Whether this very run has passed through brine already. A cargo that a proc macro or a doctest
/// starts inherits the mark, but for other crates.
pub fn is_already_wrapped(unit: &RustcArgs) -> bool {
    std::env::var(WRAPPED_VAR).is_ok_and(|marked| marked == identity(unit))
}

fn identity(unit: &RustcArgs) -> String {
    let folder = unit.out_dir().or(unit.crate_folders().next());
    format!("{:?}", (unit.crate_name(), unit.codegen("metadata"), folder))
}

/// Whether rustdoc is given crates of this build, through `-L dependency=DIR` or `--extern NAME=FILE`.
pub fn uses_our_crates(unit: &RustcArgs, session: &Session) -> bool {
    let root = folder_for_target(unit, session);
    unit.crate_folders().any(|folder: &Path| folder.starts_with(&root))
}

/// Whether this build's own cargo asks which compiler it has.
pub fn is_version_query(args: &[OsString]) -> bool {
    args.last().is_some_and(|arg| arg == "-vV") && std::env::var_os(PACKAGE_VAR).is_none()
}

/// If this build's own cargo asks about the host's `cfg`, where it would put the host's rustflags.
pub fn place_of_flags_in_host_query(args: &[OsString], unit: &RustcArgs) -> Option<usize> {
    let at = args.iter().position(|arg| arg == "--print=file-names")?;
    (unit.target().is_none() && std::env::var_os(PACKAGE_VAR).is_none()).then_some(at + 1)
}
