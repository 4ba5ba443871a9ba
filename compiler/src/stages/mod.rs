//! The pipeline. Each stage works on the whole program and runs in parallel over functions, so that
//! no crate is a barrier.
//!
//! | Stage | Result |
//! |---|---|
//! | [`resolve`] | Each module's symbols, for the linker. It runs before the others, as the linker finds files. |
//! | [`load`] | The [`Program`](crate::program::Program), its roots, and the bodies that they reach |
//! | [`test_reach`] | In a program of tests, a hash of what each can reach |
//! | [`finished`] | The objects of unchanged modules at opt-level 0, which skip the stages up to `describe` |
//! | [`merge`] | One of each set of identical functions or constants |
//! | [`profile`] | Only for profiles: a first round of the next stage, and then counters or counts in each function |
//! | [`optimize`] | Each function in the form that callers inline, callees first |
//! | [`whole_program`] | Where the program is optimised as a whole: further rounds of that, with what all its functions show |
//! | [`generate`] | Machine code for the functions that are still referred to |
//! | [`describe`] | One object, with unwind tables and DWARF |
//!
//! `resolve`, `load`, `finished`, `optimize`, `generate` and `describe` ask the cache first.

mod context;
mod describe;
mod failures;
mod finished;
mod generate;
mod load;
mod merge;
mod optimize;
mod profile;
pub mod resolve;
mod test_reach;
mod whole_program;
mod worlds;

pub use context::{Context, Garbage};
pub use resolve::TRY_LLVM_VAR;
pub use test_reach::{Reach, TestReach};

use crate::Result;
use crate::program::{Catalogs, InputModule, group_by_crate};
use crate::request::CrateRecords;
use crate::show::Report;
use brine_linker::{Link, Object, Strip};
use load::Loaded;
use optimize::Round;
use worlds::Worlds;

/// A link whose symbols are resolved, and whose bitcode is to be compiled.
pub struct Request<'r, 'a> {
    pub link: &'r Link<'a>,
    pub link_options: &'r brine_linker::Options,
    /// What [`Compiler::read_modules`](crate::Compiler::read_modules) made of each of its bitcode files.
    pub modules: Vec<InputModule<'a>>,
    pub crates: &'r CrateRecords,
}

pub fn run<'a>(
    Request { link, link_options, modules, crates }: Request<'_, 'a>,
    context: &Context<'_, 'a>,
    report: &mut Report,
    garbage: &mut Garbage<'a>,
) -> Result<Object<'a>> {
    if modules.is_empty() {
        return Ok(describe::empty_object());
    }
    let wants_lines = link_options.strip == Strip::Nothing || context.options.needs_lines();
    let is_test = crates.values().any(|record| record.is_test);
    let crates =
        group_by_crate(link.bitcode_files(), crates, &link_options.plugin_options, wants_lines);

    let Loaded { program, mut roots, mut reader, runtime } =
        load::run(context, link_options.kind, crates, modules)?;
    if is_test {
        let _stage = context.stage("tests", 0);
        report.tests = Some(test_reach::find(&program, link, &roots, &mut reader)?);
    }
    let finished = finished::look_up(context, &program, &reader, &mut roots);
    let (bodies, body_cache) = reader.finish(&program, &finished.is_found, garbage)?;
    let (mut merged, debug_index) = merge::run(context, &program, roots, bodies);
    let catalogs = Catalogs::new(&program, &debug_index, &body_cache);
    context.observers.explainer.choose(&program, &merged.bodies, &catalogs);

    // From here on a function's code depends only on its own content and on what it refers to.
    let worlds = Worlds::new(&program, context.pipeline);
    let profile = profile::Step { context, program: &program, runtime };
    let ranks = profile.run(&worlds, &body_cache, &mut merged, report, garbage)?;
    let mut facts = if program.is_whole() {
        whole_program::optimize(context, &program, &worlds, &body_cache, &mut merged, garbage)?
    } else {
        let (bodies, roots) = (std::mem::take(&mut merged.bodies), &merged.roots);
        optimize::run(
            context,
            &program,
            &worlds,
            &body_cache,
            bodies,
            roots,
            &Round::ONLY,
            garbage,
        )?
    };
    let merge::Merged { roots, representatives, .. } = merged;
    let mut generated =
        generate::run(context, &program, &worlds, &catalogs, &mut facts, &roots, report)?;
    ranks.arrange(&program, &mut generated.functions);
    context.observers.resolve_sources(&program, &catalogs, &link_options.output, report);
    finished.count(report);
    let object =
        describe::run(context, &program, &catalogs, &representatives, generated, finished)?;

    let parsed = program.units.iter().filter(|unit| unit.module.is_parsed());
    report.counts.push(("modules parsed".into(), parsed.count() as u64));
    drop((worlds, catalogs));
    garbage.add((program, body_cache, debug_index, facts));
    Ok(object)
}
