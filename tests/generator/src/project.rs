//! Builds a batch of cases with rustc and with brine, and finds the first that differs.

use crate::{Case, Partners, Result};
use brine_machines::{Machine, System};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const MANIFEST: &str = "[package]\nname = 'cases'\nedition = '2024'\n[workspace]\n";
const BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap();
    for object in ["c", "rust", "support"].map(|name| format!("{name}-{target}.o")) {
        if std::fs::exists(&object).unwrap() {
            println!("cargo::rustc-link-arg={object}");
        }
    }
    if std::env::var("CARGO_CFG_TARGET_OS").unwrap() == "none" {
        println!("cargo::rustc-link-arg=-Tlink.x");
    }
}"#;
const LINTS: &str = "#![allow(warnings, arithmetic_overflow, dangerous_implicit_autorefs, \
                     static_mut_refs, unconditional_panic)]\n";
const DRIVER: &str = include_str!("../runtime/driver.rs");
const HOSTED: &str = include_str!("../runtime/hosted.rs");
const BARE_METAL: &str = include_str!("../runtime/bare_metal/system.rs");
const SUPPORT: &str = include_str!("../runtime/bare_metal/support.rs");
const LINKER_SCRIPT: &str = include_str!("../runtime/bare_metal/link.x");

pub struct Project {
    brine: PathBuf,
    pub(crate) folder: PathBuf,
    host: String,
    pub(crate) target: String,
    rustflags: Option<String>,
}

pub(crate) struct Fault<'a> {
    pub case: usize,
    pub level: &'a str,
    pub symptom: String,
}

impl Project {
    /// A Cargo project in `folder`, which `brine` builds for `target` or else for the host.
    pub fn new(brine: &Path, folder: &Path, target: Option<&str>) -> Result<Self> {
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), MANIFEST)?;
        let host = succeed(Command::new("rustc").args(["--print", "host-tuple"]))?;
        let host = host.trim();
        let (brine, folder) = (std::path::absolute(brine)?, std::path::absolute(folder)?);
        let target = target.unwrap_or(host).into();
        let project = Self { brine, folder, host: host.into(), target, rustflags: None };
        fs::write(project.folder.join("src/hosted.rs"), HOSTED)?;
        if let Some(machine) = Machine::of(&project.target) {
            project.write_board(machine)?;
        }
        Ok(project)
    }

    /// What stands in for an operating system, if the machine has none.
    fn write_board(&self, machine: &Machine) -> Result<()> {
        let (System::Board { ram, .. }, Some(memory)) = (&machine.system, machine.memory_script())
        else {
            return Ok(());
        };
        for (name, text) in [
            ("src/bare_metal.rs", BARE_METAL),
            ("src/ram.rs", &format!("{:#x}..{:#x}", ram.start, ram.end)),
            ("support.rs", &[LINTS, SUPPORT].concat()),
            ("link.x", LINKER_SCRIPT),
            ("memory.x", &memory),
        ] {
            fs::write(self.folder.join(name), text)?;
        }
        self.build_with_rustc("support.rs", "support", &self.target)
    }

    /// Gives brine's build these flags. rustc's, which is the judge, goes without.
    pub fn with_rustflags(self, flags: &str) -> Self {
        Self { rustflags: Some(flags.into()), ..self }
    }

    pub(crate) fn first_fault<'a, C: Case>(
        &self,
        cases: &[C],
        levels: &[&'a str],
    ) -> Result<Option<Fault<'a>>> {
        self.write(cases)?;
        let expected =
            self.expected(if C::depends_on(&self.target) { &self.target } else { &self.host })?;
        fs::write(self.folder.join("expected.txt"), &expected)?;
        for &level in levels {
            let built = finish(&mut self.brine(Command::new(&self.brine), "build", level))?;
            if !built.status.success() {
                let errors = String::from_utf8_lossy(&built.stderr);
                let named = errors.split("cases::case").skip(1);
                let named = named.filter_map(|rest| rest.split(':').next()?.parse().ok()).min();
                if named.is_none()
                    && cases.len() > 1
                    && let Some(fault) = self.fault_in_halves(cases, level)?
                {
                    return Ok(Some(fault));
                }
                let symptom = format!("does not build:\n{errors}");
                return Ok(Some(Fault { case: named.unwrap_or(0), level, symptom }));
            }
            // A miscompiled loop may never end.
            let mut limited = Command::new("prlimit");
            limited.arg("--cpu=30").arg(&self.brine);
            let ran = finish(&mut self.brine(limited, "run", level))?;
            let printed = String::from_utf8_lossy(&ran.stdout);
            if ran.status.success() && printed == expected {
                continue;
            }
            let agreed = printed.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count();
            let symptom = match (printed.lines().nth(agreed), expected.lines().nth(agreed)) {
                (Some(wrong), Some(right)) => format!("prints {wrong} instead of {right}"),
                _ => format!("ends with {}\n{}", ran.status, String::from_utf8_lossy(&ran.stderr)),
            };
            return Ok(Some(Fault { case: agreed.min(cases.len() - 1), level, symptom }));
        }
        Ok(None)
    }

    /// What rustc's program prints.
    fn expected(&self, target: &str) -> Result<String> {
        let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
        let mut cargo = self.command(Command::new(cargo), "run", "0");
        if let Some(machine) = self.machine(target) {
            machine.set_linker(&mut cargo);
            machine.set_runner(&mut cargo);
        }
        succeed(cargo.args(["--target", target]))
    }

    fn fault_in_halves<'a, C: Case>(
        &self,
        cases: &[C],
        level: &'a str,
    ) -> Result<Option<Fault<'a>>> {
        let (front, back) = cases.split_at(cases.len() / 2);
        if let Some(fault) = self.first_fault(front, &[level])? {
            return Ok(Some(fault));
        }
        let fault = self.first_fault(back, &[level])?;
        Ok(fault.map(|fault| Fault { case: front.len() + fault.case, ..fault }))
    }

    fn write<C: Case>(&self, cases: &[C]) -> Result<()> {
        let mut main = [LINTS, DRIVER, C::PRELUDE].concat();
        let mut table = String::new();
        for (id, case) in cases.iter().enumerate() {
            main += &format!("mod case{id} {{\nuse super::*;\n{}}}\n", case.module(id));
            table += &format!("case{id}::run, ");
        }
        main += &format!("const CASES: &[unsafe fn()] = &[{table}];\n");
        fs::write(self.folder.join("src/main.rs"), main)?;
        let partners: Vec<_> =
            cases.iter().enumerate().filter_map(|(id, case)| case.partners(id)).collect();
        if partners.is_empty() { Ok(()) } else { self.write_partners(&partners) }
    }

    fn write_partners(&self, partners: &[Partners]) -> Result<()> {
        let c: String = partners.iter().map(|partner| &*partner.c).collect();
        let rust: String = partners.iter().map(|partner| &*partner.rust).collect();
        fs::write(self.folder.join("partner.c"), c)?;
        fs::write(self.folder.join("partner.rs"), [LINTS, "#![no_std]\n", &rust].concat())?;
        self.build_partners(&self.host)?;
        if self.target != self.host {
            self.build_partners(&self.target)?;
        }
        Ok(())
    }

    fn build_partners(&self, target: &str) -> Result<()> {
        let mut cc = match self.machine(target) {
            Some(machine) => machine.gcc(),
            None if target == self.host => {
                let mut cc = Command::new("cc");
                cc.arg("-fPIC");
                cc
            }
            None => return Err(format!("no C compiler is known for `{target}`").into()),
        };
        cc.args(["-O1", "-c", "partner.c", "-o", &format!("c-{target}.o")]);
        succeed(cc.current_dir(&self.folder))?;
        self.build_with_rustc("partner.rs", "rust", target)
    }

    /// Makes an object that the build script adds to the link.
    fn build_with_rustc(&self, source: &str, name: &str, target: &str) -> Result<()> {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=obj", "-Copt-level=1"]);
        rustc.args(["--target", target, source, "-o", &format!("{name}-{target}.o")]);
        succeed(rustc.current_dir(&self.folder))?;
        if !self.folder.join("build.rs").exists() {
            fs::write(self.folder.join("build.rs"), BUILD_SCRIPT)?;
        }
        Ok(())
    }

    /// The machine that runs a target's programs, unless this one does.
    fn machine(&self, target: &str) -> Option<&'static Machine> {
        Machine::of(target).filter(|_| target != self.host)
    }

    fn brine(&self, program: Command, action: &str, level: &str) -> Command {
        let mut command = self.command(program, action, level);
        command.args(["--verify", "--target", &self.target]);
        command.env("BRINE_CACHE_DIR", self.folder.join("target/cache"));
        command.envs(self.rustflags.iter().map(|flags| ("RUSTFLAGS", flags)));
        if let Some(machine) = self.machine(&self.target) {
            machine.set_runner(&mut command);
        }
        command
    }

    /// The release profile at any level, since the cases rely on arithmetic that wraps.
    fn command(&self, mut program: Command, action: &str, level: &str) -> Command {
        program.args([action, "--quiet", "--release"]).current_dir(&self.folder);
        let (level, incremental) = level.strip_suffix('i').map_or((level, "0"), |bare| (bare, "1"));
        program.env("CARGO_TARGET_DIR", self.folder.join("target"));
        program.env("CARGO_INCREMENTAL", incremental);
        program.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level);
        program
    }
}

fn finish(command: &mut Command) -> Result<Output> {
    command.output().map_err(|cause| format!("cannot run {command:?}: {cause}").into())
}

fn succeed(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = finish(command)?;
    if !status.success() {
        let errors = String::from_utf8_lossy(&stderr);
        return Err(format!("{command:?} failed ({status}):\n{errors}").into());
    }
    Ok(String::from_utf8(stdout)?)
}
