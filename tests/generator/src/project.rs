//! Builds a batch of cases with rustc and with brine, and finds the first that differs.

use crate::{Case, Partners, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const MANIFEST: &str = "[package]\nname = 'cases'\nedition = '2024'\n[workspace]\n";
const BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap();
    println!("cargo::rustc-link-arg=c-{target}.o");
    println!("cargo::rustc-link-arg=rust-{target}.o");
}"#;
const LINTS: &str = "#![allow(warnings, arithmetic_overflow, dangerous_implicit_autorefs, \
                     static_mut_refs, unconditional_panic)]\n";
const DRIVER: &str = include_str!("../runtime/driver.rs");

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
        Ok(Self { brine, folder, host: host.into(), target, rustflags: None })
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
            self.expected(if C::DEPENDS_ON_TARGET { &self.target } else { &self.host })?;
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
                _ => format!("ends with {}", ran.status),
            };
            return Ok(Some(Fault { case: agreed.min(cases.len() - 1), level, symptom }));
        }
        Ok(None)
    }

    /// What rustc's program prints. Another target's is linked by Debian's cross GCC and run by QEMU.
    fn expected(&self, target: &str) -> Result<String> {
        let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
        let mut cargo = self.command(Command::new(cargo), "run", "0");
        if target != self.host {
            let system = target.replace("-unknown-", "-");
            let cpu = target.split('-').next().unwrap_or(target);
            let prefix = format!("CARGO_TARGET_{}", target.to_uppercase().replace('-', "_"));
            cargo.env(format!("{prefix}_LINKER"), format!("{system}-gcc"));
            cargo.env(format!("{prefix}_RUNNER"), format!("qemu-{cpu} -L /usr/{system}"));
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
        if !self.folder.join("build.rs").exists() {
            fs::write(self.folder.join("build.rs"), BUILD_SCRIPT)?;
        }
        self.build_partners(&self.host, Command::new("cc"))?;
        if self.target != self.host {
            let cross_gcc = format!("{}-gcc", self.target.replace("-unknown-", "-"));
            self.build_partners(&self.target, Command::new(cross_gcc))?;
        }
        Ok(())
    }

    fn build_partners(&self, target: &str, mut cc: Command) -> Result<()> {
        cc.args(["-O1", "-fPIC", "-c", "partner.c", "-o", &format!("c-{target}.o")]);
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=obj", "-Copt-level=1"]);
        rustc.args(["--target", target, "partner.rs", "-o", &format!("rust-{target}.o")]);
        for mut compiler in [cc, rustc] {
            succeed(compiler.current_dir(&self.folder))?;
        }
        Ok(())
    }

    fn brine(&self, program: Command, action: &str, level: &str) -> Command {
        let mut command = self.command(program, action, level);
        command.args(["--verify", "--target", &self.target]);
        command.envs(self.rustflags.iter().map(|flags| ("RUSTFLAGS", flags)));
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
