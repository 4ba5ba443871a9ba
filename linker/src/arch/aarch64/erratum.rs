//! Erratum 843419 of the Cortex-A53 (Arm's notice ARM-EPM-048406), by which a load or a store
//! may use a wrong address:
//!
//! ```text
//! adrp x0, page        in one of the last two words of a 4 KiB page
//! a load or a store
//! one more instruction that is no branch, or none
//! ldr  x1, [x0, #off]  any load or store with an unsigned offset from x0
//! ```
//!
//! The cure is to run the last instruction elsewhere. That is right for any code, so the notice's
//! further conditions on the second instruction are not checked.

const PAGE: u64 = 0x1000;

/// The offsets of the instructions to move, in code that starts at `address`.
pub fn victims(code: &[u8], address: u64) -> impl Iterator<Item = usize> {
    let page_ends = (PAGE - address % PAGE..code.len() as u64).step_by(PAGE as usize);
    let starts = page_ends.flat_map(|end| [8, 4].map(|back| end.checked_sub(back))).flatten();
    starts.filter_map(|start| victim(code, start as usize))
}

fn victim(code: &[u8], start: usize) -> Option<usize> {
    let word = |n: usize| Some(u32::from_le_bytes(*code.get(start + 4 * n..)?.first_chunk()?));
    let first = word(0)?;
    let is_adrp = first & 0x9f00_0000 == 0x9000_0000;
    let is_access = word(1)? & 0x0a00_0000 == 0x0800_0000;
    let uses_page = |word: u32| word & 0x3b00_0000 == 0x3900_0000 && word >> 5 & 31 == first & 31;
    if !(is_adrp && is_access) {
        None
    } else if uses_page(word(2)?) {
        Some(start + 8)
    } else {
        (!is_branch(word(2)?) && uses_page(word(3)?)).then_some(start + 12)
    }
}

fn is_branch(word: u32) -> bool {
    word & 0x7c00_0000 == 0x1400_0000 // b, bl
        || word & 0x7c00_0000 == 0x3400_0000 // cbz, tbz
        || word & 0xfe00_0000 == 0x5400_0000 // b.cond
        || word & 0xfe00_0000 == 0xd600_0000 // br, blr, ret
}
