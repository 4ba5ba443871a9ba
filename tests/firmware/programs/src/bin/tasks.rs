//! A pipeline of Embassy's tasks, with channels, a signal and a mutex between them.
#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_futures::join::join;
use embassy_futures::select::{Either, select};
use embassy_futures::yield_now;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex as Raw;
use embassy_sync::{channel::Channel, mutex::Mutex, signal::Signal};
use programs::{Checksum, Noise};

board::on_panic!(exit);

enum Event {
    Sample { sensor: u8, value: i16 },
    Finished,
}

static EVENTS: Channel<Raw, Event, 4> = Channel::new();
static MEANS: Channel<Raw, i32, 2> = Channel::new();
static DONE: Signal<Raw, u32> = Signal::new();
static BUS: Mutex<Raw, Option<Noise>> = Mutex::new(None);

async fn read_register() -> i16 {
    let mut bus = BUS.lock().await;
    yield_now().await;
    bus.get_or_insert_with(Noise::start).word() as i16
}

#[embassy_executor::task(pool_size = 2)]
async fn sensor(sensor: u8) {
    for _ in 0..100 {
        let (first, second) = join(read_register(), read_register()).await;
        EVENTS.send(Event::Sample { sensor, value: first.midpoint(second) }).await;
    }
    EVENTS.send(Event::Finished).await;
}

#[embassy_executor::task]
async fn smooth(mut running: u8) {
    let (mut means, mut count) = ([0; 2], 0);
    while running > 0 {
        match EVENTS.receive().await {
            Event::Sample { sensor, value } => {
                let mean = &mut means[usize::from(sensor)];
                *mean += (i32::from(value) - *mean) / 8;
                count += 1;
                MEANS.send(*mean).await;
            }
            Event::Finished => running -= 1,
        }
    }
    DONE.signal(count);
}

#[embassy_executor::main(entry = "board::entry")]
async fn main(spawner: Spawner) {
    let mut checksum = Checksum::start();
    spawner.spawn(sensor(0).unwrap());
    spawner.spawn(sensor(1).unwrap());
    spawner.spawn(smooth(2).unwrap());
    loop {
        match select(MEANS.receive(), DONE.wait()).await {
            Either::First(mean) => checksum.word(mean as u32),
            Either::Second(count) => break checksum.word(count),
        }
    }
    checksum.finish()
}
