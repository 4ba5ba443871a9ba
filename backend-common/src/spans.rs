//! Sets of program points, as sorted lists of disjoint half-open spans.

use smallvec::SmallVec;

/// A moment in a function's layout order.
pub(crate) type Point = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: Point,
    pub end: Point,
}

impl Span {
    pub fn new(start: Point, end: Point) -> Span {
        Span { start, end }
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, point: Point) -> bool {
        self.start <= point && point < self.end
    }

    pub fn intersection(self, other: Span) -> Span {
        Span::new(self.start.max(other.start), self.end.min(other.end))
    }
}

/// The position of the span that holds `point`.
pub(crate) fn position(spans: &[Span], point: Point) -> Option<usize> {
    let index = spans.partition_point(|span| span.end <= point);
    spans.get(index).is_some_and(|span| span.start <= point).then_some(index)
}

pub(crate) fn covers(spans: &[Span], point: Point) -> bool {
    position(spans, point).is_some()
}

/// The parts of `spans` inside `window`.
pub(crate) fn clip(spans: &[Span], window: Span) -> impl Iterator<Item = Span> + Clone {
    let first = spans.partition_point(|span| span.end <= window.start);
    spans[first..].iter().map(move |span| span.intersection(window)).take_while(|s| !s.is_empty())
}

/// Appends `span`, which starts no earlier than the last, joining the two if they touch.
pub(crate) fn push_joined(spans: &mut Vec<Span>, span: Span) {
    match spans.last_mut() {
        _ if span.is_empty() => {}
        Some(last) if last.end >= span.start => last.end = last.end.max(span.end),
        _ => spans.push(span),
    }
}

/// The points before, between and after `spans`.
pub(crate) fn complement(spans: &[Span]) -> Vec<Span> {
    let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
    let ends = spans.iter().map(|span| span.start).chain([Point::MAX]);
    starts.zip(ends).map(|(start, end)| Span::new(start, end)).filter(|s| !s.is_empty()).collect()
}

/// A set that grows in any order. Recent spans are kept apart, so that adding a few to a large set
/// does not move the rest.
#[derive(Clone, Default)]
pub(crate) struct SpanSet {
    settled: Vec<Span>,
    recent: SmallVec<[Span; 4]>,
}

impl SpanSet {
    pub fn len(&self) -> usize {
        self.settled.len() + self.recent.len()
    }

    /// The spans, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Span> + Clone {
        self.settled.iter().chain(&self.recent).copied()
    }

    pub fn overlaps(&self, mut spans: impl Iterator<Item = Span>) -> bool {
        spans.any(|span| clip(&self.settled, span).chain(clip(&self.recent, span)).next().is_some())
    }

    /// Adds whatever the set lacks of `span`.
    pub fn cover(&mut self, span: Span) {
        let mut present: SmallVec<[Span; 4]> =
            clip(&self.settled, span).chain(clip(&self.recent, span)).collect();
        present.sort_unstable();
        let starts = [span.start].into_iter().chain(present.iter().map(|span| span.end));
        let ends = present.iter().map(|span| span.start).chain([span.end]);
        self.extend(starts.zip(ends).map(|(start, end)| Span::new(start, end)));
    }

    /// Adds spans that overlap nothing in the set.
    pub fn extend(&mut self, spans: impl Iterator<Item = Span>) {
        for span in spans.filter(|span| !span.is_empty()) {
            let index = self.recent.partition_point(|other| other.start < span.start);
            self.recent.insert(index, span);
            if self.recent.len() > 64 && self.recent.len().pow(2) > 16 * self.settled.len() {
                self.settled.extend(self.recent.drain(..));
                // A stable sort merges two sorted runs in linear time.
                self.settled.sort();
            }
        }
    }
}
