//! Stands between cargo and rustc, and makes rustc hand over unoptimised bitcode.
//!
//! A wrapper is the only way to add flags that drops none of the user's. Cargo fingerprints
//! neither a wrapper nor a linker, so each crate's dep-info file is made to name the variables
//! that sum up brine's flags and executable. Cargo then rebuilds exactly what a change affects.

mod diagnostics;
mod left_to_rustc;
mod macos;
pub mod options;
mod ownership;
pub mod rustc_args;
mod target_crate;

pub use ownership::TELLTALE_VARS;

use crate::crate_record::CrateRecord;
use crate::role::FAILURE;
use crate::session::{FLAGS_KEY_VAR, Session, TARGET_VAR};
use crate::{Error, Result, dep_info};
use rustc_args::RustcArgs;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use target_crate::TargetCrate;

/// These go last, where they override the profile. Without `-Clto=off`, rustc would still merge
/// modules for fat LTO. Split debug information is made from machine code, which rustc never sees.
pub const BITCODE_FLAGS: &[&str] =
    &["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Clto=off", "-Csplit-debuginfo=off"];

/// The crate name recorded for every doctest.
pub const DOCTEST: &str = "(doctest)";

/// Cargo takes rustc's version for part of each crate's identity. With this line in it, brine never
/// finds fresh what plain cargo has built, even in brine's own folder.
const VERSION_LINE: &str = "code generator: brine\n";

/// Runs `args`, which are a compiler and its arguments, through the user's own wrapper if any.
pub fn rustc(mut args: Vec<OsString>, session: Option<Session>) -> Result<ExitStatus> {
    if args.is_empty() {
        return Err(Error::new("the wrapper was given no compiler"));
    }
    if session.is_some() && ownership::is_version_query(&args) {
        let status = run(&mut compiler(&args, session.as_ref()))?;
        _ = std::io::stdout().write_all(VERSION_LINE.as_bytes());
        return Ok(status);
    }
    let unit = RustcArgs::read(&args)?;
    // The answer chooses the dependencies of the host's crates, and their scripts' `CARGO_CFG_*`.
    if let Some(session) = &session
        && let Some(at) = ownership::place_of_flags_in_host_query(&args, &unit)
    {
        args.splice(at..at, session.host_flags.iter().map(OsString::from));
    }
    let Some(session) = session.as_ref().filter(|session| ownership::is_ours(&unit, session))
    else {
        return Err(replace_process(&mut compiler(&args, session.as_ref())));
    };
    let outcome = match unit.target() {
        Some(_) => TargetCrate { args: &args, unit: &unit, session }.build(),
        None => build_for_host(&args, &unit, session),
    };
    // Unless it has seen an error of rustc's, cargo adds the whole command line to a failure.
    outcome.or_else(|error| {
        diagnostics::error(&error.to_string());
        Ok(ExitStatus::from_raw(FAILURE << 8))
    })
}

fn compiler(args: &[OsString], session: Option<&Session>) -> Command {
    let user_wrapper = session.and_then(|session| session.user_wrapper.as_deref());
    let mut words = user_wrapper.map(Path::as_os_str).into_iter().chain(args.iter().map(|a| &**a));
    let mut command = Command::new(words.next().expect("there is a compiler"));
    command.args(words);
    command
}

fn run(command: &mut Command) -> Result<ExitStatus> {
    command.status().map_err(|cause| Error::io("run", command.get_program().as_ref(), cause))
}

fn build_for_host(args: &[OsString], unit: &RustcArgs, session: &Session) -> Result<ExitStatus> {
    let status = run(compiler(args, Some(session)).args(&session.host_flags))?;
    if status.success()
        && let Some(dep_info) = unit.output("", "d")
    {
        dep_info::extend(&dep_info, &[], &[FLAGS_KEY_VAR])?;
    }
    Ok(status)
}

/// Runs rustdoc, which compiles doctests itself and so would bypass the rustc wrapper.
pub fn rustdoc(args: Vec<OsString>, session: Option<Session>) -> Result<ExitStatus> {
    let user_rustdoc = session.as_ref().and_then(|session| session.user_rustdoc.as_deref());
    let mut command = Command::new(user_rustdoc.unwrap_or("rustdoc".as_ref()));
    command.args(&args);
    let unit = RustcArgs::read(&args)?;
    if let Some(session) = &session
        && unit.is_test
        && ownership::uses_our_crates(&unit, session)
    {
        if unit.target().is_some() {
            options::check(&unit)?;
            hand_over(ask_for_bitcode(&mut command, &unit), &unit, DOCTEST, session);
        } else {
            command.args(&session.host_doc_flags);
        }
    }
    Err(replace_process(&mut command))
}

fn ask_for_bitcode<'c>(command: &'c mut Command, unit: &RustcArgs) -> &'c mut Command {
    // Every codegen unit repeats the `#[inline]` bodies that it uses, but incremental compilation
    // needs many units to have something to reuse.
    let is_whole = unit.codegen("incremental").is_none();
    command.args(BITCODE_FLAGS).args(is_whole.then_some("-Ccodegen-units=1"))
}

/// Makes brine the linker, and tells it about the crate.
fn hand_over(
    command: &mut Command,
    unit: &RustcArgs,
    name: &str,
    session: &Session,
) -> CrateRecord {
    // A compiler cache finds an rlib again only if no argument depends on the checkout's path.
    if unit.makes_machine_code() {
        let option =
            |name: &str, path: &Path| [name.as_ref(), path.as_os_str()].join(OsStr::new("="));
        let target = unit.target().unwrap_or_default();
        let sysroot = session.c_libraries.get(target).and_then(|library| library.sysroot.as_ref());
        command.arg(option("-Clinker", &session.linker)).env(TARGET_VAR, target);
        command.args(sysroot.map(|folder| option("-Clink-arg=--sysroot", folder)));
        if crate::target::is_macos(target) {
            macos::take_over(command, unit, session, sysroot.map(|folder| &**folder));
        }
    }
    let record = CrateRecord {
        name: name.into(),
        opt_level: unit.opt_level(),
        debuginfo: unit.debuginfo(),
        disabled_phases: options::disabled_phases(unit),
        keeps_dead_code: unit.is_on("-C", "link-dead-code"),
        folder: std::env::current_dir().ok().and_then(|folder| Some(folder.to_str()?.into())),
    };
    record.pass_to(command);
    record
}

/// Returns only if the program cannot be started.
fn replace_process(command: &mut Command) -> Error {
    let cause = command.exec();
    Error::io("run", command.get_program().as_ref(), cause)
}
