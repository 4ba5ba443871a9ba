//! The folders of start files and system libraries, which the command has found for each target.

use crate::Result;
use crate::session::{Session, TARGET_VAR};
use brine_linker::Toolchain;

pub fn find() -> Result<Toolchain> {
    let target = std::env::var(TARGET_VAR).unwrap_or_default();
    let library = Session::inherited()?.and_then(|mut session| session.c_libraries.remove(&target));
    Ok(Toolchain { library_dirs: library.unwrap_or_default().folders })
}
