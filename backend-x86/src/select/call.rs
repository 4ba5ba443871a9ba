//! Parameters, calls and returns.

use brine_backend_common::machine::Block;
use brine_backend_common::select::tail_call;
use brine_middle::{Convention, Handler, Helper, NodeId, Op, Param, Passing, Signature, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::convention::{
    Assignment, Place, WINDOWS_ARGUMENTS, passed_type, preserved_vectors, register_bytes,
    result_address,
};
use crate::inst::{Address, Base, Callee, Inst, Role, Size};
use crate::registers::{Reg, X86Reg};
use crate::{Error, Result, Symbol};

/// Values, each with the register that it is passed in.
type Bindings = SmallVec<[(Reg, Reg); 8]>;

/// A tail call moves an argument of more bytes than this with `memcpy`.
const INLINE_MOVE_LIMIT: u32 = 128;

/// Where a call's arguments go if they are in no register.
#[derive(Clone, Copy, PartialEq)]
enum Area {
    /// At the bottom of the frame.
    Outgoing,
    /// In the place of the function's own, for a tail call.
    Incoming,
}

impl<'a> Selector<'a> {
    /// Receives the parameters that arrive in registers.
    pub(super) fn receive_parameters(&mut self) {
        let params = &self.graph.function.signature.params;
        for (position, param) in params.iter().enumerate() {
            let reg = match self.interface.params[position] {
                Place::Reg(fixed) if self.interface.copy_of(position).is_some() => {
                    Some(self.receive(Type::I64, fixed))
                }
                Place::Reg(fixed) => Some(self.receive(param.ty, fixed)),
                Place::Stack(_) => None,
            };
            self.params.push(reg);
        }
        match preserved_vectors(&self.graph.function) {
            Ok((registers, bytes)) => registers.for_each(|fixed| {
                let reg = self.vector(bytes);
                self.add_operand(reg, Role::WriteFixed(fixed));
                self.preserved_vectors.push((reg, fixed));
            }),
            Err(error) => self.failure = Some(error),
        }
    }

    fn receive(&mut self, ty: Type, fixed: Reg) -> Reg {
        let reg = self.register_for(passed_type(ty));
        self.add_operand(reg, Role::WriteFixed(fixed));
        reg
    }

    pub(super) fn param(&mut self, node: NodeId, position: usize) {
        let reg = self.param_value(position);
        self.define(node, reg);
    }

    fn param_value(&mut self, position: usize) -> Reg {
        let param = self.graph.function.signature.params[position];
        let reg = match (self.interface.params[position], param.passing) {
            (Place::Stack(offset), Passing::ByValue { .. }) => {
                self.lea(Size::B64, incoming(offset))
            }
            _ if self.interface.copy_of(position).is_some() => {
                let address = self.received(position, Type::I64);
                self.load(param.ty, Address::at(address, 0))
            }
            _ => self.received(position, param.ty),
        };
        self.normalised(param, reg)
    }

    /// What is in the place of a parameter.
    fn received(&mut self, position: usize, ty: Type) -> Reg {
        match self.interface.params[position] {
            Place::Reg(_) => self.params[position].expect("it was received on entry"),
            Place::Stack(offset) => self.load(passed_type(ty), incoming(offset)),
        }
    }

    /// A received value, in the form that the function's own code expects.
    fn normalised(&mut self, param: Param, reg: Reg) -> Reg {
        if param.ty.is_vector() && reg.is_general() {
            return self.move_to_vector(param.ty, reg);
        }
        // Of a boolean that was not extended with zeros, only the lowest bit is defined.
        let is_loose = param.ty == Type::I1 && param.passing != Passing::ZeroExtended;
        if is_loose { self.lowest_bit(reg) } else { reg }
    }

    /// `value`, extended to 32 bits if `param` says so.
    fn passed(&mut self, param: Param, value: NodeId) -> Reg {
        match param.passing {
            Passing::ZeroExtended if param.ty.bits() < 32 => self.zero_extended(value),
            Passing::SignExtended if param.ty.bits() < 32 => self.sign_extended(value, Size::B32),
            _ if param.ty.is_vector() && passed_type(param.ty).is_int() => {
                let vector = self.reg(value);
                self.move_to_general(param.ty.lane(), vector)
            }
            _ => self.reg(value),
        }
    }

    fn bind(&mut self, bindings: Bindings) {
        if bindings.iter().any(|(reg, _)| reg.bytes() > 16) {
            self.emit(Inst::PassesWideVector);
        }
        for (reg, fixed) in bindings {
            self.add_operand(reg, Role::ReadFixed(fixed));
        }
    }

    pub(super) fn return_node(&mut self, node: NodeId) {
        let graph = self.graph;
        let signature = &graph.function.signature;
        let mut bindings = Bindings::new();
        for (position, &value) in graph.inputs(node)[1..].iter().enumerate() {
            let reg = self.passed(signature.results[position], value);
            bindings.push((reg, self.interface.results[position]));
        }
        if let Some(position) = result_address(signature).filter(|_| bindings.is_empty()) {
            bindings.push((self.param_value(position), Reg::RAX));
        }
        bindings.extend_from_slice(&self.preserved_vectors);
        self.bind(bindings);
        self.emit(Inst::Return);
    }

    fn signature_of(&self, call: NodeId) -> &'a Signature {
        let id = self.graph.op(call).as_call().expect("the node is a call");
        &self.graph.call(id).signature
    }

    pub(super) fn call(&mut self, node: NodeId) -> Result<()> {
        match self.inline_comparison_length(node) {
            Some(length) => self.compare_inline(node, length),
            None => {
                let results = self.emit_call(node, Inst::Call)?;
                self.define_call_results(node, &results);
            }
        }
        Ok(())
    }

    pub(super) fn invoke(&mut self, node: NodeId, handler: Handler) -> Result<()> {
        let successors = self.graph.successors(self.block);
        let (normal, pad) = (Block(successors[0].0), Block(successors[1].0));
        let results =
            self.emit_call(node, |callee| Inst::Invoke { callee, normal, pad, handler })?;
        self.define_call_results(node, &results);
        Ok(())
    }

    fn define_call_results(&mut self, call: NodeId, results: &[Reg]) {
        for (position, &reg) in results.iter().enumerate() {
            self.define_result(call, position as u32, reg);
        }
    }

    /// The value of a Result node.
    pub(super) fn result(&mut self, effect: NodeId, position: u32) -> Reg {
        let reg = self.selection.result(effect, position);
        match self.graph.op(effect).as_call() {
            Some(_) => self.normalised(self.signature_of(effect).results[position as usize], reg),
            None => reg,
        }
    }

    /// Passes the arguments, emits the instruction that `make` builds, and returns the results.
    fn emit_call(
        &mut self,
        node: NodeId,
        make: impl FnOnce(Callee) -> Inst,
    ) -> Result<SmallVec<[Reg; 4]>> {
        let signature = self.signature_of(node);
        if signature.convention == Convention::Interrupt {
            return Err(Error::unsupported("a call of an interrupt handler"));
        }
        let assignment = Assignment::of(signature)?;
        let target = self.graph.input(node, 1);
        let bindings = self.pass_arguments(node, &assignment, Area::Outgoing);
        let callee =
            self.named_callee(target).unwrap_or_else(|| Callee::Indirect(self.reg_mem(target)));
        self.bind(bindings);
        let results = signature.results.iter().zip(&assignment.results);
        let results = results.map(|(result, &fixed)| self.receive(result.ty, fixed)).collect();
        self.emit(make(callee));
        self.next_epoch();
        Ok(results)
    }

    /// Stores the arguments that go on the stack, and returns the others.
    fn pass_arguments(&mut self, node: NodeId, assignment: &Assignment, area: Area) -> Bindings {
        let (graph, signature) = (self.graph, self.signature_of(node));
        if area == Area::Outgoing {
            self.reserve_outgoing(assignment);
        }
        let arguments = || {
            let all = signature.params.iter().zip(&assignment.params).zip(graph.arguments(node));
            all.enumerate().filter(|&(position, _)| assignment.copy_of(position).is_none())
        };
        for (_, ((&param, &place), &value)) in arguments() {
            match (place, param.passing, area) {
                (Place::Reg(_), ..) => {}
                (Place::Stack(offset), Passing::ByValue { size, .. }, Area::Incoming) => {
                    self.move_to_incoming(offset, size);
                }
                (Place::Stack(offset), ..) => self.pass_on_stack(param, value, area.at(offset)),
            }
        }
        let mut bindings = self.pass_by_reference(node, assignment, area);
        for (_, ((&param, &place), &value)) in arguments() {
            if let (Place::Reg(fixed), false) = (place, graph.op(value) == Op::Undef) {
                bindings.push((self.passed(param, value), fixed));
            }
        }
        match (signature.fixed_params, signature.convention) {
            (None, _) => {}
            // The callee does not know the types, so floats go in both kinds of register.
            (Some(_), Convention::Win64) => {
                for (reg, fixed) in
                    bindings.clone().into_iter().filter(|(reg, _)| !reg.is_general())
                {
                    let twin = WINDOWS_ARGUMENTS[usize::from(fixed.number())];
                    bindings.push((self.move_to_general(Type::I64, reg), twin));
                }
            }
            (Some(_), _) => {
                bindings.push((self.constant(assignment.vector_count.into()), Reg::RAX))
            }
        }
        bindings
    }

    fn reserve_outgoing(&mut self, assignment: &Assignment) {
        let data = &mut self.code.data;
        data.outgoing_size = data.outgoing_size.max(assignment.stack_size);
        data.outgoing_align = data.outgoing_align.max(assignment.stack_align);
    }

    /// Makes the copies, and passes their addresses. A tail call reuses the function's own copies.
    fn pass_by_reference(&mut self, node: NodeId, assignment: &Assignment, area: Area) -> Bindings {
        let mut bindings = Bindings::new();
        for &(position, offset) in &assignment.by_reference {
            let copy = match area {
                Area::Outgoing => self.lea(Size::B64, area.at(offset)),
                Area::Incoming => self.received(position, Type::I64),
            };
            let value = self.graph.arguments(node)[position];
            let src = self.reg(value);
            self.store_register(register_bytes(self.graph.ty(value)), Address::at(copy, 0), src);
            match assignment.params[position] {
                Place::Reg(fixed) => bindings.push((copy, fixed)),
                Place::Stack(offset) => self.store_register(8, area.at(offset), copy),
            }
        }
        bindings
    }

    fn pass_on_stack(&mut self, param: Param, value: NodeId, address: Address) {
        match param.passing {
            Passing::ByValue { size, .. } => self.copy_argument(address, value, size.into()),
            Passing::ZeroExtended | Passing::SignExtended => {
                let src = self.passed(param, value);
                self.store_register(param.ty.bytes().max(4), address, src);
            }
            _ if param.ty.is_vector() => {
                let src = self.reg(value);
                self.store_register(register_bytes(param.ty), address, src);
            }
            _ => self.store(address, value),
        }
    }

    /// A function of another image is called through the global offset table, which saves the
    /// jump in a stub.
    fn named_callee(&self, target: NodeId) -> Option<Callee> {
        Some(match self.graph.op(target) {
            Op::Address(id) if self.symbols.is_near(id) => Callee::Direct(Symbol::Symbol(id)),
            Op::Address(id) => through_table(Symbol::Symbol(id)),
            Op::Helper(helper) => helper_callee(helper),
            _ => return None,
        })
    }

    /// Calls a helper whose arguments are all integers or all floats.
    pub(super) fn call_helper(&mut self, helper: Helper, arguments: &[Reg], result: Option<Reg>) {
        let place = |position: usize, reg: Reg| match reg.is_general() {
            true => [Reg::RDI, Reg::RSI, Reg::RDX][position],
            false => Reg::vector(position as u8),
        };
        self.bind(arguments.iter().enumerate().map(|(i, &reg)| (reg, place(i, reg))).collect());
        if let Some(result) = result {
            let fixed = if result.is_general() { Reg::RAX } else { Reg::vector(0) };
            self.add_operand(result, Role::WriteFixed(fixed));
        }
        self.emit(Inst::Call(helper_callee(helper)));
        self.next_epoch();
    }

    /// The call that ends the current block, if the function then only returns what that returns.
    pub(super) fn jumpable_call(&self) -> Option<NodeId> {
        let graph = self.graph;
        if let Some(call) = tail_call::guaranteed(graph, self.schedule, self.block) {
            return Some(call);
        }
        if !self.may_tail_call {
            return None;
        }
        let call = tail_call::candidate(graph, self.schedule, self.block)?;
        let (ours, theirs) = (&graph.function.signature, self.signature_of(call));
        let returns_result_address = result_address(ours).is_none_or(|position| {
            let passed = result_address(theirs).map(|theirs| graph.arguments(call)[theirs]);
            passed.is_some_and(|passed| graph.op(passed) == Op::Param(position as u32))
        });
        let has_no_stack_arguments = Assignment::of(theirs).is_ok_and(|a| a.stack_size == 0);
        let is_inline = self.inline_comparison_length(call).is_some();
        (returns_result_address && has_no_stack_arguments && !is_inline).then_some(call)
    }

    pub(super) fn jump_to_callee(&mut self, node: NodeId) -> Result<()> {
        let (ours, theirs) = (&self.graph.function.signature, self.signature_of(node));
        // The epilogue of `extern "rust-cold"` would restore the registers that hold the arguments.
        if ours.convention != theirs.convention
            || !matches!(ours.convention, Convention::C | Convention::Win64)
        {
            return Err(Error::unsupported("`become` in this calling convention"));
        }
        let assignment = Assignment::of(theirs)?;
        tail_call::check_room(assignment.stack_size, self.interface.stack_size)?;
        if !assignment.by_reference.is_empty()
            && assignment.by_reference != self.interface.by_reference
        {
            return Err(Error::unsupported("a tail call with other parameters than its caller's"));
        }
        if assignment.stack_size > 0 {
            self.stage_copied_arguments(node, &assignment);
            // No load from the function's own arguments may be repeated once they are overwritten.
            self.next_epoch();
        }
        let mut bindings = self.pass_arguments(node, &assignment, Area::Incoming);
        bindings.extend_from_slice(&self.preserved_vectors);
        let target = self.graph.input(node, 1);
        let callee =
            self.named_callee(target).unwrap_or_else(|| Callee::Indirect(self.reg(target).into()));
        self.bind(bindings);
        self.emit(Inst::TailCall(callee));
        Ok(())
    }

    /// A tail call's `byval` arguments may come from the very places that it overwrites, so they
    /// all go to the outgoing area first.
    fn stage_copied_arguments(&mut self, node: NodeId, assignment: &Assignment) {
        let params = self.signature_of(node).params.iter().zip(&assignment.params);
        for ((param, &place), &value) in params.zip(self.graph.arguments(node)) {
            if let (Passing::ByValue { size, .. }, Place::Stack(offset)) = (param.passing, place) {
                self.reserve_outgoing(assignment);
                self.copy_argument(Area::Outgoing.at(offset), value, size.into());
            }
        }
    }

    /// Moves a staged argument to its place. Both places have room for whole words.
    fn move_to_incoming(&mut self, offset: i32, size: u32) {
        let (to, from) = (incoming(offset), Area::Outgoing.at(offset));
        if size > INLINE_MOVE_LIMIT {
            let arguments =
                [self.lea(Size::B64, to), self.lea(Size::B64, from), self.constant(size.into())];
            return self.call_helper(Helper::Memcpy, &arguments, None);
        }
        for at in (0..size as i32).step_by(8) {
            let word = self.load(Type::I64, from.plus(at));
            self.store_register(8, to.plus(at), word);
        }
    }
}

impl Area {
    fn at(self, offset: i32) -> Address {
        match self {
            Area::Outgoing => Address::at(Reg::RSP, offset),
            Area::Incoming => incoming(offset),
        }
    }
}

fn incoming(offset: i32) -> Address {
    Address::new(Base::Incoming).plus(offset)
}

fn through_table(symbol: Symbol) -> Callee {
    Callee::Indirect(Address::new(Base::Got(symbol)).into())
}

fn helper_callee(helper: Helper) -> Callee {
    use Helper::{Bcmp, Memcmp, Memcpy, Memmove, Memset};
    match helper {
        Memcpy | Memmove | Memset | Memcmp | Bcmp => through_table(Symbol::Helper(helper)),
        _ => Callee::Direct(Symbol::Helper(helper)),
    }
}
