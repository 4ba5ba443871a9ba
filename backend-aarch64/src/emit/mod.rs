//! Turns an allocated function into bytes, with its relocations and unwind rules.

mod atomic;
mod frame;
mod instructions;
mod symbols;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{Arrival, Assemble, CodeBuffer, Emission, Emit};
use brine_backend_common::machine::Instruction;
use brine_backend_common::regalloc::{Loc, Move};
use brine_platform::relocation::aarch64::{CALL, JUMP};

pub use frame::lay_out_frame;

use crate::encode::{Assembler, Direction, FarBranches, Hint};
use crate::inst::{AluOp, Callee, Extend, Index, Inst, Size, Test};
use crate::registers::{Reg, SCRATCH, STACK};
use instructions::transfer;
use symbols::whole;

pub fn function(mut emission: Emission<Inst>) -> (Emission<Inst>, CodeBuffer) {
    let mut far = FarBranches::default();
    loop {
        let a = Assembler::new(emission.new_buffer(), far);
        let mut emitter = Emitter { emission, a, describes_signature: false };
        emitter.blocks();
        match emitter.a.resolve_branches() {
            Ok(()) => return (emitter.emission, emitter.a.buffer),
            Err(doubtful) => (emission, far) = (emitter.emission.restarted(), doubtful),
        }
    }
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    a: Assembler,
    /// Whether the unwind rules at the current position say that the return address is signed.
    describes_signature: bool,
}

deref_to_field!(Emitter<'a>, emission: Emission<'a, Inst>);

impl<'a> Emit<'a> for Emitter<'a> {
    type Inst = Inst;

    fn assembler(&mut self) -> &mut impl Assemble<Test = Test> {
        &mut self.a
    }

    fn prologue(&mut self) {
        self.make_frame();
    }

    fn epilogue(&mut self) {
        self.remove_frame();
    }

    fn enter_block(&mut self, has_frame: bool) {
        self.describe_signature(has_frame);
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
            *address = self.resolve(*address);
        }
        self.expand(inst, rest.as_slice());
    }

    fn copy(&mut self, copy: Move) {
        let (direction, reg, offset) = match (copy.to, copy.from) {
            (Loc::Reg(to), Loc::Reg(from)) => {
                return self.move_register(to.into(), from.into(), copy.size);
            }
            (Loc::Reg(reg), Loc::Spill(offset)) => (Direction::Load, reg, offset),
            (Loc::Spill(offset), from) => (Direction::Store, from.reg(), offset),
        };
        let offset = self.frame.spills_start + i64::from(offset);
        self.a.access(transfer(direction, copy.size, reg.into()), STACK, offset);
    }

    /// The linker adds a stub or a thunk where one is needed.
    fn go_to(&mut self, links: bool, callee: Callee) {
        let kind = if links { CALL } else { JUMP };
        match callee {
            Callee::Direct(symbol) => self.a.go_to_symbol(links, whole((kind, ""), symbol)),
            Callee::Indirect(target) => self.a.go_to_register(links, target),
        }
    }

    fn jump_through_table(&mut self, _: u32, added: &[Loc]) {
        let [index, base] = [0, 1].map(|position| Reg::from(added[position].reg()));
        let index = Index { reg: index, extend: Extend::Uxtw, is_scaled: true };
        self.a.access_indexed(transfer(Direction::LoadSigned, 4, SCRATCH), base, index);
        self.a.alu(AluOp::Add, Size::X, SCRATCH, SCRATCH, base);
        self.a.go_to_register(false, SCRATCH);
    }
}
