//! Memory that an optimiser may misjudge: bytes that were never written, addresses that are
//! compared, fixed or made from integers, and loads that are valid only behind their guard.

/// Large values of which a variant or a flag leaves a part unwritten, and which are then moved.
pub const PARTLY_WRITTEN: &[&str] = &[
    "{ $inline fn $w($x: &mut Option<$L>, $y: Option<&$L>) { *$x = $one($y.copied()|$y.cloned()|\
     match $y { Some($z) => Some(*$z), None => None }|$y.map(|$z| *$z).or(*$x)); } \
     let ($y, $x) = ($e(L), &mut $m(Option<L>)); \
     for $c in black_box([$e(bool), false, true]) { $w($x, $c.then_some(&$y)); see(*$x); } }",
    "{ $inline unsafe fn $w($x: *const $L, $a: $I) -> Choice<$L, $I> { let $z = match $a & 3 { \
     0 => Choice::One(*$x), 2 => Choice::Two($a, *$x), 1 => Choice::Other($a), _ => Choice::Empty }; \
     $one(|note($a as u64);|black_box(());) $one($z|black_box($z)|[$z, Choice::Empty][$a as usize >> 2 & 1]) } \
     let $y = $e(L); for $a in black_box([$e(I), 1, 2]) { \
     see($w(if $a & 1 == 0 { &raw const $y } else { null() }, $a)); } }",
    "{ $inline fn $w($x: &mut Vec<Option<[$I; $q]>>, $y: &[$I]) { let $z = $one(\
     $y.first_chunk().copied()|$y.last_chunk().copied()|<[$I; $q]>::try_from($y).ok()); \
     $one($x.push($z)|$x.insert(0, $z)|$x.extend([$z, None])); } const $q: usize = $one(3|9|16|40); \
     let (mut $x, $y) = (Vec::new(), varied!($I, 41, $k(u64))); \
     for $i in black_box([$e(usize) % 42, $q, 0]) { $w(&mut $x, fenced(&$y[..$i])); } see($x); }",
    "{ $inline unsafe fn $w($x: &mut (bool, MaybeUninit<$L>), $y: Option<&$L>) { \
     let mut $z = MaybeUninit::uninit(); if let Some($y) = $y { $z.write(*$y); } \
     *$x = ($y.is_some(), $z); } let (mut $x, $y) = ((false, MaybeUninit::uninit()), $e(L)); \
     for $c in black_box([$e(bool), false]) { $w(&mut $x, $c.then_some(&$y)); let $z = $x; \
     if $z.0 { see($z.1.assume_init()); } } }",
    "{ $inline fn $f($x: Result<&$L, $I>) -> Result<($L, $I), $I> { Ok((*$x?, $k(I))) } \
     $inline unsafe fn $w(mut $x: Option<$L>) -> Option<$L> {$fn$bind($x:Option<L>)$block $end $x } \
     let $y = $e(L); for $a in black_box([$e(I), 0, 1]) { \
     let $x = $f(if $a & 1 == 0 { Ok(&$y) } else { Err($a) }); see($w($x.ok().map(|$z| $z.0))); } }",
    // The source is gone, or holds something else, by the time of the move.
    "{ let mut $x: Option<$L> = None; for $i in 0..$e(u8) % 5 { let mut $y = Box::new($e(L)); \
     let $z = $x; $x = ($i & 1 == $one(0|1)).then(|| *$y); $bind(*$y:L)$block see($z); } see($x); }",
];

/// Objects that are alive together have different addresses, however equal their bytes.
pub const COMPARED_ADDRESSES: &[&str] = &[
    "{ $inline fn $w($x: &$L) -> (bool, $L) { let $y = *$x; \
     ($one(ptr::eq(&$y, $x)|(&raw const $y).addr() == ptr::from_ref($x).addr()|\
     (ptr::from_ref($x)..ptr::from_ref($x).wrapping_add(1)).contains(&&raw const $y)), \
     $one($y|$const(L))) } see($w(&$e(L))); see($w(black_box(&$const(L))).0); }",
    "{ static $g: $L = $const(L); $inline fn $w($x: &$L) -> bool { ptr::eq($x, &$g) } \
     let ($x, $y) = ($g, $one($g|$const(L))); $read($x:L)$one(|$block) \
     see(($w(&$x), $w(&$g))); see(ptr::eq(&$x, &$y)); }",
    "{ $inline fn $w($x: &$C, $y: &$C) -> $C { note(ptr::eq($x, $y) as u64); *$y } \
     let $x = $e(C); let $y = $one($x|$w(&$x, &$x)); let $z = [$y, $x]; \
     see($w(&$x, if $e(bool) { &$y } else { &$x })); see($w(&$z[$e(usize) % 2], &$z[1])); }",
    // A result is not yet in the place that it goes to.
    "{ $inline fn $w($x: *const $L, $y: &$L) -> $L { let $z = *$y; \
     note(ptr::eq(&$z, $one($x|$y)) as u64); $z } let (mut $x, $y) = ($e(L), $e(L)); \
     for _ in 0..$n { $x = $w(&raw const $x, &$y); } see($x); }",
    "{ unsafe fn $w($d: u8, $x: *const $C, $y: $C) -> u8 { let $z = $y; \
     let $c = ptr::eq($x, &$z) as u8; if $d == 0 { $c } else { $one($c +|) $w($d - 1, &$z, $y) } } \
     see($w($e(u8) % 4, null(), $e(C))); }",
];

/// Pointers that leave their object, which only wrapping arithmetic allows.
pub const WRAPPING_POINTERS: &[&str] = &[
    // The pointer may miss its end, and then a bounds check ends the loop.
    "{ $inline fn $w(mut $x: *const $I, $y: *const $I, $t: &[$J]) -> $J {$fn \
     let (mut $i, mut $s) = (0, $k(J)); while $x $one(!=|!=|<) $y { $read($t[$i]:J)$read($s:J)\
     $s = $one($s * 31 ^ $t[$i]|$t[$i] + $l(J)); $i += 1; \
     $x = $x.$one(wrapping_add|wrapping_byte_add)($one(2|3|4|8)); }$end $s } \
     let ($x, $t) = (varied!($I, 48, 1), varied!($J, 16, $k(u64))); \
     for $i in black_box([$e(usize) % 48, 23, 24, 1]) { \
     attempt(|| see($w($x.as_ptr(), $x.as_ptr().wrapping_add($i), black_box(&$t)))); } }",
    "{ $inline fn $w($x: *const $I, mut $y: *const $I, $t: &mut [$J]) { let mut $i = 0; \
     while $y != $x { $t[$i] $one(|+|^)= $i as $J; $i += 1; $y = $y.wrapping_sub($one(2|3|4)); } } \
     let ($x, $t) = (varied!($I, 48, 1), &mut $m([J])); for $i in black_box([$e(usize) % 48, 13]) { \
     attempt(|| $w($x.as_ptr(), $x.as_ptr().wrapping_add($i), black_box(&mut $t[..]))); } }",
    // Round the end of the address space.
    "{ $inline fn $w(mut $x: *const $I, $y: *const $I) -> (usize, bool) { let ($z, mut $i) = ($x, 0); \
     while $x $one(!=|<|<=|>) $y && $i < 40 { $x = $x.$one(wrapping_add|wrapping_sub)($n); $i += 1; } \
     ($i + $x.addr(), $x $one(<|>=) $z && !$x.is_null()) } \
     for ($a, $b) in black_box([($e(usize), $e(usize)), (usize::MAX - 31, usize::MAX), (32, 0)]) { \
     see($w(ptr::without_provenance($a), ptr::without_provenance($b))); } }",
    // Far away and back again.
    "{ $inline unsafe fn $w($x: *mut $C, $i: usize, $j: usize) -> $C {$fn \
     let $y = $x.wrapping_add($i).$one(wrapping_sub($j)|wrapping_offset(($j as isize).wrapping_neg())); \
     $alias(*$x:C)$alias(*$y:C)*$x = $e(C); *$y = $e(C); $block $end *$x } \
     let $i = $e(usize); see($w(&raw mut $m(C), $i, $one($i|black_box($i)))); }",
    "{ let ($x, $y) = (&raw mut $m(C), &raw mut $m(C)); \
     let $z = $one($x.wrapping_byte_add($y.addr().wrapping_sub($x.addr()))|$x.with_addr($y.addr())); \
     see(($z == $y, $x.wrapping_byte_sub(black_box($x).addr()).is_null())); \
     let $z = $z.with_addr($x.addr()); $alias(*$x:C)$alias(*$z:C)*$z = $e(C); see(*$x); $block}",
    "{ let mut $y = $e([I]); let $x = $y.as_mut_ptr().wrapping_sub($one(1|1000)); \
     let $z = $y.as_ptr().addr().wrapping_sub($x.addr()) / size_of::<$I>(); \
     for $i in 0..$e(usize) % ($N + 1) { $read($i:usize)*$x.wrapping_add($z + $i) ^= $l(I); } see($y); }",
];

/// Memory at a constant address, as firmware has.
pub const FIXED_ADDRESSES: &[&str] = &[
    "{ const $g: *mut $C = $at as *mut $C; \
     $apart unsafe fn $f($x: &mut $C) {$fn$bind(*$x:C)$one(|$block) *$x = $e(C); $end} \
     $apart fn $h($x: &$C) -> $C { *$x } $apart unsafe fn $w() { $f(&mut *$g) } \
     $g.write($e(C)); $one($f(&mut *$g)|$w()); see(*$g); *$g = $e(C); let $y = $h(&*$g); \
     *$g = $e(C); see($y); $bind(*$g:C)$block see(*$g); }",
    "{ const $g: *mut $I = $at as *mut $I; $apart unsafe fn $w($x: *mut $I, $a: $I) -> $I { \
     $one(*$x += $a|*$x = $a|$x.add(1).write(*$x ^ $a)); *$x } let ($a, $b) = ($e(I), $e(I)); \
     (*$g, *$g.add(1), *$g.add(2)) = ($a, $b, 0); for $i in 0..$n { *$g ^= $w($g$one(|.add(1)), $i); } \
     see((*$g, $g.add(1).$one(read|read_volatile)())); }",
    "{ const $g: *mut [$I; $N] = $at as *mut _; $apart fn $w($x: &mut [$I], $a: $I) {$fn$read($a:I)\
     $one($x.fill($a)|$x.reverse()|for $y in $x { $read(*$y:I)*$y = $l(I); }); $end} \
     $g.write($e([I])); let $a = $e(I); (*$g)[1] = $a; $w(&mut (&mut *$g)[$one(0|1)..], $a + 1); \
     see((*$g)[1]); $bind(*$g:[I])$block see(*$g); }",
    // The same bytes, once by a constant and once by a pointer of which nothing is known.
    "{ $apart unsafe fn $w($x: *mut $C) -> $C {$fn let $y = $at as *mut $C; $alias(*$x:C)$alias(*$y:C)\
     *$y = $e(C); *$x = $e(C); see(*$y); $block $end *$x } \
     let $b = $e(C); for $a in [0, 2048] { (($at + $a) as *mut $C).write($b); } \
     see($w(black_box(($at + $one(0|0|2048)) as *mut $C))); }",
];

/// Pointers that are made from integers, and so may reach whatever has been exposed. The address
/// is always used: LLVM forgets an exposure whose result is not.
pub const EXPOSED: &[&str] = &[
    "{ $apart unsafe fn $w($x: &mut $C, $a: usize) -> $C {$fn let $y = &raw mut *$x; \
     let $b = $one(black_box|)($y.expose_provenance()); $alias(*$y:C)let $z = ($e(C), $e(C)); \
     *$y = $z.0; if $a == $b { *ptr::with_exposed_provenance_mut::<$C>($a) = $z.1; } $end *$y } \
     let $x = &mut $m(C); let $a = black_box(ptr::from_mut($x).addr() + $one(0|0|0|1)); see($w($x, $a)); }",
    "{ $apart unsafe fn $w($x: &mut $I, $a: usize, $z: $I) -> $I { let $y = &raw mut *$x; \
     black_box($one($y as usize|$y.expose_provenance() ^ $a)); let mut $s = 0; for _ in 0..$one(1|$n) { \
     *$y += 1; $one(*($a as *mut $I) ^= $z|$s += *($a as *const $I)); $s ^= *$y; *$y = $s; } $s } \
     let $z = $e(I); let $x = &mut $m(I); let $a = black_box(ptr::from_mut($x).addr()); see($w($x, $a, $z)); }",
    "{ let mut $x = $e(C); let $y = &raw mut $x; let $a = $y as usize; let $b = $e(usize); \
     let $z = ($one($a|$a ^ $b ^ black_box($b)|!black_box(!$a)|usize::from_be_bytes($a.to_be_bytes())|\
     $a / 2 * 2 + $a % 2)) as *mut $C; $alias(*$y:C)$alias(*$z:C)*$z = $e(C); see(*$y); $block see(*$z); }",
    "{ static mut $g: usize = 0; $apart unsafe fn $f($x: *mut $C) { $g = $x as usize; } \
     $apart unsafe fn $h($y: $C) -> $C { ($g as *mut $C).replace($y) } let mut $x = $e(C); \
     let $z = &raw mut $x; $f($z); $alias(*$z:C)*$z = $e(C); see($h($e(C))); see(*$z); $block}",
    // The address comes from one object, and the provenance from another.
    "{ let (mut $x, mut $y) = ($e(C), $e(C)); let $z = (&raw mut $x, &raw mut $y); \
     let ($a, $b) = ($z.0 as usize, $z.1 as usize); let $d = $one(black_box|)($b.wrapping_sub($a)); \
     *($a.wrapping_add($d) as *mut $C) = $e(C); see((*$z.0, *$z.1)); }",
];

/// A static that is reached through a reference, which the callee may be told is always the same.
pub const BORROWED_STATICS: &[&str] = &[
    "{ static mut $g: $C = $const(C); \
     $apart unsafe fn $f($x: *mut $C) {$fn$alias(*$x:C)$one(|bulk!();) $block *$x = $e(C); $end} \
     $apart unsafe fn $w($x: &mut $C) -> $C {$fn$bind(*$x:C)*$x = $e(C); $f($x); see(*$x); \
     $one(|$block) $end *$x } see($w(&mut *&raw mut $g)); see($g); }",
    "{ static mut $g: $I = 1; $apart unsafe fn $f($x: *mut $I, $y: &[$J]) {$fn for &$b in $y { \
     $read($b:J)$read(*$x:I)*$x = *$x * 3 + $l(I); } $one(|bulk!();) $end} \
     $apart unsafe fn $w($x: &mut $I, $y: &[$J]) -> $I { *$x = $k(I); $f($x, $y); \
     let $z = *$x; *$x = $k(I); $z } let $y = $e([J]); \
     for _ in 0..$one(1|$n) { see($w(&mut *&raw mut $g, black_box(&$y))); } }",
    "{ static mut $g: [$I; $N] = [3; $N]; $apart unsafe fn $f($x: *const $I, $i: usize) -> $I { \
     $one(|bulk!();) *$x.add($i % $N) } $apart unsafe fn $w($x: &mut [$I; $N], $i: usize) -> $I { \
     $x[$i % $N] = $k(I); let $z = $f($x.as_ptr(), $i); $x[$i % $N] = $k(I); $z } \
     see($w(&mut *&raw mut $g, $e(usize))); $bind($g:[I])$block see($g); }",
    "{ static mut $g: ($C, $C) = ($const(C), $const(C)); $apart unsafe fn $f($x: &mut $C, $y: &mut $C) \
     {$fn$bind(*$x:C)$bind(*$y:C)$block swap($x, $y); $end} $apart unsafe fn $w($x: &mut ($C, $C)) \
     {$fn$bind($x.0:C)$x.1 = $e(C); $f(&mut $x.0, &mut $x.1); see($x.1); $end} \
     $g.0 = $e(C); $w(&mut *&raw mut $g); see($g); }",
];

/// Loads that need more alignment than their pointer always has.
pub const OVER_ALIGNED: &[&str] = &[
    "{ $inline unsafe fn $w($x: &[u8; $one(16|32)], $y: &[bool], mut $s: Vector) -> Vector { \
     for &$c in $y { if $c { let $z = *$x.as_ptr().cast::<Vector>(); \
     $s = $one($s.plus($z)|$s.plus($z.xor(Vector::all($k(u8))))|$s.xor($z.plus($z))); } \
     $s = $s.plus($one($s|Vector::all(3))); } $s } let $x = Aligned(varied!(u8, 64, $k(u64))); \
     for $i in black_box([$e(usize) % 32, 16, 1]) { let $y = [$i % 16 == 0, false, $i == 16]; \
     see($w($x.0[$i..].first_chunk().unwrap(), black_box(&$y), Vector::all($k(u8)))); } }",
    "{ #[derive(Clone, Copy)] #[repr(C, align($one(16|32|64)))] struct $t([$I; 4]); \
     $inline unsafe fn $w($x: &[u8; 64], $c: bool, $z: u8) -> ([$I; 4], usize) { \
     let ($y, mut $s) = ($x.as_ptr().cast::<$t>(), $t([1; 4])); for $i in 0..$z { \
     if $one($c|$y.is_aligned()|$c && $i > 0) { let $a = *$y; $s.0 = [$a.0[0] + $s.0[1], \
     $a.0[1] + $s.0[2], $a.0[2] + $s.0[3], $a.0[3] + $s.0[0]]; } } ($s.0, $y.addr() % 64) } \
     let $x = Aligned(varied!(u8, 160, $k(u64))); for $i in black_box([$e(usize) % 96, 64, 8]) { \
     see($w($x.0[$i..].first_chunk().unwrap(), $i % 64 == 0, $e(u8) % 5)); } }",
    "{ $inline unsafe fn $w($x: &mut [u8; 32], $c: bool) -> usize { let $y = $x.as_mut_ptr(); \
     let $z = if $c { *$y.cast::<$one(Vector|u128|u64)>() } else { \
     std::mem::zeroed() }; $y.add($one(0|1|16)).cast::<Vector>().write_unaligned(Vector::all(7)); \
     see($z); $y.addr() & $one(3|7|15) } let mut $x = Aligned(varied!(u8, 64, $k(u64))); \
     for $i in black_box([$e(usize) % 32, 16, 3]) { \
     see($w($x.0[$i..].first_chunk_mut().unwrap(), $i % 16 == 0)); } see($x.0); }",
    "{ #[repr(align($one(32|64|256|4096)))] struct $t($A); $inline unsafe fn $w(mut $x: $t) -> $t {$fn\
     $bind($x.0:A)see(black_box(&raw const $x).addr() % align_of::<$t>()); $block $end $x } \
     let $x = $one(|Box::new)($w($t($e(A)))); \
     see(black_box(&raw const $x.0).addr() % align_of::<$t>()); note($x.0.digest()); }",
];
