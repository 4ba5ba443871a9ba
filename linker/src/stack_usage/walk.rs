//! Follows the stack pointer through the instructions of one function.
//!
//! Each instruction gets the most that any path to it has on the stack. A move of the stack pointer
//! that is not understood counts as a gap, unless it comes from the frame pointer, which only ever
//! gives bytes back.

use super::Gap;
use crate::Relocation;
use crate::arch::instructions::{Decode, Effect, Instruction};
use std::ops::Range;

/// An instruction that is reached with more on the stack this often is in a loop that grows it.
const MAX_VISITS: u8 = 16;

#[derive(Default)]
pub struct Walked {
    /// The most that is on the stack.
    pub bytes: u64,
    /// The calls and the jumps out, each after what is on the stack there.
    pub exits: Vec<(u64, Exit)>,
    /// What is on the stack if control runs past the end.
    pub at_end: Option<u64>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy)]
pub enum Exit {
    Relocated(Relocation),
    /// In the same section.
    Offset(u64),
}

/// `marks` say from which offsets on `bytes` hold data. `leading` gives the relocation by which the
/// instruction at an offset names code, with the offset that it leads to if that is in the function.
pub fn walk(
    bytes: &[u8],
    code: Range<u64>,
    marks: &[(u64, bool)],
    decode: Decode,
    leading: impl Fn(u64) -> Option<(Relocation, Option<u64>)>,
) -> Walked {
    let all = decode_all(bytes, &code, marks, decode);
    let position = |offset: u64| all.binary_search_by_key(&offset, |it| it.0).ok();
    let (mut walked, mut has_table) = (Walked::default(), false);
    let mut visits = vec![(0u64, 0u8); all.len()];
    // What nothing is seen to reach is an arm of a table, or another entry, as in a vector table.
    for start in 0..all.len() {
        let is_unreached = visits[start].1 == 0;
        let first = (start, if has_table { walked.bytes } else { 0 });
        let mut pending = Vec::from_iter(is_unreached.then_some(first));
        while let Some((at, depth)) = pending.pop() {
            let (known, count) = visits[at];
            if count > 0 && depth <= known {
                continue;
            } else if count == MAX_VISITS {
                walked.gaps.push(Gap::GrowsInLoop);
                continue;
            }
            visits[at] = (depth, count + 1);
            let (offset, Instruction { length, effect, is_conditional }) = all[at];
            // RISC-V makes the upper part of an address just before it jumps there.
            let prepared = |register| {
                let earlier = all[at.saturating_sub(2)..at].iter();
                let upper = earlier.rev().find(|it| it.1.effect == Effect::UpperPart(register));
                leading(upper?.0)
            };
            let (links, direct) = match effect {
                Effect::Direct { links, distance } => {
                    let to = offset.wrapping_add_signed(distance);
                    (links, Some(leading(offset).map_or((Exit::Offset(to), Some(to)), relocated)))
                }
                Effect::Indirect { links, register, .. } => {
                    (links, prepared(register).map(relocated))
                }
                _ => (false, None),
            };
            let mut after = Some(depth);
            match (direct, effect) {
                (Some((exit, inner)), _) => {
                    // Thumb-1 also makes its far jumps with `bl`.
                    let is_recursive = |to: &u64| links && *to == code.start;
                    match inner.filter(|to| code.contains(to) && !is_recursive(to)) {
                        Some(to) => pending.extend(position(to).map(|to| (to, depth))),
                        None => walked.exits.push((depth, exit)),
                    }
                    after = after.filter(|_| links);
                }
                (_, Effect::Indirect { links, is_return, .. }) => {
                    walked.gaps.extend((!is_return).then_some(Gap::IndirectCall));
                    after = after.filter(|_| links);
                }
                (_, Effect::Grows(bytes)) => after = Some(depth.saturating_add_signed(bytes)),
                (_, Effect::SetsStack) => walked.gaps.push(Gap::SetsStack),
                (_, Effect::Table) => (has_table, after) = (true, None),
                (_, Effect::Ends) => after = None,
                _ => {}
            }
            let Some(after) = after.max(is_conditional.then_some(depth)) else { continue };
            walked.bytes = walked.bytes.max(after);
            match position(offset + u64::from(length)) {
                Some(next) => pending.push((next, after)),
                // Neither padding nor a last call, which never returns, leads on to the next function.
                None if offset + u64::from(length) == code.end && start == 0 && !links => {
                    walked.at_end = walked.at_end.max(Some(after))
                }
                None => {}
            }
        }
    }
    walked
}

fn relocated((relocation, inner): (Relocation, Option<u64>)) -> (Exit, Option<u64>) {
    (Exit::Relocated(relocation), inner)
}

fn decode_all(
    bytes: &[u8],
    code: &Range<u64>,
    marks: &[(u64, bool)],
    decode: Decode,
) -> Vec<(u64, Instruction)> {
    let (mut all, mut offset, mut conditional) = (Vec::new(), code.start, 0u8);
    while offset < code.end {
        let later = marks.partition_point(|mark| mark.0 <= offset);
        let end = marks.get(later).map_or(code.end, |mark| mark.0.min(code.end));
        let is_data = marks[..later].last().is_some_and(|mark| mark.1);
        let rest = bytes.get(offset as usize..end as usize).filter(|_| !is_data);
        let Some(mut instruction) = rest.and_then(decode) else {
            offset = end;
            continue;
        };
        instruction.is_conditional |= conditional > 0;
        conditional = match instruction.effect {
            Effect::IfThen(count) => count,
            _ => conditional.saturating_sub(1),
        };
        all.push((offset, instruction));
        offset += u64::from(instruction.length);
    }
    all
}
