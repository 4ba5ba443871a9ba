//! The list of files that a link read, which the linker leaves for the rustc wrapper above it.

use crate::{Error, Result};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The list lies beside the crate's dep-info file.
pub const EXTENSION: &str = "link-inputs";
const LIST_VAR: &str = "BRINE_LINK_INPUTS";

/// Has the links that `command` starts add their inputs to the file `list`.
pub fn request(command: &mut Command, list: &Path) {
    command.env(LIST_VAR, list);
}

pub fn note(inputs: &[PathBuf]) -> Result<()> {
    let Some(list) = std::env::var_os(LIST_VAR) else { return Ok(()) };
    let absolute = inputs.iter().filter_map(|path| std::path::absolute(path).ok());
    let lines: String = absolute.map(|path| format!("{}\n", path.display())).collect();
    let file = std::fs::File::options().create(true).append(true).open(&list);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .map_err(|cause| Error::io("write", list.as_ref(), cause))
}

/// Reads and removes the list. Without a link there is none.
pub fn take(list: &Path) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(list).unwrap_or_default();
    _ = std::fs::remove_file(list);
    text.lines().map(PathBuf::from).collect()
}
