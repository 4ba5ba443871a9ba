//! Damages valid input at random and feeds it to a parser, which must not panic or hang.
//!
//! A test tries a fixed number of inputs. `cargo xtask fuzz` sets the variables below, to make the
//! same test run for longer and leave its last input behind, however it ends.

use crate::random::Random;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

pub const SECONDS_VAR: &str = "BRINE_FUZZ_SECONDS";
pub const SEED_VAR: &str = "BRINE_FUZZ_SEED";
pub const INPUT_VAR: &str = "BRINE_FUZZ_INPUT";

/// An input that takes longer counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Pieces that tend to lie at the edge of what a grammar allows.
const ODD_WORDS: &[&str] = &[
    "",
    "\"",
    "'",
    "\\",
    "-",
    "=",
    ",",
    "(",
    ")",
    "{",
    "}",
    "[",
    "*",
    "/*",
    "@",
    "\r\n",
    "\0",
    "é",
    "\u{feff}",
    "0",
    "-1",
    "0x",
    "65536",
    "4294967295",
    "0x8000000000000000",
    "18446744073709551615",
    "99999999999999999999999",
];

#[derive(Clone, Copy)]
pub enum Form {
    /// A stream with no alignment, in which most of a file survives only a change of bits.
    Bits,
    /// Aligned fields.
    Bytes,
    /// UTF-8, which stays UTF-8.
    Text,
}

/// `accepts` gets the number of a sample, and a damaged copy of it.
pub fn fuzz(
    form: Form,
    samples: &[impl AsRef<[u8]>],
    rounds: u64,
    mut accepts: impl FnMut(usize, &[u8]) -> bool,
) {
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for (number, sample) in samples.iter().enumerate() {
        assert!(accepts(number, sample), "sample {number} is refused as it is");
    }
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let mut random = Random(number(SEED_VAR).unwrap_or(0));
    let end = number(SECONDS_VAR).map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let record = std::env::var_os(INPUT_VAR).map(|path| File::create(path).expect(INPUT_VAR));
    let progress = end.map(|_| watchdog());
    let (mut tried, mut refused) = (0, 0);
    while tried < rounds || end.is_some_and(|end| Instant::now() < end) {
        let sample = random.below(samples.len());
        let mut input = samples[sample].to_vec();
        for _ in 0..random.pick(&[1, 1, 1, 2, 2, 3, 6]) {
            match form {
                Form::Bits => damage_bits(&mut input, &mut random),
                Form::Bytes => damage_bytes(&mut input, &mut random),
                Form::Text => input = damage_text(&input, random.pick(&samples), &mut random),
            }
        }
        if let Some(file) = &record {
            file.write_all_at(&input, 0).and(file.set_len(input.len() as u64)).expect(INPUT_VAR);
        }
        refused += u64::from(!accepts(sample, &input));
        tried += 1;
        progress.iter().for_each(|progress| _ = progress.send(()));
    }
    println!("{refused} of {tried} damaged inputs were refused");
    assert!(refused > tried / 10 && refused < tried, "the damage tells nothing");
}

/// Ends the process unless a message comes now and then.
fn watchdog() -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let silence =
            std::iter::repeat_with(|| receiver.recv_timeout(PATIENCE)).find(Result::is_err);
        if silence == Some(Err(RecvTimeoutError::Timeout)) {
            eprintln!("an input has taken more than {PATIENCE:?}");
            std::process::exit(1);
        }
    });
    sender
}

fn damage_bits(input: &mut [u8], random: &mut Random) {
    let (start, ones) = (random.below(8 * input.len()), random.one_in(4));
    let length = random.pick(&[1, 1, 1, 2, 5, 5, 12, 40]);
    for bit in start..(start + length).min(8 * input.len()) {
        let (byte, mask) = (&mut input[bit / 8], 1 << (bit % 8));
        if ones {
            *byte |= mask;
        } else if bit == start || random.one_in(2) {
            *byte ^= mask;
        }
    }
}

fn damage_bytes(input: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(input.len());
    match random.below(40) {
        0 => input.truncate(at + 1),
        1..6 => input[at & !7..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        6..20 => input[at & !3] = random.below(48) as u8,
        _ => input[at] = random.bits() as u8,
    }
}

fn damage_text(input: &[u8], other: &[u8], random: &mut Random) -> Vec<u8> {
    let by_lines = random.one_in(5);
    let split = |bytes| {
        let is_end = |c: char| if by_lines { c == '\n' } else { !c.is_alphanumeric() && c != '_' };
        let pieces = str::from_utf8(bytes).expect("the samples are text").split_inclusive(is_end);
        // The end of a word is a piece of its own.
        let apart = |piece| {
            let word = if by_lines { piece } else { str::trim_end_matches(piece, is_end) };
            [word, &piece[word.len()..]]
        };
        pieces.flat_map(apart).filter(|piece| !piece.is_empty()).chain([""]).collect::<Vec<&str>>()
    };
    let (mut pieces, others) = (split(input), split(other));
    let [a, b] = [(); 2].map(|()| random.below(pieces.len()));
    match random.below(40) {
        0 => pieces.truncate(a),
        // Deep nesting and long chains.
        1 if input.len() < 1 << 14 && !by_lines => {
            let run = pieces[a..].iter().take(1 + random.below(4)).copied().collect::<Vec<_>>();
            pieces.splice(a..a, run.repeat(random.pick(&[3, 300, 20_000])));
        }
        2..8 => _ = pieces.remove(a),
        8..12 => pieces.swap(a, b),
        12..18 => pieces.insert(a, random.pick(&others)),
        18..28 => pieces[a] = random.pick(&others),
        _ => pieces[a] = random.pick(ODD_WORDS),
    }
    pieces.concat().into_bytes()
}
