//! Reads an assembler's output into the form in which compiled code reaches the linker.

use crate::macho::input::{Split, read_object};
use crate::{Architecture, Object, Result, elf};
use brine_platform::{ImageFormat, Platform};

/// Sections stay whole. Symbols lose the format's prefix, if they have it.
pub fn read_assembled(bytes: &[u8], platform: Platform) -> Result<Object<'static>> {
    let architecture = match platform.architecture {
        brine_platform::Architecture::X86_64 => Architecture::X86_64,
        brine_platform::Architecture::AArch64 => Architecture::AArch64,
    };
    match platform.image_format() {
        ImageFormat::Elf => elf::assembled::read(bytes),
        ImageFormat::MachO => Ok(read_object(bytes, architecture, Split::Never)?.0.into_owned()),
    }
}
