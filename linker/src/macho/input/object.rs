//! Reads a relocatable Mach-O file into the form in which compiled code reaches the linker.
//!
//! A file has one section for all its functions, and promises that it may be cut at each symbol.
//! Each piece, an *atom*, becomes a section of its own, so that garbage collection can drop it
//! alone. The file's symbols keep their numbers, and a nameless one for each atom follows them.

use crate::arena::Arena;
use crate::macho::arch::Cpu;
use crate::macho::image::unwind::COMPACT_ENTRY_SIZE;
use crate::macho::names::{self, COMPACT_UNWIND, Specifier};
use crate::{
    Binding, Contents, Error, Object, Result, Section, SectionKind, Symbol, SymbolValue, Visibility,
};
use object::read::macho::{MachHeader, Nlist, Section as _, Segment, SymbolTable};
use object::{LittleEndian as Le, macho};
use std::borrow::Cow;
use std::ops::Range;

pub type Header = macho::MachHeader64<Le>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// Where the file allows it.
    AtSymbols,
    /// For assembly that a person wrote, in which code runs on from one label to the next.
    Never,
}

pub(super) struct Reader<'a> {
    pub cpu: &'static Cpu,
    pub symbols: SymbolTable<'a, Header>,
    pub sources: Vec<Source<'a>>,
    /// Each atom's address in the file.
    starts: Vec<u64>,
    pub object: Object<'a>,
}

/// A section of the file.
pub(super) struct Source<'a> {
    pub address: u64,
    pub size: u64,
    pub bytes: &'a [u8],
    pub relocations: &'a [macho::Relocation<Le>],
    /// Empty if the section is dropped.
    pub atoms: Range<usize>,
}

/// The header of a Mach-O file, if it is for `cpu`.
pub fn header<'a>(bytes: &'a [u8], cpu: &Cpu) -> Result<&'a Header> {
    let header = Header::parse(bytes, 0).ok().filter(|header| header.is_little_endian());
    header.filter(|header| header.cputype(Le) == cpu.cpu_type).ok_or_else(|| {
        Error::new(format!("this is not a Mach-O file for {}", cpu.facts().name)).help(
            "rebuild it for the target; C code needs a compiler for macOS, named in `CC_<target>`",
        )
    })
}

/// Also returns the embedded bitcode, if there is any.
pub fn read_object<'a>(
    bytes: &'a [u8],
    cpu: &'static Cpu,
    split: Split,
    arena: &'a Arena,
) -> Result<(Object<'a>, Option<&'a [u8]>)> {
    let header = header(bytes, cpu)?;
    if header.filetype(Le) != macho::MH_OBJECT {
        return Err(Error::new("this is not a relocatable object")
            .help("link objects, archives and dynamic libraries only"));
    }
    let (mut sections, mut symbols) = (Vec::new(), SymbolTable::default());
    let mut commands = header.load_commands(Le, bytes, 0)?;
    while let Some(command) = commands.next()? {
        if let Some((segment, data)) = command.segment_64()? {
            sections.extend(segment.sections(Le, data)?);
        } else if let Some(table) = command.symtab()? {
            symbols = table.symbols::<Header, _>(Le, bytes)?;
        }
    }
    let mut cuts = vec![Vec::new(); sections.len()];
    if split == Split::AtSymbols && header.flags(Le) & macho::MH_SUBSECTIONS_VIA_SYMBOLS != 0 {
        for symbol in symbols.iter().filter(|s| s.n_desc(Le) & macho::N_ALT_ENTRY == 0) {
            if let Some(cuts) = section_of(symbol).and_then(|section| cuts.get_mut(section)) {
                cuts.push(symbol.n_value(Le));
            }
        }
    }

    let (sources, starts, object) = Default::default();
    let mut reader = Reader { cpu, symbols, sources, starts, object };
    let mut bitcode = None;
    for (section, cuts) in sections.into_iter().zip(cuts) {
        reader.add_section(section, bytes, cuts, arena)?;
        if (section.segment_name(), section.name()) == (b"__LLVM", b"__bitcode") {
            bitcode = reader.sources.last().map(|source| source.bytes);
        }
    }
    reader.add_symbols()?;
    (0..reader.sources.len()).try_for_each(|source| reader.add_relocations(source))?;
    reader.connect_frames()?;
    Ok((reader.object, bitcode))
}

/// The position of the section in which a symbol is defined.
pub(super) fn section_of(symbol: &macho::Nlist64<Le>) -> Option<usize> {
    let is_defined = !symbol.is_stab() && symbol.n_type & macho::N_TYPE == macho::N_SECT;
    usize::from(symbol.n_sect).checked_sub(1).filter(|_| is_defined)
}

impl<'a> Reader<'a> {
    fn add_section(
        &mut self,
        section: &macho::Section64<Le>,
        file: &'a [u8],
        mut cuts: Vec<u64>,
        arena: &'a Arena,
    ) -> Result<()> {
        let (address, size, flags) = (section.addr(Le), section.size(Le), section.flags(Le));
        let outside = || Error::damaged("a section lies outside the file");
        let end = address.checked_add(size).ok_or_else(outside)?;
        let bytes = section.data(Le, file).map_err(|()| outside())?;
        let first = self.starts.len();
        if let Some((name, kind)) = classify(section, arena)? {
            match name {
                COMPACT_UNWIND if bytes.len() as u64 == size => {
                    cuts = (address..end).step_by(COMPACT_ENTRY_SIZE).collect();
                }
                ".eh_frame" => cuts.clear(),
                _ => cuts.retain(|cut| (address..end).contains(cut)),
            }
            cuts.push(address);
            cuts.sort_unstable();
            cuts.dedup();
            let align = 1_u64 << section.align(Le).min(63);
            for (&start, &stop) in cuts.iter().zip(cuts[1..].iter().chain([&end])) {
                let (from, to) = (start - address, stop - address);
                let contents = match section.file_range(Le) {
                    Some(_) => Contents::Bytes(bytes[from as usize..to as usize].into()),
                    None => Contents::Zeros(to - from),
                };
                self.object.sections.push(Section {
                    name: name.into(),
                    kind,
                    align: 1 << (align | from).trailing_zeros(),
                    contents,
                    retain: flags & macho::S_ATTR_NO_DEAD_STRIP != 0,
                    relocations: Vec::new(),
                });
            }
            self.starts.extend(cuts);
        }
        let (relocations, atoms) = (section.relocations(Le, file)?, first..self.starts.len());
        self.sources.push(Source { address, size, bytes, relocations, atoms });
        Ok(())
    }

    fn add_symbols(&mut self) -> Result<()> {
        let atoms = self.starts.len() as u32;
        for symbol in self.symbols.iter() {
            let symbol = self.read_symbol(symbol)?;
            self.object.symbols.push(symbol);
        }
        let anchors =
            (0..atoms).map(|section| Symbol::nameless(SymbolValue::Section { section, offset: 0 }));
        self.object.symbols.extend(anchors);
        Ok(())
    }

    fn read_symbol(&mut self, symbol: &'a macho::Nlist64<Le>) -> Result<Symbol<'a>> {
        let (n_value, marks) = (symbol.n_value(Le), symbol.n_desc(Le));
        let nothing = Symbol::nameless(SymbolValue::Absolute(0));
        if symbol.is_stab() {
            return Ok(nothing);
        }
        let name = match String::from_utf8_lossy(symbol.name(Le, self.symbols.strings())?) {
            Cow::Borrowed(name) => names::from_file(name),
            Cow::Owned(_) => return Err(Error::damaged("a symbol's name is not UTF-8")),
        };
        let (value, is_weak) = match symbol.n_type & macho::N_TYPE {
            macho::N_UNDF if n_value == 0 => {
                (SymbolValue::Undefined, marks & macho::N_WEAK_REF != 0)
            }
            macho::N_UNDF => (self.add_common(n_value, marks), true),
            macho::N_ABS => (SymbolValue::Absolute(n_value), false),
            macho::N_SECT => {
                let source = section_of(symbol).filter(|&source| source < self.sources.len());
                let source = source.ok_or_else(|| Error::damaged("a symbol lies in no section"))?;
                let Some((section, offset)) = self.locate(source, n_value) else {
                    return Ok(nothing);
                };
                let atom = &mut self.object.sections[section as usize];
                atom.retain |= marks & macho::N_NO_DEAD_STRIP != 0;
                (SymbolValue::Section { section, offset }, marks & macho::N_WEAK_DEF != 0)
            }
            _ => {
                return Err(Error::new(format!("`{name}` is an alias of another file's symbol"))
                    .help("define it as a function that jumps there"));
            }
        };
        let binding = match is_weak {
            _ if symbol.n_type & macho::N_EXT == 0 => Binding::Local,
            true => Binding::Weak,
            false => Binding::Global,
        };
        // A definition with both weak marks is one that every user has a copy of.
        let is_hidden = symbol.n_type & macho::N_PEXT != 0
            || (marks & macho::N_WEAK_DEF != 0 && marks & macho::N_WEAK_REF != 0);
        let visibility = if is_hidden { Visibility::Hidden } else { Visibility::Default };
        Ok(Symbol { name, binding, visibility, ..Symbol::nameless(value) })
    }

    /// Space for a tentative definition, which is then like a weak one.
    fn add_common(&mut self, size: u64, marks: u16) -> SymbolValue {
        let align = match marks >> 8 & 0xf {
            0 => size.min(16).next_power_of_two(),
            power => 1 << power,
        };
        self.object.sections.push(Section {
            name: "__DATA,__common,zerofill".into(),
            kind: SectionKind::Data,
            align,
            contents: Contents::Zeros(size),
            retain: false,
            relocations: Vec::new(),
        });
        SymbolValue::Section { section: self.object.sections.len() as u32 - 1, offset: 0 }
    }

    /// The atom of `source` that holds `address`, or else the nearest, and the distance from it.
    pub fn locate(&self, source: usize, address: u64) -> Option<(u32, u64)> {
        let atoms = self.sources.get(source).map(|s| s.atoms.clone()).filter(|a| !a.is_empty())?;
        let before = self.starts[atoms.clone()].partition_point(|&start| start <= address);
        let atom = atoms.start + before.saturating_sub(1);
        Some((atom as u32, address.wrapping_sub(self.starts[atom])))
    }

    /// The symbol for the start of an atom.
    pub fn anchor(&self, atom: u32) -> u32 {
        self.symbols.len() as u32 + atom
    }
}

/// The name and kind of a section's atoms, unless the image has no use for it.
fn classify<'a>(
    section: &macho::Section64<Le>,
    arena: &'a Arena,
) -> Result<Option<(&'a str, SectionKind)>> {
    const CODE: u32 = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
    let [segment, name] = [section.segment_name(), section.name()].map(String::from_utf8_lossy);
    let flags = section.flags(Le);
    let specifier =
        || arena.keep_text(Specifier::text(&segment, &name, flags & macho::SECTION_TYPE));
    Ok(Some(match (&*segment, &*name, flags & macho::SECTION_TYPE) {
        ("__LD", "__compact_unwind", _) => (COMPACT_UNWIND, SectionKind::ReadOnly),
        ("__TEXT", "__eh_frame", _) => (".eh_frame", SectionKind::ReadOnly),
        ("__TEXT", "__text", _) => (".text", SectionKind::Code),
        ("__LLVM", ..) | (_, "__llvm_addrsig", _) => return Ok(None),
        _ if flags & macho::S_ATTR_DEBUG != 0 => return Ok(None),
        (
            ..,
            macho::S_NON_LAZY_SYMBOL_POINTERS
            | macho::S_LAZY_SYMBOL_POINTERS
            | macho::S_SYMBOL_STUBS
            | macho::S_THREAD_LOCAL_VARIABLE_POINTERS,
        ) => {
            return Err(Error::new(format!("brine cannot link the table `{segment},{name}`"))
                .help("refer to the symbols directly, and let the linker make the table"));
        }
        (.., macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL) => {
            (specifier(), SectionKind::ThreadLocal)
        }
        _ if flags & CODE != 0 => (specifier(), SectionKind::Code),
        ("__TEXT", ..) => (specifier(), SectionKind::ReadOnly),
        _ => (specifier(), SectionKind::Data),
    }))
}
