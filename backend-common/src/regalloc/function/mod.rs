//! The allocator's input: a function reduced to blocks, operands and constraints, in SSA form.
//!
//! The allocator never looks inside a target's instruction `I`. The registers that the instruction
//! holds are listed again beside it, as [`Operand`]s, and the emitter gets one location for each, in
//! the same order. Selected [`MachineCode`](crate::machine::MachineCode) is translated into this form,
//! and the allocator's tests build it directly.
//!
//! The blocks are filled in their final layout order, which need not be a dominance order:
//!
//! ```text
//! begin_block(frequency, cold, params)
//! push(..) | push_clobbering(..) | push_remat(..) | copy(..)     any number of times
//! jump(target, args) | terminate(inst, operands, clobbers, successors)
//! ```
//!
//! Block 0 is the entry and has no predecessor; every block is reachable from it. Only a
//! [`Function::jump`] may lead to a block with several predecessors. The allocator may put moves
//! and rematerialisations between any two instructions, so whatever communicates through
//! condition flags is one instruction, unless those leave the flags alone.

mod display;
mod operand;

use std::ops::Range;

pub use operand::{Constraint, Operand, OperandKind, Timing};

use crate::machine::Block;
use crate::registers::{RegClass, RegSet, VReg};

/// A function of target instructions `I`, each with a source location `L`.
pub struct Function<I, L> {
    pub(crate) body: Body,
    pub(crate) target_insts: Vec<(I, L)>,
    /// For each virtual register, the one that it is a copy of, or itself.
    copy_of: Vec<VReg>,
    has_copies: bool,
    /// For debug information: by block, the location of its jump, and the source's values.
    jump_locations: Vec<Option<L>>,
    pub(crate) values: Vec<Option<VReg>>,
}

/// All that the allocator sees of a function.
#[derive(Default)]
pub(crate) struct Body {
    pub blocks: Vec<BlockData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub successors: Vec<Block>,
    pub vregs: Vec<VRegData>,
    /// See [`Function::seek_short_forms`]. The list is parallel to [`Function::target_insts`].
    pub short_registers: RegSet,
    pub has_short_form: Vec<bool>,
    /// Whether the frequencies come from a profile, and speed is the aim.
    pub is_measured: bool,
}

pub(crate) struct BlockData {
    /// From the label to the terminator.
    pub insts: Range<u32>,
    pub successors: Range<u32>,
    pub frequency: f32,
    pub cold: bool,
}

#[derive(Clone)]
pub(crate) struct Inst {
    pub kind: InstKind,
    pub operands: Range<u32>,
    pub clobbers: RegSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstKind {
    /// Opens each block, and defines its parameters.
    Label,
    /// Its operands are the arguments of the only successor.
    Jump,
    /// An index into [`Function::target_insts`].
    Target(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct VRegData {
    pub class: RegClass,
    pub size: u8,
    /// The target instruction that recomputes the value anywhere.
    pub remat: Option<u32>,
}

impl<I, L> Default for Function<I, L> {
    fn default() -> Self {
        Function {
            body: Body::default(),
            target_insts: Vec::new(),
            copy_of: Vec::new(),
            has_copies: false,
            jump_locations: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl<I, L> Function<I, L> {
    pub fn new() -> Self {
        Self::default()
    }

    /// A fresh virtual register, of which moves preserve `size` bytes: a power of two up to 64.
    /// Its spill slot is at least that large, and aligned to that size.
    pub fn new_vreg(&mut self, class: RegClass, size: u8) -> VReg {
        debug_assert!(size.is_power_of_two() && size <= 64);
        let vreg = VReg(self.body.vregs.len() as u32);
        self.body.vregs.push(VRegData { class, size, remat: None });
        self.copy_of.push(vreg);
        vreg
    }

    pub fn set_measured(&mut self, is_measured: bool) {
        self.body.is_measured = is_measured;
    }

    pub fn class(&self, vreg: VReg) -> RegClass {
        self.body.vregs[vreg.index()].class
    }

    pub fn size(&self, vreg: VReg) -> u8 {
        self.body.vregs[vreg.index()].size
    }

    /// Opens the next block of the layout. `frequency` is relative to the entry's.
    ///
    /// `params` are either phis, each an [`Operand::def_any`], or values that arrive in registers,
    /// each an [`Operand::def_fixed`]: the entry's arguments, or a landing pad's exception.
    pub fn begin_block(&mut self, frequency: f32, cold: bool, params: &[Operand]) -> Block {
        let (inst, successor) = (self.body.insts.len() as u32, self.body.successors.len() as u32);
        self.body.blocks.push(BlockData {
            insts: inst..inst,
            successors: successor..successor,
            frequency,
            cold,
        });
        self.append(InstKind::Label, params.iter().map(|param| param.early()), RegSet::EMPTY);
        Block(self.body.blocks.len() as u32 - 1)
    }

    pub fn push(&mut self, inst: I, operands: &[Operand], location: L) {
        self.push_clobbering(inst, operands, RegSet::EMPTY, location);
    }

    pub fn push_clobbering(
        &mut self,
        inst: I,
        operands: &[Operand],
        clobbers: RegSet,
        location: L,
    ) {
        let kind = InstKind::Target(self.target_insts.len() as u32);
        self.target_insts.push((inst, location));
        self.append(kind, operands.iter().copied(), clobbers);
    }

    /// Defines `vreg` by an instruction with that one operand and no effect, such as a constant
    /// or an address. The allocator repeats it instead of spilling, and drops it where unneeded.
    /// It also hoists it out of loops, where equal instructions become one.
    pub fn push_remat(&mut self, inst: I, vreg: VReg, location: L) {
        self.body.vregs[vreg.index()].remat = Some(self.target_insts.len() as u32);
        self.push(inst, &[Operand::def_reg(vreg)], location);
    }

    /// Defines `to` as another name for `from`, of the same class. It costs nothing, and may be
    /// called at any time. The shared value has the larger of the two sizes.
    pub fn copy(&mut self, to: VReg, from: VReg) {
        debug_assert!(to != from && self.class(to) == self.class(from));
        self.copy_of[to.index()] = from;
        self.has_copies = true;
    }

    /// Ends the block with a jump that passes one argument for each phi of `target`.
    pub fn jump(&mut self, target: Block, args: &[VReg]) {
        let args = args.iter().map(|&arg| Operand::use_any(arg).late());
        self.append(InstKind::Jump, args, RegSet::EMPTY);
        self.set_successors(&[target]);
    }

    /// Gives a location to the jump that has just ended a block.
    pub(crate) fn locate_jump(&mut self, location: L) {
        self.jump_locations.resize_with(self.body.blocks.len() - 1, || None);
        self.jump_locations.push(Some(location));
    }

    pub(crate) fn jump_location(&self, block: Block) -> Option<&L> {
        self.jump_locations.get(block.index())?.as_ref()
    }

    /// The register of one of the source's values, once copies are propagated.
    pub(crate) fn value(&self, number: usize) -> Option<VReg> {
        self.values.get(number)?.map(|vreg| self.copy_of[vreg.index()])
    }

    /// Ends the block with a branch, a return, or a call that may unwind. Each of `successors`
    /// has no other predecessor and no phis, and may be listed more than once.
    pub fn terminate(
        &mut self,
        inst: I,
        operands: &[Operand],
        clobbers: RegSet,
        successors: &[Block],
        location: L,
    ) {
        self.push_clobbering(inst, operands, clobbers, location);
        if successors.is_sorted_by(|a, b| a < b) {
            self.set_successors(successors);
        } else {
            let mut distinct = smallvec::SmallVec::<[Block; 4]>::from_slice(successors);
            distinct.sort_unstable();
            distinct.dedup();
            self.set_successors(&distinct);
        }
    }

    /// Asks, once the function is complete, that the operands of the instructions that have a short
    /// form be in `registers` where that costs nothing.
    pub fn seek_short_forms(&mut self, registers: RegSet, has_short_form: impl Fn(&I) -> bool) {
        self.body.short_registers = registers;
        self.body.has_short_form =
            self.target_insts.iter().map(|it| has_short_form(&it.0)).collect();
    }

    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + use<I, L> {
        (0..self.body.blocks.len() as u32).map(Block)
    }

    /// The distinct successors, in layout order.
    pub fn successors(&self, block: Block) -> &[Block] {
        self.body.successors(block)
    }

    pub fn frequency(&self, block: Block) -> f32 {
        self.body.blocks[block.index()].frequency
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.body.blocks[block.index()].cold
    }

    fn append(
        &mut self,
        kind: InstKind,
        operands: impl Iterator<Item = Operand>,
        clobbers: RegSet,
    ) {
        let body = &mut self.body;
        let start = body.operands.len() as u32;
        body.operands.extend(operands);
        body.insts.push(Inst { kind, operands: start..body.operands.len() as u32, clobbers });
        body.blocks.last_mut().expect("an instruction is outside any block").insts.end += 1;
    }

    fn set_successors(&mut self, successors: &[Block]) {
        self.body.successors.extend_from_slice(successors);
        let end = self.body.successors.len() as u32;
        self.body.blocks.last_mut().expect("a terminator is outside any block").successors.end =
            end;
    }

    /// Replaces every copy by its original.
    pub(crate) fn propagate_copies(&mut self) {
        if !std::mem::take(&mut self.has_copies) {
            return;
        }
        let (copy_of, vregs) = (&mut self.copy_of, &mut self.body.vregs);
        for copy in 0..copy_of.len() {
            let mut original = copy_of[copy];
            while copy_of[original.index()] != original {
                original = copy_of[original.index()];
            }
            let mut link = copy;
            while link != original.index() {
                link = std::mem::replace(&mut copy_of[link], original).index();
            }
            vregs[original.index()].size = vregs[original.index()].size.max(vregs[copy].size);
        }
        for operand in &mut self.body.operands {
            operand.vreg = copy_of[operand.vreg.index()];
        }
    }
}

impl Body {
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + Clone + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[indices(&self.blocks[block.index()].successors)]
    }

    pub fn operands(&self, inst: u32) -> &[Operand] {
        &self.operands[self.operand_range(inst)]
    }

    pub fn operand_range(&self, inst: u32) -> Range<usize> {
        indices(&self.insts[inst as usize].operands)
    }

    pub fn insts(&self, block: Block) -> Range<u32> {
        self.blocks[block.index()].insts.clone()
    }

    pub fn label(&self, block: Block) -> u32 {
        self.blocks[block.index()].insts.start
    }

    pub fn terminator(&self, block: Block) -> u32 {
        self.blocks[block.index()].insts.end - 1
    }

    /// Makes every argument of a jump at least as large as its phi, which is what gets moved.
    pub fn widen_phi_arguments(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in self.block_ids().rev() {
                let (jump, &[target]) = (self.terminator(block), self.successors(block)) else {
                    continue;
                };
                if self.insts[jump as usize].kind != InstKind::Jump {
                    continue;
                }
                for (arg, phi) in
                    self.operand_range(jump).zip(self.operand_range(self.label(target)))
                {
                    let size = self.vregs[self.operands[phi].vreg.index()].size;
                    let arg = &mut self.vregs[self.operands[arg].vreg.index()];
                    changed |= arg.size < size;
                    arg.size = arg.size.max(size);
                }
            }
        }
    }

    /// Whether `inst` is the definition of a rematerialisable value.
    pub fn is_remat_def(&self, inst: u32) -> bool {
        matches!(self.operands(inst), [only] if only.kind == OperandKind::Def && self.is_remat(only.vreg))
    }

    pub fn is_remat(&self, vreg: VReg) -> bool {
        self.vregs[vreg.index()].remat.is_some()
    }
}

pub(crate) fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
