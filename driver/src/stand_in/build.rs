//! Works out what the command would have known about the build, and compiles one crate of it.

use super::build_folder::BuildFolder;
use super::caller::Caller;
use super::libraries::Libraries;
use super::toolchain::Toolchain;
use super::workspace::WorkspaceFacts;
use crate::c_library::{CLibraryPaths, Search};
use crate::cargo::{Display, Monitor, Profiles};
use crate::config::enabled::{self, MARKER_VAR, RUSTDOC_KEY};
use crate::programs::own_executable;
use crate::role::Role;
use crate::session::{AddedIncremental, Session};
use crate::settings::Settings;
use crate::wrapper::rustc_args::RustcArgs;
use crate::wrapper::{self, TargetCrate, diagnostics, left_to_rustc, store};
use crate::{Result, dep_info, pgo, platforms};
use brine_platform::Platform;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// What brine knows of the build that a crate belongs to.
pub struct Build {
    caller: Caller,
    folder: BuildFolder,
    rustc: PathBuf,
    toolchain: Toolchain,
    workspace: WorkspaceFacts,
}

impl Build {
    /// `inside` is a folder in which cargo keeps the crate or its dependencies.
    pub fn find(caller: Caller, unit: &RustcArgs, inside: &Path, rustc: &Path) -> Result<Self> {
        let folder = BuildFolder::around(inside, unit.target())?;
        let toolchain = Toolchain::of(rustc, &folder)?;
        let workspace = WorkspaceFacts::of(&caller, &folder)?;
        Ok(Self { caller, folder, rustc: rustc.into(), toolchain, workspace })
    }

    /// The error ends a sentence about code that is left to rustc.
    pub fn platform(&self, unit: &RustcArgs) -> Result<Platform, String> {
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

    /// Runs `rustc` as plain cargo would. The `reason` is that of [`Self::platform`].
    pub fn leave_to_rustc(
        &self,
        rustc: &mut Command,
        unit: &RustcArgs,
        reason: &str,
    ) -> Result<ExitStatus> {
        let cache = self.folder.cache(&self.caller.args.cwd)?;
        let status = store::run_plainly(rustc, unit, Some(&cache))?;
        // Cargo shows the words of a package from a registry only if it was asked for by name.
        if unit.is_local() || std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
            diagnostics::build_warning(&format!("rustc, not brine, generates the code {reason}"));
        }
        wrapper::depend_on(unit, status, &[], self.toolchain.variables())
    }

    pub fn compile(
        &self,
        args: &[OsString],
        unit: &RustcArgs,
        platform: Platform,
        user_wrapper: Option<PathBuf>,
    ) -> Result<ExitStatus> {
        let monitor = unit.makes_machine_code().then(start_monitor).transpose()?;
        let mut session =
            Session { user_wrapper, ..self.session(unit, platform, monitor.as_ref())? };
        let uses_profile =
            pgo::may_use(unit, platform) && unit.is_local() && !serves_the_build(unit);
        let profiled = self.workspace.root.as_ref().filter(|_| uses_profile);
        session.pgo = profiled.and_then(|root| pgo::Pgo::find(root));
        let mut args = args.to_vec();
        session.added_incremental = self.added_incremental(unit);
        if session.added_incremental.is_some() {
            let mut option = OsString::from("incremental=");
            option.push(self.folder.profile.join("incremental"));
            args.extend(["-C".into(), option]);
        }
        let unit = &RustcArgs::read(&args)?;
        let libraries = Libraries::of(&self.folder);
        libraries.note(unit, self.workspace.lists(unit))?;
        // Before the link, so that a profile which is replaced meanwhile does not count as used.
        let sentinels = profiled.zip(unit.output("", "profile"));
        let sentinels = sentinels
            .map(|(root, own)| pgo::sentinels::make(root, &self.folder.root, own))
            .transpose()?;
        let built = TargetCrate { args: &args, unit, platform, session: &session }.build()?;

        let reports = monitor.iter().flat_map(Monitor::take_reports);
        let inputs: Vec<_> =
            built.inputs.into_iter().chain(reports.flat_map(|r| r.suspects)).collect();
        if unit.makes_machine_code() {
            libraries.check(&self.workspace.rustc_codegen)?;
        }
        if !built.status.success() {
            return Ok(built.status);
        }

        let (mut files, mut variables) = (Vec::new(), self.toolchain.variables().to_vec());
        // A build script or a proc macro that was linked again would rebuild all that depends on it.
        let is_program = unit.makes_machine_code() && unit.is_local() && !serves_the_build(unit);
        if is_program || self.workspace.lists(unit) {
            files.extend(self.workspace.manifest());
        }
        if is_program {
            // Where another wrapper stands before brine, cargo watches that one's file instead.
            files.push(own_executable()?.into());
            self.workspace.warnings.iter().for_each(|text| diagnostics::build_warning(text));
            self.warn_of_bypassed(&inputs);
        }
        if let Some(sentinels) = sentinels {
            files.extend(sentinels);
            variables.push(pgo::OFF_VAR);
        }
        if self.has_unwrapped_doctests(unit) {
            diagnostics::build_warning(
                "cargo does not wrap rustdoc, so LLVM and rustc's own linker will build the doctests\n\
                 help: set `RUSTDOC=cargo-brine` too, or run `cargo brine enable`",
            );
            variables.extend(["RUSTDOC", MARKER_VAR]);
        }
        wrapper::depend_on(unit, built.status, &files, &variables)
    }

    /// `cargo fix` calls no wrapper for the packages that it fixes. Where the profile lets a build
    /// script share a library with the program, cargo later finds that library fresh.
    fn warn_of_bypassed(&self, inputs: &[PathBuf]) {
        let built_here = inputs.iter().filter(|path| path.starts_with(&self.folder.root));
        for rlib in built_here.filter(|path| left_to_rustc::has_bypassed_brine(path)) {
            diagnostics::build_warning(&format!(
                "rustc, not brine, generated the code of `{}`, as it does under `cargo fix`\n\
                 help: edit that crate, or run `cargo clean`",
                rlib.display()
            ));
        }
    }

    /// Whether these are the unit tests of a library, which cargo builds before it runs the doctests,
    /// and those will not reach brine.
    fn has_unwrapped_doctests(&self, unit: &RustcArgs) -> bool {
        let is_set = |name| std::env::var_os(name).is_some();
        let is_library = !is_set("CARGO_BIN_NAME") && !is_set("CARGO_TARGET_TMPDIR");
        let rustdoc = || enabled::chosen(RUSTDOC_KEY, &self.caller.sources);
        let sources =
            || unit.output("", "d").map(|path| dep_info::sources(&path)).unwrap_or_default();
        let has_example =
            |file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("```"));
        unit.is_test
            && is_library
            && !rustdoc().is_some_and(|program| enabled::is_brine(&program))
            && sources().into_iter().any(has_example)
    }

    /// The `monitor` takes the reports of the link, if there is one.
    pub fn session(
        &self,
        unit: &RustcArgs,
        platform: Platform,
        monitor: Option<&Monitor>,
    ) -> Result<Session> {
        let cache = self.folder.cache(&self.caller.args.cwd)?;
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
            pgo: None,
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
pub fn start_monitor() -> Result<Monitor> {
    Monitor::start(Display::for_warnings())
}

fn serves_the_build(unit: &RustcArgs) -> bool {
    unit.makes("proc-macro")
        || unit.crate_name().is_some_and(|name| name.starts_with("build_script_"))
}
