//! Restates `.eh_frame` as Apple's compilers write it, which is all that linkers for macOS read:
//! an FDE's pointers have eight bytes, and a CIE finds its personality routine through the GOT.

use crate::input::{Family, InputObject, Relocations, SymbolPlace};
use crate::macho::input::frames::{Encodings, is_wide};
use crate::macho::input::relocations::{relative, signed};
use crate::put::Put;
use crate::{Error, Relocation, Result};
use brine_platform::relocation::RelocationKind;
use rustc_hash::FxHashMap;

/// `DW_EH_PE_pcrel`, with the size of an address.
const WIDE: u8 = 0x10;

pub fn widen(object: &mut InputObject<'_>) -> Result<()> {
    for index in 0..object.sections.len() {
        if object.sections[index].family == Family::Frames {
            let (bytes, relocations) = rewrite(object, index)
                .ok_or_else(|| Error::damaged("its unwind records are invalid").at(&*object))?;
            let section = &mut object.sections[index];
            // Padding between two of these would end the records.
            (section.align, section.size, section.data) = (8, bytes.len() as u64, bytes.into());
            section.relocations = Relocations::Decoded(relocations.into());
        }
    }
    Ok(())
}

fn rewrite(object: &InputObject<'_>, section: usize) -> Option<(Vec<u8>, Vec<Relocation>)> {
    let bytes = &*object.sections[section].data;
    let given = object.sections[section].relocations.iter();
    let given: FxHashMap<usize, Relocation> = given.map(|it| (it.offset as usize, it)).collect();
    let word = |offset| Some(signed(bytes, offset, false)? as u32 as usize);
    let (mut out, mut relocations, mut commons) = (Vec::new(), Vec::new(), FxHashMap::default());
    let mut end = 0;
    while let Some(length) = word(end).filter(|&length| length != 0) {
        let (start, new_start) = (end, out.len());
        end = start + 4 + length;
        if let distance @ 1.. = word(start + 4)? {
            // One without a relocation describes a function that has a compact entry.
            let Some(&function) = given.get(&(start + 8)) else { continue };
            let (common, size, pads_size): (usize, usize, Option<usize>) =
                *commons.get(&(start + 4).checked_sub(distance)?)?;
            let mut pointer = |out: &mut Vec<u8>, old: Option<&Relocation>| {
                let (offset, kind) = (out.len() as u64, relative(true));
                relocations.extend(old.map(|&old| Relocation { offset, kind, ..old }));
                out.u64(0);
            };
            out.u32(0);
            out.u32((new_start + 4 - common) as u32);
            pointer(&mut out, Some(&function));
            out.u64(signed(bytes, start + 8 + size, size == 8)? as u64);
            let rest = start + 8 + 2 * size + 1;
            out.push(pads_size.map_or(0, |_| 8));
            pads_size.inspect(|_| pointer(&mut out, given.get(&rest)));
            out.bytes(bytes.get(rest + pads_size.unwrap_or(0)..end)?);
        } else {
            out.bytes(bytes.get(start..end)?);
            let body = &mut out[new_start + 8..];
            let Encodings { function, landing_pads } = Encodings::find(body)?;
            let mut widen = |at: usize| {
                Some(if is_wide(std::mem::replace(&mut body[at], WIDE))? { 8 } else { 4 })
            };
            commons.insert(start, (new_start, widen(function)?, landing_pads.and_then(widen)));
            for (at, &old) in (start..end).filter_map(|at| Some((at, given.get(&at)?))) {
                let offset = (at - start + new_start) as u64;
                relocations.push(Relocation { offset, ..personality(object, old)? });
            }
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let length = (out.len() - new_start - 4) as u32;
        out[new_start..][..4].copy_from_slice(&length.to_le_bytes());
    }
    Some((out, relocations))
}

/// Compiled code points at a slot of its own that holds the routine's address.
fn personality(object: &InputObject<'_>, old: Relocation) -> Option<Relocation> {
    if old.kind != relative(false) {
        return Some(old);
    }
    let slot = &object.symbols[old.symbol as usize];
    let SymbolPlace::Section(section) = slot.place else { return None };
    let mut pointers = object.sections[section as usize].relocations.iter();
    let routine = pointers.find(|it| it.offset == slot.value.wrapping_add_signed(old.addend))?;
    Some(Relocation { kind: RelocationKind::GOT_32, ..routine })
}
