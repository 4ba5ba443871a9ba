//! Expressions, by their type.

pub const ANY: &[&str] = &[
    "(if $e(bool) { $e(T) } else { $e(T) })",
    "(match $e(Option<A>) { None => $e(T), Some($x) => $read($x:A)$e(T) })",
    "(match $e(Choice<T,A>) { Choice::One($x) | Choice::Two(_, $x) => $x, \
     Choice::Empty => $e(T), Choice::Other($y) => $read($y:A)$e(T) })",
    "(match $e(I) { 0 => $e(T), 1 | 3 => $e(T), 4..=$one(6|9|100) => $e(T), _ => $e(T) })",
    "$e(Option<T>).unwrap_or($e(T))",
    "({ let $x = $e(T); $read($x:T)if $e(bool) { $e(T) } else { $x } })",
    "({ $inline unsafe fn $w(mut $x: $T, mut $y: $A) -> $T \
     {$fn$bind($x:T)$bind($y:A)$block $end $x } $w($e(T), $e(A)) })",
    "({ $inline unsafe fn $w($x: &$T, $y: $I) -> $T \
     {$fn$read(*$x:T)$read($y:I) let mut $z = $e(T); $bind($z:T)$block $end $z } $w(&$e(T), $e(I)) })",
];

pub const INTEGER: &[&str] = &[
    "$e(T).wrapping_$one(add|sub|mul)($e(T))",
    "$e(T).wrapping_$one(add|sub|mul)($k(T))",
    "($e(T) $one(&|^) $e(T))",
    "($e(T) | $e(T))",
    "($e(T) & $k(T))",
    "$e(T).saturating_$one(add|sub|mul)($e(T))",
    "$e(T).checked_$one(add|sub|mul|div|rem|div_euclid|rem_euclid)($e(T)).unwrap_or($e(T))",
    "$e(T).checked_$one(div|rem)($k(T)).unwrap_or(3)",
    "({ let ($x, $y) = $e(T).overflowing_$one(add|sub|mul)($e(T)); $x ^ $y as $T })",
    "$e(T).$one(wrapping_shl|wrapping_shr|rotate_left|rotate_right|unbounded_shr)($e(u32))",
    "$e(T).$one(wrapping_shl|wrapping_shr|rotate_left)($one(1|3|7|8|16|31|32|63|64|65|127))",
    "$e(T).checked_$one(shl|shr)($e(u8) as u32).unwrap_or(5)",
    "$e(T).$one(wrapping_neg|swap_bytes|reverse_bits)()",
    "(!$e(T))",
    "Ord::$one(min|max)($e(T), $e(T))",
    "$e(T).midpoint($e(T))",
    "($e(T).abs_diff($e(T)) as $T)",
    "($e(I).$one(count_ones|leading_zeros|trailing_zeros|leading_ones)() as $T)",
    "($e(I) as $T)",
    "($e(I) as $J as $T)",
    "($e(F) as $T)",
    "($e(bool) as $T)",
    "($e(Level) as $T)",
    "($e(char) as $T)",
    "($e(I).cmp(&$e(I)) as $T)",
    "<$T>::try_from($e(I)).unwrap_or($e(T))",
    "($e(A).digest() as $T)",
    "($e(I).to_$one(le|be)_bytes()[$n % size_of::<$I>()] as $T)",
    "$e([T]).iter()$one(|.rev()|.skip(1)|.step_by(2)).fold($k(T), \
     |$x, &$y| $x.$one(wrapping_add|wrapping_mul|wrapping_sub|max|min)($y))",
    "($e([I])[$e(usize) % $N..].iter().map(|&$x| $x as $T).sum::<$T>())",
    "($e([I]).iter().filter(|&&$x| $read($x:I)$e(bool)).count() as $T)",
    "($e([I]).iter().$one(position|rposition)(|&$x| $x > $k(I)).unwrap_or(99) as $T)",
];

pub const FLOAT: &[&str] = &[
    "($e(T) $one(+|-|*|/) $e(T))",
    "($e(T) $one(+|-|*|/|%) $k(T))",
    "(-$e(T))",
    "$e(T).$one(abs|sqrt|floor|ceil|trunc|round|round_ties_even)()",
    // Either zero may be the lesser, so the sum makes it positive.
    "($e(T).$one(min|max)($e(T)) + 0.0)",
    "$e(T).mul_add($e(T), $e(T))",
    "$e(T).copysign($e(I) as $T)",
    "($e(I) as $T)",
    "($e(F) as $T)",
    "$e([T]).iter().sum::<$T>()",
];

pub const BOOL: &[&str] = &[
    "($e(I) $one(<|<=|==|!=|>|>=) $e(I))",
    "($e(I) $one(<|<=|==|!=|>|>=) $k(I))",
    "({ let $x = $e(I); ($x $one(<|>=|!=) $k(I)) $one(&&|^) ($x $one(<=|>|==) $k(I)) })",
    "($k(I)..$one(|=)$k(I)).contains(&$e(I))",
    "($e(F) $one(<|<=|==|!=|>|>=) $e(F))",
    "($e(bool) $one(&&|&|^|==) $e(bool))",
    "($e(bool) || !$e(bool))",
    "($e(Level) $one(<|==) $e(Level))",
    "($e(Option<I>) $one(<|==) $e(Option<I>))",
    "($e([I]) $one(<|==) $e([I]))",
    "matches!($e(Choice<A,B>), Choice::$one(Empty|One{..}|Two{..}|Other{..}))",
];

pub const PANICKING_INTEGER: &[&str] = &[
    "($e(T) $one(/|%) $e(T))",
    "$e(T).checked_$one(add|sub|mul)($e(T)).unwrap()",
    "$e([T])[$e(u8) as usize % ($N + 2)]",
];

/// The ways to make a value from its parts, by the name of its type.
pub fn constructors(name: &str) -> &'static [&'static str] {
    match name {
        "char" => &["($e(u8) as char)", "char::from_u32($e(u32) >> 11).unwrap_or('z')"],
        "Level" => &[
            "Level::$one(Low|Middle|High|Top)",
            "[Level::Top, Level::Low, Level::High, Level::Middle][$e(usize) % 4]",
        ],
        "NonZero<u32>" => &["NonZero::new($e(u32)).unwrap_or(NonZero::<u32>::MAX)"],
        "Noisy" => &["Noisy($e(u16))"],
        "" => &["($e(P), $e(Q))"],
        "Record" => &["Record($e(P), $e(Q), $e(R))"],
        "Option" => &["<$T>::None", "Some($e(P))", "Some($e(P))", "$e(bool).then_some($e(P))"],
        "Choice" => {
            &["<$T>::Empty", "<$T>::One($e(P))", "<$T>::Two($e(Q), $e(P))", "<$T>::Other($e(Q))"]
        }
        "Box" => &["Box::new($e(P))"],
        "Vec" => &["vec![$e(P), $e(P)]", "vec![$e(P); $e(usize) % 9]"],
        _ => unreachable!("`{name}` has literals"),
    }
}

pub const ARRAY: &[&str] = &["std::array::from_fn::<$P, $N, _>(|$x| $read($x:usize)$e(P))"];
pub const COPY_ARRAY: &[&str] = &["[$e(P); $N]"];
pub const NUMBER_ARRAY: &[&str] = &["varied!($P, $N, $k(u64))"];

pub const INTEGER_LANE: &[&str] = &[
    "($l(T) $one(+|+|-|*|^|&) $l(T))",
    "($l(T) $one(+|-|*|^) $l(T))",
    "($l(T) | $l(T))",
    "($l(T) $one(<<|>>) $n)",
    "($l(T) $one(/|%) $one(2|3|7|16))",
    "$l(T).$one(min|max|saturating_add|saturating_sub)($l(T))",
    "$l(T).$one(wrapping_neg()|swap_bytes()|rotate_left($n))",
    "($l(T).abs_diff($l(T)) as $T)",
    "(if $l(I) $one(<|<=|==|!=|>) $l(I) { $l(T) } else { $l(T) })",
    "(($l(I) $one(<|==|>=) $l(I)) as $T)",
    "($l(I) as $T)",
];

pub const FLOAT_LANE: &[&str] = &[
    "($l(T) $one(+|-|*|/) $l(T))",
    "($l(T) $one(+|-|*) $l(T))",
    "$l(T).$one(abs|sqrt)()",
    "(if $l(T) $one(<|>=|!=) $l(T) { $l(T) } else { $l(T) })",
];
