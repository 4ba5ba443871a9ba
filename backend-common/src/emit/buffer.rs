//! The code of one function while it is encoded: bytes, relocations, labels and the listing.
//!
//! A *position* counts the bytes that have been appended. An assembler that sizes its jumps last
//! leaves placeholders for them, and then says how far the code has moved, which turns positions into
//! final *offsets*. For any other assembler the two are the same.

use brine_platform::relocation::RelocationKind;
use std::ops::DerefMut;

use crate::compiled::{Blob, RelocTarget, Relocation};
use crate::machine::Block;

/// What the shared walk over the blocks asks of a target's assembler.
pub trait Assemble: DerefMut<Target = CodeBuffer> {
    /// What a conditional branch asks.
    type Test;

    fn negated(test: Self::Test) -> Self::Test;

    fn jump(&mut self, target: Label);

    fn jump_if(&mut self, test: Self::Test, target: Label);

    /// About how many bytes the shortest form of a jump reaches, with this test or with none. It need
    /// not be said where a longer form is rare.
    fn reach(&self, _test: Option<&Self::Test>) -> u32 {
        u32::MAX
    }

    fn ret(&mut self);

    fn trap(&mut self);

    /// Pads to a multiple of `bytes`, a power of two that the function's alignment must cover.
    fn align(&mut self, bytes: u32);

    /// A piece of inline assembly has been appended to the buffer. A label may follow it.
    fn end_spliced(&mut self) {}
}

/// A place that jumps go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(u32);

impl Label {
    /// The first labels of a function are those of its blocks. Those of their joins may follow.
    pub(super) fn of(block: Block) -> Label {
        Label(block.0)
    }

    pub(super) fn numbered(number: usize) -> Label {
        Label(number as u32)
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, ".L{}", self.0)
    }
}

pub struct CodeBuffer {
    pub bytes: Vec<u8>,
    /// At positions.
    pub(super) relocations: Vec<Relocation>,
    /// Those within the code that has replaced placeholders. They are at final offsets, in order.
    pub settled_relocations: Vec<Relocation>,
    /// Each line with its position, if a listing is wanted.
    pub listing: Option<Vec<(u32, String)>>,
    /// Takes the place of that listing, if an assembler writes it last. It is at final offsets.
    pub settled_listing: Option<Vec<(u32, String)>>,
    /// See [`CompiledFunction::data_in_code`](crate::compiled::CompiledFunction::data_in_code).
    pub data_in_code: Vec<std::ops::Range<u32>>,
    labels: Vec<Option<u32>>,
    /// The position of each placeholder, in order, and how far the code after it has moved.
    pub shifts: Vec<(u32, i32)>,
    /// The alignment of the function that the assembler's own padding has counted on.
    pub align: u32,
}

impl CodeBuffer {
    /// An empty buffer that has a label for each of this many blocks.
    pub fn new(blocks: usize, with_listing: bool) -> CodeBuffer {
        CodeBuffer {
            bytes: Vec::new(),
            relocations: Vec::new(),
            settled_relocations: Vec::new(),
            listing: with_listing.then(Vec::new),
            settled_listing: None,
            data_in_code: Vec::new(),
            labels: vec![None; blocks],
            shifts: Vec::new(),
            align: 1,
        }
    }

    /// The code, which has had no placeholder.
    pub fn into_blob(self) -> Blob {
        Blob { bytes: self.bytes, align: self.align, relocations: self.relocations }
    }

    /// The kinds of the relocations between these positions.
    pub fn relocations_in(
        &self,
        positions: std::ops::Range<u32>,
    ) -> impl Iterator<Item = RelocationKind> {
        let first = self.relocations.partition_point(|it| it.offset < positions.start);
        let within =
            self.relocations[first..].iter().take_while(move |it| it.offset < positions.end);
        within.map(|it| it.kind)
    }

    #[inline]
    pub fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Adds a line to the listing, if there is one.
    #[inline]
    pub fn list(&mut self, text: impl FnOnce() -> String) {
        if let Some(listing) = &mut self.listing {
            listing.push((self.bytes.len() as u32, text()));
        }
    }

    /// Appends bytes that were encoded elsewhere, listed as `text`.
    #[inline]
    pub fn raw(&mut self, text: &str, bytes: &[u8]) {
        self.list(|| text.to_owned());
        self.bytes.extend_from_slice(bytes);
    }

    /// Has the linker complete what is appended next. With [`RelocTarget::Code`], the addend is a
    /// position.
    #[inline]
    pub fn relocate(&mut self, kind: RelocationKind, target: RelocTarget, addend: i64) {
        self.relocations.push(Relocation { offset: self.position(), kind, target, addend });
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.list(|| format!("{label}:"));
        self.labels[label.0 as usize] = Some(self.position());
    }

    pub fn is_bound(&self, label: Label) -> bool {
        self.labels[label.0 as usize].is_some()
    }

    /// A new label for the current position.
    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    #[inline]
    pub fn position_of(&self, label: Label) -> u32 {
        self.labels[label.0 as usize].expect("the label was bound")
    }

    /// Where the code at `position` has ended up.
    #[inline]
    pub fn final_offset(&self, position: u32) -> u32 {
        let earlier = self.shifts.partition_point(|&(placeholder, _)| placeholder < position);
        self.shifted(earlier, position)
    }

    /// The same, given that `earlier` placeholders precede it.
    #[inline]
    pub fn shifted(&self, earlier: usize, position: u32) -> u32 {
        position.wrapping_add_signed(self.shifts[..earlier].last().map_or(0, |&(_, shift)| shift))
    }

    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.final_offset(self.position_of(label))
    }
}
