//! A bitcode module: its tables, read once, and the places of everything that is read on demand.

pub mod attributes;
pub mod constants;
mod data_layout;
pub mod evaluate;
mod flags;
pub mod globals;
pub mod lists;
pub mod metadata;
mod parse;
pub mod producer;
pub mod summary;
pub mod types;

use std::sync::OnceLock;

use brine_platform::{Cpu, Platform};

use crate::bitstream::{Block, BlockInfo, Cursor};
use crate::error::{Error, Result};
use attributes::Attributes;
use constants::{Constant, Constants, ValueId};
use globals::{Global, GlobalKind};
use metadata::{Metadata, Table};
use producer::Producer;
use summary::Summary;
use types::{TypeId, Types};

pub use parse::{is_bitcode, parse, producer};

/// What a bitcode file says of itself. It knows nothing of the stages that read its definitions.
pub struct ParsedModule<'a> {
    pub(crate) bytes: &'a [u8],
    producer: Producer,
    triple: String,
    /// See [`Platform::passes_half_as_bits`].
    pub(crate) passes_half_as_bits: bool,
    source_name: String,
    assembly: String,
    hash: Option<[u8; 20]>,
    block_info: BlockInfo,
    pub(crate) types: Types,
    pub(crate) attributes: Attributes,
    globals: Vec<Global<'a>>,
    constants: Constants,
    metadata_block: Option<Block>,
    metadata: OnceLock<Result<Table<'a>>>,
    flags: OnceLock<Result<flags::Flags>>,
    summary_block: Option<Block>,
    summary: OnceLock<Result<Option<Summary>>>,
    defines_memory_functions: OnceLock<bool>,
}

impl<'a> ParsedModule<'a> {
    /// The functions, variables and aliases. Every other method names them by their index here.
    pub fn globals(&self) -> &[Global<'a>] {
        &self.globals
    }

    /// LLVM's target triple.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The platforms that the triple may stand for. There are none if brine cannot compile it.
    pub fn platforms(&self) -> impl Iterator<Item = Platform> + use<> {
        Platform::with_triple(&self.triple)
    }

    /// The processor that it was compiled for, unless it has no function to tell. A function's own
    /// features follow those of the command line, so the shortest list is the nearest to that.
    pub fn cpu(&self) -> Option<Cpu<'_>> {
        self.attributes.least_cpu()
    }

    /// The compiler that wrote the module, with its version.
    pub fn producer(&self) -> &Producer {
        &self.producer
    }

    /// The name that rustc gave the codegen unit.
    pub fn source_name(&self) -> &str {
        &self.source_name
    }

    /// The text of `global_asm!` and of naked functions, or an empty string.
    pub fn assembly(&self) -> &str {
        &self.assembly
    }

    /// The hash of the module that its writer recorded.
    pub fn hash(&self) -> Option<[u8; 20]> {
        self.hash
    }

    /// The ThinLTO summary, if the module has one. It is read on first use.
    pub fn summary(&self) -> Result<Option<&Summary>> {
        let summary = self.summary.get_or_init(|| match self.summary_block {
            Some(block) => Summary::read(self, block).map(Some),
            None => Ok(None),
        });
        summary.as_ref().map(Option::as_ref).map_err(|error| self.explain(error.clone()))
    }

    /// Whether it has its own version of a function that fills and copies are compiled to.
    pub(crate) fn defines_memory_functions(&self) -> bool {
        *self.defines_memory_functions.get_or_init(|| {
            let mut defined = self.globals.iter().filter(|global| global.is_defined);
            defined.any(|global| matches!(global.name, "memset" | "memcpy" | "memmove"))
        })
    }

    pub(crate) fn enter(&self, block: Block) -> Cursor<'a, '_> {
        Cursor::enter(self.bytes, block, &self.block_info)
    }

    /// The module's metadata, followed by a function's own.
    pub(crate) fn metadata<'m>(&'m self, local: &'m Table<'a>) -> Result<Metadata<'m, 'a>> {
        let shared = self.metadata.get_or_init(|| Table::read(self, self.metadata_block));
        Ok(Metadata { module: self, shared: shared.as_ref().map_err(Error::clone)?, local })
    }

    /// The number of globals and constants, which is the first number of a function's own values.
    pub(crate) fn value_count(&self) -> usize {
        self.globals.len() + self.constants.len()
    }

    #[inline]
    pub(crate) fn constant(&self, value: ValueId) -> Option<(TypeId, Constant<'_>)> {
        match (value.0 as usize).checked_sub(self.globals.len()) {
            Some(index) => self.constants.get(index),
            None => Some((self.types.pointer, Constant::Global(value.0 as usize))),
        }
    }

    #[inline]
    pub(crate) fn value_type(&self, value: ValueId) -> Option<TypeId> {
        match (value.0 as usize).checked_sub(self.globals.len()) {
            Some(index) => self.constants.type_of(index),
            None => Some(self.types.pointer),
        }
    }

    /// A global as an offset from another. One object must not seem to be two, so an alias for the
    /// middle of an object never stands for itself.
    #[inline]
    pub(crate) fn place_of(&self, index: usize) -> (usize, i64) {
        match self.globals[index].kind {
            GlobalKind::Alias { target, offset } if offset != 0 => (target, offset),
            _ => (index, 0),
        }
    }

    /// The width of a pointer.
    pub(crate) fn word_bits(&self) -> u32 {
        self.types[self.types.pointer].bits
    }

    /// Adds the range of supported versions to an error, if the module lies outside it.
    pub(crate) fn explain(&self, error: Error) -> Error {
        self.producer.explain(error)
    }
}
