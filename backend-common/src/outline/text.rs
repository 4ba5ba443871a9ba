//! The steps of all functions as one string of numbers, in which equal steps have equal numbers.

use brine_middle::{Features, OptLevel};
use rustc_hash::FxHashMap;

use super::repeats::Ending;
use super::{Detached, Outline, Survey, TransferSizes};
use crate::emit::{AllocatedCode, WrittenOut, flags_live_before};
use crate::isa::AllocatedFunction;
use crate::machine::{Block, Instruction, Reg};
use crate::registers::RegSet;

/// The number of a step that stays where it is. It equals no other, not even itself.
pub const FIXED: u32 = u32::MAX;
/// At level `s`, a block that weighs more than this is in a loop, and keeps its code.
const MAX_FREQUENCY: f32 = 1.0;
/// The bytes of a small function's entry in a table that is loaded with the program.
const UNWIND_ENTRY: u32 = 20;

#[derive(Default)]
pub struct Text {
    pub numbers: Vec<u32>,
    /// For each of `numbers`.
    pub places: Vec<Place>,
    /// For each function. Those that take no part have none.
    pub transfer_sizes: Vec<Option<TransferSizes>>,
}

/// One step of one function.
#[derive(Clone, Copy)]
pub struct Place {
    pub function: usize,
    pub block: Block,
    pub step: u32,
    pub bytes: u32,
    /// What a run that ends with it ends in. `None` if the flags are live after it.
    pub ending: Option<Ending>,
    /// Whether a run that starts here can be replaced by a jump, and whether by a call.
    pub may_jump: bool,
    pub may_call: bool,
}

/// All that decides what code a step becomes.
#[derive(PartialEq, Hash)]
struct Key<I> {
    step: WrittenOut<I>,
    features: Features,
    flags_are_live_after: bool,
    /// For an exit, the frame that it takes apart.
    frame: Option<FrameShape>,
}

/// The saved registers, the size, and the depth of the frame pointer.
type FrameShape = (Vec<(Reg, i32)>, u64, Option<u32>);

/// No instruction holds a float.
impl<I: PartialEq> Eq for Key<I> {}

impl Text {
    pub fn new<T: Outline>(functions: &[&mut AllocatedFunction<T>]) -> Text {
        let (mut text, mut numbers) = (Text::default(), FxHashMap::default());
        for (index, function) in functions.iter().enumerate() {
            let sizes = T::transfer_sizes(&function.code);
            let table = if function.code.no_unwind_table { 0 } else { UNWIND_ENTRY };
            let sizes = TransferSizes { overhead: sizes.overhead + table, ..sizes };
            text.transfer_sizes.push(function.survey.as_ref().map(|_| sizes));
            if let Some(survey) = &function.survey {
                text.add_function(index, function, survey, &mut numbers);
            }
        }
        // Padding and literal pools count as part of the step before them, which is their least.
        let mut least = vec![u32::MAX; numbers.len()];
        for (&number, place) in text.numbers.iter().zip(&text.places).filter(|it| it.1.bytes > 0) {
            least.get_mut(number as usize).into_iter().for_each(|it| *it = place.bytes.min(*it));
        }
        for (&number, place) in text.numbers.iter().zip(&mut text.places) {
            place.bytes = least.get(number as usize).map_or(0, |&least| place.bytes.min(least));
        }
        text
    }

    fn add_function<T: Outline>(
        &mut self,
        index: usize,
        AllocatedFunction { code, frame, .. }: &AllocatedFunction<T>,
        survey: &Survey,
        numbers: &mut FxHashMap<Key<T::Inst>, u32>,
    ) {
        let live_out = live_out(code);
        for emitted in survey.steps.chunk_by(|a, b| a.0.block == b.0.block) {
            let block = emitted[0].0.block;
            if code.opt_level == OptLevel::Size && code.function.frequency(block) > MAX_FREQUENCY {
                continue;
            }
            let all: Vec<_> = code.steps(block).map(|it| WrittenOut::new(it, |to| to)).collect();
            let flags_are_live = flags_live_before(&all);
            let live = live_before(code, block, live_out[block.index()]);
            let guests = survey.plan.guests(block);
            for ((step, &(mark, bytes)), at) in code.steps(block).zip(emitted).zip(0..) {
                let may_jump =
                    !flags_are_live[at] && live[at] & T::LOST_ON_THE_WAY == RegSet::EMPTY;
                let may_call =
                    may_jump && frame.saves(T::LINK) && !live[at].contains(T::LINK.physical());
                let ending = match all[at].as_control() {
                    Some(control) if control.is_exit() => Ending::Exit,
                    Some(_) => Ending::Call,
                    None => Ending::Plain,
                };
                // The padding and the literals that may follow a call would stay behind.
                let bytes = bytes
                    .saturating_sub(all[at].as_inst().map_or(0, |it| T::relaxed_away(it, code)));
                let bytes = if ending == Ending::Call {
                    bytes.min(T::transfer_sizes(code).call)
                } else {
                    bytes
                };
                let place = Place {
                    function: index,
                    block,
                    step: mark.step,
                    bytes,
                    ending: (!flags_are_live[at + 1]).then_some(ending),
                    may_jump,
                    may_call,
                };
                if guests.iter().any(|guest| guest.0 == mark.step) {
                    self.push(FIXED, place);
                }
                let number = Detached::new::<T>(step, code, frame).map_or(FIXED, |detached| {
                    let key = Key {
                        step: WrittenOut::new(detached.as_step(), |to| to),
                        features: code.features,
                        flags_are_live_after: flags_are_live[at + 1],
                        frame: (ending == Ending::Exit)
                            .then(|| (frame.saved.clone(), frame.size, frame.pointer_depth)),
                    };
                    let next = numbers.len() as u32;
                    *numbers.entry(key).or_insert(next)
                });
                self.push(number, place);
                if ending != Ending::Plain || at + 1 == emitted.len() {
                    self.push(FIXED, place);
                }
            }
        }
    }

    fn push(&mut self, number: u32, place: Place) {
        self.numbers.push(number);
        self.places.push(place);
    }
}

/// For each block, the registers that are live at its end.
fn live_out<I: Instruction>(code: &AllocatedCode<I>) -> Vec<RegSet> {
    let blocks = code.function.blocks().len();
    let (mut live_in, mut live_out) = (vec![RegSet::EMPTY; blocks], vec![RegSet::EMPTY; blocks]);
    let mut is_quiet = false;
    while !std::mem::replace(&mut is_quiet, true) {
        for block in code.function.blocks().rev() {
            let onward = code.function.successors(block).iter().map(|to| live_in[to.index()]);
            live_out[block.index()] = onward.fold(RegSet::EMPTY, RegSet::union);
            let at_start = live_before(code, block, live_out[block.index()])[0];
            is_quiet &= std::mem::replace(&mut live_in[block.index()], at_start) == at_start;
        }
    }
    live_out
}

/// The registers that are live before each step of a block, and lastly `at_end`.
fn live_before<I>(code: &AllocatedCode<I>, block: Block, at_end: RegSet) -> Vec<RegSet> {
    let items = code.allocation.items(block);
    let mut live = vec![at_end; items.len() + 1];
    for (at, &item) in items.iter().enumerate().rev() {
        live[at] = code.allocation.live_before(&code.function, item, live[at + 1]);
    }
    live
}
