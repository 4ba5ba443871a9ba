//! A function as selection leaves it: blocks of instructions over virtual registers.

use std::ops::Range;

use brine_backend_common::compiled::Blob;
use brine_backend_common::mir::Block;
use brine_middle::LocationId;
use smallvec::SmallVec;

use crate::inline_asm::Assembly;
use crate::inst::Inst;
use crate::registers::Reg;

/// The selector's output. Blocks are numbered as they were made, the graph's own coming first.
#[derive(Default)]
pub struct MachineCode {
    /// In an order in which every definition precedes its uses. Removed ones are `None`.
    pub insts: Vec<(Option<Inst>, LocationId)>,
    pub blocks: Vec<MachineBlock>,
    pub layout: Vec<Block>,
    /// For each virtual register, how many of its low bits may be set.
    pub significant_bits: Vec<u8>,
    /// Registers that have no definition, each with the one that holds its value.
    pub aliases: Vec<(Reg, Reg)>,
    pub data: FunctionData,
}

#[derive(Clone)]
pub struct MachineBlock {
    pub insts: Range<usize>,
    pub frequency: f32,
    pub cold: bool,
}

/// What emission needs besides the instructions.
#[derive(Default)]
pub struct FunctionData {
    /// Constants, and room for the jump tables.
    pub read_only: Blob,
    pub jump_tables: Vec<JumpTable>,
    pub assemblies: Vec<Assembly>,
    /// The size and alignment of the largest block of arguments that is passed on the stack.
    pub outgoing_size: u32,
    pub outgoing_align: u32,
}

impl FunctionData {
    /// The blocks that `terminator` may go to, possibly repeated.
    pub fn successors(&self, mut terminator: Inst) -> SmallVec<[Block; 4]> {
        if let Inst::JumpTable { table, .. } = terminator {
            return self.jump_tables[table as usize].targets[..].into();
        }
        let mut successors = SmallVec::new();
        terminator.map_targets(|target| {
            successors.push(target);
            target
        });
        if let Inst::Assembly { index, .. } = terminator {
            successors.extend_from_slice(&self.assemblies[index as usize].labels);
        }
        successors
    }
}

/// A table of 32-bit distances from its own start.
pub struct JumpTable {
    /// Its place in the read-only data.
    pub offset: u32,
    pub targets: Vec<Block>,
}
