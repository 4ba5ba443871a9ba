//! `cargo brine cache`.

use crate::args::Args;
use crate::cache::log::{self, CrateEvent, Event};
use crate::cache::{self, CacheSettings};
use crate::cargo::Workspace;
use crate::cargo::folders::Folders;
use crate::{Error, Result};
use std::collections::{BTreeMap, BTreeSet};

/// Of the crates that were compiled for one reason.
const MOST_NAMED: usize = 6;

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
        CacheSettings::find(&args.cwd, || Ok(Folders::target(&Workspace::find(args)?, args)))?;
    let contents = cache::contents(&folder).map_err(|cause| Error::io("read", &folder, cause))?;
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    let (entries, crates, size) = (contents.entries, contents.crates, megabytes(contents.bytes()));
    if clears {
        cache::clear(&folder).map_err(|cause| Error::io("clear", &folder, cause))?;
        let folder = folder.display();
        return Ok(format!(
            "removed {entries} entries and {crates} crates, {size}, from {folder}\n"
        ));
    }
    let limit = if limit == 0 { "0, so the cache is off".into() } else { megabytes(limit) };
    let history = history(&log::read(&folder));
    let (folder, in_crates) = (folder.display(), megabytes(contents.crate_bytes));
    Ok(format!(
        "folder   {folder}\nentries  {entries}\ncrates   {crates}\n\
         size     {size}, of which crates take {in_crates}\nlimit    {limit}\n{history}"
    ))
}

fn history(events: &[Event]) -> String {
    let (mut crates, mut functions) = (Vec::new(), [0u64; 2]);
    for event in events {
        match event {
            Event::Crate(event) => crates.push(event),
            Event::Link { reused, compiled } => {
                functions =
                    [functions[0].saturating_add(*reused), functions[1].saturating_add(*compiled)];
            }
        }
    }
    let mut text = String::new();
    if !events.is_empty() {
        let functions = format!("{} hits, {} misses", functions[0], functions[1]);
        text += &format!("\nrecent functions  {functions}\nrecent crates     {}\n", score(&crates));
    }
    let Some(CrateEvent { build, .. }) = crates.last().copied() else { return text };
    crates.retain(|event| event.build == *build);
    text += &format!("last build        {}, in {}\n", score(&crates), build.0);
    let mut reasons = BTreeMap::<_, BTreeSet<_>>::new();
    for CrateEvent { name, miss, .. } in crates {
        miss.iter().for_each(|reason| _ = reasons.entry(reason).or_default().insert(&**name));
    }
    for (reason, names) in reasons {
        let named = Vec::from_iter(names.iter().copied().take(MOST_NAMED)).join(", ");
        text += &match names.len().saturating_sub(MOST_NAMED) {
            0 => format!("  {named}: {reason}\n"),
            others => format!("  {named} and {others} more: {reason}\n"),
        };
    }
    text
}

fn score(crates: &[&CrateEvent]) -> String {
    let misses = crates.iter().filter(|event| event.miss.is_some()).count();
    format!("{} hits, {misses} misses", crates.len() - misses)
}
