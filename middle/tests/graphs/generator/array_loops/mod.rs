//! Writes a function that is one loop over arrays, of the kinds that the vectoriser takes.
//!
//! Its parameters are a pointer for each array, the number of iterations, the limit of a bounds
//! check, and an invariant. It returns its variables from whichever exit it takes.

mod expressions;
mod rows;
mod searches;

use super::Random;
use crate::arithmetic::Bits;
use crate::interpreter::{ARRAY_SIZE, Argument, Input, address_of};
use crate::target::{EAGER, WIDE};
use crate::unit::Unit;
use brine_middle::{SymbolId, Type};
use std::fmt::Write;

const ARRAYS: usize = 3;
/// The bytes at each end of an array that only neighbours and overlaps reach.
const MARGIN: u64 = 80;

pub struct ArrayLoop {
    pub text: String,
    pub traits: Vec<&'static str>,
    random: Random,
    word: Type,
    types: Vec<Type>,
    arrays: Vec<Array>,
    /// Whether the pointers may be into one object.
    may_overlap: bool,
    most_trips: u64,
    names: u32,
    block: String,
    memory: String,
    /// What expressions may use here.
    values: Vec<(String, Type)>,
}

#[derive(Clone)]
struct Array {
    step: i64,
    fields: Vec<(u64, Type)>,
}

/// A phi of the header.
struct Variable {
    name: String,
    ty: Type,
    first: String,
    /// What it will be in the next iteration, once that has been computed.
    latest: String,
}

impl ArrayLoop {
    pub fn new(seed: u64) -> ArrayLoop {
        let mut it = ArrayLoop::without_function(seed);
        it.arrays = (0..ARRAYS).map(|_| it.array()).collect();
        if it.may_overlap && !it.random.one_in(4) {
            it.arrays = vec![it.arrays[0].clone(); ARRAYS];
        }
        let longest = it.arrays.iter().map(|array| array.step.unsigned_abs()).max().unwrap_or(0);
        it.most_trips = ((ARRAY_SIZE - 2 * MARGIN) / longest.max(1)).min(100);
        it.function();
        it
    }

    fn without_function(seed: u64) -> ArrayLoop {
        let mut random = Random::new(seed);
        let word = random.pick(&[Type::I64, Type::I64, Type::I32]);
        let float =
            random.pick(&[Type::F32, if word == Type::I64 { Type::F64 } else { Type::F32 }]);
        let all = [Type::I8, Type::I8, Type::I16, Type::I32, word, float];
        let types = (0..=random.below(3)).map(|_| random.pick(&all)).collect();
        ArrayLoop {
            text: String::new(),
            traits: Vec::new(),
            may_overlap: random.one_in(3),
            random,
            word,
            types,
            arrays: Vec::new(),
            most_trips: 0,
            names: 0,
            block: "head".into(),
            memory: "%memory".into(),
            values: Vec::new(),
        }
    }

    pub fn inputs(&mut self, unit: &mut Unit, count: usize) -> Vec<Input> {
        let first = unit.names.len();
        unit.names.extend((0..ARRAYS).map(|number| format!("array{number}")));
        let input = |_| {
            let random = &mut self.random;
            let mut arguments = Vec::new();
            for (number, Array { step, fields }) in self.arrays.iter().enumerate() {
                let is_shared = self.may_overlap && !random.one_in(4);
                let object = address_of(SymbolId::new(first + if is_shared { 0 } else { number }));
                let start = if *step < 0 { ARRAY_SIZE - MARGIN } else { MARGIN / 2 };
                let size = u64::from(fields[0].1.bytes());
                let most = random.pick(&[2, 5, 1 + MARGIN / 2 / size]);
                arguments.push(Argument::Pointer(object + start + size * random.below(most)));
            }
            let trips = match random.below(4) {
                0 => random.below(self.most_trips + 1),
                1 => 1 << self.most_trips.ilog2(),
                _ => self.most_trips - random.below(self.most_trips / 2),
            };
            let limit = if random.one_in(2) { random.below(trips + 2) } else { 1000 };
            let invariant = random.next() >> random.pick(&[0, 56, 62]);
            arguments
                .extend([trips, limit, invariant].map(|it| Argument::Number(Bits::defined(it))));
            Input { function: unit.symbol("f"), arguments, catches: true, junk: random.next() }
        };
        (0..count).map(input).collect()
    }

    fn array(&mut self) -> Array {
        let ty = self.random.pick(&self.types);
        let size = u64::from(ty.bytes());
        let (step, mut fields) = match self.random.below(10) {
            0 | 1 => {
                let count = self.random.pick(&[2, 3, 4]);
                (count * size, (0..count).map(|at| (at * size, ty)).collect())
            }
            2 => (4, vec![(0, Type::I8), (1, Type::I8), (2, Type::I16)]),
            3 if self.random.one_in(2) => (8, vec![(0, Type::I16), (2, Type::I8), (4, Type::F32)]),
            3 => (size * self.random.pick(&[2, 3, 5]), vec![(0, ty)]),
            _ => (size, vec![(0, ty)]),
        };
        if fields.len() > 1 && self.random.one_in(4) {
            fields.remove(self.random.below(fields.len() as u64) as usize);
        }
        Array { step: if self.random.one_in(6) { -(step as i64) } else { step as i64 }, fields }
    }

    fn function(&mut self) {
        let word = self.word;
        let trips = match self.random.one_in(5) {
            true => {
                self.traits.push("constant-trips");
                let trips = self.most_trips - self.random.below(self.most_trips / 2);
                format!("{word} {}", self.random.pick(&[trips, 1 << trips.ilog2()]))
            }
            false => "%trips".into(),
        };
        let (is_at_bottom, has_cursors) = (self.random.one_in(2), self.random.one_in(3));
        self.traits.push(if is_at_bottom { "bottom-test" } else { "top-test" });
        let mut variables = vec![self.variable(word, format!("{word} 0"))];
        let counter = variables[0].name.clone();
        let elements = (0..ARRAYS).map(|number| {
            let (base, step) =
                (format!("%p{number}"), self.arrays[number].step as u64 & word.mask());
            if has_cursors {
                let mut cursor = self.variable(word, base);
                cursor.latest = self.node(word, format!("offset {}, {word} {step}", cursor.name));
                variables.push(cursor);
                return variables[variables.len() - 1].name.clone();
            }
            let bytes = self.node(word, format!("mul {counter}, {word} {step}"));
            self.node(word, format!("offset {base}, {bytes}"))
        });
        let elements: Vec<String> = elements.collect();
        variables[0].latest = self.node(word, format!("add {counter}, {word} 1"));
        let first_carried = variables.len();
        for _ in 0..self.random.pick(&[0, 0, 1, 1, 2]) {
            let ty = if self.random.one_in(5) { Type::I1 } else { self.any_type() };
            let first = self.constant(ty);
            variables.push(self.variable(ty, first));
        }
        let cond = self.random.pick(&["ne", "ne", "ult", "slt", "ule", "sle"]);
        let mut exits = String::new();
        if !is_at_bottom {
            let returned = variables.iter().map(|it| it.name.clone()).collect();
            exits += &self.exit_unless(format!("cmp.{cond} {counter}, {trips}"), returned);
        }
        let check_at = self.random.below(6);
        let mut bounds_check = |this: &mut Self, variables: &[Variable], at: u64| {
            if at == check_at {
                this.traits.push("bounds-check");
                let index = this.random.pick(&[&variables[0].name, &variables[0].latest]);
                let returned = variables.iter().map(|it| this.random.pick(&[&it.name, &it.latest]));
                let returned = returned.cloned().collect();
                exits += &this.exit_unless(format!("cmp.ult {index}, %limit"), returned);
            }
        };
        bounds_check(self, &variables, 0);
        self.loads(&elements);
        for (name, chances) in [(counter, 5), ("%invariant".into(), 3)] {
            self.values.extend(self.random.one_in(chances).then_some((name, word)));
        }
        let carried = &mut variables[first_carried..];
        let stores = carried.is_empty() || self.random.one_in(3);
        carried.iter_mut().for_each(|variable| self.carry(variable));
        bounds_check(self, &variables, 1);
        if stores {
            self.stores(0, &elements[0]);
        }
        if stores && self.random.one_in(5) {
            self.stores(1, &elements[1]);
        }
        if is_at_bottom {
            let returned = variables.iter().map(|it| it.latest.clone()).collect();
            exits +=
                &self.exit_unless(format!("cmp.{cond} {}, {trips}", variables[0].latest), returned);
        }
        self.enclose(&variables, &exits);
    }

    /// Puts the header's phis and all else around the loop's body.
    fn enclose(&mut self, variables: &[Variable], exits: &str) {
        let (word, mut text) = (self.word, String::new());
        let has_promises = !self.may_overlap && !self.random.one_in(4);
        let pointers = format!("{word}{}, ", if has_promises { " no_alias writable" } else { "" });
        let results: Vec<_> = variables.iter().map(|it| it.ty.to_string()).collect();
        let features = 1 | EAGER | if self.random.one_in(4) { WIDE } else { 0 };
        if self.random.one_in(3) {
            _ = writeln!(text, "; constant: has_wide_vectors {}", u8::from(!self.random.one_in(8)));
        }
        let (pointers, results) = (pointers.repeat(ARRAYS), results.join(", "));
        _ = writeln!(
            text,
            "fn @f({pointers}{word}, {word}, {word}) -> ({results}) word({word}) features({features}) {{"
        );
        text += "entry:\n  %entry = entry_memory\n";
        for (position, name) in ["p0", "p1", "p2", "trips", "limit", "invariant"].iter().enumerate()
        {
            _ = writeln!(text, "  %{name}: {word} = param.{position}");
        }
        _ = writeln!(text, "  jump -> head\nhead: from entry, {}", self.block);
        _ = writeln!(text, "  %memory = phi %entry, {}", self.memory);
        for Variable { name, ty, first, latest } in variables {
            _ = writeln!(text, "  {name}: {ty} = phi {first}, {latest}");
        }
        self.text = format!("{text}{}  jump -> head\n{exits}}}\n", self.text);
    }

    fn variable(&mut self, ty: Type, first: String) -> Variable {
        let name = self.fresh("%v");
        Variable { latest: name.clone(), name, ty, first }
    }

    /// Returns the block that it leaves to, which belongs after the loop as a panic's would.
    fn exit_unless(&mut self, condition: String, returned: Vec<String>) -> String {
        let (condition, stays, leaves) =
            (self.node(Type::I1, condition), self.fresh("b"), self.fresh("b"));
        _ = writeln!(self.text, "  if {condition} -> {stays}, {leaves}\n{stays}:");
        self.block = stays;
        format!("{leaves}:\n  return {}, {}\n", self.memory, returned.join(", "))
    }

    fn loads(&mut self, elements: &[String]) {
        for (number, element) in elements.iter().enumerate().rev() {
            let Array { step, fields } = self.arrays[number].clone();
            if number < ARRAYS - 1 && self.random.one_in(2) {
                continue;
            } else if self.random.one_in(16) {
                self.traits.push("fixed");
                self.load(&format!("%p{number}"), 0, fields[0].1);
                continue;
            }
            self.note_layout(number);
            let neighbour = step * self.random.pick(&[0, 0, 0, 0, 0, 0, 1, -1, -2, -4]);
            for (offset, ty) in fields {
                self.load(element, offset as i64 + neighbour.clamp(-32, 32), ty);
            }
        }
    }

    fn load(&mut self, element: &str, offset: i64, ty: Type) -> String {
        let address = self.address(element, offset);
        let loaded = self.node(ty, format!("load.1 {}, {address}", self.memory));
        self.values.push((loaded.clone(), ty));
        loaded
    }

    fn address(&mut self, element: &str, offset: i64) -> String {
        let word = self.word;
        self.node(word, format!("offset {element}, {word} {}", offset as u64 & word.mask()))
    }

    fn stores(&mut self, number: usize, element: &str) {
        self.note_layout(number);
        self.traits.extend(self.may_overlap.then_some("overlap"));
        for (offset, ty) in self.arrays[number].fields.clone() {
            let address = self.address(element, offset as i64);
            let store = |this: &mut Self| {
                let depth = this.random.below(4) as u32;
                let (value, stored) = (this.expression(ty, depth), this.fresh("%m"));
                _ = writeln!(this.text, "  {stored} = store.1 {}, {address}, {value}", this.memory);
                this.memory = stored;
            };
            if !self.random.one_in(4) {
                store(self);
                continue;
            }
            let is_on_each_arm = self.random.one_in(2);
            if !is_on_each_arm {
                self.traits.push("conditional-store");
                self.load(element, offset as i64, ty);
            }
            self.arms(None, |this, arm| {
                if is_on_each_arm || arm == 0 {
                    store(this);
                }
                String::new()
            });
        }
    }

    fn note_layout(&mut self, number: usize) {
        let Array { step, ref fields } = self.arrays[number];
        let (size, length) = (u64::from(fields[0].1.bytes()), step.unsigned_abs());
        let used: u64 = fields.iter().map(|field| u64::from(field.1.bytes())).sum();
        self.traits.extend((step < 0).then_some("backwards"));
        self.traits.extend((used < length).then_some("gaps"));
        self.traits.push(match length {
            _ if length == size => "contiguous",
            _ if used < length && step < 0 || length > 4 * used => "scattered",
            2 | 4 if size < 4 => "packed",
            _ => "interleaved",
        });
    }

    fn carry(&mut self, variable: &mut Variable) {
        let (ty, old) = (variable.ty, variable.name.clone());
        variable.latest = if self.random.one_in(5) {
            self.traits.push("previous");
            let latest = self.expression(ty, 1);
            self.values.push((old, ty));
            latest
        } else if ty.is_float() && self.random.one_in(2) {
            self.traits.push("ordered");
            let term = self.expression(ty, 3);
            self.node(ty, format!("fadd {old}, {term}"))
        } else if ty.is_float() {
            self.traits.push("extreme");
            let term = self.expression(ty, 1);
            let mut pair = [&term, &old];
            self.random.shuffle(&mut pair);
            let node = match self.random.pick(&["fmin", "fmax", "olt", "ole", "ogt", "oge", "ult"])
            {
                op @ ("fmin" | "fmax") => format!("{op} {}, {}", pair[0], pair[1]),
                cond => {
                    let wins = self.node(Type::I1, format!("fcmp.{cond} {}, {}", pair[0], pair[1]));
                    let [first, second] = if cond == "ult" { [&old, &term] } else { [&term, &old] };
                    format!("select {wins}, {first}, {second}")
                }
            };
            self.node(ty, node)
        } else {
            self.traits.push(if ty == Type::I1 { "boolean" } else { "total" });
            let ops = [
                "and", "or", "add", "add", "add", "add", "mul", "xor", "umin", "umax", "smin",
                "smax",
            ];
            let op = self.random.pick(&ops[..if ty == Type::I1 { 2 } else { ops.len() }]);
            let gather = |this: &mut Self, total: &str| {
                let term = this.expression(ty, 2);
                let op = if op == "add" && this.random.one_in(4) { "sub" } else { op };
                this.node(ty, format!("{op} {total}, {term}"))
            };
            let total = if self.random.one_in(4) { gather(self, &old) } else { old };
            if self.random.one_in(3) {
                self.traits.push("conditional-total");
                let arm = |this: &mut Self, arm| {
                    if arm == 1 { total.clone() } else { gather(this, &total) }
                };
                self.arms(Some(ty), arm)
            } else {
                gather(self, &total)
            }
        };
    }

    /// A branch or a switch. Returns the phi of what its arms give, if they have a type.
    fn arms(
        &mut self,
        ty: Option<Type>,
        mut arm: impl FnMut(&mut Self, usize) -> String,
    ) -> String {
        let is_switch = self.random.one_in(4);
        self.traits.push(if is_switch { "switch" } else { "branch" });
        let arms: Vec<String> = (0..2 + usize::from(is_switch)).map(|_| self.fresh("b")).collect();
        let value = self.expression(if is_switch { Type::I8 } else { Type::I1 }, 1);
        _ = match &arms[..] {
            [a, b, c] => {
                writeln!(self.text, "  switch {value} -> {a}(0, 1, 255), {b}(3, 128), {c}(default)")
            }
            _ => writeln!(self.text, "  if {value} -> {}", arms.join(", ")),
        };
        let (join, memory, in_scope) = (self.fresh("b"), self.memory.clone(), self.values.len());
        let [mut ends, mut memories, mut values] = [const { Vec::new() }; 3];
        for (number, block) in arms.into_iter().enumerate() {
            _ = writeln!(self.text, "{block}:");
            (self.block, self.memory) = (block, memory.clone());
            values.push(arm(self, number));
            _ = writeln!(self.text, "  jump -> {join}");
            ends.push(self.block.clone());
            memories.push(self.memory.clone());
            self.values.truncate(in_scope);
        }
        _ = writeln!(self.text, "{join}: from {}", ends.join(", "));
        (self.block, self.memory) = (join, self.fresh("%m"));
        _ = writeln!(self.text, "  {} = phi {}", self.memory, memories.join(", "));
        ty.map(|ty| self.node(ty, format!("phi {}", values.join(", ")))).unwrap_or_default()
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn node(&mut self, ty: Type, node: String) -> String {
        let name = self.fresh("%v");
        _ = writeln!(self.text, "  {name}: {ty} = {node}");
        name
    }
}
