//! The unwind tables are right at every instruction, prologues and epilogues included, as sampling
//! profilers need. The program single-steps itself, and unwinds to one outer frame at each step.
//!
//! That takes glibc: musl's `raise` blocks the signal of the steps.

#[cfg(all(target_arch = "x86_64", not(target_env = "musl")))]
mod stepping {
    use std::ffi::c_void;
    use std::hint::black_box as bb;
    use std::mem::MaybeUninit;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    type Context = *mut c_void;

    #[repr(C)]
    struct Action {
        handler: unsafe extern "C" fn(i32, *mut c_void, *mut u64),
        mask: [u64; 16],
        flags: i32,
        restorer: usize,
    }

    #[allow(improper_ctypes)] // The unwinder only passes `Walk` along.
    extern "C" {
        fn sigaction(signal: i32, action: &Action, old: *mut Action) -> i32;
        fn raise(signal: i32) -> i32;
        fn _Unwind_Backtrace(
            visit: unsafe extern "C" fn(Context, &mut Walk) -> i32,
            walk: &mut Walk,
        );
        fn _Unwind_GetRegionStart(context: Context) -> usize;
        fn _Unwind_GetIP(context: Context) -> usize;
        fn _Unwind_GetCFA(context: Context) -> usize;
        fn _Unwind_GetGR(context: Context, register: i32) -> usize;
    }

    const SIGTRAP: i32 = 5;
    const SIGUSR1: i32 = 10;
    const SA_SIGINFO: i32 = 4;
    /// The flags' place among the words of a `ucontext_t`, and the bit that makes each step trap.
    const FLAGS: usize = 22;
    const TRAP_FLAG: u64 = 0x100;

    static STEPS: AtomicUsize = AtomicUsize::new(0);
    static FAULTS: AtomicUsize = AtomicUsize::new(0);
    /// Where in `outer` the last step was, and a digest of the registers there.
    static SEEN: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

    type Walk = Option<[usize; 2]>;

    unsafe extern "C" fn visit(context: Context, found: &mut Walk) -> i32 {
        if _Unwind_GetRegionStart(context) == outer as *const () as usize {
            let saved = [3, 6, 12, 13, 14, 15].map(|register| _Unwind_GetGR(context, register));
            let mix = |digest: usize, word: &usize| digest.rotate_left(9) ^ word;
            *found =
                Some([_Unwind_GetIP(context), saved.iter().fold(_Unwind_GetCFA(context), mix)]);
        }
        found.is_some() as i32
    }

    unsafe extern "C" fn on_signal(signal: i32, _: *mut c_void, registers: *mut u64) {
        if signal == SIGUSR1 {
            *registers.add(FLAGS) ^= TRAP_FLAG;
            return;
        }
        let mut found = None;
        _Unwind_Backtrace(visit, &mut found);
        let is_right = found.is_some_and(|[place, digest]| {
            (SEEN[0].swap(place, Relaxed) != place) | (SEEN[1].swap(digest, Relaxed) == digest)
        });
        STEPS.fetch_add(1, Relaxed);
        FAULTS.fetch_add(usize::from(!is_right), Relaxed);
    }

    #[inline(never)]
    fn outer(subject: fn(u64) -> u64, argument: u64) {
        // SAFETY: the signal has a handler.
        unsafe {
            raise(SIGUSR1);
            bb(subject(argument));
            // A tail call would leave this frame while the steps go on.
            bb(raise(SIGUSR1));
        }
    }

    #[inline(never)]
    fn leaf(x: u64) -> u64 {
        bb(x) ^ 1
    }

    fn early_exits(x: u64) -> u64 {
        if x == 0 {
            return 9;
        }
        let (a, b, c) = (leaf(x), leaf(x + 1), leaf(x + 2));
        if x == 1 {
            return leaf(a * b + c);
        }
        let (d, e) = (leaf(a), leaf(b));
        leaf(c) * a + b * d + c * e + x
    }

    fn with_local<T>(x: u64) -> u64 {
        let mut local = MaybeUninit::<T>::uninit();
        bb(local.as_mut_ptr());
        leaf(x) + x
    }

    #[repr(align(64))]
    struct Aligned(#[allow(dead_code)] [u8; 64]);
    #[repr(align(16384))]
    struct VeryAligned(#[allow(dead_code)] u8);

    pub fn check() {
        let action = Action { handler: on_signal, mask: [0; 16], flags: SA_SIGINFO, restorer: 0 };
        for signal in [SIGTRAP, SIGUSR1] {
            // SAFETY: `Action` has the layout of `struct sigaction`.
            assert_eq!(unsafe { sigaction(signal, &action, std::ptr::null_mut()) }, 0);
        }
        let subjects: [fn(u64) -> u64; 6] = [
            early_exits,
            with_local::<u64>,
            with_local::<[u8; 9000]>,
            with_local::<[u8; 90_000]>,
            with_local::<Aligned>,
            with_local::<VeryAligned>,
        ];
        for (position, subject) in subjects.into_iter().enumerate() {
            for argument in 0..3 {
                SEEN[0].store(0, Relaxed);
                outer(bb(subject), bb(argument));
                assert_eq!(FAULTS.load(Relaxed), 0, "subject {position} with {argument}");
            }
        }
        assert!(STEPS.load(Relaxed) > 200);
    }
}

fn main() {
    #[cfg(all(target_arch = "x86_64", not(target_env = "musl")))]
    stepping::check();
    println!("ok unwind_anywhere");
}
