//! Uses the flags wherever they are dead: most 16-bit instructions set them, and `cbz` does not.
//!
//! Flags are live across a label only within the code of one `Select`, whose jumps lead forwards. So
//! one backward pass finds where they are live. The forward pass then settles each line's form, and
//! puts an `it` before each run of conditional lines.

use brine_backend_common::emit::CodeBuffer;
use smallvec::{SmallVec, smallvec};

use super::jumps::Form;
use super::{Item, Line, Mode, line_of};
use crate::encode::Real;
use crate::encode::immediates::modified;
use crate::features::Feature;
use crate::inst::{Alu, AluOp, Cond, Flags, Literal, Operand, Shift};
use crate::registers::{NONE, Reg, is_low};

/// The most lines that a constant is moved over.
const MOST_PASSED: usize = 3;

pub fn run(mut lines: Vec<Line>, buffer: &CodeBuffer, mode: Mode) -> Vec<Line> {
    let mut live_after = flags_live_after(&lines, buffer);
    for at in 0..lines.len() {
        if live_after[at]
            && let Some(start) = hoist_constant(&mut lines[..=at])
        {
            live_after[start] = false;
        }
    }
    if mode.has(Feature::Baseline) {
        (1..lines.len())
            .filter(|&at| !live_after[at])
            .for_each(|at| test_zero(&mut lines[at - 1..]));
    }
    let mut settled: Vec<Line> = Vec::with_capacity(lines.len() + lines.len() / 8);
    for (line, are_live) in lines.into_iter().zip(live_after) {
        let may_set = !are_live && line.cond.is_none();
        let items = match line.item {
            Item::Constant(dst, value) => constant(dst, value, may_set, mode),
            Item::Real(Real::Alu(alu)) => {
                smallvec![Item::Real(Real::Alu(with_flags(alu, may_set)))]
            }
            item => smallvec![item],
        };
        for (item, is_first) in items.into_iter().zip([true, false]) {
            let (position, cond, entries) =
                (line.position, line.cond, line.entries * u32::from(is_first));
            add(&mut settled, Line { item, position, cond, entries });
        }
    }
    settled
}

/// For each line, whether anything reads the flags that it leaves, wherever it goes on.
fn flags_live_after(lines: &[Line], buffer: &CodeBuffer) -> Vec<bool> {
    let (mut before, mut after) = (vec![false; lines.len() + 1], vec![false; lines.len()]);
    for (at, line) in lines.iter().enumerate().rev() {
        after[at] = before[at + 1] && !line.never_goes_on();
        let (reads, ends) = match line.item {
            Item::Jump(jump) => {
                after[at] |= before[line_of(lines, buffer, jump.target)];
                (jump.cond.is_some(), false)
            }
            Item::Real(real @ Real::Alu(alu)) => {
                (matches!(alu.op, AluOp::Adc | AluOp::Sbc), real.ends_flags())
            }
            Item::Real(real) => (false, real.ends_flags()),
            _ => (false, false),
        };
        before[at] = reads || line.cond.is_some() || after[at] && !ends;
    }
    after
}

/// Moves a small constant from the last line to before the one that set the flags, where it may be a
/// `movs`. Returns its new line.
fn hoist_constant(lines: &mut [Line]) -> Option<usize> {
    let last = lines.len() - 1;
    let Line { item: Item::Constant(dst, ..=255), cond: None, entries: 0, .. } = lines[last] else {
        return None;
    };
    let mut start = last;
    loop {
        start = start.checked_sub(1).filter(|&start| last - start <= MOST_PASSED)?;
        let line = &lines[start];
        line.effects().filter(|effects| !effects.uses(dst) && line.cond.is_none())?;
        match line.item {
            Item::Real(Real::Alu(Alu { op: AluOp::Adc | AluOp::Sbc, .. })) => return None,
            Item::Real(real) if real.ends_flags() => break,
            _ if line.entries > 0 => return None,
            _ => {}
        }
    }
    for at in (start..last).rev() {
        let [earlier, later] = &mut lines[at..=at + 1] else { unreachable!() };
        std::mem::swap(&mut earlier.item, &mut later.item);
    }
    Some(start)
}

/// Moves a comparison with zero into the branch on it, which may then be a `cbz`.
fn test_zero(lines: &mut [Line]) {
    if let [first @ Line { cond: None, .. }, Line { item: Item::Jump(jump), entries: 0, .. }, ..] =
        lines
        && let Item::Real(Real::Alu(alu)) = first.item
        && alu == Alu::compare(alu.lhs, Operand::Imm(0))
        && is_low(alu.lhs)
        && matches!(jump.cond, Some(Cond::Eq | Cond::Ne))
    {
        (jump.tested, jump.form, first.item) = (Some(alu.lhs), Form::OnZero, Item::Nothing);
    }
}

fn with_flags(alu: Alu, may_set: bool) -> Alu {
    let [setting, keeping] = [Flags::Set, Flags::Keep].map(|flags| Alu { flags, ..alu });
    let sets = alu.flags == Flags::Set || may_set && alu.as_copy().is_none() && setting.is_short();
    if sets { setting } else { keeping }
}

/// The shortest way to a number. A literal takes one instruction, but six bytes or more.
fn constant(dst: Reg, value: u32, may_set: bool, mode: Mode) -> SmallVec<[Item; 2]> {
    let alu = |op, flags, lhs, rhs| Item::Real(Real::Alu(Alu { op, flags, dst, lhs, rhs }));
    let from_byte = |byte, op, lhs, rhs| {
        smallvec![
            alu(AluOp::Orr, Flags::Set, NONE, Operand::Imm(byte)),
            alu(op, Flags::Set, lhs, rhs)
        ]
    };
    let (is_thumb2, zeros) = (mode.has(Feature::Thumb2), value.trailing_zeros());
    let takes_two = may_set && !is_thumb2 && !mode.is_for_speed;
    smallvec![match value {
        ..=255 if may_set && is_low(dst) => alu(AluOp::Orr, Flags::Set, NONE, Operand::Imm(value)),
        _ if is_thumb2 && modified(value).is_some() =>
            alu(AluOp::Orr, Flags::Keep, NONE, Operand::Imm(value)),
        _ if is_thumb2 && modified(!value).is_some() =>
            alu(AluOp::Orn, Flags::Keep, NONE, Operand::Imm(!value)),
        ..=0xffff if mode.has(Feature::Baseline) => Item::Real(Real::MoveWide(dst, value as u16)),
        _ if !takes_two => Item::Literal(dst, Literal::Number(value)),
        ..=510 => return from_byte(255, AluOp::Add, dst, Operand::Imm(value - 255)),
        _ if !value <= 255 => return from_byte(!value, AluOp::Orn, NONE, dst.into()),
        _ if value >> zeros <= 255 => {
            let shifted = Operand::Shifted(dst, Shift::Lsl, zeros as u8);
            return from_byte(value >> zeros, AluOp::Orr, NONE, shifted);
        }
        _ => Item::Literal(dst, Literal::Number(value)),
    }]
}

/// Appends a line. A conditional one joins the IT block before it if it can, or else opens one.
fn add(lines: &mut Vec<Line>, mut line: Line) {
    let Some(own) = line.cond.filter(|_| !matches!(line.item, Item::Nothing)) else {
        return lines.push(line);
    };
    match lines.iter_mut().rfind(|it| it.cond.is_none()).map(|it| &mut it.item) {
        Some(Item::Real(Real::IfThen { cond, count: count @ ..4, negated }))
            if line.entries == 0 && [own, own.negated()].contains(cond) =>
        {
            *negated |= u8::from(*cond != own) << *count;
            *count += 1;
        }
        _ => {
            let item = Item::Real(Real::IfThen { cond: own, count: 1, negated: 0 });
            let entries = std::mem::take(&mut line.entries);
            lines.push(Line { item, position: line.position, cond: None, entries });
        }
    }
    lines.push(line);
}
