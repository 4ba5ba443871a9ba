//! Reads the metadata that is attached to a function's instructions.

use smallvec::SmallVec;

use super::{Annotations, Body, Op, append};
use crate::bitstream::Block;
use crate::error::{Result, damaged};
use crate::module::ParsedModule;
use crate::module::metadata::{DEBUG_KIND, Metadata, MetadataId, Table};

// LLVM fixes the numbers of these kinds.
const PROFILE: u64 = 2;
const RANGE: u64 = 4;
const INVARIANT_LOAD: u64 = 6;
const NON_NULL: u64 = 11;
const NO_UNDEF: u64 = 29;

/// Reads a METADATA_ATTACHMENT block. `unread` is the function's METADATA block, if it has not
/// been needed so far.
pub fn read<'a>(
    module: &ParsedModule<'a>,
    body: &mut Body<'a>,
    block: Block,
    mut unread: Option<Block>,
) -> Result<()> {
    let mut cursor = module.enter(block);
    let (mut record, mut scratch) = (Vec::new(), Vec::new());
    while cursor.next_record(&mut record)?.is_some() {
        let (target, pairs) = record.split_at(record.len() % 2);
        let pairs = pairs.as_chunks().0.iter().map(|&[kind, node]| (kind, MetadataId(node as u32)));
        let &[index] = target else {
            body.subprogram =
                pairs.into_iter().find(|pair| pair.0 == DEBUG_KIND).map(|pair| pair.1);
            continue;
        };
        let instruction = body.instructions.get_mut(index as usize);
        let instruction = instruction.ok_or_else(|| damaged!("metadata is attached to nothing"))?;
        let is_branch = matches!(instruction.op, Op::Branch(_) | Op::Switch { .. });
        let mut found = None;
        for (kind, node) in pairs {
            let needs_node = kind == RANGE || (kind == PROFILE && is_branch);
            if !needs_node && !matches!(kind, NON_NULL | INVARIANT_LOAD | NO_UNDEF) {
                continue;
            }
            let found: &mut Annotations = found.get_or_insert_default();
            found.is_non_null |= kind == NON_NULL;
            found.is_defined |= kind == NO_UNDEF;
            found.is_invariant |= kind == INVARIANT_LOAD;
            if !needs_node {
                continue;
            }
            if unread.is_some() && module.metadata(&body.metadata)?.is_local(node) {
                body.metadata = Table::read(module, unread.take())?;
            }
            let metadata = module.metadata(&body.metadata)?;
            let numbers = integers(metadata, node, &mut scratch)?;
            match numbers[..] {
                _ if kind == PROFILE => {
                    let weights = numbers.iter().map(|&weight| weight as u32);
                    found.weights = append(&mut body.number_pool, weights);
                }
                // A union of several ranges is dropped.
                [start, end] => found.range = Some((start as u64, end as u64)),
                _ => {}
            }
        }
        if let Some(found) = found {
            instruction.annotations = body.annotations.len() as u32;
            body.annotations.push(found);
        }
    }
    Ok(())
}

/// The operands of a node that are integers of at most 64 bits.
fn integers(
    metadata: Metadata,
    node: MetadataId,
    scratch: &mut Vec<u64>,
) -> Result<SmallVec<[i64; 4]>> {
    let operands = metadata.tuple(node, scratch)?;
    operands
        .into_iter()
        .filter_map(|operand| metadata.integer(operand, scratch).transpose())
        .collect()
}
