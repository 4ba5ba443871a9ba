//! Loops, in the shapes that an optimiser rewrites and in those that it must leave alone.

/// Loops over slices, in the shapes that are unrolled or become vector loops, fills and copies.
pub const SLICES: &[&str] = &[
    "for $x in $m([I])[$e(usize) % $N..].iter_mut()$one(||.rev()) { $read(*$x:I)*$x = $one($e(I)|$l(I)); }",
    "for ($x, &$y) in $m([I]).iter_mut().zip(&$m([J])[$e(usize) % $N..])$one(||.rev()) \
     { *$x = (*$x).$one(wrapping_add|wrapping_sub|wrapping_mul|saturating_add|saturating_sub|min|max)\
     ($y as $I $one(|>> 3|& 21|^ 1)); }",
    "for ($x, &$y) in $m([F]).iter_mut().zip(&$m([I])) { *$x = *$x $one(+|-|*|/) $y as $F; }",
    "for ($y, $x) in $m([I]).iter_mut().enumerate() { $read(*$x:I)$read($y:usize)*$x ^= $one($e(I)|$l(I)); }",
    "{ let $x = &mut $m([I]); let $y = &$m([I]); for $z in $one(0|1)..$e(usize) % ($N + 1) \
     { $x[$z] = if $y[$z] $one(<|>|==) $x[$z] { $k(I) } else { $y[$z] $one(+|^|*) $k(I) }; } }",
    "{ let $x = &mut $m([I]); let $y = $e(usize) % 9; for $z in $y..$N \
     { $one($x[$z] = $x[$z - $y]|$x[$z - $y] = $x[$z]) $one(|+ 1|^ $x[$z]); } }",
    "{ let $x = $m([I]).as_mut_ptr(); let ($y, $z) = ($e(usize) % $N, $e(usize) % $N); \
     for $w in 0..$N - $y.max($z) { *$x.add($y + $w) = *$x.add($z + $w) $one(|+ 3|>> 1); } }",
    "{ let mut $y = $e(J); for &$x in &$m([I])[..$e(usize) % ($N + 1)] \
     { $y $one(+|^|&|-|*)= $x as $J; } $p(J) = $y; }",
    "for $x in $m([I]).chunks$one(|_exact)_mut($n) { $x[0] ^= $x[$x.len() - 1]; $x.reverse(); }",
    "$m([C])[$e(usize) % $N..].fill($e(C));",
    "{ let $x = $e(usize) % $N; $m([C])[$x..].copy_from_slice(&$m([C])[..$N - $x]); }",
    "{ let $x = $e(usize) % $N; $m([I]).copy_within($x.., $e(usize) % ($x + 1)); }",
    "$m([C]).swap($e(usize) % $N, $e(usize) % $N);",
    "{ let $x = &raw mut $m([I]) as *mut u8; let $y = size_of::<[$I; $N]>(); \
     if $y >= size_of::<$J>() + 5 { let $z = ($x.add($n) as *mut $J).read_unaligned(); \
     ($x.add($n) as *mut $J).write_unaligned($z ^ $e(J)); } }",
    "for ($x, &$y) in $m([I]).iter_mut().zip(&$m([J])[$e(usize) % $N..]) \
     { $read($y:J)$read(*$x:I)$one(||if $l(I) > $l(I)) { *$x = $l(I); } }",
    "for (($x, &$y), &$z) in $m([F]).iter_mut().zip(&$m([F])).zip(&$m([I])[$n % $N..]) \
     { $read($z:I)$read($y:F)$read(*$x:F)*$x = $l(F); }",
    "{ let (mut $s, mut $t) = ($e(J), $e(I)); for &$x in &$m([I])[$e(usize) % $N..] { $read($x:I)\
     $s = $s.$one(wrapping_add|wrapping_sub|wrapping_mul|min|max)($l(J)); \
     $t $one(+|^|&)= $l(I); } see(($s, $t)); }",
    "{ let mut $s = $e(I); for $x in &mut $m([I]) { let $t = *$x; $read($t:I)$read($s:I)\
     *$x = $l(I); $s = $one($t|$l(I)|$s + $t|$s + $k(I)); } see($s); }",
    "{ let $x = $m([I]).windows(2).map(|$y| $read($y[0]:I)$read($y[1]:I)$l(J)).collect::<Vec<_>>(); \
     see($x); }",
    "{ let $x = &$m([I])[..$e(usize) % ($N + 1)]; see($x.iter().$one(any|all)(|&$y| $read($y:I)\
     $l(I) $one(<|!=|==) $l(I))); see($x.iter().copied().$one(min|max|last)()); }",
    "{ let mut $x = Vec::new(); $x.extend($m([I]).iter().copied().filter(|&$y| $read($y:I)$l(I) \
     < $l(I))); $one($x.dedup()|$x.reverse()|$x.truncate($n)|$x.resize($N, 3)); see($x); }",
    "{ let $x = &mut $m([I]); for $i in 1..$e(usize) % ($N + 1) { let mut $j = $i; \
     while $j > 0 && $x[$j - 1] > $x[$j] { $x.swap($j - 1, $j); $j -= 1; } } }",
    "{ let $x = &mut $m([I]); let (mut $i, mut $j) = ($e(usize) % $N, $N - 1); while $i < $j \
     { $read($x[$j]:I)$read($x[$i]:I)($x[$i], $x[$j]) = ($l(I), $x[$i]); $i += 1; $j -= $one(0|1); } \
     see(($i, $j)); }",
    "{ let mut $h = [0 as $J; 8]; for &$x in &$m([I]) { $h[$x as usize % 8] += 1; } see($h); }",
];

/// Loops in functions that know neither their slices nor their bounds. Many end in a panic, which
/// must come after exactly the right writes.
pub const KERNELS: &[&str] = &[
    "{ $inline fn $w($x: &mut [$I], $y: &[$J], $z: usize, $a: $I) {$fn$read($a:I) \
     for $i in $one(0..$z|1..$z|0..=$z|(0..$z).rev()|(0..$z).step_by($n)|$z..$x.len()) \
     { $read($i:usize)$read($y[$one($i|$i|$i + 1|$i * 2|$i / 2|$z - $i)]:J)$read($x[$i]:I)\
     $x[$i] = $l(I); }$end } \
     attempt(|| $w(&mut $m([I])[$n % 3..], &$m([J])[$n % 3..], $e(usize) % ($N + 3), $e(I))); }",
    "{ $inline fn $w($x: &[$I], $y: &[$I], $z: usize) -> $J {$fn let mut $s = $k(J); \
     for $i in 0..$z { $read($y[$i]:I)$read($x[$i]:I)$one(||if $l(I) == $l(I) { break; }) \
     $s $one(+|-|^)= $l(J); }$end $s } \
     attempt(|| see($w(&$e([I]), &$e([I])[$n % 3..], $e(usize) % ($N + 2)))); }",
    "{ $inline fn $w($x: &mut [$F], $y: &[$F], $a: $F) -> $F {$fn$read($a:F) let mut $s = 0.0; \
     for $i in 0..$x.len() { $read($y[$i]:F)$read($x[$i]:F)$x[$i] = $l(F); $one(|$s += $l(F);) }$end \
     $s } attempt(|| see($w(&mut $m([F])[$e(usize) % $N..], &$m([F])[$n % 3..], $e(F)))); }",
    // Rows and columns.
    "{ $inline fn $w($x: &mut [$I], $y: &[$J], $r: usize, $c: usize) {$fn for $i in 0..$r { \
     for $j in $one(0|0|$i|1)..$c { $read($j:usize)$read($y[$one($j * $r + $i|$j|$i|$i + $j)]:J)\
     $read($x[$i * $c + $j]:I)$x[$one($i * $c + $j|$i * $c + $j|$i|$j)] = $l(I); } }$end } \
     let $c = 1 + $e(usize) % $N; \
     attempt(|| $w(&mut $m([I]), &$m([J]), $N / $c + $one(0|0|1), $c)); }",
    "{ $inline fn $w($x: &mut [$I], $y: &[$I], $z: usize) { for $i in 0..$z { for $j in 0..$z { \
     $one(|$x[$i * $z + $j] = 0;) for $h in 0..$z { $x[$i * $z + $j] += $y[$i * $z + $h] * \
     $y[$h * $z + $j]; } } } } attempt(|| $w(&mut $m([I]), &$m([I]), $e(usize) % ($N / 8 + 3))); }",
    // Tests that the loop does not change.
    "{ $inline unsafe fn $w($x: &mut [$I], $c: bool, $a: $J) {$fn$read($a:J)$read($c:bool) \
     '$w: for $y in $x { $bind(*$y:I)if $c { *$y = $l(I); } else {$loop} \
     match $a { 0 => continue, 1 => break, 2 | 3 => *$y += 1, _ => *$y ^= $l(I) } }$end } \
     $w(&mut $m([I])[$e(usize) % $N..], $e(bool), $e(J) % 6); }",
    // What a loop that never runs must not do.
    "{ $inline unsafe fn $w($x: *const $I, $a: $I, $z: usize, $c: bool) -> $I { let mut $s = 1; \
     for $i in 0..$z { if $one($c|true) { $s += *$x + 100 / $a + $i as $I; } } $s } \
     let ($y, $z) = ($e(I), $e(usize) % 3); let $x = if $z == 0 { null() } else { &raw const $y }; \
     attempt(|| see($w(black_box($x), $e(I) % 3, black_box($z), $e(bool)))); }",
    // Pointers that may overlap, and one that may point into what the loop writes.
    "{ $inline unsafe fn $w($x: *mut $I, $y: *const $I, $a: *const $I, $z: usize) {$fn \
     for $i in $one(0..$z|0..$z|(0..$z).rev()) { $read(*$a:I)$read(*$y.add($i):I)\
     *$x.add($i) = $one($l(I)|$l(I)|*$y.add($i)|*$a); }$end } let $x = $m([I]).as_mut_ptr(); \
     let ($i, $j) = ($e(usize) % usize::min($N, 18), $e(usize) % usize::min($N, 18)); \
     $w($x.add($i), $x.add($j), $x.add($e(usize) % $N), $N - $i.max($j)); }",
    "{ $inline fn $w($x: &[Cell<$I>], $y: &[Cell<$I>], $s: &Cell<$I>) { \
     for ($a, $b) in $x.iter().zip($y) { $a.set($b.get() $one(+|^) $s.get()); \
     $one(|$s.set($s.get() + 1);) } } let $x = Cell::from_mut(&mut $m([I])[..]).as_slice_of_cells(); \
     $w(&$x[$e(usize) % $N..], &$x[$n % $N..], &$x[$e(usize) % $N]); }",
    // A narrow counter that wraps, as an index.
    "{ $inline fn $w($x: &mut [$I], mut $i: $one(u8|i8|u16), $z: u8) -> $I {$fn let mut $s = $k(I); \
     for _ in 0..$z { let $j = $i as usize $one(% $x.len()|& 1|% 128 / 2); $s += $x[$j]; \
     $x[$j] = $i as $I * $k(I); $i $one(+|-)= $n; }$end $s + $i as $I } \
     attempt(|| see($w(&mut $m([I]), $one($e(u8)|250u8|120u8) as _, $e(u8)))); }",
    // Several exits, each with values of its own.
    "{ $inline unsafe fn $w($x: &[$I], mut $a: $A) -> ($A, usize) {$fn$bind($a:A) let mut $i = 0; \
     '$w: while $i < $x.len() { let $y = $x[$i]; $read($y:I)$i += $one(1|1|2|1 + $y as usize % 3); \
     if $l(I) == $l(I) { return ($a, $i + 100); } $loop }$end ($a, $i) } \
     see($w(&$e([I])[$e(usize) % $N..], $e(A))); }",
    "{ $inline unsafe fn $w($x: &mut [$A], $y: &$A, $z: usize) {$fn$read(*$y:A) \
     '$w: for $i in 0..$z { let $g = Noisy($i as u16); $bind($x[$i]:A)$x[$i] = $e(A); $loop }$end } \
     let mut $x = [$e(A), $e(A), $e(A)]; attempt(|| $w(&mut $x, &$m(A), $e(usize) % 5)); see($x); }",
];

/// Loops around any statements.
pub const LOOPS: &[&str] = &[
    "'$w: for $x in (0..$one(|=)$n$I)$one(||.rev()|.step_by(2)) {$read($x:I)$loop}",
    "'$w: for $x in $e(usize) % 3..$e(usize) % 12 {$read($x:usize)$loop}",
    "{ let mut $x = $e(I); let $y = $x.wrapping_add($n * 3); \
     '$w: while $x != $y { $x = $x.wrapping_add($one(1|3)); $read($x:I)$loop} }",
    "'$w: for $x in $m(Vec<A>).iter_mut().take(6) {$bind(*$x:A)$loop}",
    "'$w: for mut $x in [$e(A), $e(A)] {$bind($x:A)$loop}",
    "'$w: for $x in &mut $m([I])[..$e(usize) % usize::min($N, 20)] {$bind(*$x:I)$loop}",
    "{ let mut $x = $e(I); let mut $i = $e(u8) % 6; '$w: loop { $read($x:I)let $y = $x; \
     $x = $l(I); if $i == 0 { see($y); break; } $i -= 1; $loop} see($x); }",
    "{ let ($x, $y) = ($e(I), $e(I)); let mut $s = $k(J); for $i in ($x..$one(|=)$y)\
     $one(||.rev()|.step_by($n)).take(40) { $read($i:I)$s += $l(J); } see($s); }",
    "{ let mut $i = <$I>::$one(MAX|MAX - 9|MIN + 3|MIN); let mut $s = $k(J); for _ in 0..$e(u8) % 40 \
     { $i $one(+|-)= $n; $s += $i as $J * $k(J); $one(|if $i < $k(I) { $s ^= 1; }) } see(($i, $s)); }",
    "{ let mut $s = $k(J); for $i in <$I>::MAX - ($e(u8) % 40) as $I..$one(|=)<$I>::MAX \
     { $read($i:I)$s $one(+|^)= $l(J); } see($s); }",
    "{ let (mut $a, mut $b, mut $c) = ($e(C), $e(C), $e(C)); '$w: for _ in 0..$e(u8) % 7 { \
     ($a, $b, $c) = ($b, $c, $a); $read($a:C)$bind($b:C)$loop} see(Record($a, $b, $c)); }",
    "{ let mut $x = [varied!($I, 5, $k(u64)), varied!($I, 5, 1), varied!($I, 5, 2)]; \
     '$w: for $i in 0..$one(3|$e(usize) % 4) { for $j in $one(0|1|$i)..$one(5|$e(usize) % 6) { \
     $read($x[($i + 1) % 3][$j]:I)$x[$i][$j] += $l(I); $unbind$one(|$loop) } } see($x); }",
    // A state machine, whose threading makes a loop with several entries.
    "{ let mut $s = $e(u8) % 3; '$w: for _ in 0..$e(u8) % 9 { match $s { 0 => { $s = 1; $loop} \
     1 => $s = if $e(bool) { 2 } else { 0 }, _ => { $s = $one(0|1); $loop} } } see($s); }",
    "{ let mut $x = [$e(A), $e(A), $e(A)].into_iter(); '$w: while let Some(mut $y) = $x.next() \
     {$bind($y:A)$loop} see($x.next()); }",
    // More values than registers, alive across a loop.
    "{ let mut $x = varied!($I, 18, $k(u64)); let mut $y = varied!($F, 18, $k(u64)); \
     '$w: for _ in 0..$e(u8) % 5 { $loop \
     $x = [$x[1] ^ $x[17], $x[2], $x[3] + $x[0], $x[4], $x[5], $x[6] * $x[9], $x[7], $x[8], $x[9], \
     $x[10], $x[11] - $x[2], $x[12], $x[13], $x[14], $x[15], $x[16], $x[17], $x[0] ^ $e(I)]; \
     $y.swap(0, 17); $y[3] += $y[17]; } see($x); see($y); }",
];
