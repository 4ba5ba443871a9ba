//! The vendor intrinsics, by LLVM's names for them.

use brine_middle::VendorIntrinsic;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

use super::Vendor;
use super::instructions::Instruction::{self, *};
use crate::inst::{AluOp, Cond};
use crate::registers::{Reg, X86Reg};
use Intrinsic::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// One instruction, with what each argument is for. Arguments at the end may be absent.
    ///
    /// - `0`, `1`, `2`: a register operand, numbered as in the manual, the result apart
    /// - `i`: the immediate
    /// - `k`: a mask of the lanes to compute, and `s`: the values of the others
    /// - `z`: a mask of the lanes to compute, the others being zero
    /// - `r`: the rounding mode
    /// - `p`: the address of the memory operand, which makes the intrinsic an effect
    One(Instruction, &'static str),
    /// An instruction that takes its one argument as both operands.
    Doubled(Instruction),
    /// An instruction whose result is a mask register. The arguments are described as for `One`.
    ToMask(Instruction, &'static str),
    /// Whether a condition holds after a test of the two arguments.
    Flag(Instruction, Cond),
    /// An order between the lowest lanes, which fails on a NaN unless it is `NotEqual`.
    Order(Instruction, Cond),
    /// A comparison of strings, for its own result or for a condition.
    Strings(Instruction, Option<Cond>),
    Carry(AluOp),
    CrcOfWord,
    /// A bit field, with its place in the immediate: of an integer, or of the lowest 64 bits.
    Field,
    VectorField(Instruction),
    /// A plain load of this many bytes.
    Load(u16),
    MaskedBytes,
    Gather,
    Scatter,
    /// An instruction whose operands are all in fixed registers.
    Fixed {
        text: &'static str,
        bytes: &'static [u8],
        inputs: &'static [Reg],
        output: Output,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Nothing,
    /// `edx:eax`, and then `ecx` if the intrinsic has a second result.
    Pair {
        with_ecx: bool,
    },
    /// `rax`, and then the carry flag.
    Checked,
    /// Nothing, and the vector registers are lost.
    NoVectors,
}

impl Intrinsic {
    pub fn from_id(id: u16) -> Option<Intrinsic> {
        if let Vendor::Intrinsic(row) = Vendor::from_id(id) {
            Some(Intrinsic::in_row(row))
        } else {
            None
        }
    }

    pub fn in_row(row: usize) -> Intrinsic {
        TABLE[row].1
    }

    fn is_pure(self) -> bool {
        match self {
            One(_, roles) => !roles.contains('p'),
            Carry(_) | Load(_) | MaskedBytes | Gather | Scatter | Fixed { .. } => false,
            _ => true,
        }
    }
}

pub fn vendor_intrinsic(name: &str) -> Option<VendorIntrinsic> {
    static ROWS: OnceLock<FxHashMap<&str, usize>> = OnceLock::new();
    let rows = ROWS.get_or_init(|| {
        let names = |(row, entry): (usize, &(&'static str, _))| {
            entry.0.split_whitespace().map(move |name| (name, row))
        };
        TABLE.iter().enumerate().flat_map(names).collect()
    });
    let name = name.strip_prefix("llvm.x86.")?;
    let families =
        ["sse.", "sse2.", "sse3.", "ssse3.", "sse41.", "sse42.", "avx.", "avx2.", "avx512."];
    let name = families.iter().find_map(|family| name.strip_prefix(family)).unwrap_or(name);
    let stem = [".128", ".256", ".512"]
        .iter()
        .find_map(|length| name.strip_suffix(length))
        .unwrap_or(name);
    let row = *rows.get(name).or_else(|| rows.get(stem))?;
    Some(VendorIntrinsic {
        id: Vendor::Intrinsic(row).id(),
        pure: Intrinsic::in_row(row).is_pure(),
    })
}

pub fn row_of(intrinsic: Intrinsic) -> usize {
    TABLE.iter().position(|entry| entry.1 == intrinsic).expect("the table has every intrinsic")
}

const fn unary(instruction: Instruction) -> Intrinsic {
    One(instruction, "0i")
}

const fn binary(instruction: Instruction) -> Intrinsic {
    One(instruction, "01i")
}

const fn ternary(instruction: Instruction) -> Intrinsic {
    One(instruction, "012i")
}

const fn fixed(
    text: &'static str,
    bytes: &'static [u8],
    inputs: &'static [Reg],
    output: Output,
) -> Intrinsic {
    Fixed { text, bytes, inputs, output }
}

/// An instruction on the memory at `rdi`, and on the parts of the processor's state in `edx:eax`.
const fn on_state(text: &'static str, bytes: &'static [u8]) -> Intrinsic {
    fixed(text, bytes, &[Reg::RDI, Reg::RDX, Reg::RAX], Output::Nothing)
}

/// Each row's names lack `llvm.x86.`, the family of SSE or AVX, and mostly a final vector length.
#[rustfmt::skip]
static TABLE: &[(&str, Intrinsic)] = &[
    // Floats.
    ("min.ps", One(minps, "01r")), ("min.pd", One(minpd, "01r")),
    ("max.ps", One(maxps, "01r")), ("max.pd", One(maxpd, "01r")),
    ("add.ps", One(addps, "01r")), ("add.pd", One(addpd, "01r")),
    ("sub.ps", One(subps, "01r")), ("sub.pd", One(subpd, "01r")),
    ("mul.ps", One(mulps, "01r")), ("mul.pd", One(mulpd, "01r")),
    ("div.ps", One(divps, "01r")), ("div.pd", One(divpd, "01r")),
    ("sqrt.ps", One(sqrtps, "0r")), ("sqrt.pd", One(sqrtpd, "0r")),
    ("vfmadd.ps", One(vfmadd231ps, "120r")), ("vfmadd.pd", One(vfmadd231pd, "120r")),
    ("vfmaddsub.ps", One(vfmaddsub231ps, "120r")), ("vfmaddsub.pd", One(vfmaddsub231pd, "120r")),
    ("vfmadd.f32", One(vfmadd231ss, "120r")), ("vfmadd.f64", One(vfmadd231sd, "120r")),
    ("min.ss", binary(minss)), ("min.sd", binary(minsd)),
    ("max.ss", binary(maxss)), ("max.sd", binary(maxsd)),
    ("rcp.ps", unary(rcpps)), ("rcp.ss", Doubled(rcpss)),
    ("rsqrt.ps", unary(rsqrtps)), ("rsqrt.ss", Doubled(rsqrtss)),
    ("cmp.ps", binary(cmpps)), ("cmp.pd", binary(cmppd)),
    ("cmp.ss", binary(cmpss)), ("cmp.sd", binary(cmpsd)),
    ("round.ps", unary(roundps)), ("round.pd", unary(roundpd)),
    ("round.ss", binary(roundss)), ("round.sd", binary(roundsd)),
    ("dpps dp.ps", binary(dpps)), ("dppd", binary(dppd)),
    ("comieq.ss", Order(comiss, Cond::Equal)), ("comieq.sd", Order(comisd, Cond::Equal)),
    ("comineq.ss", Order(comiss, Cond::NotEqual)), ("comineq.sd", Order(comisd, Cond::NotEqual)),
    ("comilt.ss", Order(comiss, Cond::Below)), ("comilt.sd", Order(comisd, Cond::Below)),
    ("comile.ss", Order(comiss, Cond::BelowOrEqual)), ("comile.sd", Order(comisd, Cond::BelowOrEqual)),
    ("comigt.ss", Order(comiss, Cond::Above)), ("comigt.sd", Order(comisd, Cond::Above)),
    ("comige.ss", Order(comiss, Cond::AboveOrEqual)), ("comige.sd", Order(comisd, Cond::AboveOrEqual)),
    ("ucomieq.ss", Order(ucomiss, Cond::Equal)), ("ucomieq.sd", Order(ucomisd, Cond::Equal)),
    ("ucomineq.ss", Order(ucomiss, Cond::NotEqual)), ("ucomineq.sd", Order(ucomisd, Cond::NotEqual)),
    ("ucomilt.ss", Order(ucomiss, Cond::Below)), ("ucomilt.sd", Order(ucomisd, Cond::Below)),
    ("ucomile.ss", Order(ucomiss, Cond::BelowOrEqual)), ("ucomile.sd", Order(ucomisd, Cond::BelowOrEqual)),
    ("ucomigt.ss", Order(ucomiss, Cond::Above)), ("ucomigt.sd", Order(ucomisd, Cond::Above)),
    ("ucomige.ss", Order(ucomiss, Cond::AboveOrEqual)), ("ucomige.sd", Order(ucomisd, Cond::AboveOrEqual)),

    // Conversions.
    ("cvtss2si vcvtss2si32", One(cvtss2si, "0r")), ("cvtss2si64 vcvtss2si64", One(cvtss2si_64, "0r")),
    ("cvtsd2si vcvtsd2si32", One(cvtsd2si, "0r")), ("cvtsd2si64 vcvtsd2si64", One(cvtsd2si_64, "0r")),
    ("cvttss2si", One(cvttss2si, "0r")), ("cvttss2si64", One(cvttss2si_64, "0r")),
    ("cvttsd2si", One(cvttsd2si, "0r")), ("cvttsd2si64", One(cvttsd2si_64, "0r")),
    ("vcvtss2usi32", One(vcvtss2usi, "0r")), ("vcvtss2usi64", One(vcvtss2usi_64, "0r")),
    ("cvttss2usi", One(vcvttss2usi, "0r")), ("cvttss2usi64", One(vcvttss2usi_64, "0r")),
    ("vcvtsd2usi32", One(vcvtsd2usi, "0r")), ("vcvtsd2usi64", One(vcvtsd2usi_64, "0r")),
    ("cvttsd2usi", One(vcvttsd2usi, "0r")), ("cvttsd2usi64", One(vcvttsd2usi_64, "0r")),
    ("cvtsi2ss32", One(vcvtsi2ss, "01r")), ("cvtusi2ss", One(vcvtusi2ss, "01r")),
    ("cvtsi2ss64", One(vcvtsi2ss_64, "01r")), ("cvtusi642ss", One(vcvtusi2ss_64, "01r")),
    ("cvtsi2sd64", One(vcvtsi2sd_64, "01r")), ("cvtusi642sd", One(vcvtusi2sd_64, "01r")),
    ("cvtsd2ss", binary(cvtsd2ss)),
    ("cvtps2dq cvt.ps2dq mask.cvtps2dq", One(cvtps2dq, "0skr")),
    ("cvtpd2dq cvt.pd2dq mask.cvtpd2dq", One(cvtpd2dq, "0skr")),
    ("cvttps2dq cvtt.ps2dq mask.cvttps2dq", One(cvttps2dq, "0skr")),
    ("cvttpd2dq cvtt.pd2dq mask.cvttpd2dq", One(cvttpd2dq, "0skr")),
    ("mask.cvtps2udq", One(vcvtps2udq, "0skr")), ("mask.cvttps2udq", One(vcvttps2udq, "0skr")),
    ("mask.cvtpd2udq", One(vcvtpd2udq, "0skr")), ("mask.cvttpd2udq", One(vcvttpd2udq, "0skr")),
    ("mask.cvtps2qq", One(vcvtps2qq, "0skr")), ("mask.cvttps2qq", One(vcvttps2qq, "0skr")),
    ("mask.cvtps2uqq", One(vcvtps2uqq, "0skr")), ("mask.cvttps2uqq", One(vcvttps2uqq, "0skr")),
    ("mask.cvtpd2qq", One(vcvtpd2qq, "0skr")), ("mask.cvttpd2qq", One(vcvttpd2qq, "0skr")),
    ("mask.cvtpd2uqq", One(vcvtpd2uqq, "0skr")), ("mask.cvttpd2uqq", One(vcvttpd2uqq, "0skr")),
    ("mask.cvtps2pd", One(cvtps2pd, "0skr")), ("mask.cvtpd2ps", One(cvtpd2ps, "0skr")),
    ("sitofp.round.v16f32.v16i32", One(cvtdq2ps, "0r")),
    ("uitofp.round.v16f32.v16i32", One(vcvtudq2ps, "0r")),
    ("sitofp.round.v2f64.v2i64 sitofp.round.v4f64.v4i64 sitofp.round.v8f64.v8i64", One(vcvtqq2pd, "0r")),
    ("uitofp.round.v2f64.v2i64 uitofp.round.v4f64.v4i64 uitofp.round.v8f64.v8i64", One(vcvtuqq2pd, "0r")),
    ("sitofp.round.v4f32.v4i64 sitofp.round.v8f32.v8i64", One(vcvtqq2ps, "0r")),
    ("uitofp.round.v4f32.v4i64 uitofp.round.v8f32.v8i64", One(vcvtuqq2ps, "0r")),
    ("mask.cvtqq2ps", One(vcvtqq2ps, "0sk")), ("mask.cvtuqq2ps", One(vcvtuqq2ps, "0sk")),
    ("vcvtps2ph mask.vcvtps2ph", One(vcvtps2ph, "0isk")), ("mask.vcvtph2ps", One(vcvtph2ps, "0skr")),
    ("avx512bf16.cvtne2ps2bf16", binary(vcvtne2ps2bf16)),
    ("avx512bf16.cvtneps2bf16", unary(vcvtneps2bf16)),
    ("avx512bf16.dpbf16ps", ternary(vdpbf16ps)),

    // Integers.
    ("pmadd.wd pmaddw.d", binary(pmaddwd)), ("pmadd.ub.sw pmaddubs.w", binary(pmaddubsw)),
    ("pmul.hr.sw", binary(pmulhrsw)), ("psad.bw", binary(psadbw)),
    ("mpsadbw", binary(mpsadbw)), ("dbpsadbw", binary(vdbpsadbw)), ("phminposuw", unary(phminposuw)),
    ("psign.b", binary(psignb)), ("psign.w", binary(psignw)), ("psign.d", binary(psignd)),
    ("packsswb", binary(packsswb)), ("packssdw", binary(packssdw)),
    ("packuswb", binary(packuswb)), ("packusdw", binary(packusdw)),
    ("psll.w", binary(psllw)), ("psll.d", binary(pslld)), ("psll.q", binary(psllq)),
    ("psrl.w", binary(psrlw)), ("psrl.d", binary(psrld)), ("psrl.q", binary(psrlq)),
    ("psra.w", binary(psraw)), ("psra.d", binary(psrad)), ("psra.q", binary(vpsraq)),
    ("pternlog.d pternlog.q", ternary(vpternlogd)),
    ("conflict.d", unary(vpconflictd)), ("conflict.q", unary(vpconflictq)),
    ("pmultishift.qb", binary(vpmultishiftqb)),
    ("vpmadd52l.uq", ternary(vpmadd52luq)), ("vpmadd52h.uq", ternary(vpmadd52huq)),
    ("vpdpbusd", ternary(vpdpbusd)), ("vpdpbusds", ternary(vpdpbusds)),
    ("vpdpwssd", ternary(vpdpwssd)), ("vpdpwssds", ternary(vpdpwssds)),
    ("vpdpbssd", ternary(vpdpbssd)), ("vpdpbssds", ternary(vpdpbssds)),
    ("vpdpbsud", ternary(vpdpbsud)), ("vpdpbsuds", ternary(vpdpbsuds)),
    ("vpdpbuud", ternary(vpdpbuud)), ("vpdpbuuds", ternary(vpdpbuuds)),
    ("vpdpwsud", ternary(vpdpwsud)), ("vpdpwsuds", ternary(vpdpwsuds)),
    ("vpdpwusd", ternary(vpdpwusd)), ("vpdpwusds", ternary(vpdpwusds)),
    ("vpdpwuud", ternary(vpdpwuud)), ("vpdpwuuds", ternary(vpdpwuuds)),
    ("sse4a.extrq", binary(extrq)), ("sse4a.extrqi", VectorField(extrq)),
    ("sse4a.insertq", binary(insertq)), ("sse4a.insertqi", VectorField(insertq)),

    // Permutations.
    ("pshuf.b", binary(pshufb)), ("insertps", binary(insertps)),
    ("vpermilvar.ps", binary(vpermilps)), ("vpermilvar.pd", binary(vpermilpd)),
    ("permd permvar.si", One(vpermd, "10")), ("permps permvar.sf", One(vpermps, "10")),
    ("permvar.di permvar.df", One(vpermq, "10")),
    ("permvar.hi", One(vpermw, "10")), ("permvar.qi", One(vpermb, "10")),
    ("vpermi2var.d vpermi2var.ps", ternary(vpermt2d)), ("vpermi2var.q vpermi2var.pd", ternary(vpermt2q)),
    ("vpermi2var.hi", ternary(vpermt2w)), ("vpermi2var.qi", ternary(vpermt2b)),

    // Tests.
    ("ptestz", Flag(ptest, Cond::Equal)), ("ptestc", Flag(ptest, Cond::Below)),
    ("ptestnzc", Flag(ptest, Cond::Above)),
    ("vtestz.ps", Flag(vtestps, Cond::Equal)), ("vtestz.pd", Flag(vtestpd, Cond::Equal)),
    ("vtestc.ps", Flag(vtestps, Cond::Below)), ("vtestc.pd", Flag(vtestpd, Cond::Below)),
    ("vtestnzc.ps", Flag(vtestps, Cond::Above)), ("vtestnzc.pd", Flag(vtestpd, Cond::Above)),
    ("pcmpestrm128", Strings(pcmpestrm, None)), ("pcmpistrm128", Strings(pcmpistrm, None)),
    ("pcmpestri128", Strings(pcmpestri, None)), ("pcmpistri128", Strings(pcmpistri, None)),
    ("pcmpestria128", Strings(pcmpestri, Some(Cond::Above))),
    ("pcmpistria128", Strings(pcmpistri, Some(Cond::Above))),
    ("pcmpestric128", Strings(pcmpestri, Some(Cond::Below))),
    ("pcmpistric128", Strings(pcmpistri, Some(Cond::Below))),
    ("pcmpestrio128", Strings(pcmpestri, Some(Cond::Overflow))),
    ("pcmpistrio128", Strings(pcmpistri, Some(Cond::Overflow))),
    ("pcmpestris128", Strings(pcmpestri, Some(Cond::Sign))),
    ("pcmpistris128", Strings(pcmpistri, Some(Cond::Sign))),
    ("pcmpestriz128", Strings(pcmpestri, Some(Cond::Equal))),
    ("pcmpistriz128", Strings(pcmpistri, Some(Cond::Equal))),

    // AVX-512 under a mask.
    ("mask.cmp.ps", ToMask(vcmpps, "01ikr")), ("mask.cmp.pd", ToMask(vcmppd, "01ikr")),
    ("mask.cmp.ss", ToMask(cmpss, "01ikr")), ("mask.cmp.sd", ToMask(cmpsd, "01ikr")),
    ("fpclass.ps mask.fpclass.ps", ToMask(vfpclassps, "0ik")),
    ("fpclass.pd mask.fpclass.pd", ToMask(vfpclasspd, "0ik")),
    ("vpshufbitqmb mask.vpshufbitqmb", ToMask(vpshufbitqmb, "01k")),
    ("mask.add.ss.round", One(addss, "01skr")), ("mask.add.sd.round", One(addsd, "01skr")),
    ("mask.sub.ss.round", One(subss, "01skr")), ("mask.sub.sd.round", One(subsd, "01skr")),
    ("mask.mul.ss.round", One(mulss, "01skr")), ("mask.mul.sd.round", One(mulsd, "01skr")),
    ("mask.div.ss.round", One(divss, "01skr")), ("mask.div.sd.round", One(divsd, "01skr")),
    ("mask.min.ss.round", One(minss, "01skr")), ("mask.min.sd.round", One(minsd, "01skr")),
    ("mask.max.ss.round", One(maxss, "01skr")), ("mask.max.sd.round", One(maxsd, "01skr")),
    ("rcp14.ps", One(vrcp14ps, "0sk")), ("rcp14.pd", One(vrcp14pd, "0sk")),
    ("rsqrt14.ps", One(vrsqrt14ps, "0sk")), ("rsqrt14.pd", One(vrsqrt14pd, "0sk")),
    ("mask.getexp.ps", One(vgetexpps, "0skr")), ("mask.getexp.pd", One(vgetexppd, "0skr")),
    ("mask.getmant.ps", One(vgetmantps, "0iskr")), ("mask.getmant.pd", One(vgetmantpd, "0iskr")),
    ("mask.rndscale.ps", One(vrndscaleps, "0iskr")), ("mask.rndscale.pd", One(vrndscalepd, "0iskr")),
    ("mask.reduce.ps", One(vreduceps, "0iskr")), ("mask.reduce.pd", One(vreducepd, "0iskr")),
    ("mask.scalef.ps", One(vscalefps, "01skr")), ("mask.scalef.pd", One(vscalefpd, "01skr")),
    ("mask.range.ps", One(vrangeps, "01iskr")), ("mask.range.pd", One(vrangepd, "01iskr")),
    ("mask.fixupimm.ps", One(vfixupimmps, "012ikr")), ("mask.fixupimm.pd", One(vfixupimmpd, "012ikr")),
    ("rcp14.ss", One(vrcp14ss, "01sk")), ("rcp14.sd", One(vrcp14sd, "01sk")),
    ("rsqrt14.ss", One(vrsqrt14ss, "01sk")), ("rsqrt14.sd", One(vrsqrt14sd, "01sk")),
    ("mask.getexp.ss", One(vgetexpss, "01skr")), ("mask.getexp.sd", One(vgetexpsd, "01skr")),
    ("mask.getmant.ss", One(vgetmantss, "01iskr")), ("mask.getmant.sd", One(vgetmantsd, "01iskr")),
    ("mask.rndscale.ss", One(vrndscaless, "01skir")), ("mask.rndscale.sd", One(vrndscalesd, "01skir")),
    ("mask.scalef.ss", One(vscalefss, "01skr")), ("mask.scalef.sd", One(vscalefsd, "01skr")),
    ("mask.range.ss", One(vrangess, "01skir")), ("mask.range.sd", One(vrangesd, "01skir")),
    ("mask.reduce.ss", One(vreducess, "01skir")), ("mask.reduce.sd", One(vreducesd, "01skir")),
    ("mask.fixupimm.ss", One(vfixupimmss, "012ikr")), ("mask.fixupimm.sd", One(vfixupimmsd, "012ikr")),
    ("mask.fpclass.ss", ToMask(vfpclassss, "0ik")), ("mask.fpclass.sd", ToMask(vfpclasssd, "0ik")),
    ("maskz.fixupimm.ps", One(vfixupimmps, "012izr")), ("maskz.fixupimm.pd", One(vfixupimmpd, "012izr")),
    ("maskz.fixupimm.ss", One(vfixupimmss, "012izr")), ("maskz.fixupimm.sd", One(vfixupimmsd, "012izr")),
    ("mask.sqrt.ss", One(sqrtss, "01skr")), ("mask.sqrt.sd", One(sqrtsd, "01skr")),
    ("mask.cvtss2sd.round", One(cvtss2sd, "01skr")), ("mask.cvtsd2ss.round", One(cvtsd2ss, "01skr")),
    ("vcomi.ss", ToMask(cmpss, "01ir")), ("vcomi.sd", ToMask(cmpsd, "01ir")),
    ("mask.pmov.wb", One(vpmovwb, "0sk")), ("mask.pmov.wb.mem", One(vpmovwb, "p0k")),
    ("mask.pmov.db", One(vpmovdb, "0sk")), ("mask.pmov.db.mem", One(vpmovdb, "p0k")),
    ("mask.pmov.dw", One(vpmovdw, "0sk")), ("mask.pmov.dw.mem", One(vpmovdw, "p0k")),
    ("mask.pmov.qb", One(vpmovqb, "0sk")), ("mask.pmov.qb.mem", One(vpmovqb, "p0k")),
    ("mask.pmov.qw", One(vpmovqw, "0sk")), ("mask.pmov.qw.mem", One(vpmovqw, "p0k")),
    ("mask.pmov.qd", One(vpmovqd, "0sk")), ("mask.pmov.qd.mem", One(vpmovqd, "p0k")),
    ("mask.pmovs.wb", One(vpmovswb, "0sk")), ("mask.pmovs.wb.mem", One(vpmovswb, "p0k")),
    ("mask.pmovs.db", One(vpmovsdb, "0sk")), ("mask.pmovs.db.mem", One(vpmovsdb, "p0k")),
    ("mask.pmovs.dw", One(vpmovsdw, "0sk")), ("mask.pmovs.dw.mem", One(vpmovsdw, "p0k")),
    ("mask.pmovs.qb", One(vpmovsqb, "0sk")), ("mask.pmovs.qb.mem", One(vpmovsqb, "p0k")),
    ("mask.pmovs.qw", One(vpmovsqw, "0sk")), ("mask.pmovs.qw.mem", One(vpmovsqw, "p0k")),
    ("mask.pmovs.qd", One(vpmovsqd, "0sk")), ("mask.pmovs.qd.mem", One(vpmovsqd, "p0k")),
    ("mask.pmovus.wb", One(vpmovuswb, "0sk")), ("mask.pmovus.wb.mem", One(vpmovuswb, "p0k")),
    ("mask.pmovus.db", One(vpmovusdb, "0sk")), ("mask.pmovus.db.mem", One(vpmovusdb, "p0k")),
    ("mask.pmovus.dw", One(vpmovusdw, "0sk")), ("mask.pmovus.dw.mem", One(vpmovusdw, "p0k")),
    ("mask.pmovus.qb", One(vpmovusqb, "0sk")), ("mask.pmovus.qb.mem", One(vpmovusqb, "p0k")),
    ("mask.pmovus.qw", One(vpmovusqw, "0sk")), ("mask.pmovus.qw.mem", One(vpmovusqw, "p0k")),
    ("mask.pmovus.qd", One(vpmovusqd, "0sk")), ("mask.pmovus.qd.mem", One(vpmovusqd, "p0k")),
    ("mask.compress.v16i8 mask.compress.v32i8 mask.compress.v64i8", One(vpcompressb, "0sk")),
    ("mask.compress.v8i16 mask.compress.v16i16 mask.compress.v32i16", One(vpcompressw, "0sk")),
    ("mask.compress.v4i32 mask.compress.v8i32 mask.compress.v16i32", One(vpcompressd, "0sk")),
    ("mask.compress.v4f32 mask.compress.v8f32 mask.compress.v16f32", One(vpcompressd, "0sk")),
    ("mask.compress.v2i64 mask.compress.v4i64 mask.compress.v8i64", One(vpcompressq, "0sk")),
    ("mask.compress.v2f64 mask.compress.v4f64 mask.compress.v8f64", One(vpcompressq, "0sk")),
    ("mask.expand.v16i8 mask.expand.v32i8 mask.expand.v64i8", One(vpexpandb, "0sk")),
    ("mask.expand.v8i16 mask.expand.v16i16 mask.expand.v32i16", One(vpexpandw, "0sk")),
    ("mask.expand.v4i32 mask.expand.v8i32 mask.expand.v16i32", One(vpexpandd, "0sk")),
    ("mask.expand.v4f32 mask.expand.v8f32 mask.expand.v16f32", One(vpexpandd, "0sk")),
    ("mask.expand.v2i64 mask.expand.v4i64 mask.expand.v8i64", One(vpexpandq, "0sk")),
    ("mask.expand.v2f64 mask.expand.v4f64 mask.expand.v8f64", One(vpexpandq, "0sk")),

    // Cryptography and checksums.
    ("aesni.aesenc", binary(aesenc)), ("aesni.aesenclast", binary(aesenclast)),
    ("aesni.aesdec", binary(aesdec)), ("aesni.aesdeclast", binary(aesdeclast)),
    ("aesni.aesimc", unary(aesimc)), ("aesni.aeskeygenassist", unary(aeskeygenassist)),
    ("pclmulqdq", binary(pclmulqdq)), ("vgf2p8mulb", binary(gf2p8mulb)),
    ("vgf2p8affineqb", binary(gf2p8affineqb)), ("vgf2p8affineinvqb", binary(gf2p8affineinvqb)),
    ("sha1msg1", binary(sha1msg1)), ("sha1msg2", binary(sha1msg2)),
    ("sha1nexte", binary(sha1nexte)), ("sha1rnds4", binary(sha1rnds4)),
    ("sha256msg1", binary(sha256msg1)), ("sha256msg2", binary(sha256msg2)),
    ("sha256rnds2", ternary(sha256rnds2)), ("vsha512rnds2", ternary(vsha512rnds2)),
    ("vsha512msg1", One(vsha512msg1, "02")), ("vsha512msg2", One(vsha512msg2, "02")),
    ("vsm3msg1", ternary(vsm3msg1)), ("vsm3msg2", ternary(vsm3msg2)), ("vsm3rnds2", ternary(vsm3rnds2)),
    ("vsm4key4128 vsm4key4256", binary(vsm4key4)), ("vsm4rnds4128 vsm4rnds4256", binary(vsm4rnds4)),
    ("crc32.32.8", binary(crc32_8)), ("crc32.32.16", CrcOfWord),
    ("crc32.32.32", binary(crc32)), ("crc32.64.64", binary(crc32_64)),

    // General registers.
    ("bmi.bextr.32", binary(bextr)), ("bmi.bextr.64", binary(bextr_64)),
    ("bmi.bzhi.32", binary(bzhi)), ("bmi.bzhi.64", binary(bzhi_64)),
    ("bmi.pdep.32", binary(pdep)), ("bmi.pdep.64", binary(pdep_64)),
    ("bmi.pext.32", binary(pext)), ("bmi.pext.64", binary(pext_64)),
    ("tbm.bextri.u32 tbm.bextri.u64", Field),
    ("addcarry.32 addcarry.64", Carry(AluOp::Adc)), ("subborrow.32 subborrow.64", Carry(AluOp::Sbb)),

    // Memory.
    ("maskload.ps maskload.d", One(vmaskmovps, "p0")), ("maskload.pd maskload.q", One(vmaskmovpd, "p0")),
    ("maskstore.ps maskstore.d", One(vmaskmovps_out, "p01")),
    ("maskstore.pd maskstore.q", One(vmaskmovpd_out, "p01")),
    ("mask.loadu.b", One(vmovdqu8, "psk")), ("mask.storeu.b", One(vmovdqu8_out, "p0k")),
    ("mask.loadu.w", One(vmovdqu16, "psk")), ("mask.storeu.w", One(vmovdqu16_out, "p0k")),
    ("mask.loadu.d", One(vmovdqu32, "psk")), ("mask.storeu.d", One(vmovdqu32_out, "p0k")),
    ("mask.loadu.q", One(vmovdqu64, "psk")), ("mask.storeu.q", One(vmovdqu64_out, "p0k")),
    ("ldu.dq", Load(16)), ("ldu.dq.256", Load(32)), ("maskmov.dqu", MaskedBytes),
    ("gather.d.d gather.d.q gather.q.d gather.q.q gather.d.ps gather.d.pd gather.q.ps gather.q.pd
      gather.dps gather.dpd gather.qps gather.qpd gather.dpi gather.dpq gather.qpi gather.qpq
      gather3siv2.di gather3siv2.df gather3siv4.si gather3siv4.sf gather3siv4.di gather3siv4.df
      gather3div2.di gather3div2.df gather3div4.si gather3div4.sf gather3div4.di gather3div4.df
      gather3siv8.si gather3siv8.sf gather3div8.si gather3div8.sf", Gather),
    ("scatter.dps scatter.dpd scatter.qps scatter.qpd scatter.dpi scatter.dpq scatter.qpi scatter.qpq
      scattersiv2.di scattersiv2.df scattersiv4.si scattersiv4.sf scattersiv4.di scattersiv4.df
      scatterdiv2.di scatterdiv2.df scatterdiv4.si scatterdiv4.sf scatterdiv4.di scatterdiv4.df
      scattersiv8.si scattersiv8.sf scatterdiv8.si scatterdiv8.sf", Scatter),

    // The processor's state.
    ("ldmxcsr", One(ldmxcsr, "p")), ("stmxcsr", One(stmxcsr, "p")),
    ("pause", fixed("pause", &[0xF3, 0x90], &[], Output::Nothing)),
    ("lfence", fixed("lfence", &[0x0F, 0xAE, 0xE8], &[], Output::Nothing)),
    ("mfence", fixed("mfence", &[0x0F, 0xAE, 0xF0], &[], Output::Nothing)),
    ("sfence", fixed("sfence", &[0x0F, 0xAE, 0xF8], &[], Output::Nothing)),
    ("vzeroupper", fixed("vzeroupper", &[0xC5, 0xF8, 0x77], &[], Output::NoVectors)),
    ("vzeroall", fixed("vzeroall", &[0xC5, 0xFC, 0x77], &[], Output::NoVectors)),
    ("rdtsc", fixed("rdtsc", &[0x0F, 0x31], &[], Output::Pair { with_ecx: false })),
    ("rdtscp", fixed("rdtscp", &[0x0F, 0x01, 0xF9], &[], Output::Pair { with_ecx: true })),
    ("xgetbv", fixed("xgetbv", &[0x0F, 0x01, 0xD0], &[Reg::RCX], Output::Pair { with_ecx: false })),
    ("xsetbv", fixed("xsetbv", &[0x0F, 0x01, 0xD1], &[Reg::RCX, Reg::RDX, Reg::RAX], Output::Nothing)),
    ("rdrand.16", fixed("rdrand ax", &[0x66, 0x0F, 0xC7, 0xF0], &[], Output::Checked)),
    ("rdrand.32", fixed("rdrand eax", &[0x0F, 0xC7, 0xF0], &[], Output::Checked)),
    ("rdrand.64", fixed("rdrand rax", &[0x48, 0x0F, 0xC7, 0xF0], &[], Output::Checked)),
    ("rdseed.16", fixed("rdseed ax", &[0x66, 0x0F, 0xC7, 0xF8], &[], Output::Checked)),
    ("rdseed.32", fixed("rdseed eax", &[0x0F, 0xC7, 0xF8], &[], Output::Checked)),
    ("rdseed.64", fixed("rdseed rax", &[0x48, 0x0F, 0xC7, 0xF8], &[], Output::Checked)),
    ("clflush", on_state("clflush [rdi]", &[0x0F, 0xAE, 0x3F])),
    ("fxsave", on_state("fxsave [rdi]", &[0x0F, 0xAE, 0x07])),
    ("fxsave64", on_state("fxsave64 [rdi]", &[0x48, 0x0F, 0xAE, 0x07])),
    ("xsave", on_state("xsave [rdi]", &[0x0F, 0xAE, 0x27])),
    ("xsave64", on_state("xsave64 [rdi]", &[0x48, 0x0F, 0xAE, 0x27])),
    ("xsaveopt", on_state("xsaveopt [rdi]", &[0x0F, 0xAE, 0x37])),
    ("xsaveopt64", on_state("xsaveopt64 [rdi]", &[0x48, 0x0F, 0xAE, 0x37])),
    ("xsavec", on_state("xsavec [rdi]", &[0x0F, 0xC7, 0x27])),
    ("xsavec64", on_state("xsavec64 [rdi]", &[0x48, 0x0F, 0xC7, 0x27])),
    ("xsaves", on_state("xsaves [rdi]", &[0x0F, 0xC7, 0x2F])),
    ("xsaves64", on_state("xsaves64 [rdi]", &[0x48, 0x0F, 0xC7, 0x2F])),
    ("fxrstor", restoring("fxrstor [rdi]", &[0x0F, 0xAE, 0x0F])),
    ("fxrstor64", restoring("fxrstor64 [rdi]", &[0x48, 0x0F, 0xAE, 0x0F])),
    ("xrstor", restoring("xrstor [rdi]", &[0x0F, 0xAE, 0x2F])),
    ("xrstor64", restoring("xrstor64 [rdi]", &[0x48, 0x0F, 0xAE, 0x2F])),
    ("xrstors", restoring("xrstors [rdi]", &[0x0F, 0xC7, 0x1F])),
    ("xrstors64", restoring("xrstors64 [rdi]", &[0x48, 0x0F, 0xC7, 0x1F])),
];

/// As [`on_state`], for an instruction that overwrites the vector registers.
const fn restoring(text: &'static str, bytes: &'static [u8]) -> Intrinsic {
    fixed(text, bytes, &[Reg::RDI, Reg::RDX, Reg::RAX], Output::NoVectors)
}
