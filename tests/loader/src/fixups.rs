//! Decodes the pointers that dyld writes, from opcodes or from chains.

use crate::file::*;

pub struct Fixup {
    pub segment: usize,
    pub offset: u64,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At this distance from the header.
    Own(u64),
    Import(Import),
}

#[derive(Clone, Copy, Default)]
pub struct Import {
    /// A library's place from 1, or else one of the ways to search.
    pub ordinal: i64,
    pub name: &'static str,
    pub is_weak: bool,
    pub addend: i64,
}

pub fn read(file: &File) -> Vec<Fixup> {
    if let Some(table) = file.table(CHAINED_FIXUPS, 8) {
        return chains(file, table);
    }
    let table = |field| file.table(DYLD_INFO, field).expect("fixups in one of the two encodings");
    let mut fixups = rebases(file, table(8));
    fixups.extend([16, 32].into_iter().flat_map(|field| binds(table(field))));
    fixups
}

fn contents(file: &File, segment: usize, offset: u64) -> u64 {
    file.bytes.from(file.segments[segment].offset + offset).u64(0)
}

fn rebases(file: &File, mut code: Bytes) -> Vec<Fixup> {
    let (mut fixups, mut segment, mut offset) = (Vec::new(), 0, 0_u64);
    while !code.0.is_empty() {
        let byte = code.byte();
        let small = u64::from(byte & 0xf);
        // How many pointers to fix, and how far to skip after each.
        let (count, skip) = match byte >> 4 {
            0 => break,
            1 => {
                assert_eq!(small, 1, "only pointers are rebased");
                continue;
            }
            2 => {
                (segment, offset) = (small as usize, code.uleb());
                continue;
            }
            opcode @ (3 | 4) => {
                offset = offset.wrapping_add(if opcode == 3 { code.uleb() } else { 8 * small });
                continue;
            }
            5 => (small, 0),
            6 => (code.uleb(), 0),
            7 => (1, code.uleb()),
            8 => (code.uleb(), code.uleb()),
            _ => panic!("unknown rebase opcode {byte:#x}"),
        };
        for _ in 0..count {
            let target =
                Target::Own(contents(file, segment, offset).wrapping_sub(file.text().address));
            fixups.push(Fixup { segment, offset, target });
            offset += 8 + skip;
        }
    }
    fixups
}

fn binds(mut code: Bytes) -> Vec<Fixup> {
    let (mut fixups, mut segment, mut offset) = (Vec::new(), 0, 0_u64);
    let mut import = Import::default();
    while !code.0.is_empty() {
        let byte = code.byte();
        let small = byte & 0xf;
        match byte >> 4 {
            // Each lazy bind is a program of its own.
            0 => {}
            1 => import.ordinal = small.into(),
            2 => import.ordinal = code.uleb() as i64,
            3 => import.ordinal = ((small << 4) as i8 >> 4).into(),
            4 => (import.name, import.is_weak) = (code.string(), small & 1 != 0),
            5 => assert_eq!(small, 1, "only pointers are bound"),
            6 => import.addend = code.sleb(),
            7 => (segment, offset) = (small.into(), code.uleb()),
            8 => offset = offset.wrapping_add(code.uleb()),
            opcode => {
                let (count, skip) = match opcode {
                    9 => (1, 0),
                    10 => (1, code.uleb()),
                    11 => (1, 8 * u64::from(small)),
                    12 => (code.uleb(), code.uleb()),
                    _ => panic!("unknown bind opcode {byte:#x}"),
                };
                for _ in 0..count {
                    fixups.push(Fixup { segment, offset, target: Target::Import(import) });
                    offset = offset.wrapping_add(skip).wrapping_add(8);
                }
            }
        }
    }
    fixups
}

fn chains(file: &File, table: Bytes) -> Vec<Fixup> {
    assert_eq!((table.u32(0), table.u32(24)), (0, 0), "version 0, with plain names");
    let starts = table.from(table.u32(4));
    assert_eq!(starts.u32(0) as usize, file.segments.len(), "starts for every segment");
    let mut fixups = Vec::new();
    for segment in 0..file.segments.len() {
        let start @ 1.. = starts.u32(4 + 4 * segment as u32) else { continue };
        let pages = starts.from(start);
        let (page_size, format) = (u64::from(pages.u16(4)), pages.u16(6));
        assert!([0x1000, 0x4000].contains(&page_size) && [2, 6].contains(&format));
        assert_eq!(pages.u64(8), file.segments[segment].address - file.text().address);
        let origin = if format == 2 { file.text().address } else { 0 };
        for page in 0..pages.u16(20) {
            let first = pages.u16(22 + 2 * u32::from(page));
            let mut next = (first != 0xffff).then_some(u64::from(first));
            while let Some(within) = next {
                assert!(within + 8 <= page_size, "a chain stays on its page");
                let offset = u64::from(page) * page_size + within;
                let word = contents(file, segment, offset);
                let target = match word >> 63 {
                    0 => Target::Own(((word & 0xf_ffff_ffff) - origin) | (word >> 36) << 56),
                    _ => Target::Import(import(table, word as u32)),
                };
                fixups.push(Fixup { segment, offset, target });
                next = Some(word >> 51 & 0xfff)
                    .filter(|&step| step != 0)
                    .map(|step| within + 4 * step);
            }
        }
    }
    fixups
}

fn import(table: Bytes, word: u32) -> Import {
    let (number, addend) = (word & 0xff_ffff, i64::from(word >> 24));
    assert!(number < table.u32(16), "a pointer names one of the imports");
    let format = table.u32(20);
    let entry = table.from(table.u32(8) + (2 << format) * number);
    let bits = entry.u32(0);
    let ordinal = if bits & 0xff > 0xf0 { (bits as i8).into() } else { (bits & 0xff).into() };
    let (ordinal, weak, name, more) = match format {
        1 => (ordinal, bits >> 8, bits >> 9, 0),
        2 => (ordinal, bits >> 8, bits >> 9, (entry.u32(4) as i32).into()),
        3 => ((bits as i16).into(), bits >> 16, entry.u32(4), entry.u64(8) as i64),
        _ => panic!("unknown format of imports"),
    };
    let name = table.from(table.u32(12) + name).text();
    Import { ordinal, name, is_weak: weak & 1 != 0, addend: addend + more }
}
