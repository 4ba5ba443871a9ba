//! One typed description of each target that brine compiles for.
//!
//! A target's name or triple is read here and nowhere else. Other crates match on the enums below,
//! with no wildcard arm and no default, so that adding a target stops their build at each place that
//! must learn of it.

mod architecture;
mod cpu;
pub mod relocation;
mod specification;
mod triple;

pub use architecture::{Architecture, ArmProfile};
pub use cpu::Cpu;
pub use specification::{Refusal, Specification};
pub use triple::{names_glibc, names_macos, names_musl};

/// A target, with all that brine's stages need to know of it before they see any code. What depends
/// on the CPU's features is decided for each function, by its back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    /// The name that rustc gives it.
    pub name: &'static str,
    pub architecture: Architecture,
    /// Present exactly for [`Architecture::Arm`].
    pub arm_profile: Option<ArmProfile>,
    pub system: System,
    pub float_abi: FloatAbi,
}

/// What loads and runs the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    Linux(CLibrary),
    MacOs,
    BareMetal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CLibrary {
    Glibc,
    Musl,
}

/// The format of objects and images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageFormat {
    Elf,
    MachO,
}

/// Whose edition of the architecture's calling convention applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Abi {
    /// The architecture's own: its psABI, AAPCS or AAPCS64.
    Standard,
    Apple,
}

/// Where the calling convention passes floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatAbi {
    /// In floating-point registers. On Arm that includes `f64`, even if the CPU cannot compute with it.
    Hard,
    /// `f32` in floating-point registers and `f64` in integer registers: RISC-V's `ilp32f` and `lp64f`.
    Single,
    /// In integer registers. On Arm and RISC-V the CPU may still have an FPU.
    Soft,
}

/// The tables that the run-time unwinder reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnwindFormat {
    /// DWARF's call-frame information in `.eh_frame`.
    EhFrame,
    /// Apple's compact encodings, with `__eh_frame` for what they cannot express.
    Compact,
    /// Arm's `.ARM.exidx` and `.ARM.extab`. Debuggers read `.debug_frame` instead.
    Ehabi,
}

/// Every target that a build may name.
pub const SUPPORTED: &[Platform] = {
    use Architecture::{AArch64, RiscV32, RiscV64, X86_64};
    use ArmProfile::{V6M, V7A, V7EM, V7M, V8MBase, V8MMain};
    use CLibrary::{Glibc, Musl};
    use FloatAbi::{Hard, Single, Soft};
    use System::{BareMetal, Linux};
    &[
        Platform::new("x86_64-unknown-linux-gnu", X86_64, Linux(Glibc), Hard),
        Platform::new("x86_64-unknown-linux-musl", X86_64, Linux(Musl), Hard),
        Platform::new("x86_64-unknown-none", X86_64, BareMetal, Soft),
        Platform::new("aarch64-unknown-linux-gnu", AArch64, Linux(Glibc), Hard),
        Platform::new("aarch64-unknown-linux-musl", AArch64, Linux(Musl), Hard),
        Platform::new("aarch64-unknown-none", AArch64, BareMetal, Hard),
        Platform::new("aarch64-unknown-none-softfloat", AArch64, BareMetal, Soft),
        UNIVERSAL_PARTS[0],
        UNIVERSAL_PARTS[1],
        Platform::arm("thumbv6m-none-eabi", V6M, BareMetal, Soft),
        Platform::arm("thumbv7m-none-eabi", V7M, BareMetal, Soft),
        Platform::arm("thumbv7em-none-eabi", V7EM, BareMetal, Soft),
        Platform::arm("thumbv7em-none-eabihf", V7EM, BareMetal, Hard),
        Platform::arm("thumbv8m.base-none-eabi", V8MBase, BareMetal, Soft),
        Platform::arm("thumbv8m.main-none-eabi", V8MMain, BareMetal, Soft),
        Platform::arm("thumbv8m.main-none-eabihf", V8MMain, BareMetal, Hard),
        Platform::arm("armv7-unknown-linux-gnueabihf", V7A, Linux(Glibc), Hard),
        Platform::new("riscv32i-unknown-none-elf", RiscV32, BareMetal, Soft),
        Platform::new("riscv32im-unknown-none-elf", RiscV32, BareMetal, Soft),
        Platform::new("riscv32imc-unknown-none-elf", RiscV32, BareMetal, Soft),
        Platform::new("riscv32imac-unknown-none-elf", RiscV32, BareMetal, Soft),
        Platform::new("riscv32imafc-unknown-none-elf", RiscV32, BareMetal, Single),
        Platform::new("riscv64imac-unknown-none-elf", RiscV64, BareMetal, Soft),
        Platform::new("riscv64gc-unknown-none-elf", RiscV64, BareMetal, Hard),
        Platform::new("riscv64gc-unknown-linux-gnu", RiscV64, Linux(Glibc), Hard),
    ]
};

/// The name under which a build joins its images for [`UNIVERSAL_PARTS`] into one file.
pub const UNIVERSAL: &str = "universal2-apple-darwin";
pub const UNIVERSAL_PARTS: [Platform; 2] = [
    Platform::new("x86_64-apple-darwin", Architecture::X86_64, System::MacOs, FloatAbi::Hard),
    Platform::new("aarch64-apple-darwin", Architecture::AArch64, System::MacOs, FloatAbi::Hard),
];

impl Platform {
    const fn new(
        name: &'static str,
        architecture: Architecture,
        system: System,
        float_abi: FloatAbi,
    ) -> Self {
        Self { name, architecture, arm_profile: None, system, float_abi }
    }

    const fn arm(name: &'static str, profile: ArmProfile, system: System, abi: FloatAbi) -> Self {
        Self { arm_profile: Some(profile), ..Self::new(name, Architecture::Arm, system, abi) }
    }

    /// The platform that rustc knows by this name.
    pub fn named(name: &str) -> Option<Self> {
        SUPPORTED.iter().copied().find(|platform| platform.name == name)
    }

    /// The platforms whose bitcode names this triple. They differ only in what a triple does not
    /// always state: their [`FloatAbi`], and RISC-V's extensions.
    pub fn with_triple(triple: &str) -> impl Iterator<Item = Self> + use<> {
        let parts = triple::parse(triple);
        SUPPORTED.iter().copied().filter(move |&known| parts.is_some_and(|it| it.describe(known)))
    }

    pub fn image_format(self) -> ImageFormat {
        match self.system {
            System::Linux(_) | System::BareMetal => ImageFormat::Elf,
            System::MacOs => ImageFormat::MachO,
        }
    }

    pub fn unwind_format(self) -> UnwindFormat {
        use Architecture::{AArch64, Arm, RiscV32, RiscV64, X86_64};
        match (self.image_format(), self.architecture) {
            (ImageFormat::MachO, _) => UnwindFormat::Compact,
            (ImageFormat::Elf, Arm) => UnwindFormat::Ehabi,
            (ImageFormat::Elf, X86_64 | AArch64 | RiscV32 | RiscV64) => UnwindFormat::EhFrame,
        }
    }

    /// What is set in the address of each function that brine compiles. On Arm it selects Thumb.
    pub fn function_address_bits(self) -> u64 {
        match self.architecture {
            Architecture::Arm => 1,
            Architecture::X86_64 | Architecture::AArch64 => 0,
            Architecture::RiscV32 | Architecture::RiscV64 => 0,
        }
    }

    /// Whether compiled code is marked so that the linker may shorten it. Under an operating system
    /// the bytes saved do not repay the time.
    pub fn relaxes_code(self) -> bool {
        match self.architecture {
            Architecture::RiscV32 | Architecture::RiscV64 => self.system == System::BareMetal,
            Architecture::X86_64 | Architecture::AArch64 | Architecture::Arm => false,
        }
    }

    /// Whether code for the two can be compiled into one object. A C library's may name another
    /// system than the program's.
    pub fn is_compatible_with(self, other: Platform) -> bool {
        let outline = |it: Platform| (it.architecture, it.image_format(), it.abi());
        outline(self) == outline(other)
            && match self.architecture {
                // Each function says whether it has floating-point registers.
                Architecture::X86_64 | Architecture::AArch64 => true,
                Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64 => {
                    self.float_abi == other.float_abi
                }
            }
    }

    /// Whether the runtime's conversions between `f16` and the wider floats take and give the `f16`
    /// as an integer.
    pub fn passes_half_as_bits(self) -> bool {
        match self.architecture {
            Architecture::X86_64 => self.abi() == Abi::Apple,
            Architecture::Arm => true,
            Architecture::AArch64 | Architecture::RiscV32 | Architecture::RiscV64 => false,
        }
    }

    pub fn abi(self) -> Abi {
        match self.system {
            System::Linux(_) | System::BareMetal => Abi::Standard,
            System::MacOs => Abi::Apple,
        }
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl ImageFormat {
    /// What the format puts before the name of a C function to make its symbol.
    pub fn symbol_prefix(self) -> &'static str {
        match self {
            Self::Elf => "",
            Self::MachO => "_",
        }
    }
}
