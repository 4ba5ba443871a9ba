//! The machine instructions that selection produces and emission expands.

pub mod opcodes;
mod operands;
mod table;

use brine_backend_common::machine::{Control, ControlOf, Instruction};
use brine_backend_common::registers::RegSet;
use brine_middle::Update;

pub use brine_backend_common::machine::Role;
pub use operands::{
    Address, Alu, AluOp, Base, Cond, Direction, Flags, Literal, Operand, Shift, Transfer,
};
pub use table::{Opcode, Operation, Place, Trait};

use crate::Symbol;
use crate::encode::has_offset;
use crate::registers::{LOW, NONE, Reg, STACK};

/// One machine instruction, or a short sequence that the allocator must not separate.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Inst {
    /// It leaves the flags alone wherever they are live.
    Constant {
        dst: Reg,
        value: Literal,
    },
    /// The word at that constant, which is the address of an entry of the global offset table.
    LookUp {
        dst: Reg,
        entry: Literal,
    },
    /// A value that nothing depends on. No code.
    Undefined {
        dst: Reg,
    },
    /// An address in the frame.
    Address {
        dst: Reg,
        address: Address,
    },
    Transfer(Transfer),
    /// Copies aligned words by `ldm` and `stm`, which advance both addresses. The operands that are
    /// added to it are those two, what they become, and the registers that the words pass through.
    CopyWords(u8),

    /// With `is_short`, the core has only the 16-bit form.
    Alu {
        alu: Alu,
        is_short: bool,
    },
    /// Gives `kept` unless `cond` holds.
    Guarded {
        cond: Cond,
        kept: Reg,
        alu: Alu,
    },
    /// Each value is a register, or any number.
    Select {
        cond: Cond,
        bytes: u8,
        dst: Reg,
        chosen: Operand,
        otherwise: Operand,
    },
    Table(Operation),
    /// Makes a double of two singles, of which the lower may be absent.
    Join {
        dst: Reg,
        low: Reg,
        high: Reg,
    },
    Half {
        dst: Reg,
        src: Reg,
        is_upper: bool,
    },

    /// A loop of exclusive accesses. Its operands are added: see [`Exclusive`].
    Exclusive {
        action: Exclusive,
        atomic: Atomic,
    },

    Control(Control<Callee, Cond>),
}

/// The operands of each start with the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exclusive {
    /// The other input, the old value and two temporaries follow.
    Update(Update),
    /// The words of the expected value follow, those of the new one and the old one, and a temporary.
    CompareExchange,
    /// The two words of the value follow.
    LoadPair,
    /// The two words of the value follow, and two temporaries.
    StorePair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub bytes: u8,
    /// Whether the load and the store themselves are ordered, as they can be since Armv8.
    pub acquires: bool,
    pub releases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    pub target: Target,
    /// A low register that passes no argument, on a core that needs one to jump to a function.
    pub spare: Option<Reg>,
}

impl Callee {
    pub fn direct(symbol: Symbol) -> Callee {
        Callee { target: Target::Direct(symbol), spare: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Direct(Symbol),
    /// The address, and its role.
    Indirect(Reg, Role),
}

/// How a result relates to the first input, or to either if `is_symmetric`.
fn two_address_role(is_required: bool, is_symmetric: bool) -> Role {
    match (is_required, is_symmetric) {
        (true, true) => Role::OverwriteEither,
        (true, false) => Role::Overwrite(0),
        (false, true) => Role::PreferEither,
        (false, false) => Role::PreferFirst,
    }
}

impl Instruction for Inst {
    type Callee = Callee;
    type Test = Cond;

    const SHORT_REGISTERS: RegSet = LOW;

    /// Moves and comparisons of two registers are short with any.
    fn has_short_form(&self) -> bool {
        match *self {
            Inst::Constant { dst, value } => {
                dst.is_general() && !matches!(value, Literal::Number(256..=0xffff))
            }
            Inst::Transfer(Transfer { direction, bytes, reg, address, .. }) => {
                let has_offset =
                    || has_offset(false, reg, bytes, self.addresses_frame(), address.offset);
                reg.is_general()
                    && address.index.map_or_else(
                        || direction != Direction::LoadSigned && has_offset(),
                        |it| it.1 == 0,
                    )
            }
            Inst::Alu { mut alu, .. } | Inst::Guarded { mut alu, .. } => {
                let low =
                    |reg: &mut Reg, _| *reg = if *reg == NONE { NONE } else { Reg::general(0) };
                alu.visit(Role::Write, low);
                Alu { flags: Flags::Set, ..alu }.is_short() && alu != Alu::compare(alu.lhs, alu.lhs)
            }
            Inst::Table(operation) => operation.opcode.short.is_some(),
            Inst::Select { chosen, otherwise, .. } => {
                [chosen, otherwise].iter().any(|it| matches!(it, Operand::Imm(_)))
            }
            _ => matches!(self, Inst::Address { .. } | Inst::LookUp { .. } | Inst::CopyWords(_)),
        }
    }

    fn from_control(control: ControlOf<Inst>) -> Inst {
        Inst::Control(control)
    }

    fn as_control(&self) -> Option<&ControlOf<Inst>> {
        if let Inst::Control(control) = self { Some(control) } else { None }
    }

    fn addresses_frame(&self) -> bool {
        match self {
            Inst::Address { address, .. } | Inst::Transfer(Transfer { address, .. }) => {
                matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(STACK))
            }
            _ => false,
        }
    }

    fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        use Role::{Overwrite, PreferFirst, Read, Write};
        let mut v = |reg: &mut Reg, role| {
            if reg.is_virtual() {
                visitor(reg, role);
            }
        };
        match self {
            Inst::Constant { dst, .. }
            | Inst::LookUp { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. } => v(dst, Write),
            Inst::Transfer(transfer) => transfer.visit(v),
            Inst::Alu { alu, is_short } => {
                let is_symmetric = alu.op.is_commutative() && matches!(alu.rhs, Operand::Reg(_));
                let is_tied = alu.is_two_address();
                alu.visit(
                    if is_tied { two_address_role(*is_short, is_symmetric) } else { Write },
                    v,
                );
            }
            Inst::Guarded { kept, alu, .. } => {
                v(kept, Read);
                alu.visit(Overwrite(0), v);
            }
            Inst::Select { dst, chosen, otherwise, .. } => {
                let role = match (*otherwise, *chosen) {
                    (Operand::Imm(_), Operand::Imm(_)) => Write,
                    (Operand::Imm(_), _) | (_, Operand::Imm(_)) => PreferFirst,
                    _ => Role::PreferEither,
                };
                otherwise.visit(&mut v);
                chosen.visit(&mut v);
                v(dst, role);
            }
            Inst::Table(operation) => operation.visit(v),
            Inst::Join { dst, low, high } => {
                v(low, Read);
                v(high, Read);
                v(dst, PreferFirst);
            }
            Inst::Half { dst, src, is_upper } => {
                v(src, Read);
                v(dst, if *is_upper { Write } else { PreferFirst });
            }
            Inst::Control(Control::Call { callee, .. } | Control::TailCall(callee)) => {
                if let Target::Indirect(address, role) = &mut callee.target {
                    v(address, *role);
                }
            }
            Inst::CopyWords(_) | Inst::Exclusive { .. } | Inst::Control(_) => {}
        }
    }

    fn has_effect(&self) -> bool {
        match self {
            Inst::Table(operation) => operation.opcode.has(Trait::HasEffect),
            Inst::Transfer(transfer) => transfer.is_store() || transfer.is_volatile,
            _ => matches!(self, Inst::CopyWords(_) | Inst::Exclusive { .. } | Inst::Control(_)),
        }
    }

    fn reads_flags(&self) -> bool {
        match self {
            Inst::Alu { alu, .. } => matches!(alu.op, AluOp::Adc | AluOp::Sbc),
            Inst::Guarded { .. } | Inst::Select { .. } => true,
            _ => matches!(self, Inst::Control(Control::Branch { .. })),
        }
    }

    fn writes_flags(&self) -> bool {
        match self {
            Inst::Alu { alu, .. } => alu.flags != Flags::Keep,
            Inst::Table(operation) => operation.opcode.has(Trait::ComparesFloats),
            Inst::Exclusive { .. } | Inst::Control(Control::Assembly { .. }) => true,
            _ => self.is_call(),
        }
    }

    fn without_result(mut self) -> Inst {
        if let Inst::Alu { alu, is_short } = &mut self {
            let has_comparison = match alu.op {
                AluOp::Sub => true,
                AluOp::Add | AluOp::And => !*is_short || matches!(alu.rhs, Operand::Reg(_)),
                _ => false,
            };
            // `adds` of a small number is shorter than `cmn`.
            if has_comparison && !matches!((alu.op, alu.rhs), (AluOp::Add, Operand::Imm(..8))) {
                alu.dst = NONE;
            }
        }
        self
    }

    fn as_rematerialisable(&self) -> Option<Reg> {
        match *self {
            Inst::Constant { dst, .. }
            | Inst::LookUp { dst, .. }
            | Inst::Undefined { dst }
            | Inst::Address { dst, .. } => Some(dst),
            _ => None,
        }
    }
}
