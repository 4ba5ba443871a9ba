//! A bitcode file, which is parsed only if the cache lacks something that is in it.

use crate::assembly::syntax::linker_name;
use crate::cache::{Cache, Digest};
use brine_backend_common::backend::CodeModel;
use brine_frontend::{Global, Module};
use brine_platform::{Architecture, Platform};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

pub struct Bitcode<'a> {
    /// A hash of the bytes.
    pub digest: u128,
    /// The first that has the module's triple.
    pub platform: Platform,
    bytes: &'a [u8],
    header: Header<'a>,
    module: OnceLock<Module<'a>>,
}

/// What every link needs of a module, as the [`Module`] methods of the same names give it. The
/// globals have the names that the linker knows them by.
#[derive(Serialize, Deserialize)]
struct Header<'a> {
    triple: String,
    producer: String,
    assembly: String,
    /// The flag `Code Model`.
    code_model: Option<i64>,
    /// The flag `Dwarf Version`.
    dwarf_version: Option<i64>,
    #[serde(borrow)]
    globals: Vec<Global<'a>>,
}

pub enum OpenError {
    Unreadable(brine_frontend::Error),
    UnknownTriple(String),
}

impl From<brine_frontend::Error> for OpenError {
    fn from(error: brine_frontend::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// `None` unless the bytes are a module for one of brine's platforms.
pub fn architecture_of_bitcode(bytes: &[u8]) -> Option<Architecture> {
    let module = Module::parse(bytes).ok()?;
    Platform::with_triple(module.triple()).next().map(|platform| platform.architecture)
}

impl<'a> Bitcode<'a> {
    pub fn is_from_clang(&self) -> bool {
        brine_linker::is_from_clang(self.bytes)
    }

    pub fn open(bytes: &'a [u8], cache: &Cache<'a>) -> Result<Self, OpenError> {
        let platform_of = |triple: &str| {
            Platform::with_triple(triple)
                .next()
                .ok_or_else(|| OpenError::UnknownTriple(triple.into()))
        };
        let digest = Digest::of_bytes(bytes);
        let key = cache.key(("header", digest));
        if let Some(header) = cache.get::<Header>(key) {
            let platform = platform_of(&header.triple)?;
            return Ok(Self { digest, platform, bytes, header, module: OnceLock::new() });
        }
        let module = Module::parse(bytes)?;
        let platform = platform_of(module.triple())?;
        let mut globals = module.globals().to_vec();
        globals.iter_mut().for_each(|global| global.name = linker_name(global.name, platform));
        let header = Header {
            triple: module.triple().into(),
            producer: module.producer().name().into(),
            assembly: module.assembly().into(),
            code_model: module.flag("Code Model")?,
            dwarf_version: module.flag("Dwarf Version")?,
            globals,
        };
        cache.put(key, &header);
        Ok(Self { digest, platform, bytes, header, module: module.into() })
    }

    pub fn parsed(&self) -> &Module<'a> {
        self.module.get_or_init(|| Module::parse(self.bytes).expect("it has been parsed before"))
    }

    pub fn is_parsed(&self) -> bool {
        self.module.get().is_some()
    }

    pub fn producer(&self) -> &str {
        &self.header.producer
    }

    pub fn assembly(&self) -> &str {
        &self.header.assembly
    }

    pub fn code_model(&self) -> CodeModel {
        // LLVM counts tiny, small, kernel, medium and large.
        match self.header.code_model {
            Some(0) => CodeModel::Tiny,
            Some(3..) => CodeModel::Large,
            _ => CodeModel::Small,
        }
    }

    /// rustc allows 2 to 5, and names none for a module without debug information.
    pub fn dwarf_version(&self) -> u16 {
        self.header.dwarf_version.map_or(4, |version| version.clamp(2, 5) as u16)
    }

    pub fn globals(&self) -> &[Global<'a>] {
        &self.header.globals
    }
}
