//! Rust's types, as rustc describes them.

use brine_middle::debug::{
    Composite, Generic, Key, Member, Number, SourceType, TypeKind, Variant, Variants,
};

use super::{Describer, Node, Summary, code};
use crate::bitstream::signed;
use crate::error::{Result, ensure};
use crate::module::constants::Constant;
use crate::module::metadata::MetadataId;

/// DWARF's tags, which LLVM's records repeat.
mod tag {
    pub const ARRAY: u64 = 0x01;
    pub const ENUMERATION: u64 = 0x04;
    pub const MEMBER: u64 = 0x0d;
    pub const POINTER: u64 = 0x0f;
    pub const STRUCT: u64 = 0x13;
    pub const UNION: u64 = 0x17;
    pub const VARIANT_PART: u64 = 0x33;
}

/// The positions of the fields that derived and composite types share, and then of their own.
mod field {
    pub const TAG: usize = 1;
    pub const NAME: usize = 2;
    pub const SCOPE: usize = 5;
    pub const BASE: usize = 6;
    pub const SIZE: usize = 7;
    pub const ALIGN: usize = 8;
    pub const OFFSET: usize = 9;

    pub const DISCRIMINANT_VALUE: usize = 11;

    pub const ELEMENTS: usize = 11;
    pub const IMPLEMENTOR: usize = 13;
    pub const GENERICS: usize = 14;
    pub const IDENTIFIER: usize = 15;
    pub const DISCRIMINANT: usize = 16;
}

impl<'a> Describer<'_, 'a> {
    /// The key of a type that has an identifier, which is found without looking inside the type.
    pub(super) fn identify(&mut self, node: &Node) -> Result<Option<Summary>> {
        let identifier = node.fields[field::IDENTIFIER];
        if node.code != code::COMPOSITE_TYPE || identifier == 0 {
            return Ok(None);
        }
        let size = self.bytes(node, field::SIZE)?.try_into().unwrap_or(u32::MAX);
        Ok(Some(Summary { key: Key::of(self.string(identifier)?.as_bytes()), size }))
    }

    pub(super) fn source_type(&mut self, node: &Node) -> Result<SourceType<'a>> {
        let nameless = |kind| SourceType { namespace: None, name: "", size: 0, align: 0, kind };
        let fields = &node.fields;
        match node.code {
            code::BASIC_TYPE => {
                let [_, _, name, _, _, encoding, ..] = *fields;
                let (name, size) = (self.string(name)?, self.bytes(node, 3)?);
                Ok(SourceType { name, size, ..nameless(TypeKind::Primitive(encoding as u8)) })
            }
            code::SUBROUTINE_TYPE => {
                let mut types = self.list(fields[2])?.into_iter().map(|ty| self.key(ty));
                let result = types.next().transpose()?.flatten();
                Ok(nameless(TypeKind::Function {
                    result,
                    parameters: types.collect::<Result<_>>()?,
                }))
            }
            code::DERIVED_TYPE | code::COMPOSITE_TYPE => Ok(SourceType {
                namespace: self.key(fields[field::SCOPE])?,
                name: self.string(fields[field::NAME])?,
                size: self.bytes(node, field::SIZE)?,
                align: (fields[field::ALIGN] / 8) as u32,
                kind: self.kind(node)?,
            }),
            _ => Ok(nameless(TypeKind::Unspecified)),
        }
    }

    fn kind(&mut self, node: &Node) -> Result<TypeKind<'a>> {
        let base = self.key(node.fields[field::BASE])?;
        Ok(match (node.code, node.fields[field::TAG]) {
            (code::DERIVED_TYPE, tag::POINTER) => TypeKind::Pointer(base),
            (code::COMPOSITE_TYPE, tag::STRUCT) => TypeKind::Struct(self.composite(node)?),
            (code::COMPOSITE_TYPE, tag::UNION) => TypeKind::Union(self.composite(node)?),
            (code::COMPOSITE_TYPE, tag::ARRAY) => {
                let range = self.list(node.fields[field::ELEMENTS])?.first().copied();
                let [_, count, ..] = self.operand(range.unwrap_or(0))?.fields;
                let length = self.number(count)?.and_then(|count| i64::try_from(count).ok());
                TypeKind::Array { element: base, length: length.map(|length| length as u64) }
            }
            (code::COMPOSITE_TYPE, tag::ENUMERATION) => {
                let values = self.list(node.fields[field::ELEMENTS])?.into_iter();
                let values = values.map(|value| self.enumerator(value)).collect::<Result<_>>()?;
                TypeKind::Enumeration { underlying: base, values }
            }
            _ => TypeKind::Unspecified,
        })
    }

    fn composite(&mut self, node: &Node) -> Result<Composite<'a>> {
        let implementor = self.key(node.fields[field::IMPLEMENTOR])?;
        let mut composite = Composite { implementor, ..Composite::default() };
        for element in self.list(node.fields[field::ELEMENTS])? {
            let element = self.operand(element)?;
            match (element.code, element.fields[field::TAG]) {
                (code::DERIVED_TYPE, tag::MEMBER) => composite.members.push(self.member(&element)?),
                (code::COMPOSITE_TYPE, tag::VARIANT_PART) => {
                    composite.variants = Some(Box::new(self.variants(&element)?));
                }
                _ => {}
            }
        }
        for generic in self.list(node.fields[field::GENERICS])? {
            let [_, name, ty, ..] = self.operand(generic)?.fields;
            composite.generics.push(Generic { name: self.string(name)?, ty: self.key(ty)? });
        }
        Ok(composite)
    }

    fn member(&mut self, node: &Node) -> Result<Member<'a>> {
        Ok(Member {
            name: self.string(node.fields[field::NAME])?,
            ty: self.key(node.fields[field::BASE])?,
            offset: self.bytes(node, field::OFFSET)?,
        })
    }

    fn variants(&mut self, part: &Node) -> Result<Variants<'a>> {
        let mut variants = Variants { discriminant: None, cases: Vec::new() };
        if let tag @ 1.. = part.fields[field::DISCRIMINANT] {
            let tag = self.operand(tag)?;
            variants.discriminant = Some(self.member(&tag)?);
        }
        for case in self.list(part.fields[field::ELEMENTS])? {
            let case = self.operand(case)?;
            let discriminant = self.number(case.fields[field::DISCRIMINANT_VALUE])?;
            let fields = self.member(&case)?;
            variants.cases.push(Variant { discriminant, fields });
        }
        Ok(variants)
    }

    fn enumerator(&mut self, operand: u64) -> Result<(&'a str, Number)> {
        const IS_UNSIGNED: u64 = 2;
        let Node { code, fields: [flags, bits, name, low, high, ..] } = self.operand(operand)?;
        ensure!(
            code == code::ENUMERATOR && (1..=128).contains(&bits),
            "an enumerator is malformed"
        );
        let value = u128::from(signed(low) as u64) | u128::from(signed(high) as u64) << 64;
        let number = match flags & IS_UNSIGNED {
            0 => Number::Signed(((value << (128 - bits)) as i128) >> (128 - bits)),
            _ => Number::Unsigned(value),
        };
        Ok((self.string(name)?, number))
    }

    /// A size or an offset, which is given in bits. Since LLVM 21 a flag says that it is an operand.
    fn bytes(&mut self, node: &Node, position: usize) -> Result<u64> {
        let flag = if node.code == code::COMPOSITE_TYPE { 4 } else { 2 };
        let bits = match node.fields[0] & flag {
            0 => node.fields[position],
            _ => self.number(node.fields[position])?.unwrap_or(0) as u64,
        };
        Ok(bits / 8)
    }

    /// The bits of an operand that is an integer. Debug metadata names only the module's constants.
    fn number(&mut self, operand: u64) -> Result<Option<u128>> {
        let Some(id) = MetadataId::optional(operand) else { return Ok(None) };
        let module = self.metadata.module;
        let value = self.metadata.value(id, &mut self.record)?;
        let Some((ty, constant)) = value.and_then(|value| module.constant(value)) else {
            return Ok(None);
        };
        let bits = match constant {
            Constant::Zero => 0,
            Constant::Integer(value) => i128::from(value) as u128,
            Constant::Words(words) => {
                words.iter().take(2).rfold(0, |bits, &word| bits << 64 | u128::from(word))
            }
            _ => return Ok(None),
        };
        Ok(Some(bits & u128::MAX >> (128 - module.types[ty].bits.clamp(1, 128))))
    }
}
