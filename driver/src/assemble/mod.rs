//! Turns assembly text into sections and symbols.
//!
//! rustc is the assembler: it is at hand wherever brine is, and it reads exactly the dialect that
//! the text was written for. A run takes some tens of milliseconds, so all the inline assembly of a
//! link goes into one [`batch`], and a module's own assembly costs one run.

pub mod batch;
pub mod context;
mod frames;
mod macros;
mod rustc;

pub use rustc::RUSTC_VAR;

use crate::cache::Cache;
use brine_backend_common::assembly::{as_label, as_symbol};
use brine_linker::{Object, read_assembled};
use brine_platform::Platform;
use serde_bytes::ByteBuf;
use std::path::Path;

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
            Refusal::Text(_) => {
                "correct the assembly; if plain `cargo build` accepts it, put \
                 `rustc-codegen = [\"NAME\"]` under `[workspace.metadata.brine]` in Cargo.toml"
            }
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

pub struct Assembler<'a> {
    pub triple: &'a str,
    /// The producer of the bitcode that the text came from, which is the rustc that will be run.
    pub version: &'a str,
    pub cache: &'a Cache,
}

impl Assembler<'_> {
    /// Assembles `text`, which starts in the target's default syntax. The files that it includes
    /// are relative to `folder`, or else to the current one.
    pub fn assemble(&self, text: &str, folder: Option<&Path>) -> Result<Object<'static>, Refusal> {
        // The key could not cover a file that `.include` or `.incbin` reads.
        if text.to_ascii_lowercase().contains(".inc") {
            // A saved link may be replayed where the folder is not.
            let folder = folder.filter(|folder| folder.is_dir());
            return self.read(&rustc::assemble(text, self.triple, folder)?);
        }
        let key = self.cache.key(("assembled", self.triple, self.version, text));
        let object = match self.cache.get::<ByteBuf>(key) {
            Some(object) => object,
            None => {
                let object = ByteBuf::from(rustc::assemble(text, self.triple, None)?);
                self.cache.put(key, &object);
                object
            }
        };
        self.read(&object)
    }

    fn read(&self, object: &[u8]) -> Result<Object<'static>, Refusal> {
        let platform = Platform::with_triple(self.triple).next().expect("it has a back end");
        let mut object =
            read_assembled(object, platform).map_err(|cause| Refusal::Text(cause.to_string()))?;
        // The reader has taken the format's prefix from the stand-ins for operands, as from any name.
        let prefix = platform.image_format().symbol_prefix();
        if !prefix.is_empty() {
            for symbol in &mut object.symbols {
                let written = format!("{prefix}{}", symbol.name);
                if as_symbol(&written).is_some() || as_label(&written).is_some() {
                    symbol.name = written.into();
                }
            }
        }
        Ok(object)
    }
}
