//! Functions of the C library and the compiler runtime that generated code calls by name.

use brine_platform::{Architecture, Platform};
use serde::{Deserialize, Serialize};

macro_rules! helpers {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Helper {
            $($variant,)*
        }

        impl Helper {
            pub const ALL: &[Helper] = &[$(Helper::$variant,)*];

            /// Its usual name, by which graphs know it. Objects use [`Helper::symbol`].
            pub fn name(self) -> &'static str {
                match self {
                    $(Helper::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Helper> {
                match name {
                    $($name => Some(Helper::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

impl Helper {
    /// What a platform's runtime calls it. Another name must not mean other parameters or results.
    pub fn symbol(self, platform: Platform) -> &'static str {
        use Architecture::*;
        match platform.architecture {
            X86_64 | AArch64 | RiscV32 | RiscV64 => self.name(),
            Arm => self.aeabi_name().unwrap_or(self.name()),
        }
    }

    /// Its name in the "Run-time ABI for the Arm Architecture", if that has it.
    pub fn aeabi_name(self) -> Option<&'static str> {
        use Helper::*;
        macro_rules! names {
            ($($variant:ident $name:ident)*) => {
                match self {
                    $($variant => Some(concat!("__aeabi_", stringify!($name))),)*
                    _ => Some(self.name()).filter(|name| name.starts_with("__aeabi_")),
                }
            };
        }
        names! {
            Add dadd AddF fadd Sub dsub SubF fsub Mul dmul MulF fmul Div ddiv DivF fdiv
            Unord dcmpun UnordF fcmpun
            F32ToF64 f2d F64ToF32 d2f F16ToF32 h2f F32ToF16 f2h F64ToF16 d2h
            F32ToI32 f2iz F32ToU32 f2uiz F32ToI64 f2lz F32ToU64 f2ulz
            F64ToI32 d2iz F64ToU32 d2uiz F64ToI64 d2lz F64ToU64 d2ulz
            I32ToF32 i2f U32ToF32 ui2f I64ToF32 l2f U64ToF32 ul2f
            I32ToF64 i2d U32ToF64 ui2d I64ToF64 l2d U64ToF64 ul2d
            Mul64 lmul UDiv32 uidiv SDiv32 idiv
        }
    }
}

helpers! {
    Memcpy "memcpy" Memmove "memmove" Memset "memset" Memcmp "memcmp" Bcmp "bcmp"
    UnwindResume "_Unwind_Resume" TlsGetAddr "__tls_get_addr"
    UDiv128 "__udivti3" SDiv128 "__divti3" URem128 "__umodti3" SRem128 "__modti3"
    Floor "floor" FloorF "floorf" Ceil "ceil" CeilF "ceilf" Trunc "trunc" TruncF "truncf"
    Rint "rint" RintF "rintf" Fma "fma" FmaF "fmaf"
    // Legalisation finds the rest by name.
    UDiv64 "__udivdi3" SDiv64 "__divdi3" URem64 "__umoddi3" SRem64 "__moddi3"
    Round "round" RoundF "roundf" RoundQ "roundf128" Sin "sin" SinF "sinf" SinQ "sinf128" Cos "cos"
    CosF "cosf" CosQ "cosf128" Tan "tan" TanF "tanf" TanQ "tanf128" Asin "asin" AsinF "asinf"
    AsinQ "asinf128" Acos "acos" AcosF "acosf" AcosQ "acosf128" Atan "atan" AtanF "atanf"
    AtanQ "atanf128" Atan2 "atan2" Atan2F "atan2f" Atan2Q "atan2f128" Sinh "sinh" SinhF "sinhf"
    SinhQ "sinhf128" Cosh "cosh" CoshF "coshf" CoshQ "coshf128" Tanh "tanh" TanhF "tanhf"
    TanhQ "tanhf128" Exp "exp" ExpF "expf" ExpQ "expf128" Exp2 "exp2" Exp2F "exp2f" Exp2Q "exp2f128"
    Exp10 "exp10" Exp10F "exp10f" Exp10Q "exp10f128" Log "log" LogF "logf" LogQ "logf128"
    Log2 "log2" Log2F "log2f" Log2Q "log2f128" Log10 "log10" Log10F "log10f" Log10Q "log10f128"
    Pow "pow" PowF "powf" PowQ "powf128" Ldexp "ldexp" LdexpF "ldexpf" LdexpQ "ldexpf128"
    Fmod "fmod" FmodF "fmodf" FmodQ "fmodf128"
    FloorQ "floorf128" CeilQ "ceilf128" TruncQ "truncf128" RintQ "rintf128" FmaQ "fmaf128"
    SqrtQ "sqrtf128"
    Powi "__powidf2" PowiF "__powisf2" PowiQ "__powitf2"
    AddQ "__addtf3" SubQ "__subtf3" MulQ "__multf3" DivQ "__divtf3" EqQ "__eqtf2" GtQ "__gttf2"
    GeQ "__getf2" LtQ "__lttf2" LeQ "__letf2" UnordQ "__unordtf2"
    F16ToF32 "__extendhfsf2" F32ToF128 "__extendsftf2" F64ToF128 "__extenddftf2"
    F32ToF16 "__truncsfhf2" F64ToF16 "__truncdfhf2" F128ToF16 "__trunctfhf2"
    F32ToBf16 "__truncsfbf2" F64ToBf16 "__truncdfbf2" F128ToF32 "__trunctfsf2"
    F128ToF64 "__trunctfdf2"
    F32ToI64 "__fixsfdi" F32ToU64 "__fixunssfdi" F32ToI128 "__fixsfti" F32ToU128 "__fixunssfti"
    F64ToI64 "__fixdfdi" F64ToU64 "__fixunsdfdi" F64ToI128 "__fixdfti" F64ToU128 "__fixunsdfti"
    F128ToI32 "__fixtfsi" F128ToU32 "__fixunstfsi" F128ToI64 "__fixtfdi" F128ToU64 "__fixunstfdi"
    F128ToI128 "__fixtfti" F128ToU128 "__fixunstfti"
    I64ToF32 "__floatdisf" U64ToF32 "__floatundisf" I128ToF32 "__floattisf"
    U128ToF32 "__floatuntisf" I64ToF64 "__floatdidf" U64ToF64 "__floatundidf"
    I128ToF64 "__floattidf" U128ToF64 "__floatuntidf" I32ToF128 "__floatsitf"
    U32ToF128 "__floatunsitf" I64ToF128 "__floatditf" U64ToF128 "__floatunditf"
    I128ToF128 "__floattitf" U128ToF128 "__floatuntitf"
    // These serve only soft float.
    Add "__adddf3" AddF "__addsf3" Sub "__subdf3" SubF "__subsf3" Mul "__muldf3" MulF "__mulsf3"
    Div "__divdf3" DivF "__divsf3" Eq "__eqdf2" EqF "__eqsf2" Gt "__gtdf2" GtF "__gtsf2"
    Ge "__gedf2" GeF "__gesf2" Lt "__ltdf2" LtF "__ltsf2" Le "__ledf2" LeF "__lesf2"
    Unord "__unorddf2" UnordF "__unordsf2"
    Sqrt "sqrt" SqrtF "sqrtf" F32ToF64 "__extendsfdf2" F64ToF32 "__truncdfsf2"
    F32ToI32 "__fixsfsi" F32ToU32 "__fixunssfsi" F64ToI32 "__fixdfsi" F64ToU32 "__fixunsdfsi"
    I32ToF32 "__floatsisf" U32ToF32 "__floatunsisf" I32ToF64 "__floatsidf" U32ToF64 "__floatunsidf"
    // These serve targets that cannot multiply or divide words.
    Mul32 "__mulsi3" Mul64 "__muldi3"
    UDiv32 "__udivsi3" SDiv32 "__divsi3" URem32 "__umodsi3" SRem32 "__modsi3"
    // Only Arm has the rest. These give the quotient and then the remainder.
    UDivRem32 "__aeabi_uidivmod" SDivRem32 "__aeabi_idivmod"
    UDivRem64 "__aeabi_uldivmod" SDivRem64 "__aeabi_ldivmod"
    // These give 1 or 0.
    IsEq "__aeabi_dcmpeq" IsEqF "__aeabi_fcmpeq" IsGt "__aeabi_dcmpgt" IsGtF "__aeabi_fcmpgt"
    IsGe "__aeabi_dcmpge" IsGeF "__aeabi_fcmpge" IsLt "__aeabi_dcmplt" IsLtF "__aeabi_fcmplt"
    IsLe "__aeabi_dcmple" IsLeF "__aeabi_fcmple"
}
