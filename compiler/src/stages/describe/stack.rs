//! What the linker needs for `--stack-usage`.

use crate::program::Program;
use crate::{Error, Result};
use brine_backend_common::compiled::StackUse;
use brine_linker::{OutputKind, StackFrame, StackFrames};
use brine_platform::{Architecture, ArmProfile, System};

/// Without any function yet. Fails unless the link makes a whole image for bare metal.
pub fn frames(program: &Program) -> Result<StackFrames> {
    let is_whole_image = match program.platform.system {
        System::BareMetal => program.output != OutputKind::Shared,
        System::Linux(_) | System::MacOs => false,
    };
    if !is_whole_image {
        return Err(Error::new("`--stack-usage` needs a program for a bare-metal target")
            .help("only such an image holds all the code that runs on its stack"));
    }
    let exception_frame = match (program.platform.architecture, program.platform.arm_profile) {
        // Eight words, one to align them, and 18 more if the CPU may have a floating-point unit.
        (_, Some(ArmProfile::V6M | ArmProfile::V7M | ArmProfile::V8MBase)) => 36,
        (Architecture::Arm, _) => 108,
        // Five words, an error code, and up to 15 bytes to align them.
        (Architecture::X86_64, _) => 64,
        (Architecture::AArch64 | Architecture::RiscV32 | Architecture::RiscV64, _) => 0,
    };
    let is_thumb1 = program.platform.arm_profile.is_some_and(|profile| !profile.has_thumb2());
    Ok(StackFrames { exception_frame, thunk: if is_thumb1 { 8 } else { 0 }, frames: Vec::new() })
}

pub fn frame(section: u32, stack: StackUse) -> StackFrame {
    let StackUse { bytes, is_handler, calls, tail_calls, has_return, assembly } = stack;
    StackFrame { section, bytes, is_handler, calls, tail_calls, has_return, assembly }
}
