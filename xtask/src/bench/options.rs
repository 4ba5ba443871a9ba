//! The command line of `cargo xtask bench`.

use super::WORKLOADS;
use crate::Result;
use crate::published::Published;

const BUILD_SET: [&str; 3] = ["ripgrep@14.1.1", "jaq@2.3.0", "just@1.40.0"];

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Build,
    Threads,
    Run,
    Kernels,
    Rebuild,
    Restore,
    Link,
    Firmware,
    Experiments,
    Variables,
    Scale,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Release,
    Dev,
}

pub struct Options {
    pub sections: Vec<Section>,
    pub profiles: Vec<Profile>,
    /// Another Linux than the host, whose programs QEMU runs.
    pub target: Option<String>,
    pub reuse: bool,
    pub rounds: usize,
    /// Clean builds take minutes, so their rounds are counted apart.
    pub builds: usize,
    pub crates: Vec<Published>,
    /// The profiles in which the workloads run.
    pub workloads: Vec<Profile>,
}

impl Options {
    pub fn parse(args: &[String]) -> Result<Self> {
        let build_set = || BUILD_SET.into_iter().filter_map(Published::parse);
        let mut options = Self {
            sections: Vec::new(),
            profiles: vec![Profile::Release, Profile::Dev],
            target: None,
            reuse: false,
            rounds: 5,
            builds: 1,
            crates: Vec::new(),
            workloads: Vec::new(),
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--build" => options.sections.push(Section::Build),
                "--threads" => options.sections.push(Section::Threads),
                "--run" => options.sections.push(Section::Run),
                "--kernels" => options.sections.push(Section::Kernels),
                "--rebuild" => options.sections.push(Section::Rebuild),
                "--restore" => options.sections.push(Section::Restore),
                "--link" => options.sections.push(Section::Link),
                "--firmware" => options.sections.push(Section::Firmware),
                "--experiments" => options.sections.push(Section::Experiments),
                "--variables" => options.sections.push(Section::Variables),
                "--scale" => options.sections.push(Section::Scale),
                "--reuse" => options.reuse = true,
                "--target" => {
                    options.target = Some(args.next().ok_or("`--target` takes a triple")?.into());
                }
                "--profile" => {
                    options.profiles = match args.next() {
                        Some("release") => vec![Profile::Release],
                        Some("dev") => vec![Profile::Dev],
                        _ => return Err("`--profile` takes `dev` or `release`".into()),
                    }
                }
                "--rounds" => options.rounds = positive(arg, args.next())?,
                "--builds" => options.builds = positive(arg, args.next())?,
                WORKLOADS => options.workloads = vec![Profile::Release, Profile::Dev],
                name => {
                    let known = build_set().find(|krate| krate.name == name);
                    let unknown = || format!("`{name}` is not understood; see `cargo xtask help`");
                    options.crates.push(known.or(Published::parse(name)).ok_or_else(unknown)?);
                }
            }
        }
        if options.target.is_some() {
            let crossing = [Section::Build, Section::Run];
            if options.sections.iter().any(|section| !crossing.contains(section)) {
                return Err("`--target` goes only with `--build` and `--run`".into());
            } else if options.sections.is_empty() {
                options.sections = crossing.into();
            }
        } else if options.sections.is_empty() {
            options.sections = vec![
                Section::Build,
                Section::Threads,
                Section::Run,
                Section::Kernels,
                Section::Experiments,
                Section::Rebuild,
                Section::Link,
                Section::Firmware,
            ];
        }
        if options.crates.is_empty() && options.workloads.is_empty() {
            // Unoptimised, the workloads take minutes.
            (options.crates, options.workloads) = (build_set().collect(), vec![Profile::Release]);
        }
        Ok(options)
    }
}

fn positive(option: &str, text: Option<&str>) -> Result<usize> {
    let number = text.and_then(|text| text.parse().ok()).filter(|&number| number > 0);
    Ok(number.ok_or_else(|| format!("`{option}` takes a positive number"))?)
}
