//! What the shared stages know of a section's nature.

use crate::{Contents, Section, SectionKind};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct SectionFlags: u16 {
        /// It is in memory when the program runs.
        const LOADED = 1;
        const WRITABLE = 1 << 1;
        const CODE = 1 << 2;
        /// Each thread has its own copy.
        const THREAD_LOCAL = 1 << 3;
        /// Its equal pieces may be merged. They have one size, unless they are `STRINGS`.
        const MERGEABLE = 1 << 4;
        const STRINGS = 1 << 5;
        /// It is all zeros, and takes no room in its file.
        const ZEROS = 1 << 6;
        /// It tells the loader or another tool about the image.
        const NOTE = 1 << 7;
        /// Its type says that the loader calls the functions that it lists, whatever its name.
        const CALLED_BY_LOADER = 1 << 8;
        /// Garbage collection keeps it.
        const RETAINED = 1 << 9;
        /// It describes another section, and lives only if that one does.
        const DEPENDENT = 1 << 10;
        /// It is in a COMDAT group.
        const GROUPED = 1 << 11;
        /// It is only for the linker's eyes.
        const EXCLUDED = 1 << 12;
    }
}

impl SectionFlags {
    pub const LOADED_CODE: Self = Self::LOADED.union(Self::CODE);
    pub const LOADED_DATA: Self = Self::LOADED.union(Self::WRITABLE);

    #[inline]
    pub fn is_loaded(self) -> bool {
        self.contains(Self::LOADED)
    }

    #[inline]
    pub fn is_writable(self) -> bool {
        self.contains(Self::WRITABLE)
    }

    #[inline]
    pub fn is_code(self) -> bool {
        self.contains(Self::CODE)
    }

    #[inline]
    pub fn is_thread_local(self) -> bool {
        self.contains(Self::THREAD_LOCAL)
    }

    /// Those of a section of an in-memory object.
    pub fn of(section: &Section<'_>) -> Self {
        let mut flags = match section.kind {
            SectionKind::Code => Self::LOADED_CODE,
            SectionKind::WritableCode => Self::LOADED_CODE | Self::WRITABLE,
            SectionKind::ReadOnly => Self::LOADED,
            SectionKind::Constants(_) => Self::LOADED | Self::MERGEABLE,
            SectionKind::Data => Self::LOADED_DATA,
            SectionKind::ThreadLocal => Self::LOADED_DATA | Self::THREAD_LOCAL,
            SectionKind::Debug => Self::empty(),
            SectionKind::DebugStrings => Self::MERGEABLE | Self::STRINGS,
        };
        flags.set(Self::RETAINED, section.retain);
        match section.contents {
            Contents::Zeros(_) => flags | Self::ZEROS,
            Contents::Bytes(_) if section.name.starts_with(".note") => flags | Self::NOTE,
            Contents::Bytes(_) => flags,
        }
    }

    /// The way back, on which merging is given up.
    pub fn kind(self) -> SectionKind {
        match (self.is_code(), self.is_writable()) {
            _ if !self.is_loaded() => SectionKind::Debug,
            _ if self.is_thread_local() => SectionKind::ThreadLocal,
            (false, false) => SectionKind::ReadOnly,
            (false, true) => SectionKind::Data,
            (true, false) => SectionKind::Code,
            (true, true) => SectionKind::WritableCode,
        }
    }
}
