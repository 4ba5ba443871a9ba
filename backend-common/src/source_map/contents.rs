//! Which values the registers and spill slots hold, found by running the allocated code.
//!
//! A value that is no longer needed stays until it is overwritten. One place may hold a value under
//! several names, since a phi is also its argument.

use crate::machine::Block;
use crate::regalloc::function::{Constraint, Function, InstKind, OperandKind};
use crate::regalloc::{Allocation, Item, Loc};
use crate::registers::VReg;

/// In no order.
pub type Held = Vec<(Loc, VReg)>;

pub struct Contents<'c, I, L> {
    function: &'c Function<I, L>,
    allocation: &'c Allocation,
    /// The value that each target instruction rematerialises.
    remade: Vec<Option<VReg>>,
    /// For each value, whether it is worth following.
    is_followed: Vec<bool>,
    /// What all paths into each block agree on.
    pub on_entry: Vec<Option<Held>>,
}

impl<'c, I, L> Contents<'c, I, L> {
    pub fn new(
        function: &'c Function<I, L>,
        allocation: &'c Allocation,
        wanted: Vec<bool>,
    ) -> Self {
        let body = &function.body;
        let mut remade = vec![None; function.target_insts.len()];
        for (data, vreg) in body.vregs.iter().zip(0..) {
            data.remat.into_iter().for_each(|inst| remade[inst as usize] = Some(VReg(vreg)));
        }
        let on_entry = vec![None; body.blocks.len()];
        let mut contents = Contents { function, allocation, remade, is_followed: wanted, on_entry };
        contents.follow_arguments();
        contents.propagate();
        contents
    }

    /// The arguments and the phis of the jump that ends `block`, if one does.
    fn passed(&self, block: Block) -> impl Iterator<Item = (VReg, VReg)> + use<'c, I, L> {
        let body = &self.function.body;
        let jump = body.terminator(block);
        let phis = match body.insts[jump as usize].kind {
            InstKind::Jump => body.operands(body.label(body.successors(block)[0])),
            _ => &[],
        };
        body.operands(jump).iter().zip(phis).map(|(argument, phi)| (argument.vreg, phi.vreg))
    }

    fn follow_arguments(&mut self) {
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for block in self.function.blocks().rev() {
                for (argument, phi) in self.passed(block) {
                    if self.is_followed[phi.index()] {
                        grew |= !std::mem::replace(&mut self.is_followed[argument.index()], true);
                    }
                }
            }
        }
    }

    fn propagate(&mut self) {
        let mut is_stale = vec![false; self.on_entry.len()];
        self.arrive(Block(0), Held::new());
        is_stale[0] = true;
        while is_stale.contains(&true) {
            for block in self.function.blocks() {
                if !std::mem::take(&mut is_stale[block.index()]) {
                    continue;
                }
                let mut held = self.on_entry[block.index()].clone().expect("it has been reached");
                for &item in self.allocation.items(block) {
                    self.run(item, &mut held, |_| {});
                }
                let mut renamed = Held::new();
                for (argument, phi) in
                    self.passed(block).filter(|it| self.is_followed[it.1.index()])
                {
                    renamed.extend(held.iter().filter(|it| it.1 == argument).map(|it| (it.0, phi)));
                }
                self.passed(block).for_each(|(_, phi)| held.retain(|it| it.1 != phi));
                held.extend(renamed);
                for &next in self.function.successors(block) {
                    is_stale[next.index()] |= self.arrive(next, held.clone());
                }
            }
        }
    }

    /// Takes one more path into a block, and says whether that is news.
    fn arrive(&mut self, block: Block, mut held: Held) -> bool {
        let body = &self.function.body;
        for parameter in body.operands(body.label(block)) {
            if let Constraint::Fixed(reg) = parameter.constraint {
                self.define(&mut held, Loc::Reg(reg), parameter.vreg, &mut |_| {});
            }
        }
        let Some(known) = &mut self.on_entry[block.index()] else {
            self.on_entry[block.index()] = Some(held);
            return true;
        };
        held.sort_unstable();
        let before = known.len();
        known.retain(|entry| held.binary_search(entry).is_ok());
        known.len() < before
    }

    /// Runs one item, and reports each value that gains or loses a place.
    pub fn run(&self, item: Item, held: &mut Held, mut moved: impl FnMut(VReg)) {
        let body = &self.function.body;
        match item {
            Item::Move(copy) => {
                let fits = |vreg: VReg| self.function.size(vreg) <= copy.size;
                let values = held.iter().filter(|it| it.0 == copy.from && fits(it.1));
                let values: smallvec::SmallVec<[VReg; 4]> = values.map(|it| it.1).collect();
                self.overwrite(held, copy.to, copy.size, &mut moved);
                held.extend(values.iter().map(|&vreg| (copy.to, vreg)));
                values.into_iter().for_each(moved);
            }
            Item::Remat { target_inst, to } => {
                let vreg = self.remade[target_inst as usize].expect("it defines a value");
                self.define(held, to, vreg, &mut moved);
            }
            Item::Inst(inst) => {
                self.clobber(item, held, &mut moved);
                let locs = &self.allocation.locs[body.operand_range(inst)];
                for (operand, &loc) in body.operands(inst).iter().zip(locs) {
                    if operand.kind == OperandKind::Def {
                        self.define(held, loc, operand.vreg, &mut moved);
                    }
                }
            }
        }
    }

    /// Does the part of an item that has happened by the time that its callee runs.
    pub fn clobber(&self, item: Item, held: &mut Held, moved: &mut impl FnMut(VReg)) {
        let Item::Inst(inst) = item else { return };
        let clobbers = self.function.body.insts[inst as usize].clobbers;
        if !clobbers.is_empty() {
            remove(held, moved, |loc, _| loc.as_reg().is_some_and(|reg| clobbers.contains(reg)));
        }
    }

    fn define(&self, held: &mut Held, loc: Loc, vreg: VReg, moved: &mut impl FnMut(VReg)) {
        self.overwrite(held, loc, self.function.size(vreg), moved);
        if self.is_followed[vreg.index()] {
            held.push((loc, vreg));
            moved(vreg);
        }
    }

    fn overwrite(&self, held: &mut Held, to: Loc, size: u8, moved: &mut impl FnMut(VReg)) {
        remove(held, moved, |loc, vreg| match (loc, to) {
            (Loc::Spill(start), Loc::Spill(to)) => {
                start < to + u32::from(size) && to < start + u32::from(self.function.size(vreg))
            }
            _ => loc == to,
        });
    }
}

fn remove(held: &mut Held, moved: &mut impl FnMut(VReg), is_lost: impl Fn(Loc, VReg) -> bool) {
    held.extract_if(.., |&mut (loc, vreg)| is_lost(loc, vreg)).for_each(|(_, vreg)| moved(vreg));
}
