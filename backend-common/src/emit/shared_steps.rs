//! Emits a block of which some steps are shared: with [another block](super::tails), or with
//! [other functions](crate::outline).
//!
//! Every step up to the block's join gets its mark, even one whose code lies elsewhere, so that the
//! source map still sees what it does to the registers.

use std::ops::Range;

use super::{Emit, jump, one_step, relays, transfer};
use crate::machine::{Block, Control, Instruction};
use crate::source_map::Mark;

/// A run of steps that has moved into a function of its own.
pub struct Detour<I> {
    pub block: Block,
    pub steps: Range<u32>,
    /// The call of that function, or the jump to it if it does not come back.
    pub transfer: I,
    /// The step whose place in the source the transfer takes.
    pub at: u32,
}

pub(super) fn emit<'a>(e: &mut impl Emit<'a>, block: Block) {
    let (code, join) = (e.code, e.plan.joins[block.index()]);
    let own_steps = join.map_or(u32::MAX, |join| join.own_steps);
    let mut detours = &code.detours[code.detours.partition_point(|it| it.block < block)..];
    let guests = e.plan.guests(block);
    e.preview(block);
    for (step, number) in code.steps(block).zip(0..own_steps) {
        for &(_, guest) in guests.iter().filter(|guest| guest.0 == number) {
            let label = e.plan.label_of_join(guest);
            e.assembler().bind(label);
        }
        let offset = e.assembler().position();
        e.marks.push(Mark { block, step: number, offset });
        let Some(detour) =
            detours.first().filter(|it| it.block == block && it.steps.start <= number)
        else {
            let copied = one_step(e, step);
            debug_assert!(copied.is_none(), "the frame is made on entry");
            continue;
        };
        match *detour.transfer.as_control().expect("it is a call or a jump") {
            _ if number != detour.at => {}
            Control::Call { callee, .. } => transfer(e, true, callee),
            Control::TailCall(callee) => transfer(e, false, callee),
            _ => unreachable!("it is a call or a jump"),
        }
        detours = &detours[usize::from(number + 1 == detour.steps.end)..];
    }
    match join {
        None => {}
        Some(join) if join.step == 0 && join.host != Block(0) => jump(e, join.host),
        Some(_) => relays::jump(e, None, e.plan.label_of_join(block)),
    }
}
