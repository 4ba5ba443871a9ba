//! Strings, bytes and encodings.

use crate::harness::Bench;
use crate::inputs::{Inputs, N};

#[inline(never)]
fn upper_case(text: &mut [u8]) {
    text.make_ascii_uppercase();
}

#[inline(never)]
fn count_words(text: &str) -> usize {
    text.split_ascii_whitespace().count()
}

#[inline(never)]
fn rot13(text: &mut [u8]) {
    for c in text {
        *c = match *c {
            b'a'..=b'm' | b'A'..=b'M' => *c + 13,
            b'n'..=b'z' | b'N'..=b'Z' => *c - 13,
            other => other,
        };
    }
}

#[inline(never)]
fn to_hex(out: &mut [u8], data: &[u8]) {
    let digit = |n: u8| if n < 10 { b'0' + n } else { b'a' + n - 10 };
    for (pair, byte) in out.chunks_exact_mut(2).zip(data) {
        pair[0] = digit(byte >> 4);
        pair[1] = digit(byte & 15);
    }
}

#[inline(never)]
fn escape_html(out: &mut String, text: &str) {
    out.clear();
    for c in text.chars() {
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '"' => out.push_str("&quot;"),
            c => out.push(c),
        }
    }
}

#[inline(never)]
fn longest_line(text: &str) -> usize {
    text.lines().map(|line| line.trim().len()).max().unwrap_or(0)
}

#[inline(never)]
fn utf16_length(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

#[inline(never)]
fn count_separators(text: &[u8]) -> usize {
    text.iter()
        .filter(|c| matches!(c, b' ' | b'\t' | b'\n' | b',' | b';' | b':' | b'(' | b')'))
        .count()
}

#[inline(never)]
fn complement(bases: &mut [u8]) {
    for base in bases {
        *base = match *base {
            b'A' => b'T',
            b'C' => b'G',
            b'G' => b'C',
            b'T' => b'A',
            _ => b'N',
        };
    }
}

#[inline(never)]
fn is_identifier(word: &[u8]) -> bool {
    word.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'_')
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("upper_case", d.text.clone().into_bytes(), |it| upper_case(it));
    bench.read("count_words", || count_words(&d.text));
    bench.write("rot13", d.text.clone().into_bytes(), |it| rot13(it));
    bench.write("to_hex", vec![0; 2 * N], |it| to_hex(it, &d.bytes));
    bench.write("escape_html", String::new(), |it| escape_html(it, &d.text));
    bench.read("longest_line", || longest_line(&d.text));
    bench.read("utf16_length", || utf16_length(&d.text));
    bench.read("count_separators", || count_separators(d.text.as_bytes()));
    bench.write(
        "complement",
        d.bytes.iter().map(|&b| b"ACGT"[b as usize % 4]).collect::<Vec<_>>(),
        |it| complement(it),
    );
    bench.read("is_identifier", || d.each_row(|row| is_identifier(&d.text.as_bytes()[row])));
}
