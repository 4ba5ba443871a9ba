//! The names of the physical registers, and their System V roles.
//!
//! Selection may name those that the allocator never hands out: `rsp`, or an AVX-512 mask register
//! as scratch.

use brine_backend_common::registers::{PReg, RegClass, RegSet};

pub use brine_backend_common::machine::Reg;

/// What a [`Reg`] means on x86-64. A vector register is `xmm`, `ymm` or `zmm`, as the instruction's
/// length says.
pub trait X86Reg {
    const RAX: Reg = Reg::general(0);
    const RCX: Reg = Reg::general(1);
    const RDX: Reg = Reg::general(2);
    const RBX: Reg = Reg::general(3);
    const RSP: Reg = Reg::general(4);
    const RBP: Reg = Reg::general(5);
    const RSI: Reg = Reg::general(6);
    const RDI: Reg = Reg::general(7);
    const R8: Reg = Reg::general(8);
    const R9: Reg = Reg::general(9);
    const R10: Reg = Reg::general(10);
    const R11: Reg = Reg::general(11);

    fn mask(number: u8) -> Reg {
        Reg::special(number)
    }

    /// How many bytes of a virtual register survive a move or a spill.
    fn bytes(self) -> u32;

    /// The name of the register's lowest `bytes`.
    fn name(self, bytes: u32) -> String;
}

impl X86Reg for Reg {
    #[inline]
    fn bytes(self) -> u32 {
        self.vector_bytes().unwrap_or(8)
    }

    fn name(self, bytes: u32) -> String {
        const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
        let number = self.index();
        match (self.is_general(), STEMS.get(number), bytes) {
            _ if self.is_virtual() => format!("v{number}"),
            _ if self.is_special() => format!("k{number}"),
            (true, Some(stem), 1) => format!("{}l", stem.trim_end_matches('x')),
            (true, Some(stem), 2) => (*stem).to_owned(),
            (true, Some(stem), 4) => format!("e{stem}"),
            (true, Some(stem), _) => format!("r{stem}"),
            (true, None, 1) => format!("r{number}b"),
            (true, None, 2) => format!("r{number}w"),
            (true, None, 4) => format!("r{number}d"),
            (true, None, _) => format!("r{number}"),
            (false, _, 64) => format!("zmm{number}"),
            (false, _, 32) => format!("ymm{number}"),
            (false, _, _) => format!("xmm{number}"),
        }
    }
}

const fn general_set(numbers: &[u8]) -> RegSet {
    match numbers {
        [] => RegSet::EMPTY,
        [first, rest @ ..] => general_set(rest).with(PReg::int(*first)),
    }
}

/// The registers that a call keeps: `rbx`, `rbp` and `r12` to `r15`.
pub const CALLEE_SAVED: RegSet = general_set(&[3, 5, 12, 13, 14, 15]);

/// The registers that a call may change.
pub const CALLER_SAVED: RegSet =
    general_set(&[0, 1, 2, 6, 7, 8, 9, 10, 11]).union(RegSet::class(RegClass::Vector));

/// The registers to allocate, the cheapest first. As bases, `r12` and `r13` cost an extra byte.
pub fn allocation_order(with_rbp: bool) -> smallvec::SmallVec<[PReg; PReg::COUNT]> {
    let general = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 14, 15, 12, 13].into_iter();
    let general = general.chain(with_rbp.then_some(Reg::RBP.number()));
    general.map(PReg::int).chain((0..16).map(PReg::vector)).collect()
}
