//! The `.cfi_` directives, and the records that they become in `.eh_frame` or `.debug_frame` (DWARF 5,
//! section 6.4): one CIE, and an FDE for each `.cfi_startproc`.

use super::builder::Builder;
use crate::assembly::syntax::snippet_tail;
use brine_backend_common::assembly::{InstructionParser, Output, Reach, Value};
use brine_linker::SectionKind;
use brine_platform::relocation::RelocationKind;
use gimli::constants::*;
use gimli::leb128;

/// Saved registers are at multiples of this from the CFA.
const DATA_ALIGNMENT: i64 = -4;

#[derive(Default)]
pub struct Frames {
    is_for_debuggers: bool,
    open: Option<Frame>,
    closed: Vec<Frame>,
}

struct Frame {
    start: Value,
    /// The section and the offset up to which `rules` describe it.
    described: (usize, usize),
    size: u32,
    rules: Vec<u8>,
}

/// `name` is what follows `.cfi_`.
pub fn directive(
    name: &str,
    operands: &[&str],
    parser: &dyn InstructionParser,
    builder: &mut Builder,
) -> Option<()> {
    let unsigned = |text: &str, builder: &mut Builder| u64::try_from(builder.constant(text)?).ok();
    let register = |text: &str| {
        let numbered = || text.parse().ok().filter(|&it: &u8| it < 16 && it.to_string() == text);
        parser.dwarf_register(text).or_else(numbered).map(u64::from)
    };
    let (opcode, numbers) = match (name, operands) {
        ("sections", [".debug_frame"]) => {
            builder.frames.is_for_debuggers = true;
            return Some(());
        }
        ("startproc", []) => {
            let (start, described) = (builder.here(), builder.position());
            let frame = Frame { start, described, size: 0, rules: Vec::new() };
            return builder.frames.open.replace(frame).is_none().then_some(());
        }
        ("endproc", []) => {
            let mut frame = builder.frames.open.take()?;
            frame.size = builder
                .here()
                .symbol
                .zip(frame.start.symbol)
                .and_then(|(end, start)| builder.distance(start, end)?.try_into().ok())?;
            builder.frames.closed.push(frame);
            return Some(());
        }
        ("def_cfa", [base, offset]) => {
            (DW_CFA_def_cfa.0, vec![register(base)?, unsigned(offset, builder)?])
        }
        ("def_cfa_offset", [offset]) => (DW_CFA_def_cfa_offset.0, vec![unsigned(offset, builder)?]),
        ("undefined", [lost]) => (DW_CFA_undefined.0, vec![register(lost)?]),
        ("offset", [saved, offset]) => {
            let offset = builder.constant(offset).filter(|it| it % DATA_ALIGNMENT == 0)?;
            let factored = u64::try_from(offset / DATA_ALIGNMENT).ok()?;
            (DW_CFA_offset.0 | register(saved)? as u8, vec![factored])
        }
        _ => return None,
    };
    let now = builder.position();
    let frame = builder.frames.open.as_mut().filter(|frame| frame.described.0 == now.0)?;
    match now.1 - std::mem::replace(&mut frame.described, now).1 {
        0 => {}
        step @ ..0x40 => frame.rules.push(DW_CFA_advance_loc.0 | step as u8),
        step => frame.rules.extend([DW_CFA_advance_loc1.0, step.try_into().ok()?]),
    }
    frame.rules.push(opcode);
    numbers
        .into_iter()
        .try_for_each(|it| leb128::write::unsigned(&mut frame.rules, it).ok().map(drop))
}

impl Frames {
    pub fn write(self, builder: &mut Builder) -> Option<()> {
        if self.closed.is_empty() || self.open.is_some() {
            return self.open.is_none().then_some(());
        }
        let (name, kind) = match self.is_for_debuggers {
            true => (".debug_frame", SectionKind::Debug),
            false => (".eh_frame", SectionKind::ReadOnly),
        };
        builder.enter(name, kind)?;
        let common = builder.here();
        let return_address = if builder.is_thumb() { 14 } else { 1 };
        let factors = [1, DATA_ALIGNMENT as u8 & 0x7f, return_address];
        let entry_rule = [DW_CFA_def_cfa.0, snippet_tail(builder.platform).stack, 0];
        let relative = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
        let fields: &[&[u8]] = match self.is_for_debuggers {
            true => &[&[0xff; 4], &[4, 0, 4, 0], &factors, &entry_rule],
            false => &[&[0; 4], b"\x01zR\0", &factors, &[1, relative], &entry_rule],
        };
        record(&fields.concat(), 0, builder, |_| Some(()))?;

        for Frame { start, size, rules, .. } in self.closed {
            let augmentation = &[0][..usize::from(!self.is_for_debuggers)];
            let rest = [&size.to_le_bytes(), augmentation, &rules].concat();
            record(&rest, 8, builder, |builder| {
                if self.is_for_debuggers {
                    return builder.data(4, common).and(builder.data(4, start));
                }
                builder.data(4, Value::constant(builder.position().1 as i64))?;
                builder.refer(RelocationKind::RELATIVE_32, start, Reach::Linked)?;
                builder.data(4, Value::constant(0))
            })?;
        }
        Some(())
    }
}

/// Appends a length, the `head_size` bytes that `head` writes, `rest`, and padding.
fn record(
    rest: &[u8],
    head_size: usize,
    builder: &mut Builder,
    head: impl FnOnce(&mut Builder) -> Option<()>,
) -> Option<()> {
    builder.data(4, Value::constant((head_size + rest.len()).next_multiple_of(4) as i64))?;
    head(builder)?;
    builder.append(rest);
    builder.align(4);
    Some(())
}
