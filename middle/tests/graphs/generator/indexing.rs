//! Random loops over arrays, with the bounds checks that Rust gives them.

use super::{Generator, INTEGERS, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// A loop of at most 31 iterations, with a counter, a total and perhaps a moving pointer.
    pub(super) fn indexed_loop(&mut self, depth: u32) {
        let [header, body, exit] = [(); 3].map(|()| self.fresh("b"));
        let element = if self.random.one_in(2) { Type::I8 } else { self.random.pick(&INTEGERS) };
        let capacity = OBJECT_SIZE / u64::from(element.bytes());
        let [trips, length, first, stride] = [capacity, capacity, 4, 4].map(|n| self.below(n));
        let (is_set, start) = (self.test(), self.operand(element));
        let [array, cursor] = [(); 2].map(|()| self.pointer());
        let counts_up = !self.random.one_in(3);
        let (from, to) = if counts_up { ("i64 0", &*trips) } else { (&*trips, "i64 0") };

        let later = |what: &str| format!("<{header}.{what}>");
        self.line(format!("jump -> {header}"));
        self.begin(header.clone(), &[self.scope.block.clone(), later("block")]);
        self.effect_without_memory(format!("phi {}, {}", self.scope.memory, later("memory")));
        let counter = self.define(Type::I64, format!("phi {from}, {}", later("counter")));
        let mut total = self.define(element, format!("phi {start}, {}", later("total")));
        let cursor = self.define_pointer(format!("phi {cursor}, {}", later("cursor")));
        let cond = self.random.pick(&["ne", if counts_up { "ult" } else { "ugt" }]);
        let goes_on = self.define(Type::I1, format!("cmp.{cond} {counter}, {to}"));
        self.line(format!("if {goes_on} -> {body}, {exit}"));
        let leaving = self.scope.clone();

        self.begin(body, &[]);
        for _ in 0..=self.random.below(3) {
            let address = match self.random.below(6) {
                0 => cursor.clone(),
                1 => self.pointer(),
                _ => {
                    let index = self.index(&counter, &first, &stride);
                    self.bounds_check(&index, &length);
                    let bytes =
                        self.define(Type::I64, format!("mul {index}, i64 {}", element.bytes()));
                    self.define_pointer(format!("offset {array}, {bytes}"))
                }
            };
            if self.random.one_in(2) {
                let loaded =
                    self.define(element, format!("load.1 {}, {address}", self.scope.memory));
                total = self.define(element, format!("add {total}, {loaded}"));
            } else {
                let choices = [total.clone(), start.clone(), self.value(element)];
                let value = self.random.pick(&choices);
                self.effect("store.1", format!("{address}, {value}"));
            }
        }
        match self.random.below(6) {
            0 => self.block_of_statements(depth),
            1 => total = self.doubled_if(&is_set, &total, element),
            _ => {}
        }
        let step = if counts_up { 1 } else { u64::MAX };
        let passed = [
            ("counter", self.define(Type::I64, format!("add {counter}, i64 {step}"))),
            ("cursor", self.define_pointer(format!("offset {cursor}, i64 {}", element.bytes()))),
            ("total", total),
            ("memory", self.scope.memory.clone()),
            ("block", self.scope.block.clone()),
        ];
        for (what, value) in passed {
            self.text = self.text.replace(&later(what), &value);
        }
        self.line(format!("jump -> {header}"));
        self.scope = leaving;
        self.begin(exit, &[]);
        if self.random.one_in(2) {
            self.scope.values.retain(|value| value.0 != counter && value.0 != goes_on);
        }
    }

    /// A word that is less than `limit`, a power of two.
    fn below(&mut self, limit: u64) -> String {
        let value = self.operand(Type::I64);
        self.define(Type::I64, format!("and {value}, i64 {}", limit - 1))
    }

    fn index(&mut self, counter: &str, first: &str, stride: &str) -> String {
        let scaled = match self.random.below(5) {
            0 => self.define(Type::I64, format!("mul {counter}, {stride}")),
            1 => self.define(Type::I64, format!("mul {counter}, i64 3")),
            _ => counter.into(),
        };
        match self.random.below(5) {
            0 => self.define(Type::I64, format!("sub {scaled}, {first}")),
            1 | 2 => self.define(Type::I64, format!("add {scaled}, {first}")),
            _ => scaled,
        }
    }

    fn bounds_check(&mut self, index: &str, length: &str) {
        let [holds, fails] = [(); 2].map(|()| self.fresh("b"));
        let cond = self.random.pick(&["ult", "ult", "ule"]);
        let is_inside = self.define(Type::I1, format!("cmp.{cond} {index}, {length}"));
        self.line(format!("if {is_inside} -> {holds}, {fails}"));
        let before = self.scope.clone();
        self.begin(fails, &[]);
        self.effect("call", format!("@show, {index} cold"));
        self.effect("call", "@throw, i1 1 cold noreturn".into());
        self.line(format!("unreachable {}", self.scope.memory));
        self.scope = before;
        self.begin(holds, &[]);
    }

    fn doubled_if(&mut self, condition: &str, value: &str, ty: Type) -> String {
        let [yes, no, join] = [(); 3].map(|()| self.fresh("b"));
        let doubled = self.define(ty, format!("add {value}, {value}"));
        self.line(format!("if {condition} -> {yes}, {no}"));
        for arm in [&yes, &no] {
            self.begin(arm.clone(), &[]);
            self.line(format!("jump -> {join}"));
        }
        self.begin(join, &[yes, no]);
        self.define(ty, format!("phi {doubled}, {value}"))
    }
}
