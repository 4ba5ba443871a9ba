//! Takes the snippets' unwind records out of a batch's `.eh_frame`.
//!
//! A snippet's rules become part of its function's. The records of functions that the text defines
//! in sections of its own stay. The Linux Standard Base's "Exception Frames" gives the layout.

use crate::services::AssemblyError;
use brine_backend_common::assembly::frame;
use brine_backend_common::compiled::FrameChange;
use brine_linker::{Contents, Object, Relocation, SymbolValue};

/// Returns the rules of each section that holds a snippet, by the section's number.
pub fn take(
    object: &mut Object<'static>,
    snippets: &[Option<usize>],
) -> Result<Vec<Option<Vec<FrameChange>>>, AssemblyError> {
    let mut rules = vec![None; snippets.len()];
    let Some(section) = object.sections.iter_mut().find(|section| section.name == ".eh_frame")
    else {
        return Ok(rules);
    };
    let Contents::Bytes(bytes) = &section.contents else { return Ok(rules) };
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    section.relocations.sort_by_key(|relocation| relocation.offset);
    let (mut kept, mut relocations) = (Vec::new(), Vec::new());
    // Where each CIE was, and where it is now.
    let mut commons: Vec<(usize, usize)> = Vec::new();
    let (mut start, mut rest) = (0, &section.relocations[..]);
    while let Some((length @ 1.., distance)) = word(start).zip(word(start + 4)) {
        let (at, end) = (start, start + 4 + length);
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|it| it.offset < end as u64));
        start = end;
        let common = commons.iter().find(|common| common.0 + distance == at + 4).copied();
        let described = own.first().map(|first| object.symbols[first.symbol as usize].value);
        if let (Some((common, _)), Some(SymbolValue::Section { section, .. })) = (common, described)
            && let unique @ Some(_) = snippets[section as usize]
        {
            let unsupported = |what| {
                AssemblyError::unsupported(
                    format!("brine does not support {what} in `asm!`"),
                    unique,
                )
            };
            // Past the function's address and size, and the length of the absent augmentation.
            let is_wide = bytes[common + 8..].get(8).is_some_and(|encoding| encoding & 0xf == 0);
            let instructions = &bytes[at + 8 + if is_wide { 16 } else { 8 } + 1..end];
            if rules[section as usize].is_some() {
                return Err(unsupported("`.cfi_endproc` for the function around the text"));
            }
            let translated = frame::translate(&bytes[common + 8..], instructions);
            rules[section as usize] = Some(translated.map_err(unsupported)?);
            continue;
        }
        let (now, dropped) = (kept.len(), (at - kept.len()) as u64);
        kept.extend_from_slice(&bytes[at..end]);
        relocations.extend(own.iter().map(|it| Relocation { offset: it.offset - dropped, ..*it }));
        match common {
            Some((_, common)) => {
                kept[now + 4..now + 8].copy_from_slice(&((now + 4 - common) as u32).to_le_bytes());
            }
            None => commons.push((at, now)),
        }
    }
    (section.contents, section.relocations) = (Contents::Bytes(kept.into()), relocations);
    Ok(rules)
}
