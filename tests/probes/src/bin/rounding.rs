//! Floats are rounded to whole numbers exactly, one by one and in vector loops.

use std::hint::black_box;

/// Checks each direction against the one whole number that its definition allows.
macro_rules! check {
    ($float:ty) => {{
        let all_whole = (1u64 << (<$float>::MANTISSA_DIGITS - 1)) as $float;
        let centres = [0.0, 0.5, 1.0, 1.5, 2.5, 7.25, all_whole / 2.0, all_whole, 2.0 * all_whole];
        let near = |x: $float| [x.next_down().next_down(), x.next_down(), x, x.next_up()];
        let inputs: Vec<$float> =
            centres.into_iter().flat_map(near).flat_map(|x| [x, -x]).collect();
        let parts = |x: $float| (x as i64, x - x as i64 as $float);
        let away = |x: $float, goes: bool| parts(x).0 + if goes { x.signum() as i64 } else { 0 };
        let half = |x: $float| parts(x).1.abs().total_cmp(&0.5);
        check!($float, inputs, trunc, |x| parts(x).0);
        check!($float, inputs, floor, |x| away(x, parts(x).1 < 0.0));
        check!($float, inputs, ceil, |x| away(x, parts(x).1 > 0.0));
        check!($float, inputs, round, |x| away(x, half(x).is_ge()));
        check!($float, inputs, round_ties_even, |x| {
            away(x, half(x).is_gt() || half(x).is_eq() && parts(x).0 % 2 != 0)
        });
    }};
    ($float:ty, $inputs:ident, $method:ident, $whole:expr) => {
        let together: Vec<$float> = black_box(&$inputs).iter().map(|x| x.$method()).collect();
        for (&x, together) in $inputs.iter().zip(together) {
            let expected = ($whole(x) as $float).copysign(x).to_bits();
            assert_eq!(
                [black_box(x).$method(), together].map(<$float>::to_bits),
                [expected; 2],
                "{x}"
            );
        }
        assert!(black_box(<$float>::NAN).$method().is_nan());
        for x in [<$float>::MAX, <$float>::INFINITY, <$float>::NEG_INFINITY] {
            assert_eq!(black_box(x).$method(), x);
        }
    };
}

fn main() {
    check!(f32);
    check!(f64);
    println!("ok rounding");
}
