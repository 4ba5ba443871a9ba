//! The encoder against LLVM: its assembler must make the same bytes of the listing. It compresses
//! what it can, so that is checked too.

use std::process::Command;

use brine_backend_common::emit::{Assemble, CodeBuffer};
use brine_middle::Cond;
use object::{Object, ObjectSection};

use super::{Assembler, Mode};
use crate::features;
use crate::inst::Opcode::{self, *};
use crate::inst::{Form, Operation, Test, opcodes};
use crate::registers::{Reg, STACK, ZERO};

const UNCOMPRESSED: &str = "+m,+a,+d,+b,+zbc,+zbkb,+zbkx,+zknd,+zkne,+zknh,+zksed,+zksh";

/// A seeded source of operands that favours the boundaries between encodings.
struct Operands(u64);

impl Operands {
    fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn reg(&mut self, is_float: bool) -> Reg {
        let number = self.pick(&[1, 7, 8, 8, 10, 10, 15, 15, 15, 16, 31]);
        if is_float { Reg::vector(number) } else { Reg::general(number) }
    }

    fn operation(&mut self, opcode: Opcode, is_64: bool) -> Operation {
        // The parts of a float instruction's name say where its result and its inputs are.
        let parts: Vec<_> = opcode.name().split('.').collect();
        let is_float = |part: Option<&&str>| {
            let is_moved = parts[0] == "fmv" && part == Some(&"w");
            parts[0].starts_with('f') && (is_moved || part.is_none_or(|it| ["s", "d"].contains(it)))
        };
        let compares = ["feq", "flt", "fle"].contains(&parts[0]);
        let dst = self.reg(is_float(parts.get(1)) && !compares);
        let [a, b, c] = [(); 3].map(|()| self.reg(is_float(parts[1..].last())));
        let (base, scale) = (self.reg(false), self.pick(&[1, 1, 2, 4, 8, 16]));
        let base = self.pick(&[base, base, STACK]);
        let number = scale * self.pick(&[0, 1, 3, 15, 21, 31, 32, 42, 63, 64, 127, -1, -32, -33]);
        let width = if is_64 && !opcode.name().ends_with("iw") { 64 } else { 32 };
        match opcode.form() {
            Form::Bare => opcode.on(ZERO, &[]),
            Form::Unary | Form::Truncating => opcode.on(dst, &[a]),
            Form::Binary => opcode.on(dst, &[a, b]),
            Form::Ternary => opcode.on(dst, &[a, b, c]),
            Form::Immediate if opcode == Addi => {
                let (dst, src) = self.pick(&[(dst, a), (dst, ZERO), (dst, STACK), (STACK, STACK)]);
                opcode.on(dst, &[src]).with(number)
            }
            Form::Immediate => opcode.on(dst, &[a]).with(self.pick(&[number, 255, -2048])),
            Form::Count if opcode == Aes64ks1i => opcode.on(dst, &[a]).with(self.below(11).into()),
            Form::Count => opcode.on(dst, &[a]).with((1 + self.below(width - 1)).into()),
            Form::ByteSelect | Form::Atomic => opcode.on(dst, &[a, b]).with(self.below(4).into()),
            Form::Reserve => opcode.on(dst, &[a]).with(self.below(4).into()),
            Form::Upper => opcode.on(dst, &[]).with(self.pick(&[number, -0x8_0000, 0x7_ffff])),
            Form::Load => opcode.on(dst, &[base]).with(number),
            Form::Store => opcode.on(ZERO, &[base, b]).with(number),
        }
    }
}

fn exists(opcode: Opcode, is_64: bool) -> bool {
    let name = opcode.name();
    let only_32 = matches!(opcode, ZextHOn32 | Rev8On32 | Zip | Unzip)
        || name.starts_with("aes32")
        || name.starts_with("sha512") && opcode.form() == Form::Binary;
    let only_64 = matches!(opcode, Ld | Sd | Lwu | ZextHOn64 | Rev8On64 | FmvXD | FmvDX)
        || name.starts_with("aes64")
        || name.starts_with("sha512") && opcode.form() == Form::Unary
        || name.split('.').skip(1).any(|part| ["l", "lu", "uw"].contains(&part))
        || name.ends_with(".d") && !name.starts_with('f')
        || opcodes::ALL.iter().any(|&other| other != opcode && other.on_32_bits() == opcode);
    if is_64 { !only_32 } else { !only_64 }
}

fn assembler(is_64: bool, changes: &str) -> Assembler {
    let features = features::parse("", changes).unwrap();
    let mode = Mode { is_64, features, relaxes: false, may_move: false, entry_bytes: 2, exit: Ret };
    Assembler::new(CodeBuffer::new(0, true), mode)
}

/// Has LLVM assemble the listing, and compares each line's bytes.
fn check(a: Assembler, changes: &str) {
    let triple = if a.mode.is_64 { "-triple=riscv64" } else { "-triple=riscv32" };
    let mut ours = a.finish().ok().expect("the mode fits");
    let listing = ours.listing.take().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let text: Vec<_> = listing.iter().map(|line| line.1.as_str()).collect();
    std::fs::write(folder.path().join("a.s"), text.join("\n")).unwrap();
    let mut tool = Command::new("llvm-mc-22");
    tool.args([triple, &format!("-mattr={changes}"), "-filetype=obj", "a.s", "-o", "a.o"]);
    let Ok(output) = tool.current_dir(folder.path()).output() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs `llvm-mc-22`");
        return eprintln!("skipped: `llvm-mc-22` is not installed");
    };
    assert!(output.status.success(), "{:.2000}", String::from_utf8_lossy(&output.stderr));
    let bytes = std::fs::read(folder.path().join("a.o")).unwrap();
    let object = object::File::parse(&*bytes).unwrap();
    let theirs = object.section_by_name(".text").unwrap().data().unwrap();
    for (line, next) in listing.iter().zip(&listing[1..]) {
        let [start, end] = [line, next].map(|it| ours.final_offset(it.0) as usize);
        assert_eq!(ours.bytes[start..end], theirs[start..end], "{triple} {changes}: {}", line.1);
    }
    assert_eq!(ours.bytes, theirs);
}

#[test]
fn each_instruction_assembles_to_the_same_bytes() {
    let modes = [(false, ""), (false, ",+c"), (true, ",+c"), (false, ",+zcb"), (true, ",+zcb")];
    for (is_64, compression) in modes {
        let changes = format!("{UNCOMPRESSED}{compression}");
        let (mut a, mut operands) = (assembler(is_64, &changes), Operands(1));
        for &opcode in opcodes::ALL.iter().filter(|&&opcode| exists(opcode, is_64)) {
            let has_offset = matches!(opcode.form(), Form::Immediate | Form::Load | Form::Store);
            (0..if has_offset { 400 } else { 40 })
                .for_each(|_| a.emit(operands.operation(opcode, is_64)));
        }
        check(a, &changes);
    }
}

#[test]
fn branches_take_the_form_that_reaches() {
    use Cond::*;
    let (mut a, mut operands) = (assembler(false, "+c"), Operands(2));
    for gap in [0, 125, 126, 127, 128, 129, 1021, 1022, 1023, 1024, 1025, 2045, 2046, 2047, 2048] {
        for (is_forward, kind) in
            [true, false].into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)])
        {
            let label = a.new_label();
            let skip = |a: &mut Assembler| (0..gap).for_each(|_| a.ret());
            if !is_forward {
                a.bind(label);
                skip(&mut a);
            }
            let cond = operands.pick(&[Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe]);
            match kind {
                0 => a.jump(label),
                // Beyond its reach, LLVM would compress the opposite branch.
                1 if gap < 2000 => {
                    a.jump_if(Test::new(operands.pick(&[Eq, Ne]), Reg::general(9), ZERO), label)
                }
                _ => a.jump_if(Test::new(cond, operands.reg(false), operands.reg(false)), label),
            }
            if is_forward {
                skip(&mut a);
                a.bind(label);
            }
        }
    }
    check(a, "+c");
}

#[test]
fn jumps_beyond_a_mebibyte_go_through_a_register() {
    let encode = |entry_bytes| {
        let mut a = assembler(false, "+c");
        (a.listing, a.mode.entry_bytes) = (None, entry_bytes);
        let end = a.new_label();
        a.jump_if(Test::new(Cond::Eq, Reg::general(10), ZERO), end);
        a.jump_table(Reg::general(10), &[end]);
        a.raw("", &vec![0; 1 << 20]);
        a.bind(end);
        a.finish()
    };
    assert_eq!(encode(2).err().unwrap().entry_bytes, 8);
    let bytes = encode(8).ok().unwrap().bytes;
    let word = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap());
    // bnez a0, .+12; auipc t1, 0x100; jalr zero, 30(t1)
    assert_eq!([0, 4, 8].map(word), [0x0005_1663, 0x0010_0317, 0x01e3_0067]);
    assert_eq!(bytes.len(), 4 + 30 + (1 << 20));
}
