//! The settings that brine gives to Cargo's profiles, unless the user has decided them.

use crate::args::{Args, Subcommand};
use crate::config::{Sources, find};
use crate::session::AddedIncremental;
use std::path::Path;
use toml::{Table, Value};

const INCREMENTAL: &str = "incremental";

/// Each profile, a key in it, and its value.
const DEFAULTS: [(&str, &[&str], bool); 3] = [
    // Cargo leaves this off because LLVM optimises small units worse, but brine sees the whole
    // program anyway. It applies to workspace members and path dependencies only.
    ("release", &[INCREMENTAL], true),
    // Cargo builds build scripts and proc macros without debug information only while no target is
    // named, and brine always names one. With it they take a third longer.
    ("dev", &["build-override", "debug"], false),
    ("release", &["build-override", "debug"], false),
];

/// What the user has written about profiles, in the configuration and in the workspace's manifest.
pub struct Profiles<'a> {
    sources: &'a Sources,
    manifest: Table,
}

impl<'a> Profiles<'a> {
    pub fn read(sources: &'a Sources, workspace: &Path) -> Self {
        // Cargo has just read it without complaint.
        let text = std::fs::read_to_string(workspace.join("Cargo.toml")).unwrap_or_default();
        Self { sources, manifest: text.parse().unwrap_or_default() }
    }

    /// To go before the user's options. Cargo itself lets `CARGO_INCREMENTAL`, `build.incremental`
    /// and the settings of derived profiles and of single packages override these.
    pub fn cargo_options(&self) -> Vec<String> {
        let open = DEFAULTS.into_iter().filter(|(profile, key, _)| !self.decides(profile, key));
        open.map(|(profile, key, value)| format!("profile.{profile}.{}={value}", key.join(".")))
            .flat_map(|setting| ["--config".into(), setting])
            .collect()
    }

    /// The packages that a profile builds incrementally only because brine asks for it.
    pub fn added_incremental(&self, profile: &str, members: &[String]) -> Option<AddedIncremental> {
        let lineage = self.lineage(profile.into());
        let is_decided = std::env::var_os("CARGO_INCREMENTAL").is_some()
            || self.sources.has(&["build", INCREMENTAL])
            || lineage.iter().any(|profile| self.decides(profile, &[INCREMENTAL]));
        if is_decided || lineage.last().is_some_and(|root| root != "release") {
            return None;
        }
        let mut added = AddedIncremental::default();
        for profile in &lineage {
            let key = ["profile", profile, "package"];
            let in_manifest = find(&self.manifest, &key).and_then(Value::as_table);
            let in_manifest = in_manifest.into_iter().flat_map(Table::keys).map(String::as_str);
            for spec in in_manifest.chain(self.sources.names(&key)) {
                if !self.decides(profile, &["package", spec, INCREMENTAL]) {
                    continue;
                }
                match spec {
                    "*" => added.only = Some(members.to_vec()),
                    _ => added.except.extend(spec.split(['@', ':']).next().map(str::to_owned)),
                }
            }
        }
        Some(added)
    }

    fn decides(&self, profile: &str, key: &[&str]) -> bool {
        let key = [&["profile", profile], key].concat();
        self.sources.has(&key) || find(&self.manifest, &key).is_some()
    }

    /// The profile, and then each that it inherits from. Cargo reports a cycle.
    fn lineage(&self, profile: String) -> Vec<String> {
        let (mut lineage, mut next) = (Vec::new(), Some(profile));
        while let Some(profile) = next.filter(|profile| !lineage.contains(profile)) {
            let key = ["profile", &profile, "inherits"];
            let in_manifest = || find(&self.manifest, &key)?.as_str().map(str::to_owned);
            let built_in = || (profile == "bench").then(|| "release".to_owned());
            next = self.sources.text(&key).or_else(in_manifest).or_else(built_in);
            lineage.push(profile);
        }
        lineage
    }
}

pub fn requested(args: &Args) -> String {
    let options = &args.options;
    let (chosen, default) = match args.subcommand {
        Subcommand::Nextest => (&options.cargo_profile, "test"),
        Subcommand::Test => (&options.profile, "test"),
        Subcommand::Bench => (&options.profile, "bench"),
        _ => (&options.profile, "dev"),
    };
    chosen.as_deref().unwrap_or(if options.release { "release" } else { default }).into()
}
