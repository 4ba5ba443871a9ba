//! Compares the expansions with Rust's own 128-bit arithmetic, at many widths and on two sizes of
//! word. The operands are constants, so the builder's folding runs the nodes.

use crate::ir::{Cond, Function, Signature};

use super::*;
use crate::FloatSupport::Computed;

const WIDTHS: [u32; 16] = [1, 2, 3, 7, 8, 9, 24, 32, 33, 48, 63, 64, 65, 96, 127, 128];

/// Two operands of one width.
struct Case {
    emit: Legalizer,
    bits: u32,
    a: u128,
    b: u128,
}

impl Case {
    fn mask(&self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    fn signed(&self, number: u128) -> i128 {
        (number << (128 - self.bits)) as i128 >> (128 - self.bits)
    }

    fn value(&mut self, number: u128) -> Value {
        self.emit.constant_from_words(
            Shape::int(self.bits),
            &[number as u64, (number >> 64) as u64],
            0,
        )
    }

    /// Checks an operation's result, and that the bits above its width are zero.
    #[track_caller]
    fn check(
        &mut self,
        expected: u128,
        operation: impl FnOnce(&mut Legalizer, &Value, &Value) -> Result<Value>,
    ) {
        let (a, b) = (self.value(self.a), self.value(self.b));
        let result = operation(&mut self.emit, &a, &b).unwrap();
        let (builder, word) = (&self.emit.builder, self.emit.word());
        let (ty, count) = result.shape.parts(self.emit.registers);
        assert!(
            result.parts.len() == count && result.parts.iter().all(|&part| builder.ty(part) == ty)
        );
        let known = |&part: &NodeId| u128::from(builder.as_const(part).expect("folded"));
        let actual =
            result.parts.iter().rev().map(known).fold(0, |high, low| high << word.bits() | low);
        let expected = expected & u128::MAX >> (128 - result.shape.bits());
        assert_eq!(
            actual, expected,
            "i{} {:#x}, {:#x} with {word} words",
            self.bits, self.a, self.b
        );
    }
}

fn for_each_case(test: impl Fn(&mut Case)) {
    let mut state = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835_u128;
    let mut random = |bits: u32| {
        state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        let (noise, power) = (state ^ state >> 64, 1u128 << ((state >> 100) as u32 % bits));
        let top = 1 << (bits - 1);
        // Carries and overflows happen at the edges, which uniform numbers would miss.
        let choices = [0, !0, top, top - 1, power, power - 1, !(power - 1), noise & (power - 1)];
        choices.get((state >> 120) as usize % 12).unwrap_or(&noise) & u128::MAX >> (128 - bits)
    };
    for word in [Type::I32, Type::I64] {
        for bits in WIDTHS {
            let builder = Builder::new(Function::new(Signature::default().into(), word));
            let registers = Registers { word, f32: Computed, f64: Computed, vector_bytes: 16 };
            let mut case = Case {
                emit: Legalizer {
                    builder,
                    registers,
                    alignment: RequiredAlignment::NONE,
                    runtime: crate::Runtime::PLAIN,
                    passes_half_as_bits: false,
                },
                bits,
                a: 0,
                b: 0,
            };
            for _ in 0..100 {
                (case.a, case.b) = (random(bits), random(bits));
                test(&mut case);
            }
        }
    }
}

#[test]
fn arithmetic() {
    for_each_case(|case| {
        let (a, b, x, y) = (case.a, case.b, case.signed(case.a), case.signed(case.b));
        let mut expected = vec![
            (Op::Add, a.wrapping_add(b)),
            (Op::Sub, a.wrapping_sub(b)),
            (Op::Mul, a.wrapping_mul(b)),
            (Op::And, a & b),
            (Op::Or, a | b),
            (Op::Xor, a ^ b),
            (Op::UMin, a.min(b)),
            (Op::UMax, a.max(b)),
            (Op::SMin, x.min(y) as u128),
            (Op::SMax, x.max(y) as u128),
        ];
        // Other wide divisions are calls.
        let word = case.emit.word().bits();
        if b != 0 && (case.bits <= word || (case.bits <= 2 * word && b.is_power_of_two())) {
            expected.extend([(Op::UDiv, a / b), (Op::URem, a % b)]);
        }
        if y != 0 && y != -1 && case.bits <= word {
            expected.extend([(Op::SDiv, (x / y) as u128), (Op::SRem, (x % y) as u128)]);
        }
        for (op, result) in expected {
            case.check(result, |emit, a, b| emit.binary(op, a, b));
        }
        case.check(x.unsigned_abs(), |emit, a, _| emit.absolute(a));
    });
}

#[test]
fn shifts() {
    for_each_case(|case| {
        let (a, b, bits) = (case.a, case.b, case.bits);
        let amount = (b % u128::from(bits)) as u32;
        for (op, result) in [
            (Op::Shl, a << amount),
            (Op::LShr, a >> amount),
            (Op::AShr, (case.signed(a) >> amount) as u128),
        ] {
            case.check(result, |emit, a, _| emit.binary_const(op, a, amount.into()));
        }
        if bits.is_power_of_two() || bits <= case.emit.word().bits() {
            let left = a << amount | b >> 1 >> (bits - 1 - amount);
            let right = b >> amount | a << 1 << (bits - 1 - amount);
            case.check(left, |emit, a, b| emit.funnel_shift(Direction::Left, a, b, b));
            case.check(right, |emit, a, b| emit.funnel_shift(Direction::Right, a, b, b));
            let rotated = a >> amount | a << 1 << (bits - 1 - amount);
            case.check(rotated, |emit, a, b| emit.funnel_shift(Direction::Right, a, a, b));
        }
    });
}

#[test]
fn comparisons() {
    for_each_case(|case| {
        let (a, b, x, y) = (case.a, case.b, case.signed(case.a), case.signed(case.b));
        for (cond, holds) in [
            (Cond::Eq, a == b),
            (Cond::ULt, a < b),
            (Cond::UGt, a > b),
            (Cond::SLt, x < y),
            (Cond::SGt, x > y),
        ] {
            case.check(holds.into(), |emit, a, b| emit.compare(cond, a, b));
            case.check((!holds).into(), |emit, a, b| emit.compare(cond.negated(), a, b));
        }
        case.check(a.cmp(&b) as i128 as u128, |emit, a, b| emit.three_way(a, b, false, 8));
        case.check(x.cmp(&y) as i128 as u128, |emit, a, b| emit.three_way(a, b, true, 2));
    });
}

#[test]
fn resizing() {
    for_each_case(|case| {
        for bits in WIDTHS {
            case.check(case.a, |emit, a, _| emit.resize(a, bits, false));
            case.check(case.signed(case.a) as u128, |emit, a, _| emit.resize(a, bits, true));
        }
    });
}

#[test]
fn overflow_and_saturation() {
    for_each_case(|case| {
        let (a, b, x, y) = (case.a, case.b, case.signed(case.a), case.signed(case.b));
        let (mask, greatest) = (case.mask(), (case.mask() >> 1) as i128);
        let exact = [
            (Op::Add, a.checked_add(b), x.checked_add(y)),
            (Op::Sub, a.checked_sub(b), x.checked_sub(y)),
            (Op::Mul, a.checked_mul(b), x.checked_mul(y)),
        ];
        for (op, unsigned, signed) in exact {
            let unsigned = unsigned.filter(|&result| result <= mask);
            let signed = signed.filter(|result| (!greatest..=greatest).contains(result));
            for (is_signed, result) in
                [(false, unsigned), (true, signed.map(|result| result as u128))]
            {
                case.check(result.is_none().into(), |emit, a, b| {
                    Ok(emit.with_overflow(op, is_signed, a, b)?.1)
                });
                if let Some(result) = result {
                    case.check(result, |emit, a, b| Ok(emit.with_overflow(op, is_signed, a, b)?.0));
                }
            }
        }
        for (op, unsigned, signed) in [
            (Op::Add, a.saturating_add(b), x.saturating_add(y)),
            (Op::Sub, a.saturating_sub(b), x.saturating_sub(y)),
        ] {
            case.check(unsigned.min(mask), |emit, a, b| emit.saturating(op, false, a, b));
            case.check(signed.clamp(!greatest, greatest) as u128, |emit, a, b| {
                emit.saturating(op, true, a, b)
            });
        }
    });
}

#[test]
fn bit_counts() {
    for_each_case(|case| {
        let (a, unused) = (case.a, 128 - case.bits);
        let counts = [
            (Op::CountOnes, a.count_ones()),
            (Op::LeadingZeros, a.leading_zeros() - unused),
            (Op::TrailingZeros, a.trailing_zeros().min(case.bits)),
        ];
        for (op, count) in counts {
            case.check(count.into(), |emit, a, _| emit.count_bits(op, a));
        }
        case.check(a.reverse_bits() >> unused, |emit, a, _| emit.reverse_bits(a));
        if unused % 16 == 0 {
            case.check(a.swap_bytes() >> unused, |emit, a, _| emit.swap_bytes(a));
        }
    });
}

#[test]
fn saturating_conversions() {
    for_each_case(|case| {
        // Wider ones are calls.
        if case.bits > case.emit.word().bits() {
            return;
        }
        let (bits, greatest) = (case.bits, (case.mask() >> 1) as i128);
        let near = case.signed(case.a) as f64 * 2.0 + 0.5;
        for number in [near, case.b as f64, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let convert = |emit: &mut Legalizer, is_signed| {
                let float = emit
                    .constant(Shape::BOOL.with_float(FloatKind::Double), number.to_bits() as i64);
                emit.float_to_integer_saturating(&float, bits, is_signed)
            };
            case.check((number as u128).min(case.mask()), |emit, _, _| convert(emit, false));
            case.check((number as i128).clamp(!greatest, greatest) as u128, |emit, _, _| {
                convert(emit, true)
            });
        }
    });
}

#[test]
fn bits_move_under_a_mask() {
    for_each_case(|case| {
        // Wider cases are slow, and have no rule of their own.
        if case.bits > 65 {
            return;
        }
        let (value, mask) = (case.a, case.b);
        let (mut packed, mut spread) = (0, 0);
        for (rank, place) in (0..case.bits).filter(|place| mask >> place & 1 != 0).enumerate() {
            packed |= (value >> place & 1) << rank;
            spread |= (value >> rank & 1) << place;
        }
        case.check(packed, |emit, a, b| emit.move_bits(Direction::Right, a, b));
        case.check(spread, |emit, a, b| emit.move_bits(Direction::Left, a, b));
    });
}
