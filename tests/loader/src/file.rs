//! A Mach-O file's header, load commands, segments and sections (`mach-o/loader.h`).

use std::path::{Path, PathBuf};

pub const SYMTAB: u32 = 0x2;
pub const DYSYMTAB: u32 = 0xb;
pub const LOAD_DYLIB: u32 = 0xc;
pub const ID_DYLIB: u32 = 0xd;
pub const LOAD_DYLINKER: u32 = 0xe;
pub const LOAD_WEAK_DYLIB: u32 = 0x8000_0018;
pub const SEGMENT: u32 = 0x19;
pub const UUID: u32 = 0x1b;
pub const RPATH: u32 = 0x8000_001c;
pub const CODE_SIGNATURE: u32 = 0x1d;
pub const REEXPORT_DYLIB: u32 = 0x8000_001f;
pub const DYLD_INFO: u32 = 0x8000_0022;
pub const VERSION_MIN: u32 = 0x24;
pub const FUNCTION_STARTS: u32 = 0x26;
pub const MAIN: u32 = 0x8000_0028;
pub const DATA_IN_CODE: u32 = 0x29;
pub const BUILD_VERSION: u32 = 0x32;
pub const EXPORTS_TRIE: u32 = 0x8000_0033;
pub const CHAINED_FIXUPS: u32 = 0x8000_0034;

pub const ARM64: u32 = 0x0100_000c;
const X86_64: u32 = 0x0100_0007;
pub const HOST: u32 = if cfg!(target_arch = "aarch64") { ARM64 } else { X86_64 };

pub const READ_ONLY_AFTER_FIXUPS: u32 = 0x10;

/// Little-endian data, read at offsets or from the front.
#[derive(Clone, Copy, Default)]
pub struct Bytes(pub &'static [u8]);

impl Bytes {
    pub fn from(self, offset: impl Into<u64>) -> Self {
        Self(&self.0[offset.into() as usize..])
    }

    pub fn part(self, offset: u32, size: u32) -> Self {
        Self(&self.from(offset).0[..size as usize])
    }

    pub fn u16(self, offset: u32) -> u16 {
        u16::from_le_bytes(*self.from(offset).0.first_chunk().unwrap())
    }

    pub fn u32(self, offset: u32) -> u32 {
        u32::from_le_bytes(*self.from(offset).0.first_chunk().unwrap())
    }

    pub fn u64(self, offset: u32) -> u64 {
        u64::from_le_bytes(*self.from(offset).0.first_chunk().unwrap())
    }

    pub fn big_endian(self, offset: u32) -> u32 {
        self.u32(offset).swap_bytes()
    }

    /// Up to the first zero, or to the end.
    pub fn text(self) -> &'static str {
        std::str::from_utf8(self.0.split(|&byte| byte == 0).next().unwrap()).unwrap()
    }

    pub fn take(&mut self, count: usize) -> Self {
        Self(self.0.split_off(..count).unwrap())
    }

    pub fn byte(&mut self) -> u8 {
        self.take(1).0[0]
    }

    pub fn string(&mut self) -> &'static str {
        self.take(self.text().len() + 1).text()
    }

    pub fn uleb(&mut self) -> u64 {
        let digits = self.take(self.0.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1);
        digits.0.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f))
    }

    pub fn sleb(&mut self) -> i64 {
        let (before, value) = (self.0.len(), self.uleb());
        let unused = 64_usize.saturating_sub(7 * (before - self.0.len()));
        (value << unused) as i64 >> unused
    }
}

pub struct File {
    pub path: PathBuf,
    pub bytes: Bytes,
    pub commands: Vec<Bytes>,
    pub segments: Vec<Segment>,
}

pub struct Segment {
    pub name: &'static str,
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    pub protection: u32,
    pub flags: u32,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub name: &'static str,
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub align: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Zeros,
    Initialisers,
    InitialiserOffsets,
    ThreadData,
    ThreadZeros,
    Descriptors,
    Other,
}

impl File {
    /// Of a universal file, this reads the host's part.
    pub fn read(path: &Path) -> Self {
        let contents = std::fs::read(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        let mut bytes = Bytes(contents.leak());
        if bytes.big_endian(0) == 0xcafe_babe {
            let mut slices = (0..bytes.big_endian(4)).map(|index| bytes.from(8 + 20 * index));
            let slice =
                slices.find(|slice| slice.big_endian(0) == HOST).expect("a part for the host");
            assert_eq!(slice.big_endian(8) % 0x4000, 0, "a slice starts on a page");
            bytes = bytes.part(slice.big_endian(8), slice.big_endian(12));
        }
        assert_eq!(bytes.u32(0), 0xfeed_facf, "a 64-bit Mach-O file");
        let mut rest = bytes.part(32, bytes.u32(20));
        let commands: Vec<_> =
            (0..bytes.u32(16)).map(|_| rest.take(rest.u32(4) as usize)).collect();
        assert!(rest.0.is_empty(), "the commands fill their stated size");
        let segments = commands.iter().filter(|c| c.u32(0) == SEGMENT).map(segment).collect();
        Self { path: path.into(), bytes, commands, segments }
    }

    pub fn cpu(&self) -> u32 {
        self.bytes.u32(4)
    }

    pub fn is_executable(&self) -> bool {
        self.bytes.u32(12) == 2
    }

    pub fn flags(&self) -> u32 {
        self.bytes.u32(24)
    }

    pub fn all(&self, kinds: &[u32]) -> impl Iterator<Item = Bytes> {
        self.commands.iter().copied().filter(|command| kinds.contains(&command.u32(0)))
    }

    pub fn command(&self, kind: u32) -> Option<Bytes> {
        self.all(&[kind]).next()
    }

    /// The table whose offset and size are at `field` in a command.
    pub fn table(&self, kind: u32, field: u32) -> Option<Bytes> {
        self.command(kind)
            .map(|command| self.bytes.part(command.u32(field), command.u32(field + 4)))
    }

    pub fn names(&self, kinds: &[u32]) -> Vec<&'static str> {
        self.all(kinds).map(|command| command.from(command.u32(8)).text()).collect()
    }

    /// In the order of their ordinals.
    pub fn libraries(&self) -> Vec<&'static str> {
        self.names(&[LOAD_DYLIB, LOAD_WEAK_DYLIB, REEXPORT_DYLIB])
    }

    pub fn text(&self) -> &Segment {
        self.segments.iter().find(|segment| segment.name == "__TEXT").expect("a `__TEXT`")
    }

    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        self.segments.iter().flat_map(|segment| &segment.sections)
    }

    /// An export's distance from the header.
    pub fn export(&self, mut name: &str) -> Option<u64> {
        let trie = self.table(EXPORTS_TRIE, 8).or(self.table(DYLD_INFO, 40))?;
        let mut node = Some(trie).filter(|trie| !trie.0.is_empty())?;
        loop {
            let size = node.uleb();
            let mut export = node.take(size as usize);
            if name.is_empty() {
                return (size != 0).then(|| (export.uleb(), export.uleb()).1);
            }
            let mut edges = (0..node.byte()).map(|_| (node.string(), node.uleb()));
            let (text, child) = edges.find(|(text, _)| name.starts_with(text))?;
            (name, node) = (&name[text.len()..], trie.from(child));
        }
    }
}

fn segment(command: &Bytes) -> Segment {
    assert_eq!(command.u32(4), 72 + 80 * command.u32(64), "a segment's command fits its sections");
    let section = |header: Bytes| Section {
        name: header.part(0, 16).text(),
        address: header.u64(32),
        size: header.u64(40),
        offset: header.u32(48).into(),
        align: 1 << header.u32(52),
        kind: match header.u32(64) & 0xff {
            0x1 => Kind::Zeros,
            0x9 => Kind::Initialisers,
            0x11 => Kind::ThreadData,
            0x12 => Kind::ThreadZeros,
            0x13 => Kind::Descriptors,
            0x16 => Kind::InitialiserOffsets,
            _ => Kind::Other,
        },
    };
    Segment {
        name: command.part(8, 16).text(),
        address: command.u64(24),
        size: command.u64(32),
        offset: command.u64(40),
        file_size: command.u64(48),
        protection: command.u32(60),
        flags: command.u32(68),
        sections: (0..command.u32(64))
            .map(|index| section(command.from(72 + 80 * index)))
            .collect(),
    }
}
