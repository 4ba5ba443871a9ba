//! `check` and `clippy` stay cargo's own, in its own folders, but take dependencies from the store.

use super::Workspace;
use super::folders::Folders;
use crate::Result;
use crate::args::Args;
use crate::cache::CacheSettings;
use crate::config::Sources;
use crate::config::enabled::{self, WRAPPER_KEY};
use crate::programs::own_executable;
use crate::role::Role;
use crate::session::CheckSession;
use std::process::Command;

/// Where brine is cargo's wrapper already, or the wrapper cannot be set up, this changes nothing.
pub fn use_store(cargo: &mut Command, args: &Args, workspace: &Workspace) -> Result<()> {
    let user_wrapper = enabled::chosen(WRAPPER_KEY, &Sources::read_what_is_whole(args));
    let user_wrapper = user_wrapper.filter(|program| !program.as_os_str().is_empty());
    if user_wrapper
        .as_ref()
        .is_some_and(|it| enabled::is_brine(it) || Role::of_program(it).is_some())
    {
        return Ok(());
    }
    let target = Folders::target(workspace, args);
    let cache = CacheSettings::find(&args.cwd, || Ok(target.clone()))?;
    // Cargo keeps rustc's version by the wrapper's path, and `cargo-brine` gives another answer.
    let folders = Folders { build: target.clone(), target, sets_build_dir: false };
    if cache.limit > 0
        && let Ok(tools) = folders.install_tools(own_executable()?, &[])
        && let Some((name, value)) = (CheckSession { cache, user_wrapper }).as_variable()
    {
        cargo.env("RUSTC_WRAPPER", tools.join(Role::Check.program_name())).env(name, value);
    }
    Ok(())
}
