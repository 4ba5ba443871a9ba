//! Threads, their variables and their locks.

use super::Functions;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

pub const OWN: Functions = functions!(
    _tlv_atexit _tlv_bootstrap dispatch_release dispatch_semaphore_create dispatch_semaphore_signal
    dispatch_semaphore_wait dispatch_time pthread_attr_setstacksize pthread_cond_broadcast
    pthread_cond_signal pthread_cond_timedwait_relative_np pthread_cond_wait pthread_create
    pthread_get_stackaddr_np pthread_get_stacksize_np pthread_mutex_init pthread_mutex_lock
    pthread_mutex_trylock pthread_mutex_unlock pthread_threadid_np
);

type Attributes = [u64; 8];
type Routine = unsafe extern "C" fn(u64) -> u64;

mod host {
    use super::{Attributes, Routine, c_int};

    unsafe extern "C" {
        pub fn __cxa_thread_atexit_impl(destructor: u64, argument: u64, image: *const u8);
        pub fn pthread_attr_getstack(from: &Attributes, start: &mut u64, size: &mut u64) -> c_int;
        pub fn pthread_attr_init(out: &mut Attributes) -> c_int;
        pub fn pthread_attr_setstacksize(out: &mut Attributes, size: u64) -> c_int;
        pub fn pthread_create(out: *mut u64, how: &Attributes, run: Routine, with: u64) -> c_int;
        pub fn pthread_getattr_np(thread: u64, out: &mut Attributes) -> c_int;
        pub fn pthread_self() -> u64;
        /// Defined below.
        pub fn set_thread_block(block: u64);
    }
}

/// The first values of every image's thread-locals. A descriptor's key is its image's place here.
static VALUES: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub fn add_values(values: &[u8]) -> u64 {
    let mut all = VALUES.lock().unwrap();
    let key = all.len().next_multiple_of(4096);
    all.resize(key, 0);
    all.extend(values);
    key as u64
}

/// Gives the running thread its variables.
pub unsafe fn enter() {
    let values = VALUES.lock().unwrap();
    let block = super::reserve(values.len() as u64 + 1, 3);
    (block as *mut u8).copy_from(values.as_ptr(), values.len());
    host::set_thread_block(block);
}

unsafe extern "C" {
    /// Takes a descriptor and returns its variable. It changes every register that dyld's may.
    fn _tlv_bootstrap();
}

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits; .balign 8; thread_block: .zero 8; .popsection",
    ".globl set_thread_block, _tlv_bootstrap",
    "set_thread_block: mov qword ptr fs:[thread_block@tpoff], rdi; ret",
    "_tlv_bootstrap: mov rax, qword ptr fs:[thread_block@tpoff]",
    "add rax, [rdi + 8]; add rax, [rdi + 16]; xor edi, edi; ret",
);

#[cfg(target_arch = "aarch64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits; .balign 8; thread_block: .zero 8; .popsection",
    ".globl set_thread_block, _tlv_bootstrap",
    "set_thread_block: mrs x16, tpidr_el0; str x0, [x16, #:tprel_lo12_nc:thread_block]; ret",
    "_tlv_bootstrap: ldp x17, x0, [x0, #8]; adds x0, x0, x17",
    "mrs x16, tpidr_el0; ldr x16, [x16, #:tprel_lo12_nc:thread_block]; add x0, x0, x16; ret",
);

unsafe extern "C" fn _tlv_atexit(destructor: u64, argument: u64) {
    host::__cxa_thread_atexit_impl(destructor, argument, (&raw const VALUES).cast());
}

extern "C" fn pthread_attr_setstacksize(attributes: &mut Attributes, size: u64) -> c_int {
    attributes[0] = size;
    0
}

unsafe extern "C" fn pthread_create(
    out: *mut u64,
    how: &Attributes,
    run: Routine,
    with: u64,
) -> c_int {
    unsafe extern "C" fn start(boxed: u64) -> u64 {
        let (run, with) = *Box::from_raw(boxed as *mut (Routine, u64));
        enter();
        run(with)
    }
    let mut attributes = [0; 8];
    host::pthread_attr_init(&mut attributes);
    host::pthread_attr_setstacksize(&mut attributes, how[0].max(1 << 18));
    host::pthread_create(out, &attributes, start, Box::into_raw(Box::new((run, with))) as u64)
}

/// The lowest address of a thread's stack, and its size.
unsafe fn stack(thread: u64) -> (u64, u64) {
    let (mut attributes, mut start, mut size) = Default::default();
    host::pthread_getattr_np(thread, &mut attributes);
    host::pthread_attr_getstack(&attributes, &mut start, &mut size);
    (start, size)
}

unsafe extern "C" fn pthread_get_stackaddr_np(thread: u64) -> u64 {
    stack(thread).0 + stack(thread).1
}

unsafe extern "C" fn pthread_get_stacksize_np(thread: u64) -> u64 {
    stack(thread).1
}

unsafe extern "C" fn pthread_threadid_np(_: u64, out: &mut u64) -> c_int {
    *out = host::pthread_self();
    0
}

/// A mutex or a condition. Both start with a signature, and then zeros.
#[repr(C)]
struct Lock {
    signature: u64,
    state: AtomicU32,
}

const BUSY: c_int = 16;
const TIMED_OUT: c_int = 60;

/// Waits by polling, and says whether `is_done` came true in time.
fn poll(limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= limit {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}

extern "C" fn pthread_mutex_init(mutex: &Lock) -> c_int {
    pthread_mutex_unlock(mutex)
}

extern "C" fn pthread_mutex_lock(mutex: &Lock) -> c_int {
    poll(Duration::MAX, || pthread_mutex_trylock(mutex) == 0);
    0
}

extern "C" fn pthread_mutex_trylock(mutex: &Lock) -> c_int {
    if mutex.state.swap(1, SeqCst) == 0 { 0 } else { BUSY }
}

extern "C" fn pthread_mutex_unlock(mutex: &Lock) -> c_int {
    mutex.state.store(0, SeqCst);
    0
}

extern "C" fn pthread_cond_signal(condition: &Lock) -> c_int {
    pthread_cond_broadcast(condition)
}

extern "C" fn pthread_cond_broadcast(condition: &Lock) -> c_int {
    condition.state.fetch_add(1, SeqCst);
    0
}

extern "C" fn pthread_cond_wait(condition: &Lock, mutex: &Lock) -> c_int {
    pthread_cond_timedwait_relative_np(condition, mutex, &[u64::MAX, 0])
}

extern "C" fn pthread_cond_timedwait_relative_np(
    condition: &Lock,
    mutex: &Lock,
    time: &[u64; 2],
) -> c_int {
    let seen = condition.state.load(SeqCst);
    pthread_mutex_unlock(mutex);
    let is_woken =
        poll(Duration::new(time[0], time[1] as u32), || condition.state.load(SeqCst) != seen);
    pthread_mutex_lock(mutex);
    if is_woken { 0 } else { TIMED_OUT }
}

struct Semaphore(Mutex<u64>, Condvar);

extern "C" fn dispatch_semaphore_create(count: u64) -> Box<Semaphore> {
    Box::new(Semaphore(Mutex::new(count), Condvar::new()))
}

extern "C" fn dispatch_release(_: Box<Semaphore>) {}

extern "C" fn dispatch_semaphore_signal(semaphore: &Semaphore) -> u64 {
    let mut count = semaphore.0.lock().unwrap();
    *count += 1;
    semaphore.1.notify_one();
    0
}

/// A time is kept as nanoseconds from now.
extern "C" fn dispatch_time(_: u64, nanoseconds: u64) -> u64 {
    nanoseconds
}

extern "C" fn dispatch_semaphore_wait(semaphore: &Semaphore, time: u64) -> u64 {
    let (count, limit) = (semaphore.0.lock().unwrap(), Duration::from_nanos(time));
    let (mut count, waited) = semaphore.1.wait_timeout_while(count, limit, |n| *n == 0).unwrap();
    *count -= u64::from(!waited.timed_out());
    waited.timed_out().into()
}
