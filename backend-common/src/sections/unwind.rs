//! Call-frame information: `.eh_frame`, as the Linux Standard Base's chapter "Exception Frames" lays
//! it out, and `.debug_frame` (DWARF 5, section 6.4.1), which only debuggers read and no image loads.
//!
//! Each function that needs one gets a frame description entry (FDE). Those that agree in their
//! personality routine, and in the key that signs their return address, share a common information
//! entry (CIE).

use brine_platform::UnwindFormat;
use brine_platform::relocation::riscv::Immediate;
use brine_platform::relocation::{Field, RelocationKind};
use gimli::constants::*;
use std::ops::Range;

use super::ehabi::write_ehabi;
use super::except_table::write_except_table;
use super::{DwarfTarget, Section, SectionKind, SectionTarget, Shrinking, without_empty};
use crate::compiled::{CompiledFunction, DwarfRegister, FrameRule};

/// A function to describe to the unwinder.
#[derive(Clone, Copy)]
pub struct UnwindFunction<'a> {
    pub compiled: &'a CompiledFunction,
    /// The caller's own number for `compiled.personality`, equal for equal routines.
    pub personality: Option<u32>,
}

/// What a CIE says.
#[derive(Clone, Copy, PartialEq)]
struct Common {
    personality: Option<u32>,
    signs_with_b_key: bool,
}

const CIE_VERSION: u8 = 1;
const RELATIVE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;

/// Writes the unwinder's tables. A function with debug information that is not in `.eh_frame` is in
/// `.debug_frame`.
pub fn write_unwind(
    target: &DwarfTarget,
    format: UnwindFormat,
    functions: &[UnwindFunction],
) -> Vec<Section> {
    let is_in_eh_frame = |function: &CompiledFunction| match format {
        UnwindFormat::EhFrame => !function.no_unwind_table,
        // The linker makes the compact form from this, and debuggers read that.
        UnwindFormat::Compact => !function.no_unwind_table || function.source.is_some(),
        UnwindFormat::Ehabi => false,
    };
    let all = functions.iter().copied().enumerate();
    let (loaded, others) = all.partition::<Vec<_>, _>(|(_, it)| is_in_eh_frame(it.compiled));
    let mut sections = match format {
        UnwindFormat::EhFrame | UnwindFormat::Compact => write_eh_frame(target, &loaded),
        UnwindFormat::Ehabi => write_ehabi(functions),
    };
    sections.extend(write_debug_frame(target, &others));
    sections
}

/// Writes `.eh_frame`, without a terminator, and the sections that it refers to.
fn write_eh_frame(target: &DwarfTarget, functions: &[(usize, UnwindFunction)]) -> Vec<Section> {
    let mut frames = Section::new(SectionKind::EhFrame, target.address_size.into());
    let mut tables = Section::new(SectionKind::ExceptTable, 1);
    let mut slots = Section::new(SectionKind::PersonalitySlots, target.address_size.into());
    let mut cies: Vec<(Common, u32)> = Vec::new();

    for &(index, function) in functions {
        let compiled = function.compiled;
        let personality = (!compiled.call_sites.is_empty())
            .then(|| function.personality.expect("a function with landing pads has a personality"));
        let common = Common { personality, signs_with_b_key: compiled.signs_with_b_key };
        let known = cies.iter().find(|(known, _)| *known == common);
        let cie = known.map(|&(_, offset)| offset).unwrap_or_else(|| {
            let offset = frames.len();
            write_cie(&mut frames, &mut slots, target, common);
            cies.push((common, offset));
            offset
        });

        let shrinking = Shrinking::of(compiled, index);
        write_entry(&mut frames, |out| {
            out.u32(out.len() - cie);
            out.reference(RelocationKind::RELATIVE_32, SectionTarget::Definition(index), 0);
            let length = compiled.code.bytes.len() as u32;
            out.measure(shrinking, Field::Bits32, 0..length);
            out.u32(length);
            if personality.is_some() {
                out.uleb(4u8);
                out.reference(
                    RelocationKind::RELATIVE_32,
                    SectionTarget::Section(tables.kind),
                    tables.len(),
                );
                write_except_table(&mut tables, compiled, shrinking);
            } else {
                out.uleb(0u8);
            }
            write_changes(out, target, compiled, shrinking);
        });
    }
    without_empty([frames, tables, slots])
}

fn write_debug_frame(
    target: &DwarfTarget,
    functions: &[(usize, UnwindFunction)],
) -> Option<Section> {
    const CIE_ID: u32 = u32::MAX;
    let mut described = functions.iter().filter(|(_, it)| it.compiled.source.is_some()).peekable();
    described.peek()?;
    let mut frames = Section::new(SectionKind::DebugFrame, target.address_size.into());
    write_entry(&mut frames, |out| {
        out.u32(CIE_ID);
        out.bytes(&[CIE_VERSION, 0]);
        write_factors(out, target);
        target.entry_rules.iter().for_each(|&rule| write_rule(out, target, rule));
    });
    for &(index, UnwindFunction { compiled, .. }) in described {
        write_entry(&mut frames, |out| {
            out.reference(RelocationKind::ABSOLUTE_32, SectionTarget::Section(out.kind), 0);
            out.reference(target.address_relocation(), SectionTarget::Definition(index), 0);
            let (length, shrinking) =
                (compiled.code.bytes.len() as u32, Shrinking::of(compiled, index));
            out.measure(shrinking, Field::Bits32, 0..length);
            out.bytes(&u64::from(length).to_le_bytes()[..target.address_size.into()]);
            write_changes(out, target, compiled, shrinking);
        });
    }
    Some(frames)
}

fn write_changes(
    out: &mut Section,
    target: &DwarfTarget,
    function: &CompiledFunction,
    shrinking: Shrinking,
) {
    let (mut offset, mut cfa) = (0, Cfa::on_entry(target));
    for change in &function.frame {
        write_advance(out, target, shrinking, offset..change.offset);
        if let Some(rule) = cfa.resolve(change.rule) {
            write_rule(out, target, rule);
        }
        offset = change.offset;
    }
}

/// The fields of a CIE that follow its augmentation.
fn write_factors(out: &mut Section, target: &DwarfTarget) {
    out.uleb(target.code_alignment);
    out.sleb(target.data_alignment);
    out.bytes(&[target.return_address.0 as u8]);
}

/// How a function's own rules find the CFA, which those of its inline assembly are relative to.
struct Cfa {
    stack: DwarfRegister,
    register: DwarfRegister,
    offset: u32,
}

impl Cfa {
    fn on_entry(target: &DwarfTarget) -> Cfa {
        let [FrameRule::Cfa(stack, offset), ..] = *target.entry_rules else {
            unreachable!("a target's first rule defines the CFA")
        };
        Cfa { stack, register: stack, offset }
    }

    /// Follows the next rule, and returns it in DWARF's terms if it has any effect.
    fn resolve(&mut self, rule: FrameRule) -> Option<FrameRule> {
        let depth = (self.register == self.stack).then_some(self.offset);
        match rule {
            FrameRule::Cfa(register, offset) => (self.register, self.offset) = (register, offset),
            FrameRule::CfaRegister(register) => self.register = register,
            FrameRule::CfaOffset(offset) => self.offset = offset,
            FrameRule::StackMoved(bytes) => {
                return Some(FrameRule::CfaOffset(depth?.saturating_add_signed(bytes)));
            }
            FrameRule::SavedOnStack(register, offset) => {
                return Some(FrameRule::Saved(register, offset - depth? as i32));
            }
            _ => {}
        }
        Some(rule)
    }
}

fn write_entry(out: &mut Section, body: impl FnOnce(&mut Section)) {
    out.with_length(|out| {
        body(out);
        let padded = out.len().next_multiple_of(out.contents.align);
        out.contents.bytes.resize(padded as usize, DW_CFA_nop.0);
    });
}

fn write_cie(
    out: &mut Section,
    slots: &mut Section,
    target: &DwarfTarget,
    Common { personality, signs_with_b_key }: Common,
) {
    write_entry(out, |out| {
        const CIE_ID: u32 = 0;
        out.u32(CIE_ID);
        out.bytes(&[CIE_VERSION]);
        out.bytes(if personality.is_some() { b"zPLR" } else { b"zR" });
        out.bytes(if signs_with_b_key { b"B\0" } else { b"\0" });
        write_factors(out, target);
        if let Some(routine) = personality {
            // The routine may be in another shared object, so its address is read from a slot.
            out.uleb(7u8);
            out.bytes(&[DW_EH_PE_indirect.0 | RELATIVE]);
            out.reference(
                RelocationKind::RELATIVE_32,
                SectionTarget::Section(slots.kind),
                slots.len(),
            );
            slots.reference(target.address_relocation(), SectionTarget::Personality(routine), 0);
            out.bytes(&[RELATIVE, RELATIVE]);
        } else {
            out.uleb(1u8);
            out.bytes(&[RELATIVE]);
        }
        for &rule in target.entry_rules {
            write_rule(out, target, rule);
        }
    });
}

fn write_advance(out: &mut Section, target: &DwarfTarget, shrinking: Shrinking, code: Range<u32>) {
    debug_assert!(shrinking.0.is_none() || target.code_alignment == 1, "the linker counts bytes");
    let delta = (code.end - code.start) / u32::from(target.code_alignment);
    let (opcode, field) = match delta {
        0 => return,
        1..0x40 => {
            out.measure(shrinking, Field::Rv(Immediate::Low6), code);
            return out.bytes(&[DW_CFA_advance_loc.0 | delta as u8]);
        }
        0x40..0x100 => (DW_CFA_advance_loc1, Field::Bits8),
        0x100..0x1_0000 => (DW_CFA_advance_loc2, Field::Bits16),
        _ => (DW_CFA_advance_loc4, Field::Bits32),
    };
    out.bytes(&[opcode.0]);
    out.measure(shrinking, field, code);
    out.bytes(&delta.to_le_bytes()[..field.size() as usize]);
}

fn write_rule(out: &mut Section, target: &DwarfTarget, rule: FrameRule) {
    let mut write = |opcode: DwCfa, operands: &[u32]| {
        out.bytes(&[opcode.0]);
        operands.iter().for_each(|&operand| out.uleb(operand));
    };
    match rule {
        FrameRule::Cfa(register, offset) => write(DW_CFA_def_cfa, &[register.0.into(), offset]),
        FrameRule::CfaRegister(register) => write(DW_CFA_def_cfa_register, &[register.0.into()]),
        FrameRule::CfaOffset(offset) => write(DW_CFA_def_cfa_offset, &[offset]),
        FrameRule::Saved(register, offset) => {
            let factored = offset / i32::from(target.data_alignment);
            debug_assert_eq!(factored * i32::from(target.data_alignment), offset);
            if register.0 < 0x40 && factored >= 0 {
                write(DwCfa(DW_CFA_offset.0 | register.0 as u8), &[factored as u32]);
            } else {
                write(DW_CFA_offset_extended_sf, &[register.0.into()]);
                out.sleb(factored);
            }
        }
        FrameRule::ToggleSigned => write(DW_CFA_AARCH64_negate_ra_state, &[]),
        FrameRule::Restored(register) if register.0 < 0x40 => {
            write(DwCfa(DW_CFA_restore.0 | register.0 as u8), &[]);
        }
        FrameRule::Restored(register) => write(DW_CFA_restore_extended, &[register.0.into()]),
        FrameRule::Encoded(byte) => write(DwCfa(byte), &[]),
        FrameRule::StackMoved(_) | FrameRule::SavedOnStack(..) => unreachable!("it was resolved"),
    }
}
