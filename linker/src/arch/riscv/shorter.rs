//! The shorter forms of instructions that are marked for relaxation (the psABI, "Linker
//! Relaxation").
//!
//! ```text
//! auipc ra, f;  jalr ra, f(ra)                   jal f, or c.jal f on RV32
//! auipc t1, f;  jr f(t1)                         j f, or c.j f
//! lui a0, x;  lw a0, x(a0)                       lw a0, x(zero), or x(gp), or c.lui and the load
//! auipc a0, x;  lw a0, x(a0)                     lw a0, x(gp)
//! lui a0, x;  add a0, a0, tp;  lw a0, x(a0)      lw a0, x(tp)
//! j l;  beqz a0, l                               c.j l;  c.beqz a0, l      in compiled code only
//! ```

use super::{funct3, instruction_at, opcode, rd, register, rs1, rs2};
use brine_platform::relocation::riscv::{self, Immediate};
use brine_platform::relocation::{Field, RelocationKind};

/// What an instruction does in its sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `auipc` and `jalr`.
    Call,
    Jump,
    Branch,
    /// `lui`, `auipc` or the `add` of `tp`: makes a base that only the `Low` parts use.
    High,
    /// `addi`, a load or a store, with its format's field.
    Low(Immediate),
}

/// What the value of a sequence is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Zero,
    Place,
    ThreadPointer,
}

/// The forms of a sequence, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// The low parts add to `zero` or `tp`, and the high parts go.
    LowAlone,
    /// Likewise with `gp`.
    FromGlobalPointer,
    Compressed,
    /// `jal`.
    Jump,
    Original,
}

impl Form {
    pub const SHORTER: [Self; 4] =
        [Self::LowAlone, Self::FromGlobalPointer, Self::Compressed, Self::Jump];
}

/// An instruction that may be replaced, or the pair of a call.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub role: Role,
    pub origin: Origin,
    /// Of a call, the `jalr`.
    instruction: u32,
    /// The compressed instruction that can take its place, without its immediate.
    compressed: Option<u16>,
}

/// What takes a candidate's place.
pub struct Replacement {
    pub instruction: u32,
    /// In bytes, and zero if the candidate just goes.
    pub length: u64,
    pub kind: RelocationKind,
}

/// The numbers that a candidate may have to hold. On RV32 their signs are extended.
#[derive(Clone, Copy)]
pub struct Values {
    pub from_origin: u64,
    pub from_global_pointer: Option<u64>,
}

impl Role {
    pub fn of(kind: RelocationKind) -> Option<(Self, Origin)> {
        let [load, store] = [Immediate::Low12, Immediate::StoreLow12].map(Self::Low);
        Some(match kind {
            riscv::CALL => (Self::Call, Origin::Place),
            riscv::JAL => (Self::Jump, Origin::Place),
            riscv::BRANCH => (Self::Branch, Origin::Place),
            riscv::HI20 => (Self::High, Origin::Zero),
            riscv::LO12_I => (load, Origin::Zero),
            riscv::LO12_S => (store, Origin::Zero),
            riscv::PCREL_HI20 => (Self::High, Origin::Place),
            riscv::PCREL_LO12_I => (load, Origin::Place),
            riscv::PCREL_LO12_S => (store, Origin::Place),
            riscv::TPREL_HI20 | riscv::TPREL_ADD => (Self::High, Origin::ThreadPointer),
            riscv::TPREL_LO12_I => (load, Origin::ThreadPointer),
            riscv::TPREL_LO12_S => (store, Origin::ThreadPointer),
            _ => return None,
        })
    }

    /// In bytes.
    pub fn length(self) -> u64 {
        if self == Self::Call { 8 } else { 4 }
    }
}

impl Candidate {
    /// `None` if `code` does not have at `offset` the instruction that the role implies.
    pub fn read(
        (role, origin): (Role, Origin),
        code: &[u8],
        offset: u64,
        may_compress: bool,
        is_32: bool,
    ) -> Option<Self> {
        const C_J: u32 = 0xa001;
        const C_JAL: u32 = 0x2001;
        const C_BEQZ: u32 = 0xc001;
        const C_LUI: u32 = 0x6001;
        let instruction = instruction_at(code, offset.checked_add(role.length() - 4)?)?;
        let (destination, tested) = (rd(instruction), rs1(instruction));
        let compressed = match (role, instruction & opcode::MASK) {
            (Role::Call, opcode::JALR) | (Role::Jump, opcode::JAL) => match destination {
                register::ZERO => Some(C_J),
                register::RA if is_32 => Some(C_JAL),
                _ => None,
            },
            (Role::Branch, opcode::BRANCH) => {
                // `beq` and `bne` differ in the lowest bit of the test, as do their short forms.
                let test = funct3(instruction);
                (test < 2 && rs2(instruction) == register::ZERO && (8..16).contains(&tested))
                    .then(|| C_BEQZ | test << 13 | (tested - 8) << 7)
            }
            (Role::High, opcode::LUI) if origin == Origin::Zero => {
                let is_allowed = !matches!(destination, register::ZERO | register::SP);
                is_allowed.then_some(C_LUI | destination << 7)
            }
            (Role::High, opcode::LUI | opcode::AUIPC | opcode::OP) => None,
            (Role::Low(_), _) if instruction & 3 == 3 => None,
            _ => return None,
        };
        let compressed = compressed.filter(|_| may_compress).map(|bits| bits as u16);
        Some(Self { role, origin, instruction, compressed })
    }

    /// Whether its sequence may take `form`, as far as this part of it goes.
    pub fn allows(&self, form: Form, values: Values) -> bool {
        let is_small = |value: u64| value.wrapping_add(0x800) < 0x1000;
        let value = values.from_origin;
        match (form, self.role) {
            (Form::Original, _) => true,
            (Form::LowAlone, Role::High | Role::Low(_)) => {
                self.origin != Origin::Place && is_small(value)
            }
            (Form::FromGlobalPointer, Role::High | Role::Low(_)) => {
                self.origin != Origin::ThreadPointer
                    && values.from_global_pointer.is_some_and(is_small)
            }
            // Each `lui` is compressed or not by itself, and leaves the low parts as they are.
            (Form::Compressed, Role::High | Role::Low(_)) if self.compressed.is_none() => true,
            (Form::Compressed, Role::High) => Immediate::CompressedHigh6.fits(value),
            (Form::Compressed, Role::Branch) => {
                self.compressed.is_some() && Immediate::CompressedBranch.fits(value)
            }
            (Form::Compressed, Role::Call | Role::Jump) => {
                self.compressed.is_some() && Immediate::CompressedJump.fits(value)
            }
            (Form::Jump, Role::Call) => Immediate::Jump.fits(value),
            _ => false,
        }
    }

    /// In bytes, in a form that it allows.
    pub fn length(&self, form: Form) -> u64 {
        match (form, self.role) {
            (Form::LowAlone | Form::FromGlobalPointer, Role::High) => 0,
            (Form::Compressed, _) if self.compressed.is_some() => 2,
            (Form::Jump, _) => 4,
            _ => self.role.length(),
        }
    }

    /// `None` if it stays as it is.
    pub fn replacement(&self, form: Form, values: Values) -> Option<Replacement> {
        let rebased = |field: Immediate, base: u32, value| {
            (field.encode(self.instruction & !(31 << 15) | base << 15, value), RelocationKind::NONE)
        };
        let (instruction, kind) = match (form, self.role) {
            (Form::Original, _) => return None,
            (Form::Jump, _) => (opcode::JAL | rd(self.instruction) << 7, riscv::JAL),
            (Form::Compressed, role) => {
                let kind = match role {
                    Role::Call | Role::Jump => riscv::RVC_JUMP,
                    Role::Branch => riscv::RVC_BRANCH,
                    Role::High | Role::Low(_) => RelocationKind {
                        field: Field::Rv(Immediate::CompressedHigh6),
                        ..riscv::HI20
                    },
                };
                (self.compressed?.into(), kind)
            }
            (Form::LowAlone, Role::Low(field)) => {
                let is_thread_local = self.origin == Origin::ThreadPointer;
                let base = if is_thread_local { register::TP } else { register::ZERO };
                rebased(field, base, values.from_origin)
            }
            (Form::FromGlobalPointer, Role::Low(field)) => {
                rebased(field, register::GP, values.from_global_pointer?)
            }
            (Form::LowAlone | Form::FromGlobalPointer, _) => (0, RelocationKind::NONE),
        };
        Some(Replacement { instruction, length: self.length(form), kind })
    }
}
