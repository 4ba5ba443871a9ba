//! `cargo brine cache`.

use crate::args::Args;
use crate::cache::{self, CacheSettings};
use crate::cargo::folders::Folders;
use crate::cargo::{Workspace, cache_settings};
use crate::{Error, Result};

/// Shows or clears the cache, and returns the text to print.
pub fn run(args: &Args) -> Result<String> {
    let mut clears = false;
    for word in args.operands.iter().chain(&args.trailing).map(|word| word.to_string_lossy()) {
        match &*word {
            "clear" => clears = true,
            "show" => {}
            _ => {
                let problem = format!("`cache` takes `clear` or nothing, not `{word}`");
                return Err(Error::new(problem).help(args.subcommand.see_help()));
            }
        }
    }
    let CacheSettings { folder, limit } =
        cache_settings(args, || Ok(Folders::target(&Workspace::find(args)?, args)))?;
    let contents = cache::contents(&folder).map_err(|cause| Error::io("read", &folder, cause))?;
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    let (entries, size) = (contents.entries, megabytes(contents.bytes));
    if clears {
        cache::clear(&folder).map_err(|cause| Error::io("clear", &folder, cause))?;
        return Ok(format!("removed {entries} entries, {size}, from {}\n", folder.display()));
    }
    let folder = folder.display();
    let limit = if limit == 0 { "0, so the cache is off".into() } else { megabytes(limit) };
    Ok(format!("folder   {folder}\nentries  {entries}\nsize     {size}\nlimit    {limit}\n"))
}
