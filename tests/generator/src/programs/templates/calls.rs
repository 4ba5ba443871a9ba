//! Functions, closures and trait objects, with the calls to them.

pub const CALLS: &[&str] = &[
    "{ $inline unsafe fn $w($x: *mut $C, $y: *mut $C) \
     {$fn$alias(*$x:C)$alias(*$y:C)$block *$x = $e(C); see(*$y); $end} \
     let $z = &raw mut $m(C); $w($z, if $e(bool) { $z } else { &raw mut $m(C) }); }",
    "{ $inline unsafe fn $w($x: &mut $A, $y: &$B) \
     {$fn$bind(*$x:A)$read(*$y:B)$block *$x = $e(A); $end} $w(&mut $m(A), &$m(B)); }",
    // A result that is made from the place that it goes to.
    "{ $inline unsafe fn $w($x: &$A, $y: $B) -> $A {$fn$catch$read(*$x:A)$read($y:B) \
     let mut $z = $e(A); $bind($z:A)$block see($x.digest()); $end $z } \
     let $x = &mut $m(A); attempt(|| *$x = $w($x, $e(B))); }",
    "{ $inline fn $w($x: &($C, $C)) -> ($C, $C) { ($x.1, $x.0) } let mut $x = ($e(C), $e(C)); \
     for _ in 0..$e(u8) % 4 { $x = $w(&$x); } see($x); }",
    // Copies that the callee changes, while the original changes too.
    "{ $inline unsafe fn $w(mut $x: $C, mut $y: $C, $z: *mut $C) -> $C {$fn$bind($x:C)$bind($y:C)\
     $alias(*$z:C)*$z = $e(C); $block see($y); $end $x } let $z = &raw mut $m(C); \
     *$z = $w(*$z, *$z, $z); let $y = *$z; see($w($y, $y, $z)); see($y); }",
    // Writes that a panic interrupts.
    "{ $inline unsafe fn $w($x: &mut $A, $y: &mut $I, $c: bool) {$fn$catch$bind(*$x:A)$bind(*$y:I)\
     *$y = $e(I); $block assert!($c); *$x = $e(A); *$y += 1; $end} \
     attempt(|| $w(&mut $m(A), &mut $m(I), $e(bool))); }",
    "{ $inline unsafe fn $w($x: $A, $c: bool) -> Result<$A, $B> {$fn$read($x:A)\
     if $c { return Err($e(B)); } $block $end Ok($x) } \
     $inline unsafe fn $g($x: $A, $y: $I) -> Result<($A, $I), $B> { let $z = Noisy(2); \
     Ok(($w($w($x, $y & 3 == 0)?, $y & 12 == 4)?, $y)) } \
     match $g($e(A), $e(I)) { Ok($x) => $p(A) = $x.0, Err($x) => $p(B) = $x } }",
    // Constant, unused and optional arguments.
    "{ $inline unsafe fn $w($c: bool, $a: $I, _: $A, $x: Option<&mut $B>) -> $I {$fn$read($a:I)\
     $read($c:bool) if let Some($x) = $x {$bind(*$x:B)$block} $end if $c { $a } else { $k(I) } } \
     see($w($one(true|false), $one(3|$k(I)), $e(A), None)); \
     $w($one(true|$e(bool)), 3, $e(A), Some(&mut $m(B))); }",
    "{ $inline unsafe fn $w($x: *const $C, $c: bool) -> $C {$fn$block let $z = $e(C); $end \
     if $c { *$x } else { $z } } let ($x, $c) = ($e(C), $e(bool)); \
     see($w(if $c { &raw const $x } else { null() }, $c)); }",
    // Addresses that outlive the call, or are compared.
    "{ $inline fn $w<'a>($x: &'a mut $A, $y: &'a mut $A, $c: bool) -> &'a mut $A { \
     $one(|swap($x, $y);) if $c { $x } else { $y } } let $x = $w(&mut $m(A), &mut $m(A), $e(bool)); \
     $bind(*$x:A)*$x = $e(A); $block}",
    "{ $inline fn $w($x: &$C, $y: &$C) -> ($C, bool) { (*$x, std::ptr::eq($x, $y)) } \
     let $x = [$e(C), $e(C)]; see($w(&$x[0], &$x[$e(usize) % 2])); }",
    "{ static mut $g: *mut $C = null::<$C>().cast_mut(); \
     $inline unsafe fn $w($x: *mut $C) { $g = $x; } \
     $inline unsafe fn $h() {$fn$alias(*$g:C)*$g = $e(C); $end} let $x = &raw mut $m(C); \
     $w($x); $alias(*$x:C)*$x = $e(C); $h(); see(*$x); $block $h(); }",
    "{ static mut $g: $I = 7; $inline unsafe fn $w($a: $I) -> $I {$fn$read($a:I)$bind($g:I)\
     $block $g += $a; $end $g } $bind($g:I)for _ in 0..$n { $g ^= $e(I); see($w($e(I))); $block} \
     see($g); }",
    // Closures and trait objects.
    "{ let $y = ($e(A), $e(A)); let mut $w = |mut $x: $A| {$closure$bind($x:A)$block$unbind $x }; \
     let $w = $one(&mut $w|&mut $w as &mut dyn FnMut(_) -> _); see($w($y.0)); see($w($y.1)); }",
    "{ $inline fn $w(mut $f: $one(impl|&mut dyn) FnMut($I, &mut $A), $x: &mut $A, $z: u8) { \
     for $i in 0..$z { $f($i as $I, $x); } } let $y = (&mut $m(A), $e(u8) % 4); \
     $w(&mut |$a: $I, $x: &mut $A| {$closure$read($a:I)$bind(*$x:A)$block}, $y.0, $y.1); }",
    "{ let $x = $e(A); let $f: Box<dyn FnOnce($B) -> ($A, $B)> = Box::new(move |$y| ($x, $y)); \
     $block if $e(bool) { see($f($e(B))); } }",
    "{ unsafe fn $f(mut $x: $A, $y: &$B) -> $A {$fn$bind($x:A)$read(*$y:B)$block $end $x } \
     fn $g($x: $A, _: &$B) -> $A { $x } let $h: [unsafe fn($A, &$B) -> $A; 2] = [$f, $g]; \
     see($f($e(A), &$e(B))); $p(A) = $h[$e(usize) % 2]($e(A), &$e(B)); }",
    "{ let $x: Box<dyn Digest> = if $e(bool) { Box::new($e(A)) } else { Box::new($e(B)) }; \
     $block note($x.digest()); }",
    "{ trait $t { unsafe fn step(&mut self, _: $B) -> $C; } struct $a($A); struct $b($I, Noisy); \
     impl $t for $a { unsafe fn step(&mut self, $y: $B) -> $C {$fn$bind(self.0:A)$read($y:B)$block \
     let $z = $e(C); $end $z } } impl $t for $b { unsafe fn step(&mut self, _: $B) -> $C {$fn\
     $read(self.0:I)self.0 = $l(I); let $z = $e(C); $end $z } } \
     let mut $x: [Box<dyn $t>; 2] = [Box::new($a($e(A))), Box::new($b($e(I), Noisy(3)))]; \
     for $i in 0..$one(1|$n|$e(usize) % 5) { $p(C) = $x[$i % 2].step($e(B)); } }",
];

pub const RECURSION: &[&str] = &[
    "{ unsafe fn $w($d: u8, mut $x: $A, mut $y: $A) -> $A {$fn$bind($x:A)$bind($y:A)$block $end \
     if $d == 0 { return $x; } $w($d - 1, $one($x, $y|$y, $x)) } \
     $p(A) = $w($e(u8) % 5, $e(A), $e(A)); }",
    "{ fn $w($d: u8, $x: $I, $y: $J) -> $I {$fn$read($d:u8)$read($y:J)$read($x:I) \
     if $d == 0 { return $l(I); } let $z = $one($w($d - 1, $l(I), $l(J))|\
     $l(I) $one(+|-|*|^|&) $w($d - 1, $l(I), $y)|$w($d - 1, $x, $l(J)) $one(+|-) $l(I)|\
     $w($d / 2, $l(I), $y) + $w($d / 3, $x, $l(J))); $end $z } see($w($e(u8) % 30, $e(I), $e(J))); }",
    // A call in last place that needs its caller's frame.
    "{ unsafe fn $w($d: u8, $x: &$C) -> $C {$fn let mut $y = $e(C); $read(*$x:C)$bind($y:C)\
     $y = $e(C); $block see(*$x); $end if $d == 0 { *$x } else { $w($d - 1, &$y) } } \
     see($w($e(u8) % 4, &$e(C))); }",
    "{ unsafe fn $w($d: u8, $x: &mut $A) {$fn$catch$bind(*$x:A) $one(|let $g = Noisy($d as u16);) \
     $block assert!($d != $one(0|9)); if $d > 0 { $w($d - 1, $x); } $one(|*$x = $e(A);) $end} \
     attempt(|| $w($e(u8) % 4, &mut $m(A))); }",
    "{ $inline unsafe fn $f($d: u8, mut $x: $A) -> $A {$fn$bind($x:A)$block $end \
     if $d == 0 { $x } else { $g($d - 1, &mut $x, $d as $I) } } \
     $inline unsafe fn $g($d: u8, $x: &mut $A, $y: $I) -> $A {$fn$bind(*$x:A)$read($y:I)\
     let $z = $e(A); $end $f($d / 2, replace($x, $z)) } $p(A) = $f($e(u8) % 9, $e(A)); }",
    "{ fn $w($x: &mut [$I], $s: $I) -> $I {$fn$read($s:I) let [$a, $r @ ..] = $x else { return $s }; \
     $read(*$a:I)*$a = $l(I); let $t = $l(I); $end $w($r, $t) } see($w(&mut $m([I]), $e(I))); }",
    "{ fn $w($x: &mut [$I]) -> $I { if $x.len() < 2 { return $x.first().copied().unwrap_or(1); } \
     let ($a, $b) = $x.split_at_mut($x.len() / 2); swap(&mut $a[0], &mut $b[0]); \
     $w($a) $one(+|-|^) $w($b) * $k(I) } see($w(&mut $m([I])[$e(usize) % $N..])); }",
    "{ struct $t($A, Option<Box<$t>>); let mut $x: Option<Box<$t>> = None; \
     for _ in 0..$e(u8) % 5 { $x = Some(Box::new($t($e(A), $x))); } let mut $y = &mut $x; \
     '$w: while let Some($z) = $y { let $t($a, $r) = &mut **$z; $y = $r; $bind(*$a:A)$loop} \
     see($x.map(|$z| $z.0)); }",
];
