//! Finds out how `cargo run` would start the program, so that watch mode can start it itself.
//!
//! Cargo takes a while to see that everything is fresh, and the old program can live through that.
//! So cargo runs quietly with brine as the target's runner, which only reports the words and the
//! environment that it was given.

use super::Control;
use super::build::{Ending, follow};
use crate::Result;
use crate::args::{Args, Subcommand};
use crate::cargo::Cargo;
use crate::programs::own_executable;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::process::Command;

/// The hidden command that cargo is given as a runner.
pub const REQUEST: &str = "__describe-launch";

#[derive(Serialize, Deserialize)]
pub struct Launch {
    /// The program and its arguments.
    words: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

/// The answer to [`REQUEST`].
pub fn describe(words: &[OsString]) -> String {
    let launch = Launch { words: words.into(), environment: std::env::vars_os().collect() };
    serde_json::to_string(&launch).expect("a launch is plain data") + "\n"
}

/// A target that has a runner already is left to cargo.
pub fn is_possible(args: &Args, cargo: &Cargo) -> bool {
    args.subcommand == Subcommand::Run && !cargo.uses_runner()
}

impl Launch {
    /// `None` if cargo fails, and has said why.
    pub(super) fn ask(args: &Args, cargo: &Cargo, control: &mut Control) -> Result<Option<Self>> {
        let runner = [&own_executable()?.to_string_lossy(), "brine", REQUEST];
        let settings = ["term.quiet=true", "term.verbose=false"];
        let mut asking = args.clone();
        asking.cargo.retain(|word| word != "--timings");
        asking.withhold("--message-format");
        asking.cargo.push("--message-format=json".into());
        asking.cargo.extend(cargo.runner_options(&runner));
        asking.cargo.extend(settings.map(|setting| format!("--config={setting}").into()));

        let (mut launch, mut said) = (None, Vec::new());
        let ending = follow(cargo.command(&asking)?, true, control, |line| {
            match serde_json::from_slice(&line) {
                Ok(described) => launch = Some(described),
                Err(_) if line.starts_with(b"{") => {}
                Err(_) => said.extend(line),
            }
        })?;
        if launch.is_none() && ending != Ending::Interrupted {
            super::print(&said);
        }
        Ok(launch)
    }

    pub fn command(&self, args: &Args) -> Command {
        let mut program = Command::new(&self.words[0]);
        program.args(&self.words[1..]).current_dir(&args.cwd);
        program.env_clear().envs(self.environment.iter().cloned());
        program
    }
}

impl std::fmt::Display for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "`{}`", self.words.join(" ".as_ref()).display())
    }
}
