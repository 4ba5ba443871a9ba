//! Builds, tests and measures brine from its checkout.

mod bench;
mod bootstrap;
mod build;
mod corpus;
mod dist;
mod emulator;
mod fuzz;
mod generate;
mod options;
mod process;
mod published;
mod setup;
mod test;
mod tune;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const HELP: &str = "\
Usage: cargo xtask TASK

  build [FLAGS]         Build with an optimised brine, passing FLAGS to `cargo brine build`.
                        Without --manifest-path, -p or --workspace, builds examples/hello.
  watch [ARGS]          The same for `cargo brine watch`.
  setup                 Install the tools and the standard libraries that the tests need.
  tune                  Build a faster brine by profile-guided optimisation, and print its path.
  dist [FOLDER]         Make the archive to install from, in FOLDER [default: target/dist].
  test [FLAGS]          Set up what the tests need and run them, passing FLAGS to `cargo test`.
  bench [OPTIONS] [NAME...]
                        Measure brine beside plain cargo. NAME is ripgrep, jaq, just, workloads
                        or any published program as NAME@VERSION.
                        Without a section, all run but the last three.
      --build           Section: clean builds, and brine's own work in them.
      --threads         Section: two threads against one, the serial share, the critical path.
      --run             Section: the programs' run times.
      --kernels         Section: the run times of short loops that LLVM optimises well.
      --experiments     Section: what single parts of the optimiser cost and gain. Needs valgrind.
      --rebuild         Section: one-line edits to ripgrep, and builds with nothing to do.
      --link            Section: linking alone, beside lld, and mold and wild if installed.
      --firmware        Section: the size of firmware at opt-level s and z.
      --variables       Section: how many variables optimised code can show a debugger.
      --restore         Section: a second checkout with restored caches. Needs sccache.
      --scale           Section: time and memory at a usual size and at ten times that.
      --profile dev|release
                        Measure only this profile.
      --target TRIPLE   Have --build and --run build for this Linux, and run under QEMU.
      --reuse           Take cargo's clean build times from the last measurement.
      --rounds N        Take the best of N runs, links and rebuilds [default: 5].
      --builds N        Take the best of N clean builds [default: 1].
  corpus [OPTIONS] [NAME...]
                        Run crates' own tests under cargo and under brine, and print those that
                        differ. NAME is from xtask/corpus.txt, or any crate as NAME@VERSION.
      --quick           The quick set of ten.
      --lazy            Run cargo's half only where something fails with brine.
      --profile NAME    Only dev, or only release.
      --target TRIPLE   Have brine build for this target, and run its tests under QEMU.
  generate [OPTIONS] [programs | signatures | intrinsics]
                        Compare brine with rustc on random cases, and reduce the first that
                        differs.
      --seed N          The first case [default: 0].
      --cases N         How many of each kind [default: 1000].
      --levels LIST     The opt-levels to try; with `i`, incrementally [default: 0,1,2,3,3i,s,z].
      --target TRIPLE   Build for this target, and run as `cargo brine run` does.
  fuzz [OPTIONS] [bitcode | graphs | arguments | scripts | layouts | objects]
                        Feed damaged input to brine's parsers, until one panics, hangs or takes
                        too much memory.
      --seconds N       The time for each parser [default: 600].
      --seed N          Another seed tries other inputs [default: 0].
  bootstrap             Build brine with brine, and with that brine the same bytes again.
";

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let task = args.next().unwrap_or("help".into());
    let args: Vec<OsString> = args.collect();
    let text: Vec<_> = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let asks_for_help = text.first().is_some_and(|arg| arg == "-h" || arg == "--help");
    let outcome = match &*task.to_string_lossy() {
        task if asks_for_help || matches!(task, "help" | "-h" | "--help") => {
            print!("{HELP}");
            Ok(())
        }
        "build" => build::run(&args),
        "watch" => build::watch(&args),
        "setup" => setup::run(),
        "dist" => dist::run(&text),
        "tune" => tune::run(&text),
        "test" => test::run(&args),
        "bench" => bench::run(&text),
        "corpus" => corpus::run(&text),
        "fuzz" => fuzz::run(&text),
        "bootstrap" => bootstrap::run(&text),
        "generate" => generate::run(&text),
        task => Err(format!("`{task}` is not a task\n\n{HELP}").into()),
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
