//! Generates machine code for the functions that are still referred to after optimisation, or finds
//! it in the cache.

mod addresses;
mod code;
mod inline_assembly;
mod neighbours;
mod outlined;
mod scopes;
mod small;

pub use addresses::Addresses;
pub use code::Code;
pub use inline_assembly::Spliced;
pub use scopes::BoundBatch;

use super::context::Context;
use super::failures::Failures;
use super::optimize::Facts;
use super::worlds::Worlds;
use crate::Result;
use crate::cache::{Answer, Answers, Hit, Numbering, Query, Question, QuestionLog};
use crate::error::{Cause, Failure};
use crate::program::{Catalogs, Contents, LocalSymbol, Program, Variant};
use crate::show::{FUNCTIONS_COMPILED, FUNCTIONS_REUSED, FunctionObserver, Report, Stage};
use brine_backend_common::backend::{self, Symbols};
use brine_backend_common::compiled::CompiledFunction;
use brine_linker::OutputKind;
use brine_middle::{Data, Graph, Lowered, Schedule, SymbolId};
use code::Paused;
use rayon::iter::Either;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// What the image is to hold, in its order.
#[derive(Default)]
pub struct Generated {
    pub functions: Vec<Code>,
    pub data: Vec<(SymbolId, Data)>,
    /// See [`Facts::never_written`].
    pub never_written: Vec<bool>,
    pub spliced: Spliced,
}

/// A function that needs code.
struct Task {
    symbol: SymbolId,
    /// Absent if it has not been decoded.
    graph: Option<Box<Graph>>,
    work: u64,
    has_asm: bool,
}

pub fn run<'a>(
    context: &Context<'_, 'a>,
    program: &Program<'a>,
    worlds: &Worlds,
    catalogs: &Catalogs,
    facts: &mut Facts<'a>,
    roots: &[SymbolId],
    report: &mut Report,
) -> Result<Generated> {
    let is_live = facts.live_symbols(program, roots);
    let is_emitted = |id: SymbolId| is_live[id.index()] && !program.symbol(id).is_external;
    let mut tasks = tasks(facts, is_emitted);
    let mut generator = Generator {
        context,
        program,
        facts,
        worlds,
        stage: context.stage("generate", tasks.iter().map(|task| task.work).sum()),
        addresses: Addresses::new(program, context.link, &is_live),
        is_generated: facts.functions.iter().map(|_| AtomicBool::new(false)).collect(),
        omits_unwind_tables: false,
    };
    generator.omits_unwind_tables = generator.finds_unwind_tables_idle(&mut tasks);
    let failures = Failures::default();
    let model = generator.has_small_helpers().then(|| generator.plainest(&mut tasks)).flatten();
    let generate = |task: Task| failures.note(task.symbol, generator.generate(task));
    let generate_all = |tasks: Vec<Task>| -> (Vec<Code>, Vec<Paused>) {
        // The code of a function from the cache is nearly always there too, and is found quickest in the
        // order in which they lie in memory.
        let (mut cached, new): (Vec<Task>, Vec<Task>) =
            tasks.into_iter().partition(|task| task.graph.is_none() && !generator.outlines());
        cached.sort_unstable_by_key(|task| task.symbol);
        let tasks = new.into_iter().par_bridge().chain(cached.into_par_iter().with_max_len(64));
        tasks.filter_map(generate).partition_map(|outcome| outcome)
    };
    let assemble = |paused| {
        inline_assembly::finish(context, program, catalogs, &generator.addresses, paused, &failures)
    };
    // The assembler runs while the functions that cannot need it are compiled.
    let ((mut functions, spliced), rest) = if generator.outlines() {
        let (_, mut paused) = generate_all(tasks);
        generator.outline(&mut paused, &failures);
        let (early, rest): (_, Vec<_>) =
            paused.into_iter().partition(|function| function.allocated.needs_assembler());
        let emit = |function: Paused| failures.note(function.symbol, generator.emit(function));
        rayon::join(|| assemble(early), || rest.into_par_iter().filter_map(emit).collect())
    } else {
        let (early, rest) = tasks.into_iter().partition(|task| task.has_asm);
        let with_assembly = || {
            let (functions, paused) = generate_all(early);
            let (mut resumed, spliced) = assemble(paused);
            resumed.extend(functions);
            (resumed, spliced)
        };
        rayon::join(with_assembly, || generate_all(rest).0)
    };
    functions.extend(rest);
    if let Some(model) = model {
        generator.add_small_helpers(&mut functions, &model, &failures);
    }
    failures.into_result(program)?;
    functions.sort_by_cached_key(|code| (program.clone_ids().original(code.symbol), code.symbol));
    if program.is_whole() && program.is_for_size() && program.platform.relaxes_code() {
        neighbours::arrange(program, &mut functions);
    }
    generator.count(report);
    drop(generator);

    let bodies =
        facts.bodies.par_iter_mut().enumerate().map(|(id, body)| (SymbolId::new(id), body));
    let data = bodies.filter(|&(id, _)| is_emitted(id)).filter_map(|(id, body)| {
        match &mut body.as_mut()?.contents {
            Contents::Data(data) => Some((id, take(data))),
            Contents::Function(_) => None,
        }
    });
    let mut data: Vec<_> = data.collect();
    if program.is_whole() && program.is_for_size() {
        small::pack(program, &mut data);
    }
    Ok(Generated { functions, data, never_written: take(&mut facts.never_written), spliced })
}

/// Takes the graphs that need code, and drops the others.
fn tasks(facts: &mut Facts, is_emitted: impl Fn(SymbolId) -> bool + Sync) -> Vec<Task> {
    let (clone_ids, functions) = (facts.clone_ids, facts.functions.par_iter_mut().enumerate());
    let functions = functions.filter_map(|(id, done)| Some((SymbolId::new(id), done.get_mut()?)));
    let tasks = functions.flat_map_iter(|(original, function)| {
        let symbols = Variant::ALL.map(|variant| clone_ids.id(original, variant));
        let graphs = symbols.into_iter().zip(function.take_graphs());
        let emitted = graphs.zip(&function.variants).filter(|&((symbol, _), _)| is_emitted(symbol));
        emitted.map(|((symbol, graph), info)| Task {
            symbol,
            graph: graph.map(Box::new),
            work: info.work,
            has_asm: info.has_asm,
        })
    });
    let mut tasks: Vec<_> = tasks.collect();
    // A big function that came last would keep one thread busy alone.
    tasks.sort_by_key(|task| Reverse(task.work));
    tasks
}

struct Generator<'g, 'a> {
    context: &'g Context<'g, 'a>,
    program: &'g Program<'a>,
    facts: &'g Facts<'a>,
    worlds: &'g Worlds<'g>,
    stage: Stage<'g>,
    addresses: Addresses<'g, 'a>,
    /// For each function, whether the back end has had to run for it or for a clone of it.
    is_generated: Vec<AtomicBool>,
    omits_unwind_tables: bool,
}

impl Generator<'_, '_> {
    fn generate(&self, task: Task) -> Result<Either<Code, Paused>, Failure> {
        let (Self { context, program, facts, .. }, Task { symbol, graph, work, .. }) = (self, task);
        let started = Instant::now();
        let (function, variant) = facts.function(symbol).expect("a task is for one that is done");
        let inputs = (
            "code",
            function.digest,
            variant,
            Worlds::inputs(program, symbol),
            self.options(symbol),
            self.omits_unwind_tables,
        );
        let mut query = Query::new(context.cache, self, inputs);
        function.symbols.iter().for_each(|&referred| query.add_symbol(referred));
        // Where code is outlined, that of each function depends on all the others.
        let hit = if self.outlines() { None } else { query.look_up::<(bool, CompiledFunction)>() };
        let outcome = match hit {
            Some(Hit { value: (is_cold, mut compiled), symbols }) => {
                rename(&mut compiled, |number| symbols[number.index()]);
                Ok(Either::Left(Code { symbol, is_cold, compiled }))
            }
            None => context.cache.with_log(|log| {
                context.observers.observe(program, symbol, "lower", |observer| {
                    self.is_generated[facts.clone_ids.original(symbol).index()]
                        .store(true, Relaxed);
                    let graph =
                        graph.map_or_else(|| function.decode_graph(variant), |graph| *graph);
                    let function = self.allocate(symbol, graph, log, observer)?;
                    // Code that waits for the assembler is made anew each time. Its text is cached.
                    if self.outlines() || function.allocated.needs_assembler() {
                        return Ok(Either::Right(function));
                    }
                    let addresses = log.recording(&self.addresses);
                    let emit = || function.emit(&*program.backend, &[], &addresses, observer).0;
                    let mut code = observer.step("emit", emit);
                    observer.step("cache", || store(query, log, &mut code));
                    Ok(Either::Left(code))
                })
            }),
        };
        self.stage.advance(work);
        self.stage.note_chain(started.elapsed().as_nanos() as u64);
        outcome
    }

    fn options(&self, symbol: SymbolId) -> backend::Options {
        backend::Options {
            format: self.program.platform.image_format(),
            image: match self.program.code_output() {
                OutputKind::Executable => backend::ImageKind::FixedExecutable,
                OutputKind::Pie => backend::ImageKind::PositionIndependentExecutable,
                OutputKind::Shared => backend::ImageKind::SharedLibrary,
            },
            code_model: self.program.unit(symbol).module.code_model(),
            relaxes: self.program.platform.relaxes_code(),
            verify: self.context.options.verifies(),
            listing: false,
            notes_stack: self.context.options.stack_usage,
        }
    }

    fn allocate(
        &self,
        symbol: SymbolId,
        mut graph: Graph,
        log: &QuestionLog,
        observer: &FunctionObserver,
    ) -> Result<Paused, Failure> {
        graph.function.no_unwind_table |= self.omits_unwind_tables;
        let world = self.worlds.of(self.program, symbol, &graph);
        let Lowered { graph, outlined } =
            world.lower(graph, &log.recording(self.facts), observer)?;
        let schedule = observer.step("schedule", || Schedule::new(&graph));
        observer.show_schedule(&graph, &schedule);
        let options =
            backend::Options { listing: observer.wants_listing(), ..self.options(symbol) };
        let (addresses, is_cold) = (log.recording(&self.addresses), graph.function.cold);
        observer.step("back end", || {
            let backend = &*self.program.backend;
            let allocate = |graph: &Graph, schedule: &Schedule| {
                let allocated = backend.allocate(graph, schedule, &options, &addresses);
                allocated.map_err(|error| Failure::new(Cause::Unsupported, error))
            };
            let outlined = outlined.iter().map(|graph| allocate(graph, &Schedule::new(graph)));
            let outlined = outlined.collect::<Result<_, _>>()?;
            let mut allocated = allocate(&graph, &schedule)?;
            // Code that is placed apart may run where the rest is out of reach, or not there.
            if self.outlines() && !self.program.is_placed(symbol) {
                allocated.survey();
            }
            Ok(Paused { symbol, is_cold, allocated, outlined })
        })
    }

    /// Encodes a function that needs no assembler, and is not cached.
    fn emit(&self, function: Paused) -> Result<Code, Failure> {
        let Self { context, program, addresses, .. } = self;
        context.observers.observe(program, function.symbol, "emit", |observer| {
            Ok(observer
                .step("emit", || function.emit(&*program.backend, &[], addresses, observer).0))
        })
    }

    /// A function counts as reused if neither the optimiser nor the back end has run for it.
    fn count(&self, report: &mut Report) {
        let (mut optimized, mut generated, mut compiled, mut reused) = (0, 0, 0, 0);
        for (function, is_generated) in self.facts.functions.iter().zip(&self.is_generated) {
            let Some(function) = function.get() else { continue };
            let (is_optimized, is_generated) =
                (!function.is_from_cache(), is_generated.load(Relaxed));
            optimized += u64::from(is_optimized);
            generated += u64::from(is_generated);
            *(if is_optimized || is_generated { &mut compiled } else { &mut reused }) += 1;
        }
        let counts = [
            ("functions optimised", optimized),
            ("functions generated", generated),
            (FUNCTIONS_COMPILED, compiled),
            (FUNCTIONS_REUSED, reused),
        ];
        report.counts.extend(counts.map(|(name, count)| (name.into(), count)));
    }
}

impl Answers for Generator<'_, '_> {
    fn answer(&self, question: Question, symbol: SymbolId) -> Answer<'_> {
        match question {
            Question::IsNear => self.addresses.is_near(symbol).into(),
            Question::Alignment => {
                Answer { digest: self.addresses.alignment(symbol).into(), symbols: &[] }
            }
            Question::Constant | Question::Summary | Question::MayBind => {
                self.facts.answer(question, symbol)
            }
        }
    }
}

fn store(query: Query, log: &QuestionLog, Code { is_cold, compiled, .. }: &mut Code) {
    let mut numbering = Numbering::new();
    rename(compiled, |symbol| SymbolId(numbering.number(symbol)));
    query.store(log, &(*is_cold, &*compiled), &numbering.symbols);
    rename(compiled, |number| numbering.symbols[number.index()]);
}

fn rename(compiled: &mut CompiledFunction, mut map: impl FnMut(SymbolId) -> SymbolId) {
    compiled
        .map_symbols(|symbol| if LocalSymbol::of(symbol).is_some() { symbol } else { map(symbol) });
}
