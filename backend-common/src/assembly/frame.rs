//! Turns the `.cfi_` directives of a snippet into rules for the function that holds it.
//!
//! The assembler writes call-frame instructions (DWARF 5, section 6.4.2) for the snippet alone. It
//! resolves `.cfi_adjust_cfa_offset` and `.cfi_rel_offset` against the offset of the CFA, which it
//! must therefore be told. It is told [`ASSUMED_CFA_OFFSET`], which is far from any that a text would
//! state, so an offset near that one is known to be relative:
//!
//! ```text
//! sub rsp, 64; .cfi_adjust_cfa_offset 64    def_cfa_offset 0x4000_0040    StackMoved(64)
//! ```

// The constants have the names that the standard gives them.
#![allow(non_upper_case_globals)]

use gimli::constants::*;

use crate::compiled::{DwarfRegister, FrameChange, FrameRule};
use crate::sections::DwarfTarget;

/// What a snippet's first directive is to give as the offset of the CFA.
pub const ASSUMED_CFA_OFFSET: i64 = 1 << 30;

/// Translates the instructions of an FDE, given the contents of its CIE from the version on.
/// Fails with the name of what a function cannot take over.
pub fn translate(
    common: &[u8],
    description: &[u8],
    target: &DwarfTarget,
) -> Result<Vec<FrameChange>, &'static str> {
    const OTHER_CIE: &str = "`.cfi_personality`, `.cfi_lsda`, `.cfi_signal_frame` and the like";
    const UNKNOWN: &str =
        "`.cfi_val_offset`, this `.cfi_escape`, or a register saved at an odd offset";
    let mut common = Reader(match common {
        [_, b'z', b'R', 0, rest @ ..] => rest,
        // Those of `.debug_frame` have no augmentation, and in version 4 two sizes.
        [1 | 3, 0, rest @ ..] | [4, 0, _, _, rest @ ..] => rest,
        _ => return Err(OTHER_CIE),
    });
    let factors = common.number(false).zip(common.number(true)).ok_or(OTHER_CIE)?;
    if common.take(1) != Some(&[target.return_address.0 as u8]) {
        return Err("`.cfi_return_column`");
    }
    changes(Reader(description), factors, target).ok_or(UNKNOWN)
}

fn changes(
    mut reader: Reader,
    (code_factor, data_factor): (i64, i64),
    target: &DwarfTarget,
) -> Option<Vec<FrameChange>> {
    const OPERAND: u8 = 0x3f;
    let relative = |offset: i64| {
        i32::try_from(offset)
            .ok()
            .filter(|offset| i64::from(*offset).abs() < ASSUMED_CFA_OFFSET / 2)
    };
    let saved = |register: i64, factored: i64| {
        let (register, offset) =
            (DwarfRegister(register as u16), factored.checked_mul(data_factor)?);
        let on_stack = relative(offset.checked_add(ASSUMED_CFA_OFFSET)?);
        let rule = on_stack.map(|offset| FrameRule::SavedOnStack(register, offset));
        rule.or(Some(FrameRule::Saved(register, offset.try_into().ok()?)))
            .filter(|_| offset % i64::from(target.address_size) == 0)
    };
    // The assumption itself comes first.
    reader.take(1).and(reader.number(false)).and(reader.number(false))?;
    let (mut changes, mut offset) = (Vec::new(), 0);
    while let [byte, ..] = *reader.0 {
        let start = reader.0;
        reader.take(1);
        let opcode = DwCfa(if byte > OPERAND { byte & !OPERAND } else { byte });
        let rule = match opcode {
            DW_CFA_nop => continue,
            DW_CFA_advance_loc | DW_CFA_advance_loc1 | DW_CFA_advance_loc2
            | DW_CFA_advance_loc4 => {
                let steps = match opcode {
                    DW_CFA_advance_loc => &[byte & OPERAND],
                    _ => reader.take(1 << (byte - DW_CFA_advance_loc1.0))?,
                };
                let steps = steps.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
                offset = steps.checked_mul(code_factor as u32)?.checked_add(offset)?;
                continue;
            }
            DW_CFA_offset => Some(saved((byte & OPERAND).into(), reader.number(false)?)?),
            DW_CFA_offset_extended | DW_CFA_offset_extended_sf => {
                let is_signed = opcode == DW_CFA_offset_extended_sf;
                Some(saved(reader.number(false)?, reader.number(is_signed)?)?)
            }
            DW_CFA_def_cfa_offset => {
                relative(reader.number(false)?.checked_sub(ASSUMED_CFA_OFFSET)?)
                    .map(FrameRule::StackMoved)
            }
            _ => {
                reader.skip_operands(opcode)?;
                None
            }
        };
        let encoded = start[..start.len() - reader.0.len()].iter().copied().map(FrameRule::Encoded);
        match rule {
            Some(rule) => changes.push(FrameChange { offset, rule }),
            None => changes.extend(encoded.map(|rule| FrameChange { offset, rule })),
        }
    }
    Some(changes)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A number in LEB128.
    fn number(&mut self, is_signed: bool) -> Option<i64> {
        let bytes = self.take(self.0.iter().position(|byte| byte & 0x80 == 0)? + 1)?;
        let sign = if is_signed && bytes.last()? & 0x40 != 0 { -1 } else { 0 };
        Some(bytes.iter().rfold(sign, |sum, byte| sum << 7 | i64::from(byte & 0x7f)))
    }

    /// Fails unless the instruction means the same under any CIE.
    fn skip_operands(&mut self, opcode: DwCfa) -> Option<()> {
        let (numbers, has_expression) = match opcode {
            DW_CFA_restore | DW_CFA_remember_state | DW_CFA_restore_state => (0, false),
            DW_CFA_AARCH64_negate_ra_state => (0, false),
            DW_CFA_restore_extended | DW_CFA_undefined | DW_CFA_same_value => (1, false),
            DW_CFA_def_cfa_register | DW_CFA_GNU_args_size => (1, false),
            DW_CFA_def_cfa | DW_CFA_register => (2, false),
            DW_CFA_def_cfa_expression => (0, true),
            DW_CFA_expression | DW_CFA_val_expression => (1, true),
            _ => return None,
        };
        for _ in 0..numbers {
            self.number(false)?;
        }
        let length = if has_expression { self.number(false)? } else { 0 };
        self.take(length as usize).map(drop)
    }
}
