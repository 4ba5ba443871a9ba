//! A function that saves no register cannot step over a guard page of 4 KiB, although on AArch64
//! its caller may have moved the stack pointer some way into that page without touching it.

#[cfg(target_arch = "aarch64")]
fn check() {
    use std::mem::MaybeUninit;

    const PAGE: usize = 4096;
    const SIGSEGV: i32 = 11;
    const ON_SIGNAL_STACK: u64 = 0x0800_0000;

    #[repr(C)]
    struct Action(extern "C" fn(), [u64; 16], u64, u64);
    #[repr(C, align(4096))]
    struct Stack([u8; 8 * PAGE]);
    static mut STACK: Stack = Stack([0; 8 * PAGE]);

    extern "C" {
        fn _exit(status: i32) -> !;
        fn getpagesize() -> i32;
        fn mprotect(start: *mut u8, size: usize, protection: i32) -> i32;
        fn sigaction(signal: i32, action: &Action, old: *mut Action) -> i32;
    }
    extern "C" fn on_fault() {
        println!("ok guard_page");
        // SAFETY: nothing is left to do. `std::process::exit` would unmap the stack that this runs on.
        unsafe { _exit(0) }
    }
    extern "C" fn leaf() {
        let mut bytes = MaybeUninit::<[u8; PAGE]>::uninit();
        // SAFETY: it does nothing.
        unsafe { std::arch::asm!("// {}", in(reg) &raw mut bytes, options(nostack)) }
    }

    // SAFETY: the stack is switched for one call, and the handler runs on the one that std provides.
    unsafe {
        if getpagesize() as usize != PAGE {
            return println!("skipped");
        }
        let guard = (&raw mut STACK).cast::<u8>().add(6 * PAGE);
        assert_eq!(mprotect(guard, PAGE, 0), 0);
        let action = Action(on_fault, [0; 16], ON_SIGNAL_STACK, 0);
        assert_eq!(sigaction(SIGSEGV, &action, std::ptr::null_mut()), 0);
        std::arch::asm!(
            "mov x20, sp", "mov sp, {}", "blr {}", "mov sp, x20",
            in(reg) guard.add(PAGE - 512), in(reg) leaf, out("x20") _, clobber_abi("C"),
        );
    }
    panic!("the guard page was skipped");
}

fn main() {
    #[cfg(target_arch = "aarch64")]
    check();
    println!("ok guard_page");
}
