//! The cost of clean builds, each with its tool's default settings.
//!
//! The back-end speed-up is the CPU time that release adds to the floor, over the CPU time that
//! brine measures for itself from reading bitcode to the written file. For that, brine links once
//! more, without incremental compilation, so that all three start from the same bitcode.

use super::chart::{self, Bar};
use super::options::{Options, Profile};
use super::project::{Kind, Project, Tool};
use super::rounds::quickest;
use super::table::Table;
use crate::{Result, process};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

/// One whole build, in seconds and bytes.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    /// Only the two optimised builds are sized.
    stripped_size: Option<u64>,
}

pub fn compare(projects: &[Project], options: &Options, chart_file: &Path) -> Result<()> {
    let mut kinds = vec![Kind::RELEASE, Kind::DEBUG, Kind::FLOOR, Kind::BRINE, Kind::BRINE_DEV];
    kinds.retain(|&kind| kind == Kind::DEBUG || options.profiles.contains(&kind.profile));
    let mut rows = Vec::new();
    for project in projects {
        let costs = costs(project, &kinds, options)?;
        let linked = options.profiles.contains(&Profile::Release).then_some(Kind::BRINE);
        let link = |kind: &Kind| project.link_cold(kind.incremental(false), &[]);
        let own = quickest(options.builds, linked.as_slice(), link, |own| own.cpu_seconds)?.pop();
        rows.push((&project.name, costs, own));
    }

    let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
    let mut table = Table::new("Clean build, wall / CPU s", &names);
    let cell = |wall: f64, cpu: f64| format!("{wall:.1} / {cpu:.1}");
    for (name, costs, _) in &rows {
        table.row(name, costs.iter().map(|cost| cell(cost.wall, cost.cpu)));
    }
    if rows.len() > 1 {
        let column = |index: usize| rows.iter().map(move |(_, costs, _)| &costs[index]);
        let sum = |i| cell(column(i).map(|c| c.wall).sum(), column(i).map(|c| c.cpu).sum());
        table.row("together", (0..kinds.len()).map(sum));
    }

    let bar = |(&kind, cost): (&Kind, &Cost)| Bar {
        label: kind.description(),
        seconds: cost.wall,
        is_brine: kind.tool == Tool::Brine,
    };
    let bars = |costs: &[Cost]| kinds.iter().zip(costs).map(bar).collect();
    let groups: Vec<_> = rows.iter().map(|(name, costs, _)| (name.as_str(), bars(costs))).collect();
    fs::write(chart_file, chart::draw("Clean build, wall seconds", &groups))?;

    let headings = ["CPU s", "speed-up", "cores busy", "peak MB", "stripped MB", "size ratio"];
    let mut table = Table::new("Brine's own work", &headings);
    for (name, costs, own) in &rows {
        let (Some(own), [release, _, floor, brine, ..]) = (own, &costs[..]) else { continue };
        let size = |cost: &Cost| cost.stripped_size.map_or(f64::NAN, |bytes| bytes as f64);
        let figures = [
            (own.cpu_seconds, 2),
            ((release.cpu - floor.cpu) / own.cpu_seconds, 1),
            (own.cpu_seconds / own.wall_seconds, 2),
            (own.peak_memory_bytes / 1e6, 0),
            (size(brine) / 1e6, 2),
            (size(brine) / size(release), 2),
        ];
        table.figures(name, figures);
    }
    if options.reuse {
        println!("\nCargo's figures are from an earlier run, where there was one.");
    }
    Ok(())
}

fn costs(project: &Project, kinds: &[Kind], options: &Options) -> Result<Vec<Cost>> {
    let saved = |kind| project.target_dir(kind).with_extension("json");
    let measure = |&kind: &Kind| {
        if options.reuse && kind.tool != Tool::Brine && saved(kind).exists() {
            return Ok(serde_json::from_slice(&fs::read(saved(kind))?)?);
        }
        clean_build(project, kind)
    };
    let costs = quickest(options.builds, kinds, measure, |cost| cost.cpu)?;
    for (&kind, cost) in kinds.iter().zip(&costs) {
        fs::write(saved(kind), serde_json::to_vec(cost)?)?;
    }
    Ok(costs)
}

fn clean_build(project: &Project, kind: Kind) -> Result<Cost> {
    let target_dir = project.target_dir(kind);
    process::remove_folder(&target_dir)?;
    let (programs, cost) = timed(|| project.build(kind))?;
    if kind != Kind::RELEASE && kind != Kind::BRINE {
        return Ok(cost);
    }
    let (mut size, stripped) = (0, target_dir.join("stripped"));
    for program in programs {
        process::run(Command::new(project.tool("strip")).arg("-o").arg(&stripped).arg(program))?;
        size += stripped.metadata()?.len();
    }
    Ok(Cost { stripped_size: Some(size), ..cost })
}

pub fn time_build(build: &mut Command) -> Result<Cost> {
    Ok(timed(|| process::executables_quietly(build))?.1)
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Cost)> {
    let (started, cpu_before) = (Instant::now(), children_cpu_seconds());
    let result = work()?;
    let (wall, cpu) = (started.elapsed().as_secs_f64(), children_cpu_seconds() - cpu_before);
    Ok((result, Cost { wall, cpu, stripped_size: None }))
}

/// The CPU time of all descendants that have ended and been waited for.
#[allow(unsafe_code)]
fn children_cpu_seconds() -> f64 {
    // SAFETY: `rusage` is plain integers, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|t| t.tv_sec as f64 + t.tv_usec as f64 / 1e6).sum()
}
