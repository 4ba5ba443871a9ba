//! `cargo xtask generate`: compares brine with rustc on random cases.

use crate::{Result, options, process, root};
use brine_generator::{CASES_PER_BINARY, Chain, OPT_LEVELS, Program, Project, Signature, compare};

pub fn run(args: &[String]) -> Result<()> {
    let (mut seed, mut cases, mut target) = (0, 1000, None);
    let (mut kinds, mut levels) = (Vec::new(), OPT_LEVELS.to_vec());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let mut value = || options::value_of(arg, &mut args);
        match &**arg {
            "--seed" => seed = options::number(arg, value()?)?,
            "--cases" => cases = options::number(arg, value()?)?,
            "--target" => target = Some(value()?),
            "--levels" => levels = value()?.split(',').collect(),
            kind @ ("programs" | "signatures" | "intrinsics") => kinds.push(kind),
            _ => return Err(format!("unknown argument `{arg}`; see `cargo xtask help`").into()),
        }
    }
    if let Some(level) = levels.iter().find(|level| !OPT_LEVELS.contains(level)) {
        return Err(format!("`{level}` is not among the levels {}", OPT_LEVELS.join(",")).into());
    }
    if kinds.is_empty() {
        kinds = vec!["programs", "signatures", "intrinsics"];
    }
    let end = seed.checked_add(cases).ok_or("the last seed is too large; lower `--seed`")?;
    let brine = process::optimised_brine()?;
    for kind in kinds {
        let project = Project::new(&brine, &root().join("target/generate").join(kind), target)?;
        let compare = match kind {
            "programs" => compare::<Program>,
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
