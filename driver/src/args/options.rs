//! The options: all of brine's, and those of cargo's that brine must understand.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// What the options of a command line say. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub help: bool,
    pub quiet: bool,
    pub verbose: bool,
    pub color: Option<String>,
    pub message_formats: Vec<String>,
    pub timings: bool,
    pub manifest_path: Option<PathBuf>,
    pub target_dir: Option<PathBuf>,
    /// Each `--config`: a file, or `KEY=VALUE`.
    pub config: Vec<OsString>,
    /// Each `-Z`.
    pub unstable: Vec<String>,
    pub targets: Vec<String>,
    pub release: bool,
    /// For nextest this is one of its own profiles, and `cargo_profile` is cargo's.
    pub profile: Option<String>,
    pub cargo_profile: Option<String>,
    pub packages: Vec<String>,
    pub workspace: bool,
    /// Whether `--bin` or `--example` chooses a program.
    pub names_program: bool,
    /// Whether an option selects every test, example or benchmark.
    pub selects_extra_targets: bool,
    pub doc: bool,
    pub no_run: bool,
    pub affected: bool,
    /// Whether the command is run by `pgo`.
    pub counts: bool,
    pub no_pgo: bool,
    pub global: bool,
    /// The chips that a UF2 image is for.
    pub family: Option<String>,
    pub compiler: CompilerOptions,
    pub watch: WatchOptions,
}

/// As typed. [`super::Args::settings`] checks them.
#[derive(Clone, Debug, Default)]
pub struct CompilerOptions {
    pub threads: Option<String>,
    /// The kinds. An empty name stands for the usual ones.
    pub remarks: Vec<String>,
    pub pipeline: Option<String>,
    pub stack_usage: bool,
    pub verify: bool,
    pub emit_forms: Vec<String>,
    pub emit_filter: Option<String>,
    pub emit_folder: Option<PathBuf>,
    pub bisect: Option<String>,
    pub disabled_phases: Vec<String>,
    pub save_links: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct WatchOptions {
    pub paths: Vec<PathBuf>,
    pub ignored: Vec<String>,
    pub clear: bool,
    pub grace: Option<String>,
    pub poll: bool,
}

/// A heading of the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Watching,
    Saving,
    Testing,
    Compiling,
    Debugging,
}

/// A row of [`OPTIONS`].
pub struct Definition {
    /// The long name comes first, if there is one.
    pub names: &'static [&'static str],
    /// What the help calls the value. A switch has none.
    pub value: Option<&'static str>,
    /// The same for a value that a switch may have after a `=`.
    pub optional_value: Option<&'static str>,
    pub help: &'static str,
    /// Cargo's options have none.
    pub group: Option<Group>,
    /// Whether cargo gets it as it was typed.
    pub is_passed_on: bool,
    pub store: Store,
}

type Store = fn(&mut Options, Value);

/// An option's value, and the folder that a path in it is relative to.
pub struct Value<'a>(pub &'a OsStr, pub &'a Path);

impl Value<'_> {
    fn text(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    fn path(&self) -> PathBuf {
        self.1.join(self.0)
    }

    fn items(&self) -> Vec<String> {
        self.text().split(',').map(|item| item.trim().to_owned()).collect()
    }
}

impl Definition {
    pub fn named(name: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|option| option.names.contains(&name))
    }

    const fn taking(self, value: &'static str) -> Self {
        Self { value: Some(value), ..self }
    }

    const fn optionally_taking(self, value: &'static str) -> Self {
        Self { optional_value: Some(value), ..self }
    }

    const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    const fn passed_on(self, is_passed_on: bool) -> Self {
        Self { is_passed_on, ..self }
    }
}

const fn brines(group: Group, names: &'static [&'static str], store: Store) -> Definition {
    Definition {
        names,
        value: None,
        optional_value: None,
        help: "",
        group: Some(group),
        is_passed_on: false,
        store,
    }
}

const fn cargos(names: &'static [&'static str], store: Store) -> Definition {
    Definition {
        names,
        value: None,
        optional_value: None,
        help: "",
        group: None,
        is_passed_on: true,
        store,
    }
}

pub const OPTIONS: &[Definition] = {
    use Group::{Compiling, Debugging, Saving, Testing, Watching};
    &[
        brines(Watching, &["--watch"], |o, v| o.watch.paths.push(v.path()))
            .taking("PATH")
            .help("Also watch this file or folder, which the program may read as it runs"),
        brines(Watching, &["--ignore"], |o, v| o.watch.ignored.push(v.text()))
            .taking("PATTERN")
            .help("Start no round for the files that match, such as '*.log' or assets/generated"),
        brines(Watching, &["--clear"], |o, _| o.watch.clear = true)
            .help("Clear the terminal before each round"),
        brines(Watching, &["--grace"], |o, v| o.watch.grace = Some(v.text()))
            .taking("SECONDS")
            .help("How long the old program has to end before it is killed [default: 2]"),
        brines(Watching, &["--poll"], |o, _| o.watch.poll = true)
            .help("Look for changes, on a file system that reports none"),
        brines(Saving, &["--family"], |o, v| o.family = Some(v.text()))
            .taking("CHIP")
            .help("What a UF2 file is for: a name such as rp2040, a family's number, or none"),
        brines(Testing, &["--affected"], |o, _| o.affected = true)
            .help("Run only the tests whose code or data has changed since they passed"),
        brines(Compiling, &["--timings"], |o, _| o.timings = true)
            .passed_on(true)
            .help("Print the time of each stage and phase"),
        brines(Compiling, &["--threads"], |o, v| o.compiler.threads = Some(v.text()))
            .taking("N")
            .help("Compile on exactly N threads, whatever -j allows"),
        brines(Compiling, &["--remarks"], |o, v| o.compiler.remarks.extend(v.items()))
            .optionally_taking("KINDS")
            .help(
                "Say what was optimised in the workspace, and why not: vectorize, inline, all...",
            ),
        brines(Compiling, &["--no-pgo"], |o, _| o.no_pgo = true)
            .help("Leave out the profile in brine.pgo"),
        brines(Compiling, &["--stack-usage"], |o, _| o.compiler.stack_usage = true)
            .help("Print how deep firmware's stack can get, from its entry and each handler"),
        brines(Compiling, &["--pipeline"], |o, v| o.compiler.pipeline = Some(v.text()))
            .taking("PHASES")
            .help("Run these phases, such as `inline,fix(split-slots,fold-branches)`"),
        brines(Debugging, &["--verify"], |o, _| o.compiler.verify = true)
            .help("Check the graph after each phase, and the register allocation"),
        brines(Debugging, &["--emit"], |o, v| o.compiler.emit_forms.extend(v.items()))
            .taking("FORMS")
            .help("Write out functions: graph, graph:PHASE, graph:all, schedule, asm"),
        brines(Debugging, &["--emit-fn"], |o, v| o.compiler.emit_filter = Some(v.text()))
            .taking("TEXT")
            .help("Emit the functions whose name contains TEXT"),
        brines(Debugging, &["--emit-dir"], |o, v| o.compiler.emit_folder = Some(v.path()))
            .taking("DIR")
            .help("Emit into DIR [default: target/brine/emit]"),
        brines(Debugging, &["--bisect"], |o, v| o.compiler.bisect = Some(v.text()))
            .taking("BITS")
            .help("Optimise only functions whose name hash ends in BITS, is in `..N`, or `none`"),
        brines(Debugging, &["--disable-phase"], |o, v| {
            o.compiler.disabled_phases.extend(v.items())
        })
        .taking("NAMES")
        .help("Skip these phases"),
        brines(Debugging, &["--save-links"], |o, v| o.compiler.save_links = Some(v.path()))
            .taking("DIR")
            .help("Save each link in a folder under DIR"),
        cargos(&["--help", "-h"], |o, _| o.help = true),
        cargos(&["--quiet", "-q"], |o, _| o.quiet = true).help("Show no progress"),
        cargos(&["--verbose", "-v"], |o, _| o.verbose = true),
        cargos(&["--color"], |o, v| o.color = Some(v.text())).taking("WHEN"),
        cargos(&["--message-format"], |o, v| o.message_formats.extend(v.items())).taking("FORMAT"),
        cargos(&["--manifest-path", "-m"], |o, v| o.manifest_path = Some(v.path()))
            .taking("PATH")
            .help("The project's Cargo.toml"),
        // Cargo is given brine's folder inside this one.
        cargos(&["--target-dir"], |o, v| o.target_dir = Some(v.path()))
            .taking("DIR")
            .passed_on(false)
            .help("Cargo's folder for what it builds"),
        cargos(&["--config"], |o, v| o.config.push(v.0.into()))
            .taking("KEY=VALUE")
            .help("Override cargo's configuration"),
        cargos(&["-Z"], |o, v| o.unstable.push(v.text())).taking("FLAG"),
        cargos(&["--target"], |o, v| o.targets.push(v.text()))
            .taking("TARGET")
            .help("Only this target"),
        cargos(&["--release", "-r"], |o, _| o.release = true),
        cargos(&["--profile", "-P"], |o, v| o.profile = Some(v.text())).taking("NAME"),
        cargos(&["--cargo-profile"], |o, v| o.cargo_profile = Some(v.text())).taking("NAME"),
        cargos(&["--package", "-p"], |o, v| o.packages.push(v.text())).taking("SPEC"),
        cargos(&["--workspace"], |o, _| o.workspace = true),
        cargos(&["--bin", "--example"], |o, _| o.names_program = true).taking("NAME"),
        cargos(&["--all-targets", "--tests", "--examples", "--benches"], |o, _| {
            o.selects_extra_targets = true;
        }),
        cargos(&["--doc"], |o, _| o.doc = true),
        cargos(&["--no-run"], |o, _| o.no_run = true),
        cargos(&["--global"], |o, _| o.global = true)
            .help("For all of your projects: edit the configuration in cargo's home"),
        cargos(OTHERS_WITH_VALUES, |_, _| ()).taking("VALUE"),
    ]
};

/// Their values mean nothing to brine, but must not be mistaken for a command or an operand.
const OTHERS_WITH_VALUES: &[&str] = &[
    "--artifact-dir",
    "--bench",
    "--build-jobs",
    "--exclude",
    "--explain",
    "--features",
    "--jobs",
    "--lockfile-path",
    "--test",
    "-C",
    "-E",
    "-F",
    "-j",
];
