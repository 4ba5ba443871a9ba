//! A bitcode file, which is parsed only if the cache lacks something that is in it.

use crate::cache::{Cache, Digest};
use brine_frontend::{Global, Module};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

pub struct Bitcode<'a> {
    /// Stands for the bytes.
    pub digest: u128,
    bytes: &'a [u8],
    outline: Outline<'a>,
    module: OnceLock<Module<'a>>,
}

/// What every link needs of a module, as the [`Module`] methods of the same names give it.
#[derive(Serialize, Deserialize)]
struct Outline<'a> {
    triple: String,
    producer: String,
    assembly: String,
    #[serde(borrow)]
    globals: Vec<Global<'a>>,
}

impl<'a> Bitcode<'a> {
    pub fn open(bytes: &'a [u8], cache: &Cache) -> brine_frontend::Result<Self> {
        let digest = Digest::of_bytes(bytes);
        let key = cache.key(("outline", digest));
        if let Some(outline) = cache.get(key) {
            return Ok(Self { digest, bytes, outline, module: OnceLock::new() });
        }
        let module = Module::parse(bytes)?;
        let outline = Outline {
            triple: module.triple().into(),
            producer: module.producer().into(),
            assembly: module.assembly().into(),
            globals: module.globals().into(),
        };
        cache.put(key, &outline);
        Ok(Self { digest, bytes, outline, module: module.into() })
    }

    pub fn parsed(&self) -> &Module<'a> {
        self.module.get_or_init(|| Module::parse(self.bytes).expect("it has been parsed before"))
    }

    pub fn is_parsed(&self) -> bool {
        self.module.get().is_some()
    }

    pub fn triple(&self) -> &str {
        &self.outline.triple
    }

    pub fn producer(&self) -> &str {
        &self.outline.producer
    }

    pub fn assembly(&self) -> &str {
        &self.outline.assembly
    }

    pub fn globals(&self) -> &[Global<'a>] {
        &self.outline.globals
    }
}
