//! Ties an object's unwind records to its functions.
//!
//! The assembler may fill in an FDE's distances to its function and to its landing-pad table, and
//! leave no relocation, although both will move. Those get one here. An FDE is left without one,
//! and so is dropped, if its function has a compact entry that says it all.

use super::object::Reader;
use super::relocations::{relative, signed};
use crate::macho::image::unwind::{compact_encoding, needs_dwarf};
use crate::macho::names::COMPACT_UNWIND;
use crate::{Contents, Error, Relocation, Result, SymbolValue};
use rustc_hash::{FxHashMap, FxHashSet};

/// How the FDEs of one CIE hold their pointers: whether each has eight bytes, and not four.
#[derive(Clone, Copy)]
struct Widths {
    function: bool,
    landing_pads: Option<bool>,
}

/// An atom, and an offset in it.
type Position = (u32, i64);

impl Reader<'_> {
    pub(super) fn connect_frames(&mut self) -> Result<()> {
        let bad = || Error::damaged("its unwind records are invalid");
        let described = self.connect_compact_entries().ok_or_else(bad)?;
        for source in 0..self.sources.len() {
            let atom = self.sources[source].atoms.clone().next();
            if let Some(atom) = atom.filter(|&atom| self.object.sections[atom].name == ".eh_frame")
            {
                let relocations = self.connect_descriptions(source, atom, &described);
                self.object.sections[atom].relocations = relocations.ok_or_else(bad)?;
            }
        }
        Ok(())
    }

    /// Records name atoms, since a function's name may come to mean another object's copy.
    fn position(&self, relocation: &Relocation) -> Option<Position> {
        match self.object.symbols[relocation.symbol as usize].value {
            SymbolValue::Section { section, offset } => {
                Some((section, relocation.addend.wrapping_add_unsigned(offset)))
            }
            _ => None,
        }
    }

    /// Returns the functions that need no FDE.
    fn connect_compact_entries(&mut self) -> Option<FxHashSet<Position>> {
        let mut described = FxHashSet::default();
        for index in 0..self.object.sections.len() {
            let entry = &self.object.sections[index];
            let Contents::Bytes(bytes) = &entry.contents else { continue };
            if entry.name != COMPACT_UNWIND || bytes.is_empty() {
                continue;
            }
            let function = *entry.relocations.first().filter(|first| first.offset == 0)?;
            let (atom, addend) = self.position(&function)?;
            if !needs_dwarf(self.cpu, compact_encoding(bytes)?) {
                described.insert((atom, addend));
            }
            let symbol = self.anchor(atom);
            self.object.sections[index].relocations[0] = Relocation { symbol, addend, ..function };
        }
        Some(described)
    }

    fn connect_descriptions(
        &self,
        source: usize,
        atom: usize,
        described: &FxHashSet<Position>,
    ) -> Option<Vec<Relocation>> {
        let (bytes, address) = (self.sources[source].bytes, self.sources[source].address);
        let given = &self.object.sections[atom].relocations;
        let from = |offset: usize| &given[given.partition_point(|r| r.offset < offset as u64)..];
        let pointer = |offset: usize, is_wide: bool| {
            let (atom, addend) = match from(offset).first().filter(|r| r.offset == offset as u64) {
                Some(relocation) => self.position(relocation)?,
                None => {
                    let distance = signed(bytes, offset, is_wide).filter(|&value| value != 0)?;
                    self.position_at((address + offset as u64).wrapping_add_signed(distance))?
                }
            };
            let (kind, symbol) = (relative(is_wide), self.anchor(atom));
            Some(Relocation { offset: offset as u64, kind, symbol, addend })
        };
        let (mut relocations, mut commons) = (Vec::new(), FxHashMap::default());
        let word = |offset| Some(signed(bytes, offset, false)? as u32 as usize);
        let mut start = 0;
        while let Some(length) = word(start).filter(|&length| length != 0) {
            let end = start + 4 + length;
            if let distance @ 1.. = word(start + 4)? {
                let widths: Widths = *commons.get(&(start + 4).checked_sub(distance)?)?;
                let function = pointer(start + 8, widths.function);
                if let Some(function) = function
                    && !described.contains(&self.position(&function)?)
                {
                    // Past the function's address and size, and the length of what follows.
                    let field = start + 8 + if widths.function { 16 } else { 8 } + 1;
                    relocations.push(function);
                    relocations.extend(widths.landing_pads.and_then(|wide| pointer(field, wide)));
                }
            } else {
                commons.insert(start, widths(bytes.get(start + 8..end)?)?);
                relocations.extend(from(start).iter().take_while(|r| r.offset < end as u64));
            }
            start = end;
        }
        Some(relocations)
    }

    fn position_at(&self, address: u64) -> Option<Position> {
        let source = self.sources.iter().position(|s| address.wrapping_sub(s.address) < s.size)?;
        self.locate(source, address).map(|(atom, offset)| (atom, offset as i64))
    }
}

/// Where a CIE, from its version on, has the bytes that say how its FDEs encode their pointers
/// (Linux Standard Base, "Exception Frames").
pub struct Encodings {
    pub function: usize,
    pub landing_pads: Option<usize>,
}

impl Encodings {
    pub fn find(common: &[u8]) -> Option<Self> {
        let mut bytes = common.iter().copied().enumerate().skip(1);
        let letters: Vec<u8> =
            bytes.by_ref().map(|it| it.1).take_while(|&byte| byte != 0).collect();
        // Two alignments, the return address's register, and the length of the letters' data.
        for _ in 0..4 {
            bytes.find(|(_, byte)| byte & 0x80 == 0)?;
        }
        let (mut function, mut landing_pads) = (None, None);
        for letter in letters.strip_prefix(b"z")? {
            match letter {
                b'R' => function = Some(bytes.next()?.0),
                b'L' => landing_pads = Some(bytes.next()?.0),
                b'P' => {
                    let size = if is_wide(bytes.next()?.1)? { 8 } else { 4 };
                    bytes.nth(size - 1)?;
                }
                _ => {}
            }
        }
        Some(Self { function: function?, landing_pads })
    }
}

/// Only pointers relative to themselves work in an image that moves.
pub fn is_wide(encoding: u8) -> Option<bool> {
    match encoding & 0x7f {
        0x10 | 0x14 | 0x1c => Some(true),
        0x13 | 0x1b => Some(false),
        _ => None,
    }
}

fn widths(common: &[u8]) -> Option<Widths> {
    let Encodings { function, landing_pads } = Encodings::find(common)?;
    let landing_pads = match landing_pads {
        Some(at) => Some(is_wide(common[at])?),
        None => None,
    };
    Some(Widths { function: is_wide(common[function])?, landing_pads })
}
