//! Reading and writing formats: bits, bytes, checksums, ciphers and lines of text.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn crc32_by_table(table: &[u32; 256], data: &[u8]) -> u32 {
    !data.iter().fold(!0, |crc, &byte| table[(crc as u8 ^ byte) as usize] ^ (crc >> 8))
}

#[inline(never)]
fn luhn(digits: &[u8]) -> u32 {
    let term = |(at, &digit): (usize, &u8)| match u32::from(digit) {
        digit if at % 2 == 0 => digit,
        digit if digit > 4 => 2 * digit - 9,
        digit => 2 * digit,
    };
    digits.iter().rev().enumerate().map(term).sum::<u32>() % 10
}

#[inline(never)]
fn write_varints(out: &mut Vec<u8>, values: &[u32]) {
    out.clear();
    for &(mut value) in values {
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
    }
}

struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
    buffer: u64,
    count: u32,
}

impl BitReader<'_> {
    fn read(&mut self, bits: u32) -> Option<u32> {
        while self.count < bits {
            self.buffer |= u64::from(*self.bytes.get(self.at)?) << self.count;
            self.at += 1;
            self.count += 8;
        }
        let value = self.buffer & ((1 << bits) - 1);
        self.buffer >>= bits;
        self.count -= bits;
        Some(value as u32)
    }
}

#[inline(never)]
fn sum_bit_fields(bytes: &[u8], width: u32) -> u64 {
    let mut reader = BitReader { bytes, at: 0, buffer: 0, count: 0 };
    std::iter::from_fn(|| reader.read(width)).map(u64::from).sum()
}

#[inline(never)]
fn unpack_24_bits(out: &mut [i32], bytes: &[u8]) {
    for (out, sample) in out.iter_mut().zip(bytes.chunks_exact(3)) {
        *out = i32::from_le_bytes([0, sample[0], sample[1], sample[2]]) >> 8;
    }
}

#[inline(never)]
fn split_nibbles(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|&byte| [byte >> 4, byte & 15]).collect()
}

#[inline(never)]
fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: u8| (byte as char).to_digit(16).map(|it| it as u8);
    text.chunks(2).map(|pair| Some(digit(pair[0])? << 4 | digit(*pair.get(1)?)?)).collect()
}

#[inline(never)]
fn stuff_bytes(out: &mut Vec<u8>, frame: &[u8]) {
    out.clear();
    for &byte in frame {
        match byte {
            0xc0 => out.extend_from_slice(&[0xdb, 0xdc]),
            0xdb => out.extend_from_slice(&[0xdb, 0xdd]),
            other => out.push(other),
        }
    }
}

#[inline(never)]
fn morton_codes(out: &mut [u32], points: &[[u16; 2]]) {
    let spread = |v: u16| {
        let mut x = u32::from(v);
        for (shift, mask) in
            [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
        {
            x = (x | x << shift) & mask;
        }
        x
    };
    for (out, &[x, y]) in out.iter_mut().zip(points) {
        *out = spread(x) | spread(y) << 1;
    }
}

#[inline(never)]
fn xtea(blocks: &mut [[u32; 2]], key: &[u32; 4]) {
    let mix = |v: u32| (v << 4 ^ v >> 5).wrapping_add(v);
    for [a, b] in blocks {
        let mut sum = 0u32;
        for _ in 0..32 {
            *a = a.wrapping_add(mix(*b) ^ sum.wrapping_add(key[sum as usize & 3]));
            sum = sum.wrapping_add(0x9e37_79b9);
            *b = b.wrapping_add(mix(*a) ^ sum.wrapping_add(key[(sum >> 11) as usize & 3]));
        }
    }
}

#[inline(never)]
fn shuffle_stream(data: &mut [u8], state: &mut [u8; 256]) {
    let (mut i, mut j) = (0u8, 0u8);
    for byte in data {
        i = i.wrapping_add(1);
        j = j.wrapping_add(state[i as usize]);
        state.swap(i.into(), j.into());
        *byte ^= state[state[i as usize].wrapping_add(state[j as usize]) as usize];
    }
}

#[inline(never)]
fn field_products(out: &mut [u8], factors: &[u8]) {
    for (out, &factor) in out.iter_mut().zip(factors) {
        let (mut a, mut b, mut product) = (*out, factor, 0);
        for _ in 0..8 {
            if b & 1 != 0 {
                product ^= a;
            }
            a = a << 1 ^ if a & 0x80 != 0 { 0x1b } else { 0 };
            b >>= 1;
        }
        *out = product | 1;
    }
}

#[inline(never)]
fn wide_sum(values: &[u64]) -> u128 {
    values.iter().map(|&v| u128::from(v) * 3).sum()
}

#[inline(never)]
fn subtract_256(totals: &mut [[u64; 4]], amount: &[u64; 4]) {
    for total in totals {
        let mut borrow = false;
        for (limb, &other) in total.iter_mut().zip(amount) {
            let (difference, first) = limb.overflowing_sub(other);
            let (difference, second) = difference.overflowing_sub(borrow.into());
            (*limb, borrow) = (difference, first || second);
        }
    }
}

#[inline(never)]
fn write_decimals(out: &mut Vec<u8>, values: &[u32]) {
    out.clear();
    for &(mut value) in values {
        let (mut digits, mut at) = ([0; 10], 10);
        loop {
            at -= 1;
            digits[at] = b'0' + (value % 10) as u8;
            value /= 10;
            if value == 0 {
                break;
            }
        }
        out.extend_from_slice(&digits[at..]);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Csv {
    Start,
    Plain,
    Quoted,
    QuoteSeen,
}

#[inline(never)]
fn count_cells(text: &[u8]) -> (u32, u32) {
    let (mut state, mut cells, mut rows) = (Csv::Start, 0, 0);
    for &byte in text {
        state = match (state, byte) {
            (Csv::Start | Csv::QuoteSeen, b'"') => Csv::Quoted,
            (Csv::Quoted, b'"') => Csv::QuoteSeen,
            (Csv::Quoted, _) => Csv::Quoted,
            (_, b',') => {
                cells += 1;
                Csv::Start
            }
            (_, b'\n') => {
                cells += 1;
                rows += 1;
                Csv::Start
            }
            _ => Csv::Plain,
        };
    }
    (cells, rows)
}

#[inline(never)]
fn balanced(text: &str) -> bool {
    let mut open = Vec::new();
    for c in text.chars() {
        match c {
            '(' => open.push(')'),
            '[' => open.push(']'),
            '{' => open.push('}'),
            ')' | ']' | '}' if open.pop() != Some(c) => return false,
            _ => {}
        }
    }
    open.is_empty()
}

#[inline(never)]
fn longest_word(text: &str) -> Option<&str> {
    text.split_whitespace().max_by_key(|word| word.len())
}

#[inline(never)]
fn count_comments(text: &str) -> usize {
    text.lines().filter(|line| line.trim_start().starts_with("//")).count()
}

#[inline(never)]
fn title_case(text: &str) -> String {
    let (mut out, mut starts_word) = (String::with_capacity(text.len()), true);
    for c in text.chars() {
        out.push(if starts_word { c.to_ascii_uppercase() } else { c });
        starts_word = !c.is_ascii_alphanumeric();
    }
    out
}

#[inline(never)]
fn count_matches(text: &[u8], needle: &[u8]) -> usize {
    text.windows(needle.len()).filter(|window| *window == needle).count()
}

#[inline(never)]
fn line_starts(text: &str) -> Vec<usize> {
    text.bytes().enumerate().filter(|&(_, byte)| byte == b'\n').map(|(at, _)| at + 1).collect()
}

#[inline(never)]
fn string_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte != 0).count()
}

#[inline(never)]
fn is_printable(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte >= b' ' && byte != 0x7f || byte == b'\n')
}

#[inline(never)]
fn copy_matches(out: &mut Vec<u8>, matches: &[[u8; 2]]) {
    out.truncate(256);
    for &[distance, length] in matches {
        let from = out.len() - usize::from(distance) - 1;
        for i in 0..usize::from(length & 15) + 3 {
            out.push(out[from + i]);
        }
    }
}

#[inline(never)]
fn civil_years(out: &mut [u16], days: &[u16]) {
    for (out, &days) in out.iter_mut().zip(days) {
        let shifted = u32::from(days) + 719_468;
        let (era, day) = (shifted / 146_097, shifted % 146_097);
        *out = (era * 400 + (day - day / 1460 + day / 36_524 - day / 146_096) / 365) as u16;
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    let text = d.text.as_bytes();
    bench.read("crc32_by_table", || crc32_by_table(d.u32s.first_chunk().unwrap(), &d.bytes));
    let digits: Vec<u8> = d.bytes.iter().map(|byte| byte % 10).collect();
    bench.read("luhn", || d.each_row(|row| luhn(&digits[row])));
    let sizes: Vec<u32> = d.u32s[..1000].iter().map(|v| v >> (v % 32)).collect();
    bench.write("write_varints", Vec::new(), |it| write_varints(it, &sizes));
    bench.read("sum_bit_fields", || sum_bit_fields(&d.bytes, opaque(11)));
    bench.write("unpack_24_bits", vec![0; 1000], |it| unpack_24_bits(it, &d.bytes));
    bench.read("split_nibbles", || split_nibbles(&d.bytes));
    let hex = d.choices(b"0123456789abcdef");
    bench.read("from_hex", || from_hex(&hex[..1024]));
    bench.write("stuff_bytes", Vec::new(), |it| stuff_bytes(it, &d.bytes));
    bench.write("morton_codes", vec![0; 1000], |it| morton_codes(it, d.u16s.as_chunks().0));
    bench.write("xtea", d.u32s.as_chunks().0[..32].to_vec(), |it| {
        xtea(it, d.u32s.last_chunk().unwrap())
    });
    let state = std::array::from_fn(|at| (at * 7) as u8);
    bench.write("shuffle_stream", (d.bytes.clone(), state), |it| {
        shuffle_stream(&mut it.0, &mut it.1)
    });
    bench.write("field_products", d.bytes[..512].to_vec(), |it| field_products(it, &d.pixels));
    bench.read("wide_sum", || wide_sum(&d.u64s));
    bench.write("subtract_256", d.u64s.as_chunks().0[..200].to_vec(), |it| {
        subtract_256(it, d.u64s.last_chunk().unwrap())
    });
    bench.write("write_decimals", Vec::new(), |it| write_decimals(it, &sizes));
    bench.read("count_cells", || count_cells(text));
    let paired = d.text.replace("(see ", "(see) ").replace("below) ", "below ");
    bench.read("balanced", || balanced(&paired));
    bench.read("longest_word", || longest_word(&d.text));
    bench.read("count_comments", || count_comments(&d.text));
    bench.read("title_case", || title_case(&d.text));
    bench.read("count_matches", || count_matches(text, opaque(b"the")));
    bench.read("line_starts", || line_starts(&d.text));
    bench.read("string_length", || string_length(&text[..700]));
    bench.read("is_printable", || is_printable(text));
    bench.write("copy_matches", d.bytes.clone(), |it| {
        copy_matches(it, &d.pixels.as_chunks().0[..300])
    });
    bench.write("civil_years", vec![0; N], |it| civil_years(it, &d.u16s));
}
