//! Writes random functions as text, which the parser takes without simplifying anything.
//!
//! Rules fire on coincidences, so operands are mostly recent values, one type prevails, and
//! constants come from a small pool that the arguments are drawn from too.

mod control;
mod indexing;
mod memory;
mod random;

pub use random::Random;

use brine_middle::Type;
use std::fmt::Write;

/// Every pointer leads to this many bytes.
const OBJECT_SIZE: u64 = 32;
const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const CONDITIONS: [&str; 12] =
    ["eq", "ne", "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

/// What the code at one point can use.
#[derive(Clone, Default)]
struct Scope {
    block: String,
    memory: String,
    values: Vec<(String, Type)>,
    pointers: Vec<String>,
}

pub struct Generator {
    pub random: Random,
    pool: Vec<u64>,
    main_type: Type,
    /// Out of ten statements, how many use memory and how many branch.
    memory_share: u64,
    control_share: u64,
    text: String,
    scope: Scope,
    names: u32,
    slots: Vec<String>,
    may_call: bool,
    /// `@g` has its first argument to itself.
    callee_owns_pointer: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut random = Random::new(seed);
        let pool = (0..3).map(|_| random.next() >> random.pick(&[0, 32, 56, 60, 61, 62])).collect();
        Generator {
            pool,
            main_type: random.pick(&[Type::I8, Type::I8, Type::I32, Type::I64, Type::I64]),
            memory_share: random.pick(&[0, 0, 0, 2, 4, 8]),
            control_share: random.pick(&[0, 1, 3, 5]),
            random,
            text: String::new(),
            scope: Scope::default(),
            names: 0,
            slots: Vec::new(),
            may_call: false,
            callee_owns_pointer: false,
        }
    }

    /// `@f`, and `@g`, which that may call. Each takes two pointers and three integers. If the
    /// text has `no_alias`, the pointers given to `@f` must differ.
    pub fn program(&mut self) -> String {
        self.random.taste = (!self.random.one_in(4)).then(|| self.random.next());
        let level = if self.random.one_in(16) { " opt(o0)" } else { "" };
        let inline = self.random.pick(&["", " inline(always)", " inline(never)"]);
        let size = self.random.below(8);
        self.callee_owns_pointer = self.random.one_in(3);
        let facts = if self.callee_owns_pointer { " no_alias dereferenceable(32)" } else { "" };
        let callee = self.function("g", facts, &format!("{level}{inline}"), size);
        self.may_call = true;
        let (facts, size) = (self.random.pick(&["", " no_alias"]), 3 + self.random.next() % 16);
        let caller = self.function("f", facts, level, size);
        self.random.taste = None;
        callee + &caller
    }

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
        base.wrapping_add(self.random.pick(&[0, 0, 0, 1, u64::MAX])) & ty.mask()
    }

    fn function(&mut self, name: &str, facts: &str, attributes: &str, size: u64) -> String {
        let ty = self.main_type;
        self.scope = Scope::default();
        self.begin("entry".into(), &[]);
        self.effect_without_memory("entry_memory".into());
        for (position, ty) in [Type::I64, Type::I64, ty, ty, Type::I64].into_iter().enumerate() {
            let param = self.define(ty, format!("param.{position}"));
            if position < 2 {
                self.scope.values.pop();
                self.scope.pointers.push(param);
            }
        }
        let (own_pointers, depth) =
            (self.scope.pointers.join(", "), self.scope.values[2].0.clone());
        self.scope.pointers.push("@data".into());
        (0..self.memory_share.min(self.random.below(3))).for_each(|_| _ = self.slot());
        self.statements(size, 3);
        self.show_from(3, 4);
        if !self.may_call && self.random.one_in(3) {
            self.recursion(&own_pointers, &depth);
        }
        let results = [ty, ty, Type::I64].map(|ty| self.latest(ty)).join(", ");
        self.line(format!("return {}, {results}", self.scope.memory));
        let slots =
            self.slots.drain(..).map(|slot| format!("  {slot} = slot {OBJECT_SIZE}, align 8\n"));
        let (slots, body) = (slots.collect::<String>(), std::mem::take(&mut self.text));
        let signature = format!("(i64{facts}, i64, {ty}, {ty}, i64) -> ({ty}, {ty}, i64)");
        format!("fn @{name}{signature}{attributes} {{\n{slots}{body}}}\n")
    }

    fn line(&mut self, text: String) {
        _ = writeln!(self.text, "  {text}");
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn begin(&mut self, block: String, from: &[String]) {
        let from =
            if from.is_empty() { String::new() } else { format!(" from {}", from.join(", ")) };
        _ = writeln!(self.text, "{block}:{from}");
        self.scope.block = block;
    }

    fn define(&mut self, ty: Type, node: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name}: {ty} = {node}"));
        self.scope.values.push((name.clone(), ty));
        name
    }

    /// Addresses differ between two runs, so they never become ordinary values.
    fn define_pointer(&mut self, node: String) -> String {
        let name = self.define(Type::I64, node);
        self.scope.values.pop();
        name
    }

    fn effect_without_memory(&mut self, node: String) {
        self.scope.memory = self.fresh("%m");
        self.line(format!("{} = {node}", self.scope.memory));
    }

    fn effect(&mut self, op: &str, rest: String) {
        self.effect_without_memory(format!("{op} {}, {rest}", self.scope.memory));
    }

    fn integer_type(&mut self) -> Type {
        if self.random.below(11) < 2 { self.random.pick(&INTEGERS) } else { self.main_type }
    }

    fn constant(&mut self, ty: Type) -> String {
        let number = self.number(Type::I8) as i8;
        let float = f64::from(number) * self.random.pick(&[1.0, 1.0, 0.25, -1.0, f64::INFINITY]);
        match ty {
            Type::F32 => format!("f32 {}", (float as f32).to_bits()),
            Type::F64 => format!("f64 {}", float.to_bits()),
            _ if self.random.one_in(200) => format!("{ty} undef"),
            _ => format!("{ty} {}", self.number(ty)),
        }
    }

    /// One of the last values of this type, which is then forgotten, so that the next is another.
    fn latest(&mut self, ty: Type) -> String {
        if let (Some((last, from)), true) = (self.scope.values.last().cloned(), ty == Type::I64) {
            return self.convert(last, from, ty);
        }
        match self.scope.values.iter().rposition(|value| value.1 == ty) {
            Some(position) => self.scope.values.remove(position).0,
            None => self.constant(ty),
        }
    }

    fn value(&mut self, ty: Type) -> String {
        let candidates: Vec<_> = self.scope.values.iter().rev().filter(|v| v.1 == ty).collect();
        let reach = self.random.pick(&[1, 2, 3, 6, usize::MAX]).min(candidates.len());
        if reach == 0 || self.random.one_in(6) {
            return self.expression(ty);
        }
        self.random.pick(&candidates[..reach]).0.clone()
    }

    fn operand(&mut self, ty: Type) -> String {
        if self.random.below(5) < 2 { self.constant(ty) } else { self.value(ty) }
    }

    fn pair(&mut self, ty: Type) -> String {
        let (a, b) = (self.value(ty), self.operand(ty));
        if self.random.one_in(5) { format!("{b}, {a}") } else { format!("{a}, {b}") }
    }

    fn flags(&mut self, choices: &[&'static str]) -> &'static str {
        if self.random.below(8) < 3 { self.random.pick(choices) } else { "" }
    }

    fn convert(&mut self, value: String, from: Type, ty: Type) -> String {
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

    fn expression(&mut self, ty: Type) -> String {
        let is_new_type = !self.scope.values.iter().any(|value| value.1 == ty);
        let node = if (is_new_type && ty != Type::I1) || self.random.one_in(7) {
            let (value, from) =
                self.random.pick(&self.scope.values[self.scope.values.len().saturating_sub(4)..]);
            return self.convert(value, from, ty);
        } else if !is_new_type && self.random.one_in(8) {
            format!("select {}, {}, {}", self.value(Type::I1), self.operand(ty), self.operand(ty))
        } else if ty == Type::I1 {
            self.condition(is_new_type)
        } else if ty.is_float() {
            match self.random.pick(&["fadd", "fsub", "fmul", "fdiv", "fmin", "copy_sign", "", ""]) {
                "" => format!(
                    "{} {}",
                    self.random.pick(&["fneg", "fabs", "round.floor"]),
                    self.value(ty)
                ),
                op => format!("{op} {}", self.pair(ty)),
            }
        } else {
            self.arithmetic(ty)
        };
        self.define(ty, node)
    }

    fn condition(&mut self, is_first: bool) -> String {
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
                let ty = self.random.pick(&[Type::F32, Type::F64]);
                format!("fcmp.{cond} {}", self.pair(ty))
            }
            _ => format!("cmp.{} {}", self.random.pick(&CONDITIONS), self.pair(ty)),
        }
    }

    fn arithmetic(&mut self, ty: Type) -> String {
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
                format!("{op} pinned{flags} {}, {}", self.value(ty), self.operand(ty))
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

    fn statements(&mut self, count: u64, depth: u32) {
        for _ in 0..count {
            let kind = self.random.next() % 10;
            if kind < self.memory_share {
                self.memory_statement(depth);
            } else if kind < self.memory_share + self.control_share && depth > 0 {
                match self.random.below(11) {
                    9 | 10 => self.indexed_loop(depth - 1),
                    0 | 1 => self.repetition(depth - 1),
                    2..=4 => self.early_exit(),
                    _ => self.choice(depth - 1),
                }
            } else if self.random.one_in(12) {
                let ty = self.integer_type();
                match self.random.below(4) {
                    0 => {
                        let hint = format!(
                            "assume.{} {}",
                            self.random.pick(&CONDITIONS[3..]),
                            self.pair(ty)
                        );
                        self.line(hint);
                    }
                    _ => self.call(),
                }
            } else {
                let ty = if self.random.one_in(4) { Type::I1 } else { self.integer_type() };
                self.expression(ty);
            }
        }
    }

    fn block_of_statements(&mut self, depth: u32) {
        let count = self.random.pick(&[0, 0, 1, 2, 4]);
        let first = self.scope.values.len();
        self.statements(count, depth);
        self.show_from(first, 2);
    }

    /// Makes values observable from the given one on, except once in `chances` times.
    fn show_from(&mut self, first: usize, chances: u64) {
        let values: Vec<_> = self.scope.values[first..].iter().map(|value| &*value.0).collect();
        if !values.is_empty() && !self.random.one_in(chances) {
            let effects = "nounwind arguments(none) other(none)";
            self.effect("call", format!("@show, {} {effects}", values.join(", ")));
        }
    }

    /// What a branch tests.
    fn test(&mut self) -> String {
        if self.random.one_in(3) {
            return self.value(Type::I1);
        }
        let condition = self.condition(true);
        self.define(Type::I1, condition)
    }
}
