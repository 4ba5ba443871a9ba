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
use crate::convention::{
    ArgumentLoc, CallingConvention, Referenced, SignatureLayout, result_address,
};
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

    /// Whether code relies on the extension that a parameter or a result asks for. An undefined value
    /// must then be extended like any other.
    const TRUSTS_EXTENSIONS: bool = false;

    /// Is shown the register in which a parameter or a result has arrived, if extensions are trusted.
    fn note_extension(&mut self, _param: Param, _reg: Reg) {}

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

    /// Is shown the registers of a call or a return just before that is emitted, and may regroup them.
    fn announce(&mut self, _bindings: &mut Bindings) {}

    /// Adds the operand for a parameter or a result that arrives in `fixed`, and returns its register.
    /// Nothing is assumed of the bits above a narrow value, since C leaves them unspecified.
    fn receive(&mut self, ty: Type, fixed: Reg) -> Reg {
        let reg = if fixed.is_general() { self.general() } else { self.register_for(ty) };
        self.add_operand(reg, Role::WriteFixed(fixed));
        reg
    }

    /// The value of a float or a vector, given the vector register that it was received or loaded in.
    fn received_float(&mut self, reg: Reg) -> Reg {
        reg
    }

    /// Whether a call that could be a jump should be one.
    fn makes_tail_calls(&self) -> bool {
        true
    }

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
    /// The address of the caller's room for a result that is returned in memory.
    result_room: Option<Reg>,
    /// The registers whose values are carried from the entry to each exit, each with the virtual
    /// register that carries it. The allocator then saves just those that change.
    carried: Vec<(Reg, Reg)>,
    /// The calls that may become jumps, in the order of their blocks.
    tail_calls: Vec<NodeId>,
}

impl Interface {
    pub(super) fn new(layout: SignatureLayout, tail_calls: Vec<NodeId>) -> Interface {
        Interface { layout, params: Vec::new(), result_room: None, carried: Vec::new(), tail_calls }
    }

    /// Has the fresh register `value` carry what `fixed` holds from the entry to each exit.
    pub fn carry(&mut self, value: Reg, fixed: Reg) {
        self.carried.push((value, fixed));
    }
}

/// Adds an operand for each value that is in a register when the function starts.
pub(super) fn receive_parameters<'a>(s: &mut impl Calls<'a>) {
    let function = &s.graph.function;
    if s.interface.layout.result_room.is_some() {
        let fixed = s.interface.layout.convention.arguments[0][0];
        s.interface.result_room = Some(s.receive(function.word, fixed));
    }
    for (position, param) in function.signature.params.iter().enumerate() {
        let layout = &s.interface.layout;
        let first = layout.first_in_copy(position);
        let ty = first.map_or(layout.convention.passed_type(param.ty), |_| function.word);
        let reg = match layout.params[position] {
            _ if first.is_some_and(|first| first < position) => None,
            ArgumentLoc::Reg(fixed) => Some(receive_as(s, *param, ty, fixed)),
            ArgumentLoc::Stack(_) => None,
        };
        s.interface.params.push(reg);
    }
    for index in 0..s.interface.carried.len() {
        let (value, fixed) = s.interface.carried[index];
        s.add_operand(value, Role::WriteFixed(fixed));
    }
}

fn receive_as<'a, S: Calls<'a>>(s: &mut S, param: Param, ty: Type, fixed: Reg) -> Reg {
    let reg = s.receive(ty, fixed);
    if S::TRUSTS_EXTENSIONS {
        s.note_extension(param, reg);
    }
    reg
}

/// Whether anything may be passed in place of `value`.
fn is_needless<'a, S: Calls<'a>>(s: &S, param: Param, value: NodeId) -> bool {
    let is_extended = matches!(param.passing, Passing::ZeroExtended | Passing::SignExtended);
    s.graph.op(value) == Op::Undef && !(S::TRUSTS_EXTENSIONS && is_extended)
}

/// `value` as it is passed in the register `fixed`, which for a float may be a general one.
fn binding<'a>(
    s: &mut impl Calls<'a>,
    convention: &CallingConvention,
    (param, value): (Param, NodeId),
    fixed: Reg,
) -> (Reg, Reg) {
    let reg = s.passed(convention, param, value);
    (s.in_class(fixed.is_general(), param.ty.bytes(), reg), fixed)
}

/// The value of a Param node.
pub(super) fn param<'a, S: Calls<'a>>(s: &mut S, position: usize) -> Reg {
    let function = &s.graph.function;
    let (param, layout) = (function.signature.params[position], &s.interface.layout);
    let reg = match (layout.params[position], param.passing) {
        (ArgumentLoc::Stack(offset), Passing::ByValue { .. }) => {
            s.address_in_register(S::address_in(Area::Incoming, offset))
        }
        _ => match (layout.first_in_copy(position), layout.convention.passed_type(param.ty)) {
            (Some(first), _) => {
                let copy = incoming(s, first, function.word);
                s.load(param.ty, word_in::<S>(s, copy, position - first))
            }
            (None, ty) => incoming(s, position, ty),
        },
    };
    normalised(s, param, reg)
}

/// The address of the word with this number, counted from `base`.
fn word_in<'a, S: Calls<'a>>(s: &S, base: Reg, number: usize) -> S::Address {
    S::address_in(Area::At(base), number as i32 * s.graph.function.word.bytes() as i32)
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
        ty if !ty.is_int() && reg.is_general() => s.move_to_vector(ty.bytes(), reg),
        ty if !ty.is_int() => s.received_float(reg),
        _ => reg,
    }
}

/// The value of a Result node.
pub(super) fn result<'a, S: Calls<'a>>(s: &mut S, effect: NodeId, position: u32) -> Reg {
    let Some(id) = s.graph.op(effect).as_call() else { return s.result(effect, position) };
    let signature = &s.graph.call(id).signature;
    let result = signature.results[position as usize];
    // Results follow their call, so no other call has used the argument area yet.
    if matches!(signature.results[0].passing, Passing::WideStart(_))
        && let Some(room) = s.layout_of(signature).ok().and_then(|layout| layout.result_room)
    {
        let address = word_in(s, s.isa.stack_pointer, position as usize);
        return s.load(result.ty, S::displaced(address, room));
    }
    let reg = s.result(effect, position);
    normalised(s, result, reg)
}

pub(super) fn return_node<'a>(s: &mut impl Calls<'a>, node: NodeId) {
    let (graph, convention) = (s.graph, s.interface.layout.convention);
    let signature = &graph.function.signature;
    let mut bindings = Bindings::new();
    for (position, &value) in graph.inputs(node)[1..].iter().enumerate() {
        let (result, fixed) = (signature.results[position], s.interface.layout.results[position]);
        match s.interface.result_room {
            _ if is_needless(s, result, value) => {}
            Some(room) => {
                let (address, src) = (word_in(s, room, position), s.reg(value));
                s.store_register(result.ty.bytes(), address, src);
            }
            None => bindings.push(binding(s, convention, (result, value), fixed)),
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
        let reg = receive_as(s, *result, layout.convention.passed_type(result.ty), fixed);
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

fn bind<'a>(s: &mut impl Calls<'a>, mut bindings: Bindings) {
    s.announce(&mut bindings);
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
        all.enumerate().filter(|&(position, _)| layout.first_in_copy(position).is_none())
    };
    for (_, ((&param, &loc), &value)) in arguments() {
        let ArgumentLoc::Stack(offset) = loc else { continue };
        let address = S::address_in(area, offset);
        match param.passing {
            Passing::ByValue { size, .. } if area == Area::Incoming => move_staged(s, offset, size),
            Passing::ByValue { size, .. } => copy_argument(s, address, value, size),
            _ if is_needless(s, param, value) => {}
            _ => s.store_argument(layout.convention, param, value, address),
        }
    }
    let mut bindings = pass_by_reference(s, node, layout, area);
    for (_, ((&param, &loc), &value)) in arguments() {
        if let (ArgumentLoc::Reg(fixed), false) = (loc, is_needless(s, param, value)) {
            bindings.push(binding(s, layout.convention, (param, value), fixed));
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
    if let Some(offset) = layout.result_room {
        let room = match area {
            Area::Incoming => s.interface.result_room.expect("the function has the same results"),
            Area::At(_) => s.address_in_register(S::address_in(area, offset)),
        };
        bindings.push((room, layout.convention.arguments[0][0]));
    }
    for &Referenced { first, count, offset } in &layout.by_reference {
        let copy = match area {
            Area::Incoming => incoming(s, first, word),
            Area::At(_) => s.address_in_register(S::address_in(area, offset)),
        };
        for (number, &value) in graph.arguments(node)[first..][..count].iter().enumerate() {
            let (src, bytes) = (s.reg(value), graph.ty(value).bytes().next_power_of_two().max(4));
            s.store_register(bytes, word_in(s, copy, number), src);
        }
        match layout.params[first] {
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
    let is_inline = memory::inline_comparison_length(s, call).is_some();
    (needs_no_stack && !is_inline && s.makes_tail_calls()).then_some(call)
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
    if !theirs.by_reference.is_empty() && theirs.by_reference != ours.by_reference
        || theirs.result_room.is_some() != ours.result_room.is_some()
    {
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
