//! Brine under plain cargo, which calls `cargo-brine` as its rustc wrapper and as its rustdoc.
//!
//! No command of brine's runs above cargo here, so each process works out for its one crate the
//! [`Session`] that the command would have handed down, and then does what the command's wrapper
//! does. Three things differ:
//!
//! - There is no `--target` to set build scripts and proc macros apart, and they may share a library
//!   with the program. So brine compiles every crate.
//! - No variable can tell cargo that brine has changed. The answer to `rustc -vV` does: cargo makes
//!   it part of every crate's fingerprint, and asks again whenever the wrapper's file changes.
//! - What brine does not support goes to plain rustc, with a warning.

mod build;
mod build_folder;
mod caller;
mod doctests;
mod libraries;
mod recognize;
mod toolchain;
mod workspace;

pub use recognize::{Tool, recognize};
pub use toolchain::OLDEST_RUST;

use crate::cargo::Workspace;
use crate::config::enabled;
use crate::programs::replace_process;
use crate::wrapper::rustc_args::{RustcArgs, compiler_of};
use crate::wrapper::{self, diagnostics, ownership, store};
use crate::{Error, Result, digests, pgo};
use build::Build;
use build_folder::BuildFolder;
use caller::Caller;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitStatus;

/// Does the tool's work. For rustc, `args` start with the compiler.
pub fn serve(tool: Tool, args: Vec<OsString>) -> Result<ExitStatus> {
    let unit = RustcArgs::read(&args)?;
    match tool {
        Tool::Rustc => rustc(&args, &unit),
        Tool::Rustdoc => doctests::rustdoc(&args, &unit),
    }
}

fn rustc(args: &[OsString], unit: &RustcArgs) -> Result<ExitStatus> {
    if ownership::is_already_wrapped(unit) {
        return Err(replace_process(&mut wrapper::compiler(args, unit, None)));
    }
    let caller = Caller::find()?;
    let user_wrapper = enabled::behind_brine(enabled::WRAPPER_KEY, &caller.sources);
    let mut plain = wrapper::compiler(args, unit, user_wrapper.as_deref());
    if args.last().is_some_and(|arg| arg == "-vV") {
        notice_changed_profiles(&caller);
        let status = wrapper::run(&mut plain)?;
        _ = std::io::stdout().write_all(version_line()?.as_bytes());
        return Ok(status);
    }
    let is_code = ownership::is_code_for_cargo(unit);
    let Some(out_dir) = unit.out_dir().filter(|_| is_code || store::serves(unit)) else {
        return Err(replace_process(&mut plain));
    };
    let compile = || {
        if !is_code {
            let cache = BuildFolder::around(out_dir, unit.target())?.cache(&caller.args.cwd)?;
            return store::run_plainly(&mut plain, unit, Some(&cache));
        }
        let build = Build::find(caller, unit, out_dir, compiler_of(args))?;
        match build.platform(unit) {
            Ok(platform) => build.compile(args, unit, platform, user_wrapper),
            Err(reason) => build.leave_to_rustc(&mut plain, unit, &reason),
        }
    };
    Ok(compile().unwrap_or_else(|error| diagnostics::fail(&error)))
}

/// This is the only moment at which brine runs before cargo decides what is up to date.
fn notice_changed_profiles(caller: &Caller) {
    let Ok(workspace) = Workspace::find(&caller.args) else { return };
    let (target, build) = workspace.cargo_folders();
    let named = caller.args.options.target_dir.as_deref();
    [Some(target), build, named].into_iter().flatten().for_each(pgo::sentinels::withdraw_stale);
}

/// Names this build of brine by its content, so that installing the same one again rebuilds nothing.
fn version_line() -> Result<String> {
    let digest = digests::of_executable()
        .map_err(|cause| Error::new(format!("cannot read brine's own executable: {cause}")))?;
    Ok(format!("code generator: brine {} {digest:032x}\n", env!("CARGO_PKG_VERSION")))
}
