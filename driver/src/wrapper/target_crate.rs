//! Builds one crate of the target: runs rustc, and finishes what rustc leaves undone.

use super::left_to_rustc::{self, Reason};
use super::rustc_args::{RustcArgs, compiler_of};
use super::{ask_for_bitcode, compiler, depend_on, diagnostics, hand_over, options, store};
use crate::early_linker::{self, EarlyLinker};
use crate::role::STATIC_LIBRARY;
use crate::session::{RUSTC_VAR, Session};
use crate::{Error, Result, crate_record, link_inputs};
use brine_compiler::DebugInfo;
use brine_platform::{ImageFormat, Platform};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

pub struct TargetCrate<'a> {
    pub args: &'a [OsString],
    pub unit: &'a RustcArgs,
    pub platform: Platform,
    pub session: &'a Session,
}

pub struct Built {
    pub status: ExitStatus,
    /// The files that the link read, if there was one and it succeeded.
    pub inputs: Vec<PathBuf>,
}

/// How a run of rustc ended, or else why it must be repeated for machine code.
type Attempt = std::result::Result<ExitStatus, Reason>;

impl TargetCrate<'_> {
    pub fn build(&self) -> Result<Built> {
        let mut reason = Reason::beforehand(self.unit, self.session);
        let (rustc, status) = loop {
            let mut rustc = self.command(reason)?;
            let _linker = self.start_linker(&mut rustc);
            match self.attempt(&mut rustc, reason.is_none())? {
                Ok(status) => break (rustc, status),
                Err(found) => reason = Some(found),
            }
        };
        if status.success() && self.unit.makes("staticlib") {
            self.finish_static_library(&rustc)?;
        }
        let inputs = link_inputs::take(&self.output("", link_inputs::EXTENSION));
        if status.success() {
            left_to_rustc::announce(self.unit, reason)?;
            self.warn_of_split_debuginfo();
            depend_on(self.unit, status, &self.account_for(&inputs), &[])?;
        }
        Ok(Built { status, inputs })
    }

    fn start_linker(&self, rustc: &mut Command) -> Option<EarlyLinker> {
        let is_edited = self.unit.is_local() && self.unit.calls_linker();
        let note = is_edited.then(|| self.output("", early_linker::EXTENSION))?;
        EarlyLinker::start(rustc, &note, self.session)
    }

    fn output(&self, prefix: &str, extension: &str) -> PathBuf {
        self.unit.output(prefix, extension).expect("cargo names the crate and its folder")
    }

    fn command(&self, reason: Option<Reason>) -> Result<Command> {
        let user_wrapper = self.session.user_wrapper.as_deref();
        let mut rustc;
        if reason.is_some() {
            let args = left_to_rustc::arguments(self.args, self.unit, self.session)?;
            rustc = compiler(&args, self.unit, user_wrapper);
        } else {
            options::check(self.unit, self.platform)?;
            rustc = compiler(self.args, self.unit, user_wrapper);
            ask_for_bitcode(&mut rustc, self.unit);
        }
        let name = self.unit.crate_name().unwrap_or_default();
        let mut record = hand_over(&mut rustc, self.unit, name, self.platform, self.session)?;
        let needs_lines =
            self.session.settings.compiler.needs_lines() && self.session.is_in_workspace();
        if needs_lines && reason.is_none() && record.debuginfo == DebugInfo::None {
            record.debuginfo = DebugInfo::LineTables;
            crate_record::pass_to(&record, rustc.arg("-Cdebuginfo=line-tables-only"));
        }
        // By the record, rustdoc's wrapper also knows a library that is no rlib for brine's.
        if self.unit.rlib().is_some() || self.unit.makes("proc-macro") || self.unit.makes("dylib") {
            crate_record::write_beside(&record, &self.output("lib", "rlib"))?;
        }
        rustc.env(RUSTC_VAR, compiler_of(self.args));
        link_inputs::request(&mut rustc, &self.output("", link_inputs::EXTENSION));
        Ok(rustc)
    }

    /// Cargo starts dependents as soon as rustc announces a crate's metadata. So the words of a
    /// run that may have to be repeated are held back until it ends.
    fn attempt(&self, rustc: &mut Command, is_for_bitcode: bool) -> Result<Attempt> {
        let (mut suspected, mut held) = (None, Vec::new());
        let cache = self.session.settings.cache.as_ref();
        let status = store::run(rustc, self.unit, cache, &mut |line| {
            if is_for_bitcode && diagnostics::announces(&line, "dep-info") {
                suspected = Reason::suspected(self.unit, self.platform);
            }
            match suspected {
                Some(_) => held.push(line),
                None => diagnostics::relay(&line),
            }
        })?;
        if let Some(reason) =
            suspected.filter(|r| r.is_confirmed(self.unit, status.success(), &held))
        {
            return Ok(Err(reason));
        }
        held.iter().for_each(|line| diagnostics::relay(line));
        Ok(Ok(status))
    }

    fn warn_of_split_debuginfo(&self) {
        let is_asked_for = self.unit.codegen("split-debuginfo").is_some_and(|it| it != "off")
            && self.unit.debuginfo() > DebugInfo::None;
        let is_split_anyway = match self.platform.image_format() {
            ImageFormat::Elf => false,
            ImageFormat::MachO => true,
        };
        if is_asked_for && self.unit.makes_machine_code() && !is_split_anyway {
            diagnostics::warning(
                "`split-debuginfo` has no effect: brine leaves the debug information in the \
                 program, from which `objcopy --only-keep-debug` can copy it",
            );
        }
    }

    /// rustc makes the archive without calling a linker, so it still holds bitcode.
    fn finish_static_library(&self, rustc: &Command) -> Result<()> {
        let archive = self.output("lib", "a");
        let mut linker = Command::new(&self.session.linker);
        linker.envs(rustc.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let output =
            linker.arg(STATIC_LIBRARY).arg(&archive).args(self.unit.crate_folders()).output();
        let output = output.map_err(|cause| Error::io("run", &self.session.linker, cause))?;
        if output.status.success() {
            return Ok(());
        }
        _ = std::fs::remove_file(&archive);
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(match stderr.trim_end().strip_prefix("error: ") {
            Some(message) => Error::new(message),
            None => Error::io("finish", &archive, format!("{}\n{stderr}", output.status)),
        })
    }

    /// Tells the user which of the linked crates were left to rustc, and returns the inputs that cargo
    /// does not know of. Left to itself, it would miss an edit of a linker script.
    fn account_for(&self, inputs: &[PathBuf]) -> Vec<PathBuf> {
        let is_rlib =
            |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "rlib");
        let (rlibs, mut others): (Vec<_>, Vec<_>) = inputs.iter().partition(is_rlib);
        rlibs.iter().for_each(|rlib| left_to_rustc::announce_linked(rlib));
        // rustc's temporary files are gone by now.
        others.retain(|path| !path.starts_with(&self.session.build_dir) && path.exists());
        others.into_iter().cloned().collect()
    }
}
