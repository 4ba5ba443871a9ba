//! The instruction sets.

use crate::FloatAbi;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    AArch64,
    /// 32-bit Arm. brine generates only Thumb code for it.
    Arm,
    RiscV32,
    RiscV64,
}

impl Architecture {
    pub const ALL: [Self; 5] =
        [Self::X86_64, Self::AArch64, Self::Arm, Self::RiscV32, Self::RiscV64];

    /// The value of Rust's `target_arch`.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::AArch64 => "aarch64",
            Self::Arm => "arm",
            Self::RiscV32 => "riscv32",
            Self::RiscV64 => "riscv64",
        }
    }

    /// The size of a pointer.
    pub fn word_bytes(self) -> u32 {
        match self {
            Self::X86_64 | Self::AArch64 | Self::RiscV64 => 8,
            Self::Arm | Self::RiscV32 => 4,
        }
    }

    /// The float ABI of the calling convention that LLVM knows by this name, if brine has it. Only
    /// RISC-V's have names.
    pub fn float_abi_named(self, name: &str) -> Option<FloatAbi> {
        let base = match self {
            Self::RiscV32 => "ilp32",
            Self::RiscV64 => "lp64",
            Self::X86_64 | Self::AArch64 | Self::Arm => return None,
        };
        match name.strip_prefix(base)? {
            "" => Some(FloatAbi::Soft),
            "f" => Some(FloatAbi::Single),
            "d" => Some(FloatAbi::Hard),
            _ => None,
        }
    }
}

/// The version and profile of 32-bit Arm that a triple implies. A function's CPU and features may
/// add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArmProfile {
    /// Cortex-M0, M0+ and M1.
    V6M,
    /// Cortex-M3.
    V7M,
    /// Cortex-M4 and M7: v7-M with the DSP extension.
    V7EM,
    /// Cortex-M23.
    V8MBase,
    /// Cortex-M33 and later.
    V8MMain,
    /// Cortex-A.
    V7A,
}

impl ArmProfile {
    /// Whether it has all of Thumb-2, with IT blocks.
    pub fn has_thumb2(self) -> bool {
        match self {
            Self::V6M | Self::V8MBase => false,
            Self::V7M | Self::V7EM | Self::V8MMain | Self::V7A => true,
        }
    }

    /// Whether it can also run the Arm (A32) instruction set, as its libraries and assembly text may.
    pub fn has_arm_state(self) -> bool {
        match self {
            Self::V6M | Self::V7M | Self::V7EM | Self::V8MBase | Self::V8MMain => false,
            Self::V7A => true,
        }
    }
}
