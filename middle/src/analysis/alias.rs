//! Alias and escape analysis: which accesses may touch the same bytes. `docs/ir.md` defines the terms.
//!
//! # Method
//!
//! An address is followed up its Offsets to the *object* that it has provenance for. Two accesses at
//! constant offsets from one base are compared by those offsets. So are they if one adds an
//! unsigned index and starts above the other. Otherwise they are compared by their objects:
//!
//! | | slot | `no_alias` parameter | other parameter | global | unknown |
//! |---|---|---|---|---|---|
//! | another slot | no | no | no | no | if it escaped |
//! | another `no_alias` parameter | no | no | no | no | if it escaped |
//! | another other parameter | no | no | yes | yes | yes |
//! | another global | no | no | yes | no | yes |
//!
//! A pointer is of unknown origin if it was loaded, returned by a call, merged by a phi or a Select, or
//! made from an integer. A call reaches what its arguments point into, and all that has escaped.
//!
//! Escape analysis gives each slot and parameter the greatest [`Exposure`] of its address's uses:
//!
//! - *unobserved*: it is only accessed, or compared with null or with an address in the same object;
//! - *observed*: a result may depend on the address as a number, but no access can come of that. This
//!   matters only to phases that would change the address, such as `build-in-place`;
//! - *escaped*: anything else, such as being stored, merged, or passed to a call that may keep it.
//!
//! # Invariants
//!
//! The analysis is flow-insensitive: one escape anywhere counts for the whole function. It is computed
//! once for a finished graph. A builder works with the result for the graph that it copies, so a phase
//! that makes an address escape must call [`Escapes::let_escape`] first.
//!
//! # Example
//!
//! ```text
//! store $0, 1
//! store %p, 2       ; %p was loaded from somewhere
//! load $0           ; still 1, unless $0 escapes anywhere in the function
//! ```

use crate::ir::*;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Slot(SlotId),
    Param(u32),
    Global(SymbolId),
    /// Loaded, returned, merged, constant or cast from an integer.
    Unknown,
    /// Too far from its origin to tell, so it may even be an object that has not escaped.
    Any,
}

pub fn object_of(g: &Graph, mut address: NodeId) -> Object {
    for _ in 0..24 {
        match g.op(address) {
            Op::Offset => address = g.input(address, 0),
            Op::Slot(slot) => return Object::Slot(slot),
            Op::Param(position) => return Object::Param(position),
            Op::Address(symbol) | Op::ThreadLocal(symbol) => return Object::Global(symbol),
            _ => return Object::Unknown,
        }
    }
    Object::Any
}

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRange {
    pub object: Object,
    pub base: NodeId,
    pub offset: i64,
    /// `None` for any number of bytes from the offset on.
    pub size: Option<u64>,
}

impl MemoryRange {
    pub fn new(g: &Graph, address: NodeId, size: Option<u64>) -> MemoryRange {
        let (base, offset) = g.split_address(address);
        MemoryRange { object: object_of(g, base), base, offset, size }
    }

    pub fn of_value(g: &Graph, address: NodeId, ty: Type) -> MemoryRange {
        MemoryRange::new(g, address, Some(ty.bytes().into()))
    }

    /// What a Store, Copy, Move or Fill writes.
    pub fn written_by(g: &Graph, effect: NodeId) -> Option<MemoryRange> {
        match g.op(effect) {
            Op::Store(_) => {
                Some(MemoryRange::of_value(g, g.input(effect, 1), g.ty(g.input(effect, 2))))
            }
            Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                Some(MemoryRange::new(g, g.input(effect, 1), g.as_const(g.input(effect, 3))))
            }
            _ => None,
        }
    }

    /// What a Load, Copy or Move reads.
    pub fn read_by(g: &Graph, n: NodeId) -> Option<MemoryRange> {
        match g.op(n) {
            Op::Load(_) => Some(MemoryRange::of_value(g, g.input(n, 1), g.ty(n))),
            Op::Copy(_) | Op::Move(_) => {
                Some(MemoryRange::new(g, g.input(n, 2), g.as_const(g.input(n, 3))))
            }
            _ => None,
        }
    }

    /// How far into `outer` this place starts, if it lies wholly inside.
    pub fn within(&self, outer: &MemoryRange) -> Option<u64> {
        let start = u64::try_from(self.offset.checked_sub(outer.offset)?).ok()?;
        (self.base == outer.base && start.checked_add(self.size?)? <= outer.size?).then_some(start)
    }

    /// For two places with one base. Offsets wrap with the address space, and no object is big
    /// enough for the shorter way round to be the wrong one.
    fn ends_before(&self, other: &MemoryRange, word: Type) -> bool {
        let distance = word.signed(other.offset.wrapping_sub(self.offset) as u64);
        self.size.is_some_and(|size| i128::from(size) <= distance.into())
    }

    /// Whether `element` is at an unsigned index from this place's base, and beyond its end even if
    /// that is zero. So the length of an `ArrayVec` is not among its elements.
    fn lies_below_array(&self, g: &Graph, element: &MemoryRange) -> bool {
        element.base != NodeId::NONE
            && g.op(element.base) == Op::Offset
            && g.input(element.base, 0) == self.base
            && g.flags(element.base).has(Flags::UPWARDS)
            && self.ends_before(element, g.function.word)
    }
}

/// How much the rest of the program may know of an object's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    Unobserved,
    /// Something may depend on the number, but no access can come of it.
    Observed,
    Escaped,
}

/// The exposure of each slot and parameter. One that is not listed has escaped.
#[derive(Debug, Default)]
pub struct Escapes {
    slots: SmallVec<[Exposure; 32]>,
    params: SmallVec<[Exposure; 16]>,
}

/// SmallVec's own `clone` goes element by element, and every rebuild takes a copy.
impl Clone for Escapes {
    fn clone(&self) -> Escapes {
        Escapes {
            slots: SmallVec::from_slice(&self.slots),
            params: SmallVec::from_slice(&self.params),
        }
    }
}

impl Escapes {
    pub(super) fn new(g: &Graph) -> Escapes {
        let mut escapes = Escapes {
            slots: smallvec![Exposure::Unobserved; g.slots().len()],
            params: smallvec![Exposure::Unobserved; g.function.pointers.len()],
        };
        // For each address that derives from a slot or parameter, that node.
        let mut roots: Scratch<NodeId> = smallvec![NodeId::NONE; g.node_count()];
        let roots = &mut roots[..];
        for n in g.nodes() {
            roots[n.index()] = match g.op(n) {
                Op::Slot(_) | Op::Param(_) => n,
                Op::Offset => roots[g.input(n, 0).index()],
                _ => continue,
            };
        }
        for (user, position) in g.uses_of(|n| roots[n.index()] != NodeId::NONE) {
            let exposure = exposure_by(g, user, position);
            if exposure != Exposure::Unobserved {
                escapes.expose(object_of(g, roots[g.input(user, position).index()]), exposure);
            }
        }
        escapes
    }

    /// Adds a new slot, whose address will not escape.
    pub fn contain(&mut self, slot: SlotId) {
        self.slots.resize(self.slots.len().max(slot.index() + 1), Exposure::Escaped);
        self.slots[slot.index()] = Exposure::Unobserved;
    }

    pub fn let_escape(&mut self, object: Object) {
        self.expose(object, Exposure::Escaped);
    }

    fn expose(&mut self, object: Object, at_least: Exposure) {
        let raise = |exposure: &mut Exposure| *exposure = at_least.max(*exposure);
        match object {
            Object::Slot(slot) => self.slots.get_mut(slot.index()).into_iter().for_each(raise),
            Object::Param(at) => self.params.get_mut(at as usize).into_iter().for_each(raise),
            Object::Any => self.slots.iter_mut().chain(&mut self.params).for_each(raise),
            Object::Global(_) | Object::Unknown => {}
        }
    }

    /// What this function does with the address. Its caller may have done more with a parameter.
    #[inline]
    pub fn exposure(&self, object: Object) -> Exposure {
        let listed = match object {
            Object::Slot(slot) => self.slots.get(slot.index()),
            Object::Param(position) => self.params.get(position as usize),
            _ => None,
        };
        listed.copied().unwrap_or(Exposure::Escaped)
    }

    /// Whether only addresses that visibly derive from the object can reach it.
    #[inline]
    pub fn is_private(&self, g: &Graph, object: Object) -> bool {
        self.exposure(object) != Exposure::Escaped
            && !matches!(object, Object::Param(position) if !is_exclusive(g, position))
    }

    /// Whether nothing could tell if the slot had another address.
    pub fn is_unobserved(&self, slot: SlotId) -> bool {
        self.exposure(Object::Slot(slot)) == Exposure::Unobserved
    }

    pub fn objects_may_overlap(&self, g: &Graph, a: Object, b: Object) -> bool {
        use Object::*;
        match (a, b) {
            _ if a == b => true,
            (Any, _) | (_, Any) => true,
            (Unknown, known) | (known, Unknown) => !self.is_private(g, known),
            (Param(a), Param(b)) => !is_exclusive(g, a) && !is_exclusive(g, b),
            (Param(position), Global(_)) | (Global(_), Param(position)) => {
                !is_exclusive(g, position)
            }
            _ => false,
        }
    }

    pub fn may_overlap(&self, g: &Graph, a: &MemoryRange, b: &MemoryRange) -> bool {
        if a.base == b.base {
            !a.ends_before(b, g.function.word) && !b.ends_before(a, g.function.word)
        } else {
            self.objects_may_overlap(g, a.object, b.object)
                && !a.lies_below_array(g, b)
                && !b.lies_below_array(g, a)
        }
    }

    /// The most that a pinned node may do to a place. Markers count as writes.
    pub fn access(&self, g: &Graph, n: NodeId, place: &MemoryRange) -> Access {
        let overlaps = |other: Option<MemoryRange>| {
            other.is_some_and(|other| self.may_overlap(g, place, &other))
        };
        let reaches = |pointer: NodeId| {
            g.ty(pointer) == g.function.word
                && g.as_const(pointer) != Some(0)
                && self.objects_may_overlap(g, place.object, object_of(g, pointer))
        };
        match g.op(n) {
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_)
                if overlaps(MemoryRange::written_by(g, n)) =>
            {
                Access::Write
            }
            Op::Load(_) | Op::Copy(_) | Op::Move(_) if overlaps(MemoryRange::read_by(g, n)) => {
                Access::Read
            }
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) | Op::Prefetch { .. } => {
                Access::None
            }
            Op::SlotBegin(slot) | Op::SlotEnd(slot) => {
                if self.objects_may_overlap(g, place.object, Object::Slot(slot)) {
                    Access::Write
                } else {
                    Access::None
                }
            }
            // Whatever follows the first return has happened before the second.
            Op::Call(call) | Op::Invoke(call, _) if g.call(call).returns_twice => Access::Write,
            Op::Call(call) | Op::Invoke(call, _) => {
                let call = g.call(call);
                let mut most = if self.is_private(g, place.object) {
                    Access::None
                } else {
                    call.effects.other
                };
                for (position, &argument) in g.arguments(n).iter().enumerate() {
                    let through = call.access_through(position);
                    if through > most && reaches(argument) {
                        most = through;
                    }
                }
                most
            }
            // Whatever the other effects are given escapes.
            _ if g.ty(n) == Type::MEMORY && !self.is_private(g, place.object) => Access::Write,
            _ => Access::None,
        }
    }

    fn may_write(&self, g: &Graph, effect: NodeId, place: &MemoryRange) -> bool {
        match g.op(effect) {
            // Reading a slot outside its lifetime is undefined, so a load through a pointer of
            // unknown origin may see any contents there.
            Op::SlotBegin(slot) | Op::SlotEnd(slot) => place.object == Object::Slot(slot),
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                MemoryRange::written_by(g, effect)
                    .is_some_and(|written| self.may_overlap(g, place, &written))
            }
            _ => self.access(g, effect, place) == Access::Write,
        }
    }

    /// The oldest state, at most `budget` effects back and with no Phi in between, in which the
    /// place holds what it holds in `memory`.
    pub fn last_write(
        &self,
        g: &Graph,
        mut memory: NodeId,
        place: &MemoryRange,
        budget: &mut u32,
    ) -> NodeId {
        while *budget > 0
            && !matches!(g.op(memory), Op::Phi | Op::EntryMemory)
            && !self.may_write(g, memory, place)
        {
            *budget -= 1;
            memory = g.input(memory, 0);
        }
        memory
    }
}

impl Call {
    /// What the callee may do to the object that an argument points into, through that argument.
    pub fn access_through(&self, position: usize) -> Access {
        match self.signature.params[position].passing {
            Passing::ByValue { .. } => Access::Read,
            _ if self.untouched.contains(position) => Access::None,
            _ if self.read_only.contains(position) => self.effects.arguments.min(Access::Read),
            _ => self.effects.arguments,
        }
    }
}

fn is_exclusive(g: &Graph, position: u32) -> bool {
    g.function.pointers[position as usize].no_alias
}

/// Whether nothing writes to the object while the function runs.
pub fn is_frozen(g: &Graph, object: Object) -> bool {
    matches!(object, Object::Param(position) if is_exclusive(g, position) && g.function.pointers[position as usize].read_only)
}

/// Whether the object is a parameter's, and may be freed while the function runs.
pub fn may_be_freed(g: &Graph, object: Object) -> bool {
    let Object::Param(position) = object else { return false };
    let passing = g.function.signature.params[position as usize].passing;
    !(g.function.pointers[position as usize].no_free
        || is_frozen(g, object)
        || matches!(passing, Passing::ResultAddress | Passing::ByValue { .. }))
}

/// What becomes of the address that is this input of `user`.
pub fn exposure_by(g: &Graph, user: NodeId, position: usize) -> Exposure {
    use Exposure::*;
    match (g.op(user), position) {
        (Op::Load(_) | Op::Prefetch { .. }, _) => Unobserved,
        (Op::Cmp(cond), _) if is_relative(g, user) => match tests_for_wrap(g, cond, user) {
            true => Observed,
            false => Unobserved,
        },
        (Op::Assume(_), _) if is_relative(g, user) => Unobserved,
        (Op::InRange, _)
            if g.as_const(g.input(user, 1)) == Some(1)
                && g.as_signed_const(g.input(user, 2)) == Some(-1) =>
        {
            Unobserved
        }
        (Op::InRange | Op::Assume(_), _) => Observed,
        (Op::Offset, 0) | (Op::Store(_) | Op::Fill(_), 1) | (Op::Copy(_) | Op::Move(_), 1 | 2) => {
            Unobserved
        }
        (Op::Call(call) | Op::Invoke(call, _), 2..) => {
            let (call, argument) = (g.call(call), position - 2);
            match call.signature.params[argument].passing {
                Passing::ByValue { .. } => Unobserved,
                _ if !call.no_capture.contains(argument) => Escaped,
                Passing::ResultAddress => Unobserved,
                _ if call.ignores_address.contains(argument) => Unobserved,
                _ => Observed,
            }
        }
        _ => Escaped,
    }
}

/// Whether a comparison gives no address away: it is with null, or within one object.
fn is_relative(g: &Graph, comparison: NodeId) -> bool {
    let (a, b) = g.operands(comparison);
    let object = object_of(g, a);
    g.as_const(b) == Some(0) || object != Object::Any && object == object_of(g, b)
}

/// Whether a relative comparison may yet tell where its object lies, as `p - address == 0` and
/// `p - address > p` do. That takes an Offset that may wrap, by an amount that may be an address.
fn tests_for_wrap(g: &Graph, cond: Cond, comparison: NodeId) -> bool {
    let may_wrap = |address: NodeId| {
        let chain = std::iter::successors(Some(address), |&n| g.inputs(n).first().copied());
        chain
            .take_while(|&n| g.op(n) == Op::Offset)
            .any(|n| !g.flags(n).has(Flags::IN_BOUNDS) && g.as_const(g.input(n, 1)).is_none())
    };
    let (a, b) = g.operands(comparison);
    (!cond.is_equality() || g.as_const(b).is_some()) && (may_wrap(a) || may_wrap(b))
}
