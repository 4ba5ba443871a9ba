//! Writes a loop that only reads arrays, and may end on what it reads.

use super::{ARRAY_SIZE, ARRAYS, Array, ArrayLoop, MARGIN};
use brine_middle::Type;

impl ArrayLoop {
    pub fn of_search(seed: u64) -> ArrayLoop {
        let mut it = ArrayLoop::without_function(seed);
        for _ in 0..ARRAYS {
            let ty = it.random.pick(&it.types);
            let step = i64::from(ty.bytes()) * if it.random.one_in(5) { -1 } else { 1 };
            it.arrays.push(Array { step, fields: vec![(0, ty)] });
        }
        let longest = it.arrays.iter().map(|array| array.step.unsigned_abs()).max().unwrap_or(1);
        it.most_trips = ((ARRAY_SIZE - 2 * MARGIN) / longest).min(130);
        it.search();
        it
    }

    fn search(&mut self) {
        let word = self.word;
        let mut variables = vec![self.variable(word, format!("{word} 0"))];
        let counter = variables[0].name.clone();
        variables[0].latest = self.node(word, format!("add {counter}, {word} 1"));
        let elements = (0..ARRAYS).map(|number| {
            let step = self.arrays[number].step as u64 & word.mask();
            let bytes = self.node(word, format!("mul {counter}, {word} {step}"));
            self.node(word, format!("offset %p{number}, {bytes}"))
        });
        let elements: Vec<String> = elements.collect();
        // As with `strnlen`, the count may be more than the arrays hold. A late exit then ends the loop.
        let is_overlong = self.random.one_in(2);
        let trips = if is_overlong { format!("{word} 100000") } else { "%trips".into() };
        let returned = || vec![counter.clone()];
        let mut exits = self.exit_unless(format!("cmp.ne {counter}, {trips}"), returned());
        if self.random.one_in(4) {
            self.traits.push("bounds-check");
            exits += &self.exit_unless(format!("cmp.ult {counter}, %limit"), returned());
        }
        self.loads(&elements);
        for number in 0..self.random.pick(&[1, 1, 2]) {
            self.traits.extend((number == 1).then_some("two-exits"));
            // Two conditions must hold, so that many iterations pass.
            let (ty, rare) = (self.any_type(), self.expression(Type::I1, 1));
            let bits = if ty.is_int() && ty != Type::I1 { ty } else { Type::I8 };
            let (value, wanted) = match self.random.one_in(3) {
                true => (self.arms(Some(bits), |this, _| this.expression(bits, 1)), 3),
                false => (self.expression(bits, 1), self.random.pick(&[1, 3, 100])),
            };
            let equal = self.node(Type::I1, format!("cmp.eq {value}, {bits} {wanted}"));
            let leaves = self.node(Type::I1, format!("and {rare}, {equal}"));
            exits += &self.exit_unless(format!("xor {leaves}, i1 1"), returned());
        }
        if is_overlong {
            self.traits.push("overlong");
            // The shift keeps it from being a test of a counter.
            let past = self.node(word, format!("xor {counter}, %trips"));
            let past = self.node(word, format!("lshr {past}, {word} 1"));
            exits += &self.exit_unless(format!("cmp.ne {past}, {word} 0"), returned());
        }
        self.enclose(&variables, &exits);
    }
}
