//! Parses the instructions that start-up code, trap handlers and `asm!` commonly have: those of RV32I,
//! M and Zicsr, with their pseudo-instructions. See [`InstructionParser`] for what it may decline.

use brine_backend_common::assembly::{InstructionParser, Output, Reach, Value};
use brine_platform::Cpu;
use brine_platform::relocation::{RelocationKind, riscv};

use crate::encode::{Mode, compress, popular, transfer};
use crate::features::{self, Feature};
use crate::inst::Opcode::{self, *};
use crate::inst::{Form, Operation, is_immediate, is_small, low_part};
use crate::registers::{LINK, Reg, SCRATCH, ZERO, name};

const BASE: &[Opcode] = &[
    Lui, Auipc, Lb, Lh, Lw, Lbu, Lhu, Sb, Sh, Sw, Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli,
    Srai, Add, Sub, Sll, Slt, Sltu, Xor, Srl, Sra, Or, And, Ret, Mret, Sret, Unimp, FenceTso,
];
const MULTIPLY: &[Opcode] = &[Mul, Mulh, Mulhu, Div, Divu, Rem, Remu];

/// Each with the 16-bit form that it may have.
const WITHOUT_OPERANDS: &[(&str, u32, Option<u16>)] = &[
    ("nop", 0x0000_0013, Some(0x0001)),
    ("ecall", 0x0000_0073, None),
    ("ebreak", 0x0010_0073, Some(0x9002)),
    ("wfi", 0x1050_0073, None),
    ("fence", 0x0ff0_000f, None),
    ("fence.i", 0x0000_100f, None),
];

#[rustfmt::skip]
const STATUS_REGISTERS: &[(&str, u32)] = &[
    ("sstatus", 0x100), ("sie", 0x104), ("stvec", 0x105), ("sscratch", 0x140), ("sepc", 0x141),
    ("scause", 0x142), ("stval", 0x143), ("sip", 0x144), ("satp", 0x180), ("mstatus", 0x300),
    ("misa", 0x301), ("medeleg", 0x302), ("mideleg", 0x303), ("mie", 0x304), ("mtvec", 0x305),
    ("mscratch", 0x340), ("mepc", 0x341), ("mcause", 0x342), ("mtval", 0x343), ("mip", 0x344),
    ("mcycle", 0xb00), ("minstret", 0xb02), ("mhartid", 0xf14),
];

/// The conditional branches: `funct3`, and whether the registers change places.
#[rustfmt::skip]
const BRANCHES: &[(&str, u32, bool)] = &[
    ("beq", 0, false), ("bne", 1, false), ("blt", 4, false), ("bge", 5, false), ("bltu", 6, false),
    ("bgeu", 7, false), ("bgt", 4, true), ("ble", 5, true), ("bgtu", 6, true), ("bleu", 7, true),
];

pub struct Parser {
    mode: Mode,
    /// What `.option push` has saved.
    saved: Vec<Mode>,
}

impl Parser {
    /// For RV32. It declines a CPU that may have other 16-bit forms than those of C and Zcb, or
    /// other ways to make a constant.
    pub fn new(cpu: Cpu) -> Option<Self> {
        let is_known = |change: &str| match change {
            "+b" | "+zbs" => false,
            "-relax" | "+zca" | "+zcb" | "+zcf" => true,
            _ => !["-", "+x", "+zc"].iter().any(|start| change.starts_with(start)),
        };
        let is_known = cpu.name.starts_with("generic") && cpu.features.split(',').all(is_known);
        let features = features::parse(cpu.name, cpu.features).ok().filter(|_| is_known)?;
        let mode = Mode {
            is_64: false,
            features,
            relaxes: false,
            may_move: false,
            entry_bytes: 2,
            exit: Ret,
        };
        Some(Self { mode, saved: Vec::new() })
    }

    fn emit(&self, operation: Operation, out: &mut dyn Output) -> Option<()> {
        // LLVM has 16-bit forms of its own for some that write no register or read only `zero`.
        let Operation { opcode, dst, inputs, .. } = operation;
        let is_hint = dst == ZERO && !matches!(opcode.form(), Form::Bare | Form::Store);
        let is_odd = is_hint && opcode != Jalr || opcode == Add && inputs[..2] == [ZERO; 2];
        if is_odd && self.mode.compresses() {
            return None;
        }
        self.either(operation.encode(), compress(operation, self.mode), out)
    }

    fn either(&self, word: u32, half: Option<u16>, out: &mut dyn Output) -> Option<()> {
        match half.filter(|_| self.mode.compresses()) {
            Some(half) => out.code(&half.to_le_bytes()),
            None => out.code(&word.to_le_bytes()),
        }
    }

    /// An instruction whose number is an expression, or a part of an address such as `%lo(x)`.
    fn with_number(&self, operation: Operation, text: &str, out: &mut dyn Output) -> Option<()> {
        let (form, opcode) = (operation.opcode.form(), operation.opcode);
        if let Some((operator, argument)) = text.strip_prefix('%').and_then(|it| it.split_once('('))
        {
            let kind = match (operator, form) {
                ("hi", _) if opcode == Lui => riscv::HI20,
                ("lo", Form::Immediate | Form::Load) => riscv::LO12_I,
                ("lo", Form::Store) => riscv::LO12_S,
                _ => return None,
            };
            let target = out.evaluate(argument.strip_suffix(')')?)?;
            return linked(operation, kind, target, out);
        }
        let number = out.constant(text)?;
        let number = match form {
            Form::Upper if (0..1 << 20).contains(&number) => number << 44 >> 44,
            Form::Count if (1..32).contains(&number) => number,
            Form::Immediate | Form::Load | Form::Store if is_immediate(number) => number,
            _ => return None,
        };
        self.emit(operation.with(number), out)
    }

    fn of_table(&self, mnemonic: &str, operands: &[&str], out: &mut dyn Output) -> Option<()> {
        let more = if Feature::M.is_in(self.mode.features) { MULTIPLY } else { &[] };
        let opcode = *BASE.iter().chain(more).find(|opcode| opcode.name() == mnemonic)?;
        match (opcode.form(), operands) {
            (Form::Bare, []) => self.emit(opcode.on(ZERO, &[]), out),
            (Form::Upper, [dst, number]) => {
                self.with_number(opcode.on(reg(dst)?, &[]), number, out)
            }
            (Form::Immediate | Form::Count, [dst, src, number]) => {
                self.with_number(opcode.on(reg(dst)?, &[reg(src)?]), number, out)
            }
            (Form::Binary, [dst, lhs, rhs]) => {
                self.emit(opcode.on(reg(dst)?, &[reg(lhs)?, reg(rhs)?]), out)
            }
            (Form::Load | Form::Store, [value, address]) => {
                self.at_address(opcode, reg(value)?, address, out)
            }
            _ => None,
        }
    }

    /// `address` is as in `4(sp)`.
    fn at_address(
        &self,
        opcode: Opcode,
        value: Reg,
        address: &str,
        out: &mut dyn Output,
    ) -> Option<()> {
        let (offset, base) = address.strip_suffix(')')?.rsplit_once('(')?;
        let offset = if offset.is_empty() { "0" } else { offset.trim_end() };
        self.with_number(transfer(opcode, value, reg(base.trim())?), offset, out)
    }

    fn jump_through(&self, link: Reg, target: &str, out: &mut dyn Output) -> Option<()> {
        match reg(target) {
            Some(base) => self.emit(Jalr.on(link, &[base]), out),
            None => self.at_address(Jalr, link, target, out),
        }
    }

    fn load_constant(&self, dst: Reg, value: i64, out: &mut dyn Output) -> Option<()> {
        let word = i32::try_from(value).or(u32::try_from(value).map(|it| it as i32)).ok()?;
        let (low, zeros) = (low_part(word.into()), word.trailing_zeros());
        if is_immediate(word.into()) {
            return self.emit(Addi.on(dst, &[ZERO]).with(low), out);
        }
        if low != 0 && is_small((word >> zeros).into()) {
            self.emit(Addi.on(dst, &[ZERO]).with((word >> zeros).into()), out)?;
            return self.emit(Slli.on(dst, &[dst]).with(zeros.into()), out);
        }
        self.emit(Lui.on(dst, &[]).with((word.wrapping_sub(low as i32) >> 12).into()), out)?;
        if low == 0 { Some(()) } else { self.emit(Addi.on(dst, &[dst]).with(low), out) }
    }

    /// A jump or a branch, each of whose forms comes with the relocation of its field.
    fn jump(
        &self,
        (word, kind, reach): (u32, RelocationKind, Reach),
        short: Option<(u16, RelocationKind)>,
        target: &str,
        out: &mut dyn Output,
    ) -> Option<()> {
        let target = out.label(target)?;
        let short = short.filter(|_| self.mode.compresses() && !out.is_far());
        let (kind, reach) = short.map_or((kind, reach), |(_, kind)| (kind, Reach::Near));
        out.refer(kind, target, reach)?;
        self.either(word, short.map(|(half, _)| half), out)
    }

    fn jump_and_link(&self, link: Reg, target: &str, out: &mut dyn Output) -> Option<()> {
        let short = [(ZERO, 0xa001), (LINK, 0x2001)].into_iter().find(|it| it.0 == link);
        let long = (0x6f | u32::from(link.number()) << 7, riscv::JAL, Reach::Anywhere);
        self.jump(long, short.map(|(_, half)| (half, riscv::RVC_JUMP)), target, out)
    }

    fn branch(&self, mnemonic: &str, operands: &[&str], out: &mut dyn Output) -> Option<()> {
        let (mnemonic, lhs, rhs, target) = match (mnemonic.strip_suffix('z'), operands) {
            (Some(stem), [lhs, target]) if !stem.ends_with('u') => (stem, reg(lhs)?, ZERO, target),
            (None, [lhs, rhs, target]) => (mnemonic, reg(lhs)?, reg(rhs)?, target),
            _ => return None,
        };
        let &(_, funct3, is_reversed) = BRANCHES.iter().find(|row| row.0 == mnemonic)?;
        let [lhs, rhs] = if is_reversed { [rhs, lhs] } else { [lhs, rhs] };
        let tested = if rhs == ZERO { Some(lhs) } else { (lhs == ZERO).then_some(rhs) };
        let short = tested.and_then(popular).filter(|_| funct3 < 2);
        let short = short.map(|reg| ((0xc001 | funct3 << 13 | reg << 7) as u16, riscv::RVC_BRANCH));
        let [rs1, rs2] = [lhs, rhs].map(|reg| u32::from(reg.number()));
        let word = 0x63 | funct3 << 12 | rs1 << 15 | rs2 << 20;
        self.jump((word, riscv::BRANCH, Reach::Near), short, target, out)
    }
}

impl InstructionParser for Parser {
    fn instruction(
        &mut self,
        mnemonic: &str,
        operands: &[&str],
        out: &mut dyn Output,
    ) -> Option<()> {
        if let Some(&(_, word, half)) = WITHOUT_OPERANDS.iter().find(|row| row.0 == mnemonic)
            && operands.is_empty()
        {
            return self.either(word, half, out);
        }
        match (mnemonic, operands) {
            ("mv", [dst, src]) => self.emit(Addi.on(reg(dst)?, &[reg(src)?]), out),
            ("not", [dst, src]) => self.emit(Xori.on(reg(dst)?, &[reg(src)?]).with(-1), out),
            ("neg", [dst, src]) => self.emit(Sub.on(reg(dst)?, &[ZERO, reg(src)?]), out),
            ("seqz", [dst, src]) => self.emit(Sltiu.on(reg(dst)?, &[reg(src)?]).with(1), out),
            ("snez", [dst, src]) => self.emit(Sltu.on(reg(dst)?, &[ZERO, reg(src)?]), out),
            ("sltz", [dst, src]) => self.emit(Slt.on(reg(dst)?, &[reg(src)?, ZERO]), out),
            ("sgtz", [dst, src]) => self.emit(Slt.on(reg(dst)?, &[ZERO, reg(src)?]), out),
            ("li", [dst, value]) => self.load_constant(reg(dst)?, out.constant(value)?, out),
            // Code for bare metal is not position-independent, so the two are the same.
            ("la" | "lla", [dst, address]) => {
                let (dst, address, start) = (reg(dst)?, out.evaluate(address)?, out.here());
                linked(Auipc.on(dst, &[]), riscv::PCREL_HI20, address, out)?;
                out.refer(riscv::PCREL_LO12_I, start, Reach::Linked)?;
                out.code(&Addi.on(dst, &[dst]).encode().to_le_bytes())
            }
            ("call" | "tail", [target]) => {
                let (base, link) = if mnemonic == "call" { (LINK, LINK) } else { (SCRATCH, ZERO) };
                let is_name =
                    target.starts_with(|c: char| c.is_ascii_alphabetic() || "_\"".contains(c));
                let target = out.label(target).filter(|_| is_name)?;
                out.refer(riscv::CALL, target, Reach::Anywhere)?;
                let pair = [Auipc.on(base, &[]), Jalr.on(link, &[base])];
                out.code(pair.map(|it| it.encode().to_le_bytes()).as_flattened())
            }
            ("j", [target]) => self.jump_and_link(ZERO, target, out),
            ("jal", [target]) => self.jump_and_link(LINK, target, out),
            ("jal", [link, target]) => self.jump_and_link(reg(link)?, target, out),
            ("jr", [target]) => self.jump_through(ZERO, target, out),
            ("jalr", [target]) => self.jump_through(LINK, target, out),
            ("jalr", [link, target]) => self.jump_through(reg(link)?, target, out),
            ("fence", [before, after]) => {
                let word = 0x0f | accesses(before)? << 24 | accesses(after)? << 20;
                out.code(&word.to_le_bytes())
            }
            _ if mnemonic.starts_with("csr") => status_access(&mnemonic[3..], operands, out),
            _ if mnemonic.starts_with('b') => self.branch(mnemonic, operands, out),
            _ => self.of_table(mnemonic, operands, out),
        }
    }

    fn directive(&mut self, name: &str, operands: &[&str], _: &mut dyn Output) -> Option<()> {
        let compression = features::only(Feature::C).0 | features::only(Feature::Zcb).0;
        match (name, operands) {
            (".option", ["push"]) => self.saved.push(self.mode),
            (".option", ["pop"]) => self.mode = self.saved.pop()?,
            (".option", ["norelax"]) => {}
            (".option", ["norvc"]) => self.mode.features.0 &= !compression,
            // The object's attributes are those of the CPU, so this may only take extensions away.
            (".attribute", ["arch", quoted]) => {
                let letters = quoted.strip_prefix("\"rv32i")?.strip_suffix('"')?;
                let letters = Vec::from_iter(letters.chars().map(|letter| format!("+{letter}")));
                let mut known = ["+m", "+a", "+f", "+d", "+c"].into_iter();
                letters.iter().try_for_each(|it| known.find(|known| known == it).map(drop))?;
                let features = features::parse("", &letters.join(",")).ok();
                self.mode.features = features.filter(|it| it.0 & !self.mode.features.0 == 0)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn padding(&self, size: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        crate::encode::pad(&mut bytes, size as u32);
        bytes
    }

    fn dwarf_register(&self, name: &str) -> Option<u8> {
        reg(name).map(Reg::number)
    }
}

fn reg(text: &str) -> Option<Reg> {
    let is_named = |&reg: &Reg| match text.strip_prefix('x') {
        Some(number) => number == reg.number().to_string(),
        None => name(reg) == text || text == "fp" && reg == crate::registers::FRAME,
    };
    (0..32).map(Reg::general).find(is_named)
}

/// An instruction that the linker completes.
fn linked(
    operation: Operation,
    kind: RelocationKind,
    target: Value,
    out: &mut dyn Output,
) -> Option<()> {
    out.refer(kind, target, Reach::Linked)?;
    out.code(&operation.encode().to_le_bytes())
}

/// The four bits of a fence's operand, such as `rw`.
fn accesses(mut text: &str) -> Option<u32> {
    let mut take = |letter| text.strip_prefix(letter).map(|rest| text = rest).is_some();
    let bits = "iorw".chars().fold(0, |bits, letter| bits << 1 | u32::from(take(letter)));
    (text.is_empty() && bits != 0).then_some(bits)
}

/// `csrrw` and its relatives. `kind` is what follows `csr` in the mnemonic.
fn status_access(kind: &str, operands: &[&str], out: &mut dyn Output) -> Option<()> {
    let (kind, dst, status, src) = match (kind, operands) {
        ("r", [dst, status]) => ("s", reg(dst)?, status, &"zero"),
        (_, [status, src]) => (kind, ZERO, status, src),
        (_, [dst, status, src]) => (kind.strip_prefix('r')?, reg(dst)?, status, src),
        _ => return None,
    };
    let operation = kind.strip_suffix('i').unwrap_or(kind);
    let funct3 = 1 + ["w", "s", "c"].iter().position(|&it| it == operation)? as u32;
    let mut number = |text, limit| u32::try_from(out.constant(text)?).ok().filter(|&it| it < limit);
    let (funct3, src) = match reg(src) {
        Some(src) if operation == kind => (funct3, src.number().into()),
        Some(_) => return None,
        None => (funct3 + 4, number(src, 32)?),
    };
    let named = STATUS_REGISTERS.iter().find(|row| row.0 == *status).map(|row| row.1);
    let status = named.or_else(|| number(status, 1 << 12))?;
    let word = status << 20 | src << 15 | funct3 << 12 | u32::from(dst.number()) << 7 | 0x73;
    out.code(&word.to_le_bytes())
}
