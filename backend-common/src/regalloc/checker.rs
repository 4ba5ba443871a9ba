//! A symbolic check of an allocation, which shares no analysis with the allocator. Fallin describes
//! the method in "Cranelift, Part 3: Correctness in Register Allocation".
//!
//! # Method
//!
//! It is an abstract interpretation that runs the allocated program over names instead of numbers. A
//! state is a set of [`Fact`]s, each saying that a location holds the low bytes of a value.
//!
//! - A definition or a rematerialisation replaces the facts about its location. A clobber removes them.
//! - A move copies the facts of its source, for no more bytes than it moves.
//! - A jump renames: wherever an argument is, its phi now is, and the phi's old value is nowhere.
//! - Where paths meet, only the facts that hold on all of them remain.
//!
//! A block is run again whenever its entry state shrinks, until none does. States start as large as the
//! first path makes them and only lose facts, so this ends, and a fault that is found early is still a
//! fault at the fixed point.
//!
//! # What it proves
//!
//! On every path, each instruction finds each input whole in the location that the allocation gives
//! for it. Besides, no instruction is lost or reordered, each operand meets its constraint, results do
//! not share a register with what they must not, spill slots are aligned and within their area, and each
//! register that changes is reported, so that the prologue can save it.
//!
//! It takes the operands and clobbers as the selector states them. An instruction that changes a
//! register without saying so is beyond it, and so are the condition flags.
//!
//! # Example
//!
//! ```text
//! def v0 in r0         r0: v0
//! move r0 -> [0]       r0: v0, [0]: v0
//! call                 [0]: v0             r0 is clobbered
//! use v0 in r0         fault: r0 does not hold v0, since the load from [0] is missing
//! ```

use std::collections::BTreeSet;

use super::allocation::{Allocation, Item, Loc, Move};
use super::function::{Body, Constraint, InstKind, Operand, OperandKind, Timing};
use super::ties::phi_pairs;
use crate::machine::Block;
use crate::registers::{RegSet, RegisterFile, VReg};

/// The low `bytes` bytes of `loc` are those of `vreg`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fact {
    loc: Loc,
    vreg: VReg,
    bytes: u8,
}

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// Describes the first fault found.
pub fn check(body: &Body, registers: &RegisterFile, allocation: &Allocation) -> Verdict {
    let mut checker = Checker {
        body,
        allocation,
        allocatable: registers.order.iter().copied().collect(),
        remats: (0..)
            .zip(&body.vregs)
            .filter_map(|(i, data)| Some((data.remat?, VReg(i))))
            .collect(),
        facts: Vec::new(),
    };
    let mut on_entry: Vec<Option<Vec<Fact>>> = vec![None; body.blocks.len()];
    on_entry[0] = Some(Vec::new());
    // Sweeps in layout order. States only shrink, so a fault in any sweep is real.
    let (mut stale, mut cursor) = (BTreeSet::from([Block(0)]), Block(0));
    while let Some(&block) = stale.range(cursor..).next().or(stale.first()) {
        stale.remove(&block);
        cursor = block;
        checker.facts = on_entry[block.index()].clone().unwrap_or_default();
        checker.run_block(block).map_err(|fault| format!("in b{}, {fault}", block.0))?;
        checker.facts.sort_unstable();
        for &next in body.successors(block) {
            if meet(&mut on_entry[next.index()], &checker.facts) {
                stale.insert(next);
            }
        }
    }
    Ok(())
}

/// Keeps what `incoming` confirms. Returns whether the state changed.
fn meet(state: &mut Option<Vec<Fact>>, incoming: &[Fact]) -> bool {
    let Some(known) = state else {
        *state = Some(incoming.to_vec());
        return true;
    };
    let count = known.len();
    known.retain(|fact| incoming.binary_search(fact).is_ok());
    known.len() != count
}

struct Checker<'a> {
    body: &'a Body,
    allocation: &'a Allocation,
    allocatable: RegSet,
    /// The value that each rematerialising target instruction makes.
    remats: rustc_hash::FxHashMap<u32, VReg>,
    facts: Vec<Fact>,
}

impl Checker<'_> {
    fn run_block(&mut self, block: Block) -> Verdict {
        let body = self.body;
        for param in body.operands(body.label(block)) {
            if let Constraint::Fixed(reg) = param.constraint {
                self.define(param.vreg, Loc::Reg(reg))?;
            }
        }
        let is_remat = |inst| match body.insts[inst as usize].kind {
            InstKind::Target(index) => self.remats.contains_key(&index),
            _ => false,
        };
        let items = self.allocation.items(block);
        let present = items.iter().filter_map(|item| match item {
            Item::Inst(inst) if !is_remat(*inst) => Some(*inst),
            _ => None,
        });
        require!(
            present.eq(body.insts(block).skip(1).filter(|&i| !is_remat(i))),
            "instructions are lost"
        );
        require!(matches!(items.last(), Some(Item::Inst(_))), "a move follows the terminator");

        for item in items {
            match *item {
                Item::Move(copy) => {
                    self.run_move(copy).map_err(|fault| format!("at {copy:?}: {fault}"))?
                }
                Item::Remat { target_inst, to } => {
                    require!(to.as_reg().is_some(), "a value is rematerialised into memory");
                    self.define(self.remats[&target_inst], to)?;
                }
                Item::Inst(inst) if body.insts[inst as usize].kind == InstKind::Jump => {
                    self.run_jump(block)
                }
                Item::Inst(inst) => {
                    self.run_inst(inst).map_err(|fault| format!("at {inst}: {fault}"))?
                }
            }
        }
        Ok(())
    }

    fn size(&self, vreg: VReg) -> u8 {
        self.body.vregs[vreg.index()].size
    }

    fn overwrite(&mut self, loc: Loc, size: u8) -> Verdict {
        match loc {
            Loc::Reg(reg) => {
                require!(
                    self.allocation.written.contains(reg),
                    "{reg:?} is not reported as written"
                );
                self.facts.retain(|fact| fact.loc != loc);
            }
            Loc::Spill(start) => {
                let (size, area) = (u32::from(size), self.allocation);
                require!(start + size <= area.spill_size, "{loc:?} is outside the spill area");
                require!(start % size == 0 && size <= area.spill_align, "{loc:?} is misaligned");
                self.facts.retain(|fact| match fact.loc {
                    Loc::Spill(other) => {
                        other + u32::from(fact.bytes) <= start || start + size <= other
                    }
                    Loc::Reg(_) => true,
                });
            }
        }
        Ok(())
    }

    fn define(&mut self, vreg: VReg, loc: Loc) -> Verdict {
        self.overwrite(loc, self.size(vreg))?;
        self.facts.push(Fact { loc, vreg, bytes: self.size(vreg) });
        Ok(())
    }

    fn run_move(&mut self, Move { from, to, class, size }: Move) -> Verdict {
        let mut regs = [from, to].into_iter().filter_map(Loc::as_reg).peekable();
        require!(regs.peek().is_some(), "both sides are in memory");
        require!(regs.all(|reg| reg.class() == class), "a register is of the wrong class");
        let held = self.facts.iter().filter(|fact| fact.loc == from);
        let copied: smallvec::SmallVec<[Fact; 4]> = held
            .map(|fact| Fact { loc: to, vreg: fact.vreg, bytes: fact.bytes.min(size) })
            .collect();
        self.overwrite(to, size)?;
        self.facts.extend(copied);
        Ok(())
    }

    /// Wherever an argument is, its phi now is; the phi's old value is nowhere.
    fn run_jump(&mut self, block: Block) {
        let mut renamed = Vec::new();
        for (arg, phi) in phi_pairs(self.body, block) {
            let bytes = self.size(phi);
            let holders = self.facts.iter().filter(|fact| fact.vreg == arg && fact.bytes >= bytes);
            renamed.extend(holders.map(|fact| Fact { loc: fact.loc, vreg: phi, bytes }));
        }
        self.facts.retain(|fact| phi_pairs(self.body, block).all(|(_, phi)| fact.vreg != phi));
        self.facts.append(&mut renamed);
    }

    fn run_inst(&mut self, inst: u32) -> Verdict {
        let operands = self.body.operands(inst);
        let locs = &self.allocation.locs[self.body.operand_range(inst)];
        let clobbers = self.body.insts[inst as usize].clobbers;
        for position in 0..operands.len() {
            self.check_constraint(operands, locs, position, clobbers)?;
        }
        let with =
            |kind| operands.iter().zip(locs).filter(move |(operand, _)| operand.kind == kind);
        with(OperandKind::Use).try_for_each(|(operand, &loc)| self.expect(operand.vreg, loc))?;
        if !clobbers.is_empty() {
            require!((clobbers - self.allocation.written).is_empty(), "a clobber is not reported");
            self.facts.retain(|fact| fact.loc.as_reg().is_none_or(|reg| !clobbers.contains(reg)));
        }
        with(OperandKind::Def).try_for_each(|(operand, &loc)| self.define(operand.vreg, loc))?;
        with(OperandKind::Use)
            .filter(|(operand, _)| operand.timing == Timing::Late)
            .try_for_each(|(operand, &loc)| self.expect(operand.vreg, loc))
    }

    fn expect(&self, vreg: VReg, loc: Loc) -> Verdict {
        require!(
            self.facts.contains(&Fact { loc, vreg, bytes: self.size(vreg) }),
            "{loc:?} does not hold {vreg:?}"
        );
        Ok(())
    }

    fn check_constraint(
        &self,
        operands: &[Operand],
        locs: &[Loc],
        position: usize,
        clobbers: RegSet,
    ) -> Verdict {
        let (operand, loc) = (operands[position], locs[position]);
        let mut usable =
            self.allocatable & RegSet::class(self.body.vregs[operand.vreg.index()].class);
        if operand.kind == OperandKind::Def {
            usable = usable - clobbers;
        }
        let in_usable = loc.as_reg().is_some_and(|reg| usable.contains(reg));
        let (fits, tied) = match operand.constraint {
            Constraint::Reg | Constraint::Prefer { .. } => (in_usable, None),
            Constraint::RegOrStack => (in_usable || loc.as_reg().is_none(), None),
            Constraint::Fixed(reg) => (loc == Loc::Reg(reg), None),
            Constraint::Reuse { input, .. } => {
                (in_usable && loc == locs[input as usize], Some(operands[input as usize].vreg))
            }
        };
        require!(fits, "{loc:?} does not suit `{operand}`");
        if operand.kind == OperandKind::Def {
            let excludes_inputs = operand.timing == Timing::Early || tied.is_some();
            for (index, other) in operands.iter().enumerate() {
                let may_share = other.kind == OperandKind::Use
                    && (!excludes_inputs || tied == Some(other.vreg));
                require!(
                    index == position || may_share || locs[index] != loc,
                    "`{operand}` and `{other}` share {loc:?}"
                );
            }
        }
        Ok(())
    }
}
