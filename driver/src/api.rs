//! The library's public face: `cargo brine build` for a project's own xtask.

use crate::command::args::{Args, Subcommand};
use crate::command::{cargo_run, current_dir};
use crate::{Error, Result, entry};
use cargo_metadata::Message;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Write};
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
        build(Args::parse(Subcommand::Build, &self.args, current_dir()?.join(self.dir))?)
    }
}

pub(crate) fn build(mut args: Args) -> Result<Built> {
    let formats: Vec<_> = args.values("--message-format").map(OsStr::to_owned).collect();
    if formats.is_empty() {
        args.cargo.push("--message-format=json-render-diagnostics".into());
    } else if !formats.iter().all(|format| format.to_string_lossy().starts_with("json")) {
        return Err(Error::new("brine reads cargo's messages here, so they must be JSON")
            .help("leave `--message-format` out, or choose one of its `json` forms"));
    }

    let mut built = Built { executables: Vec::new() };
    let mut read = |output: &mut dyn Read| built.read_messages(output, !formats.is_empty());
    let status = cargo_run::build(&args, Some(&mut read))?;
    if !status.success() {
        return Err(Error::new(format!("the build failed ({status})")));
    }
    built.executables.sort();
    Ok(built)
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

    fn read_messages(&mut self, output: &mut dyn Read, echo: bool) {
        for mut line in BufReader::new(output).split(b'\n').map_while(|line| line.ok()) {
            let message = serde_json::from_slice(&line).ok();
            // A line that is no message was printed by a proc macro.
            if echo || message.is_none() {
                line.push(b'\n');
                _ = std::io::stdout().write_all(&line);
            }
            if let Some(Message::CompilerArtifact(artifact)) = message {
                self.executables.extend(artifact.executable.map(PathBuf::from));
            }
        }
    }
}
