//! The table that `--timings` prints.

use crate::report::LinkReport;
use crate::{Error, Result};
use brine_compiler::Explanation;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// The sum over all links of one command.
pub struct Timings {
    links: usize,
    total: LinkReport,
}

impl Timings {
    pub fn of(reports: &[LinkReport]) -> Self {
        let mut total = LinkReport::default();
        reports.iter().for_each(|report| total.absorb(report));
        Self { links: reports.len(), total }
    }

    pub fn count(&self, name: &str) -> u64 {
        self.total.counts.iter().find(|(known, _)| known == name).map_or(0, |&(_, count)| count)
    }

    /// The files that the failed links read.
    pub fn suspects(&self) -> &[PathBuf] {
        &self.total.suspects
    }

    pub fn into_explanation(self) -> Explanation {
        self.total.explanation
    }

    /// Writes the totals for scripts to read.
    pub fn save(&self, path: &Path) -> Result<()> {
        let phases = self.total.phases.iter().map(|phase| (&phase.name, phase.time.as_secs_f64()));
        let totals = serde_json::json!({
            "links": self.links,
            "wall_seconds": self.total.wall.as_secs_f64(),
            "cpu_seconds": self.total.cpu.as_secs_f64(),
            "critical_path_seconds": self.total.critical_path.as_secs_f64(),
            "peak_memory_bytes": self.total.peak_memory,
            "phase_seconds": phases.collect::<BTreeMap<_, _>>(),
            "counts": self.total.counts.iter().cloned().collect::<BTreeMap<_, _>>(),
        });
        std::fs::write(path, format!("{totals}\n")).map_err(|cause| Error::io("write", path, cause))
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { links, total } = self;
        if *links == 0 {
            return writeln!(f, "brine linked nothing, so it has no timings");
        }
        writeln!(f, "brine's timings over {links} link{}", if *links == 1 { "" } else { "s" })?;
        writeln!(f, "  {:<32} {:>10} {:>10}", "stage", "wall s", "CPU s")?;
        let stages = total.stages.iter().map(|stage| (&*stage.name, stage.wall, stage.cpu));
        for (name, wall, cpu) in stages.chain([("total", total.wall, total.cpu)]) {
            writeln!(f, "  {name:<32} {:>10.3} {:>10.3}", wall.as_secs_f64(), cpu.as_secs_f64())?;
        }
        writeln!(f, "  {:<32} {:>10.3}", "critical path", total.critical_path.as_secs_f64())?;
        if !total.phases.is_empty() {
            writeln!(f, "\n  {:<32} {:>10} {:>10}", "phase", "runs", "thread s")?;
        }
        for phase in &total.phases {
            let seconds = phase.time.as_secs_f64();
            writeln!(f, "  {:<32} {:>10} {seconds:>10.3}", phase.name, phase.runs)?;
        }
        writeln!(f)?;
        for (name, count) in &total.counts {
            writeln!(f, "  {name:<32} {count:>10}")?;
        }
        writeln!(f, "  {:<32} {:>10.0}", "peak memory, MB", total.peak_memory as f64 / 1e6)
    }
}
