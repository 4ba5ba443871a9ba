//! Jumps, branches, jump tables and padding, whose sizes are known only once all code is.
//!
//! | Bytes | Jump | Branch |
//! |---|---|---|
//! | 2 | `c.j`, within 2 KiB | `c.beqz` or `c.bnez`, within 256 bytes |
//! | 4 | `jal`, within 1 MiB | within 4 KiB |
//! | 8 | `auipc` and `jalr` | the opposite branch around a `jal` |
//! | 12 | | the same around `auipc` and `jalr` |

use brine_backend_common::compiled::Relocation;
use brine_backend_common::emit::{Assemble, CodeBuffer, Elastic, Label, Settled};
use brine_middle::Cond;
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::riscv::{self, Immediate};

use super::compress::popular;
use super::{Assembler, Mode};
use crate::Symbol;
use crate::inst::{Opcode, Test};
use crate::registers::{Reg, SCRATCH, SECOND_SCRATCH, ZERO, name};

#[derive(Clone, Copy)]
pub enum Placeholder {
    /// With whether it may be compressed.
    Jump(Label, bool),
    Branch(Test, Label, bool),
    /// A jump of exactly this size, in a table.
    Entry(Label, u32),
    /// Padding to a multiple of this many bytes.
    Align(u32),
}

impl Elastic for Placeholder {
    fn target(&self) -> Option<Label> {
        match *self {
            Self::Jump(label, _) | Self::Branch(_, label, _) | Self::Entry(label, _) => Some(label),
            Self::Align(_) => None,
        }
    }

    fn size(&self, offset: u32, distance: i64) -> u32 {
        match *self {
            Self::Jump(_, may_compress) => jump_size(distance, may_compress),
            Self::Branch(.., true) if reaches(Immediate::CompressedBranch, distance) => 2,
            Self::Branch(..) if reaches(Immediate::Branch, distance) => 4,
            Self::Branch(..) => 4 + jump_size(distance - 4, false),
            Self::Entry(_, size) => size,
            Self::Align(bytes) => offset.wrapping_neg() & (bytes - 1),
        }
    }
}

/// Assembly may have left the target at an odd distance, which no form would mend.
fn reaches(field: Immediate, distance: i64) -> bool {
    field.fits(distance as u64 & !1)
}

fn jump_size(distance: i64, may_compress: bool) -> u32 {
    match () {
        _ if may_compress && reaches(Immediate::CompressedJump, distance) => 2,
        _ if reaches(Immediate::Jump, distance) => 4,
        _ => 8,
    }
}

impl Test {
    /// The same test as the hardware has it: without "greater" and "less or equal", and with zero on
    /// the right of an equality.
    fn canonical(self) -> Test {
        let Test { cond, lhs, rhs } = self;
        let is_reversed = matches!(cond, Cond::UGt | Cond::ULe | Cond::SGt | Cond::SLe);
        match is_reversed || cond.is_equality() && lhs == ZERO {
            true => Test::new(cond.swapped(), rhs, lhs),
            false => self,
        }
    }

    /// The mnemonic and `funct3` of a canonical test.
    fn row(self) -> (&'static str, u32) {
        match self.cond {
            Cond::Eq => ("beq", 0),
            Cond::Ne => ("bne", 1),
            Cond::SLt => ("blt", 4),
            Cond::SGe => ("bge", 5),
            Cond::ULt => ("bltu", 6),
            Cond::UGe => ("bgeu", 7),
            cond => unreachable!("{cond:?} is not canonical"),
        }
    }

    fn encode(self, distance: i64) -> u32 {
        let [rs1, rs2] = [self.lhs, self.rhs].map(|reg| u32::from(reg.number()));
        Immediate::Branch.encode(0x63 | self.row().1 << 12 | rs1 << 15 | rs2 << 20, distance as u64)
    }

    /// `c.beqz` or `c.bnez` without its distance, if it can be one.
    fn compressed(self) -> Option<u32> {
        let reg = popular(self.lhs).filter(|_| self.cond.is_equality() && self.rhs == ZERO)?;
        Some(0xc001 | self.row().1 << 13 | reg << 7)
    }
}

impl Assemble for Assembler {
    type Test = Test;

    fn negated(test: Test) -> Test {
        test.negated()
    }

    fn jump(&mut self, target: Label) {
        self.list(|| format!("j {target}"));
        self.placeholder(Placeholder::Jump(target, self.mode.compresses()));
    }

    fn jump_if(&mut self, test: Test, target: Label) {
        let test = test.canonical();
        self.list(|| format!("{} {}, {}, {target}", test.row().0, name(test.lhs), name(test.rhs)));
        let may_compress = self.mode.compresses() && test.compressed().is_some();
        self.placeholder(Placeholder::Branch(test, target, may_compress));
    }

    fn reach(&self, test: Option<&Test>) -> u32 {
        match (test, self.mode.compresses()) {
            (Some(test), true) if test.canonical().compressed().is_some() => 250,
            (Some(_), _) => 4090,
            (None, true) => 2040,
            (None, false) => u32::MAX,
        }
    }

    fn ret(&mut self) {
        self.emit(self.mode.exit.on(ZERO, &[]));
    }

    fn trap(&mut self) {
        self.emit(Opcode::Unimp.on(ZERO, &[]));
    }

    fn align(&mut self, bytes: u32) {
        let most = bytes.saturating_sub(self.mode.instruction_align());
        if most == 0 {
            return;
        }
        self.list(|| format!(".balign {bytes}"));
        self.buffer.align = self.buffer.align.max(bytes);
        if !self.mode.relaxes {
            return self.placeholder(Placeholder::Align(bytes));
        }
        // Only the linker knows how much is needed, and takes out the rest.
        self.relocate(riscv::ALIGN, Symbol::Code, most.into());
        self.may_shrink = true;
        pad(&mut self.bytes, most);
    }
}

impl Assembler {
    fn placeholder(&mut self, placeholder: Placeholder) {
        self.elastics.push(&mut self.buffer, placeholder);
    }

    /// Jumps to the label at `index`, through a row of jumps that follows. Such a table is smaller
    /// than one of addresses, and is wherever its function is.
    pub fn jump_table(&mut self, index: Reg, labels: &[Label]) {
        let size = self.mode.entry_bytes;
        if size > 2 {
            self.immediate(Opcode::Slli, SECOND_SCRATCH, index, size.ilog2().into());
        }
        let start = self.position();
        self.emit(Opcode::Auipc.on(SCRATCH, &[]));
        let terms: &[Reg] = if size > 2 { &[SECOND_SCRATCH] } else { &[index, index] };
        terms.iter().for_each(|&term| self.binary(Opcode::Add, SCRATCH, SCRATCH, term));
        self.immediate(Opcode::Jalr, ZERO, SCRATCH, i64::from(self.position() - start) + 4);
        for &label in labels {
            self.list(|| format!("j {label}"));
            self.placeholder(Placeholder::Entry(label, size));
        }
    }

    /// Replaces the placeholders. Fails with the mode to try instead, if this one does not do.
    pub fn finish(self) -> Result<CodeBuffer, Mode> {
        let Assembler { mut buffer, mode, elastics, may_shrink } = self;
        let mut entry_bytes = mode.entry_bytes;
        elastics.resolve(&mut buffer, |buffer, Settled { elastic, offset, size, target }| {
            let mut writer = Writer { buffer, target, is_relocated: may_shrink };
            // The linker compresses what comes within reach once calls are short.
            let mark = |may_compress: bool| {
                (size == 4 && may_compress && mode.relaxes).then_some(riscv::RELAX_COMPRESSED)
            };
            match elastic {
                Placeholder::Jump(_, may_compress) => writer.jump(size, mark(may_compress)),
                Placeholder::Branch(test, _, may_compress) => {
                    writer.branch(test, size, mark(may_compress))
                }
                Placeholder::Entry(..) => {
                    let distance = i64::from(target) - i64::from(offset);
                    entry_bytes = entry_bytes.max(jump_size(distance, true));
                    writer.jump(size, None);
                }
                Placeholder::Align(_) => pad(&mut writer.buffer.bytes, size),
            }
        });
        if entry_bytes > mode.entry_bytes { Err(Mode { entry_bytes, ..mode }) } else { Ok(buffer) }
    }
}

/// Appends the final form of one placeholder.
struct Writer<'a> {
    buffer: &'a mut CodeBuffer,
    target: u32,
    is_relocated: bool,
}

impl Writer<'_> {
    fn jump(&mut self, size: u32, mark: Option<RelocationKind>) {
        let words = match size {
            2 => return self.instruction(0xa001, Immediate::CompressedJump, riscv::RVC_JUMP, None),
            4 => return self.instruction(0x6f, Immediate::Jump, riscv::JAL, mark),
            _ => [Opcode::Auipc.on(SCRATCH, &[]), Opcode::Jalr.on(ZERO, &[SCRATCH])],
        };
        let pair = u64::from(words[0].encode()) | u64::from(words[1].encode()) << 32;
        self.instruction(pair, Immediate::CallPair, riscv::CALL, None);
    }

    fn branch(&mut self, test: Test, size: u32, mark: Option<RelocationKind>) {
        match (size, test.compressed()) {
            (2, Some(half)) => {
                self.instruction(half.into(), Immediate::CompressedBranch, riscv::RVC_BRANCH, None)
            }
            (4, _) => {
                self.instruction(test.encode(0).into(), Immediate::Branch, riscv::BRANCH, mark)
            }
            _ => {
                self.buffer.bytes.extend(test.negated().encode(size.into()).to_le_bytes());
                self.jump(size - 4, None);
            }
        }
    }

    fn instruction(
        &mut self,
        bits: u64,
        field: Immediate,
        kind: RelocationKind,
        mark: Option<RelocationKind>,
    ) {
        let (offset, mut bytes) = (self.buffer.position(), bits.to_le_bytes());
        field.store(&mut bytes, u64::from(self.target).wrapping_sub(offset.into()));
        self.buffer.bytes.extend_from_slice(&bytes[..field.size() as usize]);
        if self.is_relocated {
            let relocation =
                |kind, addend| Relocation { offset, kind, target: Symbol::Code, addend };
            let relocations = &mut self.buffer.settled_relocations;
            relocations.push(relocation(kind, self.target.into()));
            relocations.extend(mark.map(|mark| relocation(mark, 0)));
        }
    }
}

/// With `nop`, after a `c.nop` if need be. Only assembly can have left an odd byte to fill.
pub fn pad(bytes: &mut Vec<u8>, size: u32) {
    bytes.extend_from_slice(&[0][..size as usize & 1]);
    bytes.extend_from_slice(&[1, 0][..size as usize & 2]);
    (0..size / 4).for_each(|_| bytes.extend([0x13, 0, 0, 0]));
}
