//! Branches and calls.
//!
//! A conditional branch reaches 1 MiB, and a test of a bit only 32 KiB. Code is first encoded as
//! if all reached. If one does not, it is encoded again, with each doubtful branch turned into the
//! opposite one around a jump.

use brine_backend_common::emit::{Assemble, Label};

use super::{Assembler, Reference, field, keyword};
use crate::inst::{Size, Test, opcodes};
use crate::registers::{Reg, name};

/// For each branch of a function in turn, whether it must be assumed not to reach.
#[derive(Default)]
pub struct FarBranches(Vec<bool>);

pub(super) struct Branch {
    position: u32,
    target: Label,
    /// The width of its distance, which counts instructions.
    bits: u32,
}

/// The instructions that protect branches, numbered as the hints that they are. A processor that
/// lacks one takes it for a `nop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// `paciasp`
    SignWithA = 25,
    /// `pacibsp`
    SignWithB = 27,
    /// `autiasp`
    CheckWithA = 29,
    /// `autibsp`
    CheckWithB = 31,
    /// `bti c`
    CallTarget = 34,
    /// `bti j`
    JumpTarget = 36,
}

const JUMP_BITS: u32 = 26;

impl Assemble for Assembler {
    type Test = Test;

    fn negated(test: Test) -> Test {
        test.negated()
    }

    fn jump(&mut self, target: Label) {
        self.branches.push(Branch { position: self.position(), target, bits: JUMP_BITS });
        self.put(0x1400_0000, || format!("b {target}"));
    }

    fn jump_if(&mut self, test: Test, target: Label) {
        let is_far = self.far.0.get(self.branches.len()) == Some(&true);
        let test = if is_far { test.negated() } else { test };
        let not = |is_zero: bool| if is_zero { "z" } else { "nz" };
        let (word, bits) = match test {
            Test::Flags(cond) => (0x5400_0000 | cond as u32, 19),
            Test::Zero { size, reg, is_zero } => {
                (0x3400_0000 | (size as u32) << 31 | u32::from(!is_zero) << 24 | field(reg, 0), 19)
            }
            Test::Bit { reg, bit, is_zero } => {
                let bit = u32::from(bit >> 5) << 31 | u32::from(bit & 31) << 19;
                (0x3600_0000 | bit | u32::from(!is_zero) << 24 | field(reg, 0), 14)
            }
        };
        let text = || {
            let to = if is_far { ".+8".into() } else { target.to_string() };
            match test {
                Test::Flags(cond) => format!("b.{} {to}", keyword(cond)),
                Test::Zero { size, reg, is_zero } => {
                    format!("cb{} {}, {to}", not(is_zero), name(reg, size.bytes()))
                }
                Test::Bit { reg, bit, is_zero } => {
                    let reg = name(reg, Size::holding(u32::from(bit) + 1).bytes());
                    format!("tb{} {reg}, #{bit}, {to}", not(is_zero))
                }
            }
        };
        if is_far {
            self.put(word | 2 << 5, text);
            return self.jump(target);
        }
        self.branches.push(Branch { position: self.position(), target, bits });
        self.put(word, text);
    }

    fn ret(&mut self) {
        self.put(0xD65F_03C0, || "ret".into());
    }

    fn trap(&mut self) {
        self.operation(opcodes::BRK.on(Size::W, &[]).with(1));
    }

    fn align(&mut self, bytes: u32) {
        while !self.position().is_multiple_of(bytes) {
            self.put(0xD503_201F, || "nop".into());
        }
    }
}

impl Assembler {
    /// Fills the distances in, or says with which far branches to try again.
    pub fn resolve_branches(&mut self) -> Result<(), FarBranches> {
        let distance = |b: &Branch| (self.position_of(b.target) as i32 - b.position as i32) / 4;
        let reaches =
            |b: &Branch, bits: u32| (-1 << (bits - 1)..1 << (bits - 1)).contains(&distance(b));
        if let Some(failed) = self.branches.iter().find(|branch| !reaches(branch, branch.bits)) {
            assert!(failed.bits < JUMP_BITS, "a function has more than 128 MiB of code");
            // The code at most doubles, so what reaches twice as far as it must is safe.
            let far = self.branches.iter().map(|b| b.bits == JUMP_BITS || !reaches(b, b.bits - 1));
            return Err(FarBranches(far.collect()));
        }
        for branch in std::mem::take(&mut self.branches) {
            let distance = self.position_of(branch.target).wrapping_sub(branch.position) >> 2;
            let start = if branch.bits == JUMP_BITS { 0 } else { 5 };
            let field = (distance & ((1 << branch.bits) - 1)) << start;
            let word = self.bytes[branch.position as usize..].iter_mut();
            word.zip(field.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        }
        Ok(())
    }

    /// A call if `links`, and else a jump.
    pub fn go_to_symbol(&mut self, links: bool, target: Reference) {
        self.refer(target);
        let mnemonic = if links { "bl" } else { "b" };
        self.put(0x1400_0000 | u32::from(links) << 31, || format!("{mnemonic} {target}"));
    }

    pub fn go_to_register(&mut self, links: bool, target: Reg) {
        let mnemonic = if links { "blr" } else { "br" };
        let word = 0xD61F_0000 | u32::from(links) << 21 | field(target, 5);
        self.put(word, || format!("{mnemonic} {}", name(target, 8)));
    }

    pub fn hint(&mut self, hint: Hint) {
        self.put(0xD503_201F | (hint as u32) << 5, || format!("hint #{}", hint as u32));
    }
}
