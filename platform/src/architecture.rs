//! The instruction sets.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    AArch64,
}

impl Architecture {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::AArch64];

    /// The value of Rust's `target_arch`.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::AArch64 => "aarch64",
        }
    }

    /// The size of a pointer.
    pub fn word_bytes(self) -> u32 {
        match self {
            Self::X86_64 | Self::AArch64 => 8,
        }
    }
}
