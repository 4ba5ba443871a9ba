//! Calls of the helpers that stand for an operator which the target lacks, such as the sum of two soft
//! floats or the quotient of two pairs of words.
//!
//! Such a call means that operator (`docs/ir.md`), so it gets what the operator would: constants are
//! folded, a division becomes a simpler one, and an equal call that dominates it lends its results.

use super::Builder;
use crate::analysis::fold::evaluate;
use crate::ir::*;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// The latest call with each target and arguments: its block, and its results.
pub(super) type HelperCalls = FxHashMap<(NodeId, Values), (BlockId, Values)>;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// With the types of the operands and of the result.
    Operator(Op, Type, Type),
    /// -1, 0 or 1 as two floats compare, and the last field if they are unordered.
    Order(Type, i32),
    /// These operators' results, in turn. The operands may be wider than any type of the graph.
    Division(&'static [Op]),
}

pub(super) fn meaning(helper: Helper) -> Option<Meaning> {
    use {Helper::*, Meaning::*};
    let (f32, f64, i32, i64) = (Type::F32, Type::F64, Type::I32, Type::I64);
    let float = || if matches!(helper, EqF | GtF | GeF | LtF | LeF) { f32 } else { f64 };
    let test = |cond, ty| Operator(Op::FCmp(cond), ty, i32);
    let within = |op, ty| Operator(op, ty, ty);
    Some(match helper {
        UDiv32 | UDiv64 | UDiv128 => Division(&[Op::UDiv]),
        SDiv32 | SDiv64 | SDiv128 => Division(&[Op::SDiv]),
        URem32 | URem64 | URem128 => Division(&[Op::URem]),
        SRem32 | SRem64 | SRem128 => Division(&[Op::SRem]),
        UDivRem32 | UDivRem64 => Division(&[Op::UDiv, Op::URem]),
        SDivRem32 | SDivRem64 => Division(&[Op::SDiv, Op::SRem]),
        Add => within(Op::FAdd, f64),
        AddF => within(Op::FAdd, f32),
        Sub => within(Op::FSub, f64),
        SubF => within(Op::FSub, f32),
        Mul => within(Op::FMul, f64),
        MulF => within(Op::FMul, f32),
        Div => within(Op::FDiv, f64),
        DivF => within(Op::FDiv, f32),
        Eq | EqF | Lt | LtF | Le | LeF => Order(float(), 1),
        Gt | GtF | Ge | GeF => Order(float(), -1),
        Unord => test(FloatCond::Unordered, f64),
        UnordF => test(FloatCond::Unordered, f32),
        IsEq => test(FloatCond::OEq, f64),
        IsEqF => test(FloatCond::OEq, f32),
        IsGt => test(FloatCond::OGt, f64),
        IsGtF => test(FloatCond::OGt, f32),
        IsGe => test(FloatCond::OGe, f64),
        IsGeF => test(FloatCond::OGe, f32),
        IsLt => test(FloatCond::OLt, f64),
        IsLtF => test(FloatCond::OLt, f32),
        IsLe => test(FloatCond::OLe, f64),
        IsLeF => test(FloatCond::OLe, f32),
        F32ToF64 => Operator(Op::FloatToFloat, f32, f64),
        F64ToF32 => Operator(Op::FloatToFloat, f64, f32),
        F32ToI32 => Operator(Op::FloatToSigned, f32, i32),
        F32ToI64 => Operator(Op::FloatToSigned, f32, i64),
        F64ToI32 => Operator(Op::FloatToSigned, f64, i32),
        F64ToI64 => Operator(Op::FloatToSigned, f64, i64),
        F32ToU32 => Operator(Op::FloatToUnsigned, f32, i32),
        F32ToU64 => Operator(Op::FloatToUnsigned, f32, i64),
        F64ToU32 => Operator(Op::FloatToUnsigned, f64, i32),
        F64ToU64 => Operator(Op::FloatToUnsigned, f64, i64),
        I32ToF32 => Operator(Op::SignedToFloat, i32, f32),
        I64ToF32 => Operator(Op::SignedToFloat, i64, f32),
        I32ToF64 => Operator(Op::SignedToFloat, i32, f64),
        I64ToF64 => Operator(Op::SignedToFloat, i64, f64),
        U32ToF32 => Operator(Op::UnsignedToFloat, i32, f32),
        U64ToF32 => Operator(Op::UnsignedToFloat, i64, f32),
        U32ToF64 => Operator(Op::UnsignedToFloat, i32, f64),
        U64ToF64 => Operator(Op::UnsignedToFloat, i64, f64),
        _ => return None,
    })
}

impl Builder<'_> {
    /// The results of a call of a helper with this meaning, which is made only if need be.
    pub(super) fn call_for(
        &mut self,
        meaning: Meaning,
        call: Call,
        target: NodeId,
        arguments: &[NodeId],
    ) -> Values {
        let results = &call.signature.results[..];
        let folded = self.fold_helper(meaning, arguments, results);
        if let Some(values) = folded.or_else(|| self.simplify_division(meaning, arguments)) {
            return values;
        }
        let (key, here) = ((target, Values::from(arguments)), self.current_block());
        match self.helper_calls.get(&key) {
            Some((block, values)) if !self.in_source_order && self.dominates(*block, here) => {
                values.clone()
            }
            _ => {
                let values = self.pin_call(call, target, arguments);
                self.helper_calls.insert(key, (here, values.clone()));
                values
            }
        }
    }

    fn fold_helper(
        &mut self,
        meaning: Meaning,
        arguments: &[NodeId],
        results: &[Param],
    ) -> Option<Values> {
        let is_unary = match meaning {
            Meaning::Operator(Op::FCmp(_), ..) | Meaning::Order(..) | Meaning::Division(_) => false,
            Meaning::Operator(_, from, to) => from != to,
        };
        let (first, second) = arguments.split_at(arguments.len() / if is_unary { 1 } else { 2 });
        let (a, b) = (self.as_number(first)?, self.as_number(second)?);
        let operands = [a as u64, b as u64];
        let numbers = match meaning {
            Meaning::Operator(op, from, to) => vec![evaluate(op, to, from, &operands)?.into()],
            Meaning::Order(ty, unordered) => {
                let holds = |cond| evaluate(Op::FCmp(cond), Type::I1, ty, &operands) == Some(1);
                let orders = [(FloatCond::OLt, -1), (FloatCond::OEq, 0), (FloatCond::OGt, 1)];
                vec![orders.iter().find(|it| holds(it.0)).map_or(unordered, |it| it.1) as u128]
            }
            Meaning::Division(ops) => {
                let unused = 128 - first.len() as u32 * self.ty(first[0]).bits();
                let [x, y] = [a, b].map(|number| (number << unused) as i128 >> unused);
                let divide = |op: &Op| match op {
                    Op::UDiv => a.checked_div(b),
                    Op::URem => a.checked_rem(b),
                    Op::SDiv => x.checked_div(y).map(i128::cast_unsigned),
                    _ => x.checked_rem(y).map(i128::cast_unsigned),
                };
                ops.iter().map(divide).collect::<Option<_>>()?
            }
        };
        let mut values = Values::new();
        for (parts, number) in results.chunks(results.len() / numbers.len()).zip(numbers) {
            for (&Param { ty, .. }, position) in parts.iter().zip(0..) {
                values.push(self.constant(ty, (number >> (position * ty.bits())) as u64));
            }
        }
        Some(values)
    }

    /// The bits of a number whose parts, the lowest first, are all constant.
    fn as_number(&self, parts: &[NodeId]) -> Option<u128> {
        parts.iter().rev().try_fold(0, |higher: u128, &part| {
            Some(higher << self.ty(part).bits() | u128::from(self.as_const(part)?))
        })
    }

    /// An unsigned division of pairs by a power of two is a shift, and its remainder a mask. Any
    /// division of pairs whose high words are zero is an unsigned one of words.
    fn simplify_division(&mut self, meaning: Meaning, arguments: &[NodeId]) -> Option<Values> {
        let (Meaning::Division(ops), &[low, high, by_low, by_high]) = (meaning, arguments) else {
            return None;
        };
        let (word, is_unsigned) = (self.word(), matches!(ops[0], Op::UDiv | Op::URem));
        let (bits, zero) = (u64::from(word.bits()), self.constant(word, 0));
        let divisor = self.as_number(&[by_low, by_high]);
        let power = divisor.filter(|divisor| is_unsigned && divisor.is_power_of_two());
        if power.is_none() && [high, by_high] != [zero; 2] {
            return None;
        }
        let mut values = Values::new();
        for op in ops {
            let is_quotient = matches!(op, Op::UDiv | Op::SDiv);
            let pair: Values = match (power, power.map_or(0, |it| u64::from(it.ilog2()))) {
                (None, _) => {
                    let op = if is_quotient { Op::UDiv } else { Op::URem };
                    smallvec![self.binary(op, low, by_low), zero]
                }
                (Some(power), _) if !is_quotient => smallvec![
                    self.binary_const(Op::And, low, (power - 1) as u64),
                    self.binary_const(Op::And, high, ((power - 1) >> bits) as u64),
                ],
                (_, 0) => smallvec![low, high],
                (_, places) if places < bits => {
                    let by = self.constant(word, places);
                    let low = self.node(Op::FunnelRight, word, &[high, low, by]);
                    smallvec![low, self.binary(Op::LShr, high, by)]
                }
                (_, places) => smallvec![self.binary_const(Op::LShr, high, places - bits), zero],
            };
            values.extend(pair);
        }
        Some(values)
    }
}
