//! `brine-loader PROGRAM [ARGS]` runs a macOS program on Linux, as far as tests need that.
//!
//! It does what the kernel and dyld do: it checks their [`rules`], maps the program and its
//! libraries at random addresses, applies [`fixups`], sets thread-locals up, runs the initialisers
//! and calls the entry point. A [`shim`] over the host's C library stands in for libSystem.
//! `brine-loader --check FILE` only checks the rules, for either architecture.
//!
//! It shares no code with the linker, and has no dependencies, so that rustc alone builds it.
//! Nearly all of it is `unsafe` by nature: it trusts the program as a loader must.
#![allow(unsafe_op_in_unsafe_fn)]

mod file;
mod fixups;
mod image;
mod rules;
mod shim;
mod unwind;

use std::ffi::{CString, c_char, c_int};
use std::path::Path;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.as_slice() {
        [flag, path] if flag == "--check" => rules::check(&file::File::read(path.as_ref())),
        [path, ..] => unsafe { run(path.as_ref(), &args) },
        [] => panic!("usage: brine-loader PROGRAM [ARGS]"),
    }
}

type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe fn run(path: &Path, args: &[String]) {
    let images = image::load_with_libraries(path);
    unwind::register(images);
    let pointers = args.iter().map(|arg| CString::new(&**arg).unwrap().into_raw().cast_const());
    let argv = pointers.chain([std::ptr::null()]).collect::<Vec<_>>().leak();
    shim::start(args.len() as c_int, argv.as_ptr());
    // The program guards the end of its stack, which needs a stack that is mapped in full.
    let main_thread = std::thread::Builder::new().stack_size(8 << 20).spawn(|| {
        shim::threads::enter();
        let program = images.last().unwrap();
        let entry = program.base + program.file.command(file::MAIN).unwrap().u64(8);
        images.iter().flat_map(image::Image::initialisers).for_each(|at| _ = shim::call(at));
        shim::exit(shim::call(entry))
    });
    main_thread.unwrap().join().unwrap();
}
