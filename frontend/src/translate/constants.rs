//! The nodes for constants.
//!
//! LLVM folds arithmetic on the addresses of globals into constant expressions, such as
//! `sub (ptrtoint @end, ptrtoint @start)`, and likewise some casts of vectors. Few of them fit a
//! relocation, so each is translated as the instruction of the same name. The builder folds what it
//! can. Expressions may be deep and share operands, so they are walked with a worklist, and each is
//! translated once on a path.

use brine_middle::ir::{BlockId, NodeId, Op, Values};
use brine_middle::legalize::types::Value;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::Translator;
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::{Constant, ValueId};
use crate::module::globals::Linkage;
use crate::module::types::TypeId;

/// The parts of the nested expressions so far, and the block in which they were made.
pub type Expansions = FxHashMap<ValueId, (BlockId, Values)>;

impl Translator<'_, '_> {
    /// Simple constants are made anew at each use, since at opt-level 0 their nodes may be pinned.
    /// Recursion ends because each member has a less deeply nested type.
    pub(super) fn constant(&mut self, value: ValueId, ty: TypeId) -> Result<Values> {
        let found = self.constants.get(value);
        let (actual, constant) =
            found.ok_or_else(|| damaged!("a value is used before it is defined"))?;
        ensure!(actual == ty, "a constant has the wrong type");
        match (constant, self.layout.as_plain_integer(ty)) {
            (Constant::Global(index), _) => Ok(smallvec![self.global_address(index)?]),
            (Constant::Integer(number), Some(ty)) => {
                Ok(smallvec![self.emit.builder.constant(ty, number as u64)])
            }
            (Constant::Zero, Some(ty)) => Ok(smallvec![self.emit.builder.constant(ty, 0)]),
            (Constant::Integer(number), None) => {
                Ok(self.emit.constant(self.layout.shape(ty)?, number).parts)
            }
            (Constant::Words(words), _) => {
                Ok(self.emit.constant_from_words(self.layout.shape(ty)?, words, 0).parts)
            }
            (Constant::Zero | Constant::Undefined, _) => {
                let leaf = |(shape, _)| match constant {
                    Constant::Zero => self.emit.constant(shape, 0).parts,
                    _ => self.emit.undefined(shape).parts,
                };
                Ok(self.layout.leaves(ty)?.into_iter().flat_map(leaf).collect())
            }
            _ if self.expansion(value).is_some() => Ok(self.expansions[&value].1.clone()),
            (Constant::Aggregate(members), _) => self.composite(ty, |this, index, ty| {
                let member =
                    members.get(index).ok_or_else(|| damaged!("a constant lacks a member"))?;
                this.constant(ValueId(*member as u32), ty)
            }),
            (Constant::Elements(elements), _) => self.numbers(ty, elements),
            (Constant::Bytes(packed), _) => {
                let mut bytes = vec![0; packed.len as usize];
                packed.unpack(self.module.bytes, &mut bytes);
                self.numbers(ty, &bytes.into_iter().map(u64::from).collect::<Vec<_>>())
            }
            _ => self.expression(value),
        }
    }

    /// A constant expression, after the expressions within it.
    fn expression(&mut self, root: ValueId) -> Result<Values> {
        let constants = self.constants;
        let compound = |value| constants.get(value).filter(|(_, it)| !it.operands().is_empty());
        if constants.expect(root)?.1.operands().into_iter().all(|it| compound(it).is_none()) {
            return self.as_instruction(root);
        }
        // A depth-first search. An entry with `true` has had its operands pushed.
        let (mut pending, mut open) = (vec![(root, false)], FxHashSet::default());
        while let Some((value, is_ready)) = pending.pop() {
            let Some((ty, constant)) = compound(value) else { continue };
            if is_ready {
                let parts = match constant {
                    Constant::Aggregate(_) => self.constant(value, ty)?,
                    _ => self.as_instruction(value)?,
                };
                self.expansions.insert(value, (self.emit.builder.current_block(), parts));
                open.remove(&value);
            } else if self.expansion(value).is_none() {
                ensure!(open.insert(value), "a constant contains itself");
                pending.push((value, true));
                pending.extend(constant.operands().into_iter().map(|operand| (operand, false)));
            }
        }
        Ok(self.expansion(root).expect("it is made last").clone())
    }

    /// The parts that were made for a constant earlier on every path to here.
    fn expansion(&self, value: ValueId) -> Option<&Values> {
        let (builder, (block, parts)) = (&self.emit.builder, self.expansions.get(&value)?);
        builder.dominates(*block, builder.current_block()).then_some(parts)
    }

    /// Applies an expression's operator, after the checks that decoding makes of an instruction.
    fn as_instruction(&mut self, value: ValueId) -> Result<Values> {
        let (types, (ty, constant)) = (self.layout.types, self.constants.expect(value)?);
        let operands = constant.operands();
        let operand_types = operands.iter().map(|&operand| Ok(self.constants.expect(operand)?.0));
        let operand_types = operand_types.collect::<Result<SmallVec<[TypeId; 3]>>>()?;
        let is_vector = |ty| types.lanes(ty).is_some();
        let parts = match (constant, &operand_types[..]) {
            (Constant::Same(global), _) => self.parts(global)?,
            (Constant::Cast { opcode, operand }, _) => self.cast(opcode, 0, operand, ty)?,
            (Constant::Binary { opcode, left, right }, &[a, b]) if a == ty && b == ty => {
                self.binary(opcode, 0, left, right, ty)?
            }
            (Constant::Address { element, flags, .. }, &[base, ..])
                if types.scalar(base) == types.pointer && (base == ty || is_vector(ty)) =>
            {
                self.address(flags, types.id(element)?, &operands, ty)?
            }
            (Constant::ExtractElement { vector, index }, &[from, _]) if is_vector(from) => {
                let [vector, index] = self.values([vector, index])?;
                self.emit.extract(&vector, &index)?.parts
            }
            (Constant::InsertElement { vector, value, index }, &[into, lane, _])
                if is_vector(into) && types.scalar(into) == lane =>
            {
                let [vector, value, index] = self.values([vector, value, index])?;
                self.emit.insert(&vector, &value, &index)?.parts
            }
            (Constant::Shuffle { left, right, mask }, &[from, _, indices])
                if is_vector(from) && is_vector(indices) =>
            {
                self.shuffle(left, right, mask)?
            }
            (Constant::Unsupported(what), _) => return Err(unsupported!("{what}")),
            _ => return Err(damaged!("a constant of type `{}` is malformed", types.name(ty))),
        };
        let part_types = parts.iter().map(|&part| self.emit.builder.ty(part));
        ensure!(part_types.eq(self.layout.part_types(ty)?), "a constant has the wrong type");
        Ok(parts)
    }

    /// An array or a vector of the given numbers, followed by zeros.
    fn numbers(&mut self, ty: TypeId, numbers: &[u64]) -> Result<Values> {
        self.composite(ty, |this, index, ty| {
            let bits = numbers.get(index).copied().unwrap_or(0);
            Ok(this.emit.constant_from_words(this.layout.shape(ty)?, &[bits], 0).parts)
        })
    }

    /// A struct, an array or a vector of the members that `member` makes from their index and type.
    fn composite(
        &mut self,
        ty: TypeId,
        mut member: impl FnMut(&mut Self, usize, TypeId) -> Result<Values>,
    ) -> Result<Values> {
        let types = self.layout.types;
        let expected = self.layout.part_count(ty)?;
        let mut members = Vec::new();
        for index in 0..types.len_of(ty)? {
            members.push(member(self, index as usize, types.member(ty, index)?.ty)?);
        }
        let parts: Values = match self.layout.as_shape(ty) {
            Some(shape) => {
                let lane = |index: u16| Value {
                    shape: shape.scalar(),
                    parts: members[usize::from(index)].clone(),
                };
                self.emit.vector(shape, |_, index| Ok(lane(index)))?.parts
            }
            None => members.into_iter().flatten().collect(),
        };
        debug_assert_eq!(parts.len(), expected);
        Ok(parts)
    }

    #[inline]
    pub(super) fn global_address(&mut self, index: usize) -> Result<NodeId> {
        let (index, offset) = self.module.place_of(index);
        let global = &self.module.globals()[index];
        ensure!(!global.is_intrinsic(), "the address of `{}` is taken", global.name);
        let symbol = self.context.symbols[index];
        let base = self.emit.builder.address(match global.linkage {
            _ if global.is_thread_local => Op::ThreadLocal(symbol),
            Linkage::ExternWeak => Op::WeakAddress(symbol),
            _ => Op::Address(symbol),
        });
        Ok(if offset == 0 { base } else { self.emit.builder.offset(base, offset) })
    }
}
