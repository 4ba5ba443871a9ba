//! Finds the start files and system libraries, which a link line leaves to the C compiler.

use crate::{Error, Result};
use brine_linker::Toolchain;
use std::process::Command;

/// Asks the `cc` that rustc would have linked with. It answers in about a millisecond.
pub fn find() -> Result<Toolchain> {
    let fail = |cause: String| {
        Error::new(format!("cannot ask `cc` where the C library is: {cause}"))
            .help("install a C toolchain, such as Debian's `build-essential`")
    };
    let output = Command::new("cc").arg("-print-search-dirs").env("LC_ALL", "C").output();
    let output = output.map_err(|cause| fail(cause.to_string()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let list = text.lines().find_map(|line| line.strip_prefix("libraries: ="));
    let list = list.ok_or_else(|| fail("it lists no library folders".into()))?;
    Ok(Toolchain { library_dirs: std::env::split_paths(list).filter(|dir| dir.is_dir()).collect() })
}
