//! One run of cargo, with brine as its rustc wrapper and linker.

mod bottom_row;
pub mod check;
mod display;
pub mod folders;
pub mod messages;
mod monitor;
mod profiles;
pub mod readiness;
mod remembered;
mod timings;
mod universal;
pub mod usage;
mod workspace;

pub use display::{Display, has_colour, print_status};
pub use monitor::Monitor;
pub use profiles::Profiles;
pub use timings::Timings;
pub use workspace::Workspace;

use crate::args::{Args, Subcommand};
use crate::cache::CacheSettings;
use crate::config::{Sources, UserConfig};
use crate::pgo::{self, Pgo};
use crate::programs::{cargo_program, own_executable};
use crate::role::Role;
use crate::session::{FLAGS_KEY_VAR, LINES_KEY_VAR, LINK_KEY_VAR, Session};
use crate::settings::Settings;
use crate::wrapper::{BITCODE_FLAGS, TELLTALE_VARS};
use crate::{Error, Result, last_build, os, platforms};
use brine_platform::{UNIVERSAL, UNIVERSAL_PARTS};
use folders::{Folders, digest};
use messages::Products;
use readiness::{Needs, Runner};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::SystemTime;

/// Raise this when crates built by an older brine cannot be used: when the wrapper's flags change
/// other than through [`BITCODE_FLAGS`], or a crate's record does.
const CRATE_FORMAT: u32 = 2;

pub type ReadOutput<'r> = Option<&'r mut dyn FnMut(&mut dyn Read)>;

/// Runs the command to its end. Cargo has the terminal and standard output.
pub fn run(args: &Args) -> Result<ExitStatus> {
    let cargo = Cargo::prepare(args)?;
    let status = supervise(&mut cargo.command(args)?, None)?;
    cargo.account(args)?;
    Ok(status)
}

/// All that cargo needs to build with brine. It must outlive the commands that it makes.
pub struct Cargo {
    pub workspace: Workspace,
    pub folders: Folders,
    pub config: UserConfig,
    /// The options that give the profiles brine's defaults.
    defaults: Vec<String>,
    tools: PathBuf,
    session: Session,
    link_key: String,
    pgo_key: String,
    /// The targets that QEMU runs, with the words that start it.
    emulators: Vec<(String, Vec<String>)>,
    monitor: Monitor,
}

impl Cargo {
    pub fn prepare(args: &Args) -> Result<Self> {
        let (workspace, config) = discover(args)?;
        if config.is_universal && args.subcommand != Subcommand::Build {
            let [first, second] = UNIVERSAL_PARTS;
            return Err(Error::new(format!("only `build` takes the target `{UNIVERSAL}`"))
                .help(format!("name one of its parts: {first} or {second}")));
        }
        let folders = Folders::of_workspace(&workspace, &config, args);
        // Under `pgo` it differs from the folder of the programs.
        let home = Folders {
            target: Folders::target(&workspace, args),
            build: folders.build.clone(),
            ..folders
        };
        let mut settings = args.settings(&home.target)?;
        settings.cache = Some(CacheSettings::find(&args.cwd, || Ok(home.target.clone()))?);
        if let Some(filter) = &mut settings.compiler.remarks {
            filter.folder = workspace.root().into();
        }
        let (mut c_libraries, mut emulators) = (BTreeMap::new(), Vec::new());
        for target in &config.targets {
            let needs = Needs::of(target, &config, workspace.root())?;
            if args.options.counts
                && !pgo::serves(platforms::find(&target.argument, &config.rustc)?)
            {
                return Err(Error::new(format!(
                    "`pgo` does not support the target `{}`",
                    target.name
                ))
                .help("a program counts in a file, so it needs an operating system"));
            }
            let (c_library, runner) = needs.check(args.runs_programs())?;
            c_libraries.insert(target.argument.clone(), c_library);
            if let Some(Runner::Emulator(words)) = runner {
                emulators.push((target.name.clone(), words));
            }
        }
        let executable = own_executable()?;
        let tools = home.install_tools(executable, &config.host_flags)?;
        let mut display = Display::new(config.quiet, config.allows_bars);
        let rustc_codegen = workspace.rustc_codegen()?;
        for warning in workspace.warnings_for_unknown(&rustc_codegen, &config.sources) {
            display.warn(&warning);
        }
        let monitor = Monitor::start(display)?;
        let (pgo, pgo_key) = choose_pgo(args, workspace.root(), &folders)?;
        let counting_key = args.options.counts.then_some(&pgo_key);
        let link_key = digest((link_key(executable, &settings)?, &c_libraries, counting_key));
        let profiles = Profiles::read(&config.sources, workspace.root());
        let defaults = profiles.cargo_options();
        let session = Session {
            settings,
            workspace: workspace.root().into(),
            build_dir: folders.build.clone(),
            linker: tools.join(Role::Linker.program_name()),
            user_wrapper: config.wrapper.clone(),
            user_rustdoc: config.rustdoc.clone(),
            host_flags: config.host_flags.clone(),
            host_doc_flags: config.host_doc_flags.clone(),
            added_incremental: profiles
                .added_incremental(&profiles::requested(args), &workspace.names(None)),
            pgo,
            c_libraries,
            rustc_codegen,
            socket: monitor.socket(),
        };
        Ok(Self {
            workspace,
            folders,
            config,
            defaults,
            tools,
            session,
            link_key,
            pgo_key,
            emulators,
            monitor,
        })
    }

    pub fn command(&self, args: &Args) -> Result<Command> {
        let mut cargo = cargo_command(args, &self.folders, &self.config, &self.defaults);
        cargo.args(self.emulators.iter().map(|(target, words)| runner_option(target, &words[..])));
        cargo.args(&args.trailing);
        let Session { host_flags, rustc_codegen, .. } = &self.session;
        cargo
            .env("RUSTC_WRAPPER", self.wrapper())
            .env("RUSTDOC", self.tools.join(Role::Rustdoc.program_name()))
            .env(FLAGS_KEY_VAR, digest((CRATE_FORMAT, BITCODE_FLAGS, host_flags, rustc_codegen)))
            .env(LINK_KEY_VAR, &self.link_key)
            .env(pgo::KEY_VAR, &self.pgo_key)
            .env(LINES_KEY_VAR, self.session.settings.compiler.needs_lines().to_string());
        for name in TELLTALE_VARS {
            cargo.env_remove(name);
        }
        self.session.pass_to(&mut cargo)?;
        Ok(cargo)
    }

    /// Brine, under the name that makes it rustc's wrapper.
    pub fn wrapper(&self) -> PathBuf {
        self.tools.join(Role::Rustc.program_name())
    }

    /// The file that changes whenever one of the user's own crates is built.
    pub fn last_build(&self) -> PathBuf {
        last_build::file(&self.session)
    }

    /// The options that have cargo start every program through these words.
    pub fn runner_options(&self, words: &[&str]) -> Vec<OsString> {
        self.config.targets.iter().map(|target| runner_option(&target.name, words)).collect()
    }

    /// Whether programs are started through another, such as an emulator.
    pub fn uses_runner(&self) -> bool {
        !self.emulators.is_empty() || self.config.targets.iter().any(|t| t.runner.is_some())
    }

    /// Whether progress is shown as a bar.
    pub fn shows_bars(&self) -> bool {
        !self.config.quiet && self.config.allows_bars && bottom_row::BottomRow::is_available()
    }

    /// Runs a command that only builds, and finds out what it made.
    pub fn build(&self, args: &Args) -> Result<(ExitStatus, Products)> {
        let mut command = self.command(&messages::request(args))?;
        let (status, products) = if self.config.is_universal {
            universal::build(&mut command, &self.folders.target, args.wants_json())?
        } else {
            let mut products = Products::default();
            let mut read =
                |output: &mut dyn Read| products = Products::read(output, args.wants_json());
            (supervise(&mut command, Some(&mut read))?, products)
        };
        self.account(args)?;
        Ok((status, products))
    }

    pub fn build_or_fail(&self, args: &Args) -> Result<Products> {
        match self.build(args)? {
            (status, products) if status.success() => Ok(products),
            (status, _) => Err(Error::new(format!("the build failed ({status})"))),
        }
    }

    /// Sums up the links so far, and shows them if `--timings` asks.
    pub fn account(&self, args: &Args) -> Result<Timings> {
        let timings = Timings::of(&self.monitor.take_reports());
        if args.options.timings {
            eprint!("{timings}");
            timings.save(&self.folders.target.join("timings.json"))?;
        }
        Ok(timings)
    }
}

/// What the links do about profiles, and a key that changes whenever they must do it again.
fn choose_pgo(args: &Args, root: &Path, folders: &Folders) -> Result<(Option<Pgo>, String)> {
    if args.options.counts {
        // Only a link makes a program's file, so a new folder needs new links.
        let (folder, now) = (folders.counters(), digest(SystemTime::now()));
        let birth = folder.join("birth");
        let key = std::fs::read_to_string(&birth).or_else(|_| {
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(&birth, &now))
                .map(|()| now)
        });
        let key = key.map_err(|cause| Error::io("write", &birth, cause))?;
        return Ok((Some(Pgo::Count(folder.to_string_lossy().into())), digest((folder, key))));
    }
    let pgo = Pgo::find(root).filter(|_| !args.options.no_pgo);
    let key = digest(pgo.as_ref().map(|_| std::fs::read(root.join(pgo::FILE_NAME)).ok()));
    Ok((pgo, key))
}

fn runner_option(target: &str, words: impl Into<serde_json::Value>) -> OsString {
    // A JSON array of strings is a TOML array too.
    format!("--config=target.{target:?}.runner={}", words.into()).into()
}

/// Both halves may wait for a process, so they run side by side. Cargo's own complaint comes first.
pub fn discover(args: &Args) -> Result<(Workspace, UserConfig)> {
    let sources = Sources::read_what_is_whole(args);
    let memo = remembered::memo(args, &sources);
    std::thread::scope(|scope| {
        let config = scope.spawn(|| UserConfig::load(args, memo.as_ref()));
        let workspace = match &memo {
            Some(memo) => Workspace::recall(memo, args, &sources),
            None => Workspace::find(args),
        };
        Ok((workspace?, config.join().expect("reading the configuration does not panic")?))
    })
}

/// All but the trailing arguments. The user's options override the `defaults`.
pub fn cargo_command(
    args: &Args,
    folders: &Folders,
    config: &UserConfig,
    defaults: &[String],
) -> Command {
    let mut cargo = Command::new(cargo_program());
    let mut args = args.clone();
    if config.is_universal {
        args.withhold("--target");
        args.cargo.extend(config.targets.iter().map(|t| format!("--target={}", t.argument).into()));
    }
    let (verb, options) = args.cargo.split_at(args.nextest_verb().map_or(0, |at| at + 1));
    cargo.current_dir(&args.cwd).arg(args.cargo_command()).args(verb);
    cargo.args(defaults).args(options);
    cargo.arg("--target-dir").arg(&folders.target);
    if folders.sets_build_dir {
        // A JSON string is a TOML string too.
        let path = serde_json::Value::from(folders.build.to_string_lossy());
        cargo.arg("--config").arg(format!("build.build-dir={path}"));
    }
    // With a target named, build scripts and proc macros have none, which sets them apart.
    if config.target_is_implied {
        cargo.arg("--target").arg(&config.host);
    }
    cargo
}

/// Changes whenever programs must be linked again though their crates are fresh.
fn link_key(executable: &Path, settings: &Settings) -> Result<String> {
    let identity = executable.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
    let identity = identity.map_err(|cause| Error::io("read", executable, cause))?;
    // Whoever asks for a link's by-products wants them now, even if the program is up to date.
    let has_reports = settings.compiler.shows_work() || settings.compiler.stack_usage;
    let occasion = (has_reports || settings.save_links.is_some()).then(SystemTime::now);
    Ok(digest((identity, format!("{settings:?}"), occasion)))
}

pub fn supervise(cargo: &mut Command, read_output: ReadOutput) -> Result<ExitStatus> {
    if read_output.is_some() {
        cargo.stdout(Stdio::piped());
    }
    os::tie_to_this_thread(cargo);
    let failed = |cause| Error::io("run", &cargo_program(), cause);
    let mut child = cargo.spawn().map_err(failed)?;
    let _relay = os::SignalRelay::to(&child);
    if let Some((read, mut output)) = read_output.zip(child.stdout.take()) {
        read(&mut output);
    }
    child.wait().map_err(failed)
}
