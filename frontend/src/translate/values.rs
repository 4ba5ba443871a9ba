//! The nodes that stand for each LLVM value.

use brine_middle::builder::Variable;
use brine_middle::ir::{BlockId, NodeId, Values};
use brine_middle::legalize::types::{Place, Shape, Value};
use smallvec::{SmallVec, smallvec};

use super::Translator;
use crate::body::{Body, List};
use crate::error::{Result, ensure};
use crate::module::constants::ValueId;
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
    /// An index into `Definitions::in_memory`.
    InMemory(u32),
}

/// The parts of the parameters and of the results so far.
pub struct Definitions {
    first: ValueId,
    list: Vec<Definition>,
    pool: Vec<NodeId>,
    by_path: Vec<Vec<Variable>>,
    in_memory: Vec<Place>,
}

impl Definitions {
    pub fn new(body: &Body) -> Definitions {
        let list = vec![Definition::None; body.value_types.len()];
        Definitions {
            first: body.first_value,
            list,
            pool: Vec::new(),
            by_path: Vec::new(),
            in_memory: Vec::new(),
        }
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

    /// Defines a value as the contents of a slot that nothing else writes.
    pub fn define_in_memory(&mut self, value: ValueId, place: Place) {
        self.list[(value.0 - self.first.0) as usize] =
            Definition::InMemory(self.in_memory.len() as u32);
        self.in_memory.push(place);
    }

    #[inline]
    pub fn place(&self, value: ValueId) -> Option<Place> {
        match self.list.get(value.0.wrapping_sub(self.first.0) as usize)? {
            &Definition::InMemory(index) => Some(self.in_memory[index as usize]),
            _ => None,
        }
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
            Definition::None | Definition::ByPath(_) | Definition::InMemory(_) => None,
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
            None => match self.definitions.place(value) {
                Some(place) => self.load_members(place, self.type_of(value)),
                None => self.constant(value, self.type_of(value)),
            },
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

    /// Restores the zeros above each integer of an odd width in a value.
    pub(super) fn clear_unused_bits(&mut self, ty: TypeId, mut parts: &mut [NodeId]) -> Result<()> {
        for (shape, _) in self.layout.leaves(ty)? {
            let (own, rest) = parts.split_at_mut(shape.parts(self.layout.registers).1);
            if self.emit.native(shape).is_none() && !shape.is_float() {
                for lane in own.chunks_mut(shape.scalar().parts(self.layout.registers).1) {
                    self.emit.clear_unused_bits(shape.lane_bits(), lane);
                }
            }
            parts = rest;
        }
        Ok(())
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
}
