//! Macros with the names of mnemonics do not expand in the lines that brine puts around an `asm!`.

use std::arch::{asm, global_asm};

#[cfg(target_arch = "x86_64")]
global_asm!(".macro jmp to; ud2; .endm");
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
global_asm!(".macro b to\nudf 0\n.endm", ".macro B to\nudf 0\n.endm");
#[cfg(target_arch = "riscv64")]
global_asm!(".macro j to; unimp; .endm", ".macro jal to; unimp; .endm");

fn main() {
    let value: usize;
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, 0x123456789", out(reg) value);
        #[cfg(target_arch = "aarch64")]
        asm!("ldr {}, =0x123456789", out(reg) value);
        #[cfg(target_arch = "arm")]
        asm!("ldr {}, =0x23456789", out(reg) value);
        #[cfg(target_arch = "riscv64")]
        asm!("li {}, 0x123456789", out(reg) value);
    }
    assert_eq!(value, 0x1_2345_6789_u64 as usize);
    println!("ok asm_macros");
}
