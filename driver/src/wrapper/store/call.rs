//! One run of rustc, as far as the store must understand it: its options, variables and outputs.

use super::relocation::{Relocation, nominal_name};
use super::{Miss, generated};
use crate::link_inputs;
use crate::memo::Memo;
use crate::wrapper::ownership::{PACKAGE_VAR, folders_around};
use crate::wrapper::rustc_args::{RustcArgs, expand, programs_of};
use std::collections::BTreeMap;
use std::env::consts::DLL_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Stands for the build folder in keys.
const BUILD_DIR: &str = "/<build folder>";

/// The options that take a value and that the store knows. None makes rustc write another file, and
/// the key covers those that they make it read.
const OPTIONS: &str = "
    --allow --cap-lints --cfg --check-cfg --codegen --color --crate-name --crate-type --deny
    --diagnostic-width --edition --emit --error-format --extern --forbid --force-warn --json --out-dir
    --remap-path-prefix --remap-path-scope --sysroot --target --warn -A -C -D -F -L -W -Z -l";
const SWITCHES: &str = "--verbose -O -g -v";
/// The same for `-C` and `-Z`.
const SETTINGS: &str = "
    allow-features always-encode-mir code-model codegen-units collapse-macro-debuginfo
    control-flow-guard crate-attr debug-assertions debuginfo default-linker-libraries dwarf-version
    embed-bitcode embed-metadata extra-filename fmt-debug force-frame-pointers
    force-unstable-if-unmarked force-unwind-tables hint-mostly-unused instrument-coverage jump-tables
    link-arg link-args link-dead-code link-self-contained linker linker-features linker-flavor
    linker-plugin-lto location-detail lto macro-backtrace metadata next-solver no-embed-metadata
    no-prepopulate-passes no-redzone no-vectorize-loops no-vectorize-slp opt-level overflow-checks
    panic panic-abort-tests prefer-dynamic relocation-model relro-level remap-path-scope rpath
    share-generics split-debuginfo strip symbol-mangling-version target-cpu target-feature threads
    unstable-options";

pub struct Call {
    /// The compiler, after any wrappers.
    pub programs: Vec<OsString>,
    pub unit: RustcArgs,
    /// Each with its value. The crate's root has no name.
    pub options: Vec<(String, String)>,
    pub variables: BTreeMap<OsString, OsString>,
    /// Such as `target`.
    pub build_dir: String,
    /// The `OUT_DIR` of the package's build script.
    pub generated: Option<PathBuf>,
    /// The crate's name with cargo's hash of its package, features, profile and dependencies.
    pub stem: String,
    /// The compiled files. Other crates are compiled against the first.
    pub outputs: Vec<PathBuf>,
    /// The option that gives generated sources [another path](Self::choose_remapping).
    pub remapping: Option<String>,
    out_dir: PathBuf,
    pub memo: Memo,
}

impl Call {
    /// `None` unless the run writes into a folder of cargo's, under the names that cargo chooses.
    pub fn read(rustc: &Command) -> Option<Self> {
        let words = std::iter::once(rustc.get_program()).chain(rustc.get_args());
        let words: Vec<_> = words.map(OsString::from).collect();
        let programs = programs_of(&words).to_vec();
        words.iter().try_for_each(|word| word.to_str().map(drop))?;
        let arguments = expand(&words[programs.len()..]).ok()?;
        let unit = RustcArgs::parse(&arguments);
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in rustc.get_envs() {
            variables.remove(name);
            variables.extend(value.map(|value| (name.into(), value.into())));
        }

        let out_dir = unit.out_dir().filter(|folder| folder.is_absolute())?.to_owned();
        let [build_dir, profile] = folders_around(&out_dir, unit.target())?;
        let generated = variables.get("OUT_DIR".as_ref() as &std::ffi::OsStr).map(PathBuf::from);
        let stem = [unit.crate_name()?, unit.codegen("extra-filename").unwrap_or("")].concat();
        stem.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)).then_some(())?;
        let metadata = unit.emits("metadata").then(|| format!("lib{stem}.rmeta"));
        let code = unit.emits("link").then(|| match () {
            () if unit.rlib().is_some() => format!("lib{stem}.rlib"),
            () if unit.makes("proc-macro") => format!("lib{stem}{DLL_SUFFIX}"),
            () => stem.clone(),
        });
        let outputs: Vec<_> = metadata.into_iter().chain(code).map(|it| out_dir.join(it)).collect();
        (!outputs.is_empty() && build_dir.parent().is_some()).then_some(())?;
        let call = Self {
            remapping: None,
            programs,
            options: pair_up(arguments),
            generated: generated.filter(|folder| folder.starts_with(build_dir)),
            variables,
            build_dir: build_dir.to_str()?.into(),
            stem,
            outputs,
            memo: Memo(profile.join(".brine-memo")),
            out_dir,
            unit,
        };
        Some(Self { remapping: call.choose_remapping(), ..call })
    }

    /// Fails if an option may read or write what the store does not know of.
    pub fn check_options(&self) -> Result<(), Miss> {
        let unknown = |option: &str| {
            Err(format!("the cache does not know what `{option}` may read or write"))
        };
        for (name, value) in &self.options {
            let is_known = match &**name {
                "" => Some(Path::new(value)) == self.unit.source.as_deref(),
                "--emit" => value.split(',').all(|kind| lists("dep-info link metadata", kind)),
                "--target" => {
                    !value.ends_with(".json") && self.variable("RUST_TARGET_PATH").is_none()
                }
                _ => lists(OPTIONS, name) || lists(SWITCHES, name),
            };
            if !is_known {
                return unknown(format!("{name} {value}").trim());
            }
        }
        if let Some((flag, name)) = self.unit.keys().find(|(_, name)| !lists(SETTINGS, name)) {
            return unknown(&format!("{flag}{name}"));
        }
        let is_split = self.unit.codegen("split-debuginfo").is_some_and(|kind| kind != "off")
            && self.unit.debuginfo() > brine_compiler::DebugInfo::None;
        if is_split && self.unit.emits("link") {
            return unknown("-Csplit-debuginfo");
        }
        self.unit.emits("dep-info").then_some(()).ok_or("rustc is not asked what it reads".into())
    }

    pub fn values<'c>(&'c self, option: &'c str) -> impl Iterator<Item = &'c str> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| &**value)
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(std::ffi::OsStr::new(name))
    }

    /// Whether the run ends in a link, of a proc macro or a program.
    pub fn links(&self) -> bool {
        self.unit.emits("link") && self.unit.makes_machine_code()
    }

    /// The crates that this one names, with their files.
    pub fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let named = self.values("--extern").filter_map(|value| value.split_once('='));
        named.map(|(name, path)| (name.rsplit(':').next().unwrap_or(name), path.as_ref()))
    }

    /// Whether the user's options may give a path in the build folder another name. No search of the
    /// results could then find it.
    pub fn renames_build_dir(&self) -> bool {
        let mut mapped = self.values("--remap-path-prefix").filter_map(|it| it.rsplit_once('='));
        mapped.any(|(from, _)| {
            Path::new(&self.build_dir).starts_with(from)
                || Path::new(from).starts_with(&self.build_dir)
        })
    }

    /// rustc writes the path of each source file into its results. This option gives those that a
    /// build script made a path that is the same in every checkout, unless the user has one for them
    /// or their code could tell.
    fn choose_remapping(&self) -> Option<String> {
        let generated = self.generated.as_ref()?;
        let package = Path::new(self.variable(PACKAGE_VAR)?);
        let has_files = generated.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        // Reports of coverage open the files by those paths.
        let is_wanted = has_files
            && !self.renames_build_dir()
            && !self.unit.is_on("-C", "instrument-coverage")
            && !generated::may_ask_for_path(generated, package);
        let within = generated.strip_prefix(&self.build_dir).ok().filter(|_| is_wanted)?;
        let nominal = Path::new(nominal_name(self.build_dir.as_ref())).join(within);
        Some(format!("--remap-path-prefix={}={}", generated.display(), nominal.display()))
    }

    /// The text as it would be in any checkout.
    pub fn portable(&self, text: &str) -> String {
        Relocation { from: &self.build_dir, to: BUILD_DIR }.in_text(text)
    }

    /// Undoes [`Self::portable`].
    pub fn local(&self, text: &str) -> String {
        text.replace(BUILD_DIR, &self.build_dir)
    }

    /// A text file of the run's, such as its dep-info.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.out_dir.join(format!("{}.{extension}", self.stem))
    }

    pub fn note_path(&self) -> PathBuf {
        super::note::path_for(&self.outputs[0])
    }

    /// An old output may be a hard link into the store, through which nothing may write.
    pub fn remove_outputs(&self) {
        let texts = [self.note_path(), self.beside("d"), self.beside(link_inputs::EXTENSION)];
        texts.iter().chain(&self.outputs).for_each(|file| _ = std::fs::remove_file(file));
    }

    /// For `cargo brine cache`.
    pub fn describe(&self) -> String {
        let package = self.variable("CARGO_PKG_NAME").map(|name| name.to_string_lossy());
        let kind = if self.is_build_script() { "'s build script" } else { "" };
        format!("{}{kind}", package.as_deref().unwrap_or(&self.stem))
    }

    pub fn is_build_script(&self) -> bool {
        self.stem.starts_with("build_script_") && self.unit.makes("bin")
    }
}

/// An option that is not known is taken to have no value.
fn pair_up(arguments: Vec<String>) -> Vec<(String, String)> {
    let (mut arguments, mut options) = (arguments.into_iter(), Vec::new());
    while let Some(word) = arguments.next() {
        let attached = match word.starts_with("--") {
            true => word.split_once('='),
            false => word.split_at_checked(2),
        };
        options.push(match attached {
            _ if !word.starts_with('-') => (String::new(), word),
            _ if lists(OPTIONS, &word) => (word, arguments.next().unwrap_or_default()),
            Some((name, value)) if lists(OPTIONS, name) => (name.into(), value.into()),
            _ => (word, String::new()),
        });
    }
    options
}

pub fn lists(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}
