//! Watches functions pass through the compiler: times, verification, bisection, and all that
//! shows them to the user.

use super::Job;
use super::explained::{Chapter, Explained};
use super::failure::{Failure, catch_panic};
use super::program::Program;
use super::remarks::Remarks;
use crate::cache::Cache;
use crate::report::Reporter;
use crate::settings::{EmitForm, Settings};
use crate::{Error, Result, explain};
use brine_middle::text::Printer;
use brine_middle::{Graph, Observer, Pipeline, Remark, Schedule, SymbolId, World};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The name under which reading counts as a phase.
pub const READ: &str = "read";
/// The step in which a function gets the form that callers inline.
pub const OPTIMISE: &str = "optimise";
/// The name under which the peepholes that reading applies can be switched off.
pub const PEEPHOLES: &str = "peepholes";

/// Keeps a file's name within what file systems allow.
const MAX_NAME_CHARS: usize = 120;

/// What is asked about all functions, and what has been seen of them.
pub struct Watch<'j> {
    pub settings: &'j Settings,
    pub reporter: &'j Reporter,
    pub cache: &'j Cache,
    pub verifies: bool,
    pub pipeline: Option<Pipeline>,
    pub remarks: Remarks,
    pub explained: Explained,
    /// By the crate's name, the phases that rustc's options switch off. Most builds have none.
    disabled_in_crates: BTreeMap<&'j str, &'j [String]>,
    skipped_runs: AtomicU64,
    emit_folder: Option<PathBuf>,
    /// One for each thread.
    times: Vec<Mutex<Vec<StepTime>>>,
    /// The text of each emitted file so far.
    emitted: Mutex<BTreeMap<String, String>>,
}

struct StepTime {
    name: &'static str,
    time: Duration,
    runs: u64,
}

/// Follows one function through one stage.
pub struct Tracer<'t, 'a> {
    watch: &'t Watch<'t>,
    program: &'t Program<'a>,
    symbol: SymbolId,
    /// Empty unless the function is to be emitted.
    forms: &'t [EmitForm],
    /// Where it stands in the explanation, if it is explained.
    chapter: Option<Chapter>,
    step: Cell<&'static str>,
    skipped_runs: Cell<u64>,
    times: RefCell<&'t mut Vec<StepTime>>,
}

impl<'j> Watch<'j> {
    pub fn new(job: &Job<'j>) -> Result<Self> {
        let Job { settings, reporter, cache, .. } = *job;
        let known = [World::phase_names(), vec![PEEPHOLES]].concat();
        let forms = settings.emit.iter().flat_map(|emit| &emit.forms);
        let emitted = forms.filter_map(|form| match form {
            EmitForm::GraphAfter(phase) if phase != READ => Some(phase),
            _ => None,
        });
        let mut named = settings.disabled_phases.iter().chain(emitted);
        if let Some(unknown) = named.find(|name| !known.contains(&name.as_str())) {
            return Err(Error::new(format!("there is no phase called `{unknown}`"))
                .help(format!("the phases are {}", known.join(", "))));
        }
        let pipeline = settings.pipeline.as_deref().map(Pipeline::parse).transpose();
        let output = job.options.output.file_name().unwrap_or_default();
        Ok(Self {
            settings,
            reporter,
            cache,
            verifies: settings.verify || cfg!(debug_assertions),
            pipeline: pipeline
                .map_err(|fault| Error::new(format!("the pipeline is wrong {fault}")))?,
            remarks: Remarks::default(),
            explained: Explained::default(),
            disabled_in_crates: (job.records.values())
                .filter(|record| !record.disabled_phases.is_empty())
                .map(|record| (&*record.name, &*record.disabled_phases))
                .collect(),
            skipped_runs: AtomicU64::new(0),
            emit_folder: settings.emit.as_ref().map(|emit| emit.folder.join(output)),
            times: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            emitted: Mutex::default(),
        })
    }

    pub fn is_enabled(&self, phase: &str) -> bool {
        !self.settings.disabled_phases.iter().any(|name| name == phase)
    }

    /// The phases that are off in the symbol's crate, besides those that are off everywhere.
    pub fn disabled_for(&self, program: &Program, symbol: SymbolId) -> &'j [String] {
        let owner = &program.crates[program.owner(symbol)];
        self.disabled_in_crates.get(&*owner.name).copied().unwrap_or_default()
    }

    /// Whether bisection leaves the function at its crate's level.
    pub fn optimizes(&self, name: &str) -> bool {
        self.settings.bisect.is_none_or(|bisect| bisect.selects(name.as_bytes()))
    }

    /// Does one stage's work on one symbol, which must start no parallel work of its own.
    pub fn trace<T>(
        &self,
        program: &Program,
        symbol: SymbolId,
        step: &'static str,
        work: impl FnOnce(&Tracer) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let emit = self.settings.emit.as_ref().filter(|emit| {
            program.symbol(symbol).name.contains(&emit.filter)
                || program.demangled(symbol).contains(&emit.filter)
        });
        let times = &self.times[rayon::current_thread_index().unwrap_or(0)];
        let mut times = times.lock().expect("panics are caught");
        let tracer = Tracer {
            watch: self,
            program,
            symbol,
            forms: emit.map_or(&[], |emit| &emit.forms),
            chapter: self.explained.chapter(program, symbol, step == OPTIMISE),
            step: Cell::new(step),
            skipped_runs: Cell::new(0),
            times: RefCell::new(&mut times),
        };
        let outcome = catch_panic(|| work(&tracer));
        self.skipped_runs.fetch_add(tracer.skipped_runs.get(), Relaxed);
        outcome.map_err(|cause| Failure::internal(tracer.step.get(), cause))?
    }

    /// Reports the times, and writes the emitted files.
    pub fn finish(self) -> Result<()> {
        let (phases, mut runs) = (World::phase_names(), 0);
        for times in self.times {
            for step in times.into_inner().expect("panics are caught") {
                self.reporter.phase(step.name, step.time, step.runs);
                runs += if phases.contains(&step.name) { step.runs } else { 0 };
            }
        }
        self.reporter.count("phase runs", runs);
        self.reporter.count("phase runs skipped", self.skipped_runs.into_inner());
        let Some(folder) = self.emit_folder else { return Ok(()) };
        let emitted = self.emitted.into_inner().expect("no holder panics");
        if emitted.is_empty() {
            let link = folder.file_name().unwrap_or_default().display();
            self.reporter.warn(format!(
                "`--emit` wrote nothing for `{link}`: no reachable function has such a name, \
                 or each was inlined before it had such a form"
            ));
            return Ok(());
        }
        for (name, text) in emitted {
            let path = folder.join(name);
            let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, text));
            written.map_err(|cause| Error::io("write", &path, cause))?;
        }
        self.reporter.show(format!("{:>12} into {}", "Emitted", folder.display()));
        Ok(())
    }
}

impl Tracer<'_, '_> {
    /// Times a step that is no phase of the optimiser.
    pub fn step<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.enter(name);
        let started = Instant::now();
        let result = work();
        self.add_time(name, started.elapsed());
        result
    }

    fn enter(&self, step: &'static str) {
        self.step.set(step);
        crate::link::crash_if_asked(step);
    }

    pub fn emits(&self) -> bool {
        !self.forms.is_empty()
    }

    pub fn wants(&self, form: &EmitForm) -> bool {
        self.forms.contains(form) || *form == EmitForm::Assembly && self.chapter.is_some()
    }

    /// Verifies and emits a graph that `phase` has made.
    pub fn check(&self, phase: &'static str, graph: &Graph) -> Result<(), String> {
        let is_wanted = |form: &EmitForm| match form {
            EmitForm::GraphAfter(name) => name == phase,
            form => *form == EmitForm::GraphAfterAll,
        };
        if self.forms.iter().any(is_wanted) {
            self.emit("phases", &format!("after {phase}"), &self.graph_text(graph, None));
        }
        if self.watch.verifies { brine_middle::verify(graph) } else { Ok(()) }
    }

    /// Adds a graph to the function's explanation, if one is wanted.
    pub fn explain(&self, title: &str, graph: &Graph) {
        if let Some(chapter) = self.chapter {
            let name = |symbol| self.program.demangled(symbol);
            let step = explain::graph_step(title, graph, &name(self.symbol), &name);
            self.watch.explained.add(chapter, step);
        }
    }

    pub fn emit_assembly(&self, listing: &str) {
        if let Some(chapter) = self.chapter {
            self.watch.explained.add(chapter, explain::assembly_step(listing));
        }
        if self.forms.contains(&EmitForm::Assembly) {
            self.emit("s", "assembly", listing);
        }
    }

    pub fn emit_final(&self, graph: &Graph) {
        if self.wants(&EmitForm::Graph) {
            self.emit("graph", "optimised", &self.graph_text(graph, None));
        }
    }

    pub fn emit_schedule(&self, graph: &Graph, schedule: &Schedule) {
        if self.wants(&EmitForm::Schedule) {
            self.emit("schedule", "scheduled", &self.graph_text(graph, Some(schedule)));
        }
    }

    fn graph_text(&self, graph: &Graph, schedule: Option<&Schedule>) -> String {
        let name = |symbol| self.program.label(symbol);
        let own_name = name(self.symbol);
        let mut printer = Printer::new(graph, &name).named(&own_name);
        if let Some(schedule) = schedule {
            printer = printer.scheduled(schedule);
        }
        // The verifier's messages use the nodes' own numbers.
        if self.watch.verifies { format!("{printer:#}") } else { printer.to_string() }
    }

    /// Adds to the function's file with this extension.
    fn emit(&self, extension: &str, heading: &str, text: &str) {
        let name = self.program.demangled(self.symbol);
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".");
        let file = format!("{stem:.MAX_NAME_CHARS$}-{}.{extension}", self.symbol.0);
        let mut emitted = self.watch.emitted.lock().expect("no holder panics");
        let contents = emitted.entry(file).or_default();
        _ = writeln!(contents, "; {}: {heading}\n{text}", name.escape_debug());
    }

    fn add_time(&self, name: &'static str, time: Duration) {
        let mut times = self.times.borrow_mut();
        match times.iter_mut().find(|step| std::ptr::eq(step.name, name)) {
            Some(step) => (step.time, step.runs) = (step.time + time, step.runs + 1),
            None => times.push(StepTime { name, time, runs: 1 }),
        }
    }
}

impl Observer for Tracer<'_, '_> {
    fn is_enabled(&self, phase: &'static str) -> bool {
        self.enter(phase);
        let disabled = self.watch.disabled_for(self.program, self.symbol);
        self.watch.is_enabled(phase) && !disabled.iter().any(|name| name == phase)
    }

    fn is_timing(&self) -> bool {
        true
    }

    fn skipped(&self, _: &'static str) {
        self.skipped_runs.set(self.skipped_runs.get() + 1);
    }

    fn wants_remarks(&self) -> bool {
        self.watch.settings.remarks.is_some()
    }

    fn remark(&self, graph: &Graph, remark: Remark) {
        self.watch.remarks.add(self.program, (self.symbol, self.step.get()), graph, remark);
    }

    fn after_phase(
        &self,
        phase: &'static str,
        graph: &Graph,
        changed: bool,
        took: Duration,
    ) -> Result<(), String> {
        self.add_time(phase, took);
        if changed && self.chapter.is_some() {
            self.explain(&format!("after {phase}"), graph);
        }
        let is_named =
            |form: &EmitForm| matches!(form, EmitForm::GraphAfter(name) if name == phase);
        if changed || self.forms.iter().any(is_named) { self.check(phase, graph) } else { Ok(()) }
    }
}
