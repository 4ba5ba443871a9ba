//! Puts the moves of one gap, which must seem to happen at once, into a sequence.
//!
//! A move waits until nothing still reads its destination. What then remains are cycles, each
//! broken through a free register, or a spare slot if there is none. Memory reaches memory through
//! a free register, or one that is saved for the moment.

use super::allocation::{Item, Loc, Move};
use super::function::Body;
use super::spill_slots::SpillArea;
use crate::registers::{PReg, RegClass, RegSet, RegisterFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Loc(Loc),
    /// The result of running this target instruction again.
    Remat(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub from: Source,
    pub to: Loc,
    pub class: RegClass,
    pub size: u8,
}

/// What a spare slot is for.
#[derive(Clone, Copy)]
enum Spare {
    Cycle,
    BorrowedRegister,
}

struct Pending {
    transfer: Transfer,
    /// The move that overwrites this one's source.
    blocks: Option<usize>,
    /// How many unfinished moves read this one's destination.
    readers: u32,
    done: bool,
}

pub struct Sequencer<'a> {
    body: &'a Body,
    registers: &'a RegisterFile<'a>,
    spill_area: &'a mut SpillArea,
    /// The registers that the function writes, which grows by the scratch registers.
    pub written: RegSet,
    /// By class and purpose: the slot, and the size of the class's largest value.
    spares: [[Option<(Loc, u8)>; 2]; 2],
    pending: Vec<Pending>,
    /// Where the moves of the current gap start.
    start: usize,
}

impl<'a> Sequencer<'a> {
    pub fn new(
        body: &'a Body,
        registers: &'a RegisterFile,
        written: RegSet,
        spill_area: &'a mut SpillArea,
    ) -> Sequencer<'a> {
        Sequencer {
            body,
            registers,
            spill_area,
            written,
            spares: [[None; 2]; 2],
            pending: Vec::new(),
            start: 0,
        }
    }

    /// `transfers` are in order of their distinct destinations. `taken` may not serve as scratch.
    pub fn run(
        &mut self,
        transfers: impl Iterator<Item = Transfer>,
        taken: RegSet,
        out: &mut Vec<Item>,
    ) {
        self.start = out.len();
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(transfers.map(|transfer| Pending {
            transfer,
            blocks: None,
            readers: 0,
            done: false,
        }));
        for index in 0..pending.len() {
            if let Source::Loc(from) = pending[index].transfer.from
                && let Ok(writer) = pending.binary_search_by_key(&from, |p| p.transfer.to)
            {
                pending[index].blocks = Some(writer);
                pending[writer].readers += 1;
            }
        }
        for index in 0..pending.len() {
            self.emit_chain(&mut pending, index, taken, out);
        }
        for index in 0..pending.len() {
            if pending[index].done {
                continue;
            }
            let first = pending[index].transfer;
            let scratch = self.scratch(first.class, taken);
            let temporary =
                scratch.map_or_else(|| self.spare(first.class, Spare::Cycle).0, Loc::Reg);
            self.emit(Transfer { to: temporary, ..first }, taken, out);
            pending[index].transfer.from = Source::Loc(temporary);
            let writer = pending[index].blocks.take().expect("only cycles remain");
            pending[writer].readers -= 1;
            self.emit_chain(
                &mut pending,
                writer,
                scratch.map_or(taken, |reg| taken.with(reg)),
                out,
            );
        }
        pending.clear();
        self.pending = pending;
    }

    /// Emits the move at `index` if it is ready, and then each that this makes ready.
    fn emit_chain(
        &mut self,
        pending: &mut [Pending],
        mut index: usize,
        taken: RegSet,
        out: &mut Vec<Item>,
    ) {
        while !pending[index].done && pending[index].readers == 0 {
            pending[index].done = true;
            self.emit(pending[index].transfer, taken, out);
            let Some(writer) = pending[index].blocks else { break };
            pending[writer].readers -= 1;
            index = writer;
        }
    }

    fn emit(&mut self, transfer: Transfer, taken: RegSet, out: &mut Vec<Item>) {
        let Transfer { from, to, class, size } = transfer;
        let item = |from, to, size| match from {
            Source::Loc(from) => Item::Move(Move { from, to, class, size }),
            Source::Remat(target_inst) => Item::Remat { target_inst, to },
        };
        let through = |reg| [item(from, reg, size), item(Source::Loc(reg), to, size)];
        if matches!(from, Source::Loc(Loc::Reg(_))) || matches!(to, Loc::Reg(_)) {
            out.push(item(from, to, size));
        } else if let Some(scratch) = self.scratch(class, taken) {
            out.extend(through(Loc::Reg(scratch)));
        } else {
            let borrowed =
                self.scratch(class, RegSet::EMPTY).expect("each class has a usable register");
            let (borrowed, (spare, full)) =
                (Loc::Reg(borrowed), self.spare(class, Spare::BorrowedRegister));
            // The move before may have borrowed it too, and it need not be restored in between.
            let is_restoration = |last: &mut Item| matches!(*last, Item::Move(it) if (it.from, it.to) == (spare, borrowed));
            if out.len() <= self.start || out.pop_if(is_restoration).is_none() {
                out.push(item(Source::Loc(borrowed), spare, full));
            }
            out.extend(through(borrowed));
            out.push(item(Source::Loc(spare), borrowed, full));
        }
    }

    fn scratch(&mut self, class: RegClass, taken: RegSet) -> Option<PReg> {
        let usable = RegSet::class(class) - taken - (self.registers.callee_saved - self.written);
        let reg = self.registers.order.iter().copied().find(|&reg| usable.contains(reg))?;
        self.written.insert(reg);
        Some(reg)
    }

    fn spare(&mut self, class: RegClass, purpose: Spare) -> (Loc, u8) {
        *self.spares[class.index()][purpose as usize].get_or_insert_with(|| {
            let sizes =
                self.body.vregs.iter().filter(|data| data.class == class).map(|data| data.size);
            let size = sizes.max().expect("the class has a value to move");
            (Loc::Spill(self.spill_area.add(size)), size)
        })
    }
}
