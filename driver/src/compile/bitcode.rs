//! A bitcode file, which is parsed only if the cache lacks something that is in it.

use crate::cache::{Cache, Digest};
use brine_backend_common::backend::CodeModel;
use brine_frontend::{Global, Module, Producer};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// Names a major version of LLVM that is to be read although brine does not know it.
const TRY_LLVM_VAR: &str = "BRINE_TRY_LLVM";

/// Refuses the bitcode of a version of LLVM that brine does not know, unless the user has named it.
pub fn check_producer(producer: &Producer) -> brine_linker::Result<()> {
    let version = producer.major().map_or(producer.name().into(), |major| major.to_string());
    let is_tried = |list: String| list.split(',').any(|item| item.trim() == version);
    if producer.is_known() || std::env::var(TRY_LLVM_VAR).is_ok_and(is_tried) {
        return Ok(());
    }
    Err(brine_linker::Error::new(producer.to_string()).help(format!(
        "use a toolchain in that range, or another version of brine; \
         to try it anyway, at the risk of wrong code, set `{TRY_LLVM_VAR}={version}`"
    )))
}

pub struct Bitcode<'a> {
    /// Stands for the bytes.
    pub digest: u128,
    bytes: &'a [u8],
    outline: Outline<'a>,
    module: OnceLock<Module<'a>>,
}

/// What every link needs of a module, as the [`Module`] methods of the same names give it. The
/// globals have the names that the linker knows them by.
#[derive(Serialize, Deserialize)]
struct Outline<'a> {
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

impl<'a> Bitcode<'a> {
    pub fn is_from_clang(&self) -> bool {
        brine_linker::is_from_clang(self.bytes)
    }

    pub fn open(bytes: &'a [u8], cache: &Cache) -> brine_frontend::Result<Self> {
        let digest = Digest::of_bytes(bytes);
        let key = cache.key(("outline", digest));
        if let Some(outline) = cache.get(key) {
            return Ok(Self { digest, bytes, outline, module: OnceLock::new() });
        }
        let module = Module::parse(bytes)?;
        let outline = Outline {
            triple: module.triple().into(),
            producer: module.producer().name().into(),
            assembly: module.assembly().into(),
            code_model: module.flag("Code Model")?,
            dwarf_version: module.flag("Dwarf Version")?,
            globals: module
                .globals()
                .iter()
                .map(|global| renamed(global, module.triple()))
                .collect(),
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

    pub fn code_model(&self) -> CodeModel {
        // LLVM counts tiny, small, kernel, medium and large.
        match self.outline.code_model {
            Some(0) => CodeModel::Tiny,
            Some(3..) => CodeModel::Large,
            _ => CodeModel::Small,
        }
    }

    /// rustc allows 2 to 5, and names none for a module without debug information.
    pub fn dwarf_version(&self) -> u16 {
        self.outline.dwarf_version.map_or(4, |version| version.clamp(2, 5) as u16)
    }

    pub fn globals(&self) -> &[Global<'a>] {
        &self.outline.globals
    }
}

/// The byte 1 asks that a name get no prefix. ELF has none, and Mach-O's is an underscore, which
/// the linker leaves out.
fn renamed<'a>(global: &Global<'a>, triple: &str) -> Global<'a> {
    let mark = if crate::target::is_macos(triple) { "\x01_" } else { "\x01" };
    let mut renamed = global.clone();
    renamed.name = global.name.strip_prefix(mark).unwrap_or(global.name);
    renamed
}
