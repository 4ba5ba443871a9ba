//! Turns an allocated function into bytes, with its relocations, unwind rules and lines.

mod atomic;
mod frame;
mod instructions;
mod symbols;

use std::ops::{Deref, DerefMut};

use brine_backend_common::assembly::{Placement, SnippetCode};
use brine_backend_common::backend::Compiled;
use brine_backend_common::emit::{Arrival, Emission, Emit, Offsets};
use brine_backend_common::machine::{Block, Instruction};
use brine_backend_common::regalloc::{Loc, Move};

pub use frame::Frame;

use crate::Symbols;
use crate::allocate::Allocated;
use crate::encode::{Assembler, FarBranches, Hint, Label};
use crate::inst::Inst;

/// Emits a function with the code of each of its snippets, and says where that went.
pub fn function(
    source: &Allocated,
    assembled: &[SnippetCode],
    symbols: &dyn Symbols,
) -> (Compiled, Vec<Placement>) {
    let mut far = FarBranches::default();
    loop {
        let mut a = Assembler::new(source.program.with_listing, far);
        source.program.function.blocks().for_each(|_| _ = a.new_label());
        let emission = Emission::new(source, assembled);
        let mut emitter =
            Emitter { emission, source, a, describes_frame: false, describes_signature: false };
        emitter.blocks();
        let Emitter { emission, mut a, .. } = emitter;
        match a.resolve_branches() {
            Ok(()) => return emission.finish(std::mem::take(&mut a.code), &a, symbols),
            Err(doubtful) => far = doubtful,
        }
    }
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    source: &'a Allocated,
    /// A block's label has the block's number.
    a: Assembler,
    /// Whether the unwind rules at the current position are those of the complete frame.
    describes_frame: bool,
    /// Whether they say that the return address is signed.
    describes_signature: bool,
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
        self.a.position()
    }

    fn align(&mut self, bytes: u32) {
        self.a.align(bytes);
    }

    fn begin(&mut self, block: Block, has_frame: bool) {
        self.a.bind(Label(block.0));
        self.describe_frame(has_frame);
        self.describe_signature(has_frame);
    }

    fn prologue(&mut self) {
        self.make_frame();
    }

    fn mark_branch_target(&mut self, arrival: Arrival) {
        self.a.hint(match arrival {
            Arrival::Call => Hint::CallTarget,
            Arrival::Jump => Hint::JumpTarget,
        });
    }

    fn instruction(&mut self, inst: &Inst, locs: &[Loc]) {
        let (mut inst, mut rest) = (*inst, locs.iter());
        inst.visit(|reg, _| *reg = rest.next().expect("each operand has a location").reg().into());
        if let Some(address) = inst.address_mut() {
            *address = self.source.frame.resolve(*address);
        }
        self.expand(inst, rest.as_slice());
    }

    fn copy(&mut self, copy: Move) {
        self.move_value(copy);
    }

    fn transfer(&mut self, to: Option<Block>) {
        match to {
            Some(block) => self.a.jump(Label(block.0)),
            None => self.a.ret(),
        }
    }

    fn splice(&mut self, lines: &[&str], bytes: &[u8]) {
        lines.iter().for_each(|&line| self.a.list(|| line.to_owned()));
        self.a.code.bytes.extend_from_slice(bytes);
        self.a.align(4);
    }
}

impl Offsets for Assembler {
    fn of_position(&self, position: u32) -> u32 {
        position
    }

    fn of_block(&self, block: Block) -> u32 {
        self.offset_of(Label(block.0))
    }

    fn listing(&self) -> Option<&[(u32, String)]> {
        self.listing.as_deref()
    }
}
