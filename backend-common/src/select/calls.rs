//! Call lowering: parameters, calls, tail calls and returns, as a
//! [`CallingConvention`] places their values.
//!
//! A value in a register becomes a fixed operand of the function's entry, the call or the return, and
//! the allocator makes the moves. Stack arguments are stored first, since copying one may itself be a
//! call. They go to the bottom of the frame, which has room for those of any call.

use brine_middle::{Convention, Helper, NodeId, Op, Param, Passing, Signature, Type};
use smallvec::SmallVec;

use super::division::Arithmetic;
use super::memory::{self, Area, BlockMoves};
use super::{Select, tail_call};
use crate::backend::{Error, Result};
use crate::convention::{ArgumentLoc, CallingConvention, SignatureLayout, result_address};
use crate::machine::{Control, Instruction, Reg, Role, Unwind};
use crate::registers::RegSet;

/// An argument of more words than this is copied with `memcpy`.
const INLINE_COPY_WORDS: u32 = 16;

/// Values, each with the register that it is passed in.
pub type Bindings = SmallVec<[(Reg, Reg); 8]>;

type Callee<'a, S> = <<S as Select<'a>>::Inst as Instruction>::Callee;

/// A target's part in calls.
pub trait Calls<'a>: BlockMoves<'a> + Arithmetic {
    /// The convention of the runtime's helpers.
    const HELPERS: &'static CallingConvention;

    fn layout_of(&self, signature: &Signature) -> Result<SignatureLayout>;

    /// The registers that a call may change.
    fn call_clobbers(&self) -> RegSet;

    /// The operand for a call of `target`. That of a tail call is read after the epilogue.
    fn callee(&mut self, target: NodeId, is_tail_call: bool) -> Callee<'a, Self>;

    fn helper_callee(helper: Helper) -> Callee<'a, Self>;

    /// The `I1` `node` as 0 or 1 in the low byte.
    fn passed_boolean(&mut self, node: NodeId) -> Reg {
        self.reg(node)
    }

    /// An `I1` in the target's own form, given a register of which only the lowest bit is defined.
    fn received_boolean(&mut self, reg: Reg) -> Reg {
        reg
    }

    /// Stores an argument that is not passed in a register, and is no aggregate.
    fn store_argument(
        &mut self,
        convention: &CallingConvention,
        param: Param,
        value: NodeId,
        address: Self::Address,
    ) {
        let src = self.passed(convention, param, value);
        self.store_register(param.ty.bytes().next_power_of_two(), address, src);
    }

    /// Adds whatever else a variadic callee expects in registers.
    fn pass_variadic(&mut self, _layout: &SignatureLayout, _bindings: &mut Bindings) {}

    /// Is shown the registers of a call or a return just before that is emitted.
    fn announce(&mut self, _bindings: &Bindings) {}

    /// `value` in the form in which it is passed as `param`.
    fn passed(&mut self, convention: &CallingConvention, param: Param, value: NodeId) -> Reg {
        let is_narrow = param.ty.bits() < convention.extension_bits;
        match param.passing {
            Passing::ZeroExtended if is_narrow => self.zero_extended(value),
            Passing::SignExtended if is_narrow => self.signed(convention.extension_bits, value),
            _ if param.ty == Type::I1 => self.passed_boolean(value),
            _ if param.ty.is_vector() && convention.passed_type(param.ty).is_int() => {
                let vector = self.reg(value);
                self.move_to_general(param.ty.bytes(), vector)
            }
            _ => self.reg(value),
        }
    }

    /// Calls a helper whose arguments all fit in registers.
    fn call_helper(&mut self, helper: Helper, arguments: &[Reg]) {
        let mut free = Self::HELPERS.arguments.map(<[Reg]>::iter);
        let mut next = |reg: Reg| *free[reg.class().index()].next().expect("a register is left");
        bind(self, arguments.iter().map(|&reg| (reg, next(reg))).collect());
        emit_call(self, Self::helper_callee(helper), None);
    }
}

/// What the selection of a function keeps about its own signature.
pub struct Interface {
    layout: SignatureLayout,
    /// The register of each parameter that arrives in one.
    params: Vec<Option<Reg>>,
    /// The registers whose values are carried from the entry to each exit, each with the virtual
    /// register that carries it. The allocator then saves just those that change.
    carried: Vec<(Reg, Reg)>,
    /// The calls that may become jumps, in the order of their blocks.
    tail_calls: Vec<NodeId>,
}

impl Interface {
    pub(super) fn new(layout: SignatureLayout, tail_calls: Vec<NodeId>) -> Interface {
        Interface { layout, params: Vec::new(), carried: Vec::new(), tail_calls }
    }

    /// Has the fresh register `value` carry what `fixed` holds from the entry to each exit.
    pub fn carry(&mut self, value: Reg, fixed: Reg) {
        self.carried.push((value, fixed));
    }
}

/// Adds an operand for each value that is in a register when the function starts.
pub(super) fn receive_parameters<'a>(s: &mut impl Calls<'a>) {
    let function = &s.graph.function;
    for (position, param) in function.signature.params.iter().enumerate() {
        let layout = &s.interface.layout;
        let ty = match layout.is_by_reference(position) {
            true => function.word,
            false => layout.convention.passed_type(param.ty),
        };
        let reg = match layout.params[position] {
            ArgumentLoc::Reg(fixed) => Some(receive(s, ty, fixed)),
            ArgumentLoc::Stack(_) => None,
        };
        s.interface.params.push(reg);
    }
    for index in 0..s.interface.carried.len() {
        let (value, fixed) = s.interface.carried[index];
        s.add_operand(value, Role::WriteFixed(fixed));
    }
}

/// Nothing is assumed of the bits above a narrow value, since C leaves them unspecified.
fn receive<'a>(s: &mut impl Select<'a>, ty: Type, fixed: Reg) -> Reg {
    let reg = s.register_for(ty);
    s.add_operand(reg, Role::WriteFixed(fixed));
    reg
}

/// The value of a Param node.
pub(super) fn param<'a, S: Calls<'a>>(s: &mut S, position: usize) -> Reg {
    let function = &s.graph.function;
    let (param, layout) = (function.signature.params[position], &s.interface.layout);
    let reg = match (layout.params[position], param.passing) {
        (ArgumentLoc::Stack(offset), Passing::ByValue { .. }) => {
            s.address_in_register(S::address_in(Area::Incoming, offset))
        }
        _ if layout.is_by_reference(position) => {
            let copy = incoming(s, position, function.word);
            s.load(param.ty, S::address_in(Area::At(copy), 0))
        }
        _ => {
            let ty = layout.convention.passed_type(param.ty);
            incoming(s, position, ty)
        }
    };
    normalised(s, param, reg)
}

/// What the caller has put in the place of a parameter.
fn incoming<'a, S: Calls<'a>>(s: &mut S, position: usize, ty: Type) -> Reg {
    match s.interface.layout.params[position] {
        ArgumentLoc::Reg(_) => s.interface.params[position].expect("it was received on entry"),
        ArgumentLoc::Stack(offset) => s.load(ty, S::address_in(Area::Incoming, offset)),
    }
}

/// A received value, in the form that the function's own code expects.
fn normalised<'a>(s: &mut impl Calls<'a>, param: Param, reg: Reg) -> Reg {
    match param.ty {
        Type::I1 if param.passing != Passing::ZeroExtended => s.received_boolean(reg),
        ty if ty.is_vector() && reg.is_general() => s.move_to_vector(ty.bytes(), reg),
        _ => reg,
    }
}

/// The value of a Result node.
pub(super) fn result<'a>(s: &mut impl Calls<'a>, effect: NodeId, position: u32) -> Reg {
    let (graph, reg) = (s.graph, s.result(effect, position));
    match graph.op(effect).as_call() {
        Some(id) => normalised(s, graph.call(id).signature.results[position as usize], reg),
        None => reg,
    }
}

pub(super) fn return_node<'a>(s: &mut impl Calls<'a>, node: NodeId) {
    let (graph, convention) = (s.graph, s.interface.layout.convention);
    let signature = &graph.function.signature;
    let mut bindings = Bindings::new();
    for (position, &value) in graph.inputs(node)[1..].iter().enumerate() {
        if graph.op(value) != Op::Undef {
            let reg = s.passed(convention, signature.results[position], value);
            bindings.push((reg, s.interface.layout.results[position]));
        }
    }
    if let Some(fixed) = convention.returned_result_address
        && signature.results.is_empty()
        && let Some(position) = result_address(signature)
    {
        bindings.push((param(s, position), fixed));
    }
    bindings.extend_from_slice(&s.interface.carried);
    bind(s, bindings);
    s.emit_control(Control::Return);
}

/// Selects a Call, or with `unwind` an Invoke.
pub(super) fn call<'a>(s: &mut impl Calls<'a>, node: NodeId, unwind: Option<Unwind>) -> Result<()> {
    if let Some(length) = memory::inline_comparison_length(s, node) {
        memory::compare_inline(s, node, length);
        return Ok(());
    }
    let signature = signature_of(s, node);
    let layout = s.layout_of(signature)?;
    if signature.convention == Convention::Interrupt {
        return Err(Error::unsupported("a call of an interrupt handler"));
    }
    reserve_outgoing(s, &layout);
    let bindings = pass_arguments(s, node, &layout, Area::At(s.isa.stack_pointer));
    let callee = s.callee(s.graph.input(node, 1), false);
    bind(s, bindings);
    for (position, (result, &fixed)) in (0..).zip(signature.results.iter().zip(&layout.results)) {
        let reg = receive(s, layout.convention.passed_type(result.ty), fixed);
        s.define_result(node, position, reg);
    }
    emit_call(s, callee, unwind);
    Ok(())
}

fn emit_call<'a, S: Calls<'a>>(s: &mut S, callee: Callee<'a, S>, unwind: Option<Unwind>) {
    s.emit_control(Control::Call { callee, clobbers: s.call_clobbers(), unwind });
    s.next_epoch();
}

fn signature_of<'a>(s: &impl Select<'a>, call: NodeId) -> &'a Signature {
    &s.graph.call(s.graph.op(call).as_call().expect("the node is a call")).signature
}

fn bind<'a>(s: &mut impl Calls<'a>, bindings: Bindings) {
    s.announce(&bindings);
    bindings.iter().for_each(|&(reg, fixed)| s.add_operand(reg, Role::ReadFixed(fixed)));
}

fn reserve_outgoing<'a>(s: &mut impl Select<'a>, layout: &SignatureLayout) {
    let data = &mut s.code.data;
    data.outgoing_size = data.outgoing_size.max(layout.stack_size);
    data.outgoing_align = data.outgoing_align.max(layout.stack_align);
}

/// Stores in `area` the arguments that go on the stack, and returns the others.
fn pass_arguments<'a, S: Calls<'a>>(
    s: &mut S,
    node: NodeId,
    layout: &SignatureLayout,
    area: Area,
) -> Bindings {
    let (graph, signature) = (s.graph, signature_of(s, node));
    let arguments = || {
        let all = signature.params.iter().zip(&layout.params).zip(graph.arguments(node));
        all.enumerate().filter(|&(position, _)| !layout.is_by_reference(position))
    };
    for (_, ((&param, &loc), &value)) in arguments() {
        let ArgumentLoc::Stack(offset) = loc else { continue };
        let address = S::address_in(area, offset);
        match param.passing {
            Passing::ByValue { size, .. } if area == Area::Incoming => move_staged(s, offset, size),
            Passing::ByValue { size, .. } => copy_argument(s, address, value, size),
            _ if graph.op(value) == Op::Undef => {}
            _ => s.store_argument(layout.convention, param, value, address),
        }
    }
    let mut bindings = pass_by_reference(s, node, layout, area);
    for (_, ((&param, &loc), &value)) in arguments() {
        if let (ArgumentLoc::Reg(fixed), false) = (loc, graph.op(value) == Op::Undef) {
            bindings.push((s.passed(layout.convention, param, value), fixed));
        }
    }
    if signature.fixed_params.is_some() {
        s.pass_variadic(layout, &mut bindings);
    }
    bindings
}

/// Makes the copies, and passes their addresses. A tail call reuses the function's own copies.
fn pass_by_reference<'a, S: Calls<'a>>(
    s: &mut S,
    node: NodeId,
    layout: &SignatureLayout,
    area: Area,
) -> Bindings {
    let (graph, word) = (s.graph, layout.convention.word);
    let mut bindings = Bindings::new();
    for &(position, offset) in &layout.by_reference {
        let copy = match area {
            Area::Incoming => incoming(s, position, word),
            Area::At(_) => s.address_in_register(S::address_in(area, offset)),
        };
        let value = graph.arguments(node)[position];
        let (src, bytes) = (s.reg(value), graph.ty(value).bytes().next_power_of_two().max(4));
        s.store_register(bytes, S::address_in(Area::At(copy), 0), src);
        match layout.params[position] {
            ArgumentLoc::Reg(fixed) => bindings.push((copy, fixed)),
            ArgumentLoc::Stack(at) => s.store_register(word.bytes(), S::address_in(area, at), copy),
        }
    }
    bindings
}

/// Copies an aggregate that is passed by value.
fn copy_argument<'a, S: Calls<'a>>(s: &mut S, to: S::Address, from: NodeId, size: u32) {
    if size <= INLINE_COPY_WORDS * s.graph.function.word.bytes() {
        let from = s.block_address(from);
        return memory::copy_inline(s, to, from, size);
    }
    let arguments = [s.address_in_register(to), s.reg(from), s.constant(size.into())];
    s.call_helper(Helper::Memcpy, &arguments);
}

/// The call of the current block that is to be a jump: a guaranteed tail call, or one after which the
/// function only returns what that returns.
pub(super) fn find_tail_call<'a>(s: &impl Calls<'a>) -> Option<NodeId> {
    let graph = s.graph;
    if let Some(call) = tail_call::guaranteed(graph, s.schedule, s.block) {
        return Some(call);
    }
    let candidates = &s.interface.tail_calls;
    let call =
        candidates[candidates.binary_search_by_key(&s.block, |&call| graph.block(call)).ok()?];
    let theirs = signature_of(s, call);
    // A function that hands its result's address back needs a callee that hands back the same.
    if s.interface.layout.convention.returned_result_address.is_some()
        && let Some(ours) = result_address(&graph.function.signature)
        && graph.op(graph.arguments(call)[result_address(theirs)?]) != Op::Param(ours as u32)
    {
        return None;
    }
    let needs_no_stack = s.layout_of(theirs).is_ok_and(|layout| layout.stack_size == 0);
    (needs_no_stack && memory::inline_comparison_length(s, call).is_none()).then_some(call)
}

/// A tail call puts its stack arguments where the function's own are. Those were all loaded on entry.
pub(super) fn tail_call<'a>(s: &mut impl Calls<'a>, node: NodeId) -> Result<()> {
    let signature = signature_of(s, node);
    let (ours, theirs) = (&s.interface.layout, s.layout_of(signature)?);
    if signature.convention != s.graph.function.signature.convention
        || !ours.convention.allows_tail_calls
    {
        return Err(Error::unsupported("`become` in this calling convention"));
    }
    // LLVM gives a guaranteed tail call its caller's signature, so these hold for what rustc writes.
    if theirs.stack_size > ours.stack_size {
        return Err(Error::unsupported("a tail call that needs more stack than its caller got"));
    }
    if !theirs.by_reference.is_empty() && theirs.by_reference != ours.by_reference {
        return Err(Error::unsupported("a tail call with other parameters than its caller's"));
    }
    if theirs.stack_size > 0 {
        stage_aggregates(s, node, &theirs);
        // No load from the function's own arguments may be repeated once they are overwritten.
        s.next_epoch();
    }
    let mut bindings = pass_arguments(s, node, &theirs, Area::Incoming);
    bindings.extend_from_slice(&s.interface.carried);
    let callee = s.callee(s.graph.input(node, 1), true);
    bind(s, bindings);
    s.emit_control(Control::TailCall(callee));
    Ok(())
}

/// The aggregates that a tail call passes by value may come from the very places that it overwrites,
/// so they all go to the outgoing area first.
fn stage_aggregates<'a, S: Calls<'a>>(s: &mut S, node: NodeId, layout: &SignatureLayout) {
    let params = signature_of(s, node).params.iter().zip(&layout.params);
    for ((param, &loc), &value) in params.zip(s.graph.arguments(node)) {
        if let (Passing::ByValue { size, .. }, ArgumentLoc::Stack(offset)) = (param.passing, loc) {
            reserve_outgoing(s, layout);
            copy_argument(s, S::address_in(Area::At(s.isa.stack_pointer), offset), value, size);
        }
    }
}

/// Moves a staged aggregate to its place. Both places have room for whole words.
fn move_staged<'a, S: Calls<'a>>(s: &mut S, offset: i32, size: u32) {
    let word = s.graph.function.word;
    let [to, from] =
        [Area::Incoming, Area::At(s.isa.stack_pointer)].map(|area| S::address_in(area, offset));
    if size > INLINE_COPY_WORDS * word.bytes() {
        let arguments =
            [s.address_in_register(to), s.address_in_register(from), s.constant(size.into())];
        return s.call_helper(Helper::Memcpy, &arguments);
    }
    for at in (0..size as i32).step_by(word.bytes() as usize) {
        let value = s.load(word, S::displaced(from, at));
        s.store_register(word.bytes(), S::displaced(to, at), value);
    }
}
