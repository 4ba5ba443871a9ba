//! Runs rustc as an assembler.

use super::Refusal;
use serde::Deserialize;
use std::path::Path;
use std::process::Command;

/// The compiler that cargo uses, which the wrapper names to the linker.
pub const RUSTC_VAR: &str = "BRINE_RUSTC";

/// The text lies in a file of its own, so that nothing in it can be taken for Rust.
const CRATE: &str = r#"#![no_std]
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(include_str!("text.s"), options(raw, att_syntax));
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(include_str!("text.s"), options(raw));
"#;

/// Text may use whatever the features of its function allow. No encoding depends on them, so LLVM
/// is told to accept every extension of AArch64, as it does those of x86-64 anyway.
const ALL_EXTENSIONS: &str = "-Ctarget-feature=+all";

/// How many of the assembler's complaints are passed on.
const MAX_ERRORS: usize = 5;

/// Returns an object file.
pub fn assemble(text: &str, triple: &str, folder: Option<&Path>) -> Result<Vec<u8>, Refusal> {
    // Targets that share a triple assemble alike, but only one need be installed.
    let mut outcome = Err(Refusal::Tool(format!("no target has the triple `{triple}`")));
    for target in crate::target::with_triple(triple) {
        outcome = assemble_for(text, target, folder);
        if !matches!(outcome, Err(Refusal::Tool(_))) {
            break;
        }
    }
    outcome
}

fn assemble_for(text: &str, target: &str, includes: Option<&Path>) -> Result<Vec<u8>, Refusal> {
    let rustc = std::env::var_os(RUSTC_VAR).or_else(|| std::env::var_os("RUSTC"));
    let rustc = rustc.unwrap_or_else(|| "rustc".into());
    let failed = |cause: &dyn std::fmt::Display| {
        Refusal::Tool(format!("cannot assemble with `{}`: {cause}", rustc.display()))
    };
    let run = || {
        let folder = tempfile::Builder::new().prefix("brine-assembly").tempdir()?;
        let [source, object] = ["text.rs", "text.o"].map(|name| folder.path().join(name));
        std::fs::write(folder.path().join("text.s"), text)?;
        std::fs::write(&source, CRATE)?;
        let is_path = Path::new(&rustc).components().count() > 1;
        let program = if is_path { std::path::absolute(&rustc)? } else { rustc.clone().into() };
        let output = Command::new(program)
            .current_dir(includes.unwrap_or(Path::new(".")))
            .args(target.starts_with("aarch64").then_some(ALL_EXTENSIONS))
            .args(["--edition=2021", "--crate-type=lib", "--emit=obj", "--cap-lints=allow"])
            .args(["-Ccodegen-units=1", "-Cembed-bitcode=no", "--error-format=json"])
            .args(["--target", target, "-o"])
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
        let errors: Vec<Diagnostic> = diagnostics.filter(Diagnostic::is_error).collect();
        match errors.first() {
            None => failed(&format_args!("{}\n{}", output.status, stderr.trim_end())),
            // The assembler's errors have no code. One of Rust's is about the toolchain.
            Some(error) if error.code.is_some() => failed(&error.message),
            Some(_) => {
                let described = errors.iter().take(MAX_ERRORS).map(Diagnostic::describe);
                Refusal::Text(described.collect::<Vec<_>>().join("\n"))
            }
        }
    })
}

#[derive(Deserialize)]
struct Diagnostic {
    message: String,
    level: String,
    code: Option<serde::de::IgnoredAny>,
    spans: Vec<Span>,
    children: Vec<Diagnostic>,
}

#[derive(Deserialize)]
struct Span {
    text: Vec<SpanLine>,
}

#[derive(Deserialize)]
struct SpanLine {
    text: String,
}

impl Diagnostic {
    fn is_error(&self) -> bool {
        self.level == "error" && !self.message.starts_with("aborting due to")
    }

    /// The message, with the line of assembly that a note points at.
    fn describe(&self) -> String {
        let spans = self.children.iter().flat_map(|note| &note.spans);
        match spans.flat_map(|span| &span.text).next() {
            Some(line) => format!("{}, in `{}`", self.message, line.text.trim()),
            None => self.message.clone(),
        }
    }
}
