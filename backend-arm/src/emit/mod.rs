//! Turns an allocated function into lines for the assembler, with their unwind rules.

mod atomic;
mod frame;
mod instructions;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{Arrival, Assemble, CodeBuffer, Emission, Emit};
use brine_backend_common::machine::{Control, ControlOf, Instruction};
use brine_backend_common::regalloc::{Loc, Move};
use brine_middle::OptLevel;

pub use frame::lay_out_frame;

use crate::Symbol;
use crate::assemble::{Assembler, Mode};
use crate::encode::{List, Real};
use crate::features::Feature;
use crate::inst::{Address, Base, Callee, Cond, Direction, Inst, Literal, Target, Transfer};
use crate::registers::{LINK, PC, Reg, STACK};

pub fn function(mut emission: Emission<Inst>) -> (Emission<Inst>, CodeBuffer) {
    let code = emission.code;
    for has_far_tables in [false, true] {
        let mode = Mode {
            features: code.features,
            is_for_speed: code.is_for_speed,
            combines: code.opt_level != OptLevel::O0,
            has_far_tables,
        };
        let mut emitter = Emitter { a: Assembler::new(emission.new_buffer(), mode), emission };
        emitter.blocks();
        match emitter.a.finish() {
            Some((buffer, borrowed)) => {
                emitter.emission.borrow_stack(borrowed);
                return (emitter.emission, buffer);
            }
            None => emission = emitter.emission.restarted(),
        }
    }
    unreachable!("a table reaches the jumps that follow it")
}

struct Emitter<'a> {
    emission: Emission<'a, Inst>,
    a: Assembler,
}

deref_to_field!(Emitter<'a>, emission: Emission<'a, Inst>);

impl Emitter<'_> {
    fn has(&self, feature: Feature) -> bool {
        self.a.mode.has(feature)
    }

    fn transfer_control(&mut self, control: ControlOf<Inst>, added: &[Loc]) {
        match control {
            Control::Call { unwind: Some(unwind), .. } => {
                let pad = self.label_of(unwind.pad);
                self.a.entered.push(pad);
            }
            Control::Assembly { index, .. } => {
                let (emission, assembly) =
                    (&self.emission, &self.code.data.assemblies[index as usize]);
                self.a
                    .entered
                    .extend(assembly.labels.iter().map(|&block| emission.label_of(block)));
            }
            // Nothing in a firmware looks at what follows a call that never returns.
            Control::Unreachable if self.a.unreachable() && !self.has(Feature::Application) => {
                return;
            }
            _ => {}
        }
        self.control(control, added);
    }

    /// Armv6-M has no jump that reaches another function.
    fn jump_without_wide_branch(&mut self, symbol: Symbol, spare: Option<Reg>) {
        if self.a.has_saved_link {
            return self.a.go_to_symbol(true, symbol);
        }
        let address = Literal::near(&self.code.options, symbol, 0);
        if let Some(target) = spare {
            self.a.literal(target, address);
            return self.a.emit(Real::Exchange { links: false, target });
        }
        let r0 = Reg::general(0);
        self.borrow_stack(8);
        self.a.emit(Real::Push(List(0b11)));
        self.a.literal(r0, address);
        self.a.emit(Real::Transfer(Transfer::new(Direction::Store, 4, r0, Address::at(STACK, 4))));
        self.a.emit(Real::Pop(List(1).with(PC)));
    }
}

impl<'a> Emit<'a> for Emitter<'a> {
    type Inst = Inst;

    fn assembler(&mut self) -> &mut impl Assemble<Test = Cond> {
        &mut self.a
    }

    fn prologue(&mut self) {
        self.make_frame();
        self.enter_block(true);
    }

    fn epilogue(&mut self) {
        self.remove_frame(false);
        self.enter_block(false);
    }

    fn epilogue_and_return(&mut self) {
        self.remove_frame(true);
    }

    fn enter_block(&mut self, has_frame: bool) {
        self.a.has_saved_link = has_frame && self.frame.saves(LINK);
    }

    fn mark_branch_target(&mut self, _: Arrival) {
        unreachable!("selection refuses to mark the targets of branches")
    }

    fn instruction(&mut self, inst: &Inst, locs: &[Loc]) {
        let (mut inst, mut rest) = (*inst, locs.iter());
        inst.visit(|reg, _| *reg = rest.next().expect("each operand has a location").reg().into());
        self.expand(inst, rest.as_slice());
    }

    fn copy(&mut self, copy: Move) {
        let (direction, reg, offset) = match (copy.to, copy.from) {
            (Loc::Reg(to), Loc::Reg(from)) => return self.mov(to.into(), from.into(), copy.size),
            (Loc::Reg(reg), Loc::Spill(offset)) => (Direction::Load, reg, offset),
            (Loc::Spill(offset), from) => (Direction::Store, from.reg(), offset),
        };
        let address =
            Address::in_frame(Base::Reg(STACK), self.frame.spills_start as i32 + offset as i32);
        self.access(Transfer::new(direction, copy.size.into(), reg.into(), address));
    }

    /// The linker adds a veneer where one is needed.
    fn go_to(&mut self, links: bool, callee: Callee) {
        match callee.target {
            Target::Indirect(target, _) => self.a.emit(Real::Exchange { links, target }),
            Target::Direct(symbol) if links || self.has(Feature::Baseline) => {
                self.a.go_to_symbol(links, symbol)
            }
            Target::Direct(symbol) => self.jump_without_wide_branch(symbol, callee.spare),
        }
    }

    fn jump_through_table(&mut self, table: u32, added: &[Loc]) {
        let labels = self.table_labels(table);
        self.a.jump_table(added[0].reg().into(), labels);
    }
}
