//! The encoder against LLVM: its assembler must make the same bytes of the listing.

use std::process::Command;

use brine_backend_common::emit::{Assemble, CodeBuffer};

use super::immediates::{self, Modified};
use super::{Assembler, Direction, FarBranches, Indexing, Large, Transfer};
use crate::inst::*;
use crate::registers::{Reg, STACK};

const FEATURES: &str = "-mattr=+v8.5a,+aes,+sha2,+sha3,+fullfp16,+fp16fml,+dotprod";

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

    /// Distinct, and none is the scratch register.
    fn generals(&mut self) -> [Reg; 4] {
        let first = self.below(7) as u8;
        [0, 8, 17, 24].map(|start| Reg::general(start + first))
    }

    fn number(&mut self) -> u64 {
        let run = (u64::MAX >> self.below(64)).rotate_left(self.below(64));
        let period = self.pick(&[2, 4, 8, 16, 32, 64]);
        let repeated = (0..64).step_by(period).map(|at| (run & u64::MAX >> (64 - period)) << at);
        let (random, small) = (self.0, u64::from(self.below(4096)));
        self.pick(&[repeated.sum(), run, random, small, small << 12, !small])
    }

    fn offset(&mut self) -> i64 {
        self.pick(&[0, 1, 8, -16, 255, 256, -256, -257, 504, 1008, 4095, 32760, 70000, 1 << 25])
    }
}

fn integer_instructions(a: &mut Assembler, o: &mut Operands) {
    use AluOp::*;
    let ([dst, lhs, rhs, _], size) = (o.generals(), o.pick(&[Size::W, Size::X]));
    let op = o.pick(&[Add, Sub, And, Orr, Eor, Bic, Orn, Eon]);
    let sets_flags = matches!(op, Add | Sub | And | Bic) && o.below(2) == 0;
    let (shift, count) = (o.pick(&[Shift::Lsl, Shift::Lsr, Shift::Asr]), o.below(size.bits()));
    let mut alu = |rhs| a.alu_with_flags(op, size, sets_flags, dst, lhs, rhs);
    alu(Operand::Shifted(rhs, if count == 0 { Shift::Lsl } else { shift }, count as u8));
    let number = o.number() & size.mask();
    if immediates::fits(op, size, number) {
        alu(Operand::Imm(number));
    }
    if op.is_arithmetic() {
        let extend = Extend::of(o.pick(&[8, 16, 32]), o.below(2) == 0).unwrap();
        alu(Operand::Extended(rhs, extend, o.below(5) as u8));
    }
    a.constant(dst, o.number());
    a.add_constant(o.pick(&[dst, STACK]), o.pick(&[lhs, STACK]), o.offset());
    let (start, width) = (count as u8, 1 + o.below(size.bits() - count) as u8);
    let (from, to) = o.pick(&[(start, 0), (0, start)]);
    let fill = o.pick(&[Fill::Sign, Fill::Keep, Fill::Zeros]);
    a.bitfield(fill, size, dst, lhs, Field { from, to, width });
    let floats = [1.5_f64.to_bits(), u64::from((-0.25_f32).to_bits()) * 0x1_0000_0001];
    for bits in [o.number(), o.pick(&floats)] {
        if Modified::of(bits).is_some() {
            a.pattern(Reg::vector(o.below(32) as u8), bits);
        }
    }
}

fn memory_instructions(a: &mut Assembler, o: &mut Operands) {
    use Large::*;
    let [reg, second, index, base] = o.generals();
    let direction = o.pick(&[Direction::Load, Direction::Store]);
    let general = Transfer { direction, bytes: 1 << o.below(4), reg };
    let vector = Transfer { direction, bytes: 1 << o.below(5), reg: Reg::vector(base.number()) };
    let signed = Transfer { direction: Direction::LoadSigned, bytes: 1 << o.below(3), reg };
    let indexing = o.pick(&[Indexing::After, Indexing::Never, Indexing::Before]);
    for transfer in [general, vector, signed] {
        a.access(transfer, o.pick(&[base, STACK]), o.offset());
        a.unscaled(transfer, base, i64::from(o.below(512)) - 256, indexing);
        let extend = o.pick(&[Extend::Uxtw, Extend::Sxtw, Extend::Uxtx]);
        a.access_indexed(transfer, base, Index { reg: index, extend, is_scaled: o.below(2) == 0 });
    }
    if general.bytes >= 4 {
        a.pair(general, second, base, o.offset(), indexing);
        a.exclusive(general, Some(second), o.below(2) == 0, base);
    }
    if vector.bytes >= 8 {
        a.pair(vector, Reg::vector(second.number()), base, o.offset(), indexing);
        a.bytewise(vector, base);
    }
    a.ordered(general, base);
    a.exclusive(general, None, o.below(2) == 0, base);
    let op = o.pick(&[Ldadd, Ldclr, Ldeor, Ldset, Ldsmax, Ldsmin, Ldumax, Ldumin, Swp]);
    let order = [o.below(2) == 0, o.below(2) == 0];
    a.large(o.pick(&[Some(op), None]), general.bytes, order, [reg, second, base]);
    a.prefetch(o.below(22) as u8, base);
}

fn branches(a: &mut Assembler, o: &mut Operands) {
    let (back, ahead, [reg, ..]) = (a.here(), a.new_label(), o.generals());
    let (size, is_zero) = (o.pick(&[Size::W, Size::X]), o.below(2) == 0);
    a.jump_if(Test::Flags(o.pick(&Cond::ALL)), o.pick(&[back, ahead]));
    a.jump_if(Test::Zero { size, reg, is_zero }, o.pick(&[back, ahead]));
    a.jump_if(Test::Bit { reg, bit: o.below(64) as u8, is_zero }, o.pick(&[back, ahead]));
    a.jump(o.pick(&[back, ahead]));
    a.go_to_register(is_zero, reg);
    a.ret();
    a.bind(ahead);
}

/// What LLVM makes of each line, unless it refuses that line.
fn assemble(lines: &[&str]) -> Option<Vec<Option<u32>>> {
    let folder = tempfile::tempdir().unwrap();
    let mut accepted = vec![true; lines.len()];
    loop {
        let kept =
            lines.iter().zip(&accepted).map(|(line, &is_kept)| if is_kept { line } else { "" });
        std::fs::write(folder.path().join("a.s"), kept.collect::<Vec<_>>().join("\n")).unwrap();
        let mut tool = Command::new("llvm-mc-22");
        tool.args(["-triple=aarch64", FEATURES, "-filetype=obj", "a.s", "-o", "a.o"]);
        let Ok(output) = tool.current_dir(folder.path()).output() else {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs `llvm-mc-22`");
            eprintln!("skipped: `llvm-mc-22` is not installed");
            return None;
        };
        if output.status.success() {
            break;
        }
        let errors = String::from_utf8(output.stderr).unwrap();
        let places = errors.lines().filter_map(|line| line.strip_prefix("a.s:")?.split_once(':'));
        let refused: Vec<usize> = places.map(|(number, _)| number.parse().unwrap()).collect();
        assert!(!refused.is_empty(), "{errors}");
        refused.into_iter().for_each(|number| accepted[number - 1] = false);
    }
    use object::{Object, ObjectSection};
    let bytes = std::fs::read(folder.path().join("a.o")).unwrap();
    let object = object::File::parse(&*bytes).unwrap();
    let mut words = object.section_by_name(".text").unwrap().data().unwrap().as_chunks().0.iter();
    let word = |(line, is_kept): (&&str, bool)| {
        (is_kept && !line.ends_with(':')).then(|| u32::from_le_bytes(*words.next().unwrap()))
    };
    Some(lines.iter().zip(accepted).map(word).collect())
}

#[test]
fn instructions_assemble_to_the_same_bytes() {
    let (mut a, mut operands) =
        (Assembler::new(CodeBuffer::new(0, true), FarBranches::default()), Operands(1));
    for _ in 0..1000 {
        integer_instructions(&mut a, &mut operands);
        memory_instructions(&mut a, &mut operands);
        branches(&mut a, &mut operands);
    }
    assert!(a.resolve_branches().is_ok());
    let listing = a.listing.take().unwrap();
    let Some(words) = assemble(&Vec::from_iter(listing.iter().map(|it| it.1.as_str()))) else {
        return;
    };
    for ((offset, text), word) in listing.iter().zip(words).filter(|it| !it.0.1.ends_with(':')) {
        let ours = u32::from_le_bytes(*a.bytes[*offset as usize..].first_chunk().unwrap());
        assert_eq!(Some(ours), word, "{text}");
    }
}

/// The table does not say which shapes an opcode has, so all are tried, and one at least must exist.
#[test]
fn each_row_of_the_table_assembles_to_the_same_bytes() {
    let mut operations = Vec::new();
    for &opcode in opcodes::ALL {
        let view = |(view, number): (&View, u8)| match view {
            View::No => None,
            _ if view.is_general() => Some(Reg::general(number)),
            _ => Some(Reg::vector(number)),
        };
        let regs: Vec<_> = opcode.operands.iter().zip([17, 2, 28, 9]).filter_map(view).collect();
        let lanes: &[u32] = match opcode.sizing {
            Sizing::Word => &[4, 8],
            Sizing::Precision | Sizing::Floats => &[2, 4, 8],
            _ => &[1, 2, 4, 8],
        };
        let is_scalar = matches!(opcode.sizing, Sizing::Word | Sizing::Precision);
        for &lane in lanes {
            let sizes = if is_scalar { vec![lane] } else { vec![lane, 8, 16] };
            // With one lane, the text of these rows would be that of another instruction.
            let needs_lanes = opcode.name.ends_with("_V") || opcode.operands.contains(&View::Bytes);
            let sizes = sizes.into_iter().filter(|&bytes| !needs_lanes || bytes > lane);
            for shape in sizes.map(|bytes| Shape::vector(lane, bytes)) {
                let names_a_lane = opcode.operands.contains(&View::Lane);
                let number = match opcode.number {
                    Number::Absent => 0,
                    Number::Lanes => names_a_lane.into(),
                    _ => 1,
                };
                operations.push(opcode.on(shape, &regs).with(number));
            }
        }
    }
    let texts: Vec<_> = operations.iter().map(Operation::text).collect();
    let Some(words) = assemble(&Vec::from_iter(texts.iter().map(String::as_str))) else { return };
    let judged: Vec<_> =
        operations.iter().zip(words).filter_map(|it| Some((it.0, it.1?))).collect();
    let wrong = judged.iter().filter(|(operation, word)| operation.encode() != *word);
    let wrong =
        wrong.map(|(operation, _)| format!("{}: {}", operation.opcode.name, operation.text()));
    let unjudged = opcodes::ALL.iter().filter(|&&row| judged.iter().all(|it| it.0.opcode != row));
    let faults: Vec<_> = wrong.chain(unjudged.map(|row| row.name.into())).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_branch_that_does_not_reach_goes_around_a_jump() {
    let encode = |far| {
        let mut a = Assembler::new(CodeBuffer::new(0, true), far);
        let end = a.new_label();
        a.jump_if(Test::Bit { reg: Reg::general(3), bit: 1, is_zero: true }, end);
        (0..9000).for_each(|_| a.ret());
        a.bind(end);
        a.resolve_branches().map(|()| a)
    };
    let listing =
        encode(encode(FarBranches::default()).err().unwrap()).ok().unwrap().buffer.listing.unwrap();
    assert_eq!([&listing[0].1, &listing[1].1], ["tbnz w3, #1, .+8", "b .L0"]);
}
