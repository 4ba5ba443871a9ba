//! Parameters, calls and returns.

use brine_backend_common::machine::Block;
use brine_backend_common::select::{Select, tail_call};
use brine_middle::{Handler, Helper, NodeId, Op, Param, Passing, Signature, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::convention::{Assignment, Place};
use crate::inst::{AccessMode, Address, Base, Call, Callee, Inst, Role, Size};
use crate::registers::{Reg, STACK};
use crate::{Result, Symbol};

/// Values, each with the register that it is passed in.
type Bindings = SmallVec<[(Reg, Reg); 8]>;

impl<'a> Selector<'a> {
    pub(super) fn receive_parameters(&mut self) {
        let params = &self.graph.function.signature.params;
        for (param, place) in params.iter().zip(self.interface.params.clone()) {
            let reg = if let Place::Reg(fixed) = place {
                Some(self.receive(param.ty, fixed))
            } else {
                None
            };
            self.params.push(reg);
        }
    }

    /// Nothing is assumed of the bits above a narrow value, since C leaves them unspecified.
    fn receive(&mut self, ty: Type, fixed: Reg) -> Reg {
        let reg = self.register_for(ty);
        self.add_operand(reg, Role::WriteFixed(fixed));
        reg
    }

    pub(super) fn param(&mut self, node: NodeId, position: usize) {
        let passing = self.graph.function.signature.params[position].passing;
        let reg = match self.interface.params[position] {
            Place::Reg(_) => self.params[position].expect("it was received on entry"),
            Place::Stack(offset) if matches!(passing, Passing::ByValue { .. }) => {
                self.address_in_register(Address::new(Base::Incoming, offset.into()))
            }
            Place::Stack(offset) => self.load(
                AccessMode::Plain,
                self.graph.ty(node),
                Address::new(Base::Incoming, offset.into()),
            ),
        };
        self.define(node, reg);
    }

    /// `value`, extended to 32 bits if `param` says so or if it is a boolean.
    fn passed(&mut self, param: Param, value: NodeId) -> Reg {
        match param.passing {
            Passing::SignExtended => self.extended(value, true, Size::W),
            Passing::ZeroExtended => self.extended(value, false, Size::W),
            _ if param.ty == Type::I1 => self.zero_extended(value),
            _ => self.reg(value),
        }
    }

    fn bind(&mut self, bindings: impl IntoIterator<Item = (Reg, Reg)>) {
        bindings.into_iter().for_each(|(reg, fixed)| self.add_operand(reg, Role::ReadFixed(fixed)));
    }

    pub(super) fn return_node(&mut self, node: NodeId) {
        let graph = self.graph;
        let results = graph.function.signature.results.iter().zip(self.interface.results.clone());
        let values = results
            .zip(&graph.inputs(node)[1..])
            .filter(|&(_, &value)| graph.op(value) != Op::Undef);
        let bindings: Bindings =
            values.map(|((&result, fixed), &value)| (self.passed(result, value), fixed)).collect();
        self.bind(bindings);
        self.emit(Inst::Return);
    }

    fn signature_of(&self, call: NodeId) -> &'a Signature {
        &self.graph.call(self.graph.op(call).as_call().expect("the node is a call")).signature
    }

    fn assignment_of(&self, call: NodeId) -> Result<Assignment> {
        Assignment::of(self.signature_of(call), self.abi)
    }

    pub(super) fn call(&mut self, node: NodeId) -> Result<()> {
        let Some(length) = self.inline_comparison_length(node) else {
            return self.emit_call(node, Inst::Call);
        };
        self.compare_inline(node, length);
        Ok(())
    }

    pub(super) fn invoke(&mut self, node: NodeId, handler: Handler) -> Result<()> {
        let [normal, pad] = [0, 1].map(|arm| Block(self.graph.successors(self.block)[arm].0));
        self.emit_call(node, |call| Inst::Invoke { call, normal, pad, handler })
    }

    /// Passes the arguments, emits the instruction that `make` builds, and defines the results.
    fn emit_call(&mut self, node: NodeId, make: impl FnOnce(Call) -> Inst) -> Result<()> {
        let signature = self.signature_of(node);
        let assignment = self.assignment_of(node)?;
        self.code.data.outgoing_size = self.code.data.outgoing_size.max(assignment.stack_size);
        let callee = self.pass_arguments(node, &assignment, Base::Reg(STACK));
        for (position, (result, &fixed)) in
            (0..).zip(signature.results.iter().zip(&assignment.results))
        {
            let reg = self.receive(result.ty, fixed);
            self.define_result(node, position, reg);
        }
        self.emit(make(Call { callee, keeps_floats: self.keeps_floats }));
        self.next_epoch();
        Ok(())
    }

    /// Stores the arguments that go on the stack in `area`, and makes the others operands of what
    /// comes next.
    fn pass_arguments(&mut self, node: NodeId, assignment: &Assignment, area: Base) -> Callee {
        let (graph, signature) = (self.graph, self.signature_of(node));
        let arguments = signature.params.iter().zip(&assignment.params).zip(graph.arguments(node));
        let arguments = arguments.filter(|&(_, &value)| graph.op(value) != Op::Undef);
        for ((&param, &place), &value) in arguments.clone() {
            if let Place::Stack(offset) = place {
                let (bytes, src) =
                    (param.ty.bytes().next_power_of_two(), self.passed(param, value));
                self.store(AccessMode::Plain, bytes, src, Address::new(area, offset.into()));
            }
        }
        let mut bindings = Bindings::new();
        for ((&param, &place), &value) in arguments {
            if let Place::Reg(fixed) = place {
                bindings.push((self.passed(param, value), fixed));
            }
        }
        let target = graph.input(node, 1);
        let callee = match graph.op(target) {
            Op::Address(id) => Callee::Direct(Symbol::Symbol(id)),
            Op::Helper(helper) => Callee::Direct(Symbol::Helper(helper)),
            _ => Callee::Indirect(self.reg(target)),
        };
        self.bind(bindings);
        callee
    }

    /// Calls a helper whose arguments are integers.
    pub(super) fn call_helper(&mut self, helper: Helper, arguments: &[Reg]) {
        self.bind(arguments.iter().copied().zip((0..).map(Reg::general)));
        let callee = Callee::Direct(Symbol::Helper(helper));
        self.emit(Inst::Call(Call { callee, keeps_floats: self.keeps_floats }));
        self.next_epoch();
    }

    /// The call that ends the current block, if the function then only returns what that returns.
    pub(super) fn jumpable_call(&self) -> Option<NodeId> {
        if let Some(call) = tail_call::guaranteed(self.graph, self.schedule, self.block) {
            return Some(call);
        }
        let call = self
            .may_tail_call
            .then(|| tail_call::candidate(self.graph, self.schedule, self.block))??;
        let needs_no_stack = self.assignment_of(call).is_ok_and(|a| a.stack_size == 0);
        (needs_no_stack && self.inline_comparison_length(call).is_none()).then_some(call)
    }

    pub(super) fn jump_to_callee(&mut self, node: NodeId) -> Result<()> {
        let assignment = self.assignment_of(node)?;
        tail_call::check_room(assignment.stack_size, self.interface.stack_size)?;
        // The function's own arguments were all loaded on entry, so they may be overwritten.
        let callee = self.pass_arguments(node, &assignment, Base::Incoming);
        self.emit(Inst::TailCall(callee));
        Ok(())
    }
}
