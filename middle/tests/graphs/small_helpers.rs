//! The small helpers do what the operators do that they stand for.

use crate::arithmetic::Bits;
use crate::generator::Random;
use crate::interpreter::{Argument, Ending, Input, Interpreter, Rules, address_of};
use crate::refinement;
use crate::unit::{Step, Unit};
use brine_middle::*;

const MAX_STEPS: u32 = 20_000;

/// `@f` does `body` with three words, which are `%0`, `%1` and `%2`.
fn with_operator(body: &str) -> Unit {
    let text = format!(
        "fn @f(i32, i32, i32) -> (i32) word(i32) {{\nb0:\n%entry = entry_memory\n\
         %0: i32 = param.0\n%1: i32 = param.1\n%2: i32 = param.2\n{body}\n}}"
    );
    let mut unit = Unit::parse(&text).unwrap();
    unit.names.extend(["left".into(), "right".into()]);
    unit
}

/// The same unit with the helper for its function.
fn with_helper(unit: &Unit, helper: Helper) -> Unit {
    let (symbol, like) = &unit.functions[0];
    let graph = small_helper(helper, &like.function).unwrap();
    verify(&graph).unwrap();
    Unit { functions: vec![(*symbol, graph)], ..unit.clone() }
}

fn number(bits: u64) -> Argument {
    Argument::Number(Bits::defined(bits & 0xffff_ffff))
}

fn call(unit: &Unit, arguments: Vec<Argument>) -> Input {
    Input { function: unit.symbol("f"), arguments, catches: true, junk: 1 }
}

#[test]
fn copies_and_fills_agree_at_every_alignment() {
    for (helper, body) in [
        (Helper::Memcpy, "%m = copy.1 %entry, %0, %1, %2"),
        (Helper::Memmove, "%m = move.1 %entry, %0, %1, %2"),
        (Helper::Memset, "%byte: i8 = trunc %1\n%m = fill.1 %entry, %0, %byte, %2"),
    ] {
        let before = with_operator(&format!("{body}\nreturn %m, %0"));
        let at = |name, offset| Argument::Pointer(address_of(before.symbol(name)) + offset);
        let inputs = (0..6 * 6 * 14).map(|case: u64| {
            let (to, from, length) = (case % 6, case / 6 % 6, case / 36);
            let second = match helper {
                Helper::Memset => number([0, 0, 1, 0x100, 0x1ff, 0x80][from as usize]),
                Helper::Memcpy => at("right", from),
                _ => at("left", from),
            };
            call(&before, vec![at("left", to), second, number(length)])
        });
        let trials = refinement::trials(&before, inputs.collect(), MAX_STEPS);
        assert!(trials.iter().all(|trial| trial.is_defined()));
        let after = with_helper(&before, helper);
        let graphs = after.functions.clone();
        let step = Step { phase: helper.name(), function: before.symbol("f"), graphs };
        refinement::check(&before, &[step], &after, trials).unwrap_or_else(|why| panic!("{why}"));
    }
}

#[test]
fn divisions_agree_with_the_hosts() {
    use Helper::*;
    let (like, mut random) = (with_operator("return %entry, %0"), Random::new(1));
    let each = [
        (32, false, [UDiv32, URem32, UDivRem32]),
        (32, true, [SDiv32, SRem32, SDivRem32]),
        (64, false, [UDiv64, URem64, UDivRem64]),
        (64, true, [SDiv64, SRem64, SDivRem64]),
    ];
    for (bits, is_signed, helpers) in each {
        let units = helpers.map(|helper| with_helper(&like, helper));
        let words =
            |value: i128| (0..bits / 32).map(move |at| u64::from((value >> (32 * at)) as u32));
        for _ in 0..150 {
            let [x, y] = [(); 2].map(|()| {
                let any = random.next() >> (random.next() % 64);
                let top =
                    random.pick(&[any, any, !any, u64::MAX, 1 << (bits - 1), 1]) << (64 - bits);
                if is_signed {
                    i128::from(top as i64 >> (64 - bits))
                } else {
                    (top >> (64 - bits)).into()
                }
            });
            let Some((quotient, remainder)) = x.checked_div(y).zip(x.checked_rem(y)) else {
                continue;
            };
            for (unit, expected) in
                units.iter().zip([&[quotient][..], &[remainder], &[quotient, remainder]])
            {
                let input = call(unit, words(x).chain(words(y)).map(number).collect());
                let ending =
                    Interpreter::new(unit).run(&input, Rules::Strict, MAX_STEPS).unwrap().ending;
                let Ending::Returns(results) = ending else { panic!("{x} / {y} gives {ending:?}") };
                let found = results.iter().map(|result| result.value.bits);
                assert!(found.eq(expected.iter().copied().flat_map(words)), "{x} / {y} is wrong");
            }
        }
    }
}
