//! Writes out the constant arrays that switches have become.

use brine_middle::{NodeId, Op};
use brine_platform::relocation::RelocationKind;

use super::Selection;
use crate::compiled::{RelocTarget, Relocation};

impl<I> Selection<'_, I> {
    /// The offset of the Table `node` among the function's lookup tables.
    pub fn lookup_table(&mut self, node: NodeId) -> u32 {
        let (graph, blob) = (self.graph, &mut self.code.data.lookup_tables);
        *self.lookup_tables.entry(node).or_insert_with(|| {
            let entries = graph.inputs(node);
            let size = graph.ty(entries[0]).bytes() as usize;
            let start = blob.reserve(size * entries.len(), size);
            for (&entry, offset) in entries.iter().zip((start..).step_by(size)) {
                let (base, addend) = graph.split_address(entry);
                match graph.op(base) {
                    Op::Const(bits) => blob.bytes[offset as usize..][..size]
                        .copy_from_slice(&bits.to_le_bytes()[..size]),
                    Op::Address(symbol) => blob.relocations.push(Relocation {
                        offset,
                        kind: if size == 8 {
                            RelocationKind::ABSOLUTE_64
                        } else {
                            RelocationKind::ABSOLUTE_32
                        },
                        target: RelocTarget::Symbol(symbol),
                        addend,
                    }),
                    op => unreachable!("a table holds {op:?}"),
                }
            }
            start
        })
    }
}
