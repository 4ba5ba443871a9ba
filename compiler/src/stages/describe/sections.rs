//! The name and kind of each definition's section, as LLVM chooses them.

use crate::program::Program;
use brine_backend_common::compiled::Blob;
use brine_backend_common::sections::SectionKind as Description;
use brine_frontend::{Global, GlobalKind, Linkage};
use brine_linker::{Contents, OutputKind, Relocation, Section, SectionKind};
use brine_middle::Data;
use brine_platform::relocation::RelocationKind;
use brine_platform::{Architecture, ImageFormat, Platform, System};
use std::borrow::Cow;

/// What the medium and large code models use for large data (System V psABI for x86-64, 4.2).
const LARGE_PREFIXES: [(&str, &str); 3] =
    [(".rodata", ".lrodata"), (".data", ".ldata"), (".bss", ".lbss")];

/// Whether large data goes into sections with [`LARGE_PREFIXES`].
pub fn has_large_sections(platform: Platform) -> bool {
    match (platform.architecture, platform.image_format()) {
        (Architecture::X86_64, ImageFormat::Elf) => true,
        (Architecture::X86_64, ImageFormat::MachO) | (Architecture::AArch64, _) => false,
        (Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64, _) => false,
    }
}

pub fn of_code<'a>(
    global: &Global,
    is_cold: bool,
    code: Blob,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let name = name_of(global, if is_cold { ".text.unlikely" } else { ".text" });
    let section = of_blob(name, SectionKind::Code, code, relocations);
    Section { align: section.align.max(global.align.into()), retain: global.is_retained, ..section }
}

/// A function's jump tables and constants.
pub fn of_tables<'a>(
    global: &Global,
    program: &Program,
    tables: Blob,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let is_pointer =
        |kind| matches!(kind, RelocationKind::ABSOLUTE_64 | RelocationKind::ABSOLUTE_32);
    let (prefix, kind) = read_only(program, tables.relocations.iter().any(|r| is_pointer(r.kind)));
    let constants = constants_name(program, tables.align.into()).filter(|_| relocations.is_empty());
    of_blob(constants.unwrap_or_else(|| unique_name(global, prefix)), kind, tables, relocations)
}

/// A function's lookup tables, in the section that LLVM's private symbol for them would give.
pub fn of_lookup_tables<'a>(
    global: &Global,
    program: &Program,
    tables: Blob,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let (prefix, kind) = read_only(program, !relocations.is_empty());
    of_blob([prefix, "..Lswitch.table.", global.name].concat().into(), kind, tables, relocations)
}

pub fn of_data<'a>(
    global: &Global,
    program: &Program,
    is_constant: bool,
    is_large: bool,
    data: Data,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let is_zero = relocations.is_empty() && data.is_zero();
    let (prefix, kind) = match (global.is_thread_local, is_zero) {
        (true, true) => (".tbss", SectionKind::ThreadLocal),
        (true, false) => (".tdata", SectionKind::ThreadLocal),
        _ if is_constant => read_only(program, !relocations.is_empty()),
        (false, true) => (".bss", SectionKind::Data),
        (false, false) => (".data", SectionKind::Data),
    };
    let large = LARGE_PREFIXES.iter().find(|(usual, _)| is_large && *usual == prefix);
    let is_plain = global.is_unnamed_addr && global.section.is_none() && relocations.is_empty();
    let constants = constants_name(program, data.size).filter(|_| is_plain && prefix == ".rodata");
    let name = constants.unwrap_or_else(|| name_of(global, large.map_or(prefix, |it| it.1)));
    let takes_no_space =
        is_zero && [".bss", ".tbss", ".lbss"].iter().any(|it| is_within(&name, it));
    let contents = if takes_no_space {
        Contents::Zeros(data.size)
    } else {
        let mut bytes = data.bytes;
        bytes.resize(data.size as usize, 0);
        Contents::Bytes(bytes.into())
    };
    Section {
        name,
        kind,
        align: global.align.into(),
        contents,
        retain: global.is_retained,
        relocations,
    }
}

pub fn of_description<'a, T>(
    what: Description,
    blob: Blob<T>,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let kind = match what {
        Description::EhFrame | Description::ExceptTable => SectionKind::ReadOnly,
        Description::ArmExceptTable | Description::ArmIndex => SectionKind::ReadOnly,
        Description::PersonalitySlots => SectionKind::Data,
        Description::DebugStr => SectionKind::DebugStrings,
        Description::DebugAbbrev
        | Description::DebugInfo
        | Description::DebugAranges
        | Description::DebugFrame
        | Description::DebugLine
        | Description::DebugLoc
        | Description::DebugLocLists
        | Description::DebugRanges
        | Description::DebugRngLists => SectionKind::Debug,
    };
    of_blob(what.elf_name().into(), kind, blob, relocations)
}

pub fn of_flag<'a>() -> Section<'a> {
    let empty = of_blob::<()>(
        ".bss.__brine_has_wide_vectors".into(),
        SectionKind::Data,
        Blob::default(),
        Vec::new(),
    );
    Section { contents: Contents::Zeros(1), ..empty }
}

pub fn of_cpu_check<'a>(code: Blob<()>, relocations: Vec<Relocation>) -> Section<'a> {
    of_blob(".text.startup.__brine_check_cpu".into(), SectionKind::Code, code, relocations)
}

pub fn of_routine<'a>(name: &str, code: Blob, relocations: Vec<Relocation>) -> Section<'a> {
    of_blob(format!(".text.{name}").into(), SectionKind::Code, code, relocations)
}

/// A pointer to a function that the loader calls before `main`.
pub fn of_constructor<'a>(platform: Platform, pointer: Relocation) -> Section<'a> {
    let mut word = Blob::<()>::default();
    let size = platform.architecture.word_bytes() as usize;
    word.reserve(size, size);
    Section {
        retain: true,
        ..of_blob(".init_array".into(), SectionKind::Data, word, vec![pointer])
    }
}

fn of_blob<'a, T>(
    name: Cow<'a, str>,
    kind: SectionKind,
    blob: Blob<T>,
    relocations: Vec<Relocation>,
) -> Section<'a> {
    let contents = Contents::Bytes(blob.bytes.into());
    Section { name, kind, align: blob.align.into(), contents, retain: false, relocations }
}

/// Where the image can move, the loader has to write pointers, and protects them afterwards.
fn read_only(program: &Program, has_pointers: bool) -> (&'static str, SectionKind) {
    if has_pointers && program.code_output() != OutputKind::Executable {
        (".data.rel.ro", SectionKind::Data)
    } else {
        (".rodata", SectionKind::ReadOnly)
    }
}

/// Where LLVM puts nameless constants of this size. A firmware's script may move them to RAM, for code
/// that runs while the flash is off.
fn constants_name<'a>(program: &Program, size: u64) -> Option<Cow<'a, str>> {
    (program.platform.system == System::BareMetal && matches!(size, 4 | 8 | 16 | 32))
        .then(|| format!(".rodata.cst{size}").into())
}

/// The names that a definition's section may get, before its contents are known, each after its family.
pub fn possible_sections<'a>(
    global: &Global,
) -> impl Iterator<Item = (&'static str, Cow<'a, str>)> {
    let prefixes: &[&str] = match global.kind {
        GlobalKind::Function => &[".text", ".text.unlikely"],
        _ if global.is_thread_local => &[".tdata", ".tbss"],
        _ if global.is_constant => &[".rodata", ".data.rel.ro", ".lrodata"],
        _ => &[".data", ".bss", ".ldata", ".lbss"],
    };
    prefixes.iter().map(|&prefix| (prefix, name_of(global, prefix)))
}

fn name_of<'a>(global: &Global, prefix: &str) -> Cow<'a, str> {
    match &global.section {
        Some(name) => name.to_string().into(),
        None => unique_name(global, prefix),
    }
}

fn unique_name<'a>(global: &Global, prefix: &str) -> Cow<'a, str> {
    let separator = if global.linkage == Linkage::Private { "..L" } else { "." };
    [prefix, separator, global.name].concat().into()
}

pub fn is_within(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
