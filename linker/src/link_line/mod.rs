//! Link lines: arguments become options and an ordered list of inputs.
//!
//! A C compiler's arguments are first rewritten as the `ld` arguments that they stand for, so
//! that each option has one meaning, in `ld.rs`.

mod apple;
mod cc;
mod inert;
mod ld;
mod values;

pub(crate) use apple::{Apple, AppleInput};

use crate::files::read_text;
use crate::macho::Loading;
use crate::script::SortKey;
use crate::{Architecture, Error, Files, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct LinkLine {
    pub options: Options,
    /// [`Dialect::Ld`] names every input itself, and so needs no C toolchain.
    pub dialect: Dialect,
    pub(crate) inputs: Vec<Input>,
}

/// Whose arguments a link line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A C compiler's, which implies start files and default libraries.
    Cc,
    Ld,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputKind {
    /// An executable at a fixed address.
    #[default]
    Executable,
    /// A position-independent executable.
    Pie,
    Shared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    #[default]
    Elf,
    /// The bytes of memory, from the lowest load address to the highest.
    Binary,
    IntelHex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strip {
    #[default]
    Nothing,
    Debug,
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub output: PathBuf,
    /// From `-m`, or else that of the first object on the line.
    pub architecture: Architecture,
    pub kind: OutputKind,
    pub strip: Strip,
    /// The values of `-plugin-opt`, such as `O3` and `mcpu=x86-64`.
    pub plugin_options: Vec<String>,

    /// Where two of [`crate::Image::reports`] are to be saved.
    pub map_file: Option<PathBuf>,
    pub garbage_file: Option<PathBuf>,
    pub(crate) print_map: bool,
    pub(crate) print_memory_usage: bool,
    pub(crate) print_garbage: bool,
    pub(crate) print_inputs: bool,
    pub(crate) cross_references: bool,
    pub(crate) fatal_warnings: bool,
    pub(crate) no_warnings: bool,

    /// Whether a C compiler would link it, and so an operating system will load it.
    pub(crate) is_hosted: bool,
    /// Present if the output is Mach-O.
    pub(crate) apple: Option<Apple>,
    pub(crate) format: Option<OutputFormat>,
    pub(crate) library_dirs: Vec<PathBuf>,
    pub(crate) sysroot: Option<PathBuf>,
    /// `-nostdlib`: a script's `SEARCH_DIR` does not count.
    pub(crate) only_given_dirs: bool,
    pub(crate) default_script: Option<PathBuf>,

    pub(crate) entry: Option<String>,
    pub(crate) init: Option<String>,
    pub(crate) fini: Option<String>,
    pub(crate) undefined: Vec<String>,
    pub(crate) required: Vec<String>,
    pub(crate) wrapped: Vec<Wrap>,
    /// The values of `--defsym`.
    pub(crate) defined: Vec<String>,
    pub(crate) allow_duplicates: bool,
    pub(crate) allow_undefined: Option<bool>,
    /// Whether the shared libraries on the line may use symbols that nothing defines.
    pub(crate) allow_undefined_in_libraries: Option<bool>,
    /// Whether the loader looks for weak symbols that nothing on the line defines.
    pub(crate) dynamic_undefined_weak: Option<bool>,
    pub(crate) no_copy_relocations: bool,
    /// Of `__start_NAME` and `__stop_NAME`.
    pub(crate) section_boundary_visibility: Option<crate::Visibility>,

    pub(crate) export_all: bool,
    pub(crate) export_patterns: Vec<String>,
    /// Files that hold more `export_patterns`.
    pub(crate) export_lists: Vec<PathBuf>,
    /// As `export_lists`, but a shared library's other definitions then bind locally.
    pub(crate) dynamic_lists: Vec<PathBuf>,
    pub(crate) symbolic: Symbolic,
    pub(crate) version_scripts: Vec<PathBuf>,
    pub(crate) check_version_script: bool,
    pub(crate) unexported_archives: Vec<String>,
    /// `--retain-symbols-file`: the only symbols that stay global.
    pub(crate) retained: Option<Vec<Vec<u8>>>,
    pub(crate) no_unique_symbols: bool,

    pub(crate) interpreter: Option<String>,
    pub(crate) no_interpreter: bool,
    pub(crate) soname: Option<String>,
    pub(crate) run_paths: Vec<String>,
    /// Whether run paths go in `DT_RPATH`, which also serves the dependencies' dependencies.
    pub(crate) inherited_run_paths: bool,
    pub(crate) bind_now: bool,
    /// `DF_1_*` bits.
    pub(crate) loader_flags: u32,
    /// Further entries of the dynamic section: a `DT_*`, and a library's name.
    pub(crate) loader_names: Vec<(u32, String)>,
    pub(crate) sysv_hash: bool,
    pub(crate) no_gnu_hash: bool,
    pub(crate) pack_relocations: bool,
    /// Whether to ask for a glibc that can read packed relocations.
    pub(crate) needs_packing_glibc: bool,
    pub(crate) text_relocations: bool,

    pub(crate) collect_garbage: bool,
    /// `-z start-stop-gc`: `__start_NAME` does not keep the sections called `NAME`.
    pub(crate) collect_bounded: bool,
    pub(crate) no_relax: bool,
    pub(crate) no_relro: bool,
    pub(crate) executable_stack: bool,
    pub(crate) stack_size: u64,
    pub(crate) no_stack_segment: bool,
    pub(crate) page_size: Option<u64>,
    common_page_size: Option<u64>,
    /// Whether segments share no page of the file, even one of the largest size.
    pub(crate) separate_pages: bool,
    /// `--no-rosegment`
    pub(crate) constants_with_code: bool,
    /// `--omagic`: all that is loaded can be written and run.
    pub(crate) is_all_writable: bool,
    /// `--nmagic`: segments are not aligned to pages.
    pub(crate) is_unpaged: bool,
    /// `-Ttext` and the like: output sections with their addresses.
    pub(crate) section_starts: Vec<(String, u64)>,
    pub(crate) orphans: Orphans,
    pub(crate) allow_overlaps: bool,
    /// `--enable-non-contiguous-regions`
    pub(crate) spills: bool,
    /// `--sort-section`
    pub(crate) sort_order: Option<SortKey>,
    /// The symbols whose sections come first.
    pub(crate) symbol_order: Vec<Vec<u8>>,
    pub(crate) keep_text_prefixes: bool,
    pub(crate) fix_cortex_a53_843419: bool,
    pub(crate) image_base: Option<u64>,
    pub(crate) build_id: BuildId,
    pub(crate) package_metadata: Vec<u8>,
    pub(crate) no_frame_index: bool,
    pub(crate) locals: Locals,
    pub(crate) emit_relocations: bool,
    /// Patterns for the names of output sections. The last that matches holds.
    pub(crate) compressions: Vec<(String, Compression)>,
}

/// What becomes of sections that a script does not place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Orphans {
    #[default]
    Place,
    Warn,
    Refuse,
}

/// The local symbols that the image lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Locals {
    None,
    /// All but an assembler's temporary labels.
    #[default]
    Named,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    /// With a level from 0 to 9.
    Zlib(u8),
    Zstd,
}

/// `-Bsymbolic` and its relatives: the exports that a shared library binds to its own definitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Symbolic {
    #[default]
    Nothing,
    NonWeakFunctions,
    Functions,
    NonWeak,
    All,
}

/// `--wrap`: references to `plain` mean `wrapper`, and those to `real` mean `plain`.
#[derive(Clone, Debug)]
pub(crate) struct Wrap {
    pub plain: String,
    pub wrapper: String,
    pub real: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum BuildId {
    #[default]
    None,
    /// This many bytes, computed from the image.
    Hash(usize),
    Given(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Input {
    pub name: InputName,
    pub mode: InputMode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum InputName {
    Path(PathBuf),
    /// What follows `-l`.
    Library(String),
    /// What follows `-T`.
    Script(PathBuf),
    /// `--just-symbols`: an image whose symbols' addresses are wanted.
    Addresses(PathBuf),
    /// gcc's start file for `-ffast-math`, which since gcc 13 stays out of shared libraries.
    FastMath,
}

/// The positional options in force at an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct InputMode {
    pub only_static: bool,
    pub as_needed: bool,
    pub whole_archive: bool,
    /// `--format=binary`
    pub is_raw: bool,
    /// For a Mach-O library.
    pub loading: Loading,
}

impl LinkLine {
    /// `args` leaves out the program's name. A leading `-flavor gnu` overrides `dialect`.
    pub fn parse(args: &[OsString], dialect: Dialect, files: &dyn Files) -> Result<Self> {
        let args = args.iter().map(|arg| {
            arg.to_str().map(str::to_owned).ok_or_else(|| {
                Error::new(format!("the linker argument {arg:?} is not UTF-8"))
                    .help("rename the file or directory")
            })
        });
        let args = expand_response_files(args.collect::<Result<_>>()?, files)?;
        match args.as_slice() {
            // rustc names the architecture for Apple's targets, and for no others.
            _ if args.iter().any(|arg| arg == "-arch") => apple::parse(&args, files),
            [flag, flavor, rest @ ..] if flag == "-flavor" && flavor == "gnu" => {
                ld::parse(rest, Dialect::Ld, files)
            }
            _ if dialect == Dialect::Ld => ld::parse(&args, dialect, files),
            _ => {
                let (args, implied) = cc::to_ld(&args)?;
                let mut line = ld::parse(&expand_response_files(args, files)?, dialect, files)?;
                line.inputs.extend(implied.map(|name| Input { name, mode: InputMode::default() }));
                Ok(line)
            }
        }
    }
}

impl InputMode {
    /// By the name that `--format` and `TARGET` use.
    pub(crate) fn set_format(&mut self, name: &str) -> Result<()> {
        self.is_raw = name == "binary";
        if self.is_raw || name == "default" || name.starts_with("elf") {
            return Ok(());
        }
        Err(Error::new(format!("brine cannot read the format `{name}`"))
            .help("choose `binary` or `elf`"))
    }
}

impl OutputFormat {
    /// By the name that `--oformat` and `OUTPUT_FORMAT` use.
    pub(crate) fn named(name: &str) -> Result<Self> {
        match name {
            "binary" => Ok(Self::Binary),
            "ihex" => Ok(Self::IntelHex),
            "elf" | "elf64-x86-64" | "elf64-littleaarch64" | "elf64-aarch64" => Ok(Self::Elf),
            _ => Err(Error::new(format!("brine cannot write the format `{name}`"))
                .help("choose `binary`, `ihex`, `elf64-x86-64` or `elf64-littleaarch64`")),
        }
    }
}

impl Options {
    pub(crate) fn is_shared(&self) -> bool {
        self.kind == OutputKind::Shared
    }

    pub(crate) fn is_position_independent(&self) -> bool {
        self.kind != OutputKind::Executable
    }

    /// What a segment's address and its offset in the file must agree modulo.
    pub(crate) fn page_size(&self) -> u64 {
        let usual = self.architecture.facts().largest_page;
        self.page_size.unwrap_or(usual)
    }

    pub(crate) fn common_page_size(&self) -> u64 {
        self.common_page_size.unwrap_or(crate::arch::SMALLEST_PAGE).min(self.page_size())
    }

    pub(crate) fn section_start(&self, section: &[u8]) -> Option<u64> {
        self.section_starts
            .iter()
            .rfind(|(name, _)| name.as_bytes() == section)
            .map(|start| start.1)
    }

    pub(crate) fn init_symbol(&self) -> &str {
        self.init.as_deref().unwrap_or("_init")
    }

    pub(crate) fn fini_symbol(&self) -> &str {
        self.fini.as_deref().unwrap_or("_fini")
    }
}

fn expand_response_files(mut pending: Vec<String>, files: &dyn Files) -> Result<Vec<String>> {
    const MOST_FILES: usize = 256;
    let mut expanded = Vec::with_capacity(pending.len());
    let mut opened = 0;
    pending.reverse();
    while let Some(arg) = pending.pop() {
        let Some(path) = arg.strip_prefix('@') else {
            expanded.push(arg);
            continue;
        };
        opened += 1;
        if opened > MOST_FILES {
            return Err(Error::new(format!("{path}: more than {MOST_FILES} response files"))
                .help("check whether the file includes itself"));
        }
        pending.extend(split_words(read_text(files, Path::new(path))?).into_iter().rev());
    }
    Ok(expanded)
}

/// Splits a response file as gcc does. rustc leaves quotes unescaped, so a quote with no partner
/// on its line is an ordinary character.
fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for line in text.lines() {
        let mut word: Option<String> = None;
        let mut quote = None;
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => word.get_or_insert_default().extend(chars.next()),
                _ if quote == Some(c) => quote = None,
                '"' | '\'' if quote.is_none() && chars.as_str().contains(c) => {
                    quote = Some(c);
                    word.get_or_insert_default();
                }
                _ if quote.is_none() && c.is_ascii_whitespace() => words.extend(word.take()),
                _ => word.get_or_insert_default().push(c),
            }
        }
        words.extend(word);
    }
    words
}

fn unknown_option(option: &str) -> Error {
    Error::new(format!("brine's linker does not know the option `{option}`")).help(
        "remove it from rustflags or from the build script's `cargo:rustc-link-arg`, \
         or build this project with plain cargo; docs/linker.md lists the options",
    )
}

fn missing_value(option: &str) -> Error {
    Error::new(format!("the linker option `{option}` lacks its value"))
        .help("give the value as the next argument")
}
