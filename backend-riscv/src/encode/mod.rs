//! The assembler: turns instructions into bytes, compressed wherever that is possible, and into the
//! text of a listing. The text is that of the whole instruction, as an assembler takes it.
//!
//! Where the linker relaxes, calls and addresses are written in their longest form and marked. The
//! linker then removes bytes from the function, so each of its jumps gets a relocation too.

mod branches;
mod compress;
pub mod constants;
#[cfg(test)]
mod tests;

pub use branches::pad;
pub use compress::{compress, popular};

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{CodeBuffer, Elastics, SYMBOL_PLACEHOLDER};
use brine_middle::Features;
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::riscv::{self, Immediate};

use crate::Symbol;
use crate::features::Feature;
use crate::inst::{Form, Opcode, Operation, is_immediate, low_part};
use crate::registers::{Reg, SCRATCH, ZERO, name};

/// How one function is encoded.
#[derive(Clone, Copy)]
pub struct Mode {
    pub is_64: bool,
    pub features: Features,
    /// Whether calls and addresses are marked for the linker to shorten.
    pub relaxes: bool,
    /// Whether the code may run elsewhere than it is linked for, so that `gp` cannot stand in for `auipc`.
    pub may_move: bool,
    /// The size of each jump in a jump table: 2, 4 or 8.
    pub entry_bytes: u32,
    /// What returns from the function.
    pub exit: Opcode,
}

impl Mode {
    pub fn compresses(self) -> bool {
        Feature::Zca.is_in(self.features)
    }

    /// What the address of every instruction is a multiple of.
    pub fn instruction_align(self) -> u32 {
        if self.compresses() { 2 } else { 4 }
    }

    pub fn word_bytes(self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    fn relaxation_mark(self) -> RelocationKind {
        if self.compresses() { riscv::RELAX_COMPRESSED } else { riscv::RELAX }
    }
}

/// What the linker is to put into an instruction.
#[derive(Clone, Copy)]
pub struct Reference {
    pub kind: RelocationKind,
    /// How text asks for it, such as `%hi`.
    pub operator: &'static str,
    pub symbol: Symbol,
    pub addend: i64,
}

pub struct Assembler {
    buffer: CodeBuffer,
    pub mode: Mode,
    elastics: Elastics<branches::Placeholder>,
    /// Whether the linker may remove bytes from the function.
    pub may_shrink: bool,
}

deref_to_field!(Assembler, buffer: CodeBuffer);

impl Operation {
    pub fn encode(self) -> u32 {
        let [rd, rs1, rs2, rs3] = [self.dst, self.inputs[0], self.inputs[1], self.inputs[2]]
            .map(|reg| u32::from(reg.number()));
        let word = self.opcode.bits() | rd << 7 | rs1 << 15 | rs2 << 20 | rs3 << 27;
        let number = self.number as u32;
        match self.opcode.form() {
            Form::Immediate | Form::Load | Form::Count => word | number << 20,
            Form::Store => Immediate::StoreLow12.encode(word, number.into()),
            Form::Upper => word | number << 12,
            Form::ByteSelect => word | number << 30,
            Form::Atomic | Form::Reserve => word | number << 25,
            Form::Bare | Form::Unary | Form::Binary | Form::Ternary | Form::Truncating => word,
        }
    }

    pub fn text(self) -> String {
        use Opcode::{Addi, Jalr};
        let (dst, src) = (name(self.dst), name(self.inputs[0]));
        match (self.opcode, self.dst, self.inputs[0], self.number) {
            (Addi, _, ZERO, number) => format!("li {dst}, {number}"),
            (Addi, .., 0) => format!("mv {dst}, {src}"),
            (Jalr, ZERO, _, 0) => format!("jr {src}"),
            _ if self.opcode.form() == Form::Upper => {
                self.text_with(&format!("{:#x}", self.number & 0xf_ffff))
            }
            _ => self.text_with(&self.number.to_string()),
        }
    }

    fn text_with(self, number: &str) -> String {
        let (mnemonic, rd, [rs1, rs2, rs3]) =
            (self.opcode.name(), name(self.dst), self.inputs.map(name));
        let order = || ["", ".rl", ".aq", ".aqrl"][self.number as usize];
        match self.opcode.form() {
            Form::Bare => mnemonic.into(),
            Form::Unary => format!("{mnemonic} {rd}, {rs1}"),
            Form::Truncating => format!("{mnemonic} {rd}, {rs1}, rtz"),
            Form::Binary => format!("{mnemonic} {rd}, {rs1}, {rs2}"),
            Form::Ternary => format!("{mnemonic} {rd}, {rs1}, {rs2}, {rs3}"),
            Form::Immediate | Form::Count => format!("{mnemonic} {rd}, {rs1}, {number}"),
            Form::ByteSelect => format!("{mnemonic} {rd}, {rs1}, {rs2}, {number}"),
            Form::Upper => format!("{mnemonic} {rd}, {number}"),
            Form::Load => format!("{mnemonic} {rd}, {number}({rs1})"),
            Form::Store => format!("{mnemonic} {rs2}, {number}({rs1})"),
            Form::Atomic => format!("{mnemonic}{} {rd}, {rs2}, ({rs1})", order()),
            Form::Reserve => format!("{mnemonic}{} {rd}, ({rs1})", order()),
        }
    }
}

impl Assembler {
    pub fn new(mut buffer: CodeBuffer, mode: Mode) -> Assembler {
        buffer.align = mode.instruction_align();
        Assembler { buffer, mode, elastics: Elastics::default(), may_shrink: false }
    }

    pub fn emit(&mut self, operation: Operation) {
        self.list(|| operation.text());
        match compress(operation, self.mode) {
            Some(half) => self.bytes.extend_from_slice(&half.to_le_bytes()),
            None => self.word(operation.encode()),
        }
    }

    fn word(&mut self, word: u32) {
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }

    pub fn binary(&mut self, opcode: Opcode, dst: Reg, lhs: Reg, rhs: Reg) {
        self.emit(opcode.on(dst, &[lhs, rhs]));
    }

    pub fn immediate(&mut self, opcode: Opcode, dst: Reg, src: Reg, number: i64) {
        self.emit(opcode.on(dst, &[src]).with(number));
    }

    /// Copies a general register, or `bytes` of a float's.
    pub fn mov(&mut self, to: Reg, from: Reg, bytes: u8) {
        match (to.is_general(), bytes) {
            _ if to == from => {}
            (true, _) => self.immediate(Opcode::Addi, to, from, 0),
            (false, 8) => self.binary(Opcode::FsgnjD, to, from, from),
            (false, _) => self.binary(Opcode::FsgnjS, to, from, from),
        }
    }

    pub fn constant(&mut self, dst: Reg, value: i64) {
        let mut src = ZERO;
        for (opcode, number) in constants::steps(value, self.mode.is_64) {
            self.immediate(opcode, dst, src, number.into());
            src = dst;
        }
    }

    /// `dst = src + value`. A large value passes through the scratch register, which `src` is not.
    pub fn add_constant(&mut self, dst: Reg, src: Reg, value: i64) {
        if !is_immediate(value) {
            self.constant(SCRATCH, value);
            self.binary(Opcode::Add, dst, src, SCRATCH);
        } else if value != 0 || dst != src {
            self.immediate(Opcode::Addi, dst, src, value);
        }
    }

    /// A load into `reg` or a store of it, at any offset.
    pub fn access(&mut self, opcode: Opcode, reg: Reg, mut base: Reg, offset: i64) {
        if !is_immediate(offset) {
            self.add_constant(SCRATCH, base, offset - low_part(offset));
            base = SCRATCH;
        }
        self.emit(transfer(opcode, reg, base).with(low_part(offset)));
    }

    /// An instruction that the linker completes.
    pub fn refer(&mut self, operation: Operation, reference: Reference) {
        let Reference { operator, addend, .. } = reference;
        self.list(|| match (reference.symbol, addend, operation.opcode.form()) {
            (Symbol::Code, ..) => operation.text_with(&format!("{operator}(.-4)")),
            (.., Form::Binary) => format!("{}, {operator}({SYMBOL_PLACEHOLDER})", operation.text()),
            (_, 0, _) => operation.text_with(&format!("{operator}({SYMBOL_PLACEHOLDER})")),
            _ => operation.text_with(&format!("{operator}({SYMBOL_PLACEHOLDER}{addend:+})")),
        });
        self.relocate_relaxably(reference.kind, reference.symbol, addend);
        self.word(operation.encode());
    }

    /// A jump to a symbol that leaves the return address in `link`, which may be [`ZERO`].
    pub fn go_to_symbol(&mut self, link: Reg, symbol: Symbol, addend: i64) {
        self.list(|| match link {
            ZERO => format!("tail {SYMBOL_PLACEHOLDER}"),
            crate::registers::LINK => format!("call {SYMBOL_PLACEHOLDER}"),
            _ => format!("call {}, {SYMBOL_PLACEHOLDER}", name(link)),
        });
        self.relocate_relaxably(riscv::CALL, symbol, addend);
        let base = if link == ZERO { SCRATCH } else { link };
        self.word(Opcode::Auipc.on(base, &[]).encode());
        self.word(Opcode::Jalr.on(link, &[base]).encode());
    }

    fn relocate_relaxably(&mut self, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.relocate(kind, symbol, addend);
        if self.mode.relaxes && (kind == riscv::CALL || !self.mode.may_move) {
            self.buffer.relocate(self.mode.relaxation_mark(), Symbol::Code, 0);
            self.may_shrink = true;
        }
    }
}

/// A load into `reg` or a store of it. An `addi` counts as a load of the address.
pub fn transfer(opcode: Opcode, reg: Reg, base: Reg) -> Operation {
    match opcode.form() {
        Form::Store => opcode.on(ZERO, &[base, reg]),
        _ => opcode.on(reg, &[base]),
    }
}
