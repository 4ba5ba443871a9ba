//! Writes a short loop over rows, whose fields are worked on alike, as the superword vectoriser wants
//! them. Each field replays the same random choices, and now and then something gets in the way.

use super::{ARRAYS, Array, ArrayLoop, Variable};
use crate::generator::Random;
use brine_middle::Type;
use std::fmt::Write;

impl ArrayLoop {
    pub fn of_rows(seed: u64) -> ArrayLoop {
        let mut it = ArrayLoop::without_function(seed);
        let lanes = it.random.pick(&[2, 4, 4, 4, 5, 8, 8, 16]);
        let row = |it: &mut ArrayLoop| {
            let ty = it.random.pick(&it.types);
            let (size, lanes) = (u64::from(ty.bytes()), lanes.min(64 / u64::from(ty.bytes())));
            Array {
                step: (lanes * size) as i64,
                fields: (0..lanes).map(|at| (at * size, ty)).collect(),
            }
        };
        it.arrays = (0..ARRAYS).map(|_| row(&mut it)).collect();
        if it.may_overlap {
            it.arrays = vec![it.arrays[0].clone(); ARRAYS];
        }
        it.most_trips = 3;
        it.rows();
        it
    }

    fn rows(&mut self) {
        let word = self.word;
        let lanes = self.arrays.iter().map(|array| array.fields.len()).min().expect("some arrays");
        let mut variables = vec![self.variable(word, format!("{word} 0"))];
        let counter = variables[0].name.clone();
        variables[0].latest = self.node(word, format!("add {counter}, {word} 1"));
        let rows = [0, 1, 2].map(|number| {
            let bytes =
                self.node(word, format!("mul {counter}, {word} {}", self.arrays[number].step));
            self.node(word, format!("offset %p{number}, {bytes}"))
        });
        let role = self.random.pick(&["stored", "stored", "stored", "carried", "summed"]);
        self.traits.push(role);
        let ty = match role {
            "stored" => self.arrays[0].fields[0].1,
            "carried" => self.any_type(),
            _ => self.random.pick(&[Type::I1, Type::I16, Type::I32, word]),
        };
        for _ in 0..if role == "carried" { lanes } else { 1 } {
            let first = self.constant(ty);
            variables.push(self.variable(ty, first));
        }
        let is_at_bottom = self.random.one_in(2);
        let mut exits = String::new();
        if !is_at_bottom {
            let returned = variables.iter().map(|it| it.name.clone()).collect();
            exits += &self.exit_unless(format!("cmp.ult {counter}, %trips"), returned);
        }
        self.fields(role, ty, &rows, &mut variables[1..], lanes);
        if is_at_bottom {
            let returned = variables.iter().map(|it| it.latest.clone()).collect();
            exits +=
                &self.exit_unless(format!("cmp.ult {}, %trips", variables[0].latest), returned);
        }
        self.enclose(&variables, &exits);
    }

    fn fields(
        &mut self,
        role: &str,
        ty: Type,
        rows: &[String],
        kept: &mut [Variable],
        lanes: usize,
    ) {
        let mut order: Vec<usize> = (0..lanes).collect();
        if self.random.one_in(3) {
            self.random.shuffle(&mut order);
        }
        // Where each lane's loads are in their rows, and whether they all come before the stores.
        let (turn, is_eager) = (self.random.pick(&[0, 0, 0, 1]), self.random.one_in(2));
        let (choices, depth) = (self.random.next(), self.random.below(4) as u32);
        let sum = self
            .random
            .pick(&["and", "or", "xor", "add", "add", "add"][..if ty == Type::I1 { 2 } else { 6 }]);
        let packed = self.random.one_in(4).then(|| self.load(&rows[2], 0, Type::I32));
        let mut loaded = vec![Vec::new(); lanes];
        for &lane in order.iter().filter(|_| is_eager) {
            loaded[lane] = self.loads_of(rows, (lane + turn) % lanes, &packed);
        }
        for &lane in &order {
            let loads = std::mem::take(&mut loaded[lane]);
            self.values =
                if is_eager { loads } else { self.loads_of(rows, (lane + turn) % lanes, &packed) };
            self.values.extend((choices % 3 == 0).then(|| ("%invariant".into(), self.word)));
            let own = if self.random.one_in(12 * lanes as u64) { !choices } else { choices };
            let outer = std::mem::replace(&mut self.random, Random::new(own));
            let mut value = self.expression(ty, depth);
            let step = self.random.pick(&["add", "xor", "shl", "mul", "", "", "", ""]);
            self.random = outer;
            if ty.is_int() && ty != Type::I1 && !step.is_empty() {
                value = self.node(ty, format!("{step} {value}, {ty} {}", lane % 8));
            }
            match role {
                "stored" => {
                    self.store_field(&rows[0], lane, &value);
                    // A lane that is also wanted as a scalar.
                    if self.random.one_in(6) {
                        kept[0].latest = value;
                    }
                }
                "carried" => {
                    let op = if ty.is_float() { "fadd" } else { sum };
                    kept[lane].latest = self.node(ty, format!("{op} {}, {value}", kept[lane].name));
                }
                _ => kept[0].latest = self.node(ty, format!("{sum} {}, {value}", kept[0].latest)),
            }
            if self.random.one_in(3 * lanes as u64) {
                self.stray_store(rows, lanes);
            }
        }
    }

    fn loads_of(
        &mut self,
        rows: &[String],
        lane: usize,
        packed: &Option<String>,
    ) -> Vec<(String, Type)> {
        self.values.clear();
        for number in [0, 1] {
            let (offset, ty) = self.arrays[number].fields[lane];
            self.load(&rows[number], offset as i64, ty);
        }
        if let Some(packed) = packed {
            self.traits.push("fields");
            let shifted = self.node(Type::I32, format!("lshr {packed}, i32 {}", lane % 4 * 8));
            let byte = self.node(Type::I8, format!("trunc {shifted}"));
            self.values.push((byte, Type::I8));
        }
        self.values.clone()
    }

    fn store_field(&mut self, row: &str, lane: usize, value: &str) {
        let (address, stored) =
            (self.address(row, self.arrays[0].fields[lane].0 as i64), self.fresh("%m"));
        _ = writeln!(self.text, "  {stored} = store.1 {}, {address}, {value}", self.memory);
        self.memory = stored;
    }

    /// Copies one field to another, which the vectors' accesses must not pass.
    fn stray_store(&mut self, rows: &[String], lanes: usize) {
        self.traits.push("stray");
        let [from, to] = [(); 2].map(|()| self.random.below(lanes as u64) as usize);
        let ((offset, ty), row) = (self.arrays[0].fields[from], self.random.below(2) as usize);
        let value = self.load(&rows[0], offset as i64, ty);
        self.store_field(&rows[row], to, &value);
    }
}
