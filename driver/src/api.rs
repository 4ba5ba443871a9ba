//! The library's public face: `cargo brine build` for a project's own xtask.

use crate::args::{Args, Subcommand};
use crate::paths::current_dir;
use crate::{Error, Result, cargo, entry};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Makes this program able to build with brine. Call it first in `main`.
///
/// During a build, cargo starts this same executable as its rustc wrapper and linker. In those
/// processes `init` does that work and exits, so whatever comes before it runs in each of them.
pub fn init() -> Brine {
    entry::serve_if_called();
    Brine(())
}

/// Proof that [`init`] has been called.
#[derive(Clone, Copy, Debug)]
pub struct Brine(());

impl Brine {
    /// Prepares a `cargo brine build` in the current directory.
    pub fn build(self) -> Build {
        Build { args: Vec::new(), dir: PathBuf::new() }
    }
}

/// A build that has yet to run.
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `run` is called"]
pub struct Build {
    args: Vec<OsString>,
    dir: PathBuf,
}

impl Build {
    /// Adds any argument that `cargo brine build` takes.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Builds as if from `dir`, where cargo then looks for the manifest and its configuration.
    pub fn current_dir(self, dir: impl AsRef<Path>) -> Self {
        Self { dir: dir.as_ref().to_owned(), ..self }
    }

    /// Builds, with progress and diagnostics on standard error.
    ///
    /// With `--message-format` set to a JSON format, cargo's messages go to standard output.
    ///
    /// # Errors
    ///
    /// If the build cannot start, fails or is interrupted.
    pub fn run(self) -> Result<Built> {
        let args = Args::parse(Subcommand::Build, &self.args, current_dir()?.join(self.dir))?;
        cargo::usage::check(Subcommand::Build, &args)
            .map_err(|misuse| Error::new(misuse.message))?;
        let executables = cargo::Cargo::prepare(&args)?.build_or_fail(&args)?.executables;
        Ok(Built { executables })
    }
}

/// What a successful build made, or found up to date.
#[derive(Clone, Debug)]
pub struct Built {
    executables: Vec<PathBuf>,
}

impl Built {
    /// The programs, in the order of their paths.
    pub fn executables(&self) -> &[PathBuf] {
        &self.executables
    }
}
