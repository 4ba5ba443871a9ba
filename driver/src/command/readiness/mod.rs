//! What a target needs of this machine. It is all looked for before anything is built.

mod c_library;
mod runner;

pub use runner::Runner;

use super::config::{TargetConfig, UserConfig};
use crate::session::CLibrary;
use crate::wrapper::options;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result};
use std::path::Path;
use std::process::{Command, Stdio};

/// One target, as this machine and the user's configuration serve it.
pub struct Needs<'a> {
    pub config: &'a UserConfig,
    pub target: &'a TargetConfig,
    /// Where rustc runs, and so what the paths in rustflags are relative to.
    pub workspace: &'a Path,
}

impl Needs<'_> {
    /// Fails if a build would. Programs are to be started only if `runs`.
    pub fn check(&self, runs: bool) -> Result<(CLibrary, Option<Runner>)> {
        self.check_flags()?;
        // The host's comes with rustc, and asking would slow every build.
        if self.target.triple != self.config.host {
            self.check_standard_library()?;
        }
        let c_library = self.c_library()?;
        let runner = runs.then(|| self.runner(&c_library)).transpose()?;
        Ok((c_library, runner))
    }

    pub fn check_flags(&self) -> Result<()> {
        let target = ["--target".into(), self.target.triple.clone()];
        options::check(&RustcArgs::parse(&[&self.target.rustflags[..], &target].concat()))
    }

    pub fn check_standard_library(&self) -> Result<()> {
        let TargetConfig { triple, rustflags, .. } = self.target;
        let mut rustc = Command::new(&self.config.rustc);
        rustc.args(["--print=target-libdir", "--target", triple]).args(rustflags);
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

    fn cpu(&self) -> &str {
        cpu(&self.target.triple)
    }
}

fn cpu(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

/// What a program prints, unless it cannot be run or fails.
pub fn answer(question: &mut Command) -> Option<String> {
    let output = question.env("LC_ALL", "C").stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
