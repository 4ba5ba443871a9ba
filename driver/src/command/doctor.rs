//! `cargo brine doctor`: looks for all that builds need, and says how to get what is missing.

use super::args::{Args, SEE_HELP, Subcommand};
use super::cargo_run::own_executable;
use super::config::UserConfig;
use super::readiness::{Needs, answer};
use super::{VERSION, print};
use crate::target::SUPPORTED;
use crate::{Error, Result};
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::process::Command;

/// The minor versions of Rust that brine is known to work with.
const RUST_VERSIONS: RangeInclusive<u32> = 90..=96;

/// Threads, unwinding and formatting reach most of what a program needs from its system.
const TRIAL: &str = r#"fn main() {
    let thread = std::thread::spawn(|| std::panic::resume_unwind(Box::new(6 * 7)));
    print!("{:?}", thread.join().map(|()| ()).unwrap_err().downcast::<i32>().unwrap());
}"#;

/// Fails only over what a build here would need. Other targets are merely described.
pub fn run(args: &Args) -> Result<()> {
    let mut rest = args.clone();
    ["--target", "--config"].into_iter().for_each(|option| rest.withhold(option));
    if let Some(word) = rest.cargo.iter().chain(&rest.trailing).next() {
        let word = word.display();
        return Err(Error::new(format!("`doctor` does not take `{word}`")).help(SEE_HELP));
    }
    let config = UserConfig::load(args)?;
    print(VERSION)?;
    let mut findings = Findings { problems: 0, is_needed: true };
    findings.show(rust_version(&config));
    findings.show_targets(&config, args)?;
    if config.targets.iter().any(|target| target.triple == config.host) && findings.problems == 0 {
        findings.show(trial(&config.host));
    }

    let is_other = |triple: &&&str| config.targets.iter().all(|target| target.triple != **triple);
    let mut words: Vec<_> =
        SUPPORTED.iter().filter(is_other).map(|name| format!("--target={name}").into()).collect();
    if !words.is_empty() && !args.has(&["--target"]) {
        words.extend(args.cargo.iter().map(OsString::clone));
        let others = Args::parse(Subcommand::Doctor, &words, args.cwd.clone())?;
        findings.is_needed = false;
        findings.show_targets(&UserConfig::load(&others)?, args)?;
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
        _ = print(&format!("  {verdict:<8} {}\n", text.replace('\n', "\n           ")));
    }

    fn show_targets(&mut self, config: &UserConfig, args: &Args) -> Result<()> {
        for target in &config.targets {
            print(&format!("\n{}\n", target.triple))?;
            let needs = Needs { config, target, workspace: &args.cwd };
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
