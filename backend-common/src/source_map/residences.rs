//! Walks the code in order, and notes where each binding that is in force has its value.

use brine_middle::debug::Path;
use brine_middle::{BlockId, NodeId};

use super::assignments::{Assigned, Assignments, InForce, Start};
use super::contents::{Contents, Held};
use super::{Emitted, Mark, Origin, Residence};
use crate::lists::Lists;
use crate::regalloc::Loc;
use crate::registers::VReg;

/// What a binding's path starts from, in this function's code.
#[derive(Clone, Copy)]
enum Anchor {
    Nothing,
    Fixed(Origin),
    Value(VReg),
}

pub fn find<I>(assignments: &Assignments, emitted: &Emitted<I>) -> Vec<Residence> {
    let anchors: Vec<_> = assignments.bindings.iter().map(|it| anchor(it, emitted)).collect();
    let mut walk = Walk {
        assignments,
        emitted,
        open: vec![None; anchors.len()],
        anchors,
        in_force: InForce::new(),
        held: Held::new(),
        doubtful: assignments.lasting.clone(),
        is_shared: false,
        found: Vec::new(),
    };
    walk.settle(0);
    let is_value = |(anchor, _): &(Anchor, Path)| matches!(anchor, Anchor::Value(_));
    if assignments.has_changes() || walk.anchors.iter().any(is_value) {
        walk.run();
    }
    (0..walk.open.len()).for_each(|number| walk.close(number, emitted.length));
    walk.found.sort_by_key(|found| (found.piece.variable, found.start));
    walk.found
}

fn anchor<I>(binding: &Assigned, emitted: &Emitted<I>) -> (Anchor, Path) {
    let found = binding.ways.iter().find_map(|&(start, path)| {
        let anchor = match start {
            Start::Constant(bits) => Anchor::Fixed(Origin::Constant(bits)),
            Start::Slot(at) => Anchor::Fixed(Origin::FrameAddress(emitted.frame.slots + at as i64)),
            Start::Node(n) => Anchor::Value(emitted.function.value(n.index())?),
        };
        Some((anchor, path))
    });
    found.unwrap_or((Anchor::Nothing, Path::default()))
}

struct Walk<'w, I> {
    assignments: &'w Assignments,
    emitted: &'w Emitted<'w, I>,
    anchors: Vec<(Anchor, Path)>,
    /// For each binding, where it is and since when.
    open: Vec<Option<(Origin, u32)>>,
    in_force: InForce,
    held: Held,
    /// The bindings that may have moved since they were last looked at.
    doubtful: Vec<u32>,
    /// Whether other blocks run this code too. They have other values in its registers and spills.
    is_shared: bool,
    found: Vec<Residence>,
}

impl<I> Walk<'_, I> {
    fn run(&mut self) {
        let (assignments, Emitted { function, allocation, marks, .. }) =
            (self.assignments, self.emitted);
        let values = self.anchors.iter().zip(0..).filter_map(|(anchor, number)| match anchor.0 {
            Anchor::Value(vreg) => Some((vreg.index(), number)),
            _ => None,
        });
        let users: Lists<u32> = Lists::group(function.body.vregs.len(), values);
        let wanted = (0..function.body.vregs.len()).map(|vreg| !users[vreg].is_empty());
        let contents = Contents::new(function, allocation, wanted.collect());

        for marks in marks.chunk_by(|_, next| next.step > 0) {
            let block = marks[0].block;
            let source = marks.iter().find_map(|mark| self.place(mark)).map(|place| place.1);
            let entering = contents.on_entry[block.index()].clone().unwrap_or_default();
            for (_, vreg) in self.held.iter().chain(&entering) {
                self.doubtful.extend(&users[vreg.index()]);
            }
            self.held = entering;
            self.enter(source.map_or(&[], |source| &assignments.on_entry[source.index()]));
            let mut changes = source.map_or(&[][..], |source| assignments.changes_in(source));
            let shared_from = (self.emitted.shared_from)(block).unwrap_or(u32::MAX);
            for mark in marks {
                if std::mem::replace(&mut self.is_shared, mark.step >= shared_from)
                    != self.is_shared
                {
                    self.doubtful.extend(self.in_force.iter().chain(&assignments.lasting));
                }
                let reached = self.place(mark).map_or(NodeId(0), |place| place.0);
                while let [(_, before, number), rest @ ..] = changes
                    && *before <= reached
                {
                    assignments.apply(&mut self.in_force, *number, |old| self.doubtful.push(old));
                    self.doubtful.push(*number);
                    changes = rest;
                }
                self.settle(mark.offset);
                // A debugger looks for a caller's variables within the call instruction, and an
                // exit takes the frame apart.
                let item = self.emitted.item(mark);
                let mut moved = |vreg: VReg| self.doubtful.extend(&users[vreg.index()]);
                contents.clobber(item, &mut self.held, &mut moved);
                let is_last = mark.step as usize + 1 == allocation.items(block).len();
                if is_last && function.successors(block).is_empty() {
                    self.held.drain(..).for_each(|(_, vreg)| moved(vreg));
                }
                self.settle_within(mark, marks);
                let moved = |vreg: VReg| self.doubtful.extend(&users[vreg.index()]);
                contents.run(item, &mut self.held, moved);
            }
        }
    }

    /// The node up to which a step has seen the changes, and its block.
    fn place(&self, mark: &Mark) -> Option<(NodeId, BlockId)> {
        let n = self.emitted.node(mark)?;
        let &(block, is_terminator) = self.assignments.places.get(n.index())?;
        Some((if is_terminator { NodeId::NONE } else { n }, block))
    }

    /// Puts just these bindings in force.
    fn enter(&mut self, entering: &[u32]) {
        let (old, new) = (&self.in_force[..], entering);
        if old != new {
            self.doubtful.extend(old.iter().filter(|number| new.binary_search(number).is_err()));
            self.doubtful.extend(new.iter().filter(|number| old.binary_search(number).is_err()));
            self.in_force = entering.into();
        }
    }

    /// Settles just after the first byte of a step, unless it has none.
    fn settle_within(&mut self, mark: &Mark, marks: &[Mark]) {
        let next = marks.get(mark.step as usize + 1);
        if next.is_none_or(|next| next.offset > mark.offset) {
            self.settle(mark.offset + 1);
        }
    }

    fn settle(&mut self, offset: u32) {
        while let Some(number) = self.doubtful.pop() {
            let origin = self.origin(number);
            if origin != self.open[number as usize].map(|open| open.0) {
                self.close(number as usize, offset);
                self.open[number as usize] = origin.map(|origin| (origin, offset));
            }
        }
    }

    /// A spill slot is best, since it lasts longest, and then the place that is in use already.
    fn origin(&self, number: u32) -> Option<Origin> {
        let lists = [&self.in_force, &self.assignments.lasting];
        if lists.iter().all(|list| list.binary_search(&number).is_err()) {
            return None;
        }
        let vreg = match self.anchors[number as usize].0 {
            Anchor::Nothing => return None,
            Anchor::Fixed(origin @ Origin::FrameAddress(_)) => return Some(origin),
            _ if self.is_shared => return None,
            Anchor::Fixed(origin) => return Some(origin),
            Anchor::Value(vreg) => vreg,
        };
        let (frame, current) = (&self.emitted.frame, self.open[number as usize].map(|open| open.0));
        let places = self.held.iter().filter(|held| held.1 == vreg).map(|held| match held.0 {
            Loc::Reg(reg) => Origin::Register((frame.dwarf_number)(reg.into())),
            Loc::Spill(offset) => Origin::Spilled(frame.spills + i64::from(offset)),
        });
        places.max_by_key(|&place| (matches!(place, Origin::Spilled(_)), Some(place) == current))
    }

    fn close(&mut self, number: usize, end: u32) {
        let end = end.min(self.emitted.length);
        if let Some((origin, start)) = self.open[number].take().filter(|open| open.1 < end) {
            let (piece, path) = (self.assignments.bindings[number].piece, self.anchors[number].1);
            self.found.push(Residence { piece, start, end, origin, path });
        }
    }
}
