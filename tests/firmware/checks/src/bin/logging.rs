//! defmt, whose strings stay in the ELF file as the names of symbols. `decoder` reads the output.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(defmt::Format)]
enum Event {
    Idle,
    Moved { x: i16, y: i16 },
    Key(Option<char>),
}

defmt::timestamp!("{=u32}", {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.store(COUNT.load(Relaxed) + 1, Relaxed);
    COUNT.load(Relaxed)
});

#[board::entry]
fn main() -> ! {
    report()
}

fn report() -> ! {
    defmt::trace!("no arguments");
    defmt::debug!("{=u8} {=i64} {=f32} {=bool}", black_box(7), black_box(-1 << 40), 0.25, true);
    defmt::info!("{}", [Event::Idle, Event::Moved { x: -3, y: 4 }, Event::Key(Some('é'))]);
    defmt::warn!("{=[u8]:x} {=str} {=istr}", [1, 0xfe], "sent", defmt::intern!("interned"));
    defmt::error!("{0=0..4:b} {0=4..12:#x}", black_box(0xabc_u16));
    // Two calls that differ only in their lines keep their own symbols.
    defmt::println!("again");
    defmt::println!("again");
    defmt::assert_eq!(black_box(1) + 1, 3);
    board::exit(1)
}

#[defmt::panic_handler]
fn after_failed_assertion() -> ! {
    board::exit(0)
}

board::on_panic!(exit);

#[defmt::global_logger]
struct Logger;

static mut ENCODER: defmt::Encoder = defmt::Encoder::new();

// SAFETY: no interrupt is enabled, so the calls come one after another.
#[allow(static_mut_refs)]
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        unsafe { ENCODER.start_frame(board::write) }
    }

    unsafe fn write(bytes: &[u8]) {
        unsafe { ENCODER.write(bytes, board::write) }
    }

    unsafe fn release() {
        unsafe { ENCODER.end_frame(board::write) }
    }

    unsafe fn flush() {}
}
