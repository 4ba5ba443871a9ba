//! Generates machine code for the functions that are still named after optimisation, or finds it in
//! the cache.

use super::body::Contents;
use super::failure::{Failure, Failures};
use super::inline_assembly::{self, Paused, Spliced};
use super::inquiry::{Answer, Answers, Inquiry, Numbering, Outcome, Question, note};
use super::known::{Known, Optimized, Worlds};
use super::observe::{Tracer, Watch};
use super::program::{Program, reach};
use crate::Result;
use crate::report::{FUNCTIONS_COMPILED, FUNCTIONS_REUSED, Stage};
use crate::settings::EmitForm;
use brine_backend_common::backend;
use brine_backend_common::compiled::CompiledFunction;
use brine_linker::{Definition, Link, OutputKind};
use brine_middle::{Data, Graph, Schedule, SymbolId};
use brine_platform::ImageFormat;
use rayon::iter::Either;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// What the image is to hold, in the order of the symbols.
pub struct Generated {
    pub functions: Vec<Code>,
    pub data: Vec<(SymbolId, Data)>,
    pub spliced: Spliced,
}

pub struct Code {
    pub symbol: SymbolId,
    pub is_cold: bool,
    pub compiled: CompiledFunction,
}

/// A function that needs code.
struct Task {
    symbol: SymbolId,
    /// Absent if it has not been decoded.
    graph: Option<Box<Graph>>,
    work: u64,
    has_asm: bool,
}

pub fn machine_code(
    program: &Program,
    link: &Link,
    mut known: Known,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Generated> {
    let is_live = live_symbols(program, &known, roots);
    let is_emitted = |id: SymbolId| is_live[id.index()] && !program.symbol(id).is_external;
    let tasks = tasks(program, &mut known, is_emitted);
    let generator = Generator {
        program,
        known: &known,
        watch,
        stage: watch.reporter.stage("generate", tasks.iter().map(|task| task.work).sum()),
        worlds: Worlds::new(program, watch.pipeline.as_ref()),
        is_near: near_symbols(program, link, &is_live),
        is_generated: is_live.iter().map(|_| AtomicBool::new(false)).collect(),
    };
    let failures = Failures::default();
    let generate = |task: Task| failures.note(task.symbol, generator.generate(task));
    let generate_all = |tasks: Vec<_>| -> (Vec<Code>, Vec<Paused>) {
        tasks.into_iter().par_bridge().filter_map(generate).partition_map(|outcome| outcome)
    };
    // The assembler runs while the functions that cannot need it are compiled.
    let (early, rest) = tasks.into_iter().partition(|task| task.has_asm);
    let with_assembly = || {
        let (functions, paused) = generate_all(early);
        (functions, inline_assembly::finish(program, paused, &generator, watch, &failures))
    };
    let ((mut functions, (resumed, spliced)), (rest, _)) =
        rayon::join(with_assembly, || generate_all(rest));
    functions.extend(resumed.into_iter().chain(rest));
    failures.into_result(program)?;
    functions.sort_by_cached_key(|code| (program.outer(code.symbol), code.symbol));
    generator.report_counts();
    drop(generator);

    let bodies =
        known.bodies.par_iter_mut().enumerate().map(|(id, body)| (SymbolId::new(id), body));
    let data = bodies.filter(|&(id, _)| is_emitted(id)).filter_map(|(id, body)| {
        match &mut body.as_mut()?.contents {
            Contents::Data(data) => Some((id, std::mem::take(data))),
            Contents::Function(_) => None,
        }
    });
    let data = data.collect();
    watch.settings.discard(known);
    Ok(Generated { functions, data, spliced })
}

/// Takes the graphs that need code, and drops the others.
fn tasks(
    program: &Program,
    known: &mut Known,
    is_emitted: impl Fn(SymbolId) -> bool + Sync,
) -> Vec<Task> {
    let functions = known.functions.par_iter_mut().enumerate();
    let functions = functions.filter_map(|(id, done)| Some((SymbolId::new(id), done.get_mut()?)));
    let tasks = functions.flat_map_iter(|(outer, function)| {
        let graphs = [outer, program.inner(outer)].into_iter().zip(function.take_graphs());
        let parts = graphs.zip(&function.parts).filter(|&((symbol, _), _)| is_emitted(symbol));
        parts.map(|((symbol, graph), part)| Task {
            symbol,
            graph: graph.map(Box::new),
            work: part.work,
            has_asm: part.has_asm,
        })
    });
    let mut tasks: Vec<_> = tasks.collect();
    // A big function that came last would keep one thread busy alone.
    tasks.sort_by_key(|task| Reverse(task.work));
    tasks
}

struct Generator<'g, 'a> {
    program: &'g Program<'a>,
    known: &'g Known,
    watch: &'g Watch<'g>,
    stage: Stage<'g>,
    worlds: Worlds<'g>,
    is_near: Vec<bool>,
    /// For each symbol, whether the back end has had to run.
    is_generated: Vec<AtomicBool>,
}

impl Generator<'_, '_> {
    fn generate(&self, task: Task) -> Result<Either<Code, Paused>, Failure> {
        let (program, Task { symbol, graph, work, .. }) = (self.program, task);
        let started = Instant::now();
        let (function, part) = self.known.function(symbol).expect("a task is for one that is done");
        let world = (Worlds::key(program, symbol), self.watch.disabled_for(program, symbol));
        let subject = ("code", function.digest, part, world, self.options(symbol));
        let mut inquiry = Inquiry::new(self.watch.cache, self, subject);
        function.symbols.iter().for_each(|&named| inquiry.name(named));
        let outcome = match inquiry.recall::<(bool, CompiledFunction)>() {
            Some(Outcome { value: (is_cold, mut compiled), symbols }) => {
                compiled.map_symbols(|number| symbols[number.index()]);
                Ok(Either::Left(Code { symbol, is_cold, compiled }))
            }
            None => self.watch.trace(program, symbol, "lower", |tracer| {
                self.is_generated[symbol.index()].store(true, Relaxed);
                let graph = graph.map_or_else(|| function.decode_graph(part), |graph| *graph);
                let graph =
                    self.worlds.of(program, symbol, &graph).lower(graph, self.known, tracer)?;
                let mut outcome = self.compile(symbol, &graph, tracer)?;
                // Code that waits for the assembler is made anew each time. Its text is cached.
                if let Either::Left(code) = &mut outcome {
                    tracer.step("cache", || keep(inquiry, code));
                }
                Ok(outcome)
            }),
        };
        self.stage.advance(work);
        self.stage.note_chain(started.elapsed().as_nanos() as u64);
        outcome
    }

    fn options(&self, symbol: SymbolId) -> backend::Options {
        backend::Options {
            format: if self.program.is_for_macos { ImageFormat::MachO } else { ImageFormat::Elf },
            image: match self.program.output {
                OutputKind::Executable => backend::ImageKind::FixedExecutable,
                OutputKind::Pie => backend::ImageKind::PositionIndependentExecutable,
                OutputKind::Shared => backend::ImageKind::SharedLibrary,
            },
            code_model: self.program.unit(symbol).module.code_model(),
            verify: self.watch.verifies,
            listing: false,
        }
    }

    fn compile(
        &self,
        symbol: SymbolId,
        graph: &Graph,
        tracer: &Tracer,
    ) -> Result<Either<Code, Paused>, Failure> {
        let schedule = tracer.step("schedule", || Schedule::new(graph));
        tracer.emit_schedule(graph, &schedule);
        let options =
            backend::Options { listing: tracer.wants(&EmitForm::Assembly), ..self.options(symbol) };
        let is_cold = graph.function.cold;
        tracer
            .step("back end", || {
                let allocated = self.program.target.allocate(graph, &schedule, &options, self)?;
                Ok(match allocated.needs_assembler() {
                    true => Either::Right(Paused { symbol, is_cold, allocated }),
                    false => Either::Left(Code {
                        symbol,
                        is_cold,
                        compiled: finished(allocated.emit(&[], self).0, tracer),
                    }),
                })
            })
            .map_err(|error: backend::Error| Failure::unsupported(error))
    }

    /// A function counts as reused if neither the optimiser nor the back end has run for it.
    fn report_counts(&self) {
        let is_generated = |id: SymbolId| self.is_generated[id.index()].load(Relaxed);
        let (mut optimized, mut generated, mut compiled, mut reused) = (0, 0, 0, 0);
        for (id, function) in (0..).map(SymbolId).zip(&self.known.functions) {
            let Some(is_recalled) = function.get().map(|f| Optimized::is_recalled(f)) else {
                continue;
            };
            let has_new_code = is_generated(id) || is_generated(self.program.inner(id));
            optimized += u64::from(!is_recalled);
            generated += u64::from(has_new_code);
            *(if is_recalled && !has_new_code { &mut reused } else { &mut compiled }) += 1;
        }
        let reporter = self.watch.reporter;
        reporter.count("functions optimised", optimized);
        reporter.count("functions generated", generated);
        reporter.count(FUNCTIONS_COMPILED, compiled);
        reporter.count(FUNCTIONS_REUSED, reused);
    }
}

fn keep(inquiry: Inquiry, Code { is_cold, compiled, .. }: &mut Code) {
    let mut numbering = Numbering::new();
    compiled.map_symbols(|symbol| SymbolId(numbering.number(symbol)));
    inquiry.keep(&(*is_cold, &*compiled), &numbering.symbols);
    compiled.map_symbols(|number| numbering.symbols[number.index()]);
}

/// Emits the listing, if one was asked for.
pub fn finished(compiled: backend::Compiled, tracer: &Tracer) -> CompiledFunction {
    if let Some(listing) = &compiled.listing {
        tracer.emit_assembly(listing);
    }
    compiled.function
}

fn live_symbols(program: &Program, known: &Known, roots: &[SymbolId]) -> Vec<bool> {
    reach(program.symbols.len(), roots, |symbol| {
        let function = known.function(symbol).filter(|_| !program.symbol(symbol).is_external);
        let data = known.body(symbol).filter(|body| body.as_data().is_some());
        let named = function.into_iter().flat_map(|(function, part)| function.named_by(part));
        named.chain(data.into_iter().flat_map(|body| body.named.iter().copied()))
    })
}

fn near_symbols(program: &Program, link: &Link, is_live: &[bool]) -> Vec<bool> {
    let is_near = program.symbols.iter().zip(is_live).zip(0..).map(|((symbol, &is_live), id)| {
        if !symbol.is_external {
            return !(symbol.is_preemptible || is_live && program.is_large_data(SymbolId(id)));
        }
        is_live
            && match link.definition(symbol.name) {
                Definition::Native(_) => {
                    program.output != OutputKind::Shared && !link.is_far(symbol.name)
                }
                // What the linker defines may be a plain number, which does not move with the code.
                Definition::Linker | Definition::Undefined => {
                    program.output == OutputKind::Executable && !symbol.is_weak_reference
                }
                _ => false,
            }
    });
    is_near.collect()
}

/// Nothing is known of a definition outside the bitcode.
fn alignment(program: &Program, id: SymbolId) -> u32 {
    let symbol = program.symbol(id);
    symbol.home.filter(|_| !symbol.is_external).map_or(1, |home| program.global(home).align)
}

impl backend::Symbols for Generator<'_, '_> {
    fn is_near(&self, symbol: SymbolId) -> bool {
        note(Question::IsNear, symbol);
        self.is_near[symbol.index()]
    }

    fn alignment(&self, symbol: SymbolId) -> u32 {
        note(Question::Alignment, symbol);
        alignment(self.program, symbol)
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.program.label(symbol)
    }
}

impl Answers for Generator<'_, '_> {
    fn answer(&self, question: Question, symbol: SymbolId) -> Answer<'_> {
        match question {
            Question::IsNear => self.is_near[symbol.index()].into(),
            Question::Alignment => {
                Answer { digest: alignment(self.program, symbol).into(), symbols: &[] }
            }
            _ => self.known.answer(question, symbol),
        }
    }
}
