//! Labels, jumps and padding, whose sizes are known only once all code is.
//!
//! Each stands in the code as one placeholder byte. [`Assembler::finish`] starts with all jumps
//! short and lengthens those that do not reach until none is left; jumps only grow, so this ends.

use super::{Assembler, Fixup};
use crate::inst::Cond;

/// A place that jumps go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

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
}

const SHORT_JUMP: u32 = 2;
/// After this many rounds, jumps that are near the limit are lengthened too. Otherwise a chain of
/// jumps, each pushed out of reach by the last, would take a round each.
const EXACT_ROUNDS: u32 = 8;

/// A function's finished code.
pub struct Code {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// Each line of the listing, with its final offset.
    pub listing: Option<Vec<(u32, String)>>,
    labels: Vec<Option<u32>>,
    /// The position of each placeholder, and how far code after it has moved.
    shifts: Vec<(u32, i32)>,
}

impl Code {
    /// Where the code is that was at `position` in the assembler.
    pub fn final_offset(&self, position: u32) -> u32 {
        let earlier = self.shifts.partition_point(|&(placeholder, _)| placeholder < position);
        shifted(&self.shifts, earlier, position)
    }

    pub fn label_offset(&self, label: Label) -> u32 {
        self.final_offset(self.labels[label.0 as usize].expect("the label was bound"))
    }
}

/// Where `position` ends up, if `earlier` placeholders precede it.
fn shifted(shifts: &[(u32, i32)], earlier: usize, position: u32) -> u32 {
    position.wrapping_add_signed(shifts[..earlier].last().map_or(0, |&(_, shift)| shift))
}

impl Assembler {
    /// Labels are numbered from zero, in the order in which they are made.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.list(|| format!(".L{}:", label.0));
        self.labels[label.0 as usize] = Some(self.position());
    }

    pub fn jump(&mut self, target: Label) {
        self.list(|| format!("jmp .L{}", target.0));
        self.placeholder(Kind::Jump(None, target), SHORT_JUMP);
    }

    pub fn jump_if(&mut self, cond: Cond, target: Label) {
        self.list(|| format!("j{} .L{}", cond.suffix(), target.0));
        self.placeholder(Kind::Jump(Some(cond), target), SHORT_JUMP);
    }

    /// Pads to a multiple of `bytes`, a power of two that the function's alignment must cover.
    pub fn align(&mut self, bytes: u32) {
        self.list(|| format!(".balign {bytes}"));
        self.placeholder(Kind::Align(bytes), 0);
    }

    fn placeholder(&mut self, kind: Kind, size: u32) {
        self.elastics.push(Elastic { position: self.position(), kind, size });
        self.bytes.push(0);
    }

    pub fn finish(mut self) -> Code {
        let shifts = self.relax();
        let Assembler { bytes: raw, fixups, labels, elastics, listing } = self;
        let mut code =
            Code { bytes: Vec::new(), fixups: Vec::new(), listing: None, labels, shifts };
        let mut bytes = Vec::with_capacity(code.final_offset(raw.len() as u32) as usize);
        let mut copied = 0;
        for Elastic { position, kind, size } in elastics {
            bytes.extend_from_slice(&raw[copied..position as usize]);
            copied = position as usize + 1;
            match kind {
                Kind::Align(_) => pad(&mut bytes, size as usize),
                Kind::Jump(cond, target) => {
                    let end = bytes.len() as i32 + size as i32;
                    encode_jump(&mut bytes, cond, size, code.label_offset(target) as i32 - end);
                }
            }
        }
        bytes.extend_from_slice(&raw[copied..]);
        code.bytes = bytes;
        let moved = |fixup: Fixup| Fixup { offset: code.final_offset(fixup.offset), ..fixup };
        code.fixups = fixups.into_iter().map(moved).collect();
        code.listing = listing.map(|lines| {
            lines.into_iter().map(|(position, text)| (code.final_offset(position), text)).collect()
        });
        code
    }

    /// Gives every placeholder its size, and returns the shifts that follow from those.
    fn relax(&mut self) -> Vec<(u32, i32)> {
        // For each short jump: its index, its target's position, and the placeholders before that.
        let mut short: Vec<(usize, u32, usize)> = (self.elastics.iter().enumerate())
            .filter_map(|(index, elastic)| {
                let Kind::Jump(_, target) = elastic.kind else { return None };
                let target = self.labels[target.0 as usize].expect("a jump's target was bound");
                Some((index, target, self.elastics.partition_point(|e| e.position < target)))
            })
            .collect();
        let mut shifts = Vec::with_capacity(self.elastics.len());
        for round in 0.. {
            shifts.clear();
            let mut shift = 0;
            for elastic in &mut self.elastics {
                if let Kind::Align(bytes) = elastic.kind {
                    let offset = elastic.position.wrapping_add_signed(shift);
                    elastic.size = offset.wrapping_neg() & (bytes - 1);
                }
                shift += elastic.size as i32 - 1;
                shifts.push((elastic.position, shift));
            }
            let reach = 128 >> (round / EXACT_ROUNDS).min(8);
            let count = short.len();
            short.retain(|&(index, target, earlier)| {
                let jump = &mut self.elastics[index];
                let end = shifted(&shifts, index + 1, jump.position + 1);
                let distance = shifted(&shifts, earlier, target) as i32 - end as i32;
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
        shifts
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
