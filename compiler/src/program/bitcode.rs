//! A bitcode file, which is parsed only if the cache lacks something that is in it.

use crate::assembly::syntax::linker_name;
use crate::cache::Cache;
use brine_backend_common::backend::CodeModel;
use brine_frontend::{Global, Module};
use brine_platform::{Architecture, Cpu, Platform};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

pub struct Bitcode<'a> {
    /// A hash of the bytes.
    pub digest: u128,
    /// See [`Platform::of_bitcode`].
    pub platform: Platform,
    bytes: &'a [u8],
    header: Header<'a>,
    module: OnceLock<Module<'a>>,
}

/// What every link needs of a module, as the [`Module`] methods of the same names give it. The
/// globals have the names that the linker knows them by.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header<'a> {
    triple: String,
    /// The flag `target-abi`.
    abi: Option<String>,
    /// Its name and its features.
    cpu: Option<(String, String)>,
    producer: String,
    assembly: String,
    /// The flag `Code Model`.
    code_model: Option<i64>,
    /// Whether it has the flag `PIC Level`.
    is_position_independent: bool,
    /// The flag `Dwarf Version`.
    dwarf_version: Option<i64>,
    #[serde(borrow)]
    globals: Vec<Global<'a>>,
}

impl Header<'_> {
    fn cpu(&self) -> Option<Cpu<'_>> {
        self.cpu.as_ref().map(|(name, features)| Cpu { name, features })
    }

    fn platform(&self) -> Result<Platform, OpenError> {
        let (Self { triple, abi, .. }, cpu) = (self, self.cpu().unwrap_or_default());
        Platform::of_bitcode(triple, abi.as_deref(), cpu).ok_or_else(|| {
            let abi = abi.as_ref().map(|abi| format!(" with the ABI `{abi}`"));
            OpenError::UnknownTarget(format!("`{triple}`{}", abi.unwrap_or_default()))
        })
    }
}

pub enum OpenError {
    Unreadable(brine_frontend::Error),
    /// As a message names it.
    UnknownTarget(String),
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

    /// `digest` is the hash of the bytes.
    pub fn open(bytes: &'a [u8], digest: u128, cache: &Cache<'a>) -> Result<Self, OpenError> {
        let key = cache.key(("header", digest));
        if let Some(header) = cache.header(key) {
            let platform = header.platform()?;
            return Ok(Self { digest, platform, bytes, header, module: OnceLock::new() });
        }
        let module = Module::parse(bytes)?;
        let mut header = Header {
            triple: module.triple().into(),
            abi: module.text_flag("target-abi")?.map(Into::into),
            cpu: module.cpu().map(|cpu| (cpu.name.into(), cpu.features.into())),
            producer: module.producer().name().into(),
            assembly: module.assembly().into(),
            code_model: module.flag("Code Model")?,
            is_position_independent: module.flag("PIC Level")?.is_some(),
            dwarf_version: module.flag("Dwarf Version")?,
            globals: module.globals().to_vec(),
        };
        let platform = header.platform()?;
        header.globals.iter_mut().for_each(|it| it.name = linker_name(it.name, platform));
        cache.put(key, &header);
        Ok(Self { digest, platform, bytes, header, module: module.into() })
    }

    pub fn parsed(&self) -> &Module<'a> {
        self.module.get_or_init(|| Module::parse(self.bytes).expect("it has been parsed before"))
    }

    pub fn is_parsed(&self) -> bool {
        self.module.get().is_some()
    }

    pub fn cpu(&self) -> Option<Cpu<'_>> {
        self.header.cpu()
    }

    /// The one of these that best tells what the command line has asked for: the first with the
    /// fewest features, among those that state a CPU if any does.
    pub fn most_typical<'m>(modules: impl Iterator<Item = &'m Self>) -> Option<&'m Self> {
        modules.min_by_key(|it| it.cpu().map_or(usize::MAX, |cpu| cpu.features.len()))
    }

    pub fn producer(&self) -> &str {
        &self.header.producer
    }

    pub fn assembly(&self) -> &str {
        &self.header.assembly
    }

    pub fn is_position_independent(&self) -> bool {
        self.header.is_position_independent
    }

    pub fn code_model(&self) -> CodeModel {
        // LLVM counts tiny, small, kernel, medium and large.
        match (self.header.code_model, self.platform.architecture) {
            (Some(0), _) => CodeModel::Tiny,
            (Some(3), Architecture::RiscV32 | Architecture::RiscV64) => CodeModel::Medium,
            (Some(3..), _) => CodeModel::Large,
            _ => CodeModel::Small,
        }
    }

    /// rustc allows 2 to 5, and names none for a module without debug information.
    pub fn dwarf_version(&self) -> u16 {
        self.header.dwarf_version.map_or(4, |version| version.clamp(2, 5) as u16)
    }

    /// Lists one more global after those of the bitcode, and returns its index.
    pub(super) fn add_global(&mut self, global: Global<'a>) -> usize {
        self.header.globals.push(global);
        self.header.globals.len() - 1
    }

    pub fn globals(&self) -> &[Global<'a>] {
        &self.header.globals
    }
}
