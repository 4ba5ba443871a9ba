//! Objects, their bytes and their history, and the table of provenances.
//!
//! Objects lie far apart, so that an address names the only object that it can be in. The first
//! is at [`FIXED_ADDRESS`]. Then each symbol has one, and the rest are *local*: slots and copies of
//! arguments, whose addresses differ from one graph to the next.

use super::outcome::Seen;
use super::value::{Byte, Bytes, Lane, Tag, Value, from_bytes, to_bytes};
use super::{Ending, Machine, Rules, Run, Stop, undefined};
use crate::arithmetic::JUNK;
use crate::generator::Random;
use crate::target::PAGE_BYTES;
use crate::unit::Unit;
use brine_middle::{Align, SymbolId, Type};
use std::ops::Range;

/// The size of each global that is no constant.
const GLOBAL_SIZE: usize = 96;
/// The size of those whose names start with `array`, which are for vector loops.
pub const ARRAY_SIZE: u64 = 640;
const STRIDE: u64 = 1 << 16;
/// So that all addresses fit 31 bits.
const MAX_OBJECTS: usize = 1 << 15;
/// Where there is memory that no symbol names.
pub const FIXED_ADDRESS: u64 = 0x8000;

pub fn address_of(symbol: SymbolId) -> u64 {
    (u64::from(symbol.0) + 1) * STRIDE
}

pub fn symbol_at(address: u64) -> Option<SymbolId> {
    let number = (address / STRIDE).checked_sub(1).filter(|_| address.is_multiple_of(STRIDE))?;
    Some(SymbolId(number.try_into().ok()?))
}

/// Elements of one size, many of them edge values as integers or as floats. A few arrays have poison.
fn array(junk: u64, symbol: SymbolId, rules: Rules) -> Vec<Byte> {
    let mut random = Random::new(junk ^ u64::from(symbol.0));
    let (size, has_poison) = (1 << (junk % 4), random.one_in(8));
    let (sign, kinds) = (1u64 << (8 * size - 1), random.pick(&[2, 4, 8, 12, 24]));
    let mut bytes = Vec::new();
    while bytes.len() < ARRAY_SIZE as usize {
        let is_poison = has_poison && random.one_in(16) && rules != Rules::Machine;
        for _ in 0..8 / size {
            let edges = [0, sign, u64::MAX, sign - 1, 1, 3, sign >> 1, random.next() % 300];
            let bits = edges.get(random.below(kinds) as usize).copied().unwrap_or(random.next());
            let byte = |&bits| Byte { bits, is_poison, tag: Tag::NONE };
            bytes.extend(bits.to_le_bytes()[..size].iter().map(byte));
        }
    }
    bytes
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    InUse,
    Constant,
    /// A slot outside its markers.
    Idle,
    Freed,
}

pub struct Object {
    pub base: u64,
    pub bytes: Vec<Byte>,
    pub state: State,
    pub tag: Tag,
    /// The length of the history after its last change.
    changed: usize,
}

impl Object {
    /// How far into the object an address is, if it is inside or just past the end.
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.base)?;
        (offset <= self.bytes.len() as u64).then_some(offset as usize)
    }
}

/// Each argument of a call gets a provenance of its own, below the one that it had.
#[derive(Clone, Copy)]
struct Origin {
    /// `None` for any exposed object.
    object: Option<usize>,
    parent: Tag,
    is_exposed: bool,
}

/// Some bytes of an object.
#[derive(Clone)]
pub struct Span {
    pub object: usize,
    pub range: Range<usize>,
}

pub struct Memory {
    pub objects: Vec<Object>,
    first_local: usize,
    origins: Vec<Origin>,
    /// Each change of a byte: its object, its offset and what it was before. A state of memory is
    /// a length of this list.
    history: Vec<(usize, usize, Byte)>,
}

impl Memory {
    pub fn new(unit: &Unit, word: Type, junk: u64, rules: Rules) -> Memory {
        let (objects, history) = (Vec::with_capacity(64), Vec::with_capacity(256));
        let origins = vec![Origin { object: None, parent: Tag::NONE, is_exposed: true }; 2];
        let mut memory = Memory { objects, first_local: unit.names.len() + 1, origins, history };
        let plain = |bits: u8| Byte { bits, ..Byte::default() };
        let pattern =
            |seed: usize| (0..GLOBAL_SIZE).map(|at| plain((37 * at + 101 * seed) as u8)).collect();
        memory.add(FIXED_ADDRESS, pattern(255), State::InUse);
        for symbol in (0..unit.names.len()).map(SymbolId::new) {
            let Some(data) = unit.constant(symbol) else {
                let bytes = match unit.names[symbol.index()].starts_with("array") {
                    true => array(junk, symbol, rules),
                    false => pattern(symbol.index()),
                };
                memory.add(0, bytes, State::InUse);
                continue;
            };
            let mut bytes: Vec<Byte> = data.bytes.iter().copied().map(plain).collect();
            for at in data.undefined.iter().cloned().flatten() {
                bytes[at as usize].is_poison = rules != Rules::Machine;
            }
            memory.add(0, bytes, State::Constant);
        }
        for (symbol, data) in &unit.constants {
            for pointer in &data.pointers {
                let bytes = to_bytes(&[memory.address(pointer.symbol, word)], word);
                memory.objects[symbol.index() + 1].bytes[pointer.offset as usize..][..bytes.len()]
                    .copy_from_slice(&bytes);
            }
        }
        memory
    }

    fn add(&mut self, misalignment: u64, bytes: Vec<Byte>, state: State) -> usize {
        let (number, tag) = (self.objects.len(), Tag(self.origins.len() as u16));
        let base = number as u64 * STRIDE + misalignment;
        self.objects.push(Object { base, bytes, state, tag, changed: 0 });
        let is_exposed = number < self.first_local;
        self.origins.push(Origin { object: Some(number), parent: Tag::NONE, is_exposed });
        number
    }

    fn check_room(&self) -> Run {
        if self.origins.len() < MAX_OBJECTS { Ok(()) } else { Err(Stop::Ended(Ending::TooLong)) }
    }

    pub fn pointer_to(&self, object: usize, word: Type) -> Lane {
        Lane::defined(self.objects[object].base).with_tag(self.objects[object].tag, word)
    }

    /// Inner functions have addresses but no bytes.
    pub fn address(&self, symbol: SymbolId, word: Type) -> Lane {
        match symbol.index() + 1 < self.first_local {
            true => self.pointer_to(symbol.index() + 1, word),
            false => Lane::defined(address_of(symbol)),
        }
    }

    /// The object that an address is in, or just past.
    pub fn object_at(&self, address: u64) -> Option<usize> {
        let number = usize::try_from(address / STRIDE).ok()?;
        self.objects.get(number)?.offset_of(address).map(|_| number)
    }

    pub fn global_at(&self, address: u64) -> Tag {
        self.object_at(address).map_or(Tag::NONE, |object| self.objects[object].tag)
    }

    pub fn is_local(&self, object: usize) -> bool {
        object >= self.first_local
    }

    /// The one object that a provenance is for.
    pub fn object_of(&self, tag: Tag) -> Option<usize> {
        self.origins[usize::from(tag.0)].object
    }

    /// The object that a pointer may access, if the pointer is in it or just past it.
    pub fn home_of(&self, pointer: Lane, word: Type) -> Option<usize> {
        let (tag, found) = (pointer.provenance(word), self.object_at(pointer.bits())?);
        (tag != Tag::NONE && self.object_of(tag).is_none_or(|own| own == found)).then_some(found)
    }

    /// The bytes of a value that are part of the address of a local object.
    pub fn local_bytes(&self, lane: Lane) -> u8 {
        match lane.has_origin() {
            true => lane.bytes_where(|tag| self.object_of(tag).is_some_and(|it| self.is_local(it))),
            false => 0,
        }
    }

    pub fn derive(&mut self, parent: Tag) -> Run<Tag> {
        self.check_room()?;
        self.origins.push(Origin { object: self.object_of(parent), parent, is_exposed: false });
        Ok(Tag(self.origins.len() as u16 - 1))
    }

    pub fn is_derived(&self, mut tag: Tag, from: Tag) -> bool {
        while tag.0 > from.0 {
            tag = self.origins[usize::from(tag.0)].parent;
        }
        tag == from
    }

    pub fn expose(&mut self, lane: Lane) {
        for mut tag in lane.tags {
            while tag.has_origin() {
                let origin = &mut self.origins[usize::from(tag.0)];
                (origin.is_exposed, tag) = (true, origin.parent);
            }
        }
    }

    pub fn is_exposed(&self, tag: Tag) -> bool {
        self.origins[usize::from(tag.0)].is_exposed
    }

    pub fn now(&self) -> usize {
        self.history.len()
    }

    pub fn read(&self, span: &Span) -> Bytes {
        self.objects[span.object].bytes[span.range.clone()].into()
    }

    /// The bytes as they are, but with poison for each that was different in an earlier state.
    pub fn read_unchanged(&self, span: &Span, state: usize) -> Bytes {
        let now = self.read(span);
        if self.objects[span.object].changed <= state {
            return now;
        }
        let mut then = now.clone();
        for &(object, at, before) in self.history[state..].iter().rev() {
            if object == span.object && span.range.contains(&at) {
                then[at - span.range.start] = before;
            }
        }
        let merged = |(now, then): (&Byte, &Byte)| Byte {
            is_poison: now.is_poison || then.is_poison || now.bits != then.bits,
            ..*now
        };
        now.iter().zip(&then).map(merged).collect()
    }

    pub fn write(&mut self, span: &Span, bytes: impl IntoIterator<Item = Byte>) {
        let object = &mut self.objects[span.object];
        for (at, byte) in span.range.clone().zip(bytes) {
            let before = std::mem::replace(&mut object.bytes[at], byte);
            if before != byte {
                self.history.push((span.object, at, before));
                object.changed = self.history.len();
            }
        }
    }

    pub fn whole(&self, object: usize) -> Span {
        Span { object, range: 0..self.objects[object].bytes.len() }
    }

    /// Whether an object that outlives a call has been given, since then, a pointer of this origin.
    pub fn holds_pointer(&self, from: Tag, since: usize, older_than: usize) -> bool {
        self.history[since..].iter().any(|&(object, at, _)| {
            object < older_than && self.is_derived(self.objects[object].bytes[at].tag, from)
        })
    }

    pub fn seen(&self, lane: Lane) -> Seen {
        Seen { value: lane.value, arbitrary: self.local_bytes(lane) }
    }

    /// For each global, whether it has been freed, and its words.
    pub fn globals(&self) -> Vec<(bool, Vec<Seen>)> {
        let contents = |object: &Object| {
            let words = from_bytes(&object.bytes, Type::I64).into_iter();
            (object.state == State::Freed, words.map(|word| self.seen(word)).collect())
        };
        self.objects[..self.first_local].iter().map(contents).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Free,
}

impl Machine<'_> {
    fn poison_byte(&self) -> Byte {
        let bits = (JUNK ^ self.input.junk) as u8;
        Byte { bits, is_poison: self.rules != Rules::Machine, tag: Tag::NONE }
    }

    /// Makes a local object, which has no more alignment than it asks for.
    pub(super) fn allocate(&mut self, size: u64, align: Align, state: State) -> Run<usize> {
        self.memory.check_room()?;
        assert!(size + align.bytes() < STRIDE, "a slot of {size} bytes is too big to interpret");
        Ok(self.memory.add(align.bytes(), vec![self.poison_byte(); size as usize], state))
    }

    pub(super) fn forget(&mut self, span: &Span) {
        let poison = self.poison_byte();
        self.memory.write(span, std::iter::repeat(poison));
    }

    /// The bytes at an address, if it may be used to reach them.
    pub(super) fn locate(&mut self, address: Lane, size: u64) -> Run<Span> {
        self.require(address.value.poison == 0, "an address has poison")?;
        let object = match self.rules {
            Rules::Machine => self.memory.object_at(address.bits()),
            _ => self.memory.home_of(address, self.word),
        };
        let span = object.and_then(|object| {
            let found = &self.memory.objects[object];
            let start = found.offset_of(address.bits())?;
            let end = found.offset_of(address.bits().checked_add(size)?)?;
            Some(Span { object, range: start..end })
        });
        let Some(span) = span else {
            let at = address.bits();
            return undefined(format!("{size} bytes at {at:#x} are not in the pointer's object"));
        };
        let object = &self.memory.objects[span.object];
        if object.state == State::Freed {
            return undefined("it uses freed memory");
        } else if self.memory.object_of(address.tags[0]).is_none()
            && !self.memory.is_exposed(object.tag)
        {
            self.doubt("it uses an object that may not be exposed")?;
        }
        Ok(span)
    }

    /// A vector that may lie partly outside its object, within that object's pages.
    pub(super) fn peek(&mut self, address: Lane, ty: Type) -> Run<Value> {
        self.require(address.value.poison == 0, "an address has poison")?;
        let mut bytes = Bytes::new();
        for at in address.bits()..address.bits() + u64::from(ty.bytes()) {
            let page = at - at % PAGE_BYTES;
            let object = self.memory.objects.get((page / STRIDE) as usize).filter(|it| {
                let end = it.base + it.bytes.len() as u64;
                it.state != State::Freed && page < end && it.base < page + PAGE_BYTES
            });
            let Some(object) = object else {
                return undefined(format!("it peeks at {at:#x}, in a page with no object"));
            };
            let inside = object.bytes.get(at.wrapping_sub(object.base) as usize);
            bytes.push(inside.copied().unwrap_or(self.poison_byte()));
        }
        Ok(from_bytes(&bytes, ty))
    }

    /// Checks an access against the page and against the promises of all calls in progress.
    pub(super) fn access(&mut self, address: Lane, size: u64, align: Align, how: Use) -> Run<Span> {
        let span = self.locate(address, size)?;
        if !address.bits().is_multiple_of(align.bytes()) {
            return undefined(format!("{:#x} is not aligned to {}", address.bits(), align.bytes()));
        } else if self.memory.is_local(span.object)
            && !self.memory.objects[span.object].base.is_multiple_of(align.bytes())
        {
            return undefined("an access asks for more alignment than its slot has");
        }
        match self.memory.objects[span.object].state {
            State::Constant if how != Use::Read => return undefined("it writes to constant data"),
            State::Idle if how != Use::Read => return undefined("it writes to an idle slot"),
            _ => {}
        }
        if self.rules != Rules::Machine {
            self.keep_promises(address.provenance(self.word), &span, how)?;
        }
        Ok(span)
    }
}
