//! `cargo brine enable` and `disable`: make plain cargo use brine, and stop it.

mod edit;

use crate::args::Args;
use crate::cargo::{Workspace, print_status};
use crate::config::enabled::{self, Decision, PROGRAM, Status, WRAPPER_KEY};
use crate::config::{Sources, cargo_home, file_in};
use crate::programs::own_executable;
use crate::{Error, Result};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

pub fn enable(args: &Args) -> Result<()> {
    let file = file(args)?;
    let program = program()?;
    let is_changed = rewrite(&file, |text| edit::enable(text, program))?;
    let again = if is_changed { "" } else { " already" };
    print_status("Enabled", &format!("brine{again} in {}", file.display()), args);

    let sources = Sources::read_what_is_whole(args);
    if let Some(wrapper) = enabled::behind_brine(WRAPPER_KEY, &sources) {
        eprintln!("note: brine calls `{}`, as cargo did", wrapper.display());
    }
    if !args.options.global && program == PROGRAM {
        eprintln!("note: if you commit that file, everyone who builds the project needs brine");
    } else if !args.options.global {
        eprintln!(
            "warning: this `{PROGRAM}` is not the one on `PATH`, so the file holds its whole path \
             and suits no other machine"
        );
    }
    if let Status::Hindered(reason) = Status::of(&sources) {
        eprintln!("warning: {reason}");
    }
    Ok(())
}

pub fn disable(args: &Args) -> Result<()> {
    let file = file(args)?;
    match rewrite(&file, edit::disable)? {
        true => print_status("Disabled", &format!("brine in {}", file.display()), args),
        false => eprintln!("note: `{}` does not enable brine", file.display()),
    }
    let wrappers = Decision::all(WRAPPER_KEY, &Sources::read_what_is_whole(args));
    if let Some(Decision { source, .. }) = wrappers.first().filter(|it| it.is_for_brine()) {
        let other = if args.options.global { "" } else { " --global" };
        eprintln!(
            "warning: {source} still enables brine here\n\
             help: take it out there, as `cargo brine disable{other}` may do"
        );
    }
    Ok(())
}

/// The file of the user's configuration or of the workspace's. It need not exist.
fn file(args: &Args) -> Result<PathBuf> {
    if let Some(word) = args.operands.iter().chain(&args.trailing).next() {
        let problem = format!("`{}` does not take `{}`", args.subcommand.name(), word.display());
        return Err(Error::new(problem).help(args.subcommand.see_help()));
    }
    if args.options.global {
        let home = cargo_home(&args.cwd).ok_or_else(|| {
            Error::new("cannot find cargo's home folder").help("name it in `CARGO_HOME`")
        })?;
        return Ok(file_in(&home));
    }
    let workspace = Workspace::find(args).map_err(|error| {
        error.help("run this inside a project, or give `--global` for all of your projects")
    })?;
    Ok(file_in(&workspace.root().join(".cargo")))
}

/// The bare name suits every machine, but only serves if cargo will find this executable by it.
fn program() -> Result<&'static str> {
    if enabled::is_own_executable(PROGRAM.as_ref()) {
        return Ok(PROGRAM);
    }
    let path = own_executable()?;
    path.to_str().ok_or_else(|| {
        Error::io("name", path, "the path is not UTF-8").help("put its folder on `PATH`")
    })
}

/// Says whether the file changed. One that is left empty is removed, and so is its folder then.
fn rewrite(file: &Path, change: impl FnOnce(&str) -> Result<String, String>) -> Result<bool> {
    let old = match std::fs::read_to_string(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        read => read.map_err(|cause| Error::io("read", file, cause))?,
    };
    let new = change(&old).map_err(|cause| {
        Error::io("edit", file, cause.trim_end()).help("mend the file; nothing was changed")
    })?;
    if new == old {
        return Ok(false);
    }
    // An empty `config` is not the same as none: it hides `config.toml`.
    if new.is_empty() && file.extension().is_some() && !file.is_symlink() {
        std::fs::remove_file(file).map_err(|cause| Error::io("remove", file, cause))?;
        _ = file.parent().map(std::fs::remove_dir);
    } else {
        write(file, &new).map_err(|cause| Error::io("write", file, cause))?;
    }
    Ok(true)
}

/// A full disk must not cost the old text, so a whole new file takes the place of the old one.
fn write(file: &Path, text: &str) -> std::io::Result<()> {
    let Ok(real) = file.canonicalize() else {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        return std::fs::write(file, text);
    };
    let permissions = real.metadata()?.permissions();
    if permissions.readonly() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    let mut new = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(permissions)?;
    new.persist(&real)?;
    Ok(())
}
