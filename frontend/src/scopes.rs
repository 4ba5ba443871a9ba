//! Lexical scopes, described on demand from debug metadata.
//!
//! Metadata that only one function uses is numbered within that function, so a number does not
//! identify a scope. A [`ScopeId`] holds the index of the 32-bit word in which the scope's record
//! starts. No later record starts there too, since a scope's record is longer than a word.

use brine_middle::ir::ScopeId;

use crate::bitstream::Fields;
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::Module;
use crate::module::metadata::{Metadata, MetadataId, Table};

const FILE: u32 = 16;
const SUBPROGRAM: u32 = 21;
const LEXICAL_BLOCK: u32 = 22;
const LEXICAL_BLOCK_FILE: u32 = 23;

/// Bounds chains of scopes and of inlined calls, which in a damaged file may be cycles.
pub const MAX_DEPTH: usize = 1 << 20;

/// A lexical scope: a function, or a block inside one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope<'a> {
    /// The file that the lines of this scope refer to, which may be relative to `directory`.
    pub file: &'a str,
    pub directory: &'a str,
    /// The enclosing function, which may be the scope itself. The rest describes that function.
    pub function: ScopeId,
    pub name: &'a str,
    /// Empty if it is the same as the name.
    pub linkage_name: &'a str,
    pub line: u32,
}

pub fn identify(metadata: Metadata, node: MetadataId, module: u32) -> Result<ScopeId> {
    let word = u32::try_from(metadata.position(node)? / 32);
    Ok(ScopeId { module, metadata: word.map_err(|_| unsupported!("bitcode beyond 16 GiB"))? })
}

pub fn describe<'a>(module: &Module<'a>, id: ScopeId) -> Result<Scope<'a>> {
    let position = id.metadata as usize * 32;
    let none = Table::default();
    let metadata = module.metadata(module.local_metadata_at(position)?.unwrap_or(&none))?;
    let mut node =
        metadata.node_before(position + 32).ok_or_else(|| damaged!("a scope is missing"))?;
    let string = |field: u64| {
        let bytes = MetadataId::optional(field).map_or(Some(&[][..]), |id| metadata.string(id));
        bytes
            .and_then(|bytes| str::from_utf8(bytes).ok())
            .ok_or_else(|| damaged!("a name is no text"))
    };
    let mut record = Vec::new();
    let mut innermost_file = None;
    for _ in 0..MAX_DEPTH {
        match (metadata.node(node, &mut record)?, &record[..]) {
            (LEXICAL_BLOCK | LEXICAL_BLOCK_FILE, &[_, parent, file, ..]) if parent > 0 => {
                innermost_file = innermost_file.or(MetadataId::optional(file));
                node = MetadataId((parent - 1) as u32);
            }
            (SUBPROGRAM, &[_, _, name, linkage_name, file, line, ..]) => {
                let mut path = [0, 0];
                if let Some(file) = innermost_file.or(MetadataId::optional(file)) {
                    ensure!(metadata.node(file, &mut record)? == FILE, "a scope's file is no file");
                    path.copy_from_slice(&Fields::new(&record).take(3)?[1..]);
                }
                return Ok(Scope {
                    file: string(path[0])?,
                    directory: string(path[1])?,
                    function: identify(metadata, node, id.module)?,
                    name: string(name)?,
                    linkage_name: string(linkage_name)?,
                    line: line as u32,
                });
            }
            _ => break,
        }
    }
    Err(damaged!("a scope lies in no function"))
}
