//! Reads the assembler's output for macOS, with the linker's own reader.

use super::Refusal;
use brine_backend_common::assembly::{as_label, as_symbol};
use brine_linker::{Architecture, Object, Split, read_macho_object};

/// The bytes live until the process ends.
pub fn read(bytes: &[u8], triple: &str) -> Result<Object<'static>, Refusal> {
    let is_intel = triple.starts_with("x86_64");
    let architecture = if is_intel { Architecture::X86_64 } else { Architecture::AArch64 };
    let (mut object, _) = read_macho_object(bytes.to_vec().leak(), architecture, Split::Never)
        .map_err(|cause| Refusal::Text(cause.to_string()))?;
    for symbol in &mut object.symbols {
        // The reader has taken an underscore from the stand-ins for operands, as from any name.
        let written = format!("_{}", symbol.name);
        if as_symbol(&written).is_some() || as_label(&written).is_some() {
            symbol.name = written.into();
        }
    }
    Ok(object)
}
