//! Internal to brine: the whole-program compiler, from the bitcode of a link to one object.
//!
//! ```text
//! let compiler = Compiler::new(&options, services)?;
//! let (link, modules) = Link::resolve(.., |files| compiler.read_modules(files, ..))?;
//! let compiled = compiler.compile(Request { link: &link, modules, .. }, None);
//! link.finish(&compiled.object?)
//! ```
//!
//! | Folder | Holds |
//! |---|---|
//! | `stages` | The pipeline, which `stages/mod.rs` shows on one screen |
//! | `program` | What the stages work on: crates, modules, symbols and bodies |
//! | `cache` | What they remember between compilations, and under which keys |
//! | `profile` | What programs have counted, and its text |
//! | `show` | What they tell the user: progress, times, `--emit`, `--remarks` and `explain` |
//! | `assembly` | The text of `asm!` and `global_asm!`, on its way to the assembler and back |
//!
//! The compiler reads no environment variable, touches no file and starts no process: the caller
//! does such things for it, as [`Services`]. It keeps no global state and frees all that it
//! allocates, so one process may compile any number of programs. `clippy.toml` enforces this.
//!
//! Work runs on the caller's rayon pool. The object depends on neither the number of threads nor
//! the contents of the cache.

mod assembly;
mod cache;
mod error;
mod pool;
mod profile;
mod program;
mod request;
mod services;
mod show;
mod stages;

pub use brine_frontend::LLVM_VERSIONS;
pub use brine_middle::OptLevel;
pub use cache::{Decodable, Decoded};
pub use error::{Error, Result};
pub use profile::{Counters, Damage, Fit, Profile, Profiling};
pub use program::{InputModule, architecture_of_bitcode, crate_name, is_compilable_library};
pub use request::{
    Bisect, CrateRecord, CrateRecords, DebugInfo, Emit, EmitForm, Options, RemarkFilter,
};
pub use services::{
    AssemblyError, AssemblyText, Complaint, HOST_SECTION, Host, Key, Progress, Services, Store,
};
pub use show::{Explanation, FUNCTIONS_COMPILED, FUNCTIONS_REUSED, Report, Stage, StepTime};
pub use stages::{Garbage, Reach, Request, TRY_LLVM_VAR, TestReach};

use brine_linker::{BitcodeSymbol, InputFile, Object};
use brine_middle::Pipeline;
use cache::Cache;
use program::AssembledText;
use rayon::prelude::*;
use show::Observers;
use std::path::PathBuf;

/// Compiles one link. Its results borrow from it, as they do from the link's inputs.
pub struct Compiler<'s> {
    options: &'s Options,
    services: Services<'s>,
    cache: Cache<'s>,
    pipeline: Option<Pipeline>,
    /// Each module's assembly. The linker borrows the names in it, so it stays in place.
    assembled: boxcar::Vec<AssembledText>,
}

/// The outcome of [`Compiler::compile`].
pub struct Compilation<'a> {
    pub object: Result<Object<'a>>,
    /// After a failure, it tells of the work up to there.
    pub report: Report,
    pub garbage: Garbage<'a>,
}

impl<'s> Compiler<'s> {
    /// Fails if the options name a phase or a pipeline that does not exist.
    pub fn new(options: &'s Options, services: Services<'s>) -> Result<Self> {
        options.check_phase_names()?;
        Ok(Self {
            options,
            services,
            cache: Cache::new(services.store, options),
            pipeline: options.parse_pipeline()?,
            assembled: boxcar::Vec::new(),
        })
    }

    /// Spares it decoding these entries of its store.
    pub fn adopt(&self, decoded: Decoded) {
        self.cache.adopt(decoded);
    }

    /// The entries that it has read so far, and that a later compilation may want [`Decoded`].
    pub fn take_decodable(&self) -> Vec<Decodable> {
        self.cache.take_decodable()
    }

    /// Lists the symbols of bitcode files for the linker, which calls this as it resolves them.
    ///
    /// `folder_of` says where rustc ran. It is asked only about modules that have assembly text,
    /// which may include files from there. `version_of` may give a number that no file with other bytes
    /// has ever had, which spares hashing them again.
    pub fn read_modules<'a>(
        &'a self,
        files: &[InputFile<'a>],
        folder_of: impl Fn(&InputFile) -> Option<PathBuf>,
        version_of: impl Fn(&InputFile) -> Option<u128> + Sync,
    ) -> Vec<brine_linker::Result<(InputModule<'a>, Vec<BitcodeSymbol<'a>>)>> {
        let (host, cache) = (self.services.host, &self.cache);
        let open = |file| stages::resolve::open(file, version_of(file), self.options, cache);
        let opened: Vec<_> = files.par_iter().map(open).collect();
        let texts = stages::resolve::assemble(files, &opened, folder_of, host, cache);
        let modules = opened.into_par_iter().zip(texts).map(|(bitcode, text)| {
            let assembly = text.transpose()?.map(|text| &self.assembled[self.assembled.push(text)]);
            let module = InputModule { bitcode: bitcode?, assembly };
            let symbols = module.linker_symbols();
            Ok((module, symbols))
        });
        modules.collect()
    }

    pub fn compile<'a>(
        &'a self,
        request: Request<'_, 'a>,
        profiling: Option<Profiling>,
    ) -> Compilation<'a> {
        let (observers, mut garbage) =
            (Observers::new(self.options, self.services), Garbage::default());
        let context = stages::Context {
            options: self.options,
            pipeline: self.pipeline.as_ref(),
            services: self.services,
            cache: &self.cache,
            link: request.link,
            profiling,
            observers: &observers,
        };
        let mut report = Report::default();
        let object = stages::run(request, &context, &mut report, &mut garbage);
        observers.finish(&mut report);
        Compilation { object, report, garbage }
    }
}
