//! Makes one instruction of two within a block, before registers are allocated.

use brine_backend_common::machine::{Entry, FlagsContext, Instruction, ReuseFlags};
use brine_middle::NodeId;

use crate::MachineCode;
use crate::encode::immediates::is_pair_offset;
use crate::inst::{AccessMode, Address, Base, Inst};
use crate::registers::{Reg, ZERO};

/// How many entries are searched for the other half of a pair.
const WINDOW: usize = 12;

/// Where an operation both computes a result and, elsewhere, sets the flags, it does both at once.
impl ReuseFlags for Inst {
    fn could_write_flags(&self) -> bool {
        matches!(self, Inst::Alu { .. })
    }

    fn absorb(&mut self, later: Inst, context: &mut FlagsContext<Inst>) -> bool {
        let Inst::Alu { op, size, dst, lhs, rhs, .. } = later else { return false };
        let Inst::Alu { sets_flags, dst: first, .. } = *self else { return false };
        if *self != (Inst::Alu { op, size, sets_flags, dst: first, lhs, rhs }) {
            return false;
        }
        if first != ZERO && dst != ZERO {
            context.aliases.push((dst, first));
        }
        let dst = if first == ZERO { dst } else { first };
        *self = Inst::Alu { op, size, sets_flags: true, dst, lhs, rhs };
        true
    }
}

/// A plain load or store at a constant distance from its base.
#[derive(Clone, Copy)]
struct Single {
    is_load: bool,
    bytes: u8,
    reg: Reg,
    address: Address,
}

impl Single {
    fn of(inst: Inst) -> Option<Single> {
        let single = match inst {
            Inst::Load { access: AccessMode::Plain, bytes, dst: reg, address } => {
                Single { is_load: true, bytes, reg, address }
            }
            Inst::Store { access: AccessMode::Plain, bytes, src: reg, address } => {
                Single { is_load: false, bytes, reg, address }
            }
            _ => return None,
        };
        let is_simple =
            single.address.index.is_none() && !matches!(single.address.base, Base::Symbol(_));
        is_simple.then_some(single)
    }

    fn paired_with(self, other: Single) -> Option<Inst> {
        let (low, high) =
            if self.address.offset < other.address.offset { (self, other) } else { (other, self) };
        let Single { is_load, bytes, address, .. } = low;
        let is_alike =
            (is_load, bytes, low.reg.class()) == (high.is_load, high.bytes, high.reg.class());
        let fits = bytes >= 4 && is_pair_offset(bytes.into(), address.offset);
        let regs = [low.reg, high.reg];
        (is_alike && fits && address.plus(bytes.into()) == high.address).then_some(match is_load {
            true => Inst::LoadPair { bytes, dst: regs, address },
            false => Inst::StorePair { bytes, src: regs, address },
        })
    }

    /// Whether the two may change places.
    fn commutes_with(self, other: Single) -> bool {
        let precedes =
            |a: Single, b: Single| a.address.offset + i64::from(a.bytes) <= b.address.offset;
        self.is_load && other.is_load
            || self.address.base == other.address.base
                && (precedes(self, other) || precedes(other, self))
    }
}

/// Joins neighbouring loads, and neighbouring stores. The later load moves up, and the earlier
/// store moves down, so that all registers still exist where they are needed.
pub fn pair_accesses(code: &mut MachineCode) {
    for block in &code.blocks {
        let entries = &mut code.entries[block.entries.clone()];
        for position in 0..entries.len() {
            let Some(first) = entries[position].0.as_inst().copied().and_then(Single::of) else {
                continue;
            };
            if let Some((distance, pair)) = find_partner(first, &entries[position + 1..]) {
                let partner = position + 1 + distance;
                let (kept, gone) =
                    if first.is_load { (position, partner) } else { (partner, position) };
                (entries[kept].0, entries[gone].0) = (Entry::Inst(pair), Entry::Removed);
            }
        }
    }
}

fn find_partner(first: Single, later: &[(Entry<Inst>, NodeId)]) -> Option<(usize, Inst)> {
    let mut passed = smallvec::SmallVec::<[Single; WINDOW]>::new();
    let live = later
        .iter()
        .enumerate()
        .take(4 * WINDOW)
        .filter(|(_, (entry, _))| *entry != Entry::Removed);
    for (distance, (entry, _)) in live.take(WINDOW) {
        let inst = *entry.as_inst()?;
        let Some(second) = Single::of(inst) else {
            let reads = matches!(inst, Inst::Load { .. } | Inst::LoadPair { .. });
            if inst.has_effect() || reads && !first.is_load {
                return None;
            }
            continue;
        };
        if let Some(pair) = first.paired_with(second) {
            let moved = if first.is_load { second } else { first };
            return passed
                .iter()
                .all(|&other| moved.commutes_with(other))
                .then_some((distance, pair));
        }
        passed.push(second);
    }
    None
}
