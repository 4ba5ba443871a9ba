//! Switch conversion: a Switch whose arms only choose constants becomes a computation.
//!
//! The cases are numbered from the least, and each phi of the join where the arms meet gets a
//! *column*, which finds its value from that number:
//!
//! | The values | The column |
//! |---|---|
//! | are all one node | that node |
//! | rise by a fixed step | `first + number * step` |
//! | are 0 or 1, and few | a bit test, `bits >> number & 1` |
//! | are other numbers or addresses | a load from a lookup table, of the narrowest type that holds them |
//!
//! If all arms are of this kind, no branch is left: the default is one more row, to which greater
//! numbers are clamped. Otherwise the Switch stays for the other arms, and these become one.
//!
//! ```text
//! match x { 3 => 10, 4 => 70, 6 => 20, _ => 0 }   =>   [10, 70, 0, 20, 0][min(x - 3, 4)]
//! ```
//!
//! A Switch on poison, or on a value for which it has no arm, is undefined behaviour. So wherever
//! the old graph was defined, the number is that of a row.

use crate::analysis::range::{Range, range_of};
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::diamonds::is_empty_arm;
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct LookupTables;

/// The bytes of table that each case may cost: about the code that it replaces.
const BYTES_PER_CASE: u64 = 8;
/// Where speed matters, tables may have this many bytes more.
const SPARE_BYTES: u64 = 128;

impl RWPhase for LookupTables {
    const NAME: &'static str = "lookup-tables";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let plans: FxHashMap<BlockId, Plan> =
            g.blocks().filter_map(|block| Some((block, Plan::new(g, block, context)?))).collect();
        (!plans.is_empty()).then(|| rebuild(g, context, |_| Converter { plans }).0)
    }
}

struct Plan {
    join: BlockId,
    /// For each of the Switch's arms, whether the columns stand for it.
    is_converted: Vec<bool>,
    /// The values that have rows of their own.
    domain: Range,
    /// A last row stands for all other values.
    has_default_row: bool,
    columns: Vec<Column>,
}

/// Each row's value, or `None` where it does not matter.
type Entries = Vec<Option<NodeId>>;

enum Column {
    Undefined,
    Same(NodeId),
    Linear { first: u64, step: u64 },
    Bits(u64),
    Table { entries: Entries, stored: Type, is_signed: bool },
}

impl Plan {
    fn new(g: &Graph, block: BlockId, context: &Context) -> Option<Plan> {
        let Op::Switch(switch) = g.op(g.terminator(block)) else { return None };
        let (switch, arms) = (g.switch(switch), g.successors(block));
        let (join, mut is_converted) = convertible_arms(g, arms)?;
        let is_whole = !is_converted.contains(&false);
        if let Some(default) = switch.default.filter(|_| !is_whole) {
            is_converted[default as usize] = false;
        }
        if !is_whole && is_converted.iter().filter(|&&is| is).count() < 3 {
            return None;
        }

        let cases = || switch.cases.iter().filter(|case| is_converted[case.1 as usize]);
        let value = g.input(g.terminator(block), 0);
        let mut domain = narrowest_range(g.ty(value), cases().map(|case| case.0))?;
        let default = switch.default.filter(|_| is_whole);
        // A few more rows are cheaper than clamping.
        let possible = range_of(g, value);
        let is_covered =
            possible.includes(domain) && possible.span() <= domain.span().saturating_add(8);
        if default.is_some() && is_covered {
            domain = possible;
        }
        let spare = if g.function.opt_level.is_for_size() { 0 } else { SPARE_BYTES };
        let budget = BYTES_PER_CASE * cases().count() as u64;
        if domain.span() > (budget + spare).max(u64::BITS.into()) {
            return None;
        }

        let has_default_row = default.is_some() && !is_covered;
        let mut rows = vec![default; domain.span() as usize + 1 + usize::from(has_default_row)];
        for &(case, arm) in cases() {
            rows[(case.wrapping_sub(domain.low()) & domain.ty().mask()) as usize] = Some(arm);
        }
        let passed = |arm: u32, phi: NodeId| {
            let Op::Jump(position) = g.op(g.terminator(arms[arm as usize])) else {
                unreachable!("an empty arm ends in a jump")
            };
            Some(g.input(phi, position as usize)).filter(|&n| g.op(n) != Op::Undef)
        };
        let column = |&phi: &NodeId| {
            let entries = rows.iter().map(|arm| arm.and_then(|arm| passed(arm, phi))).collect();
            Column::new(g, g.ty(phi), entries, context)
        };
        let phis = g.phis(join).iter().filter(|&&phi| g.ty(phi).is_value());
        let columns: Vec<Column> = phis.map(column).collect();
        let is_affordable = |column: &Column| match column {
            Column::Table { entries, stored, .. } => {
                !g.function.hardening.no_jump_tables
                    && entries.len() as u64 * u64::from(stored.bytes()) <= budget + spare
            }
            _ => true,
        };
        let is_affordable = columns.iter().all(is_affordable);
        is_affordable.then_some(Plan { join, is_converted, domain, has_default_row, columns })
    }

    /// The values of the join's phis when the Switch is on `value`.
    fn look_up(&self, copier: &mut Copier, value: NodeId) -> Values {
        let (b, domain) = (&mut *copier.b, self.domain);
        // A subtraction from the whole word may fold into an address.
        let wraps = domain.high() < domain.low();
        let value = if wraps { value } else { b.resize(value, b.word()) };
        let number = b.binary_const(Op::Sub, value, domain.low());
        let mut number = b.resize(number, b.word());
        if self.has_default_row {
            number = b.binary_const(Op::UMin, number, domain.span() + 1);
        }
        let old = copier.old;
        let types = old.phis(self.join).iter().map(|&phi| old.ty(phi)).filter(|ty| ty.is_value());
        self.columns.iter().zip(types).map(|(it, ty)| it.look_up(copier, ty, number)).collect()
    }
}

/// The join that most empty arms lead to, and the arms that pass it only constants, or else what
/// the most constant of them passes.
fn convertible_arms(g: &Graph, arms: &[BlockId]) -> Option<(BlockId, Vec<bool>)> {
    let empty = || arms.iter().copied().filter(|&arm| is_empty_arm(g, arm));
    let mut joins: Vec<BlockId> = empty().map(|arm| g.successors(arm)[0]).collect();
    joins.sort_unstable();
    let most = joins.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    let join = *most.get(1)?;
    let leads_there = |arm: BlockId| is_empty_arm(g, arm) && g.successors(arm) == [join];
    let constants = |&arm: &BlockId| g.passed_values(arm).filter(|&n| is_entry(g, n)).count();
    let model = empty().filter(|&arm| leads_there(arm)).max_by_key(constants)?;
    let is_like_model = |arm: BlockId| {
        let mut pairs = g.passed_values(arm).zip(g.passed_values(model));
        pairs.all(|(a, b)| a == b || is_entry(g, a) && is_entry(g, b))
    };
    Some((join, arms.iter().map(|&arm| leads_there(arm) && is_like_model(arm)).collect()))
}

/// Whether a [table](Op::Table) can hold the value.
fn is_entry(g: &Graph, n: NodeId) -> bool {
    let ty = g.ty(n);
    (ty.is_int() || ty == Type::F32 || ty == Type::F64)
        && (matches!(g.op(n), Op::Const(_) | Op::Undef)
            || matches!(g.op(g.split_address(n).0), Op::Address(_)))
}

/// The narrowest range that holds these ascending values. It starts after their widest gap, so
/// that -1, 0 and 1 are neighbours.
fn narrowest_range(ty: Type, values: impl Iterator<Item = u64> + Clone) -> Option<Range> {
    let next = values.clone().skip(1).chain(values.clone().take(1));
    let gap = |&(high, low): &(u64, u64)| low.wrapping_sub(high) & ty.mask();
    let (high, low) = values.zip(next).max_by_key(gap)?;
    Some(Range::new(ty, low, high))
}

impl Column {
    fn new(g: &Graph, ty: Type, entries: Entries, context: &Context) -> Column {
        let mut values = entries.iter().flatten();
        let Some(&first) = values.next() else { return Column::Undefined };
        if values.all(|&value| value == first) {
            return Column::Same(first);
        }
        let rows = (0u64..).zip(&entries).filter_map(|(row, entry)| Some((row, (*entry)?)));
        let numbers: Option<Vec<(u64, u64)>> =
            rows.map(|(row, n)| Some((row, g.as_const(n)?))).collect();
        let Some(numbers) = numbers.filter(|_| ty.is_int()) else {
            return Column::Table { entries, stored: ty, is_signed: false };
        };

        let [(row, value), (_, next)] = [numbers[0], numbers[1]];
        let step = next.wrapping_sub(value) & ty.mask();
        let first = value.wrapping_sub(step.wrapping_mul(row));
        let is_on_line = |&(row, value): &(u64, u64)| {
            first.wrapping_add(step.wrapping_mul(row)) & ty.mask() == value
        };
        let can_multiply = || context.target.capabilities(g.function.features).integer.multiply;
        if numbers.iter().all(is_on_line) && (step.is_power_of_two() || can_multiply()) {
            return Column::Linear { first, step };
        }
        if entries.len() as u32 <= g.function.word.bits() && numbers.iter().all(|it| it.1 <= 1) {
            return Column::Bits(numbers.iter().map(|&(row, bit)| bit << row).sum());
        }
        let fits = |&(stored, is_signed): &(Type, bool)| {
            numbers.iter().all(|&(_, value)| match is_signed {
                true => stored.signed(value) == ty.signed(value),
                false => value <= stored.mask(),
            })
        };
        let types = [Type::I8, Type::I16, Type::I32, Type::I64].into_iter();
        let mut forms = types.flat_map(|stored| [(stored, false), (stored, true)]);
        let (stored, is_signed) = forms.find(fits).expect("any number fits its own type");
        Column::Table { entries, stored, is_signed }
    }

    fn look_up(&self, copier: &mut Copier, ty: Type, number: NodeId) -> NodeId {
        let computed = match *self {
            Column::Same(value) => return copier.value(value),
            Column::Undefined => return copier.b.undef(ty),
            Column::Linear { first, step } => {
                let number = copier.b.resize(number, ty);
                let distance = copier.b.binary_const(Op::Mul, number, step);
                copier.b.binary_const(Op::Add, distance, first)
            }
            Column::Bits(bits) => {
                let b = &mut *copier.b;
                let bits = b.constant(b.word(), bits);
                let shifted = b.binary(Op::LShr, bits, number);
                let bit = b.binary_const(Op::And, shifted, 1);
                b.resize(bit, ty)
            }
            Column::Table { ref entries, stored, is_signed } => {
                let entry = |entry: &Option<NodeId>| match *entry {
                    Some(n) if stored == ty => copier.value(n),
                    n => copier
                        .b
                        .constant(stored, n.and_then(|n| copier.old.as_const(n)).unwrap_or(0)),
                };
                let entries: Vec<NodeId> = entries.iter().map(entry).collect();
                let loaded = load_entry(copier.b, &entries, number);
                match is_signed {
                    _ if stored == ty => return loaded,
                    true => copier.b.resize_signed(loaded, ty),
                    false => copier.b.resize(loaded, ty),
                }
            }
        };
        // The constants may have been addresses, whereas a computed number reaches no object.
        if ty == copier.b.word() {
            copier.b.node(Op::FromExposed, ty, &[computed])
        } else {
            computed
        }
    }
}

/// `entries[number]`, for constants of one type.
pub(super) fn load_entry(b: &mut Builder, entries: &[NodeId], number: NodeId) -> NodeId {
    let (table, ty) = (b.node(Op::Table, b.word(), entries), b.ty(entries[0]));
    let bytes = b.binary_const(Op::Mul, number, ty.bytes().into());
    let address = b.binary(Op::Offset, table, bytes);
    b.load_invariant(ty, address, Align::new(ty.bytes().into()))
}

struct Converter {
    plans: FxHashMap<BlockId, Plan>,
}

impl Rewrite for Converter {
    const KEEPS_WRITES: bool = true;

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        /// Stands for all the converted arms.
        const CONVERTED: u32 = u32::MAX;
        let old = copier.old;
        let (Some(plan), Op::Switch(switch)) =
            (self.plans.get(&block), old.op(old.terminator(block)))
        else {
            return copier.copy_terminator(block, &mut ());
        };
        let switch = old.switch(switch);
        let key = |arm: u32| if plan.is_converted[arm as usize] { CONVERTED } else { arm };
        let cases: Vec<_> = switch.cases.iter().map(|&(case, arm)| (case, key(arm))).collect();
        let value = copier.value(old.input(old.terminator(block), 0));
        let (default, weights) = (switch.default.map(key), switch.weights(|arm| Some(key(arm))));
        for (key, arm) in copier.b.weighted_multiway(value, &cases, default, &weights) {
            if key == CONVERTED {
                copier.b.resume_in(arm);
                let values = plan.look_up(copier, value);
                copier.jump(plan.join, &values);
            } else {
                copier.follow(Some(arm), block, old.successors(block)[key as usize], &[], &mut ());
            }
        }
    }
}
