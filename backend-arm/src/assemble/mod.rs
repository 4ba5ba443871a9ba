//! The assembler. Emission hands it a list of lines, and it works on the whole list at the end:
//!
//! | Module | Job |
//! |---|---|
//! | `combine` | Makes one instruction of two, such as `ldrd` of two loads |
//! | `shorten` | Finds where the flags are dead, and uses that for 16-bit forms. Forms IT blocks. |
//! | `layout` | Places the literal pools, and sizes the `jumps` |
//! | `write` | Appends the bytes, the relocations and the listing |
//!
//! Until then each line is one placeholder byte in the [`CodeBuffer`], so that labels, unwind rules
//! and source lines can refer to it by its position.

mod combine;
mod jumps;
mod layout;
mod shorten;
mod write;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{Assemble, CodeBuffer, Label};
use brine_middle::Features;

use crate::Symbol;
use crate::encode::Real;
use crate::features::Feature;
use crate::inst::{Alu, Cond, Literal};
use crate::registers::{LINK, Reg};
use jumps::{Form, Jump, Table};

/// How one function is encoded.
#[derive(Clone, Copy)]
pub struct Mode {
    pub features: Features,
    pub is_for_speed: bool,
    /// If not, each instruction stays where its source line is.
    pub combines: bool,
    /// Whether each entry of a jump table leads to a jump of its own, since some target is far.
    pub has_far_tables: bool,
}

impl Mode {
    pub fn has(self, feature: Feature) -> bool {
        feature.is_in(self.features)
    }
}

#[derive(Clone, Debug)]
enum Item {
    /// What is left of a line that another has absorbed.
    Nothing,
    /// No code. Nothing gets here, so a pool may follow.
    Unreachable,
    Real(Real),
    /// A number for a general register. How it is made depends on whether the flags are live.
    Constant(Reg, u32),
    /// A load from a pool. A relative literal is followed by the addition of `pc`.
    Literal(Reg, Literal),
    /// `bl` or `b.w`.
    ToSymbol {
        links: bool,
        symbol: Symbol,
    },
    Jump(Jump),
    Table(Table),
    /// Padding to a multiple of this many bytes.
    Align(u32),
    /// This many bytes of inline assembly, which the buffer holds.
    Raw(u32),
}

#[derive(Clone, Debug)]
struct Line {
    item: Item,
    /// Several lines have the same if they were made from one.
    position: u32,
    /// Its condition, if it is in an IT block.
    cond: Option<Cond>,
    /// How many ways lead here, besides that from the line before.
    entries: u32,
}

impl Line {
    /// The position of what follows it in the buffer.
    fn end(&self) -> u32 {
        self.position + if let Item::Raw(bytes) = self.item { bytes } else { 1 }
    }

    fn never_goes_on(&self) -> bool {
        self.cond.is_none()
            && match self.item {
                Item::Real(real) => real.never_goes_on(),
                Item::Jump(jump) => jump.cond.is_none(),
                _ => matches!(
                    self.item,
                    Item::ToSymbol { links: false, .. } | Item::Table(_) | Item::Unreachable
                ),
            }
    }
}

/// The number of the line that a label stands before.
fn line_of(lines: &[Line], buffer: &CodeBuffer, label: Label) -> usize {
    let position = buffer.position_of(label);
    lines.partition_point(|line| line.position < position)
}

pub struct Assembler {
    buffer: CodeBuffer,
    pub mode: Mode,
    lines: Vec<Line>,
    /// The labels that the unwinder or inline assembly goes to.
    pub entered: Vec<Label>,
    /// The condition of the lines that are added next. It needs Thumb-2.
    pub cond: Option<Cond>,
    /// Whether `lr` is in the frame at this point. Thumb-1 then has no other use for it.
    pub has_saved_link: bool,
}

deref_to_field!(Assembler, buffer: CodeBuffer);

impl Assembler {
    pub fn new(buffer: CodeBuffer, mode: Mode) -> Assembler {
        let (lines, entered) = (Vec::new(), Vec::new());
        Assembler { buffer, mode, lines, entered, cond: None, has_saved_link: false }
    }

    /// Gives a line to whatever was appended to the buffer directly.
    fn catch_up(&mut self) {
        let position = self.lines.last().map_or(0, Line::end);
        if position < self.position() {
            let item = Item::Raw(self.position() - position);
            self.lines.push(Line { item, position, cond: None, entries: 0 });
        }
    }

    fn push(&mut self, item: Item) {
        self.catch_up();
        self.lines.push(Line { item, position: self.position(), cond: self.cond, entries: 0 });
        self.bytes.push(0);
    }

    pub fn emit(&mut self, real: Real) {
        self.push(Item::Real(real));
    }

    pub fn alu(&mut self, alu: Alu) {
        self.emit(Real::Alu(alu.in_place()));
    }

    /// Sets a general register, and leaves the flags alone if they are live.
    pub fn constant(&mut self, dst: Reg, value: u32) {
        self.push(Item::Constant(dst, value));
    }

    pub fn literal(&mut self, dst: Reg, literal: Literal) {
        self.push(Item::Literal(dst, literal));
    }

    pub fn go_to_symbol(&mut self, links: bool, symbol: Symbol) {
        self.push(Item::ToSymbol { links, symbol });
    }

    /// Says that nothing gets here, and returns whether a call is the reason.
    pub fn unreachable(&mut self) -> bool {
        self.push(Item::Unreachable);
        matches!(self.lines[..], [.., Line { item: Item::ToSymbol { links: true, .. }, .. }, _])
    }

    /// Jumps to the label with the number in `index`, which Thumb-1 overwrites.
    pub fn jump_table(&mut self, index: Reg, mut targets: Vec<Label>) {
        // An entry can only lead forwards.
        let mut relays = Vec::<(Label, Label)>::new();
        for target in &mut targets {
            if self.mode.has_far_tables || self.is_bound(*target) {
                let known = relays.iter().position(|relay| relay.1 == *target);
                let number = known.unwrap_or_else(|| {
                    relays.push((self.buffer.new_label(), *target));
                    relays.len() - 1
                });
                *target = relays[number].0;
            }
        }
        self.push(Item::Table(Table { index, targets, entry_bytes: 1 }));
        for (relay, target) in relays {
            self.bind(relay);
            self.jump(target);
        }
    }

    fn mark_targets(&mut self) {
        let mut labels = std::mem::take(&mut self.entered);
        for line in &self.lines {
            match &line.item {
                Item::Jump(jump) => labels.push(jump.target),
                Item::Table(table) => labels.extend(&table.targets),
                _ => {}
            }
        }
        for label in labels {
            let number = line_of(&self.lines, &self.buffer, label);
            self.lines.get_mut(number).into_iter().for_each(|line| line.entries += 1);
        }
    }

    /// Replaces the placeholders, and says how many bytes of the stack its jumps borrow. `None` if
    /// the function needs [far tables](Mode::has_far_tables).
    pub fn finish(mut self) -> Option<(CodeBuffer, u64)> {
        self.catch_up();
        self.mark_targets();
        let Assembler { mut buffer, mode, mut lines, .. } = self;
        if mode.combines {
            combine::run(&mut lines, &buffer, mode);
        }
        let mut lines = shorten::run(lines, &buffer, mode);
        let layout = layout::settle(&mut lines, &buffer, mode)?;
        write::write(&lines, &layout, &mut buffer, mode);
        let pushes =
            |line: &Line| matches!(line.item, Item::Jump(Jump { form: Form::ThroughStack, .. }));
        Some((buffer, if lines.iter().any(pushes) { 8 } else { 0 }))
    }
}

impl Assemble for Assembler {
    type Test = Cond;

    fn negated(cond: Cond) -> Cond {
        cond.negated()
    }

    fn jump(&mut self, target: Label) {
        self.push(Item::Jump(Jump::new(None, target, self.has_saved_link)));
    }

    fn jump_if(&mut self, cond: Cond, target: Label) {
        self.push(Item::Jump(Jump::new(Some(cond), target, self.has_saved_link)));
    }

    fn reach(&self, cond: Option<&Cond>) -> u32 {
        if cond.is_some() { 248 } else { 2040 }
    }

    fn ret(&mut self) {
        self.emit(Real::Exchange { links: false, target: LINK });
    }

    fn trap(&mut self) {
        self.emit(Real::Trap);
    }

    fn end_spliced(&mut self) {
        self.catch_up();
    }

    fn align(&mut self, bytes: u32) {
        if bytes > 2 {
            self.push(Item::Align(bytes));
            self.buffer.align = self.buffer.align.max(bytes);
        }
    }
}
