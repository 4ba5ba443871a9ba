//! `.ARM.exidx` and `.ARM.extab`, as the "Exception Handling ABI for the Arm Architecture" lays them
//! out in sections 6, 7 and 10.3.
//!
//! An entry has one short program for the whole function, which moves a virtual stack pointer (`vsp`)
//! up through the frame and pops the saved registers. Only calls unwind, and every call sees the
//! complete frame, so the program is made from the deepest state that the function's rules describe:
//!
//! ```text
//! push {r4, r7, lr}; add r7, sp, #4; sub sp, #64      vsp = r7; vsp -= 4; pop {r4, r7, lr}
//! ```
//!
//! A function without an entry cannot be unwound, and the linker says so in the index.

use std::collections::BTreeMap;

use brine_platform::relocation::arm::PREL31;

use super::except_table::write_except_table;
use super::{Section, SectionKind, SectionTarget, Shrinking, UnwindFunction, without_empty};
use crate::compiled::{DwarfRegister, FrameChange, FrameRule};

/// DWARF's numbers.
const SP: u16 = 13;
const LR: u16 = 14;
const D0: u16 = 256;

/// The first byte of an entry that needs no personality routine of its own. The short form has room
/// for three bytes of instructions.
const SHORT: u8 = 0x80;
const LONG: u8 = 0x81;
const FINISH: u8 = 0xb0;

pub(super) fn write_ehabi(functions: &[UnwindFunction]) -> Vec<Section> {
    let (mut table, mut entries) = (Section::new(SectionKind::ArmExceptTable, 4), Vec::new());
    for (index, &UnwindFunction { compiled, personality }) in functions.iter().enumerate() {
        if compiled.no_unwind_table {
            continue;
        }
        let program = Frame::deepest(&compiled.frame).program();
        let mut entry = Section::new(SectionKind::ArmIndex, 4);
        entry.reference(PREL31, SectionTarget::Definition(index), 0);
        if compiled.call_sites.is_empty() && program.len() <= 3 {
            write_words(&mut entry, &[SHORT], &program);
            entries.push(entry);
            continue;
        }
        entry.reference(PREL31, SectionTarget::Section(table.kind), table.len());
        entries.push(entry);
        let further_words = |room: usize| program.len().saturating_sub(room).div_ceil(4) as u8;
        if compiled.call_sites.is_empty() {
            write_words(&mut table, &[LONG, further_words(2)], &program);
            // The end of an empty list of descriptors.
            table.u32(0);
        } else {
            let routine = personality.expect("a function with landing pads has a personality");
            table.reference(PREL31, SectionTarget::Personality(routine), 0);
            write_words(&mut table, &[further_words(3)], &program);
            write_except_table(&mut table, compiled, Shrinking(None));
            table.contents.reserve(0, 4);
        }
    }
    without_empty([table].into_iter().chain(entries))
}

/// Each word is filled from its highest byte.
fn write_words(out: &mut Section, header: &[u8], program: &[u8]) {
    let mut bytes = [header, program].concat();
    bytes.resize(bytes.len().next_multiple_of(4), FINISH);
    bytes.as_chunks().0.iter().for_each(|&word| out.u32(u32::from_be_bytes(word)));
}

#[derive(Clone)]
struct Frame {
    /// The canonical frame address (CFA) is this register plus this offset.
    base: u16,
    offset: u32,
    /// Each saved register, by its distance from the CFA.
    saved: BTreeMap<i32, u16>,
}

impl Frame {
    fn deepest(changes: &[FrameChange]) -> Frame {
        let mut frame = Frame { base: SP, offset: 0, saved: BTreeMap::new() };
        let mut deepest = frame.clone();
        let depth = |frame: &Frame| (frame.saved.len(), frame.base != SP, frame.offset);
        for at_once in changes.chunk_by(|a, b| a.offset == b.offset) {
            at_once.iter().for_each(|change| frame.apply(change.rule));
            if depth(&frame) > depth(&deepest) {
                deepest = frame.clone();
            }
        }
        deepest
    }

    fn apply(&mut self, rule: FrameRule) {
        match rule {
            FrameRule::Cfa(base, offset) => (self.base, self.offset) = (base.0, offset),
            FrameRule::CfaRegister(base) => self.base = base.0,
            FrameRule::CfaOffset(offset) => self.offset = offset,
            FrameRule::Saved(DwarfRegister(register), at) => _ = self.saved.insert(at, register),
            FrameRule::Restored(register) => self.saved.retain(|_, saved| *saved != register.0),
            // These are about inline assembly, which never unwinds, or about AArch64.
            FrameRule::StackMoved(_)
            | FrameRule::SavedOnStack(..)
            | FrameRule::Encoded(_)
            | FrameRule::ToggleSigned => {}
        }
    }

    fn program(&self) -> Vec<u8> {
        let mut program = Vec::new();
        if self.base != SP {
            program.push(0x90 | self.base as u8);
        }
        // One instruction pops ascending registers from adjacent places, within one of four banks.
        let bank = |register: u16| if register < D0 { register.min(4) / 4 } else { register / 16 };
        let size = |register: u16| if register < D0 { 4 } else { 8 };
        let continues = |&(at, a): &(i32, u16), &(next, b): &(i32, u16)| {
            next == at + size(a) && bank(a) == bank(b) && if a < D0 { a < b } else { a + 1 == b }
        };
        let saved: Vec<_> = self.saved.iter().map(|(&at, &register)| (at, register)).collect();
        let mut vsp = -(self.offset as i32);
        for run in saved.chunk_by(continues) {
            let (start, first) = run[0];
            move_by(&mut program, start - vsp);
            pop(&mut program, run);
            vsp = start + size(first) * run.len() as i32;
        }
        move_by(&mut program, -vsp);
        program
    }
}

fn move_by(program: &mut Vec<u8>, bytes: i32) {
    if bytes > 0x200 {
        program.push(0xb2);
        gimli::leb128::write::unsigned(program, (bytes as u64 - 0x204) / 4)
            .expect("a vector accepts every write");
        return;
    }
    let (downwards, mut words) = (if bytes < 0 { 0x40 } else { 0 }, bytes.unsigned_abs() / 4);
    while words > 0 {
        let step = words.min(0x40);
        program.push(downwards | (step - 1) as u8);
        words -= step;
    }
}

fn pop(program: &mut Vec<u8>, run: &[(i32, u16)]) {
    if let Some(first) = run[0].1.checked_sub(D0) {
        let range = ((first % 16) << 4) as u8 | (run.len() - 1) as u8;
        return program.extend([if first < 16 { 0xc9 } else { 0xc8 }, range]);
    }
    let mask = run.iter().fold(0u16, |mask, &(_, register)| mask | 1 << register);
    let (from_r4, has_lr) = ((mask & !(1 << LR)) >> 4, mask >> LR & 1);
    match from_r4 {
        _ if mask < 1 << 4 => program.extend([0xb1, mask as u8]),
        1..=0xff if (from_r4 + 1).is_power_of_two() => {
            program.push(0xa0 | (has_lr << 3) as u8 | from_r4.ilog2() as u8);
        }
        _ => program.extend((0x8000 | mask >> 4).to_be_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(base: u16, offset: u32, saved: &[(i32, u16)]) -> Vec<u8> {
        Frame { base, offset, saved: saved.iter().copied().collect() }.program()
    }

    /// The expected bytes are those that LLVM's assembler makes of `.save`, `.vsave`, `.setfp` and `.pad`.
    #[test]
    fn programs_undo_prologues() {
        assert_eq!(program(SP, 0, &[]), []);
        assert_eq!(program(SP, 24, &[(-12, 4), (-8, 5), (-4, LR)]), [0x02, 0xa9]);
        assert_eq!(program(7, 8, &[(-12, 4), (-8, 7), (-4, LR)]), [0x97, 0x40, 0x84, 0x09]);
        assert_eq!(program(SP, 8, &[(-8, 3), (-4, LR)]), [0xb1, 0x08, 0x84, 0x00]);
        assert_eq!(program(SP, 0x128, &[(-8, 4), (-4, LR)]), [0x3f, 0x07, 0xa8]);
        let with_floats = [(-40, D0 + 8), (-32, D0 + 9), (-24, 4), (-20, LR)];
        assert_eq!(program(SP, 0x1028, &with_floats), [0xb2, 0xff, 0x06, 0xc9, 0x81, 0xa8, 0x03]);
    }

    #[test]
    fn an_epilogue_does_not_count() {
        let rules = [
            (2, FrameRule::CfaOffset(8)),
            (2, FrameRule::Saved(DwarfRegister(4), -8)),
            (2, FrameRule::Saved(DwarfRegister(LR), -4)),
            (4, FrameRule::CfaOffset(16)),
            (20, FrameRule::CfaOffset(8)),
            (22, FrameRule::Restored(DwarfRegister(4))),
        ];
        let frame = Frame::deepest(&rules.map(|(offset, rule)| FrameChange { offset, rule }));
        assert_eq!(frame.program(), [0x01, 0xa8]);
    }
}
