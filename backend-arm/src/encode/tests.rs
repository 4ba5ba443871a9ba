//! The encoder and the assembler against LLVM: its assembler must make the same bytes of the listing.
//! It picks the shortest forms too, so that is checked as well.

use std::process::Command;

use brine_backend_common::emit::{Assemble, CodeBuffer};
use brine_platform::ArmProfile;
use object::{Object, ObjectSection};

use super::immediates::{float_byte, float_of, modified};
use super::{List, Real, has_offset};
use crate::assemble::{Assembler, Mode};
use crate::features;
use crate::inst::AluOp::*;
use crate::inst::Direction::*;
use crate::inst::{
    Address, Alu, Cond, Flags, Literal, Operand, Place, Shift, Trait, Transfer, opcodes,
};
use crate::registers::{LINK, NONE, PC, Reg, STACK};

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

    fn reg(&mut self) -> Reg {
        Reg::general(self.pick(&[0, 2, 2, 2, 5, 5, 7, 7, 8, 12, 14]))
    }

    fn distinct(&mut self) -> [Reg; 4] {
        let mut numbers = vec![0, 1, 3, 6, 7, 9, 12, 14];
        [(); 4].map(|()| Reg::general(numbers.remove(self.below(numbers.len() as u32) as usize)))
    }

    fn alu(&mut self) -> Alu {
        let op = self.pick(&[And, Bic, Orr, Orr, Orn, Eor, Add, Add, Adc, Sbc, Sub, Sub, Rsb, Mul]);
        let shift = self.pick(&[Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror]);
        let is_move = matches!(op, Orr | Orn) && self.below(2) == 0;
        let is_comparison = matches!(op, And | Add | Sub) && self.below(4) == 0;
        let flags = if is_comparison { Flags::Set } else { self.pick(&[Flags::Set, Flags::Keep]) };
        let byte = self.pick(&[0, 1, 7, 8, 0x95, 254]);
        let rhs = match self.below(6) {
            _ if op == Mul => {
                return Alu {
                    op,
                    flags: Flags::Keep,
                    dst: self.reg(),
                    lhs: self.reg(),
                    rhs: self.reg().into(),
                };
            }
            0 => Operand::Imm(byte << self.below(24)),
            1 if matches!(op, Add | Sub) && flags == Flags::Keep => Operand::Imm(self.below(4096)),
            1 | 2 => Operand::Imm(byte * self.pick(&[1, 1, 1, 0x1_0001, 0x100_0100, 0x101_0101])),
            3 if is_move && op == Orr => Operand::ShiftedBy(self.reg(), shift, self.reg()),
            3 | 4 => self.reg().into(),
            _ => Operand::Shifted(self.reg(), shift, 1 + self.below(31) as u8),
        };
        let (dst, lhs) = (
            if is_comparison { NONE } else { self.reg() },
            if is_move { NONE } else { self.reg() },
        );
        Alu { op, flags, dst, lhs, rhs }
    }

    fn transfer(&mut self) -> Transfer {
        let (direction, bytes) = match self.pick(&[Load, LoadSigned, Store]) {
            LoadSigned => (LoadSigned, self.pick(&[1, 2])),
            direction => (direction, self.pick(&[1, 2, 4, 4, 8])),
        };
        let is_float = bytes == 8 || bytes == 4 && self.below(4) == 0;
        let reg = if is_float {
            Reg::vector(self.below(32) as u8 & !u8::from(bytes == 8))
        } else {
            self.reg()
        };
        let (base, index) = (self.reg(), (self.reg(), self.pick(&[0, 0, 1, 3])));
        let offset = self.pick(&[0, 1, 31, 32, 255, 256, -1, -63]) * self.pick(&[1, 2, 4]);
        let address = match Address::at(self.pick(&[base, base, STACK]), 0) {
            at if !is_float && self.below(3) == 0 => Address { index: Some(index), ..at },
            at if has_offset(true, reg, bytes as u8, false, offset) => at.plus(offset),
            at => at,
        };
        Transfer::new(direction, bytes, reg, address)
    }
}

fn assembler(profile: ArmProfile) -> Assembler {
    let features = features::parse(profile, "", "+vfp4").unwrap();
    let mode = Mode { features, is_for_speed: false, combines: false, has_far_tables: false };
    Assembler::new(CodeBuffer::new(0, true), mode)
}

/// Has LLVM assemble the listing, compares each line's bytes, and returns the listing.
fn check(a: Assembler, triple: &str) -> String {
    let mut ours = a.finish().expect("the tables reach").0;
    let listing = ours.settled_listing.take().unwrap();
    let text = listing.iter().map(|line| line.1.as_str()).collect::<Vec<_>>().join("\n");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), &text).unwrap();
    let mut tool = Command::new("llvm-mc-22");
    let features = if triple == "thumbv8a" { "-mattr=+crc,+fp-armv8" } else { "-mattr=" };
    tool.args([&format!("-triple={triple}"), features, "-filetype=obj", "a.s", "-o", "a.o"]);
    let Ok(output) = tool.current_dir(folder.path()).output() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs `llvm-mc-22`");
        eprintln!("skipped: `llvm-mc-22` is not installed");
        return text;
    };
    assert!(output.status.success(), "{:.2000}", String::from_utf8_lossy(&output.stderr));
    let bytes = std::fs::read(folder.path().join("a.o")).unwrap();
    let object = object::File::parse(&*bytes).unwrap();
    let theirs = object.section_by_name(".text").unwrap().data().unwrap();
    for (line, next) in listing.iter().zip(&listing[1..]) {
        let place = line.0 as usize..next.0 as usize;
        assert_eq!(ours.bytes[place.clone()], theirs[place], "{triple}: {}", line.1);
    }
    assert_eq!(ours.bytes, theirs);
    text
}

#[test]
fn data_processing_assembles_to_the_same_bytes() {
    let (mut a, mut operands) = (assembler(ArmProfile::V7A), Operands(1));
    for _ in 0..8000 {
        let (alu, cond) = (operands.alu(), operands.pick(&[Cond::Eq, Cond::Ne, Cond::Gt]));
        a.cond = (alu.flags == Flags::Keep && operands.below(2) == 0).then_some(cond);
        a.alu(alu);
        a.constant(operands.reg(), operands.pick(&[0, 255, 256, 257, 0xffff, !0xff, 0xab00_ab00]));
    }
    a.cond = None;
    for value in [4, 508, 512, 1020, 1024, 4095] {
        for (op, dst) in
            [(Add, STACK), (Sub, STACK), (Add, Reg::general(7)), (Add, Reg::general(8))]
        {
            a.alu(Alu { op, flags: Flags::Keep, dst, lhs: STACK, rhs: Operand::Imm(value) });
        }
    }
    check(a, "thumbv7a");
}

#[test]
fn transfers_assemble_to_the_same_bytes() {
    let (mut a, mut operands) = (assembler(ArmProfile::V7A), Operands(2));
    (0..4000).for_each(|_| a.emit(Real::Transfer(operands.transfer())));
    for _ in 0..300 {
        let ([base, reg, second, third], direction) =
            (operands.distinct(), operands.pick(&[Load, Store]));
        let transfer =
            |bytes, offset| Transfer::new(direction, bytes, reg, Address::at(base, offset));
        let stepping = transfer(operands.pick(&[1, 2, 4]), operands.pick(&[1, 4, 255, -255]));
        a.emit(Real::Stepping { transfer: stepping, is_after: operands.below(2) == 0 });
        a.emit(Real::Pair(transfer(4, operands.pick(&[0, 4, 1020, -1020])), second));
        let list: List = [reg, second, third].into_iter().collect();
        a.emit(Real::Multiple { direction, base, list, advances: true });
        a.emit(Real::Multiple { direction: Load, base: reg, list, advances: false });
        let list = operands.pick(&[list, List(0).with(reg)]);
        [Real::Push(list), Real::Pop(list), Real::Pop(list.without(LINK).with(PC))]
            .into_iter()
            .for_each(|it| a.emit(it));
        let count = 1 + operands.below(8) as u8;
        [Real::PushFloats(count), Real::PopFloats(count)].into_iter().for_each(|it| a.emit(it));
        a.emit(Real::Exchange { links: direction == Load, target: reg });
    }
    a.trap();
    check(a, "thumbv8a");
}

#[test]
fn each_row_of_the_table_assembles_to_the_same_bytes() {
    let (mut a, mut operands) = (assembler(ArmProfile::V7A), Operands(3));
    for (opcode, round) in
        opcodes::ALL.iter().flat_map(|&opcode| (0..24).map(move |round| (opcode, round)))
    {
        let is_double = round % 2 == 1 && opcode.mnemonic.contains('?');
        let reg = |(place, general)| match place {
            Place::Double(..) => Reg::vector(2 * operands.below(16) as u8),
            Place::Float(..) if is_double => Reg::vector(2 * operands.below(16) as u8),
            Place::Single(..) | Place::Float(..) => Reg::vector(operands.below(32) as u8),
            _ => general,
        };
        let regs: Vec<_> = opcode.registers().zip(Operands(round).distinct()).map(reg).collect();
        let start = operands.below(32);
        let number = match opcode.operands.iter().find(|place| place.is_number()) {
            Some(Place::Field | Place::FieldToEnd) => start + 32 * (1 + operands.below(32 - start)),
            Some(Place::Count) => 1 + start,
            Some(Place::Fraction) => operands.below(256),
            _ => start % 16,
        };
        a.cond = (round % 3 == 0 && opcode.traits.iter().all(|&it| it == Trait::Accumulates))
            .then_some(Cond::Lo);
        a.emit(Real::Table(crate::inst::Operation { is_double, ..opcode.on(&regs).with(number) }));
    }
    check(a, "thumbv8a");
}

#[test]
fn immediates_are_found_just_if_they_exist() {
    assert!((0..256).all(|byte| float_byte(float_of(byte).into()) == Some(byte)));
    assert_eq!([0.0, 0.1, 32.0, 1.03125, f64::NAN].map(float_byte), [None; 5]);
    assert_eq!([0x101, 0x8000_0001, 0x00ff_00fe, 0x1ff << 9].map(modified), [None; 4]);
}

/// Jumps of every reach, between literals that need pools of their own.
fn jumps_and_literals(profile: ArmProfile, has_saved_link: bool) -> Assembler {
    let (mut a, mut operands) = (assembler(profile), Operands(4));
    a.has_saved_link = has_saved_link;
    for gap in [1, 62, 63, 64, 125, 126, 127, 128, 129, 1021, 1022, 1023, 1024, 1025] {
        for (is_forward, kind) in
            [true, false].into_iter().flat_map(|it| (0..3).map(move |kind| (it, kind)))
        {
            let label = a.new_label();
            let skip =
                |a: &mut Assembler| (0..gap).for_each(|_| a.alu(Alu::mov(LINK, Reg::general(1))));
            a.literal(Reg::general(3), Literal::Number(0x1234_5678 + operands.below(40)));
            if !is_forward {
                a.bind(label);
                skip(&mut a);
            }
            match kind {
                0 => a.jump(label),
                1 => a.jump_if(operands.pick(&Cond::ALL), label),
                _ => {
                    a.alu(Alu::compare(Reg::general(5), Operand::Imm(0)));
                    a.jump_if(operands.pick(&[Cond::Eq, Cond::Ne]), label);
                }
            }
            if is_forward {
                skip(&mut a);
                a.bind(label);
            }
            a.alu(Alu::compare(Reg::general(1), Reg::general(2)));
        }
    }
    a
}

#[test]
fn jumps_and_literals_take_the_forms_that_reach() {
    let thumb2 = check(jumps_and_literals(ArmProfile::V7M, true), "thumbv7m");
    assert!(
        thumb2.contains("cbnz r5") && thumb2.contains("cmp r5, #0") && thumb2.contains("b .LS")
    );
    assert!(
        check(jumps_and_literals(ArmProfile::V8MBase, true), "thumbv8m.base").contains("cbz r5")
    );
    assert!(check(jumps_and_literals(ArmProfile::V6M, true), "thumbv6m").contains("bl .L"));
    let leaf = check(jumps_and_literals(ArmProfile::V6M, false), "thumbv6m");
    assert!(leaf.contains("pop {r0, pc}") && !leaf.contains("bl .L"));
}

#[test]
fn a_table_grows_with_its_farthest_target() {
    let table = |profile, has_far_tables, bytes: usize| {
        let mut a = assembler(profile);
        a.mode.has_far_tables = has_far_tables;
        let (back, on) = (a.here(), a.new_label());
        a.jump_table(Reg::general(2), vec![on, back, on]);
        a.raw(&format!(".space {bytes}"), &vec![0; bytes]);
        a.bind(on);
        a.ret();
        a
    };
    assert!(check(table(ArmProfile::V7M, false, 504), "thumbv7m").contains(".byte 255"));
    assert!(check(table(ArmProfile::V7M, false, 506), "thumbv7m").contains("tbh"));
    assert!(check(table(ArmProfile::V6M, false, 506), "thumbv6m").contains(".byte 255"));
    assert!(check(table(ArmProfile::V6M, false, 508), "thumbv6m").contains("ldrh"));
    assert!(table(ArmProfile::V7M, false, 1 << 17).finish().is_none());
    assert!(check(table(ArmProfile::V7M, true, 1 << 17), "thumbv7m").contains("tbb"));
}
