//! Branch relaxation: sizes the jumps and the padding of a function once all its code is known.
//!
//! Each stands in the code as one placeholder byte. All jumps start in their shortest form, and
//! those that do not reach are lengthened until none is left. Jumps only grow, so this ends.

use super::{CodeBuffer, Label};

/// After this many rounds, jumps that are near their limit are lengthened too. Otherwise a chain of
/// jumps, each pushed out of reach by the last, would take a round each.
const EXACT_ROUNDS: u32 = 8;

/// Code whose size depends on where it ends up.
pub trait Elastic: Copy {
    /// The label that it must reach, if it is a jump.
    fn target(&self) -> Option<Label>;

    /// The fewest bytes that it needs at `offset`, with its target `distance` bytes from there. A
    /// jump must not need fewer for a greater distance, and may be given the size for one.
    fn size(&self, offset: u32, distance: i64) -> u32;
}

/// An elastic, and where it has ended up.
#[derive(Clone, Copy)]
pub struct Settled<E> {
    pub elastic: E,
    pub offset: u32,
    pub size: u32,
    /// The offset of its target, or else its own.
    pub target: u32,
}

/// The placeholders of one function, in order.
pub struct Elastics<E>(Vec<Placeholder<E>>);

struct Placeholder<E> {
    elastic: E,
    position: u32,
    size: u32,
}

impl<E> Default for Elastics<E> {
    fn default() -> Self {
        Elastics(Vec::new())
    }
}

impl<E: Elastic> Elastics<E> {
    /// Appends a placeholder to the code.
    pub fn push(&mut self, buffer: &mut CodeBuffer, elastic: E) {
        self.0.push(Placeholder { elastic, position: buffer.position(), size: elastic.size(0, 0) });
        buffer.bytes.push(0);
    }

    /// Replaces each placeholder by what `encode` appends to the buffer, which must be of the settled
    /// size. Positions turn into offsets by [`CodeBuffer::final_offset`] from then on.
    pub fn resolve(
        mut self,
        buffer: &mut CodeBuffer,
        mut encode: impl FnMut(&mut CodeBuffer, Settled<E>),
    ) {
        self.relax(buffer);
        let (raw, mut copied) = (std::mem::take(&mut buffer.bytes), 0);
        for Placeholder { elastic, position, size } in self.0 {
            buffer.bytes.extend_from_slice(&raw[copied..position as usize]);
            copied = position as usize + 1;
            let offset = buffer.position();
            let target = elastic.target().map_or(offset, |label| buffer.offset_of(label));
            encode(buffer, Settled { elastic, offset, size, target });
            debug_assert_eq!(buffer.position(), offset + size);
        }
        buffer.bytes.extend_from_slice(&raw[copied..]);
    }

    /// Gives every placeholder its size, and records the shifts that follow from those.
    fn relax(&mut self, buffer: &mut CodeBuffer) {
        let all = &mut self.0;
        // For each jump: its index, its target's position, and the placeholders before that.
        let jumps: Vec<(usize, u32, usize)> = (all.iter().enumerate())
            .filter_map(|(index, it)| {
                let target = buffer.position_of(it.elastic.target()?);
                Some((index, target, all.partition_point(|it| it.position < target)))
            })
            .collect();
        for round in 0.. {
            buffer.shifts.clear();
            let mut shift = 0;
            for it in all.iter_mut() {
                if it.elastic.target().is_none() {
                    it.size = it.elastic.size(it.position.wrapping_add_signed(shift), 0);
                }
                shift += it.size as i32 - 1;
                buffer.shifts.push((it.position, shift));
            }
            let (exaggeration, mut has_grown) = ((round / EXACT_ROUNDS).min(24), false);
            for &(index, target, earlier) in &jumps {
                let jump = &mut all[index];
                let offset = buffer.shifted(index, jump.position);
                let distance = i64::from(buffer.shifted(earlier, target)) - i64::from(offset);
                let size = jump.elastic.size(offset, distance << exaggeration);
                has_grown |= size > jump.size;
                jump.size = jump.size.max(size);
            }
            if !has_grown {
                break;
            }
        }
    }
}
