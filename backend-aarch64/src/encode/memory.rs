//! Loads and stores: plain, paired, ordered, exclusive and atomic.

use super::immediates::{is_offset, is_pair_offset, is_scaled_offset};
use super::{Assembler, Reference, field, keyword};
use crate::inst::{Extend, Index};
use crate::registers::{Reg, SCRATCH, name};

/// What a plain access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Store,
    Load,
    /// Fills 64 bits with the sign.
    LoadSigned,
}

/// Whether an access moves its base register by the offset, numbered as a pair encodes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    After = 1,
    Never,
    Before,
}

/// The operations of the large system extensions, numbered as their `o3:opc` fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Large {
    Ldadd,
    Ldclr,
    Ldeor,
    Ldset,
    Ldsmax,
    Ldsmin,
    Ldumax,
    Ldumin,
    Swp,
}

/// One register that moves to or from memory.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub direction: Direction,
    pub bytes: u32,
    pub reg: Reg,
}

impl Transfer {
    /// The bits that all addressing modes share.
    fn encode(self, base: Reg) -> u32 {
        let opc = self.direction as u32 | (self.bytes / 16) << 1;
        let kind = (self.bytes.ilog2() & 3) << 30 | u32::from(!self.reg.is_general()) << 26;
        0x3800_0000 | kind | opc << 22 | field(base, 5) | field(self.reg, 0)
    }

    /// The text up to the address. `infix` is `u` for an unscaled offset.
    fn text(self, infix: &str) -> String {
        let Transfer { direction, bytes, reg } = self;
        match direction {
            Direction::LoadSigned => {
                format!("ld{infix}rs{} {}", ["b", "h", "w"][bytes.ilog2() as usize], name(reg, 8))
            }
            _ => {
                let verb = if direction == Direction::Load { "ld" } else { "st" };
                let suffix = if reg.is_general() { suffix(bytes) } else { "" };
                format!("{verb}{infix}r{suffix} {}", name(reg, bytes))
            }
        }
    }
}

fn suffix(bytes: u32) -> &'static str {
    ["b", "h", "", ""][bytes.ilog2() as usize]
}

fn indexed(base: Reg, offset: i64, indexing: Indexing) -> String {
    let base = name(base, 8);
    match indexing {
        Indexing::After => format!("[{base}], #{offset}"),
        Indexing::Never => format!("[{base}, #{offset}]"),
        Indexing::Before => format!("[{base}, #{offset}]!"),
    }
}

impl Assembler {
    /// An access at any offset. It may use the scratch register.
    pub fn access(&mut self, transfer: Transfer, base: Reg, offset: i64) {
        let bytes = transfer.bytes;
        if is_scaled_offset(bytes, offset) {
            let word = transfer.encode(base) | 1 << 24 | (offset as u32 / bytes) << 10;
            self.put(word, || {
                format!("{}, {}", transfer.text(""), indexed(base, offset, Indexing::Never))
            });
        } else if is_offset(bytes, offset) {
            self.unscaled(transfer, base, offset, Indexing::Never);
        } else {
            self.constant(SCRATCH, offset as u64);
            self.access_indexed(
                transfer,
                base,
                Index { reg: SCRATCH, extend: Extend::Uxtx, is_scaled: false },
            );
        }
    }

    /// An access with an offset of nine bits.
    pub fn unscaled(&mut self, transfer: Transfer, base: Reg, offset: i64, indexing: Indexing) {
        let (mode, infix) =
            if indexing == Indexing::Never { (0, "u") } else { (indexing as u32, "") };
        self.put(transfer.encode(base) | (offset as u32 & 0x1FF) << 12 | mode << 10, || {
            format!("{}, {}", transfer.text(infix), indexed(base, offset, indexing))
        });
    }

    pub fn access_indexed(&mut self, transfer: Transfer, base: Reg, index: Index) {
        let Index { reg, extend, is_scaled } = index;
        let mode =
            0x0020_0800 | field(reg, 16) | (extend as u32) << 13 | u32::from(is_scaled) << 12;
        self.put(transfer.encode(base) | mode, || {
            let index = match extend {
                Extend::Uxtx if is_scaled => format!("{}, lsl", name(reg, 8)),
                Extend::Uxtx => name(reg, 8),
                _ => format!("{}, {}", name(reg, 4), keyword(extend)),
            };
            let count =
                if is_scaled { format!(" #{}", transfer.bytes.ilog2()) } else { String::new() };
            format!("{}, [{}, {index}{count}]", transfer.text(""), name(base, 8))
        });
    }

    /// An access whose offset the linker knows.
    pub fn access_reference(&mut self, transfer: Transfer, base: Reg, offset: Reference) {
        self.refer(offset);
        let word = transfer.encode(base) | 1 << 24;
        self.put(word, || format!("{}, [{}, {offset}]", transfer.text(""), name(base, 8)));
    }

    /// Moves `first` and then `second`, at any offset. It may use the scratch register.
    pub fn pair(
        &mut self,
        first: Transfer,
        second: Reg,
        base: Reg,
        offset: i64,
        indexing: Indexing,
    ) {
        let Transfer { direction, bytes, reg } = first;
        if !is_pair_offset(bytes, offset) {
            self.add_constant(SCRATCH, base, offset);
            return self.pair(first, second, SCRATCH, 0, indexing);
        }
        let kind = if reg.is_general() { (bytes / 8) << 31 } else { (bytes / 8) << 30 | 1 << 26 };
        let mode = (indexing as u32) << 23 | (direction as u32) << 22;
        let scaled = ((offset / i64::from(bytes)) as u32 & 0x7F) << 15;
        self.put(
            0x2800_0000 | kind | mode | scaled | field(second, 10) | field(base, 5) | field(reg, 0),
            || {
                let mnemonic = if direction == Direction::Load { "ldp" } else { "stp" };
                let [a, b] = [reg, second].map(|reg| name(reg, bytes));
                format!("{mnemonic} {a}, {b}, {}", indexed(base, offset, indexing))
            },
        );
    }

    /// Moves 8 or 16 bytes of a vector register one by one, so that they need no alignment.
    pub fn bytewise(&mut self, Transfer { direction, bytes, reg }: Transfer, base: Reg) {
        let kind = (bytes / 16) << 30 | (direction as u32) << 22;
        self.put(0x0C00_7000 | kind | field(base, 5) | field(reg, 0), || {
            let verb = if direction == Direction::Load { "ld" } else { "st" };
            format!("{verb}1 {{v{}.{bytes}b}}, [{}]", reg.number(), name(base, 8))
        });
    }

    /// A load that acquires, or a store that releases.
    pub fn ordered(&mut self, Transfer { direction, bytes, reg }: Transfer, base: Reg) {
        let kind = bytes.ilog2() << 30 | (direction as u32) << 22;
        self.put(0x089F_FC00 | kind | field(base, 5) | field(reg, 0), || {
            let mnemonic = if direction == Direction::Load { "ldar" } else { "stlr" };
            format!("{mnemonic}{} {}, [{}]", suffix(bytes), name(reg, bytes), name(base, 8))
        });
    }

    /// An exclusive access to one register or two. A store sets the scratch register if it fails.
    pub fn exclusive(&mut self, first: Transfer, second: Option<Reg>, is_ordered: bool, base: Reg) {
        let Transfer { direction, bytes, reg } = first;
        let is_load = direction == Direction::Load;
        let status = if is_load { 0x005F_0000 } else { field(SCRATCH, 16) };
        let partner = second.map_or(0x7C00, |second| 1 << 21 | field(second, 10));
        let kind = bytes.ilog2() << 30 | status | u32::from(is_ordered) << 15 | partner;
        self.put(0x0800_0000 | kind | field(base, 5) | field(reg, 0), || {
            let verb =
                [["st", "stl"], ["ld", "lda"]][usize::from(is_load)][usize::from(is_ordered)];
            let status = (!is_load).then(|| name(SCRATCH, 4));
            let moved = [reg].into_iter().chain(second).map(|reg| name(reg, bytes));
            let operands: Vec<_> = status.into_iter().chain(moved).collect();
            let count = if second.is_some() { "p" } else { "r" };
            format!("{verb}x{count}{} {}, [{}]", suffix(bytes), operands.join(", "), name(base, 8))
        });
    }

    /// An operation with `src` that leaves the old value in `old`. With none, it is a `cas` that
    /// stores `old` if it finds `src`, and leaves the old value in `src`.
    pub fn large(
        &mut self,
        op: Option<Large>,
        bytes: u32,
        [acquires, releases]: [bool; 2],
        [src, old, base]: [Reg; 3],
    ) {
        let (a, l) = (u32::from(acquires), u32::from(releases));
        let kind = match op {
            Some(op) => 0x3820_0000 | a << 23 | l << 22 | (op as u32) << 12,
            None => 0x08A0_7C00 | a << 22 | l << 15,
        };
        self.put(
            kind | bytes.ilog2() << 30 | field(src, 16) | field(base, 5) | field(old, 0),
            || {
                let (mnemonic, order) =
                    (op.map_or("cas".into(), keyword), ["", "l", "a", "al"][(2 * a + l) as usize]);
                let [src, old] = [src, old].map(|reg| name(reg, bytes));
                format!("{mnemonic}{order}{} {src}, {old}, [{}]", suffix(bytes), name(base, 8))
            },
        );
    }

    pub fn prefetch(&mut self, operation: u8, base: Reg) {
        let word = 0xF980_0000 | field(base, 5) | u32::from(operation);
        self.put(word, || format!("prfm #{operation}, [{}]", name(base, 8)));
    }
}
