//! Outlining: a run of instructions that a program repeats becomes a function, which each place
//! calls. It runs on all the functions of a whole program at once, when their registers are chosen.
//!
//! # Method
//!
//! It follows LLVM's machine outliner (Paquette, "Reducing Code Size Using Outlining", 2016). Each
//! function is encoded once to learn the size of its steps. The steps of all functions become one
//! [`text`], in which equal steps have equal numbers, and [`repeats`] chooses from its suffix array.
//! The new function is emitted by the target's own emitter, and so are the calls of it.
//!
//! | The run ends in | The function ends in | Each place gets |
//! |---|---|---|
//! | A call | A jump to that callee, which returns to the place | A call |
//! | A return or a tail call | The same, with the epilogue | A jump |
//! | Anything else | A return | A call |
//!
//! # Invariants
//!
//! - The same instructions run on the same registers and the same stack pointer. A call changes only
//!   the link register and what a linker's thunk may, and is put only where those are dead.
//! - No outlined function has a frame of its own or is on the stack during a call. So the unwinder
//!   meets one only in a signal or a debugger, and no stack gets deeper.
//! - Whether there is debug information changes no choice.

mod repeats;
mod text;

use std::hash::Hash;

use brine_middle::{Convention, Hardening, NodeId, OptLevel, SymbolId};

use crate::assembly::SnippetCode;
use crate::emit::{AllocatedCode, Detour, Emission, Plan};
use crate::frame::Frame;
use crate::isa::{AllocatedFunction, Isa};
use crate::machine::{Control, Instruction, Reg};
use crate::regalloc::{Loc, Move, Step};
use crate::registers::RegSet;
use crate::source_map::Mark;
use repeats::{Ending, Repeat};
use text::Text;

/// What a target adds to have its code outlined. Its calls must leave the stack pointer alone.
pub trait Outline: Isa<Inst: Hash> {
    /// Where a call puts its return address.
    const LINK: Reg;
    /// What a linker's thunk, or a far jump, may change on the way to a function.
    const LOST_ON_THE_WAY: RegSet;

    fn callee(symbol: SymbolId) -> <Self::Inst as Instruction>::Callee;

    /// The bytes of a call of a near function, of a jump to one, and of a return.
    fn transfer_sizes(code: &AllocatedCode<Self::Inst>) -> TransferSizes;

    /// How many of an instruction's bytes the linker is likely to take out.
    fn relaxed_away(_inst: &Self::Inst, _code: &AllocatedCode<Self::Inst>) -> u32 {
        0
    }

    /// The same instruction for a frame whose slots start at the stack pointer. `None` if it cannot
    /// leave its function, as when it names that function's constants or incoming arguments.
    fn detached(
        inst: Self::Inst,
        code: &AllocatedCode<Self::Inst>,
        frame: &Frame,
    ) -> Option<Self::Inst>;

    /// Whether a function without a frame could make this move, whose spill slot is at this offset
    /// from the stack pointer.
    fn reaches_spill(_offset: u32, _code: &AllocatedCode<Self::Inst>) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub struct TransferSizes {
    pub call: u32,
    pub jump: u32,
    pub ret: u32,
    /// How much longer the jump to a callee is than the call that it replaces.
    pub onward: u32,
    /// What a function's own alignment and unwind tables add to it, on average.
    pub overhead: u32,
}

/// What a first encoding of a function has shown.
pub struct Survey {
    plan: Plan,
    /// Each step that is emitted, in order, with its bytes.
    steps: Vec<(Mark, u32)>,
}

impl Survey {
    /// `None` if the function's code must stay where it is.
    pub(crate) fn new<T: Isa>(code: &AllocatedCode<T::Inst>, frame: &Frame) -> Option<Survey> {
        // Other conventions keep registers that a thunk may not, and hardened code checks its returns.
        let is_ordinary = code.convention == Convention::C
            && Hardening { no_jump_tables: false, ..code.hardening } == Hardening::default();
        if !(code.shares_code() && is_ordinary && frame.has_fixed_depth()) {
            return None;
        }
        let blank = SnippetCode { bytes: &[], align: 1, frame: &[] };
        let snippets = vec![blank; code.data.assemblies.len()];
        let (emission, buffer) = T::emit(Emission::new(code, frame, &snippets));
        let (plan, steps) = emission.into_sizes(&buffer);
        Some(Survey { plan, steps })
    }
}

/// Outlines from the functions that have been surveyed, and returns the new ones. `symbol` names
/// each by its position.
pub fn run<T: Outline>(
    functions: &mut [&mut AllocatedFunction<T>],
    symbol: &dyn Fn(usize) -> SymbolId,
) -> Vec<AllocatedFunction<T>> {
    let text = Text::new(functions);
    let mut outlined = Vec::new();
    for repeat in repeats::choose(&text) {
        let callee = T::callee(symbol(outlined.len()));
        let mut function = excerpt(&text, &repeat, functions);
        for &start in &repeat.starts {
            let (user, first) =
                (&mut functions[text.places[start].function].code, &text.places[start]);
            function.code.no_unwind_table &= user.no_unwind_table && user.source.is_none();
            let steps = first.step..first.step + repeat.length as u32;
            let call = Control::Call { callee, clobbers: RegSet::EMPTY, unwind: None };
            let (transfer, at) = match repeat.ending {
                Ending::Plain => (call, steps.start),
                // A backtrace is to show the line of the call that returns here.
                Ending::Call => (call, steps.end - 1),
                Ending::Exit => (Control::TailCall(callee), steps.start),
            };
            let transfer = T::Inst::from_control(transfer);
            user.detours.push(Detour { block: first.block, steps, transfer, at });
        }
        outlined.push(function);
    }
    for function in functions {
        function.code.detours.sort_unstable_by_key(|detour| (detour.block, detour.steps.start));
        function.survey = None;
    }
    outlined
}

/// The function that does what the first place of a repeat did.
fn excerpt<T: Outline>(
    text: &Text,
    repeat: &Repeat,
    functions: &[&mut AllocatedFunction<T>],
) -> AllocatedFunction<T> {
    let first = &text.places[repeat.starts[0]];
    let AllocatedFunction { code, frame, .. } = &*functions[first.function];
    let steps = code.steps(first.block).skip(first.step as usize).take(repeat.length);
    let mut steps: Vec<_> =
        steps.map(|step| Detached::new::<T>(step, code, frame).expect("it has a number")).collect();
    match (repeat.ending, steps.last_mut()) {
        (Ending::Exit, _) => {}
        (Ending::Call, Some(Detached::Inst(inst, _))) => {
            let Some(&Control::Call { callee, .. }) = inst.as_control() else { unreachable!() };
            *inst = T::Inst::from_control(Control::TailCall(callee));
        }
        _ => steps.push(Detached::Inst(T::Inst::from_control(Control::Return), Vec::new())),
    }
    let is_exit = repeat.ending == Ending::Exit;
    let mut code = code.with_steps(steps.iter().map(Detached::as_step).collect(), is_exit);
    code.opt_level = OptLevel::MinSize;
    let frame = match is_exit {
        true => Frame { spills_start: 0, slots_start: 0, ..frame.clone() },
        false => Frame::with_areas(&code, 1, 1),
    };
    AllocatedFunction { code, frame, survey: None }
}

/// A step whose places in the frame count from the stack pointer.
enum Detached<I> {
    Inst(I, Vec<Loc>),
    Move(Move),
}

impl<I: Instruction> Detached<I> {
    /// `None` if the step cannot leave its function.
    fn new<T: Outline<Inst = I>>(
        step: Step<I, NodeId>,
        code: &AllocatedCode<I>,
        frame: &Frame,
    ) -> Option<Self> {
        let moved = |loc: Loc| match loc {
            Loc::Reg(reg) => (Reg::from(reg) != T::LINK).then_some(loc),
            Loc::Spill(offset) => {
                let offset = offset + frame.spills_start as u32;
                T::reaches_spill(offset, code).then_some(Loc::Spill(offset))
            }
        };
        let (inst, locs) = match step {
            Step::Inst { inst, locs, .. } => (*inst, locs),
            Step::Move(copy) => {
                return Some(Self::Move(Move {
                    from: moved(copy.from)?,
                    to: moved(copy.to)?,
                    ..copy
                }));
            }
            Step::Jump(_) => return None,
        };
        let is_movable = match inst.as_control() {
            None => !inst.is_call() && !inst.clobbers().contains(T::LINK.physical()),
            // It becomes a jump, which may be a far one.
            Some(Control::Call { unwind: None, clobbers, .. }) => {
                T::LOST_ON_THE_WAY - *clobbers == RegSet::EMPTY
            }
            Some(control) => control.is_exit(),
        };
        let inst = T::detached(inst, code, frame).filter(|_| is_movable)?;
        Some(Self::Inst(inst, locs.iter().copied().map(moved).collect::<Option<_>>()?))
    }

    fn as_step(&self) -> Step<'_, I, NodeId> {
        match self {
            Self::Inst(inst, locs) => Step::Inst { inst, locs, location: &NodeId::NONE },
            Self::Move(copy) => Step::Move(*copy),
        }
    }
}
