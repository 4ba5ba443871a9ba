//! Arithmetic on integers that are a whole number of words, the lowest first. Nothing branches.

use crate::Builder;
use crate::ir::{Checked, Cond, NodeId, Op, Type, Values};
use smallvec::smallvec;

/// Adds or subtracts, passing the carry from word to word.
pub fn add_or_subtract(builder: &mut Builder, op: Op, a: &[NodeId], b: &[NodeId]) -> Values {
    let carry_of = if op == Op::Add { Op::Overflows(Checked::UAdd) } else { Op::Cmp(Cond::ULt) };
    let word = builder.word();
    let mut result = Values::new();
    let mut carry_in = None;
    for (&x, &y) in a.iter().zip(b) {
        let partial = builder.binary(op, x, y);
        let extra = carry_in.map(|carry| builder.resize(carry, word));
        result.push(extra.map_or(partial, |extra| builder.binary(op, partial, extra)));
        if result.len() < a.len() {
            let first = builder.node(carry_of, Type::I1, &[x, y]);
            carry_in = Some(extra.map_or(first, |extra| {
                let second = builder.node(carry_of, Type::I1, &[partial, extra]);
                builder.binary(Op::Or, first, second)
            }));
        }
    }
    result
}

/// The low words of a product, by long multiplication.
pub fn multiply(builder: &mut Builder, a: &[NodeId], b: &[NodeId]) -> Values {
    let is_unsigned =
        [a, b].iter().all(|words| builder.as_const(words[words.len() - 1]) == Some(0));
    if let (Some(x), Some(y), false) =
        (as_signed_word(builder, a), as_signed_word(builder, b), is_unsigned)
    {
        return smallvec![builder.binary(Op::Mul, x, y), builder.binary(Op::SMulHigh, x, y)];
    }
    let word = builder.word();
    let zero = builder.constant(word, 0);
    let mut result: Values = smallvec![zero; a.len()];
    for (row, &x) in a.iter().enumerate().filter(|&(_, &x)| x != zero) {
        let mut carry = zero;
        for (column, &y) in (row..a.len()).zip(b) {
            let needs_carry = column + 1 < a.len();
            let (mut low, mut high) = (zero, zero);
            if y != zero {
                low = builder.binary(Op::Mul, x, y);
                high = if needs_carry { builder.binary(Op::UMulHigh, x, y) } else { zero };
            }
            // A product plus two words always fits in two words.
            for addend in [result[column], carry].into_iter().filter(|&addend| addend != zero) {
                if needs_carry && low != zero {
                    let overflows =
                        builder.node(Op::Overflows(Checked::UAdd), Type::I1, &[low, addend]);
                    let extra = builder.resize(overflows, word);
                    high = builder.binary(Op::Add, high, extra);
                }
                low = builder.binary(Op::Add, low, addend);
            }
            (result[column], carry) = (low, high);
        }
    }
    result
}

/// Matches a pair that is its low word, sign-extended.
pub fn as_signed_word(builder: &Builder, words: &[NodeId]) -> Option<NodeId> {
    let &[low, high] = words else { return None };
    let top_bit = u64::from(builder.word().bits() - 1);
    let is_sign = match (builder.as_signed_const(low), builder.as_signed_const(high)) {
        (Some(low), Some(high)) => high == low >> 63,
        (None, Some(0)) => builder.op(low) == Op::ZExt,
        _ => builder.as_op_const(high, Op::AShr) == Some((low, top_bit)),
    };
    is_sign.then_some(low)
}

/// A word of copies of the sign bit.
pub fn sign_fill(builder: &mut Builder, top: NodeId) -> NodeId {
    builder.binary_const(Op::AShr, top, u64::from(builder.ty(top).lane_bits() - 1))
}

/// Shifts by less than a word, and then moves whole words, once for each further bit of the amount.
pub fn shift(builder: &mut Builder, op: Op, words: &[NodeId], amount: NodeId) -> Values {
    let (word, count) = (builder.word(), words.len());
    let fill = match op {
        Op::AShr => sign_fill(builder, words[count - 1]),
        _ => builder.constant(word, 0),
    };
    let within = builder.binary_const(Op::And, amount, u64::from(word.bits() - 1));
    let shift_word = |index: usize| match op {
        _ if builder.as_const(within) == Some(0) => words[index],
        Op::Shl if index > 0 => {
            builder.node(Op::FunnelLeft, word, &[words[index], words[index - 1], amount])
        }
        Op::LShr | Op::AShr if index + 1 < count => {
            builder.node(Op::FunnelRight, word, &[words[index + 1], words[index], amount])
        }
        _ => builder.binary(op, words[index], within),
    };
    let mut result: Values = (0..count).map(shift_word).collect();
    for distance in (0..).map(|log| 1usize << log).take_while(|&distance| distance < count) {
        let bit = builder.binary_const(Op::And, amount, distance as u64 * u64::from(word.bits()));
        let moves = builder.cmp_const(Cond::Ne, bit, 0);
        let choose = |index: usize| {
            let source =
                if op == Op::Shl { index.wrapping_sub(distance) } else { index + distance };
            builder.select(moves, result.get(source).copied().unwrap_or(fill), result[index])
        };
        result = (0..count).map(choose).collect();
    }
    result
}

pub fn compare(builder: &mut Builder, cond: Cond, a: &[NodeId], b: &[NodeId]) -> NodeId {
    let pairs = a.iter().copied().zip(b.iter().copied());
    if cond.is_equality() {
        let mut difference = builder.constant(builder.word(), 0);
        for (x, y) in pairs {
            let bits = builder.binary(Op::Xor, x, y);
            difference = builder.binary(Op::Or, difference, bits);
        }
        return builder.cmp_const(cond, difference, 0);
    }
    let strict = match cond {
        Cond::ULe => Cond::ULt,
        Cond::UGe => Cond::UGt,
        Cond::SLe => Cond::SLt,
        Cond::SGe => Cond::SGt,
        _ => cond,
    };
    // A higher word decides, unless the two are equal there.
    let mut holds = builder.cmp(cond.unsigned(), a[0], b[0]);
    for (index, (x, y)) in pairs.enumerate().skip(1) {
        let decides =
            builder.cmp(if index + 1 == a.len() { strict } else { strict.unsigned() }, x, y);
        let equal = builder.cmp(Cond::Eq, x, y);
        let below = builder.binary(Op::And, equal, holds);
        holds = builder.binary(Op::Or, decides, below);
    }
    holds
}

/// The number of leading or trailing zeros, as one word.
pub fn count_zeros(builder: &mut Builder, op: Op, words: &[NodeId]) -> NodeId {
    let word = builder.word();
    // Start with the word that is looked at last.
    let mut order = Values::from(words);
    if op == Op::TrailingZeros {
        order.reverse();
    }
    let mut count = builder.node(op, word, &[order[0]]);
    for &next in &order[1..] {
        let is_zero = builder.cmp_const(Cond::Eq, next, 0);
        let beyond = builder.binary_const(Op::Add, count, word.bits().into());
        let here = builder.node(op, word, &[next]);
        count = builder.select(is_zero, beyond, here);
    }
    count
}
