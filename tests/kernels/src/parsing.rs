//! Parsers, decoders, checksums and state machines.

use crate::harness::Bench;
use crate::inputs::{Inputs, N};

#[inline(never)]
fn sum_numbers(text: &[u8]) -> u64 {
    let (mut sum, mut number) = (0u64, 0u64);
    for &c in text {
        if c.is_ascii_digit() {
            number = number.wrapping_mul(10).wrapping_add((c - b'0') as u64);
        } else {
            sum = sum.wrapping_add(number);
            number = 0;
        }
    }
    sum
}

#[inline(never)]
fn count_fields(text: &[u8]) -> (u32, u32) {
    enum State {
        Start,
        Plain,
        Quoted,
        Closed,
    }
    let (mut state, mut fields, mut records) = (State::Start, 0, 0);
    for &c in text {
        state = match (state, c) {
            (State::Quoted, b'"') => State::Closed,
            (State::Quoted, _) | (State::Start | State::Closed, b'"') => State::Quoted,
            (_, b',') => {
                fields += 1;
                State::Start
            }
            (_, b'\n') => {
                fields += 1;
                records += 1;
                State::Start
            }
            _ => State::Plain,
        };
    }
    (fields, records)
}

#[inline(never)]
fn sum_varints(mut data: &[u8]) -> u64 {
    let mut sum = 0u64;
    'numbers: loop {
        let (mut value, mut shift) = (0u64, 0);
        loop {
            let Some((&byte, rest)) = data.split_first() else { break 'numbers };
            data = rest;
            value |= ((byte & 0x7f) as u64).wrapping_shl(shift);
            shift += 7;
            if byte < 0x80 {
                break;
            }
        }
        sum = sum.wrapping_add(value);
    }
    sum
}

#[inline(never)]
fn read_big_endian(out: &mut [u32], data: &[u8]) {
    for (out, word) in out.iter_mut().zip(data.chunks_exact(4)) {
        *out = u32::from_be_bytes(word.try_into().unwrap());
    }
}

#[inline(never)]
fn crc32_by_bits(data: &[u8]) -> u32 {
    let mut crc = !0u32;
    for &byte in data {
        crc ^= byte as u32;
        for _ in 0..8 {
            crc = if crc & 1 == 1 { crc >> 1 ^ 0xedb8_8320 } else { crc >> 1 };
        }
    }
    !crc
}

#[inline(never)]
fn internet_checksum(data: &[u8]) -> u16 {
    let mut sum: u32 = data.chunks_exact(2).map(|w| u16::from_be_bytes([w[0], w[1]]) as u32).sum();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    !(sum as u16)
}

#[inline(never)]
fn strip_comments(out: &mut Vec<u8>, text: &[u8]) {
    #[derive(Clone, Copy)]
    enum State {
        Code,
        Slash,
        Comment,
        Text,
    }
    out.clear();
    let (mut state, mut bytes) = (State::Code, text.iter());
    while let Some(&c) = bytes.next() {
        match state {
            State::Code if c == b'/' => state = State::Slash,
            State::Code => {
                out.push(c);
                if c == b'"' {
                    state = State::Text;
                }
            }
            State::Slash if c == b'/' => state = State::Comment,
            State::Slash => {
                out.extend([b'/', c]);
                state = State::Code;
            }
            State::Comment if c == b'\n' => state = State::Code,
            State::Comment => {}
            State::Text => {
                out.push(c);
                match c {
                    b'"' => state = State::Code,
                    b'\\' => out.extend(bytes.next()),
                    _ => {}
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Instruction {
    Add(u8, u8),
    Xor(u8, u8),
    Shift(u8),
    Set(u8, u16),
    SkipIfOdd(u8),
}

#[inline(never)]
fn interpret(code: &[Instruction]) -> [u32; 8] {
    let (mut r, mut pc) = ([1u32; 8], 0);
    while let Some(&instruction) = code.get(pc) {
        pc += 1;
        match instruction {
            Instruction::Add(a, b) => r[a as usize] = r[a as usize].wrapping_add(r[b as usize]),
            Instruction::Xor(a, b) => r[a as usize] ^= r[b as usize],
            Instruction::Shift(a) => r[a as usize] >>= 1,
            Instruction::Set(a, n) => r[a as usize] = n as u32,
            Instruction::SkipIfOdd(a) => pc += r[a as usize] as usize & 1,
        }
    }
    r
}

#[derive(Debug, Default)]
struct Position {
    offset: usize,
    line: u32,
    column: u32,
}

#[inline(never)]
fn advance(position: &mut Position, text: &[u8]) {
    for &c in text {
        position.offset += 1;
        if c == b'\n' {
            position.line = position.line.wrapping_add(1);
            position.column = 0;
        } else {
            position.column += 1;
        }
    }
}

#[inline(never)]
fn count_tokens(text: &[u8]) -> [u32; 4] {
    enum State {
        Between,
        Word,
        Number,
        Symbol,
    }
    let (mut counts, mut state, mut i) = ([0; 4], State::Between, 0);
    loop {
        let Some(&c) = text.get(i) else { return counts };
        match state {
            State::Between => match c {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => state = State::Word,
                b'0'..=b'9' => state = State::Number,
                b' ' | b'\n' | b'\t' => {
                    counts[0] += 1;
                    i += 1;
                }
                _ => state = State::Symbol,
            },
            State::Word if c.is_ascii_alphanumeric() || c == b'_' => i += 1,
            State::Word => {
                counts[1] += 1;
                state = State::Between;
            }
            State::Number if c.is_ascii_digit() || c == b'.' => i += 1,
            State::Number => {
                counts[2] += 1;
                state = State::Between;
            }
            State::Symbol => {
                counts[3] += 1;
                i += 1;
                state = State::Between;
            }
        }
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("sum_numbers", || sum_numbers(d.text.as_bytes()));
    bench.read("count_fields", || count_fields(d.text.as_bytes()));
    bench.read("sum_varints", || sum_varints(&d.bytes));
    bench.write("read_big_endian", vec![0; N], |it| read_big_endian(it, &d.pixels));
    bench.read("crc32_by_bits", || crc32_by_bits(&d.bytes[..500]));
    bench.read("internet_checksum", || internet_checksum(&d.bytes[..1500]));
    bench.write("strip_comments", Vec::new(), |it| strip_comments(it, d.text.as_bytes()));
    let instruction = |&n: &u32| {
        let (a, b) = ((n >> 8) as u8 % 8, (n >> 16) as u8 % 8);
        match n % 5 {
            0 => Instruction::Add(a, b),
            1 => Instruction::Xor(a, b),
            2 => Instruction::Shift(a),
            3 => Instruction::Set(a, n as u16),
            _ => Instruction::SkipIfOdd(a),
        }
    };
    let code: Vec<_> = d.u32s[..300].iter().map(instruction).collect();
    bench.read("interpret", || interpret(&code));
    bench.write("advance", Position::default(), |it| advance(it, d.text.as_bytes()));
    bench.read("count_tokens", || count_tokens(d.text.as_bytes()));
}
