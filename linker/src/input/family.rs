//! Families of section names: `.text.main` belongs to `.text`. A section is classed as it is
//! read, so that later stages need not look at tens of thousands of names again.

use crate::section_flags::SectionFlags;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    Text,
    ColdText,
    ReadOnly,
    LandingPads,
    Frames,
    /// Arm's `.ARM.exidx` and `.ARM.extab`.
    UnwindIndex,
    UnwindRecords,
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    Constructors,
    Destructors,
    /// RISC-V's, which belong near the global pointer.
    SmallReadOnly,
    SmallData,
    SmallZeros,
    LargeText,
    LargeReadOnly,
    LargeData,
    LargeZeros,
    /// Joins the sections of the very same name.
    #[default]
    Other,
}

/// Whether `name` is `stem` or begins with it and a dot.
#[inline]
pub fn has_stem(name: &[u8], stem: &[u8]) -> bool {
    matches!(name.strip_prefix(stem), Some([] | [b'.', ..]))
}

impl Family {
    pub const COUNT: usize = Self::Other as usize + 1;

    pub fn of(name: &[u8], flags: SectionFlags) -> Self {
        let is_zero = flags.contains(SectionFlags::ZEROS);
        let stem = |stem: &[u8]| has_stem(name, stem);
        match name {
            b".eh_frame" => Self::Frames,
            _ if !flags.contains(SectionFlags::LOADED) => Self::Other,
            _ if flags.contains(SectionFlags::THREAD_LOCAL) && is_zero => Self::ThreadZeros,
            _ if flags.contains(SectionFlags::THREAD_LOCAL) => Self::ThreadData,
            _ if stem(b".text.unlikely") => Self::ColdText,
            _ if stem(b".text") => Self::Text,
            _ if stem(b".rodata") => Self::ReadOnly,
            _ if stem(b".gcc_except_table") => Self::LandingPads,
            _ if stem(b".data.rel.ro") => Self::Relocated,
            _ if (stem(b".data") || stem(b".bss")) && is_zero => Self::Zeros,
            _ if stem(b".data") || stem(b".bss") => Self::Data,
            _ if stem(b".init_array") || stem(b".ctors") => Self::Constructors,
            _ if stem(b".fini_array") || stem(b".dtors") => Self::Destructors,
            _ if stem(b".srodata") => Self::SmallReadOnly,
            _ if stem(b".sdata") => Self::SmallData,
            _ if stem(b".sbss") => Self::SmallZeros,
            _ if stem(b".ltext") => Self::LargeText,
            _ if stem(b".lrodata") => Self::LargeReadOnly,
            _ if stem(b".ldata") => Self::LargeData,
            _ if stem(b".lbss") => Self::LargeZeros,
            // An assembler appends the code section's name, with or without a dot.
            _ if name.starts_with(b".ARM.exidx") => Self::UnwindIndex,
            _ if name.starts_with(b".ARM.extab") => Self::UnwindRecords,
            _ => Self::Other,
        }
    }

    /// Whether it is data that only code of the medium or large model uses, which may lie anywhere.
    pub fn is_large_data(self) -> bool {
        matches!(self, Self::LargeReadOnly | Self::LargeData | Self::LargeZeros)
    }

    pub fn is_landing_pads(self) -> bool {
        matches!(self, Self::LandingPads | Self::UnwindRecords)
    }

    pub fn is_output_name(name: &[u8]) -> bool {
        let family = |flags| Self::of(name, SectionFlags::LOADED | flags);
        let mut families = [SectionFlags::empty(), SectionFlags::ZEROS]
            .into_iter()
            .flat_map(|flags| [family(flags), family(flags | SectionFlags::THREAD_LOCAL)]);
        families.any(|family| family.output_name() == Some(name))
    }

    pub fn output_name(self) -> Option<&'static [u8]> {
        Some(match self {
            Self::Text | Self::ColdText => b".text",
            Self::ReadOnly => b".rodata",
            Self::LandingPads => b".gcc_except_table",
            Self::Frames => b".eh_frame",
            Self::UnwindIndex => b".ARM.exidx",
            Self::UnwindRecords => b".ARM.extab",
            Self::Relocated => b".data.rel.ro",
            Self::Data => b".data",
            Self::Zeros => b".bss",
            Self::ThreadData => b".tdata",
            Self::ThreadZeros => b".tbss",
            Self::Constructors => b".init_array",
            Self::Destructors => b".fini_array",
            Self::SmallReadOnly => b".srodata",
            Self::SmallData => b".sdata",
            Self::SmallZeros => b".sbss",
            Self::LargeText => b".ltext",
            Self::LargeReadOnly => b".lrodata",
            Self::LargeData => b".ldata",
            Self::LargeZeros => b".lbss",
            Self::Other => return None,
        })
    }
}
