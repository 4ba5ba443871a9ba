//! Turns an allocated function into bytes, with its relocations and unwind rules.

mod atomic;
mod frame;
mod instructions;
mod millicode;
mod symbols;

use brine_backend_common::backend::ImageKind;
use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{
    AllocatedCode, Arrival, Assemble, CodeBuffer, Emission, Emit, Label,
};
use brine_backend_common::machine::Instruction;
use brine_backend_common::regalloc::{Loc, Move};
use brine_backend_common::registers::RegClass;

pub use frame::{lay_out_frame, may_need_pointer};
pub use millicode::routine;
pub use symbols::is_absolute;

use crate::convention::interrupt_return;
use crate::encode::{Assembler, Mode};
use crate::features::Feature;
use crate::inst::{Callee, Inst, Opcode, Test};
use crate::registers::{LINK, STACK, ZERO};

pub fn function(mut emission: Emission<Inst>) -> (Emission<Inst>, CodeBuffer) {
    let code = emission.code;
    let mut mode = Mode {
        is_64: code.isa.dwarf.address_size == 8,
        features: code.features,
        relaxes: relaxes(code),
        may_move: code.options.image != ImageKind::FixedExecutable,
        entry_bytes: if Feature::Zca.is_in(code.features) { 2 } else { 4 },
        exit: interrupt_return(code.convention).unwrap_or(Opcode::Ret),
    };
    loop {
        let mut a = Assembler::new(emission.new_buffer(), mode);
        // Assembly may bring marks for relaxation of its own.
        a.may_shrink = !code.data.assemblies.is_empty();
        let mut emitter = Emitter { emission, a, exit: None };
        emitter.blocks();
        match emitter.a.finish() {
            Ok(buffer) => return (emitter.emission, buffer),
            Err(better) => (emission, mode) = (emitter.emission.restarted(), better),
        }
    }
}

/// Whether the function is marked for the linker to shorten.
pub fn relaxes(code: &AllocatedCode<Inst>) -> bool {
    code.options.relaxes && !Feature::NoRelax.is_in(code.features)
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    a: Assembler,
    /// The epilogue that later returns jump to, where size matters.
    exit: Option<Label>,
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

    fn epilogue_and_return(&mut self) {
        if let Some(exit) = self.exit {
            return self.a.jump(exit);
        }
        if !self.code.is_for_speed && self.frame.prologue_length > 0 {
            self.exit = Some(self.a.here());
        }
        self.remove_frame_and_return();
    }

    fn mark_branch_target(&mut self, _: Arrival) {
        unreachable!("selection refuses to mark the targets of branches")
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
        let (is_general, bytes) = (copy.class == RegClass::Int, copy.size.into());
        let (opcode, reg, offset) = match (copy.to, copy.from) {
            (Loc::Reg(to), Loc::Reg(from)) => return self.a.mov(to.into(), from.into(), copy.size),
            (Loc::Reg(reg), Loc::Spill(at)) => (Opcode::load(is_general, bytes, true), reg, at),
            (Loc::Spill(at), from) => (Opcode::store(is_general, bytes), from.reg(), at),
        };
        let offset = self.frame.spills_start + i64::from(offset);
        self.a.access(opcode, reg.into(), STACK, offset);
    }

    /// The linker adds a stub where one is needed.
    fn go_to(&mut self, links: bool, callee: Callee) {
        let link = if links { LINK } else { ZERO };
        match callee {
            Callee::Direct(symbol) => self.a.go_to_symbol(link, symbol, 0),
            Callee::Indirect(target, _) => self.a.immediate(Opcode::Jalr, link, target, 0),
        }
    }

    fn jump_through_table(&mut self, table: u32, added: &[Loc]) {
        let labels = self.table_labels(table);
        self.a.jump_table(added[0].reg().into(), &labels);
    }
}
