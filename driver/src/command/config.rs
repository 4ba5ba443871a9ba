//! The parts of the user's cargo configuration that brine stands in for or must obey.

use super::args::Args;
use crate::role::Role;
use crate::session::Session;
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result};
use cargo_config2::When;
use serde::Deserialize;
use std::path::{Path, PathBuf};

const SUPPORTED_TARGETS: &[&str] = &["x86_64-unknown-linux-gnu"];

pub struct UserConfig {
    pub wrapper: Option<PathBuf>,
    pub rustdoc: Option<PathBuf>,
    pub targets: Vec<String>,
    /// Whether the user named no target, so that plain cargo would build for the host alone.
    pub target_is_implied: bool,
    /// The rustflags that plain cargo would give to build scripts and proc macros.
    pub host_flags: Vec<String>,
    pub quiet: bool,
    pub allows_bars: bool,
}

/// What `--config` can say about the same things; `cargo_config2` reads only files and variables.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Override {
    build: BuildOverride,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct BuildOverride {
    rustc_wrapper: Option<PathBuf>,
    rustdoc: Option<PathBuf>,
    target: Option<Targets>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Targets {
    One(String),
    Many(Vec<String>),
}

impl UserConfig {
    /// Also refuses targets and flags that brine cannot serve, before anything is built.
    pub fn load(args: &Args) -> Result<Self> {
        let config = cargo_config2::Config::load_with_cwd(&args.cwd).map_err(unreadable)?;
        let overrides = read_overrides(args)?;

        let mut named: Vec<_> =
            args.values("--target").map(|name| name.to_string_lossy().into_owned()).collect();
        named = match overrides.target {
            Some(Targets::One(target)) if named.is_empty() => vec![target],
            Some(Targets::Many(targets)) if named.is_empty() => targets,
            _ => config.build_target_for_cli(named).map_err(unreadable)?,
        };
        let target_is_implied = named.is_empty();
        let mut targets = if target_is_implied { vec!["host-tuple".to_owned()] } else { named };
        let mut host_flags = Vec::new();
        for target in &mut targets {
            if target == "host-tuple" {
                *target = config.host_triple().map_err(unreadable)?.to_owned();
            }
            check_target(target)?;
            let flags = config.rustflags(&*target).map_err(unreadable)?.unwrap_or_default().flags;
            RustcArgs::parse(&flags).refuse_llvm_options()?;
            if target_is_implied {
                host_flags = flags;
            }
        }

        let (outer_wrapper, outer_rustdoc) =
            Session::inherited()?.map(|s| (s.user_wrapper, s.user_rustdoc)).unwrap_or_default();
        let build = &config.build;
        let is_verbose = args.has(&["-v", "--verbose"]);
        Ok(Self {
            wrapper: tool(
                "RUSTC_WRAPPER",
                overrides.rustc_wrapper,
                &build.rustc_wrapper,
                outer_wrapper,
            ),
            rustdoc: tool("RUSTDOC", overrides.rustdoc, &build.rustdoc, outer_rustdoc),
            targets,
            target_is_implied,
            host_flags,
            quiet: args.has(&["-q", "--quiet"]) || (config.term.quiet == Some(true) && !is_verbose),
            allows_bars: config.term.progress.when != Some(When::Never),
        })
    }
}

/// Chooses a program as cargo does: its own variable beats `--config`, which beats the rest. Under
/// an outer brine that variable names brine itself, and the user's choice is the `outer` one.
fn tool(
    variable: &str,
    overridden: Option<PathBuf>,
    configured: &Option<PathBuf>,
    outer: Option<PathBuf>,
) -> Option<PathBuf> {
    let chosen = overridden.filter(|_| std::env::var_os(variable).is_none());
    match chosen.or_else(|| configured.clone())? {
        path if Role::of_program(&path).is_some() => outer,
        path => Some(path).filter(|path| !path.as_os_str().is_empty()),
    }
}

fn read_overrides(args: &Args) -> Result<BuildOverride> {
    let mut merged = BuildOverride::default();
    for value in args.values("--config") {
        let file = args.cwd.join(value);
        // Paths in a file are relative to the folder above the file's own.
        let (text, base) = match std::fs::read_to_string(&file) {
            Ok(text) => (text, file.ancestors().nth(2).unwrap_or(&args.cwd)),
            Err(_) => (value.to_string_lossy().into_owned(), &*args.cwd),
        };
        let Override { build } = toml::from_str(&text).map_err(unreadable)?;
        let locate = |program: PathBuf| locate_program(base, program);
        merged.rustc_wrapper = build.rustc_wrapper.map(locate).or(merged.rustc_wrapper);
        merged.rustdoc = build.rustdoc.map(locate).or(merged.rustdoc);
        merged.target = build.target.or(merged.target);
    }
    Ok(merged)
}

/// A bare name is left for the search of `PATH`.
fn locate_program(base: &Path, program: PathBuf) -> PathBuf {
    if program.components().count() > 1 { base.join(program) } else { program }
}

fn check_target(target: &str) -> Result<()> {
    if SUPPORTED_TARGETS.contains(&target) {
        return Ok(());
    }
    Err(Error::new(format!("brine does not support the target `{target}`")).help(format!(
        "it supports {}; build other targets with plain cargo",
        SUPPORTED_TARGETS.join(", ")
    )))
}

fn unreadable(cause: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |e| e.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    Error::new(format!("cannot read cargo's configuration: {}", causes.join(": ")))
}
