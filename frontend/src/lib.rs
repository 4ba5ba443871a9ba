//! Reads LLVM bitcode, as rustc writes it, into brine's graph IR. Internal to brine.
//!
//! [`Module::parse`] reads a file's tables and leaves the rest unread. Each function is then read
//! on demand, from any thread, by [`Module::read_function`]:
//!
//! | Stage | Job |
//! |---|---|
//! | `bitstream` | bits to records |
//! | `module` | types, attributes, globals, constants, metadata |
//! | `body` | one function's records to checked instructions |
//! | `translate` | instructions to calls of the graph's builder |
//! | `describe` | debug metadata to the records of a catalog |

mod bitstream;
mod body;
mod data;
mod describe;
mod error;
mod module;
mod translate;

use brine_middle::Target;
use brine_middle::debug::Key;
use brine_middle::ir::{Data, Graph, OptLevel, SymbolId};

pub use error::{Error, ErrorKind, Result};
pub use module::globals::{Global, GlobalKind, Linkage, Visibility};
pub use module::producer::{LLVM_VERSIONS, Producer};
pub use module::summary::Summary;
pub use module::{ParsedModule, is_bitcode, producer};

/// What reading a definition needs to know of the program around its module.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    /// The symbol of each of the module's globals. Those of intrinsics are never looked at.
    pub symbols: &'c [SymbolId],
    /// Must be the same for all uses of one module.
    pub target: &'c dyn Target,
    /// The crate's level. A function's attributes may ask for less, or for small code.
    pub opt_level: OptLevel,
    /// Whether debug metadata is wanted.
    pub describes: bool,
    /// Whether peepholes are applied while reading, and not only by the phases.
    pub peepholes: bool,
}

/// A bitcode file whose definitions are read on demand, with what those readings share. Threads may
/// share it.
pub struct Module<'a> {
    parsed: ParsedModule<'a>,
    described: describe::Described,
    /// One for each global.
    callees: Vec<translate::CalleeCache>,
}

impl<'a> std::ops::Deref for Module<'a> {
    type Target = ParsedModule<'a>;
    #[inline]
    fn deref(&self) -> &ParsedModule<'a> {
        &self.parsed
    }
}

impl<'a> Module<'a> {
    /// Reads the module's types, attributes, globals and constants. A version of LLVM that is not
    /// [known](Producer::is_known) is read as if it were: the caller decides whether to try.
    pub fn parse(bytes: &'a [u8]) -> Result<Module<'a>> {
        let parsed = module::parse(bytes)?;
        let callees = parsed.globals().iter().map(|_| Default::default()).collect();
        Ok(Module { parsed, described: Default::default(), callees })
    }

    /// Translates the body of a function that the module defines.
    pub fn read_function(&self, index: usize, context: &Context) -> Result<Graph> {
        translate::function(self, index, context).map_err(|error| self.explain(error))
    }

    /// The initial contents of a variable that the module defines.
    pub fn read_data(&self, index: usize, context: &Context) -> Result<Data> {
        data::read(self, index, context).map_err(|error| self.explain(error))
    }

    /// Describes a variable that the module defines, if its metadata does.
    pub fn describe_data(&self, index: usize) -> Result<Option<Key>> {
        describe::data(self, &self.described, index).map_err(|error| self.explain(error))
    }

    /// The file and line that declare a function which has been read, by the key of its description.
    pub fn declaration(&self, function: Key) -> Option<(Key, u32)> {
        self.described.written().declarations.get(&function).copied()
    }

    /// Takes the records that have been described so far, in the form of a catalog. It is complete
    /// if no reading is under way.
    pub fn take_catalog(&self) -> Vec<u8> {
        std::mem::take(&mut self.described.written().catalog)
    }
}
