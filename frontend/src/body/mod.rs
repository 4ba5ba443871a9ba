//! One function's LLVM instructions, decoded and type-checked but not yet translated.
//!
//! Bitcode lists blocks in no useful order, and puts an instruction's metadata after the whole
//! body, so a body is decoded into flat vectors before it is translated.

mod annotations;
mod decode;

use std::ops::Range;

use crate::module::attributes::AttributeListId;
use crate::module::constants::{Constants, ValueId};
use crate::module::metadata::{MetadataId, Table};
use crate::module::types::TypeId;

pub use decode::decode;

/// A checked number of a basic block. The entry is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(pub u32);

/// A run of values or blocks in one of the body's pools.
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    start: u32,
    end: u32,
}

impl List {
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What loads, stores and atomic instructions have in common.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: ValueId,
    pub align: u32,
    pub is_volatile: bool,
    /// In bitcode's numbering, where zero means not atomic.
    pub ordering: u8,
}

/// `cmpxchg`. The access has the ordering for success.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub access: Access,
    pub expected: ValueId,
    pub new: ValueId,
    pub failure_ordering: u8,
    pub is_weak: bool,
}

/// What `call`, `invoke` and `callbr` have in common.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub callee: ValueId,
    pub function_type: TypeId,
    pub attributes: AttributeListId,
    pub arguments: List,
    pub convention: u16,
    pub is_must_tail: bool,
    pub has_bundle: bool,
    /// `nsz`: either zero will do as a result.
    pub ignores_sign_of_zero: bool,
}

/// An operation. Opcodes, predicates and flags keep bitcode's numbering. A terminator's targets
/// are the successors of its block.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Binary {
        opcode: u8,
        flags: u8,
        left: ValueId,
        right: ValueId,
    },
    Negate(ValueId),
    Cast {
        opcode: u8,
        flags: u8,
        operand: ValueId,
    },
    Compare {
        predicate: u8,
        left: ValueId,
        right: ValueId,
    },
    Select {
        condition: ValueId,
        if_true: ValueId,
        if_false: ValueId,
    },
    Freeze(ValueId),
    /// `getelementptr`; the operands are the base and the indices.
    Address {
        flags: u8,
        element: TypeId,
        operands: List,
    },
    /// The indices are in the pool of numbers.
    ExtractValue {
        aggregate: ValueId,
        indices: List,
    },
    InsertValue {
        aggregate: ValueId,
        value: ValueId,
        indices: List,
    },
    ExtractElement {
        vector: ValueId,
        index: ValueId,
    },
    InsertElement {
        vector: ValueId,
        value: ValueId,
        index: ValueId,
    },
    Shuffle {
        left: ValueId,
        right: ValueId,
        mask: ValueId,
    },
    Phi {
        values: List,
        blocks: List,
    },
    Alloca {
        element: TypeId,
        count: ValueId,
        align: u32,
    },
    Load(Access),
    Store(Access, ValueId),
    CompareExchange(Exchange),
    ReadModifyWrite {
        access: Access,
        opcode: u8,
        value: ValueId,
    },
    Fence {
        ordering: u8,
        is_single_thread: bool,
    },
    Call(Call),
    LandingPad {
        catches: List,
        has_filter: bool,
    },

    Return(Option<ValueId>),
    Jump,
    /// Goes to the first successor if true.
    Branch(ValueId),
    /// The first successor is the default, and one follows for each case.
    Switch {
        value: ValueId,
        cases: List,
    },
    /// The successors are the normal one and the landing pad.
    Invoke(Call),
    /// The first successor is the one that the assembly falls through to.
    CallBranch(Call),
    Resume(ValueId),
    Unreachable,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    /// The type of the result, which is `void` if there is none.
    pub ty: TypeId,
    /// Meaningless if there is no result.
    pub result: ValueId,
    /// An index into [`Body::locations`] plus one, or zero.
    pub location: u32,
    /// An index into [`Body::annotations`].
    annotations: u32,
}

/// The metadata attached to an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annotations {
    /// Half-open and wrapping, with sign-extended bounds.
    pub range: Option<(u64, u64)>,
    /// One for each successor, in the pool of numbers.
    pub weights: List,
    pub is_non_null: bool,
    pub is_invariant: bool,
    /// `!noundef`
    pub is_defined: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct BasicBlock {
    instructions: List,
    successors: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugLocation {
    pub line: u32,
    pub column: u32,
    pub scope: MetadataId,
    pub inlined_at: Option<MetadataId>,
}

/// Says where a variable is: `#dbg_declare` for all its life, or `#dbg_value` from here on.
#[derive(Clone, Copy, Debug)]
pub struct DebugRecord {
    /// The index of the instruction that it precedes.
    pub before: u32,
    pub is_declaration: bool,
    pub location: MetadataId,
    pub variable: MetadataId,
    pub expression: MetadataId,
    pub operand: DebugOperand,
}

#[derive(Clone, Copy, Debug)]
pub enum DebugOperand {
    Value(ValueId),
    Metadata(MetadataId),
}

pub struct Body<'a> {
    pub blocks: Vec<BasicBlock>,
    instructions: Vec<Instruction>,
    /// The number of the first parameter.
    pub first_value: ValueId,
    /// The type of each parameter, constant and result.
    pub value_types: Vec<TypeId>,
    pub constants: Constants,
    pub first_constant: ValueId,
    /// Empty unless locations were asked for.
    pub locations: Vec<DebugLocation>,
    /// Likewise. In the order of their instructions.
    debug_records: Vec<DebugRecord>,
    /// The function's own metadata; empty unless something needed it.
    pub metadata: Table<'a>,
    pub subprogram: Option<MetadataId>,
    /// The first is empty.
    annotations: Vec<Annotations>,
    value_pool: Vec<ValueId>,
    block_pool: Vec<BlockId>,
    number_pool: Vec<u32>,
}

impl Body<'_> {
    pub fn instructions(&self, block: BlockId) -> &[Instruction] {
        &self.instructions[self.blocks[block.0 as usize].instructions.range()]
    }

    /// The block's debug records, and the index of its first instruction.
    pub fn debug_records(&self, block: BlockId) -> (&[DebugRecord], u32) {
        let List { start, end } = self.blocks[block.0 as usize].instructions;
        let position = |index| self.debug_records.partition_point(|record| record.before < index);
        (&self.debug_records[position(start)..position(end)], start)
    }

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.block_list(self.blocks[block.0 as usize].successors)
    }

    pub fn annotations(&self, instruction: &Instruction) -> &Annotations {
        &self.annotations[instruction.annotations as usize]
    }

    pub fn values(&self, list: List) -> &[ValueId] {
        &self.value_pool[list.range()]
    }

    pub fn block_list(&self, list: List) -> &[BlockId] {
        &self.block_pool[list.range()]
    }

    pub fn numbers(&self, list: List) -> &[u32] {
        &self.number_pool[list.range()]
    }
}

/// Appends to a pool and returns the new run.
fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> List {
    let start = pool.len() as u32;
    pool.extend(items);
    List { start, end: pool.len() as u32 }
}
