//! Follows the source's variables out of the slots that are split.

use super::plan::Span;
use super::{Home, Part, overlapping};
use crate::builder::Builder;
use crate::debug::{Binding, Path, Piece};
use crate::ir::*;
use crate::rewrite::Copier;

/// For each old slot, the homes in it, with their pieces as the new graph names them.
#[derive(Default)]
pub struct Residents(Vec<Vec<Binding>>);

impl Residents {
    /// Rehouses what stays in memory, and has the builder report the phis of what does not.
    pub fn new(copier: &mut Copier, slots: &[Option<Vec<Part>>]) -> Residents {
        let (homes, word) = (&copier.old.bindings.homes, copier.b.word());
        if homes.is_empty() {
            return Residents::default();
        }
        let mut residents = vec![Vec::new(); slots.len()];
        for home in homes {
            let Some((slot, bytes)) = home.slot_bytes(word) else { continue };
            let Some(parts) = &slots[slot.index()] else { continue };
            let home = Binding { piece: copier.piece(home.piece), ..*home };
            residents[slot.index()].push(home);
            for (part, _) in overlapping(parts, Span { start: bytes.start, end: bytes.end }) {
                match part.home {
                    Home::Memory(address, _) => {
                        let moved = home.within(word, part.span.start..part.span.end);
                        if let Some(Binding { piece, path, .. }) = moved
                            && let Some(path) = path.after_adding(-(part.span.start as i64))
                        {
                            copier.b.add_home(Binding::new(copier.b, piece, address, path));
                        }
                    }
                    Home::Variable(variable, _) => {
                        if let Some((piece, path)) = as_low_bytes(&home, word, part.span) {
                            copier.b.watch(variable, piece, path);
                        }
                    }
                    Home::Nowhere => {}
                }
            }
        }
        Residents(residents)
    }

    #[inline]
    pub fn of(&self, g: &Graph, address: NodeId) -> &[Binding] {
        if self.0.is_empty() {
            return &[];
        }
        super::as_slot_address(g, address).map_or(&[], |(slot, _)| &self.0[slot.index()])
    }
}

/// The piece of a resident that a value for `span` of its slot starts with, and the path from there.
fn as_low_bytes(resident: &Binding, word: Type, span: Span) -> Option<(Piece, Path)> {
    let part = resident.within(word, span.start..span.end)?;
    let is_low = part.slot_bytes(word)?.1.start == span.start;
    is_low.then(|| (part.piece, part.path.after_first_load()))
}

/// Notes a write of `value` to the residents' slot, whose parts are `parts`.
#[inline]
pub fn stored(b: &mut Builder, residents: &[Binding], parts: &[Part], at: u64, value: NodeId) {
    if !residents.is_empty() {
        let span = Span::new(at, b.ty(value).bytes().into());
        match overlapping(parts, span).any(|(part, _)| matches!(part.home, Home::Memory(..))) {
            true => overwritten(b, residents, parts, span),
            false => assign(b, residents, span, Some(value)),
        }
    }
}

/// Notes a write of unknown bytes. The parts that stay in memory show those by themselves.
pub fn overwritten(b: &mut Builder, residents: &[Binding], parts: &[Part], mut span: Span) {
    if residents.is_empty() {
        return;
    }
    for (part, within) in overlapping(parts, span) {
        if let Home::Memory(..) = part.home {
            assign(b, residents, Span { start: span.start, end: within.start }, None);
            span.start = within.end;
        }
    }
    assign(b, residents, span, None);
}

/// Notes a copy to bytes that the program never reads, and which therefore is not made.
pub fn copied_unread(b: &mut Builder, residents: &[Binding], to: Span, parts: &[Part], from: Span) {
    if residents.is_empty() {
        return;
    }
    for (part, within) in
        overlapping(parts, from).filter(|(part, span)| part.span.start == span.start)
    {
        if let Home::Variable(variable, _) = part.home
            && let Some(value) = b.peek(variable)
        {
            let span = Span::new(within.start - from.start + to.start, within.size());
            assign(b, residents, span, Some(value));
        }
    }
}

/// Says that `span` of the residents' slot now holds `value`, or something unknown.
fn assign(b: &mut Builder, residents: &[Binding], span: Span, value: Option<NodeId>) {
    let word = b.word();
    for resident in residents {
        let Some((_, own)) = resident.slot_bytes(word) else { continue };
        if span.intersect(Span { start: own.start, end: own.end }).is_none() {
            continue;
        }
        let binding = match value.zip(as_low_bytes(resident, word, span)) {
            Some((value, (piece, path))) => Binding::new(b, piece, value, path),
            None => {
                let part = resident.within(word, span.start..span.end);
                Binding::lost(part.unwrap_or(*resident).piece)
            }
        };
        b.rebind(binding);
    }
}
