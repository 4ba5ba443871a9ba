//! Functions, variables and aliases, as the module declares them.

use super::attributes::{AttributeListId, Attributes};
use super::constants::ValueId;
use super::types::{TypeId, Types};
use crate::bitstream::{Block, Fields, alignment};
use crate::error::{Result, damaged, unsupported};
use serde::{Deserialize, Serialize};

/// What a [`Global`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GlobalKind {
    Function,
    Variable,
    /// Another name for the address `offset` bytes into the global `target`, which is no alias.
    Alias {
        target: usize,
        offset: i64,
    },
}

/// How a [`Global`] takes part in symbol resolution, in LLVM's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// An ordinary definition or reference.
    External,
    /// Local to the module.
    Internal,
    /// Local to the module, and absent from symbol tables.
    Private,
    /// A definition that a strong one overrides.
    Weak,
    /// Like `Weak`, and all definitions are equivalent.
    WeakOdr,
    /// Like `Weak`, and dropped if nothing uses it.
    LinkOnce,
    /// Like `LinkOnce`, and all definitions are equivalent.
    LinkOnceOdr,
    /// A reference that is null if nothing defines it.
    ExternWeak,
    /// A zeroed variable that merges with others of its name.
    Common,
    /// A copy, for inlining only, of a definition that lies elsewhere.
    AvailableExternally,
    /// A list that is addressed to the compiler, such as `llvm.used`. It is not emitted.
    Appending,
}

impl Linkage {
    /// Whether other modules cannot name the global.
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// Whether the program may use another definition that behaves differently.
    pub fn is_replaceable(self) -> bool {
        matches!(self, Linkage::Weak | Linkage::LinkOnce | Linkage::ExternWeak | Linkage::Common)
    }
}

/// Who sees a [`Global`] from outside the linked image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

/// A function, a variable or an alias.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global<'a> {
    /// Empty for some private globals. A leading `\x01` says that the rest is not to be mangled.
    pub name: &'a str,
    pub kind: GlobalKind,
    /// Whether the module holds a body, an initial value or, for an alias, a target.
    pub is_defined: bool,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// The section that the source asked for.
    pub section: Option<Box<str>>,
    /// The name of the COMDAT group.
    #[serde(borrow)]
    pub comdat: Option<&'a str>,
    /// In bytes. For a function it is 1 unless the source asked for more.
    pub align: u32,
    /// A variable's size in bytes, and zero for a function.
    pub size: u64,
    pub is_thread_local: bool,
    /// Whether a variable is never written.
    pub is_constant: bool,
    /// Whether only the contents matter, so that equal globals may share an address.
    pub is_unnamed_addr: bool,
    /// Whether the definition is known to lie in the same linked image.
    pub is_dso_local: bool,
    /// Listed in `llvm.used` or `llvm.compiler.used`: to be emitted even if nothing refers to it.
    pub is_used: bool,
    /// Listed in `llvm.used`: the linker, too, must keep it.
    pub is_retained: bool,

    pub(super) is_intrinsic: bool,
    pub(crate) ty: TypeId,
    /// A variable's initial value, an alias's target or a function's personality.
    pub(crate) operand: Option<ValueId>,
    pub(crate) attributes: AttributeListId,
    pub(crate) convention: u32,
    pub(crate) body: Option<Block>,
}

impl Global<'_> {
    /// A local function that the compiler makes itself, so that no module has its body.
    pub fn made_function(name: &'static str) -> Self {
        Global {
            name,
            kind: GlobalKind::Function,
            is_defined: true,
            linkage: Linkage::Internal,
            visibility: Visibility::Default,
            section: None,
            comdat: None,
            align: 1,
            size: 0,
            is_thread_local: false,
            is_constant: false,
            is_unnamed_addr: true,
            is_dso_local: true,
            is_used: false,
            is_retained: false,
            is_intrinsic: false,
            ty: TypeId::default(),
            operand: None,
            attributes: AttributeListId::default(),
            convention: 0,
            body: None,
        }
    }

    /// Whether this is one of LLVM's intrinsics or lists, which are no symbols of the program.
    pub fn is_intrinsic(&self) -> bool {
        self.is_intrinsic
    }
}

/// The tables that the records of globals refer to.
pub struct GlobalReader<'a, 't> {
    pub strings: &'a [u8],
    pub types: &'t Types,
    pub attributes: &'t Attributes,
    pub sections: Vec<Box<str>>,
    pub comdats: Vec<&'a str>,
}

impl<'a> GlobalReader<'a, '_> {
    pub fn function(&self, mut fields: Fields) -> Result<Global<'a>> {
        let mut global = self.start(&mut fields, GlobalKind::Function)?;
        self.types.function(global.ty)?;
        global.convention = fields.next()? as u32;
        global.is_defined = fields.next()? == 0;
        global.linkage = linkage(fields.next()?)?;
        global.attributes = self.attributes.id(fields.next()?)?;
        global.align = alignment(fields.next()?)?.unwrap_or(1);
        global.section = numbered(&self.sections, fields.next()?)?;
        global.visibility = visibility(fields.next()?);
        let collector = fields.or_zero();
        global.is_unnamed_addr = fields.or_zero() == 1;
        let (prologue, _dll_storage) = (fields.or_zero(), fields.or_zero());
        global.comdat = numbered(&self.comdats, fields.or_zero())?;
        if collector != 0 || prologue != 0 || fields.or_zero() != 0 {
            return Err(unsupported!("a collector, prefix or prologue, as on `{}`", global.name));
        }
        global.operand = optional_value(fields.or_zero());
        global.is_dso_local = fields.or_zero() != 0 || global.linkage.is_local();
        Ok(global)
    }

    pub fn variable(&self, mut fields: Fields) -> Result<Global<'a>> {
        let mut global = self.start(&mut fields, GlobalKind::Variable)?;
        global.is_constant = fields.next()? & 1 != 0;
        global.operand = optional_value(fields.next()?);
        global.is_defined = global.operand.is_some();
        global.linkage = linkage(fields.next()?)?;
        global.align = alignment(fields.next()?)?.unwrap_or(self.types[global.ty].align);
        global.section = numbered(&self.sections, fields.next()?)?;
        global.visibility = visibility(fields.or_zero());
        global.is_thread_local = fields.or_zero() != 0;
        global.is_unnamed_addr = fields.or_zero() == 1;
        let (_externally_initialised, _dll_storage) = (fields.or_zero(), fields.or_zero());
        global.comdat = numbered(&self.comdats, fields.or_zero())?;
        let _attributes = fields.or_zero();
        global.is_dso_local = fields.or_zero() != 0 || global.linkage.is_local();
        Ok(global)
    }

    /// The target is filled in once the constants are read.
    pub fn alias(&self, mut fields: Fields) -> Result<Global<'a>> {
        let mut global = self.start(&mut fields, GlobalKind::Alias { target: 0, offset: 0 })?;
        let _address_space = fields.next()?;
        global.operand = Some(ValueId(fields.next()? as u32));
        global.linkage = linkage(fields.next()?)?;
        global.visibility = visibility(fields.or_zero());
        let _dll_storage = fields.or_zero();
        global.is_thread_local = fields.or_zero() != 0;
        global.is_unnamed_addr = fields.or_zero() == 1;
        global.is_dso_local = fields.or_zero() != 0 || global.linkage.is_local();
        Ok(global)
    }

    pub fn name(&self, fields: &mut Fields) -> Result<&'a str> {
        let (offset, len) = (fields.next()? as usize, fields.next()? as usize);
        let bytes = self.strings.get(offset..).and_then(|rest| rest.get(..len));
        let bytes = bytes.ok_or_else(|| damaged!("a name lies outside the string table"))?;
        str::from_utf8(bytes).map_err(|_| damaged!("a name is not UTF-8"))
    }

    fn start(&self, fields: &mut Fields, kind: GlobalKind) -> Result<Global<'a>> {
        let name = self.name(fields)?;
        let ty = self.types.id(fields.next()?)?;
        Ok(Global {
            name,
            kind,
            is_defined: true,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            section: None,
            comdat: None,
            align: 1,
            size: self.types[ty].size,
            is_thread_local: false,
            is_constant: false,
            is_unnamed_addr: false,
            is_dso_local: false,
            is_used: false,
            is_retained: false,
            is_intrinsic: name.starts_with("llvm."),
            ty,
            operand: None,
            attributes: AttributeListId::default(),
            convention: 0,
            body: None,
        })
    }
}

/// Looks up an entry that is numbered from one, where zero means none.
fn numbered<T: Clone>(list: &[T], number: u64) -> Result<Option<T>> {
    let entry = |index| list.get(index as usize).cloned();
    let missing = || damaged!("a global's section or group is not defined");
    number.checked_sub(1).map(|index| entry(index).ok_or_else(missing)).transpose()
}

fn optional_value(field: u64) -> Option<ValueId> {
    field.checked_sub(1).map(|id| ValueId(id as u32))
}

fn linkage(field: u64) -> Result<Linkage> {
    Ok(match field {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return Err(unsupported!("linkage {field}")),
    })
}

fn visibility(field: u64) -> Visibility {
    match field {
        1 => Visibility::Hidden,
        2 => Visibility::Protected,
        _ => Visibility::Default,
    }
}
