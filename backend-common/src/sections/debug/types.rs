//! The entries of types.

use brine_middle::debug::{Composite, Key, Member, Number, Record, SourceType, TypeKind, Variants};
use gimli::constants::*;
use gimli::write::{AttributeValue, UnitEntryId};

use super::UnitWriter;

pub fn tag(kind: &TypeKind) -> DwTag {
    match kind {
        TypeKind::Primitive(_) => DW_TAG_base_type,
        TypeKind::Pointer(_) => DW_TAG_pointer_type,
        TypeKind::Array { .. } => DW_TAG_array_type,
        TypeKind::Function { .. } => DW_TAG_subroutine_type,
        TypeKind::Enumeration { .. } => DW_TAG_enumeration_type,
        TypeKind::Struct(_) => DW_TAG_structure_type,
        TypeKind::Union(_) => DW_TAG_union_type,
        TypeKind::Unspecified => DW_TAG_unspecified_type,
    }
}

impl<'a> UnitWriter<'_, 'a> {
    /// Fills in the types that have been named, and those that they name.
    pub(super) fn complete_types(&mut self) {
        while let Some((entry, ty)) = self.incomplete.pop() {
            self.complete(entry, ty);
        }
    }

    fn complete(
        &mut self,
        entry: UnitEntryId,
        SourceType { size, align, kind, .. }: SourceType<'a>,
    ) {
        match kind {
            TypeKind::Primitive(encoding) => {
                self.set(entry, DW_AT_encoding, AttributeValue::Encoding(DwAte(encoding)));
                self.set_number(entry, DW_AT_byte_size, size);
            }
            TypeKind::Pointer(pointee) => self.set_type(entry, pointee),
            TypeKind::Array { element, length } => {
                self.set_type(entry, element);
                let range = self.add_child(entry, DW_TAG_subrange_type, "");
                self.set_number(range, DW_AT_lower_bound, 0u8);
                length.into_iter().for_each(|length| self.set_number(range, DW_AT_count, length));
            }
            TypeKind::Function { result, parameters } => {
                self.set_type(entry, result);
                for ty in parameters {
                    let parameter = self.add_child(entry, DW_TAG_formal_parameter, "");
                    self.set_type(parameter, ty);
                }
            }
            TypeKind::Enumeration { underlying, values } => {
                self.set_type(entry, underlying);
                self.set_flag(entry, DW_AT_enum_class, true);
                self.set_layout(entry, size, align);
                for (name, value) in values {
                    let enumerator = self.add_child(entry, DW_TAG_enumerator, name);
                    self.set(enumerator, DW_AT_const_value, constant(value));
                }
            }
            TypeKind::Struct(composite) | TypeKind::Union(composite) => {
                self.set_layout(entry, size, align);
                self.add_contents(entry, composite);
            }
            TypeKind::Unspecified => {}
        }
    }

    fn set_layout(&mut self, entry: UnitEntryId, size: u64, align: u32) {
        self.set_number(entry, DW_AT_byte_size, size);
        if align > 0 {
            self.set_number(entry, DW_AT_alignment, align);
        }
    }

    fn add_contents(&mut self, entry: UnitEntryId, composite: Composite<'a>) {
        self.set_reference(entry, DW_AT_containing_type, composite.implementor);
        for generic in composite.generics {
            let parameter = self.add_child(entry, DW_TAG_template_type_parameter, generic.name);
            self.set_type(parameter, generic.ty);
        }
        for member in composite.members {
            self.add_member(entry, member);
        }
        if let Some(variants) = composite.variants {
            self.add_variants(entry, *variants);
        }
    }

    fn add_member(&mut self, parent: UnitEntryId, member: Member<'a>) -> UnitEntryId {
        let entry = self.add_child(parent, DW_TAG_member, member.name);
        self.set_type(entry, member.ty);
        let location = match self.version() {
            2 => AttributeValue::Exprloc(super::expressions::of_member(member.offset)),
            _ => AttributeValue::Udata(member.offset),
        };
        self.set(entry, DW_AT_data_member_location, location);
        entry
    }

    fn add_variants(
        &mut self,
        parent: UnitEntryId,
        Variants { discriminant, cases }: Variants<'a>,
    ) {
        let part = self.add_child(parent, DW_TAG_variant_part, "");
        if let Some(member) = discriminant {
            let tag = self.add_member(part, member);
            self.set_flag(tag, DW_AT_artificial, true);
            self.set(part, DW_AT_discr, AttributeValue::UnitRef(tag));
        }
        let spare_bits = discriminant.and_then(|tag| self.bits_above_sign(tag.ty?));
        for case in cases {
            let variant = self.add_child(part, DW_TAG_variant, "");
            if let Some(bits) = case.discriminant {
                let signed =
                    spare_bits.map(|spare| Number::Signed((bits << spare) as i128 >> spare));
                let value = constant(signed.unwrap_or(Number::Unsigned(bits)));
                self.set(variant, DW_AT_discr_value, value);
            }
            self.add_member(variant, case.fields);
        }
    }

    /// How many of 128 bits a signed type lacks.
    fn bits_above_sign(&self, ty: Key) -> Option<u64> {
        let Record::Type(ty) = self.descriptions.record(ty)? else { return None };
        (ty.kind == TypeKind::Primitive(DW_ATE_signed.0)).then(|| 128 - 8 * ty.size.clamp(1, 16))
    }
}

fn constant(number: Number) -> AttributeValue {
    let (narrow, bytes) = match number {
        Number::Unsigned(n) => (n.try_into().map(AttributeValue::Udata), n.to_le_bytes()),
        Number::Signed(n) => (n.try_into().map(AttributeValue::Sdata), n.to_le_bytes()),
    };
    narrow.unwrap_or_else(|_| AttributeValue::Block(bytes.into()))
}
