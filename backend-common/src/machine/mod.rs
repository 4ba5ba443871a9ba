//! The machine IR: a function as selection leaves it, in blocks of a target's instructions.
//!
//! Instructions are in three-address SSA form, and hold their virtual registers. The condition flags
//! are implicit: an instruction that reads them follows the one that wrote them in the same block.
//!
//! The register allocator reads a summary of this, its own [`Function`](crate::regalloc::function).

mod control;
mod flags;
mod reg;
mod sweep;
mod translate;

use std::ops::Range;

use brine_middle::NodeId;
use smallvec::SmallVec;

pub use control::{Control, ControlOf, Unwind};
pub use flags::{FlagsContext, ReuseFlags};
pub use reg::{Reg, Role};

use crate::assembly::Assembly;
use crate::compiled::Blob;
use crate::registers::RegSet;

/// A block's number. Selection numbers blocks as it makes them, the graph's own coming first. From
/// allocation on, the number is the block's position in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(pub u32);

impl Block {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What the shared stages need to know of a target's instruction.
pub trait Instruction: Copy + std::fmt::Debug + PartialEq {
    /// Where a call goes.
    type Callee: Copy;
    /// What a conditional branch asks.
    type Test: Copy;

    /// The registers that the target's short instructions can name, if they cannot name all.
    const SHORT_REGISTERS: RegSet = RegSet::EMPTY;

    /// Whether it is likely to be shorter if its operands are in [`Self::SHORT_REGISTERS`].
    fn has_short_form(&self) -> bool {
        false
    }

    fn from_control(control: ControlOf<Self>) -> Self;

    fn as_control(&self) -> Option<&ControlOf<Self>>;

    /// Shows `visitor` the virtual registers, always in the same order.
    fn visit(&mut self, visitor: impl FnMut(&mut Reg, Role));

    /// Whether it matters even if its results and flags are unused.
    fn has_effect(&self) -> bool;

    fn reads_flags(&self) -> bool;

    fn writes_flags(&self) -> bool;

    /// An instruction that sets the same flags, and needs no register for a result if it can.
    fn without_result(self) -> Self;

    /// The result, if the instruction can be repeated anywhere in place of a reload.
    fn as_rematerialisable(&self) -> Option<Reg>;

    /// Whether it needs an aligned stack, and may change what is below that.
    fn is_call(&self) -> bool {
        matches!(self.as_control(), Some(Control::Call { .. }))
    }

    /// Whether it has a memory operand in the frame, or among the incoming arguments.
    fn addresses_frame(&self) -> bool;

    /// The registers that it changes besides its results.
    fn clobbers(&self) -> RegSet {
        match self.as_control() {
            Some(&Control::Call { clobbers, .. }) => clobbers,
            _ => RegSet::EMPTY,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry<I> {
    Inst(I),
    /// One more operand of the next entry that is not an `Operand`, after that one's own. This is
    /// how calls, returns and jumps get any number of them. Its owner must have an effect.
    Operand(Reg, Role),
    /// Opens a block, defining its phis or the values that arrive in fixed registers.
    Parameters,
    /// Its operands are the arguments of the target's phis.
    Jump(Block),
    Removed,
}

impl<I> Entry<I> {
    #[inline]
    pub fn as_inst(&self) -> Option<&I> {
        match self {
            Entry::Inst(inst) => Some(inst),
            _ => None,
        }
    }
}

/// The selector's output.
pub struct MachineCode<I> {
    /// In an order in which every definition precedes its uses. Each has the node that it was
    /// selected for.
    pub entries: Vec<(Entry<I>, NodeId)>,
    pub blocks: Vec<MachineBlock>,
    pub layout: Vec<Block>,
    /// Whether the blocks' frequencies come from a profile, and speed is the aim.
    pub is_measured: bool,
    /// For each virtual register, how many of its low bits may be set.
    pub significant_bits: Vec<u8>,
    /// Registers that have no definition, each with the one that holds its value.
    pub aliases: Vec<(Reg, Reg)>,
    /// The register of each node, if variables are bound to any.
    pub values: Vec<Option<Reg>>,
    pub data: FunctionData,
}

#[derive(Clone)]
pub struct MachineBlock {
    pub entries: Range<usize>,
    pub frequency: f32,
    pub cold: bool,
}

/// What emission needs besides the instructions.
#[derive(Default)]
pub struct FunctionData {
    /// Constants, and room for the jump tables.
    pub read_only: Blob,
    pub lookup_tables: Blob,
    pub jump_tables: Vec<JumpTable>,
    pub assemblies: Vec<Assembly>,
    /// The size and alignment of the largest block of arguments that is passed on the stack.
    pub outgoing_size: u32,
    pub outgoing_align: u32,
    /// Whether the stack must be aligned, and nothing be kept below it.
    pub makes_calls: bool,
    /// Whether it uses parts of vector registers that must be cleared before other code runs.
    pub uses_wide_vectors: bool,
    /// Registers that an epilogue may overwrite as it returns, if the target has a use for that.
    pub spare_at_return: RegSet,
}

pub struct JumpTable {
    /// Its place in the read-only data, where it holds 32-bit distances from its own start. `None` if
    /// the target's emitter puts it into the code.
    pub offset: Option<u32>,
    pub targets: Vec<Block>,
}

impl FunctionData {
    /// The blocks that `terminator` may go to, possibly repeated.
    fn successors<I: Instruction>(&self, terminator: &I) -> SmallVec<[Block; 4]> {
        let mut control = *terminator.as_control().expect("only such instructions end a block");
        let mut successors = SmallVec::new();
        control.visit_targets(|target| successors.push(*target));
        successors.extend_from_slice(match control {
            Control::JumpTable(table) => &self.jump_tables[table as usize].targets,
            Control::Assembly { index, .. } => &self.assemblies[index as usize].labels,
            _ => &[],
        });
        successors
    }
}
