//! What the search for needed definitions must know of one: what it refers to, and a fingerprint.
//!
//! In a dev rebuild nearly every module is [finished](crate::stages::finished) already, and its bodies
//! would be decoded only to be dropped. An *outline* is used as it lies in the cache: a [`Fingerprint`],
//! and then the index of each global that the definition refers to.

use super::body::name_length_of_location;
use super::{Bodies, Body, Contents, GlobalId, Program};
use brine_middle::{OptLevel, SymbolId};

const FINGERPRINT_BYTES: usize = 29;

#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub bytes: &'a [u8],
    pub defined_at: GlobalId,
}

/// What tells one definition from another in the search for a test's reach.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    /// See [`Body::digest`].
    pub contents: u128,
    /// See [`Naming::digest`](super::Naming::digest).
    pub name: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Function {
        reads_lines: bool,
    },
    Data,
    /// Data in the shape of a panic's `Location`.
    Location {
        name_length: u32,
    },
    /// Data that ends in `.rs` and a zero.
    SourceName {
        length: u32,
    },
}

/// The definitions that are needed, of each of which there is a body or an outline.
#[derive(Clone, Copy)]
pub struct Needed<'n, 'a> {
    pub program: &'n Program<'a>,
    pub bodies: &'n Bodies,
    /// By symbol. It may be shorter than `bodies`.
    pub outlines: &'n [Option<Outline<'a>>],
}

impl<'a> Outline<'a> {
    /// In `body`, a symbol is the index of a global of its module.
    pub fn encode(program: &Program, body: &Body) -> Vec<u8> {
        let Fingerprint { contents, name, kind } = Fingerprint::of(program, body);
        let (tag, number) = match kind {
            Kind::Function { reads_lines } => (0, u32::from(reads_lines)),
            Kind::Data => (1, 0),
            Kind::Location { name_length } => (2, name_length),
            Kind::SourceName { length } => (3, length),
        };
        let mut bytes = Vec::with_capacity(FINGERPRINT_BYTES + 4 * body.references.len());
        bytes.extend(contents.to_le_bytes());
        bytes.extend(name.to_le_bytes());
        bytes.extend(number.to_le_bytes());
        bytes.push(tag);
        body.references.iter().for_each(|global| bytes.extend(global.0.to_le_bytes()));
        bytes
    }

    #[inline]
    fn fingerprint(self) -> Fingerprint {
        let (contents, rest) = self.bytes.split_first_chunk().expect("it was encoded");
        let (name, rest) = rest.split_first_chunk().expect("it was encoded");
        let (number, rest) = rest.split_first_chunk().expect("it was encoded");
        let kind = match (rest[0], u32::from_le_bytes(*number)) {
            (0, reads_lines) => Kind::Function { reads_lines: reads_lines != 0 },
            (1, _) => Kind::Data,
            (2, name_length) => Kind::Location { name_length },
            (_, length) => Kind::SourceName { length },
        };
        let (contents, name) = (u128::from_le_bytes(*contents), u64::from_le_bytes(*name));
        Fingerprint { contents, name, kind }
    }

    #[inline]
    pub fn references<'r>(self, program: &'r Program) -> References<'r>
    where
        'a: 'r,
    {
        let globals = self.bytes[FINGERPRINT_BYTES..].as_chunks().0.iter();
        References::Globals(globals, &program.units[self.defined_at.unit as usize].symbols)
    }
}

impl Fingerprint {
    fn of(program: &Program, body: &Body) -> Self {
        let narrow = |length: Option<u64>| u32::try_from(length?).ok();
        let kind = match &body.contents {
            Contents::Function(function) => Kind::Function {
                reads_lines: function.opt_level != OptLevel::O0 || body.naming.reads_lines,
            },
            Contents::Data(data) => {
                // The zero that ends a name may be left out of its bytes.
                let text = data.bytes.strip_suffix(b"\0").unwrap_or(&data.bytes);
                let length = data.size.checked_sub(1).filter(|_| text.ends_with(b".rs"));
                match (narrow(name_length_of_location(program, data)), narrow(length)) {
                    (Some(name_length), _) => Kind::Location { name_length },
                    (_, Some(length)) => Kind::SourceName { length },
                    _ => Kind::Data,
                }
            }
        };
        Self { contents: body.digest, name: body.naming.digest, kind }
    }

    pub fn is_function(self) -> bool {
        matches!(self.kind, Kind::Function { .. })
    }
}

impl<'n, 'a> Needed<'n, 'a> {
    #[inline]
    fn outline(self, id: SymbolId) -> Option<Outline<'a>> {
        *self.outlines.get(id.index())?
    }

    /// `None` if there is only an outline. That is of a small constant or of a function at opt-level 0
    /// without assembly, and neither has a section of its own.
    #[inline]
    pub fn body(self, id: SymbolId) -> Option<&'n Body> {
        self.bodies.get(id.index())?.as_deref()
    }

    #[inline]
    pub fn contains(self, id: SymbolId) -> bool {
        self.outline(id).is_some() || self.body(id).is_some()
    }

    /// See [`Body::references`]. There are none for a symbol that is not needed.
    #[inline]
    pub fn references(self, id: SymbolId) -> References<'n> {
        match self.outline(id) {
            Some(outline) => outline.references(self.program),
            None => References::Symbols(self.body(id).map_or(&[][..], |it| &it.references).iter()),
        }
    }

    #[inline]
    pub fn fingerprint(self, id: SymbolId) -> Option<Fingerprint> {
        match self.outline(id) {
            Some(outline) => Some(outline.fingerprint()),
            None => Some(Fingerprint::of(self.program, self.body(id)?)),
        }
    }

    /// The unit's own definitions, each after the index of its global and in that order.
    pub fn in_unit(self, unit: usize) -> impl Iterator<Item = (u32, SymbolId)> {
        let Self { program, .. } = self;
        let globals = (0..).zip(program.units[unit].symbols.iter().copied());
        globals.filter(move |&(global, id)| {
            let defined_at = match self.outline(id) {
                Some(outline) => Some(outline.defined_at),
                None => self.body(id).map(|_| program.defined_at(id)),
            };
            defined_at == Some(GlobalId::new(unit, global as usize))
        })
    }
}

pub enum References<'r> {
    Symbols(std::slice::Iter<'r, SymbolId>),
    /// With the symbol of each global.
    Globals(std::slice::Iter<'r, [u8; 4]>, &'r [SymbolId]),
}

impl References<'_> {
    pub fn none() -> Self {
        Self::Symbols([].iter())
    }
}

impl Iterator for References<'_> {
    type Item = SymbolId;

    #[inline]
    fn next(&mut self) -> Option<SymbolId> {
        match self {
            Self::Symbols(symbols) => symbols.next().copied(),
            Self::Globals(globals, symbols) => {
                Some(symbols[u32::from_le_bytes(*globals.next()?) as usize])
            }
        }
    }
}
