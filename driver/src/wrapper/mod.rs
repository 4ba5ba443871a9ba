//! Stands between cargo and rustc, and makes rustc hand over unoptimised bitcode.
//!
//! A wrapper is the only way to add flags that drops none of the user's. Cargo fingerprints
//! neither a wrapper nor a linker, so each crate's dep-info file is made to name the variables
//! that sum up brine's flags and executable. Cargo then rebuilds exactly what a change affects.
//!
//! [`rustc`] and [`rustdoc`] serve the cargo that `cargo brine` starts. `stand_in` builds on the same
//! parts for plain cargo.

pub mod diagnostics;
pub mod left_to_rustc;
mod macos;
pub mod options;
pub mod ownership;
pub mod rustc_args;
pub mod store;
mod target_crate;

pub use ownership::TELLTALE_VARS;
pub use target_crate::TargetCrate;

use crate::crate_record;
use crate::programs::replace_process;
use crate::session::{
    CheckSession, FLAGS_KEY_VAR, LINES_KEY_VAR, LINK_KEY_VAR, Session, TARGET_VAR,
};
use crate::{Error, Result, dep_info, last_build, pgo, platforms};
use brine_compiler::{CrateRecord, OptLevel};
use brine_platform::{ImageFormat, Platform, System};
use rustc_args::{RustcArgs, compiler_of};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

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
    let unit = RustcArgs::read(&args)?;
    let user_wrapper = session.as_ref().and_then(|session| session.user_wrapper.as_deref());
    if session.is_some() && ownership::is_version_query(&args) {
        let status = run(&mut compiler(&args, &unit, user_wrapper))?;
        _ = std::io::stdout().write_all(VERSION_LINE.as_bytes());
        return Ok(status);
    }
    // The answer chooses the dependencies of the host's crates, and their scripts' `CARGO_CFG_*`.
    if let Some(session) = &session
        && let Some(at) = ownership::place_of_flags_in_host_query(&args, &unit)
    {
        args.splice(at..at, session.host_flags.iter().map(OsString::from));
    }
    let Some(session) = session.as_ref().filter(|session| ownership::is_ours(&unit, session))
    else {
        return Err(replace_process(&mut compiler(&args, &unit, user_wrapper)));
    };
    if unit.is_local() {
        last_build::note(session);
    }
    let outcome = match unit.target() {
        Some(target) => build_for_target(&args, &unit, target, session),
        None => build_for_host(&args, &unit, session),
    };
    Ok(outcome.unwrap_or_else(|error| diagnostics::fail(&error)))
}

/// Does what plain cargo's rustc would, but for the store.
pub fn check(args: Vec<OsString>) -> Result<ExitStatus> {
    if args.is_empty() {
        return Err(Error::new("the wrapper was given no compiler"));
    }
    let (unit, session) = (RustcArgs::read(&args)?, CheckSession::inherited());
    let session = session.filter(|_| !ownership::is_already_wrapped(&unit));
    let user_wrapper = session.as_ref().and_then(|session| session.user_wrapper.as_deref());
    let mut rustc = compiler(&args, &unit, user_wrapper);
    match session.filter(|_| store::serves(&unit)) {
        Some(session) => store::run_plainly(&mut rustc, &unit, Some(&session.cache)),
        None => Err(replace_process(&mut rustc)),
    }
}

/// The command that runs `args`, which start with the compiler.
pub fn compiler(args: &[OsString], unit: &RustcArgs, user_wrapper: Option<&Path>) -> Command {
    let mut words = user_wrapper.map(Path::as_os_str).into_iter().chain(args.iter().map(|a| &**a));
    let mut command = Command::new(words.next().expect("there is a compiler"));
    command.args(words);
    if user_wrapper.is_some() {
        ownership::mark_as_wrapped(&mut command, unit);
    }
    command
}

pub fn run(command: &mut Command) -> Result<ExitStatus> {
    command.status().map_err(|cause| Error::io("run", command.get_program().as_ref(), cause))
}

fn build_for_target(
    args: &[OsString],
    unit: &RustcArgs,
    target: &str,
    session: &Session,
) -> Result<ExitStatus> {
    let platform = platforms::find(target, compiler_of(args))?;
    let status = TargetCrate { args, unit, platform, session }.build()?.status;
    let mut keys = vec![FLAGS_KEY_VAR];
    keys.extend(session.is_in_workspace().then_some(LINES_KEY_VAR));
    keys.extend(unit.makes_machine_code().then_some(LINK_KEY_VAR));
    keys.extend(pgo::may_use(unit, platform).then_some(pgo::KEY_VAR));
    depend_on(unit, status, &[], &keys)
}

fn build_for_host(args: &[OsString], unit: &RustcArgs, session: &Session) -> Result<ExitStatus> {
    let mut rustc = compiler(args, unit, session.user_wrapper.as_deref());
    rustc.args(&session.host_flags);
    let status = store::run_plainly(&mut rustc, unit, session.settings.cache.as_ref())?;
    depend_on(unit, status, &[], &[FLAGS_KEY_VAR])
}

/// Has cargo build the crate again when one of these files or variables changes, if this run has
/// built it. Passes the run's `status` on.
pub fn depend_on(
    unit: &RustcArgs,
    status: ExitStatus,
    files: &[PathBuf],
    variables: &[&str],
) -> Result<ExitStatus> {
    let is_needed = status.success() && !(files.is_empty() && variables.is_empty());
    if let Some(dep_info) = unit.output("", "d").filter(|_| is_needed) {
        dep_info::extend(&dep_info, files, variables)?;
    }
    Ok(status)
}

/// Runs rustdoc, which compiles doctests itself and so would bypass the rustc wrapper.
pub fn rustdoc(args: Vec<OsString>, session: Option<Session>) -> Result<ExitStatus> {
    let unit = RustcArgs::read(&args)?;
    let user_rustdoc = session.as_ref().and_then(|session| session.user_rustdoc.as_deref());
    let mut command = rustdoc_command(&args, &unit, user_rustdoc);
    if let Some(session) = &session
        && unit.is_test
        && ownership::uses_our_crates(&unit, session)
    {
        if let Some(target) = unit.target() {
            let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
            let platform = platforms::find(target, rustc.as_ref())?;
            hand_over_doctests(&mut command, &unit, platform, session)?;
        } else {
            command.args(&session.host_doc_flags);
        }
    }
    Err(replace_process(&mut command))
}

pub fn rustdoc_command(
    args: &[OsString],
    unit: &RustcArgs,
    user_rustdoc: Option<&Path>,
) -> Command {
    let mut command = Command::new(user_rustdoc.unwrap_or("rustdoc".as_ref()));
    command.args(args);
    if user_rustdoc.is_some() {
        ownership::mark_as_wrapped(&mut command, unit);
    }
    command
}

pub fn hand_over_doctests(
    rustdoc: &mut Command,
    unit: &RustcArgs,
    platform: Platform,
    session: &Session,
) -> Result<()> {
    options::check(unit, platform)?;
    hand_over(ask_for_bitcode(rustdoc, unit), unit, DOCTEST, platform, session).map(drop)
}

fn ask_for_bitcode<'c>(command: &'c mut Command, unit: &RustcArgs) -> &'c mut Command {
    // Every codegen unit repeats the `#[inline]` bodies that it uses, but incremental compilation
    // needs many units to have something to reuse.
    let is_whole = unit.codegen("incremental").is_none();
    command.args(BITCODE_FLAGS).args(is_whole.then_some("-Ccodegen-units=1"))
}

/// Whether the link gives up quick rebuilds for what only the whole program shows: where the profile
/// asks for `lto`, and for firmware that is to be small. A library whose users link to its insides is
/// not a whole program.
fn is_whole_program(unit: &RustcArgs, platform: Platform) -> bool {
    let is_small_firmware = match platform.system {
        System::BareMetal => unit.opt_level().is_for_size(),
        System::Linux(_) | System::MacOs => false,
    };
    (is_small_firmware || unit.is_on("-C", "lto") && unit.opt_level() != OptLevel::O0)
        && unit.calls_linker()
        && !["staticlib", "dylib", "proc-macro"].iter().any(|kind| unit.makes(kind))
        && !unit.is_on("-C", "link-dead-code")
}

/// Makes brine the linker, and tells it about the crate.
fn hand_over(
    command: &mut Command,
    unit: &RustcArgs,
    name: &str,
    platform: Platform,
    session: &Session,
) -> Result<CrateRecord> {
    // A compiler cache finds an rlib again only if no argument depends on the checkout's path.
    if unit.makes_machine_code() {
        let option =
            |name: &str, path: &Path| [name.as_ref(), path.as_os_str()].join(OsStr::new("="));
        let target = unit.target().unwrap_or(platform.name);
        let sysroot = session.c_libraries.get(target).and_then(|library| library.sysroot.as_ref());
        command.arg(option("-Clinker", &session.linker)).env(TARGET_VAR, target);
        command.args(sysroot.map(|folder| option("-Clink-arg=--sysroot", folder)));
        command.args(unit.names_flip_link().then_some("-Clink-arg=--flip-stack"));
        if let Some(compiler) = unit.linking_compiler()
            && platform.system == System::BareMetal
        {
            // The link arguments are then that compiler's, and may name its libraries.
            command.args(["-Clinker-flavor=gcc", "-Clink-arg=--bare-metal"]);
            for folder in crate::c_library::firmware_folders(compiler, unit.link_args()) {
                command.arg("-Clink-arg=-L").arg(option("-Clink-arg", &folder));
            }
        }
        session.pass_to(command)?;
        pgo::Pgo::pass_to(session.pgo.as_ref(), command, unit, platform);
        match platform.image_format() {
            ImageFormat::Elf => {}
            ImageFormat::MachO => {
                macos::take_over(command, unit, session, sysroot.map(|folder| &**folder));
            }
        }
    }
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let record = CrateRecord {
        name: name.into(),
        opt_level: unit.opt_level(),
        debuginfo: unit.debuginfo(),
        disabled_phases: options::disabled_phases(unit),
        keeps_dead_code: unit.is_on("-C", "link-dead-code"),
        folder: std::env::current_dir().ok().and_then(|folder| Some(folder.to_str()?.into())),
        is_split: unit.codegen("incremental").is_some()
            && session.added_incremental.as_ref().is_some_and(|added| added.covers(&package)),
        // A test with `harness = false` has no crate type.
        is_test: name != DOCTEST && (unit.is_test || unit.crate_types().next().is_none()),
        is_whole_program: is_whole_program(unit, platform),
    };
    crate_record::pass_to(&record, command);
    Ok(record)
}
