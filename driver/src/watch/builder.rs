//! Who does a round's work: cargo with brine, or plain cargo for a command that generates no code.

use crate::Result;
use crate::args::Args;
use crate::cargo::{Cargo, Workspace, check};
use crate::paths::normal;
use crate::programs::cargo_program;
use std::path::PathBuf;
use std::process::Command;

pub enum Builder {
    Brine(Box<Cargo>),
    Plain { workspace: Box<Workspace>, target: PathBuf },
}

impl Builder {
    pub fn prepare(args: &Args) -> Result<Self> {
        if !args.subcommand.is_cargos_own() {
            return Ok(Self::Brine(Cargo::prepare(args)?.into()));
        }
        let workspace = Box::new(Workspace::find(args)?);
        let target = args.options.target_dir.clone().unwrap_or(workspace.cargo_folders().0.into());
        Ok(Self::Plain { workspace, target })
    }

    pub fn as_brine(&self) -> Option<&Cargo> {
        match self {
            Self::Brine(cargo) => Some(cargo),
            Self::Plain { .. } => None,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        match self {
            Self::Brine(cargo) => &cargo.workspace,
            Self::Plain { workspace, .. } => workspace,
        }
    }

    /// The target folder, and then the build folder if there is one.
    pub fn output_folders(&self) -> Vec<PathBuf> {
        let (target, build) = match self {
            Self::Brine(cargo) => (&cargo.folders.target, Some(&*cargo.folders.build)),
            Self::Plain { workspace, target } => (target, workspace.cargo_folders().1),
        };
        [&**target].into_iter().chain(build).map(normal).collect()
    }

    /// A file in the target folder that no build under way would make again if it were deleted.
    pub fn sentinel(&self) -> PathBuf {
        match self {
            Self::Brine(cargo) => cargo.wrapper(),
            Self::Plain { target, .. } => target.join("CACHEDIR.TAG"),
        }
    }

    pub fn command(&self, args: &Args) -> Result<Command> {
        match self {
            Self::Brine(cargo) => cargo.command(args),
            Self::Plain { workspace, target } => {
                let mut cargo = Command::new(cargo_program());
                check::use_store(&mut cargo, args, workspace)?;
                cargo.current_dir(&args.cwd).arg(args.cargo_command()).args(&args.cargo);
                cargo.arg("--target-dir").arg(target).args(&args.trailing);
                Ok(cargo)
            }
        }
    }
}
