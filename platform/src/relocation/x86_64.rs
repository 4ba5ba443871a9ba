//! The relocations of x86-64's instructions.

use super::{Base, Field, GotKind, RelocationKind, Value};
use serde::{Deserialize, Serialize};

/// What stands before the opcode of an instruction, and so says where the instruction starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Prefix {
    None,
    Rex,
    /// The two bytes that name the registers of APX.
    Rex2,
}

/// The distance to an entry of the global offset table.
pub const fn got(entry: GotKind, field: Field) -> RelocationKind {
    RelocationKind::new(Value::Got(entry), Base::Place, field)
}

/// A load from the global offset table, which the linker may turn into an address.
pub const GOT_LOAD: RelocationKind = got(GotKind::Address, Field::X86(Prefix::Rex));

pub const TLS_GENERAL_DYNAMIC: RelocationKind = got(GotKind::TlsIndex, Field::Signed32);
pub const TLS_INITIAL_EXEC: RelocationKind = got(GotKind::ThreadOffset, Field::Signed32);
pub const TLS_LOCAL_EXEC: RelocationKind =
    RelocationKind::new(Value::ThreadOffset, Base::Zero, Field::Signed32);
