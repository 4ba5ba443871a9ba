//! One link: the compiler with its services, and the steps from resolution to the written file.

use super::crash::StageTracker;
use super::files::MappedFiles;
use super::host::Machine;
use super::{macos, output, threads};
use crate::cache::{PackStore, log};
use crate::early_linker::{Confirmation, Note, Prepared};
use crate::pgo::{self, Pgo};
use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Error, Result, digests, early_linker, test_records};
use brine_compiler::{
    Compilation, Compiler, CrateRecord, CrateRecords, FUNCTIONS_COMPILED, FUNCTIONS_REUSED,
    InputModule, Profiling, Request, Services, Stage, Store, TRY_LLVM_VAR, TestReach, crate_name,
    is_compilable_library,
};
use brine_linker::{Image, InputFile, Link, LinkLine, Object, Options, Toolchain, static_library};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct Job<'j> {
    pub settings: &'j Settings,
    pub reporter: &'j Reporter,
    pub stages: &'j StageTracker<'j>,
    pub confirmation: &'j Confirmation,
    compiler: Compiler<'j>,
    afterwards: Afterwards,
    /// See [`Prepared::file`].
    blank: Option<fs::File>,
    /// The size of the image, once it is written.
    written: &'j OnceLock<u64>,
    /// For when the compiler needs the cache no more.
    close_cache: &'j (dyn Fn() + Sync),
}

/// What the process does after a link.
#[derive(Clone, Copy)]
pub enum Afterwards {
    /// It exits, which frees memory far faster than dropping does.
    Exit,
    Continue,
}

/// A link, and a module for each of its bitcode files.
pub type Resolved<'a> = (Link<'a>, Vec<InputModule<'a>>);

pub struct Compiled<'a> {
    pub object: Object<'a>,
    tests: Option<TestReach>,
}

/// Does `work` on the link's threads, with the cache open. What a failed link has cached is kept too.
pub fn run<T: Send>(
    settings: &Settings,
    reporter: &Reporter,
    afterwards: Afterwards,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> Result<T> {
    run_with(Prepared::default(), settings, reporter, afterwards, work)
}

/// As [`run`], with what an early linker has ready.
pub fn run_with<T: Send>(
    Prepared { store: opened, decoded, file: blank, confirmation }: Prepared,
    settings: &Settings,
    reporter: &Reporter,
    afterwards: Afterwards,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> Result<T> {
    opened.iter().for_each(|_| reporter.count("links started early"));
    let mut options = settings.compiler.clone();
    let tried = std::env::var(TRY_LLVM_VAR).unwrap_or_default();
    options.tried_llvm_versions.extend(tried.split_terminator(',').map(|it| it.trim().into()));
    let (stages, written) = (&StageTracker::new(reporter), &OnceLock::new());
    let (confirmation, host) = (&confirmation, &Machine(&confirmation));
    threads::run(settings.threads, confirmation, || {
        let stage = Stage::start(stages, "cache", 0);
        let cache = settings.cache.as_ref().filter(|_| options.allows_cache());
        let store = cache.and_then(|cache| PackStore::reopen(opened, cache));
        drop(stage);

        let crash_hook = stages.crash_hook();
        let services = Services {
            host,
            store: store.as_ref().map(|store| store as &dyn Store),
            progress: stages,
            crash_hook: crash_hook.as_ref().map(|hook| hook as &(dyn Fn(&str) + Sync)),
        };
        let used = OnceLock::new();
        let close = |store: &PackStore| {
            let keys = store.used_keys();
            store.close().unwrap_or_else(|warning| reporter.warn(warning));
            keys
        };
        let close_cache = &|| store.iter().for_each(|store| _ = used.get_or_init(|| close(store)));
        let mut decodable = Vec::new();
        let outcome = stages.catching(|| {
            let compiler = Compiler::new(&options, services)?;
            compiler.adopt(decoded);
            let job = Job {
                settings,
                reporter,
                stages,
                confirmation,
                compiler,
                afterwards,
                blank,
                written,
                close_cache,
            };
            let outcome = work(&job);
            decodable = job.compiler.take_decodable();
            outcome
        });

        confirmation.wait();
        let _stage = Stage::start(stages, "cache", 0);
        close_cache();
        if let (Some(store), Some(&image_size), Some(used)) =
            (&store, written.get(), used.into_inner())
        {
            let compiler_id = store.compiler_id();
            early_linker::leave_note(&Note { compiler_id, image_size, decodable, used });
        }
        if matches!(afterwards, Afterwards::Exit) {
            std::mem::forget(store);
        }
        outcome
    })
}

impl Job<'_> {
    pub fn stage(&self, name: &'static str) -> Stage<'_> {
        Stage::start(self.stages, name, 0)
    }

    /// `record_of` finds the record of an input's crate.
    pub fn resolve<'a>(
        &'a self,
        line: &'a LinkLine,
        toolchain: &Toolchain,
        files: &'a MappedFiles,
        record_of: impl Fn(&Path) -> Option<CrateRecord> + Sync,
        is_whole_program: bool,
    ) -> Result<Resolved<'a>> {
        let _stage = self.stage("resolve");
        let folder_of = |file: &InputFile| record_of(&file.path)?.folder.map(PathBuf::from);
        let version_of = |file: &InputFile| files.version_of(file.bytes);
        let read =
            |files: &[InputFile<'a>]| self.compiler.read_modules(files, folder_of, version_of);
        // Text may act without being named, as by adding to `.init_array`. Cargo would have put it
        // into one object with the code that is named.
        let rules = brine_linker::BitcodeRules {
            prefers_embedded: if is_whole_program { is_compilable_library } else { |_| false },
            is_split: &|archive| record_of(archive).is_some_and(|record| record.is_split),
            is_companion: InputModule::has_assembly,
        };
        Ok(Link::resolve(line, toolchain, files, Some(rules), read)?)
    }

    /// Compiles, and passes on all that the compiler reports.
    pub fn compile<'a>(&'a self, request: Request<'_, 'a>) -> Result<Compiled<'a>> {
        let output = request.link_options.output.file_name().unwrap_or_default();
        let profile;
        let profiling = match &self.settings.pgo {
            None => None,
            Some(Pgo::Count(folder)) => Some(Profiling::Count { folder }),
            Some(Pgo::Use(path)) => {
                let suspect = |_: &Error| self.reporter.suspect(std::slice::from_ref(path));
                profile = pgo::read(path).inspect_err(suspect)?;
                Some(Profiling::Use(&profile))
            }
        };
        let Compilation { object, mut report, garbage } = self.compiler.compile(request, profiling);
        self.release(garbage);
        self.confirmation.wait();
        // What was emitted before a failure is what explains it.
        let folder = self.settings.emit_folder.as_ref().map(|folder| folder.join(output));
        let emitted = std::mem::take(&mut report.emitted);
        let written = folder.map_or(Ok(()), |folder| self.write_emitted(emitted, &folder));
        if let Some(cache) = &self.settings.cache {
            let count = |name| report.counts.iter().find(|it| it.0 == name).map_or(0, |it| it.1);
            let [reused, compiled] = [FUNCTIONS_REUSED, FUNCTIONS_COMPILED].map(count);
            log::add(cache, &log::Event::Link { reused, compiled });
        }
        match (&self.settings.pgo, &report.counters, &report.fit) {
            (Some(Pgo::Count(folder)), Some(it), _) => pgo::counters::install(it, folder.as_ref())?,
            (Some(Pgo::Use(path)), _, Some(fit)) => pgo::announce(fit, path, self.reporter),
            _ => {}
        }
        let tests = report.tests.take();
        self.reporter.add(report);
        let object = object?;
        written.map(|()| Compiled { object, tests })
    }

    /// Compiles, links and writes the image.
    pub fn finish<'a>(
        &'a self,
        (mut link, modules): Resolved<'a>,
        options: &Options,
        crates: &CrateRecords,
        files: &MappedFiles,
    ) -> Result<()> {
        let Compiled { mut object, tests } =
            self.compile(Request { link: &link, link_options: options, modules, crates })?;
        let _stage = self.stage("link");
        // The program and the static libraries in it get one copy of each static.
        for rlib in static_library::join(&mut object, &mut link, files)? {
            self.reporter.warn(format!(
                "a static library holds another build of crate `{}`, so it and the program each \
                 have their own copy of that crate's statics\n  \
                 help: build both again from the same sources, with the same settings",
                crate_name(&rlib)
            ));
        }
        // Much of the layout takes only one thread.
        let image = rayon::join(|| link.finish(&object), self.close_cache).0?;
        // Nobody keeps an old program of tests, and the new one can have its memory in the file cache.
        if tests.is_some() && options.output.is_file() {
            _ = fs::remove_file(&options.output);
        }
        match &image {
            Image::Elf(image) => output::write(image, options, self.blank.as_ref(), self.reporter)?,
            Image::MachO(files) => macos::write(files, &options.output)?,
        }
        _ = self.written.set(options.output.metadata().map_or(0, |file| file.len()));
        if let Some(tests) = tests {
            test_records::note_link(&options.output, tests, digest_of_other_inputs(files));
        }
        self.release(image);
        self.release(object);
        Ok(())
    }

    /// Gets rid of a large value that holds nothing but memory.
    fn release<T>(&self, value: T) {
        match self.afterwards {
            Afterwards::Exit => std::mem::forget(value),
            Afterwards::Continue => drop(value),
        }
    }

    fn write_emitted(&self, files: BTreeMap<String, String>, folder: &Path) -> Result<()> {
        if files.is_empty() {
            let link = folder.file_name().unwrap_or_default().display();
            self.reporter.warn(format!(
                "`--emit` wrote nothing for `{link}`: no reachable function has such a name, \
                 or each was inlined before it had such a form"
            ));
            return Ok(());
        }
        for (name, text) in files {
            let path = folder.join(name);
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
            written.map_err(|cause| Error::io("write", &path, cause))?;
        }
        self.reporter.show(format!("{:>12} into {}", "Emitted", folder.display()));
        Ok(())
    }
}

/// Of the shared libraries and the scripts. The compiler has seen what is used of objects and archives.
fn digest_of_other_inputs(files: &MappedFiles) -> digests::Digest {
    let mut others = files.mapped();
    others
        .retain(|path, _| path.extension().is_none_or(|it| it != "o" && it != "a" && it != "rlib"));
    // rustc's temporary files have other names each time.
    let mut all: Vec<_> = others.into_values().map(digests::of).collect();
    all.sort_unstable();
    digests::of(all)
}
