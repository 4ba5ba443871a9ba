//! The parts of the user's cargo configuration that brine stands in for or must obey.

pub mod aliases;
pub mod enabled;
mod sources;
mod target;

pub use sources::{Sources, cargo_home, file_in, find};
pub use target::TargetConfig;

use crate::args::Args;
use crate::memo::{Memo, version_of};
use crate::programs::{answer, cargo_program, locate};
use crate::role::Role;
use crate::session::Session;
use crate::{Error, Result};
use brine_platform::{UNIVERSAL, UNIVERSAL_PARTS};
use sources::locate_target;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct UserConfig {
    pub sources: Sources,
    pub wrapper: Option<PathBuf>,
    pub rustdoc: Option<PathBuf>,
    pub rustc: PathBuf,
    pub host: String,
    pub targets: Vec<TargetConfig>,
    /// Whether the user named no target, so that plain cargo would build for the host alone.
    pub target_is_implied: bool,
    /// Whether the user named the universal target, of which `targets` has the parts.
    pub is_universal: bool,
    /// The rustflags that plain cargo would give to build scripts and proc macros.
    pub host_flags: Vec<String>,
    /// The rustdocflags that it would give to a proc macro's doctests.
    pub host_doc_flags: Vec<String>,
    /// Whether cargo builds the standard library from source.
    pub builds_std: bool,
    pub quiet: bool,
    pub allows_bars: bool,
}

impl UserConfig {
    pub fn load(args: &Args, memo: Option<&Memo>) -> Result<Self> {
        let sources = Sources::read(args)?;
        let (outer_wrapper, outer_rustdoc) =
            Session::inherited()?.map(|s| (s.user_wrapper, s.user_rustdoc)).unwrap_or_default();
        let tool = |name, outer| tool(name, outer, &sources);
        let chosen = tool("rustc", None);
        // Once cargo has started brine, the toolchain is settled, and with it the host.
        let is_settled = chosen.is_none() && cargo_program().is_absolute();
        let rustc = chosen.unwrap_or("rustc".into());
        let host = match memo.filter(|_| is_settled) {
            Some(memo) => {
                let programs = [&cargo_program(), &rustc].map(|it| Some(version_of(&locate(it)?)));
                let state = (programs, std::env::var_os("RUSTUP_TOOLCHAIN"));
                memo.remember("host", state, || host(&rustc, &args.cwd))?
            }
            None => host(&rustc, &args.cwd)?,
        };

        let named = args.options.targets.iter().map(|name| locate_target(&args.cwd, name));
        let mut named: Vec<_> = named.collect();
        if named.is_empty() {
            named = sources.targets();
        }
        let target_is_implied = named.is_empty();
        let is_universal = named.iter().any(|name| name == UNIVERSAL);
        if is_universal {
            let parts = UNIVERSAL_PARTS.map(|part| part.name.to_owned());
            named.retain(|name| name != UNIVERSAL && !parts.contains(name));
            named.extend(parts);
        }
        named.extend(target_is_implied.then(|| host.clone()));
        let triples = named.iter().map(|name| if name == "host-tuple" { &host } else { name });
        let targets = triples.map(|name| TargetConfig::load(name, &sources, &rustc, args));
        let targets: Vec<_> = targets.collect();

        let shares_flags = target_is_implied && target_applies_to_host(&sources, args);
        let is_quiet = sources.switch(&["term", "quiet"]) == Some(true);
        Ok(Self {
            wrapper: tool("rustc-wrapper", outer_wrapper),
            rustdoc: tool("rustdoc", outer_rustdoc),
            rustc,
            host,
            host_flags: if shares_flags { targets[0].rustflags.clone() } else { Vec::new() },
            host_doc_flags: if shares_flags { targets[0].rustdocflags.clone() } else { Vec::new() },
            targets,
            target_is_implied,
            is_universal,
            builds_std: asks_for_unstable("build-std", &sources, args),
            quiet: args.options.quiet || (is_quiet && !args.options.verbose),
            allows_bars: sources.text(&["term", "progress", "when"]).as_deref() != Some("never"),
            sources,
        })
    }
}

/// The program that cargo would choose if it knew nothing of brine. Under an outer brine the
/// variable names one of its roles, and the user's choice is the `outer` one.
fn tool(name: &str, outer: Option<PathBuf>, sources: &Sources) -> Option<PathBuf> {
    match enabled::chosen(name, sources)? {
        path if Role::of_program(&path).is_some() => outer,
        path if enabled::is_brine(&path) => enabled::behind_brine(name, sources),
        path => Some(path).filter(|path| !path.as_os_str().is_empty()),
    }
}

/// Cargo is asked only if rustc cannot say, since it takes long to name the distribution.
fn host(rustc: &Path, cwd: &Path) -> Result<String> {
    let ask_cargo = || {
        let version = answer(Command::new(cargo_program()).arg("-vV").current_dir(cwd))?;
        version.lines().find_map(|line| line.strip_prefix("host: ")).map(str::to_owned)
    };
    let host = answer(Command::new(rustc).args(["--print", "host-tuple"]).current_dir(cwd));
    host.or_else(ask_cargo).ok_or_else(|| Error::io("run", rustc, "it names no host"))
}

/// Only a nightly cargo can be told to keep the host's rustflags from build scripts.
fn target_applies_to_host(sources: &Sources, args: &Args) -> bool {
    const KEY: &str = "target-applies-to-host";
    let is_nightly = || {
        let version = answer(Command::new(cargo_program()).arg("-V").current_dir(&args.cwd));
        std::env::var("RUSTC_BOOTSTRAP").is_ok_and(|value| value == "1")
            || version.is_some_and(|version| version.contains("-nightly"))
    };
    !(asks_for_unstable(KEY, sources, args) && is_nightly())
        || sources.switch(&[KEY]).unwrap_or(!asks_for_unstable("host-config", sources, args))
}

fn asks_for_unstable(feature: &str, sources: &Sources, args: &Args) -> bool {
    let key = ["unstable", feature];
    let names_it = |flag: &str| flag.split('=').next() == Some(feature);
    args.options.unstable.iter().any(|flag| names_it(&flag.replace('_', "-")))
        || sources.switch(&key).unwrap_or(sources.has(&key))
}
