//! `cargo brine replay DIR`: repeats a saved link, or searches it for a miscompile.

use crate::args::Args;
use crate::cache::CacheSettings;
use crate::cargo::{Display, Monitor, Timings};
use crate::report::Reporter;
use crate::{Error, Result, link};

pub fn run(args: &Args) -> Result<()> {
    let see_help = args.subcommand.see_help();
    let [folder] = &*args.operands else {
        return Err(Error::new("`replay` takes one saved link's folder").help(see_help));
    };
    let folder = args.cwd.join(folder);
    let mut settings = args.settings(&folder)?;
    settings.cache = CacheSettings::chosen_folder(&args.cwd).map(CacheSettings::new).transpose()?;
    settings.pgo = link::saved_pgo(&folder)?.filter(|_| !args.options.no_pgo);
    if let [_dashes, test @ ..] = &*args.trailing {
        if settings.compiler.bisect.is_some() {
            return Err(Error::new("a search with `--` chooses its own `--bisect`").help(see_help));
        }
        return link::search(&folder, &settings, test);
    }
    // Ctrl-C ends this process at once, so it must not borrow a terminal row for a bar.
    let monitor = Monitor::start(Display::new(args.options.quiet, false))?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let reporter = Reporter::new(Some(&monitor.socket()), &name);
    let outcome = link::replay(&folder, &settings, &reporter);
    reporter.finish(outcome.is_ok());
    if args.options.timings {
        eprint!("{}", Timings::of(&monitor.take_reports()));
    }
    outcome
}
