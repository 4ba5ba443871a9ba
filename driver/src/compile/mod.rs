//! Turns the bitcode of a resolved link into objects for the linker.
//!
//! Each stage works on the whole program and runs in parallel over functions, so that no crate is
//! a barrier. No result depends on the number of threads or on their timing.

mod bitcode;
mod body;
mod explained;
mod failure;
mod generate;
mod import;
mod inline_assembly;
mod inquiry;
mod known;
mod links;
mod merge;
mod module_assembly;
mod modules;
mod object;
mod observe;
mod optimize;
mod order;
mod program;
mod read;
mod readings;
mod remarks;
mod roots;
mod sources;

pub use modules::{Parsed, crate_name, parse_module};

use crate::Result;
use crate::cache::Cache;
use crate::link::Records;
use crate::report::Reporter;
use crate::settings::Settings;
use brine_linker::{Compiled, Link, Options};
use observe::Watch;
use program::Program;

/// What one link asks of the compiler.
pub struct Job<'j> {
    pub options: &'j Options,
    pub records: &'j Records,
    pub settings: &'j Settings,
    pub reporter: &'j Reporter,
    pub cache: &'j Cache,
}

/// `modules` are those of the link's bitcode files.
pub fn compile<'a>(
    link: &Link<'a>,
    modules: Vec<Parsed<'a>>,
    job: &Job,
) -> Result<Vec<Compiled<'a>>> {
    let watch = Watch::new(job)?;
    let compiled = run_stages(link, modules, job, &watch);
    // What was emitted before a failure is what explains it.
    let finished = watch.finish();
    compiled.and_then(|compiled| finished.map(|()| compiled))
}

fn run_stages<'a>(
    link: &Link<'a>,
    modules: Vec<Parsed<'a>>,
    job: &Job,
    watch: &Watch,
) -> Result<Vec<Compiled<'a>>> {
    let stage = job.reporter.stage("read", 0);
    let mut program = Program::new(link, modules, job)?;
    let mut roots = roots::find(&mut program, link);
    let mut bodies = read::reachable(&program, &roots, watch)?;
    roots::add_named_in_templates(&mut program, &mut roots, &mut bodies, watch)?;
    drop(stage);

    let stage = job.reporter.stage("import", 0);
    import::small_functions(&mut program, link, &mut bodies, watch)?;
    read::save(&program, watch);
    drop(stage);

    let stage = job.reporter.stage("merge", 0);
    merge::identical(&mut program, &mut bodies, &mut roots);
    program.add_inner_symbols();
    watch.explained.choose(&program, &bodies, job.settings.explain.as_deref());
    drop(stage);

    // From here on a function's code depends only on its own content and that of what it names.
    let known = optimize::callees_first(&program, bodies, &roots, watch)?;
    let generated = generate::machine_code(&program, link, known, &roots, watch)?;

    if let Some(folder) = &job.settings.remarks {
        job.reporter.remark(watch.remarks.take_lines(&program, folder));
    }
    job.reporter.explain(watch.explained.take(&program, &job.options.output));

    let stage = job.reporter.stage("describe", 0);
    let object = object::build(&program, generated, job.cache)?;
    drop(stage);

    let parsed = program.units.iter().filter(|unit| unit.module.is_parsed());
    job.reporter.count("modules parsed", parsed.count() as u64);
    job.settings.discard(program);
    Ok(vec![Compiled::Object(object)])
}
