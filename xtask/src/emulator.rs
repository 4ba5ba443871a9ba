//! QEMU's user mode, which runs programs for Linux on another CPU.

use brine_platform::Platform;

pub struct Emulator {
    pub program: String,
    /// Where Debian's cross packages put the target's libraries.
    pub root: String,
}

impl Emulator {
    pub fn for_target(triple: &str) -> Option<Self> {
        let cpu = Platform::named(triple)?.architecture.name();
        Some(Self { program: format!("qemu-{cpu}"), root: format!("/usr/{cpu}-linux-gnu") })
    }
}
