//! The file's outer structure and the records of the MODULE block.

use std::sync::OnceLock;

use brine_platform::Platform;

use super::attributes::Attributes;
use super::constants::Constants;
use super::data_layout::DataLayout;
use super::evaluate::Evaluator;
use super::globals::{GlobalKind, GlobalReader};
use super::producer::Producer;
use super::types::Types;
use super::{ParsedModule, metadata};
use crate::bitstream::{Block, BlockInfo, Cursor, Entry, Fields, text};
use crate::error::{Result, damaged, ensure, unknown, unsupported};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple targets put a header with the stream's offset and size in front.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const BLOCK_INFO_BLOCK: u32 = 0;
const MODULE_BLOCK: u32 = 8;
const ATTRIBUTE_LIST_BLOCK: u32 = 9;
const ATTRIBUTE_GROUP_BLOCK: u32 = 10;
const CONSTANTS_BLOCK: u32 = 11;
const FUNCTION_BLOCK: u32 = 12;
const IDENTIFICATION_BLOCK: u32 = 13;
const TYPE_BLOCK: u32 = 17;
const SUMMARY_BLOCK: u32 = 20;
const STRING_TABLE_BLOCK: u32 = 23;
/// An index of the module's symbols, for other linkers.
const SYMBOL_TABLE_BLOCK: u32 = 25;
/// The blocks of a module that brine has no use for: the places of bodies, the order of uses, the
/// names of bundles, of kinds of metadata and of atomic scopes, and the summary for full LTO.
const IDLE_BLOCKS: [u32; 6] = [14, 18, 21, 22, 26, 24];

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASSEMBLY: u32 = 4;
const SECTION_NAME: u32 = 5;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const COLLECTOR_NAME: u32 = 11;
const COMDAT: u32 = 12;
const INDEX_OFFSET: u32 = 13;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;
const SOURCE_NAME: u32 = 16;
const HASH: u32 = 17;
const ASSEMBLY_PROPERTY: u32 = 19;
/// The numbers by which ThinLTO knows the globals.
const GUID_LIST: u32 = 20;

/// Whether a file starts like bitcode.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Reads only which compiler wrote a file.
pub fn producer(file: &[u8]) -> Result<Producer> {
    let (bytes, no_info) = (unwrap(file)?, BlockInfo::default());
    let block = match Cursor::top_level(bytes).next()? {
        Entry::Block(block) if block.id == IDENTIFICATION_BLOCK => block,
        _ => return Err(damaged!("the file does not say what wrote it")),
    };
    let (mut cursor, mut record) = (Cursor::enter(bytes, block, &no_info), Vec::new());
    cursor.next_record(&mut record)?;
    let producer = Producer::new(text(&record));
    cursor.next_record(&mut record)?;
    if record != [0] {
        return Err(producer.explain(unknown!("this epoch of bitcode")));
    }
    Ok(producer)
}

pub fn parse(file: &[u8]) -> Result<ParsedModule<'_>> {
    let bytes = unwrap(file)?;
    let no_info = BlockInfo::default();
    let mut outer = Cursor::top_level(bytes);
    let mut record = Vec::new();
    let producer = producer(file)?;
    let mut module = None;
    // Padding may follow the string table, so reading stops there.
    let strings = loop {
        let Entry::Block(block) = outer.next()? else {
            return Err(producer.explain(damaged!("the file is cut short")));
        };
        let mut cursor = Cursor::enter(bytes, block, &no_info);
        match block.id {
            IDENTIFICATION_BLOCK | SYMBOL_TABLE_BLOCK => {}
            MODULE_BLOCK if module.is_some() => {
                return Err(unsupported!("two modules in one file"));
            }
            MODULE_BLOCK => module = Some(block),
            STRING_TABLE_BLOCK => {
                cursor.next_record(&mut record)?;
                break cursor.blob;
            }
            id => return Err(producer.explain(unknown!("block {id} of a bitcode file"))),
        }
    };
    let block = module.ok_or_else(|| damaged!("the file holds no module"))?;
    read_module(bytes, block, strings, producer.clone()).map_err(|error| producer.explain(error))
}

fn unwrap(file: &[u8]) -> Result<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let wrapped = || file.get(word(8)?..)?.get(..word(12)?);
    let bytes = if file.starts_with(WRAPPER_MAGIC) { wrapped() } else { Some(file) };
    bytes
        .filter(|bytes| bytes.starts_with(MAGIC))
        .ok_or_else(|| damaged!("the magic number is wrong"))
}

/// The entries of the MODULE block. They are collected first, as types need the data layout, which
/// follows them, and globals need the types.
#[derive(Default)]
struct Contents {
    /// Each record's code, and where its fields end in `fields`.
    records: Vec<(u32, usize)>,
    fields: Vec<u64>,
    blocks: Vec<Block>,
    bodies: Vec<Block>,
}

impl Contents {
    fn read(mut cursor: Cursor) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut record = Vec::new();
        loop {
            match cursor.next()? {
                Entry::End => return Ok(contents),
                Entry::Block(block) => match block.id {
                    FUNCTION_BLOCK => contents.bodies.push(block),
                    BLOCK_INFO_BLOCK
                    | ATTRIBUTE_LIST_BLOCK
                    | ATTRIBUTE_GROUP_BLOCK
                    | CONSTANTS_BLOCK
                    | metadata::BLOCK
                    | TYPE_BLOCK
                    | SUMMARY_BLOCK => contents.blocks.push(block),
                    id if IDLE_BLOCKS.contains(&id) => {}
                    id => return Err(unknown!("block {id} of a module")),
                },
                Entry::Record(layout) => {
                    let code = cursor.record(layout, &mut record)?;
                    contents.fields.extend(&record);
                    contents.records.push((code, contents.fields.len()));
                }
            }
        }
    }

    fn records(&self) -> impl Iterator<Item = (u32, &[u64])> {
        let mut start = 0;
        let fields = move |end| &self.fields[std::mem::replace(&mut start, end)..end];
        self.records
            .iter()
            .map(|entry| entry.0)
            .zip(self.records.iter().map(|entry| entry.1).map(fields))
    }

    fn record(&self, code: u32) -> &[u64] {
        self.records().find(|record| record.0 == code).map_or(&[], |record| record.1)
    }

    fn block(&self, id: u32) -> Option<Block> {
        self.blocks.iter().copied().find(|block| block.id == id)
    }
}

fn read_module<'a>(
    bytes: &'a [u8],
    block: Block,
    strings: &'a [u8],
    producer: Producer,
) -> Result<ParsedModule<'a>> {
    let contents = Contents::read(Cursor::enter(bytes, block, &BlockInfo::default()))?;
    if contents.record(VERSION) != [2] {
        return Err(unknown!("this version of the module format"));
    }
    let block_info = match contents.block(BLOCK_INFO_BLOCK) {
        Some(block) => BlockInfo::read(bytes, block)?,
        None => BlockInfo::default(),
    };
    let enter = |id| contents.block(id).map(|block| Cursor::enter(bytes, block, &block_info));
    let layout = DataLayout::parse(&text(contents.record(DATA_LAYOUT)))?;
    let types =
        Types::read(enter(TYPE_BLOCK).ok_or_else(|| damaged!("there are no types"))?, &layout)?;
    let attributes =
        Attributes::read(enter(ATTRIBUTE_GROUP_BLOCK), enter(ATTRIBUTE_LIST_BLOCK), &types)?;
    let mut constants = Constants::default();
    if let Some(cursor) = enter(CONSTANTS_BLOCK) {
        constants.read(cursor, &types, &mut Vec::new())?;
    }

    let mut reader = GlobalReader {
        strings,
        types: &types,
        attributes: &attributes,
        sections: Vec::new(),
        comdats: Vec::new(),
    };
    let mut globals = Vec::with_capacity(contents.records.len());
    let mut bodies = contents.bodies.iter();
    let mut assembly = String::new();
    for (code, record) in contents.records() {
        let mut fields = Fields::new(record);
        match code {
            SECTION_NAME => reader.sections.push(text(record).into()),
            COMDAT => reader.comdats.push(reader.name(&mut fields)?),
            VARIABLE => globals.push(reader.variable(fields)?),
            ALIAS => globals.push(reader.alias(fields)?),
            IFUNC => return Err(unsupported!("the ifunc `{}`", reader.name(&mut fields)?)),
            FUNCTION => {
                let mut function = reader.function(fields)?;
                if function.is_defined {
                    function.body = bodies.next().copied();
                    ensure!(function.body.is_some(), "the body of `{}` is missing", function.name);
                }
                globals.push(function);
            }
            // From LLVM 23 on, text with other properties starts another record.
            ASSEMBLY => {
                assembly += &text(record);
                assembly.extend((!assembly.ends_with('\n')).then_some('\n'));
            }
            ASSEMBLY_PROPERTY => match fields.c_string()?.as_str() {
                // They only allow instructions, and the driver's assembler allows them all.
                "target_features" | "target_cpu" => {}
                name => return Err(unknown!("the property `{name}` of module assembly")),
            },
            VERSION | TRIPLE | DATA_LAYOUT | SOURCE_NAME | HASH => {}
            // A function that has a collector is refused.
            COLLECTOR_NAME | INDEX_OFFSET | GUID_LIST => {}
            _ => return Err(unknown!("record {code} of a module")),
        }
    }

    let hash = contents.record(HASH).iter().flat_map(|&word| (word as u32).to_be_bytes());
    let triple = text(contents.record(TRIPLE));
    let mut module = ParsedModule {
        bytes,
        producer,
        passes_half_as_bits: Platform::with_triple(&triple).any(Platform::passes_half_as_bits),
        triple,
        source_name: text(contents.record(SOURCE_NAME)),
        assembly,
        hash: hash.collect::<Vec<u8>>().try_into().ok(),
        block_info,
        types,
        attributes,
        globals,
        constants,
        metadata_block: contents.block(metadata::BLOCK),
        metadata: OnceLock::new(),
        flags: OnceLock::new(),
        summary_block: contents.block(SUMMARY_BLOCK),
        summary: OnceLock::new(),
        defines_memory_functions: OnceLock::new(),
    };
    resolve_aliases(&mut module)?;
    super::lists::apply(&mut module)?;
    Ok(module)
}

fn resolve_aliases(module: &mut ParsedModule) -> Result<()> {
    const MAX_CHAIN: usize = 64;
    let is_alias = |module: &ParsedModule, index: usize| {
        matches!(module.globals[index].kind, GlobalKind::Alias { .. })
    };
    for index in 0..module.globals.len() {
        let (mut target, mut offset) = (index, 0i64);
        for _ in 0..MAX_CHAIN {
            let Some(value) = module.globals[target].operand.filter(|_| is_alias(module, target))
            else {
                break;
            };
            let address = Evaluator::new(module).address(value)?;
            target = address.global.ok_or_else(|| unsupported!("an alias of a plain number"))?;
            offset = offset.wrapping_add(address.offset);
        }
        ensure!(!is_alias(module, target), "an alias leads to itself");
        if target != index {
            module.globals[index].kind = GlobalKind::Alias { target, offset };
        }
    }
    Ok(())
}
