//! LLVM's bitstream container: nested blocks of records, each a code and a list of integers.
//! See "LLVM Bitcode File Format" in LLVM's manual.
//!
//! Reading past the end yields zeros, and each record checks once that it ended inside its block,
//! so that single fields need no error path. Lengths are checked against the bits that remain
//! before anything is allocated.

use crate::error::{Result, damaged, ensure};
use serde::{Deserialize, Serialize};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// A position in a stream of bits.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Bits { bytes, position }
    }

    /// The next 57 bits, at least.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(chunk) => u64::from_le_bytes(*chunk),
            None => last_word(self.bytes, at),
        };
        word >> (self.position % 8)
    }

    /// Reads a field of at most 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += usize::from(width);
        value
    }

    /// Reads a number in chunks of `width` bits, whose top bit says that another chunk follows.
    #[inline(always)]
    pub fn vbr(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let mut value = chunk & (more - 1);
        let mut shift = 0u32;
        while chunk & more != 0 {
            shift = shift.wrapping_add(u32::from(width - 1));
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)).wrapping_shl(shift);
        }
        value
    }

    #[inline(always)]
    fn field(&mut self, field: Field) -> u64 {
        match field {
            Field::Literal(value) => value,
            Field::Fixed(width) => self.fixed(width),
            Field::Vbr(width) => self.vbr(width),
            Field::Char6 => u64::from(CHAR6[self.fixed(6) as usize]),
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Literal(u64),
    Fixed(u8),
    Vbr(u8),
    Char6,
}

#[derive(Clone, Copy, Debug)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

/// The layout of an abbreviated record.
#[derive(Clone, Debug)]
pub struct Abbreviation {
    code: Field,
    fields: Box<[Field]>,
    tail: Tail,
}

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo(Vec<Vec<Abbreviation>>);

impl BlockInfo {
    /// Reads a BLOCKINFO block.
    pub fn read(bytes: &[u8], block: Block) -> Result<BlockInfo> {
        const SET_BLOCK_ID: u32 = 1;
        const KNOWN_BLOCKS: u64 = 64;
        let none = BlockInfo::default();
        let mut info = BlockInfo(vec![Vec::new(); KNOWN_BLOCKS as usize]);
        let mut cursor = Cursor::enter(bytes, block, &none);
        let mut fields = Vec::new();
        let mut current = KNOWN_BLOCKS;
        loop {
            let entry = cursor.next()?;
            if let Some(list) = info.0.get_mut(current as usize) {
                list.append(&mut cursor.own);
            }
            cursor.own.clear();
            match entry {
                Entry::End => return Ok(info),
                Entry::Block(_) => {}
                Entry::Record(layout) => {
                    if cursor.record(layout, &mut fields)? == SET_BLOCK_ID {
                        current = Fields::new(&fields).next()?.min(KNOWN_BLOCKS);
                    }
                }
            }
        }
    }
}

/// Where a block's contents lie.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Block {
    pub id: u32,
    width: u8,
    /// In bits.
    pub start: usize,
    pub end: usize,
}

/// Which layout the record under the cursor has.
#[derive(Clone, Copy)]
pub struct Layout(u64);

/// What comes next in a block.
pub enum Entry {
    End,
    /// An inner block, which the cursor has stepped over.
    Block(Block),
    /// A record, which must be read or skipped next.
    Record(Layout),
}

/// An array of bytes that was stepped over, to be decoded if it is ever wanted.
#[derive(Clone, Copy, Debug)]
pub struct PackedBytes {
    position: usize,
    pub len: u32,
    /// 6 stands for the six-bit character set.
    width: u8,
}

impl PackedBytes {
    /// Decodes the first `out.len()` bytes.
    pub fn unpack(self, bytes: &[u8], out: &mut [u8]) {
        let mut bits = Bits::new(bytes, self.position);
        let field = if self.width == 6 { Field::Char6 } else { Field::Fixed(self.width) };
        // An included file may be large, so its bytes go seven at a time.
        let in_runs = if self.width == 8 { out.len() - out.len() % 7 } else { 0 };
        let (runs, rest) = out.split_at_mut(in_runs);
        for run in runs.chunks_exact_mut(7) {
            run.copy_from_slice(&bits.peek().to_le_bytes()[..7]);
            bits.position += 56;
        }
        rest.fill_with(|| bits.field(field) as u8);
    }
}

/// Reads the entries of one block.
pub struct Cursor<'a, 'i> {
    bits: Bits<'a>,
    block: Block,
    shared: &'i [Abbreviation],
    own: Vec<Abbreviation>,
    /// The blob of the last record that had one.
    pub blob: &'a [u8],
}

impl<'a, 'i> Cursor<'a, 'i> {
    /// A cursor over the outermost blocks, after the magic number.
    pub fn top_level(bytes: &'a [u8]) -> Self {
        let block = Block { id: u32::MAX, width: 2, start: 32, end: bytes.len() * 8 };
        Cursor::with_abbreviations(bytes, block, &[])
    }

    pub fn enter(bytes: &'a [u8], block: Block, info: &'i BlockInfo) -> Self {
        let shared = info.0.get(block.id as usize).map_or(&[][..], Vec::as_slice);
        Cursor::with_abbreviations(bytes, block, shared)
    }

    /// Returns to a block whose abbreviations an earlier cursor collected.
    pub fn with_abbreviations(bytes: &'a [u8], block: Block, shared: &'i [Abbreviation]) -> Self {
        Cursor { bits: Bits::new(bytes, block.start), block, shared, own: Vec::new(), blob: &[] }
    }

    /// All the abbreviations in force.
    pub fn into_abbreviations(mut self) -> Vec<Abbreviation> {
        self.own.splice(..0, self.shared.iter().cloned());
        self.own
    }

    pub fn position(&self) -> usize {
        self.bits.position
    }

    pub fn jump(&mut self, position: usize) -> Result<()> {
        ensure!((self.block.start..self.block.end).contains(&position), "an offset is wrong");
        self.bits.position = position;
        Ok(())
    }

    #[inline]
    pub fn next(&mut self) -> Result<Entry> {
        loop {
            match self.bits.fixed(self.block.width) {
                END_BLOCK => return Ok(Entry::End),
                ENTER_BLOCK => return self.step_over_block().map(Entry::Block),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                layout => return Ok(Entry::Record(Layout(layout))),
            }
        }
    }

    /// Reads the next record, stepping over inner blocks, and returns its code.
    pub fn next_record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        loop {
            match self.next()? {
                Entry::End => return Ok(None),
                Entry::Block(_) => {}
                Entry::Record(layout) => return self.record(layout, fields).map(Some),
            }
        }
    }

    /// Replaces `fields` with the record's, and returns its code.
    #[inline]
    pub fn record(&mut self, layout: Layout, fields: &mut Vec<u64>) -> Result<u32> {
        fields.clear();
        // Plain loops keep this copy in registers, which `extend` with a closure does not.
        let mut bits = self.bits;
        let code = if layout.0 == UNABBREVIATED {
            let code = bits.vbr(6);
            let len = self.length(&mut bits, 6)?;
            for _ in 0..len {
                fields.push(bits.vbr(6));
            }
            code
        } else {
            let abbreviation = self.abbreviation(layout)?;
            let code = bits.field(abbreviation.code);
            for &field in &abbreviation.fields {
                fields.push(bits.field(field));
            }
            match abbreviation.tail {
                Tail::None => {}
                Tail::Array(element) => {
                    let len = self.length(&mut bits, 1)?;
                    for _ in 0..len {
                        fields.push(bits.field(element));
                    }
                }
                Tail::Blob => {
                    let len = self.length(&mut bits, 8)?;
                    bits.align();
                    let rest = bits.bytes.get(bits.position / 8..).and_then(|rest| rest.get(..len));
                    self.blob = rest.ok_or_else(|| damaged!("the file is cut short"))?;
                    bits.position += len * 8;
                    bits.align();
                }
            }
            code
        };
        ensure!(bits.position <= self.block.end, "a record runs past the end of its block");
        self.bits.position = bits.position;
        Ok(code as u32)
    }

    /// Steps over the record if it is a code and an array of characters.
    pub fn packed_record(&mut self, layout: Layout) -> Result<Option<(u32, PackedBytes)>> {
        if layout.0 == UNABBREVIATED {
            return Ok(None);
        }
        let abbreviation = self.abbreviation(layout)?;
        let width = match abbreviation.tail {
            Tail::Array(Field::Fixed(width @ (7 | 8))) => width,
            Tail::Array(Field::Char6) => 6,
            _ => return Ok(None),
        };
        let (Field::Literal(code), []) = (abbreviation.code, &*abbreviation.fields) else {
            return Ok(None);
        };
        let mut bits = self.bits;
        let len = self.length(&mut bits, width.into())?;
        self.bits.position = bits.position + len * usize::from(width);
        Ok(Some((code as u32, PackedBytes { position: bits.position, len: len as u32, width })))
    }

    /// The code of the record under the cursor.
    pub fn peek_code(&self, layout: Layout) -> Result<u32> {
        let mut bits = self.bits;
        let unabbreviated = layout.0 == UNABBREVIATED;
        let field = if unabbreviated { Field::Vbr(6) } else { self.abbreviation(layout)?.code };
        Ok(bits.field(field) as u32)
    }

    /// Reads the length of a list whose elements take at least `element_bits` each.
    #[inline(always)]
    fn length(&self, bits: &mut Bits, element_bits: usize) -> Result<usize> {
        let len = bits.vbr(6);
        let room = self.block.end.saturating_sub(bits.position) / element_bits;
        ensure!(len <= room.min(u32::MAX as usize) as u64, "a list is longer than its block");
        Ok(len as usize)
    }

    #[inline(always)]
    fn abbreviation(&self, layout: Layout) -> Result<&Abbreviation> {
        let index = (layout.0 - FIRST_ABBREVIATION) as usize;
        let found = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        found.ok_or_else(|| damaged!("a record uses an undefined abbreviation"))
    }

    fn step_over_block(&mut self) -> Result<Block> {
        let id = self.bits.vbr(8) as u32;
        let width = self.bits.vbr(4);
        ensure!((2..=32).contains(&width), "a block's header is wrong");
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.position;
        let end = start + words * 32;
        ensure!(end <= self.block.end, "the file is cut short");
        self.bits.position = end;
        Ok(Block { id, width: width as u8, start, end })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        const MAX_FIELDS: u64 = 256;
        let count = self.bits.vbr(5);
        ensure!(count <= MAX_FIELDS, "an abbreviation is too long");
        let mut fields = Vec::with_capacity(count as usize);
        let (mut array, mut tail) = (false, Tail::None);
        for index in 0..count {
            if self.bits.fixed(1) == 1 {
                fields.push(Field::Literal(self.bits.vbr(8)));
                continue;
            }
            match self.bits.fixed(3) {
                encoding @ (1 | 2) => fields.push(match (encoding, self.bits.vbr(5)) {
                    (_, 0) => Field::Literal(0),
                    (1, width @ ..=32) => Field::Fixed(width as u8),
                    (2, width @ ..=32) => Field::Vbr(width as u8),
                    _ => return Err(damaged!("an abbreviation's field is too wide")),
                }),
                3 if index + 2 == count => array = true,
                4 => fields.push(Field::Char6),
                5 if index + 1 == count && !array => tail = Tail::Blob,
                _ => return Err(damaged!("an abbreviation is malformed")),
            }
        }
        if array {
            tail = match fields.pop() {
                None | Some(Field::Literal(_)) => return Err(damaged!("an array has no encoding")),
                Some(element) => Tail::Array(element),
            };
        }
        ensure!(!fields.is_empty(), "an abbreviation has no code");
        let code = fields.remove(0);
        self.own.push(Abbreviation { code, fields: fields.into(), tail });
        Ok(())
    }
}

/// The fields of a record, taken from the front.
pub struct Fields<'r>(&'r [u64]);

impl<'r> Fields<'r> {
    pub fn new(fields: &'r [u64]) -> Self {
        Fields(fields)
    }

    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| damaged!("a record is too short"))
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// The next field, or zero where the writer left trailing fields off.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    pub fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        self.0.split_off(..count as usize).ok_or_else(|| damaged!("a record is too short"))
    }

    /// Takes characters up to a zero.
    pub fn c_string(&mut self) -> Result<String> {
        let len = self.0.iter().position(|&c| c == 0).unwrap_or(self.0.len());
        let string = text(self.take(len as u64)?);
        self.next()?;
        Ok(string)
    }

    pub fn rest(&self) -> &'r [u64] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The text that a record spells, one byte to a field.
pub fn text(fields: &[u64]) -> String {
    let bytes: Vec<u8> = fields.iter().map(|&c| c as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Decodes a signed number, which is stored as its magnitude above a sign bit.
pub fn signed(field: u64) -> i64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude as i64,
        (0, _) => i64::MIN,
        (magnitude, _) => -(magnitude as i64),
    }
}

/// Decodes an alignment in bytes, which is stored as its logarithm plus one, or zero for none.
pub fn alignment(field: u64) -> Result<Option<u32>> {
    ensure!(field <= 32, "an alignment is too large");
    Ok(field.checked_sub(1).map(|log| 1 << log))
}
