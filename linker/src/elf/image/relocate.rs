//! Symbols' addresses, and applying relocations to a section's copy in the image.

use super::ElfImage;
use super::layout::Placement;
use crate::diagnosis::bad_reference;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::relocate::{Reference, apply, apply_unloaded, for_each_reference, store_wrapped};
use crate::thunks::PlacedCode as _;
use crate::{Error, Relocation, Result, SymbolKind};
use brine_platform::relocation::{Base, Field, RelocationKind, Value};
use object::elf;

impl ElfImage<'_> {
    /// Where a symbol plus an addend lies.
    #[inline]
    pub(super) fn placement(&self, at: SymbolRef, addend: i64) -> Placement {
        self.layout.symbol(&self.graph, at, addend)
    }

    #[inline]
    pub(super) fn definition_address(&self, at: SymbolRef, addend: i64) -> u64 {
        self.placement(at, addend).address
    }

    /// The address that references mean, which for an imported or resolved function is its stub's.
    #[inline]
    pub(super) fn address(&self, at: SymbolRef, addend: i64) -> u64 {
        let symbol = self.graph.symbol(at);
        if (symbol.place == SymbolPlace::Imported || symbol.kind == SymbolKind::Resolver)
            && let Some(stub) = self.stub(at)
        {
            return stub.wrapping_add_signed(addend);
        }
        self.definition_address(at, addend)
    }

    pub(super) fn relocate_loaded(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let start = self.layout.address(at);
        for_each_reference(&self.graph, at, self.may_relax, |reference| {
            let plan = &reference.plan;
            if self.graph.symbol(reference.target).place == SymbolPlace::Discarded {
                return Ok(());
            }
            if let Field::Rv(immediate) = plan.field
                && !plan.is_difference()
            {
                return self.relocate_riscv(at, reference, immediate, out);
            }
            let thunk = |place| self.thunks.distance(&self.graph, reference, place);
            match apply(plan, out, start, self.value(reference), || self.got_base(), thunk) {
                Err(_) if plan.needs_thunk => Err(self.cannot_switch(at, reference)),
                Err(value)
                    if store_wrapped(
                        &self.graph,
                        plan.field,
                        &mut out[plan.offset as usize..],
                        value,
                    ) =>
                {
                    Ok(())
                }
                // Code tests an undefined weak symbol before it uses its distance.
                Err(value)
                    if self.graph.symbol(reference.target).place != SymbolPlace::Undefined =>
                {
                    Err(self.misfit(at, plan.offset, reference.target, plan.field, value))
                }
                _ => Ok(()),
            }
        })
    }

    /// What a thread-local's offset in its block is measured from.
    pub(super) fn block_base(&self) -> u64 {
        self.layout.tls.start.wrapping_add(self.graph.options.machine.block_offset_bias)
    }

    fn got_base(&self) -> u64 {
        self.layout.got_base(self.graph.options.machine).address
    }

    #[inline]
    pub(super) fn value(&self, reference: &Reference) -> u64 {
        let Reference { target, ref plan, .. } = *reference;
        let address = || self.address(target, plan.addend);
        let without_addend = match plan.value {
            Value::Callee => return self.callee(target, plan.addend),
            Value::Address | Value::Minuend | Value::Subtrahend | Value::Summand => {
                return address();
            }
            Value::ThreadOffset => return address().wrapping_sub(self.layout.tls.thread_pointer),
            Value::BlockOffset => return address().wrapping_sub(self.block_base()),
            Value::Size => match self.graph.imports.get(&target) {
                Some(&import) => self.graph.import(import).size,
                None => self.graph.symbol(target).size,
            },
            Value::Got(kind) => self.got_entry(target, kind),
            Value::GotBase => self.got_base(),
            Value::Nothing | Value::Unknown => 0,
        };
        without_addend.wrapping_add_signed(plan.addend)
    }

    pub(super) fn relocate_unloaded(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let graph = &self.graph;
        let section = graph.section(at);
        // Where address 0 is in use, as in flash, a debugger would take it for the code's.
        let mut sections = self.layout.sections.iter();
        let is_zero_in_use = sections.any(|it| it.address == 0 && it.memory_size() != 0)
            || (self.layout.segments.iter())
                .any(|it| it.flags & elf::PF_X != 0 && it.address == 0 && it.size > 0);
        let word = self.class().word();
        let tombstone = match section.tombstone() {
            0 if is_zero_in_use => u64::MAX,
            usual => usual,
        };
        let value = |relocation: Relocation, target| {
            let RelocationKind { value, base, field } = relocation.kind;
            let Placement { address, section: home } = self.placement(target, relocation.addend);
            Some(match (value, base) {
                (Value::Unknown, _) => return None,
                // A length stays right even in code that is gone.
                _ if value.is_half_of_difference() => address,
                _ if home == elf::SHN_UNDEF && field.size() < word => section.tombstone(),
                _ if home == elf::SHN_UNDEF => tombstone,
                (Value::Address | Value::Nothing, Base::Zero) => address,
                (Value::Address, Base::Place) => {
                    address.wrapping_sub(self.layout.address(at) + relocation.offset)
                }
                (Value::BlockOffset, _) => address.wrapping_sub(self.block_base()),
                (Value::Size, _) => {
                    graph.symbol(target).size.wrapping_add_signed(relocation.addend)
                }
                _ => return None,
            })
        };
        self.rebase(at, out, [section.tombstone(), tombstone])?;
        apply_unloaded(graph, at, out, value, |relocation, target, value| {
            self.misfit(at, relocation.offset, target, relocation.kind.field, value)
        })
    }

    /// `tombstones` are for the narrow and the wide fields that name a section which is gone.
    fn rebase(&self, at: SectionRef, out: &mut [u8], tombstones: [u64; 2]) -> Result<()> {
        let all = self.graph.objects[at.object as usize].rebases;
        let from_first = &all[all.partition_point(|rebase| rebase.section < at.index)..];
        for rebase in from_first.iter().take_while(|rebase| rebase.section == at.index) {
            let target = SymbolRef { object: at.object, index: rebase.symbol };
            let (Placement { address, section }, is_wide) =
                (self.placement(target, 0), rebase.is_wide);
            let new = |old: u64| match section {
                elf::SHN_UNDEF => tombstones[usize::from(is_wide)],
                _ => old.wrapping_add(address),
            };
            for &offset in rebase.offsets.as_chunks().0 {
                let offset = u32::from_le_bytes(offset);
                let field = &mut out[offset as usize..];
                if is_wide && let Some(field) = field.first_chunk_mut() {
                    *field = new(u64::from_le_bytes(*field)).to_le_bytes();
                } else if let Some(field) = field.first_chunk_mut() {
                    let value = new(u32::from_le_bytes(*field).into());
                    let misfit =
                        |_| self.misfit(at, offset.into(), target, Field::Unsigned32, value);
                    *field = u32::try_from(value).map_err(misfit)?.to_le_bytes();
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn cannot_switch(&self, at: SectionRef, reference: &Reference) -> Error {
        let why = "which is in the other instruction set, with a branch that reaches no thunk";
        bad_reference(&self.graph, at, reference.plan.offset, reference.target, why)
            .help("use `b.w`, or `bx` with the address in a register")
    }

    #[cold]
    pub(super) fn misfit(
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
        } else if self.graph.script.has_sections {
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
        bad_reference(&self.graph, at, offset, target, &why).help(help)
    }

    /// glibc's archive is built for the small code model, and refers to the end of the image.
    fn advice_for_large_data(&self) -> String {
        let advice = self.graph.options.machine.facts().advice_for_large_data;
        let mut members = self.graph.objects.iter().map(|object| object.file.member.as_deref());
        if !members.any(|member| member == Some("libc-start.o")) {
            return format!("allocate large arrays at run time, or {advice}");
        }
        format!(
            "allocate large arrays at run time, since no code model lets a static glibc reach past \
             them; or both link glibc dynamically, without `+crt-static` or `-static`, and {advice}"
        )
    }
}
