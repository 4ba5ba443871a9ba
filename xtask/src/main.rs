//! Builds, tests and measures brine from its checkout.

mod bench;
mod bootstrap;
mod build;
mod corpus;
mod dist;
mod fuzz;
mod generate;
mod process;
mod published;
mod setup;
mod test;
mod tune;

use clap::Parser;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Builds, tests and measures brine from its checkout.
#[derive(Parser)]
#[command(bin_name = "cargo xtask", subcommand_value_name = "TASK")]
enum Task {
    /// Build with an optimised brine, passing FLAGS to `cargo brine build`
    ///
    /// Without --manifest-path, -p or --workspace, it builds examples/hello.
    Build(PassedOn),
    /// The same for `cargo brine watch`
    Watch(PassedOn),
    /// Install the tools and the standard libraries that the tests need
    Setup,
    /// Build a faster brine by profile-guided optimisation, and print its path
    Tune,
    /// Make the archive to install from
    Dist {
        /// Where to put it [default: target/dist]
        folder: Option<PathBuf>,
    },
    /// Set up what the tests need and run them, passing FLAGS to `cargo test`
    Test(PassedOn),
    /// Measure brine beside plain cargo
    Bench(bench::Options),
    /// Run crates' own tests under cargo and under brine, and print those that differ
    Corpus(corpus::Options),
    /// Compare brine with rustc on random cases, and reduce the first that differs
    Generate(generate::Options),
    /// Feed damaged input to brine's parsers, until one panics, hangs or takes too much memory
    Fuzz(fuzz::Options),
    /// Build brine with brine, and with that brine the same bytes again
    Bootstrap,
}

#[derive(clap::Args)]
struct PassedOn {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    flags: Vec<OsString>,
}

fn main() -> ExitCode {
    // Clap drops a leading `--`, which has a meaning for the command that gets the flags.
    let flags: Vec<_> = std::env::args_os().skip(2).collect();
    let outcome = match Task::parse() {
        Task::Build(_) => build::run(&flags),
        Task::Watch(_) => build::watch(&flags),
        Task::Setup => setup::run(),
        Task::Tune => tune::run(),
        Task::Dist { folder } => dist::run(&folder.unwrap_or(root().join("target/dist"))),
        Task::Test(_) => test::run(&flags),
        Task::Bench(options) => bench::run(&options),
        Task::Corpus(options) => corpus::run(options),
        Task::Generate(options) => generate::run(options),
        Task::Fuzz(options) => fuzz::run(options),
        Task::Bootstrap => bootstrap::run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    let code = error.downcast_ref::<process::Failed>().and_then(|failed| failed.status.code());
    ExitCode::from(code.unwrap_or(1) as u8)
}

/// The top folder of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_reads_its_arguments() {
        let parses = |line: &str| Task::try_parse_from(format!("xtask {line}").split(' ')).is_ok();
        for line in [
            "test -p brine-tests -- --nocapture",
            "bench --stand-in --profile dev jaq fd-find@10.2.0",
            "corpus --quick --stand-in",
            "corpus --quick --pgo",
            "generate --levels 0,3i programs",
            "fuzz --seconds 1 graphs",
        ] {
            assert!(parses(line), "{line}");
        }
        for line in ["bench --rounds 0", "bench fd-find", "generate --levels 4", "fuzz x", "tune x"]
        {
            assert!(!parses(line), "{line}");
        }
    }
}
