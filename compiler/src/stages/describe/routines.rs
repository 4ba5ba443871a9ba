//! The back end's own [routines](brine_backend_common::backend::Routine), each added when it is first named.

use super::{ObjectBuilder, relocations, sections, stack, undefined};
use brine_backend_common::backend::Routine;
use brine_backend_common::compiled::{RelocTarget, StackUse};
use brine_linker::{Binding, Symbol, SymbolKind, SymbolValue};

impl ObjectBuilder<'_, '_> {
    /// The routine's symbol, which is defined later.
    pub(super) fn routine(&mut self, number: u8) -> u32 {
        let known = self.routines.iter().find(|known| known.0 == number).map(|known| known.1);
        known.unwrap_or_else(|| {
            let index = self.push(undefined("", Binding::Local));
            self.routines.push((number, index));
            index
        })
    }

    pub(super) fn add_routines(&mut self) {
        let mut done = 0;
        // One may name another.
        while let Some(&(number, index)) = self.routines.get(done) {
            let Routine { name, code } = self.program.backend.routine(number);
            let relocations = relocations::of(&code, |target| match target {
                RelocTarget::Routine(other) => self.routine(other),
                RelocTarget::Code => index,
                other => unreachable!("a routine names {other:?}"),
            });
            // Like all shared code, it counts as part of the first unit.
            self.note_unit(0);
            let (section, size) = (self.object.sections.len() as u32, code.bytes.len() as u64);
            self.add_mapping_symbols(section, size as u32, &[]);
            if let Some(all) = &mut self.object.stack_frames {
                all.frames.push(stack::frame(section, StackUse::default()));
            }
            self.object.sections.push(sections::of_routine(&name, code, relocations));
            self.object.symbols[index as usize] = Symbol {
                name: name.into(),
                kind: SymbolKind::Function,
                value: SymbolValue::Section { section, offset: 0 },
                size,
                ..undefined("", Binding::Local)
            };
            done += 1;
        }
    }
}
