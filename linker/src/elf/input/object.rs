//! Reads relocatable ELF objects. Contents stay in the mapped file, as do ELF64's relocations.

use super::relocations;
use crate::elf::arch::Machine;
use crate::elf::class::with_header;
use crate::elf::encoding;
use crate::elf::options::ElfOptions;
use crate::input::{
    Comdat, Family, InputObject, InputSection, InputSymbol, Rank, State, SymbolPlace, check_extent,
    has_version, name_hash,
};
use crate::section_flags::SectionFlags;
use crate::{Binding, Error, InputFile, Result, Strip, SymbolKind, Visibility};
use object::read::elf::{
    CompressionHeader, FileHeader, SectionHeader, SectionTable, Sym, SymbolTable,
};
use object::{LittleEndian as Le, SymbolIndex, elf};
use std::io::Read;

/// A common symbol under the medium code model.
const SHN_X86_64_LCOMMON: u16 = 0xff02;

/// The only symbol of an object that gcc has compiled with `-flto`.
pub const GCC_LTO_MARKER: &[u8] = b"__gnu_lto_slim";

const BITCODE_SECTION: &[u8] = b".llvmbc";

/// The header of an ELF file, if it is for `machine`.
pub fn header<'a, H: FileHeader<Endian = Le>>(bytes: &'a [u8], machine: &Machine) -> Result<&'a H> {
    if !machine.owns(bytes) {
        return Err(Error::new(format!("this is not an ELF file for {}", machine.facts().name))
            .help("rebuild it for the target, or check the order of the `-L` directories"));
    }
    Ok(H::parse(bytes)?)
}

pub fn read<'a>(file: InputFile<'a>, rank: Rank, options: &ElfOptions) -> Result<InputObject<'a>> {
    let mut object = InputObject::new(file, rank);
    let is_stripped =
        |section: &InputSection<'_>| options.strip >= Strip::Debug && section.is_debug();
    let is_wanted = |section: &InputSection<'_>, sh_type| {
        let is_attributes =
            || options.machine.attributes.is_some_and(|it| it.section.as_bytes() == section.name);
        !(is_for_tools(section, sh_type) && !is_attributes() || is_stripped(section))
    };
    fill(&mut object, options.machine, is_wanted).map_err(|error| error.at(&object))?;
    object.sections.iter_mut().for_each(InputSection::reverse_old_constructors);
    if options.inputs.no_unique_symbols {
        object.symbols.iter_mut().for_each(|symbol| symbol.is_unique = false);
    }
    Ok(object)
}

/// The bitcode in an object, which is found without reading the rest.
pub fn embedded_bitcode<'a>(bytes: &'a [u8], machine: &Machine) -> Result<Option<&'a [u8]>> {
    with_header!(machine.class(), H => {
        let sections = header::<H>(bytes, machine)?.sections(Le, bytes)?;
        let found = sections.section_by_name(Le, BITCODE_SECTION);
        Ok(found.map(|(_, it)| it.data(Le, bytes)).transpose()?)
    })
}

/// Reads the sections and the symbols of `object.file`, which keep their numbers. `is_wanted` gets
/// each section that is none of the file's own tables, with its `sh_type`.
pub(super) fn fill(
    object: &mut InputObject<'_>,
    machine: &Machine,
    is_wanted: impl Fn(&InputSection<'_>, u32) -> bool,
) -> Result<()> {
    with_header!(machine.class(), H => fill_as::<H>(object, machine, is_wanted))
}

fn fill_as<H: FileHeader<Endian = Le>>(
    object: &mut InputObject<'_>,
    machine: &Machine,
    is_wanted: impl Fn(&InputSection<'_>, u32) -> bool,
) -> Result<()> {
    let bytes = object.file.bytes;
    let header = header::<H>(bytes, machine)?;
    if header.e_type(Le) != elf::ET_REL {
        return Err(Error::new("this is not a relocatable object")
            .help("link objects, archives and shared libraries only"));
    }
    let sections = header.sections(Le, bytes)?;
    let symbols = sections.symbols(Le, bytes, elf::SHT_SYMTAB)?;

    object.sections.reserve_exact(sections.len());
    for header in sections.iter() {
        let section = read_section(header, &sections, bytes, &is_wanted)?;
        if section.name == BITCODE_SECTION {
            object.embedded_bitcode = Some(header.data(Le, bytes)?);
        }
        object.sections.push(section);
    }
    object.symbols.reserve_exact(symbols.len());
    for (index, symbol) in symbols.enumerate() {
        object.symbols.push(read_symbol(symbol, index, &symbols, sections.len())?);
    }
    for (index, header) in sections.iter().enumerate() {
        connect_section::<H>(object, index as u32, header, machine)?;
    }
    object.forget_discarded();
    Ok(())
}

fn read_section<'a, H: FileHeader<Endian = Le>>(
    header: &H::SectionHeader,
    table: &SectionTable<'a, H>,
    bytes: &'a [u8],
    is_wanted: impl Fn(&InputSection<'_>, u32) -> bool,
) -> Result<InputSection<'a>> {
    let kind = header.sh_type(Le);
    if matches!(
        kind,
        elf::SHT_NULL
            | elf::SHT_RELA
            | elf::SHT_REL
            | elf::SHT_SYMTAB
            | elf::SHT_STRTAB
            | elf::SHT_GROUP
            | elf::SHT_SYMTAB_SHNDX
    ) {
        return Ok(InputSection::default());
    }
    let sh_flags = header.sh_flags(Le).into() as u32;
    let mut section = InputSection {
        name: table.section_name(Le, header)?,
        flags: encoding::section_flags(kind, sh_flags),
        other_flags: encoding::other_flags(sh_flags),
        entry_size: header.sh_entsize(Le).into() as u32,
        align: header.sh_addralign(Le).into().max(1),
        size: header.sh_size(Le).into(),
        ..InputSection::default()
    };
    if kind == elf::SHT_CREL {
        return Err(Error::new("its relocations are in the compact format")
            .help("compile it without `--crel`"));
    }
    if !is_wanted(&section, kind) {
        return Ok(section);
    }
    section.state = State::Unreached;
    section.family = Family::of(section.name, section.flags);
    section.data = header.data(Le, bytes)?.into();
    if let Some((compression, offset, size)) = header.compression(Le, bytes)? {
        section.size = compression.ch_size(Le).into();
        section.align = compression.ch_addralign(Le).into().max(1);
        let packed = bytes.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        let unpack = |packed| decompress(compression.ch_type(Le), packed, section.size);
        let data = packed.and_then(unpack).filter(|data| data.len() as u64 == section.size);
        section.data = data.ok_or_else(|| Error::damaged("a section does not decompress"))?.into();
    }
    check_extent(section.name, section.size, section.align)?;
    Ok(section)
}

/// Sections addressed to the linker or to other tools, which the image has no use for.
fn is_for_tools(section: &InputSection<'_>, sh_type: u32) -> bool {
    const PREFIXES: &[&[u8]] = &[b".note.GNU-", b".note.gnu.", b".gnu.warning", b".gnu.lto_"];
    section.flags.intersects(SectionFlags::EXCLUDED)
        || matches!(section.name, b".llvmbc" | b".llvmcmd")
        || PREFIXES.iter().any(|prefix| section.name.starts_with(prefix))
        || (sh_type >= elf::SHT_LOOS && !section.flags.is_loaded())
}

fn decompress(format: u32, packed: &[u8], size: u64) -> Option<Vec<u8>> {
    match format {
        elf::ELFCOMPRESS_ZLIB => {
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size as usize).ok()
        }
        elf::ELFCOMPRESS_ZSTD => {
            let (mut data, mut rest) = (Vec::new(), packed);
            while !rest.is_empty() && (data.len() as u64) < size {
                let frame = ruzstd::decoding::StreamingDecoder::new(&mut rest).ok()?;
                frame.take(size).read_to_end(&mut data).ok()?;
            }
            Some(data)
        }
        _ => None,
    }
}

fn read_symbol<'a, H: FileHeader<Endian = Le>>(
    symbol: &H::Sym,
    index: SymbolIndex,
    table: &SymbolTable<'a, H>,
    section_count: usize,
) -> Result<InputSymbol<'a>> {
    if index.0 == 0 {
        return Ok(InputSymbol::ZERO);
    }
    let binding = match symbol.st_bind() {
        elf::STB_LOCAL => Binding::Local,
        elf::STB_GLOBAL => Binding::Global,
        elf::STB_WEAK | elf::STB_GNU_UNIQUE => Binding::Weak,
        other => return Err(Error::damaged(format!("a symbol has binding {other}"))),
    };
    let name = symbol.name(Le, table.strings())?;
    if name == GCC_LTO_MARKER {
        return Err(Error::new("it holds gcc's intermediate code and no machine code")
            .help(crate::diagnosis::WITHOUT_LTO));
    }
    let (value, size) = (symbol.st_value(Le).into(), symbol.st_size(Le).into());
    let place = match (table.symbol_section(Le, symbol, index)?, symbol.st_shndx(Le)) {
        (Some(section), _) if section.0 < section_count => SymbolPlace::Section(section.0 as u32),
        (None, elf::SHN_UNDEF) => SymbolPlace::Undefined,
        (None, elf::SHN_ABS) => SymbolPlace::Absolute,
        (None, elf::SHN_COMMON | SHN_X86_64_LCOMMON) if binding != Binding::Local => {
            check_extent(name, size, value)?;
            SymbolPlace::Common
        }
        _ => return Err(Error::damaged("a symbol lies in no section")),
    };
    let visibility = match symbol.st_visibility() {
        elf::STV_DEFAULT => Visibility::Default,
        elf::STV_PROTECTED => Visibility::Protected,
        _ => Visibility::Hidden,
    };
    Ok(InputSymbol {
        name,
        hash: name_hash(name, binding),
        place,
        value,
        size,
        kind: encoding::symbol_kind(symbol.st_type()),
        binding,
        visibility,
        has_version: has_version(name, binding),
        is_unique: symbol.st_bind() == elf::STB_GNU_UNIQUE,
        ..InputSymbol::ZERO
    })
}

/// Records what a section says about other sections.
fn connect_section<H: FileHeader<Endian = Le>>(
    object: &mut InputObject<'_>,
    index: u32,
    header: &H::SectionHeader,
    machine: &Machine,
) -> Result<()> {
    let bytes = object.file.bytes;
    let count = object.sections.len();
    let checked = |index: u32| {
        if (index as usize) < count { Ok(index) } else { Err(Error::damaged("no such section")) }
    };
    if let kind @ (elf::SHT_RELA | elf::SHT_REL) = header.sh_type(Le) {
        let target = &mut object.sections[checked(header.sh_info(Le))? as usize];
        if target.state != State::Discarded {
            let table = header.data(Le, bytes)?;
            target.relocations = relocations::read(kind, table, &target.data, machine)?;
        }
    } else if let Some((elf::GRP_COMDAT, members)) = header.group(Le, bytes)? {
        let symbol = object.symbols.get(header.sh_info(Le) as usize);
        let symbol = symbol.ok_or_else(|| Error::damaged("a group has no signature"))?;
        let signature = match symbol.place {
            SymbolPlace::Section(section) if symbol.kind == SymbolKind::Section => {
                object.sections[section as usize].name
            }
            _ => symbol.name,
        };
        let sections = members.iter().map(|member| checked(member.get(Le)));
        object.comdats.push(Comdat { signature, sections: sections.collect::<Result<_>>()? });
    } else if object.sections[index as usize].flags.intersects(SectionFlags::DEPENDENT) {
        match checked(header.sh_link(Le))? {
            0 => object.sections[index as usize].flags &= !SectionFlags::DEPENDENT,
            owner => object.dependents.push((owner, index)),
        }
    }
    Ok(())
}
