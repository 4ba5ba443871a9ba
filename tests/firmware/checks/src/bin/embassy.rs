//! Embassy's executor, with tasks that wait for a timer's interrupt and for each other.
#![no_std]
#![no_main]

use board::println;
use core::cell::RefCell;
use core::task::Waker;
use critical_section::Mutex;
use embassy_executor::Spawner;
use embassy_futures::select::{Either, select};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_time::{Duration, Ticker, Timer};
use embassy_time_queue_utils::Queue;

board::on_panic!(print);

static READINGS: Channel<CriticalSectionRawMutex, (char, f32), 2> = Channel::new();

#[embassy_executor::task(pool_size = 2)]
async fn sensor(name: char, period: u64) {
    let mut ticker = Ticker::every(Duration::from_ticks(period));
    for count in 1..=3 {
        ticker.next().await;
        READINGS.send((name, count as f32 * 0.25)).await;
    }
}

#[embassy_executor::main(entry = "board::entry")]
async fn main(spawner: Spawner) {
    spawner.spawn(sensor('a', 3).unwrap());
    spawner.spawn(sensor('b', 7).unwrap());
    board::start_ticks();
    while let Either::First((name, value)) =
        select(READINGS.receive(), Timer::after_ticks(10)).await
    {
        println!("{name} reads {value}");
    }
    println!("the sensors are silent");
    board::exit(0)
}

/// The number of ticks, and the tasks that wait for one.
struct Clock(Mutex<RefCell<(u64, Queue)>>);

embassy_time_driver::time_driver_impl!(
    static CLOCK: Clock = Clock(Mutex::new(RefCell::new((0, Queue::new()))))
);

impl embassy_time_driver::Driver for Clock {
    fn now(&self) -> u64 {
        critical_section::with(|section| self.0.borrow_ref(section).0)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| self.0.borrow_ref_mut(section).1.schedule_wake(at, waker));
    }
}

fn on_tick() {
    board::next_tick();
    critical_section::with(|section| {
        let (now, queue) = &mut *CLOCK.0.borrow_ref_mut(section);
        *now += 1;
        queue.next_expiration(*now);
    });
}

#[cfg(target_arch = "arm")]
#[cortex_m_rt::exception]
fn SysTick() {
    on_tick();
}

#[cfg(not(target_arch = "arm"))]
#[riscv_rt::core_interrupt(riscv::interrupt::Interrupt::MachineTimer)]
fn timer() {
    on_tick();
}
