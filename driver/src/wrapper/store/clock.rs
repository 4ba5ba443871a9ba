//! Observes whether a run of rustc has had a proc macro read the clock.
//!
//! Some macros do so only on a rare path, as for an example in an error message. A run that has not
//! taken it does not depend on the time. So such a macro is linked with a probe that stands before
//! `clock_gettime`, through which the standard library reads every clock. The probe removes a file that
//! a variable names, and a run is stored only if that file is still there afterwards.

use super::call::Call;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const MARK_VAR: &str = "BRINE_CLOCK_MARK";

/// On other hosts the standard library has other ways to the clock, or the linker has no `--wrap`.
const PROBE: &str = r#"#![no_std]
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("no probe");
extern "C" {
    fn getenv(name: *const u8) -> *const u8;
    fn unlink(path: *const u8) -> i32;
    fn __real_clock_gettime(clock: i32, time: *mut u8) -> i32;
}
#[no_mangle]
pub unsafe extern "C" fn __wrap_clock_gettime(clock: i32, time: *mut u8) -> i32 {
    let mark = getenv("MARK_VAR\0".as_ptr());
    if !mark.is_null() {
        unlink(mark);
    }
    __real_clock_gettime(clock, time)
}
"#;

/// A file that goes when this is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn exists(&self) -> bool {
        self.0.exists()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// Has `rustc` link the proc macro of `call` with the probe, if that can be compiled.
pub fn add_probe(rustc: &mut Command, call: &Call) -> Option<Scratch> {
    // rustc calls a linker such as `rust-lld` with its own arguments, and not with a C compiler's.
    let linker = Path::new(call.unit.codegen("linker").unwrap_or("cc")).file_stem()?.to_str()?;
    (call.unit.codegen("linker-flavor").is_none() && !linker.ends_with("ld")).then_some(())?;
    let [source, object] = ["probe.rs", "probe.o"].map(|name| Scratch(call.beside(name)));
    fs::write(&source.0, PROBE.replace("MARK_VAR", MARK_VAR)).ok()?;
    let mut compiler = Command::new(call.programs.last()?);
    compiler.args(["--crate-name=probe", "--crate-type=lib", "--emit=obj", "-O", "-Cpanic=abort"]);
    compiler.arg(&source.0).arg("-o").arg(&object.0).stdout(Stdio::null()).stderr(Stdio::null());
    compiler.status().ok().filter(|status| status.success())?;
    rustc.arg(format!("-Clink-arg={}", object.0.to_str()?));
    rustc.arg("-Clink-arg=-Wl,--wrap=clock_gettime");
    Some(object)
}

/// The file that the probes remove in this run of `rustc`.
pub fn set_mark(rustc: &mut Command, call: &Call) -> Option<Scratch> {
    let mark = Scratch(call.beside("clock-unread"));
    File::create(&mark.0).ok()?;
    rustc.env(MARK_VAR, &mark.0);
    Some(mark)
}
