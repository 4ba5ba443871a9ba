//! Writes the lines where the layout has put them: bytes, relocations and the listing.

use brine_backend_common::compiled::Relocation;
use brine_backend_common::emit::{CodeBuffer, Label, SYMBOL_PLACEHOLDER};
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::arm::{self, Immediate};

use super::jumps::{Form, Jump, Table};
use super::layout::{Entry, Layout, Pool};
use super::{Item, Line, Mode, line_of};
use crate::Symbol;
use crate::encode::Encoding::{self, Long, Short};
use crate::encode::{List, Real};
use crate::features::Feature;
use crate::inst::{Address, Alu, AluOp, Cond, Direction, Flags, Literal, Operand, Shift, Transfer};
use crate::registers::{PC, Reg, STACK, name};

/// `mov r8, r8`, which every core has.
const NOP: u16 = 0x46c0;
const BL: u32 = 0xf000_d000;
const B_WIDE: u32 = 0xf000_9000;

pub fn write(lines: &[Line], layout: &Layout, buffer: &mut CodeBuffer, mode: Mode) {
    let placeholders = std::mem::take(&mut buffer.bytes);
    buffer.settled_listing = buffer.listing.as_ref().map(|_| Vec::new());
    // What the shared code has listed: labels, and inline assembly.
    let mut listed = buffer.listing.take().into_iter().flatten().peekable();
    let (mut pools, mut loads) = (layout.pools.iter().peekable(), layout.loads.iter());
    let mut w = Writer { lines, layout, buffer, mode };
    for (at, line) in lines.iter().enumerate() {
        debug_assert_eq!(w.offset(), layout.offsets[at]);
        while let Some((_, text)) = listed.next_if(|it| it.0 <= line.position) {
            w.list(|| text);
        }
        match &line.item {
            Item::Nothing | Item::Unreachable => {}
            Item::Real(real) => w.put(real.encode(line.cond.is_some()), || real.text(line.cond)),
            Item::Constant(..) => unreachable!("it has been expanded"),
            Item::Literal(reg, _) => {
                w.load(*reg, *loads.next().expect("it was laid out"), line.cond)
            }
            &Item::ToSymbol { links, symbol } => w.go_to_symbol(links, symbol, line.cond),
            Item::Jump(jump) => w.jump(*jump),
            Item::Table(table) => w.table(table),
            Item::Align(bytes) => w.pad(*bytes),
            Item::Raw(_) => {
                w.buffer.bytes.extend(&placeholders[line.position as usize..line.end() as usize]);
            }
        }
        pools.next_if(|pool| pool.after == at).into_iter().for_each(|pool| w.pool(pool));
        if lines.get(at + 1).is_none_or(|next| next.position != line.position) {
            let shift = w.offset() as i32 - line.end() as i32;
            w.buffer.shifts.push((line.end() - 1, shift));
        }
    }
    listed.for_each(|(_, text)| w.list(|| text));
}

struct Writer<'a> {
    lines: &'a [Line],
    layout: &'a Layout,
    buffer: &'a mut CodeBuffer,
    mode: Mode,
}

impl Writer<'_> {
    fn offset(&self) -> u32 {
        self.buffer.position()
    }

    fn offset_of(&self, label: Label) -> u32 {
        self.layout.offsets[line_of(self.lines, self.buffer, label)]
    }

    fn list(&mut self, text: impl FnOnce() -> String) {
        let offset = self.offset();
        self.buffer
            .settled_listing
            .iter_mut()
            .zip([text])
            .for_each(|(all, text)| all.push((offset, text())));
    }

    fn put(&mut self, encoding: Encoding, text: impl FnOnce() -> String) {
        self.list(text);
        encoding.append_to(&mut self.buffer.bytes);
    }

    fn real(&mut self, real: Real) {
        self.put(real.encode(false), || real.text(None));
    }

    /// An instruction with the distance to `target` in its `field`.
    fn relative(
        &mut self,
        encoding: Encoding,
        field: Immediate,
        target: u32,
        text: impl FnOnce() -> String,
    ) {
        let start = self.offset();
        self.put(encoding, text);
        let distance = u64::from(target).wrapping_sub(start.into());
        let fits = field.store(&mut self.buffer.bytes[start as usize..], distance);
        assert!(fits, "a function of 16 MiB or more");
    }

    fn relocate(&mut self, kind: RelocationKind, target: Symbol, addend: i64) {
        let offset = self.offset();
        self.buffer.settled_relocations.push(Relocation { offset, kind, target, addend });
    }

    fn add_to(&mut self, dst: Reg, src: Reg) {
        self.real(Real::Alu(Alu {
            op: AluOp::Add,
            flags: Flags::Keep,
            dst,
            lhs: dst,
            rhs: src.into(),
        }));
    }

    fn pad(&mut self, align: u32) {
        if align > 2 {
            self.buffer.align = self.buffer.align.max(align);
        }
        while !self.offset().is_multiple_of(align) {
            self.put(Short(NOP), || "mov r8, r8".into());
        }
    }

    fn go_to_symbol(&mut self, links: bool, symbol: Symbol, cond: Option<Cond>) {
        let (kind, word, stem) =
            if links { (arm::CALL, BL, "bl") } else { (arm::JUMP, B_WIDE, "b") };
        self.relocate(kind, symbol, 0);
        self.put(Long(word), || format!("{stem}{} {SYMBOL_PLACEHOLDER}", Cond::suffix(cond)));
    }

    fn load(&mut self, reg: Reg, (number, is_long): (usize, bool), cond: Option<Cond>) {
        let Entry { literal, offset, .. } = self.layout.entries[number];
        let distance = offset as i32 - ((self.offset() + 4) & !3) as i32;
        let (target, bytes) = (u32::from(reg.number()), literal.bytes());
        let encoding = match reg.is_general() {
            false => Real::Transfer(Transfer::new(
                Direction::Load,
                bytes,
                reg,
                Address::at(PC, distance),
            ))
            .encode(false),
            true if is_long => Long(
                0xf85f_0000
                    | u32::from(distance >= 0) << 23
                    | target << 12
                    | distance.unsigned_abs(),
            ),
            true => Short((0x4800 | target << 8 | distance as u32 >> 2) as u16),
        };
        let (stem, width) =
            if reg.is_general() { ("ldr", if is_long { ".w" } else { "" }) } else { ("vldr", "") };
        self.put(encoding, || {
            format!("{stem}{}{width} {}, .LP{number}", Cond::suffix(cond), name(reg, bytes))
        });
        if literal.is_relative() {
            debug_assert!(cond.is_none());
            self.add_to(reg, PC);
        }
    }

    fn pool(&mut self, pool: &Pool) {
        if pool.is_skipped {
            self.relative(Short(0xe000), Immediate::ThumbJump11, pool.end, || {
                format!("b .LS{:x}", pool.end)
            });
        }
        self.pad(4);
        self.buffer.data_in_code.push(self.offset()..pool.end);
        for number in pool.entries.clone() {
            let Entry { literal, offset, pc } = self.layout.entries[number];
            self.list(|| format!(".LP{number}:"));
            match literal {
                Literal::Number(value) => {
                    self.data(&value.to_le_bytes(), || format!(".word {value:#x}"))
                }
                Literal::Double(value) => {
                    self.data(&value.to_le_bytes(), || format!(".quad {value:#x}"))
                }
                Literal::Linked { kind, symbol, addend } => {
                    // The linker counts from the literal, and the code from `pc`.
                    let lead =
                        if literal.is_relative() { i64::from(offset) - i64::from(pc) } else { 0 };
                    self.relocate(kind, symbol, i64::from(addend) + lead);
                    self.data(&[0; 4], || linked_text(kind, addend, literal.is_relative()));
                }
            }
        }
        if pool.is_skipped {
            self.list(|| format!(".LS{:x}:", pool.end));
        }
    }

    fn data(&mut self, bytes: &[u8], text: impl FnOnce() -> String) {
        self.list(text);
        self.buffer.bytes.extend(bytes);
    }

    fn jump(&mut self, jump @ Jump { cond, target: label, tested, form, .. }: Jump) {
        let (target, end) = (self.offset_of(label), self.offset() + jump.size());
        let conditional = |cond: Cond| Short(0xd000 | (cond as u16) << 8);
        if let (Some(reg), Form::OnZero) = (tested, form) {
            let (halves, is_zero) = ((target - end - 2) as u16 / 2, cond == Some(Cond::Eq));
            let bits = u16::from(!is_zero) << 11 | halves >> 5 << 9 | (halves & 31) << 3;
            let text =
                || format!("{} {}, {label}", if is_zero { "cbz" } else { "cbnz" }, name(reg, 4));
            return self.put(Short(0xb100 | bits | u16::from(reg.number())), text);
        }
        tested.into_iter().for_each(|reg| self.real(Real::Alu(Alu::compare(reg, Operand::Imm(0)))));
        let width = if matches!(form, Form::WideConditional | Form::Wide) { ".w" } else { "" };
        let text = |cond| move || format!("b{}{width} {label}", Cond::suffix(cond));
        match (cond, form) {
            (Some(it), Form::Conditional) => {
                return self.relative(conditional(it), Immediate::ThumbJump8, target, text(cond));
            }
            (Some(it), Form::WideConditional) => {
                let word = Long(0xf000_8000 | (it as u32) << 22);
                return self.relative(word, Immediate::ThumbJump19, target, text(cond));
            }
            (Some(it), _) => {
                let opposite = it.negated();
                let text = || format!("b{} .LS{end:x}", Cond::suffix(Some(opposite)));
                self.relative(conditional(opposite), Immediate::ThumbJump8, end, text);
            }
            (None, _) => {}
        }
        match form {
            Form::Wide if self.mode.has(Feature::Baseline) => {
                self.relative(Long(B_WIDE), Immediate::ThumbJump24, target, text(None))
            }
            Form::Wide => {
                self.relative(Long(BL), Immediate::ThumbCall, target, || format!("bl {label}"))
            }
            Form::ThroughStack => self.jump_through_stack(label, end),
            _ => self.relative(Short(0xe000), Immediate::ThumbJump11, target, text(None)),
        }
        if cond.is_some() {
            self.list(|| format!(".LS{end:x}:"));
        }
    }

    fn jump_through_stack(&mut self, label: Label, end: u32) {
        let (start, r0) = (self.offset(), Reg::general(0));
        let literal = (start + 10).next_multiple_of(4);
        let distance = literal - ((start + 6) & !3);
        self.real(Real::Push(List(0b11)));
        self.put(Short(0x4800 | distance as u16 >> 2), || format!("ldr r0, [pc, #{distance}]"));
        self.add_to(r0, PC);
        self.real(Real::Transfer(Transfer::new(Direction::Store, 4, r0, Address::at(STACK, 4))));
        self.real(Real::Pop(List(1).with(PC)));
        self.pad(4);
        self.buffer.data_in_code.push(literal..end);
        let value = (self.offset_of(label) | 1).wrapping_sub(start + 8);
        let bytes = u64::from(value).to_le_bytes();
        self.data(&bytes[..4], || format!(".word {value:#x} @ {label}"));
        if self.offset() < end {
            self.data(&bytes[6..], || ".short 0".into());
        }
    }

    fn table(&mut self, table @ &Table { index, entry_bytes, .. }: &Table) {
        let (origin, end) =
            (self.offset() + table.origin(self.mode), self.offset() + table.size(self.mode));
        if self.mode.has(Feature::Thumb2) {
            let word = Long(0xe8df_f000 | (entry_bytes - 1) << 4 | u32::from(index.number()));
            self.put(word, || match entry_bytes {
                1 => format!("tbb [pc, {}]", name(index, 4)),
                _ => format!("tbh [pc, {}, lsl #1]", name(index, 4)),
            });
        } else {
            let doubling = Alu::mov(index, Operand::Shifted(index, Shift::Lsl, 1));
            let doubling = Real::Alu(Alu { flags: Flags::Set, ..doubling });
            (1..entry_bytes).for_each(|_| self.real(doubling));
            self.add_to(index, PC);
            self.real(Real::Transfer(Transfer::new(
                Direction::Load,
                entry_bytes,
                index,
                Address::at(index, 4),
            )));
            self.real(doubling);
            self.add_to(PC, index);
        }
        self.buffer.data_in_code.push(self.offset()..end);
        let directive = if entry_bytes == 1 { ".byte" } else { ".short" };
        for &label in &table.targets {
            let halves = (self.offset_of(label) - origin) / 2;
            let text = || format!("{directive} {halves} @ {label}");
            self.data(&halves.to_le_bytes()[..entry_bytes as usize], text);
        }
        if self.offset() < end {
            self.data(&[0], || ".byte 0".into());
        }
    }
}

fn linked_text(kind: RelocationKind, addend: i32, is_relative: bool) -> String {
    let operator = match kind {
        RelocationKind::GOT_32 => "(GOT_PREL)",
        arm::TLS_GENERAL_DYNAMIC => "(TLSGD)",
        arm::TLS_INITIAL_EXEC => "(GOTTPOFF)",
        arm::TLS_LOCAL_EXEC => "(TPOFF)",
        _ => "",
    };
    let addend = if addend == 0 { String::new() } else { format!("{addend:+}") };
    format!(
        ".word {SYMBOL_PLACEHOLDER}{operator}{addend}{}",
        if is_relative { " - pc" } else { "" }
    )
}
