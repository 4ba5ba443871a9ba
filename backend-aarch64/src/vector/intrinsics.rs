//! The intrinsics behind `std::arch::aarch64`. Most of that module is generic vector code.

use brine_middle::{Features, VendorIntrinsic};

use super::Vendor;
use super::structures::Structure;
use crate::features::Feature;
use crate::inst::opcodes::{self, *};
use crate::inst::{Opcode, Trait};

/// Those that are named after their instruction, and take its operands in its order.
const BY_MNEMONIC: &str = "\
    abs addp aesd aese aesimc aesmc cls crc32b crc32cb crc32ch crc32cw crc32cx crc32h crc32w \
    crc32x dmb dsb fabd facge facgt faddp fcvtas fcvtau fcvtms fcvtmu fcvtns fcvtnu fcvtps fcvtpu \
    fcvtxn fcvtzs fcvtzu fjcvtzs fmaxnmp fmaxp fminnmp fminp fmlal fmlal2 fmlsl fmlsl2 fmulx \
    frecpe frecps frecpx frsqrte frsqrts hint isb pmul pmull raddhn rax1 rshrn rsubhn sabd saddlp \
    saddlv sdot sha1c sha1h sha1m sha1p sha1su0 sha1su1 sha256h sha256h2 sha256su0 sha256su1 \
    sha512h sha512h2 sha512su0 sha512su1 shadd shsub smaxp sminp smull sqabs sqadd sqdmulh sqdmull \
    sqneg sqrdmlah sqrdmlsh sqrdmulh sqrshl sqrshrn sqrshrun sqshl sqshlu sqshrn sqshrun sqsub \
    sqxtn sqxtun srhadd srshl sshl suqadd uabd uaddlp uaddlv udot uhadd uhsub umaxp uminp umull \
    uqadd uqrshl uqrshrn uqshl uqshrn uqsub uqxtn urecpe urhadd urshl ursqrte ushl usqadd xar";

/// Looks up a name such as `llvm.aarch64.neon.sqadd.v4i16`.
pub fn vendor_intrinsic(name: &str) -> Option<VendorIntrinsic> {
    let parts = name.strip_prefix("llvm.aarch64.")?.split('.');
    let mut parts = parts.filter(|part| !matches!(*part, "neon" | "crypto" | "scalar"));
    let (stem, ty) = (parts.next()?, parts.next().unwrap_or_default());
    let vendor = match stem {
        "tbl1" | "tbl2" | "tbl3" | "tbl4" => Vendor::LookUp { keeps: false },
        "tbx1" | "tbx2" | "tbx3" | "tbx4" => Vendor::LookUp { keeps: true },
        "faddv" => Vendor::Across(&FADDP),
        "fmaxv" => Vendor::Across(&FMAXP),
        "fminv" => Vendor::Across(&FMINP),
        "fmaxnmv" => Vendor::Across(&FMAXNMP),
        "fminnmv" => Vendor::Across(&FMINNMP),
        _ => Structure::named(stem, ty)
            .map(Vendor::Structure)
            .or(instruction(stem).map(Vendor::from))?,
    };
    let pure = match vendor {
        Vendor::Instruction(opcode) => !opcode.has(Trait::HasEffect),
        other => !matches!(other, Vendor::Structure(_)),
    };
    Some(VendorIntrinsic { id: vendor.id(), pure })
}

/// The instruction behind `vmaxnm` and its relatives, which `std::arch` writes with LLVM's generic
/// intrinsics. Unlike in `FMax`, a signalling NaN wins.
pub fn extreme_number(name: &str, features: Features) -> Option<VendorIntrinsic> {
    let (operation, ty) = name.rsplit_once('.')?;
    let exists = matches!(ty, "v2f32" | "v4f32" | "v1f64" | "v2f64")
        || matches!(ty, "v4f16" | "v8f16") && Feature::Half.is_in(features);
    let stem = match operation {
        _ if !exists => return None,
        "llvm.maxnum" => "fmaxnm",
        "llvm.minnum" => "fminnm",
        "llvm.vector.reduce.fmax" if ty != "v1f64" => "fmaxnmv",
        "llvm.vector.reduce.fmin" if ty != "v1f64" => "fminnmv",
        _ => return None,
    };
    vendor_intrinsic(&format!("llvm.aarch64.neon.{stem}"))
}

fn instruction(stem: &str) -> Option<&'static Opcode> {
    Some(match stem {
        "bcaxs" | "bcaxu" => &BCAX,
        "eor3s" | "eor3u" => &EOR3,
        "fmax" => &FMAX_V,
        "fmin" => &FMIN_V,
        "fmaxnm" => &FMAXNM_V,
        "fminnm" => &FMINNM_V,
        "pmull64" => &PMULL_64,
        "sqdmulls" => &SQDMULL,
        "vcvtfp2fxs" => &FCVTZS_FIXED,
        "vcvtfp2fxu" => &FCVTZU_FIXED,
        "vcvtfxs2fp" => &SCVTF_FIXED,
        "vcvtfxu2fp" => &UCVTF_FIXED,
        "vsli" => &SLI,
        "vsri" => &SRI,
        _ if BY_MNEMONIC.split(' ').any(|known| known == stem) => {
            opcodes::ALL.iter().find(|opcode| opcode.name.eq_ignore_ascii_case(stem))?
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maxima_of_halves_are_one_instruction_where_that_exists() {
        let with = |changes| {
            extreme_number("llvm.maxnum.v8f16", crate::features::parse("", changes).unwrap())
        };
        assert_eq!(with("+fullfp16"), vendor_intrinsic("llvm.aarch64.neon.fmaxnm"));
        assert_eq!(with(""), None);
    }

    #[test]
    fn every_listed_name_has_an_instruction() {
        for stem in BY_MNEMONIC.split(' ') {
            assert!(
                vendor_intrinsic(&format!("llvm.aarch64.neon.{stem}.v4i32")).is_some(),
                "{stem}"
            );
        }
        for other in ["llvm.aarch64.sve.abs.nxv4i32", "llvm.aarch64.neon.ld5.v4i32", "llvm.x86.abs"]
        {
            assert_eq!(vendor_intrinsic(other), None);
        }
    }
}
