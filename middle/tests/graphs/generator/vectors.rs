//! Random vector code: a few operations on one type, whose results go back into scalars or memory.

use super::{CONDITIONS, Generator};
use brine_middle::Type;

impl Generator {
    pub(super) fn vector_code(&mut self, depth: u32) {
        if !self.has_vectors {
            return self.access(depth);
        }
        let lane = if self.random.one_in(5) { self.any_float() } else { self.any_integer() };
        let lane = if lane.bits() > self.word.bits() { Type::F32 } else { lane };
        let lanes = self.random.pick(&[2, 3, 4, 8, 16, 16, 32]).min(32 / lane.bytes());
        let ty = lane.vector(lanes as u16);
        let mut vectors = vec![self.new_vector(ty), self.new_vector(ty)];
        for _ in 0..=self.random.below(4) {
            let (a, b) = (vectors[vectors.len() - 1].clone(), self.random.pick(&vectors));
            vectors.push(self.vector_operation(ty, &a, &b));
        }
        if self.random.one_in(4) {
            let last = &vectors[vectors.len() - 1];
            let (mask, partial) = (self.mask(ty, last, &vectors[0]), self.partial_vector(ty));
            let mut arms = [last, &partial];
            self.random.shuffle(&mut arms);
            vectors.push(self.hidden(ty, format!("select {mask}, {}, {}", arms[0], arms[1])));
        }
        let (last, other) = (&vectors[vectors.len() - 1], self.random.pick(&vectors));
        match self.random.below(5) {
            0 => {
                let node = format!("extract {last}, {}", self.lane_index(ty));
                self.define(lane, node);
            }
            1 if lane.is_int() => {
                let op = self.random.pick(&["add", "mul", "and", "or", "xor", "umin", "smax"]);
                self.define(lane, format!("reduce.{op} {last}"));
            }
            2 => {
                let mask = self.mask(ty, last, &other);
                match self.random.pick(&["", "or", "and"]) {
                    "" => self.define(Type::I32, format!("mask_to_bits {mask}")),
                    op => self.define(Type::I1, format!("reduce.{op} {mask}")),
                };
            }
            _ => {
                let object = self.writable_pointer();
                let address = self.address_in(&object, ty.bytes().into());
                self.store(&address, last, ty);
            }
        }
    }

    fn new_vector(&mut self, ty: Type) -> String {
        let node = match self.random.below(5) {
            0 => format!("splat {}", self.operand(ty.lane())),
            kind @ (1 | 2) => {
                let lane = if kind == 1 { Self::constant } else { Self::operand };
                let some = [(); 3].map(|()| lane(self, ty.lane()));
                let lanes: Vec<_> = (0..ty.lanes()).map(|_| self.random.pick(&some)).collect();
                format!("vector {}", lanes.join(", "))
            }
            _ => {
                let object = self.pointer();
                let address = self.address_in(&object, ty.bytes().into());
                return self.load(&address, ty);
            }
        };
        self.hidden(ty, node)
    }

    /// A vector whose lanes are poison on one side of some point, often the middle.
    fn partial_vector(&mut self, ty: Type) -> String {
        let (lane, count) = (ty.lane(), ty.lanes());
        let point = self.random.pick(&[1, count / 2, count / 2, count - 1]);
        let mut sides = [self.operand(lane), format!("{lane} undef")];
        self.random.shuffle(&mut sides);
        let lanes: Vec<_> = (0..count).map(|at| &*sides[usize::from(at < point)]).collect();
        self.hidden(ty, format!("vector {}", lanes.join(", ")))
    }

    fn lane_index(&mut self, ty: Type) -> String {
        match self.random.one_in(4) {
            true => self.masked(u64::from(ty.lanes()) - 1),
            false => format!("i32 {}", self.random.next() % u64::from(ty.lanes())),
        }
    }

    fn mask(&mut self, ty: Type, a: &str, b: &str) -> String {
        let node = match self.random.one_in(6) {
            true => format!("bits_to_mask {}", self.operand(Type::I32)),
            _ if ty.lane().is_int() => format!("cmp.{} {a}, {b}", self.random.pick(&CONDITIONS)),
            _ => format!("fcmp.{} {a}, {b}", self.random.pick(&["oeq", "olt", "uge", "une"])),
        };
        let mask = self.hidden(ty.with_lane(Type::I1), node);
        if !self.random.one_in(4) {
            return mask;
        }
        let (op, other) = (self.random.pick(&["and", "or", "xor"]), self.mask(ty, b, a));
        self.hidden(ty.with_lane(Type::I1), format!("{op} {mask}, {other}"))
    }

    fn vector_operation(&mut self, ty: Type, a: &str, b: &str) -> String {
        let (lane, lanes) = (ty.lane(), u64::from(ty.lanes()));
        let node = match self.random.below(14) {
            0 => format!("select {}, {a}, {b}", self.mask(ty, a, b)),
            1 => format!("insert {a}, {}, {}", self.operand(lane), self.lane_index(ty)),
            2 => {
                let (start, step) = (self.random.next() % lanes, self.random.next() % 4);
                let pick = |at: u64| match step {
                    3 => format!("i32 {}", self.random.next() % (2 * lanes)),
                    _ => format!("i32 {}", (start + at * step) % (2 * lanes)),
                };
                let picks =
                    format!("vector {}", (0..lanes).map(pick).collect::<Vec<_>>().join(", "));
                format!("shuffle {a}, {b}, {}", self.hidden(ty.with_lane(Type::I32), picks))
            }
            3 => {
                let test = self.test();
                let mut arm = |_: &mut Self, holds| Some(if holds { a } else { b }.to_owned());
                return self.either(&test, Some(ty), &mut arm).expect("it has a type");
            }
            4 if lane != Type::I8 => {
                let bytes = Type::I8.vector(ty.bytes() as u16);
                let [a, b] = [a, b].map(|it| self.hidden(bytes, format!("bitcast {it}")));
                format!("bitcast {}", self.vector_operation(bytes, &a, &b))
            }
            5 if lane.is_int() => {
                let other = ty.with_lane(self.any_integer());
                let widen = self.random.pick(&["zext", "sext"]);
                let [there, back] = match other.bits().cmp(&ty.bits()) {
                    std::cmp::Ordering::Less => ["trunc", widen],
                    std::cmp::Ordering::Equal => ["bitcast"; 2],
                    std::cmp::Ordering::Greater => [widen, "trunc"],
                };
                let [a, b] = [a, b].map(|it| self.hidden(other, format!("{there} {it}")));
                let op = self.random.pick(&["add", "mul", "smax"]);
                format!("{back} {}", self.hidden(other, format!("{op} {a}, {b}")))
            }
            _ if lane.is_float() => {
                match self.random.pick(&["fadd", "fmul", "copy_sign", "fneg"]) {
                    "fneg" => format!("fneg {a}"),
                    op => format!("{op} {a}, {b}"),
                }
            }
            6 => format!("{} {}", self.random.pick(&["zext", "sext"]), self.mask(ty, a, b)),
            7 | 8 => {
                let amount =
                    format!("splat {lane} {}", self.random.next() % u64::from(lane.bits()));
                let amount = self.hidden(ty, amount);
                match self.random.pick(&["shl", "lshr", "ashr", "rotate_left", "funnel_right"]) {
                    "funnel_right" => format!("funnel_right {a}, {b}, {amount}"),
                    "rotate_left" if self.random.one_in(2) => format!("rotate_left {a}, {b}"),
                    op => format!("{op} {a}, {amount}"),
                }
            }
            9 => {
                let swap = if lane == Type::I8 { "abs" } else { "swap_bytes" };
                let ops = ["abs", "count_ones", "leading_zeros", "trailing_zeros", swap];
                format!("{} {a}", self.random.pick(&ops))
            }
            10 => {
                let op = self.random.pick(&["uadd_sat", "sadd_sat", "usub_sat", "ssub_sat"]);
                format!("{op} {a}, {b}")
            }
            _ => {
                let ops = ["add", "sub", "mul", "and", "or", "xor", "umin", "smax", "umul_high"];
                format!("{} {a}, {b}", self.random.pick(&ops))
            }
        };
        self.hidden(ty, node)
    }
}
