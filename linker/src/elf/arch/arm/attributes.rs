//! Arm's build attributes ("Addenda to the ABI for the Arm Architecture", 3.3), and the flags of the
//! file header that follow from them.
//!
//! Disassemblers and debuggers choose their instruction set by the image's, and the linker its
//! thunks.

use crate::elf::attributes::{Attribute, AttributeRules, Attributes, Described, Form, Summary};
use crate::elf::options::ElfOptions;
use crate::{Error, Result};
use brine_platform::{ArmProfile, FloatAbi};
use object::elf;
use std::collections::BTreeSet;

pub static RULES: AttributeRules =
    AttributeRules { section: ".ARM.attributes", vendor: "aeabi", form, merge };

const CPU_RAW_NAME: u64 = 4;
const CPU_NAME: u64 = 5;
const CPU_ARCH: u64 = 6;
const CPU_PROFILE: u64 = 7;
const ARM_ISA: u64 = 8;
const THUMB_ISA: u64 = 9;
const FP_ARCH: u64 = 10;
const SIMD_ARCH: u64 = 12;
const FP_DENORMAL: u64 = 20;
const FP_NUMBER_MODEL: u64 = 23;
const ALIGN_NEEDED: u64 = 24;
const ALIGN_PRESERVED: u64 = 25;
/// 1 if the code uses only the single-precision part of [`FP_ARCH`].
const HARD_FP_USE: u64 = 27;
const VFP_ARGS: u64 = 28;
const COMPATIBILITY: u64 = 32;
const UNALIGNED_ACCESS: u64 = 34;
const HALF_PRECISION: u64 = 36;
const MULTIPROCESSING: u64 = 42;
const DIVISION: u64 = 44;
const DSP: u64 = 46;
const MVE: u64 = 48;
const NO_DEFAULTS: u64 = 64;
const CONFORMANCE: u64 = 67;
const VIRTUALISATION: u64 = 68;

/// Those in which a larger value asks more of the processor.
#[rustfmt::skip]
const DEMANDS: &[u64] = &[
    ARM_ISA, THUMB_ISA, SIMD_ARCH, FP_NUMBER_MODEL, UNALIGNED_ACCESS, HALF_PRECISION,
    MULTIPROCESSING, DIVISION, DSP, MVE, VIRTUALISATION,
];

/// Values of [`CPU_ARCH`].
const V6T2: u64 = 8;
const V7: u64 = 10;
const V6S_M: u64 = 12;
const V7E_M: u64 = 13;
const V8M_BASE: u64 = 16;
const V8M_MAIN: u64 = 17;

/// Values of [`VFP_ARGS`].
const IN_CORE_REGISTERS: u64 = 0;
const IN_VFP_REGISTERS: u64 = 1;
const PASSES_NO_FLOATS: u64 = 3;

fn form(tag: u64) -> Form {
    match tag {
        CPU_RAW_NAME | CPU_NAME => Form::Text,
        COMPATIBILITY => Form::NumberAndText,
        33.. if tag % 2 == 1 => Form::Text,
        _ => Form::Number,
    }
}

/// What compiled code says about itself.
pub fn of_target(profile: ArmProfile, float_abi: FloatAbi) -> Attributes {
    const THUMB_OF_THE_ARCHITECTURE: u64 = 3;
    const IEEE_754: u64 = 3;
    const VFP3_D16: u64 = 4;
    const VFP4_D16: u64 = 6;
    const FP_V8_D16: u64 = 8;
    let (architecture, thumb, float_unit) = match profile {
        ArmProfile::V6M => (V6S_M, 1, 0),
        ArmProfile::V7M => (V7, 2, 0),
        ArmProfile::V7EM => (V7E_M, 2, VFP4_D16),
        ArmProfile::V8MBase => (V8M_BASE, THUMB_OF_THE_ARCHITECTURE, 0),
        ArmProfile::V8MMain => (V8M_MAIN, THUMB_OF_THE_ARCHITECTURE, FP_V8_D16),
        ArmProfile::V7A => (V7, 2, VFP3_D16),
    };
    let is_hard = float_abi == FloatAbi::Hard;
    let numbers = [
        (CPU_ARCH, architecture),
        (CPU_PROFILE, if profile.has_arm_state() { b'A' } else { b'M' }.into()),
        (ARM_ISA, profile.has_arm_state().into()),
        (THUMB_ISA, thumb),
        (FP_ARCH, if is_hard { float_unit } else { 0 }),
        (FP_DENORMAL, 1),
        (FP_NUMBER_MODEL, IEEE_754),
        (ALIGN_NEEDED, 1),
        (ALIGN_PRESERVED, 1),
        (VFP_ARGS, is_hard.into()),
    ];
    let given = numbers.into_iter().filter(|&(_, number)| number != 0);
    Attributes(given.map(|(tag, number)| (tag, Attribute::Number(number))).collect())
}

pub fn has_thumb2(attributes: &Attributes) -> bool {
    attributes
        .number(CPU_ARCH)
        .is_some_and(|it| matches!(it, V6T2 | V7 | V7E_M..) && it != V8M_BASE)
}

/// Whether the processor lacks the Arm instruction set.
pub fn is_microcontroller(attributes: &Attributes) -> bool {
    attributes.number(CPU_PROFILE) == Some(b'M'.into())
}

fn merge(objects: &[Described], options: &ElfOptions) -> Result<Summary> {
    let mut summary = Summary::default();
    let is_hard = check_float_abi(objects, options, &mut summary.warnings)?;
    summary.e_flags = elf::EF_ARM_EABI_VER5
        | if is_hard { elf::EF_ARM_ABI_FLOAT_HARD } else { elf::EF_ARM_ABI_FLOAT_SOFT };

    let all = || objects.iter().map(|object| &object.attributes);
    let newest = all().rev().max_by_key(|it| (has_thumb2(it), it.number(CPU_ARCH)));
    for tag in all().flat_map(|it| it.0.keys().copied()).collect::<BTreeSet<_>>() {
        let numbers = all().filter_map(|it| it.number(tag));
        let mut given = all().filter_map(|it| it.0.get(&tag));
        let merged = match tag {
            CPU_RAW_NAME..=CPU_PROFILE => newest.and_then(|it| it.0.get(&tag).cloned()),
            FP_ARCH => numbers.reduce(larger_float_unit).map(Attribute::Number),
            HARD_FP_USE => {
                let mut users = all().filter(|it| it.number(FP_ARCH).is_some_and(|it| it != 0));
                users.all(|it| it.number(tag) == Some(1)).then_some(Attribute::Number(1))
            }
            VFP_ARGS => is_hard.then_some(Attribute::Number(IN_VFP_REGISTERS)),
            // These are about how one object's attributes are to be read.
            COMPATIBILITY | NO_DEFAULTS | CONFORMANCE => None,
            _ if DEMANDS.contains(&tag) => numbers.max().map(Attribute::Number),
            // Where the objects disagree, the image claims nothing.
            _ => given.next().filter(|&first| given.all(|other| other == first)).cloned(),
        };
        summary.attributes.0.extend(merged.map(|value| (tag, value)));
    }
    Ok(summary)
}

/// From 3 on, the values come in pairs: a version with 32 registers, then the same with 16.
fn larger_float_unit(a: u64, b: u64) -> u64 {
    let has_32_registers = |unit: u64| unit >= 3 && unit % 2 == 1;
    let newer = a.max(b);
    newer - u64::from(has_32_registers(a.min(b)) && !has_32_registers(newer))
}

/// Says whether floats are passed in VFP registers.
///
/// Compilers leave the attribute out for the other convention, so there it is implied by their
/// mention of floating-point numbers. GNU ld, which cargo uses on Linux, refuses such an object.
/// lld links it, and that works if no float crosses over, so on bare metal this is only a warning.
fn check_float_abi(
    objects: &[Described],
    options: &ElfOptions,
    warnings: &mut Vec<Error>,
) -> Result<bool> {
    let convention = |object: &Described| object.attributes.number(VFP_ARGS);
    let Some(hard) = objects.iter().find(|it| convention(it) == Some(IN_VFP_REGISTERS)) else {
        return Ok(false);
    };
    let is_stated = |it: &&Described| {
        !matches!(convention(it), None | Some(IN_VFP_REGISTERS | PASSES_NO_FLOATS))
    };
    let is_implied = |it: &&Described| {
        let has_floats = it.attributes.number(FP_NUMBER_MODEL).is_some_and(|model| model != 0);
        it.has_code
            && has_floats
            && convention(it).unwrap_or(IN_CORE_REGISTERS) == IN_CORE_REGISTERS
    };
    let stated = objects.iter().find(is_stated);
    let soft = stated.or_else(|| objects.iter().find(is_implied));
    if let Some(soft) = soft.filter(|_| !options.inputs.allows_mismatch) {
        let error = Error::new(format!(
            "the float ABIs differ: {} passes floats in VFP registers, and {} does not",
            hard.name, soft.name
        ))
        .help(
            "build C with `-mfloat-abi=hard` for an `eabihf` target and with `soft` or `softfp` for \
             an `eabi` one, or take the vendor's library for that ABI; if no float passes between \
             the two, link with `--no-warn-mismatch`",
        );
        if stated.is_some() || options.is_hosted {
            return Err(error);
        }
        warnings.push(error);
    }
    Ok(true)
}
