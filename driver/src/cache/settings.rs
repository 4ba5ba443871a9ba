//! Where the cache is and how big it may grow.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const FOLDER_VAR: &str = "BRINE_CACHE_DIR";
const LIMIT_VAR: &str = "BRINE_CACHE_SIZE";
const DEFAULT_LIMIT: u64 = 10_000_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CacheSettings {
    pub folder: PathBuf,
    /// In bytes. Zero turns the cache off.
    pub limit: u64,
}

impl CacheSettings {
    /// The folder that the environment names, if it does. A relative one is relative to `cwd`.
    pub fn chosen_folder(cwd: &Path) -> Option<PathBuf> {
        variable(FOLDER_VAR).map(|folder| cwd.join(folder))
    }

    /// The folder that the environment names, or else the user's, or else `cache` in the folder
    /// that `target` gives, which is brine's own within the project's target folder.
    pub fn find(cwd: &Path, target: impl FnOnce() -> Result<PathBuf>) -> Result<Self> {
        Self::new(match Self::chosen_folder(cwd).or_else(users_folder) {
            Some(folder) => folder,
            None => target()?.join("cache"),
        })
    }

    /// Takes the limit from the environment.
    pub fn new(folder: PathBuf) -> Result<Self> {
        let limit = variable(LIMIT_VAR).map_or(Ok(DEFAULT_LIMIT), |text| {
            text.to_str().and_then(parse_size).ok_or_else(|| {
                Error::new(format!("`{LIMIT_VAR}` is `{}`, which is no size", text.display()))
                    .help("give a size such as `500M` or `4G`, or `0` for no cache")
            })
        })?;
        Ok(Self { folder, limit })
    }
}

/// Brine's folder among the user's caches, if it is there or can be made, and is the user's own.
/// Under `sudo` the home may be another's, who could not remove what was left there.
fn users_folder() -> Option<PathBuf> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = if cfg!(target_vendor = "apple") { "Library/Caches" } else { ".cache" };
    let home = || absolute("HOME").filter(|home| home.is_dir());
    let folder = absolute("XDG_CACHE_HOME").or_else(|| Some(home()?.join(in_home)))?.join("brine");
    let nearest = folder.ancestors().find_map(|above| above.metadata().ok())?;
    let is_open_to_all = nearest.mode() & 0o002 != 0 && !folder.exists();
    if nearest.uid() != rustix::process::geteuid().as_raw() && !is_open_to_all {
        return None;
    }
    // It will hold the code of all the user's projects.
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK).is_ok().then_some(folder)
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim().strip_suffix('b').unwrap_or(unit.trim());
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000.0), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    Some((number * f64::powi(base, power as i32)) as u64)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        let sizes = ["0", "1500", "2k", "1.5 GB", " 500m\r", "2KiB", "1Mi"].map(parse_size);
        let bytes = [0, 1500, 2000, 1_500_000_000, 500_000_000, 2048, 1 << 20];
        assert_eq!(sizes, bytes.map(Some));
        assert_eq!(["G", "-1", "1 parsec", "1,5G", "1e3"].map(parse_size), [None; 5]);
    }
}
