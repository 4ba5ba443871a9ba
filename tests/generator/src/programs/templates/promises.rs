//! What holds only on some paths: arithmetic that was checked, hints, and code after a destructor.
//!
//! A fact that leaks to another path shows only for a few operands, so these functions are called
//! with every combination of some that lie at the edges.

/// Checked arithmetic on operands that a loop does not change, beside a bounds check.
pub const CHECKED: &[&str] = &[
    "{ const $q: usize = $one(8|100|256); \
     $inline fn $w($y: &[$U], $a: $U, $b: $U, $c: $U, $t: &[u8; $q]) -> $U { \
     assert!(($one($a|$a|$a|$b) as usize) < $q); let mut $s: $U = 0; \
     for &$x in $y { $s += $t[$one($x.min($c)|$x.min($c)|$x.min($c)|$c|($x & $c)) as usize] as $U; \
     $one(if $x < $b { break; } if $x > $a { break; }|if !($b..=$a).contains(&$x) { continue; }|\
     if $x > $a { break; } if $x <= $b { continue; }|if $x > $a { break; }) \
     if let Some($d) = $a.checked_$one(sub|sub|$op)($b) { if $d $one(>|>=|$cmp) $c { \
     $one($s /= $x.max(1)|note($s as u64)|$s ^= $t[$d as usize] as $U); } } } $s } \
     let $t = varied!(u8, $q, $k(u64)); sweep!($U, $q, $a $b $c, \
     attempt(|| see($w(black_box(&[$c, $a, $b][..]), $a, $b, $c, &$t)))); }",
    "{ $inline fn $w($y: &mut [$I], $a: $U, $b: $U, $c: $U) -> Option<$U> {$fn$read($c:U)$read($a:U)\
     let mut $s = $c; for $i in 0..$one($y.len()|$c as usize % 9) { $read($i:usize)\
     $y[$i] = $l(I); if $l(U) $one(<|!=|>=) $l(U) { \
     let $d = $a.checked_$one(add|sub|mul|rem)($b)$one(?|.unwrap()|.unwrap_or($c)); $read($d:U)\
     $s = $s.checked_$one(add|sub)($d)?; if $d $one(<|>) $c { $y[$d as usize] = $l(I); } } } \
     $end Some($s + ($a $one(+|-|*) $b $one(<|>) $c) as $U) } let $y = &mut $m([I]); \
     sweep!($U, $N, $a $b $c, attempt(|| see($w(&mut $y[..usize::min($N, 9)], $a, $b, $c)))); }",
    "{ $inline fn $w($t: &[$J], $a: $U, $b: $U, $z: u8) -> $J { let mut $s = $k(J); \
     for $i in 0..$z { let ($d, $c) = $a.overflowing_$one(add|sub|mul)($b); \
     if $one(!$c|!$c && $i > 0|$c) { $s ^= $t[$one($d|($d / 2)|$d.min($a)) as usize]; } \
     else if $one($d < $a|$d > $b|$i == 1) { $s += $t[$one($a|$b) as usize + $i as usize]; } } $s } \
     let $t = $e([J]); sweep!($U, $N, $a $b, attempt(|| see($w(&$t, $a, $b, black_box($n))))); }",
    "{ $inline unsafe fn $w($a: $U, $b: $U, $c: bool, $z: u8) -> ($U, bool) { let mut $s: $U = 1; \
     for $i in 0..$z { if $c { let $d = $a.unchecked_$op($b); if $d $one(<|>|>=) $a { $s += $d; } \
     else { note($i as u64); } } $s = $s.rotate_left(1); } ($s, $a.wrapping_$op($b) $one(<|>|>=) $a) } \
     sweep!($U, $N, $a $b, see($w($a, $b, black_box($a.checked_$op($b).is_some()), black_box($n)))); }",
];

/// Hints that are true, because the caller has seen to that out of the optimiser's sight.
pub const HINTS: &[&str] = &[
    // Parameters that only hints and the result name.
    "{ #[inline(always)] fn $f($a: $U, $b: $U) -> bool { $a $cmp $b } \
     #[inline(always)] fn $g($a: $U, $b: $U) -> bool { $a $one($cmp|$cmp|<=) $b } \
     $one(|||#[inline(never)]) unsafe fn $w($a: $U, $x: $U, $y: $U, $b: $U) -> ($U, $U) { \
     $one(assume|assume|assume|exclude)!($f($a, $x)); assume!($g($y, $b)); bulk!(); \
     if $a $cmp $b { note(1); } $one(($x, $y)|($y, $x)|($x, $y)|($y, $a)) } \
     sweep!($U, $N, $a $x $y $b, if black_box($f($a, $x) && $g($y, $b)) { \
     see($w($a, $x, $y, $b)); see($w($a, $x, black_box($y), $b)); }); }",
    "{ #[inline(always)] fn $f($a: $I, $b: $I) -> bool {$fn$read($a:I)$read($b:I)\
     let $c = $l(I) $one(<|<=|!=|>) $l(I); $end $c } \
     $inline unsafe fn $w($a: $I, $b: $I, $c: bool) -> $I {$fn$read($b:I)$read($a:I)let $y = $l(I); \
     if $c { $one(assume|exclude)!($f($a, $b)); $one(|note($y as u64);) } \
     let $z = if $f($a, $b) { $l(I) } else { $y }; $end $z } \
     sweep!($I, $N, $a $b, see($w($a, $b, black_box($f($a, $b))))); }",
    // A hint that is false, and that a panic keeps from being reached.
    "{ #[inline(always)] fn $f($a: $U, $b: $U) -> bool { $a $one(<|<=|!=|>) $one($b|$b / 2|$N_usize as $U) } \
     $inline unsafe fn $w($a: $U, $b: $U, $c: bool, $t: &mut [$I]) { for $i in 0..$one(1|$n) { \
     $one(note($f($a, $b) as u64)|$t[$a as usize] += 1|if !$f($a, $b) { $t[0] ^= 5; }); \
     $one(assert!($c)|insist($c)); $one(assume|exclude)!($f($a, $b)); $t[$b as usize % 2] ^= $i; } } \
     let $t = &mut $m([I]); \
     sweep!($U, $N, $a $b, attempt(|| $w($a, $b, black_box($f($a, $b)), $t))); }",
    "{ $inline unsafe fn $w($x: &mut [$I], $y: &[$J], $z: usize) {$fn \
     $one(assume|exclude)!($z <= $one($x|$y).len()); $one(|assume!($z % 2 == 0);) \
     for $i in $one(0..$z|0..=$z|(0..$z).rev()) { $read($y[$i]:J)$x[$i] = $l(I); }$end } \
     let $z = $e(usize) % $N & !1; let $c = $e(usize) % 2; \
     attempt(|| $w(&mut $m([I])[..$z + $c], &$m([J])[..$z + 1 - $c], black_box($z))); }",
    "{ $inline unsafe fn $w($x: Choice<$A, $I>, $a: $I) -> $A {$fn let $z = match ($x, $a & 3) { \
     (Choice::One($y), 0 | 1) => $y, (Choice::Two($b, $y), 2) => { $read($b:I)$block$unbind $y } \
     (Choice::Empty, 3) => $e(A), _ => unreachable_unchecked() }; $end $z } let $a = $e(I); \
     see($w(match $a & 3 { 2 => Choice::Two($e(I), $e(A)), 3 => Choice::Empty, _ => Choice::One($e(A)) }, $a)); }",
    "{ $inline unsafe fn $w($x: Option<&$C>, $a: u32, $t: &[$C], $c: bool) -> ($C, u32) { if $c { \
     (*$x.unwrap_unchecked(), 1000 / NonZero::new_unchecked($a)) } \
     else { (*$t.get_unchecked($a as usize), $x.is_some() as u32 + ($a == 0) as u32) } } \
     let $t = [$e(C), $e(C)]; for $a in black_box([0, 1, $e(u32).max(2)]) { \
     see($w(($a > 0).then_some(&$t[1]), $a, &$t, $a > $one(0|1))); } }",
];

/// Destructors that end the process, which is a child of the case's.
pub const LAST_WORDS: &[&str] = &[
    "{ struct $t($I); impl Drop for $t { $one(|#[inline(never)]) fn drop(&mut self) { see(self.0); \
     $one(leave()|leave()|loop { leave_soon() }|if self.0 & 1 == 0 { leave() }) } } \
     $inline unsafe fn $w($a: $I, $c: bool) { let $g = $t($a); {$fn$catch$read($a:I)\
     $one(|let $h = Noisy($k(u16));) $block $one(assert!($c)|insist($c)); $end} \
     $one(forget($g)|forget($g)|drop($g)); } \
     let ($a, $c) = ($e(I), $e(bool) & $e(bool)); in_child(|| { $one(|let $h = Noisy(4);) $w($a, $c) }); }",
    // The destructor reads what was written before the panic.
    "{ struct $t<'a>(&'a mut $C); impl Drop for $t<'_> { fn drop(&mut self) { see(*self.0); \
     $one(leave()|loop { leave_soon() }|if panicking() { leave() }) } } \
     $inline unsafe fn $w($x: &mut $C, $y: &[$I], $i: usize) { let $g = $t($x); {$fn$catch\
     $bind(*$g.0:C)*$g.0 = $e(C); see($y[$i]); *$g.0 = $e(C); $block $end} forget($g); } \
     let (mut $x, $y, $i) = ($e(C), $e([I]), $e(usize) % ($N * 3)); in_child(|| $w(&mut $x, &$y, $i)); }",
    // Writes before a call that never returns.
    "{ static mut $g: $I = 0; $inline unsafe fn $f($x: *const $I) -> ! { see((*$x, $g)); \
     $one(leave()|loop { leave_soon() }) } $inline unsafe fn $w($a: $I, $z: u8) -> $I {$fn$read($a:I)\
     let mut $s = $a; $read($s:I)for $i in 0..5 { $s = $l(I); $g += $s; if $i == $z { $f(&$s) } } \
     $g = 0; $end $s } let ($a, $z) = ($e(I), $e(u8) % 7); in_child(|| see($w($a, $z))); }",
];
