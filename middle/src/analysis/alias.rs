//! Which accesses may touch the same bytes.
//!
//! An address is followed up its Offsets to an *object*. Distinct slots and globals never overlap,
//! nor does a `noalias` parameter overlap anything else. A pointer of unknown origin can reach such
//! an object only if the object's address has *escaped*: been stored, merged or handed on.

use crate::ir::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Slot(SlotId),
    Param(u32),
    Global(SymbolId),
    /// Loaded, returned or merged.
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
pub struct Place {
    pub object: Object,
    pub base: NodeId,
    pub offset: i64,
    /// `None` for any number of bytes from the offset on.
    pub size: Option<u64>,
}

impl Place {
    pub fn new(g: &Graph, address: NodeId, size: Option<u64>) -> Place {
        let (base, offset) = g.split_address(address);
        Place { object: object_of(g, base), base, offset, size }
    }

    pub fn of_value(g: &Graph, address: NodeId, ty: Type) -> Place {
        Place::new(g, address, Some(ty.bytes().into()))
    }

    /// What a Store, Copy, Move or Fill writes.
    pub fn written_by(g: &Graph, effect: NodeId) -> Option<Place> {
        match g.op(effect) {
            Op::Store(_) => Some(Place::of_value(g, g.input(effect, 1), g.ty(g.input(effect, 2)))),
            Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                Some(Place::new(g, g.input(effect, 1), g.as_const(g.input(effect, 3))))
            }
            _ => None,
        }
    }

    /// What a Load, Copy or Move reads.
    pub fn read_by(g: &Graph, n: NodeId) -> Option<Place> {
        match g.op(n) {
            Op::Load(_) => Some(Place::of_value(g, g.input(n, 1), g.ty(n))),
            Op::Copy(_) | Op::Move(_) => {
                Some(Place::new(g, g.input(n, 2), g.as_const(g.input(n, 3))))
            }
            _ => None,
        }
    }

    /// How far into `outer` this place starts, if it lies wholly inside.
    pub fn within(&self, outer: &Place) -> Option<u64> {
        let start = u64::try_from(self.offset.checked_sub(outer.offset)?).ok()?;
        (self.base == outer.base && start.checked_add(self.size?)? <= outer.size?).then_some(start)
    }

    fn ends_before(&self, other: &Place) -> bool {
        self.size
            .is_some_and(|size| i128::from(self.offset) + i128::from(size) <= other.offset.into())
    }
}

/// The slots and parameters whose addresses have not escaped.
#[derive(Clone, Debug, Default)]
pub struct Escapes {
    pub(crate) contained_slots: Vec<bool>,
    pub(crate) contained_params: ArgSet,
}

impl Escapes {
    pub(super) fn new(g: &Graph) -> Escapes {
        let mut escapes = Escapes {
            contained_slots: vec![true; g.slots().len()],
            contained_params: ArgSet(u64::MAX),
        };
        // For each address that derives from a slot or parameter, that node.
        let mut roots = vec![NodeId::NONE; g.node_count()];

        for n in g.nodes() {
            roots[n.index()] = match g.op(n) {
                Op::Slot(_) | Op::Param(_) => n,
                Op::Offset => roots[g.input(n, 0).index()],
                _ => continue,
            };
        }
        for (user, position) in g.uses_of(|n| roots[n.index()] != NodeId::NONE) {
            if captures(g, user, position) {
                escapes.let_escape(object_of(g, roots[g.input(user, position).index()]));
            }
        }
        escapes
    }

    /// Adds a new slot, whose address will not escape.
    pub fn contain(&mut self, slot: SlotId) {
        self.contained_slots.resize(self.contained_slots.len().max(slot.index() + 1), false);
        self.contained_slots[slot.index()] = true;
    }

    pub fn let_escape(&mut self, object: Object) {
        match object {
            Object::Slot(slot) => self.contained_slots[slot.index()] = false,
            Object::Param(position) if position < 64 => self.contained_params.0 &= !(1 << position),
            Object::Any => {
                *self = Escapes {
                    contained_slots: vec![false; self.contained_slots.len()],
                    contained_params: ArgSet(0),
                }
            }
            _ => {}
        }
    }

    /// Whether only addresses that visibly derive from the object can reach it.
    pub fn is_private(&self, g: &Graph, object: Object) -> bool {
        match object {
            Object::Slot(slot) => self.contained_slots.get(slot.index()) == Some(&true),
            Object::Param(position) => {
                is_exclusive(g, position) && self.contained_params.contains(position as usize)
            }
            _ => false,
        }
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

    pub fn may_overlap(&self, g: &Graph, a: &Place, b: &Place) -> bool {
        if a.base == b.base {
            !a.ends_before(b) && !b.ends_before(a)
        } else {
            self.objects_may_overlap(g, a.object, b.object)
        }
    }

    /// The most that a pinned node may do to a place. Markers count as writes.
    pub fn access(&self, g: &Graph, n: NodeId, place: &Place) -> Access {
        let overlaps =
            |other: Option<Place>| other.is_some_and(|other| self.may_overlap(g, place, &other));
        let reaches = |pointer: NodeId| {
            g.ty(pointer) == g.function.word
                && g.as_const(pointer).is_none()
                && self.objects_may_overlap(g, place.object, object_of(g, pointer))
        };
        match g.op(n) {
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_)
                if overlaps(Place::written_by(g, n)) =>
            {
                Access::Write
            }
            Op::Load(_) | Op::Copy(_) | Op::Move(_) if overlaps(Place::read_by(g, n)) => {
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

    fn may_write(&self, g: &Graph, effect: NodeId, place: &Place) -> bool {
        match g.op(effect) {
            // Reading a slot outside its lifetime is undefined, so a load through a pointer of
            // unknown origin may see any contents there.
            Op::SlotBegin(slot) | Op::SlotEnd(slot) => place.object == Object::Slot(slot),
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => Place::written_by(g, effect)
                .is_some_and(|written| self.may_overlap(g, place, &written)),
            _ => self.access(g, effect, place) == Access::Write,
        }
    }

    /// The oldest state, at most `budget` effects back and with no Phi in between, in which the
    /// place holds what it holds in `memory`.
    pub fn last_write(
        &self,
        g: &Graph,
        mut memory: NodeId,
        place: &Place,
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

/// Whether a pointer that is this input of `user` may turn up elsewhere with its origin hidden.
pub fn captures(g: &Graph, user: NodeId, position: usize) -> bool {
    match g.op(user) {
        Op::Load(_) | Op::Cmp(_) | Op::InRange | Op::Assume(_) | Op::Prefetch { .. } => false,
        Op::Offset => position != 0,
        Op::Store(_) | Op::Fill(_) => position != 1,
        Op::Copy(_) | Op::Move(_) => position == 3,
        Op::Call(call) | Op::Invoke(call, _) => {
            position < 2 || {
                let call = g.call(call);
                let by_value =
                    matches!(call.signature.params[position - 2].passing, Passing::ByValue { .. });
                !by_value && !call.no_capture.contains(position - 2)
            }
        }
        _ => true,
    }
}
