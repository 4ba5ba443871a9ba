//! Nodes in registers, and constants.
//!
//! A constant, an address or an extension may take two instructions, so each is made once and used
//! again wherever that dominates. If registers are short, the allocator remakes the constants.

use brine_backend_common::machine::Entry;
use brine_backend_common::select::{Memory, Select};
use brine_middle::{NodeId, Op, OptLevel, Type};

use super::Selector;
use crate::Symbol;
use crate::encode::constants;
use crate::inst::Opcode::*;
use crate::inst::{Address, Base, Inst, LookUp, Opcode};
use crate::registers::{Reg, ZERO};

/// The most instructions that make a constant. Any other is loaded.
const LONGEST_CONSTANT: usize = 4;

/// A value that need not be made twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Made {
    Integer(i64),
    Float { bytes: u32, value: i64 },
    Address(Address),
    Extension { reg: Reg, is_signed: bool, bits: u32 },
}

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    fn emit(&mut self, inst: Inst) {
        let result = self.result_of(&inst).filter(|(dst, _)| dst.is_virtual() && dst.is_general());
        result.into_iter().for_each(|(dst, upper)| self.note(dst, upper));
        self.push(Entry::Inst(inst));
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        if let Some(address) = self.fixed_address(node) {
            return self.address_in_register(address);
        }
        if let Some(reg) = self.defined(node) {
            return reg;
        }
        let (graph, ty) = (self.graph, self.graph.ty(node));
        let mut look_up =
            |symbol| self.compute(|dst| Inst::LookUp { dst, symbol, what: LookUp::Address });
        match graph.op(node) {
            Op::Address(symbol) | Op::WeakAddress(symbol) => look_up(Symbol::Symbol(symbol)),
            Op::Helper(helper) => look_up(Symbol::Helper(helper)),
            Op::Table => {
                let offset = self.lookup_table(node).into();
                self.address_in_register(Address::new(Base::Symbol(Symbol::LookupTables), offset))
            }
            Op::Const(bits) if ty.is_int() => self.integer(usual_form(ty, bits)),
            Op::Const(bits) => self.float_constant(ty, bits),
            Op::Undef => {
                let dst = self.register_for(ty);
                self.emit(Inst::Undefined { dst });
                dst
            }
            Op::Offset if graph.is_constant(node) => self.add(node),
            op => panic!("{op:?} is used before it is scheduled"),
        }
    }

    fn constant(&mut self, value: u64) -> Reg {
        self.integer(self.graph.function.word.signed(value))
    }

    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        self.extend(reg, false, bits)
    }

    fn zero_extended(&mut self, node: NodeId) -> Reg {
        self.extended(node, false)
    }

    /// A narrower float has ones above it (NaN boxing).
    fn move_to_vector(&mut self, bytes: u32, src: Reg) -> Reg {
        let src = if bytes < 4 { self.immediate(Ori, src, -1 << (8 * bytes)) } else { src };
        self.float(if bytes == 8 { FmvDX } else { FmvWX }, bytes, &[src])
    }

    fn move_to_general(&mut self, bytes: u32, src: Reg) -> Reg {
        self.unary(if bytes == 8 { FmvXD } else { FmvXW }, src)
    }
}

/// The word for a constant of this type, extended as the values that it meets tend to be.
pub fn usual_form(ty: Type, bits: u64) -> i64 {
    if ty.bits() < 32 { bits as i64 } else { ty.signed(bits) }
}

impl Selector<'_> {
    /// The register in which this was made, if that is valid here.
    pub(super) fn recall(&self, what: Made) -> Option<Reg> {
        let &(reg, block) = self.made.get(&what)?;
        self.is_dominated_by(block).then_some(reg)
    }

    pub(super) fn remembered(&mut self, what: Made, make: impl FnOnce(&mut Self) -> Reg) -> Reg {
        if self.graph.function.opt_level == OptLevel::O0 {
            return make(self);
        }
        self.recall(what).unwrap_or_else(|| {
            let (reg, block) = (make(self), self.machine_block);
            self.made.insert(what, (reg, block));
            reg
        })
    }

    /// A virtual register that holds `value`, which on RV32 is a word with its sign.
    pub(super) fn integer(&mut self, value: i64) -> Reg {
        self.remembered(Made::Integer(value), |s| {
            if i32::try_from(value).is_ok()
                || constants::steps(value, true).len() <= LONGEST_CONSTANT
            {
                return s.compute(|dst| Inst::Constant { dst, value });
            }
            let dst = s.general();
            s.load_constant(Ld, dst, value)
        })
    }

    pub(super) fn integer_or_zero(&mut self, value: i64) -> Reg {
        if value == 0 { ZERO } else { self.integer(value) }
    }

    /// For an instruction that can read [`ZERO`].
    pub(super) fn reg_or_zero(&mut self, node: NodeId) -> Reg {
        let is_zero = self.graph.as_const(node) == Some(0) && self.graph.ty(node).is_int();
        if is_zero { ZERO } else { self.reg(node) }
    }

    fn float_constant(&mut self, ty: Type, bits: u64) -> Reg {
        let (bytes, value) = match ty.bytes() {
            2 => (4, bits as i64 | -1 << 16),
            bytes => (bytes, ty.signed(bits)),
        };
        self.remembered(Made::Float { bytes, value }, |s| {
            let dst = s.vector(bytes);
            if bytes == 8 && constants::steps(value, true).len() >= LONGEST_CONSTANT {
                return s.load_constant(Fld, dst, value);
            }
            s.emit(Inst::FloatConstant { dst, bytes: bytes as u8, value });
            dst
        })
    }

    fn load_constant(&mut self, opcode: Opcode, dst: Reg, value: i64) -> Reg {
        let offset = self.pooled(&value.to_le_bytes()).into();
        let address = Address::new(Base::Symbol(Symbol::ReadOnly), offset);
        self.emit(Inst::Load { opcode, is_volatile: false, dst, address });
        dst
    }
}
