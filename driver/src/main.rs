/// Graphs are made on one thread and freed on another, which glibc's allocator does slowly.
/// A build for macOS keeps the system's allocator, and so needs no C compiler.
#[cfg(not(target_vendor = "apple"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // The allocator would ask for huge pages, and clearing the first can take longer than all the work of a
    // wrapper. Its own setting for that would also take them from the programs that brine starts.
    // SAFETY: options may be set while there is one thread.
    #[cfg(not(target_vendor = "apple"))]
    #[allow(unsafe_code)]
    unsafe {
        libmimalloc_sys::mi_option_disable(libmimalloc_sys::mi_option_allow_thp);
    }
    cargo_brine::main()
}
