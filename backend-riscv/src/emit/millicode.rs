//! Millicode: routines that save and restore registers for all the functions of a small program.
//!
//! ```text
//! addi sp, sp, -16; sw ra; sw s0; sw s1       jal t0, __brine_save_4
//! lw ra; lw s0; lw s1; addi sp, sp, 16; ret   j __brine_restore_4 + 2
//! ```
//!
//! They serve a frame that saves the first few of [`ORDER`], and leave its layout as it is. Registers
//! go in groups that fill 16 bytes. A save stores whole groups, which overwrites nothing that is in use
//! yet. A restore is entered at the last register that was saved, and goes on into the group before.

use brine_backend_common::backend::Routine;
use brine_backend_common::emit::{Assemble, CodeBuffer};
use brine_backend_common::frame::Frame;
use brine_middle::Features;

use crate::Symbol;
use crate::encode::{Assembler, Mode};
use crate::features::{self, Feature};
use crate::inst::Opcode;
use crate::registers::{Reg, SECOND_SCRATCH, STACK, ZERO};

/// `ra`, and `s0` to `s11`.
pub const ORDER: [u8; 13] = [1, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

const GROUP_BYTES: u32 = 16;

/// The bits of a routine's number. Those below them count its groups.
const RESTORES: u8 = 0x10;
const IS_COMPRESSED: u8 = 0x20;

/// The routines for one frame.
#[derive(Clone, Copy)]
pub struct Millicode {
    mode: Mode,
    /// How many registers the frame saves.
    pub count: u32,
}

impl Millicode {
    /// `None` if the frame saves other registers than they do.
    pub fn of(frame: &Frame, mode: Mode) -> Option<Millicode> {
        let places = (1..).map(|position| -position * mode.word_bytes() as i32);
        let usual = ORDER.into_iter().map(Reg::general).zip(places).take(frame.saved.len());
        let fits = !frame.saved.is_empty() && frame.saved.iter().copied().eq(usual);
        fits.then_some(Millicode { mode, count: frame.saved.len() as u32 })
    }

    fn groups(self) -> u32 {
        (self.count * self.mode.word_bytes()).div_ceil(GROUP_BYTES)
    }

    /// How far the routines move `sp`.
    pub fn depth(self) -> i64 {
        (self.groups() * GROUP_BYTES).into()
    }

    /// How many registers these groups hold.
    fn held_by(self, groups: u32) -> u32 {
        (groups * GROUP_BYTES / self.mode.word_bytes()).min(ORDER.len() as u32)
    }

    fn symbol(self, kind: u8) -> Symbol {
        let compression = if self.mode.compresses() { IS_COMPRESSED } else { 0 };
        Symbol::Routine(kind | compression | self.groups() as u8)
    }

    pub fn save(self, a: &mut Assembler) {
        a.go_to_symbol(SECOND_SCRATCH, self.symbol(0), 0);
    }

    pub fn restore_and_return(self, a: &mut Assembler) {
        let skipped = self.held_by(self.groups()) - self.count;
        let entry = skipped * self.mode.instruction_align();
        a.go_to_symbol(ZERO, self.symbol(RESTORES), entry.into());
    }

    /// Loads or stores the register at this position in the order.
    fn transfer(self, a: &mut Assembler, opcode: Opcode, position: u32) {
        let offset = self.depth() - i64::from((position + 1) * self.mode.word_bytes());
        a.access(opcode, Reg::general(ORDER[position as usize]), STACK, offset);
    }
}

/// The routine with this number.
pub fn routine(number: u8, is_64: bool) -> Routine {
    let features =
        if number & IS_COMPRESSED != 0 { features::only(Feature::Zca) } else { Features(0) };
    let mode =
        Mode { is_64, features, relaxes: true, may_move: false, entry_bytes: 4, exit: Opcode::Ret };
    let (groups, word) = (u32::from(number % RESTORES), mode.word_bytes());
    let [before, count] = [groups - 1, groups].map(|it| Millicode { mode, count: 0 }.held_by(it));
    let (this, mut a) =
        (Millicode { mode, count }, Assembler::new(CodeBuffer::new(0, false), mode));
    let verb = if number & RESTORES == 0 {
        a.add_constant(STACK, STACK, -this.depth());
        (0..count).for_each(|at| this.transfer(&mut a, Opcode::store(true, word), at));
        a.immediate(Opcode::Jalr, ZERO, SECOND_SCRATCH, 0);
        "save"
    } else {
        let load = Opcode::load(true, word, true);
        (before..count).rev().for_each(|at| this.transfer(&mut a, load, at));
        a.add_constant(STACK, STACK, GROUP_BYTES.into());
        match before {
            0 => a.ret(),
            count => Millicode { mode, count }.restore_and_return(&mut a),
        }
        "restore"
    };
    let code = a.finish().ok().expect("it has no jump table and no padding").into_blob();
    Routine { name: format!("__brine_{verb}_{count}"), code }
}
