//! The runtime crate's start-up, arithmetic that needs helpers, interrupts in the middle of it, and a
//! fault.
#![no_std]
#![no_main]

use board::println;
use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

board::on_panic!(print);

static mut READINGS: [u16; 3] = [2100, 2175, 2250];
static mut ZEROED: [u64; 40] = [0; 40];
static TICKS: AtomicU32 = AtomicU32::new(0);

#[board::entry]
fn main() -> ! {
    // SAFETY: nothing else uses these.
    let (readings, zeroed) =
        unsafe { (&*black_box(&raw mut READINGS), &*black_box(&raw mut ZEROED)) };
    println!("readings {readings:?}, mean {}", mean(readings));
    assert_eq!(zeroed, &[0; 40]);

    let (long, short) = black_box((0x0123_4567_89ab_cdef_i64, -1000_i32));
    println!("{} {} {}", long / i64::from(short), 77_777 % short, i128::from(long).pow(2));
    let (single, double) = black_box((1.5_f32, -2.25e10_f64));
    println!("{} {:e} {}", single / 7.0, double * f64::from(single), double as i64);

    let undisturbed = churn(black_box(7));
    board::start_ticks();
    while TICKS.load(Relaxed) < 20 {
        assert_eq!(churn(black_box(7)), undisturbed);
    }
    println!("20 interrupts later it is still {undisturbed:x?}");
    cause_fault()
}

#[inline(never)]
fn mean(readings: &[u16]) -> u32 {
    let mut total = 0;
    for &reading in readings {
        total += u32::from(reading);
    }
    total / readings.len() as u32
}

/// Keeps more values alive than there are registers.
#[inline(never)]
fn churn(seed: u32) -> (u32, u32) {
    let mut words: [u32; 16] = core::array::from_fn(|at| seed << at);
    let mut floats = [0.5_f32, 1.5, 2.5, 3.5];
    for round in 0..50 {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = words;
        words =
            [b, c, d ^ round, e, f, g, h, i.wrapping_add(a), j, k, l, m, n, o, p, a.rotate_left(5)];
        floats = [floats[1], floats[2] * 0.75, floats[3], floats[0] + (b & 15) as f32];
    }
    (words.iter().fold(0, |all, word| all.rotate_left(3) ^ word), floats[0].to_bits())
}

fn on_tick() {
    board::next_tick();
    TICKS.store(TICKS.load(Relaxed) + 1, Relaxed);
}

#[inline(never)]
fn cause_fault() -> ! {
    // SAFETY: the handler does not return.
    unsafe {
        #[cfg(target_arch = "arm")]
        core::arch::asm!("udf 0", in("r2") 42, options(noreturn));
        #[cfg(not(target_arch = "arm"))]
        core::arch::asm!("unimp", in("a2") 42, options(noreturn));
    }
}

fn on_fault(address: usize, register: usize) -> ! {
    let offset = address.wrapping_sub(cause_fault as *const () as usize & !1);
    println!("a fault with {register} in a register, in its function: {}", offset < 32);
    board::exit(0)
}

#[cfg(target_arch = "arm")]
mod handlers {
    use cortex_m_rt::{ExceptionFrame, exception};

    /// The hardware saves the floating-point registers too, which riscv-rt does not.
    #[exception]
    fn SysTick() {
        super::black_box(super::churn(super::black_box(9)));
        super::on_tick();
    }

    #[exception]
    unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
        super::on_fault(frame.pc() as usize, frame.r2() as usize)
    }
}

#[cfg(not(target_arch = "arm"))]
mod handlers {
    use riscv::interrupt::{Exception, Interrupt};

    #[riscv_rt::core_interrupt(Interrupt::MachineTimer)]
    fn timer() {
        super::on_tick();
    }

    #[riscv_rt::exception(Exception::IllegalInstruction)]
    fn illegal_instruction(frame: &riscv_rt::TrapFrame) -> ! {
        super::on_fault(riscv::register::mepc::read(), frame.a2)
    }
}
