//! The two programs of `LC_DYLD_INFO_ONLY` (`mach-o/loader.h`). Each moves a cursor over the
//! pointers, and steps past a pointer as it fixes it.

use super::{Fixup, MachOImage, Pointee};
use crate::put::Put;
use object::macho::*;

impl MachOImage<'_> {
    pub(super) fn rebases(&self, fixups: &[Fixup]) -> Vec<u8> {
        let own = fixups.iter().filter(|fixup| matches!(fixup.pointee, Pointee::Own(_)));
        let places: Vec<_> = own.map(|fixup| self.offset_in_segment(fixup.address)).collect();
        let mut out = vec![REBASE_OPCODE_SET_TYPE_IMM | REBASE_TYPE_POINTER];
        let mut cursor = None;
        for run in places.chunk_by(|a, b| (a.0, a.1 + 8) == *b) {
            let (segment, offset) = run[0];
            match cursor.filter(|&(current, at)| current == segment && at <= offset) {
                Some((_, at)) if (offset - at) % 8 == 0 && offset - at < 8 * 16 => {
                    out.push(REBASE_OPCODE_ADD_ADDR_IMM_SCALED | ((offset - at) / 8) as u8);
                }
                Some((_, at)) => with_number(&mut out, REBASE_OPCODE_ADD_ADDR_ULEB, offset - at),
                None => with_number(
                    &mut out,
                    REBASE_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB | segment,
                    offset,
                ),
            }
            match run.len() as u64 {
                count @ ..16 => out.push(REBASE_OPCODE_DO_REBASE_IMM_TIMES | count as u8),
                count => with_number(&mut out, REBASE_OPCODE_DO_REBASE_ULEB_TIMES, count),
            }
            cursor = Some((segment, offset + 8 * run.len() as u64));
        }
        out.push(REBASE_OPCODE_DONE);
        out
    }

    pub(super) fn binds(&self, fixups: &[Fixup]) -> Vec<u8> {
        let bound = fixups.iter().filter_map(|fixup| match fixup.pointee {
            Pointee::Import(import, addend) => Some((import, addend, fixup.address)),
            Pointee::Own(_) => None,
        });
        let mut bound: Vec<_> = bound.collect();
        bound.sort_unstable();
        let mut out = vec![BIND_OPCODE_SET_TYPE_IMM | BIND_TYPE_POINTER];
        let (mut current_ordinal, mut current_addend) = (None, 0);
        for run in bound.chunk_by(|a, b| a.0 == b.0) {
            let import = self.indirection.imports[run[0].0 as usize];
            match import.ordinal {
                same if current_ordinal.replace(same) == Some(same) => {}
                special @ ..=0 => {
                    out.push(
                        BIND_OPCODE_SET_DYLIB_SPECIAL_IMM | special as u8 & BIND_IMMEDIATE_MASK,
                    );
                }
                small @ 1..16 => out.push(BIND_OPCODE_SET_DYLIB_ORDINAL_IMM | small as u8),
                large => with_number(&mut out, BIND_OPCODE_SET_DYLIB_ORDINAL_ULEB, large as u64),
            }
            let flags = if import.is_weak { BIND_SYMBOL_FLAGS_WEAK_IMPORT } else { 0 };
            out.push(BIND_OPCODE_SET_SYMBOL_TRAILING_FLAGS_IMM | flags);
            self.put_name(&mut out, import);
            for &(_, addend, address) in run {
                if std::mem::replace(&mut current_addend, addend) != addend {
                    out.push(BIND_OPCODE_SET_ADDEND_SLEB);
                    out.sleb(addend);
                }
                let (segment, offset) = self.offset_in_segment(address);
                with_number(&mut out, BIND_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB | segment, offset);
                out.push(BIND_OPCODE_DO_BIND);
            }
        }
        out.push(BIND_OPCODE_DONE);
        out
    }

    fn offset_in_segment(&self, address: u64) -> (u8, u64) {
        let (number, segment) = self.segment_at(address);
        (number, address - segment.address)
    }
}

fn with_number(out: &mut Vec<u8>, opcode: u8, number: u64) {
    out.push(opcode);
    out.uleb(number);
}
