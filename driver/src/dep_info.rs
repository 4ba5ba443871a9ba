//! The `.d` files in which rustc and cargo list what an output was made from.
//!
//! Their first rule is `OUTPUT: SOURCE SOURCE...`, with `\` before a space in a path.

use crate::{Error, Result};
use std::path::{Path, PathBuf};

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

/// Has cargo build the crate again when one of these files or variables changes.
pub fn extend(dep_info: &Path, files: &[PathBuf], variables: &[&str]) -> Result<()> {
    let mut text =
        std::fs::read_to_string(dep_info).map_err(|cause| Error::io("read", dep_info, cause))?;
    let words = files.iter().map(|file| format!(" {}", file.to_string_lossy().replace(' ', "\\ ")));
    text.insert_str(text.find('\n').unwrap_or(text.len()), &words.collect::<String>());
    for name in variables {
        // This is the line that rustc writes for `env!`.
        let escaped =
            |value: String| value.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
        let value = std::env::var(name).map(|value| format!("={}", escaped(value)));
        text += &format!("\n# env-dep:{name}{}\n", value.unwrap_or_default());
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
