//! `cargo brine build` and `explain`, which end by saying where their results are.

use crate::args::Args;
use crate::cargo::{Cargo, print_status};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// With more files than this in a folder, only the folder is named.
const MOST_LISTED: usize = 4;
const MAX_FILE_STEM_CHARS: usize = 60;

pub fn run(args: &Args) -> Result<ExitStatus> {
    let cargo = Cargo::prepare(args)?;
    let (status, products) = cargo.build(args)?;
    if status.success() && !cargo.config.quiet {
        for place in places(&products.shipped, &args.cwd) {
            print_status("Built", &place, args);
        }
    }
    Ok(status)
}

fn places(files: &[PathBuf], cwd: &Path) -> Vec<String> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for file in files.iter().map(|file| file.strip_prefix(cwd).unwrap_or(file)) {
        by_folder.entry(file.parent().unwrap_or(file)).or_default().push(file);
    }
    let describe = |(folder, files): (&Path, Vec<&Path>)| match files.len() {
        0..=MOST_LISTED => files.iter().map(|file| file.display().to_string()).collect(),
        count => vec![format!("{count} files in {}", folder.display())],
    };
    by_folder.into_iter().flat_map(describe).collect()
}

/// Builds, in release unless the user says otherwise, and writes the page about the function that
/// the links have reported on.
pub fn explain(mut args: Args) -> Result<ExitStatus> {
    let function = args.explained().ok_or_else(|| {
        Error::new("`explain` needs the name of a function")
            .help("for example: cargo brine explain my_crate::parse")
    })?;
    args.default_to_release();
    let cargo = Cargo::prepare(&args)?;
    let status = crate::cargo::supervise(&mut cargo.command(&args)?, None)?;
    if !status.success() {
        return Ok(status);
    }
    let explanation = cargo.account(&args)?.into_explanation();
    let page = explanation.page(&function)?;
    let words = function.split(|c: char| !c.is_alphanumeric() && c != '_');
    let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".");
    let folder = cargo.folders.target.join("explain");
    let path = folder.join(format!("{stem:.MAX_FILE_STEM_CHARS$}.html"));
    let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, page));
    written.map_err(|cause| Error::io("write", &path, cause))?;
    super::print(&format!("{}\n", path.display()))
}
