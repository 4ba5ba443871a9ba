//! After `setjmp`, `vfork` or `getcontext` has returned a second time, the locals that have not been
//! changed since the first still have their values. Rust does not promise it, and LLVM's code does
//! it reliably only in dev.
#![allow(unsafe_op_in_unsafe_fn)]

use std::hint::black_box as bb;

#[repr(C, align(16))]
struct Buffer([u64; 640]);

unsafe extern "C" {
    fn __sigsetjmp(buffer: *mut Buffer, saves_mask: i32) -> i32;
    fn _setjmp(buffer: *mut Buffer) -> i32;
    fn siglongjmp(buffer: *mut Buffer, value: i32) -> !;
    fn getcontext(buffer: *mut Buffer) -> i32;
    fn setcontext(buffer: *const Buffer) -> i32;
    fn vfork() -> i32;
    fn _exit(status: i32) -> !;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
}

#[inline(always)]
unsafe fn sigsetjmp(buffer: *mut Buffer) -> i32 {
    __sigsetjmp(buffer, 0)
}

#[inline(never)]
unsafe fn jump_if(jumps: bool, buffer: *mut Buffer) {
    if jumps {
        siglongjmp(buffer, 1)
    }
}

/// Keeps more values than there are registers across `$between`, and adds them up.
macro_rules! sum_across {
    ($value:expr, $between:expr) => {{
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = [$value; 14].map(bb);
        let jumped: bool = $between;
        jumped.then(move || a + b + c + d + e + f + g + h + i + j + k + l + m + n)
    }};
}

#[inline(never)]
unsafe fn spilled(jumps: bool) -> u64 {
    let mut buffer = Buffer([0; 640]);
    if let Some(sum) = sum_across!(1, sigsetjmp(&mut buffer) != 0) {
        return sum;
    }
    sum_across!(100, (jump_if(jumps, &mut buffer), true).1).unwrap()
}

#[inline(never)]
unsafe fn two_places(target: usize) -> f64 {
    let mut buffers = [Buffer([0; 640]), Buffer([0; 640])];
    if let Some(sum) = sum_across!(1.0, _setjmp(&mut buffers[0]) != 0) {
        return sum;
    }
    if let Some(sum) = sum_across!(2.0, _setjmp(&mut buffers[1]) != 0) {
        return sum;
    }
    sum_across!(3.0, (jump_if(target < 2, &mut buffers[target % 2]), true).1).unwrap()
}

#[inline(never)]
unsafe fn in_memory(jumps: bool) -> u64 {
    let mut buffer = Buffer([0; 640]);
    let before = [1u64; 32];
    bb(&before);
    if _setjmp(&mut buffer) != 0 {
        return bb(&before).iter().sum();
    }
    let after = [100u64; 32];
    bb(&after);
    jump_if(jumps, &mut buffer);
    bb(&after).iter().sum()
}

/// A copy from before the first return must not be read from its source after the second.
#[inline(never)]
unsafe fn from_backup(buffer: *mut Buffer, state: &mut [u64; 40]) -> u64 {
    let backup = *state;
    if _setjmp(buffer) == 0 {
        state[bb(3)] = backup[bb(0)] + 92;
        siglongjmp(buffer, 1)
    }
    backup[3]
}

/// The last store is needed, although no path in the graph changes the word before it.
#[inline(never)]
unsafe fn roll_back(buffer: *mut Buffer, state: &mut u64) {
    let backup = *state;
    if _setjmp(buffer) == 0 {
        *state = 99;
        siglongjmp(buffer, 1)
    }
    *state = backup;
}

/// The frame must outlive the last call, although nothing follows that.
#[inline(never)]
unsafe fn in_tail_position(buffer: *mut Buffer, value: u64) -> u64 {
    #[inline(never)]
    unsafe fn scribble_and_jump(buffer: *mut Buffer) -> u64 {
        bb(&mut [0u64; 64]);
        jump_if(bb(true), buffer);
        bb(0)
    }
    if _setjmp(buffer) != 0 {
        return value;
    }
    scribble_and_jump(buffer)
}

#[inline(never)]
unsafe fn by_context() -> u64 {
    let (mut buffer, mut is_back) = (Buffer([0; 640]), false);
    let is_back = bb(&raw mut is_back);
    if let Some(sum) = sum_across!(1, (getcontext(&mut buffer), is_back.read_volatile()).1) {
        return sum;
    }
    is_back.write_volatile(true);
    sum_across!(100, setcontext(&buffer) != 0).unwrap()
}

#[inline(never)]
unsafe fn by_fork() -> (u64, i32) {
    let (child, mut status);
    let sum = sum_across!(1, {
        child = vfork();
        child != 0
    });
    let Some(sum) = sum else { _exit(sum_across!(3, bb(bb::<bool> as fn(_) -> _)(true)).unwrap()) };
    status = 0;
    assert_eq!(waitpid(child, &mut status, 0), child);
    (sum, status >> 8)
}

pub fn check() {
    // SAFETY: each jump goes to a frame that is still there, and skips no destructor.
    unsafe {
        assert_eq!([false, true].map(|jumps| spilled(bb(jumps))), [1400, 14]);
        assert_eq!([0, 1, 2].map(|target| two_places(bb(target))), [14.0, 28.0, 42.0]);
        assert_eq!([false, true].map(|jumps| in_memory(bb(jumps))), [3200, 32]);
        assert_eq!(in_tail_position(&mut Buffer([0; 640]), bb(7)), 7);
        assert_eq!(from_backup(&mut Buffer([0; 640]), bb(&mut [7; 40])), 7);
        let mut word = 7;
        roll_back(&mut Buffer([0; 640]), bb(&mut word));
        assert_eq!(word, 7);
        assert_eq!(by_context(), 14);
        assert_eq!(by_fork(), (14, 42));
    }
}
