//! What a link line for ELF asks for.

use super::arch::Machine;
use crate::arch::SMALLEST_PAGE;
use crate::options::Input;
use crate::script::SortKey;
use crate::{Options, OutputFormat};
use brine_platform::relocation::RelocationKind;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct ElfOptions {
    /// From `-m`, or else that of the first object on the line.
    pub machine: &'static Machine,
    /// Whether a C compiler would link it, and so an operating system will load it.
    pub is_hosted: bool,
    pub common: Options,
    pub inputs: InputOptions,
    pub reports: ReportOptions,
    pub loader: LoaderOptions,
    pub layout: LayoutOptions,
    pub contents: ContentOptions,
}

/// The inputs, and how they are found and read.
#[derive(Clone, Debug, Default)]
pub struct InputOptions {
    pub list: Vec<Input>,
    /// `-nostdlib`: a script's `SEARCH_DIR` does not count.
    pub only_given_dirs: bool,
    pub default_script: Option<PathBuf>,
    /// The values of `--defsym`.
    pub defined: Vec<String>,
    pub no_unique_symbols: bool,
    /// `--no-warn-mismatch`: objects may differ in their float ABI.
    pub allows_mismatch: bool,
    /// What Arm's relocation types of these names mean, if not the usual.
    pub target1: Option<RelocationKind>,
    pub target2: Option<RelocationKind>,
}

/// What the user is told.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// Where two of [`crate::ElfImage::reports`] are to be saved.
    pub map_file: Option<PathBuf>,
    pub garbage_file: Option<PathBuf>,
    pub print_map: bool,
    pub print_memory_usage: bool,
    pub print_garbage: bool,
    pub print_inputs: bool,
    pub cross_references: bool,
    pub fatal_warnings: bool,
    pub no_warnings: bool,
}

/// What the image tells the loader, and may ask of it.
#[derive(Clone, Debug, Default)]
pub struct LoaderOptions {
    pub interpreter: Option<String>,
    /// Whether run paths go in `DT_RPATH`, which also serves the dependencies' dependencies.
    pub inherited_run_paths: bool,
    pub bind_now: bool,
    /// `DF_1_*` bits.
    pub loader_flags: u32,
    /// Further entries of the dynamic section: a `DT_*`, and a library's name.
    pub loader_names: Vec<(u32, String)>,
    pub sysv_hash: bool,
    pub no_gnu_hash: bool,
    pub pack_relocations: bool,
    /// Whether to ask for a glibc that can read packed relocations.
    pub needs_packing_glibc: bool,
    pub text_relocations: bool,
    pub no_copy_relocations: bool,
    pub no_relro: bool,
    pub executable_stack: bool,
    pub no_stack_segment: bool,
}

/// Where sections go.
#[derive(Clone, Debug, Default)]
pub struct LayoutOptions {
    pub image_base: Option<u64>,
    pub page_size: Option<u64>,
    pub common_page_size: Option<u64>,
    /// Whether segments share no page of the file, even one of the largest size.
    pub separate_pages: bool,
    /// `--no-rosegment`
    pub constants_with_code: bool,
    /// `--omagic`: all that is loaded can be written and run.
    pub is_all_writable: bool,
    /// `--nmagic`: segments are not aligned to pages.
    pub is_unpaged: bool,
    /// `-Ttext` and the like: output sections with their addresses.
    pub section_starts: Vec<(String, u64)>,
    pub orphans: Orphans,
    pub allow_overlaps: bool,
    /// `--enable-non-contiguous-regions`
    pub spills: bool,
    /// `--sort-section`
    pub sort_order: Option<SortKey>,
    /// The symbols whose sections come first.
    pub symbol_order: Vec<Vec<u8>>,
    pub keep_text_prefixes: bool,
    /// `--flip-stack`
    pub flips_stack: bool,
}

/// What the file holds, and in what form.
#[derive(Clone, Debug, Default)]
pub struct ContentOptions {
    pub format: Option<OutputFormat>,
    pub no_relax: bool,
    /// `--[no-]relax-gp`
    pub relax_global_pointer: Option<bool>,
    pub fix_cortex_a53_843419: bool,
    /// `--pic-veneer`
    pub relative_thunks: bool,
    /// `--no-merge-exidx-entries`
    pub keeps_repeated_unwind_entries: bool,
    pub build_id: BuildId,
    pub package_metadata: Vec<u8>,
    pub no_frame_index: bool,
    pub emit_relocations: bool,
    /// Patterns for the names of output sections. The last that matches holds.
    pub compressions: Vec<(String, Compression)>,
    /// `--retain-symbols-file`: the only symbols that stay global.
    pub retained: Option<Vec<Vec<u8>>>,
    /// Of `__start_NAME` and `__stop_NAME`.
    pub section_boundary_visibility: Option<crate::Visibility>,
}

/// What becomes of sections that a script does not place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Orphans {
    #[default]
    Place,
    Warn,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    /// With a level from 0 to 9.
    Zlib(u8),
    Zstd,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum BuildId {
    #[default]
    None,
    /// This many bytes, computed from the image.
    Hash(usize),
    Given(Vec<u8>),
}

impl std::ops::Deref for ElfOptions {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.common
    }
}

impl ElfOptions {
    /// What a segment's address and its offset in the file must agree modulo.
    pub fn page_size(&self) -> u64 {
        self.layout.page_size.unwrap_or(self.machine.largest_page)
    }

    pub fn common_page_size(&self) -> u64 {
        self.layout.common_page_size.unwrap_or(SMALLEST_PAGE).min(self.page_size())
    }

    pub fn section_start(&self, section: &[u8]) -> Option<u64> {
        let mut starts = self.layout.section_starts.iter();
        starts.rfind(|(name, _)| name.as_bytes() == section).map(|start| start.1)
    }
}
