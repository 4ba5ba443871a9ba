//! Reads relocatable ELF objects. Contents and relocations stay in the mapped file.

use super::{
    Comdat, Family, InputObject, InputSection, InputSymbol, Rank, Relocations, State, SymbolPlace,
    check_extent, has_version, name_hash,
};
use crate::{Architecture, Binding, Error, InputFile, Options, Result, Strip, Visibility};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex, elf};
use std::io::Read;

pub type Header = elf::FileHeader64<Le>;

/// Keeps a section from garbage collection.
pub const SHF_GNU_RETAIN: u32 = 1 << 21;

/// A common symbol under the medium code model.
const SHN_X86_64_LCOMMON: u16 = 0xff02;

/// The only symbol of an object that gcc has compiled with `-flto`.
pub const GCC_LTO_MARKER: &[u8] = b"__gnu_lto_slim";

/// The header of an ELF file, if it is for `architecture`.
pub fn header(bytes: &[u8], architecture: Architecture) -> Result<&Header> {
    if Architecture::of_file(bytes) != Some(architecture) {
        return Err(Error::new(format!(
            "this is not an ELF file for {}",
            architecture.facts().name
        ))
        .help("rebuild it for the target, or check the order of the `-L` directories"));
    }
    Ok(Header::parse(bytes)?)
}

pub fn read<'a>(file: InputFile<'a>, rank: Rank, options: &Options) -> Result<InputObject<'a>> {
    let mut object = InputObject::new(file, rank);
    match fill(&mut object, options) {
        Ok(()) => Ok(object),
        Err(error) => Err(error.at(object)),
    }
}

fn fill(object: &mut InputObject<'_>, options: &Options) -> Result<()> {
    let bytes = object.file.bytes;
    let header = header(bytes, options.architecture)?;
    if header.e_type(Le) != elf::ET_REL {
        return Err(Error::new("this is not a relocatable object")
            .help("link objects, archives and shared libraries only"));
    }
    let sections = header.sections(Le, bytes)?;
    let symbols = sections.symbols(Le, bytes, elf::SHT_SYMTAB)?;

    object.sections.reserve_exact(sections.len());
    for header in sections.iter() {
        let section = read_section(header, &sections, bytes, options.strip)?;
        if section.name == b".llvmbc" {
            object.embedded_bitcode = Some(header.data(Le, bytes)?);
        }
        object.sections.push(section);
    }
    object.symbols.reserve_exact(symbols.len());
    for (index, symbol) in symbols.enumerate() {
        let mut symbol = read_symbol(symbol, index, &symbols, sections.len())?;
        symbol.is_unique &= !options.no_unique_symbols;
        object.symbols.push(symbol);
    }
    for (index, header) in sections.iter().enumerate() {
        connect_section(object, index as u32, header)?;
    }
    object.sections.iter_mut().for_each(reverse_old_constructors);
    object.forget_discarded();
    Ok(())
}

fn read_section<'a>(
    header: &elf::SectionHeader64<Le>,
    table: &SectionTable<'a, Header>,
    bytes: &'a [u8],
    strip: Strip,
) -> Result<InputSection<'a>> {
    let kind = header.sh_type(Le);
    if matches!(
        kind,
        elf::SHT_NULL
            | elf::SHT_RELA
            | elf::SHT_SYMTAB
            | elf::SHT_STRTAB
            | elf::SHT_GROUP
            | elf::SHT_SYMTAB_SHNDX
    ) {
        return Ok(InputSection::default());
    }
    let mut section = InputSection {
        name: table.section_name(Le, header)?,
        kind,
        flags: header.sh_flags(Le) as u32,
        entry_size: header.sh_entsize(Le) as u32,
        align: header.sh_addralign(Le).max(1),
        size: header.sh_size(Le),
        ..InputSection::default()
    };
    if kind == elf::SHT_REL || kind == elf::SHT_CREL {
        return Err(Error::new("its relocations are not in the RELA format")
            .help("compile it without `--crel`"));
    }
    if is_dropped(&section) || (strip >= Strip::Debug && section.is_debug()) {
        return Ok(section);
    }
    section.state = State::Unreached;
    section.family = Family::of(section.name, kind, section.flags);
    section.data = header.data(Le, bytes)?.into();
    if let Some((compression, offset, size)) = header.compression(Le, bytes)? {
        section.size = compression.ch_size.get(Le);
        section.align = compression.ch_addralign.get(Le).max(1);
        let packed = bytes.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        let unpack = |packed| decompress(compression.ch_type.get(Le), packed, section.size);
        let data = packed.and_then(unpack).filter(|data| data.len() as u64 == section.size);
        section.data = data.ok_or_else(|| Error::damaged("a section does not decompress"))?.into();
    }
    check_extent(section.name, section.size, section.align)?;
    Ok(section)
}

/// Sections addressed to the linker or to other tools, which the image has no use for.
fn is_dropped(section: &InputSection<'_>) -> bool {
    const PREFIXES: &[&[u8]] = &[b".note.GNU-", b".note.gnu.", b".gnu.warning", b".gnu.lto_"];
    section.has(elf::SHF_EXCLUDE)
        || matches!(section.name, b".llvmbc" | b".llvmcmd")
        || PREFIXES.iter().any(|prefix| section.name.starts_with(prefix))
        || (section.kind >= elf::SHT_LOOS && !section.has(elf::SHF_ALLOC))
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

fn read_symbol<'a>(
    symbol: &elf::Sym64<Le>,
    index: SymbolIndex,
    table: &SymbolTable<'a, Header>,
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
    let (value, size) = (symbol.st_value(Le), symbol.st_size(Le));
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
        kind: symbol.st_type(),
        binding,
        visibility,
        has_version: has_version(name, binding),
        is_unique: symbol.st_bind() == elf::STB_GNU_UNIQUE,
        ..InputSymbol::ZERO
    })
}

/// `name@@VERSION` defines plain `name`.
pub fn without_default_version(name: &[u8]) -> &[u8] {
    if memchr::memchr(b'@', name).is_none() {
        return name;
    }
    name.windows(2).position(|pair| pair == b"@@").map_or(name, |at| &name[..at])
}

/// Records what a section says about other sections.
fn connect_section(
    object: &mut InputObject<'_>,
    index: u32,
    header: &elf::SectionHeader64<Le>,
) -> Result<()> {
    let bytes = object.file.bytes;
    let count = object.sections.len();
    let checked = |index: u32| {
        if (index as usize) < count { Ok(index) } else { Err(Error::damaged("no such section")) }
    };
    if let Some((list, _)) = header.rela(Le, bytes)? {
        let target = checked(header.sh_info(Le))?;
        object.sections[target as usize].relocations = Relocations::Elf(list);
    } else if let Some((elf::GRP_COMDAT, members)) = header.group(Le, bytes)? {
        let symbol = object.symbols.get(header.sh_info(Le) as usize);
        let symbol = symbol.ok_or_else(|| Error::damaged("a group has no signature"))?;
        let signature = match symbol.place {
            SymbolPlace::Section(section) if symbol.kind == elf::STT_SECTION => {
                object.sections[section as usize].name
            }
            _ => symbol.name,
        };
        let sections = members.iter().map(|member| checked(member.get(Le)));
        object.comdats.push(Comdat { signature, sections: sections.collect::<Result<_>>()? });
    } else if object.sections[index as usize].has(elf::SHF_LINK_ORDER) {
        match checked(header.sh_link(Le))? {
            0 => object.sections[index as usize].flags &= !elf::SHF_LINK_ORDER,
            owner => object.dependents.push((owner, index)),
        }
    }
    Ok(())
}

/// `.ctors` and `.dtors` join `.init_array` and `.fini_array`, which run in the opposite order.
pub fn reverse_old_constructors(section: &mut InputSection<'_>) {
    let is_list = matches!(section.family, Family::Constructors | Family::Destructors);
    if !(is_list && matches!(section.name.get(..6), Some(b".ctors" | b".dtors"))) {
        return;
    }
    if section.relocations.is_empty() {
        // Only the end markers of an old start file, which must not be called.
        section.size = 0;
        section.data = Default::default();
    }
    let last = section.size.wrapping_sub(8);
    let mirrored = section.relocations.iter().map(|relocation| crate::Relocation {
        offset: last.wrapping_sub(relocation.offset),
        ..relocation
    });
    section.relocations = Relocations::Decoded(mirrored.collect());
}
