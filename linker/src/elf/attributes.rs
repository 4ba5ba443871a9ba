//! Build attributes: the section in which an object says what processor and calling convention it
//! was compiled for ("Addenda to the ABI for the Arm Architecture", 3.2; RISC-V has the same form).
//!
//! ```text
//! 'A'   length "vendor"   1 length   tag value   tag value ...
//! ```
//!
//! A processor's [`AttributeRules`] merge those of the inputs into the image's.

use super::arch::{arm, riscv};
use super::options::ElfOptions;
use crate::put::Put;
use crate::{Contents, Error, Result, Section, SectionKind};
use brine_platform::{Architecture, Cpu, Platform};
use object::LittleEndian as Le;
use object::elf::FileHeader32;
use object::read::elf::AttributesSection;
use std::collections::BTreeMap;

/// `SHT_ARM_ATTRIBUTES` and `SHT_RISCV_ATTRIBUTES`.
pub const SECTION_TYPE: u32 = 0x7000_0003;

/// The tag of the attributes that hold for a whole file.
const WHOLE_FILE: u8 = 1;

pub struct AttributeRules {
    pub section: &'static str,
    pub vendor: &'static str,
    /// What follows a tag.
    pub form: fn(u64) -> Form,
    /// Gets the objects in link order.
    pub merge: fn(&[Described], &ElfOptions) -> Result<Summary>,
}

pub enum Form {
    Number,
    Text,
    /// Only the number is kept.
    NumberAndText,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    Number(u64),
    Text(String),
}

/// By tag.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub BTreeMap<u64, Attribute>);

/// What an object says about itself. One with several sections of attributes has one for each.
pub struct Described {
    /// For messages.
    pub name: String,
    /// `None` for compiled code, which has no file.
    pub e_flags: Option<u32>,
    pub attributes: Attributes,
    /// Whether the image holds any of its code.
    pub has_code: bool,
}

/// What the image says about itself.
#[derive(Default)]
pub struct Summary {
    pub attributes: Attributes,
    pub e_flags: u32,
    pub warnings: Vec<Error>,
}

/// The section that describes compiled code, if the architecture has one.
pub fn build_attributes(platform: Platform, cpu: Cpu) -> Option<Section<'static>> {
    let (attributes, rules) = match platform.architecture {
        Architecture::Arm => (
            arm::attributes::of_target(platform.arm_profile?, platform.float_abi),
            &arm::attributes::RULES,
        ),
        Architecture::RiscV32 | Architecture::RiscV64 => {
            (riscv::attributes::of_target(platform.architecture, cpu), &riscv::attributes::RULES)
        }
        Architecture::X86_64 | Architecture::AArch64 => return None,
    };
    Some(Section {
        name: rules.section.into(),
        kind: SectionKind::Debug,
        align: 1,
        contents: Contents::Bytes(attributes.to_bytes(rules).into()),
        retain: false,
        relocations: Vec::new(),
    })
}

impl Attributes {
    /// Other vendors' attributes are skipped, as are those of single sections and symbols.
    pub fn read(bytes: &[u8], rules: &AttributeRules) -> Result<Self> {
        let mut attributes = Self::default();
        if bytes.is_empty() {
            return Ok(attributes);
        }
        // The form is the same in both classes.
        let mut vendors = AttributesSection::<FileHeader32<Le>>::new(Le, bytes)?.subsections()?;
        while let Some(vendor) = vendors.next()? {
            let mut scopes = vendor.subsubsections();
            while vendor.vendor() == rules.vendor.as_bytes()
                && let Some(scope) = scopes.next()?
            {
                let mut reader = scope.attributes();
                while scope.tag() == WHOLE_FILE
                    && let Some(tag) = reader.read_tag()?
                {
                    let form = (rules.form)(tag);
                    let value = match form {
                        Form::Text => {
                            Attribute::Text(String::from_utf8_lossy(reader.read_string()?).into())
                        }
                        _ => Attribute::Number(reader.read_integer()?),
                    };
                    if let Form::NumberAndText = form {
                        reader.read_string()?;
                    }
                    attributes.0.insert(tag, value);
                }
            }
        }
        Ok(attributes)
    }

    /// Empty if there are none.
    pub fn to_bytes(&self, rules: &AttributeRules) -> Vec<u8> {
        let (mut list, mut out) = (Vec::new(), Vec::new());
        for (&tag, value) in &self.0 {
            list.uleb(tag);
            match value {
                Attribute::Number(number) => list.uleb(*number),
                Attribute::Text(text) => list.bytes(text.as_bytes()),
            }
            if !matches!((rules.form)(tag), Form::Number) {
                list.push(0);
            }
        }
        if !list.is_empty() {
            let scope_size = 5 + list.len() as u32;
            out.push(b'A');
            out.u32(4 + rules.vendor.len() as u32 + 1 + scope_size);
            out.bytes(rules.vendor.as_bytes());
            out.bytes(&[0, WHOLE_FILE]);
            out.u32(scope_size);
            out.bytes(&list);
        }
        out
    }

    pub fn number(&self, tag: u64) -> Option<u64> {
        match self.0.get(&tag)? {
            Attribute::Number(number) => Some(*number),
            Attribute::Text(_) => None,
        }
    }
}
