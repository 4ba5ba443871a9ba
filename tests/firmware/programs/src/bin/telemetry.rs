//! A serial protocol: messages in postcard's format, with a CRC and COBS framing.
#![no_std]
#![no_main]

use crc::{CRC_16_IBM_SDLC, Crc};
use heapless::{HistoryBuf, Vec};
use postcard::accumulator::{CobsAccumulator, FeedResult};
use programs::{Checksum, Noise};
use serde::{Deserialize, Serialize};

board::on_panic!(exit);

const CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);

#[derive(Deserialize, Serialize)]
enum Message {
    Ping,
    Position { time: u64, latitude: i32, longitude: i32 },
    Battery { millivolts: u16, current: Option<i16> },
    Samples(Vec<i16, 8>),
}

#[derive(Deserialize, Serialize)]
struct Frame {
    payload: Vec<u8, 40>,
    crc: u16,
}

fn message(noise: &mut Noise) -> Message {
    let word = noise.word();
    match word % 4 {
        0 => Message::Ping,
        1 => Message::Position {
            time: u64::from(word) * 1000,
            latitude: noise.word() as i32,
            longitude: -5,
        },
        2 => Message::Battery { millivolts: word as u16, current: (word & 16 == 0).then_some(-20) },
        _ => Message::Samples((0..word >> 29).map(|_| noise.word() as i16).collect()),
    }
}

fn encode<'a>(message: &Message, line: &'a mut [u8]) -> Option<&'a mut [u8]> {
    let payload = Vec::from_slice(postcard::to_slice(message, line).ok()?).ok()?;
    postcard::to_slice_cobs(&Frame { crc: CRC.checksum(&payload), payload }, line).ok()
}

#[board::entry]
fn main() -> ! {
    let (mut checksum, mut noise) = (Checksum::start(), Noise::start());
    let (mut receiver, mut voltages) = (CobsAccumulator::<64>::new(), HistoryBuf::<u16, 8>::new());
    let mut line = [0; 64];
    for count in 0..200 {
        let bytes = encode(&message(&mut noise), &mut line).unwrap();
        bytes[2] ^= u8::from(count % 9 == 0);
        for chunk in bytes.chunks(7) {
            let FeedResult::Success { data: Frame { payload, crc }, .. } = receiver.feed(chunk)
            else {
                continue;
            };
            match postcard::from_bytes(&payload).ok().filter(|_| CRC.checksum(&payload) == crc) {
                Some(Message::Ping) => {
                    checksum.word(voltages.iter().map(|&it| u32::from(it)).sum())
                }
                Some(Message::Position { time, latitude, longitude }) => {
                    checksum.word((time >> 10) as u32 ^ latitude.abs_diff(longitude));
                }
                Some(Message::Battery { millivolts, current }) => {
                    voltages.write(millivolts.saturating_add_signed(current.unwrap_or(0)));
                }
                Some(Message::Samples(samples)) => {
                    checksum.word(samples.into_iter().max().unwrap_or(0) as u32)
                }
                None => checksum.word(count),
            }
        }
    }
    checksum.finish()
}
