//! The expressions that lead a debugger to a variable.

use std::ops::Range;

use brine_middle::debug::Path;
use gimli::Register;
use gimli::constants::*;
use gimli::write::Expression;
use smallvec::SmallVec;

use super::address;
use crate::compiled::DwarfRegister;
use crate::source_map::{Origin, Residence};

pub fn of_static(index: usize, is_thread_local: bool) -> Expression {
    let mut expression = Expression::new();
    expression.op_addr(address(index, 0));
    if is_thread_local {
        expression.op(DW_OP_form_tls_address);
    }
    expression
}

pub fn frame_base(register: Option<DwarfRegister>) -> Expression {
    let mut expression = Expression::new();
    match register {
        Some(DwarfRegister(number)) => expression.op_breg(Register(number), 0),
        None => expression.op(DW_OP_call_frame_cfa),
    }
    expression
}

/// Leads from an object's address to its member, where DWARF 2 has no plain offset.
pub fn of_member(offset: u64) -> Expression {
    let mut expression = Expression::new();
    expression.op_plus_uconst(offset);
    expression
}

/// A variable without bytes can be read anywhere.
pub fn of_empty() -> Expression {
    let mut expression = Expression::new();
    expression.op_fbreg(0);
    expression
}

/// Where a variable of `size` bytes is, for each stretch that meets the code of its scope.
/// `residences` are in order of their starts.
pub fn of_variable(
    residences: &[Residence],
    size: u32,
    scope: &[Range<u32>],
) -> Vec<(Range<u32>, Expression)> {
    let mut bounds: SmallVec<[u32; 8]> = residences.iter().flat_map(|r| [r.start, r.end]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    let mut waiting = residences.iter().peekable();
    let mut active = SmallVec::<[&Residence; 4]>::new();
    let mut list: Vec<(Range<u32>, Expression)> = Vec::new();
    for (&start, &end) in bounds.iter().zip(bounds.iter().skip(1)) {
        active.retain(|residence| residence.end > start);
        active.extend(std::iter::from_fn(|| waiting.next_if(|next| next.start <= start)));
        let met = &scope[scope.partition_point(|range| range.end <= start)..];
        let met = &met[..met.partition_point(|range| range.start < end)];
        let (Some(first), Some(last), false) = (met.first(), met.last(), active.is_empty()) else {
            continue;
        };
        let code = start.max(first.start)..end.min(last.end);
        active.sort_by_key(|residence| residence.piece.start);
        let expression = join(&active, size);
        match list.last_mut() {
            Some((before, same)) if before.end == code.start && *same == expression => {
                before.end = code.end
            }
            _ => list.push((code, expression)),
        }
    }
    list
}

/// The bytes that no piece covers are shown as optimised out.
fn join(pieces: &[&Residence], size: u32) -> Expression {
    let mut expression = Expression::new();
    if let Some(whole) = pieces.iter().find(|residence| residence.piece.size() >= size) {
        locate(&mut expression, whole.origin, whole.path);
        return expression;
    }
    let mut done = 0;
    for Residence { piece, origin, path, .. } in pieces {
        if piece.start < done {
            continue;
        } else if piece.start > done {
            expression.op_piece((piece.start - done).into());
        }
        locate(&mut expression, *origin, *path);
        expression.op_piece(piece.size().into());
        done = piece.end;
    }
    if done < size {
        expression.op_piece((size - done).into());
    }
    expression
}

fn locate(expression: &mut Expression, origin: Origin, path: Path) {
    let (first, later) = (i64::from(path.offsets()[0]), &path.offsets()[1..]);
    let is_plain = path == Path::default();
    match origin {
        Origin::Register(DwarfRegister(n)) if is_plain => return expression.op_reg(Register(n)),
        Origin::Register(DwarfRegister(n)) => expression.op_breg(Register(n), first),
        Origin::Spilled(offset) if is_plain => return expression.op_fbreg(offset),
        Origin::Spilled(offset) => {
            expression.op_fbreg(offset);
            load_and_add(expression, first);
        }
        Origin::FrameAddress(offset) => expression.op_fbreg(offset + first),
        Origin::Constant(bits) => expression.op_constu(bits.wrapping_add_signed(first)),
    }
    later.iter().for_each(|&offset| load_and_add(expression, offset.into()));
    if path.loads() == 0 {
        expression.op(DW_OP_stack_value);
    }
}

fn load_and_add(expression: &mut Expression, offset: i64) {
    expression.op_deref();
    if offset > 0 {
        expression.op_plus_uconst(offset as u64);
    } else if offset < 0 {
        expression.op_consts(offset);
        expression.op(DW_OP_plus);
    }
}
