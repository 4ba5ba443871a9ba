//! As much of libSystem as tests need. A name that is missing fails only when it is used.

/// Lists functions of this module under their own names.
macro_rules! functions {
    ($($name:ident)*) => {
        &[$((stringify!($name), $name as *const ())),*]
    };
}

mod files;
pub mod threads;

use crate::Main;
use crate::image::{IMAGES, Image};
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null;
use std::sync::{LazyLock, Mutex};

type Functions = &'static [(&'static str, *const ())];

/// What the host's C library and unwinder do in the same way, besides `_Unwind_*` and mathematics.
const SAME: &str = "_exit abort atexit bcmp bzero calloc chdir close environ exit fflush free getcwd \
    getenv getpid isatty lseek malloc memchr memcmp memcpy memmove memset mprotect munmap nanosleep \
    posix_memalign pread pthread_detach pthread_join pthread_self puts qsort read readlink readv \
    realloc realpath sched_yield setenv strcmp strlen strnlen unsetenv write writev";

/// What needs no effect here: signals, threads' names, and freeing what the shim never allocates.
const IGNORED: &str = "dlsym fcntl pthread_attr_destroy pthread_attr_init pthread_cond_destroy \
    pthread_mutex_destroy pthread_mutexattr_destroy pthread_mutexattr_init pthread_mutexattr_settype \
    pthread_setname_np sigaction sigaltstack signal";

const RENAMED: &[(&str, &str)] = &[
    ("__bzero", "bzero"),
    ("__error", "__errno_location"),
    ("__exp10", "exp10"),
    ("__exp10f", "exp10f"),
    ("strerror_r", "__xpg_strerror_r"),
];

const OWN: Functions = functions!(
    _NSGetArgc _NSGetArgv _NSGetEnviron _NSGetExecutablePath _dyld_image_count
    _dyld_get_image_header _dyld_get_image_name _dyld_get_image_vmaddr_slide CCRandomGenerateBytes
    __sincos_stret __sincosf_stret clock_gettime memset_pattern16 mmap snprintf sysconf sysctlbyname
);

unsafe extern "C" {
    pub fn exit(code: c_int) -> !;
    pub fn mprotect(start: *mut u8, size: u64, protection: u32) -> c_int;
    fn dlopen(name: *const c_char, flags: c_int) -> *mut u8;
    fn dlsym(library: *mut u8, name: *const c_char) -> u64;
    fn sigaction(signal: c_int, action: *const [u64; 19], old: *mut u8) -> c_int;
    #[link_name = "clock_gettime"]
    fn host_clock_gettime(clock: c_int, time: *mut u8) -> c_int;
    #[link_name = "mmap"]
    fn host_mmap(at: u64, size: u64, protection: u32, flags: u32, file: c_int, offset: u64) -> u64;
    #[link_name = "sysconf"]
    fn host_sysconf(name: c_int) -> i64;
    static mut environ: *const *const c_char;
}

static mut ARGC: c_int = 0;
static mut ARGV: *const *const c_char = null();

/// Missing names are bound to inaccessible bytes, one for each, so that a fault names them.
static MISSING: Mutex<Vec<&str>> = Mutex::new(Vec::new());
static INACCESSIBLE: LazyLock<u64> = LazyLock::new(|| unsafe { reserve(1 << 20, 0) });

pub unsafe fn find(name: &str) -> Option<u64> {
    let name = name.strip_prefix('_')?.split('$').next()?;
    let is_in = |list: &str| list.split_whitespace().any(|listed| listed == name);
    let host = |library: *mut u8, name: &str| {
        Some(dlsym(library, CString::new(name).unwrap().as_ptr())).filter(|&address| address != 0)
    };
    let [all, mathematics, c] =
        [null(), c"libm.so.6".as_ptr(), c"libc.so.6".as_ptr()].map(|l| dlopen(l, 2));
    let mut own = [OWN, files::OWN, threads::OWN].into_iter().flatten();
    if let Some(&(_, function)) = own.find(|own| own.0 == name) {
        Some(function as u64)
    } else if let Some((_, renamed)) = RENAMED.iter().find(|renamed| renamed.0 == name) {
        host(mathematics, renamed)
    } else if is_in(IGNORED) {
        Some(ignore as *const () as u64)
    } else if is_in(SAME) || name.starts_with("_Unwind_") {
        host(all, name)
    } else {
        host(mathematics, name)
            .filter(|&address| Some(address) != host(c, name) || name.contains("exp"))
    }
}

pub fn missing(name: &'static str) -> u64 {
    let mut names = MISSING.lock().unwrap();
    names.push(name);
    *INACCESSIBLE + 16 * (names.len() as u64 - 1)
}

extern "C" fn report_fault(_: c_int, information: &[u64; 3]) {
    let address = information[2];
    match MISSING.lock().unwrap().get((address.wrapping_sub(*INACCESSIBLE) / 16) as usize) {
        Some(name) => eprintln!("the loader lacks `{name}`"),
        None => eprintln!("the program faulted at {address:#x}"),
    }
    std::process::abort();
}

pub unsafe fn start(argc: c_int, argv: *const *const c_char) {
    const SEGMENTATION_FAULT: c_int = 11;
    const WITH_INFORMATION: u64 = 4;
    (ARGC, ARGV) = (argc, argv);
    let mut action = [0; 19];
    (action[0], action[17]) = (report_fault as *const () as u64, WITH_INFORMATION);
    sigaction(SEGMENTATION_FAULT, &action, std::ptr::null_mut());
}

/// Calls an initialiser or an entry point.
pub unsafe fn call(address: u64) -> c_int {
    std::mem::transmute::<u64, Main>(address)(ARGC, ARGV, environ)
}

pub unsafe fn reserve(size: u64, protection: u32) -> u64 {
    const PRIVATE_AND_ANONYMOUS: u32 = 0x1002;
    mmap(0, size, protection, PRIVATE_AND_ANONYMOUS, -1, 0)
}

extern "C" fn ignore() -> u64 {
    0
}

#[allow(non_snake_case)]
mod process {
    use super::*;

    pub extern "C" fn _NSGetArgc() -> *const c_int {
        &raw const ARGC
    }

    pub extern "C" fn _NSGetArgv() -> *const *const *const c_char {
        &raw const ARGV
    }

    pub extern "C" fn _NSGetEnviron() -> *const *const *const c_char {
        &raw const environ
    }

    pub unsafe extern "C" fn _NSGetExecutablePath(out: *mut c_char, size: &mut u32) -> c_int {
        let needed = CStr::from_ptr(*ARGV).count_bytes() + 1;
        if std::mem::replace(size, needed as u32) < needed as u32 {
            return -1;
        }
        out.copy_from(*ARGV, needed);
        0
    }

    pub unsafe extern "C" fn CCRandomGenerateBytes(out: *mut u8, size: usize) -> c_int {
        out.write_bytes(0x5a, size);
        0
    }
}
use process::*;

fn image(index: u32) -> &'static Image {
    &IMAGES.get().unwrap()[index as usize]
}

extern "C" fn _dyld_image_count() -> u32 {
    IMAGES.get().unwrap().len() as u32
}

extern "C" fn _dyld_get_image_header(index: u32) -> u64 {
    image(index).base
}

extern "C" fn _dyld_get_image_name(index: u32) -> *const c_char {
    let path = std::path::absolute(&image(index).file.path).unwrap();
    CString::new(path.into_os_string().into_encoded_bytes()).unwrap().into_raw()
}

extern "C" fn _dyld_get_image_vmaddr_slide(index: u32) -> u64 {
    image(index).base.wrapping_sub(image(index).file.text().address)
}

#[repr(C)]
struct Pair<T>(T, T);

extern "C" fn __sincos_stret(angle: f64) -> Pair<f64> {
    Pair(angle.sin(), angle.cos())
}

extern "C" fn __sincosf_stret(angle: f32) -> Pair<f32> {
    Pair(angle.sin(), angle.cos())
}

/// Only the first clock is the time of day.
unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut u8) -> c_int {
    host_clock_gettime(clock.min(1), time)
}

unsafe extern "C" fn memset_pattern16(out: *mut u8, pattern: &[u8; 16], size: usize) {
    (0..size).for_each(|at| out.add(at).write(pattern[at % 16]));
}

unsafe extern "C" fn mmap(
    at: u64,
    size: u64,
    protection: u32,
    flags: u32,
    file: c_int,
    offset: u64,
) -> u64 {
    let anonymous = if flags & 0x1000 != 0 { 0x20 } else { 0 };
    host_mmap(at, size, protection, flags & 0x13 | anonymous, file, offset)
}

/// The size of a page, or else the number of processors.
unsafe extern "C" fn sysconf(name: c_int) -> i64 {
    host_sysconf(if name == 29 { 30 } else { 84 })
}

/// No optional feature of the processor is reported.
extern "C" fn sysctlbyname() -> c_int {
    -1
}

#[cfg(target_arch = "x86_64")]
unsafe extern "C" {
    fn snprintf(out: *mut u8, size: usize, format: *const u8, ...) -> c_int;
}

/// Apple passes every variadic argument on the stack, which is a `va_list` with no registers left.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
extern "C" fn snprintf() {
    std::arch::naked_asm!(
        "mov x9, sp",
        "stp x29, x30, [sp, #-48]!",
        "stp x9, xzr, [sp, #16]",
        "stp xzr, xzr, [sp, #32]",
        "add x3, sp, #16",
        "bl vsnprintf",
        "ldp x29, x30, [sp], #48",
        "ret",
    )
}
