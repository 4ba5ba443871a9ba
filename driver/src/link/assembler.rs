//! Runs rustc as an assembler. It is at hand wherever brine is, and it reads exactly the dialect that
//! the text was written for.

use crate::session::RUSTC_VAR;
use brine_compiler::AssemblyError;
use brine_platform::{Architecture, Platform, SUPPORTED};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use std::path::Path;
use std::process::Command;

/// How many of the assembler's complaints are passed on.
const MAX_ERRORS: usize = 5;

/// Where the macros that the text is wrapped in come from.
#[derive(Clone, Copy, PartialEq)]
enum Macros {
    Core,
    /// The compiler itself. That takes unstable features, so it is the last resort.
    BuiltIn,
}

/// Returns an object file.
pub fn assemble(
    text: &str,
    platform: Platform,
    folder: Option<&Path>,
) -> Result<Vec<u8>, AssemblyError> {
    // Targets that differ only in their float ABI assemble alike, but only one need be installed.
    let is_relative = |other: &&Platform| {
        (other.architecture, other.system) == (platform.architecture, platform.system)
            && **other != platform
    };
    let relatives = SUPPORTED.iter().filter(is_relative).map(|&other| (other, Macros::Core));
    let mut outcome = assemble_for(text, platform, Macros::Core, folder);
    // With `-Zbuild-std`, as for a custom target, none need be.
    for (target, macros) in relatives.chain([(platform, Macros::BuiltIn)]) {
        if let Err(AssemblyError::Tool(_)) = outcome {
            outcome = assemble_for(text, target, macros, folder);
        }
    }
    outcome
}

/// The options of `global_asm!` that select the default syntax, and rustc's further arguments.
fn settings(architecture: Architecture) -> (&'static str, &'static [&'static str]) {
    match architecture {
        Architecture::X86_64 => ("raw, att_syntax", &[]),
        // Text may use whatever the features of its function allow. No encoding depends on them, so
        // LLVM is told to accept every extension, as it does those of x86-64 anyway.
        Architecture::AArch64 => ("raw", &["-Ctarget-feature=+all"]),
    }
}

fn assemble_for(
    text: &str,
    target: Platform,
    macros: Macros,
    includes: Option<&Path>,
) -> Result<Vec<u8>, AssemblyError> {
    let (options, arguments) = settings(target.architecture);
    let prelude = match macros {
        Macros::Core => "#![no_std] use core::arch::global_asm;",
        Macros::BuiltIn => {
            "#![feature(decl_macro, no_core, rustc_attrs)] #![no_core]
            #[rustc_builtin_macro] macro global_asm() {}
            #[rustc_builtin_macro] macro include_str() {}"
        }
    };
    // The text lies in a file of its own, so that nothing in it can be taken for Rust.
    let rust = format!("{prelude}\nglobal_asm!(include_str!(\"text.s\"), options({options}));\n");
    let rustc = std::env::var_os(RUSTC_VAR).or_else(|| std::env::var_os("RUSTC"));
    let rustc = rustc.unwrap_or_else(|| "rustc".into());
    let failed = |cause: &dyn std::fmt::Display| {
        AssemblyError::Tool(format!("cannot assemble with `{}`: {cause}", rustc.display()))
    };
    let run = || {
        let folder = tempfile::Builder::new().prefix("brine-assembly").tempdir()?;
        let [source, object] = ["text.rs", "text.o"].map(|name| folder.path().join(name));
        std::fs::write(folder.path().join("text.s"), text)?;
        std::fs::write(&source, &rust)?;
        let is_path = Path::new(&rustc).components().count() > 1;
        let program = if is_path { std::path::absolute(&rustc)? } else { rustc.clone().into() };
        let output = Command::new(program)
            .current_dir(includes.unwrap_or(Path::new(".")))
            .args(arguments)
            .envs((macros == Macros::BuiltIn).then_some(("RUSTC_BOOTSTRAP", "1")))
            .args(["--edition=2021", "--crate-type=lib", "--emit=obj", "--cap-lints=allow"])
            .args(["-Ccodegen-units=1", "-Cembed-bitcode=no", "--error-format=json"])
            .args(["--target", target.name, "-o"])
            .args([&object, &source])
            // It runs in the place of the thread that waits for it, and needs no job of its own.
            .env_remove("CARGO_MAKEFLAGS")
            .env_remove("MAKEFLAGS")
            .output()?;
        let bytes = output.status.success().then(|| std::fs::read(object)).transpose()?;
        Ok((bytes, output))
    };
    let (bytes, output) = run().map_err(|cause: std::io::Error| failed(&cause))?;
    bytes.ok_or_else(|| {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let diagnostics = stderr.lines().filter_map(|line| serde_json::from_str(line).ok());
        let errors: Vec<Diagnostic> = diagnostics.filter(is_error).collect();
        match errors.first() {
            None => failed(&format_args!("{}\n{}", output.status, stderr.trim_end())),
            // The assembler's errors have no code. One of Rust's is about the toolchain.
            Some(error) if error.code.is_some() => failed(&error.message),
            Some(_) => {
                let described = errors.iter().take(MAX_ERRORS).map(describe);
                AssemblyError::Text(described.collect::<Vec<_>>().join("\n"))
            }
        }
    })
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.level == DiagnosticLevel::Error && !diagnostic.message.starts_with("aborting due to")
}

/// The message, with the line of assembly that a note points at.
fn describe(error: &Diagnostic) -> String {
    let spans = error.children.iter().flat_map(|note| &note.spans);
    match spans.flat_map(|span| &span.text).next() {
        Some(line) => format!("{}, in `{}`", error.message, line.text.trim()),
        None => error.message.clone(),
    }
}
