//! A bitcode file's part in symbol resolution: its list of globals, and its assembly text, which may
//! define symbols too.

use crate::assembly::{Assembler, Source};
use crate::cache::{Cache, Digest};
use crate::error::Cause;
use crate::program::{AssembledText, Bitcode, OpenError, Scaffold, crate_name};
use crate::request::Options;
use crate::services::Host;
use brine_frontend::Producer;
use brine_linker::{Error, InputFile, Result};
use brine_platform::SUPPORTED;
use std::path::PathBuf;

/// The variable from which the driver takes [`Options::tried_llvm_versions`].
pub const TRY_LLVM_VAR: &str = "BRINE_TRY_LLVM";

pub fn open<'a>(
    file: &InputFile<'a>,
    version: Option<u128>,
    options: &Options,
    cache: &Cache<'a>,
) -> Result<Bitcode<'a>> {
    let unreadable = |error: brine_frontend::Error| {
        Error::new(error.to_string()).help(Cause::from(error.kind()).advice()).at(file)
    };
    let producer = brine_frontend::producer(file.bytes).map_err(unreadable)?;
    check_producer(&producer, options).map_err(|error| error.at(file))?;
    let hash = || Digest::of_bytes(file.bytes);
    let digest = version.map_or_else(hash, |it| cache.get_or_put(cache.key(("digest", it)), hash));
    Bitcode::open(file.bytes, digest, cache).map_err(|error| match error {
        OpenError::Unreadable(error) => unreadable(error),
        OpenError::UnknownTarget(target) => {
            let names: Vec<_> = SUPPORTED.iter().map(|platform| platform.name).collect();
            Error::new(format!("brine cannot compile for {target}"))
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

/// Assembles the `global_asm!` and naked functions of each module that has any, all in one run.
pub fn assemble(
    files: &[InputFile],
    modules: &[Result<Bitcode>],
    folder_of: impl Fn(&InputFile) -> Option<PathBuf>,
    host: &dyn Host,
    cache: &Cache,
) -> Vec<Option<Result<AssembledText>>> {
    let mut texts: Vec<_> = files.iter().map(|_| None).collect();
    let with_text = modules.iter().enumerate().filter_map(|(index, module)| {
        let module = module.as_ref().ok().filter(|module| !module.assembly().trim().is_empty())?;
        Some((index, module, Scaffold::new(module), folder_of(&files[index])))
    });
    let with_text: Vec<_> = with_text.collect();
    for alike in with_text.chunk_by(|a, b| {
        a.1.platform.is_compatible_with(b.1.platform) && a.1.producer() == b.1.producer()
    }) {
        // A module of nothing but text does not say which CPU it is for.
        let (first, version) = (alike[0].1, alike[0].1.producer());
        let peers =
            modules.iter().flatten().filter(|it| it.platform.is_compatible_with(first.platform));
        let typical = Bitcode::most_typical(peers).unwrap_or(first);
        let (platform, cpu) = (typical.platform, typical.cpu().unwrap_or_default());
        let sources = alike.iter().map(|(_, _, scaffold, folder)| {
            Source::new(&[scaffold.text()], folder.as_deref(), platform)
        });
        let objects = Assembler { platform, cpu, version, host, cache }
            .assemble(&sources.collect::<Vec<_>>());
        for ((index, _, scaffold, _), object) in alike.iter().zip(objects) {
            texts[*index] =
                Some(object.map(|object| AssembledText::new(object, scaffold)).map_err(|error| {
                    let what = "cannot assemble a `global_asm!` or naked function";
                    Error::new(format!(
                        "{what} in crate `{}`: {error}",
                        crate_name(&files[*index].path)
                    ))
                    .help(Cause::from(&error).advice())
                }));
        }
    }
    texts
}
