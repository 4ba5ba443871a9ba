//! `cargo brine cache`, and which cache a command means.

use super::args::{Args, SEE_HELP};
use super::folders::Folders;
use super::workspace::Workspace;
use crate::cache::{self, CacheSettings};
use crate::{Error, Result};
use std::path::PathBuf;

/// `target` gives brine's target folder. It is not asked if the user has chosen the cache's.
pub fn settings(args: &Args, target: impl FnOnce() -> Result<PathBuf>) -> Result<CacheSettings> {
    CacheSettings::new(match CacheSettings::chosen_folder(&args.cwd) {
        Some(folder) => folder,
        None => target()?.join("cache"),
    })
}

/// Shows or clears the cache, and returns the text to print.
pub fn run(args: &Args) -> Result<String> {
    let mut words = args.cargo.iter().chain(&args.trailing).map(|word| word.to_string_lossy());
    let mut clears = false;
    while let Some(word) = words.next() {
        match &*word {
            "clear" | "--clear" => clears = true,
            "show" => {}
            "--manifest-path" | "--config" => _ = words.next(),
            _ if word.starts_with("--manifest-path=") || word.starts_with("--config=") => {}
            _ => {
                let problem = format!("`cache` takes `clear` or nothing, not `{word}`");
                return Err(Error::new(problem).help(SEE_HELP));
            }
        }
    }
    let CacheSettings { folder, limit } =
        settings(args, || Ok(Folders::target(&Workspace::find(args)?, args)))?;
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
