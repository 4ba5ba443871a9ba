//! sccache, from conda-forge. Debian's is too old for the settings that the docs give.

use crate::{Result, process};
use brine_machines::unpacked_programs;
use std::process::Command;

pub fn install() -> Result<()> {
    let link = unpacked_programs().join("sccache");
    if link.exists() {
        return Ok(());
    }
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "sccache", "--prefix"]);
    let prefix = unpacked_programs().with_file_name("sccache");
    process::run(create.arg(prefix)).map_err(|cause| format!("a test needs sccache: {cause}"))?;
    std::fs::create_dir_all(unpacked_programs())?;
    Ok(std::os::unix::fs::symlink("../sccache/bin/sccache", link)?)
}
