//! The module's table of LLVM types, with their layout in memory.

use brine_middle::legalize::types::FloatKind;

use serde::{Deserialize, Serialize};
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::data_layout::DataLayout;
use crate::bitstream::{Cursor, Fields};
use crate::error::{Result, damaged, ensure, unknown, unsupported};

/// Bounds every recursion over types and constants.
const MAX_NESTING: u32 = 256;
/// The widest integer or vector that is computed with.
pub const MAX_VALUE_BITS: u32 = 1 << 16;
const MAX_LANES: u64 = 1 << 12;

/// A checked index into [`Types`]. Equal types have equal ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: TypeId,
    pub offset: u64,
}

#[derive(Debug)]
pub struct FunctionType {
    pub result: TypeId,
    pub parameters: Box<[TypeId]>,
    pub is_variadic: bool,
}

#[derive(Debug)]
pub enum TypeKind {
    Void,
    Integer(u32),
    Pointer,
    Float(FloatKind),
    Vector {
        lanes: u32,
        element: TypeId,
    },
    Array {
        len: u64,
        element: TypeId,
    },
    Struct(Box<[Member]>),
    Function(FunctionType),
    Metadata,
    /// A type that is an error only once a value of it is met.
    Other(&'static str),
}

#[derive(Debug)]
pub struct TypeInfo {
    pub kind: TypeKind,
    /// The distance between array elements, in bytes.
    pub size: u64,
    pub align: u32,
    /// The width of a scalar or a vector, and zero for other types.
    pub bits: u32,
    /// The number of members of an aggregate, at all depths.
    pub member_count: u64,
    nesting: u32,
}

pub struct Types {
    list: Vec<TypeInfo>,
    /// Instructions leave out result types that follow from their operands, so these are looked up.
    vectors: FxHashMap<(u32, TypeId), TypeId>,
    pairs: FxHashMap<(TypeId, TypeId), TypeId>,
    pub void: TypeId,
    pub boolean: TypeId,
    pub i32: TypeId,
    pub pointer: TypeId,
}

impl Index<TypeId> for Types {
    type Output = TypeInfo;

    fn index(&self, id: TypeId) -> &TypeInfo {
        &self.list[id.0 as usize]
    }
}

impl Types {
    /// Reads a TYPE block.
    pub fn read(mut cursor: Cursor, layout: &DataLayout) -> Result<Types> {
        let unknown = TypeId(u32::MAX);
        let mut types = Types {
            list: Vec::new(),
            vectors: FxHashMap::default(),
            pairs: FxHashMap::default(),
            void: unknown,
            boolean: unknown,
            i32: unknown,
            pointer: unknown,
        };
        let mut fields = Vec::new();
        while let Some(code) = cursor.next_record(&mut fields)? {
            types.add(code, Fields::new(&fields), layout)?;
        }
        let implied =
            [(types.void, 2, 0), (types.boolean, 7, 1), (types.i32, 7, 32), (types.pointer, 25, 0)];
        for (id, code, field) in implied {
            if id == unknown {
                types.add(code, Fields::new(&[field]), layout)?;
            }
        }
        Ok(types)
    }

    #[inline]
    pub fn id(&self, field: u64) -> Result<TypeId> {
        ensure!(field < self.list.len() as u64, "type {field} is not defined");
        Ok(TypeId(field as u32))
    }

    pub fn function(&self, id: TypeId) -> Result<&FunctionType> {
        match &self[id].kind {
            TypeKind::Function(function) => Ok(function),
            _ => Err(damaged!("a function has the type `{}`", self.name(id))),
        }
    }

    /// The number of bytes that a load or a store covers, which for a scalar leaves out padding.
    pub fn stored_size(&self, id: TypeId) -> u64 {
        match self[id].bits {
            0 => self[id].size,
            bits => bits.div_ceil(8).into(),
        }
    }

    /// The element type of a vector, or else the type itself.
    pub fn scalar(&self, id: TypeId) -> TypeId {
        match self[id].kind {
            TypeKind::Vector { element, .. } => element,
            _ => id,
        }
    }

    pub fn lanes(&self, id: TypeId) -> Option<u32> {
        match self[id].kind {
            TypeKind::Vector { lanes, .. } => Some(lanes),
            _ => None,
        }
    }

    pub fn vector(&self, lanes: u32, element: TypeId) -> Result<TypeId> {
        let found = self.vectors.get(&(lanes, element)).copied();
        found.ok_or_else(|| damaged!("an instruction's vector type is not defined"))
    }

    /// The type `{ value, i1 }`.
    pub fn with_flag(&self, value: TypeId) -> Result<TypeId> {
        let found = self.pairs.get(&(value, self.boolean)).copied();
        found.ok_or_else(|| damaged!("an instruction's result type is not defined"))
    }

    /// The number of fields of a struct, or of elements of an array or a vector.
    pub fn len_of(&self, id: TypeId) -> Result<u64> {
        match &self[id].kind {
            TypeKind::Struct(members) => Ok(members.len() as u64),
            &TypeKind::Array { len, .. } => Ok(len),
            &TypeKind::Vector { lanes, .. } => Ok(lanes.into()),
            _ => Err(damaged!("`{}` has no members", self.name(id))),
        }
    }

    /// A field of a struct, or an element of an array or a vector.
    pub fn member(&self, id: TypeId, index: u64) -> Result<Member> {
        let element = |ty: TypeId| Member { ty, offset: index * self[ty].size };
        let found = match &self[id].kind {
            TypeKind::Struct(members) => members.get(index as usize).copied(),
            &TypeKind::Array { len, element: ty } if index < len => Some(element(ty)),
            &TypeKind::Vector { lanes, element: ty } if index < lanes.into() => Some(element(ty)),
            _ => None,
        };
        found.ok_or_else(|| damaged!("`{}` has no member {index}", self.name(id)))
    }

    /// The type as LLVM prints it, for messages. Aggregates are abridged.
    pub fn name(&self, id: TypeId) -> String {
        match self[id].kind {
            TypeKind::Void => "void".into(),
            TypeKind::Integer(bits) => format!("i{bits}"),
            TypeKind::Pointer => "ptr".into(),
            TypeKind::Float(FloatKind::Half) => "half".into(),
            TypeKind::Float(FloatKind::BFloat) => "bfloat".into(),
            TypeKind::Float(FloatKind::Single) => "float".into(),
            TypeKind::Float(FloatKind::Double) => "double".into(),
            TypeKind::Float(FloatKind::Quad) => "fp128".into(),
            TypeKind::Vector { lanes, element } => format!("<{lanes} x {}>", self.name(element)),
            TypeKind::Array { len, element } => format!("[{len} x {}]", self.name(element)),
            TypeKind::Struct(_) => "{ .. }".into(),
            TypeKind::Function(_) => "function".into(),
            TypeKind::Metadata => "metadata".into(),
            TypeKind::Other(name) => name.into(),
        }
    }

    fn add(&mut self, code: u32, mut fields: Fields, layout: &DataLayout) -> Result<()> {
        let id = TypeId(self.list.len() as u32);
        let sizeless =
            |kind| TypeInfo { kind, size: 0, align: 1, bits: 0, member_count: 0, nesting: 0 };
        let other = |name| sizeless(TypeKind::Other(name));
        let sized = |kind, bits: u32, align: u32| {
            let size = bits.div_ceil(8).next_multiple_of(align).into();
            TypeInfo { kind, size, align, bits, member_count: 0, nesting: 0 }
        };
        let float = |kind: FloatKind| {
            sized(TypeKind::Float(kind), kind.bits(), layout.float_align(kind.bits()))
        };
        let info = match code {
            // The number of entries, and the name of the next struct.
            1 | 19 => return Ok(()),
            2 => {
                self.void = id;
                sizeless(TypeKind::Void)
            }
            3 => float(FloatKind::Single),
            4 => float(FloatKind::Double),
            5 => other("label"),
            6 => other("opaque"),
            // The second is `b8` and its kin, which hold any bytes, as the graph's integers do.
            7 | 27 => {
                let bits = fields.next()?;
                if !(1..=u32::MAX.into()).contains(&bits) {
                    return Err(unsupported!("the type `i{bits}`"));
                }
                match (code, bits) {
                    (7, 1) => self.boolean = id,
                    (7, 32) => self.i32 = id,
                    _ => {}
                }
                let bits = bits as u32;
                sized(TypeKind::Integer(bits), bits, layout.integer_align(bits))
            }
            10 => float(FloatKind::Half),
            11 => {
                let (len, element) = (fields.next()?, self.id(fields.next()?)?);
                let TypeInfo { size, align, member_count, nesting, .. } = self[element];
                let member_count = member_count.saturating_add(1).saturating_mul(len);
                let size = checked_size(size.checked_mul(len))?;
                let kind = TypeKind::Array { len, element };
                TypeInfo { kind, size, align, bits: 0, member_count, nesting: nesting + 1 }
            }
            12 => {
                let (lanes, element) = (fields.next()?, self.id(fields.next()?)?);
                let lane_bits = self[element].bits;
                if fields.or_zero() != 0 {
                    other("<vscale x ..>")
                } else if !(1..=MAX_LANES).contains(&lanes)
                    || lanes * u64::from(lane_bits) > MAX_VALUE_BITS.into()
                {
                    return Err(unsupported!("vectors of {lanes} lanes of {lane_bits} bits"));
                } else {
                    ensure!(lane_bits > 0 && self.lanes(element).is_none(), "a lane is no scalar");
                    let (lanes, bits) = (lanes as u32, lanes as u32 * lane_bits);
                    self.vectors.insert((lanes, element), id);
                    sized(TypeKind::Vector { lanes, element }, bits, layout.vector_align(bits))
                }
            }
            13 => TypeInfo {
                bits: 0,
                ..sized(TypeKind::Other("x86_fp80"), 80, layout.float_align(80))
            },
            14 => float(FloatKind::Quad),
            15 => other("ppc_fp128"),
            16 => sizeless(TypeKind::Metadata),
            18 | 20 => {
                let is_packed = fields.next()? != 0;
                if let (18, false, &[first, second]) = (code, is_packed, fields.rest()) {
                    self.pairs.insert((self.id(first)?, self.id(second)?), id);
                }
                self.lay_out_struct(fields.rest(), is_packed)?
            }
            21 => {
                let (is_variadic, result) = (fields.next()? != 0, self.id(fields.next()?)?);
                let parameters =
                    fields.rest().iter().map(|&ty| self.id(ty)).collect::<Result<_>>()?;
                sizeless(TypeKind::Function(FunctionType { result, parameters, is_variadic }))
            }
            22 => other("token"),
            23 => float(FloatKind::BFloat),
            24 => other("x86_amx"),
            25 if fields.next()? == 0 => {
                self.pointer = id;
                sized(TypeKind::Pointer, layout.pointer_size * 8, layout.pointer_align)
            }
            25 => other("ptr addrspace(..)"),
            26 => other("target(..)"),
            _ => return Err(unknown!("record {code} among types")),
        };
        if info.nesting > MAX_NESTING {
            return Err(unsupported!("types nested more than {MAX_NESTING} deep"));
        }
        self.list.push(info);
        Ok(())
    }

    fn lay_out_struct(&self, fields: &[u64], is_packed: bool) -> Result<TypeInfo> {
        let (mut size, mut align, mut member_count, mut nesting) =
            (0u64, 1, fields.len() as u64, 0);
        let mut members = Vec::with_capacity(fields.len());
        for &field in fields {
            let ty = self.id(field)?;
            let member_align = if is_packed { 1 } else { self[ty].align };
            let offset = size.next_multiple_of(member_align.into());
            members.push(Member { ty, offset });
            size = checked_size(offset.checked_add(self[ty].size))?;
            align = align.max(member_align);
            member_count = member_count.saturating_add(self[ty].member_count);
            nesting = nesting.max(self[ty].nesting + 1);
        }
        let size = size.next_multiple_of(align.into());
        Ok(TypeInfo {
            kind: TypeKind::Struct(members.into()),
            size,
            align,
            bits: 0,
            member_count,
            nesting,
        })
    }
}

fn checked_size(size: Option<u64>) -> Result<u64> {
    size.filter(|&size| size <= 1 << 62).ok_or_else(|| damaged!("a type is too large"))
}
