//! Jumps and padding, whose sizes are known only once all code is.
//!
//! Each stands in the code as one placeholder byte. [`Assembler::finish`] starts with all jumps
//! short and lengthens those that do not reach until none is left; jumps only grow, so this ends.

use brine_backend_common::emit::{Assemble, CodeBuffer, Label};
use brine_platform::relocation::RelocationKind;

use super::Assembler;
use crate::inst::Cond;

/// A placeholder.
pub(super) struct Elastic {
    position: u32,
    kind: Kind,
    /// The final size in bytes.
    size: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    Jump(Option<Cond>, Label),
    /// Padding to a multiple of this many bytes.
    Align(u32),
    /// The same before a short loop, and further to the next line if the loop would cross one. The
    /// placeholder with this index is its last jump back.
    ShortLoop(u32, usize),
}

/// The bytes that processors fetch at once. A loop that lies in two such lines takes a cycle more for
/// each iteration, which may double its time.
const LINE: u32 = 64;

const SHORT_JUMP: u32 = 2;
/// After this many rounds, jumps that are near the limit are lengthened too. Otherwise a chain of
/// jumps, each pushed out of reach by the last, would take a round each.
const EXACT_ROUNDS: u32 = 8;

impl Assemble for Assembler {
    type Test = Cond;

    fn negated(cond: Cond) -> Cond {
        cond.negated()
    }

    fn jump(&mut self, target: Label) {
        self.list(|| format!("jmp {target}"));
        self.placeholder(Kind::Jump(None, target), SHORT_JUMP);
    }

    fn jump_if(&mut self, cond: Cond, target: Label) {
        self.list(|| format!("j{} {target}", cond.suffix()));
        self.placeholder(Kind::Jump(Some(cond), target), SHORT_JUMP);
    }

    fn reach(&self, _: Option<&Cond>) -> u32 {
        124
    }

    fn ret(&mut self) {
        self.raw("ret", &[0xC3]);
    }

    fn trap(&mut self) {
        self.raw("ud2", &[0x0F, 0x0B]);
    }

    fn align(&mut self, bytes: u32) {
        self.list(|| format!(".balign {bytes}"));
        self.placeholder(Kind::Align(bytes), 0);
    }
}

impl Assembler {
    fn placeholder(&mut self, kind: Kind, size: u32) {
        self.elastics.push(Elastic { position: self.position(), kind, size });
        self.bytes.push(0);
    }

    /// Replaces the placeholders.
    pub fn finish(mut self) -> CodeBuffer {
        self.find_short_loops();
        self.relax();
        let Assembler { buffer: mut code, elastics } = self;
        let raw = std::mem::take(&mut code.bytes);
        let mut bytes = Vec::with_capacity(code.final_offset(raw.len() as u32) as usize);
        let mut copied = 0;
        for Elastic { position, kind, size } in elastics {
            bytes.extend_from_slice(&raw[copied..position as usize]);
            copied = position as usize + 1;
            match kind {
                Kind::Align(_) | Kind::ShortLoop(..) => pad(&mut bytes, size as usize),
                Kind::Jump(cond, target) => {
                    let end = bytes.len() as i32 + size as i32;
                    encode_jump(&mut bytes, cond, size, code.offset_of(target) as i32 - end);
                }
            }
        }
        bytes.extend_from_slice(&raw[copied..]);
        code.bytes = bytes;
        code
    }

    /// Marks the padding before each innermost loop that may fit a line, and makes no call.
    fn find_short_loops(&mut self) {
        let Assembler { buffer, elastics } = self;
        let is_call = |kind| matches!(kind, RelocationKind::CALLEE_32 | RelocationKind::GOT_32);
        for index in 0..elastics.len() {
            let Kind::Align(bytes) = elastics[index].kind else { continue };
            let start = elastics[index].position + 1;
            let within = (index + 1..elastics.len()).take_while(|&at| {
                elastics[at].position < start + LINE && matches!(elastics[at].kind, Kind::Jump(..))
            });
            let jumps_back = |&at: &usize| matches!(elastics[at].kind, Kind::Jump(_, to) if buffer.position_of(to) == start);
            if let Some(last) = within.filter(jumps_back).last()
                && !buffer.relocations_in(start..elastics[last].position).any(is_call)
            {
                elastics[index].kind = Kind::ShortLoop(bytes, last);
                buffer.align = LINE;
            }
        }
    }

    /// Gives every placeholder its size, and records the shifts that follow from those.
    fn relax(&mut self) {
        let Assembler { buffer, elastics } = self;
        // For each short jump: its index, its target's position, and the placeholders before that.
        let mut short: Vec<(usize, u32, usize)> = (elastics.iter().enumerate())
            .filter_map(|(index, elastic)| {
                let Kind::Jump(_, target) = elastic.kind else { return None };
                let target = buffer.position_of(target);
                Some((index, target, elastics.partition_point(|e| e.position < target)))
            })
            .collect();
        buffer.shifts.reserve(elastics.len());
        for round in 0.. {
            buffer.shifts.clear();
            let mut shift = 0;
            for index in 0..elastics.len() {
                let size = size_at(elastics, index, shift);
                let elastic = &mut elastics[index];
                elastic.size = size;
                shift += elastic.size as i32 - 1;
                buffer.shifts.push((elastic.position, shift));
            }
            let reach = 128 >> (round / EXACT_ROUNDS).min(8);
            let count = short.len();
            short.retain(|&(index, target, earlier)| {
                let jump = &mut elastics[index];
                let end = buffer.shifted(index + 1, jump.position + 1);
                let distance = buffer.shifted(earlier, target) as i32 - end as i32;
                let reaches = (-reach..reach).contains(&distance);
                if !reaches {
                    jump.size = if matches!(jump.kind, Kind::Jump(None, _)) { 5 } else { 6 };
                }
                reaches
            });
            if short.len() == count {
                break;
            }
        }
    }
}

/// The size of a placeholder that has moved by `shift` bytes.
fn size_at(elastics: &[Elastic], index: usize, shift: i32) -> u32 {
    let Elastic { position, kind, size } = elastics[index];
    let offset = position.wrapping_add_signed(shift);
    let padding = |bytes: u32| offset.wrapping_neg() & (bytes - 1);
    match kind {
        Kind::Jump(..) => size,
        Kind::Align(bytes) => padding(bytes),
        Kind::ShortLoop(bytes, last) => {
            let jumps: u32 = elastics[index + 1..=last].iter().map(|jump| jump.size - 1).sum();
            let length = elastics[last].position - position + jumps;
            let crosses = (offset + padding(bytes)) % LINE + length > LINE;
            padding(if crosses && length <= LINE { LINE } else { bytes })
        }
    }
}

fn encode_jump(bytes: &mut Vec<u8>, cond: Option<Cond>, size: u32, distance: i32) {
    match (cond, size) {
        (None, SHORT_JUMP) => return bytes.extend([0xEB, distance as u8]),
        (Some(cond), SHORT_JUMP) => return bytes.extend([0x70 + cond as u8, distance as u8]),
        (None, _) => bytes.push(0xE9),
        (Some(cond), _) => bytes.extend([0x0F, 0x80 + cond as u8]),
    }
    bytes.extend(distance.to_le_bytes());
}

/// Appends `count` bytes of the multi-byte `nop`s that the manuals recommend.
fn pad(bytes: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0],
        &[0x0F, 0x1F, 0x44, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
        &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
        &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2E, 0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend_from_slice(nop);
        count -= nop.len();
    }
}
