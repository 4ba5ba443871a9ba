//! Switches. Neighbouring cases with one target become a range. A few ranges are compared in turn,
//! narrow sets of them are tested as bits, dense ones index a table, and the rest are halved.

use brine_backend_common::mir::Block;
use brine_middle::{NodeId, Switch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Selector;
use crate::Symbol;
use crate::inst::{Address, AluOp, Base, Cond, Inst, Size};
use crate::machine::JumpTable;
use crate::registers::Reg;

/// The most ranges that are compared one after another.
const CHAIN_LIMIT: usize = 3;
/// The most targets that get a bit test each.
const BIT_TEST_LIMIT: usize = 3;
/// The most table entries that one range may cost.
const ENTRIES_PER_RANGE: u64 = 16;

/// The values from `low` to `high`, inclusive.
#[derive(Clone, Copy)]
struct Range {
    low: u64,
    high: u64,
    target: Block,
}

/// What is being switched on, and what is known of it.
#[derive(Clone, Copy)]
struct Subject {
    /// Zero-extended.
    value: Reg,
    size: Size,
    least: u64,
    greatest: u64,
    /// `None` if the value is always in one of the ranges.
    default: Option<Block>,
}

impl Selector<'_> {
    pub(super) fn switch(&mut self, node: NodeId, switch: &Switch) {
        let successors = self.graph.successors(self.block);
        let block = |successor: u32| Block(successors[successor as usize].0);
        let default = switch.default.map(block);
        let mut ranges = Vec::<Range>::new();
        for &(value, successor) in &switch.cases {
            let target = block(successor);
            match ranges.last_mut() {
                _ if Some(target) == default => {}
                Some(last)
                    if last.target == target && (default.is_none() || last.high + 1 == value) =>
                {
                    last.high = value;
                }
                _ => ranges.push(Range { low: value, high: value, target }),
            }
        }
        let value = self.zero_extended(node);
        let bits = self.significant_bits(value).max(1);
        let greatest = u64::MAX >> (64 - bits);
        ranges.retain(|range| range.low <= greatest);
        ranges.iter_mut().for_each(|range| range.high = range.high.min(greatest));
        let size = if bits <= 32 { Size::B32 } else { Size::B64 };
        self.dispatch(Subject { value, size, least: 0, greatest, default }, &ranges);
    }

    /// Ends the current block with code that reaches the right target.
    fn dispatch(&mut self, mut subject: Subject, ranges: &[Range]) {
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
            return self.emit(subject.default.map_or(Inst::Unreachable, Inst::Jump));
        };
        if subject.default.is_none() {
            (subject.least, subject.greatest) = (first.low, last.high);
        }
        let span = last.high - first.low;
        let mut targets = SmallVec::<[Block; BIT_TEST_LIMIT + 1]>::new();
        for range in ranges.iter().take(64) {
            if !targets.contains(&range.target) && targets.len() <= BIT_TEST_LIMIT {
                targets.push(range.target);
            }
        }
        if span < 64 && targets.len() <= BIT_TEST_LIMIT && ranges.len() > targets.len() + 1 {
            self.test_bits(subject, ranges, &targets);
        } else if ranges.len() <= CHAIN_LIMIT {
            self.compare_in_turn(subject, ranges);
        } else if span < ranges.len() as u64 * ENTRIES_PER_RANGE {
            self.jump_through_table(subject, ranges);
        } else {
            self.halve(subject, ranges);
        }
    }

    fn compare_in_turn(&mut self, subject: Subject, ranges: &[Range]) {
        let mut ranges = SmallVec::<[Range; CHAIN_LIMIT]>::from_slice(ranges);
        let frequency = |range: &Range| self.code.blocks[range.target.index()].frequency;
        ranges.sort_by(|a, b| frequency(b).total_cmp(&frequency(a)));
        let rest =
            subject.default.unwrap_or_else(|| ranges.pop().expect("there is a range").target);
        for range in ranges {
            let Subject { value, size, .. } = subject;
            let cond = if range.low == range.high {
                self.compare_constant(size, value, range.low);
                Cond::Equal
            } else if range.high == subject.greatest {
                self.compare_constant(size, value, range.low);
                Cond::AboveOrEqual
            } else {
                let low = if range.low == subject.least { 0 } else { range.low };
                let distance = self.distance_from(subject, low);
                self.compare_constant(size, distance, range.high - low);
                Cond::BelowOrEqual
            };
            self.leave_if(cond, range.target);
        }
        self.emit(Inst::Jump(rest));
    }

    fn test_bits(&mut self, subject: Subject, ranges: &[Range], targets: &[Block]) {
        let high = ranges[ranges.len() - 1].high;
        let low = if high < 64 { 0 } else { ranges[0].low };
        let bit = self.index_within(subject, low, high).into();
        let (rest, tested) = match subject.default {
            Some(default) => (default, targets),
            None => (targets[0], &targets[1..]),
        };
        let size = if high - low < 32 { Size::B32 } else { Size::B64 };
        for &target in tested {
            let values = ranges.iter().filter(|r| r.target == target).flat_map(|r| r.low..=r.high);
            let src = self.constant(values.fold(0, |mask, value| mask | 1 << (value - low)));
            self.emit(Inst::TestBit { size, src, bit });
            self.leave_if(Cond::Below, target);
        }
        self.emit(Inst::Jump(rest));
    }

    fn jump_through_table(&mut self, subject: Subject, ranges: &[Range]) {
        let high = ranges[ranges.len() - 1].high;
        // A few more entries are cheaper than a subtraction.
        let low = if ranges[0].low <= 4 { 0 } else { ranges[0].low };
        let index = self.index_within(subject, low, high);
        let mut edges = FxHashMap::default();
        let mut edge_to = |target| *edges.entry(target).or_insert_with(|| self.edge(target));
        let mut targets = Vec::new();
        for range in ranges {
            if (targets.len() as u64) < range.low - low {
                let gap = edge_to(subject.default.unwrap_or(range.target));
                targets.resize((range.low - low) as usize, gap);
            }
            targets.resize((range.high - low) as usize + 1, edge_to(range.target));
        }
        let offset = self.reserve_read_only(4 * targets.len(), 4);
        let table = self.code.data.jump_tables.len() as u32;
        self.code.data.jump_tables.push(JumpTable { offset, targets });
        let base =
            self.lea(Size::B64, Address::new(Base::Symbol(Symbol::ReadOnly)).plus(offset as i32));
        let target = self.general();
        self.emit(Inst::JumpTable { table, index, base, target });
    }

    /// Splits at the widest gap near the middle, which tends to keep dense runs whole.
    fn halve(&mut self, subject: Subject, ranges: &[Range]) {
        let margin = ranges.len().div_ceil(8);
        let rank = |&at: &usize| {
            ((ranges[at].low - ranges[at - 1].high).ilog2() / 2, at.min(ranges.len() - at))
        };
        let split = (margin..=ranges.len() - margin).max_by_key(rank).expect("there are ranges");
        let pivot = ranges[split].low;
        let (taken, otherwise) = (self.continuation(0.5), self.continuation(0.5));
        self.compare_constant(subject.size, subject.value, pivot);
        self.emit(Inst::Branch { cond: Cond::AboveOrEqual, or: None, taken, otherwise });
        self.begin(otherwise);
        self.dispatch(Subject { greatest: pivot - 1, ..subject }, &ranges[..split]);
        self.begin(taken);
        self.dispatch(Subject { least: pivot, ..subject }, &ranges[split..]);
    }

    /// `value - low`, after leaving for the default if the value is not between `low` and `high`.
    fn index_within(&mut self, subject: Subject, low: u64, high: u64) -> Reg {
        let index = self.distance_from(subject, low);
        if let Some(default) =
            subject.default.filter(|_| subject.least < low || subject.greatest > high)
        {
            self.compare_constant(subject.size, index, high - low);
            self.leave_if(Cond::Above, default);
        }
        index
    }

    fn distance_from(&mut self, subject: Subject, low: u64) -> Reg {
        match low {
            0 => subject.value,
            _ => self.alu_constant(AluOp::Add, subject.size, subject.value, low.wrapping_neg()),
        }
    }

    fn compare_constant(&mut self, size: Size, reg: Reg, value: u64) {
        let rhs = self.constant_operand(size, value).into();
        self.emit(Inst::Compare { size, lhs: reg.into(), rhs });
    }

    /// Goes to `target` if `cond` holds, and otherwise on in a new block.
    fn leave_if(&mut self, cond: Cond, target: Block) {
        let (taken, otherwise) = (self.edge(target), self.continuation(0.75));
        self.emit(Inst::Branch { cond, or: None, taken, otherwise });
        self.begin(otherwise);
    }

    fn continuation(&mut self, share: f32) -> Block {
        let here = &self.code.blocks[self.machine_block.index()];
        self.new_block(here.frequency * share, here.cold)
    }
}
