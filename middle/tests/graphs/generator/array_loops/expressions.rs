//! The arithmetic of a loop over arrays. It often widens and narrows again, as source code does.

use super::ArrayLoop;
use crate::generator::CONDITIONS;
use brine_middle::Type;

impl ArrayLoop {
    pub(super) fn any_type(&mut self) -> Type {
        if self.random.one_in(2) { self.random.pick(&self.types) } else { self.any_integer() }
    }

    fn any_integer(&mut self) -> Type {
        self.random.pick(&[Type::I8, Type::I16, Type::I32, Type::I32, self.word])
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        if ty.is_float() {
            let x = self.random.pick(&[0.0, -0.0, 1.5, -300.0, f64::INFINITY, f64::NAN]);
            let bits = if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
            return format!("{ty} {bits:#x}");
        }
        let power = 1u64 << self.random.pick(&[1, 4, 7, 8, 8, 15, 16, 31]);
        let small = self.random.below(300);
        let choices = [small, small, power, power - 1, power.wrapping_neg(), !small, ty.sign_bit()];
        format!("{ty} {}", self.random.pick(&choices) & ty.mask())
    }

    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        if ty == Type::I1 {
            return self.condition(depth.saturating_sub(1));
        } else if depth == 0 {
            let (value, from) = self.random.pick(&self.values);
            return self.converted(value, from, ty);
        }
        let depth = depth - 1;
        match self.random.below(16) {
            0 => self.arms(Some(ty), |this, _| this.operand(ty, depth)),
            1 => {
                let condition = self.condition(depth);
                let (a, b) = (self.expression(ty, depth), self.operand(ty, depth));
                self.node(ty, format!("select {condition}, {a}, {b}"))
            }
            2..=5 => {
                let from = if self.random.one_in(6) { Type::I1 } else { self.any_type() };
                let value = self.expression(from, depth + 1);
                self.converted(value, from, ty)
            }
            _ if ty.is_float() => self.float(ty, depth),
            _ => self.integer(ty, depth),
        }
    }

    fn operand(&mut self, ty: Type, depth: u32) -> String {
        if self.random.one_in(3) { self.constant(ty) } else { self.expression(ty, depth) }
    }

    fn converted(&mut self, value: String, from: Type, to: Type) -> String {
        let op = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            (true, true) => "float_to_float",
            (true, false) | (false, true) if from.bits() == to.bits() && self.random.one_in(2) => {
                "bitcast"
            }
            (true, false) => self.random.pick(&["float_to_signed", "float_to_unsigned"]),
            (false, true) if from == Type::I1 => {
                let byte = self.converted(value, from, Type::I8);
                return self.converted(byte, Type::I8, to);
            }
            (false, true) => self.random.pick(&["signed_to_float", "unsigned_to_float"]),
            _ if from.bits() > to.bits() => "trunc",
            _ => self.random.pick(&["zext", "zext", "sext"]),
        };
        self.node(to, format!("{op} {value}"))
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = self.any_type();
        let (a, b) = (self.expression(ty, depth), self.operand(ty, depth));
        let node = match self.random.below(10) {
            0 | 1 => {
                let op = self.random.pick(&["and", "or", "xor"]);
                format!("{op} {}, {}", self.condition(0), self.condition(0))
            }
            _ if ty.is_float() => {
                format!("fcmp.{} {a}, {b}", self.random.pick(&["oeq", "olt", "ole", "uge", "une"]))
            }
            2 => format!("trunc {a}"),
            3 => format!("overflows.{} {a}, {b}", self.random.pick(&["uadd", "sadd", "ssub"])),
            _ => format!("cmp.{} {a}, {b}", self.random.pick(&CONDITIONS)),
        };
        self.node(Type::I1, node)
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let (a, b) = (self.expression(ty, depth), self.operand(ty, depth));
        let node = match self.random.below(6) {
            0 => format!("{} {a}", self.random.pick(&["fneg", "fabs", "sqrt", "round.floor"])),
            1 => format!("mul_add {a}, {b}, {a}"),
            _ => {
                let ops = ["fadd", "fsub", "fmul", "fdiv", "fmin", "fmax", "copy_sign"];
                format!("{} {a}, {b}", self.random.pick(&ops))
            }
        };
        self.node(ty, node)
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let (a, bits) = (self.expression(ty, depth), u64::from(ty.bits()));
        let node = match self.random.below(16) {
            0..=3 => {
                let amount = [self.random.below(bits), self.random.below(8), bits / 2];
                let amount = self.random.pick(&amount);
                let op = self.random.pick(&["shl", "lshr", "lshr", "ashr", "ashr", "rotate_left"]);
                format!("{op} {a}, {ty} {amount}")
            }
            4 => {
                let amount = self.expression(ty, 0);
                let amount = self.node(ty, format!("and {amount}, {ty} {}", bits - 1));
                match self.random.pick(&["shl", "lshr", "ashr", "funnel_left", "funnel_right"]) {
                    op @ ("shl" | "lshr" | "ashr") => format!("{op} {a}, {amount}"),
                    op => format!("{op} {a}, {}, {amount}", self.expression(ty, 0)),
                }
            }
            5 | 6 => {
                let divisor = self.random.pick(&[3, 7, 10, 16, 100, 127, 255, 1000, 65535, 70001]);
                let op = self.random.pick(&["udiv", "udiv", "urem", "sdiv", "srem"]);
                format!("{op} {a}, {ty} {}", divisor & ty.mask() >> 1)
            }
            7 => {
                let swap = if ty == Type::I8 { "abs" } else { "swap_bytes" };
                let ops = ["abs", "count_ones", "leading_zeros", "trailing_zeros", swap];
                format!("{} {a}", self.random.pick(&ops))
            }
            8 => self.saturating(ty, &a, depth),
            9 if self.random.one_in(2) => {
                let (low, high) =
                    self.random.pick(&[(-128i64, 127), (0, 255), (-32768, 32767), (9, 3)]);
                let [low, high] = [low, high].map(|it| format!("{ty} {}", it as u64 & ty.mask()));
                let is_below = self.node(Type::I1, format!("cmp.slt {a}, {low}"));
                format!("select {is_below}, {low}, {}", self.node(ty, format!("smin {a}, {high}")))
            }
            _ => {
                let ops = "add,add,add nuw,sub,sub,mul,mul,and,and,or,xor,umin,umax,smin,smax";
                let op = self.random.pick(&Vec::from_iter(ops.split(',')));
                format!("{op} {a}, {}", self.operand(ty, depth))
            }
        };
        self.node(ty, node)
    }

    /// The forms in which scalars saturate, and a distance.
    fn saturating(&mut self, ty: Type, a: &str, depth: u32) -> String {
        let (b, is_sum) = (self.operand(ty, depth), self.random.one_in(2));
        let op = if is_sum { "add" } else { "sub" };
        let wrapped = self.node(ty, format!("{op} {a}, {b}"));
        let (test, limit) = match self.random.below(3) {
            0 => {
                let sign = self.node(ty, format!("ashr {a}, {ty} {}", ty.bits() - 1));
                (
                    format!("overflows.s{op}"),
                    self.node(ty, format!("xor {sign}, {ty} {}", ty.mask() >> 1)),
                )
            }
            _ if is_sum => ("overflows.uadd".into(), format!("{ty} {}", ty.mask())),
            1 => return format!("abs {wrapped}"),
            _ => (self.random.pick(&["cmp.ult", "cmp.ule", "cmp.slt"]).into(), format!("{ty} 0")),
        };
        format!("select {}, {limit}, {wrapped}", self.node(Type::I1, format!("{test} {a}, {b}")))
    }
}
