//! The intrinsics of `core::arch`, for bit manipulation and cryptography. Each is one instruction, and
//! LLVM names it after that.

use brine_middle::VendorIntrinsic;

use crate::inst::Opcode::{self, *};

const ALL: &[Opcode] = &[
    OrcB,
    Clmul,
    Clmulh,
    Clmulr,
    Xperm4,
    Xperm8,
    Zip,
    Unzip,
    Sha256sig0,
    Sha256sig1,
    Sha256sum0,
    Sha256sum1,
    Sha512sig0,
    Sha512sig1,
    Sha512sum0,
    Sha512sum1,
    Sha512sig0h,
    Sha512sig0l,
    Sha512sig1h,
    Sha512sig1l,
    Sha512sum0r,
    Sha512sum1r,
    Sm3p0,
    Sm3p1,
    Sm4ed,
    Sm4ks,
    Aes32esi,
    Aes32esmi,
    Aes32dsi,
    Aes32dsmi,
    Aes64es,
    Aes64esm,
    Aes64ds,
    Aes64dsm,
    Aes64im,
    Aes64ks1i,
    Aes64ks2,
];

pub fn find(name: &str) -> Option<VendorIntrinsic> {
    let name = name.strip_prefix("llvm.riscv.")?;
    let name = name.strip_suffix(".i32").or(name.strip_suffix(".i64")).unwrap_or(name);
    let id = ALL.iter().position(|opcode| opcode.name() == name)? as u16;
    Some(VendorIntrinsic { id, pure: true })
}

pub fn opcode(id: u16) -> Opcode {
    ALL[usize::from(id)]
}
