//! Follows the stack pointer through the instructions of one function.
//!
//! Each instruction gets the least and the most that any path to it has on the stack. Once those have
//! settled, one more pass notes the calls, the ways out and the gaps. What is not understood is a gap.
//!
//! Code that nothing is seen to reach is walked too. It is an arm of a table if the function has one,
//! and starts with what the deepest table has. Otherwise it is another entry, as in a vector table.

use super::Gap;
use crate::Relocation;
use crate::arch::instructions::{Decode, Effect, Instruction, LinkUse};
use brine_platform::relocation::Value;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An instruction that is reached with more on the stack this often is in a loop that grows it.
const MAX_VISITS: u8 = 16;

/// The code to walk. All offsets are those in its section.
pub struct Text<'t> {
    pub bytes: &'t [u8],
    pub code: Range<u64>,
    pub entry: u64,
    /// From which offsets on the bytes are data, or code again.
    pub marks: &'t [(u64, bool)],
    pub decode: Decode,
    /// Its symbol has a function's type and a size, as a compiler gives it.
    pub is_sized: bool,
    /// What the relocations at an offset name.
    pub named: &'t dyn Fn(u64) -> Named,
}

pub enum Named {
    /// There is no relocation.
    Nothing,
    Data,
    /// With the offset that it leads to, if that is in the same function.
    Code(Relocation, Option<u64>),
}

#[derive(Default)]
pub struct Walked {
    /// The most that is on the stack.
    pub bytes: u64,
    pub calls: Vec<(Held, Exit)>,
    pub jumps: Vec<(Held, Exit)>,
    pub overruns: Vec<Overrun>,
    /// Whether it has a return, or a jump that may be one.
    pub may_return: bool,
    /// Whether it takes off the stack what was there before it.
    pub pops_more: bool,
    /// The offsets that it takes the address of without a relocation.
    pub addresses: Vec<u64>,
    /// Where the addresses are made that serve only a call or a jump.
    pub spent: Vec<u64>,
    pub gaps: Vec<Gap>,
    /// The most that is on the stack at a jump through a table.
    at_table: Option<u64>,
}

/// The bytes on the stack, and what has become of the return address.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Held {
    pub most: u64,
    /// What a return would leave behind. In a sized function that is the least of any path: a compiler
    /// keeps them equal, so the others are false ones, as that past a call that never returns.
    pub left: u64,
    /// On some path the return address has been replaced, by a function that keeps no copy of it.
    pub is_redirected: bool,
}

/// Control runs out of the instructions.
pub struct Overrun {
    pub held: Held,
    /// Past the end, and not into data.
    pub is_at_end: bool,
    /// It does so only if this call returns.
    pub after: Option<Exit>,
}

#[derive(Clone, Copy)]
pub enum Exit {
    Relocated(Relocation),
    /// In the same section.
    Offset(u64),
}

/// Where a jump through a register leads, whose address the instructions just before it make.
struct Prepared {
    destination: (Exit, Option<u64>),
    /// See [`Walked::spent`].
    spent: Vec<u64>,
}

struct Walker<'t> {
    text: &'t Text<'t>,
    all: Vec<(u64, Instruction)>,
    /// Whether each instruction is the target of a jump.
    is_target: Vec<bool>,
    /// The first instruction that copies the stack pointer.
    first_copy: Option<usize>,
    /// Whether any instruction copies the return address.
    saves_link: bool,
    /// By the position of the jump.
    prepared: FxHashMap<usize, Prepared>,
}

pub fn walk(text: &Text) -> Walked {
    let walker = Walker::new(text);
    let all = &walker.all;
    let Some(entry) = walker.position(text.entry) else {
        return Walked { gaps: vec![Gap::RunsOn], may_return: true, ..Walked::default() };
    };
    let (mut states, mut growths) = (vec![None::<Held>; all.len()], vec![0u8; all.len()]);
    // The starts by which each instruction was first reached.
    let mut origins = vec![None; all.len()];
    let (mut walked, mut at_table) = (Walked::default(), None);
    loop {
        let before = at_table;
        for start in entry..all.len() {
            let is_padding = start != entry && all[start].1.effect == Effect::Padding;
            if is_padding || origins[start].is_some_and(|origin| origin != start) {
                continue;
            }
            let most = at_table.filter(|_| start != entry).unwrap_or(0);
            let mut pending = vec![(start, Held { most, ..Held::default() })];
            while let Some((at, new)) = pending.pop() {
                let held = states[at].map_or(new, |old| Held {
                    most: old.most.max(new.most),
                    left: if text.is_sized {
                        old.left.min(new.left)
                    } else {
                        old.left.max(new.left)
                    },
                    is_redirected: old.is_redirected || new.is_redirected,
                });
                let has_grown = states[at].is_some_and(|old| held.most > old.most);
                if states[at] == Some(held) {
                    continue;
                } else if growths[at] == MAX_VISITS {
                    walked.gaps.push(Gap::GrowsInLoop);
                    continue;
                }
                growths[at] += u8::from(has_grown);
                states[at] = Some(held);
                origins[at].get_or_insert(start);
                let mut unsettled = Walked::default();
                pending.extend(walker.step(at, held, &mut unsettled));
                at_table = at_table.max(unsettled.at_table);
            }
        }
        if at_table == before {
            break;
        }
    }
    for (at, held) in states.into_iter().enumerate() {
        let Some(held) = held else { continue };
        walker.step(at, held, &mut walked);
        if origins[at] == Some(entry) || at_table.is_some() {
            match all[at].1.effect {
                Effect::Resumes => walked.gaps.push(Gap::Resumes),
                _ if walker.is_return(at) => walked.gaps.push(Gap::Returns),
                _ => {}
            }
        }
    }
    // An epilogue that others share takes up the return address that they have saved.
    walked.gaps.retain(|&gap| gap != Gap::Redirects || !walked.pops_more);
    walked
}

impl<'t> Walker<'t> {
    fn new(text: &'t Text<'t>) -> Self {
        let all = decode_all(text.bytes, &text.code, text.marks, text.decode);
        let first_copy = all.iter().position(|it| it.1.effect == Effect::CopiesStack);
        let saves_link = all.iter().any(|it| it.1.link == LinkUse::Saves);
        let (is_target, prepared) = (vec![false; all.len()], FxHashMap::default());
        let mut walker = Walker { text, all, is_target, first_copy, saves_link, prepared };
        for at in 0..walker.all.len() {
            if let (offset, Instruction { effect: Effect::Direct { distance, .. }, .. }) =
                walker.all[at]
                && let Some((_, Some(to))) = walker.destination(offset, Some(distance))
                && let Some(to) = walker.position(to)
            {
                walker.is_target[to] = true;
            }
        }
        let prepared = (0..walker.all.len()).filter_map(|at| Some((at, walker.preparation(at)?)));
        walker.prepared = prepared.collect();
        walker
    }

    fn position(&self, offset: u64) -> Option<usize> {
        self.all.binary_search_by_key(&offset, |it| it.0).ok()
    }

    /// The code that is named at `offset`, or else lies `distance` from it. With it comes its offset,
    /// unless a relocation leads to another function.
    fn destination(&self, offset: u64, distance: Option<i64>) -> Option<(Exit, Option<u64>)> {
        match (self.text.named)(offset) {
            Named::Code(relocation, inner) => Some((Exit::Relocated(relocation), inner)),
            Named::Data => None,
            Named::Nothing => {
                let to = offset.wrapping_add_signed(distance?);
                Some((Exit::Offset(to), Some(to)))
            }
        }
    }

    /// The instruction before one, if there is no other way to it.
    fn previous(&self, at: usize) -> Option<(u64, Effect)> {
        let &(offset, instruction) = self.all.get(at.checked_sub(1)?)?;
        (!self.is_target[at]).then_some((offset, instruction.effect))
    }

    /// What RISC-V's `addi` or load completes the address of.
    fn completed(&self, at: usize) -> Option<(Exit, Option<u64>)> {
        match (self.previous(at)?, self.all[at].1.effect) {
            (
                (offset, Effect::UpperPart { register, distance }),
                Effect::LowerPart { register: same, addend, .. },
            ) if register == same => self.destination(offset, distance.map(|it| it + addend)),
            _ => None,
        }
    }

    fn preparation(&self, at: usize) -> Option<Prepared> {
        let Effect::Indirect { register: through, .. } = self.all[at].1.effect else { return None };
        let mut spent = Vec::new();
        let destination = match self.previous(at)? {
            (offset, Effect::UpperPart { register, .. }) if register == through => {
                let destination = self.destination(offset, None)?;
                return Some(Prepared { destination, spent: vec![offset, self.all[at].0] });
            }
            (_, Effect::LowerPart { register, loads, .. }) if register == through => {
                match self.completed(at - 1)? {
                    found @ (Exit::Relocated(it), _) if matches!(it.kind.value, Value::Got(_)) => {
                        found
                    }
                    // A literal among the function's instructions.
                    (_, literal) if loads => {
                        let found = self.destination(literal?, None)?;
                        spent.extend(literal);
                        found
                    }
                    found => found,
                }
            }
            _ => return None,
        };
        spent.extend([self.all[at - 2].0, self.all[at - 1].0]);
        Some(Prepared { destination, spent })
    }

    fn is_return(&self, at: usize) -> bool {
        matches!(
            self.all[at].1.effect,
            Effect::Returns(_) | Effect::Indirect { is_return: true, .. }
        ) && !self.prepared.contains_key(&at)
    }

    /// Notes what an instruction does, and returns those that may follow it.
    fn step(&self, at: usize, before: Held, walked: &mut Walked) -> Vec<(usize, Held)> {
        let (offset, Instruction { effect, is_conditional, link, .. }) = self.all[at];
        let prepared = self.prepared.get(&at);
        walked.spent.extend(prepared.iter().flat_map(|it| &it.spent));
        let (links, direct) = match effect {
            Effect::Direct { links, distance } => (links, self.destination(offset, Some(distance))),
            Effect::Indirect { links, .. } => (links, prepared.map(|it| it.destination)),
            _ => (false, None),
        };
        let loses_link = link == LinkUse::Replaces && !self.saves_link;
        let held = Held { is_redirected: !links && (before.is_redirected || loses_link), ..before };
        let is_copied = self.first_copy.is_some_and(|copy| copy < at);
        let (mut next, mut after) = (Vec::new(), Some(held));
        match (direct, effect) {
            (Some((exit, inner)), _) => {
                // Thumb-1 also makes its far jumps with `bl`.
                let is_recursive = |to: &u64| links && *to == self.text.code.start;
                match inner.filter(|to| self.text.code.contains(to) && !is_recursive(to)) {
                    Some(to) => {
                        let held = if links { Held { left: 0, ..held } } else { held };
                        next.extend(self.position(to).map(|to| (to, held)));
                        walked.gaps.extend(next.is_empty().then_some(Gap::RunsOn));
                    }
                    None if links => walked.calls.push((held, exit)),
                    None => walked.jumps.push((held, exit)),
                }
                after = after.filter(|_| links);
            }
            _ if self.is_return(at) => {
                let popped = if let Effect::Returns(bytes) = effect { bytes as u64 } else { 0 };
                walked.gaps.extend((held.left > popped).then_some(Gap::LeavesBytes));
                walked.gaps.extend(held.is_redirected.then_some(Gap::Redirects));
                walked.pops_more |= popped > held.most;
                (walked.may_return, after) = (true, None);
            }
            (_, Effect::Direct { .. } | Effect::Indirect { .. }) => {
                walked.gaps.push(Gap::IndirectCall);
                walked.may_return |= !links;
                after = after.filter(|_| links);
            }
            (_, Effect::Grows(bytes)) => {
                walked.pops_more |= held.most.checked_add_signed(bytes).is_none();
                let [most, left] = [held.most, held.left].map(|it| it.saturating_add_signed(bytes));
                after = Some(Held { most, left, ..held });
            }
            // A frame pointer only ever gives bytes back.
            (_, Effect::RestoresStack) if is_copied => after = Some(Held { left: 0, ..held }),
            (_, Effect::SetsStack | Effect::RestoresStack) if held.most == 0 && !is_copied => {
                walked.gaps.push(Gap::SetsStack)
            }
            (_, Effect::SetsStack | Effect::RestoresStack | Effect::MovesStack) => {
                walked.gaps.push(Gap::MovesStack)
            }
            (_, Effect::Table) => (walked.at_table, after) = (Some(held.most), None),
            (_, Effect::Ends | Effect::Resumes) => after = None,
            (_, Effect::Address { distance, align }) => {
                if let Named::Nothing = (self.text.named)(offset) {
                    let base = offset - offset % u64::from(align);
                    walked.addresses.push(base.wrapping_add_signed(distance));
                }
            }
            (_, Effect::LowerPart { loads: false, .. }) => {
                let is_spent = self.prepared.contains_key(&(at + 1));
                if let Some((Exit::Offset(to), _)) = self.completed(at).filter(|_| !is_spent) {
                    walked.addresses.push(to);
                }
            }
            _ => {}
        }
        for held in after.into_iter().chain(is_conditional.then_some(before)) {
            walked.bytes = walked.bytes.max(held.most);
            let call = direct.map(|it| it.0).filter(|_| links && !is_conditional);
            match self.following(at) {
                Ok(following) => next.push((following, held)),
                // gcc's `switch` for Thumb-1 calls a routine that returns to one of the arms.
                Err(end) if end < self.text.code.end && links && self.text.is_sized => {
                    walked.at_table = Some(held.most)
                }
                Err(end) => walked.overruns.push(Overrun {
                    held,
                    is_at_end: end >= self.text.code.end,
                    after: call,
                }),
            }
        }
        next
    }

    /// The next instruction but for padding, or else the offset at which the instructions stop.
    fn following(&self, mut at: usize) -> Result<usize, u64> {
        loop {
            let end = self.all[at].0 + u64::from(self.all[at].1.length);
            at += 1;
            match self.all.get(at).filter(|it| it.0 == end) {
                Some((_, Instruction { effect: Effect::Padding, .. })) => {}
                Some(_) => return Ok(at),
                None => return Err(end),
            }
        }
    }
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
