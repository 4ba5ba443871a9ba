//! Constants, of the module or of one function.

use super::attributes::read_range;
use super::types::{TypeId, Types};
use crate::bitstream::{Cursor, Entry, Fields, PackedBytes, signed, text};
use crate::error::{Result, ensure, unknown};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

/// LLVM's number for a value: globals come first, then the module's constants, and inside a
/// function its parameters, its constants and the results of its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ValueId(pub u32);

/// A run of numbers in the pool of a [`Constants`].
#[derive(Clone, Copy, Debug)]
struct Run {
    start: u32,
    len: u32,
}

#[derive(Clone, Copy, Debug)]
enum Stored {
    Zero,
    Undefined,
    Integer(i64),
    Bytes(PackedBytes),
    Record { code: u32, fields: Run },
}

/// A view of one constant. Operands are numbers of other values, not yet checked.
#[derive(Clone, Copy, Debug)]
pub enum Constant<'c> {
    /// The address of the global with this index.
    Global(usize),
    Zero,
    /// `undef` or `poison`.
    Undefined,
    /// To be sign-extended or truncated to its type.
    Integer(i64),
    /// The bits of a wide integer or a float, low word first. Missing words are zero.
    Words(&'c [u64]),
    /// The start of an array of bytes, whose rest is zero.
    Bytes(PackedBytes),
    /// The bits of the first elements of an array or a vector, whose rest is zero.
    Elements(&'c [u64]),
    Aggregate(&'c [u64]),
    Cast {
        opcode: u8,
        operand: ValueId,
    },
    Binary {
        opcode: u8,
        left: ValueId,
        right: ValueId,
    },
    /// `getelementptr`, with a type and a value for the base and for each index.
    Address {
        element: u64,
        flags: u8,
        operands: &'c [u64],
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
    /// Another name for a global.
    Same(ValueId),
    InlineAsm(&'c [u64]),
    /// A kind of constant that brine cannot compile, in the words of a message.
    Unsupported(&'static str),
    /// The record has too few or too many fields.
    Malformed,
}

impl Constant<'_> {
    /// The constants that this one is made of.
    pub fn operands(self) -> SmallVec<[ValueId; 3]> {
        let value = |&field: &u64| ValueId(field as u32);
        match self {
            Constant::Aggregate(members) => members.iter().map(value).collect(),
            Constant::Address { operands, .. } => {
                operands.iter().skip(1).step_by(2).map(value).collect()
            }
            Constant::Cast { operand, .. } | Constant::Same(operand) => smallvec![operand],
            Constant::Binary { left, right, .. } => smallvec![left, right],
            Constant::ExtractElement { vector, index } => smallvec![vector, index],
            Constant::InsertElement { vector, value, index } => smallvec![vector, value, index],
            Constant::Shuffle { left, right, mask } => smallvec![left, right, mask],
            _ => SmallVec::new(),
        }
    }
}

/// An inline assembly constant.
pub struct InlineAsm {
    pub template: String,
    pub constraints: String,

    pub aligns_stack: bool,
    pub is_intel: bool,
    pub may_unwind: bool,
}

impl InlineAsm {
    pub fn read(record: &[u64]) -> Result<InlineAsm> {
        let mut fields = Fields::new(record);
        let (_function_type, flags) = (fields.next()?, fields.next()?);
        let mut string = || fields.next().and_then(|len| fields.take(len)).map(text);
        Ok(InlineAsm {
            template: string()?,
            constraints: string()?,

            aligns_stack: flags & 2 != 0,
            is_intel: flags & 4 != 0,
            may_unwind: flags & 8 != 0,
        })
    }
}

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const EXTRACT_ELEMENT: u32 = 14;
const INSERT_ELEMENT: u32 = 15;
const SHUFFLE: u32 = 16;
const RESIZING_SHUFFLE: u32 = 19;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const POISON: u32 = 26;
const DSO_LOCAL_EQUIVALENT: u32 = 27;
const NO_CFI: u32 = 29;
const INLINE_ASM: u32 = 30;
const GEP_WITH_RANGE: u32 = 31;
const GEP: u32 = 32;
const SIGNED_POINTER: u32 = 33;
const SIGNED_POINTER_2: u32 = 34;
const BYTE: u32 = 35;
const WIDE_BYTE: u32 = 36;

/// The constants of a CONSTANTS block, in order.
#[derive(Default)]
pub struct Constants {
    list: Vec<(TypeId, Stored)>,
    pool: Vec<u64>,
}

impl Constants {
    pub fn read(&mut self, mut cursor: Cursor, types: &Types, record: &mut Vec<u64>) -> Result<()> {
        let mut ty = types.i32;
        loop {
            let layout = match cursor.next()? {
                Entry::End => return Ok(()),
                Entry::Block(block) => return Err(unknown!("block {} among constants", block.id)),
                Entry::Record(layout) => layout,
            };
            if let STRING | C_STRING = cursor.peek_code(layout)?
                && let Some((_, bytes)) = cursor.packed_record(layout)?
            {
                self.list.push((ty, Stored::Bytes(bytes)));
                continue;
            }
            let code = cursor.record(layout, record)?;
            let mut fields = Fields::new(record);
            let start = self.pool.len();
            let stored = match code {
                SET_TYPE => {
                    ty = types.id(fields.next()?)?;
                    continue;
                }
                NULL => Stored::Zero,
                UNDEF | POISON => Stored::Undefined,
                INTEGER | BYTE => Stored::Integer(signed(fields.next()?)),
                WIDE_INTEGER..=CAST
                | EXTRACT_ELEMENT..=SHUFFLE
                | RESIZING_SHUFFLE
                | BLOCK_ADDRESS
                | DATA
                | DSO_LOCAL_EQUIVALENT
                | NO_CFI..=WIDE_BYTE => {
                    match code {
                        WIDE_INTEGER | WIDE_BYTE => {
                            self.pool.extend(record.iter().map(|&w| signed(w) as u64))
                        }
                        GEP | GEP_WITH_RANGE => {
                            self.pool.extend(fields.take(2)?);
                            if code == GEP_WITH_RANGE {
                                let bits = fields.next()?;
                                read_range(&mut fields, bits)?;
                            }
                            self.pool.extend(fields.rest());
                        }
                        _ => self.pool.extend(fields.rest()),
                    }
                    ensure!(self.pool.len() <= u32::MAX as usize, "there are too many constants");
                    let len = (self.pool.len() - start) as u32;
                    Stored::Record { code, fields: Run { start: start as u32, len } }
                }
                _ => return Err(unknown!("record {code} among constants")),
            };
            self.list.push((ty, stored));
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.list.iter().map(|entry| entry.0)
    }

    #[inline]
    pub fn type_of(&self, index: usize) -> Option<TypeId> {
        self.list.get(index).map(|entry| entry.0)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<(TypeId, Constant<'_>)> {
        let &(ty, stored) = self.list.get(index)?;
        let constant = match stored {
            Stored::Zero => Constant::Zero,
            Stored::Undefined => Constant::Undefined,
            Stored::Integer(value) => Constant::Integer(value),
            Stored::Bytes(bytes) => Constant::Bytes(bytes),
            Stored::Record { code, fields } => {
                decode(code, &self.pool[fields.start as usize..][..fields.len as usize])
            }
        };
        Some((ty, constant))
    }
}

fn decode(code: u32, fields: &[u64]) -> Constant<'_> {
    let value = |field: u64| ValueId(field as u32);
    match (code, fields) {
        (WIDE_INTEGER | WIDE_BYTE | FLOAT, _) => Constant::Words(fields),
        (AGGREGATE, _) => Constant::Aggregate(fields),
        (STRING | C_STRING | DATA, _) => Constant::Elements(fields),
        (BINARY, &[opcode, left, right, ..]) => {
            Constant::Binary { opcode: opcode as u8, left: value(left), right: value(right) }
        }
        (CAST, &[opcode, _, operand]) => {
            Constant::Cast { opcode: opcode as u8, operand: value(operand) }
        }
        (GEP | GEP_WITH_RANGE, &[element, flags, _, _, ..]) => {
            Constant::Address { element, flags: flags as u8, operands: &fields[2..] }
        }
        (EXTRACT_ELEMENT, &[_, vector, _, index]) => {
            Constant::ExtractElement { vector: value(vector), index: value(index) }
        }
        (INSERT_ELEMENT, &[vector, lane, _, index]) => Constant::InsertElement {
            vector: value(vector),
            value: value(lane),
            index: value(index),
        },
        (SHUFFLE | RESIZING_SHUFFLE, &[.., left, right, mask]) => {
            Constant::Shuffle { left: value(left), right: value(right), mask: value(mask) }
        }
        (DSO_LOCAL_EQUIVALENT | NO_CFI, &[_, global]) => Constant::Same(value(global)),
        (INLINE_ASM, _) => Constant::InlineAsm(fields),
        (BLOCK_ADDRESS, _) => Constant::Unsupported("the address of a block"),
        (SIGNED_POINTER | SIGNED_POINTER_2, _) => Constant::Unsupported("signed pointers"),
        _ => Constant::Malformed,
    }
}
