//! Runs rustc as an assembler. It is at hand wherever brine is, and it reads exactly the dialect that
//! the text was written for.
//!
//! Each source becomes a `mod`, which rustc compiles into an object file of its own, and each of its
//! texts an `asm!`, which LLVM gives a parser of its own:
//!
//! ```text
//! mod m0 { #[no_mangle] #[link_section = "..."] unsafe extern "C" fn __brine_source_0_() {
//! { asm!("first text", options(raw)); }
//! { extern "C" { #[link_name = "main"] static S0: u8; } asm!("call {}", sym S0); }
//! } }
//! ```

use crate::session::RUSTC_VAR;
use brine_compiler::{AssemblyError, AssemblyText, Complaint, HOST_SECTION};
use brine_platform::{Architecture, Cpu, Platform, SUPPORTED};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use std::io;
use std::path::Path;
use std::process::Command;

/// With a source's number, names its function. Nothing else tells which object file is whose.
const FUNCTION: &str = "__brine_source_";

/// Where the macro `asm!` comes from.
#[derive(Clone, Copy, PartialEq)]
enum Macros {
    Core,
    /// The compiler itself. That takes unstable features, so it is the last resort.
    BuiltIn,
}

impl Macros {
    fn prelude(self) -> &'static str {
        match self {
            Self::Core => "#![no_std] use core::arch::asm;",
            Self::BuiltIn => {
                r#"#![feature(decl_macro, lang_items, no_core, rustc_attrs)] #![no_core]
                #[rustc_builtin_macro] macro asm() {}
                #[lang = "pointee_sized"] trait PointeeSized {}
                #[lang = "meta_sized"] trait MetaSized: PointeeSized {}
                #[lang = "sized"] trait Sized: MetaSized {}"#
            }
        }
    }
}

/// Returns an object file for each source.
pub fn assemble(
    sources: &[&[AssemblyText]],
    platform: Platform,
    cpu: Cpu,
    folder: Option<&Path>,
) -> Result<Vec<Vec<u8>>, AssemblyError> {
    // Targets that differ only in their features assemble alike, but only one need be installed.
    let is_relative = |other: &&Platform| {
        (other.arm_profile, other.system) == (platform.arm_profile, platform.system)
            && other.is_compatible_with(platform)
            && other.name != platform.name
    };
    let relatives = SUPPORTED.iter().filter(is_relative).map(|&other| (other, Macros::Core));
    let mut outcome = assemble_for(sources, platform, cpu, Macros::Core, folder);
    // With `-Zbuild-std`, as for a custom target, none need be.
    for (target, macros) in relatives.chain([(platform, Macros::BuiltIn)]) {
        if let Err(AssemblyError::Tool(_)) = outcome {
            outcome = assemble_for(sources, target, cpu, macros, folder);
        }
    }
    outcome
}

/// The option of `asm!` that selects LLVM's default syntax, and rustc's further arguments.
fn settings(architecture: Architecture, cpu: Cpu) -> (&'static str, Vec<String>) {
    // rustc lets only a target's own description name these, and they change no encoding.
    let changes = cpu.features.split(',').filter(|it| !it.contains("atomics") && !it.is_empty());
    let changes = Vec::from_iter(changes);
    let exactly = |first: &[&str], last: &[&str]| {
        let features = [first, &changes, last].concat().join(",");
        vec![format!("-Ctarget-cpu={}", cpu.name), format!("-Ctarget-feature={features}")]
    };
    match architecture {
        Architecture::X86_64 => ("att_syntax", Vec::new()),
        // Text may use whatever the features of its function allow. No encoding depends on them, so
        // LLVM is told to accept every extension, as it does those of x86-64 anyway.
        Architecture::AArch64 => ("", vec!["-Ctarget-feature=+all".into()]),
        Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64
            if cpu.name.is_empty() =>
        {
            ("", Vec::new())
        }
        Architecture::Arm => ("", exactly(&[], &[])),
        // The installed target may have extensions that the build's lacks.
        Architecture::RiscV32 | Architecture::RiscV64 => {
            let none = ["-m,-a,-c,-f,-d,-zca,-zaamo,-zalrsc"];
            ("", exactly(if cpu.name.starts_with("generic") { &none } else { &[] }, &["-relax"]))
        }
    }
}

fn assemble_for(
    sources: &[&[AssemblyText]],
    target: Platform,
    cpu: Cpu,
    macros: Macros,
    includes: Option<&Path>,
) -> Result<Vec<Vec<u8>>, AssemblyError> {
    let (default_syntax, arguments) = settings(target.architecture, cpu);
    let (texts, lines): (Vec<_>, Vec<_>) =
        crate_lines(sources, macros, default_syntax).into_iter().unzip();
    let rustc = std::env::var_os(RUSTC_VAR).or_else(|| std::env::var_os("RUSTC"));
    let rustc = rustc.unwrap_or_else(|| "rustc".into());
    let failed = |cause: &dyn std::fmt::Display| {
        AssemblyError::Tool(format!("cannot assemble with `{}`: {cause}", rustc.display()))
    };
    let run = || {
        let folder = tempfile::Builder::new().prefix("brine-assembly").tempdir()?;
        let source = folder.path().join("text.rs");
        std::fs::write(&source, lines.join("\n"))?;
        let is_path = Path::new(&rustc).components().count() > 1;
        let program = if is_path { std::path::absolute(&rustc)? } else { rustc.clone().into() };
        let output = Command::new(program)
            .current_dir(includes.unwrap_or(Path::new(".")))
            .args(&arguments)
            .envs((macros == Macros::BuiltIn).then_some(("RUSTC_BOOTSTRAP", "1")))
            .args(["--edition=2021", "--crate-type=lib", "--emit=obj", "--cap-lints=allow"])
            // The functions around the texts are to leave no unwind records.
            .args(["-Cpanic=abort", "-Cforce-unwind-tables=no", "-Cembed-bitcode=no"])
            .arg(format!("-Ccodegen-units={}", sources.len()))
            .args(["--error-format=json", "--target", target.name, "--out-dir"])
            .args([folder.path(), &source])
            // It runs in the place of the thread that waits for it, and needs no job of its own.
            .env_remove("CARGO_MAKEFLAGS")
            .env_remove("MAKEFLAGS")
            .output()?;
        let objects = output.status.success().then(|| read_objects(folder.path(), sources.len()));
        Ok((objects.transpose()?, output))
    };
    let (objects, output) = run().map_err(|cause: io::Error| failed(&cause))?;
    objects.ok_or_else(|| {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let all: Vec<Diagnostic> =
            stderr.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        match all.iter().find(|diagnostic| is_error(diagnostic)) {
            None => failed(&format_args!("{}\n{}", output.status, stderr.trim_end())),
            // The assembler's errors have no code. One of Rust's is about the toolchain.
            Some(error) if error.code.is_some() => failed(&error.message),
            Some(_) => AssemblyError::Text(complaints(&all, &texts)),
        }
    })
}

/// The lines of Rust, each with the position in its source of the text that it holds.
fn crate_lines(
    sources: &[&[AssemblyText]],
    macros: Macros,
    default_syntax: &str,
) -> Vec<(Option<usize>, String)> {
    let mut lines = Vec::from_iter(macros.prelude().lines().map(|line| (None, line.to_owned())));
    for (number, texts) in sources.iter().enumerate() {
        let attributes = format!("#[no_mangle] #[link_section = {HOST_SECTION:?}]");
        let function = format!("unsafe extern \"C\" fn {FUNCTION}{number}_()");
        lines.push((None, format!("mod m{number} {{ {attributes} {function} {{")));
        lines.extend((0..).map(Some).zip(texts.iter().map(|text| statement(text, default_syntax))));
        lines.push((None, "} }".to_owned()));
    }
    lines
}

/// Texts and names become string literals, so nothing in them can be taken for Rust.
fn statement(text: &AssemblyText, default_syntax: &str) -> String {
    let options = format!("nostack, {}", if text.is_intel { "" } else { default_syntax });
    if let [whole] = &text.pieces[..] {
        return format!("crate::asm!({whole:?}, options(raw, {options}));");
    }
    let pieces = text.pieces.iter().map(|piece| piece.replace('{', "{{").replace('}', "}}"));
    let template = pieces.collect::<Vec<_>>().join("{}");
    let (mut statics, mut operands) = (String::new(), String::new());
    for (number, name) in text.symbols.iter().enumerate() {
        statics += &format!("#[link_name = {name:?}] static S{number}: u8; ");
        operands += &format!("sym S{number}, ");
    }
    format!(
        "{{ extern \"C\" {{ {statics}}} crate::asm!({template:?}, {operands}options({options})); }}"
    )
}

fn read_objects(folder: &Path, count: usize) -> io::Result<Vec<Vec<u8>>> {
    let mut objects = vec![None; count];
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "o") {
            let bytes = std::fs::read(path)?;
            if let Some(place) = source_number(&bytes).and_then(|number| objects.get_mut(number)) {
                *place = Some(bytes);
            }
        }
    }
    let objects: Option<_> = objects.into_iter().collect();
    objects.ok_or_else(|| io::Error::other("it has not written an object file for each module"))
}

/// In both formats, the symbols' names follow the sections' contents.
fn source_number(object: &[u8]) -> Option<usize> {
    let start = object.windows(FUNCTION.len()).rposition(|it| it == FUNCTION.as_bytes())?;
    let digits = object[start + FUNCTION.len()..].split(|&byte| byte == b'_').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.level == DiagnosticLevel::Error && !diagnostic.message.starts_with("aborting due to")
}

/// `texts` has the position of the text on each line of the crate.
fn complaints(diagnostics: &[Diagnostic], texts: &[Option<usize>]) -> Vec<Complaint> {
    // An error inside a macro has no place. The notes that follow it lead to the macro's use.
    let with_notes = diagnostics.chunk_by(|_, next| next.level == DiagnosticLevel::Note);
    let complaints = with_notes.filter(|all| is_error(&all[0])).map(|all| {
        let place = all.iter().flat_map(|diagnostic| &diagnostic.spans).next();
        let mut quoted =
            all[0].children.iter().flat_map(|note| &note.spans).flat_map(|span| &span.text);
        Complaint {
            message: all[0].message.clone(),
            line: quoted.next().map(|line| line.text.trim().to_owned()),
            text: place.and_then(|span| *texts.get(span.line_start.checked_sub(1)?)?),
        }
    });
    complaints.collect()
}
