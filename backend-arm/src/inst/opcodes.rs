//! The rows of [the table](super::table), from the Armv7-M and Armv8-M Architecture Reference Manuals.

use super::Place::{self, *};
use super::{Opcode, Trait};
use crate::features::Feature;

const RD: Place = Core(8);
const RN: Place = Core(16);
const RM: Place = Core(0);
const RT: Place = Core(12);
const SD: Place = Single(12, 22);
const SN: Place = Single(16, 7);
const SM: Place = Single(0, 5);
const FD: Place = Float(12, 22);
const FN: Place = Float(16, 7);
const FM: Place = Float(0, 5);

/// A row is a name, a mnemonic, the encodings, the number of results, the operands and the traits.
macro_rules! opcodes {
    ($($name:ident $mnemonic:literal $word:literal $(or $short:literal)? => $results:literal
        [$($operand:expr),*] $($trait:ident)*;)*) => {
        $(pub const $name: Opcode = Opcode {
            mnemonic: $mnemonic,
            word: $word,
            short: [$(Some($short),)? None][0],
            operands: &[$($operand),*],
            results: $results,
            traits: &[$(Trait::$trait),*],
        };)*

        #[cfg(test)]
        pub const ALL: &[&Opcode] = &[$(&$name),*];

    };
}

opcodes! {
    UXTB "uxtb" 0xfa5f_f080 or 0xb2c0 => 1 [RD, RM];
    UXTH "uxth" 0xfa1f_f080 or 0xb280 => 1 [RD, RM];
    SXTB "sxtb" 0xfa4f_f080 or 0xb240 => 1 [RD, RM];
    SXTH "sxth" 0xfa0f_f080 or 0xb200 => 1 [RD, RM];
    REV "rev" 0xfa90_f080 or 0xba00 => 1 [RD, Twice];
    REV16 "rev16" 0xfa90_f090 or 0xba40 => 1 [RD, Twice];
    RBIT "rbit" 0xfa90_f0a0 => 1 [RD, Twice];
    CLZ "clz" 0xfab0_f080 => 1 [RD, Twice];
    UBFX "ubfx" 0xf3c0_0000 => 1 [RD, RN, Field];
    SBFX "sbfx" 0xf340_0000 => 1 [RD, RN, Field];
    BFI "bfi" 0xf360_0000 => 1 [RD, RN, FieldToEnd] Accumulates;
    BFC "bfc" 0xf36f_0000 => 1 [RD, FieldToEnd] Accumulates;
    MLA "mla" 0xfb00_0000 => 1 [RD, RN, RM, RT];
    MLS "mls" 0xfb00_0010 => 1 [RD, RN, RM, RT];
    UMULL "umull" 0xfba0_0000 => 2 [RT, RD, RN, RM];
    SMULL "smull" 0xfb80_0000 => 2 [RT, RD, RN, RM];
    UMLAL "umlal" 0xfbe0_0000 => 2 [RT, RD, RN, RM] Accumulates;
    SMLAL "smlal" 0xfbc0_0000 => 2 [RT, RD, RN, RM] Accumulates;
    UDIV "udiv" 0xfbb0_f0f0 => 1 [RD, RN, RM];
    SDIV "sdiv" 0xfb90_f0f0 => 1 [RD, RN, RM];

    HINT "hint" 0xf3af_8000 or 0xbf00 => 0 [Number] HasEffect;
    DSB "dsb" 0xf3bf_8f40 => 0 [Number] HasEffect;
    DMB "dmb" 0xf3bf_8f50 => 0 [Number] HasEffect;
    ISB "isb" 0xf3bf_8f60 => 0 [Number] HasEffect;
    PLD "pld" 0xf890_f000 => 0 [Pointer] HasEffect;
    READ_THREAD "mrc" 0xee1d_0f70 => 1 [Text("p15, #0"), RT, Text("c13, c0, #3")];

    LDREXB "ldrexb" 0xe8d0_0f4f => 1 [RT, Pointer] HasEffect;
    LDREXH "ldrexh" 0xe8d0_0f5f => 1 [RT, Pointer] HasEffect;
    LDREX "ldrex" 0xe850_0f00 => 1 [RT, Pointer] HasEffect;
    LDREXD "ldrexd" 0xe8d0_007f => 2 [RT, RD, Pointer] HasEffect;
    STREXB "strexb" 0xe8c0_0f40 => 1 [RM, RT, Pointer] HasEffect;
    STREXH "strexh" 0xe8c0_0f50 => 1 [RM, RT, Pointer] HasEffect;
    STREX "strex" 0xe840_0000 => 1 [RD, RT, Pointer] HasEffect;
    STREXD "strexd" 0xe8c0_0070 => 1 [RM, RT, RD, Pointer] HasEffect;
    LDAB "ldab" 0xe8d0_0f8f => 1 [RT, Pointer] HasEffect;
    LDAH "ldah" 0xe8d0_0f9f => 1 [RT, Pointer] HasEffect;
    LDA "lda" 0xe8d0_0faf => 1 [RT, Pointer] HasEffect;
    STLB "stlb" 0xe8c0_0f8f => 0 [RT, Pointer] HasEffect;
    STLH "stlh" 0xe8c0_0f9f => 0 [RT, Pointer] HasEffect;
    STL "stl" 0xe8c0_0faf => 0 [RT, Pointer] HasEffect;
    LDAEXB "ldaexb" 0xe8d0_0fcf => 1 [RT, Pointer] HasEffect;
    LDAEXH "ldaexh" 0xe8d0_0fdf => 1 [RT, Pointer] HasEffect;
    LDAEX "ldaex" 0xe8d0_0fef => 1 [RT, Pointer] HasEffect;
    LDAEXD "ldaexd" 0xe8d0_00ff => 2 [RT, RD, Pointer] HasEffect;
    STLEXD "stlexd" 0xe8c0_00f0 => 1 [RM, RT, RD, Pointer] HasEffect;
    STLEXB "stlexb" 0xe8c0_0fc0 => 1 [RM, RT, Pointer] HasEffect;
    STLEXH "stlexh" 0xe8c0_0fd0 => 1 [RM, RT, Pointer] HasEffect;
    STLEX "stlex" 0xe8c0_0fe0 => 1 [RM, RT, Pointer] HasEffect;

    VADD "vadd.f?" 0xee30_0a00 => 1 [FD, FN, FM];
    VSUB "vsub.f?" 0xee30_0a40 => 1 [FD, FN, FM];
    VMUL "vmul.f?" 0xee20_0a00 => 1 [FD, FN, FM];
    VDIV "vdiv.f?" 0xee80_0a00 => 1 [FD, FN, FM];
    VMLA "vmla.f?" 0xee00_0a00 => 1 [FD, FN, FM] Accumulates;
    VMLS "vmls.f?" 0xee00_0a40 => 1 [FD, FN, FM] Accumulates;
    VFMA "vfma.f?" 0xeea0_0a00 => 1 [FD, FN, FM] Accumulates;
    VNEG "vneg.f?" 0xeeb1_0a40 => 1 [FD, FM];
    VABS "vabs.f?" 0xeeb0_0ac0 => 1 [FD, FM];
    VSQRT "vsqrt.f?" 0xeeb1_0ac0 => 1 [FD, FM];
    VRINTM "vrintm.f?" 0xfebb_0a40 => 1 [FD, FM] Unconditional;
    VRINTP "vrintp.f?" 0xfeba_0a40 => 1 [FD, FM] Unconditional;
    VRINTN "vrintn.f?" 0xfeb9_0a40 => 1 [FD, FM] Unconditional;
    VRINTZ "vrintz.f?" 0xeeb6_0ac0 => 1 [FD, FM];
    VCMP "vcmp.f?" 0xeeb4_0a40 => 0 [FD, FM] ComparesFloats;
    VCMP_ZERO "vcmp.f?" 0xeeb5_0a40 => 0 [FD, Text("#0")] ComparesFloats;
    VMRS "vmrs" 0xeef1_fa10 => 0 [Text("APSR_nzcv, fpscr")] ComparesFloats;
    VCVT_WIDEN "vcvt.f64.f32" 0xeeb7_0ac0 => 1 [Double(12, 22), SM];
    VCVT_NARROW "vcvt.f32.f64" 0xeeb7_0bc0 => 1 [SD, Double(0, 5)];
    VCVT_FROM_SIGNED "vcvt.f?.s32" 0xeeb8_0ac0 => 1 [FD, SM];
    VCVT_FROM_UNSIGNED "vcvt.f?.u32" 0xeeb8_0a40 => 1 [FD, SM];
    VCVT_TO_SIGNED "vcvt.s32.f?" 0xeebd_0ac0 => 1 [SD, FM];
    VCVT_TO_UNSIGNED "vcvt.u32.f?" 0xeebc_0ac0 => 1 [SD, FM];
    VMOV "vmov.f?" 0xeeb0_0a40 => 1 [FD, FM];
    VMOV_NUMBER "vmov.f?" 0xeeb0_0a00 => 1 [FD, Fraction];
    VMOV_FROM_CORE "vmov" 0xee00_0a10 => 1 [SN, RT];
    VMOV_TO_CORE "vmov" 0xee10_0a10 => 1 [RT, SN];
    VMOV_FROM_PAIR "vmov" 0xec40_0b10 => 1 [Double(0, 5), RT, RN];
    VMOV_TO_PAIR "vmov" 0xec50_0b10 => 2 [RT, RN, Double(0, 5)];

    // Only intrinsics ask for the rest. Those that touch the Q or the GE flags stay in their order.
    SSAT "ssat" 0xf300_0000 => 1 [RD, Count, RN] HasEffect;
    USAT "usat" 0xf380_0000 => 1 [RD, Number, RN] HasEffect;
    QADD "qadd" 0xfa80_f080 => 1 [RD, RM, RN] HasEffect;
    QSUB "qsub" 0xfa80_f0a0 => 1 [RD, RM, RN] HasEffect;
    QADD8 "qadd8" 0xfa80_f010 => 1 [RD, RN, RM];
    QADD16 "qadd16" 0xfa90_f010 => 1 [RD, RN, RM];
    QSUB8 "qsub8" 0xfac0_f010 => 1 [RD, RN, RM];
    QSUB16 "qsub16" 0xfad0_f010 => 1 [RD, RN, RM];
    QASX "qasx" 0xfaa0_f010 => 1 [RD, RN, RM];
    QSAX "qsax" 0xfae0_f010 => 1 [RD, RN, RM];
    SADD8 "sadd8" 0xfa80_f000 => 1 [RD, RN, RM] HasEffect;
    SADD16 "sadd16" 0xfa90_f000 => 1 [RD, RN, RM] HasEffect;
    SASX "sasx" 0xfaa0_f000 => 1 [RD, RN, RM] HasEffect;
    SSUB8 "ssub8" 0xfac0_f000 => 1 [RD, RN, RM] HasEffect;
    USUB8 "usub8" 0xfac0_f040 => 1 [RD, RN, RM] HasEffect;
    SEL "sel" 0xfaa0_f080 => 1 [RD, RN, RM] HasEffect;
    SHADD8 "shadd8" 0xfa80_f020 => 1 [RD, RN, RM];
    SHADD16 "shadd16" 0xfa90_f020 => 1 [RD, RN, RM];
    SHSUB8 "shsub8" 0xfac0_f020 => 1 [RD, RN, RM];
    SHSUB16 "shsub16" 0xfad0_f020 => 1 [RD, RN, RM];
    USAD8 "usad8" 0xfb70_f000 => 1 [RD, RN, RM];
    SMULBB "smulbb" 0xfb10_f000 => 1 [RD, RN, RM];
    SMULBT "smulbt" 0xfb10_f010 => 1 [RD, RN, RM];
    SMULTB "smultb" 0xfb10_f020 => 1 [RD, RN, RM];
    SMULTT "smultt" 0xfb10_f030 => 1 [RD, RN, RM];
    SMULWB "smulwb" 0xfb30_f000 => 1 [RD, RN, RM];
    SMULWT "smulwt" 0xfb30_f010 => 1 [RD, RN, RM];
    SMUAD "smuad" 0xfb20_f000 => 1 [RD, RN, RM] HasEffect;
    SMUADX "smuadx" 0xfb20_f010 => 1 [RD, RN, RM] HasEffect;
    SMUSD "smusd" 0xfb40_f000 => 1 [RD, RN, RM];
    SMUSDX "smusdx" 0xfb40_f010 => 1 [RD, RN, RM];
    SMLABB "smlabb" 0xfb10_0000 => 1 [RD, RN, RM, RT] HasEffect;
    SMLABT "smlabt" 0xfb10_0010 => 1 [RD, RN, RM, RT] HasEffect;
    SMLATB "smlatb" 0xfb10_0020 => 1 [RD, RN, RM, RT] HasEffect;
    SMLATT "smlatt" 0xfb10_0030 => 1 [RD, RN, RM, RT] HasEffect;
    SMLAWB "smlawb" 0xfb30_0000 => 1 [RD, RN, RM, RT] HasEffect;
    SMLAWT "smlawt" 0xfb30_0010 => 1 [RD, RN, RM, RT] HasEffect;
    SMLAD "smlad" 0xfb20_0000 => 1 [RD, RN, RM, RT] HasEffect;
    SMLSD "smlsd" 0xfb40_0000 => 1 [RD, RN, RM, RT] HasEffect;
    CRC32B "crc32b" 0xfac0_f080 => 1 [RD, RN, RM] Unconditional;
    CRC32H "crc32h" 0xfac0_f090 => 1 [RD, RN, RM] Unconditional;
    CRC32W "crc32w" 0xfac0_f0a0 => 1 [RD, RN, RM] Unconditional;
    CRC32CB "crc32cb" 0xfad0_f080 => 1 [RD, RN, RM] Unconditional;
    CRC32CH "crc32ch" 0xfad0_f090 => 1 [RD, RN, RM] Unconditional;
    CRC32CW "crc32cw" 0xfad0_f0a0 => 1 [RD, RN, RM] Unconditional;
}

macro_rules! by_feature {
    ($($feature:expr => $($name:ident)*,)*) => { &[$($(($feature, &$name),)*)*] };
}

/// The vendor intrinsics in the order of their numbers, each with the feature that it needs. LLVM
/// calls them `llvm.arm.` and their mnemonic, but for the conversions.
pub const INTRINSICS: &[(Option<Feature>, &Opcode)] = by_feature! {
    None => HINT DSB DMB ISB,
    Some(Feature::Thumb2) => SSAT USAT,
    Some(Feature::Single) => VCVT_TO_SIGNED VCVT_TO_UNSIGNED,
    Some(Feature::Crc) => CRC32B CRC32H CRC32W CRC32CB CRC32CH CRC32CW,
    Some(Feature::Dsp) => QADD QSUB QADD8 QADD16 QSUB8 QSUB16 QASX QSAX SADD8 SADD16 SASX SSUB8 USUB8
        SEL SHADD8 SHADD16 SHSUB8 SHSUB16 USAD8 SMULBB SMULBT SMULTB SMULTT SMULWB SMULWT SMUAD SMUADX
        SMUSD SMUSDX SMLABB SMLABT SMLATB SMLATT SMLAWB SMLAWT SMLAD SMLSD,
};
