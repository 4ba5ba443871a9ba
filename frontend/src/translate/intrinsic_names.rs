//! What each of LLVM's generic intrinsics is, by its name.

use brine_middle::ir::{Op, Reduction, Rounding};
use brine_middle::legalize::types::{Direction, Extreme};

/// Whether integers are read as signed.
pub type Signed = bool;

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// Only promises or annotates something.
    Ignored,
    /// Returns its first argument.
    Identity,
    Assume,
    Expect,
    IsConstant,
    LifetimeStart,
    LifetimeEnd,
    Trap,
    Prefetch,
    Copy,
    Move,
    Fill,
    MaskPointer,
    MaskedLoad(Lanes),
    MaskedStore(Lanes),

    IntegerBinary(Op),
    Absolute,
    ThreeWay(Signed),
    WithOverflow(Op, Signed),
    Saturating(Op, Signed),
    CountBits(Op),
    SwapBytes,
    ReverseBits,
    Funnel(Direction),
    CarrylessProduct,
    /// `pext` moves the bits that a mask picks to the right, and `pdep` moves them back to the left.
    MoveBits(Direction),
    Reduce(Reduction, Op),

    FloatUnary(Op),
    FloatBinary(Op),
    FusedMultiplyAdd,
    /// May be fused or not.
    MultiplyAdd,
    Extreme {
        extreme: Extreme,
        nan_wins: bool,
    },
    MathUnary(&'static str),
    MathBinary(&'static str),
    IntegerPower,
    SaturatingConversion(Signed),
    IsInClass,
    /// With a starting value.
    AccumulateFloats(Op),
    ReduceFloats(Op),
    ReduceExtreme(Extreme),

    /// Anything else, which the target may know.
    Vendor,
}

/// Where the lanes of a masked access lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    Adjacent,
    /// At a vector of addresses.
    Scattered,
    /// The enabled ones are adjacent.
    Compressed,
}

/// Removes `llvm.` and the types that the intrinsic is overloaded on, such as `.v4i32.p0`.
fn stem(name: &str) -> &str {
    let is_type = |part: &str| {
        let rest = part.strip_prefix("bf").or_else(|| part.strip_prefix(['i', 'f', 'v', 'p']));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut stem = name.strip_prefix("llvm.").unwrap_or(name);
    while let Some((shorter, _)) = stem.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        stem = shorter;
    }
    stem
}

pub fn classify(name: &str) -> Intrinsic {
    use Intrinsic as I;
    match stem(name) {
        "experimental.noalias.scope.decl"
        | "sideeffect"
        | "donothing"
        | "fake.use"
        | "va_end"
        | "dbg.declare"
        | "dbg.value"
        | "dbg.label" => I::Ignored,
        "threadlocal.address"
        | "ssa.copy"
        | "launder.invariant.group"
        | "strip.invariant.group"
        | "arithmetic.fence" => I::Identity,
        "assume" => I::Assume,
        "expect" | "expect.with.probability" => I::Expect,
        "is.constant" => I::IsConstant,
        "lifetime.start" => I::LifetimeStart,
        "lifetime.end" => I::LifetimeEnd,
        "trap" | "ubsantrap" => I::Trap,
        "prefetch" => I::Prefetch,
        "memcpy" | "memcpy.inline" => I::Copy,
        "memmove" => I::Move,
        "memset" | "memset.inline" => I::Fill,
        "ptrmask" => I::MaskPointer,
        "masked.load" => I::MaskedLoad(Lanes::Adjacent),
        "masked.gather" => I::MaskedLoad(Lanes::Scattered),
        "masked.expandload" => I::MaskedLoad(Lanes::Compressed),
        "masked.store" => I::MaskedStore(Lanes::Adjacent),
        "masked.scatter" => I::MaskedStore(Lanes::Scattered),
        "masked.compressstore" => I::MaskedStore(Lanes::Compressed),

        "umin" => I::IntegerBinary(Op::UMin),
        "umax" => I::IntegerBinary(Op::UMax),
        "smin" => I::IntegerBinary(Op::SMin),
        "smax" => I::IntegerBinary(Op::SMax),
        "abs" => I::Absolute,
        "ucmp" => I::ThreeWay(false),
        "scmp" => I::ThreeWay(true),
        "uadd.with.overflow" => I::WithOverflow(Op::Add, false),
        "sadd.with.overflow" => I::WithOverflow(Op::Add, true),
        "usub.with.overflow" => I::WithOverflow(Op::Sub, false),
        "ssub.with.overflow" => I::WithOverflow(Op::Sub, true),
        "umul.with.overflow" => I::WithOverflow(Op::Mul, false),
        "smul.with.overflow" => I::WithOverflow(Op::Mul, true),
        "uadd.sat" => I::Saturating(Op::Add, false),
        "sadd.sat" => I::Saturating(Op::Add, true),
        "usub.sat" => I::Saturating(Op::Sub, false),
        "ssub.sat" => I::Saturating(Op::Sub, true),
        "ushl.sat" => I::Saturating(Op::Shl, false),
        "sshl.sat" => I::Saturating(Op::Shl, true),
        "ctpop" => I::CountBits(Op::CountOnes),
        "ctlz" => I::CountBits(Op::LeadingZeros),
        "cttz" => I::CountBits(Op::TrailingZeros),
        "bswap" => I::SwapBytes,
        "bitreverse" => I::ReverseBits,
        "fshl" => I::Funnel(Direction::Left),
        "fshr" => I::Funnel(Direction::Right),
        "clmul" => I::CarrylessProduct,
        "pext" => I::MoveBits(Direction::Right),
        "pdep" => I::MoveBits(Direction::Left),
        "vector.reduce.add" => I::Reduce(Reduction::Add, Op::Add),
        "vector.reduce.mul" => I::Reduce(Reduction::Mul, Op::Mul),
        "vector.reduce.and" => I::Reduce(Reduction::And, Op::And),
        "vector.reduce.or" => I::Reduce(Reduction::Or, Op::Or),
        "vector.reduce.xor" => I::Reduce(Reduction::Xor, Op::Xor),
        "vector.reduce.umin" => I::Reduce(Reduction::UMin, Op::UMin),
        "vector.reduce.umax" => I::Reduce(Reduction::UMax, Op::UMax),
        "vector.reduce.smin" => I::Reduce(Reduction::SMin, Op::SMin),
        "vector.reduce.smax" => I::Reduce(Reduction::SMax, Op::SMax),

        "fabs" => I::FloatUnary(Op::FAbs),
        "sqrt" => I::FloatUnary(Op::Sqrt),
        "floor" => I::FloatUnary(Op::Round(Rounding::Floor)),
        "ceil" => I::FloatUnary(Op::Round(Rounding::Ceil)),
        "trunc" => I::FloatUnary(Op::Round(Rounding::TowardZero)),
        "rint" | "nearbyint" | "roundeven" => I::FloatUnary(Op::Round(Rounding::TiesToEven)),
        "copysign" => I::FloatBinary(Op::CopySign),
        "minnum" => I::FloatBinary(Op::FMin),
        "maxnum" => I::FloatBinary(Op::FMax),
        "minimum" => I::Extreme { extreme: Extreme::Least, nan_wins: true },
        "maximum" => I::Extreme { extreme: Extreme::Greatest, nan_wins: true },
        "minimumnum" => I::Extreme { extreme: Extreme::Least, nan_wins: false },
        "maximumnum" => I::Extreme { extreme: Extreme::Greatest, nan_wins: false },
        "fma" => I::FusedMultiplyAdd,
        "fmuladd" => I::MultiplyAdd,
        "pow" => I::MathBinary("pow"),
        "atan2" => I::MathBinary("atan2"),
        "ldexp" => I::MathBinary("ldexp"),
        "powi" => I::IntegerPower,
        "fptoui.sat" => I::SaturatingConversion(false),
        "fptosi.sat" => I::SaturatingConversion(true),
        "is.fpclass" => I::IsInClass,
        "vector.reduce.fadd" => I::AccumulateFloats(Op::FAdd),
        "vector.reduce.fmul" => I::AccumulateFloats(Op::FMul),
        "vector.reduce.fmin" => I::ReduceFloats(Op::FMin),
        "vector.reduce.fmax" => I::ReduceFloats(Op::FMax),
        "vector.reduce.fminimum" => I::ReduceExtreme(Extreme::Least),
        "vector.reduce.fmaximum" => I::ReduceExtreme(Extreme::Greatest),
        stem => MATH.into_iter().find(|&name| name == stem).map_or(I::Vendor, I::MathUnary),
    }
}

/// The intrinsics of one argument that are the C library's functions of the same names.
const MATH: [&str; 16] = [
    "round", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "exp2",
    "exp10", "log", "log2", "log10",
];
