//! The file's outer structure and the records of the MODULE block.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::Module;
use super::attributes::Attributes;
use super::constants::Constants;
use super::data_layout::DataLayout;
use super::evaluate::Evaluator;
use super::globals::{GlobalKind, GlobalReader};
use super::types::Types;
use crate::bitstream::{Block, BlockInfo, Cursor, Entry, Fields, text};
use crate::error::{Error, Result, damaged, ensure, unsupported};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple targets put a header with the stream's offset and size in front.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const LLVM_VERSIONS: RangeInclusive<u32> = 20..=22;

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

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASSEMBLY: u32 = 4;
const SECTION_NAME: u32 = 5;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const COMDAT: u32 = 12;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;
const SOURCE_NAME: u32 = 16;
const HASH: u32 = 17;

/// Whether a file starts like bitcode.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// The program that wrote a module, such as `LLVM22.1.2-rust-1.95.0-stable`.
#[derive(Clone, Default)]
pub struct Producer(pub String);

impl Producer {
    pub fn explain(&self, error: Error) -> Error {
        let major =
            self.0.strip_prefix("LLVM").and_then(|rest| rest.split('.').next()?.parse().ok());
        if major.is_none_or(|major| LLVM_VERSIONS.contains(&major)) {
            return error;
        }
        let (oldest, newest) = LLVM_VERSIONS.into_inner();
        error.blame_version(&format!(
            "this bitcode comes from {}, and brine reads that of LLVM {oldest} to {newest}; \
             use a Rust toolchain in that range, or another version of brine",
            self.0
        ))
    }
}

pub fn parse(file: &[u8]) -> Result<Module<'_>> {
    let bytes = unwrap(file)?;
    let no_info = BlockInfo::default();
    let mut outer = Cursor::top_level(bytes);
    let mut record = Vec::new();
    let mut producer = Producer::default();
    let mut module = None;
    // Padding may follow the string table, so reading stops there.
    let strings = loop {
        let Entry::Block(block) = outer.next()? else {
            return Err(producer.explain(damaged!("the file is cut short")));
        };
        let mut cursor = Cursor::enter(bytes, block, &no_info);
        match block.id {
            IDENTIFICATION_BLOCK => {
                cursor.next_record(&mut record)?;
                producer = Producer(text(&record));
                cursor.next_record(&mut record)?;
                if record != [0] {
                    return Err(producer.explain(unsupported!("this epoch of bitcode")));
                }
            }
            MODULE_BLOCK if module.is_some() => {
                return Err(unsupported!("two modules in one file"));
            }
            MODULE_BLOCK => module = Some(block),
            STRING_TABLE_BLOCK => {
                cursor.next_record(&mut record)?;
                break cursor.blob;
            }
            _ => {}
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
                Entry::Block(block) if block.id == FUNCTION_BLOCK => contents.bodies.push(block),
                Entry::Block(block) => contents.blocks.push(block),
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
) -> Result<Module<'a>> {
    let contents = Contents::read(Cursor::enter(bytes, block, &BlockInfo::default()))?;
    if contents.record(VERSION) != [2] {
        return Err(unsupported!("this version of the module format"));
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
            _ => {}
        }
    }

    let hash = contents.record(HASH).iter().flat_map(|&word| (word as u32).to_be_bytes());
    let mut module = Module {
        bytes,
        producer,
        triple: text(contents.record(TRIPLE)),
        source_name: text(contents.record(SOURCE_NAME)),
        assembly: text(contents.record(ASSEMBLY)),
        hash: hash.collect::<Vec<u8>>().try_into().ok(),
        block_info,
        types,
        attributes,
        callees: globals.iter().map(|_| Default::default()).collect(),
        globals,
        constants,
        metadata_block: contents.block(super::metadata::BLOCK),
        described: Default::default(),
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

fn resolve_aliases(module: &mut Module) -> Result<()> {
    const MAX_CHAIN: usize = 64;
    let is_alias = |module: &Module, index: usize| {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_in_other_versions_give_the_supported_range() {
        let explain =
            |producer: &str| Producer(producer.into()).explain(damaged!("odd")).to_string();
        assert_eq!(explain("LLVM22.1.2-rust-1.95.0-stable"), "damaged bitcode: odd");
        let message = explain("LLVM23.1.0-rust-1.99.0-nightly");
        assert!(message.contains("LLVM23.1.0") && message.contains("LLVM 20 to 22"), "{message}");
    }
}
