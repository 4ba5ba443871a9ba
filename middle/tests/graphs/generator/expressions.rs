//! Random scalars: constants, operands and pure operators.

use super::{CONDITIONS, Generator};
use brine_middle::Type;

impl Generator {
    pub fn number(&mut self, ty: Type) -> u64 {
        let base = match self.random.below(12) {
            0..=4 => self.random.pick(&self.pool),
            5 | 6 => 0,
            7 => self.random.below(9),
            8 => ty.sign_bit(),
            9 => 1 << self.random.below(ty.bits().into()),
            10 => self.random.pick(&[0x80, 0xff, 0xff00, 0xffff, 0x8000_0000, 0xffff_ffff]),
            _ => self.random.pick(&self.pool).wrapping_neg(),
        };
        let base = if self.likes_extremes && self.random.one_in(2) {
            ty.sign_bit() * (base & 1)
        } else {
            base
        };
        base.wrapping_add(self.random.pick(&[0, 0, 0, 1, u64::MAX])) & ty.mask()
    }

    pub(super) fn any_integer(&mut self) -> Type {
        self.random.pick(&[Type::I8, Type::I16, Type::I32, self.word])
    }

    pub(super) fn any_float(&mut self) -> Type {
        if self.random.one_in(2) { Type::F64 } else { Type::F32 }
    }

    /// A word of at most `mask`.
    pub(super) fn masked(&mut self, mask: u64) -> String {
        let (word, value) = (self.word, self.operand(self.word));
        self.define(word, format!("and {value}, {word} {mask}"))
    }

    /// What a branch tests.
    pub(super) fn test(&mut self) -> String {
        let has_one = self.scope.values.iter().any(|value| value.1 == Type::I1);
        if has_one && self.random.one_in(3) {
            return self.value(Type::I1);
        }
        let condition = self.condition(true);
        self.define(Type::I1, condition)
    }

    /// A hint that is often true, since it is about few values or was made to be.
    pub(super) fn hint(&mut self) {
        let ty = self.integer_type();
        let spare = self.spare_params.iter().filter(|it| it.1 == ty).map(|it| it.0.clone());
        let mut choices: Vec<String> = spare.collect();
        choices.push(self.value(ty));
        if self.random.one_in(2) {
            return self.chain_of_hints(ty, &choices);
        }
        let x = self.random.pick(&choices);
        let line = match self.random.below(5) {
            0 => {
                let low = self.number(ty);
                let high = low.wrapping_add(ty.mask() >> self.random.below(2)).wrapping_sub(1);
                format!("in_range {x}, {ty} {low}, {ty} {}", high & ty.mask())
            }
            1 => {
                let other = self.value(ty);
                let part = self.define(ty, format!("and {x}, {other}"));
                format!("assume.ule {part}, {x}")
            }
            _ => {
                choices.push(self.operand(ty));
                let (cond, y) = (self.random.pick(&CONDITIONS[3..]), self.random.pick(&choices));
                format!("assume.{cond} {x}, {y}")
            }
        };
        self.line(line);
    }

    /// Bounds one value from above and another from below, and then branches on their order. That
    /// follows only if the two bounds are the same.
    fn chain_of_hints(&mut self, ty: Type, bounds: &[String]) {
        let ([low, high], sign) = ([(); 2].map(|()| self.value(ty)), self.random.pick(&["u", "s"]));
        let (above, below) = (&bounds[0], self.random.pick(bounds));
        self.line(format!("assume.{sign}lt {low}, {above}"));
        self.line(format!("assume.{sign}le {below}, {high}"));
        let test = self.define(Type::I1, format!("cmp.{sign}lt {low}, {high}"));
        let mut arm = |this: &mut Self, _| Some(this.operand(ty));
        self.either(&test, Some(ty), &mut arm);
    }

    pub(super) fn integer_type(&mut self) -> Type {
        if self.random.below(11) < 2 { self.any_integer() } else { self.main_type }
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        let number = self.number(Type::I8) as i8;
        let float = f64::from(number) * self.random.pick(&[1.0, 1.0, 0.25, -1.0, f64::INFINITY]);
        match ty {
            Type::F32 => format!("f32 {}", (float as f32).to_bits()),
            Type::F64 => format!("f64 {}", float.to_bits()),
            _ if self.random.one_in(self.poison_rarity) => format!("{ty} undef"),
            _ => format!("{ty} {}", self.number(ty)),
        }
    }

    /// One of the last values of this type, which is then forgotten, so that the next is another.
    pub(super) fn latest(&mut self, ty: Type) -> String {
        if let (Some((last, from)), true) = (self.scope.values.last().cloned(), ty == self.word) {
            return self.convert(last, from, ty);
        }
        match self.scope.values.iter().rposition(|value| value.1 == ty) {
            Some(position) => self.scope.values.remove(position).0,
            None => self.constant(ty),
        }
    }

    pub(super) fn value(&mut self, ty: Type) -> String {
        let candidates: Vec<_> = self.scope.values.iter().rev().filter(|v| v.1 == ty).collect();
        let reach = self.random.pick(&[1, 2, 3, 6, usize::MAX]).min(candidates.len());
        if reach == 0 || self.random.one_in(6) {
            return self.expression(ty);
        }
        self.random.pick(&candidates[..reach]).0.clone()
    }

    pub(super) fn operand(&mut self, ty: Type) -> String {
        if self.random.below(5) < 2 { self.constant(ty) } else { self.value(ty) }
    }

    pub(super) fn pair(&mut self, ty: Type) -> String {
        let (a, b) = (self.left_operand(ty), self.operand(ty));
        if self.random.one_in(5) { format!("{b}, {a}") } else { format!("{a}, {b}") }
    }

    /// Now and then a choice between two constants, through which many rules look.
    fn left_operand(&mut self, ty: Type) -> String {
        if !self.random.one_in(12) {
            return self.value(ty);
        }
        self.choice_of_constants(ty)
    }

    fn choice_of_constants(&mut self, ty: Type) -> String {
        let node = format!("select {}, {}, {}", self.test(), self.limit(ty), self.constant(ty));
        self.define(ty, node)
    }

    /// A constant at which operators overflow or trap.
    pub(super) fn limit(&mut self, ty: Type) -> String {
        let limits = [ty.sign_bit(), ty.sign_bit(), ty.mask(), ty.mask(), ty.sign_bit() - 1];
        format!("{ty} {}", limits[self.random.next() as usize % limits.len()])
    }

    pub(super) fn flags(&mut self, choices: &[&'static str]) -> &'static str {
        if self.random.next() % 8 < self.flag_share { self.random.pick(choices) } else { "" }
    }

    pub(super) fn convert(&mut self, value: String, from: Type, ty: Type) -> String {
        let op = match (from.is_int(), ty.is_int()) {
            _ if from == ty => return value,
            (true, true) if from.bits() < ty.bits() => self.random.pick(&["zext", "zext", "sext"]),
            (true, true) => {
                self.random.pick(&["trunc", "trunc", "trunc", "trunc nuw", "trunc nsw"])
            }
            (false, false) => "float_to_float",
            _ if from.bits() == ty.bits() && self.random.one_in(2) => "bitcast",
            (true, false) => self.random.pick(&["signed_to_float", "unsigned_to_float"]),
            (false, true) => self.random.pick(&["float_to_signed", "float_to_unsigned"]),
        };
        self.define(ty, format!("{op} {value}"))
    }

    pub(super) fn expression(&mut self, ty: Type) -> String {
        let is_new_type = !self.scope.values.iter().any(|value| value.1 == ty);
        let node = if (is_new_type && ty != Type::I1) || self.random.one_in(7) {
            let (value, from) =
                self.random.pick(&self.scope.values[self.scope.values.len().saturating_sub(4)..]);
            return self.convert(value, from, ty);
        } else if !is_new_type && self.random.one_in(8) {
            format!("select {}, {}, {}", self.value(Type::I1), self.operand(ty), self.operand(ty))
        } else if !is_new_type && self.random.one_in(40) {
            format!("freeze {}", self.value(ty))
        } else if ty == Type::I1 {
            self.condition(is_new_type)
        } else if ty.is_float() {
            match self.random.pick(&["fadd", "fsub", "fmul", "fdiv", "fmin", "copy_sign", "", ""]) {
                "" => format!(
                    "{} {}",
                    self.random.pick(&["fneg", "fabs", "round.floor", "sqrt"]),
                    self.value(ty)
                ),
                op => format!("{op} {}", self.pair(ty)),
            }
        } else {
            self.arithmetic(ty)
        };
        self.define(ty, node)
    }

    pub(super) fn condition(&mut self, is_first: bool) -> String {
        let ty = self.integer_type();
        match self.random.below(20) {
            0..=4 if !is_first => {
                let op = self.random.pick(&[
                    "and", "or", "and", "or", "xor", "add", "cmp.eq", "cmp.slt", "cmp.ule",
                ]);
                format!("{op} {}", self.pair(Type::I1))
            }
            5 | 6 => {
                let checked = self.random.pick(&["uadd", "sadd", "ssub", "umul", "smul"]);
                format!("overflows.{checked} {}", self.pair(ty))
            }
            7 => {
                let cond =
                    self.random.pick(&["oeq", "olt", "oge", "one", "une", "ult", "unordered"]);
                let ty = self.any_float();
                format!("fcmp.{cond} {}", self.pair(ty))
            }
            _ => format!("cmp.{} {}", self.random.pick(&CONDITIONS), self.pair(ty)),
        }
    }

    pub(super) fn arithmetic(&mut self, ty: Type) -> String {
        let wrapping = self.flags(&[" nuw", " nuw", " nsw", " nuw nsw"]);
        let exact = self.flags(&[" exact"]);
        match self.random.below(20) {
            0..=5 => format!(
                "{}{wrapping} {}",
                self.random.pick(&["add", "add", "sub", "sub", "mul"]),
                self.pair(ty)
            ),
            6..=10 => {
                format!("{} {}", self.random.pick(&["and", "and", "or", "xor"]), self.pair(ty))
            }
            11..=14 => {
                let (op, flags) = self.random.pick(&[
                    ("shl", wrapping),
                    ("lshr", exact),
                    ("ashr", exact),
                    ("rotate_left", ""),
                ]);
                let (bits, pooled) = (u64::from(ty.bits()), self.random.pick(&self.pool));
                let amount = match self.random.below(6) {
                    0 => {
                        let value = self.value(ty);
                        self.define(ty, format!("and {value}, {ty} {}", bits - 1))
                    }
                    1 => format!("{ty} {}", pooled.wrapping_neg() % bits),
                    2 => {
                        format!("{ty} {}", self.random.pick(&[1, 2, 8, bits - 8, bits - 1]) % bits)
                    }
                    _ => format!("{ty} {}", pooled % bits),
                };
                format!("{op}{flags} {}, {amount}", self.value(ty))
            }
            15 => {
                let (op, flags) = self.random.pick(&[
                    ("udiv", exact),
                    ("sdiv", exact),
                    ("urem", ""),
                    ("srem", ""),
                ]);
                let [a, b] = match self.random.one_in(3) {
                    true => [self.choice_of_constants(ty), self.limit(ty)],
                    false => [self.value(ty), self.operand(ty)],
                };
                format!("{op} pinned{flags} {a}, {b}")
            }
            16 => format!(
                "{} {}",
                self.random.pick(&["umin", "umax", "smin", "smax", "umul_high", "smul_high"]),
                self.pair(ty)
            ),
            17 => {
                let swap = if ty == Type::I8 { "abs" } else { "swap_bytes" };
                let op = self.random.pick(&[
                    "abs",
                    "count_ones",
                    "leading_zeros",
                    "trailing_zeros",
                    swap,
                ]);
                format!("{op} {}", self.value(ty))
            }
            18 => format!(
                "{} {}, {}",
                self.random.pick(&["funnel_left", "funnel_right"]),
                self.pair(ty),
                self.operand(ty)
            ),
            _ => {
                let compared = self.pair(ty);
                let [greater, less] =
                    self.random.pick(&[["ugt", "ult"], ["sgt", "slt"]]).map(|cond| {
                        let holds = self.define(Type::I1, format!("cmp.{cond} {compared}"));
                        self.define(ty, format!("zext {holds}"))
                    });
                format!("sub {greater}, {less}")
            }
        }
    }
}
