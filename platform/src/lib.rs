//! One typed description of each target that brine compiles for.
//!
//! A target's name or triple is read here and nowhere else. Other crates match on the enums below,
//! with no wildcard arm and no default, so that adding a target stops their build at each place that
//! must learn of it.

mod architecture;
pub mod relocation;
mod specification;
mod triple;

pub use architecture::Architecture;
pub use specification::{Refusal, Specification};
pub use triple::{names_glibc, names_macos};

/// A target, with all that brine's stages need to know of it before they see any code. What depends
/// on the CPU's features is decided for each function, by its back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    /// The name that rustc gives it.
    pub name: &'static str,
    pub architecture: Architecture,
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
    /// The architecture's own: System V's psABI, or AAPCS64.
    Standard,
    Apple,
}

/// Where the calling convention passes floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatAbi {
    /// In floating-point registers.
    Hard,
    /// In integer registers.
    Soft,
}

/// Every target that a build may name.
pub const SUPPORTED: &[Platform] = {
    use Architecture::{AArch64, X86_64};
    use CLibrary::{Glibc, Musl};
    use FloatAbi::{Hard, Soft};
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
        Self { name, architecture, system, float_abi }
    }

    /// The platform that rustc knows by this name.
    pub fn named(name: &str) -> Option<Self> {
        SUPPORTED.iter().copied().find(|platform| platform.name == name)
    }

    /// The platforms whose bitcode names this triple. They differ in their [`FloatAbi`] alone, which
    /// a triple does not always state.
    pub fn with_triple(triple: &str) -> impl Iterator<Item = Self> + use<> {
        let parts = triple::parse(triple);
        let matches = move |known: &Self| parts == Some((known.architecture, known.system));
        SUPPORTED.iter().copied().filter(matches)
    }

    pub fn image_format(self) -> ImageFormat {
        match self.system {
            System::Linux(_) | System::BareMetal => ImageFormat::Elf,
            System::MacOs => ImageFormat::MachO,
        }
    }

    /// Whether the runtime's conversions between `f16` and the wider floats take and give the `f16`
    /// as an integer.
    pub fn passes_half_as_bits(self) -> bool {
        match self.architecture {
            Architecture::X86_64 => self.abi() == Abi::Apple,
            Architecture::AArch64 => false,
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
