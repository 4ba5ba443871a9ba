//! Symbols' addresses, and applying relocations to a section's copy in the image.

use super::Image;
use super::layout::Placement;
use super::scan::{Reference, for_each_reference};
use crate::arch::{Base, Field, SMALLEST_PAGE, Value};
use crate::diagnosis::{bad_reference, bad_relocation};
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::program::Reach;
use crate::{Error, Result};
use object::elf;

impl Image<'_> {
    /// Where a symbol plus an addend lies.
    #[inline]
    pub(super) fn placement(&self, at: SymbolRef, addend: i64) -> Placement {
        self.layout.symbol(&self.program, at, addend)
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
            let place = start + plan.offset;
            let value = self.value(reference).wrapping_sub(match plan.base {
                Base::Zero => 0,
                Base::Place => place,
                Base::Page => place & !(SMALLEST_PAGE - 1),
                Base::Got => self.got_base(),
                Base::GotPage => self.got_base() & !(SMALLEST_PAGE - 1),
            });
            let mut store = |value| plan.field.store(&mut out[plan.offset as usize..], value);
            // Code tests an undefined weak symbol before it uses its distance.
            if store(value)
                || self.distance_to_thunk(reference, place).is_some_and(store)
                || self.program.symbol(reference.target).place == SymbolPlace::Undefined
            {
                return Ok(());
            }
            Err(self.misfit(at, plan.offset, reference.target, plan.field, value))
        })
    }

    fn got_base(&self) -> u64 {
        self.layout.got_base(self.program.options.architecture).address
    }

    /// Where a call goes.
    #[inline]
    pub(super) fn callee(&self, at: SymbolRef, addend: i64) -> u64 {
        match self.program.reach(at) {
            Reach::Loader => self.stub(at).unwrap_or_default().wrapping_add_signed(addend),
            _ => self.address(at, addend),
        }
    }

    #[inline]
    pub(super) fn value(&self, reference: &Reference) -> u64 {
        let Reference { target, ref plan, .. } = *reference;
        let address = || self.address(target, plan.addend);
        let without_addend = match plan.value {
            Value::Callee => return self.callee(target, plan.addend),
            Value::Address => return address(),
            Value::ThreadOffset => return address().wrapping_sub(self.layout.tls.thread_pointer),
            Value::BlockOffset => return address().wrapping_sub(self.layout.tls.start),
            Value::Size => match self.program.imports.get(&target) {
                Some(&import) => self.program.import(import).size,
                None => self.program.symbol(target).size,
            },
            Value::Got(kind) => self.got_entry(target, kind),
            Value::GotBase => self.got_base(),
            Value::Nothing => 0,
        };
        without_addend.wrapping_add_signed(plan.addend)
    }

    pub(super) fn relocate_unloaded(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let program = &self.program;
        let section = program.section(at);
        // Where address 0 is in use, as in flash, a debugger would take it for the code's.
        let has_code_at_zero = self
            .layout
            .segments
            .iter()
            .any(|it| it.flags & elf::PF_X != 0 && it.address == 0 && it.size > 0);
        let tombstone = match section.tombstone() {
            0 if has_code_at_zero => u64::MAX,
            usual => usual,
        };
        for relocation in section.relocations.iter() {
            let bad = || bad_relocation(program, at, relocation);
            let target = program.target(at.object, relocation.symbol).ok_or_else(bad)?;
            let (value, base, field) =
                program.options.architecture.meaning(relocation.kind).ok_or_else(bad)?;
            let bytes = out.get_mut(relocation.offset as usize..);
            let bytes = bytes.filter(|bytes| bytes.len() as u64 >= field.size()).ok_or_else(bad)?;
            let Placement { address, section: home } = self.placement(target, relocation.addend);
            let value = match (value, base) {
                _ if home == elf::SHN_UNDEF && field.size() < 8 => section.tombstone(),
                _ if home == elf::SHN_UNDEF => tombstone,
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
                return Err(self.misfit(at, relocation.offset, target, field, value));
            }
        }
        Ok(())
    }

    #[cold]
    fn misfit(
        &self,
        at: SectionRef,
        offset: u64,
        target: SymbolRef,
        field: Field,
        value: u64,
    ) -> Error {
        let align = field.alignment();
        let (why, help) = if !value.is_multiple_of(align) {
            (
                format!("which is not aligned to {align} bytes"),
                "align it, or declare it with a narrower type".into(),
            )
        } else if self.program.script.has_sections {
            (
                format!("but {value:#x} does not fit in the field"),
                "have the script place the two closer together, and large arrays after all else"
                    .into(),
            )
        } else {
            (
                format!("but {} does not fit in the field", value as i64),
                self.advice_for_large_data(),
            )
        };
        bad_reference(&self.program, at, offset, target, &why).help(help)
    }

    /// glibc's archive is built for the small code model, and refers to the end of the image.
    fn advice_for_large_data(&self) -> String {
        let advice = self.program.options.architecture.facts().advice_for_large_data;
        let mut members = self.program.objects.iter().map(|object| object.file.member.as_deref());
        if !members.any(|member| member == Some("libc-start.o")) {
            return format!("allocate large arrays at run time, or {advice}");
        }
        format!(
            "allocate large arrays at run time, since no code model lets a static glibc reach past \
             them; or both link glibc dynamically, without `+crt-static` or `-static`, and {advice}"
        )
    }
}
