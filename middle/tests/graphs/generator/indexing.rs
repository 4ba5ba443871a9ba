//! Random loops over arrays, with the bounds checks that Rust gives them.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

/// What the statements of one loop have in common.
struct Arrays {
    element: Type,
    /// The one that is read, and the one that is written.
    bases: [Pointer; 2],
    cursor: Pointer,
    counter: String,
    length: String,
    /// Invariants that an index may have as an addend or a factor.
    first: String,
    stride: String,
    has_checks: bool,
}

impl Generator {
    /// A loop with a counter, a total and a moving pointer. It ends on the counter or the pointer.
    pub(super) fn indexed_loop(&mut self, depth: u32) {
        let word = self.word;
        let element = if self.random.one_in(2) { Type::I8 } else { self.any_integer() };
        let size = u64::from(element.bytes());
        let (bases, walked) = ([self.pointer(), self.writable_pointer()], self.writable_pointer());
        // Most objects that are no slots are long enough for a vector loop.
        let is_short = bases.iter().chain([&walked]).any(|it| it.is_slot() || it.name == "@table");
        let capacity = if is_short { OBJECT_SIZE } else { 2 * OBJECT_SIZE } / size;
        let trips = self.masked(capacity - 1);
        let [length, first, stride] = [capacity, 4, 4].map(|limit| self.invariant(&trips, limit));
        let (is_set, start) = (self.test(), self.operand(element));
        let counts_up = !self.random.one_in(4);
        let zero = self.word(0);
        let (from, to) = if counts_up { (&zero, &trips) } else { (&trips, &zero) };
        let step = size * self.random.pick(&[1, 1, 1, 2, 3]);
        // The pointer may step past an end that is no whole number of steps away.
        let end = self.random.one_in(3).then(|| {
            let unit = self.random.pick(&[size, step]);
            let bytes = self.hidden(word, format!("mul {trips}, {word} {unit}"));
            self.hidden(word, format!("offset {}, {bytes}", walked.name))
        });

        // A second counter, which no address needs. It may start as poison, or overflow.
        let tally = self.random.one_in(3).then(|| match self.random.next() % 4 {
            0 => self.operand(word),
            1 => self.limit(word),
            _ => {
                let node = format!("add nuw {}, {}", self.value(word), self.word(u64::MAX));
                self.hidden(word, node)
            }
        });

        let was_quiet = std::mem::replace(&mut self.is_quiet, !self.random.one_in(4));
        let mut it = self.begin_loop();
        let tally = tally.map(|start| self.hidden(word, Self::loop_phi(&mut it, &start)));
        let counter = self.define(word, Self::loop_phi(&mut it, from));
        let mut total = self.define(element, Self::loop_phi(&mut it, &start));
        let name = self.hidden(word, Self::loop_phi(&mut it, &walked.name));
        let cursor = Pointer { name, align: walked.align.min(size), ..walked };
        let cond = self.random.pick(&["ne", if counts_up { "ult" } else { "ugt" }]);
        let test = match &end {
            Some(end) => format!("cmp.ne {}, {end}", cursor.name),
            None => format!("cmp.{cond} {counter}, {to}"),
        };
        let goes_on = self.hidden(Type::I1, test);
        let mut exit = self.go_on_while(&goes_on);

        let has_checks = match tally {
            Some(_) => self.random.one_in(6),
            None => end.is_some() || !self.random.one_in(3),
        };
        let arrays = Arrays { element, bases, cursor, counter, length, first, stride, has_checks };
        let mut carried = start;
        for _ in 0..=self.random.below(3) {
            let is_store = self.random.one_in(2);
            let address = self.element(&arrays, is_store);
            if is_store {
                let value = if self.random.one_in(4) { total.clone() } else { carried.clone() };
                self.store(&address, &value, element);
                continue;
            }
            carried = self.load(&address, element);
            if self.random.one_in(3) {
                carried = self.expression(element);
            }
            if self.random.one_in(2) {
                let op = self.random.pick(&["add", "add", "add nuw", "add nsw", "xor", "umax"]);
                total = self.define(element, format!("{op} {total}, {carried}"));
            }
        }
        match self.random.below(8) {
            0 => self.block_of_statements(depth),
            1 => {
                let doubled = self.define(element, format!("add {total}, {total}"));
                let mut arm =
                    |_: &mut Self, holds| Some(if holds { &doubled } else { &total }.clone());
                total = self.either(&is_set, Some(element), &mut arm).expect("it has a type");
            }
            _ => {}
        }
        let Arrays { counter, cursor, .. } = arrays;
        let (op, flags) = (if counts_up { "add" } else { "sub" }, self.flags(&[" nuw", " nsw"]));
        let next = self.hidden(word, format!("{op}{flags} {counter}, {word} 1"));
        let moved = self.advanced(&cursor, &self.word(step), step).name;
        if self.random.one_in(2) {
            exit.values.retain(|value| value.0 != counter);
        }
        let flags = self.random.pick(&["", " nuw", " nsw"]);
        let counted =
            tally.as_ref().map(|it| self.hidden(word, format!("add{flags} {it}, {word} 1")));
        let passed: Vec<_> = counted.into_iter().chain([next, total, moved]).collect();
        self.end_loop(it, &passed, exit);
        self.is_quiet = was_quiet;
        if let Some(tally) = tally {
            self.show(&tally);
        }
    }

    /// A word that is less than `limit`, a power of two. It may be poison if there is no iteration.
    fn invariant(&mut self, trips: &str, limit: u64) -> String {
        let (word, value) = (self.word, self.masked(limit - 1));
        if !self.random.one_in(6) {
            return value;
        }
        let skipped = self.value(word);
        let skipped = self.hidden(word, format!("and {skipped}, {word} 1"));
        let last = self.hidden(word, format!("sub nuw {trips}, {skipped}"));
        self.hidden(word, format!("umin {last}, {value}"))
    }

    fn element(&mut self, arrays: &Arrays, is_store: bool) -> Pointer {
        let (word, size) = (self.word, u64::from(arrays.element.bytes()));
        let base = &arrays.bases[usize::from(is_store)];
        match self.random.below(8) {
            0 | 1 => arrays.cursor.clone(),
            2 => base.clone(),
            _ => {
                let index = self.index(arrays);
                let bytes = self.hidden(word, format!("mul {index}, {word} {size}"));
                self.advanced(base, &bytes, size)
            }
        }
    }

    fn index(&mut self, arrays: &Arrays) -> String {
        let Arrays { counter, first, stride, length, .. } = arrays;
        if !arrays.has_checks {
            return match self.random.one_in(3) {
                true => counter.clone(),
                false => self.hidden(self.word, format!("add {counter}, {first}")),
            };
        }
        let (word, flags) = (self.word, self.flags(&[" nuw", " nsw"]));
        let scaled = match self.random.below(5) {
            0 => self.define(word, format!("mul{flags} {counter}, {stride}")),
            1 => self.define(word, format!("mul{flags} {counter}, {word} 3")),
            _ => counter.clone(),
        };
        let index = match self.random.below(5) {
            0 => self.define(word, format!("sub{flags} {scaled}, {first}")),
            1 | 2 => self.define(word, format!("add{flags} {scaled}, {first}")),
            _ => scaled,
        };
        let cond = self.random.pick(&["ult", "ult", "ule"]);
        let is_inside = self.hidden(Type::I1, format!("cmp.{cond} {index}, {length}"));
        self.guard(&is_inside, true, |this| {
            this.effect("call", format!("@show, {index} cold"));
            this.stop("@throw, i1 1");
        });
        index
    }
}
