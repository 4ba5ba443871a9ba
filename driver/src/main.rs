/// Graphs are made on one thread and freed on another, which glibc's allocator does slowly.
/// A build for macOS keeps the system's allocator, and so needs no C compiler.
#[cfg(not(target_vendor = "apple"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator would ask for huge pages, and clearing the first can take longer than all the work of a
/// wrapper. Its own setting for that would also take them from the programs that brine starts. This is a
/// constructor because Rust's runtime allocates before `main`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = ".init_array")]
static ASK_FOR_NO_HUGE_PAGES: extern "C" fn() = {
    extern "C" fn set_option() {
        // SAFETY: options may be set while there is one thread. The allocator's own constructor, which
        // has a priority, has run.
        unsafe { libmimalloc_sys::mi_option_disable(libmimalloc_sys::mi_option_allow_thp) }
    }
    set_option
};

fn main() {
    cargo_brine::main()
}
