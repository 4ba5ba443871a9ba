//! What the user asked of the compiler and linker, as it reaches the linker process.

use crate::cache::CacheSettings;
use crate::pgo::Pgo;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The options of one build. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub compiler: brine_compiler::Options,
    /// An exact number of threads. Without one, threads come from cargo's jobserver.
    pub threads: Option<usize>,
    /// With `--emit`, each link's files go into a folder of their own under this one.
    pub emit_folder: Option<PathBuf>,
    /// Save each link in a folder of its own under this one, for `cargo brine replay`.
    pub save_links: Option<PathBuf>,
    pub cache: Option<CacheSettings>,
    /// Each link sets its own.
    #[serde(skip)]
    pub pgo: Option<Pgo>,
}
