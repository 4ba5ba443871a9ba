//! Switches. Neighbouring cases with one target become a range. A few ranges are compared in turn,
//! narrow sets of them are tested as bits, dense ones index a table, and the rest are halved. A
//! case that a profile has seen taken most of the time is compared before all that.

use brine_middle::{Cond, NodeId, Switch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Branches;
use crate::machine::{Block, Control, Entry, Instruction, JumpTable, Reg};

/// The most ranges that are compared one after another.
const CHAIN_LIMIT: usize = 3;
/// The most targets that get a bit test each.
const BIT_TEST_LIMIT: usize = 3;
/// The most table entries that one range may cost, and the most where size matters.
const ENTRIES_PER_RANGE: u64 = 16;
const ENTRIES_PER_RANGE_FOR_SIZE: u64 = 3;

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
    value: Reg,
    bits: u32,
    least: u64,
    greatest: u64,
    /// `None` if the value is always in one of the ranges.
    default: Option<Block>,
}

/// Ends the current block with a switch on `node`.
pub fn switch<'a>(s: &mut impl Branches<'a>, node: NodeId, switch: &Switch) {
    let graph = s.graph;
    let successors = graph.successors(s.block);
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
    let value = s.zero_extended(node);
    let bits = s.significant_bits(value).max(1);
    let greatest = u64::MAX >> (64 - bits);
    ranges.retain(|range| range.low <= greatest);
    ranges.iter_mut().for_each(|range| range.high = range.high.min(greatest));
    let subject = Subject { value, bits, least: 0, greatest, default };
    if ranges.len() > CHAIN_LIMIT
        && let Some(usual) = usual_successor(switch).map(block)
        && let [only] = ranges.iter().filter(|it| it.target == usual).collect::<Vec<_>>()[..]
    {
        leave_if_within(s, subject, *only);
    }
    dispatch(s, subject, &ranges);
}

/// The successor that a profile has seen taken more than twice as often as all others together.
fn usual_successor(switch: &Switch) -> Option<u32> {
    let total: f32 = switch.shares.iter().map(|share| share.value()).sum();
    Some(switch.shares.iter().position(|share| 3.0 * share.value() > 2.0 * total)? as u32)
}

fn dispatch<'a, S: Branches<'a>>(s: &mut S, mut subject: Subject, ranges: &[Range]) {
    let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
        return match subject.default {
            Some(default) => s.push(Entry::Jump(default)),
            None => s.emit_control(Control::Unreachable),
        };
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
    let function = &s.graph.function;
    let fits_word = span < function.word.bits().into();
    // The targets of a table would each need a mark.
    let may_use_table =
        !function.hardening.no_jump_tables && !function.hardening.marks_branch_targets;
    let entries = match function.opt_level.is_for_size() {
        true => ENTRIES_PER_RANGE_FOR_SIZE,
        false => ENTRIES_PER_RANGE,
    };
    // Two branches take less time than one through a table.
    let is_two_tests =
        ranges.len() == 4 && subject.default.is_none() && !function.opt_level.is_for_size();
    if fits_word && targets.len() <= BIT_TEST_LIMIT && ranges.len() > targets.len() + 1 {
        test_bits(s, subject, ranges, &targets);
    } else if ranges.len() <= CHAIN_LIMIT {
        compare_in_turn(s, subject, ranges);
    } else if may_use_table
        && !is_two_tests
        && span < (ranges.len() as u64 * entries).min(S::MOST_TABLE_ENTRIES)
    {
        jump_through_table(s, subject, ranges);
    } else {
        halve(s, subject, ranges);
    }
}

fn compare_in_turn<'a>(s: &mut impl Branches<'a>, subject: Subject, ranges: &[Range]) {
    let mut ranges = SmallVec::<[Range; CHAIN_LIMIT]>::from_slice(ranges);
    let frequency = |range: &Range| s.code.blocks[range.target.index()].frequency;
    // Of equally likely targets the first is laid out next, so the last test can fall through to it.
    ranges.sort_by(|a, b| frequency(b).total_cmp(&frequency(a)).then(b.target.cmp(&a.target)));
    let rest = subject.default.unwrap_or_else(|| ranges.pop().expect("there is a range").target);
    ranges.into_iter().for_each(|range| leave_if_within(s, subject, range));
    s.push(Entry::Jump(rest));
}

fn leave_if_within<'a>(s: &mut impl Branches<'a>, subject: Subject, range: Range) {
    let (value, cond, constant) = if range.low == range.high {
        (subject.value, Cond::Eq, range.low)
    } else if range.high == subject.greatest {
        (subject.value, Cond::UGe, range.low)
    } else {
        let low = if range.low == subject.least { 0 } else { range.low };
        (distance_from(s, subject, low), Cond::ULe, range.high - low)
    };
    leave_if(s, range.target, |s| s.test_constant(value, subject.bits, cond, constant));
}

fn test_bits<'a>(s: &mut impl Branches<'a>, subject: Subject, ranges: &[Range], targets: &[Block]) {
    let high = ranges[ranges.len() - 1].high;
    let low = if high < s.graph.function.word.bits().into() { 0 } else { ranges[0].low };
    let position = index_within(s, subject, low, high);
    let (rest, tested) = match subject.default {
        Some(default) => (default, targets),
        None => (targets[0], &targets[1..]),
    };
    for &target in tested {
        let values = ranges.iter().filter(|r| r.target == target).flat_map(|r| r.low..=r.high);
        let mask = values.fold(0, |mask, value| mask | 1 << (value - low));
        leave_if(s, target, |s| s.test_member(mask, position));
    }
    s.push(Entry::Jump(rest));
}

fn jump_through_table<'a, S: Branches<'a>>(s: &mut S, subject: Subject, ranges: &[Range]) {
    let high = ranges[ranges.len() - 1].high;
    // A few more entries are cheaper than a subtraction.
    let low = if ranges[0].low <= 4 { 0 } else { ranges[0].low };
    let index = index_within(s, subject, low, high);
    let mut edges = FxHashMap::default();
    let mut edge_to = |target| *edges.entry(target).or_insert_with(|| s.edge(target));
    let mut targets = Vec::new();
    for range in ranges {
        if (targets.len() as u64) < range.low - low {
            let gap = edge_to(subject.default.unwrap_or(range.target));
            targets.resize((range.low - low) as usize, gap);
        }
        targets.resize((range.high - low) as usize + 1, edge_to(range.target));
    }
    let data = &mut s.code.data;
    let offset = (!S::HAS_TABLES_IN_CODE).then(|| data.read_only.reserve(4 * targets.len(), 4));
    let table = data.jump_tables.len() as u32;
    data.jump_tables.push(JumpTable { offset, targets });
    s.add_table_operands(offset.unwrap_or(0), index);
    s.emit_control(Control::JumpTable(table));
}

/// Splits at the widest gap near the middle, which tends to keep dense runs whole.
fn halve<'a>(s: &mut impl Branches<'a>, subject: Subject, ranges: &[Range]) {
    let margin = ranges.len().div_ceil(8);
    let rank = |&at: &usize| {
        ((ranges[at].low - ranges[at - 1].high).ilog2() / 2, at.min(ranges.len() - at))
    };
    let split = (margin..=ranges.len() - margin).max_by_key(rank).expect("there are ranges");
    let pivot = ranges[split].low;
    let (upper, lower) = (s.continuation(0.5), s.continuation(0.5));
    let test = s.test_constant(subject.value, subject.bits, Cond::UGe, pivot);
    s.emit_control(Control::branch(test, [upper, lower]));
    s.begin(lower);
    dispatch(s, Subject { greatest: pivot - 1, ..subject }, &ranges[..split]);
    s.begin(upper);
    dispatch(s, Subject { least: pivot, ..subject }, &ranges[split..]);
}

/// `value - low`, after leaving for the default if the value is not between `low` and `high`.
fn index_within<'a>(s: &mut impl Branches<'a>, subject: Subject, low: u64, high: u64) -> Reg {
    let index = distance_from(s, subject, low);
    if let Some(default) =
        subject.default.filter(|_| subject.least < low || subject.greatest > high)
    {
        leave_if(s, default, |s| s.test_constant(index, subject.bits, Cond::UGt, high - low));
    }
    index
}

fn distance_from<'a>(s: &mut impl Branches<'a>, subject: Subject, low: u64) -> Reg {
    if low == 0 { subject.value } else { s.subtract_constant(subject.value, subject.bits, low) }
}

/// Goes to `target` if the test that `prepare` returns holds, and otherwise on in a new block.
fn leave_if<'a, S: Branches<'a>>(
    s: &mut S,
    target: Block,
    prepare: impl FnOnce(&mut S) -> <S::Inst as Instruction>::Test,
) {
    let (taken, otherwise) = (s.edge(target), s.continuation(0.75));
    let test = prepare(s);
    s.emit_control(Control::branch(test, [taken, otherwise]));
    s.begin(otherwise);
}
