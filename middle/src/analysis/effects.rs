//! What a function does, as its callers see it.

use super::alias::{Exposure, Object, object_of};
use crate::ir::*;
use crate::summary::ProgramFacts;
use serde::{Deserialize, Serialize};

/// The promises that hold for every call of a function. They mean what they do in a [`Call`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Promises {
    pub effects: Effects,
    read_only: ArgSet,
    untouched: ArgSet,
    no_capture: ArgSet,
    ignores_address: ArgSet,
    /// The parameters that may as well be poison. See [`Graph::disown_unused_params`].
    pub unused: ArgSet,
}

impl Promises {
    /// What the function's body shows, together with what the source already promises.
    pub fn infer(g: &Graph, program: &dyn ProgramFacts) -> Promises {
        let mut found = Found {
            g,
            program,
            effects: Effects { may_return: false, ..Effects::PURE },
            through: vec![Access::None; g.function.pointers.len()],
        };
        for n in g.nodes().filter(|&n| g.is_pinned(n)) {
            found.add(n);
        }
        found.effects.may_diverge |= g.blocks().any(|block| g.is_loop_header(block));

        let exposure = |position: usize| g.escapes().exposure(Object::Param(position as u32));
        // A pointer of unknown origin may be a parameter's that has escaped.
        let access = |position: usize| match exposure(position) {
            Exposure::Escaped => found.through[position].max(found.effects.other),
            _ => found.through[position],
        };
        let those = |holds: &dyn Fn(usize, &PointerFacts) -> bool| {
            let mut set = ArgSet::default();
            let params = g.function.pointers.iter().enumerate();
            params.filter(|&(at, promised)| holds(at, promised)).for_each(|(at, _)| set.insert(at));
            set
        };
        Promises {
            effects: found.effects.intersect(g.function.effects),
            read_only: those(&|at, promised| promised.read_only || access(at) < Access::Write),
            untouched: those(&|at, _| access(at) == Access::None),
            no_capture: those(&|at, promised| {
                promised.no_capture || exposure(at) < Exposure::Escaped
            }),
            ignores_address: those(&|at, promised| {
                promised.ignores_address || exposure(at) == Exposure::Unobserved
            }),
            unused: ArgSet::default(),
        }
    }

    /// Only what the source promises.
    pub fn declared(function: &Function) -> Promises {
        let those = |holds: fn(&PointerFacts) -> bool| {
            let mut set = ArgSet::default();
            let params = function.pointers.iter().enumerate();
            params.filter(|(_, promised)| holds(promised)).for_each(|(at, _)| set.insert(at));
            set
        };
        Promises {
            effects: function.effects,
            read_only: those(|promised| promised.read_only),
            untouched: ArgSet::default(),
            no_capture: those(|promised| promised.no_capture),
            ignores_address: those(|promised| promised.ignores_address),
            unused: ArgSet::default(),
        }
    }

    /// Adds them to a call's own.
    pub fn refine(&self, call: &mut Call) {
        call.effects = call.effects.intersect(self.effects);
        call.read_only.0 |= self.read_only.0;
        call.untouched.0 |= self.untouched.0;
        call.no_capture.0 |= self.no_capture.0;
        call.ignores_address.0 |= self.ignores_address.0;
    }
}

impl Graph {
    /// Lists the parameters that no node names, not even a hint, and drops what was promised of them.
    /// The function then does the same, and is as defined, whatever they are.
    pub(crate) fn disown_unused_params(&mut self) -> ArgSet {
        let mut is_named = vec![false; self.function.pointers.len()];
        for &input in self.nodes().flat_map(|n| self.inputs(n)) {
            if let Op::Param(position) = self.op(input) {
                is_named[position as usize] = true;
            }
        }
        let mut unused = ArgSet::default();
        for (position, param) in self.function.signature.params.iter().enumerate() {
            // The call itself reads the one, and a convention may return the other.
            let is_passed =
                matches!(param.passing, Passing::ByValue { .. } | Passing::ResultAddress);
            if !is_named[position] && !is_passed {
                self.function.pointers[position] = PointerFacts::default();
                unused.insert(position);
            }
        }
        unused
    }
}

struct Found<'a> {
    g: &'a Graph,
    program: &'a dyn ProgramFacts,
    effects: Effects,
    /// For each parameter, the most that is done at addresses which visibly derive from it.
    through: Vec<Access>,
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
                // The search for a handler passes over a clean-up, whether or not that resumes.
                let is_stopped = matches!(g.op(n), Op::Invoke(_, Handler::Catch | Handler::Filter));
                effects.may_unwind |= call.effects.may_unwind && !is_stopped;
                effects.may_diverge |= call.effects.may_diverge;
                effects.hidden |= call.effects.hidden;
                self.touch_anything(call.effects.other);
                for (position, &argument) in g.arguments(n).iter().enumerate() {
                    if g.ty(argument) == g.function.word && g.as_const(argument) != Some(0) {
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
                let through = &mut self.through[position as usize];
                *through = access.max(*through);
            }
            object => {
                self.touch_anything(access);
                if object == Object::Any {
                    self.through.iter_mut().for_each(|through| *through = access.max(*through));
                }
            }
        }
    }

    fn touch_anything(&mut self, access: Access) {
        self.effects.other = self.effects.other.max(access);
        self.effects.arguments = self.effects.arguments.max(access);
    }
}
