//! ELF's two classes. They have the same records, with words of 32 or of 64 bits.

use crate::put::Put;
use object::elf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    Elf32,
    #[default]
    Elf64,
}

/// Evaluates `$body` with `$header` naming the `object` crate's file header of a [`Class`].
macro_rules! with_header {
    ($class:expr, $header:ident => $body:expr) => {
        match $class {
            $crate::elf::class::Class::Elf32 => {
                type $header = ::object::elf::FileHeader32<::object::LittleEndian>;
                $body
            }
            $crate::elf::class::Class::Elf64 => {
                type $header = ::object::elf::FileHeader64<::object::LittleEndian>;
                $body
            }
        }
    };
}
pub(crate) use with_header;

impl Class {
    /// What is no ELF32 file is left for the reader of ELF64 to judge.
    pub fn of_file(bytes: &[u8]) -> Self {
        if bytes.get(4) == Some(&elf::ELFCLASS32) { Self::Elf32 } else { Self::Elf64 }
    }

    /// `ELFCLASS*`.
    pub fn number(self) -> u8 {
        match self {
            Self::Elf32 => elf::ELFCLASS32,
            Self::Elf64 => elf::ELFCLASS64,
        }
    }

    /// The size of an address.
    #[inline]
    pub fn word(self) -> u64 {
        match self {
            Self::Elf32 => 4,
            Self::Elf64 => 8,
        }
    }

    /// Keeps the low bits of `value`, since addresses wrap around.
    #[inline]
    pub fn put_word(self, out: &mut impl Put, value: u64) {
        match self {
            Self::Elf32 => out.u32(value as u32),
            Self::Elf64 => out.u64(value),
        }
    }

    pub fn file_header_size(self) -> u64 {
        40 + 3 * self.word()
    }

    pub fn segment_header_size(self) -> u64 {
        8 + 6 * self.word()
    }

    pub fn section_header_size(self) -> u64 {
        16 + 6 * self.word()
    }

    pub fn symbol_size(self) -> u64 {
        8 + 2 * self.word()
    }
}
