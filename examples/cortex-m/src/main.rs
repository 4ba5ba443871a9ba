//! Blinks an LED from a timer's interrupt, reports each blink on the serial port, and starts again.
#![no_std]
#![no_main]

use core::cell::RefCell;
use core::fmt::Write;
use cortex_m::peripheral::{NVIC, SCB};
use critical_section::Mutex;
use embedded_hal::digital::StatefulOutputPin;
use nrf51_hal::gpio::{Level, Output, Pin, PushPull, p0};
use nrf51_hal::pac::{Interrupt, Peripherals, TIMER0, UART0, interrupt};
use nrf51_hal::timer::{OneShot, Timer};
use nrf51_hal::uart::{Baudrate, Parity, Pins, Uart};

const PERIOD_MICROSECONDS: u32 = 100_000;

/// What `main` shares with the interrupt's handler.
struct Blinker {
    timer: Timer<TIMER0, OneShot>,
    led: Pin<Output<PushPull>>,
    has_changed: bool,
}

static BLINKER: Mutex<RefCell<Option<Blinker>>> = Mutex::new(RefCell::new(None));

fn with_blinker<T>(action: impl FnOnce(&mut Blinker) -> T) -> T {
    critical_section::with(|section| action(BLINKER.borrow_ref_mut(section).as_mut().unwrap()))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let device = Peripherals::take().unwrap();
    let port = p0::Parts::new(device.GPIO);
    let pins = Pins {
        txd: port.p0_24.into_push_pull_output(Level::High).degrade(),
        rxd: port.p0_25.into_floating_input().degrade(),
        cts: None,
        rts: None,
    };
    let mut serial = Uart::new(device.UART0, pins, Parity::EXCLUDED, Baudrate::BAUD115200);
    // The HAL waits until a first, empty byte has been sent, and QEMU drops that one.
    // SAFETY: it only marks the port as ready.
    unsafe { (*UART0::ptr()).events_txdrdy.write(|event| event.bits(1)) };

    // The LEDs are a matrix: one shines while its row is high and its column is low.
    port.p0_04.into_push_pull_output(Level::Low);
    let led = port.p0_13.into_push_pull_output(Level::Low).degrade();
    let mut timer = Timer::one_shot(device.TIMER0);
    timer.enable_interrupt();
    let blinker = Blinker { timer, led, has_changed: false };
    critical_section::with(|section| BLINKER.replace(section, Some(blinker)));
    // SAFETY: the handler's state is in place.
    unsafe { NVIC::unmask(Interrupt::TIMER0) };

    for count in 1..=4 {
        with_blinker(|blinker| blinker.timer.start(PERIOD_MICROSECONDS));
        let state = if wait_for_change() { "on" } else { "off" };
        write!(serial, "{count}: the LED is {state}\r\n").unwrap();
    }
    SCB::sys_reset()
}

/// Sleeps until the LED has changed, and returns whether it shines.
fn wait_for_change() -> bool {
    // An interrupt ends the sleep even while it is held off, so none is missed after the test.
    while !with_blinker(|blinker| {
        if !blinker.has_changed {
            cortex_m::asm::wfi();
        }
        core::mem::take(&mut blinker.has_changed)
    }) {}
    with_blinker(|blinker| blinker.led.is_set_high().unwrap())
}

#[interrupt]
fn TIMER0() {
    with_blinker(|blinker| {
        blinker.timer.reset_event();
        blinker.led.toggle().unwrap();
        blinker.has_changed = true;
    });
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    SCB::sys_reset()
}
