//! Makes one instruction of two, within a run of lines that nothing jumps into or out of. It works on
//! physical registers, so it sees spills too, and never costs a copy.
//!
//! ```text
//! ldr r0, [r2, #8]; ldr r1, [r2, #12]      ldrd r0, r1, [r2, #8]
//! ldrb r0, [r2]; adds r2, #1               ldrb r0, [r2], #1
//! cmp r0, #2; beq .L1; cmp r0, #2          cmp r0, #2; beq .L1
//! beq .L1; movs r0, #1; b .L2;             ite ne; movne r0, #1; moveq r0, #2
//!   .L1: movs r0, #2; .L2:
//! ```
//!
//! One of the two moves to the other, past lines that touch neither its registers nor its memory.

use brine_backend_common::emit::CodeBuffer;

use super::{Item, Line, Mode, line_of};
use crate::encode::{List, Real};
use crate::features::Feature;
use crate::inst::{Address, Alu, AluOp, Direction, Flags, Operand, Role, Trait, Transfer};
use crate::registers::{NONE, Reg, STACK, is_low};

/// How many lines are searched for a partner.
const WINDOW: usize = 12;
/// The most lines in an IT block.
const IT_LENGTH: usize = 4;

pub fn run(lines: &mut [Line], buffer: &CodeBuffer, mode: Mode) {
    for at in 0..lines.len() {
        match lines[at].as_real() {
            Some(Real::Transfer(transfer))
                if transfer.reg.is_general() && transfer.address.index.is_none() =>
            {
                let _ = pair(&mut lines[at..], transfer, mode)
                    || step(&mut lines[at..], transfer, mode);
            }
            Some(Real::Alu(alu)) if alu.dst == NONE => drop_repetition(&mut lines[at..], alu),
            _ => {}
        }
    }
    if mode.has(Feature::Thumb2) && !mode.is_for_speed {
        (0..lines.len()).for_each(|at| _ = convert_diamond(lines, at, buffer));
    }
}

/// What a line does, if other lines may move past it.
#[derive(Clone, Copy, Default)]
pub struct Effects {
    reads: List,
    writes: List,
    transfer: Option<(Transfer, i32)>,
}

impl Effects {
    fn note(&mut self, reg: Reg, role: Role) {
        let list = if role.is_read() { &mut self.reads } else { &mut self.writes };
        *list = if reg.is_general() { list.with(reg) } else { *list };
    }

    pub fn uses(self, reg: Reg) -> bool {
        self.reads.contains(reg) || self.writes.contains(reg)
    }

    /// Whether the word that `moved` transfers is none of this line's business.
    fn lets_pass(self, moved: Transfer) -> bool {
        self.transfer.is_none_or(|(own, bytes)| {
            let (a, b) = (own.address, moved.address);
            let are_apart = a.base == b.base
                && a.index.is_none()
                && !(1 - bytes..4).contains(&(a.offset - b.offset));
            !own.is_volatile && (are_apart || !own.is_store() && !moved.is_store())
        })
    }
}

impl Line {
    fn as_real(&self) -> Option<Real> {
        if let (Item::Real(real), None) = (&self.item, self.cond) { Some(*real) } else { None }
    }

    pub fn effects(&self) -> Option<Effects> {
        let mut effects = Effects::default();
        let mut note = |reg: &mut Reg, role| effects.note(*reg, role);
        match self.item {
            Item::Nothing => {}
            Item::Constant(mut dst, _) | Item::Literal(mut dst, _) => note(&mut dst, Role::Write),
            Item::Real(Real::Alu(mut alu)) => alu.visit(Role::Write, note),
            Item::Real(Real::Table(mut operation)) if !operation.opcode.has(Trait::HasEffect) => {
                operation.visit(note)
            }
            Item::Real(Real::Transfer(mut transfer)) => {
                transfer.visit(note);
                effects.transfer = Some((transfer, transfer.bytes.into()));
            }
            Item::Real(Real::Pair(mut transfer, second)) => {
                transfer.visit(note);
                effects.note(second, if transfer.is_store() { Role::Read } else { Role::Write });
                effects.transfer = Some((transfer, 8));
            }
            _ => return None,
        }
        Some(effects)
    }
}

/// The lines after the first, as far as others may move past them, each with its distance.
fn following(lines: &[Line]) -> impl Iterator<Item = (usize, Effects)> + Clone {
    (1..lines.len().min(WINDOW))
        .map_while(|at| Some((at, lines[at].effects().filter(|_| lines[at].entries == 0)?)))
}

/// Joins the transfer in the first line with one of the word beside it. A load moves up, and a store
/// moves down.
fn pair(lines: &mut [Line], first: Transfer, mode: Mode) -> bool {
    let base = first.address.base_reg();
    let is_word = |it: Transfer| {
        it.bytes == 4 && it.reg.is_general() && !it.is_volatile && it.address.is_aligned
    };
    if !is_word(first) || !first.is_store() && first.reg == base {
        return false;
    }
    let neighbour = |(at, _)| match Line::as_real(&lines[at]) {
        Some(Real::Transfer(it))
            if is_word(it)
                && (it.direction, it.address.base, it.address.index)
                    == (first.direction, first.address.base, None)
                && it.address.offset.abs_diff(first.address.offset) == 4 =>
        {
            Some((at, it))
        }
        _ => None,
    };
    let Some((at, second)) = following(lines).find_map(neighbour) else { return false };
    let moved = if first.is_store() { first } else { second };
    let may_move = following(lines).take(at - 1).all(|(_, between)| {
        let is_in_the_way = if first.is_store() {
            between.writes.contains(moved.reg)
        } else {
            between.uses(moved.reg)
        };
        !is_in_the_way && !between.writes.contains(base) && between.lets_pass(moved)
    });
    let (low, high) = if first.address.offset < second.address.offset {
        (first, second)
    } else {
        (second, first)
    };
    let (Address { offset, .. }, list) = (low.address, List(0).with(low.reg).with(high.reg));
    let both = match first.direction {
        _ if !may_move => return false,
        Direction::Load if low.reg == high.reg => return false,
        Direction::Load
            if offset == 0
                && list.contains(base)
                && low.reg.number() < high.reg.number()
                && is_low(high.reg) =>
        {
            Real::Multiple { direction: Direction::Load, base, list, advances: false }
        }
        // An interrupt can spoil a Cortex-M3's `ldrd` that loads its base first (erratum 602117).
        Direction::Load if low.reg == base => return false,
        _ if mode.has(Feature::Thumb2) && offset % 4 == 0 && offset.abs() <= 1020 => {
            Real::Pair(low, high.reg)
        }
        _ => return false,
    };
    let (kept, gone) = if first.is_store() { (at, 0) } else { (0, at) };
    (lines[kept].item, lines[gone].item) = (Item::Real(both), Item::Nothing);
    true
}

/// Has the transfer in the first line do a later addition to its base.
fn step(lines: &mut [Line], transfer: Transfer, mode: Mode) -> bool {
    let Transfer { direction, bytes, reg, address, .. } = transfer;
    let base = address.base_reg();
    let next_use = following(lines).find(|(_, effects)| effects.uses(base));
    let Some((at, _)) = next_use.filter(|_| base != STACK && base != reg) else { return false };
    let offset = match lines[at].as_real() {
        Some(Real::Alu(Alu {
            op: op @ (AluOp::Add | AluOp::Sub),
            flags,
            dst,
            lhs,
            rhs: Operand::Imm(value @ ..=255),
        })) if flags != Flags::Set && dst == base && lhs == base => {
            if op == AluOp::Add {
                value as i32
            } else {
                -(value as i32)
            }
        }
        _ => return false,
    };
    let is_word =
        bytes == 4 && address.is_aligned && !transfer.is_volatile && is_low(base) && is_low(reg);
    let both = match address.offset {
        0 if offset == 4 && is_word => {
            Real::Multiple { direction, base, list: List(0).with(reg), advances: true }
        }
        own if mode.has(Feature::Thumb2) && (own == 0 || own == offset) => {
            let transfer = Transfer { address: Address { offset, ..address }, ..transfer };
            Real::Stepping { transfer, is_after: own == 0 }
        }
        _ => return false,
    };
    (lines[0].item, lines[at].item) = (Item::Real(both), Item::Nothing);
    true
}

/// Removes a comparison that only a branch separates from an equal one.
fn drop_repetition(lines: &mut [Line], comparison: Alu) {
    if let [_, Line { item: Item::Jump(jump), entries: 0, .. }, next @ Line { entries: 0, .. }, ..] =
        lines
        && jump.cond.is_some()
        && next.as_real() == Some(Real::Alu(comparison))
    {
        next.item = Item::Nothing;
    }
}

/// Makes both arms of the branch at `at` conditional, if they are short and leave the flags alone.
fn convert_diamond(lines: &mut [Line], at: usize, buffer: &CodeBuffer) -> Option<()> {
    let as_jump = |at: usize| match lines.get(at)?.item {
        Item::Jump(jump) => Some((jump.cond, line_of(lines, buffer, jump.target))),
        _ => None,
    };
    let (Some(cond), second) = as_jump(at)? else { return None };
    let (None, end) = as_jump(second.checked_sub(1)?)? else { return None };
    if second <= at + 1 || end <= second || end - at > IT_LENGTH + 2 {
        return None;
    }
    let is_plain = |line: &Line| match line.item {
        Item::Real(Real::Alu(alu)) => alu.flags != Flags::Set,
        Item::Real(Real::Table(it)) => it.opcode.traits.is_empty(),
        Item::Literal(_, literal) => !literal.is_relative(),
        _ => {
            matches!(line.item, Item::Constant(..) | Item::Real(Real::Transfer(_) | Real::Pair(..)))
        }
    };
    let fits = (at + 1..end).all(|number| {
        let line = &lines[number];
        line.cond.is_none()
            && line.entries == u32::from(number == second)
            && (number == second - 1 || is_plain(line))
    });
    fits.then(|| {
        (at + 1..second - 1).for_each(|number| lines[number].cond = Some(cond.negated()));
        (second..end)
            .for_each(|number| (lines[number].cond, lines[number].entries) = (Some(cond), 0));
        // It is left in the block, where it does not count.
        (lines[second - 1].item, lines[second - 1].cond) = (Item::Nothing, Some(cond));
        lines[at].item = Item::Nothing;
    })
}
