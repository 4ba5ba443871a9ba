//! What text editors and spreadsheets do to their documents.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::ops::Range;

pub fn run(bench: &Bench, d: &Inputs) {
    commands(bench, d);
    navigation(bench, d);
    display(bench, d);
    spreadsheets(bench, d);
}

#[inline(never)]
fn expand_tabs(text: &str, tab_width: usize) -> String {
    let (mut out, mut column) = (String::with_capacity(text.len()), 0);
    for c in text.chars() {
        if c == '\t' {
            let spaces = tab_width - column % tab_width;
            out.extend(std::iter::repeat_n(' ', spaces));
            column += spaces;
        } else {
            out.push(c);
            column = if c == '\n' { 0 } else { column + 1 };
        }
    }
    out
}

#[inline(never)]
fn toggle_comments(source: &str) -> String {
    let mut out = String::new();
    for line in source.lines() {
        match line.strip_prefix("// ") {
            Some(code) => out.push_str(code.trim_end()),
            None => out.extend(["// ", line.trim_end()]),
        }
        out.push('\n');
    }
    out
}

#[inline(never)]
fn smart_punctuation(text: &str) -> String {
    let (mut out, mut chars, mut is_open) = (String::new(), text.chars().peekable(), false);
    while let Some(c) = chars.next() {
        out.push(match c {
            '"' => {
                is_open = !is_open;
                if is_open {
                    '“'
                } else {
                    '”'
                }
            }
            '-' if chars.next_if_eq(&'-').is_some() => '–',
            _ => c,
        });
    }
    out
}

#[derive(Clone, Copy)]
enum Key {
    Letter(char),
    Backspace,
    Left(u8),
    End,
}

#[inline(never)]
fn type_into_prompt(keys: &[Key]) -> String {
    let (mut line, mut cursor) = (Vec::new(), 0);
    for key in keys {
        match *key {
            Key::Letter(c) => {
                line.insert(cursor, c);
                cursor += 1;
            }
            Key::Backspace if cursor > 0 => {
                cursor -= 1;
                line.remove(cursor);
            }
            Key::Backspace => {}
            Key::Left(by) => cursor = cursor.saturating_sub(by.into()),
            Key::End => cursor = line.len(),
        }
    }
    line.into_iter().collect()
}

#[inline(never)]
fn marks_after_edit(marks: &[usize], removed: Range<usize>, inserted: usize) -> Vec<Option<usize>> {
    let moved = |&mark: &usize| match mark {
        _ if mark < removed.start => Some(mark),
        _ if mark < removed.end => None,
        _ => Some(mark - removed.len() + inserted),
    };
    marks.iter().map(moved).collect()
}

fn commands(bench: &Bench, d: &Inputs) {
    let page: String = d.text.chars().take(1000).collect();
    let tabbed = page.replace(", ", "\t").replace('\n', "\n\t");
    bench.read("expand_tabs", || expand_tabs(&tabbed, opaque(4)));
    bench.read("toggle_comments", || toggle_comments(&d.text));
    let prose = page.replace(", ", " -- ");
    bench.read("smart_punctuation", || smart_punctuation(&prose));
    let letters = ['e', 't', ' ', 'a', 'n', 'é', 's'].map(Key::Letter);
    let keys = d.choices(&[&letters[..], &[Key::Backspace, Key::Left(3), Key::End]].concat());
    bench.read("type_into_prompt", || type_into_prompt(&keys[..400]));
    let marks: Vec<usize> = d.u16s[..1200].iter().map(|&it| it.into()).collect();
    bench.read("marks_after_edit", || marks_after_edit(&marks, opaque(20_000..26_000), opaque(15)));
}

#[inline(never)]
fn enclosing_brace(before_cursor: &str) -> Option<usize> {
    let mut depth = 0_u32;
    for (at, c) in before_cursor.char_indices().rev() {
        match c {
            '}' => depth += 1,
            '{' if depth == 0 => return Some(at),
            '{' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[inline(never)]
fn best_fuzzy_match<'a>(names: &'a [String], query: &str) -> Option<&'a String> {
    let gaps = |name: &str| -> Option<usize> {
        let mut letters = name.chars();
        query.chars().map(|wanted| letters.position(|c| c.eq_ignore_ascii_case(&wanted))).sum()
    };
    let scored = names.iter().filter_map(|name| Some((gaps(name)?, name)));
    scored.min_by_key(|&(gaps, name)| (gaps, name.len())).map(|(_, name)| name)
}

#[inline(never)]
fn doubled_words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).filter(|(a, b)| a == b).map(|(word, _)| word).collect()
}

/// The last line of the block that each line opens.
#[inline(never)]
fn fold_ends(indents: &[u8]) -> Vec<usize> {
    let (mut ends, mut open) = (vec![indents.len() - 1; indents.len()], Vec::<usize>::new());
    for (line, &indent) in indents.iter().enumerate() {
        while let Some(&start) = open.last().filter(|&&start| indents[start] >= indent) {
            ends[start] = line - 1;
            open.pop();
        }
        open.push(line);
    }
    ends
}

#[inline(never)]
fn unchanged_tail(old: &[char], new: &[char]) -> usize {
    old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count()
}

fn navigation(bench: &Bench, d: &Inputs) {
    let page: String = d.text.chars().take(1000).collect();
    let body = format!("fn main() {{ {page}{page}");
    bench.read("enclosing_brace", || enclosing_brace(&body));
    let parts = d.choices(&["open", "File", "_buffer", "Save", "all", "_view"]);
    let names: Vec<String> = parts.chunks(3).take(120).map(|it| it.concat()).collect();
    bench.read("best_fuzzy_match", || best_fuzzy_match(&names, opaque("fis")));
    bench.read("doubled_words", || doubled_words(&page));
    let indents = d.choices(&[0, 4, 4, 8, 8, 8, 12]);
    bench.read("fold_ends", || fold_ends(&indents[..700]));
    let old: Vec<char> = d.text.chars().collect();
    let new = [&old[..1500], &['#'], &old[1500..]].concat();
    bench.read("unchanged_tail", || unchanged_tail(&old, &new));
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Glyph {
    symbol: char,
    colour: u8,
    is_selected: bool,
}

#[inline(never)]
fn damaged_spans(shown: &[Glyph], wanted: &[Glyph], width: usize) -> Vec<Option<(usize, usize)>> {
    let span = |(old, new): (&[Glyph], &[Glyph])| {
        let first = old.iter().zip(new).position(|(a, b)| a != b)?;
        Some((first, old.iter().zip(new).rposition(|(a, b)| a != b)?))
    };
    shown.chunks(width).zip(wanted.chunks(width)).map(span).collect()
}

#[inline(never)]
fn select_block(screen: &mut [Glyph], width: usize, rows: Range<usize>, columns: Range<usize>) {
    for y in 0..screen.len() / width {
        for x in 0..width {
            screen[y * width + x].is_selected = rows.contains(&y) && columns.contains(&x);
        }
    }
}

#[inline(never)]
fn draw_caption(canvas: &mut [u32], caption: &[u8], font: &[[u8; 8]], ink: u32, paper: u32) {
    let width = caption.len() * 8;
    for (i, &letter) in caption.iter().enumerate() {
        for (y, bits) in font[usize::from(letter)].iter().enumerate() {
            for x in 0..8 {
                canvas[y * width + i * 8 + x] = if bits & (0x80 >> x) != 0 { ink } else { paper };
            }
        }
    }
}

#[inline(never)]
fn sparkline(values: &[f32]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let low = values.iter().copied().fold(f32::INFINITY, f32::min);
    let high = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    values.iter().map(|it| BARS[((it - low) / (high - low) * 7.0).round() as usize]).collect()
}

#[inline(never)]
fn wrapped_row_count(line_lengths: &[u16], folded: &[bool], width: u16) -> usize {
    let shown = line_lengths.iter().zip(folded).filter(|(_, &is_folded)| !is_folded);
    shown.map(|(length, _)| usize::from(length.div_ceil(width).max(1))).sum()
}

fn display(bench: &Bench, d: &Inputs) {
    let glyph =
        |(symbol, colour): (char, &u8)| Glyph { symbol, colour: *colour, is_selected: false };
    let shown: Vec<Glyph> = d.text.chars().zip(&d.bytes).map(glyph).take(80 * 24).collect();
    let mut wanted = shown.clone();
    wanted.iter_mut().step_by(131).for_each(|it| it.symbol = '#');
    bench.read("damaged_spans", || damaged_spans(&shown, &wanted, opaque(80)));
    bench.write("select_block", shown, |it| {
        select_block(it, opaque(80), opaque(5..17), opaque(12..60))
    });
    let font: Vec<[u8; 8]> = d.u64s[..256].iter().map(|it| it.to_le_bytes()).collect();
    bench.write("draw_caption", vec![0; 50 * 64], |it| {
        draw_caption(it, opaque(&d.bytes[..50]), &font, opaque(0xffee_eeee), opaque(0xff20_2020))
    });
    bench.read("sparkline", || sparkline(&d.f32s[..400]));
    let lengths: Vec<u16> = d.u16s[..1500].iter().map(|it| it % 300).collect();
    let folded = d.choices(&[false, false, false, false, true]);
    bench.read("wrapped_row_count", || wrapped_row_count(&lengths, &folded, opaque(100)));
}

enum Cell {
    Empty,
    Number(f64),
    Flag(bool),
    Text(String),
}

#[inline(never)]
fn average_of_column(rows: &[Vec<Cell>], column: usize) -> Option<f64> {
    let numbers = rows.iter().filter_map(|row| match row.get(column)? {
        Cell::Number(number) => Some(*number),
        Cell::Flag(flag) => Some(f64::from(u8::from(*flag))),
        Cell::Empty | Cell::Text(_) => None,
    });
    let (total, count) = numbers.fold((0.0, 0_u32), |(total, count), it| (total + it, count + 1));
    (count > 0).then(|| total / f64::from(count))
}

#[inline(never)]
fn fitted_column_widths(rows: &[Vec<Cell>]) -> [usize; 6] {
    let mut widths = [1; 6];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (*width).max(match cell {
                Cell::Empty => 0,
                Cell::Number(it) => (it.abs() as u64).checked_ilog10().unwrap_or(0) as usize + 4,
                Cell::Flag(_) => 5,
                Cell::Text(text) => text.chars().count(),
            });
        }
    }
    widths
}

#[inline(never)]
fn cell_coordinates(references: &[String]) -> Result<Vec<(u32, u32)>, std::num::ParseIntError> {
    let coordinates = |name: &String| {
        let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let column = letters.bytes().fold(0, |it, letter| it * 26 + u32::from(letter - b'A') + 1);
        Ok((column, digits.parse()?))
    };
    references.iter().map(coordinates).collect()
}

#[inline(never)]
fn competition_ranks(scores: &[f64]) -> Vec<usize> {
    scores.iter().map(|score| 1 + scores.iter().filter(|&other| other > score).count()).collect()
}

#[inline(never)]
fn pivot_with_totals(sales: &[(u8, u8, i32)]) -> [[i64; 13]; 5] {
    let mut table = [[0; 13]; 5];
    for &(region, month, amount) in sales {
        for row in [usize::from(region), 4] {
            table[row][usize::from(month) - 1] += i64::from(amount);
            table[row][12] += i64::from(amount);
        }
    }
    table
}

fn spreadsheets(bench: &Bench, d: &Inputs) {
    let cell = |&n: &i32| match n.rem_euclid(8) {
        0 => Cell::Empty,
        1 => Cell::Flag(n > 0),
        2 => Cell::Text(format!("item {}", n % 5000)),
        _ => Cell::Number(f64::from(n) / 1000.0),
    };
    let rows: Vec<Vec<Cell>> = d.i32s.chunks(6).map(|it| it.iter().map(cell).collect()).collect();
    bench.read("average_of_column", || average_of_column(&rows, opaque(3)));
    bench.read("fitted_column_widths", || fitted_column_widths(&rows[..120]));
    let columns = d.choices(&["A", "F", "Z", "AB", "XFD"]);
    let references: Vec<String> =
        (0..200).map(|i| format!("{}{}", columns[i], d.u16s[i])).collect();
    bench.read("cell_coordinates", || cell_coordinates(&references));
    bench.read("competition_ranks", || competition_ranks(&d.f64s[..90]));
    let sales: Vec<_> =
        d.i32s.iter().zip(&d.bytes).map(|(&n, it)| (it / 64, it % 12 + 1, n)).collect();
    bench.read("pivot_with_totals", || pivot_with_totals(&sales[..1000]));
}
