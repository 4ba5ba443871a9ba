//! Assignments, branches, borrows and panics.

pub const SIMPLE: &[&str] = &[
    "$p(A) = $e(A);",
    "$p(B) = $e(B);",
    "$p(I) = $e(I);",
    "$p(J) = $e(J);",
    "$p(I) $one(^|+|-)= $e(I);",
    "$p(F) = $e(F);",
    "see($e(A));",
    "see($e(I));",
    "swap(&mut $m(A), &mut $m(A));",
    "{ let $x = $e(A); let $y = replace(&mut $p(A), $x); $p(A) = $y; }",
    "{ let $x = $e(C); $p(C) = $e(C); $p(C) = $x; }",
    "{ let $x = $p(Option<A>).take(); $p(Option<A>) = $x; }",
    "{ let $x = Cell::from_mut(&mut $m(C)); let $y = black_box($x); let $z = $x.get(); \
     $y.set($e(C)); see($x.get()); $x.set($z); }",
    "black_box(&mut $p(A));",
    "{ let $x = $e(A); let $y = &mut $m(Vec<A>); if $y.len() < 40 { $y.push($x); } }",
    "if let Some($x) = $p(Vec<A>).pop() { $p(A) = $x; }",
];

pub const NESTED: &[&str] = &[
    "if $e(bool) {$block}",
    "if $e(bool) {$block} else {$block}",
    "{ let $x = $e(bool); if $x {$block} $p(I) = $e(I); if $one(|!)$x {$block} }",
    "{ let $x = $e(I); $read($x:I)if $x $one(<|>|==|>=) $k(I) {$block \
     if $x $one(<|>|!=|<=) $k(I) {$block} } }",
    "match $e(u8) % 7 { 0 => {$block} 1 | 5 => {$block} 2 => $p(I) = $k(I), 3 => {} _ => {$block} }",
    "match $e(Choice<A,B>) { Choice::Empty => {} Choice::One($x) => $p(A) = $x, \
     Choice::Two(mut $x, mut $y) => {$bind($x:B)$bind($y:A)$block$unbind $p(A) = $y; } \
     Choice::Other($x) => $p(B) = $x }",
    "{ let $x = &mut $m(Choice<A,B>); *$x = match replace($x, Choice::Empty) { \
     Choice::Empty => Choice::One($e(A)), Choice::One($y) => Choice::Two($e(B), $y), \
     Choice::Two($y, _) => Choice::Other($y), $y => $y }; }",
    "if let Some($x) = &mut $m(Option<A>) {$bind(*$x:A)$block}",
    "{ let mut $x = $e(A); $bind($x:A)$block$unbind if $e(bool) { $p(A) = $x; } $block}",
    "{ let $x = Noisy($k(u16)); $block if $e(bool) { drop($x); } $block}",
    "{ let $x = '$w: { if $e(bool) { break '$w $e(A); } $block $e(A) }; $p(A) = $x; }",
    "{ let $x = if $e(bool) { &mut $m(A) } else { &mut $m(A) }; $bind(*$x:A)$block}",
    "{ let $x = &raw mut $m(A); let $y = if $e(bool) { $x } else { &raw mut $m(A) }; \
     $alias(*$x:A)$alias(*$y:A)*$x = $e(A); $block see((*$y).digest()); }",
    "{ let $x = &raw mut $m([C]); let $y = ($x as *mut $C).add($e(usize) % $N); \
     $alias(*$x:[C])$alias(*$y:C)$block *$y = $e(C); $block}",
    "attempt(|| {$catch let $x = Noisy($k(u16)); $block \
     assert!($e(bool)); $block});",
    "attempt(|| {$catch $p(A) = { assert!($e(bool)); $e(A) }; \
     $block});",
];

pub const JUMPS: &[&str] = &["if $e(bool) { $one(break|continue) $label; }"];

pub const PANICKING: &[&str] = &[
    "assert!($e(bool) || $e(bool));",
    "{ let $x = &mut $m([I]); for $y in 0..$e(usize) % ($N + 9) { $x[$y] $one(|+|^)= $k(I); } }",
];
