//! The size of firmware for AArch64 and x86-64: the bytes of code and data that a device has to store.

use super::project::{Kind, Project};
use super::table::Table;
use crate::published::Published;
use crate::{Result, process, root};
use std::path::Path;
use std::process::Command;

const LEVELS: [&str; 2] = ["s", "z"];

pub fn compare(bench: &Path, brine: &Path) -> Result<()> {
    let example = |name: &str| Project {
        name: name.into(),
        source: root().join("examples").join(name),
        home: bench.join(name),
        brine: brine.into(),
        target: None,
    };
    let runtime = Published::parse("aarch64-rt@0.4.3").expect("a name and a version");
    let rows: [(_, _, &[&str]); 4] = [
        ("firmware", example("firmware"), &[]),
        ("firmware, soft float", example("firmware"), &["--target=aarch64-unknown-none-softfloat"]),
        (
            "aarch64-rt",
            Project::unpack(&runtime, bench, brine)?,
            &["--example=qemu_el1", "--features=el1"],
        ),
        ("kernel", example("kernel"), &[]),
    ];
    let headings = ["s: release", "s: brine", "s: ratio", "z: release", "z: brine", "z: ratio"];
    let mut table = Table::new("Firmware, bytes stored", &headings);
    for (name, project, flags) in rows {
        let mut figures = Vec::new();
        for level in LEVELS {
            let [theirs, ours] =
                [Kind::RELEASE, Kind::BRINE].map(|kind| size(&project, kind, flags, level));
            let (theirs, ours) = (theirs?, ours?);
            figures.extend([(theirs, 0), (ours, 0), (ours / theirs, 2)]);
        }
        table.figures(name, figures);
    }
    Ok(())
}

fn size(project: &Project, kind: Kind, flags: &[&str], level: &str) -> Result<f64> {
    let mut build = project.command(kind)?;
    // A board's own rustflags are part of its firmware.
    build.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTFLAGS").args(flags);
    build.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level);
    let program = process::executables_quietly(&mut build)?.pop().ok_or("no firmware was built")?;
    Ok(Footprint::of(&program)?.flash)
}

/// The bytes that an image takes on a device.
pub struct Footprint {
    pub flash: f64,
    /// In RAM. A script's section for the stack or the heap does not count.
    pub statics: f64,
}

impl Footprint {
    pub fn of(image: &Path) -> Result<Self> {
        let report = |format| -> Result<_> {
            let mut size = Command::new("llvm-size-22");
            Ok(String::from_utf8(process::output(size.args(["--format", format]).arg(image))?)?)
        };
        let (totals, sections) = (report("berkeley")?, report("sysv")?);
        let text_and_data = totals.lines().nth(1).unwrap_or_default().split_whitespace().take(2);
        let statics = sections.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            [".data", ".bss", ".uninit"].contains(&words.next()?).then(|| words.next())?
        });
        Ok(Self {
            flash: text_and_data.map(str::parse::<f64>).sum::<Result<_, _>>()?,
            statics: statics.map(str::parse::<f64>).sum::<Result<_, _>>()?,
        })
    }
}
