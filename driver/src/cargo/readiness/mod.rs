//! What a target needs of this machine. It is all looked for before anything is built.

mod runner;

pub use runner::Runner;

use crate::c_library::{CLibraryPaths, Search};
use crate::config::{TargetConfig, UserConfig};
use crate::programs::answer;
use crate::wrapper::options;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result, platforms};
use brine_platform::Platform;
use std::path::Path;

/// One target, as this machine and the user's configuration serve it.
pub struct Needs<'a> {
    config: &'a UserConfig,
    target: &'a TargetConfig,
    platform: Platform,
    /// Where rustc runs, and so what the paths in rustflags are relative to.
    workspace: &'a Path,
}

impl<'a> Needs<'a> {
    /// Refuses a target that brine does not support.
    pub fn of(
        target: &'a TargetConfig,
        config: &'a UserConfig,
        workspace: &'a Path,
    ) -> Result<Self> {
        let platform = platforms::find(&target.argument, &config.rustc)?;
        Ok(Self { config, target, platform, workspace })
    }

    /// Fails if a build would. Programs are to be started only if `runs`.
    pub fn check(&self, runs: bool) -> Result<(CLibraryPaths, Option<Runner>)> {
        self.check_flags()?;
        // The host's comes with rustc, and asking would slow every build.
        if self.target.argument != self.config.host {
            self.check_standard_library()?;
        }
        let c_library = self.c_library()?;
        let runner = runs.then(|| self.runner(&c_library)).transpose()?;
        Ok((c_library, runner))
    }

    pub fn check_flags(&self) -> Result<()> {
        options::check(&RustcArgs::parse(&self.target.rustflags), self.platform)
    }

    pub fn check_standard_library(&self) -> Result<()> {
        let TargetConfig { argument: triple, rustflags, .. } = self.target;
        // No library is published for a custom target, and a `no_core` crate needs none.
        if platforms::is_custom(triple) {
            return Ok(());
        }
        let mut rustc = platforms::query(triple, &self.config.rustc);
        rustc.arg("--print=target-libdir").args(rustflags);
        // Whatever keeps rustc from answering, cargo will report.
        let Some(folder) = answer(rustc.current_dir(self.workspace)) else { return Ok(()) };
        let mut files = self.workspace.join(folder).read_dir().into_iter().flatten().flatten();
        let has_core = files.any(|file| file.file_name().to_string_lossy().starts_with("libcore-"));
        if has_core || self.config.builds_std {
            return Ok(());
        }
        Err(Error::new(format!("Rust's standard library for `{triple}` is not installed"))
            .help(format!("run `rustup target add {triple}`")))
    }

    pub fn c_library(&self) -> Result<CLibraryPaths> {
        let sysroot = RustcArgs::parse(&self.target.rustflags).linker_sysroot();
        let sysroot = sysroot.map(|folder| self.workspace.join(folder));
        let (linker, sysroot) = (self.target.linker.as_deref(), sysroot.as_deref());
        Search { platform: self.platform, host: &self.config.host, linker, sysroot }.find()
    }
}
