// The scaffolding of generated programs on a board: start-up, output, a heap and checkpoints. Plain
// rustc always compiles it, so a difference lies in the cases.
#![no_std]

use core::arch::{asm, global_asm};
use core::ptr::{copy_nonoverlapping, null_mut};

// From `link.x`.
unsafe extern "C" {
    static mut fixed_pages: u8;
    static mut statics_start: u8;
    static mut statics_end: u8;
    static mut heap_start: u8;
    static mut journal_start: u8;
    static mut journal_end: u8;
    static mut stack_top: u8;
    fn run_cases();
    /// The second entry of `checkpoint`.
    fn resume(checkpoint: *const Checkpoint, stack: *mut u8) -> !;
}

#[cfg(target_arch = "arm")]
global_asm!(
    ".section .start, \"ax\"",
    ".word stack_top, {start}",
    ".rept 14",
    ".word 2f + 1",
    ".endr",
    "2: mov r0, sp",
    "ldr r0, [r0, #24]",
    "ldr r1, ={fault}",
    "bx r1",
    ".ltorg",
    start = sym start,
    fault = sym fault,
);

#[cfg(not(target_arch = "arm"))]
global_asm!(
    ".section .start, \"ax\"",
    "la t0, 2f",
    "csrw mtvec, t0",
    "li t0, 1 << 13", // Allow floating-point instructions, if there are any.
    "csrs mstatus, t0",
    "la sp, stack_top",
    "tail {start}",
    ".balign 4",
    "2: csrr a0, mepc",
    "tail {fault}",
    start = sym start,
    fault = sym fault,
);

#[unsafe(export_name = "_start")]
unsafe extern "C" fn start() -> ! {
    #[cfg(target_abi = "eabihf")]
    (0xe000_ed88 as *mut u32).write_volatile(0xf << 20);
    run_cases();
    exit(0)
}

unsafe extern "C" fn fault(address: usize) -> ! {
    fail("a fault at ", address)
}

unsafe fn fail(message: &str, number: usize) -> ! {
    write(STANDARD_ERROR, message.as_bytes());
    write_number(STANDARD_ERROR, number as u64);
    exit(1)
}

/// The modes in which semihosting opens the console for each.
const STANDARD_OUTPUT: usize = 4;
const STANDARD_ERROR: usize = 8;

unsafe fn semihost(operation: usize, arguments: &[usize]) -> usize {
    let result;
    #[cfg(target_arch = "arm")]
    asm!("bkpt 0xab", inout("r0") operation => result, in("r1") arguments.as_ptr());
    #[cfg(not(target_arch = "arm"))]
    asm!(
        ".balign 16", ".option push", ".option norvc",
        "slli x0, x0, 31", "ebreak", "srai x0, x0, 7",
        ".option pop",
        inout("a0") operation => result, in("a1") arguments.as_ptr(),
    );
    result
}

unsafe fn write(mode: usize, text: &[u8]) {
    let console = semihost(1, &[c":tt".as_ptr() as usize, mode, 3]);
    semihost(5, &[console, text.as_ptr() as usize, text.len()]);
    semihost(2, &[console]);
}

unsafe fn write_number(mode: usize, number: u64) {
    let mut line = [b'\n'; 17];
    for place in 0..16 {
        line[15 - place] = b"0123456789abcdef"[(number >> (4 * place)) as usize & 15];
    }
    write(mode, &line);
}

unsafe fn exit(status: usize) -> ! {
    loop {
        semihost(0x20, &[0x2_0026, status]);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn print_checksum(checksum: &u64) {
    write_number(STANDARD_OUTPUT, *checksum);
}

static mut HEAP_END: *mut u8 = null_mut();
/// A list of free blocks for each power of two.
static mut FREE: [*mut u8; 32] = [null_mut(); 32];
static mut PAGES: usize = 0;

/// Forgets what the last case leaked.
#[unsafe(no_mangle)]
unsafe extern "C" fn start_case() {
    (HEAP_END, FREE, PAGES) = (&raw mut heap_start, [null_mut(); 32], 0);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn prepare(pages: usize) {
    PAGES = pages;
}

fn size_class(size: usize, alignment: usize) -> usize {
    size.max(alignment).max(8).next_power_of_two().trailing_zeros() as usize & 31
}

#[unsafe(no_mangle)]
unsafe extern "C" fn allocate(size: usize, alignment: usize) -> *mut u8 {
    let class = size_class(size, alignment);
    let mut block = FREE[class];
    if block.is_null() {
        block = HEAP_END.add(HEAP_END.align_offset(1 << class.min(12)));
        HEAP_END = block.wrapping_add(1 << class);
        if HEAP_END > &raw mut journal_start {
            fail("the heap has no room for a size of ", size);
        }
    } else {
        FREE[class] = *block.cast();
    }
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut u8, size: usize, alignment: usize) {
    let class = size_class(size, alignment);
    *block.cast() = FREE[class];
    FREE[class] = block;
}

/// An entry of the journal. The bytes of its regions follow it.
struct Checkpoint {
    previous: *const Checkpoint,
    is_child: bool,
    /// The stack, the statics, the heap and the fixed pages: where each starts, and its size.
    regions: [(*mut u8, usize); 4],
    end: *mut u8,
}

static mut LAST: *const Checkpoint = null_mut();
static mut LAST_CHECKSUM: u64 = 0;

#[cfg(target_arch = "riscv32")]
macro_rules! word { () => { "w" } }
#[cfg(target_arch = "riscv64")]
macro_rules! word { () => { "d" } }

/// Saves the registers by naming them all as clobbered, and then the memory.
#[unsafe(no_mangle)]
#[allow(named_asm_labels)]
unsafe extern "C" fn checkpoint(is_child: bool) -> bool {
    let is_second_return: usize;
    #[cfg(target_arch = "arm")]
    asm!(
        "push {{r6, r7}}", "mov r1, sp", "bl {save}", "b 2f",
        ".global resume", ".thumb_func", "resume:", "mov sp, r1", "bl {restore}",
        "2: pop {{r6, r7}}",
        save = sym save, restore = sym restore,
        inout("r0") is_child as usize => is_second_return,
        out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
        // Without NEON, LLVM ignores a clobber of `q4`.
        out("d8") _, out("d9") _, out("d10") _, out("d11") _,
        out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        clobber_abi("C"),
    );
    #[cfg(not(target_arch = "arm"))]
    asm!(
        "addi sp, sp, -16", concat!("s", word!(), " s0, 0(sp)"), concat!("s", word!(), " s1, 8(sp)"),
        "mv a1, sp", "call {save}", "j 2f",
        ".global resume", "resume:", "mv sp, a1", "call {restore}",
        "2:",
        concat!("l", word!(), " s0, 0(sp)"), concat!("l", word!(), " s1, 8(sp)"), "addi sp, sp, 16",
        save = sym save, restore = sym restore,
        inout("a0") is_child as usize => is_second_return,
        out("s2") _, out("s3") _, out("s4") _, out("s5") _, out("s6") _, out("s7") _,
        out("s8") _, out("s9") _, out("s10") _, out("s11") _,
        out("fs0") _, out("fs1") _, out("fs2") _, out("fs3") _, out("fs4") _, out("fs5") _,
        out("fs6") _, out("fs7") _, out("fs8") _, out("fs9") _, out("fs10") _, out("fs11") _,
        clobber_abi("C"),
    );
    is_second_return != 0
}

unsafe extern "C" fn save(is_child: bool, stack: *mut u8) -> usize {
    let region = |start: *mut u8, end: *mut u8| (start, (end.addr() - start.addr() + 7) & !7);
    let regions = [
        region(stack, &raw mut stack_top),
        region(&raw mut statics_start, &raw mut statics_end),
        region(&raw mut heap_start, HEAP_END),
        (&raw mut fixed_pages, PAGES * 4096),
    ];
    let checkpoint: *mut Checkpoint = LAST.as_ref().map_or(&raw mut journal_start, |it| it.end).cast();
    let mut end = checkpoint.add(1).cast::<u8>();
    for (start, size) in regions {
        if end.wrapping_add(size) > &raw mut journal_end {
            fail("the journal has no room for a size of ", size);
        }
        copy_nonoverlapping(start, end, size);
        end = end.add(size);
    }
    checkpoint.write(Checkpoint { previous: LAST, is_child, regions, end });
    LAST = checkpoint;
    0
}

/// `LAST` is among the statics, so this drops the checkpoint too.
unsafe extern "C" fn restore(checkpoint: *const Checkpoint) -> usize {
    let checksum = (&raw const LAST_CHECKSUM).read_volatile();
    let mut saved = checkpoint.add(1).cast::<u8>();
    for (start, size) in (*checkpoint).regions {
        copy_nonoverlapping(saved, start, size);
        saved = saved.add(size);
    }
    (&raw mut LAST_CHECKSUM).write_volatile(checksum);
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drop_checkpoint() {
    LAST = (*LAST).previous;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roll_back(is_child: bool, checksum: &u64) -> ! {
    LAST_CHECKSUM = *checksum;
    let mut next = LAST;
    while let Some(checkpoint) = next.as_ref() {
        if checkpoint.is_child || !is_child {
            resume(next, checkpoint.regions[0].0);
        }
        next = checkpoint.previous;
    }
    fail("a panic that nothing catches, at the checksum ", *checksum as usize)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn last_checksum() -> &'static u64 {
    &LAST_CHECKSUM
}
