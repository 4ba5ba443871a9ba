//! `cargo brine clean`: cargo's own `clean`, aimed at brine's folders.

use crate::args::Args;
use crate::cargo::folders::{Folders, has_own_tag};
use crate::cargo::{cargo_command, discover, supervise};
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub fn run(args: &Args) -> Result<ExitStatus> {
    let (workspace, config) = discover(args)?;
    let folders = Folders::of_workspace(&workspace, &config, args);
    let (plain_target, plain_build) = workspace.cargo_folders();
    let plain_target = args.options.target_dir.clone().unwrap_or(plain_target.into());
    let plain_build = plain_build.filter(|_| folders.sets_build_dir).unwrap_or(&plain_target);
    for folder in [&folders.target, &folders.build] {
        check_is_brines_alone(folder, [&plain_target, plain_build, workspace.root()])?;
    }
    let names_profile = args.options.release || args.options.profile.is_some();
    let names_packages = args.options.workspace || !args.options.packages.is_empty();
    // To clean a part, cargo would create the folders, and give them its own tag.
    if names_profile || names_packages {
        folders.create()?;
    }

    // Asked for a whole profile, cargo cleans only the host's folder, whatever the target.
    if names_profile && !names_packages {
        for target in config.targets.iter().map(|target| &target.name) {
            let (target, build) = (folders.target.join(target), folders.build.join(target));
            let inner = Folders { target, build, ..folders };
            let status = supervise(&mut cargo_command(args, &inner, &config, &[]), None)?;
            if !status.success() {
                return Ok(status);
            }
        }
    }
    supervise(cargo_command(args, &folders, &config, &[]).args(&args.trailing), None)
}

/// Cargo removes all that is in a folder, so its name alone is no proof enough. `others` are folders
/// that are not brine's.
fn check_is_brines_alone(folder: &Path, others: [&Path; 3]) -> Result<()> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) || !folder.exists() {
        return Ok(());
    }
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    let reason = match others.iter().find(|other| real(other).starts_with(real(folder))) {
        Some(other) => format!("it holds `{}`, which is not brine's", other.display()),
        None if folder.join(".cargo-lock").exists() || folder.join("incremental").exists() => {
            "plain cargo keeps the output of a profile called `brine` there".into()
        }
        None if !has_own_tag(folder) => "it holds files that brine did not make".into(),
        None => return Ok(()),
    };
    Err(Error::io("clean", folder, reason)
        .help("nothing was removed; give brine another `--target-dir` or `build.build-dir`"))
}
