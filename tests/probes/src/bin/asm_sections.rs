//! Assembly text keeps its labels through inlining, reaches symbols by name, and pushes sections
//! that refer back to its code and to `label` operands. Global assembly shares its module's names.

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::{asm, global_asm};
    use std::hint::black_box as bb;

    global_asm!(
        "local_label: lea rax, [rdi + rdi]",
        "ret",
        ".globl calls_by_name",
        "calls_by_name:",
        ".cfi_startproc",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call named_in_global_asm",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        ".comm COMMON_WORD, 8, 8",
    );
    global_asm!(".globl in_att", "in_att: movq {}(%rip), %rax", "addq $1, %rax", "ret", sym PRIVATE, options(att_syntax));

    static PRIVATE: u64 = 41;
    static mut COUNTER: u64 = 0;

    extern "C" {
        fn local_label(x: u64) -> u64;
        fn in_att() -> u64;
        fn labs(x: i64) -> i64;
        static mut COMMON_WORD: u64;
        static __start_asm_sites: [i32; 0];
        static __stop_asm_sites: [i32; 0];
    }

    extern "C-unwind" {
        fn calls_by_name(x: u64) -> u64;
    }

    #[no_mangle]
    extern "C-unwind" fn named_in_global_asm(x: u64) -> u64 {
        if x == 0 {
            std::panic::resume_unwind(Box::new(()));
        }
        x + 1000
    }

    #[no_mangle]
    extern "C" fn named_in_inline_asm(x: u64) -> u64 {
        x * x
    }

    #[inline(always)]
    unsafe fn triangle(n: u64) -> u64 {
        let sum;
        asm!("xor {0:e}, {0:e}", ".p2align 6", "2: add {0}, {1}", "dec {1}", "jnz 2b", out(reg) sum, inout(reg) n => _);
        sum
    }

    /// Each copy has its own table, which leads back into its own code.
    #[inline(always)]
    unsafe fn through_table(index: usize) -> u32 {
        let chosen;
        asm!("lea {table}, [rip + 2f]", "movsxd {index}, dword ptr [{table} + 4 * {index}]",
            "add {index}, {table}", "jmp {index}",
            ".pushsection .rodata", ".p2align 2", "2: .long 3f - 2b, 4f - 2b", ".popsection",
            "3: mov {chosen:e}, 30", "jmp 5f", "4: mov {chosen:e}, 40", "5:",
            table = out(reg) _, index = inout(reg) index => _, chosen = lateout(reg) chosen);
        chosen
    }

    unsafe fn out_of_line(x: u32) -> u32 {
        let mut x = x;
        asm!("test {0:e}, {0:e}", "jz 2f", "3:", ".subsection 1", "2: mov {0:e}, 9", "jmp 3b", ".previous", inout(reg) x);
        x
    }

    /// As a static key does, this records its own address and its label's in a section.
    #[inline(never)]
    unsafe fn site(x: u64) -> u64 {
        let doubled = bb(x * 2);
        asm!("2: nop", "lea rdx, [rip + __start_asm_sites + 4]", "movsxd rax, dword ptr [rdx]", "add rax, rdx",
            "jrcxz 3f", "jmp rax", "3:",
            ".pushsection asm_sites, \"aR\"", ".long 2b - ., {} - .", ".popsection",
            label { return doubled + x }, in("rcx") x, out("rax") _, out("rdx") _);
        doubled + 1
    }

    fn classify(values: &[i64]) -> [u32; 3] {
        let mut counts = [0; 3];
        for &value in values {
            unsafe {
                asm!("neg {0}", "jg {1}", "jl {2}", inout(reg) value => _,
                    label { counts[0] += 1; continue }, label { counts[2] += 1; continue });
            }
            counts[1] += 1;
        }
        counts
    }

    fn always_jumps() -> bool {
        unsafe {
            asm!("/* {} */", label { unreachable!() });
            asm!("jmp {}", label { return true }, options(noreturn));
            false
        }
    }

    #[allow(named_asm_labels)]
    #[inline(never)]
    unsafe fn with_named_label() -> u64 {
        let address: u64;
        asm!(".globl inside_function", "inside_function:", "lea {}, [rip + inside_function]", out(reg) address);
        address
    }

    pub unsafe fn run() {
        assert_eq!([local_label(bb(21)), in_att(), calls_by_name(bb(1))], [42, 42, 1001]);
        assert!(std::panic::catch_unwind(|| calls_by_name(bb(0))).is_err());
        COMMON_WORD += 5;
        assert_eq!(*bb(&raw const COMMON_WORD), 5);

        assert_eq!([triangle(bb(4)), triangle(bb(10)), triangle(bb(100))], [10, 55, 5050]);
        assert_eq!([through_table(bb(0)), through_table(bb(1))], [30, 40]);
        assert_eq!([out_of_line(bb(0)), out_of_line(bb(3))], [9, 3]);
        assert_eq!([site(bb(0)), site(bb(7))], [1, 21]);
        let (start, stop) = bb((__start_asm_sites.as_ptr(), __stop_asm_sites.as_ptr()));
        assert_eq!(stop as usize - start as usize, 8);
        assert_eq!(*start.cast::<u8>().wrapping_offset(*start as isize), 0x90);
        assert_eq!(classify(bb(&[-1, 0, 5, 6, 0, 7])), [1, 2, 3]);
        assert!(always_jumps());
        assert!((0..256).contains(&(with_named_label() - with_named_label as *const () as u64)));

        let (square, absolute, text): (u64, i64, *const std::ffi::c_char);
        asm!("call named_in_inline_asm", in("rdi") bb(12u64), lateout("rax") square, clobber_abi("C"));
        asm!("call [rip + {}@GOTPCREL]", sym labs, in("rdi") bb(-8i64), lateout("rax") absolute, clobber_abi("C"));
        asm!("add qword ptr [rip + {}], {}", sym COUNTER, const -3i64);
        asm!("leaq 2f(%rip), {}", ".pushsection .rodata.str1.1, \"aMS\", @progbits, 1",
            r##"2: .asciz "$0 ${{1}} \"# \\ é {{}}\"); /*""##, ".popsection", out(reg) text, options(att_syntax));
        assert_eq!((square, absolute, *bb(&raw const COUNTER) as i64), (144, 8, -3));
        assert_eq!(std::ffi::CStr::from_ptr(text).to_str(), Ok("$0 ${1} \"# \\ é {}\"); /*"));
    }
}

fn main() {
    #[cfg(target_arch = "x86_64")]
    unsafe {
        x86::run()
    };
    println!("ok asm_sections");
}
