//! Reading a target triple, as LLVM or a C compiler spells it.

use crate::{Architecture, ArmProfile, CLibrary, FloatAbi, Platform, System};
use target_lexicon::{self as lexicon, Aarch64Architecture, BinaryFormat, Environment, Triple};

/// What a triple says of a platform.
#[derive(Clone, Copy)]
pub struct Parts {
    architecture: Architecture,
    arm_profile: Option<ArmProfile>,
    system: System,
    float_abi: Option<FloatAbi>,
}

impl Parts {
    pub fn describe(self, platform: Platform) -> bool {
        self.architecture == platform.architecture
            && self.arm_profile == platform.arm_profile
            && self.system == platform.system
            && self.float_abi.is_none_or(|stated| stated == platform.float_abi)
    }
}

/// `None` unless brine knows every part of the triple. An unknown environment or image format may
/// stand for another ABI, as `gnux32` does.
pub fn parse(triple: &str) -> Option<Parts> {
    use lexicon::OperatingSystem as Os;

    let triple: Triple = triple.parse().ok()?;
    let architecture = architecture(triple.architecture)?;
    let arm_profile = arm_profile(triple.architecture);
    // Arm's environments are the others', with the float ABI added.
    let (environment, float_abi) = match (arm_profile, triple.environment) {
        (None, environment) => (environment, None),
        (Some(_), Environment::Eabi) => (Environment::None, Some(FloatAbi::Soft)),
        (Some(_), Environment::Eabihf) => (Environment::None, Some(FloatAbi::Hard)),
        (Some(_), Environment::Gnueabihf) => (Environment::Gnu, Some(FloatAbi::Hard)),
        (Some(_), _) => return None,
    };
    let system = match (triple.operating_system, environment, triple.binary_format) {
        (Os::Linux, Environment::Gnu, BinaryFormat::Elf) => System::Linux(CLibrary::Glibc),
        (Os::Linux, Environment::Musl, BinaryFormat::Elf) => System::Linux(CLibrary::Musl),
        (Os::Darwin(_) | Os::MacOSX(_), Environment::Unknown, BinaryFormat::Macho) => System::MacOs,
        (
            Os::None_ | Os::Unknown,
            Environment::Unknown | Environment::None | Environment::Softfloat,
            BinaryFormat::Elf | BinaryFormat::Unknown,
        ) => System::BareMetal,
        _ => return None,
    };
    Some(Parts { architecture, arm_profile, system, float_abi })
}

fn architecture(architecture: lexicon::Architecture) -> Option<Architecture> {
    match architecture {
        lexicon::Architecture::X86_64 => Some(Architecture::X86_64),
        lexicon::Architecture::Aarch64(Aarch64Architecture::Aarch64) => Some(Architecture::AArch64),
        lexicon::Architecture::Arm(_) => (architecture.endianness()
            == Ok(lexicon::Endianness::Little))
        .then_some(Architecture::Arm),
        lexicon::Architecture::Riscv32(_) => Some(Architecture::RiscV32),
        lexicon::Architecture::Riscv64(_) => Some(Architecture::RiscV64),
        _ => None,
    }
}

fn arm_profile(architecture: lexicon::Architecture) -> Option<ArmProfile> {
    use lexicon::ArmArchitecture as Arm;

    let lexicon::Architecture::Arm(version) = architecture else { return None };
    Some(match version {
        Arm::Thumbv6m => ArmProfile::V6M,
        Arm::Thumbv7m => ArmProfile::V7M,
        Arm::Thumbv7em => ArmProfile::V7EM,
        Arm::Thumbv8mBase => ArmProfile::V8MBase,
        Arm::Thumbv8mMain => ArmProfile::V8MMain,
        Arm::Armv7 | Arm::Armv7a => ArmProfile::V7A,
        _ => return None,
    })
}

impl Architecture {
    /// Reads only the first part, since a C compiler's triple may name any vendor.
    pub fn of_triple(triple: &str) -> Option<Self> {
        architecture(triple.split('-').next()?.parse().ok()?)
    }
}

/// Whether a triple that a C compiler was given is macOS's. Clang takes spellings, such as
/// `arm64-apple-macos11`, that bitcode never has.
pub fn names_macos(triple: &str) -> bool {
    triple.split('-').skip(1).any(|part| part.starts_with("macos") || part.starts_with("darwin"))
}

/// Whether a C compiler's triple is that of Linux with glibc. Some, such as `x86_64-redhat-linux`,
/// name no environment.
pub fn names_glibc(triple: &str) -> bool {
    let parts: Vec<_> = triple.split('-').collect();
    matches!(parts[..], [.., "linux"] | [.., "linux", "gnu" | "gnueabihf"])
}

/// The same for musl.
pub fn names_musl(triple: &str) -> bool {
    triple.ends_with("-linux-musl")
}

#[cfg(test)]
mod tests {
    use crate::{Platform, SUPPORTED};

    fn names(triple: &str) -> Vec<&'static str> {
        Platform::with_triple(triple).map(|platform| platform.name).collect()
    }

    #[test]
    fn each_name_agrees_with_its_description() {
        for platform in SUPPORTED {
            assert!(names(platform.name).contains(&platform.name), "{platform}");
        }
    }

    #[test]
    fn a_compiler_for_another_system_or_library_has_no_glibc() {
        for triple in ["x86_64-linux-gnu", "aarch64-conda-linux-gnu", "x86_64-redhat-linux"] {
            assert!(super::names_glibc(triple), "{triple}");
        }
        for triple in ["x86_64-linux-musl", "x86_64-linux-gnux32", "x86_64-unknown-freebsd14"] {
            assert!(!super::names_glibc(triple), "{triple}");
        }
    }

    #[test]
    fn bitcode_spells_some_triples_differently() {
        assert_eq!(names("arm64-apple-macosx11.0.0"), ["aarch64-apple-darwin"]);
        assert_eq!(names("x86_64-apple-macosx10.12.0"), ["x86_64-apple-darwin"]);
        assert_eq!(names("thumbv7em-unknown-none-eabihf"), ["thumbv7em-none-eabihf"]);
        assert_eq!(names("thumbv8m.base-unknown-none-eabi"), ["thumbv8m.base-none-eabi"]);
        assert_eq!(names("riscv64-unknown-linux-gnu"), ["riscv64gc-unknown-linux-gnu"]);
        assert_eq!(
            names("riscv64"),
            ["riscv64imac-unknown-none-elf", "riscv64gc-unknown-none-elf"]
        );
        assert_eq!(names("x86_64-unknown-none-elf"), ["x86_64-unknown-none"]);
        assert_eq!(
            names("aarch64-unknown-none"),
            ["aarch64-unknown-none", "aarch64-unknown-none-softfloat"]
        );
    }

    #[test]
    fn a_near_relative_is_not_taken_for_a_known_platform() {
        for triple in [
            "riscv32-unknown-linux-gnu",
            "armv7-unknown-linux-gnueabi",
            "armv7a-none-eabi",
            "armebv7r-none-eabi",
            "thumbv4t-none-eabi",
            "x86_64-unknown-linux-gnux32",
            "aarch64_be-unknown-linux-gnu",
            "aarch64-unknown-linux-gnu_ilp32",
            "aarch64-linux-android",
            "arm64-apple-ios14.0.0",
            "arm64e-apple-macosx11.0.0",
            "x86_64-pc-windows-gnu",
            "x86_64-unknown-freebsd",
            "",
        ] {
            assert_eq!(names(triple), [""; 0], "{triple}");
        }
    }
}
