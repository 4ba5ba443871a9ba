//! Random loops in which an iteration needs a result of the one before: sums of polynomials, totals
//! in memory, prefix sums and the like. And powers, which are such loops in the runtime.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// A loop with no call in it, whose counter of type `ty` goes from `first` up to a random bound
    /// of at most `mask`. `body` gets the counter and a total, and returns the total's next value.
    fn summing_loop(
        &mut self,
        [ty, total_type]: [Type; 2],
        [first, mask]: [u64; 2],
        body: &mut dyn FnMut(&mut Generator, &str, &str) -> String,
    ) {
        let (bound, start) = (self.value(ty), self.operand(total_type));
        let bound = self.hidden(ty, format!("and {bound}, {ty} {mask}"));
        let (was_quiet, mut it) = (std::mem::replace(&mut self.is_quiet, true), self.begin_loop());
        let counter = self.hidden(ty, Self::loop_phi(&mut it, &format!("{ty} {first}")));
        let total = self.hidden(total_type, Self::loop_phi(&mut it, &start));
        let cond = self.random.pick(&["ult", "ult", "slt", "ule"]);
        let goes_on = self.hidden(Type::I1, format!("cmp.{cond} {counter}, {bound}"));
        let exit = self.go_on_while(&goes_on);
        let next_total = body(self, &counter, &total);
        let flags = self.random.pick(&["", " nuw", " nsw", " nuw nsw"]);
        let next = self.hidden(ty, format!("add{flags} {counter}, {ty} 1"));
        self.end_loop(it, &[next, next_total], exit);
        self.is_quiet = was_quiet;
        self.scope.values.push((total.clone(), total_type));
        self.show_from(self.scope.values.len() - 1, 8);
    }

    pub(super) fn polynomial_sum(&mut self, _: u32) {
        let (ty, total_type) = (self.random.pick(&[Type::I8, self.main_type]), self.main_type);
        let invariants = [(); 2].map(|()| self.operand(total_type));
        let first = self.random.pick(&[0, 1, 5]);
        self.summing_loop([ty, total_type], [first, 31], &mut |this, counter, total| {
            let counter = this.convert(counter.to_owned(), ty, total_type);
            let operands = [&counter, &counter, &invariants[0], &invariants[1]];
            let mut term = counter.clone();
            for _ in 0..this.random.below(4) {
                let (op, flags) = (
                    this.random.pick(&["add", "sub", "mul", "mul"]),
                    this.flags(&[" nuw", " nsw"]),
                );
                let other = this.random.pick(&operands);
                term = this.hidden(total_type, format!("{op}{flags} {term}, {other}"));
            }
            // A second term makes a sum that can be reordered.
            let mut sum = this.hidden(total_type, format!("add {total}, {term}"));
            while this.random.one_in(4) {
                let (op, other) =
                    (this.random.pick(&["add", "sub", "xor"]), this.random.pick(&operands));
                sum = this.hidden(total_type, format!("{op} {sum}, {other}"));
            }
            sum
        });
    }

    /// A loop whose counter, and numbers near it, are compared and extended.
    pub(super) fn narrow_counter(&mut self, _: u32) {
        let (ty, word) = (self.random.pick(&[Type::I8, Type::I8, Type::I16]), self.word);
        let (first, mask) = self.random.pick(&[(0, 15), (1, 15), (3, 15), (120, 127), (250, 255)]);
        self.summing_loop([ty, word], [first, mask], &mut |this, counter, total| {
            let [a, b] = [(); 2].map(|()| {
                let added = this.random.pick(&[0, 0, 1, 2, 9, -1, -2, -4i64]) as u64 & ty.mask();
                this.hidden(ty, format!("add {counter}, {ty} {added}"))
            });
            let cond = this.random.pick(&super::CONDITIONS);
            let other = if this.random.one_in(2) { b } else { this.operand(ty) };
            let test = this.hidden(Type::I1, format!("cmp.{cond} {a}, {other}"));
            let sum = this.either(&test, Some(word), &mut |this, holds| {
                let index = this.convert(a.clone(), ty, word);
                Some(this.hidden(
                    word,
                    format!("{} {total}, {index}", if holds { "add" } else { "xor" }),
                ))
            });
            sum.expect("it has a type")
        });
    }

    /// A loop that tests a variable, which is mostly zero after the first iteration.
    pub(super) fn spent_variable(&mut self, _: u32) {
        let ty = self.main_type;
        let cond = self.random.pick(&["eq", "ne"]);
        let [tested, spent] = [(); 2].map(|()| u64::from(self.random.one_in(6)));
        let keeps_when = (cond == "eq") != self.random.one_in(6);
        self.summing_loop([ty, ty], [0, 7], &mut |this, _, variable| {
            let test = this.hidden(Type::I1, format!("cmp.{cond} {variable}, {ty} {tested}"));
            let next = this.either(&test, Some(ty), &mut |this, holds| {
                this.access(0);
                Some(if holds == keeps_when { variable.into() } else { format!("{ty} {spent}") })
            });
            next.expect("it has a type")
        });
    }

    /// A loop with about eight steps of a CRC, of which one may be amiss.
    pub(super) fn redundancy_check(&mut self, _: u32) {
        let ty = self.main_type;
        let (shift, bit) = self.random.pick(&[("lshr", 1), ("shl", ty.sign_bit())]);
        let (constant, form) = (self.random.next() & ty.mask(), self.random.below(3));
        self.summing_loop([ty, ty], [0, 3], &mut |this, counter, total| {
            let mut x = this.hidden(ty, format!("xor {total}, {counter}"));
            for _ in 0..this.random.pick(&[7, 8, 8, 9, 16]) {
                let [bit, constant] =
                    [bit, constant].map(|it| if this.random.one_in(60) { 2 } else { it });
                let fell = this.hidden(ty, format!("and {x}, {ty} {bit}"));
                let cond = if form == 0 || this.random.one_in(60) { "eq" } else { "ne" };
                let test = this.hidden(Type::I1, format!("cmp.{cond} {fell}, {ty} 0"));
                let shifted = this.hidden(ty, format!("{shift} {x}, {ty} 1"));
                let flipped = this.hidden(ty, format!("xor {shifted}, {ty} {constant}"));
                let chosen = this.hidden(ty, format!("select {test}, {ty} {constant}, {ty} 0"));
                let steps = [
                    format!("select {test}, {shifted}, {flipped}"),
                    format!("select {test}, {flipped}, {shifted}"),
                    format!("xor {shifted}, {chosen}"),
                ];
                x = this.hidden(ty, steps[form as usize].clone());
            }
            x
        });
    }

    /// Does the same to neighbouring fields, with other accesses in between.
    pub(super) fn like_fields(&mut self, _: u32) {
        let (ty, from, to) = (Type::I32, self.pointer(), self.writable_pointer());
        let (factor, is_eager) = (self.operand(ty), !self.random.one_in(3));
        let mut pending = Vec::new();
        for offset in [0, 4, 8, 12] {
            let source = self.field(&from, offset);
            let loaded = self.load(&source, ty);
            let sum = self.hidden(ty, format!("add {loaded}, {factor}"));
            let shifted = self.hidden(ty, format!("lshr {sum}, {ty} 3"));
            pending.push((
                self.field(&to, offset),
                self.hidden(ty, format!("xor {shifted}, {loaded}")),
            ));
            if self.random.one_in(8) {
                self.access(0);
            }
            for (address, value) in
                pending.drain(..if is_eager && offset < 12 { 0 } else { pending.len() })
            {
                self.store(&address, &value, ty);
            }
        }
    }

    /// A loop that updates a fixed place, perhaps under a condition or beside another access.
    pub(super) fn total_in_memory(&mut self, _: u32) {
        let (ty, object) = (self.main_type, self.writable_pointer());
        let address = self.address_in(&object, 8);
        if self.random.one_in(2) {
            let start = self.operand(ty);
            self.store(&address, &start, ty);
        }
        self.summing_loop([ty, ty], [0, 7], &mut |this, counter, total| {
            this.scope.values.push((counter.to_owned(), ty));
            match this.random.below(6) {
                0 => this.access(0),
                1 => this.early_exit(0),
                _ => {}
            }
            this.perhaps(&mut |this| {
                let old = this.load(&address, ty);
                let new = this.define(ty, format!("add {old}, {counter}"));
                this.store(&address, &new, ty);
            });
            total.to_owned()
        });
        self.load(&address, ty);
    }

    /// A loop in which each element mostly follows from the one before.
    pub(super) fn prefix_sum(&mut self, _: u32) {
        let (ty, word) = (self.random.pick(&[Type::I8, Type::I16]), self.word);
        let (object, size) = (self.writable_pointer(), u64::from(ty.bytes()));
        let distance = self.random.pick(&[1, 1, 1, 2]) * size;
        self.summing_loop([word, ty], [2, OBJECT_SIZE / size - 1], &mut |this, counter, total| {
            let bytes = this.hidden(word, format!("mul {counter}, {word} {size}"));
            let here = this.advanced(&object, &bytes, size);
            let before = this.advanced(&here, &this.word(distance.wrapping_neg()), size);
            let (previous, own) = (this.load(&before, ty), this.load(&here, ty));
            let sum = this.define(ty, format!("add {previous}, {own}"));
            this.perhaps(&mut |this| this.store(&here, &sum, ty));
            if this.random.one_in(4) {
                this.access(0);
            }
            this.hidden(ty, format!("xor {total}, {previous}"))
        });
    }

    /// A loop that looks its next state up in a table, by the present one and its counter.
    pub(super) fn automaton(&mut self, _: u32) {
        let (ty, word) = (self.random.pick(&[Type::I8, Type::I16]), self.word);
        let (table, size) = (self.pointer(), u64::from(ty.bytes()));
        self.summing_loop([word, word], [0, 3], &mut |this, counter, total| {
            let state = this.hidden(word, format!("and {total}, {word} 3"));
            let flags = this.flags(&[" nuw", " nsw"]);
            let index = this.hidden(word, format!("add{flags} {state}, {counter}"));
            let bytes = this.hidden(word, format!("mul {index}, {word} {size}"));
            let address = this.advanced(&table, &bytes, size);
            let entry = this.load(&address, ty);
            this.hidden(word, format!("zext {entry}"))
        });
    }

    /// A loop over `first..=last`, with the flag that Rust's iterator has.
    pub(super) fn inclusive_range(&mut self, depth: u32) {
        let (ty, sign) = (self.main_type, self.random.pick(&["u", "s"]));
        let [first, length, start] = [(); 3].map(|()| self.operand(ty));
        let length = self.hidden(ty, format!("and {length}, {ty} 7"));
        let last = self.hidden(ty, format!("add {first}, {length}"));
        let was_done = if self.random.one_in(6) { self.operand(Type::I8) } else { "i8 0".into() };
        let mut it = self.begin_loop();
        let done = self.define(Type::I8, Self::loop_phi(&mut it, &was_done));
        let counter = self.define(ty, Self::loop_phi(&mut it, &first));
        let total = self.define(ty, Self::loop_phi(&mut it, &start));
        let is_unset = self.hidden(Type::I1, format!("cmp.eq {done}, i8 0"));
        let exit = self.go_on_while(&is_unset);
        if !self.random.one_in(4) {
            let is_within = self.hidden(Type::I1, format!("cmp.{sign}le {counter}, {last}"));
            self.guard(&is_within, true, |this| this.end("trap"));
        }
        let has_more = self.hidden(Type::I1, format!("cmp.{sign}lt {counter}, {last}"));
        let stepped = self.hidden(ty, format!("add {counter}, {ty} 1"));
        let next = self.either(&has_more, Some(ty), &mut |_, holds| {
            Some(if holds { &stepped } else { &counter }.clone())
        });
        let next_done = self.define(Type::I8, format!("phi {done}, i8 1"));
        self.block_of_statements(depth);
        let sum = self.define(ty, format!("add {total}, {counter}"));
        self.end_loop(it, &[next_done, next.expect("it has a type"), sum], exit);
        self.show_from(self.scope.values.len() - 3, 8);
    }

    /// A loop that keeps a pointer to its greatest element.
    pub(super) fn best_element(&mut self, _: u32) {
        let (word, object, trips) = (self.word, self.pointer(), self.masked(15));
        let (was_quiet, mut it) = (std::mem::replace(&mut self.is_quiet, true), self.begin_loop());
        let counter = self.hidden(word, Self::loop_phi(&mut it, &self.word(0)));
        let name = self.hidden(word, Self::loop_phi(&mut it, &object.name));
        let best = Pointer { name, align: 1, ..object.clone() };
        let goes_on = self.hidden(Type::I1, format!("cmp.ult {counter}, {trips}"));
        let exit = self.go_on_while(&goes_on);
        let here = self.advanced(&object, &counter, 1);
        let (offset, is_other) = (self.random.pick(&[0, 2]), self.random.one_in(6));
        let fields = [self.field(&best, offset), self.field(&here, offset + u64::from(is_other))];
        let [old, new] = fields.map(|field| self.load(&field, Type::I8));
        if self.random.one_in(6) {
            self.access(0);
        }
        let is_better = self.hidden(Type::I1, format!("cmp.ugt {new}, {old}"));
        let chosen = if self.random.one_in(2) {
            self.hidden(word, format!("select {is_better}, {}, {}", here.name, best.name))
        } else {
            self.either(&is_better, None, &mut |_, _| None);
            self.hidden(word, format!("phi {}, {}", here.name, best.name))
        };
        let next = self.hidden(word, format!("add {counter}, {word} 1"));
        self.end_loop(it, &[next, chosen], exit);
        self.is_quiet = was_quiet;
        self.load(&best, Type::I8);
        self.show_from(self.scope.values.len() - 1, 8);
    }

    /// The next index of a ring buffer, after a bounds check or one that is too weak.
    pub(super) fn ring_index(&mut self, _: u32) {
        let (word, index, length) = (self.word, self.masked(3), self.masked(3));
        let cond = self.random.pick(&["ult", "ult", "ule"]);
        let is_inside = self.hidden(Type::I1, format!("cmp.{cond} {index}, {length}"));
        self.only_if(&is_inside, &mut |this| {
            let next = this.hidden(word, format!("add {index}, {word} 1"));
            let wrapped = this.hidden(word, format!("urem pinned {next}, {length}"));
            this.show(&wrapped);
        });
    }

    /// A loop that divides by an invariant, unless that is zero.
    pub(super) fn steady_divisor(&mut self, _: u32) {
        let ty = self.random.pick(&[self.main_type, self.word]);
        let [divisor, offset] = [(); 2].map(|()| self.operand(ty));
        self.summing_loop([ty, ty], [0, 7], &mut |this, counter, total| {
            let is_safe = this.hidden(Type::I1, format!("cmp.ne {divisor}, {ty} 0"));
            let dividend = this.hidden(ty, format!("sub {offset}, {counter}"));
            let sum = this.either(&is_safe, Some(ty), &mut |this, holds| {
                let op =
                    if holds { this.random.pick(&["udiv pinned", "urem pinned"]) } else { "or" };
                let result = this.hidden(ty, format!("{op} {dividend}, {divisor}"));
                Some(this.hidden(ty, format!("add {total}, {result}")))
            });
            sum.expect("it has a type")
        });
    }

    pub(super) fn power(&mut self, _: u32) {
        let (ty, helper) = self.random.pick(&[(Type::F32, "__powisf2"), (Type::F64, "__powidf2")]);
        let (base, exponent) = (self.operand(ty), self.random.pick(&[-3, -1, 0, 1, 2, 5, 12]));
        let before = self.scope.memory.clone();
        self.effect("call", format!("&{helper}, {base}, i32 {exponent} results({ty}) pure"));
        // A removable call makes no state of memory.
        let call = std::mem::replace(&mut self.scope.memory, before);
        self.define(ty, format!("result.0 {call}"));
        self.show_from(self.scope.values.len() - 1, 8);
    }
}
