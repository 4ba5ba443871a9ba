//! Puts selected code into the form that the register allocator reads.

use brine_middle::NodeId;
use smallvec::SmallVec;

use super::{Entry, FunctionData, Instruction, MachineCode, Reg, Role};
use crate::machine::Block;
use crate::regalloc::function::{Function, Operand};
use crate::registers::VReg;

impl<I: Instruction> MachineCode<I> {
    /// Drops the blocks that selection cut off, and numbers the others in the order of the layout.
    /// A general register has `word_bytes`.
    pub(crate) fn into_allocator_input(
        mut self,
        word_bytes: u32,
    ) -> (Function<I, NodeId>, FunctionData) {
        let mut translation = Translation {
            positions: self.number_blocks(),
            function: Function::new(),
            vregs: vec![None; self.significant_bits.len()],
            operands: Vec::new(),
            word_bytes,
            makes_calls: self.data.assemblies.iter().any(|assembly| assembly.uses_stack),
        };
        translation.function.set_measured(self.is_measured);
        translation.run(&self);
        let vreg = |reg: Reg| translation.vregs[reg.is_virtual().then(|| reg.index())?];
        translation.function.values = self.values.iter().map(|&reg| vreg(reg?)).collect();
        self.data.makes_calls = translation.makes_calls;
        (translation.function, self.data)
    }

    fn number_blocks(&mut self) -> Vec<Option<Block>> {
        let mut positions = vec![None; self.blocks.len()];
        positions[0] = Some(Block(0));
        let mut worklist = vec![Block(0)];
        while let Some(block) = worklist.pop() {
            let successors = match self.entries[self.blocks[block.index()].entries.end - 1].0 {
                Entry::Inst(terminator) => self.data.successors(&terminator),
                Entry::Jump(target) => smallvec::smallvec![target],
                entry => unreachable!("{entry:?} ends no block"),
            };
            for successor in successors {
                if positions[successor.index()].replace(successor).is_none() {
                    worklist.push(successor);
                }
            }
        }
        self.layout.retain(|block| positions[block.index()].is_some());
        for (position, block) in self.layout.iter().enumerate() {
            positions[block.index()] = Some(Block(position as u32));
        }
        let tables = self.data.jump_tables.iter_mut().map(|table| &mut table.targets);
        for list in tables.chain(self.data.assemblies.iter_mut().map(|asm| &mut asm.labels)) {
            // The list of an unreachable instruction ends up empty.
            *list = list.iter().filter_map(|target| positions[target.index()]).collect();
        }
        positions
    }
}

struct Translation<I> {
    function: Function<I, NodeId>,
    vregs: Vec<Option<VReg>>,
    /// Each block's place in the layout, unless it is unreachable.
    positions: Vec<Option<Block>>,
    operands: Vec<Operand>,
    word_bytes: u32,
    makes_calls: bool,
}

impl<I: Instruction> Translation<I> {
    fn run(&mut self, code: &MachineCode<I>) {
        let mut extras = SmallVec::<[(Reg, Role); 16]>::new();
        for block in code.layout.iter().map(|block| &code.blocks[block.index()]) {
            let mut is_open = false;
            for &(entry, location) in &code.entries[block.entries.clone()] {
                match entry {
                    Entry::Removed => continue,
                    Entry::Operand(reg, role) => {
                        extras.push((reg, role));
                        continue;
                    }
                    _ if is_open => {}
                    _ => {
                        let opening = matches!(entry, Entry::Parameters);
                        let params = self.parameters(if opening { &extras } else { &[] });
                        self.function.begin_block(block.frequency, block.cold, &params);
                        is_open = true;
                    }
                }
                match entry {
                    Entry::Inst(inst) => self.instruction(inst, &extras, location, &code.data),
                    Entry::Jump(target) => {
                        let arguments: SmallVec<[VReg; 8]> =
                            extras.iter().map(|&(reg, _)| self.vreg(reg)).collect();
                        self.function.jump(self.position(target), &arguments);
                        self.function.locate_jump(location);
                    }
                    _ => {}
                }
                extras.clear();
            }
        }
        for &(alias, original) in &code.aliases {
            let (alias, original) = (self.vreg(alias), self.vreg(original));
            self.function.copy(alias, original);
        }
    }

    fn position(&self, block: Block) -> Block {
        self.positions[block.index()].expect("it is reachable")
    }

    fn parameters(&mut self, extras: &[(Reg, Role)]) -> SmallVec<[Operand; 8]> {
        let operand = |&(reg, role): &(Reg, Role)| match role {
            Role::Write => Operand::def_any(self.vreg(reg)),
            _ => role.operand(self.vreg(reg)),
        };
        extras.iter().map(operand).collect()
    }

    fn instruction(
        &mut self,
        mut inst: I,
        extras: &[(Reg, Role)],
        location: NodeId,
        data: &FunctionData,
    ) {
        if let Some(dst) = inst.as_rematerialisable() {
            let dst = self.vreg(dst);
            // Equal constants must compare equal, whichever register they were made for.
            inst.visit(|reg, _| {
                *reg = match reg.vector_bytes() {
                    Some(bytes) => Reg::virtual_vector(0, bytes),
                    None => Reg::virtual_general(0),
                }
            });
            return self.function.push_remat(inst, dst, location);
        }
        self.makes_calls |= inst.is_call();
        let terminator = inst.as_control().filter(|control| control.is_terminator()).copied();
        if let Some(mut control) = terminator {
            control.visit_targets(|target| *target = self.position(*target));
            inst = I::from_control(control);
        }
        self.operands.clear();
        inst.visit(|reg, role| self.add_operand(*reg, role));
        extras.iter().for_each(|&(reg, role)| self.add_operand(reg, role));
        if terminator.is_some() {
            let successors = data.successors(&inst);
            self.function.terminate(inst, &self.operands, inst.clobbers(), &successors, location);
        } else {
            self.function.push_clobbering(inst, &self.operands, inst.clobbers(), location);
        }
    }

    fn add_operand(&mut self, reg: Reg, role: Role) {
        let vreg = self.vreg(reg);
        self.operands.push(role.operand(vreg));
    }

    fn vreg(&mut self, reg: Reg) -> VReg {
        *self.vregs[reg.index()].get_or_insert_with(|| {
            let bytes = reg.vector_bytes().unwrap_or(self.word_bytes);
            self.function.new_vreg(reg.class(), bytes as u8)
        })
    }
}
