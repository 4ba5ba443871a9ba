//! Values: rows of bytes, each with its bits, its poison and its provenance.

use crate::arithmetic::Bits;
use brine_middle::Type;
use smallvec::SmallVec;

/// A provenance. [`Memory`](super::Memory) has the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u16);

impl Tag {
    pub const NONE: Tag = Tag(0);
    /// Any exposed object.
    pub const EXPOSED: Tag = Tag(1);

    /// Whether it comes from an object or an argument.
    pub fn has_origin(self) -> bool {
        self.0 > 1
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Byte {
    pub bits: u8,
    pub is_poison: bool,
    pub tag: Tag,
}

/// A scalar, a lane of a vector, or half of an `F128`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    pub value: Bits,
    pub tags: [Tag; 8],
}

pub type Value = SmallVec<[Lane; 1]>;

impl From<Bits> for Lane {
    fn from(value: Bits) -> Lane {
        Lane { value, tags: Default::default() }
    }
}

impl From<Lane> for Value {
    fn from(lane: Lane) -> Value {
        SmallVec::from_buf([lane])
    }
}

impl Lane {
    pub fn defined(bits: u64) -> Lane {
        Bits::defined(bits).into()
    }

    pub fn bits(self) -> u64 {
        self.value.bits
    }

    pub fn with_tag(mut self, tag: Tag, ty: Type) -> Lane {
        self.tags[..lane_size(ty)].fill(tag);
        self
    }

    pub fn has_origin(self) -> bool {
        self.tags.iter().any(|tag| tag.has_origin())
    }

    /// The set of the bytes whose tags pass the test.
    pub fn bytes_where(self, test: impl Fn(Tag) -> bool) -> u8 {
        (0..8).fold(0, |set, at| set | u8::from(test(self.tags[at])) << at)
    }

    /// What a word may access. The bytes of different pointers make none.
    pub fn provenance(self, word: Type) -> Tag {
        let tags = &self.tags[..lane_size(word)];
        match self.has_origin() {
            true if tags.iter().all(|&tag| tag == tags[0]) => tags[0],
            false if tags.contains(&Tag::EXPOSED) => Tag::EXPOSED,
            _ => Tag::NONE,
        }
    }

    fn byte(self, at: usize) -> Byte {
        let is_poison = self.value.poison >> at & 1 == 1;
        let tag = if is_poison { Tag::NONE } else { self.tags[at] };
        Byte { bits: (self.bits() >> (8 * at)) as u8, is_poison, tag }
    }
}

pub type Bytes = SmallVec<[Byte; 32]>;

fn lane_size(ty: Type) -> usize {
    ty.lane().bytes().min(8) as usize
}

pub fn lane_count(ty: Type) -> usize {
    usize::from(ty.lanes()) * ty.lane_bits().div_ceil(64) as usize
}

pub fn to_bytes(value: &[Lane], ty: Type) -> Bytes {
    value.iter().flat_map(|lane| (0..lane_size(ty)).map(|at| lane.byte(at))).collect()
}

pub fn from_bytes(bytes: &[Byte], ty: Type) -> Value {
    let lane = |bytes: &[Byte]| {
        let mut lane = Lane::default();
        for (at, byte) in bytes.iter().enumerate() {
            lane.value.bits |= u64::from(byte.bits) << (8 * at);
            lane.value.poison |= u8::from(byte.is_poison) << at;
            lane.tags[at] = byte.tag;
        }
        lane
    };
    bytes.chunks(lane_size(ty)).map(lane).collect()
}
