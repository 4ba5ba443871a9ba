//! Reads an assembler's output into the form in which compiled code reaches the linker.

use crate::arena::Arena;
use crate::elf::arch::Machine;
use crate::macho::arch::Cpu;
use crate::macho::input::{Split, read_object};
use crate::{Object, Result, elf};
use brine_platform::{ImageFormat, Platform};

/// Sections stay whole. Symbols lose the format's prefix, if they have it.
pub fn read_assembled(bytes: &[u8], platform: Platform) -> Result<Object<'static>> {
    match platform.image_format() {
        ImageFormat::Elf => elf::input::assembled::read(bytes, Machine::of(platform.architecture)),
        ImageFormat::MachO => {
            let cpu = Cpu::of(platform.architecture).expect("macOS runs on it");
            let arena = Arena::default();
            Ok(read_object(bytes, cpu, Split::Never, &arena)?.0.into_owned())
        }
    }
}
