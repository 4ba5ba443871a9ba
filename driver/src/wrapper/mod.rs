//! Stands between cargo and rustc, and makes rustc hand over unoptimised bitcode.
//!
//! A wrapper is the only way to add flags that drops none of the user's. Cargo fingerprints
//! neither a wrapper nor a linker, so each crate's dep-info file is made to name the variables
//! that sum up brine's flags and executable. Cargo then rebuilds exactly what a change affects.

pub mod rustc_args;

use crate::crate_record::CrateRecord;
use crate::session::{FLAGS_KEY_VAR, LINK_KEY_VAR, Session};
use crate::{Error, Result};
use rustc_args::RustcArgs;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// These go last, where they override the profile. Without `-Clto=off`, rustc would still merge
/// modules for fat LTO. Split debug information is made from machine code, which rustc never sees.
pub const BITCODE_FLAGS: &[&str] =
    &["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Clto=off", "-Csplit-debuginfo=off"];

/// The crate name recorded for every doctest.
pub const DOCTEST: &str = "(doctest)";

/// Cargo sets this for build scripts and never for rustc.
pub const BUILD_SCRIPT_VAR: &str = "CARGO_CFG_TARGET_ARCH";

/// Runs `args`, which are a compiler and its arguments, through the user's own wrapper if any.
pub fn rustc(args: Vec<OsString>, session: Option<Session>) -> Result<ExitStatus> {
    let user_wrapper = session.as_ref().and_then(|session| session.user_wrapper.as_deref());
    let mut words = user_wrapper.map(Path::as_os_str).into_iter().chain(args.iter().map(|a| &**a));
    let program = words.next().ok_or_else(|| Error::new("the wrapper was given no compiler"))?;
    let mut command = Command::new(program);
    command.args(words);

    let unit = RustcArgs::read(&args)?;
    let Some(session) = session.as_ref().filter(|session| is_ours(&unit, session)) else {
        return Err(replace_process(&mut command));
    };
    let mut keys = vec![FLAGS_KEY_VAR];
    if unit.target().is_none() {
        command.args(&session.host_flags);
    } else {
        let name = unit.crate_name().unwrap_or_default();
        check_crate_types(&unit, name)?;
        let record = ask_for_bitcode(&mut command, &unit, name, session)?;
        // A workspace's wrapper, such as clippy, may stand before the compiler.
        let programs =
            args.iter().take_while(|arg| !matches!(arg.as_encoded_bytes(), [b'-' | b'@', ..]));
        command.envs(programs.last().map(|rustc| (crate::assemble::RUSTC_VAR, rustc)));
        if unit.crate_types().any(is_rlib)
            && let Some(rlib) = unit.output("lib", "rlib")
        {
            record.write_beside(&rlib)?;
        }
        if unit.is_test || !unit.crate_types().all(is_rlib) {
            keys.push(LINK_KEY_VAR);
        }
    }
    let status = command.status().map_err(|cause| Error::io("run", program.as_ref(), cause))?;
    if status.success()
        && let Some(dep_info) = unit.output("", "d")
    {
        depend_on_variables(&dep_info, &keys)?;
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
        && let Some(target) = unit.target()
        && unit.is_test
        && searches_our_crates(&args, &session.build_dir.join(target))
    {
        ask_for_bitcode(&mut command, &unit, DOCTEST, session)?;
    }
    Err(replace_process(&mut command))
}

/// Whether this build's cargo started the run to generate code. Build scripts' probes and nested
/// cargo runs inherit the wrapper too, and must get plain rustc.
fn is_ours(unit: &RustcArgs, session: &Session) -> bool {
    let root = session.build_dir.join(unit.target().unwrap_or_default());
    let Some(Ok(inside)) = unit.out_dir().map(|dir| dir.strip_prefix(root)) else { return false };
    // The folders of this build are `PROFILE/KIND`; tests keep nested builds deeper or in `tmp`.
    let is_unit_folder = inside.iter().nth(1).is_some_and(|kind| {
        !inside.starts_with("tmp") && ["deps", "examples", "build"].iter().any(|k| kind == *k)
    });
    is_unit_folder && unit.emits_link() && std::env::var_os(BUILD_SCRIPT_VAR).is_none()
}

fn searches_our_crates(args: &[OsString], root: &Path) -> bool {
    args.iter().filter_map(|arg| arg.to_str()).any(|arg| {
        // Cargo resorts to an argument file only for its own very long lines.
        arg.starts_with('@')
            || arg.strip_prefix("dependency=").is_some_and(|dir| Path::new(dir).starts_with(root))
    })
}

fn ask_for_bitcode(
    command: &mut Command,
    unit: &RustcArgs,
    name: &str,
    session: &Session,
) -> Result<CrateRecord> {
    unit.refuse_llvm_options()?;
    command.args(BITCODE_FLAGS);
    // Every codegen unit repeats the `#[inline]` bodies that it uses, but incremental compilation
    // needs many units to have something to reuse.
    if unit.codegen("incremental").is_none() {
        command.arg("-Ccodegen-units=1");
    }
    command.arg([OsStr::new("-Clinker="), session.linker.as_os_str()].join(OsStr::new("")));
    let record =
        CrateRecord { name: name.into(), opt_level: unit.opt_level(), debuginfo: unit.debuginfo() };
    record.pass_to(command);
    Ok(record)
}

fn is_rlib(crate_type: &str) -> bool {
    matches!(crate_type, "lib" | "rlib")
}

/// rustc makes a static library without calling a linker, so it would hold raw bitcode. That is
/// harmless in a dependency, of which only the rlib is used.
fn check_crate_types(unit: &RustcArgs, name: &str) -> Result<()> {
    if !unit.crate_types().any(|kind| kind == "staticlib")
        || std::env::var_os("CARGO_PRIMARY_PACKAGE").is_none()
    {
        return Ok(());
    }
    let problem = format!("brine cannot build `{name}` as a `staticlib`");
    if unit.crate_types().all(|kind| kind == "staticlib") {
        return Err(Error::new(problem).help("build it with plain cargo, or as a `cdylib`"));
    }
    eprintln!("warning: {problem}: `lib{name}.a` will hold bitcode, not machine code");
    Ok(())
}

/// Adds to a dep-info file the lines that rustc writes for `env!`.
fn depend_on_variables(dep_info: &Path, names: &[&str]) -> Result<()> {
    let line = |name| format!("\n# env-dep:{name}={}\n", std::env::var(name).unwrap_or_default());
    let lines: String = names.iter().map(line).collect();
    let file = std::fs::File::options().append(true).open(dep_info);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .map_err(|cause| Error::io("write", dep_info, cause))
}

/// Returns only if the program cannot be started.
fn replace_process(command: &mut Command) -> Error {
    let cause = command.exec();
    Error::io("run", command.get_program().as_ref(), cause)
}
