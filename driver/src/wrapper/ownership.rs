//! Tells the runs of rustc that belong to this build from those of others.
//!
//! Build scripts' probes and nested runs of cargo inherit the wrapper too, and must get plain rustc.
//! Nothing here depends on how cargo lays out a profile's folder, which changes between versions:
//! a run that were mistaken for another's would be compiled by LLVM without a word.

use super::rustc_args::RustcArgs;
use crate::session::Session;
use std::ffi::OsString;
use std::path::Path;

/// Cargo sets this for build scripts, and a build script can set it for rustc.
const BUILD_SCRIPT_VAR: &str = "CARGO_CFG_TARGET_ARCH";
/// Cargo sets this for rustc, and for no build script.
const CRATE_VAR: &str = "CARGO_CRATE_NAME";
/// Cargo sets this for all that it runs on behalf of a package.
const PACKAGE_VAR: &str = "CARGO_MANIFEST_DIR";

/// The command keeps these from its cargo, so that they say what lies between that and the wrapper.
pub const TELLTALE_VARS: [&str; 3] = [BUILD_SCRIPT_VAR, CRATE_VAR, PACKAGE_VAR];

/// One of these is in a cargo's build folder, or in its folder for a profile.
const CARGO_FILES: &[&str] =
    &[".cargo-lock", ".cargo-build-lock", ".fingerprint", ".rustc_info.json"];

/// Whether a cargo started the run to generate code in this build's folder.
pub fn is_ours(unit: &RustcArgs, session: &Session) -> bool {
    let root = session.build_dir.join(unit.target().unwrap_or_default());
    let Some(Ok(inside)) = unit.out_dir().map(|dir| dir.strip_prefix(&root)) else { return false };
    // Tests and build scripts keep nested builds somewhere below the folder of a profile.
    let mut below_profile = inside.ancestors().filter(|folder| folder.iter().count() > 1);
    let is_nested = below_profile
        .any(|folder| CARGO_FILES.iter().any(|name| root.join(folder).join(name).exists()));
    // A build script may also share the folder, to build something for another machine.
    let is_for_other_target = std::env::var_os(BUILD_SCRIPT_VAR).is_some()
        && unit.target().is_some_and(|target| !session.c_libraries.contains_key(target));
    // A build script can give the variable another value, but cargo always passes `-Cmetadata`.
    let is_from_cargo = std::env::var(CRATE_VAR)
        .is_ok_and(|name| Some(&*name) == unit.crate_name() || unit.codegen("metadata").is_some());
    is_from_cargo && unit.emits_link() && !is_nested && !is_for_other_target
}

/// Whether rustdoc is given crates of this build, through `-L dependency=DIR` or `--extern NAME=FILE`.
pub fn uses_our_crates(unit: &RustcArgs, session: &Session) -> bool {
    let root = session.build_dir.join(unit.target().unwrap_or_default());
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
