//! Commands in JSON and replies to them, by serde-json-core. A panic prints its message.
#![no_std]
#![no_main]

use core::fmt::Write;
use core::hint::black_box;
use heapless::{String, Vec};
use programs::Checksum;
use serde::{Deserialize, Serialize};

board::on_panic!(print);

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Off,
    Heat,
    Cool,
}

#[derive(Debug, Deserialize, Serialize)]
struct Period {
    from: u16,
    mode: Mode,
    target: f32,
}

#[derive(Debug, Deserialize, Serialize)]
struct Settings<'a> {
    name: &'a str,
    serial: u64,
    #[serde(default)]
    offset: Option<i8>,
    locked: bool,
    schedule: Vec<Period, 4>,
}

const REQUESTS: [&str; 4] = [
    r#"{"name": "hall", "serial": 81985529216486895, "locked": false, "schedule": [
        {"from": 360, "mode": "heat", "target": 20.5}, {"from": 1320, "mode": "off", "target": 5}]}"#,
    r#"{"serial":7,"name":"attic","offset":-3,"note":[1,{"a":null}],"locked":true,"schedule":[]}"#,
    r#"{"name": "cellar", "serial": 9, "locked": true, "schedule": [{"from": 0, "mode": "dry"}]}"#,
    r#"{"name": "shed", "serial": -1}"#,
];

#[board::entry]
fn main() -> ! {
    let mut checksum = Checksum::start();
    for request in REQUESTS.iter().cycle().take(40) {
        match serde_json_core::from_str::<Settings>(black_box(request)) {
            Ok((mut settings, _)) => {
                let offset = f32::from(settings.offset.unwrap_or(1));
                settings.schedule.iter_mut().for_each(|period| period.target += offset / 3.0);
                let mut reply = [0; 256];
                let length = serde_json_core::to_slice(&settings, &mut reply).unwrap();
                checksum.bytes(&reply[..length]);
            }
            Err(error) => {
                let mut reply = String::<128>::new();
                write!(reply, "refused: {error}").unwrap();
                checksum.bytes(reply.as_bytes());
            }
        }
    }
    checksum.finish()
}
