//! Symbols that the linker defines, if nothing else does, at the edges of parts of the image.

/// What RISC-V's start-up code loads into `gp`.
pub const GLOBAL_POINTER: &[u8] = b"__global_pointer$";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary<'a> {
    /// Of the output section with this name.
    Start(&'a [u8]),
    End(&'a [u8]),
    FileHeader,
    CodeEnd,
    /// Where the data in the file ends and the zeros begin.
    DataEnd,
    ImageEnd,
    Got,
    /// As far into the small data as a negative offset of twelve bits reaches.
    GlobalPointer,
    Dynamic,
    FrameIndex,
    /// Of the resolvers that a static executable runs itself.
    ResolversStart,
    ResolversEnd,
    /// What block offsets are relative to.
    TlsBlock,
}

impl<'a> Boundary<'a> {
    pub fn named(name: &'a [u8]) -> Option<Self> {
        Some(match name {
            b"__ehdr_start" | b"__executable_start" | b"__dso_handle" => Self::FileHeader,
            b"etext" | b"_etext" | b"__etext" => Self::CodeEnd,
            b"edata" | b"_edata" | b"__bss_start" => Self::DataEnd,
            b"end" | b"_end" => Self::ImageEnd,
            b"_GLOBAL_OFFSET_TABLE_" => Self::Got,
            GLOBAL_POINTER => Self::GlobalPointer,
            b"_DYNAMIC" => Self::Dynamic,
            b"__GNU_EH_FRAME_HDR" => Self::FrameIndex,
            b"__rela_iplt_start" | b"__rel_iplt_start" => Self::ResolversStart,
            b"__rela_iplt_end" | b"__rel_iplt_end" => Self::ResolversEnd,
            b"_TLS_MODULE_BASE_" => Self::TlsBlock,
            b"__exidx_start" => Self::Start(b".ARM.exidx"),
            b"__exidx_end" => Self::End(b".ARM.exidx"),
            b"__preinit_array_start" => Self::Start(b".preinit_array"),
            b"__preinit_array_end" => Self::End(b".preinit_array"),
            b"__init_array_start" => Self::Start(b".init_array"),
            b"__init_array_end" => Self::End(b".init_array"),
            b"__fini_array_start" => Self::Start(b".fini_array"),
            b"__fini_array_end" => Self::End(b".fini_array"),
            _ => match name.strip_prefix(b"__start_") {
                Some(section) => Self::Start(section),
                None => Self::End(name.strip_prefix(b"__stop_")?),
            },
        })
    }
}
