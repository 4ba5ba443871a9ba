//! Every x86-64 register class and modifier of `asm!` carries its value, outputs overlap inputs
//! only where they may, and values that live across assembly survive its clobbers and its stack use.

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;
    use std::hint::black_box as bb;
    use std::mem::transmute;

    unsafe fn modifiers() {
        let mut word = bb(0x1122_3344_5566_7788u64);
        asm!("xchg {0:h}, {0:l}", "add {0:x}, $1", inout(reg_abcd) word);
        assert_eq!(word, 0x1122_3344_5566_8878);
        asm!("addl $2, {0:e}", inout(reg) word, options(att_syntax));
        assert_eq!(word, 0x5566_887a);
        let sum: u8;
        asm!("mov {0}, {1}", "add {0}, cl", out(reg_byte) sum, in(reg_byte) bb(200u8), in("cl") bb(60u8));
        assert_eq!(sum, 4);
        let (a, b, c) = bb((0x0100u16, 0x0200u16, 0x0c00u16));
        let all: u16;
        asm!("or {0:h}, {1:h}", "or {0:h}, {2:h}",
            inout(reg_abcd) a => all, in(reg_abcd) b, in(reg_abcd) c);
        assert_eq!(all, 0x0f00);
    }

    /// Integers in vector registers, and floats in general ones.
    unsafe fn crossed_banks() {
        let (mut double, mut single) = bb((1.5f64, -2.5f32));
        asm!("btc {0}, 63", "btc {1:e}, 31", inout(reg) double, inout(reg) single);
        assert_eq!((double, single), (-1.5, 2.5));
        let (mut long, mut int) = bb((1u64 << 40, 7u32));
        asm!("paddq {0}, {0}", "pslld xmm5, 4", inout(xmm_reg) long, inout("xmm5") int);
        assert_eq!((long, int), (1 << 41, 112));
        let mut lanes: __m128i = transmute(bb([1u32, 2, 3, 4]));
        asm!("pshufd $0x1b, {0}, {0}", inout(xmm_reg) lanes, options(att_syntax));
        assert_eq!(transmute::<__m128i, [u32; 4]>(lanes), [4, 3, 2, 1]);
    }

    /// One value is several operands, of which some are overwritten early.
    #[inline(never)]
    unsafe fn shared_inputs(x: u64) -> [u64; 4] {
        let (first, second, fixed, early): (u64, u64, u64, u64);
        asm!("add {0}, 1", "add {1}, 2", "add {0}, {2}", "add {1}, {2}",
            inout(reg) x => first, inout(reg) x => second, in(reg) x);
        asm!("shl rdi, 1", "mov rsi, 5", "add rdi, {0}", "add rsi, {0}",
            in(reg) x, inout("rdi") x => fixed, out("rsi") early);
        [first, second, fixed, early]
    }

    #[inline(never)]
    unsafe fn every_register(v: [u64; 13]) -> u64 {
        let mut total = v[0];
        asm!("add {0}, {1}", "add {0}, {2}", "add {0}, {3}", "add {0}, {4}", "add {0}, {5}",
            "add {0}, {6}", "add {0}, {7}", "add {0}, {8}", "add {0}, {9}", "add {0}, {10}",
            "add {0}, {11}", "add {0}, {12}",
            inout(reg) total, in(reg) v[1], in(reg) v[2], in(reg) v[3], in(reg) v[4], in(reg) v[5],
            in(reg) v[6], in(reg) v[7], in(reg) v[8], in(reg) v[9], in(reg) v[10], in(reg) v[11],
            in(reg) v[12]);
        total + v[0] * v[12]
    }

    /// A function without calls would keep its spills in the red zone, and its stack unaligned.
    #[inline(never)]
    unsafe fn stack_and_clobbers(a: u64, b: f64) -> (u64, f64, u64) {
        let (kept, float, misalignment) = (a * 3, b * 2.0, 15u64);
        let found: u64;
        asm!("and rax, rsp", ".rept 16", "push 0", ".endr", "add rsp, 128",
            ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15", "xor \\r, \\r", ".endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "pxor xmm\\n, xmm\\n", ".endr",
            inout("rax") misalignment => found, out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"));
        (kept + a, float + b, found)
    }

    /// Without AVX-512, rustc describes this register as a clobber rather than an output.
    #[inline(never)]
    unsafe fn unavailable_clobber(a: f64, b: f64) -> f64 {
        let mut sum = a;
        asm!("pxor xmm1, xmm1", "addsd {0}, {1}", inout(xmm_reg) sum, in(xmm_reg) b, out("zmm1") _);
        sum * b
    }

    #[target_feature(enable = "avx2")]
    unsafe fn wide() {
        let mut lanes: __m256i = transmute(bb([1u64, 2, 3, 4]));
        let high: __m128i;
        asm!("vpaddq {0}, {0}, {0}", "vextracti128 {1}, {0}, 1", "vpaddq {1}, {1}, {0:x}",
            inout(ymm_reg) lanes, lateout(xmm_reg) high);
        assert_eq!(transmute::<__m256i, [u64; 4]>(lanes), [2, 4, 6, 8]);
        assert_eq!(transmute::<__m128i, [u64; 2]>(high), [8, 12]);
    }

    #[target_feature(enable = "avx512f,avx512bw")]
    unsafe fn masks_and_upper_registers() {
        let (mut short, mut long) = bb((0x00ffu16, 1u64 << 50));
        asm!("knotw {0}, {0}", "kshiftlq k1, k1, 2", "kxorq {1}, {1}, {1}",
            inout(kreg) short, out(kreg) _, inout("k1") long);
        assert_eq!((short, long), (0xff00, 1 << 52));
        let mut lanes: __m512i = transmute(bb([1u64, 2, 3, 4, 5, 6, 7, 8]));
        asm!("vpaddq zmm20 {{{mask}}}, zmm20, {0}", in(zmm_reg) lanes, mask = in(kreg) bb(0x0fu8),
            inout("zmm20") lanes);
        assert_eq!(transmute::<__m512i, [u64; 8]>(lanes), [2, 4, 6, 8, 5, 6, 7, 8]);
        asm!("vmovdqa64 zmm31, {0}", "vpaddq {0}, {0}, zmm31", inout(zmm_reg) lanes, out("zmm31") _);
        assert_eq!(transmute::<__m512i, [u64; 8]>(lanes), [4, 8, 12, 16, 10, 12, 14, 16]);
    }

    pub unsafe fn run() {
        modifiers();
        crossed_banks();
        assert_eq!(shared_inputs(bb(100)), [201, 202, 300, 105]);
        assert_eq!(every_register(bb(std::array::from_fn(|i| 1 << i))), 8191 + 4096);
        assert_eq!(stack_and_clobbers(bb(5), bb(1.5)), (20, 4.5, 0));
        assert_eq!(unavailable_clobber(bb(1.0), bb(3.0)), 12.0);
        let mut passed = bb(77u32);
        asm!("/* {0:e} */", in(reg) passed, inlateout("edx") passed);
        assert_eq!(passed, 77);
        assert!(__cpuid(0).eax >= 1);
        if is_x86_feature_detected!("avx2") {
            wide()
        } else {
            println!("skipped avx2")
        }
        if is_x86_feature_detected!("avx512bw") {
            masks_and_upper_registers()
        } else {
            println!("skipped avx512")
        }
    }
}

fn main() {
    #[cfg(target_arch = "x86_64")]
    unsafe {
        x86::run()
    };
    println!("ok asm_operands");
}
