//! The table of instructions (Arm Architecture Reference Manual, chapter C4).
//!
//! A group gives the [`Sizing`], the views of the operands, the [`Number`] and the traits, and then
//! each name with the bits that do not depend on those.

use super::table::{Number, Opcode, Sizing, Trait, View, View::*};

const S: View = Scalar(4);
const D: View = Scalar(8);
const Q: View = Scalar(16);
const B16: View = Arranged("16b");
const H2: View = Arranged("2h");
const H4: View = Arranged("4h");
const S2: View = Arranged("2s");
const S4: View = Arranged("4s");
const D1: View = Arranged("1d");
const D2: View = Arranged("2d");
const Q1: View = Arranged("1q");

macro_rules! opcodes {
    ($($sizing:ident $views:tt $number:ident $(($at:literal))? [$($traits:ident)*] { $($name:ident $bits:literal)* })*) => {
        $(opcodes!(@group ($sizing $views ($number $(($at))?) [$($traits)*]) $($name $bits)*);)*

        pub static ALL: &[&Opcode] = &[$($(&$name,)*)*];
    };
    (@group $shared:tt $($name:ident $bits:literal)*) => {
        $(opcodes!(@one $shared $name $bits);)*
    };
    (@one ($sizing:ident [$($view:ident)*] ($($number:tt)*) [$($traits:ident)*]) $name:ident $bits:literal) => {
        pub static $name: Opcode = Opcode {
            name: stringify!($name),
            bits: $bits,
            sizing: Sizing::$sizing,
            operands: &[$($view),*],
            number: Number::$($number)*,
            traits: &[$(Trait::$traits),*],
        };
    };
}

opcodes! {
    // General registers.
    Word [G G G] Absent [] {
        LSLV 0x1AC0_2000 LSRV 0x1AC0_2400 ASRV 0x1AC0_2800 RORV 0x1AC0_2C00 UDIV 0x1AC0_0800
        SDIV 0x1AC0_0C00
    }
    Word [G G G G] Absent [] { MADD 0x1B00_0000 MSUB 0x1B00_8000 }
    Fixed [X W W X] Absent [] { SMADDL 0x9B20_0000 UMADDL 0x9BA0_0000 }
    Fixed [X X X] Absent [] { SMULH 0x9B40_7C00 UMULH 0x9BC0_7C00 }
    Word [G G] Absent [] { RBIT 0x5AC0_0000 REV16 0x5AC0_0400 CLZ 0x5AC0_1000 }
    Fixed [W W] Absent [] { REV_W 0x5AC0_0800 }
    Fixed [X X] Absent [] { REV_X 0xDAC0_0C00 }
    Fixed [W W W] At(10) [] { EXTR_W 0x1380_0000 }
    Fixed [X X X] At(10) [] { EXTR_X 0x93C0_0000 }
    Word [G G G] Condition [ReadsFlags] {
        CSEL 0x1A80_0000 CSINC 0x1A80_0400 CSINV 0x5A80_0000 CSNEG 0x5A80_0400
    }
    Word [G G G] Absent [ReadsFlags] { ADC 0x1A00_0000 SBC 0x5A00_0000 }
    Word [G G G] Absent [ReadsFlags WritesFlags] { SBCS 0x7A00_0000 }
    Word [No G G] Implied("#0, eq") [ReadsFlags WritesFlags] { CCMP_IF_EQUAL 0x7A40_0000 }
    Fixed [W W W] Absent [] {
        CRC32B 0x1AC0_4000 CRC32H 0x1AC0_4400 CRC32W 0x1AC0_4800 CRC32CB 0x1AC0_5000
        CRC32CH 0x1AC0_5400 CRC32CW 0x1AC0_5800
    }
    Fixed [W W X] Absent [] { CRC32X 0x9AC0_4C00 CRC32CX 0x9AC0_5C00 }
    Fixed [X] Implied("tpidr_el0") [] { MRS_THREAD 0xD53B_D040 }
    Fixed [No] At(8) [HasEffect] { DMB 0xD503_30BF DSB 0xD503_309F ISB 0xD503_30DF }
    Fixed [No] At(5) [HasEffect] { HINT 0xD503_201F BRK 0xD420_0000 }

    // Scalar floats.
    Precision [E E] Absent [] {
        FMOV 0x1E20_4000 FABS 0x1E20_C000 FNEG 0x1E21_4000 FSQRT 0x1E21_C000 FRINTN 0x1E24_4000
        FRINTP 0x1E24_C000 FRINTM 0x1E25_4000 FRINTZ 0x1E25_C000
    }
    Precision [E E E] Absent [] {
        FMUL 0x1E20_0800 FDIV 0x1E20_1800 FADD 0x1E20_2800 FSUB 0x1E20_3800 FMAX 0x1E20_4800
        FMIN 0x1E20_5800 FMAXNM 0x1E20_6800 FMINNM 0x1E20_7800
    }
    Precision [E E E E] Absent [] { FMADD 0x1F00_0000 }
    Precision [No E E] Absent [WritesFlags] { FCMP 0x1E20_2000 }
    Precision [No E] Implied("#0.0") [WritesFlags] { FCMP_ZERO 0x1E20_2008 }
    Precision [E E E] Condition [ReadsFlags] { FCSEL 0x1E20_0C00 }
    Fixed [D S] Absent [] { FCVT_TO_DOUBLE 0x1E22_C000 }
    Fixed [S D] Absent [] { FCVT_TO_SINGLE 0x1E62_4000 }
    Precision [W E] Absent [] { FCVTZS_W 0x1E38_0000 FCVTZU_W 0x1E39_0000 }
    Precision [X E] Absent [] { FCVTZS_X 0x9E38_0000 FCVTZU_X 0x9E39_0000 }
    Precision [E W] Absent [] { SCVTF_W 0x1E22_0000 UCVTF_W 0x1E23_0000 }
    Precision [E X] Absent [] { SCVTF_X 0x9E22_0000 UCVTF_X 0x9E23_0000 }
    Fixed [W S] Absent [] { FMOV_TO_W 0x1E26_0000 }
    Fixed [S W] Absent [] { FMOV_FROM_W 0x1E27_0000 }
    Fixed [X D] Absent [] { FMOV_TO_X 0x9E66_0000 }
    Fixed [D X] Absent [] { FMOV_FROM_X 0x9E67_0000 }
    Fixed [W D] Absent [WritesFlags] { FJCVTZS 0x1E7E_0000 }

    // Integer lanes.
    Lanes [V V V] Absent [] {
        ADD 0x0E20_8400 SUB 0x2E20_8400 MUL 0x0E20_9C00 PMUL 0x2E20_9C00 ADDP 0x0E20_BC00
        SHADD 0x0E20_0400 UHADD 0x2E20_0400 SRHADD 0x0E20_1400 URHADD 0x2E20_1400 SHSUB 0x0E20_2400
        UHSUB 0x2E20_2400 SQADD 0x0E20_0C00 UQADD 0x2E20_0C00 SQSUB 0x0E20_2C00 UQSUB 0x2E20_2C00
        CMGT 0x0E20_3400 CMHI 0x2E20_3400 CMGE 0x0E20_3C00 CMHS 0x2E20_3C00 CMEQ 0x2E20_8C00
        CMTST 0x0E20_8C00 SSHL 0x0E20_4400 USHL 0x2E20_4400 SQSHL 0x0E20_4C00 UQSHL 0x2E20_4C00
        SRSHL 0x0E20_5400 URSHL 0x2E20_5400 SQRSHL 0x0E20_5C00 UQRSHL 0x2E20_5C00 SMAX 0x0E20_6400
        UMAX 0x2E20_6400 SMIN 0x0E20_6C00 UMIN 0x2E20_6C00 SABD 0x0E20_7400 UABD 0x2E20_7400
        SMAXP 0x0E20_A400 UMAXP 0x2E20_A400 SMINP 0x0E20_AC00 UMINP 0x2E20_AC00 SQDMULH 0x0E20_B400
        SQRDMULH 0x2E20_B400 UZP1 0x0E00_1800 UZP2 0x0E00_5800 TRN1 0x0E00_2800 TRN2 0x0E00_6800
        ZIP1 0x0E00_3800 ZIP2 0x0E00_7800
    }
    Lanes [V V V] Absent [Accumulates] { MLA 0x0E20_9400 SQRDMLAH 0x2E00_8400 SQRDMLSH 0x2E00_8C00 }
    Lanes [V V] Absent [] {
        ABS 0x0E20_B800 NEG 0x2E20_B800 SQABS 0x0E20_7800 SQNEG 0x2E20_7800 CLS 0x0E20_4800
        CLZ_V 0x2E20_4800 REV64 0x0E20_0800 REV32 0x2E20_0800 REV16_V 0x0E20_1800 URECPE 0x0E21_C800
        URSQRTE 0x2E21_C800
    }
    Lanes [V V] Absent [Accumulates] { SUQADD 0x0E20_3800 USQADD 0x2E20_3800 }
    Lanes [V V] Implied("#0") [] { CMEQ_ZERO 0x0E20_9800 CMLT_ZERO 0x0E20_A800 }
    Width [Bytes Bytes Bytes] Absent [] {
        AND 0x0E20_1C00 BIC 0x0E60_1C00 ORR 0x0EA0_1C00 ORN 0x0EE0_1C00 EOR 0x2E20_1C00
    }
    Width [Bytes Bytes Bytes] Absent [Accumulates] { BSL 0x2E60_1C00 BIT 0x2EA0_1C00 }
    Width [Bytes Bytes] Absent [] { NOT 0x2E20_5800 CNT 0x0E20_5800 }
    Lanes [Long V V] Absent [] {
        SMULL 0x0E20_C000 UMULL 0x2E20_C000 PMULL 0x0E20_E000 SQDMULL 0x0E20_D000
    }
    Lanes [V Long Long] Absent [] { RADDHN 0x2E20_4000 RSUBHN 0x2E20_6000 }
    Lanes [V Long] Absent [] {
        XTN 0x0E21_2800 SQXTN 0x0E21_4800 UQXTN 0x2E21_4800 SQXTUN 0x2E21_2800
    }
    Lanes [Pairs V] Absent [] { SADDLP 0x0E20_2800 UADDLP 0x2E20_2800 }
    Lanes [E V] Absent [] {
        ADDV 0x0E31_B800 SMAXV 0x0E30_A800 UMAXV 0x2E30_A800 SMINV 0x0E31_A800 UMINV 0x2E31_A800
    }
    Lanes [LongE V] Absent [] { SADDLV 0x0E30_3800 UADDLV 0x2E30_3800 }
    Width [V V] LeftShift [] { SHL 0x0F00_5400 SQSHLU 0x2F00_6400 }
    Width [V V] LeftShift [Accumulates] { SLI 0x2F00_5400 }
    Width [V V] RightShift [] {
        SSHR 0x0F00_0400 USHR 0x2F00_0400 SCVTF_FIXED 0x0F00_E400 UCVTF_FIXED 0x2F00_E400
        FCVTZS_FIXED 0x0F00_FC00 FCVTZU_FIXED 0x2F00_FC00
    }
    Width [V V] RightShift [Accumulates] { SRI 0x2F00_4400 USRA 0x2F00_1400 }
    Width [Long V] LeftShift [] { SSHLL 0x0F00_A400 USHLL 0x2F00_A400 }
    Width [V Long] RightShift [] {
        SHRN 0x0F00_8400 RSHRN 0x0F00_8C00 SQSHRN 0x0F00_9400 UQSHRN 0x2F00_9400 SQRSHRN 0x0F00_9C00
        UQRSHRN 0x2F00_9C00 SQSHRUN 0x2F00_8400 SQRSHRUN 0x2F00_8C00
    }
    Fixed [S4 B16 B16] Absent [Accumulates] { SDOT 0x4E80_9400 UDOT 0x6E80_9400 }

    // Moving lanes.
    Width [V G] Lanes [] { DUP_GENERAL 0x0E00_0C00 }
    Width [V Lane] Lanes [] { DUP 0x0E00_0400 }
    Fixed [E Lane] Lanes [] { DUP_SCALAR 0x5E00_0400 }
    Fixed [W Lane] Lanes [] { UMOV_W 0x0E00_3C00 }
    Fixed [X Lane] Lanes [] { UMOV_X 0x4E00_3C00 }
    Fixed [Lane G] Lanes [Accumulates] { INS_GENERAL 0x4E00_1C00 }
    Fixed [Lane SourceLane] Lanes [Accumulates] { INS 0x6E00_0400 }
    Width [Bytes Bytes Bytes] At(11) [] { EXT 0x2E00_0000 }
    Width [Bytes Table Bytes] Absent [] { TBL 0x0E00_0000 }
    Width [Bytes Table Bytes] Absent [Accumulates] { TBX 0x0E00_1000 }

    // Float lanes.
    Floats [V V V] Absent [] {
        FADD_V 0x0E20_D400 FSUB_V 0x0EA0_D400 FMUL_V 0x2E20_DC00 FDIV_V 0x2E20_FC00
        FMULX 0x0E20_DC00 FABD 0x2EA0_D400 FMAX_V 0x0E20_F400 FMIN_V 0x0EA0_F400
        FMAXNM_V 0x0E20_C400 FMINNM_V 0x0EA0_C400 FADDP 0x2E20_D400 FMAXP 0x2E20_F400
        FMINP 0x2EA0_F400 FMAXNMP 0x2E20_C400 FMINNMP 0x2EA0_C400 FCMEQ 0x0E20_E400
        FCMGE 0x2E20_E400 FCMGT 0x2EA0_E400 FACGE 0x2E20_EC00 FACGT 0x2EA0_EC00 FRECPS 0x0E20_FC00
        FRSQRTS 0x0EA0_FC00
    }
    Floats [V V V] Absent [Accumulates] { FMLA 0x0E20_CC00 }
    Floats [V V] Absent [] {
        FABS_V 0x0EA0_F800 FNEG_V 0x2EA0_F800 FSQRT_V 0x2EA1_F800 FRINTN_V 0x0E21_8800
        FRINTM_V 0x0E21_9800 FRINTP_V 0x0EA1_8800 FRINTZ_V 0x0EA1_9800 FCVTNS 0x0E21_A800
        FCVTNU 0x2E21_A800 FCVTMS 0x0E21_B800 FCVTMU 0x2E21_B800 FCVTPS 0x0EA1_A800
        FCVTPU 0x2EA1_A800 FCVTAS 0x0E21_C800 FCVTAU 0x2E21_C800 FCVTZS 0x0EA1_B800
        FCVTZU 0x2EA1_B800 SCVTF 0x0E21_D800 UCVTF 0x2E21_D800 FRECPE 0x0EA1_D800
        FRSQRTE 0x2EA1_D800 FRECPX 0x0EA1_F800
    }
    Fixed [D2 S2] Absent [] { FCVTL 0x0E61_7800 }
    Fixed [S4 H4] Absent [] { FCVTL_HALF 0x0E21_7800 }
    Fixed [S2 D2] Absent [] { FCVTN 0x0E61_6800 FCVTXN 0x2E61_6800 }
    Fixed [S2 H2 H2] Absent [Accumulates] {
        FMLAL 0x0E20_EC00 FMLSL 0x0EA0_EC00 FMLAL2 0x2E20_CC00 FMLSL2 0x2EA0_CC00
    }
    Fixed [S4 H4 H4] Absent [Accumulates] {
        FMLAL_Q 0x4E20_EC00 FMLSL_Q 0x4EA0_EC00 FMLAL2_Q 0x6E20_CC00 FMLSL2_Q 0x6EA0_CC00
    }

    // Cryptography.
    Fixed [B16 B16] Absent [Accumulates] { AESE 0x4E28_4800 AESD 0x4E28_5800 }
    Fixed [B16 B16] Absent [] { AESMC 0x4E28_6800 AESIMC 0x4E28_7800 }
    Fixed [Q1 D1 D1] Absent [] { PMULL_64 0x0EE0_E000 }
    Fixed [Q S S4] Absent [Accumulates] { SHA1C 0x5E00_0000 SHA1P 0x5E00_1000 SHA1M 0x5E00_2000 }
    Fixed [S S] Absent [] { SHA1H 0x5E28_0800 }
    Fixed [S4 S4 S4] Absent [Accumulates] { SHA1SU0 0x5E00_3000 SHA256SU1 0x5E00_6000 }
    Fixed [S4 S4] Absent [Accumulates] { SHA1SU1 0x5E28_1800 SHA256SU0 0x5E28_2800 }
    Fixed [Q Q S4] Absent [Accumulates] { SHA256H 0x5E00_4000 SHA256H2 0x5E00_5000 }
    Fixed [Q Q D2] Absent [Accumulates] { SHA512H 0xCE60_8000 SHA512H2 0xCE60_8400 }
    Fixed [D2 D2] Absent [Accumulates] { SHA512SU0 0xCEC0_8000 }
    Fixed [D2 D2 D2] Absent [Accumulates] { SHA512SU1 0xCE60_8800 }
    Fixed [B16 B16 B16 B16] Absent [] { EOR3 0xCE00_0000 BCAX 0xCE20_0000 }
    Fixed [D2 D2 D2] Absent [] { RAX1 0xCE60_8C00 }
    Fixed [D2 D2 D2] At(10) [] { XAR 0xCE80_0000 }
}
