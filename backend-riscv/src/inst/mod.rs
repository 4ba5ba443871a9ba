//! The machine instructions that selection produces and emission encodes.

pub mod opcodes;

use brine_backend_common::machine::{Control, ControlOf, FlagsContext, Instruction, ReuseFlags};
use brine_backend_common::registers::RegSet;
use brine_middle::{Cond, Ordering, Update};

pub use brine_backend_common::machine::Role;
pub use opcodes::{Form, Opcode};

use crate::Symbol;
use crate::registers::{COMPRESSIBLE, Reg, STACK, ZERO};

/// One machine instruction, or a short sequence that the allocator must not separate.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Inst {
    /// On RV32 the value is that of a word with its sign.
    Constant {
        dst: Reg,
        value: i64,
    },
    /// The same in the register of a float of `bytes`.
    FloatConstant {
        dst: Reg,
        bytes: u8,
        value: i64,
    },
    /// A value that nothing depends on. No code.
    Undefined {
        dst: Reg,
    },
    /// The address itself.
    Address {
        dst: Reg,
        address: Address,
    },
    /// What the linker has to say of a symbol that is not simply near.
    LookUp {
        dst: Reg,
        symbol: Symbol,
        what: LookUp,
    },

    Load {
        opcode: Opcode,
        is_volatile: bool,
        dst: Reg,
        address: Address,
    },
    Store {
        opcode: Opcode,
        src: Reg,
        address: Address,
    },
    /// With the role of its result, which may prefer an input's register so as to be compressed.
    Compute(Operation, Role),
    /// The first arm if the test holds, and else the second. It branches over a move of `bytes`.
    Select {
        test: Test,
        bytes: u8,
        dst: Reg,
        arms: [Arm; 2],
    },

    /// An update that has no instruction, as a loop. To compare signed fields as unsigned ones,
    /// `bias` holds their sign bit.
    AtomicLoop {
        update: Update,
        atomic: Atomic,
        old: Reg,
        src: Reg,
        bias: Reg,
    },
    CompareExchange {
        atomic: Atomic,
        old: Reg,
        expected: Reg,
        new: Reg,
    },

    Control(Control<Callee, Test>),
}

/// A real instruction. The operands that its [`Form`] lacks are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub opcode: Opcode,
    pub dst: Reg,
    pub inputs: [Reg; 3],
    pub number: i32,
}

impl Opcode {
    pub fn on(self, dst: Reg, inputs: &[Reg]) -> Operation {
        let inputs = std::array::from_fn(|at| inputs.get(at).copied().unwrap_or(ZERO));
        Operation { opcode: self, dst, inputs, number: 0 }
    }
}

impl Operation {
    pub fn with(self, number: i64) -> Operation {
        Operation { number: number as i32, ..self }
    }
}

/// Whether an instruction's twelve bits can hold `value`.
pub fn is_immediate(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

/// Whether the six bits of a compressed one can.
pub fn is_small(value: i64) -> bool {
    (-32..32).contains(&value)
}

/// The low twelve bits of `value`, with their sign.
pub fn low_part(value: i64) -> i64 {
    value << 52 >> 52
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    /// It may be too large for one instruction.
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Reg(Reg),
    /// The area of the frame that holds the slots.
    Slots,
    /// The arguments that the caller passed on the stack.
    Incoming,
    /// A symbol that needs no look-up.
    Symbol(Symbol),
}

impl Address {
    pub fn new(base: Base, offset: i64) -> Address {
        Address { base, offset }
    }

    pub fn at(base: Reg, offset: i64) -> Address {
        Address::new(Base::Reg(base), offset)
    }

    pub fn plus(self, bytes: i64) -> Address {
        Address::new(self.base, self.offset + bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LookUp {
    /// Its address, from the global offset table.
    Address,
    /// The address of a thread local of the executable.
    ThreadLocal,
    /// A thread local's distance from the thread pointer, from the global offset table.
    ThreadOffset,
    /// The address of the entry there that `__tls_get_addr` takes.
    ThreadIndex,
}

/// A comparison of two whole registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub cond: Cond,
    pub lhs: Reg,
    pub rhs: Reg,
}

impl Test {
    pub fn new(cond: Cond, lhs: Reg, rhs: Reg) -> Test {
        Test { cond, lhs, rhs }
    }

    pub fn negated(self) -> Test {
        Test { cond: self.cond.negated(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arm {
    Reg(Reg),
    Constant(i16),
}

/// What all atomic loops have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// Whether the address is that of eight bytes, and not of four.
    pub is_double: bool,
    pub ordering: Ordering,
    pub address: Reg,
    /// The field that the operands are shifted to, or [`ZERO`] if they fill all those bytes.
    pub mask: Reg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(Symbol),
    /// The address, and its role.
    Indirect(Reg, Role),
}

impl Inst {
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Inst::Address { address, .. }
            | Inst::Load { address, .. }
            | Inst::Store { address, .. } => Some(address),
            _ => None,
        }
    }
}

/// There are no flags.
impl ReuseFlags for Inst {
    fn absorb(&mut self, _: Inst, _: &mut FlagsContext<Inst>) -> bool {
        false
    }
}

impl Instruction for Inst {
    type Callee = Callee;
    type Test = Test;

    const SHORT_REGISTERS: RegSet = COMPRESSIBLE;

    /// Moves, sums, shifts to the left and accesses to the frame are compressed with any register.
    fn has_short_form(&self) -> bool {
        use Opcode::*;
        match *self {
            Inst::Address { address, .. } => address.base == Base::Slots,
            Inst::Load { opcode, address, .. } | Inst::Store { opcode, address, .. } => {
                matches!((opcode, address.base), (Lw | Sw | Ld | Sd, Base::Reg(base)) if base.is_virtual())
                    && (0..128).contains(&address.offset)
            }
            Inst::Compute(Operation { opcode, .. }, role) => {
                role != Role::Write && !matches!(opcode, Add | Addi | Addiw | Slli)
            }
            Inst::Select { test, .. } | Inst::Control(Control::Branch { test, .. }) => {
                test.cond.is_equality() && test.rhs == ZERO
            }
            _ => false,
        }
    }

    fn from_control(control: ControlOf<Inst>) -> Inst {
        Inst::Control(control)
    }

    fn as_control(&self) -> Option<&ControlOf<Inst>> {
        if let Inst::Control(control) = self { Some(control) } else { None }
    }

    fn addresses_frame(&self) -> bool {
        { *self }.address_mut().is_some_and(|address| {
            matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(STACK))
        })
    }

    fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        use Role::{Read, Write, WriteEarly};
        let mut v = |reg: &mut Reg, role| {
            if reg.is_virtual() {
                visitor(reg, role);
            }
        };
        if let Some(Address { base: Base::Reg(base), .. }) = self.address_mut() {
            v(base, Read);
        }
        match self {
            Inst::Constant { dst, .. }
            | Inst::FloatConstant { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. }
            | Inst::LookUp { dst, .. }
            | Inst::Load { dst, .. } => v(dst, Write),
            Inst::Store { src, .. } => v(src, Read),
            Inst::Compute(Operation { dst, inputs, .. }, role) => {
                inputs.iter_mut().for_each(|input| v(input, Read));
                v(dst, *role);
            }
            Inst::Select { test, dst, arms, .. } => {
                let mut count = 0;
                for arm in arms {
                    if let Arm::Reg(reg) = arm {
                        count += usize::from(reg.is_virtual());
                        v(reg, Read);
                    }
                }
                [&mut test.lhs, &mut test.rhs].into_iter().for_each(|input| v(input, Read));
                v(dst, [Write, Role::PreferFirst, Role::PreferEither][count]);
            }
            Inst::AtomicLoop { atomic, old, src: first, bias: second, .. }
            | Inst::CompareExchange { atomic, old, expected: first, new: second } => {
                for input in [&mut atomic.address, &mut atomic.mask, first, second] {
                    v(input, Read);
                }
                v(old, WriteEarly);
            }
            Inst::Control(control) => match control {
                Control::Call { callee: Callee::Indirect(target, role), .. }
                | Control::TailCall(Callee::Indirect(target, role)) => v(target, *role),
                Control::Branch { test, .. } => {
                    [&mut test.lhs, &mut test.rhs].into_iter().for_each(|input| v(input, Read));
                }
                _ => {}
            },
        }
    }

    fn has_effect(&self) -> bool {
        match self {
            Inst::Compute(operation, _) => {
                matches!(operation.opcode.form(), Form::Bare | Form::Atomic)
            }
            Inst::Load { is_volatile, .. } => *is_volatile,
            Inst::Constant { .. }
            | Inst::FloatConstant { .. }
            | Inst::Undefined { .. }
            | Inst::Address { .. }
            | Inst::LookUp { .. }
            | Inst::Select { .. } => false,
            Inst::Store { .. }
            | Inst::AtomicLoop { .. }
            | Inst::CompareExchange { .. }
            | Inst::Control(_) => true,
        }
    }

    fn reads_flags(&self) -> bool {
        false
    }

    fn writes_flags(&self) -> bool {
        false
    }

    fn without_result(self) -> Inst {
        self
    }

    fn as_rematerialisable(&self) -> Option<Reg> {
        match *self {
            Inst::Address { address: Address { base: Base::Reg(_), .. }, .. } => None,
            Inst::Load { dst, address, .. } => {
                (address.base == Base::Symbol(Symbol::ReadOnly)).then_some(dst)
            }
            Inst::Constant { dst, .. }
            | Inst::FloatConstant { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. }
            | Inst::LookUp { dst, .. } => Some(dst),
            _ => None,
        }
    }
}
