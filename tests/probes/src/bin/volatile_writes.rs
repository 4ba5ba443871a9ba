//! A volatile write of a small struct is as few stores as can cover it, as a device needs.
//! The stores are counted by stepping through each instruction that touches a protected page.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod device {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    static mut PAGE: Page = Page([0; 4096]);
    static STORES: AtomicUsize = AtomicUsize::new(0);

    #[repr(C)]
    struct Action(extern "C" fn(i32, usize, *mut u64), [u64; 16], i32, usize);
    extern "C" {
        fn sigaction(signal: i32, action: &Action, old: usize) -> i32;
        fn mprotect(page: *mut Page, size: usize, rights: i32) -> i32;
    }
    const SIGTRAP: i32 = 5;
    const SIGSEGV: i32 = 11;
    const SA_SIGINFO: i32 = 4;
    const READ: i32 = 1;
    const READ_WRITE: i32 = 3;

    extern "C" fn step(signal: i32, _: usize, context: *mut u64) {
        const FLAGS_REGISTER: usize = 22;
        const TRAP_FLAG: u64 = 0x100;
        STORES.fetch_add((signal == SIGSEGV).into(), SeqCst);
        unsafe {
            *context.add(FLAGS_REGISTER) ^= TRAP_FLAG;
            mprotect(&raw mut PAGE, 4096, if signal == SIGSEGV { READ_WRITE } else { READ });
        }
    }

    pub fn stores_for<T>(value: T) -> usize {
        unsafe {
            for signal in [SIGTRAP, SIGSEGV] {
                sigaction(signal, &Action(step, [0; 16], SA_SIGINFO, 0), 0);
            }
            mprotect(&raw mut PAGE, 4096, READ);
            std::hint::black_box((&raw mut PAGE).cast::<T>()).write_volatile(value);
        }
        STORES.swap(0, SeqCst)
    }
}

fn main() {
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    {
        use device::stores_for;
        #[repr(C, align(4))]
        struct Register([u8; 4]);
        assert_eq!(stores_for(Register([1, 2, 3, 4])), 1);
        assert_eq!(stores_for([1u8, 2]), 1);
        assert_eq!(stores_for([1u16, 2, 3, 4]), 1);
        assert_eq!(stores_for([1u32, 2, 3]), 2);
        assert_eq!(stores_for([1u32, 2, 3, 4]), 1);
        assert_eq!(stores_for([0u64; 8]), 4);
    }
    println!("ok volatile_writes");
}
