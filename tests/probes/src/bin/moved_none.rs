//! Moving a `None` must not read from where a `Some` would have been copied.
#![forbid(unsafe_code)]
use std::hint::black_box;

#[inline(never)]
fn record(log: &mut Vec<Option<[u8; 64]>>, packet: &[u8]) {
    log.push(packet.first_chunk().copied());
}

#[inline(never)]
fn keep(place: &mut Option<[u64; 8]>, key: Option<&[u64; 8]>) {
    *place = key.copied();
}

fn main() {
    let (mut log, mut place) = (Vec::new(), Some([1; 8]));
    record(&mut log, black_box(&[5; 70]));
    record(&mut log, black_box(&Vec::new()));
    assert_eq!(log, [Some([5; 64]), None]);
    keep(&mut place, black_box(None));
    assert_eq!(place, None);
    println!("ok moved_none");
}
