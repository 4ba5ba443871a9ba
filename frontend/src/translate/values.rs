//! The nodes that stand for each LLVM value, constants included.

use brine_middle::builder::Variable;
use brine_middle::ir::{BlockId, NodeId, Op, Values};
use smallvec::{SmallVec, smallvec};

use super::Translator;
use crate::body::{Body, List};
use crate::error::{Result, damaged, ensure};
use crate::legalize::{Shape, Value};
use crate::module::constants::{Constant, ValueId};
use crate::module::globals::Linkage;
use crate::module::types::TypeId;

#[derive(Clone, Copy)]
enum Definition {
    /// A constant, or a value that is not translated yet.
    None,
    One(NodeId),
    Several {
        start: u32,
        len: u32,
    },
    /// An index into `Definitions::by_path`.
    ByPath(u32),
}

/// The parts of the parameters and of the results so far.
pub struct Definitions {
    first: ValueId,
    list: Vec<Definition>,
    pool: Vec<NodeId>,
    by_path: Vec<Vec<Variable>>,
}

impl Definitions {
    pub fn new(body: &Body) -> Definitions {
        let list = vec![Definition::None; body.value_types.len()];
        Definitions { first: body.first_value, list, pool: Vec::new(), by_path: Vec::new() }
    }

    #[inline]
    pub fn define(&mut self, value: ValueId, parts: &[NodeId]) {
        self.list[(value.0 - self.first.0) as usize] = match parts {
            &[node] => Definition::One(node),
            _ => {
                self.pool.extend(parts);
                Definition::Several {
                    start: (self.pool.len() - parts.len()) as u32,
                    len: parts.len() as u32,
                }
            }
        };
    }

    /// Defines a value whose nodes depend on the path that leads to its use.
    pub fn define_by_path(&mut self, value: ValueId, variables: Vec<Variable>) {
        self.list[(value.0 - self.first.0) as usize] =
            Definition::ByPath(self.by_path.len() as u32);
        self.by_path.push(variables);
    }

    fn variables(&self, value: ValueId) -> Option<&[Variable]> {
        match self.list.get(value.0.wrapping_sub(self.first.0) as usize)? {
            &Definition::ByPath(index) => Some(&self.by_path[index as usize]),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, value: ValueId) -> Option<&[NodeId]> {
        match self.list.get(value.0.wrapping_sub(self.first.0) as usize)? {
            Definition::None | Definition::ByPath(_) => None,
            Definition::One(node) => Some(std::slice::from_ref(node)),
            &Definition::Several { start, len } => {
                Some(&self.pool[start as usize..][..len as usize])
            }
        }
    }
}

impl Translator<'_, '_> {
    /// The type of an operand, which decoding has shown to exist.
    #[inline]
    pub(super) fn type_of(&self, value: ValueId) -> TypeId {
        match value.0.checked_sub(self.body.first_value.0) {
            Some(local) => self.body.value_types[local as usize],
            None => self.module.value_type(value).expect("numbered below the function's values"),
        }
    }

    /// Checks that a node's definition dominates its use, as it need not in a damaged file.
    #[inline]
    fn available(&self, node: NodeId) -> Result<NodeId> {
        let builder = &self.emit.builder;
        let block = builder.block(node);
        ensure!(
            block == BlockId::ENTRY || builder.dominates(block, builder.current_block()),
            "a value is used where it is not defined"
        );
        Ok(node)
    }

    /// The node of a value whose type has a single part.
    #[inline]
    pub(super) fn node(&mut self, value: ValueId) -> Result<NodeId> {
        match self.definitions.get(value) {
            Some(parts) => self.available(parts[0]),
            None => Ok(self.make_parts(value)?[0]),
        }
    }

    #[inline]
    pub(super) fn parts(&mut self, value: ValueId) -> Result<Values> {
        match self.definitions.get(value) {
            Some(&[node]) => Ok(smallvec![self.available(node)?]),
            Some(parts) => parts.iter().map(|&node| self.available(node)).collect(),
            None => self.make_parts(value),
        }
    }

    fn make_parts(&mut self, value: ValueId) -> Result<Values> {
        match self.definitions.variables(value) {
            Some(variables) => {
                Ok(variables.iter().map(|&variable| self.emit.builder.read(variable)).collect())
            }
            None => self.constant(value, self.type_of(value)),
        }
    }

    /// Appends the parts of a value to a list.
    #[inline]
    pub(super) fn push_parts<A: smallvec::Array<Item = NodeId>>(
        &mut self,
        value: ValueId,
        list: &mut SmallVec<A>,
    ) -> Result<()> {
        match self.definitions.get(value) {
            Some(&[node]) => list.push(self.available(node)?),
            _ => list.extend(self.parts(value)?),
        }
        Ok(())
    }

    /// A scalar or a vector.
    #[inline]
    pub(super) fn value(&mut self, value: ValueId) -> Result<Value> {
        Ok(Value { shape: self.layout.shape(self.type_of(value))?, parts: self.parts(value)? })
    }

    pub(super) fn values<const N: usize>(&mut self, ids: [ValueId; N]) -> Result<[Value; N]> {
        let mut values = ids.map(|_| Value { shape: Shape::BOOL, parts: Values::new() });
        for (value, id) in values.iter_mut().zip(ids) {
            *value = self.value(id)?;
        }
        Ok(values)
    }

    pub(super) fn extract_value(&mut self, aggregate: ValueId, path: List) -> Result<Values> {
        let parts = self.parts(aggregate)?;
        let member = self.layout.member_parts(self.type_of(aggregate), self.body.numbers(path))?;
        Ok(Values::from_slice(&parts[member]))
    }

    pub(super) fn insert_value(
        &mut self,
        aggregate: ValueId,
        value: ValueId,
        path: List,
    ) -> Result<Values> {
        let mut parts = self.parts(aggregate)?;
        let member = self.layout.member_parts(self.type_of(aggregate), self.body.numbers(path))?;
        parts[member].copy_from_slice(&self.parts(value)?);
        Ok(parts)
    }

    /// Constants are made anew at each use, since at opt-level 0 their nodes may be pinned.
    /// Recursion ends because each member has a less deeply nested type.
    fn constant(&mut self, value: ValueId, ty: TypeId) -> Result<Values> {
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
            _ => {
                let address = self.constants.address(value)?;
                let Some(global) = address.global else {
                    return Ok(self.emit.constant(self.layout.shape(ty)?, address.offset).parts);
                };
                let base = self.global_address(global)?;
                Ok(smallvec![self.emit.builder.offset(base, address.offset)])
            }
        }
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
