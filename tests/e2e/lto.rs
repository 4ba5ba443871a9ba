//! Programs that are optimised as a whole, with the standard library compiled from its bitcode.

use crate::cross::{REPORT, emulating, example, has_emulator};
use crate::harness::*;

const MAIN: &str = r#"use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
struct Noisy(&'static str);
impl Drop for Noisy { fn drop(&mut self) { print!("{} ", self.0) } }
thread_local!(static LOCAL: Noisy = const { Noisy("local") });
#[inline(never)] fn traced() -> String { black_box(std::backtrace::Backtrace::force_capture().to_string()) }
fn main() {
    std::panic::set_hook(Box::new(|info| print!("line {} ", info.location().unwrap().line())));
    let thread = std::thread::spawn(|| { let _held = Noisy("held"); LOCAL.with(|_| helper::check(black_box(0))) });
    print!("{} ", thread.join().unwrap_err().downcast::<String>().unwrap());
    let trace = traced();
    assert!(trace.contains("app::traced") && trace.contains("main.rs:6:"), "{trace}");
    assert!(trace.contains("app::main") && trace.contains("main.rs:11:"), "{trace}");
    let shapes: [&dyn helper::Shape; 2] = black_box([&helper::Square(3), &helper::Square(4)]);
    print!("{} {} ", shapes.iter().map(|it| it.area(2, 0.5)).sum::<f64>(), std::env::args().count());
    unsafe {
        UNREAD_BY_RUST = 7;
        UNREAD_BY_ANYONE = 8;
        std::arch::asm!("call by_assembly", clobber_abi("C"));
        println!("{} {} {} {}", outer(Big([5; 4]), &mut *&raw mut CELL), CALLED.load(SeqCst), { SET_EARLY }, IDLE.load(SeqCst));
    }
    finish()
}
#[inline(never)] fn finish() { black_box(()) }
#[unsafe(no_mangle)] static mut UNREAD_BY_RUST: u32 = 0;
static mut UNREAD_BY_ANYONE: u32 = 0;
static IDLE: AtomicU32 = AtomicU32::new(4);
static CALLED: AtomicU32 = AtomicU32::new(0);
#[unsafe(no_mangle)] extern "C" fn by_assembly() { CALLED.fetch_add(1, SeqCst); }
static mut SET_EARLY: u8 = 0;
extern "C" fn early() { unsafe { SET_EARLY = 9 } }
#[used] #[unsafe(link_section = ".init_array")] static EARLY: extern "C" fn() = early;
static mut CELL: u64 = 0;
#[repr(C)] struct Big([u64; 4]);
#[inline(never)] extern "C" fn outer(big: Big, cell: &mut u64) -> u64 { *cell = big.0[3]; inner(cell); *cell }
#[inline(never)] fn inner(cell: &mut u64) { *cell += 1 }
#[test] #[should_panic = "no 0"] fn panics() { helper::check(0) }
#[test] fn passes() { helper::check(1) }"#;
const HELPER: &str = r#"pub fn check(number: u8) { assert!(number > 0, "no {number}") }
pub trait Shape { fn area(&self, times: u8, scale: f64) -> f64; }
pub struct Square(pub u8);
impl Shape for Square { fn area(&self, times: u8, scale: f64) -> f64 { f64::from(self.0 * self.0 * times) * scale } }"#;
const OUTPUT: &str = "line 1 held local no 0 25 1 6 1 9 4\n";

fn with_profile(project: Project, profile: &str) -> Project {
    project.append("Cargo.toml", &format!("[profile.release]\n{profile}\n"));
    project
}

#[test]
fn zeros_that_are_never_written_take_no_room_in_the_file() {
    let main = r#"use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
static ZEROS: [AtomicU8; 1 << 24] = [const { AtomicU8::new(0) }; 1 << 24];
fn main() { println!("{}", ZEROS[std::env::args().count()].load(Relaxed)) }"#;
    let project = with_profile(Project::new(main), "lto = true");
    project.brine("run --release").succeeds().prints("0\n");
    assert!(project.built("release/app").metadata().unwrap().len() < 1 << 22);
}

#[test]
#[cfg(target_os = "linux")]
fn a_box_is_not_read_after_the_programs_own_free() {
    let main = r#"use std::hint::black_box;
#[repr(align(16))] struct Heap([u8; 1 << 20]);
static mut HEAP: Heap = Heap([0; 1 << 20]);
static mut TOP: usize = 512;
// Every block of 512 bytes is the same one.
#[unsafe(no_mangle)] unsafe extern "C" fn malloc(size: usize) -> *mut u8 {
    unsafe { if size == 512 { (&raw mut HEAP).cast() } else { calloc(size, 1) } }
}
#[unsafe(no_mangle)] unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut u8 {
    unsafe { let at = TOP; TOP += (count * size + 31) & !15; (&raw mut HEAP).cast::<u8>().add(at) }
}
#[unsafe(no_mangle)] unsafe extern "C" fn realloc(old: *mut u8, size: usize) -> *mut u8 {
    unsafe { let new = calloc(size, 1); if !old.is_null() { old.copy_to(new, size) } new }
}
#[unsafe(no_mangle)] #[inline(never)] unsafe extern "C" fn free(_: *mut u8) { unsafe { TOP += 16 } }
#[inline(never)] fn copy_after_free(boxed: Box<[u64; 64]>, to: &mut [u64; 64]) -> Box<[u64; 64]> {
    let block = *{ boxed };
    let next = Box::new([0; 64]);
    *to = block;
    next
}
fn main() {
    let mut copy = [9; 64];
    drop(copy_after_free(black_box(Box::new([1; 64])), black_box(&mut copy)));
    println!("{}", copy[63]);
}"#;
    with_profile(Project::new(main), "lto = true").brine("run --release").succeeds().prints("1\n");
}

/// Panics, threads, backtraces, and symbols that others than Rust's code use.
#[cfg(target_arch = "x86_64")]
fn behaves(profile: &str) -> Project {
    let project =
        with_profile(Project::with_helper(MAIN, HELPER), &format!("debug = true\n{profile}"));
    project.brine("run --release").succeeds().prints(OUTPUT);
    let app = project.built("release/app");
    let symbols = command("nm").arg(&app).succeeds();
    symbols.omits("UNREAD_BY_ANYONE").omits("IDLE");
    if has_tool("gdb") {
        let commands = ["break main.rs:22", "run", "p app::UNREAD_BY_RUST", "bt 1"];
        let mut gdb = program("gdb");
        gdb.args(["-batch", "-nx"]).args(commands.iter().flat_map(|it| ["-ex", it])).arg(app);
        gdb.succeeds().says("$1 = 7\n").says("#0  app::main () at ");
    }
    project
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_and_its_tests_behave_with_fat_lto() {
    behaves("lto = true").brine("test --release").succeeds().says("2 passed");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_small_program_behaves_with_thin_lto() {
    behaves("lto = 'thin'\nopt-level = 'z'");
}

#[test]
fn a_program_whose_panics_abort_has_no_landing_pads() {
    let main = r#"#[inline(never)] fn fails() { panic!("no {}", std::env::args().count()) }
        fn main() { std::thread::spawn(|| println!("ran")).join().unwrap(); fails() }"#;
    let project = with_profile(Project::new(main), "lto = true\nopt-level = 'z'\npanic = 'abort'");
    project.brine("build --release").succeeds();
    let ran = command(project.built("release/app")).env("RUST_BACKTRACE", "1").finishes();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&ran.status), Some(6), "{ran}");
    ran.prints("ran\n").says("no 1").says("app::fails");
    command("readelf")
        .arg("-SW")
        .arg(project.built("release/app"))
        .succeeds()
        .omits("except_table");
}

/// Its panic unwinds through the standard library's frames, and through calls that are outlined.
fn small_program_that_unwinds() -> Project {
    let main = r#"struct Noisy(u8);
    impl Drop for Noisy { fn drop(&mut self) { print!("{} ", self.0) } }
    impl std::fmt::Display for Noisy {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { let _inner = Noisy(1); panic!() }
    }
    fn main() {
        let formats = || { let _outer = Noisy(3); format!("{:>9}", Noisy(2)) };
        println!("{}", std::thread::spawn(formats).join().is_err());
    }"#;
    with_profile(Project::new(main), "lto = true\nopt-level = 'z'")
}
const UNWOUND: &str = "1 2 3 true\n";

#[test]
fn a_small_program_unwinds_on_aarch64() {
    if has_aarch64_linux() {
        let line = format!("run --release --target {AARCH64_LINUX}");
        small_program_that_unwinds().brine(&line).succeeds().prints(UNWOUND);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_small_program_unwinds_on_macos() {
    let project = small_program_that_unwinds();
    for mac in crate::macos::Mac::all() {
        mac.brine(&project, "build --release").succeeds();
        mac.run(&mac.built(&project, "release/app")).succeeds().prints(UNWOUND);
    }
}

#[test]
fn c_uses_both_kinds_of_library() {
    let project = with_profile(Project::copy("cdylib"), "lto = true");
    let manifest = project.read("Cargo.toml");
    for (kind, file) in [("cdylib", "libplugin.so"), ("staticlib", "libplugin.a")] {
        project.write("Cargo.toml", &manifest.replace("cdylib", kind));
        project.brine("build --release").succeeds();
        project.command("cc", "host.c -o host").arg(project.built("release").join(file)).succeeds();
        program(project.path("host")).succeeds().prints("7 501 102 42 -1\n");
    }
}

/// What the rounds have shown must not outlast an edit to another function.
#[test]
fn a_warm_cache_gives_the_bytes_of_none() {
    let main = |edit| {
        format!(
            r#"static mut STEP: u32 = 2;
            #[inline(never)] fn scale(x: u32, factor: u32) -> u32 {{ x * factor + unsafe {{ STEP }} }}
            fn main() {{
                let mut sum = scale(std::hint::black_box(1), 10);
                {edit}
                std::process::exit(sum as i32)
            }}"#
        )
    };
    let project = with_profile(Project::new(""), "lto = true\nopt-level = 's'\npanic = 'abort'");
    for (edit, status) in
        [("", 12), ("sum += scale(1, 20); unsafe { STEP = 3 } sum += scale(0, 0);", 37)]
    {
        project.write("src/main.rs", &main(edit));
        project.brine("run --release").exits_with(status);
    }
    let warm = std::fs::read(project.built("release/app")).unwrap();
    project.write("src/main.rs", &project.read("src/main.rs"));
    project.brine("build --release --threads 1").env("BRINE_CACHE_SIZE", "0").succeeds();
    assert!(warm == std::fs::read(project.built("release/app")).unwrap());
}

#[test]
fn small_firmware_is_outlined_and_still_takes_its_interrupts() {
    if has_emulator("qemu-system-aarch64") && has_target("aarch64-unknown-none") {
        let project = example("firmware");
        let line = "run --verify --release --config profile.release.opt-level='z'";
        emulating(&project, &*BRINE, line).succeeds().prints(REPORT);
        let image = "target/brine/aarch64-unknown-none/release/firmware";
        project.command("nm", image).succeeds().says(" outlined.0\n");
    }
}
