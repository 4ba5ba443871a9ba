//! Whether cargo's configuration makes plain cargo use brine, and which tools stand behind brine then.
//!
//! `cargo brine enable` names brine as two of the tools under `[build]`. If the same file named
//! another, that moves to `[brine]`, which cargo ignores. One that a weaker file names stays where it
//! is, so a committed file never learns of a wrapper that is one user's alone.

use super::sources::{Layer, Sources, locate_program};
use crate::programs::{locate, own_executable};
use std::path::{Path, PathBuf};

pub const PROGRAM: &str = "cargo-brine";
pub const WRAPPER_KEY: &str = "rustc-wrapper";
pub const RUSTDOC_KEY: &str = "rustdoc";
/// The table that holds the tools that brine has displaced.
pub const DISPLACED: &str = "brine";
/// Set under `[env]`. Cargo keeps rustc's version by the outermost wrapper's file and by that table,
/// so this makes it ask again where a tool such as `cargo llvm-cov` puts its own wrapper before brine.
pub const MARKER_VAR: &str = "BRINE_STANDS_IN";

/// Whether this is brine's executable, or another release of it.
pub fn is_brine(program: &Path) -> bool {
    program.ends_with(PROGRAM) || is_own_executable(program)
}

pub fn is_own_executable(program: &Path) -> bool {
    let real = locate(program).and_then(|path| path.canonicalize().ok());
    real.is_some_and(|real| own_executable().is_ok_and(|own| own == real))
}

/// The tool that cargo chooses: its own variable beats the key under `build`. It may be empty.
pub fn chosen(key: &str, sources: &Sources) -> Option<PathBuf> {
    let variable = std::env::var(variable(key)).ok();
    let chosen = variable.map(|program| locate_program(sources.cwd(), &program));
    chosen.or_else(|| sources.program(&["build", key]))
}

/// The tool that the configuration would name, were it not for brine.
pub fn behind_brine(key: &str, sources: &Sources) -> Option<PathBuf> {
    let layers = sources.layers().iter().rev();
    let written = layers.flat_map(|layer| ["build", DISPLACED].map(|t| layer.program(&[t, key])));
    let mut named = [sources.program(&["build", key])].into_iter().chain(written).flatten();
    named.find(|program| !is_brine(program)).filter(|program| !program.as_os_str().is_empty())
}

/// Who decides one of the tools, as a message names it, and whether for brine.
pub struct Decision {
    pub source: String,
    pub program: PathBuf,
}

impl Decision {
    /// Each source that names the tool, the strongest first.
    pub fn all(key: &str, sources: &Sources) -> Vec<Self> {
        let variables = [variable(key), format!("CARGO_BUILD_{}", variable(key))];
        let from_variables = variables.into_iter().filter_map(|name| {
            let program = locate_program(sources.cwd(), &std::env::var(&name).ok()?);
            Some(Self { source: format!("the variable `{name}`"), program })
        });
        let from_layer = |layer: &Layer| {
            let source = layer.file.as_ref().map_or("--config".into(), |f| f.display().to_string());
            Some(Self { source: format!("`{source}`"), program: layer.program(&["build", key])? })
        };
        from_variables.chain(sources.layers().iter().rev().filter_map(from_layer)).collect()
    }

    pub fn is_for_brine(&self) -> bool {
        is_brine(&self.program)
    }
}

/// What plain cargo does here.
pub enum Status {
    Disabled,
    /// With the source that says so.
    Enabled(String),
    /// Brine is enabled, but something keeps it from all or part of the work. With what that is.
    Hindered(String),
}

impl Status {
    pub fn of(sources: &Sources) -> Self {
        let wrappers = Decision::all(WRAPPER_KEY, sources);
        let Some(enabling) = wrappers.iter().find(|it| it.is_for_brine()) else {
            return Self::Disabled;
        };
        let Decision { source, program } = enabling;
        let rustdoc = Decision::all(RUSTDOC_KEY, sources).into_iter().next();
        Self::Hindered(if !wrappers[0].is_for_brine() {
            format!(
                "{source} enables brine, but {} overrides that, so plain cargo does not use it\n\
                 help: remove that setting; brine calls a wrapper that a weaker file names",
                wrappers[0].source
            )
        } else if locate(program).is_none() {
            format!(
                "{source} names `{}`, which cannot be found, so plain cargo fails\n\
                 help: run `cargo brine enable` again, or `cargo brine disable`",
                program.display()
            )
        } else if !rustdoc.as_ref().is_some_and(Decision::is_for_brine) {
            let advice = match rustdoc {
                Some(other) => format!("{} names another rustdoc", other.source),
                None => format!("set `RUSTDOC={PROGRAM}` too, or run `cargo brine enable`"),
            };
            format!("{source} enables brine, but not for doctests\nhelp: {advice}")
        } else {
            return Self::Enabled(source.clone());
        })
    }
}

fn variable(key: &str) -> String {
    key.to_uppercase().replace('-', "_")
}
