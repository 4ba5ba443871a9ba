//! Turns assembly text into sections and symbols.
//!
//! The [`Host`] has the assembler, and a run of it takes some tens of milliseconds. So all the inline
//! assembly of a link goes into one [`batch`], a module's own assembly costs one run, and results
//! are cached.

pub mod batch;
pub mod definitions;
mod frames;
mod macros;
pub mod syntax;
pub mod text;

use crate::cache::Cache;
use crate::services::{AssemblyError, Host};
use brine_backend_common::assembly::{as_label, as_symbol};
use brine_linker::{Object, read_assembled};
use brine_platform::Platform;
use serde_bytes::ByteBuf;
use std::path::Path;

#[derive(Clone, Copy)]
pub struct Assembler<'a> {
    pub platform: Platform,
    /// The producer of the bitcode that the text came from, whose assembler the host will run.
    pub version: &'a str,
    pub host: &'a dyn Host,
    pub cache: &'a Cache<'a>,
}

impl Assembler<'_> {
    /// Assembles `text`, which starts in the target's default syntax. The files that it includes
    /// are relative to `folder`.
    pub fn assemble(
        &self,
        text: &str,
        folder: Option<&Path>,
    ) -> Result<Object<'static>, AssemblyError> {
        // The key could not cover a file that `.include` or `.incbin` reads.
        if text.to_ascii_lowercase().contains(".inc") {
            return self.read(&self.host.assemble(text, self.platform, folder)?);
        }
        let key = self.cache.key(("assembled", self.platform, self.version, text));
        let object = match self.cache.get::<ByteBuf>(key) {
            Some(object) => object,
            None => {
                let object = ByteBuf::from(self.host.assemble(text, self.platform, None)?);
                self.cache.put(key, &object);
                object
            }
        };
        self.read(&object)
    }

    fn read(&self, object: &[u8]) -> Result<Object<'static>, AssemblyError> {
        let mut object = read_assembled(object, self.platform)
            .map_err(|cause| AssemblyError::Text(cause.to_string()))?;
        // The placeholders for operands are recognised by their names as the text has them.
        for symbol in &mut object.symbols {
            let written = syntax::written_name(&symbol.name, self.platform);
            if as_symbol(&written).is_some() || as_label(&written).is_some() {
                symbol.name = written.into_owned().into();
            }
        }
        Ok(object)
    }
}
