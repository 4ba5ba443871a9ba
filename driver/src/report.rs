//! The linker process's channel back to the command.
//!
//! rustc hides a linker's output when it succeeds, so progress and measurements go through a
//! socket, one JSON [`Event`] a line. Reporting is never a reason for a link to fail.

use crate::explain::Explanation;
use crate::os;
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How many times at most a stage reports its progress.
const PROGRESS_STEPS: u64 = 100;
/// A stage reports no progress at first, so that a quick one does not spend its time on that.
const SILENCE: Duration = Duration::from_millis(100);

/// The names of two [counts](LinkReport::counts), which add up to all reachable functions.
pub const FUNCTIONS_COMPILED: &str = "functions compiled";
pub const FUNCTIONS_REUSED: &str = "functions reused";

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Started {
        name: String,
    },
    Progress {
        stage: String,
        done: u64,
        total: u64,
    },
    Warning(String),
    /// Lines that the user has asked for.
    Remarks(Vec<String>),
    /// Lines that the user asked the linker to print.
    Text(String),
    Finished(LinkReport),
}

/// The measurements of one link, from reading bitcode to the written file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkReport {
    pub succeeded: bool,
    pub wall: Duration,
    pub cpu: Duration,
    /// The longest chain of work on functions that no number of threads would shorten.
    pub critical_path: Duration,
    /// The largest resident set, in bytes.
    pub peak_memory: u64,
    pub stages: Vec<StageTime>,
    pub phases: Vec<PhaseTime>,
    pub counts: Vec<(String, u64)>,
    /// What the link read, if it failed. Cargo keeps no account of that.
    pub suspects: Vec<PathBuf>,
    pub explanation: Explanation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageTime {
    pub name: String,
    pub wall: Duration,
    pub cpu: Duration,
}

/// Time spent in one step of compiling functions, summed over functions and threads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseTime {
    pub name: String,
    pub time: Duration,
    pub runs: u64,
}

/// Collects the measurements of one link. Worker threads share it by reference.
pub struct Reporter {
    socket: Option<Mutex<UnixStream>>,
    started: Instant,
    latest_stage: Mutex<&'static str>,
    report: Mutex<LinkReport>,
}

impl Reporter {
    /// Reports to the command that listens at `socket`, or to nobody. A link with an empty
    /// `name` is measured but not shown.
    pub fn new(socket: Option<&Path>, name: &str) -> Self {
        let socket = socket.and_then(|path| UnixStream::connect(path).ok()).map(Mutex::new);
        let reporter = Self {
            socket,
            started: Instant::now(),
            latest_stage: Mutex::default(),
            report: Mutex::default(),
        };
        reporter.send(&Event::Started { name: name.to_owned() });
        reporter
    }

    /// Starts a stage, which lasts until the result is dropped. `name` is a short lower-case
    /// verb, and `total` the units of work to come, or 0 if they are not counted.
    pub fn stage(&self, name: &'static str, total: u64) -> Stage<'_> {
        *self.latest_stage.lock().expect("no holder panics") = name;
        crate::link::crash_if_asked(name);
        self.send(&Event::Progress { stage: name.to_owned(), done: 0, total });
        let (started, cpu_before) = (Instant::now(), os::cpu_time());
        let (done, longest_chain) = Default::default();
        Stage { reporter: self, name, total, done, longest_chain, started, cpu_before }
    }

    pub fn latest_stage(&self) -> &'static str {
        *self.latest_stage.lock().expect("no holder panics")
    }

    /// Records a phase's total time. This takes a lock, so sum on each thread first.
    pub fn phase(&self, name: &str, time: Duration, runs: u64) {
        self.with_report(|report| report.add_phase(name, time, runs));
    }

    /// Adds to a count that `--timings` shows, such as "functions compiled".
    pub fn count(&self, name: &str, amount: u64) {
        self.with_report(|report| report.add_count(name, amount));
    }

    pub fn suspect(&self, files: &[PathBuf]) {
        let files = files.iter().filter_map(|file| std::path::absolute(file).ok());
        // JSON cannot hold any other path, and the whole report would be lost.
        self.with_report(|report| report.suspects.extend(files.filter(|f| f.to_str().is_some())));
    }

    /// Shows a warning to the user even though the link succeeds.
    pub fn warn(&self, message: impl Into<String>) {
        self.send(&Event::Warning(message.into()));
    }

    pub fn show(&self, text: String) {
        self.send(&Event::Text(text));
    }

    pub fn remark(&self, lines: Vec<String>) {
        self.send(&Event::Remarks(lines));
    }

    pub fn explain(&self, explanation: Explanation) {
        self.with_report(|report| report.explanation = explanation);
    }

    /// Sends the measurements, then waits for the command to hang up. By then it has left the
    /// terminal clean for whatever cargo runs next.
    pub fn finish(self, succeeded: bool) {
        self.send(&Event::Finished(LinkReport {
            succeeded,
            wall: self.started.elapsed(),
            cpu: os::cpu_time(),
            peak_memory: os::peak_memory(),
            ..self.with_report(std::mem::take)
        }));
        if let Some(Ok(mut socket)) = self.socket.map(Mutex::into_inner) {
            _ = socket.read(&mut [0]);
        }
    }

    fn with_report<T>(&self, change: impl FnOnce(&mut LinkReport) -> T) -> T {
        change(&mut self.report.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }

    fn send(&self, event: &Event) {
        if let Some(Ok(mut socket)) = self.socket.as_ref().map(Mutex::lock) {
            let line = serde_json::to_string(event).expect("an event is plain data") + "\n";
            _ = socket.write_all(line.as_bytes());
        }
    }
}

/// A running stage. Worker threads share it by reference.
pub struct Stage<'a> {
    reporter: &'a Reporter,
    name: &'static str,
    total: u64,
    done: AtomicU64,
    /// In nanoseconds.
    longest_chain: AtomicU64,
    started: Instant,
    cpu_before: Duration,
}

impl Stage<'_> {
    /// Notes finished units of work. Cheap enough to call for every function.
    pub fn advance(&self, units: u64) {
        let before = self.done.fetch_add(units, Relaxed);
        let (done, total) = (before + units, self.total);
        if total > 0
            && done * PROGRESS_STEPS / total != before * PROGRESS_STEPS / total
            && self.started.elapsed() > SILENCE
        {
            self.reporter.send(&Event::Progress { stage: self.name.to_owned(), done, total });
        }
    }

    /// Notes the end of a chain of tasks, each of which had to wait for the one before.
    pub fn note_chain(&self, nanoseconds: u64) {
        if nanoseconds > self.longest_chain.load(Relaxed) {
            self.longest_chain.fetch_max(nanoseconds, Relaxed);
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        let (wall, cpu) = (self.started.elapsed(), os::cpu_time() - self.cpu_before);
        self.reporter.with_report(|report| {
            report.add_stage(self.name, wall, cpu);
            report.critical_path += Duration::from_nanos(*self.longest_chain.get_mut());
        });
    }
}

impl LinkReport {
    /// Adds another link's times and counts. Peak memory is that of the larger.
    pub fn absorb(&mut self, other: &Self) {
        self.wall += other.wall;
        self.cpu += other.cpu;
        self.suspects.extend_from_slice(&other.suspects);
        self.critical_path += other.critical_path;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        other.stages.iter().for_each(|s| self.add_stage(&s.name, s.wall, s.cpu));
        other.phases.iter().for_each(|p| self.add_phase(&p.name, p.time, p.runs));
        other.counts.iter().for_each(|(name, amount)| self.add_count(name, *amount));
        self.explanation.absorb(&other.explanation);
    }

    fn add_stage(&mut self, name: &str, wall: Duration, cpu: Duration) {
        match self.stages.iter_mut().find(|stage| stage.name == name) {
            Some(stage) => (stage.wall, stage.cpu) = (stage.wall + wall, stage.cpu + cpu),
            None => self.stages.push(StageTime { name: name.to_owned(), wall, cpu }),
        }
    }

    fn add_phase(&mut self, name: &str, time: Duration, runs: u64) {
        match self.phases.iter_mut().find(|phase| phase.name == name) {
            Some(phase) => (phase.time, phase.runs) = (phase.time + time, phase.runs + runs),
            None => self.phases.push(PhaseTime { name: name.to_owned(), time, runs }),
        }
    }

    fn add_count(&mut self, name: &str, amount: u64) {
        match self.counts.iter_mut().find(|(known, _)| known == name) {
            Some((_, count)) => *count += amount,
            None => self.counts.push((name.to_owned(), amount)),
        }
    }
}
