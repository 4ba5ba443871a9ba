//! The parts of the user's cargo configuration that brine stands in for or must obey.

use super::args::Args;
use super::readiness::answer;
use crate::role::Role;
use crate::session::Session;
use crate::target::{SUPPORTED, UNIVERSAL, UNIVERSAL_PARTS};
use crate::{Error, Result};
use cargo_config2::{ResolveOptions, When};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct UserConfig {
    pub wrapper: Option<PathBuf>,
    pub rustdoc: Option<PathBuf>,
    pub rustc: PathBuf,
    pub host: String,
    pub targets: Vec<TargetConfig>,
    /// Whether the user named no target, so that plain cargo would build for the host alone.
    pub target_is_implied: bool,
    /// Whether the user named the universal target, of which `targets` has the parts.
    pub is_universal: bool,
    /// Whether cargo builds the standard library from source.
    pub builds_std: bool,
    pub quiet: bool,
    pub allows_bars: bool,
}

pub struct TargetConfig {
    pub triple: String,
    pub rustflags: Vec<String>,
    pub linker: Option<PathBuf>,
    pub has_runner: bool,
    /// The runner's program, unless `--config` may name another.
    pub runner_program: Option<PathBuf>,
}

/// What `--config` can say about the same things; `cargo_config2` reads only files and variables.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Override {
    build: BuildOverride,
    target: BTreeMap<String, TargetOverride>,
    unstable: Unstable,
}

#[derive(Default, Deserialize)]
struct TargetOverride {
    linker: Option<PathBuf>,
    runner: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Unstable {
    build_std: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct BuildOverride {
    rustc: Option<PathBuf>,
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
    pub fn load(args: &Args) -> Result<Self> {
        // Left to itself, the library would ask `cargo -vV`, which takes long to name the distribution.
        let mut options = ResolveOptions::default();
        if let Some(host) =
            answer(Command::new("rustc").args(["--print", "host-tuple"]).current_dir(&args.cwd))
        {
            options = options.host_triple(host);
        }
        let config =
            cargo_config2::Config::load_with_options(&args.cwd, options).map_err(unreadable)?;
        let Override { build: overrides, target: tables, unstable } = read_overrides(args)?;

        let mut named: Vec<_> =
            args.values("--target").map(|name| name.to_string_lossy().into_owned()).collect();
        named = match overrides.target {
            Some(Targets::One(target)) if named.is_empty() => vec![target],
            Some(Targets::Many(targets)) if named.is_empty() => targets,
            _ => config.build_target_for_cli(named).map_err(unreadable)?,
        };
        let target_is_implied = named.is_empty();
        let is_universal = named.iter().any(|name| name == UNIVERSAL);
        if is_universal {
            named.retain(|name| name != UNIVERSAL && !UNIVERSAL_PARTS.contains(&&**name));
            named.extend(UNIVERSAL_PARTS.map(String::from));
        }
        let host = config.host_triple().map_err(unreadable)?;
        named.extend(target_is_implied.then(|| host.to_owned()));
        let triples = named.iter().map(|name| if name == "host-tuple" { host } else { name });
        let targets = triples.map(|triple| TargetConfig::load(triple, &config, &tables));
        let targets = targets.collect::<Result<_>>()?;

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
            rustc: tool("RUSTC", overrides.rustc, &build.rustc, None).unwrap_or("rustc".into()),
            host: host.to_owned(),
            targets,
            target_is_implied,
            is_universal,
            builds_std: unstable.build_std.is_some() || asks_to_build_std(args),
            quiet: args.has(&["-q", "--quiet"]) || (config.term.quiet == Some(true) && !is_verbose),
            allows_bars: config.term.progress.when != Some(When::Never),
        })
    }

    /// The rustflags that plain cargo would give to build scripts and proc macros.
    pub fn host_flags(&self) -> &[String] {
        if self.target_is_implied { &self.targets[0].rustflags } else { &[] }
    }
}

impl TargetConfig {
    /// Refuses a target that brine does not support, of which rustc may know nothing either.
    fn load(
        triple: &str,
        config: &cargo_config2::Config,
        overrides: &BTreeMap<String, TargetOverride>,
    ) -> Result<Self> {
        if !SUPPORTED.contains(&triple) {
            let supported = SUPPORTED.join(", ");
            return Err(Error::new(format!("brine does not support the target `{triple}`"))
                .help(format!("it supports {supported}; build other targets with plain cargo")));
        }
        let configured = config.target(triple).map_err(unreadable)?;
        let may_apply = |name: &String| name == triple || name.starts_with("cfg(");
        let is_overridden =
            overrides.iter().any(|(name, table)| may_apply(name) && table.runner.is_some());
        Ok(Self {
            triple: triple.to_owned(),
            rustflags: configured.rustflags.unwrap_or_default().flags,
            linker: overrides.get(triple).and_then(|t| t.linker.clone()).or(configured.linker),
            has_runner: configured.runner.is_some() || is_overridden,
            runner_program: configured.runner.filter(|_| !is_overridden).map(|runner| runner.path),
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

fn read_overrides(args: &Args) -> Result<Override> {
    let mut merged = Override::default();
    for value in args.values("--config") {
        let file = args.cwd.join(value);
        // Paths in a file are relative to the folder above the file's own.
        let (text, base) = match std::fs::read_to_string(&file) {
            Ok(text) => (text, file.ancestors().nth(2).unwrap_or(&args.cwd)),
            Err(_) => (value.to_string_lossy().into_owned(), &*args.cwd),
        };
        let Override { build, target, unstable } = toml::from_str(&text).map_err(unreadable)?;
        let replace = |old: &mut Option<PathBuf>, new: Option<PathBuf>| {
            *old = new.map(|program| locate_program(base, program)).or(old.take());
        };
        replace(&mut merged.build.rustc, build.rustc);
        replace(&mut merged.build.rustc_wrapper, build.rustc_wrapper);
        replace(&mut merged.build.rustdoc, build.rustdoc);
        merged.build.target = build.target.or(merged.build.target);
        merged.unstable.build_std = unstable.build_std.or(merged.unstable.build_std);
        for (name, TargetOverride { linker, runner }) in target {
            let table = merged.target.entry(name).or_default();
            replace(&mut table.linker, linker);
            table.runner = runner.or(table.runner);
        }
    }
    Ok(merged)
}

fn asks_to_build_std(args: &Args) -> bool {
    let is_set_in = |file: PathBuf| {
        let config = toml::from_str(&std::fs::read_to_string(file).unwrap_or_default());
        config.is_ok_and(|config: Override| config.unstable.build_std.is_some())
    };
    args.values("-Z").any(|flag| flag.as_encoded_bytes().starts_with(b"build-std"))
        || std::env::var_os("CARGO_UNSTABLE_BUILD_STD").is_some()
        || cargo_config2::Walk::new(&args.cwd).any(is_set_in)
}

/// A bare name is left for the search of `PATH`.
fn locate_program(base: &Path, program: PathBuf) -> PathBuf {
    if program.components().count() > 1 { base.join(program) } else { program }
}

fn unreadable(cause: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |e| e.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    Error::new(format!("cannot read cargo's configuration: {}", causes.join(": ")))
}
