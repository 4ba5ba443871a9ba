//! How LLVM's types are flattened into lists of the graph's types.

use brine_middle::ir::Type;
use brine_middle::legalize::types::{Lane, Shape};
use brine_middle::{Registers, Runtime};
use brine_platform::FloatAbi;
use smallvec::SmallVec;

use crate::error::{Result, unsupported};
use crate::module::types::{MAX_VALUE_BITS, TypeId, TypeKind, Types};

/// The most members, at all depths, of an aggregate that is used as a value.
const MAX_MEMBERS: u64 = 1 << 12;

/// The scalars and vectors in a type, with their offsets in bytes.
pub type Leaves = SmallVec<[(Shape, u64); 4]>;

#[derive(Clone, Copy)]
pub struct Layout<'t> {
    pub types: &'t Types,
    pub registers: Registers,
    pub runtime: Runtime,
}

impl Layout<'_> {
    /// How a signature that passes floats by `abi` flattens types.
    #[inline]
    pub fn for_calls(self, abi: FloatAbi) -> Self {
        Layout { registers: self.registers.for_calls(abi), ..self }
    }

    #[inline]
    pub fn word(self) -> Type {
        self.registers.word
    }

    #[inline]
    pub fn as_shape(self, ty: TypeId) -> Option<Shape> {
        let lane = |ty: TypeId| match self.types[ty].kind {
            TypeKind::Integer(..=MAX_VALUE_BITS) | TypeKind::Pointer => {
                Some(Lane::Int(self.types[ty].bits))
            }
            TypeKind::Float(kind) => Some(Lane::Float(kind)),
            _ => None,
        };
        Some(match self.types[ty].kind {
            TypeKind::Vector { lanes, element } => {
                Shape { lane: lane(element)?, lanes: lanes as u16 }
            }
            _ => Shape { lane: lane(ty)?, lanes: 0 },
        })
    }

    #[inline]
    pub fn shape(self, ty: TypeId) -> Result<Shape> {
        self.as_shape(ty)
            .ok_or_else(|| unsupported!("this use of the type `{}`", self.types.name(ty)))
    }

    /// The graph's type for a pointer, or for an integer that it does arithmetic on. Most values
    /// are these, and take a short path.
    #[inline]
    pub fn as_plain_integer(self, ty: TypeId) -> Option<Type> {
        match self.types[ty].kind {
            TypeKind::Pointer => Some(self.word()),
            TypeKind::Integer(bits @ 8..) if bits <= self.word().lane_bits() => Type::int(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn leaves(self, ty: TypeId) -> Result<Leaves> {
        if self.types[ty].member_count > MAX_MEMBERS {
            return Err(unsupported!("a value of more than {MAX_MEMBERS} members"));
        }
        let mut leaves = Leaves::new();
        self.add_leaves(ty, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(self, ty: TypeId, offset: u64, leaves: &mut Leaves) -> Result<()> {
        match &self.types[ty].kind {
            TypeKind::Void => {}
            TypeKind::Struct(members) => {
                for member in members {
                    self.add_leaves(member.ty, offset + member.offset, leaves)?;
                }
            }
            &TypeKind::Array { len, element } => {
                for index in 0..len {
                    self.add_leaves(element, offset + index * self.types[element].size, leaves)?;
                }
            }
            _ => leaves.push((self.shape(ty)?, offset)),
        }
        Ok(())
    }

    pub fn part_types(self, ty: TypeId) -> Result<SmallVec<[Type; 4]>> {
        let parts = self.leaves(ty)?.into_iter().map(|(shape, _)| shape.parts(self.registers));
        Ok(parts.flat_map(|(ty, count)| std::iter::repeat_n(ty, count)).collect())
    }

    #[inline]
    pub fn part_count(self, ty: TypeId) -> Result<usize> {
        if let Some(shape) = self.as_shape(ty) {
            return Ok(shape.parts(self.registers).1);
        }
        Ok(self.leaves(ty)?.iter().map(|(shape, _)| shape.parts(self.registers).1).sum())
    }

    /// Which of an aggregate's parts belong to the member at the end of a path.
    pub fn member_parts(self, mut ty: TypeId, path: &[u32]) -> Result<std::ops::Range<usize>> {
        let mut start = 0;
        for &index in path {
            for earlier in 0..index {
                start += self.part_count(self.types.member(ty, earlier.into())?.ty)?;
            }
            ty = self.types.member(ty, index.into())?.ty;
        }
        Ok(start..start + self.part_count(ty)?)
    }
}
