//! `.eh_frame_hdr`, the index of the unwind records (Linux Standard Base, "Exception Frames").

use super::ElfImage;
use super::tables::Table;
use crate::Result;
use crate::prune::frames::{Description, NAME};
use crate::put::Put;
use brine_platform::relocation::Field;

pub fn index_size(descriptions: &[Description]) -> usize {
    if descriptions.is_empty() { 0 } else { 12 + 8 * descriptions.len() }
}

impl ElfImage<'_> {
    /// Writes the table in which the unwinder finds an address's description by bisection.
    pub(super) fn write_frame_index(&self, mut out: &mut [u8]) -> Result<()> {
        const VERSION: u8 = 1;
        const PC_RELATIVE_I32: u8 = 0x1b;
        const U32: u8 = 0x03;
        const TABLE_RELATIVE_I32: u8 = 0x3b;

        let entry = |description: &Description| {
            let ((symbol, addend), (section, offset)) =
                (description.function(), description.place());
            (self.definition_address(symbol, addend), self.layout.address(section) + offset)
        };
        let mut entries: Vec<(u64, u64)> = self.descriptions.iter().map(entry).collect();
        entries.sort();

        let base = self.layout.table_address(Table::FrameIndex);
        let frames = self.layout.extent(&self.graph, NAME).map_or(base, |(start, _)| start.address);
        out.bytes(&[VERSION, PC_RELATIVE_I32, U32, TABLE_RELATIVE_I32]);
        out.u32(frames.wrapping_sub(base + 4) as u32);
        out.u32(entries.len() as u32);
        let addresses = entries.into_iter().flat_map(|(function, record)| [function, record]);
        for (field, address) in out.chunks_exact_mut(4).zip(addresses) {
            if !Field::Signed32.store(field, address.wrapping_sub(base)) {
                return Err(super::write::too_large("the unwind tables"));
            }
        }
        Ok(())
    }
}
