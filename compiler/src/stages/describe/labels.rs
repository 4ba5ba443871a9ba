//! Labels for the places in RISC-V code that a back end names by their offsets.
//!
//! A linker that shortens code moves symbols and leaves addends alone, and it finds the `auipc` of a
//! low part by a symbol too.

use super::undefined;
use brine_backend_common::compiled::Blob;
use brine_backend_common::sections::SectionTarget;
use brine_linker::{Binding, Object, Relocation, Symbol, SymbolValue};
use brine_middle::SymbolId;
use brine_platform::relocation::{Value, riscv};
use brine_platform::{Architecture, Platform};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Labels {
    /// The sections of the functions that may shrink.
    shrinking: FxHashMap<SymbolId, u32>,
    /// By section and offset.
    symbols: FxHashMap<(u32, u64), u32>,
}

impl Labels {
    /// `None` where addends serve.
    pub fn of(platform: Platform) -> Option<Self> {
        match platform.architecture {
            Architecture::RiscV32 | Architecture::RiscV64 => Some(Self::default()),
            Architecture::X86_64 | Architecture::AArch64 | Architecture::Arm => None,
        }
    }

    /// `blobs` are the function's code, which goes into `section`, and its tables.
    pub fn add_to_function(
        &mut self,
        object: &mut Object,
        function: SymbolId,
        section: u32,
        blobs: [&Blob; 3],
        relocations: &mut [Vec<Relocation>; 3],
    ) {
        let may_shrink = blobs[0].relocations.iter().any(|it| riscv::may_shrink(it.kind));
        if may_shrink {
            self.shrinking.insert(function, section);
        }
        let sources = blobs.into_iter().flat_map(|blob| &blob.relocations);
        for (source, relocation) in sources.zip(relocations.iter_mut().flatten()) {
            let is_low_part = matches!(source.kind, riscv::PCREL_LO12_I | riscv::PCREL_LO12_S);
            if source.is_to_own_code() && (may_shrink || is_low_part) {
                self.replace_addend(object, section, relocation);
            }
        }
    }

    /// The functions among `definitions` have been added.
    pub fn add_to_description(
        &mut self,
        object: &mut Object,
        definitions: &[SymbolId],
        blob: &Blob<SectionTarget>,
        relocations: &mut [Relocation],
    ) {
        for (source, relocation) in blob.relocations.iter().zip(relocations) {
            if source.kind.value == Value::BlockOffset {
                // The linker subtracts what `__tls_get_addr` would add, and debuggers do not.
                relocation.addend += riscv::BLOCK_OFFSET_BIAS as i64;
            } else if let SectionTarget::Definition(position) = source.target
                && let Some(&section) = self.shrinking.get(&definitions[position])
            {
                self.replace_addend(object, section, relocation);
            }
        }
    }

    /// `relocation` refers to the start of `section`, which never moves, plus an offset.
    fn replace_addend(&mut self, object: &mut Object, section: u32, relocation: &mut Relocation) {
        let offset = std::mem::take(&mut relocation.addend) as u64;
        if offset != 0 {
            relocation.symbol = *self.symbols.entry((section, offset)).or_insert_with(|| {
                let value = SymbolValue::Section { section, offset };
                object.symbols.push(Symbol { value, ..undefined("", Binding::Local) });
                object.symbols.len() as u32 - 1
            });
        }
    }
}
