//! Turns an allocated function into bytes, with its relocations and unwind rules.

mod frame;
mod instructions;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{Arrival, Assemble, CodeBuffer, Emission, Emit};
use brine_backend_common::machine::{Block, Control, Instruction};
use brine_backend_common::regalloc::{Loc, Move, Step};
use brine_backend_common::registers::RegClass;
use brine_middle::Convention;

pub use frame::{NEAR_SLOTS, lay_out_frame, needs_frame_pointer};

use crate::encode::Assembler;
use crate::features::{Feature, Features};
use crate::inst::{
    Address, AluOp, Base, Callee, Cond, Inst, Length, RegMem, Role, Signedness, Size, Visitor,
};
use crate::registers::Reg;
use crate::select::vector_moves;

pub fn function(emission: Emission<Inst>) -> (Emission<Inst>, CodeBuffer) {
    let mut emitter = Emitter {
        assembler: Assembler::new(emission.new_buffer()),
        has_avx: Features::from(emission.code.features).has(Feature::Avx),
        flags_are_live: Vec::new(),
        passes_wide_vector: false,
        emission,
    };
    emitter.blocks();
    (emitter.emission, emitter.assembler.finish())
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    assembler: Assembler,
    has_avx: bool,
    /// For each instruction of the current block, last first, whether the flags are read after it.
    flags_are_live: Vec<bool>,
    /// Whether the next call or return needs the upper halves of the vector registers.
    passes_wide_vector: bool,
}

deref_to_field!(Emitter<'a>, emission: Emission<'a, Inst>);

impl<'a> Emit<'a> for Emitter<'a> {
    type Inst = Inst;

    fn assembler(&mut self) -> &mut impl Assemble<Test = Cond> {
        &mut self.assembler
    }

    fn prologue(&mut self) {
        self.make_frame();
    }

    fn epilogue(&mut self) {
        self.remove_frame();
    }

    fn mark_branch_target(&mut self, _: Arrival) {
        self.assembler.raw("endbr64", &[0xF3, 0x0F, 0x1E, 0xFA]);
    }

    fn preview(&mut self, block: Block) {
        let mut are_live = false;
        for step in self.code.steps(block).rev() {
            if let Step::Inst { inst, .. } = step {
                self.flags_are_live.push(are_live);
                are_live = inst.reads_flags() || (are_live && !inst.writes_flags());
            }
        }
    }

    fn instruction(&mut self, &(mut inst): &Inst, locs: &[Loc]) {
        let flags_are_live = self.flags_are_live.pop().expect("there is one for each instruction");
        inst.walk(&mut Rewriter(locs.iter()));
        if let Some(address) = inst.address_mut() {
            *address = self.resolve(*address);
        }
        if inst.is_call() || inst.as_control().is_some_and(Control::is_exit) {
            let keeps_upper_halves = std::mem::take(&mut self.passes_wide_vector);
            if self.code.convention == Convention::Interrupt && !inst.is_call() {
                return self.return_from_interrupt();
            }
            if self.code.data.uses_wide_vectors && !keeps_upper_halves {
                self.assembler.zero_upper_halves();
            }
        }
        self.expand(inst, locs, flags_are_live);
    }

    fn copy(&mut self, copy: Move) {
        let operand = |loc| match loc {
            Loc::Reg(reg) => RegMem::Reg(reg.into()),
            Loc::Spill(offset) => self.resolve(spill_address(offset)).into(),
        };
        let (to, from) = (operand(copy.to), operand(copy.from));
        let (length, (load, store)) =
            (Length::holding(copy.size.into()), vector_moves(copy.size.into()));
        match (copy.class, to, from) {
            (RegClass::Int, ..) => self.assembler.mov(Size::B64, to, from),
            (_, RegMem::Reg(to), RegMem::Reg(from)) => self.move_vector(length, to, from),
            (_, RegMem::Reg(to), _) => {
                self.assembler.table(&self.start(load, length, from).dst(to))
            }
            (_, _, RegMem::Reg(from)) => {
                self.assembler.table(&self.start(store, length, to).first(from))
            }
            _ => unreachable!("one side of a move is a register"),
        }
    }

    fn go_to(&mut self, links: bool, callee: Callee) {
        match (links, callee) {
            (true, Callee::Direct(symbol)) => self.assembler.call(symbol),
            (true, Callee::Indirect(target)) => self.assembler.call_indirect(target),
            (false, Callee::Direct(symbol)) => self.assembler.jump_to_symbol(symbol),
            (false, Callee::Indirect(target)) => self.assembler.jump_indirect(target),
        }
    }

    fn jump_through_table(&mut self, _: u32, added: &[Loc]) {
        let [index, base, target] = [0, 1, 2].map(|position| Reg::from(added[position].reg()));
        let entry = Address::indexed(base, index, 2).into();
        self.assembler.extend(Signedness::Signed, Size::B32, Size::B64, target, entry);
        self.assembler.alu(AluOp::Add, Size::B64, target, base);
        self.assembler.jump_indirect(target.into());
    }
}

fn spill_address(offset: u32) -> Address {
    Address::new(Base::Spills).plus(offset as i32)
}

/// Gives an instruction the allocator's registers and spill slots.
struct Rewriter<'a>(std::slice::Iter<'a, Loc>);

impl Visitor for Rewriter<'_> {
    fn register(&mut self, reg: &mut Reg, _: Role) {
        *reg = self.0.next().expect("each operand has a location").reg().into();
    }

    fn spillable(&mut self, reg: &mut Reg) -> Option<Address> {
        match *self.0.next().expect("each operand has a location") {
            Loc::Spill(offset) => return Some(spill_address(offset)),
            Loc::Reg(physical) => *reg = physical.into(),
        }
        None
    }
}
