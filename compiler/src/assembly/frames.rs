//! Takes the snippets' unwind records out of a batch's `.eh_frame`, or out of its `.debug_frame` if a
//! `.cfi_sections` has chosen that.
//!
//! A snippet's rules become part of its function's. The records of functions that the text defines
//! in sections of its own stay. The Linux Standard Base's "Exception Frames" gives the layout.

use crate::services::AssemblyError;
use brine_backend_common::assembly::frame;
use brine_backend_common::compiled::FrameChange;
use brine_backend_common::sections::DwarfTarget;
use brine_linker::{Contents, Object, Relocation, SymbolValue};

/// For each section that holds a snippet, by the section's number.
type Rules = Vec<Option<Vec<FrameChange>>>;

pub fn take(
    object: &mut Object<'static>,
    snippets: &[Option<usize>],
    target: &DwarfTarget,
) -> Result<Rules, AssemblyError> {
    let loaded = from_eh_frame(object, snippets, target)?;
    let others = from_debug_frame(object, snippets, target)?;
    Ok(loaded.into_iter().zip(others).map(|(loaded, other)| loaded.or(other)).collect())
}

/// Notes the rules of the snippet `unique`, given its CIE from the version on and its instructions.
fn translate(
    rules: &mut Option<Vec<FrameChange>>,
    unique: usize,
    [common, instructions]: [&[u8]; 2],
    target: &DwarfTarget,
) -> Result<(), AssemblyError> {
    let translated = match rules {
        Some(_) => Err("`.cfi_endproc` for the function around the text"),
        None => frame::translate(common, instructions, target),
    };
    *rules = Some(translated.map_err(|what| {
        AssemblyError::unsupported(format!("brine does not support {what} in `asm!`"), Some(unique))
    })?);
    Ok(())
}

/// Relocations lead to the CIEs here, so a snippet's FDE keeps its place, and is made to cover nothing.
fn from_debug_frame(
    object: &mut Object<'static>,
    snippets: &[Option<usize>],
    target: &DwarfTarget,
) -> Result<Rules, AssemblyError> {
    let mut rules = vec![None; snippets.len()];
    let Some(section) = object.sections.iter_mut().find(|section| section.name == ".debug_frame")
    else {
        return Ok(rules);
    };
    let Contents::Bytes(bytes) = &mut section.contents else { return Ok(rules) };
    let (bytes, size) = (bytes.to_mut(), usize::from(target.address_size));
    let place = |it: &Relocation| match object.symbols[it.symbol as usize].value {
        SymbolValue::Section { section, offset } => {
            Some((section as usize, offset.wrapping_add_signed(it.addend) as usize))
        }
        _ => None,
    };
    section.relocations.sort_by_key(|relocation| relocation.offset);
    let (mut start, mut rest, mut kept) = (0, &section.relocations[..], Vec::new());
    while let Some(&length) = bytes.get(start..).and_then(<[u8]>::first_chunk) {
        let (range, end) = (start + 8 + size, start + 4 + u32::from_le_bytes(length) as usize);
        let mut own;
        (own, rest) = rest.split_at(rest.partition_point(|it| it.offset < end as u64));
        if let [common, code, ..] = own
            && let Some(((_, common), (code, _))) = place(common).zip(place(code))
            && let Some(unique) = snippets[code]
        {
            let record = [&bytes[common + 8..], &bytes[range + size..end]];
            translate(&mut rules[code], unique, record, target)?;
            bytes[range..end].fill(0);
            own = &own[..2];
        }
        kept.extend_from_slice(own);
        start = end;
    }
    section.relocations = kept;
    Ok(rules)
}

fn from_eh_frame(
    object: &mut Object<'static>,
    snippets: &[Option<usize>],
    target: &DwarfTarget,
) -> Result<Rules, AssemblyError> {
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
            && let Some(unique) = snippets[section as usize]
        {
            // Past the function's address and size, and the length of the absent augmentation.
            let is_word = bytes[common + 8..].get(8).is_some_and(|encoding| encoding & 0xf == 0);
            let field = if is_word { target.address_size.into() } else { 4 };
            let record = [&bytes[common + 8..], &bytes[at + 8 + 2 * field + 1..end]];
            translate(&mut rules[section as usize], unique, record, target)?;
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
