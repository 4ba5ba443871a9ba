//! A second checkout at another path, with the cache that the first has filled, and then a new line in
//! its `main`. Beside brine run plain cargo, and the build cache mbx if it is on the `PATH`.

use super::builds::{Cost, time_build};
use super::options::{Options, Profile};
use super::project::{Kind, Project, Tool};
use super::rebuilds::add_line;
use super::rounds::median_pair;
use super::table::Table;
use crate::{Result, process};
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, PartialEq)]
enum Builder {
    Brine,
    BrineWithoutCache,
    Mbx,
    Cargo,
}

struct Trial<'t> {
    project: &'t Project,
    profile: Profile,
    /// Holds the checkouts and the caches.
    folder: &'t Path,
}

pub fn compare(projects: &[Project], options: &Options) -> Result<()> {
    let has_mbx = Command::new("mbx").arg("--version").output().is_ok();
    let (mut fills, mut seconds) = (Vec::new(), Vec::new());
    for &profile in &options.profiles {
        let mut sums = [0.0; 6];
        for project in projects {
            let folder = project.home.join("checkouts");
            let trial = Trial { project, profile, folder: &folder };
            let name = format!("{} ({})", project.name, profile.name());
            eprintln!("{:>12} {name} in two checkouts", "Building");
            let (builders, unknown) = ([Builder::BrineWithoutCache, Builder::Brine], [f64::NAN; 2]);
            let first = |&builder: &Builder| trial.first(builder);
            if options.reuse {
                first(&Builder::Brine)?;
            } else {
                let costs = median_pair(options.builds, builders, first, |it| it.cpu)?;
                fills.push((name.clone(), costs));
            }
            let (brine, misses) =
                (trial.second(Builder::Brine)?, trial.published_crates_compiled()?);
            let cargo = if options.reuse { unknown } else { trial.second(Builder::Cargo)? };
            let mbx = if has_mbx { trial.second_with_mbx(options.reuse)? } else { unknown };
            let times = [cargo, mbx, brine].concat();
            sums.iter_mut().zip(&times).for_each(|(sum, time)| *sum += time);
            seconds.push((name, times, misses));
            process::remove_folder(&folder)?;
        }
        if projects.len() > 1 {
            seconds.push((format!("together ({})", profile.name()), sums.into(), f64::NAN));
        }
    }

    let headings = ["no cache CPU", "empty CPU", "ratio", "no cache wall", "empty wall", "ratio"];
    let mut table = Table::new("Filling an empty cache, s", &headings);
    for (name, [off, on]) in &fills {
        let pair = |off: f64, on: f64| [(off, 1), (on, 1), (on / off, 3)];
        table.figures(name, [pair(off.cpu, on.cpu), pair(off.wall, on.wall)].concat());
    }
    let headings = ["cargo", "then an edit", "mbx", "then an edit", "brine", "then an edit"];
    let mut table = Table::new("A second checkout, wall s", &headings);
    for (name, times, _) in &seconds {
        table.figures(name, times.iter().map(|&time| (time, 2)));
    }
    let headings = ["crates missed", "edit: mbx/br.", "both: mbx/br."];
    let mut table = Table::new("A second checkout, ratios", &headings);
    for (name, times, misses) in &seconds {
        let &[_, _, mbx, mbx_edit, brine, edit] = &times[..] else { unreachable!("three pairs") };
        let both = (mbx + mbx_edit) / (brine + edit);
        table.figures(name, [(*misses, 0), (mbx_edit / edit, 2), (both, 2)]);
    }
    Ok(())
}

impl Trial<'_> {
    /// A clean build with empty caches.
    fn first(&self, builder: Builder) -> Result<Cost> {
        process::remove_folder(self.folder)?;
        time_build(&mut self.command(&self.project.copy_to(&self.folder.join("first"))?, builder)?)
    }

    /// mbx's cache is put aside as the first checkout leaves it, so that a later run may `reuse` it.
    fn second_with_mbx(&self, reuse: bool) -> Result<[f64; 2]> {
        let (cache, kept) = (
            self.folder.join("mbx"),
            self.project.home.join(format!("mbx-{}", self.profile.name())),
        );
        let copy = |from: &Path, to: &Path| {
            process::remove_folder(to)?;
            process::run(Command::new("cp").arg("-a").args([from, to]))
        };
        if reuse && kept.exists() {
            copy(&kept, &cache)?;
        } else {
            self.first(Builder::Mbx)?;
            copy(&cache, &kept)?;
        }
        self.second(Builder::Mbx)
    }

    /// The wall time of a new checkout's build, and of the one after an edit there.
    fn second(&self, builder: Builder) -> Result<[f64; 2]> {
        let checkout = self.project.copy_to(&self.folder.join("second"))?;
        let clean = time_build(&mut self.command(&checkout, builder)?)?;
        add_line(&checkout.main_file()?, "fn main(")?;
        Ok([clean.wall, time_build(&mut self.command(&checkout, builder)?)?.wall])
    }

    fn command(&self, checkout: &Project, builder: Builder) -> Result<Command> {
        let is_brine = matches!(builder, Builder::Brine | Builder::BrineWithoutCache);
        let tool = if is_brine { Tool::Brine } else { Tool::Cargo };
        let mut build = checkout.command(Kind::new(tool, self.profile))?;
        build.env("BRINE_CACHE_DIR", self.folder.join("cache"));
        build.envs((builder == Builder::BrineWithoutCache).then_some(("BRINE_CACHE_SIZE", "0")));
        if builder != Builder::Mbx {
            return Ok(build);
        }
        // It takes cargo's arguments, and sets the wrapper itself.
        let mut mbx = Command::new("mbx");
        mbx.args(build.get_args()).current_dir(&checkout.source);
        for name in ["CARGO_ENCODED_RUSTFLAGS", "CARGO_INCREMENTAL", "RUSTC_WRAPPER", "RUSTFLAGS"] {
            mbx.env_remove(name);
        }
        // Without the user's settings it has no remote cache, and uses no network.
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("MBX_") {
                mbx.env_remove(name);
            }
        }
        let own = ["MBX_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
        mbx.envs(own.map(|name| (name, self.folder.join("mbx"))));
        Ok(mbx)
    }

    /// In brine's last build that needed any.
    fn published_crates_compiled(&self) -> Result<f64> {
        let mut cache = Command::new(&self.project.brine);
        cache.arg("cache").env("BRINE_CACHE_DIR", self.folder.join("cache"));
        let report = String::from_utf8(process::output(&mut cache)?)?;
        let (_, last) = report.split_once("last build").ok_or("brine reports no build")?;
        eprint!("{}", last.split_once('\n').map_or("", |(_, reasons)| reasons));
        Ok(last.split_whitespace().nth(2).ok_or("brine reports no misses")?.parse()?)
    }
}
