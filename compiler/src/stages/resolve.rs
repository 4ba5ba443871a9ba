//! A bitcode file's part in symbol resolution: its list of globals, and its assembly text, which may
//! define symbols too.

use crate::assembly::Assembler;
use crate::cache::Cache;
use crate::error::Cause;
use crate::program::{AssembledText, Bitcode, OpenError, crate_name};
use crate::request::Options;
use crate::services::Host;
use brine_frontend::Producer;
use brine_linker::{Error, InputFile, Result};
use brine_platform::SUPPORTED;
use std::path::PathBuf;

/// The variable from which the driver takes [`Options::tried_llvm_versions`].
pub const TRY_LLVM_VAR: &str = "BRINE_TRY_LLVM";

pub fn open<'a>(file: &InputFile<'a>, options: &Options, cache: &Cache<'a>) -> Result<Bitcode<'a>> {
    let unreadable = |error: brine_frontend::Error| {
        Error::new(error.to_string()).help(Cause::from(error.kind()).advice()).at(file)
    };
    let producer = brine_frontend::producer(file.bytes).map_err(unreadable)?;
    check_producer(&producer, options).map_err(|error| error.at(file))?;
    Bitcode::open(file.bytes, cache).map_err(|error| match error {
        OpenError::Unreadable(error) => unreadable(error),
        OpenError::UnknownTriple(triple) => {
            let names: Vec<_> = SUPPORTED.iter().map(|platform| platform.name).collect();
            Error::new(format!("brine cannot compile for `{triple}`"))
                .help(format!("build for one of {}", names.join(", ")))
                .at(file)
        }
    })
}

/// Refuses the bitcode of a version of LLVM that brine does not know, unless the user has named it.
pub fn check_producer(producer: &Producer, options: &Options) -> Result<()> {
    let version = producer.major().map_or(producer.name().into(), |major| major.to_string());
    if producer.is_known() || options.tried_llvm_versions.contains(&version) {
        return Ok(());
    }
    Err(Error::new(producer.to_string()).help(format!(
        "use a toolchain in that range, or another version of brine; \
         to try it anyway, at the risk of wrong code, set `{TRY_LLVM_VAR}={version}`"
    )))
}

/// Assembles the module's `global_asm!` and naked functions, if it has any.
pub fn assemble(
    module: &Bitcode,
    file: &InputFile,
    folder: impl FnOnce() -> Option<PathBuf>,
    host: &dyn Host,
    cache: &Cache,
) -> Result<Option<AssembledText>> {
    if module.assembly().trim().is_empty() {
        return Ok(None);
    }
    let assembler =
        Assembler { platform: module.platform, version: module.producer(), host, cache };
    AssembledText::new(module, &assembler, folder().as_deref()).map(Some).map_err(|error| {
        let what = "cannot assemble a `global_asm!` or naked function";
        Error::new(format!("{what} in crate `{}`: {error}", crate_name(&file.path)))
            .help(Cause::from(&error).advice())
    })
}
