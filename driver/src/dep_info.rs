//! The `.d` files in which rustc and cargo list what an output was made from.
//!
//! Their first rule is `OUTPUT: SOURCE SOURCE...`, with `\` before a space in a path.

use crate::{Error, Result};
use std::path::{Path, PathBuf};

/// Starts the line that rustc writes for `env!`.
const VARIABLE: &str = "# env-dep:";

/// A file that cannot be read lists nothing.
pub fn sources(dep_info: &Path) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(dep_info).unwrap_or_default();
    let Some((_, list)) = text.lines().find_map(|line| line.split_once(": ")) else {
        return Vec::new();
    };
    // No path holds a NUL, so one can stand for a space meanwhile.
    let list = list.replace("\\ ", "\0");
    list.split(' ')
        .filter(|word| !word.is_empty())
        .map(|word| word.replace('\0', " ").into())
        .collect()
}

/// The variables that `env!` and `option_env!` asked for.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().filter_map(|line| line.strip_prefix(VARIABLE));
    lines.map(|line| line.split_once('=').map_or(line, |(name, _)| name))
}

/// The text with other values for its variables.
pub fn with_values(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let line = |line: &str| match variables(line).next() {
        Some(name) => variable_line(name, value_of(name)),
        None => line.into(),
    };
    text.split_inclusive('\n').map(line).collect()
}

fn variable_line(name: &str, value: Option<String>) -> String {
    let value = value.map(|value| format!("={}", escape_value(&value)));
    format!("{VARIABLE}{name}{}\n", value.unwrap_or_default())
}

pub fn escape_path(path: &str) -> String {
    path.replace(' ', "\\ ")
}

fn escape_value(value: &str) -> String {
    value.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r")
}

/// Has cargo build the crate again when one of these files or variables changes.
pub fn extend(dep_info: &Path, files: &[PathBuf], variables: &[&str]) -> Result<()> {
    let mut text =
        std::fs::read_to_string(dep_info).map_err(|cause| Error::io("read", dep_info, cause))?;
    let words = files.iter().map(|file| format!(" {}", escape_path(&file.to_string_lossy())));
    text.insert_str(text.find('\n').unwrap_or(text.len()), &words.collect::<String>());
    for name in variables {
        text += &format!("\n{}", variable_line(name, std::env::var(name).ok()));
    }
    // The file may be a hard link into a compiler cache.
    std::fs::remove_file(dep_info)
        .and_then(|()| std::fs::write(dep_info, text))
        .map_err(|cause| Error::io("write", dep_info, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_files_are_read_back_with_their_spaces() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "/a\\ b/x.d: src/lib.rs my\\ da\u{a0}ta\n\nsrc/lib.rs:\n").unwrap();
        extend(file.path(), &["/a b/link.map".into()], &[]).unwrap();
        assert_eq!(
            sources(file.path()),
            ["src/lib.rs", "my da\u{a0}ta", "/a b/link.map"].map(Path::new)
        );
    }
}
