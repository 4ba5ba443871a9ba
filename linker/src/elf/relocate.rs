//! Symbols' addresses, and applying relocations to a section's copy in the image.

use super::Image;
use super::layout::Placement;
use super::scan::{Reference, bad_reference, bad_relocation, for_each_reference};
use super::sections::Table;
use crate::arch::{self, Base, Value};
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::program::Reach;
use crate::{Error, Result};
use object::elf;

impl Image<'_> {
    /// Where a symbol plus an addend lies.
    #[inline]
    pub(super) fn placement(&self, at: SymbolRef, addend: i64) -> Placement {
        let symbol = self.program.symbol(at);
        let mut offset = symbol.value.wrapping_add_signed(addend);
        let start = match symbol.place {
            SymbolPlace::Section(index) => {
                let placement = self.layout.placement(SectionRef { object: at.object, index });
                if placement.is_merged {
                    let merged = &self.merged[placement.merge_entry as usize];
                    // After a section symbol the addend picks the piece; after any other it is
                    // a distance from that symbol's piece.
                    offset = match symbol.kind {
                        elf::STT_SECTION => merged.translate(offset),
                        _ => merged.translate(symbol.value).wrapping_add_signed(addend),
                    };
                }
                Placement { address: placement.address, section: placement.section }
            }
            SymbolPlace::Boundary => self.layout.boundaries[&at.index],
            SymbolPlace::Absolute => Placement { address: 0, section: elf::SHN_ABS },
            _ => Placement { address: 0, section: elf::SHN_UNDEF },
        };
        Placement { address: start.address.wrapping_add(offset), ..start }
    }

    #[inline]
    pub(super) fn definition_address(&self, at: SymbolRef, addend: i64) -> u64 {
        self.placement(at, addend).address
    }

    /// The address that references mean, which for an imported or resolved function is its stub's.
    #[inline]
    pub(super) fn address(&self, at: SymbolRef, addend: i64) -> u64 {
        let symbol = self.program.symbol(at);
        if (symbol.place == SymbolPlace::Imported || symbol.kind == elf::STT_GNU_IFUNC)
            && let Some(stub) = self.stub(at)
        {
            return stub.wrapping_add_signed(addend);
        }
        self.definition_address(at, addend)
    }

    pub(super) fn relocate_loaded(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let start = self.layout.address(at);
        for_each_reference(&self.program, at, self.may_relax, |reference| {
            let plan = &reference.plan;
            if self.program.symbol(reference.target).place == SymbolPlace::Discarded {
                return Ok(());
            }
            if let Some(rewrite) = &plan.rewrite {
                let code = rewrite.bytes();
                out[rewrite.start as usize..][..code.len()].copy_from_slice(code);
            }
            let value = self.value(reference).wrapping_sub(match plan.base {
                Base::Zero => 0,
                Base::Place => start + plan.offset,
                Base::Got => self.layout.table_address(Table::PltGot),
            });
            // Code tests an undefined weak symbol before it uses its distance.
            if plan.field.store(&mut out[plan.offset as usize..], value)
                || self.program.symbol(reference.target).place == SymbolPlace::Undefined
            {
                return Ok(());
            }
            Err(self.out_of_range(at, plan.offset, reference.target, value))
        })
    }

    #[inline]
    fn value(&self, reference: &Reference) -> u64 {
        let Reference { target, reach, ref plan, .. } = *reference;
        let address = || self.address(target, plan.addend);
        let without_addend = match plan.value {
            Value::Callee if reach == Reach::Loader => self.stub(target).unwrap_or_default(),
            Value::Address | Value::Callee => return address(),
            Value::ThreadOffset => return address().wrapping_sub(self.layout.tls.thread_pointer),
            Value::BlockOffset => return address().wrapping_sub(self.layout.tls.start),
            Value::Size => match self.program.imports.get(&target) {
                Some(&import) => self.program.import(import).size,
                None => self.program.symbol(target).size,
            },
            Value::Got(kind) => self.got_entry(target, kind),
            Value::GotBase => self.layout.table_address(Table::PltGot),
            Value::Nothing => 0,
        };
        without_addend.wrapping_add_signed(plan.addend)
    }

    /// Debug sections refer to discarded code too. Such addresses become a tombstone: zero, or
    /// one where a pair of zeros would end a list.
    pub(super) fn relocate_unloaded(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let program = &self.program;
        let section = program.section(at);
        let tombstone = u64::from(matches!(section.name, b".debug_loc" | b".debug_ranges"));
        for relocation in section.relocations.iter() {
            let bad = || bad_relocation(program, at, relocation);
            let target = program.target(at.object, relocation.symbol).ok_or_else(bad)?;
            let (value, base, field) = arch::meaning(relocation.kind).ok_or_else(bad)?;
            let bytes = out.get_mut(relocation.offset as usize..);
            let bytes = bytes.filter(|bytes| bytes.len() as u64 >= field.size()).ok_or_else(bad)?;
            let Placement { address, section } = self.placement(target, relocation.addend);
            let value = match (value, base) {
                _ if section == elf::SHN_UNDEF => tombstone,
                (Value::Address | Value::Nothing, Base::Zero) => address,
                (Value::Address, Base::Place) => {
                    address.wrapping_sub(self.layout.address(at) + relocation.offset)
                }
                (Value::BlockOffset, _) => address.wrapping_sub(self.layout.tls.start),
                (Value::Size, _) => {
                    program.symbol(target).size.wrapping_add_signed(relocation.addend)
                }
                _ => return Err(bad()),
            };
            if !field.store(bytes, value) {
                return Err(self.out_of_range(at, relocation.offset, target, value));
            }
        }
        Ok(())
    }

    #[cold]
    fn out_of_range(&self, at: SectionRef, offset: u64, target: SymbolRef, value: u64) -> Error {
        let why = format!("but {} does not fit in the field", value as i64);
        bad_reference(&self.program, at, offset, target, &why)
            .help("allocate large arrays at run time, or choose a larger code model")
    }
}
