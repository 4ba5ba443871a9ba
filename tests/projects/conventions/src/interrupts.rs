//! Interrupt handlers, entered as the processor enters them. `iretq` works in user mode too.

use std::arch::{asm, naked_asm};
use std::hint::black_box as bb;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[repr(C)]
struct Frame {
    instruction: u64,
    code_segment: u64,
    flags: u64,
    stack: u64,
    stack_segment: u64,
}

const DIRECTION: u64 = 1 << 10;
const ERROR_CODE: u64 = 0x1234;

static SEEN: AtomicU64 = AtomicU64::new(0);

#[repr(C, align(32))]
#[derive(Debug, PartialEq)]
struct Registers {
    vectors: [[u64; 4]; 16],
    general: [u64; 15],
}

/// Loads all `registers`, raises the interrupt with the direction flag set, and stores them again.
macro_rules! raiser {
    ($name:ident, $move:literal, $vector:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name(registers: &mut Registers, handler: *const (), has_code: bool) {
            naked_asm!(
                ".irp r, rbx,rbp,r12,r13,r14,r15,rdi", r"push \r", ".endr",
                "mov rax, rsp",
                "mov ecx, ss", "push rcx",
                "push rax",
                "std", "pushfq",
                "mov ecx, cs", "push rcx",
                "lea rcx, [rip + 3f]", "push rcx",
                "test dl, dl", "jz 2f", "push {code}", "2:",
                "push rsi",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                concat!($move, " ", $vector, r"\n, [rdi + 32 * \n]"),
                ".endr",
                ".set at, 512",
                ".irp r, rax,rbx,rcx,rdx,rsi,rbp,r8,r9,r10,r11,r12,r13,r14,r15,rdi",
                r"mov \r, [rdi + at]", ".set at, at + 8",
                ".endr",
                "ret",
                "3:",
                "cld",
                "xchg rdi, [rsp]",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                concat!($move, r" [rdi + 32 * \n], ", $vector, r"\n"),
                ".endr",
                ".set at, 512",
                ".irp r, rax,rbx,rcx,rdx,rsi,rbp,r8,r9,r10,r11,r12,r13,r14,r15",
                r"mov [rdi + at], \r", ".set at, at + 8",
                ".endr",
                "pop qword ptr [rdi + at]",
                ".irp r, r15,r14,r13,r12,rbp,rbx", r"pop \r", ".endr",
                "ret",
                code = const ERROR_CODE,
            )
        }
    };
}

raiser!(raise, "movaps", "xmm");
raiser!(raise_with_avx, "vmovaps", "ymm");

/// Changes every register that C allows it to, and needs what C promises it.
#[inline(never)]
extern "C" fn scribble() {
    let (flags, stack): (u64, u64);
    // SAFETY: it writes only registers that it declares.
    unsafe {
        asm!("pushfq", "pop {}", "mov {}, rsp", out(reg) flags, out(reg) stack);
        asm!(
            ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11",
            r"mov \r, -1",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            r"pcmpeqd xmm\n, xmm\n",
            ".endr",
            clobber_abi("C"),
        );
    }
    assert_eq!((flags & DIRECTION, stack % 16), (0, 0));
}

extern "x86-interrupt" fn leaf(frame: Frame) {
    SEEN.store(frame.flags & DIRECTION, Relaxed);
}

extern "x86-interrupt" fn calling(frame: Frame) {
    scribble();
    SEEN.store(frame.flags & DIRECTION, Relaxed);
}

extern "x86-interrupt" fn leaf_with_code(frame: Frame, code: u64) {
    SEEN.store((code as f64 * bb(1.0)) as u64 + (frame.flags & DIRECTION), Relaxed);
}

extern "x86-interrupt" fn calling_with_code(frame: Frame, code: u64) {
    if code != 0 {
        scribble();
        SEEN.store(code + (frame.flags & DIRECTION), Relaxed);
    }
}

extern "x86-interrupt" fn big_frame(frame: Frame, code: u64) {
    #[repr(align(64))]
    struct Aligned([u8; 50_000]);
    assert_eq!(bb(&Aligned([0; 50_000])).0.as_ptr().addr() % 64, 0);
    SEEN.store(code + (frame.flags & DIRECTION), Relaxed);
}

#[target_feature(enable = "avx")]
unsafe extern "x86-interrupt" fn with_avx(frame: Frame) {
    bb(std::arch::x86_64::_mm256_set1_ps(bb(1.0)));
    scribble();
    SEEN.store(frame.flags & DIRECTION, Relaxed);
}

fn keeps_registers(
    raise: unsafe extern "C" fn(&mut Registers, *const (), bool),
    handler: *const (),
    has_code: bool,
) {
    let pattern = || Registers {
        vectors: std::array::from_fn(|n| std::array::from_fn(|lane| (4 * n + lane) as u64)),
        general: std::array::from_fn(|n| 100 + n as u64),
    };
    let mut registers = pattern();
    // SAFETY: the handler takes an error code just if it is given one.
    unsafe { raise(&mut registers, handler, has_code) };
    assert_eq!(registers, pattern());
    assert_eq!(SEEN.swap(0, Relaxed), DIRECTION + if has_code { ERROR_CODE } else { 0 });
}

pub fn check() {
    for handler in [leaf as *const (), calling as _] {
        keeps_registers(raise, handler, false);
    }
    for handler in [leaf_with_code as *const (), calling_with_code as _, big_frame as _] {
        keeps_registers(raise, handler, true);
    }
    if is_x86_feature_detected!("avx") {
        keeps_registers(raise_with_avx, with_avx as _, false);
    }
}
