//! Small versions of the helpers that divide, for 32-bit firmware that is to be small.
//!
//! Those of `compiler_builtins` take 400 bytes for one word and 900 for two. These do long division in
//! binary, with one step for each bit that the quotient may have. Only compiled code calls them, so
//! the divisor is never zero.

use crate::builder::Builder;
use crate::ir::*;
use crate::small_helpers::arms;

/// What a helper does.
#[derive(Clone, Copy)]
pub struct Division {
    words: usize,
    is_signed: bool,
    gives_quotient: bool,
    gives_remainder: bool,
}

impl Division {
    pub fn of(helper: Helper) -> Option<Division> {
        use Helper::*;
        let words = match helper {
            UDiv32 | SDiv32 | URem32 | SRem32 | UDivRem32 | SDivRem32 => 1,
            UDiv64 | SDiv64 | URem64 | SRem64 | UDivRem64 | SDivRem64 => 2,
            _ => return None,
        };
        Some(Division {
            words,
            is_signed: matches!(helper, SDiv32 | SRem32 | SDivRem32 | SDiv64 | SRem64 | SDivRem64),
            gives_quotient: !matches!(helper, URem32 | SRem32 | URem64 | SRem64),
            gives_remainder: !matches!(helper, UDiv32 | SDiv32 | UDiv64 | SDiv64),
        })
    }

    pub fn signature(self) -> Signature {
        let numbers =
            |count| (0..count).flat_map(|_| Param::parts(Type::I32, self.words)).collect();
        let results = usize::from(self.gives_quotient) + usize::from(self.gives_remainder);
        Signature { params: numbers(2), results: numbers(results), ..Signature::default() }
    }

    pub fn build(self, b: &mut Builder) {
        let params: Values = (0..2 * self.words).map(|position| b.param(position)).collect();
        let (dividend, divisor) = params.split_at(self.words);
        let (quotient, remainder) = if self.is_signed {
            let signs =
                [dividend, divisor].map(|it| b.binary_const(Op::AShr, it[it.len() - 1], 31));
            let magnitudes = [with_sign(b, dividend, signs[0]), with_sign(b, divisor, signs[1])];
            let (quotient, remainder) = divide(b, &magnitudes[0], &magnitudes[1]);
            let sign = b.binary(Op::Xor, signs[0], signs[1]);
            (with_sign(b, &quotient, sign), with_sign(b, &remainder, signs[0]))
        } else {
            divide(b, dividend, divisor)
        };
        let given = [(self.gives_quotient, quotient), (self.gives_remainder, remainder)];
        let results: Values = given.into_iter().filter(|it| it.0).flat_map(|it| it.1).collect();
        b.exit(Op::Return, &results);
    }
}

/// The quotient and the remainder. A number is its words, the lowest first.
fn divide(b: &mut Builder, dividend: &[NodeId], divisor: &[NodeId]) -> (Values, Values) {
    let (words, zero) = (dividend.len(), b.constant(Type::I32, 0));
    let [raising, lowering, stepped] = [(); 3].map(|()| b.label());

    // Doubles the divisor while that leaves it no greater than the dividend.
    let half = halved(b, dividend);
    b.jump(raising, &[divisor, &[zero]].concat());
    let state = b.enter_loop(raising).expect("it has been jumped to");
    let (divisor, steps) = (&state[..words], state[words]);
    let (_, is_high_enough) = subtracted(b, &half, divisor);
    let [high_enough, low] = arms(b, is_high_enough);
    b.resume_in(low);
    let (next, more) = (doubled(b, divisor), b.binary_const(Op::Add, steps, 1));
    b.jump(raising, &[&next[..], &[more]].concat());

    // Takes it from the remainder where it fits, and halves it again.
    b.resume_in(high_enough);
    b.jump(lowering, &[&[zero; 2][..words], dividend, divisor, &[steps]].concat());
    let state = b.enter_loop(lowering).expect("it has been jumped to");
    let [quotient, remainder, divisor] = [0, 1, 2].map(|at| &state[at * words..][..words]);
    let mut quotient = doubled(b, quotient);
    let (less, is_too_big) = subtracted(b, remainder, divisor);
    let [too_big, fits] = arms(b, is_too_big);
    b.resume_in(too_big);
    b.jump(stepped, &[&quotient[..], remainder].concat());
    b.resume_in(fits);
    quotient[0] = b.binary_const(Op::Add, quotient[0], 1);
    b.jump(stepped, &[&quotient[..], &less[..]].concat());
    let results = b.enter(stepped).expect("both arms lead here");
    let is_last = b.cmp_const(Cond::Eq, state[3 * words], 0);
    let [done, more] = arms(b, is_last);
    b.resume_in(more);
    let (next, fewer) = (halved(b, divisor), b.binary_const(Op::Sub, state[3 * words], 1));
    b.jump(lowering, &[&results[..], &next[..], &[fewer]].concat());
    b.resume_in(done);
    (results[..words].into(), results[words..].into())
}

/// `x - y`, and whether `x` is less than `y`.
fn subtracted(b: &mut Builder, x: &[NodeId], y: &[NodeId]) -> (Values, NodeId) {
    let (low, borrows) = (b.binary(Op::Sub, x[0], y[0]), b.cmp(Cond::ULt, x[0], y[0]));
    let (&[_, x], &[_, y]) = (x, y) else { return ([low][..].into(), borrows) };
    let (high, borrow) = (b.binary(Op::Sub, x, y), b.resize(borrows, Type::I32));
    let (is_equal, is_less) = (b.cmp(Cond::Eq, x, y), b.cmp(Cond::ULt, x, y));
    let high = b.binary(Op::Sub, high, borrow);
    ([low, high][..].into(), b.select(is_equal, borrows, is_less))
}

/// The negation of `x` if `sign` is all ones, and `x` if it is zero.
fn with_sign(b: &mut Builder, x: &[NodeId], sign: NodeId) -> Values {
    let flipped: Values = x.iter().map(|&word| b.binary(Op::Xor, word, sign)).collect();
    subtracted(b, &flipped, &[sign; 2][..x.len()]).0
}

fn doubled(b: &mut Builder, x: &[NodeId]) -> Values {
    let mut words: Values = x.iter().map(|&word| b.binary_const(Op::Shl, word, 1)).collect();
    if let &[low, _] = x {
        let carried = b.binary_const(Op::LShr, low, 31);
        words[1] = b.binary(Op::Or, words[1], carried);
    }
    words
}

fn halved(b: &mut Builder, x: &[NodeId]) -> Values {
    let mut words: Values = x.iter().map(|&word| b.binary_const(Op::LShr, word, 1)).collect();
    if let &[_, high] = x {
        let carried = b.binary_const(Op::Shl, high, 31);
        words[0] = b.binary(Op::Or, words[0], carried);
    }
    words
}
