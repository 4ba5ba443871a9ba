//! The cost of clean builds.
//!
//! The back-end speed-up is the CPU time that release adds to the floor, over the CPU time that
//! brine measures for itself from reading bitcode to the written file.

use super::{Kind, Project};
use crate::{Result, process};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

/// One whole build, in seconds and bytes.
#[derive(Serialize, Deserialize)]
struct Cost {
    wall: f64,
    cpu: f64,
    /// Only the two optimised builds are sized.
    stripped_size: Option<u64>,
}

/// Brine's own share of its build, as `--timings` saves it.
#[derive(Deserialize)]
struct OwnWork {
    wall_seconds: f64,
    cpu_seconds: f64,
    peak_memory_bytes: f64,
}

struct Row<'a> {
    name: &'a str,
    /// Release, debug, floor and brine.
    costs: [Cost; 4],
    own: OwnWork,
}

pub fn compare(projects: &[Project], brine: &Path, reuse: bool) -> Result<()> {
    let mut rows = Vec::new();
    for project in projects {
        let by_cargo = |kind| cargo_cost(project, kind, reuse);
        let brine = Kind::Brine(brine);
        let costs = [
            by_cargo(Kind::Release)?,
            by_cargo(Kind::Debug)?,
            by_cargo(Kind::Floor)?,
            clean_build(project, brine)?,
        ];
        let timings = fs::read(project.target_dir(brine).join("brine/timings.json"))?;
        rows.push(Row { name: &project.name, costs, own: serde_json::from_slice(&timings)? });
    }
    if !rows.is_empty() {
        print_tables(&rows);
    }
    if reuse {
        println!("\nCargo's figures are from an earlier run, where there was one.");
    }
    Ok(())
}

fn cargo_cost(project: &Project, kind: Kind, reuse: bool) -> Result<Cost> {
    let saved = project.target_dir(kind).with_extension("json");
    if reuse && saved.exists() {
        return Ok(serde_json::from_slice(&fs::read(&saved)?)?);
    }
    let cost = clean_build(project, kind)?;
    fs::write(saved, serde_json::to_vec(&cost)?)?;
    Ok(cost)
}

fn clean_build(project: &Project, kind: Kind) -> Result<Cost> {
    let target_dir = project.target_dir(kind);
    process::remove_folder(&target_dir)?;
    let (started, cpu_before) = (Instant::now(), children_cpu_seconds());
    let programs = project.build(kind)?;
    let (wall, cpu) = (started.elapsed().as_secs_f64(), children_cpu_seconds() - cpu_before);

    if matches!(kind, Kind::Debug | Kind::Floor) {
        process::remove_folder(&target_dir)?;
        return Ok(Cost { wall, cpu, stripped_size: None });
    }
    let (mut size, stripped) = (0, target_dir.join("stripped"));
    for program in programs {
        process::run(Command::new("strip").arg("-o").arg(&stripped).arg(program))?;
        size += stripped.metadata()?.len();
    }
    Ok(Cost { wall, cpu, stripped_size: Some(size) })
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

fn print_tables(rows: &[Row]) {
    print!("\n{:<26}", "Clean build, wall / CPU s");
    ["release", "debug", "floor", "brine"].iter().for_each(|kind| print!("{kind:>17}"));
    for Row { name, costs, .. } in rows {
        print!("\n{name:<26}");
        for Cost { wall, cpu, .. } in costs {
            print!("{:>17}", format!("{wall:.1} / {cpu:.1}"));
        }
    }

    print!("\n\n{:<18}", "Brine's own work");
    let headings = ["CPU s", "speed-up", "cores busy", "peak MB", "stripped MB", "size ratio"];
    headings.iter().for_each(|heading| print!("{heading:>13}"));
    for Row { name, costs: [release, _, floor, brine], own } in rows {
        let size = |cost: &Cost| cost.stripped_size.map_or(f64::NAN, |bytes| bytes as f64);
        print!("\n{name:<18}");
        for (figure, decimals) in [
            (own.cpu_seconds, 2),
            ((release.cpu - floor.cpu) / own.cpu_seconds, 1),
            (own.cpu_seconds / own.wall_seconds, 2),
            (own.peak_memory_bytes / 1e6, 0),
            (size(brine) / 1e6, 2),
            (size(brine) / size(release), 2),
        ] {
            print!("{figure:>13.decimals$}");
        }
    }
    println!();
}
