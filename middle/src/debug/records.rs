//! Descriptions of the source's functions, types and statics, as far as rustc has such.

use super::Key;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record<'a> {
    File(#[serde(borrow)] File<'a>),
    Namespace(Namespace<'a>),
    Function(SourceFunction<'a>),
    Type(SourceType<'a>),
    Static(Static<'a>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct File<'a> {
    /// May be empty, and does not count if `name` is absolute.
    pub directory: &'a str,
    pub name: &'a str,
}

/// One step of a path, such as a module. The steps before it may end in a type, as may the path
/// of anything else.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Namespace<'a> {
    pub parent: Option<Key>,
    pub name: &'a str,
}

/// A function as rustc has handed it over, with what rustc has inlined into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceFunction<'a> {
    /// The first is the function itself.
    #[serde(borrow)]
    pub routines: Vec<Routine<'a>>,
    /// The first is the whole function, and each follows its parent.
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable<'a>>,
    pub points: Vec<Point>,
}

/// A function of the source, whether it has code of its own or is only inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routine<'a> {
    pub namespace: Option<Key>,
    pub name: &'a str,
    /// Empty if it is the same as the name.
    pub linkage_name: &'a str,
    pub file: Key,
    pub line: u32,
    pub result: Option<Key>,
    pub is_external: bool,
    pub is_main: bool,
    pub never_returns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// The whole of the routine with this number.
    Routine(u32),
    /// A block within the scope with this number.
    Within(u32),
}

/// A place in the source that code has come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Point {
    pub scope: u32,
    pub file: Key,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub scope: u32,
    /// A parameter's position, from 1. Otherwise 0.
    pub parameter: u32,
    pub file: Key,
    pub line: u32,
    /// Absent if it is not known, and then neither is the value.
    pub ty: Option<Key>,
    pub size: u32,
}

/// A type parameter and its argument.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generic<'a> {
    pub name: &'a str,
    pub ty: Option<Key>,
}

/// A static, a thread local or a vtable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Static<'a> {
    pub namespace: Option<Key>,
    pub name: &'a str,
    pub linkage_name: &'a str,
    pub file: Key,
    pub line: u32,
    pub ty: Option<Key>,
    pub is_external: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceType<'a> {
    pub namespace: Option<Key>,
    pub name: &'a str,
    /// In bytes, like all sizes, alignments and offsets here.
    pub size: u64,
    pub align: u32,
    pub kind: TypeKind<'a>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TypeKind<'a> {
    /// With its `DW_ATE_*` encoding.
    Primitive(u8),
    Pointer(Option<Key>),
    Array {
        element: Option<Key>,
        length: Option<u64>,
    },
    Function {
        result: Option<Key>,
        parameters: Vec<Option<Key>>,
    },
    /// An enum without fields.
    Enumeration {
        underlying: Option<Key>,
        values: Vec<(&'a str, Number)>,
    },
    Struct(#[serde(borrow)] Composite<'a>),
    Union(Composite<'a>),
    /// Of a kind that no known rustc describes.
    Unspecified,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Composite<'a> {
    #[serde(borrow)]
    pub members: Vec<Member<'a>>,
    pub generics: Vec<Generic<'a>>,
    /// For an enum or a coroutine.
    pub variants: Option<Box<Variants<'a>>>,
    /// For a vtable, the type that it is of.
    pub implementor: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member<'a> {
    pub name: &'a str,
    pub ty: Option<Key>,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variants<'a> {
    /// The tag or niche, unless there is nothing to tell apart.
    #[serde(borrow)]
    pub discriminant: Option<Member<'a>>,
    pub cases: Vec<Variant<'a>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant<'a> {
    /// Absent for the one that all other values of a niche stand for.
    pub discriminant: Option<u128>,
    /// A struct, whose path goes through the enum.
    #[serde(borrow)]
    pub fields: Member<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Unsigned(u128),
    Signed(i128),
}

impl Record<'_> {
    pub(super) fn for_each_line(&mut self, mut visit: impl FnMut(&mut u32)) {
        match self {
            Record::Function(SourceFunction { routines, variables, points, .. }) => {
                routines.iter_mut().for_each(|routine| visit(&mut routine.line));
                variables.iter_mut().for_each(|variable| visit(&mut variable.line));
                points.iter_mut().for_each(|point| visit(&mut point.line));
            }
            Record::Static(Static { line, .. }) => visit(line),
            Record::File(_) | Record::Namespace(_) | Record::Type(_) => {}
        }
    }
}

impl SourceFunction<'_> {
    /// Forgets what is not also true of `twin`, another instance whose code this one stands for.
    pub fn keep_shared(&mut self, twin: &SourceFunction) {
        for (index, variable) in self.variables.iter_mut().enumerate() {
            let other = twin.variables.get(index).map(|other| (other.name, other.ty));
            variable.ty = variable.ty.filter(|_| other == Some((variable.name, variable.ty)));
        }
        for (index, routine) in self.routines.iter_mut().enumerate() {
            let other = twin.routines.get(index).copied().unwrap_or_default();
            routine.result = routine.result.filter(|_| other.result == routine.result);
            if other.name != routine.name {
                routine.name = routine.name.split_once('<').map_or(routine.name, |(name, _)| name);
            }
        }
    }
}
