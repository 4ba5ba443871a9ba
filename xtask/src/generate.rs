//! `cargo xtask generate`: compares brine with rustc on random cases.

use crate::{Result, process, root};
use brine_generator::{
    CASES_PER_BINARY, Case, Chain, Loop, OPT_LEVELS, Program, Project, Signature, compare,
};
use clap::builder::PossibleValuesParser;

const KINDS: [&str; 4] = ["programs", "loops", "signatures", "intrinsics"];

#[derive(clap::Args)]
pub struct Options {
    /// Without any, all that the target has
    #[arg(value_parser = KINDS)]
    kinds: Vec<String>,
    /// The first case
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many of each kind
    #[arg(long, value_name = "N", default_value_t = 1000)]
    cases: u64,
    /// The opt-levels to try; with `i`, incrementally
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values = OPT_LEVELS)]
    #[arg(value_parser = PossibleValuesParser::new(OPT_LEVELS))]
    levels: Vec<String>,
    /// Build for this target, and run in QEMU
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

pub fn run(Options { kinds, seed, cases, levels, target }: Options) -> Result<()> {
    let (levels, target) = (Vec::from_iter(levels.iter().map(String::as_str)), target.as_deref());
    let end = seed.checked_add(cases).ok_or("the last seed is too large; lower `--seed`")?;
    let host = process::host()?;
    let exists = |kind: &&str| *kind != "intrinsics" || Chain::exists_for(target.unwrap_or(&host));
    let mut kinds = Vec::from_iter(kinds.iter().map(String::as_str));
    if let Some(kind) = kinds.iter().find(|kind| !exists(kind)) {
        return Err(format!("there are no generated {kind} for this target").into());
    } else if kinds.is_empty() {
        kinds.extend(KINDS.into_iter().filter(exists));
    }
    let brine = process::optimised_brine()?;
    for kind in kinds {
        let folder = root().join("target/generate").join(target.unwrap_or(&host)).join(kind);
        let project = Project::new(&brine, &folder, target)?;
        let compare = match kind {
            "programs" => compare::<Program>,
            "loops" => compare::<Loop>,
            "signatures" => compare::<Signature>,
            _ => compare::<Chain>,
        };
        for first in (seed..end).step_by(CASES_PER_BINARY) {
            let next = end.min(first.saturating_add(CASES_PER_BINARY as u64));
            compare(&project, first..next, &levels)?;
            println!("{kind}: {} of {cases} agree", next - seed);
        }
    }
    Ok(())
}
