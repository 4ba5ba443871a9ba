//! Turns an allocated function into bytes, with its relocations, unwind rules and lines.

mod frame;
mod instructions;

use std::ops::{Deref, DerefMut};

use brine_backend_common::assembly::{Placement, SnippetCode};
use brine_backend_common::compiled::{Blob, RelocKind, Relocation};
use brine_backend_common::emit::{Arrival, Emission, Emit, Offsets};
use brine_backend_common::machine::{Block, Instruction};
use brine_backend_common::regalloc::{Loc, Move, Step};

pub use frame::{Frame, FrameNeeds, NEAR_SLOTS};

use crate::encode::{Assembler, Code, Fixup, Label, Reference};
use crate::inst::{Cond, Inst};
use crate::{Allocated, Compiled, Symbols};

impl Allocated {
    /// Emits the function with the code of each of its snippets, and says where that went.
    pub fn emit_with(
        self,
        assembled: &[SnippetCode],
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        let mut emitter = Emitter::new(&self, assembled);
        emitter.blocks();
        let mut code = emitter.assembler.finish();
        let relocations = code.fixups.iter().copied().map(relocation).collect();
        let blob = Blob { bytes: std::mem::take(&mut code.bytes), align: 1, relocations };
        emitter.emission.finish(blob, &code, symbols)
    }
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    source: &'a Allocated,
    /// A block's label has the block's number.
    assembler: Assembler,
    described: frame::Described,
    /// For each instruction of the current block, last first, whether the flags are read after it.
    flags_are_live: Vec<bool>,
    /// Whether the next call or return needs the upper halves of the vector registers.
    passes_wide_vector: bool,
}

impl<'a> Deref for Emitter<'a> {
    type Target = Emission<'a, Inst>;
    fn deref(&self) -> &Self::Target {
        &self.emission
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.emission
    }
}

impl<'a> Emit<'a> for Emitter<'a> {
    type Inst = Inst;

    fn position(&self) -> u32 {
        self.assembler.position()
    }

    fn align(&mut self, bytes: u32) {
        self.assembler.align(bytes);
    }

    fn begin(&mut self, block: Block, has_frame: bool) {
        self.assembler.bind(Label(block.0));
        self.describe_frame(has_frame);
    }

    fn prologue(&mut self) {
        self.make_frame();
    }

    fn mark_branch_target(&mut self, _: Arrival) {
        self.assembler.raw("endbr64", &[0xF3, 0x0F, 0x1E, 0xFA]);
    }

    fn preview(&mut self, block: Block) {
        let mut are_live = false;
        for step in self.source.program.steps(block).rev() {
            if let Step::Inst { inst, .. } = step {
                self.flags_are_live.push(are_live);
                are_live = inst.reads_flags() || (are_live && !inst.writes_flags());
            }
        }
    }

    fn instruction(&mut self, inst: &Inst, locs: &[Loc]) {
        let flags_are_live = self.flags_are_live.pop().expect("there is one for each instruction");
        match inst {
            Inst::Return if self.source.frame.is_interrupt => self.return_from_interrupt(),
            _ => self.expand(*inst, locs, flags_are_live),
        }
    }

    fn copy(&mut self, copy: Move) {
        self.move_value(copy);
    }

    fn transfer(&mut self, to: Option<Block>) {
        match to {
            Some(block) => self.assembler.jump(Label(block.0)),
            None => self.assembler.ret(),
        }
    }

    fn splice(&mut self, lines: &[&str], bytes: &[u8]) {
        lines.iter().for_each(|&line| self.assembler.list(|| line.to_owned()));
        self.assembler.raw("# end of assembly", bytes);
    }
}

impl<'a> Emitter<'a> {
    fn new(source: &'a Allocated, assembled: &'a [SnippetCode<'a>]) -> Emitter<'a> {
        let mut assembler = Assembler::new(source.program.with_listing);
        for _ in source.program.function.blocks() {
            assembler.new_label();
        }
        Emitter {
            emission: Emission::new(source, assembled),
            source,
            assembler,
            described: frame::Described::default(),
            flags_are_live: Vec::new(),
            passes_wide_vector: false,
        }
    }

    fn branch(&mut self, cond: Cond, or: Option<Cond>, taken: Block, otherwise: Block) {
        if let Some(or) = or {
            self.assembler.jump_if(or, Label(self.destination(taken).0));
        }
        let (cond, taken, otherwise) = match self.prefers_reversal(taken, otherwise) {
            true => (cond.negated(), otherwise, taken),
            false => (cond, taken, otherwise),
        };
        self.assembler.jump_if(cond, Label(self.destination(taken).0));
        self.jump(otherwise);
    }
}

impl Offsets for Code {
    fn of_position(&self, position: u32) -> u32 {
        self.final_offset(position)
    }

    fn of_block(&self, block: Block) -> u32 {
        self.label_offset(Label(block.0))
    }

    fn listing(&self) -> Option<&[(u32, String)]> {
        self.listing.as_deref()
    }
}

fn relocation(fixup: Fixup) -> Relocation {
    let (kind, target) = match fixup.reference {
        Reference::Symbol(symbol) => (RelocKind::Relative32, symbol),
        Reference::Call(symbol) => (RelocKind::Call, symbol),
        Reference::Got { symbol, has_rex: true } => (RelocKind::GotLoad, symbol),
        Reference::Got { symbol, has_rex: false } => (RelocKind::Got, symbol),
        Reference::GotThreadOffset(symbol) => (RelocKind::TlsInitialExec, symbol),
        Reference::ThreadOffset(symbol) => (RelocKind::TlsLocalExec, symbol),
        Reference::ThreadDescriptor(symbol) => (RelocKind::TlsGeneralDynamic, symbol),
    };
    Relocation { offset: fixup.offset, kind, target, addend: fixup.addend }
}
