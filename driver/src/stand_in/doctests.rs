//! Doctests, which rustdoc compiles and links itself, past cargo's wrapper.
//!
//! They are brine's only if cargo calls brine as its rustdoc too. Otherwise rustc's own linker gets
//! the libraries' bitcode: lld compiles it with LLVM, and other linkers refuse it.

use super::build::{Build, start_monitor};
use super::caller::Caller;
use crate::config::enabled::{self, RUSTDOC_KEY};
use crate::programs::replace_process;
use crate::wrapper::rustc_args::RustcArgs;
use crate::wrapper::{self, ownership};
use crate::{Result, crate_record};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

pub fn rustdoc(args: &[OsString], unit: &RustcArgs) -> Result<ExitStatus> {
    if ownership::is_already_wrapped(unit) {
        return Err(replace_process(&mut wrapper::rustdoc_command(args, unit, None)));
    }
    let caller = Caller::find()?;
    let user_rustdoc = enabled::behind_brine(RUSTDOC_KEY, &caller.sources);
    let mut rustdoc = wrapper::rustdoc_command(args, unit, user_rustdoc.as_deref());
    // Another wrapper may have taken brine's place for this build.
    let is_brines = |library: &&Path| {
        crate_record::of_input(&library.with_extension("rlib")).is_ok_and(|record| record.is_some())
    };
    if let Some(library) = unit.externs().find(is_brines).filter(|_| unit.is_test) {
        let rustc = enabled::chosen("rustc", &caller.sources).unwrap_or("rustc".into());
        let build = Build::find(caller, unit, library, &rustc)?;
        if let Ok(platform) = build.platform(unit) {
            let monitor = start_monitor()?;
            let session = build.session(unit, platform, Some(&monitor))?;
            wrapper::hand_over_doctests(&mut rustdoc, unit, platform, &session)?;
            return wrapper::run(&mut rustdoc);
        }
    }
    Err(replace_process(&mut rustdoc))
}
