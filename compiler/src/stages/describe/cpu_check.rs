//! The flag that says whether the CPU has wider vectors, and the constructor that sets it.
//!
//! Code that runs before the constructor finds the flag clear, and takes the loops that every CPU can
//! run. Both give the same results.

use super::{ObjectBuilder, relocations, sections, undefined};
use brine_linker::{Binding, Relocation, Section, Symbol, SymbolKind, SymbolValue};

impl<'a> ObjectBuilder<'_, 'a> {
    /// The flag's symbol, which is defined later. A program that never asks for it gets no check.
    pub(super) fn wide_vectors_flag(&mut self) -> u32 {
        let index =
            self.wide_vectors_flag.unwrap_or_else(|| self.push(undefined("", Binding::Local)));
        *self.wide_vectors_flag.insert(index)
    }

    pub(super) fn add_cpu_check(&mut self) {
        let Some(flag) = self.wide_vectors_flag else { return };
        let backend = &*self.program.backend;
        let code =
            (backend.cpu_dispatch().expect("a target with wider features can choose them").check)();
        let (size, relocations) = (code.bytes.len(), relocations::of(&code, |()| flag));
        self.object.symbols[flag as usize] =
            self.define_own("__brine_has_wide_vectors", SymbolKind::Data, 1, sections::of_flag());
        let section = sections::of_cpu_check(code, relocations);
        let check = self.define_own("__brine_check_cpu", SymbolKind::Function, size, section);
        let pointer = Relocation {
            offset: 0,
            kind: backend.dwarf().address_relocation(),
            symbol: self.push(check),
            addend: 0,
        };
        self.object.sections.push(sections::of_constructor(self.program.platform, pointer));
    }

    fn define_own(
        &mut self,
        name: &'a str,
        kind: SymbolKind,
        size: usize,
        section: Section<'a>,
    ) -> Symbol<'a> {
        let value = SymbolValue::Section { section: self.object.sections.len() as u32, offset: 0 };
        self.object.sections.push(section);
        Symbol { kind, size: size as u64, value, ..undefined(name, Binding::Local) }
    }
}
