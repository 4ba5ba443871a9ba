//! The instructions that `Vendor` nodes stand for, by the features that they need.
//!
//! A node's inputs are the register operands in the order of the manual, and then the immediate if
//! there is one. The vector length is that of the largest vector among inputs and result.

use crate::features::{Feature, Features};
use crate::inst::Availability::{Any, EvexOnly, LegacyOnly, VexOnly};
use crate::inst::Form::*;
use crate::inst::Map::*;
use crate::inst::Prefix::{None as NP, P66, PF2, PF3};
use crate::inst::{Length, Opcode};

struct Row {
    opcode: Opcode,
    /// What each length needs. A length past the end does not exist.
    needs: &'static [Feature],
}

/// What follows an underscore in a name only tells two forms apart.
const fn mnemonic(name: &'static str) -> &'static str {
    let mut end = 0;
    while end < name.len() && name.as_bytes()[end] != b'_' {
        end += 1;
    }
    name.split_at(end).0
}

macro_rules! instructions {
    ($($availability:ident $needs:tt {
        $($name:ident $prefix:ident $map:ident $byte:literal $form:ident $(($digit:literal))?
            $(.$trait:ident($($argument:literal)?))*;)*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(non_camel_case_types, reason = "these are the manual's names")]
        pub enum Instruction { $($($name,)*)* }

        pub const ALL: &[Instruction] = &[$($(Instruction::$name,)*)*];

        static ROWS: &[Row] = {
            use Feature::*;
            &[$($(Row {
                opcode: Opcode::new(mnemonic(stringify!($name)), $prefix, $map, $byte, $form $(($digit))?)
                    .only($availability)
                    $(.$trait($($argument)?))*,
                needs: &$needs,
            },)*)*]
        };
    };
}

impl Instruction {
    pub fn opcode(self) -> &'static Opcode {
        &ROWS[self as usize].opcode
    }

    pub fn exists(self, length: Length, features: Features) -> bool {
        let row = &ROWS[self as usize];
        let is_short_evex = row.opcode.availability == EvexOnly && length < Length::L512;
        row.needs.get(length as usize).is_some_and(|&feature| features.has(feature))
            && (!is_short_evex || features.has(Feature::Avx512vl))
    }
}

instructions! {
    Any [Sse2] {
        movd P66 M0F 0x6E Unary .rm_bytes(4);
        movq P66 M0F 0x6E Unary .rm_bytes(8).w();
        movd_out P66 M0F 0x7E ToRm .rm_bytes(4);
        movq_out P66 M0F 0x7E ToRm .rm_bytes(8).w();
        movq_low PF3 M0F 0x7E Unary .rm_bytes(8);
        movss PF3 M0F 0x10 Binary .register_only();
        movsd PF2 M0F 0x10 Binary .register_only();
        pextrw P66 M0F 0xC5 Unary .register_only();
        pinsrw P66 M0F 0xC4 Binary .rm_bytes(2);
        addss PF3 M0F 0x58 Binary .rm_bytes(4);
        addsd PF2 M0F 0x58 Binary .rm_bytes(8).evex_w();
        mulss PF3 M0F 0x59 Binary .rm_bytes(4);
        mulsd PF2 M0F 0x59 Binary .rm_bytes(8).evex_w();
        subss PF3 M0F 0x5C Binary .rm_bytes(4);
        subsd PF2 M0F 0x5C Binary .rm_bytes(8).evex_w();
        divss PF3 M0F 0x5E Binary .rm_bytes(4);
        divsd PF2 M0F 0x5E Binary .rm_bytes(8).evex_w();
        minss PF3 M0F 0x5D Binary .rm_bytes(4);
        minsd PF2 M0F 0x5D Binary .rm_bytes(8).evex_w();
        maxss PF3 M0F 0x5F Binary .rm_bytes(4);
        maxsd PF2 M0F 0x5F Binary .rm_bytes(8).evex_w();
        cmpss PF3 M0F 0xC2 Binary .rm_bytes(4);
        cmpsd PF2 M0F 0xC2 Binary .rm_bytes(8).evex_w();
        rcpss PF3 M0F 0x53 Binary .rm_bytes(4);
        rsqrtss PF3 M0F 0x52 Binary .rm_bytes(4);
        comiss NP M0F 0x2F Test .rm_bytes(4);
        comisd P66 M0F 0x2F Test .rm_bytes(8);
        ucomiss NP M0F 0x2E Test .rm_bytes(4);
        ucomisd P66 M0F 0x2E Test .rm_bytes(8);
        sqrtss PF3 M0F 0x51 Binary .rm_bytes(4);
        sqrtsd PF2 M0F 0x51 Binary .rm_bytes(8).evex_w();
        cvtss2sd PF3 M0F 0x5A Binary .rm_bytes(4);
        cvtsd2ss PF2 M0F 0x5A Binary .rm_bytes(8).evex_w();
        cvtss2si PF3 M0F 0x2D Unary .rm_bytes(4);
        cvtss2si_64 PF3 M0F 0x2D Unary .rm_bytes(4).w();
        cvttss2si PF3 M0F 0x2C Unary .rm_bytes(4);
        cvttss2si_64 PF3 M0F 0x2C Unary .rm_bytes(4).w();
        cvtsd2si PF2 M0F 0x2D Unary .rm_bytes(8);
        cvtsd2si_64 PF2 M0F 0x2D Unary .rm_bytes(8).w();
        cvttsd2si PF2 M0F 0x2C Unary .rm_bytes(8);
        cvttsd2si_64 PF2 M0F 0x2C Unary .rm_bytes(8).w();
        maskmovdqu P66 M0F 0xF7 Test .register_only();
        ldmxcsr NP M0F 0xAE Memory(2) .rm_bytes(4);
        stmxcsr NP M0F 0xAE Memory(3) .rm_bytes(4);
    }
    Any [Sse2, Avx] {
        cmpps NP M0F 0xC2 Binary;
        cmppd P66 M0F 0xC2 Binary;
        rcpps NP M0F 0x53 Unary;
        rsqrtps NP M0F 0x52 Unary;
        movmskps NP M0F 0x50 Unary .register_only();
        movmskpd P66 M0F 0x50 Unary .register_only();
    }
    Any [Sse2, Avx, Avx512dq] {
        andps NP M0F 0x54 Binary .commutative();
        andnps NP M0F 0x55 Binary;
        orps NP M0F 0x56 Binary .commutative();
        xorps NP M0F 0x57 Binary .commutative();
    }
    Any [Sse2, Avx, Avx512f] {
        addps NP M0F 0x58 Binary .commutative();
        addpd P66 M0F 0x58 Binary .commutative().evex_w();
        mulps NP M0F 0x59 Binary .commutative();
        mulpd P66 M0F 0x59 Binary .commutative().evex_w();
        subps NP M0F 0x5C Binary;
        subpd P66 M0F 0x5C Binary .evex_w();
        divps NP M0F 0x5E Binary;
        divpd P66 M0F 0x5E Binary .evex_w();
        minps NP M0F 0x5D Binary;
        minpd P66 M0F 0x5D Binary .evex_w();
        maxps NP M0F 0x5F Binary;
        maxpd P66 M0F 0x5F Binary .evex_w();
        sqrtps NP M0F 0x51 Unary;
        sqrtpd P66 M0F 0x51 Unary .evex_w();
        unpcklps NP M0F 0x14 Binary;
        unpcklpd P66 M0F 0x14 Binary .evex_w();
        unpckhps NP M0F 0x15 Binary;
        unpckhpd P66 M0F 0x15 Binary .evex_w();
        shufps NP M0F 0xC6 Binary;
        shufpd P66 M0F 0xC6 Binary .evex_w();
        cvtdq2ps NP M0F 0x5B Unary;
        cvtps2dq P66 M0F 0x5B Unary;
        cvttps2dq PF3 M0F 0x5B Unary;
        cvtdq2pd PF3 M0F 0xE6 Unary .rm_fraction(2);
        cvtpd2dq PF2 M0F 0xE6 Unary .evex_w();
        cvttpd2dq P66 M0F 0xE6 Unary .evex_w();
        cvtps2pd NP M0F 0x5A Unary .rm_fraction(2);
        cvtpd2ps P66 M0F 0x5A Unary .evex_w();
    }
    Any [Sse2, Avx2] {
        pcmpeqb P66 M0F 0x74 Binary .commutative();
        pcmpeqw P66 M0F 0x75 Binary .commutative();
        pcmpeqd P66 M0F 0x76 Binary .commutative();
        pcmpgtb P66 M0F 0x64 Binary;
        pcmpgtw P66 M0F 0x65 Binary;
        pcmpgtd P66 M0F 0x66 Binary;
        pmovmskb P66 M0F 0xD7 Unary .register_only();
    }
    Any [Sse2, Avx2, Avx512f] {
        pand P66 M0F 0xDB Binary .commutative();
        pandn P66 M0F 0xDF Binary;
        por P66 M0F 0xEB Binary .commutative();
        pxor P66 M0F 0xEF Binary .commutative();
        paddd P66 M0F 0xFE Binary .commutative();
        paddq P66 M0F 0xD4 Binary .commutative().evex_w();
        psubd P66 M0F 0xFA Binary;
        psubq P66 M0F 0xFB Binary .evex_w();
        pmuludq P66 M0F 0xF4 Binary .commutative().evex_w();
        pslld P66 M0F 0xF2 Binary .rm_bytes(16);
        psllq P66 M0F 0xF3 Binary .rm_bytes(16).evex_w();
        psrld P66 M0F 0xD2 Binary .rm_bytes(16);
        psrlq P66 M0F 0xD3 Binary .rm_bytes(16).evex_w();
        psrad P66 M0F 0xE2 Binary .rm_bytes(16);
        pslld_by P66 M0F 0x72 Group(6);
        psllq_by P66 M0F 0x73 Group(6) .evex_w();
        psrld_by P66 M0F 0x72 Group(2);
        psrlq_by P66 M0F 0x73 Group(2) .evex_w();
        psrad_by P66 M0F 0x72 Group(4);
        pshufd P66 M0F 0x70 Unary;
        punpckldq P66 M0F 0x62 Binary;
        punpckhdq P66 M0F 0x6A Binary;
        punpcklqdq P66 M0F 0x6C Binary .evex_w();
        punpckhqdq P66 M0F 0x6D Binary .evex_w();
    }
    Any [Sse2, Avx2, Avx512bw] {
        paddb P66 M0F 0xFC Binary .commutative();
        paddw P66 M0F 0xFD Binary .commutative();
        psubb P66 M0F 0xF8 Binary;
        psubw P66 M0F 0xF9 Binary;
        paddsb P66 M0F 0xEC Binary .commutative();
        paddsw P66 M0F 0xED Binary .commutative();
        paddusb P66 M0F 0xDC Binary .commutative();
        paddusw P66 M0F 0xDD Binary .commutative();
        psubsb P66 M0F 0xE8 Binary;
        psubsw P66 M0F 0xE9 Binary;
        psubusb P66 M0F 0xD8 Binary;
        psubusw P66 M0F 0xD9 Binary;
        pavgb P66 M0F 0xE0 Binary .commutative();
        pavgw P66 M0F 0xE3 Binary .commutative();
        pminub P66 M0F 0xDA Binary .commutative();
        pmaxub P66 M0F 0xDE Binary .commutative();
        pminsw P66 M0F 0xEA Binary .commutative();
        pmaxsw P66 M0F 0xEE Binary .commutative();
        pmullw P66 M0F 0xD5 Binary .commutative();
        pmulhw P66 M0F 0xE5 Binary .commutative();
        pmulhuw P66 M0F 0xE4 Binary .commutative();
        pmaddwd P66 M0F 0xF5 Binary .commutative();
        psadbw P66 M0F 0xF6 Binary .commutative();
        psllw P66 M0F 0xF1 Binary .rm_bytes(16);
        psrlw P66 M0F 0xD1 Binary .rm_bytes(16);
        psraw P66 M0F 0xE1 Binary .rm_bytes(16);
        psllw_by P66 M0F 0x71 Group(6);
        psrlw_by P66 M0F 0x71 Group(2);
        psraw_by P66 M0F 0x71 Group(4);
        pslldq P66 M0F 0x73 Group(7);
        psrldq P66 M0F 0x73 Group(3);
        packsswb P66 M0F 0x63 Binary;
        packssdw P66 M0F 0x6B Binary;
        packuswb P66 M0F 0x67 Binary;
        pshuflw PF2 M0F 0x70 Unary;
        pshufhw PF3 M0F 0x70 Unary;
        punpcklbw P66 M0F 0x60 Binary;
        punpckhbw P66 M0F 0x68 Binary;
        punpcklwd P66 M0F 0x61 Binary;
        punpckhwd P66 M0F 0x69 Binary;
    }
    Any [Sse3, Avx] {
        addsubps PF2 M0F 0xD0 Binary;
        addsubpd P66 M0F 0xD0 Binary;
        haddps PF2 M0F 0x7C Binary;
        haddpd P66 M0F 0x7C Binary;
        hsubps PF2 M0F 0x7D Binary;
        hsubpd P66 M0F 0x7D Binary;
    }
    Any [Sse3, Avx, Avx512f] {
        movsldup PF3 M0F 0x12 Unary;
        movshdup PF3 M0F 0x16 Unary;
    }
    Any [Ssse3, Avx2] {
        phaddw P66 M0F38 0x01 Binary;
        phaddd P66 M0F38 0x02 Binary;
        phaddsw P66 M0F38 0x03 Binary;
        phsubw P66 M0F38 0x05 Binary;
        phsubd P66 M0F38 0x06 Binary;
        phsubsw P66 M0F38 0x07 Binary;
        psignb P66 M0F38 0x08 Binary;
        psignw P66 M0F38 0x09 Binary;
        psignd P66 M0F38 0x0A Binary;
    }
    Any [Ssse3, Avx2, Avx512bw] {
        pshufb P66 M0F38 0x00 Binary;
        pmaddubsw P66 M0F38 0x04 Binary;
        pmulhrsw P66 M0F38 0x0B Binary .commutative();
        pabsb P66 M0F38 0x1C Unary;
        pabsw P66 M0F38 0x1D Unary;
        palignr P66 M0F3A 0x0F Binary;
    }
    Any [Ssse3, Avx2, Avx512f] {
        pabsd P66 M0F38 0x1E Unary;
    }
    Any [Sse41] {
        pextrb P66 M0F3A 0x14 ToRm .rm_bytes(1);
        pextrd P66 M0F3A 0x16 ToRm .rm_bytes(4);
        pextrq P66 M0F3A 0x16 ToRm .rm_bytes(8).w();
        pinsrb P66 M0F3A 0x20 Binary .rm_bytes(1);
        pinsrd P66 M0F3A 0x22 Binary .rm_bytes(4);
        pinsrq P66 M0F3A 0x22 Binary .rm_bytes(8).w();
        // From memory, it would ignore the immediate's choice of a lane.
        insertps P66 M0F3A 0x21 Binary .register_only();
        roundss P66 M0F3A 0x0A Binary .rm_bytes(4);
        roundsd P66 M0F3A 0x0B Binary .rm_bytes(8);
        dppd P66 M0F3A 0x41 Binary;
        phminposuw P66 M0F38 0x41 Unary;
    }
    LegacyOnly [Sse41] {
        pblendvb P66 M0F38 0x10 Blend;
        blendvps P66 M0F38 0x14 Blend;
        blendvpd P66 M0F38 0x15 Blend;
    }
    Any [Sse41, Avx] {
        roundps P66 M0F3A 0x08 Unary;
        roundpd P66 M0F3A 0x09 Unary;
        blendps P66 M0F3A 0x0C Binary;
        dpps P66 M0F3A 0x40 Binary;
        ptest P66 M0F38 0x17 Test;
    }
    Any [Sse41, Avx2] {
        pcmpeqq P66 M0F38 0x29 Binary .commutative();
        pblendw P66 M0F3A 0x0E Binary;
        mpsadbw P66 M0F3A 0x42 Binary;
    }
    Any [Sse41, Avx2, Avx512bw] {
        pminsb P66 M0F38 0x38 Binary .commutative();
        pminuw P66 M0F38 0x3A Binary .commutative();
        pmaxsb P66 M0F38 0x3C Binary .commutative();
        pmaxuw P66 M0F38 0x3E Binary .commutative();
        packusdw P66 M0F38 0x2B Binary;
        pmovsxbw P66 M0F38 0x20 Unary .rm_fraction(2);
        pmovzxbw P66 M0F38 0x30 Unary .rm_fraction(2);
    }
    Any [Sse41, Avx2, Avx512f] {
        pminsd P66 M0F38 0x39 Binary .commutative();
        pminud P66 M0F38 0x3B Binary .commutative();
        pmaxsd P66 M0F38 0x3D Binary .commutative();
        pmaxud P66 M0F38 0x3F Binary .commutative();
        pmulld P66 M0F38 0x40 Binary .commutative();
        pmuldq P66 M0F38 0x28 Binary .commutative().evex_w();
        pmovsxbd P66 M0F38 0x21 Unary .rm_fraction(4);
        pmovsxbq P66 M0F38 0x22 Unary .rm_fraction(8);
        pmovsxwd P66 M0F38 0x23 Unary .rm_fraction(2);
        pmovsxwq P66 M0F38 0x24 Unary .rm_fraction(4);
        pmovsxdq P66 M0F38 0x25 Unary .rm_fraction(2);
        pmovzxbd P66 M0F38 0x31 Unary .rm_fraction(4);
        pmovzxbq P66 M0F38 0x32 Unary .rm_fraction(8);
        pmovzxwd P66 M0F38 0x33 Unary .rm_fraction(2);
        pmovzxwq P66 M0F38 0x34 Unary .rm_fraction(4);
        pmovzxdq P66 M0F38 0x35 Unary .rm_fraction(2);
    }
    Any [Sse42] {
        pcmpestrm P66 M0F3A 0x60 Test;
        pcmpestri P66 M0F3A 0x61 Test;
        pcmpistrm P66 M0F3A 0x62 Test;
        pcmpistri P66 M0F3A 0x63 Test;
    }
    Any [Sse42, Avx2] {
        pcmpgtq P66 M0F38 0x37 Binary;
    }
    LegacyOnly [Sse4a] {
        extrq P66 M0F 0x79 Binary .register_only();
        insertq PF2 M0F 0x79 Binary .register_only();
    }
    VexOnly [Avx, Avx] {
        vblendvps P66 M0F3A 0x4A Blend;
        vblendvpd P66 M0F3A 0x4B Blend;
        vtestps P66 M0F38 0x0E Test;
        vtestpd P66 M0F38 0x0F Test;
        vmaskmovps P66 M0F38 0x2C Binary;
        vmaskmovpd P66 M0F38 0x2D Binary;
        vmaskmovps_out P66 M0F38 0x2E MaskedStore;
        vmaskmovpd_out P66 M0F38 0x2F MaskedStore;
        vperm2f128 P66 M0F3A 0x06 Binary;
        vinsertf128 P66 M0F3A 0x18 Binary .rm_bytes(16);
        vextractf128 P66 M0F3A 0x19 ToRm .rm_bytes(16);
    }
    VexOnly [Avx, Avx2] {
        vpblendvb P66 M0F3A 0x4C Blend;
    }
    VexOnly [Avx, Avx, Avx512f] {
        vpermilps P66 M0F38 0x0C Binary;
        vpermilpd P66 M0F38 0x0D Binary .evex_w();
        vpermilps_by P66 M0F3A 0x04 Unary;
    }
    VexOnly [Avx2, Avx2] {
        vpblendd P66 M0F3A 0x02 Binary;
        vperm2i128 P66 M0F3A 0x46 Binary;
        vinserti128 P66 M0F3A 0x38 Binary .rm_bytes(16);
        vextracti128 P66 M0F3A 0x39 ToRm .rm_bytes(16);
    }
    VexOnly [Avx2, Avx2, Avx512bw] {
        vpbroadcastb P66 M0F38 0x78 Unary .rm_bytes(1);
        vpbroadcastw P66 M0F38 0x79 Unary .rm_bytes(2);
    }
    VexOnly [Avx2, Avx2, Avx512f] {
        vpbroadcastd P66 M0F38 0x58 Unary .rm_bytes(4);
        vpbroadcastq P66 M0F38 0x59 Unary .rm_bytes(8).evex_w();
        vpsllvd P66 M0F38 0x47 Binary;
        vpsllvq P66 M0F38 0x47 Binary .w();
        vpsrlvd P66 M0F38 0x45 Binary;
        vpsrlvq P66 M0F38 0x45 Binary .w();
        vpsravd P66 M0F38 0x46 Binary;
        // These have no form of 16 bytes.
        vpermd P66 M0F38 0x36 Binary;
        vpermps P66 M0F38 0x16 Binary;
        vpermq_by P66 M0F3A 0x00 Unary .w();
    }
    VexOnly [Fma, Fma, Avx512f] {
        vfmadd231ps P66 M0F38 0xB8 Ternary;
        vfmadd231pd P66 M0F38 0xB8 Ternary .w();
        vfmsub231ps P66 M0F38 0xBA Ternary;
        vfmsub231pd P66 M0F38 0xBA Ternary .w();
        vfnmadd231ps P66 M0F38 0xBC Ternary;
        vfnmadd231pd P66 M0F38 0xBC Ternary .w();
        vfnmsub231ps P66 M0F38 0xBE Ternary;
        vfnmsub231pd P66 M0F38 0xBE Ternary .w();
        vfmaddsub231ps P66 M0F38 0xB6 Ternary;
        vfmaddsub231pd P66 M0F38 0xB6 Ternary .w();
    }
    VexOnly [Fma] {
        vfmadd231ss P66 M0F38 0xB9 Ternary .rm_bytes(4);
        vfmadd231sd P66 M0F38 0xB9 Ternary .rm_bytes(8).w();
    }
    VexOnly [F16c, F16c, Avx512f] {
        vcvtph2ps P66 M0F38 0x13 Unary .rm_fraction(2);
        vcvtps2ph P66 M0F3A 0x1D ToRm .rm_fraction(2);
    }
    Any [Aes, Vaes, Vaes] {
        aesenc P66 M0F38 0xDC Binary;
        aesenclast P66 M0F38 0xDD Binary;
        aesdec P66 M0F38 0xDE Binary;
        aesdeclast P66 M0F38 0xDF Binary;
    }
    Any [Aes] {
        aesimc P66 M0F38 0xDB Unary;
        aeskeygenassist P66 M0F3A 0xDF Unary;
    }
    Any [Pclmul, Vpclmulqdq, Vpclmulqdq] {
        pclmulqdq P66 M0F3A 0x44 Binary;
    }
    Any [Gfni, Gfni, Gfni] {
        gf2p8mulb P66 M0F38 0xCF Binary .commutative();
        gf2p8affineqb P66 M0F3A 0xCE Binary .w();
        gf2p8affineinvqb P66 M0F3A 0xCF Binary .w();
    }
    LegacyOnly [Sha] {
        sha1nexte NP M0F38 0xC8 Binary;
        sha1msg1 NP M0F38 0xC9 Binary;
        sha1msg2 NP M0F38 0xCA Binary;
        sha1rnds4 NP M0F3A 0xCC Binary;
        sha256rnds2 NP M0F38 0xCB Blend;
        sha256msg1 NP M0F38 0xCC Binary;
        sha256msg2 NP M0F38 0xCD Binary;
    }
    VexOnly [Sha512, Sha512] {
        vsha512msg1 PF2 M0F38 0xCC Ternary .register_only().rm_bytes(16);
        vsha512msg2 PF2 M0F38 0xCD Ternary .register_only();
        vsha512rnds2 PF2 M0F38 0xCB Ternary .register_only().rm_bytes(16);
    }
    VexOnly [Sm3] {
        vsm3msg1 NP M0F38 0xDA Ternary;
        vsm3msg2 P66 M0F38 0xDA Ternary;
        vsm3rnds2 P66 M0F3A 0xDE Ternary;
    }
    VexOnly [Sm4, Sm4] {
        vsm4key4 PF3 M0F38 0xDA Binary;
        vsm4rnds4 PF2 M0F38 0xDA Binary;
    }
    VexOnly [AvxVnniInt8, AvxVnniInt8] {
        vpdpbssd PF2 M0F38 0x50 Ternary;
        vpdpbssds PF2 M0F38 0x51 Ternary;
        vpdpbsud PF3 M0F38 0x50 Ternary;
        vpdpbsuds PF3 M0F38 0x51 Ternary;
        vpdpbuud NP M0F38 0x50 Ternary;
        vpdpbuuds NP M0F38 0x51 Ternary;
    }
    VexOnly [AvxVnniInt16, AvxVnniInt16] {
        vpdpwsud PF3 M0F38 0xD2 Ternary;
        vpdpwsuds PF3 M0F38 0xD3 Ternary;
        vpdpwusd P66 M0F38 0xD2 Ternary;
        vpdpwusds P66 M0F38 0xD3 Ternary;
        vpdpwuud NP M0F38 0xD2 Ternary;
        vpdpwuuds NP M0F38 0xD3 Ternary;
    }
    // Without these features, the next two groups exist under EVEX.
    VexOnly [AvxVnni, AvxVnni, Avx512vnni] {
        vpdpbusd P66 M0F38 0x50 Ternary;
        vpdpbusds P66 M0F38 0x51 Ternary;
        vpdpwssd P66 M0F38 0x52 Ternary;
        vpdpwssds P66 M0F38 0x53 Ternary;
    }
    VexOnly [AvxIfma, AvxIfma, Avx512ifma] {
        vpmadd52luq P66 M0F38 0xB4 Ternary .w();
        vpmadd52huq P66 M0F38 0xB5 Ternary .w();
    }
    EvexOnly [Avx512f, Avx512f, Avx512f] {
        vpternlogd P66 M0F3A 0x25 Ternary;
        vpabsq P66 M0F38 0x1F Unary .w();
        vpminsq P66 M0F38 0x39 Binary .commutative().w();
        vpminuq P66 M0F38 0x3B Binary .commutative().w();
        vpmaxsq P66 M0F38 0x3D Binary .commutative().w();
        vpmaxuq P66 M0F38 0x3F Binary .commutative().w();
        vpsraq P66 M0F 0xE2 Binary .rm_bytes(16).w();
        vpsraq_by P66 M0F 0x72 Group(4) .w();
        vpsravq P66 M0F38 0x46 Binary .w();
        vprold P66 M0F 0x72 Group(1);
        vprolq P66 M0F 0x72 Group(1) .w();
        vprolvd P66 M0F38 0x15 Binary;
        vprolvq P66 M0F38 0x15 Binary .w();
        vrndscaleps P66 M0F3A 0x08 Unary;
        vrndscalepd P66 M0F3A 0x09 Unary .w();
        vrcp14ps P66 M0F38 0x4C Unary;
        vrcp14pd P66 M0F38 0x4C Unary .w();
        vrsqrt14ps P66 M0F38 0x4E Unary;
        vrsqrt14pd P66 M0F38 0x4E Unary .w();
        vgetexpps P66 M0F38 0x42 Unary;
        vgetexppd P66 M0F38 0x42 Unary .w();
        vgetmantps P66 M0F3A 0x26 Unary;
        vgetmantpd P66 M0F3A 0x26 Unary .w();
        vfixupimmps P66 M0F3A 0x54 Ternary;
        vfixupimmpd P66 M0F3A 0x54 Ternary .w();
        vscalefps P66 M0F38 0x2C Binary;
        vscalefpd P66 M0F38 0x2C Binary .w();
        vcvtudq2ps PF2 M0F 0x7A Unary;
        vcvtudq2pd PF3 M0F 0x7A Unary .rm_fraction(2);
        vcvtps2udq NP M0F 0x79 Unary;
        vcvttps2udq NP M0F 0x78 Unary;
        vcvtpd2udq NP M0F 0x79 Unary .w();
        vcvttpd2udq NP M0F 0x78 Unary .w();
        vmovdqu32 PF3 M0F 0x6F Unary;
        vmovdqu64 PF3 M0F 0x6F Unary .w();
        vmovdqu32_out PF3 M0F 0x7F ToRm;
        vmovdqu64_out PF3 M0F 0x7F ToRm .w();
        vcmpps NP M0F 0xC2 Binary;
        vcmppd P66 M0F 0xC2 Binary .w();
        vpcompressd P66 M0F38 0x8B ToRm .rm_bytes(4);
        vpcompressq P66 M0F38 0x8B ToRm .rm_bytes(8).w();
        vpexpandd P66 M0F38 0x89 Unary .rm_bytes(4).register_only();
        vpexpandq P66 M0F38 0x89 Unary .rm_bytes(8).register_only().w();
        vpmovdb PF3 M0F38 0x31 ToRm .rm_fraction(4);
        vpmovqb PF3 M0F38 0x32 ToRm .rm_fraction(8);
        vpmovdw PF3 M0F38 0x33 ToRm .rm_fraction(2);
        vpmovqw PF3 M0F38 0x34 ToRm .rm_fraction(4);
        vpmovqd PF3 M0F38 0x35 ToRm .rm_fraction(2);
        vpmovsdb PF3 M0F38 0x21 ToRm .rm_fraction(4);
        vpmovsqb PF3 M0F38 0x22 ToRm .rm_fraction(8);
        vpmovsdw PF3 M0F38 0x23 ToRm .rm_fraction(2);
        vpmovsqw PF3 M0F38 0x24 ToRm .rm_fraction(4);
        vpmovsqd PF3 M0F38 0x25 ToRm .rm_fraction(2);
        vpmovusdb PF3 M0F38 0x11 ToRm .rm_fraction(4);
        vpmovusqb PF3 M0F38 0x12 ToRm .rm_fraction(8);
        vpmovusdw PF3 M0F38 0x13 ToRm .rm_fraction(2);
        vpmovusqw PF3 M0F38 0x14 ToRm .rm_fraction(4);
        vpmovusqd PF3 M0F38 0x15 ToRm .rm_fraction(2);
        vpermt2d P66 M0F38 0x7E Ternary;
        vpermt2q P66 M0F38 0x7E Ternary .w();
        // These have no form of 16 bytes.
        vpermq P66 M0F38 0x36 Binary .w();
        vshufi64x2 P66 M0F3A 0x43 Binary .w();
        vinserti64x4 P66 M0F3A 0x3A Binary .rm_bytes(32).w();
        vextracti64x4 P66 M0F3A 0x3B ToRm .rm_bytes(32).w();
    }
    EvexOnly [Avx512bw, Avx512bw, Avx512bw] {
        vpsllvw P66 M0F38 0x12 Binary .w();
        vpsrlvw P66 M0F38 0x10 Binary .w();
        vpsravw P66 M0F38 0x11 Binary .w();
        vpermw P66 M0F38 0x8D Binary .w();
        vpermt2w P66 M0F38 0x7D Ternary .w();
        vmovdqu8 PF2 M0F 0x6F Unary;
        vmovdqu16 PF2 M0F 0x6F Unary .w();
        vmovdqu8_out PF2 M0F 0x7F ToRm;
        vmovdqu16_out PF2 M0F 0x7F ToRm .w();
        vdbpsadbw P66 M0F3A 0x42 Binary;
        vpmovwb PF3 M0F38 0x30 ToRm .rm_fraction(2);
        vpmovswb PF3 M0F38 0x20 ToRm .rm_fraction(2);
        vpmovuswb PF3 M0F38 0x10 ToRm .rm_fraction(2);
    }
    EvexOnly [Avx512dq, Avx512dq, Avx512dq] {
        vpmullq P66 M0F38 0x40 Binary .commutative().w();
        vrangeps P66 M0F3A 0x50 Binary;
        vrangepd P66 M0F3A 0x50 Binary .w();
        vreduceps P66 M0F3A 0x56 Unary;
        vreducepd P66 M0F3A 0x56 Unary .w();
        vfpclassps P66 M0F3A 0x66 Unary;
        vfpclasspd P66 M0F3A 0x66 Unary .w();
        vcvtqq2ps NP M0F 0x5B Unary .w();
        vcvtuqq2ps PF2 M0F 0x7A Unary .w();
        vcvtqq2pd PF3 M0F 0xE6 Unary .w();
        vcvtuqq2pd PF3 M0F 0x7A Unary .w();
        vcvtpd2qq P66 M0F 0x7B Unary .w();
        vcvtpd2uqq P66 M0F 0x79 Unary .w();
        vcvttpd2qq P66 M0F 0x7A Unary .w();
        vcvttpd2uqq P66 M0F 0x78 Unary .w();
        vcvtps2qq P66 M0F 0x7B Unary .rm_fraction(2);
        vcvtps2uqq P66 M0F 0x79 Unary .rm_fraction(2);
        vcvttps2qq P66 M0F 0x7A Unary .rm_fraction(2);
        vcvttps2uqq P66 M0F 0x78 Unary .rm_fraction(2);
    }
    EvexOnly [Avx512cd, Avx512cd, Avx512cd] {
        vplzcntd P66 M0F38 0x44 Unary;
        vplzcntq P66 M0F38 0x44 Unary .w();
        vpconflictd P66 M0F38 0xC4 Unary;
        vpconflictq P66 M0F38 0xC4 Unary .w();
    }
    EvexOnly [Avx512vbmi, Avx512vbmi, Avx512vbmi] {
        vpermb P66 M0F38 0x8D Binary;
        vpermt2b P66 M0F38 0x7D Ternary;
        vpmultishiftqb P66 M0F38 0x83 Binary .w();
    }
    EvexOnly [Avx512vbmi2, Avx512vbmi2, Avx512vbmi2] {
        vpcompressb P66 M0F38 0x63 ToRm .rm_bytes(1);
        vpcompressw P66 M0F38 0x63 ToRm .rm_bytes(2).w();
        vpexpandb P66 M0F38 0x62 Unary .rm_bytes(1).register_only();
        vpexpandw P66 M0F38 0x62 Unary .rm_bytes(2).register_only().w();
    }
    EvexOnly [Avx512bitalg, Avx512bitalg, Avx512bitalg] {
        vpopcntb P66 M0F38 0x54 Unary;
        vpopcntw P66 M0F38 0x54 Unary .w();
        vpshufbitqmb P66 M0F38 0x8F Binary;
    }
    EvexOnly [Avx512vpopcntdq, Avx512vpopcntdq, Avx512vpopcntdq] {
        vpopcntd P66 M0F38 0x55 Unary;
        vpopcntq P66 M0F38 0x55 Unary .w();
    }
    EvexOnly [Avx512bf16, Avx512bf16, Avx512bf16] {
        vcvtne2ps2bf16 PF2 M0F38 0x72 Binary;
        vcvtneps2bf16 PF3 M0F38 0x72 Unary;
        vdpbf16ps PF3 M0F38 0x52 Ternary;
    }
    EvexOnly [Avx512f] {
        vrcp14ss P66 M0F38 0x4D Binary .rm_bytes(4);
        vrcp14sd P66 M0F38 0x4D Binary .rm_bytes(8).w();
        vrsqrt14ss P66 M0F38 0x4F Binary .rm_bytes(4);
        vrsqrt14sd P66 M0F38 0x4F Binary .rm_bytes(8).w();
        vgetexpss P66 M0F38 0x43 Binary .rm_bytes(4);
        vgetexpsd P66 M0F38 0x43 Binary .rm_bytes(8).w();
        vgetmantss P66 M0F3A 0x27 Binary .rm_bytes(4);
        vgetmantsd P66 M0F3A 0x27 Binary .rm_bytes(8).w();
        vrndscaless P66 M0F3A 0x0A Binary .rm_bytes(4);
        vrndscalesd P66 M0F3A 0x0B Binary .rm_bytes(8).w();
        vscalefss P66 M0F38 0x2D Binary .rm_bytes(4);
        vscalefsd P66 M0F38 0x2D Binary .rm_bytes(8).w();
        vrangess P66 M0F3A 0x51 Binary .rm_bytes(4);
        vrangesd P66 M0F3A 0x51 Binary .rm_bytes(8).w();
        vreducess P66 M0F3A 0x57 Binary .rm_bytes(4);
        vreducesd P66 M0F3A 0x57 Binary .rm_bytes(8).w();
        vfixupimmss P66 M0F3A 0x55 Ternary .rm_bytes(4);
        vfixupimmsd P66 M0F3A 0x55 Ternary .rm_bytes(8).w();
        vfpclassss P66 M0F3A 0x67 Unary .rm_bytes(4);
        vfpclasssd P66 M0F3A 0x67 Unary .rm_bytes(8).w();
        vcvtss2usi PF3 M0F 0x79 Unary .rm_bytes(4);
        vcvtss2usi_64 PF3 M0F 0x79 Unary .rm_bytes(4).w();
        vcvttss2usi PF3 M0F 0x78 Unary .rm_bytes(4);
        vcvttss2usi_64 PF3 M0F 0x78 Unary .rm_bytes(4).w();
        vcvtsd2usi PF2 M0F 0x79 Unary .rm_bytes(8);
        vcvtsd2usi_64 PF2 M0F 0x79 Unary .rm_bytes(8).w();
        vcvttsd2usi PF2 M0F 0x78 Unary .rm_bytes(8);
        vcvttsd2usi_64 PF2 M0F 0x78 Unary .rm_bytes(8).w();
        vcvtsi2ss PF3 M0F 0x2A Binary .rm_bytes(4);
        vcvtsi2ss_64 PF3 M0F 0x2A Binary .rm_bytes(8).w();
        vcvtsi2sd_64 PF2 M0F 0x2A Binary .rm_bytes(8).w();
        vcvtusi2ss PF3 M0F 0x7B Binary .rm_bytes(4);
        vcvtusi2ss_64 PF3 M0F 0x7B Binary .rm_bytes(8).w();
        vcvtusi2sd_64 PF2 M0F 0x7B Binary .rm_bytes(8).w();
    }
    VexOnly [Avx512f] {
        kmovw NP M0F 0x92 Unary .register_only();
        kmovw_out NP M0F 0x93 Unary .register_only();
    }
    VexOnly [Avx512bw] {
        kmovq PF2 M0F 0x92 Unary .register_only().w();
        kmovq_out PF2 M0F 0x93 Unary .register_only().w();
    }
    VexOnly [Bmi1] {
        bextr NP M0F38 0xF7 BinaryReversed .rm_bytes(4).writes_flags();
        bextr_64 NP M0F38 0xF7 BinaryReversed .rm_bytes(8).writes_flags().w();
    }
    VexOnly [Bmi2] {
        bzhi NP M0F38 0xF5 BinaryReversed .rm_bytes(4).writes_flags();
        bzhi_64 NP M0F38 0xF5 BinaryReversed .rm_bytes(8).writes_flags().w();
        pdep PF2 M0F38 0xF5 Binary .rm_bytes(4);
        pdep_64 PF2 M0F38 0xF5 Binary .rm_bytes(8).w();
        pext PF3 M0F38 0xF5 Binary .rm_bytes(4);
        pext_64 PF3 M0F38 0xF5 Binary .rm_bytes(8).w();
    }
    LegacyOnly [Sse42] {
        crc32_8 PF2 M0F38 0xF0 Binary .rm_bytes(1);
        crc32 PF2 M0F38 0xF1 Binary .rm_bytes(4);
        crc32_64 PF2 M0F38 0xF1 Binary .rm_bytes(8).w();
    }
}
