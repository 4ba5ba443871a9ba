//! Turns assembly text into sections and symbols.
//!
//! rustc is the assembler: it is at hand wherever brine is, and it reads exactly the dialect that
//! the text was written for. A run takes some tens of milliseconds, so all the inline assembly of a
//! link goes into one [`batch`], and a module's own assembly costs one run.

pub mod batch;
mod elf;
mod rustc;

pub use rustc::RUSTC_VAR;

use brine_linker::Object;

/// Why text was not assembled.
#[derive(Debug)]
pub enum Refusal {
    /// What the assembler has against the text.
    Text(String),
    /// The assembler could not be run, or its output not read.
    Tool(String),
}

impl Refusal {
    pub fn help(&self) -> &'static str {
        match self {
            Refusal::Text(_) => "correct the assembly; plain `cargo build` shows its source line",
            Refusal::Tool(_) => {
                "check that `rustc` runs, and that the temporary folder is writable"
            }
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Refusal::Text(message) | Refusal::Tool(message)) = self;
        f.write_str(message)
    }
}

/// Assembles `text`, which starts in the target's default syntax.
pub fn assemble(text: &str, triple: &str) -> Result<Object<'static>, Refusal> {
    elf::read(&rustc::assemble(text, triple)?)
}
