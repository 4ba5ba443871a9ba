//! Turns an ELF image into one for a flash programmer or a boot loader: raw bytes, Intel HEX or UF2.
//! All hold the sections that have contents, each at its load address.

use super::class::{Class, with_header};
use super::uf2;
use crate::{Error, OutputFormat, Result};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as Le, elf};
use std::fmt::Write;

/// What is in memory before the program starts.
pub struct MemoryImage<'e> {
    loads: Vec<Load>,
    /// In ascending order.
    pieces: Vec<Piece<'e>>,
    entry: u64,
}

/// A segment, with its load address.
pub struct Load {
    pub file_offset: u64,
    pub file_size: u64,
    pub address: u64,
}

struct Piece<'e> {
    name: String,
    address: u64,
    bytes: &'e [u8],
}

/// A larger one is a section in RAM that nobody meant to load there.
const LARGEST_GAP: u64 = 256 << 20;

/// The contents of the ELF file `image`, which an earlier link has made, in `format`.
pub fn convert(image: Vec<u8>, format: OutputFormat) -> Result<Vec<u8>> {
    match format {
        OutputFormat::Elf => Ok(image),
        _ => MemoryImage::read(&image)?.to_bytes(format),
    }
}

impl<'e> MemoryImage<'e> {
    pub fn new(loads: Vec<Load>, entry: u64) -> Self {
        Self { loads, pieces: Vec::new(), entry }
    }

    fn read(file: &'e [u8]) -> Result<Self> {
        with_header!(Class::of_file(file), H => Self::read_as::<H>(file))
    }

    fn read_as<H: FileHeader<Endian = Le>>(file: &'e [u8]) -> Result<Self> {
        let header = H::parse(file)?;
        let loads =
            header.program_headers(Le, file)?.iter().filter(|it| it.p_type(Le) == elf::PT_LOAD);
        let loads = loads.map(|it| Load {
            file_offset: it.p_offset(Le).into(),
            file_size: it.p_filesz(Le).into(),
            address: it.p_paddr(Le).into(),
        });
        let mut image = Self::new(loads.collect(), header.e_entry(Le).into());
        let sections = header.sections(Le, file)?;
        for section in
            sections.iter().filter(|it| it.sh_flags(Le).into() & u64::from(elf::SHF_ALLOC) != 0)
        {
            image.add(
                sections.section_name(Le, section)?,
                section.sh_offset(Le).into(),
                section.data(Le, file)?,
            );
        }
        Ok(image)
    }

    /// Adds a loaded section, if a segment holds it.
    pub fn add(&mut self, name: &[u8], file_offset: u64, bytes: &'e [u8]) {
        let address = self.loads.iter().find_map(|load| {
            let within = file_offset.wrapping_sub(load.file_offset);
            (within < load.file_size).then(|| load.address.wrapping_add(within))
        });
        if let Some(address) = address.filter(|_| !bytes.is_empty()) {
            let position = self.pieces.partition_point(|piece| piece.address <= address);
            let name = String::from_utf8_lossy(name).into_owned();
            self.pieces.insert(position, Piece { name, address, bytes });
        }
    }

    /// `format` is any but ELF.
    pub fn to_bytes(&self, format: OutputFormat) -> Result<Vec<u8>> {
        match format {
            OutputFormat::Elf => unreachable!("an ELF file is more than its memory"),
            OutputFormat::Binary => self.binary(),
            OutputFormat::IntelHex => self.check_32_bits("Intel HEX").map(|()| self.intel_hex()),
            OutputFormat::Uf2(family) => {
                self.check_32_bits("UF2")?;
                Ok(uf2::write(self.pieces.iter().map(|it| (it.address as u32, it.bytes)), family))
            }
        }
    }

    fn check_32_bits(&self, format: &str) -> Result<()> {
        let is_beyond =
            |it: &&Piece<'_>| it.address.saturating_add(it.bytes.len() as u64) > 1 << 32;
        self.pieces.iter().find(is_beyond).map_or(Ok(()), |Piece { name, address, .. }| {
            Err(Error::new(format!(
                "{format} ends at 4 GiB, and `{name}` is loaded at {address:#x}"
            ))
            .help("write a raw image, or give the section a lower load address with `AT`"))
        })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for Piece { name, address, bytes } in &self.pieces {
            let offset = address - self.pieces[0].address;
            let gap = offset.saturating_sub(out.len() as u64);
            if gap > LARGEST_GAP {
                let gap = gap >> 20;
                return Err(Error::new(format!(
                "a raw image would hold {gap} MiB of padding before `{name}`, which is loaded at {address:#x}"
            ))
            .help("store the section with the rest by `AT> REGION`, mark it `(NOLOAD)`, or write Intel HEX"));
            }
            out.resize(offset as usize, 0);
            out.extend_from_slice(bytes);
        }
        Ok(out)
    }

    fn intel_hex(&self) -> Vec<u8> {
        const DATA: u8 = 0;
        const END: u8 = 1;
        const HIGH_ADDRESS: u8 = 4;
        const ENTRY: u8 = 5;
        const RECORD_BYTES: usize = 16;

        let mut out = String::new();
        let mut high = 0;
        for &Piece { mut address, mut bytes, .. } in &self.pieces {
            while !bytes.is_empty() {
                let (upper, lower) = ((address >> 16) as u16, address as u16);
                if std::mem::replace(&mut high, upper) != upper {
                    put_record(&mut out, HIGH_ADDRESS, 0, &upper.to_be_bytes());
                }
                let length = bytes.len().min(RECORD_BYTES).min(0x1_0000 - usize::from(lower));
                put_record(&mut out, DATA, lower, &bytes[..length]);
                (address, bytes) = (address + length as u64, &bytes[length..]);
            }
        }
        if let Ok(entry @ 1..) = u32::try_from(self.entry) {
            put_record(&mut out, ENTRY, 0, &entry.to_be_bytes());
        }
        put_record(&mut out, END, 0, &[]);
        out.into_bytes()
    }
}

/// A record's bytes, the last of which is a checksum, add up to zero.
fn put_record(out: &mut String, kind: u8, address: u16, data: &[u8]) {
    let [high, low] = address.to_be_bytes();
    let head = [data.len() as u8, high, low, kind];
    let sum = head.iter().chain(data).fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
    out.push(':');
    for byte in head.iter().chain(data).chain(&[sum.wrapping_neg()]) {
        _ = write!(out, "{byte:02X}");
    }
    out.push_str("\r\n");
}
