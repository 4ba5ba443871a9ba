//! Turns debug metadata into the records of a catalog, as far as the definitions that are read
//! lead to it.
//!
//! A node of the module is described by whichever thread first meets it. Its key follows from its
//! content or from rustc's identifier, so that no other thread need wait for the record.

mod function;
mod types;

use std::sync::{Mutex, MutexGuard, OnceLock};

use brine_middle::debug::{CatalogWriter, File, Key, Namespace, Record, Static};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use function::FunctionDescriber;

use crate::error::{Result, damaged, ensure};
use crate::module::ParsedModule;
use crate::module::metadata::{Metadata, MetadataId, Table};

/// Bounds chains of scopes and of inlined calls, which in a damaged file may be cycles.
pub const MAX_CHAIN: usize = 1 << 20;
/// Likewise for paths, and for pointers and arrays within each other. It is twice rustc's default
/// recursion limit, and a type beyond it is left unspecified.
const MAX_NESTING: u32 = 256;

/// The codes of metadata records.
mod code {
    pub const LOCATION: u32 = 7;
    pub const ENUMERATOR: u32 = 14;
    pub const BASIC_TYPE: u32 = 15;
    pub const FILE: u32 = 16;
    pub const DERIVED_TYPE: u32 = 17;
    pub const COMPOSITE_TYPE: u32 = 18;
    pub const SUBROUTINE_TYPE: u32 = 19;
    pub const SUBPROGRAM: u32 = 21;
    pub const LEXICAL_BLOCK: u32 = 22;
    pub const LEXICAL_BLOCK_FILE: u32 = 23;
    pub const NAMESPACE: u32 = 24;
    pub const GLOBAL_VARIABLE: u32 = 27;
    pub const LOCAL_VARIABLE: u32 = 28;
    pub const EXPRESSION: u32 = 29;
}

/// What has been described of one module.
#[derive(Default)]
pub struct Described {
    /// For each of the module's own nodes.
    nodes: OnceLock<Vec<OnceLock<Summary>>>,
    written: Mutex<Written>,
}

#[derive(Default)]
pub struct Written {
    pub catalog: Vec<u8>,
    /// The file and line of each function.
    pub declarations: FxHashMap<Key, (Key, u32)>,
}

impl Described {
    pub fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().expect("no holder panics")
    }
}

/// What the users of a file, a namespace or a type need of it.
#[derive(Clone, Copy)]
struct Summary {
    key: Key,
    /// In bytes, or the most that fits.
    size: u32,
}

/// A record's code and first fields. Operands among them count from one, with zero for none.
#[derive(Clone, Copy)]
struct Node {
    code: u32,
    fields: [u64; 17],
}

pub fn data(module: &ParsedModule, described: &Described, index: usize) -> Result<Option<Key>> {
    let none = Table::default();
    let mut describer = Describer::new(module.metadata(&none)?, described);
    let Some(attached) = describer.metadata.shared.of_globals.get(&index) else { return Ok(None) };
    let [_, variable, ..] = describer.node(*attached)?.fields;
    let Node { code: code::GLOBAL_VARIABLE, fields } = describer.operand(variable)? else {
        return Ok(None);
    };
    let [_, scope, name, linkage_name, file, line, ty, is_local, ..] = fields;
    let record = Record::Static(Static {
        namespace: describer.key(scope)?,
        name: describer.string(name)?,
        linkage_name: describer.string(linkage_name)?,
        file: describer.key(file)?.unwrap_or_default(),
        line: line as u32,
        ty: describer.key(ty)?,
        is_external: is_local == 0,
    });
    describer.finish(record).map(Some)
}

/// Describes what one definition leads to.
struct Describer<'m, 'a> {
    metadata: Metadata<'m, 'a>,
    described: &'m Described,
    shared: &'m [OnceLock<Summary>],
    local: FxHashMap<MetadataId, Summary>,
    /// The structs and unions that have their keys, and whose records are this one's to write.
    pending: Vec<(Key, Node)>,
    nesting: u32,
    catalog: CatalogWriter,
    record: Vec<u64>,
}

impl<'m, 'a> Describer<'m, 'a> {
    fn new(metadata: Metadata<'m, 'a>, described: &'m Described) -> Self {
        let blank = || vec![OnceLock::new(); metadata.shared.len()];
        Describer {
            metadata,
            described,
            shared: described.nodes.get_or_init(blank),
            local: FxHashMap::default(),
            pending: Vec::new(),
            nesting: 0,
            catalog: CatalogWriter::default(),
            record: Vec::with_capacity(32),
        }
    }

    /// Adds the definition's own record, and hands all records to the module.
    fn finish(mut self, record: Record) -> Result<Key> {
        while let Some((key, node)) = self.pending.pop() {
            let ty = self.source_type(&node)?;
            self.catalog.add_as(key, &Record::Type(ty));
        }
        let key = self.catalog.add(record);
        self.described.written().catalog.extend_from_slice(&self.catalog.bytes);
        Ok(key)
    }

    /// The key of an operand that is a file, a namespace or a type.
    #[inline]
    fn key(&mut self, operand: u64) -> Result<Option<Key>> {
        Ok(self.summary(operand)?.map(|summary| summary.key))
    }

    fn summary(&mut self, operand: u64) -> Result<Option<Summary>> {
        let Some(id) = MetadataId::optional(operand) else { return Ok(None) };
        let shared = self.shared.get(id.0 as usize);
        if let Some(&known) = shared.map_or_else(|| self.local.get(&id), OnceLock::get) {
            return Ok(Some(known));
        }
        if self.nesting == MAX_NESTING {
            return Ok(None);
        }
        let node = self.node(id)?;
        let identified = self.identify(&node)?;
        let summary = match identified {
            Some(summary) => summary,
            None => {
                self.nesting += 1;
                let record = self.plain_record(&node)?;
                self.nesting -= 1;
                let size = if let Record::Type(ty) = &record { ty.size } else { 0 };
                Summary { key: self.catalog.add(record), size: size.try_into().unwrap_or(u32::MAX) }
            }
        };
        let is_first = match shared {
            Some(shared) => shared.set(summary).is_ok(),
            None => self.local.insert(id, summary).is_none(),
        };
        if is_first && identified.is_some() {
            self.pending.push((summary.key, node));
        }
        Ok(Some(summary))
    }

    fn plain_record(&mut self, node: &Node) -> Result<Record<'a>> {
        let [_, first, second, ..] = node.fields;
        Ok(match node.code {
            code::FILE => {
                Record::File(File { name: self.string(first)?, directory: self.string(second)? })
            }
            code::NAMESPACE => Record::Namespace(Namespace {
                parent: self.key(first)?,
                name: self.string(second)?,
            }),
            _ => Record::Type(self.source_type(node)?),
        })
    }

    fn node(&mut self, id: MetadataId) -> Result<Node> {
        let mut node = Node { code: self.metadata.node(id, &mut self.record)?, fields: [0; 17] };
        let length = self.record.len().min(node.fields.len());
        node.fields[..length].copy_from_slice(&self.record[..length]);
        Ok(node)
    }

    /// An operand that must be there.
    fn operand(&mut self, operand: u64) -> Result<Node> {
        self.node(MetadataId::optional(operand).ok_or_else(|| damaged!("metadata is missing"))?)
    }

    /// The operands of an operand that is a tuple.
    fn list(&mut self, operand: u64) -> Result<SmallVec<[u64; 8]>> {
        if operand == 0 {
            return Ok(SmallVec::new());
        }
        self.operand(operand)?;
        Ok(self.record[..].into())
    }

    fn string(&self, operand: u64) -> Result<&'a str> {
        let Some(id) = MetadataId::optional(operand) else { return Ok("") };
        let text = self.metadata.string(id).and_then(|bytes| str::from_utf8(bytes).ok());
        let text = text.ok_or_else(|| damaged!("a name is no text"))?;
        ensure!(!text.as_bytes().contains(&0), "a name holds a zero byte");
        Ok(text)
    }
}
