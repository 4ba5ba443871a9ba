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

mod build_folder;
mod caller;
mod doctests;
mod recognize;
mod toolchain;
mod workspace;

pub use recognize::{Tool, recognize};
pub use toolchain::OLDEST_RUST;

use crate::c_library::{CLibraryPaths, Search};
use crate::cache::{self, CacheSettings};
use crate::cargo::{Display, Monitor, Profiles};
use crate::config::enabled;
use crate::programs::{own_executable, replace_process};
use crate::role::Role;
use crate::session::{AddedIncremental, Session};
use crate::settings::Settings;
use crate::wrapper::rustc_args::{RustcArgs, compiler_of};
use crate::wrapper::{self, TargetCrate, diagnostics, ownership};
use crate::{Error, Result, platforms};
use brine_platform::Platform;
use build_folder::BuildFolder;
use caller::Caller;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use toolchain::Toolchain;
use workspace::WorkspaceFacts;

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
        let status = wrapper::run(&mut plain)?;
        _ = std::io::stdout().write_all(version_line()?.as_bytes());
        return Ok(status);
    }
    let Some(out_dir) = unit.out_dir().filter(|_| ownership::is_code_for_cargo(unit)) else {
        return Err(replace_process(&mut plain));
    };
    let outcome =
        Build::find(caller, unit, out_dir, compiler_of(args)).and_then(|build| {
            match build.platform(unit) {
                Ok(platform) => build.compile(args, unit, platform, user_wrapper),
                Err(reason) => {
                    let status = wrapper::run(&mut plain)?;
                    warn_of_plain_rustc(unit, &reason);
                    wrapper::depend_on(unit, status, &[], build.toolchain.variables())
                }
            }
        });
    Ok(outcome.unwrap_or_else(|error| diagnostics::fail(&error)))
}

/// Names this build of brine by its content, so that installing the same one again rebuilds nothing.
fn version_line() -> Result<String> {
    let digest = cache::executable_digest()
        .map_err(|cause| Error::new(format!("cannot read brine's own executable: {cause}")))?;
    Ok(format!("code generator: brine {} {digest:032x}\n", env!("CARGO_PKG_VERSION")))
}

/// Cargo shows the words of a dependency from a registry only if it was asked for by name.
fn warn_of_plain_rustc(unit: &RustcArgs, reason: &str) {
    if unit.is_local() || std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
        diagnostics::build_warning(&format!("rustc, not brine, generates the code {reason}"));
    }
}

/// What brine knows of the build that a crate belongs to.
struct Build {
    caller: Caller,
    folder: BuildFolder,
    rustc: PathBuf,
    toolchain: Toolchain,
    workspace: WorkspaceFacts,
}

impl Build {
    /// `inside` is a folder in which cargo keeps the crate or its dependencies.
    fn find(caller: Caller, unit: &RustcArgs, inside: &Path, rustc: &Path) -> Result<Self> {
        let folder = BuildFolder::around(inside, unit.target())?;
        let toolchain = Toolchain::of(rustc, &folder)?;
        let workspace = WorkspaceFacts::of(&caller, &folder)?;
        Ok(Self { caller, folder, rustc: rustc.into(), toolchain, workspace })
    }

    /// The error ends a sentence about code that is left to rustc.
    fn platform(&self, unit: &RustcArgs) -> Result<Platform, String> {
        if !self.toolchain.is_supported() {
            return Err(format!(
                "with {}, a toolchain that brine does not support",
                self.toolchain
            ));
        }
        let target = unit.target().unwrap_or(&self.toolchain.host);
        platforms::find(target, &self.rustc).map_err(|_| {
            format!("for `{}`, a target that brine does not support", platforms::short_name(target))
        })
    }

    fn compile(
        &self,
        args: &[OsString],
        unit: &RustcArgs,
        platform: Platform,
        user_wrapper: Option<PathBuf>,
    ) -> Result<ExitStatus> {
        let monitor = unit.makes_machine_code().then(start_monitor).transpose()?;
        let mut session =
            Session { user_wrapper, ..self.session(unit, platform, monitor.as_ref())? };
        let mut args = args.to_vec();
        session.added_incremental = self.added_incremental(unit);
        if session.added_incremental.is_some() {
            let mut option = OsString::from("incremental=");
            option.push(self.folder.profile.join("incremental"));
            args.extend(["-C".into(), option]);
        }
        let unit = &RustcArgs::read(&args)?;
        let built = TargetCrate { args: &args, unit, platform, session: &session }.build()?;

        let reports = monitor.iter().flat_map(Monitor::take_reports);
        let inputs: Vec<_> =
            built.inputs.into_iter().chain(reports.flat_map(|r| r.suspects)).collect();
        self.workspace.check_linked(&inputs)?;
        workspace::note_package(unit)?;

        // A relinked build script or proc macro would rebuild all that depends on it.
        let is_program = unit.makes_machine_code() && unit.is_local() && !serves_the_build(unit);
        let mut files = Vec::new();
        files
            .extend(self.workspace.manifest().filter(|_| is_program || self.workspace.lists(unit)));
        // Where another wrapper stands before brine, cargo watches that one's file instead.
        files.extend(own_executable().ok().filter(|_| is_program).map(PathBuf::from));
        let variables = doctests::warn_if_out_of_reach(unit, &self.caller, built.status);
        let variables = [variables, self.toolchain.variables()].concat();
        wrapper::depend_on(unit, built.status, &files, &variables)
    }

    /// The `monitor` takes the reports of the link, if there is one.
    fn session(
        &self,
        unit: &RustcArgs,
        platform: Platform,
        monitor: Option<&Monitor>,
    ) -> Result<Session> {
        let cache = CacheSettings::chosen_folder(&self.caller.args.cwd);
        let cache = CacheSettings::new(cache.unwrap_or_else(|| self.folder.cache()))?;
        let target = unit.target().unwrap_or(platform.name).to_owned();
        Ok(Session {
            settings: Settings { cache: Some(cache), ..Settings::default() },
            workspace: self.workspace.root.clone().unwrap_or_default(),
            build_dir: self.folder.root.clone(),
            linker: self.folder.tools.join(Role::Linker.program_name()),
            user_wrapper: None,
            user_rustdoc: None,
            host_flags: Vec::new(),
            host_doc_flags: Vec::new(),
            added_incremental: None,
            rustc_codegen: self.workspace.rustc_codegen.clone(),
            c_libraries: [(target, self.c_library(unit, platform)?)].into(),
            socket: monitor.map(Monitor::socket).unwrap_or_default(),
        })
    }

    /// As with plain cargo, an rlib or a static library can be built without one.
    fn c_library(&self, unit: &RustcArgs, platform: Platform) -> Result<CLibraryPaths> {
        if !unit.calls_linker() {
            return Ok(CLibraryPaths::default());
        }
        let (linker, sysroot) = (unit.codegen("linker").map(Path::new), unit.linker_sysroot());
        Search { platform, host: &self.toolchain.host, linker, sysroot: sysroot.as_deref() }.find()
    }

    /// The command asks cargo for incremental release builds, and here the wrapper asks rustc.
    fn added_incremental(&self, unit: &RustcArgs) -> Option<AddedIncremental> {
        let is_open = unit.is_local() && unit.codegen("incremental").is_none();
        let root = self.workspace.root.as_ref().filter(|_| is_open)?;
        let profile = self.folder.profile_name(&self.caller.args)?;
        let profiles = Profiles::read(&self.caller.sources, root);
        let added = profiles.added_incremental(profile, &self.workspace.members)?;
        added.covers(&std::env::var("CARGO_PKG_NAME").ok()?).then_some(added)
    }
}

/// Cargo passes on the lines that its wrapper prints, and has progress lines of its own.
fn start_monitor() -> Result<Monitor> {
    Monitor::start(Display::for_warnings())
}

fn serves_the_build(unit: &RustcArgs) -> bool {
    unit.makes("proc-macro")
        || unit.crate_name().is_some_and(|name| name.starts_with("build_script_"))
}
