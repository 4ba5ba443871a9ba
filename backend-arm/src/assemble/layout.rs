//! Gives each line its offset: places the literal pools, and relaxes the jumps.
//!
//! # Method
//!
//! Each round walks the lines once, with the jumps at their present sizes. Literals wait for a pool,
//! and each has a deadline, since a load reaches only about 1 KiB ahead. The pool goes after the last
//! line before the deadline that never goes on to the next. If there is none, it goes into the middle
//! of the code, with a jump around it. Thumb-2 can also load from an earlier pool.
//!
//! Then every jump that does not reach grows, and if any did there is another round. Jumps never
//! shrink, so this ends, and the last round's pools are exact.
//!
//! ```text
//!        ldr  r0, .LP0
//!        b    .L3
//! .LP0:  .word counter       here only if the next such place would be too far
//! ```

use brine_backend_common::emit::{CodeBuffer, Label};
use rustc_hash::FxHashMap;

use super::{Item, Line, Mode, line_of};
use crate::encode::Real;
use crate::features::Feature;
use crate::inst::Literal;
use crate::registers::{Reg, is_low};

/// How far beyond the word of `pc` a 16-bit load or a `vldr` reaches, and a 32-bit load.
const SHORT_REACH: u32 = 1020;
const LONG_REACH: u32 = 4095;
/// The most bytes before a pool's first literal: a jump, and padding.
const POOL_LEAD: u32 = 4;
/// After this many rounds, jumps that are near their limit grow too. Otherwise a chain of jumps, each
/// pushed out of reach by the last, would take a round each.
const EXACT_ROUNDS: u32 = 12;

#[derive(Default)]
pub struct Layout {
    /// Of each line, and lastly of the end.
    pub offsets: Vec<u32>,
    pub pools: Vec<Pool>,
    pub entries: Vec<Entry>,
    /// For each load of a literal, in order: the number of its entry, and whether it has 32 bits.
    pub loads: Vec<(usize, bool)>,
}

pub struct Pool {
    /// The line that it follows.
    pub after: usize,
    pub is_skipped: bool,
    pub entries: std::ops::Range<usize>,
    pub end: u32,
}

pub struct Entry {
    pub literal: Literal,
    pub offset: u32,
    /// What `pc` is where it is added to a relative literal.
    pub pc: u32,
}

/// `None` if a jump table cannot reach a target.
pub fn settle(lines: &mut [Line], buffer: &CodeBuffer, mode: Mode) -> Option<Layout> {
    let find = |label: &Label| line_of(lines, buffer, *label);
    let farthest = |(at, line): (usize, &Line)| match &line.item {
        Item::Jump(jump) => Some((at, find(&jump.target))),
        Item::Table(table) => Some((at, table.targets.iter().map(find).max()?)),
        _ => None,
    };
    let jumps: Vec<_> = lines.iter().enumerate().filter_map(farthest).collect();
    let mut sizes: Vec<u32> = lines.iter().map(|line| most_bytes(line, mode)).collect();
    for round in 0.. {
        let layout = Placer::new(mode).run(lines, &sizes);
        let (exaggeration, mut has_grown) = ((round / EXACT_ROUNDS).min(24), false);
        for &(at, target) in &jumps {
            let distance = i64::from(layout.offsets[target]) - i64::from(layout.offsets[at]);
            match &mut lines[at].item {
                Item::Jump(jump) => jump.grow(distance << exaggeration, mode),
                Item::Table(table) => match (distance - i64::from(table.origin(mode))) / 2 {
                    ..=0xff => {}
                    0x100..=0xffff => table.entry_bytes = 2,
                    _ => return None,
                },
                _ => unreachable!("it is a jump"),
            }
            let size = most_bytes(&lines[at], mode);
            has_grown |= std::mem::replace(&mut sizes[at], size) != size;
        }
        if !has_grown {
            return Some(layout);
        }
    }
    unreachable!("jumps only grow")
}

/// Its size, or for padding and for the load of a literal the most that it may be.
fn most_bytes(line: &Line, mode: Mode) -> u32 {
    match &line.item {
        Item::Nothing | Item::Unreachable => 0,
        Item::Real(real) => {
            let size = real.encode(line.cond.is_some()).size();
            let is_shared = size == 2 || matches!(real, Real::Table(_) | Real::MoveWide(..));
            assert!(is_shared || mode.has(Feature::Thumb2), "Thumb-1 lacks {real:?}");
            size
        }
        Item::Constant(..) => unreachable!("it has been expanded"),
        Item::Literal(_, literal) => {
            2 + 2 * u32::from(mode.has(Feature::Thumb2)) + 2 * u32::from(literal.is_relative())
        }
        Item::ToSymbol { .. } => 4,
        Item::Jump(jump) => jump.size(),
        Item::Table(table) => table.size(mode),
        Item::Align(bytes) => bytes - 2,
        Item::Raw(bytes) => *bytes,
    }
}

/// One round.
struct Placer {
    mode: Mode,
    layout: Layout,
    offset: u32,
    /// The entries from this one on wait for a pool. Their offsets count from its start.
    first_waiting: usize,
    waiting_bytes: u32,
    /// The last offset at which that pool may start.
    deadline: u32,
    /// The latest entry of each literal that can be shared.
    known: FxHashMap<Literal, usize>,
}

impl Placer {
    fn new(mode: Mode) -> Placer {
        let (layout, known) = Default::default();
        Placer {
            mode,
            layout,
            offset: 0,
            first_waiting: 0,
            waiting_bytes: 0,
            deadline: u32::MAX,
            known,
        }
    }

    fn run(mut self, lines: &[Line], sizes: &[u32]) -> Layout {
        self.layout.offsets.reserve(lines.len() + 1);
        for (at, line) in lines.iter().enumerate() {
            self.layout.offsets.push(self.offset);
            self.offset += match line.item {
                Item::Literal(reg, literal) => self.load(reg, literal),
                Item::Align(bytes) => self.offset.wrapping_neg() & (bytes - 1),
                _ => sizes[at],
            };
            if self.waiting_bytes == 0 || !may_end(lines, at) {
                continue;
            }
            let is_free = line.never_goes_on() || at + 1 == lines.len();
            // The bytes up to the next place for a pool that is as good as this one.
            let mut ahead = 0;
            for next in at + 1..lines.len() {
                ahead += sizes[next];
                if ahead > LONG_REACH
                    || may_end(lines, next) && (!is_free || lines[next].never_goes_on())
                {
                    break;
                }
            }
            // A literal that is added on the way must be reached too.
            let is_due = self.offset + ahead + POOL_LEAD > self.deadline
                || self.waiting_bytes + if is_free { 0 } else { ahead } + 64 > SHORT_REACH;
            if is_due || at + 1 == lines.len() {
                self.place_pool(at, !is_free);
            }
        }
        self.layout.offsets.push(self.offset);
        self.layout
    }

    /// Finds an entry for a load, and returns the bytes of its code.
    fn load(&mut self, reg: Reg, literal: Literal) -> u32 {
        let pc = (self.offset + 4) & !3;
        let reach = if reg.is_general() { LONG_REACH } else { SHORT_REACH };
        let is_in_reach = |&number: &usize| {
            number >= self.first_waiting
                || self.mode.has(Feature::Thumb2)
                    && pc - self.layout.entries[number].offset <= reach
        };
        let known = self.known.get(&literal).copied().filter(is_in_reach);
        let number = known.unwrap_or(self.layout.entries.len());
        let is_long = !is_low(reg) || number < self.first_waiting;
        let size = if is_long { 4 } else { 2 };
        if known.is_none() {
            let entry = Entry { literal, offset: self.waiting_bytes, pc: self.offset + size + 4 };
            self.layout.entries.push(entry);
            self.waiting_bytes += literal.bytes();
            self.known.extend((!literal.is_relative()).then_some((literal, number)));
        }
        if number >= self.first_waiting {
            let limit = pc + if is_long { reach & !3 } else { SHORT_REACH };
            self.deadline = self.deadline.min(limit - self.layout.entries[number].offset);
        }
        self.layout.loads.push((number, is_long));
        size + 2 * u32::from(literal.is_relative())
    }

    fn place_pool(&mut self, after: usize, is_skipped: bool) {
        let start = (self.offset + 2 * u32::from(is_skipped)).next_multiple_of(4);
        assert!(start <= self.deadline, "a literal is out of reach");
        let entries = self.first_waiting..self.layout.entries.len();
        self.layout.entries[entries.clone()].iter_mut().for_each(|entry| entry.offset += start);
        self.offset = start + self.waiting_bytes;
        (self.first_waiting, self.waiting_bytes, self.deadline) = (entries.end, 0, u32::MAX);
        self.layout.pools.push(Pool { after, is_skipped, entries, end: self.offset });
    }
}

/// Whether a pool may follow a line: not within an IT block, nor after padding.
fn may_end(lines: &[Line], at: usize) -> bool {
    lines
        .get(at + 1)
        .is_none_or(|next| next.cond.is_none() && !matches!(lines[at].item, Item::Align(_)))
}
