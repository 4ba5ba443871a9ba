//! Parses the instructions that start-up code, handlers and `asm!` for Cortex-M commonly have, outside
//! IT blocks. See [`InstructionParser`] for what it may decline.

use brine_backend_common::assembly::{InstructionParser, Output, Reach, Value};
use brine_middle::Features;
use brine_platform::relocation::arm::{self, Immediate};
use brine_platform::relocation::{RelocationKind, Value::Callee};
use brine_platform::{ArmProfile, Cpu};

use crate::encode::Encoding::{self, Long, Short};
use crate::encode::immediates::modified;
use crate::encode::{List, Real, has_offset};
use crate::features::{self, Feature};
use crate::inst::{Address, Alu, AluOp, Cond, Direction, Flags, Operand, Shift, Transfer};
use crate::registers::{IP, LINK, NONE, PC, Reg, STACK, is_low};

const HINTS: [&str; 5] = ["nop", "yield", "wfe", "wfi", "sev"];
const BARRIERS: [&str; 3] = ["dsb", "dmb", "isb"];
/// The instructions that have only a byte.
const CALLS: [(&str, u16); 3] = [("bkpt", 0xbe00), ("udf", 0xde00), ("svc", 0xdf00)];
const SHIFTS: [(&str, Shift); 3] = [("lsl", Shift::Lsl), ("lsr", Shift::Lsr), ("asr", Shift::Asr)];

#[rustfmt::skip]
const OPERATIONS: [(&str, AluOp); 9] = [
    ("add", AluOp::Add), ("sub", AluOp::Sub), ("and", AluOp::And), ("orr", AluOp::Orr),
    ("eor", AluOp::Eor), ("bic", AluOp::Bic), ("adc", AluOp::Adc), ("sbc", AluOp::Sbc),
    ("rsb", AluOp::Rsb),
];

/// The registers of `mrs` and `msr`, and whether only cores with Thumb-2 have them.
#[rustfmt::skip]
const SPECIAL_REGISTERS: [(&str, u32, bool); 8] = [
    ("ipsr", 5, false), ("msp", 8, false), ("psp", 9, false), ("primask", 16, false),
    ("basepri", 17, true), ("basepri_max", 18, true), ("faultmask", 19, true),
    ("control", 20, false),
];

pub struct Parser {
    features: Features,
}

impl Parser {
    /// It declines Cortex-A, whose text may be A32.
    pub fn new(profile: ArmProfile, cpu: Cpu) -> Option<Self> {
        let features = features::parse(profile, cpu.name, cpu.features).ok()?;
        (!profile.has_arm_state()).then_some(Self { features })
    }

    fn has_thumb2(&self) -> bool {
        Feature::Thumb2.is_in(self.features)
    }

    /// Its shortest form, if the core has that.
    fn fitting(&self, real: Real) -> Option<Encoding> {
        Some(real.encode(false)).filter(|it| it.size() == 2 || self.has_thumb2())
    }

    fn system(&self, mnemonic: &str, operands: &[&str], out: &mut dyn Output) -> Option<Encoding> {
        let position = |names: &[&str]| names.iter().position(|&it| it == mnemonic);
        let special = |text: &str| {
            let row = SPECIAL_REGISTERS.iter().find(|row| row.0.eq_ignore_ascii_case(text))?;
            (!row.2 || self.has_thumb2()).then_some(row.1)
        };
        let number = |text| ordinary(text).map(|reg| u32::from(reg.number()));
        Some(match (mnemonic, operands) {
            ("mrs", [dst, src]) => Long(0xf3ef_8000 | number(dst)? << 8 | special(src)?),
            ("msr", [dst, src]) => Long(0xf380_8800 | number(src)? << 16 | special(dst)?),
            ("cpsie" | "cpsid", [mask @ ("i" | "f")]) => {
                Short(0xb660 | u16::from(mnemonic == "cpsid") << 4 | 1 << u16::from(*mask == "i"))
            }
            ("bx" | "blx", [target]) => {
                Real::Exchange { links: mnemonic == "blx", target: ordinary(target)? }.encode(false)
            }
            (_, [] | ["sy" | "SY"]) if BARRIERS.contains(&mnemonic) => {
                Long(0xf3bf_8f4f + 16 * position(&BARRIERS)? as u32)
            }
            (_, []) => Short(0xbf00 | (position(&HINTS)? as u16) << 4),
            (_, [byte]) => {
                let &(_, bits) = CALLS.iter().find(|row| row.0 == mnemonic)?;
                let byte = out.constant(byte.strip_prefix('#').unwrap_or(byte))?;
                Short(bits | u16::from(u8::try_from(byte).ok()?))
            }
            _ => return None,
        })
    }

    /// `stem` is the mnemonic without the `s` that sets the flags.
    fn data_processing(
        &self,
        (stem, flags): (&str, Flags),
        operands: &[&str],
        out: &mut dyn Output,
    ) -> Option<Encoding> {
        let (last, registers) = operands.split_last()?;
        let rhs = match last.strip_prefix('#') {
            Some(number) => Operand::Imm(out.constant(number)?.try_into().ok()?),
            None => Operand::Reg(reg(last)?),
        };
        let (dst, lhs) = match registers {
            [both] => (reg(both)?, reg(both)?),
            [dst, lhs] => (reg(dst)?, reg(lhs)?),
            _ => return None,
        };
        let is_unary = registers.len() == 1;
        let alu = match (stem, rhs, SHIFTS.iter().find(|row| row.0 == stem)) {
            (_, Operand::Imm(count @ 1..32), Some(&(_, shift))) => {
                Alu { flags, ..Alu::mov(dst, Operand::Shifted(lhs, shift, count as u8)) }
            }
            ("mov", ..) if is_unary => Alu { flags, ..Alu::mov(dst, rhs) },
            ("mvn", ..) if is_unary => Alu { op: AluOp::Orn, flags, ..Alu::mov(dst, rhs) },
            ("rsb", ..) if is_unary => return None,
            ("cmp", ..) if is_unary && flags == Flags::Keep => Alu::compare(lhs, rhs),
            ("tst", ..) if is_unary && flags == Flags::Keep => {
                Alu { op: AluOp::And, ..Alu::compare(lhs, rhs) }
            }
            _ => Alu { op: OPERATIONS.iter().find(|row| row.0 == stem)?.1, flags, dst, lhs, rhs },
        };

        let is_sum = matches!(stem, "add" | "sub");
        let uses = |it: Reg| [dst, lhs].contains(&it) || rhs == Operand::Reg(it);
        let may_use_stack = alu.as_copy().is_some() || is_sum && alu.is_short() && alu.lhs == STACK;
        match rhs {
            _ if uses(PC) || uses(STACK) && !may_use_stack => None,
            // LLVM exchanges the inputs of some of these for a shorter form.
            Operand::Reg(rhs) if alu.lhs != NONE && alu.dst == rhs && lhs != rhs => None,
            Operand::Reg(_) if is_sum && (flags == Flags::Keep && uses(STACK)) => None,
            // With one register, the form that has a whole byte is taken for small numbers too.
            Operand::Imm(small @ ..8)
                if is_sum && is_unary && flags == Flags::Set && is_low(dst) =>
            {
                let bits = if stem == "add" { 0x3000 } else { 0x3800 };
                Some(Short(bits | u16::from(dst.number()) << 8 | small as u16))
            }
            // LLVM turns these into the opposite operation.
            Operand::Imm(0x8000_0000..) if is_sum || stem == "cmp" => None,
            Operand::Imm(half @ 0x100..=0xffff) if stem == "mov" && flags == Flags::Keep => {
                self.fitting(Real::MoveWide(dst, half as u16))
            }
            Operand::Imm(value) if !alu.is_short() && modified(value).is_none() => None,
            _ => self.fitting(Real::Alu(alu)),
        }
    }

    /// A load or a store at `[base]` or `[base, #offset]`.
    fn transfer(
        &self,
        mnemonic: &str,
        operands: &[&str],
        out: &mut dyn Output,
    ) -> Option<Encoding> {
        let (stem, size) = mnemonic.split_at_checked(3)?;
        let direction = if stem == "ldr" { Direction::Load } else { Direction::Store };
        let bytes = 1 << ["b", "h", ""].iter().position(|&it| it == size)?;
        let [value, address] = operands else { return None };
        let address = address.strip_prefix('[')?.strip_suffix(']')?;
        let (base, offset) = address.split_once(',').unwrap_or((address, "#0"));
        // LLVM tells `#-0` from `#0`.
        let offset = offset.trim().strip_prefix('#').filter(|it| !it.contains('-'))?;
        let offset = i32::try_from(out.constant(offset)?).ok()?;
        let (value, base) = (ordinary(value)?, reg(base.trim()).filter(|&it| it != PC)?);
        let transfer = Transfer::new(direction, bytes, value, Address::at(base, offset));
        has_offset(true, value, bytes as u8, false, offset)
            .then(|| self.fitting(Real::Transfer(transfer)))?
    }

    /// `ldr dst, =value`, which is a move if one can make the value.
    fn load_value(&self, dst: Reg, value: Value, out: &mut dyn Output) -> Option<Encoding> {
        if !is_low(dst) && !self.has_thumb2() {
            return None;
        } else if let Some(number) = value.as_constant() {
            let word = u32::try_from(number).ok()?;
            let moved = |op, word| Alu { op, ..Alu::mov(dst, Operand::Imm(word)) };
            let moves = [(AluOp::Orr, word), (AluOp::Orn, !word)].into_iter();
            let mut moves = moves.filter(|it| self.has_thumb2() && modified(it.1).is_some());
            if let Some((op, word)) = moves.next() {
                return Some(Real::Alu(moved(op, word)).encode(false));
            }
            if let Ok(half) = word.try_into()
                && Feature::Baseline.is_in(self.features)
            {
                return Some(Real::MoveWide(dst, half).encode(false));
            }
        }
        let literal = out.literal(value);
        out.refer(arm::literal(Immediate::ThumbLiteral8), literal, Reach::Near)?;
        is_low(dst).then_some(Short(0x4800 | u16::from(dst.number()) << 8))
    }

    /// `push`, `pop`, `ldm` and `stm`, if they have 16 bits.
    fn multiple(&self, mnemonic: &str, operands: &[&str]) -> Option<Encoding> {
        let real = match (mnemonic, operands) {
            ("push", [registers]) => Real::Push(list(registers)?),
            ("pop", [registers]) => Real::Pop(list(registers)?),
            (_, [base, registers]) if mnemonic.contains('m') => {
                let (base, list) = (reg(base.strip_suffix('!')?)?, list(registers)?);
                let loads = mnemonic.starts_with('l');
                let direction = if loads { Direction::Load } else { Direction::Store };
                let real = Real::Multiple { direction, base, list, advances: true };
                (!list.contains(base)).then_some(real)?
            }
            _ => return None,
        };
        Some(real.encode(false)).filter(|it| it.size() == 2)
    }

    fn branch(&self, mnemonic: &str, target: &str, out: &mut dyn Output) -> Option<Encoding> {
        let short = |field| -> RelocationKind { arm::relative(Callee, field) };
        let has_long_jump = Feature::Baseline.is_in(self.features);
        let (encoding, kind, reach) = match mnemonic {
            "bl" => (Long(0xf000_f800), arm::CALL, Reach::Anywhere),
            "b" if has_long_jump && out.is_far() => (Long(0xf000_b800), arm::JUMP, Reach::Anywhere),
            "b.w" if has_long_jump => (Long(0xf000_b800), arm::JUMP, Reach::Anywhere),
            "b" | "b.n" => {
                let reach = if has_long_jump { Reach::Near } else { Reach::Anywhere };
                (Short(0xe000), short(Immediate::ThumbJump11), reach)
            }
            _ => {
                let bits = 0xd000 | (condition(mnemonic.strip_prefix('b')?)? as u16) << 8;
                (Short(bits), short(Immediate::ThumbJump8), Reach::Near)
            }
        };
        let target = out.label(target).filter(|_| reg(target).is_none())?;
        out.refer(kind, target, reach).map(|()| encoding)
    }
}

impl InstructionParser for Parser {
    fn instruction(
        &mut self,
        mnemonic: &str,
        operands: &[&str],
        out: &mut dyn Output,
    ) -> Option<()> {
        let encoding = match (mnemonic, operands) {
            ("ldr", [dst, value]) if value.starts_with('=') => {
                self.load_value(ordinary(dst)?, out.evaluate(&value[1..])?, out)
            }
            ("push" | "pop" | "ldm" | "stm" | "ldmia" | "stmia", _) => {
                self.multiple(mnemonic, operands)
            }
            _ if mnemonic.starts_with("ldr") || mnemonic.starts_with("str") => {
                self.transfer(mnemonic, operands, out)
            }
            ("bkpt" | "bx" | "blx" | "mrs" | "msr", _) => self.system(mnemonic, operands, out),
            (_, [target]) if mnemonic.starts_with('b') => self.branch(mnemonic, target, out),
            (_, [] | [_]) => self.system(mnemonic, operands, out),
            _ => {
                let stem = mnemonic.strip_suffix('s').map(|stem| (stem, Flags::Set));
                self.data_processing(stem.unwrap_or((mnemonic, Flags::Keep)), operands, out)
            }
        };
        append(encoding?, out)
    }

    fn directive(&mut self, name: &str, operands: &[&str], out: &mut dyn Output) -> Option<()> {
        match (name, operands) {
            (".syntax", ["unified"]) => {}
            (".thumb", []) => out.align(2),
            // A halfword from 0xe800 on would start a long instruction.
            (".inst.n", [half]) => {
                let half = u16::try_from(out.constant(half)?).ok().filter(|&it| it < 0xe800)?;
                append(Short(half), out)?
            }
            _ => return None,
        }
        Some(())
    }

    fn padding(&self, size: usize) -> Vec<u8> {
        let nop: u16 = if self.has_thumb2() { 0xbf00 } else { 0x46c0 };
        nop.to_le_bytes().repeat(size / 2)
    }

    fn dwarf_register(&self, name: &str) -> Option<u8> {
        reg(name).map(Reg::number)
    }
}

fn append(encoding: Encoding, out: &mut dyn Output) -> Option<()> {
    let mut bytes = Vec::new();
    encoding.append_to(&mut bytes);
    out.code(&bytes)
}

fn reg(text: &str) -> Option<Reg> {
    match &*text.to_ascii_lowercase() {
        "ip" => Some(IP),
        "sp" => Some(STACK),
        "lr" => Some(LINK),
        "pc" => Some(PC),
        name => (0..16).find(|number| name == format!("r{number}")).map(Reg::general),
    }
}

/// A register other than `sp` and `pc`.
fn ordinary(text: &str) -> Option<Reg> {
    reg(text).filter(|&reg| reg != STACK && reg != PC)
}

fn condition(name: &str) -> Option<Cond> {
    match name {
        "cs" => Some(Cond::Hs),
        "cc" => Some(Cond::Lo),
        _ => Cond::ALL.into_iter().find(|cond| format!("{cond:?}").eq_ignore_ascii_case(name)),
    }
}

/// Registers in ascending order, as in `{r0, r4-r7}`.
fn list(text: &str) -> Option<List> {
    let mut items = text.strip_prefix('{')?.strip_suffix('}')?.split(',');
    items.try_fold(List(0), |list, item| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (reg(first.trim())?.number(), reg(last.trim())?.number());
        let is_ascending = list.0 >> first == 0 && first <= last;
        is_ascending.then(|| (first..=last).map(Reg::general).fold(list, List::with))
    })
}
