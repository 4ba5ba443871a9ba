//! Objects that need no C library. Each has a constructor, which prints the object's number and
//! then, for each symbol that it uses, an address and a value. A function's value is what it
//! returns, and a variable's changes whenever it is read, which shows who shares it.

use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};

#[derive(Clone, Debug, Default)]
pub struct Object {
    pub number: u32,
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// It is a variable if this has a `v`, a thread-local if it starts with `t`, or else a function.
    pub name: &'static str,
    pub definition: Option<Definition>,
    /// `STB_*` and `STV_*`.
    pub binding: u8,
    pub visibility: u8,
    pub access: Option<Access>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Plain,
    Common,
    /// In a COMDAT group.
    Grouped,
    /// With this second name, as `.symver` gives it.
    Aliased(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Table,
    Pointer,
    Call,
    Relative,
    Absolute,
    /// Through the table, in code that nothing calls.
    Dead,
}

impl Symbol {
    /// `STT_*`.
    pub fn kind(&self) -> u8 {
        match self.name {
            name if name.starts_with('t') => elf::STT_TLS,
            name if name.contains('v') => elf::STT_OBJECT,
            _ => elf::STT_FUNC,
        }
    }
}

/// Writes `rax` and `rdx` to standard output.
const PRINT: &[u8] = b"\x52\x50\x48\x89\xe6\xba\x10\0\0\0\xbf\x01\0\0\0\x89\xf8\x0f\x05\x58\x58";
/// Sets `edx` to zero, or else to the value at `rax`: `push rax; call rax; mov edx, eax; pop rax`
const EVALUATE_FUNCTION: &[u8] = b"\x31\xd2\x48\x85\xc0\x74\x06\x50\xff\xd0\x89\xc2\x58";
/// Likewise: `mov edx, [rax]; inc byte [rax + 3]`
const EVALUATE_VARIABLE: &[u8] = b"\x31\xd2\x48\x85\xc0\x74\x05\x8b\x10\xfe\x40\x03";

struct Writer(write::Object<'static>);

impl Object {
    pub fn bytes(&self) -> Vec<u8> {
        let mut out = Writer::new();
        let code = out.section(".text.report", SectionKind::Text);
        // xor eax, eax; mov edx, NUMBER
        out.emit(code, &[b"\x31\xc0\xba", &self.number.to_le_bytes(), PRINT]);
        for (symbol, position) in self.symbols.iter().zip(0..) {
            let id = out.add(symbol, self.number << 8 | position);
            symbol.access.inspect(|&access| out.report(code, symbol, id, access));
        }
        out.emit(code, &[b"\xc3"]);
        let list = out.section(".init_array", SectionKind::Elf(elf::SHT_INIT_ARRAY));
        let flags = (elf::SHF_ALLOC | elf::SHF_WRITE).into();
        out.0.section_mut(list).flags = object::SectionFlags::Elf { sh_flags: flags };
        let start = out.0.section_symbol(code);
        out.refer(list, b"", elf::R_X86_64_64, start);
        out.0.write().unwrap()
    }
}

/// `_start` calls the program's constructors and exits.
pub fn start_file() -> Vec<u8> {
    let mut out = Writer::new();
    let code = out.section(".text", SectionKind::Text);
    let global = |name| Symbol { name, definition: None, binding: 1, visibility: 0, access: None };
    out.symbol(&global("_start"), SymbolSection::Section(code), 0);
    // lea rbx, [start]; lea rbp, [end]
    for (lea, name) in
        [(b"\x48\x8d\x1d", "__init_array_start"), (b"\x48\x8d\x2d", "__init_array_end")]
    {
        let boundary = out.symbol(&global(name), SymbolSection::Undefined, 0);
        out.refer(code, lea, elf::R_X86_64_PC32, boundary);
    }
    // while rbx != rbp { call [rbx]; rbx += 8 }; exit(0)
    let rest =
        b"\x48\x39\xeb\x74\x08\xff\x13\x48\x83\xc3\x08\xeb\xf3\x31\xff\xb8\x3c\0\0\0\x0f\x05";
    out.emit(code, &[rest]);
    out.0.write().unwrap()
}

impl Writer {
    fn new() -> Self {
        Self(write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little))
    }

    fn section(&mut self, name: &str, kind: SectionKind) -> SectionId {
        self.0.add_section(Vec::new(), name.into(), kind)
    }

    fn emit(&mut self, section: SectionId, parts: &[&[u8]]) -> u64 {
        self.0.append_section_data(section, &parts.concat(), 1)
    }

    /// Emits `opcode`, and a field that refers to `symbol`.
    fn refer(&mut self, section: SectionId, opcode: &[u8], r_type: u32, symbol: SymbolId) {
        let (size, addend) = match r_type {
            elf::R_X86_64_64 => (8, 0),
            elf::R_X86_64_32 => (4, 0),
            _ => (4, -4),
        };
        let offset = self.emit(section, &[opcode, &[0; 8][..size]]) + opcode.len() as u64;
        let flags = RelocationFlags::Elf { r_type };
        self.0
            .add_relocation(section, write::Relocation { offset, symbol, addend, flags })
            .unwrap();
    }

    fn symbol(&mut self, symbol: &Symbol, section: SymbolSection, size: u64) -> SymbolId {
        let is_untyped = section == SymbolSection::Undefined && symbol.kind() != elf::STT_TLS;
        let kind = if is_untyped { elf::STT_NOTYPE } else { symbol.kind() };
        self.0.add_symbol(write::Symbol {
            name: symbol.name.into(),
            value: if section == SymbolSection::Common { 4 } else { 0 },
            size,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section,
            flags: SymbolFlags::Elf {
                st_info: symbol.binding << 4 | kind,
                st_other: symbol.visibility,
            },
        })
    }

    fn add(&mut self, symbol: &Symbol, value: u32) -> SymbolId {
        let (size, value) = (4 + u64::from(value & 0x100) / 64, value.to_le_bytes());
        let (name, kind, contents): (_, _, &[&[u8]]) = match (symbol.definition, symbol.kind()) {
            (None, _) => return self.symbol(symbol, SymbolSection::Undefined, 0),
            (Some(Definition::Common), _) => {
                return self.symbol(symbol, SymbolSection::Common, size);
            }
            (_, elf::STT_FUNC) => (".text.f", SectionKind::Text, &[b"\xb8", &value, b"\xc3\0\0"]),
            (_, elf::STT_TLS) => (".tdata.t", SectionKind::Tls, &[&value, &[0; 4]]),
            _ => (".data.v", SectionKind::Data, &[&value, &[0; 4]]),
        };
        let section = self.section(name, kind);
        self.emit(section, contents);
        let id = self.symbol(symbol, SymbolSection::Section(section), size);
        match symbol.definition {
            Some(Definition::Grouped) => {
                let (kind, sections) = (object::ComdatKind::Any, vec![section]);
                self.0.add_comdat(write::Comdat { kind, symbol: id, sections });
            }
            Some(Definition::Aliased(name)) => {
                let alias = Symbol { name, ..symbol.clone() };
                self.symbol(&alias, SymbolSection::Section(section), size);
            }
            _ => {}
        }
        id
    }

    fn report(&mut self, mut code: SectionId, symbol: &Symbol, id: SymbolId, access: Access) {
        if access == Access::Dead {
            code = self.section(".text.dead", SectionKind::Text);
        }
        match access {
            _ if symbol.kind() == elf::STT_TLS => {
                self.refer(code, b"\x48\x8b\x05", elf::R_X86_64_GOTTPOFF, id);
                self.emit(code, &[b"\x64\x48\x03\x04\x25\0\0\0\0"]); // add rax, fs:[0]
            }
            Access::Table | Access::Dead => {
                self.refer(code, b"\x48\x8b\x05", elf::R_X86_64_REX_GOTPCRELX, id);
            }
            Access::Relative => self.refer(code, b"\x48\x8d\x05", elf::R_X86_64_PC32, id),
            Access::Absolute => self.refer(code, b"\xb8", elf::R_X86_64_32, id),
            Access::Pointer => {
                let data = self.section(".data.pointer", SectionKind::Data);
                self.refer(data, b"", elf::R_X86_64_64, id);
                let pointer = self.0.section_symbol(data);
                self.refer(code, b"\x48\x8b\x05", elf::R_X86_64_PC32, pointer);
            }
            Access::Call => {
                self.refer(code, b"\xe8", elf::R_X86_64_PLT32, id);
                self.emit(code, &[b"\x89\xc2\x31\xc0", PRINT]); // mov edx, eax; xor eax, eax
                return;
            }
        }
        let is_function = symbol.kind() == elf::STT_FUNC;
        self.emit(code, &[if is_function { EVALUATE_FUNCTION } else { EVALUATE_VARIABLE }, PRINT]);
    }
}
