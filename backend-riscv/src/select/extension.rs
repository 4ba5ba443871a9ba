//! The bits above a narrow integer.
//!
//! The invariant is about registers, not nodes: a node's register holds its value in the low bits, and
//! [`Upper`] says what is known of the register as a whole. That follows only from the instructions
//! that made it and from the calling convention, so it holds whatever is poison. Whoever needs an
//! extension asks for it, and gets an instruction only if it is not known to be there.
//!
//! ```text
//! x = Load.i8(p)        lbu   v1, 0(p)        8 bits
//! y = LShr(x, 1)        srli  v2, v1, 1       7 bits
//! z = Add(y, 1)         addi  v3, v2, 1       8 bits, so a ZExt or an unsigned Cmp takes it as it is
//! ```
//!
//! RV64 computes with 32 bits by the instructions that extend their results with the sign. An
//! unsigned comparison is right on such registers too.
//!
//! A phi has what all its inputs have. In a loop the later ones are not yet known, so there it is a
//! promise, which each edge makes true.

use brine_backend_common::select::{Select, bit_length};
use brine_middle::{NodeId, Op};

use super::{Made, Selector};
use crate::features::Feature;
use crate::inst::Opcode::*;
use crate::inst::{Arm, Inst, Operation};
use crate::registers::{Reg, ZERO};

/// How many of a register's low bits say all of it.
#[derive(Clone, Copy)]
pub struct Upper {
    /// With zeros above them.
    pub unsigned: u32,
    /// With copies of the highest above them.
    pub signed: u32,
}

impl Upper {
    const UNKNOWN: Upper = Upper { unsigned: 64, signed: 64 };

    pub fn unsigned(bits: u32) -> Upper {
        Upper { unsigned: bits, signed: bits + 1 }
    }

    pub fn signed(bits: u32) -> Upper {
        Upper { signed: bits, ..Upper::UNKNOWN }
    }

    fn of_constant(value: i64) -> Upper {
        match value {
            0.. => Upper::unsigned(bit_length(value as u64)),
            _ => Upper::signed(bit_length(!value as u64) + 1),
        }
    }

    /// What holds of a register that is one or the other, or is made of their bits.
    fn either(self, other: Upper) -> Upper {
        Upper { unsigned: self.unsigned.max(other.unsigned), signed: self.signed.max(other.signed) }
    }

    fn plus(self, bits: u32) -> Upper {
        Upper { unsigned: self.unsigned + bits, signed: self.signed + bits }
    }

    /// After the low 32 bits have been extended with their sign.
    fn in_32_bits(self) -> Upper {
        if self.unsigned < 32 { self } else { Upper::signed(self.signed.min(32)) }
    }

    pub fn has(self, is_signed: bool, bits: u32) -> bool {
        bits >= if is_signed { self.signed } else { self.unsigned }
    }
}

impl Selector<'_> {
    pub(super) fn upper(&self, reg: Reg) -> Upper {
        if reg == ZERO {
            return Upper::unsigned(0);
        } else if !reg.is_virtual() {
            return Upper::UNKNOWN;
        }
        let unsigned = self.significant_bits(reg);
        let signed = self.signed_bits.get(reg.index()).map_or(64, |&bits| u32::from(bits));
        Upper { unsigned, signed: signed.min(unsigned + 1).min(self.word) }
    }

    pub(super) fn note(&mut self, reg: Reg, upper: Upper) {
        self.limit_bits(reg, upper.unsigned);
        if upper.signed < self.word {
            self.signed_bits.resize(self.signed_bits.len().max(reg.index() + 1), 64);
            self.signed_bits[reg.index()] = upper.signed as u8;
        }
    }

    /// What the instruction alone tells of its result.
    pub(super) fn result_of(&self, inst: &Inst) -> Option<(Reg, Upper)> {
        let arm = |arm| match arm {
            Arm::Reg(reg) => self.upper(reg),
            Arm::Constant(value) => Upper::of_constant(value.into()),
        };
        Some(match *inst {
            Inst::Constant { dst, value } => (dst, Upper::of_constant(value)),
            Inst::Load { opcode, dst, .. } => (dst, self.result_of_operation(opcode.on(dst, &[]))),
            Inst::Compute(operation, _) => (operation.dst, self.result_of_operation(operation)),
            Inst::Select { dst, arms: [a, b], .. } => (dst, arm(a).either(arm(b))),
            Inst::AtomicLoop { atomic, old, .. } | Inst::CompareExchange { atomic, old, .. } => {
                (old, Upper::signed(if atomic.is_double { 64 } else { 32 }))
            }
            _ => return None,
        })
    }

    fn result_of_operation(&self, Operation { opcode, inputs, number, .. }: Operation) -> Upper {
        let (a, count) = (self.upper(inputs[0]), number as u32);
        let b = match opcode {
            Addi | Addiw | Andi | Ori | Xori => Upper::of_constant(number.into()),
            _ => self.upper(inputs[1]),
        };
        let product = Upper { unsigned: a.unsigned + b.unsigned, signed: a.signed + b.signed };
        match opcode {
            Lbu => Upper::unsigned(8),
            Lhu | ZextHOn32 | ZextHOn64 => Upper::unsigned(16),
            Lwu => Upper::unsigned(32),
            AddUw if inputs[1] == ZERO => Upper::unsigned(32),
            Lb | SextB => Upper::signed(8),
            Lh | SextH => Upper::signed(16),
            Slt | Sltu | Slti | Sltiu | Bexti => Upper::unsigned(1),
            FeqS | FeqD | FltS | FltD | FleS | FleD => Upper::unsigned(1),
            Clz | Ctz | Cpop | Clzw | Ctzw | Cpopw => Upper::unsigned(7),
            And | Andi => Upper { unsigned: a.unsigned.min(b.unsigned), ..a.either(b) },
            Andn => Upper { unsigned: a.unsigned, ..a.either(b) },
            Or | Ori | Xor | Xori | Min | Minu | Max | Maxu => a.either(b),
            Orn | Xnor => Upper::signed(a.either(b).signed),
            Add | Addi => a.either(b).plus(1),
            Addw | Addiw => a.either(b).plus(1).in_32_bits(),
            Sub if inputs[0] == ZERO && b.unsigned == 1 => Upper::signed(1),
            Sub => Upper::signed(a.either(b).signed + 1),
            Mul => product,
            Mulw => product.in_32_bits(),
            Slli => a.plus(count),
            Slliw => a.plus(count).in_32_bits(),
            Srli => Upper::unsigned(a.unsigned.saturating_sub(count)),
            Srliw => Upper::unsigned(a.unsigned.min(32).saturating_sub(count)).in_32_bits(),
            Srai if a.unsigned < self.word => Upper::unsigned(a.unsigned.saturating_sub(count)),
            Srai => Upper::signed(a.signed.saturating_sub(count).max(1)),
            Sraiw => Upper::signed(a.signed.min(32).saturating_sub(count).max(1)),
            Sra => a,
            // Dividing by zero is undefined, and a division does not run before it should.
            Srl | Divu => Upper::unsigned(a.unsigned),
            Remu => Upper::unsigned(a.unsigned.min(b.unsigned)),
            Srlw | Divuw | Remuw => Upper::unsigned(a.unsigned).in_32_bits(),
            Lw | Subw | Sllw | Sraw | Divw | Remw | Rolw | Roriw | FmvXW | FcvtWS | FcvtWuS
            | FcvtWD | FcvtWuD | AmoaddW | AmoswapW | AmoxorW | AmoorW | AmoandW | AmominW
            | AmomaxW | AmominuW | AmomaxuW => Upper::signed(32),
            _ => Upper::UNKNOWN,
        }
    }

    /// How many instructions extend a register that holds `bits`, if nothing is known of it.
    fn extension_length(&self, is_signed: bool, bits: u32) -> u32 {
        let has_instruction = match (is_signed, bits) {
            (false, ..=11) | (true, 32) => true,
            (_, 8 | 16) => self.has(Feature::Zbb),
            (false, 32) => self.has(Feature::Zba),
            _ => false,
        };
        if has_instruction { 1 } else { 2 }
    }

    /// The same for the integer `node`, as it is.
    pub(super) fn extension_cost(&self, node: NodeId, is_signed: bool) -> u32 {
        let bits = self.bits(node);
        let is_free = |reg| {
            self.upper(reg).has(is_signed, bits)
                || self.recall(Made::Extension { reg, is_signed, bits }).is_some()
        };
        match bits >= self.word || self.defined(node).is_none_or(is_free) {
            true => 0,
            false => self.extension_length(is_signed, bits),
        }
    }

    /// The integer `node`, extended to a word.
    pub(super) fn extended(&mut self, node: NodeId, is_signed: bool) -> Reg {
        if let Some(value) = self.extended_constant(node, is_signed) {
            return self.integer(value);
        }
        let reg = self.reg(node);
        self.extend(reg, is_signed, self.bits(node))
    }

    /// The same if `node` is a constant, or may as well be one.
    pub(super) fn extended_constant(&self, node: NodeId, is_signed: bool) -> Option<i64> {
        match self.graph.op(node) {
            Op::Const(bits) if is_signed => Some(self.graph.ty(node).signed(bits)),
            Op::Const(bits) => Some(self.graph.function.word.signed(bits)),
            Op::Undef => Some(0),
            _ => None,
        }
    }

    /// The low `bits` of `reg`, extended to a word.
    pub(super) fn extend(&mut self, reg: Reg, is_signed: bool, bits: u32) -> Reg {
        if self.upper(reg).has(is_signed, bits) {
            return reg;
        }
        self.remembered(Made::Extension { reg, is_signed, bits }, |s| match (is_signed, bits) {
            (true, 1) => {
                let boolean = s.extend(reg, false, 1);
                s.binary(Sub, ZERO, boolean)
            }
            _ if s.extension_length(is_signed, bits) == 2 => s.field(reg, is_signed, 0, bits),
            (true, 8) => s.unary(SextB, reg),
            (true, 16) => s.unary(SextH, reg),
            (true, _) => s.operate(Addiw, &[reg], 0),
            (false, 16) => s.unary(if s.variant.is_64 { ZextHOn64 } else { ZextHOn32 }, reg),
            (false, 32) => s.binary(AddUw, reg, ZERO),
            (false, _) => s.immediate(Andi, reg, (1 << bits) - 1),
        })
    }

    /// `width` bits from position `from` on, extended to a word by a shift to the top and one back.
    pub(super) fn field(&mut self, reg: Reg, is_signed: bool, from: u32, width: u32) -> Reg {
        let (down, end) = (if is_signed { Srai } else { Srli }, from + width);
        if self.upper(reg).has(is_signed, end) {
            return self.shift_by(down, reg, from);
        } else if end == 32 && from > 0 {
            return self.shift_by(down.on_32_bits(), reg, from);
        }
        let raised = self.shift_by(Slli, reg, self.word - end);
        self.shift_by(down, raised, self.word - width)
    }

    /// Whether a phi in a loop's header is extended with its sign, or with zeros, or neither.
    fn promise(&self, phi: NodeId) -> Option<bool> {
        let (graph, bits) = (self.graph, self.bits(phi));
        if bits >= self.word || !graph.is_loop_header(graph.block(phi)) {
            return None;
        }
        let looks_clean = |&input: &NodeId| {
            use Op::*;
            matches!(
                graph.op(input),
                Const(_) | Load(_) | ZExt | And | LShr | UDiv | URem | Phi | Select
            )
        };
        match bits {
            32 => Some(true),
            _ => (bits == 1 || graph.inputs(phi)[1..].iter().all(looks_clean)).then_some(false),
        }
    }

    pub(super) fn note_phi(&mut self, phi: NodeId, reg: Reg) {
        let upper = match self.promise(phi) {
            Some(true) => Upper::signed(self.bits(phi)),
            Some(false) => Upper::unsigned(self.bits(phi)),
            None => self.phi_inputs.remove(&phi).unwrap_or(Upper::UNKNOWN),
        };
        self.note(reg, upper);
    }

    pub(super) fn phi_input(&mut self, phi: NodeId, input: NodeId) -> Reg {
        if let Some(is_signed) = self.promise(phi) {
            return self.extended(input, is_signed);
        }
        let reg = self.reg(input);
        if !self.graph.is_loop_header(self.graph.block(phi)) {
            let upper = self.upper(reg);
            self.phi_inputs.entry(phi).and_modify(|all| *all = all.either(upper)).or_insert(upper);
        }
        reg
    }
}
