//! Metadata, read one record at a time, when it is asked for.
//!
//! Metadata is numbered: first the module's strings and nodes, then those that only the current
//! function uses. A [`Table`] knows where each record of one block starts. It comes from the
//! block's index if there is one, so most records are never decoded.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ParsedModule;
use super::constants::{Constant, ValueId};
use crate::bitstream::{Abbreviation, Bits, Block, Cursor, Entry, Fields, text};
use crate::error::{Result, damaged, ensure, unknown};

/// The id of a METADATA block.
pub const BLOCK: u32 = 15;
/// The kind of an attachment that is a description.
pub const DEBUG_KIND: u64 = 0;

const VALUE: u32 = 2;
const NODE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;
/// Every other record up to this one is a node, and takes a number.
const LAST_NODE: u32 = 49;

/// The number of a string or a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataId(pub u32);

impl MetadataId {
    /// Decodes an operand that is numbered from one, where zero means none.
    pub fn optional(field: u64) -> Option<MetadataId> {
        field.checked_sub(1).map(|id| MetadataId(id as u32))
    }
}

#[derive(Default)]
struct Strings<'a> {
    count: usize,
    lengths: &'a [u8],
    characters: &'a [u8],
    /// Where each string starts, and the last ends.
    offsets: OnceLock<Vec<usize>>,
}

impl<'a> Strings<'a> {
    fn get(&self, index: usize) -> Option<&'a [u8]> {
        let offsets = self.offsets.get_or_init(|| {
            let mut lengths = Bits::new(self.lengths, 0);
            let mut end = 0usize;
            let ends = (0..self.count).map(|_| {
                end = end.saturating_add(lengths.vbr(6) as usize);
                end
            });
            [0].into_iter().chain(ends).collect()
        });
        self.characters.get(*offsets.get(index)?..*offsets.get(index + 1)?)
    }
}

/// The places of the records in one METADATA block.
#[derive(Default)]
pub struct Table<'a> {
    block: Option<Block>,
    abbreviations: Vec<Abbreviation>,
    strings: Strings<'a>,
    /// The bit position of each node, ascending.
    positions: Vec<usize>,
    /// The operands of `llvm.module.flags`.
    pub flags: Vec<MetadataId>,
    /// The debug metadata that is attached to each variable.
    pub of_globals: FxHashMap<usize, MetadataId>,
}

impl<'a> Table<'a> {
    pub fn read(module: &ParsedModule<'a>, block: Option<Block>) -> Result<Table<'a>> {
        let mut table = Table { block, ..Table::default() };
        let Some(block) = block else { return Ok(table) };
        let mut cursor = module.enter(block);
        let mut record = Vec::new();
        let mut first_indexed = 0;
        let mut are_flags_next = false;
        loop {
            let position = cursor.position();
            let Some(code) = cursor.next_record(&mut record)? else { break };
            let mut fields = Fields::new(&record);
            match code {
                STRINGS => {
                    let (count, offset) = (fields.next()? as usize, fields.next()? as usize);
                    let halves = cursor.blob.split_at_checked(offset);
                    let (lengths, characters) = halves
                        .filter(|(lengths, _)| count <= lengths.len() * 8 / 6)
                        .ok_or_else(|| damaged!("the metadata's strings are malformed"))?;
                    table.strings =
                        Strings { count, lengths, characters, offsets: OnceLock::new() };
                }
                INDEX_OFFSET => {
                    first_indexed = cursor.position();
                    let distance = fields.next()? | fields.next()? << 32;
                    cursor.jump(first_indexed.saturating_add(distance as usize))?;
                }
                INDEX => table.positions.extend(record.iter().map(|&distance| {
                    first_indexed = first_indexed.saturating_add(distance as usize);
                    first_indexed
                })),
                NAME => are_flags_next = text(&record) == "llvm.module.flags",
                NAMED_NODE if are_flags_next => {
                    table.flags = record.iter().map(|&id| MetadataId(id as u32)).collect();
                }
                GLOBAL_ATTACHMENT => {
                    let global = fields.next()? as usize;
                    let pairs = fields.rest().as_chunks().0.iter();
                    let nodes = pairs.filter(|[kind, _]| *kind == DEBUG_KIND);
                    table
                        .of_globals
                        .extend(nodes.map(|&[_, node]| (global, MetadataId(node as u32))));
                }
                NAMED_NODE | KIND => {}
                ..=LAST_NODE => table.positions.push(position),
                _ => return Err(unknown!("record {code} of metadata")),
            }
        }
        table.abbreviations = cursor.into_abbreviations();
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.strings.count + self.positions.len()
    }
}

/// The metadata that one function sees.
#[derive(Clone, Copy)]
pub struct Metadata<'m, 'a> {
    pub module: &'m ParsedModule<'a>,
    pub shared: &'m Table<'a>,
    pub local: &'m Table<'a>,
}

impl<'m, 'a> Metadata<'m, 'a> {
    fn find(&self, id: MetadataId) -> (&'m Table<'a>, usize) {
        match (id.0 as usize).checked_sub(self.shared.len()) {
            Some(index) => (self.local, index),
            None => (self.shared, id.0 as usize),
        }
    }

    /// Whether a number lies beyond the module's own metadata.
    pub fn is_local(&self, id: MetadataId) -> bool {
        id.0 as usize >= self.shared.len()
    }

    /// The string with this number, if it is one.
    pub fn string(&self, id: MetadataId) -> Option<&'a [u8]> {
        let (table, index) = self.find(id);
        table.strings.get(index)
    }

    fn locate(&self, id: MetadataId) -> Result<(&'m Table<'a>, Block, usize)> {
        let (table, index) = self.find(id);
        let position = index.checked_sub(table.strings.count).and_then(|i| table.positions.get(i));
        match (table.block, position) {
            (Some(block), Some(&position)) => Ok((table, block, position)),
            _ => Err(damaged!("metadata node {} is not defined", id.0)),
        }
    }

    /// Reads a node's fields into `record` and returns its code.
    pub fn node(&self, id: MetadataId, record: &mut Vec<u64>) -> Result<u32> {
        let (table, block, position) = self.locate(id)?;
        let mut cursor = Cursor::with_abbreviations(self.module.bytes, block, &table.abbreviations);
        cursor.jump(position)?;
        match cursor.next()? {
            Entry::Record(layout) => cursor.record(layout, record),
            _ => Err(damaged!("the metadata's index is wrong")),
        }
    }

    /// The operands of a plain node, without the null ones.
    pub fn tuple(
        &self,
        id: MetadataId,
        record: &mut Vec<u64>,
    ) -> Result<SmallVec<[MetadataId; 4]>> {
        ensure!(matches!(self.node(id, record)?, NODE | DISTINCT_NODE), "metadata is no tuple");
        Ok(record.iter().filter_map(|&field| MetadataId::optional(field)).collect())
    }

    /// The value that an operand wraps, if it does.
    pub fn value(&self, id: MetadataId, record: &mut Vec<u64>) -> Result<Option<ValueId>> {
        let (table, index) = self.find(id);
        if index < table.strings.count || self.node(id, record)? != VALUE {
            return Ok(None);
        }
        Ok(Some(ValueId(Fields::new(record).take(2)?[1] as u32)))
    }

    /// The value of an integer operand of at most 64 bits, sign-extended.
    pub fn integer(&self, id: MetadataId, record: &mut Vec<u64>) -> Result<Option<i64>> {
        let Some(value) = self.value(id, record)? else { return Ok(None) };
        Ok(match self.module.constant(value) {
            Some((ty, Constant::Integer(value))) if self.module.types[ty].bits <= 64 => Some(value),
            Some((ty, Constant::Zero)) if self.module.types[ty].bits <= 64 => Some(0),
            _ => None,
        })
    }
}
