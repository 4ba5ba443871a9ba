//! The linker process's channel back to the command.
//!
//! rustc hides a linker's output when it succeeds, so progress and measurements go through a
//! socket, one JSON [`Event`] a line. Reporting is never a reason for a link to fail.

use crate::os;
use brine_compiler::{Explanation, Progress, Report};
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A stage reports no progress at first, so that a quick one does not spend its time on that.
const SILENCE: Duration = Duration::from_millis(100);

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
    /// A line like cargo's: its verb, and the rest.
    Note(String, String),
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
    /// When the latest stage started, and the CPU time until then.
    stage_start: Mutex<(Instant, Duration)>,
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
            stage_start: Mutex::new((Instant::now(), Duration::ZERO)),
            report: Mutex::default(),
        };
        reporter.send(&Event::Started { name: name.to_owned() });
        reporter
    }

    /// Takes the measurements of a compilation, and shows its remarks.
    pub fn add(&self, Report { step_times, counts, remarks, explanation, .. }: Report) {
        if !remarks.is_empty() {
            self.send(&Event::Remarks(remarks));
        }
        self.with_report(|report| {
            step_times.iter().for_each(|step| report.add_phase(step.name, step.time, step.runs));
            counts.iter().for_each(|(name, amount)| report.add_count(name, *amount));
            report.explanation = explanation;
        });
    }

    pub fn count(&self, name: &str) {
        self.with_report(|report| report.add_count(name, 1));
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

    pub fn note(&self, verb: &str, text: String) {
        self.send(&Event::Note(verb.into(), text));
    }

    pub fn show(&self, text: String) {
        self.send(&Event::Text(text));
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

impl Progress for Reporter {
    fn started(&self, stage: &'static str, total: u64) {
        self.send(&Event::Progress { stage: stage.to_owned(), done: 0, total });
        *self.stage_start.lock().expect("no holder panics") = (Instant::now(), os::cpu_time());
    }

    fn advanced(&self, stage: &'static str, done: u64, total: u64) {
        let (started, _) = *self.stage_start.lock().expect("no holder panics");
        if started.elapsed() > SILENCE {
            self.send(&Event::Progress { stage: stage.to_owned(), done, total });
        }
    }

    fn ended(&self, stage: &'static str, critical_path: Duration) {
        let (started, cpu_before) = *self.stage_start.lock().expect("no holder panics");
        let (wall, cpu) = (started.elapsed(), os::cpu_time() - cpu_before);
        self.with_report(|report| {
            report.add_stage(stage, wall, cpu);
            report.critical_path += critical_path;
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
