//! `cargo brine doctor`: looks for all that builds need, and says how to get what is missing.

use super::help::VERSION;
use super::print;
use crate::args::Args;
use crate::cargo::readiness::Needs;
use crate::config::UserConfig;
use crate::config::enabled::Status;
use crate::programs::{answer, own_executable};
use crate::stand_in::OLDEST_RUST;
use crate::{Error, Result};
use brine_platform::SUPPORTED;
use std::ops::RangeInclusive;
use std::process::Command;

/// The minor versions of Rust that brine is known to work with.
const RUST_VERSIONS: RangeInclusive<u32> = OLDEST_RUST..=96;

/// Threads, unwinding and formatting reach most of what a program needs from its system.
const TRIAL: &str = r#"fn main() {
    let thread = std::thread::spawn(|| std::panic::resume_unwind(Box::new(6 * 7)));
    print!("{:?}", thread.join().map(|()| ()).unwrap_err().downcast::<i32>().unwrap());
}"#;

/// Fails only over what a build here would need. Other targets are merely described.
pub fn run(args: &Args) -> Result<()> {
    if let Some(word) = args.operands.iter().chain(&args.trailing).next() {
        let word = word.display();
        return Err(
            Error::new(format!("`doctor` does not take `{word}`")).help(args.subcommand.see_help())
        );
    }
    let config = UserConfig::load(args, None)?;
    print(VERSION)?;
    let mut findings = Findings { problems: 0, is_needed: true };
    findings.show(rust_version(&config));
    // `cargo brine` builds whatever plain cargo does.
    let (verdict, text) = match Status::of(&config.sources) {
        Status::Disabled => {
            ("off", "plain cargo does not use brine until `cargo brine enable`".into())
        }
        Status::Enabled(source) => ("ok", format!("brine is enabled for plain cargo, by {source}")),
        Status::Hindered(reason) => ("warning", reason),
    };
    show_line(verdict, &text);
    findings.show_targets(&config, args)?;
    if config.targets.iter().any(|target| target.name == config.host) && findings.problems == 0 {
        findings.show(trial(&config.host));
    }

    if args.options.targets.is_empty() {
        let mut others = args.clone();
        let is_other = |name: &String| config.targets.iter().all(|target| target.name != *name);
        let names = SUPPORTED.iter().map(|platform| platform.name.to_owned());
        others.options.targets = names.filter(is_other).collect();
        findings.is_needed = false;
        findings.show_targets(&UserConfig::load(&others, None)?, args)?;
    }
    match findings.problems {
        0 => Ok(()),
        1 => Err(Error::new("brine cannot build here until that problem is mended")),
        count => {
            Err(Error::new(format!("brine cannot build here until {count} problems are mended")))
        }
    }
}

struct Findings {
    problems: usize,
    /// Whether a build depends on what is being looked for.
    is_needed: bool,
}

impl Findings {
    fn show(&mut self, finding: Result<String>) {
        self.problems += usize::from(self.is_needed && finding.is_err());
        let (verdict, text) = match finding {
            Ok(text) => ("ok", text),
            Err(error) => (if self.is_needed { "problem" } else { "missing" }, error.to_string()),
        };
        show_line(verdict, &text);
    }

    fn show_targets(&mut self, config: &UserConfig, args: &Args) -> Result<()> {
        for target in &config.targets {
            print(&format!("\n{}\n", target.name))?;
            let needs = match Needs::of(target, config, &args.cwd) {
                Ok(needs) => needs,
                Err(unsupported) => {
                    self.show(Err(unsupported));
                    continue;
                }
            };
            if let Err(refusal) = needs.check_flags() {
                self.show(Err(refusal));
            }
            self.show(needs.check_standard_library().map(|()| "Rust's standard library".into()));
            let c_library = needs.c_library();
            self.show(c_library.clone().map(|found| {
                match found.folder_with("Scrt1.o").and_then(|folder| folder.canonicalize().ok()) {
                    Some(folder) => format!("the C library, in {}", folder.display()),
                    None => "no C library is needed".into(),
                }
            }));
            let runner = needs.describe_runner(&c_library.unwrap_or_default());
            // A program can be built here and run elsewhere.
            Self { problems: 0, is_needed: false }.show(runner);
        }
        Ok(())
    }
}

fn show_line(verdict: &str, text: &str) {
    _ = print(&format!("  {verdict:<8} {}\n", text.replace('\n', "\n           ")));
}

fn rust_version(config: &UserConfig) -> Result<String> {
    let (oldest, newest) = RUST_VERSIONS.into_inner();
    let advice = format!("install a Rust from 1.{oldest} to 1.{newest}, for instance with rustup");
    let version = answer(Command::new(&config.rustc).arg("--version"));
    let version = version.ok_or_else(|| Error::io("run", &config.rustc, "it gives no version"))?;
    match version.split('.').nth(1).and_then(|minor| minor.parse().ok()) {
        Some(minor) if RUST_VERSIONS.contains(&minor) => Ok(version),
        Some(minor) if minor > newest => {
            Ok(format!("{version}, though this brine was tested only up to 1.{newest}"))
        }
        _ => Err(Error::new(format!("{version} is too old")).help(advice)),
    }
}

/// Builds and runs a program outside the project, whose own flags may suit no other.
fn trial(host: &str) -> Result<String> {
    let executable = own_executable()?;
    let attempt = || {
        let folder = tempfile::Builder::new().prefix("brine-doctor").tempdir()?;
        let manifest = "package = { name = 'trial', edition = '2024' }\n\
                        bin = [{ name = 'trial', path = 'main.rs' }]\n[workspace]\n";
        std::fs::write(folder.path().join("Cargo.toml"), manifest)?;
        std::fs::write(folder.path().join("main.rs"), TRIAL)?;
        let mut brine = Command::new(executable);
        brine.args(["run", "--quiet", "--release", "--target-dir=target", "--target", host]);
        brine.env("CARGO_BUILD_BUILD_DIR", folder.path().join("target"));
        brine.current_dir(&folder).output()
    };
    let output = attempt().map_err(|cause| Error::io("use", &std::env::temp_dir(), cause))?;
    if output.stdout == b"42" {
        return Ok("a trial program builds and runs".into());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!("a trial program fails ({}):\n{}", output.status, stderr.trim_end())))
}
