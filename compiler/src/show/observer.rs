//! Follows each function through its steps: times them, verifies their results, catches their panics,
//! and passes on what `--emit`, `--remarks` and `explain` want to see.

use super::Report;
use super::emit::{self, EmittedFiles};
use super::explain::{Explainer, Step, Trail};
use super::remarks::Remarks;
use crate::error::Failure;
use crate::pool::Pool;
use crate::program::{Catalogs, Program};
use crate::request::{EmitForm, Options};
use crate::services::Services;
use brine_backend_common::backend::Compiled;
use brine_middle::{Graph, Observer, Remark, RemarkKind, Schedule, SymbolId, World};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The step in which a function gets the form that callers inline.
pub const OPTIMISE: &str = "optimise";

/// What has been seen of all functions so far.
pub struct Observers<'s> {
    options: &'s Options,
    services: Services<'s>,
    pub explainer: Explainer<'s>,
    remarks: Remarks,
    emitted: EmittedFiles,
    times: Pool<Vec<StepTime>>,
    skipped_runs: AtomicU64,
    /// How often each phase has kept a group from its fixed point.
    limits_reached: Mutex<BTreeMap<&'static str, u64>>,
}

/// Time spent in a phase or another step, summed over functions.
pub struct StepTime {
    pub name: &'static str,
    pub time: Duration,
    pub runs: u64,
}

/// Follows one function through one stage.
pub struct FunctionObserver<'o, 'a> {
    all: &'o Observers<'o>,
    program: &'o Program<'a>,
    symbol: SymbolId,
    /// Those of its crate.
    disabled_phases: &'o [String],
    /// Empty unless the function is to be emitted.
    forms: &'o [EmitForm],
    /// Where its steps go, if it is explained.
    trail: Option<Trail>,
    step: Cell<&'static str>,
    skipped_runs: Cell<u64>,
    times: RefCell<&'o mut Vec<StepTime>>,
}

impl<'s> Observers<'s> {
    pub fn new(options: &'s Options, services: Services<'s>) -> Self {
        Self {
            options,
            services,
            explainer: Explainer::new(options.explain.as_deref()),
            remarks: Remarks::default(),
            emitted: EmittedFiles::default(),
            times: Pool::default(),
            skipped_runs: AtomicU64::new(0),
            limits_reached: Mutex::default(),
        }
    }

    /// Does one stage's work on one symbol. A panic becomes an internal error that names the step.
    pub fn observe<T>(
        &self,
        program: &Program,
        symbol: SymbolId,
        step: &'static str,
        work: impl FnOnce(&FunctionObserver) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.times.with(|times| {
            let observer = FunctionObserver {
                all: self,
                program,
                symbol,
                disabled_phases: &program.crate_of(symbol).disabled_phases,
                forms: emit::forms_for(self.options.emit.as_ref(), program, symbol),
                trail: self.explainer.trail(program, symbol, step == OPTIMISE),
                step: Cell::new(step),
                skipped_runs: Cell::new(0),
                times: RefCell::new(times),
            };
            let outcome = self.services.host.guarded(|| work(&observer));
            self.skipped_runs.fetch_add(observer.skipped_runs.get(), Relaxed);
            outcome.map_err(|message| Failure::internal(observer.step.get(), message))?
        })
    }

    /// Reports what refers to lines of source: the remarks and the explanation.
    pub fn resolve_sources(
        &self,
        program: &Program,
        catalogs: &Catalogs,
        output: &Path,
        report: &mut Report,
    ) {
        if let Some(filter) = &self.options.remarks {
            report.remarks = self.remarks.take_lines(program, catalogs, &filter.folder);
        }
        report.explanation = self.explainer.take(program, catalogs, self.services.host, output);
    }

    /// Reports what is of use even after a failure: the times and the emitted files.
    pub fn finish(self, report: &mut Report) {
        report.step_times = self.times.into_values().flatten().collect();
        let phases = World::phase_names();
        let of_phases = report.step_times.iter().filter(|step| phases.contains(&step.name));
        report.counts.push(("phase runs".into(), of_phases.map(|step| step.runs).sum()));
        report.counts.push(("phase runs skipped".into(), self.skipped_runs.into_inner()));
        for (phase, count) in self.limits_reached.into_inner().expect("no holder panics") {
            report.counts.push((format!("safety limit in {phase}"), count));
        }
        report.emitted = self.emitted.into_files();
    }
}

impl FunctionObserver<'_, '_> {
    /// Times a step that is no phase of the optimiser.
    pub fn step<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.enter(name);
        let started = Instant::now();
        let result = work();
        self.add_time(name, started.elapsed());
        result
    }

    pub fn emits(&self) -> bool {
        !self.forms.is_empty()
    }

    pub fn wants_listing(&self) -> bool {
        self.forms.contains(&EmitForm::Assembly) || self.trail.is_some()
    }

    /// Verifies and emits a graph that `phase` has made.
    pub fn check(&self, phase: &'static str, graph: &Graph) -> Result<(), String> {
        if self.is_named(phase) || self.forms.contains(&EmitForm::GraphAfterAll) {
            self.emit_graph("phases", &format!("after {phase}"), graph, None);
        }
        if self.all.options.verifies() { brine_middle::verify(graph) } else { Ok(()) }
    }

    /// Adds a graph to the function's explanation, if one is wanted.
    pub fn explain(&self, title: &str, graph: &Graph) {
        if let Some(trail) = self.trail {
            let name = |symbol| self.program.demangled(symbol);
            self.all.explainer.add(trail, Step::of_graph(title, graph, &name(self.symbol), &name));
        }
    }

    pub fn show_optimized(&self, graph: &Graph) {
        if self.forms.contains(&EmitForm::Graph) {
            self.emit_graph("graph", "optimised", graph, None);
        }
    }

    pub fn show_schedule(&self, graph: &Graph, schedule: &Schedule) {
        if self.forms.contains(&EmitForm::Schedule) {
            self.emit_graph("schedule", "scheduled", graph, Some(schedule));
        }
    }

    pub fn show_code(&self, compiled: &Compiled) {
        let Some(listing) = &compiled.listing else { return };
        if let Some(trail) = self.trail {
            let (bytes, map) =
                (compiled.function.code.bytes.len(), compiled.function.source.as_ref());
            self.all.explainer.add(trail, Step::of_assembly(listing, bytes, map));
        }
        if self.forms.contains(&EmitForm::Assembly) {
            self.all.emitted.add(self.program, self.symbol, "s", "assembly", listing);
        }
    }

    /// Whether `--emit` asks for the graph after this very phase.
    fn is_named(&self, phase: &str) -> bool {
        self.forms.iter().any(|form| matches!(form, EmitForm::GraphAfter(name) if name == phase))
    }

    fn emit_graph(
        &self,
        extension: &str,
        heading: &str,
        graph: &Graph,
        schedule: Option<&Schedule>,
    ) {
        let Self { all, program, symbol, .. } = *self;
        let text = emit::graph_text(program, symbol, graph, schedule, all.options.verifies());
        all.emitted.add(program, symbol, extension, heading, &text);
    }

    fn enter(&self, step: &'static str) {
        self.step.set(step);
        if let Some(hook) = self.all.services.crash_hook {
            hook(step);
        }
    }

    fn add_time(&self, name: &'static str, time: Duration) {
        let mut times = self.times.borrow_mut();
        match times.iter_mut().find(|step| std::ptr::eq(step.name, name)) {
            Some(step) => (step.time, step.runs) = (step.time + time, step.runs + 1),
            None => times.push(StepTime { name, time, runs: 1 }),
        }
    }
}

impl Observer for FunctionObserver<'_, '_> {
    fn is_enabled(&self, phase: &'static str) -> bool {
        self.enter(phase);
        self.will_run(phase)
    }

    fn will_run(&self, phase: &'static str) -> bool {
        self.all.options.is_enabled(phase) && !self.disabled_phases.iter().any(|name| name == phase)
    }

    fn is_verifying(&self) -> bool {
        self.all.options.verifies()
    }

    fn is_timing(&self) -> bool {
        true
    }

    fn skipped(&self, _: &'static str) {
        self.skipped_runs.set(self.skipped_runs.get() + 1);
    }

    fn reached_limit(&self, phase: &'static str) {
        *self.all.limits_reached.lock().expect("no holder panics").entry(phase).or_default() += 1;
    }

    fn wants_remarks(&self) -> bool {
        self.all.options.remarks.is_some()
    }

    fn remark(&self, graph: &Graph, remark: Remark) {
        let phase = self.step.get();
        let mut wanted = self.all.options.remarks.iter().flat_map(|filter| &filter.phases);
        if remark.kind == RemarkKind::Warning || wanted.any(|name| name == phase) {
            self.all.remarks.add(self.program, (self.symbol, phase), graph, remark);
        }
    }

    fn after_phase(
        &self,
        phase: &'static str,
        graph: &Graph,
        changed: bool,
        took: Duration,
    ) -> Result<(), String> {
        self.add_time(phase, took);
        if changed && self.trail.is_some() {
            self.explain(&format!("after {phase}"), graph);
        }
        if changed || self.is_named(phase) { self.check(phase, graph) } else { Ok(()) }
    }
}
