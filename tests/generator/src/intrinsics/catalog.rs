//! The intrinsics of a target, and the types that they take.
//!
//! `x86_64.txt` and `aarch64.txt` list intrinsics that Rust 1.89 has, by signature:
//!
//! ```text
//! + avx2,fma                                    what follows needs these features, and those above
//! <0-7> m128i i32 -> m128i: _mm_insert_epi16    a constant's range, the arguments, and the result
//! <1|2|4|8> * [m128i] -> m128: _mm_i32gather_ps a choice of constants, a pointer, and indices
//! ```
//!
//! An indented line goes on with the names. Of AVX-512's masked forms, one in three is listed.

use std::sync::LazyLock;

pub struct Catalog {
    /// Each level has the features of the ones before it too.
    pub levels: Vec<Level>,
    /// One type of each size, from a byte up to the widest register.
    pub widths: &'static [Width],
    /// The macro that asks whether the CPU has a feature.
    pub detector: &'static str,
}

pub struct Level {
    pub features: &'static str,
    pub intrinsics: Vec<Intrinsic>,
}

#[derive(Clone, Default)]
pub struct Intrinsic {
    pub name: &'static str,
    /// The values that each generic constant may have.
    pub constants: Vec<Vec<u32>>,
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Value(Type),
    Pointer,
    /// The offsets of a gather or a scatter, which must stay within the memory.
    Indices(Type),
}

/// A type, with templates in which each `$` is a value.
pub struct Width {
    pub ty: Type,
    /// Combines two values, and loses no bit of either.
    pub merge: &'static str,
    /// Make this type from values of the width below.
    pub widen: &'static [&'static str],
    /// Make the width below from this type.
    pub narrow: &'static [&'static str],
}

/// A scalar, a vector such as `m128d` or `i8x16`, or a tuple of vectors such as `i8x16x2`.
#[derive(Clone, Copy, PartialEq)]
pub struct Type(pub &'static str);

const fn width(
    name: &'static str,
    merge: &'static str,
    widen: &'static [&'static str],
    narrow: &'static [&'static str],
) -> Width {
    Width { ty: Type(name), merge, widen, narrow }
}

const U8: Width = width("u8", "u8::wrapping_add($, $)", &[], &[]);
const U16: Width = width("u16", "u16::wrapping_add($, $)", &["($ as u16)"], &["($ as u8)"]);
const U32: Width =
    width("u32", "u32::wrapping_add($, $)", &["($ as u32)", "($ as i16 as u32)"], &["($ as u16)"]);

const X86_WIDTHS: &[Width] = &[
    U8,
    U16,
    U32,
    width("u64", "u64::wrapping_add($, $)", &["($ as u64)", "($ as i32 as u64)"], &["($ as u32)"]),
    width(
        "m128i",
        "_mm_add_epi64($, $)",
        &["_mm_set1_epi64x($ as i64)", "_mm_cvtsi64_si128($ as i64)"],
        &["(_mm_cvtsi128_si64($) as u64)"],
    ),
    width(
        "m256i",
        "_mm256_castps_si256(_mm256_xor_ps(_mm256_castsi256_ps($), _mm256_castsi256_ps($)))",
        &[
            "_mm256_zextsi128_si256($)",
            "_mm256_set_m128i($, $)",
            "_mm256_insertf128_si256::<1>(_mm256_castsi128_si256($), $)",
        ],
        &["_mm256_castsi256_si128($)", "_mm256_extractf128_si256::<1>($)"],
    ),
    width(
        "m512i",
        "_mm512_add_epi64($, $)",
        &["_mm512_zextsi256_si512($)", "_mm512_inserti64x4::<1>(_mm512_castsi256_si512($), $)"],
        &["_mm512_castsi512_si256($)", "_mm512_extracti64x4_epi64::<1>($)"],
    ),
];

const NEON_WIDTHS: &[Width] = &[
    U8,
    U16,
    U32,
    width("u32x2", "vadd_u32($, $)", &["vdup_n_u32($)"], &["vget_lane_u32::<1>($)"]),
    width(
        "u32x4",
        "vaddq_u32($, $)",
        &["vcombine_u32($, $)"],
        &["vget_low_u32($)", "vget_high_u32($)"],
    ),
];

static X86: LazyLock<Catalog> = LazyLock::new(|| Catalog {
    levels: levels(include_str!("x86_64.txt")),
    widths: X86_WIDTHS,
    detector: "is_x86_feature_detected",
});

static NEON: LazyLock<Catalog> = LazyLock::new(|| Catalog {
    levels: levels(include_str!("aarch64.txt")),
    widths: NEON_WIDTHS,
    detector: "is_aarch64_feature_detected",
});

impl Catalog {
    pub fn of(target: &str) -> Option<&'static Catalog> {
        match target.split('-').next() {
            Some("x86_64") => Some(&X86),
            Some("aarch64") => Some(&NEON),
            _ => None,
        }
    }
}

fn levels(text: &'static str) -> Vec<Level> {
    let (mut levels, mut signature) = (Vec::<Level>::new(), Intrinsic::default());
    for mut line in text.lines() {
        if let Some(features) = line.strip_prefix("+ ") {
            levels.push(Level { features, intrinsics: Vec::new() });
            continue;
        }
        if let Some((head, names)) = line.split_once(':') {
            (signature, line) = (Intrinsic::with_signature(head), names);
        }
        let named = line.split_whitespace().map(|name| Intrinsic { name, ..signature.clone() });
        levels.last_mut().expect("the list starts with features").intrinsics.extend(named);
    }
    levels
}

impl Intrinsic {
    fn with_signature(text: &'static str) -> Intrinsic {
        let (inputs, result) = text.split_once(" -> ").map_or((text, None), |(a, b)| (a, Some(b)));
        let mut intrinsic = Intrinsic { result: result.map(Type), ..Intrinsic::default() };
        for word in inputs.split(' ') {
            let inside = word.trim_matches(['<', '>', '[', ']']);
            match &word[..1] {
                "<" => intrinsic.constants.push(inside.split('|').flat_map(range).collect()),
                "*" => intrinsic.parameters.push(Parameter::Pointer),
                "[" => intrinsic.parameters.push(Parameter::Indices(Type(inside))),
                _ => intrinsic.parameters.push(Parameter::Value(Type(word))),
            }
        }
        intrinsic
    }

    /// Whether it may make a NaN, whose bits Rust leaves open. Others only move bits about.
    pub fn may_make_nan(&self) -> bool {
        const MOVES: &str = "and or_ cast set load broadcast shuffle permute blend unpack insert \
                             extract _move gather vld vget vdup vmov vext vzip vuzp vtrn vrev vbsl \
                             vcombine vcopy vcreate";
        self.result.is_some_and(Type::is_float)
            && (self.name.contains("floor") || !MOVES.split(' ').any(|it| self.name.contains(it)))
    }
}

/// Reads `3` or `0-7`.
fn range(text: &str) -> std::ops::RangeInclusive<u32> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    first.parse().expect("a number")..=last.parse().expect("a number")
}

impl Type {
    fn numbers(self) -> impl Iterator<Item = usize> {
        self.0.split(char::is_alphabetic).filter_map(|digits| digits.parse().ok())
    }

    pub fn bytes(self) -> usize {
        self.numbers().product::<usize>() / 8
    }

    fn is_float(self) -> bool {
        self.0.starts_with('f') || self.0.starts_with('m') && !self.0.ends_with('i')
    }

    /// The type of its members, and their number.
    pub fn as_tuple(self) -> Option<(Type, usize)> {
        Some((Type(self.0.rsplit_once('x')?.0), self.numbers().nth(2)?))
    }
}

/// Its name in Rust.
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.split_at(1) {
            ("m", _) => write!(f, "__{}", self.0),
            _ if !self.0.contains('x') => f.write_str(self.0),
            ("i", shape) => write!(f, "int{shape}_t"),
            ("u", shape) => write!(f, "uint{shape}_t"),
            ("f", shape) => write!(f, "float{shape}_t"),
            (_, shape) => write!(f, "poly{shape}_t"),
        }
    }
}
