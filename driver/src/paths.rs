//! Tidying and matching paths.

use crate::{Error, Result};
use std::path::{Component, Path, PathBuf};

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::io("find", ".".as_ref(), cause))
}

/// The path without `.` and, where no link makes that wrong, without `..`.
pub fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir {
            result.push(component);
            continue;
        }
        if result.is_symlink() {
            result = result.canonicalize().unwrap_or(result);
        }
        result.pop();
    }
    result
}

/// The paths in `folder` that match a glob pattern.
pub fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let paths = glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten();
    paths.map(|path| normal(&path)).collect()
}
