//! What a function does, as its callers see it.

use super::alias::{Object, object_of};
use crate::ir::*;
use crate::program::Program;

/// The function's effects, the parameters that it does not write through, and those that it does
/// not capture. Each includes what the source already promises.
pub fn infer(g: &Graph, program: &dyn Program) -> (Effects, ArgSet, ArgSet) {
    let mut found = Found {
        g,
        program,
        effects: Effects { may_return: false, ..Effects::PURE },
        written: ArgSet(0),
    };
    for n in g.nodes().filter(|&n| g.is_pinned(n)) {
        found.add(n);
    }
    found.effects.may_diverge |= g.blocks().any(|block| g.is_loop_header(block));

    let (mut read_only, mut no_capture) = (ArgSet(0), ArgSet(0));
    let contained = g.escapes().contained_params;
    for (position, promised) in g.function.pointers.iter().enumerate() {
        if promised.no_capture || contained.contains(position) {
            no_capture.insert(position);
        }
        if promised.read_only || contained.contains(position) && !found.written.contains(position) {
            read_only.insert(position);
        }
    }
    (found.effects.intersect(g.function.effects), read_only, no_capture)
}

struct Found<'a> {
    g: &'a Graph,
    program: &'a dyn Program,
    effects: Effects,
    written: ArgSet,
}

impl Found<'_> {
    fn add(&mut self, n: NodeId) {
        let g = self.g;
        match g.op(n) {
            Op::Return => self.effects.may_return = true,
            Op::Resume => self.effects.may_unwind = true,
            Op::Trap => self.effects.may_diverge = true,
            Op::Load(_) => self.touch(g.input(n, 1), Access::Read),
            Op::Store(_) | Op::Fill(_) => self.touch(g.input(n, 1), Access::Write),
            Op::Copy(_) | Op::Move(_) => {
                self.touch(g.input(n, 1), Access::Write);
                self.touch(g.input(n, 2), Access::Read);
            }
            Op::Call(call) | Op::Invoke(call, _) => {
                let call = g.call(call);
                let effects = &mut self.effects;
                effects.may_unwind |= call.effects.may_unwind && !g.op(n).is_terminator();
                effects.may_diverge |= call.effects.may_diverge;
                effects.hidden |= call.effects.hidden;
                self.touch_anything(call.effects.other);
                for (position, &argument) in g.arguments(n).iter().enumerate() {
                    if g.ty(argument) == g.function.word && g.as_const(argument).is_none() {
                        self.touch(argument, call.access_through(position));
                    }
                }
            }
            Op::EntryMemory | Op::Phi | Op::SlotBegin(_) | Op::SlotEnd(_) => {}
            op if g.ty(n) == Type::MEMORY => {
                self.touch_anything(Access::Write);
                self.effects.hidden = true;
                if let Op::Asm(asm) | Op::AsmGoto(asm) = op {
                    self.effects.may_unwind |= g.asm(asm).may_unwind;
                    self.effects.may_diverge = true;
                }
            }
            _ => {}
        }
    }

    fn touch(&mut self, address: NodeId, access: Access) {
        match object_of(self.g, address) {
            Object::Slot(_) => {}
            Object::Global(symbol) if self.program.constant(symbol).is_some() => {}
            Object::Param(position) => {
                self.effects.arguments = self.effects.arguments.max(access);
                if access == Access::Write {
                    self.written.insert(position as usize);
                }
            }
            object => {
                self.touch_anything(access);
                if object == Object::Any && access == Access::Write {
                    self.written = ArgSet(u64::MAX);
                }
            }
        }
    }

    /// A pointer of unknown origin may be a parameter's that has escaped.
    fn touch_anything(&mut self, access: Access) {
        self.effects.other = self.effects.other.max(access);
        self.effects.arguments = self.effects.arguments.max(access);
    }
}
