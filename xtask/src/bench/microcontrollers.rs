//! The firmware of `tests/firmware/programs` on Cortex-M and RISC-V: its size, the instructions that
//! it executes, and the work of compiling it.
//!
//! LLVM gets fat LTO and one codegen unit, and for sizes the better of `z` and `s` for each firmware.
//! brine gets the same profile at `z`.

use super::builds::timed;
use super::firmware::Footprint;
use super::project::{OwnWork, Tool};
use super::rounds::quickest;
use super::table::{Table, geometric_mean};
use crate::{Result, process, root};
use brine_machines::{Machine, System};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const TARGETS: [&str; 3] =
    ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "riscv32imac-unknown-none-elf"];

/// What one image needs, and does when it runs.
struct Measured {
    name: String,
    checksum: u32,
    flash: f64,
    statics: f64,
    stack: f64,
    instructions: f64,
}

struct Bench<'a> {
    machine: &'a Machine,
    brine: &'a Path,
    /// Builds for all targets and levels share it, and so their build scripts and macros.
    target_dir: PathBuf,
}

/// Each time is the least of so many `builds`.
pub fn compare(machine: &Machine, bench: &Path, brine: &Path, builds: usize) -> Result<()> {
    let bench = Bench { machine, brine, target_dir: bench.join("microcontrollers") };
    let llvm_s = bench.measure(Tool::Cargo, "s")?;
    let llvm_3 = bench.measure(Tool::Cargo, "3")?;
    let llvm_z = bench.measure(Tool::Cargo, "z")?;
    let brine_3 = bench.measure(Tool::Brine, "3")?;
    let brine_z = bench.measure(Tool::Brine, "z")?;
    for images in [&llvm_s, &llvm_3, &brine_3, &brine_z] {
        if let Some((image, _)) = images.iter().zip(&llvm_z).find(|(a, b)| a.checksum != b.checksum)
        {
            return Err(format!("the builds of `{}` compute different results", image.name).into());
        }
    }

    let smaller = |(z, s): (Measured, Measured)| if s.flash < z.flash { s } else { z };
    let smallest: Vec<_> = llvm_z.into_iter().zip(llvm_s).map(smaller).collect();
    let show = |what: &str, [theirs, ours]: [&[Measured]; 2], figure: fn(&Measured) -> f64| {
        let mut table = Table::new(what, &["LLVM", "brine", "ratio"]);
        let ratios = theirs.iter().zip(ours).map(|(theirs, ours)| {
            let ratio = figure(ours) / figure(theirs);
            table.figures(&ours.name, [(figure(theirs), 0), (figure(ours), 0), (ratio, 3)]);
            ratio
        });
        let mean = geometric_mean(&ratios.collect::<Vec<_>>());
        table.figures("geometric mean", [(f64::NAN, 0), (f64::NAN, 0), (mean, 3)]);
    };
    println!("\n{}", machine.target);
    show("Flash, bytes", [&smallest, &brine_z], |it| it.flash);
    show("Statics and stack, bytes", [&smallest, &brine_z], |it| it.statics + it.stack);
    show("Instructions at level 3", [&llvm_3, &brine_3], |it| it.instructions);
    // By now the host's crates are built, so these times are of the target's alone.
    let tools = [Tool::Cargo, Tool::Floor, Tool::Brine];
    let seconds = quickest(builds, &tools, |&tool| bench.cpu_seconds(tool), |&it| it)?;
    let (added, own) = (seconds[0] - seconds[1], seconds[2]);
    Table::new("Compiling at z, CPU s", &["LLVM", "brine", "speed-up"])
        .figures("all firmware", [(added, 2), (own, 2), (added / own, 1)]);
    Ok(())
}

impl Bench<'_> {
    fn measure(&self, tool: Tool, level: &str) -> Result<Vec<Measured>> {
        self.build(tool, level)?.0.iter().map(|image| self.run(image)).collect()
    }

    /// Of a build at `z`, or for brine of its own work in one.
    fn cpu_seconds(&self, tool: Tool) -> Result<f64> {
        let (_, whole) = self.build(tool, "z")?;
        Ok(if tool == Tool::Brine { OwnWork::read(&self.target_dir)?.cpu_seconds } else { whole })
    }

    /// Builds every crate of the target afresh, and returns the images and the CPU time.
    fn build(&self, tool: Tool, level: &str) -> Result<(Vec<PathBuf>, f64)> {
        let target = self.machine.target;
        let (mut build, products) = match tool {
            Tool::Brine => (Command::new(self.brine), self.target_dir.join("brine")),
            Tool::Cargo | Tool::Floor | Tool::StandIn => {
                (process::cargo(), self.target_dir.clone())
            }
        };
        eprintln!("{:>12} firmware for {target} at level {level}", "Building");
        process::remove_folder(&products.join(target))?;
        build.args(["build", "--quiet", "--locked", "--release", "--package=programs"]);
        build.args(["--target", target, "--target-dir"]).arg(&self.target_dir);
        build.args((tool == Tool::Brine).then_some("--timings"));
        build.current_dir(root().join("tests/firmware")).env_remove("CARGO_INCREMENTAL").envs([
            ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level),
            ("CARGO_ENCODED_RUSTFLAGS", &tool.rustflags()),
            ("RUSTC_WRAPPER", ""),
            // No firmware may gain from the links before it.
            ("BRINE_CACHE_SIZE", "0"),
        ]);
        let (images, cost) = timed(|| process::executables_quietly(&mut build))?;
        Ok((images, cost.cpu))
    }

    fn run(&self, image: &Path) -> Result<Measured> {
        let name = image.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Each instruction then takes a nanosecond of the board's time.
        let output = process::output(self.machine.run(image).args(["-icount", "shift=0"]))?;
        let output = String::from_utf8(output)?;
        let numbers = output.lines().map(|line| u32::from_str_radix(line, 16));
        let (&[checksum, cycles, stack], &System::Board { timer_megahertz, .. }) =
            (&numbers.collect::<Result<Vec<_>, _>>()?[..], &self.machine.system)
        else {
            return Err(format!("`{name}` printed {output:?}, not three numbers").into());
        };
        let Footprint { flash, statics } = Footprint::of(image)?;
        let instructions = f64::from(cycles) * 1000.0 / f64::from(timer_megahertz);
        Ok(Measured { name, checksum, flash, statics, stack: stack.into(), instructions })
    }
}
