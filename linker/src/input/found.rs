//! The files that a link line names, once they are found.

use crate::archive::is_bitcode;
use crate::options::InputMode;
use crate::{Error, InputFile};
use object::{elf, macho};

pub struct Found<'a> {
    pub file: InputFile<'a>,
    pub kind: FileKind,
    pub mode: InputMode,
    /// Whether it was found by `-l`, so that the loader is to search for it too.
    pub searched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Object,
    Bitcode,
    Archive,
    Shared,
    /// Bytes that are to be linked as they are, whatever they look like.
    Raw,
}

impl FileKind {
    /// It knows every format's magic numbers, so that a reader can say that a file is another's.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x7f, b'E', b'L', b'F', ..] => {
                let is_shared = bytes.get(16..18) == Some(&elf::ET_DYN.to_le_bytes());
                Some(if is_shared { Self::Shared } else { Self::Object })
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] => {
                let is_shared = bytes.get(12..16) == Some(&macho::MH_DYLIB.to_le_bytes());
                Some(if is_shared { Self::Shared } else { Self::Object })
            }
            _ if is_bitcode(bytes) => Some(Self::Bitcode),
            _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => {
                Some(Self::Archive)
            }
            _ => None,
        }
    }
}

pub fn not_an_object(file: &InputFile<'_>) -> Error {
    Error::new(format!("{file} is not an object, an archive or a shared library"))
        .help("rebuild it for the target, for instance after `cargo brine clean`")
}
