/// Graphs are made on one thread and freed on another, which glibc's allocator does slowly.
/// A build for macOS keeps the system's allocator, and so needs no C compiler.
#[cfg(not(target_vendor = "apple"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    cargo_brine::main()
}
