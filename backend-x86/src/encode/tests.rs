//! The encoder against binutils: the bytes, and the listing once `as` has assembled it, must
//! disassemble alike, and ours must be no longer.

use std::process::Command;

use brine_backend_common::emit::{Assemble, CodeBuffer};

use super::Assembler;
use crate::inst::*;
use crate::registers::{Reg, X86Reg};

const SIZES: [Size; 4] = [Size::B8, Size::B16, Size::B32, Size::B64];

/// A seeded source of operands that favours the boundaries between encodings.
struct Operands(u64);

impl Operands {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn general(&mut self) -> Reg {
        Reg::general(self.below(16) as u8)
    }

    fn vector(&mut self) -> Reg {
        Reg::vector(self.below(16) as u8)
    }

    fn immediate(&mut self, size: Size) -> i32 {
        let value =
            self.pick(&[0, 1, -1, 64, 127, 128, -128, -129, 4096, 32767, i32::MAX, i32::MIN]);
        size.sign_extend(value as u64) as i32
    }

    fn address(&mut self) -> Address {
        let base = match self.below(12) {
            0 => Base::Zero,
            1 => Base::Thread,
            _ => Base::Reg(self.general()),
        };
        let index = Some(self.general()).filter(|&reg| reg != Reg::RSP && self.below(2) == 0);
        let shift = if index.is_some() { self.below(4) as u8 } else { 0 };
        Address { base, index, shift, offset: self.immediate(Size::B32) }
    }

    fn reg_mem(&mut self) -> RegMem {
        if self.below(2) == 0 { self.general().into() } else { self.address().into() }
    }

    fn reg_imm(&mut self, size: Size) -> RegImm {
        if self.below(2) == 0 { self.general().into() } else { self.immediate(size).into() }
    }

    fn count(&mut self) -> Option<u8> {
        self.pick(&[None, Some(1), Some(2), Some(31)])
    }
}

fn integer_instructions(a: &mut Assembler, o: &mut Operands) {
    use AluOp::*;
    let size = o.pick(&SIZES);
    let (wide, full) = (size.max(Size::B16), size.widened());
    let op = o.pick(&[Add, Or, Adc, Sbb, And, Sub, Xor, Cmp]);
    let cond = o.pick(&Cond::ALL);
    a.mov(size, o.reg_mem(), o.general());
    a.mov(size, o.address(), o.immediate(size));
    a.mov(size, o.general(), o.address());
    a.mov_constant(o.general(), o.pick(&[0, 1 << 31, 1 << 32, u64::MAX, !0 << 31, !0 << 32]));
    let signedness = o.pick(&[Signedness::Signed, Signedness::Unsigned]);
    a.extend(signedness, o.pick(&SIZES[..3]), full, o.general(), o.reg_mem());
    a.lea(full, o.general(), Address { base: Base::Reg(o.general()), ..o.address() });
    a.alu(op, size, o.reg_mem(), o.reg_imm(size));
    a.alu(op, size, o.general(), o.address());
    a.step(o.pick(&[true, false]), size, o.reg_mem());
    a.test(size, o.reg_mem(), o.reg_imm(size));
    let bit_op = o.pick(&[BitOp::Test, BitOp::Set, BitOp::Reset, BitOp::Complement]);
    a.bit(bit_op, wide, o.reg_mem(), o.general().into());
    a.bit(bit_op, wide, o.reg_mem(), (o.below(16) as i32).into());
    let unary = [UnaryOp::Not, UnaryOp::Neg, UnaryOp::Mul, UnaryOp::SignedMul];
    a.unary(o.pick(&unary), size, o.reg_mem());
    a.unary(o.pick(&[UnaryOp::Div, UnaryOp::SignedDiv]), size, o.reg_mem());
    a.multiply(wide, o.general(), o.reg_mem());
    a.multiply_by(wide, o.general(), o.reg_mem(), o.immediate(wide));
    a.spread_sign(full);
    let shifts = [ShiftOp::Rol, ShiftOp::Ror, ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar];
    a.shift(o.pick(&shifts), size, o.reg_mem(), o.count());
    a.double_shift(o.pick(&[true, false]), wide, o.general(), o.general(), o.count());
    a.byte_swap(full, o.general());
    a.set(cond, o.reg_mem());
    a.cmov(cond, wide, o.general(), o.reg_mem());
    a.exchange(size, o.address().into(), o.general());
    a.lock();
    a.exchange_add(size, o.address(), o.general());
    a.compare_exchange(size, o.address(), o.general());
    a.compare_exchange_pair(o.address());
    a.push(o.general());
    a.pop(o.general());
    a.call_indirect(o.reg_mem());
    a.jump_indirect(o.reg_mem());
    a.zero_upper_halves();
    a.trap();
    a.ret();
}

/// An instance of `opcode` whose operands have the classes that its mnemonic implies.
fn table_instruction(opcode: &'static Opcode, o: &mut Operands) -> TableInst {
    let name = opcode.mnemonic;
    let is_integer = opcode.writes_flags && opcode.form != Form::Test || name.ends_with('x');
    let is_move = matches!(name, "movd" | "movq");
    let general_rm = is_integer || is_move || name.starts_with("cvtsi");
    let general_reg = is_integer || name.starts_with("cvtt") || name == "pmovmskb";
    let memory_only = matches!(name, "movss" | "movsd") || matches!(opcode.form, Form::Memory(_));
    let rm = match (memory_only || !opcode.register_only && o.below(2) == 0, general_rm) {
        (true, _) => o.address().into(),
        (false, true) => o.general().into(),
        (false, false) => RegMem::Reg(o.vector()),
    };
    let lengths = [Length::L128, Length::L256, Length::L512];
    let length = if name.ends_with("ps") { o.pick(&lengths) } else { Length::L128 };
    let inst = TableInst::new(opcode, length, length != Length::L128 || o.below(2) == 0, rm);
    let mut reg = || if general_reg { o.general() } else { o.vector() };
    let (dst, other) = (reg(), reg());
    let inst = match opcode.form {
        Form::Binary if inst.encoding == Encoding::Legacy => inst.dst(dst).first(dst),
        Form::Binary | Form::BinaryReversed => inst.dst(dst).first(other),
        Form::Ternary => inst.dst(dst).first(dst).second(other),
        Form::ToRm | Form::Test => inst.first(other),
        Form::Memory(_) => inst,
        _ => inst.dst(dst),
    };
    let has_immediate = opcode.map == Map::M0F3A || matches!(opcode.byte, 0x70 | 0xC2);
    if has_immediate { inst.immediate(o.below(8) as u8) } else { inst }
}

fn run(program: &str, arguments: &[&str], folder: &tempfile::TempDir) -> Option<String> {
    let Ok(output) = Command::new(program).args(arguments).current_dir(folder).output() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{program} is missing");
        eprintln!("skipped: {program} is missing");
        return None;
    };
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The length and the text of each instruction in a disassembly, padding apart.
fn instructions(disassembly: &str) -> Vec<(usize, &str)> {
    let lines = disassembly.lines().filter_map(|line| line.split_once(":\t")?.1.split_once('\t'));
    let lines = lines.filter(|(_, text)| !text.contains("nop") && *text != "xchg   ax,ax");
    lines.map(|(bytes, text)| (bytes.split_whitespace().count(), text)).collect()
}

fn check(assembler: Assembler) -> Option<()> {
    let code = assembler.finish();
    let mut text = String::from(".intel_syntax noprefix\n");
    text.extend(code.listing.unwrap().into_iter().map(|(_, line)| line + "\n"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ours.bin"), code.bytes).unwrap();
    std::fs::write(folder.path().join("listing.s"), text).unwrap();
    run("as", &["listing.s", "-o", "listing.o"], &folder)?;
    run("objcopy", &["-Obinary", "-j.text", "listing.o", "theirs.bin"], &folder)?;
    let disassemble =
        |file| run("objdump", &["-D", "-bbinary", "-mi386:x86-64", "-Mintel", "-w", file], &folder);
    let (ours, theirs) = (disassemble("ours.bin")?, disassemble("theirs.bin")?);
    let (ours, theirs) = (instructions(&ours), instructions(&theirs));
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(ours.1, theirs.1);
        // `as` knows second opcodes for these, which sometimes have a shorter prefix.
        let is_exempt = ours.1.starts_with("vmov") || ours.1.starts_with("movq");
        assert!(is_exempt || ours.0 <= theirs.0, "{} has a shorter encoding", ours.1);
    }
    assert!(!ours.is_empty() && ours.len() == theirs.len());
    Some(())
}

#[test]
fn integer_forms() {
    let (mut assembler, mut operands) = (Assembler::new(CodeBuffer::new(0, true)), Operands(1));
    (0..600).for_each(|_| integer_instructions(&mut assembler, &mut operands));
    check(assembler);
}

#[test]
fn table_forms() {
    let (mut assembler, mut operands) = (Assembler::new(CodeBuffer::new(0, true)), Operands(2));
    for opcode in scalar_opcodes::all() {
        (0..80).for_each(|_| assembler.table(&table_instruction(opcode, &mut operands)));
    }
    check(assembler);
}

#[test]
fn jumps_reach_their_labels() {
    let (mut assembler, mut o) = (Assembler::new(CodeBuffer::new(0, true)), Operands(3));
    let labels: Vec<_> = (0..2000).map(|_| assembler.new_label()).collect();
    for (position, &label) in labels.iter().enumerate() {
        assembler.bind(label);
        (0..o.below(12)).for_each(|_| assembler.push(o.general()));
        let target = labels[(position + o.below(30)).saturating_sub(15).min(labels.len() - 1)];
        match o.below(2) {
            0 => assembler.jump(target),
            _ => assembler.jump_if(o.pick(&Cond::ALL), target),
        }
    }
    assembler.align(16);
    assembler.ret();
    check(assembler);
}
