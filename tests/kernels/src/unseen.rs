//! Kernels that are kept aside: five from each of twelve kinds of everyday code.

use crate::harness::Bench;
use crate::inputs::{numbers, opaque, Inputs, N};
use std::iter;

// Iterator adapters.

#[inline(never)]
fn charge_after_trigger(readings: &[u16], trigger: u16, floor: u16) -> u32 {
    readings
        .iter()
        .skip_while(|&&r| r < trigger)
        .take(1500)
        .map(|&r| u32::from(r.saturating_sub(floor)))
        .sum()
}

#[inline(never)]
fn repeat_by_weight(tickets: &[(u16, u8)]) -> Vec<u16> {
    tickets.iter().flat_map(|&(owner, count)| iter::repeat_n(owner, count.into())).collect()
}

#[inline(never)]
fn unit_prices(totals: &[u32], counts: &[u8]) -> Vec<u32> {
    totals.iter().zip(counts).filter_map(|(total, &n)| total.checked_div(n.into())).collect()
}

#[inline(never)]
fn reply_depths(parents: &[Option<usize>]) -> Vec<usize> {
    parents.iter().map(|&first| iter::successors(first, |&p| parents[p]).count()).collect()
}

#[inline(never)]
fn page_breaks(heights: &[u8], page: u32) -> Vec<usize> {
    heights
        .iter()
        .scan(0, |used, &height| {
            let height = u32::from(height);
            let overflows = *used + height > page;
            *used = if overflows { height } else { *used + height };
            Some(overflows)
        })
        .enumerate()
        .filter_map(|(i, overflows)| overflows.then_some(i))
        .collect()
}

// Slice methods.

#[inline(never)]
fn next_permutation(items: &mut [u8]) -> bool {
    let Some(pivot) = items.windows(2).rposition(|w| w[0] < w[1]) else {
        items.reverse();
        return false;
    };
    let larger = items.iter().rposition(|&it| it > items[pivot]).unwrap();
    items.swap(pivot, larger);
    items[pivot + 1..].reverse();
    true
}

#[inline(never)]
fn cross_over(population: &mut [u16], genes: usize, cuts: &[u8]) {
    for (pair, &cut) in population.chunks_exact_mut(2 * genes).zip(cuts) {
        let (mother, father) = pair.split_at_mut(genes);
        let cut = usize::from(cut) % genes;
        mother[cut..].swap_with_slice(&mut father[cut..]);
    }
}

#[inline(never)]
fn pad_fields(table: &mut [u8], width: usize, fields: &[&[u8]]) {
    for (cell, field) in table.chunks_mut(width).zip(fields) {
        let field = field.trim_ascii();
        let (used, padding) = cell.split_at_mut(field.len().min(cell.len()));
        used.copy_from_slice(&field[..used.len()]);
        padding.fill(b' ');
    }
}

#[inline(never)]
fn shear_rows(cells: &mut [u32], width: usize) {
    for (y, row) in cells.chunks_exact_mut(width).enumerate() {
        row.rotate_left(y % width);
    }
}

#[inline(never)]
fn visit_durations(clicks: &[u32], timeout: u32) -> Vec<u32> {
    clicks.chunk_by(|a, b| b - a <= timeout).map(|it| it[it.len() - 1] - it[0]).collect()
}

// String methods and text.

#[inline(never)]
fn wrap_paragraph(out: &mut String, text: &str, width: usize) {
    out.clear();
    let mut column = 0;
    for word in text.split_whitespace() {
        let length = word.chars().count();
        if column > 0 && column + 1 + length > width {
            out.push('\n');
            column = 0;
        } else if column > 0 {
            out.push(' ');
            column += 1;
        }
        out.push_str(word);
        column += length;
    }
}

#[inline(never)]
fn expand_tabs(text: &str, stop: usize) -> String {
    let mut out = String::with_capacity(text.len());
    let mut column = 0;
    for c in text.chars() {
        if c == '\t' {
            let spaces = stop - column % stop;
            out.extend(iter::repeat_n(' ', spaces));
            column += spaces;
        } else {
            out.push(c);
            column = if c == '\n' { 0 } else { column + 1 };
        }
    }
    out
}

#[inline(never)]
fn picture_stems<'a>(paths: &[&'a str]) -> Vec<&'a str> {
    let mut stems = Vec::new();
    for path in paths {
        let name = path.rsplit('/').next().unwrap_or(path);
        if let Some((stem, "png" | "jpg" | "gif")) = name.rsplit_once('.') {
            stems.push(stem);
        }
    }
    stems
}

#[inline(never)]
fn soundex(name: &str) -> [u8; 4] {
    const CODES: &[u8; 26] = b"01230120022455012623010202";
    let mut code = [b'0'; 4];
    let (mut length, mut previous) = (0, 0);
    for letter in name.bytes().filter(u8::is_ascii_alphabetic).map(|b| b.to_ascii_uppercase()) {
        let digit = CODES[usize::from(letter - b'A')];
        if length == 0 || (digit != b'0' && digit != previous) {
            code[length] = if length == 0 { letter } else { digit };
            length += 1;
            if length == code.len() {
                break;
            }
        }
        previous = digit;
    }
    code
}

#[inline(never)]
fn fill_template(template: &str, values: &[(&str, &str)]) -> String {
    let mut out = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        let Some((key, tail)) = after.split_once('}') else { break };
        out.push_str(before);
        out.push_str(values.iter().find(|it| it.0 == key.trim()).map_or("?", |it| it.1));
        rest = tail;
    }
    out + rest
}

// Small arrays.

#[inline(never)]
fn face_normals(normals: &mut [[f32; 3]], vertices: &[[f32; 3]], faces: &[[u8; 3]]) {
    for (normal, face) in normals.iter_mut().zip(faces) {
        let [a, b, c] = face.map(|i| vertices[usize::from(i)]);
        let u: [f32; 3] = std::array::from_fn(|i| b[i] - a[i]);
        let v: [f32; 3] = std::array::from_fn(|i| c[i] - a[i]);
        *normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
    }
}

#[inline(never)]
fn score_guess(secret: [u8; 5], guess: [u8; 5]) -> (u8, u8) {
    let mut exact = 0;
    let (mut hidden, mut offered) = ([0u8; 8], [0u8; 8]);
    for (s, g) in secret.into_iter().zip(guess) {
        if s == g {
            exact += 1;
        } else {
            hidden[usize::from(s)] += 1;
            offered[usize::from(g)] += 1;
        }
    }
    (exact, hidden.iter().zip(offered).map(|(&h, o)| h.min(o)).sum())
}

#[inline(never)]
fn mix_columns(columns: &mut [[u8; 4]]) {
    let double = |b: u8| (b << 1) ^ if b & 0x80 != 0 { 0x1b } else { 0 };
    for column in columns {
        let old = *column;
        let all = old.iter().fold(0, |all, b| all ^ b);
        for i in 0..4 {
            column[i] ^= all ^ double(old[i] ^ old[(i + 1) % 4]);
        }
    }
}

#[inline(never)]
fn craftable_batches(stock: &[u16; 6], recipes: &[[u8; 6]]) -> Vec<u16> {
    let batches = |recipe: &[u8; 6]| {
        let needed = stock.iter().zip(recipe).filter(|(_, &need)| need > 0);
        needed.map(|(have, &need)| have / u16::from(need)).min().unwrap_or(0)
    };
    recipes.iter().map(batches).collect()
}

#[inline(never)]
fn overtime_minutes(weeks: &[[u16; 7]], contract: &[u16; 7]) -> u32 {
    let mut total = 0;
    for week in weeks {
        for day in 0..7 {
            let extra = u32::from(week[day].saturating_sub(contract[day]));
            total += if day >= 5 { extra * 2 } else { extra };
        }
    }
    total
}

// Structs and records.

#[derive(Debug)]
struct Booking {
    start: u32,
    end: u32,
}

#[inline(never)]
fn coalesce_bookings(bookings: &[Booking]) -> Vec<Booking> {
    let mut merged: Vec<Booking> = Vec::new();
    for booking in bookings {
        match merged.last_mut() {
            Some(last) if booking.start <= last.end => last.end = last.end.max(booking.end),
            _ => merged.push(Booking { start: booking.start, end: booking.end }),
        }
    }
    merged
}

#[derive(Debug)]
struct Widget {
    least: u16,
    stretch: u8,
    is_hidden: bool,
    x: u32,
    width: u32,
}

#[inline(never)]
fn lay_out_toolbar(widgets: &mut [Widget], available: u32, gap: u32) {
    let shown = || widgets.iter().filter(|w| !w.is_hidden);
    let spare = available.saturating_sub(shown().map(|w| u32::from(w.least) + gap).sum());
    let stretch = shown().map(|w| u32::from(w.stretch)).sum::<u32>().max(1);
    let mut x = 0;
    for widget in widgets.iter_mut().filter(|w| !w.is_hidden) {
        widget.x = x;
        widget.width = u32::from(widget.least) + spare * u32::from(widget.stretch) / stretch;
        x += widget.width + gap;
    }
}

struct Product {
    code: u32,
    on_hand: u16,
    on_order: u16,
    target: u16,
    pack: u8,
    is_retired: bool,
}

#[inline(never)]
fn restock_list(products: &[Product]) -> Vec<(u32, u16)> {
    let mut list = Vec::new();
    for product in products {
        let expected = product.on_hand + product.on_order;
        if !product.is_retired && expected < product.target {
            list.push((product.code, (product.target - expected).div_ceil(product.pack.into())));
        }
    }
    list
}

#[derive(Clone, Copy, Debug, Default)]
struct Style {
    size: Option<u16>,
    colour: Option<u32>,
    is_bold: Option<bool>,
}

#[inline(never)]
fn inherit_styles(resolved: &mut [Style], own: &[Style], parents: &[Option<usize>]) {
    for (i, (style, parent)) in own.iter().zip(parents).enumerate() {
        let base = parent.map_or(Style::default(), |p| resolved[p]);
        resolved[i] = Style {
            size: style.size.or(base.size),
            colour: style.colour.or(base.colour),
            is_bold: style.is_bold.or(base.is_bold),
        };
    }
}

struct Bracket {
    from: u32,
    to: u32,
    percent: u8,
}

struct Employee {
    salary: u32,
    allowance: u32,
}

#[inline(never)]
fn withheld_tax(staff: &[Employee], brackets: &[Bracket]) -> u64 {
    let mut total = 0;
    for employee in staff {
        let taxable = employee.salary.saturating_sub(employee.allowance);
        for bracket in brackets.iter().take_while(|b| b.from < taxable) {
            let part = taxable.min(bracket.to) - bracket.from;
            total += u64::from(part) * u64::from(bracket.percent) / 100;
        }
    }
    total
}

// `match` and enums.

#[derive(Clone, Copy)]
enum Length {
    Auto,
    Pixels(u16),
    Percent(f32),
    Em(f32),
}

#[inline(never)]
fn resolve_lengths(out: &mut [f32], lengths: &[Length], parent: f32, font: f32) {
    for (out, length) in out.iter_mut().zip(lengths) {
        *out = match *length {
            Length::Auto => parent,
            Length::Pixels(pixels) => pixels.into(),
            Length::Percent(percent) => parent * percent / 100.0,
            Length::Em(em) => em * font,
        };
    }
}

#[derive(Clone, Copy)]
enum Hand {
    Rock,
    Paper,
    Scissors,
}

#[inline(never)]
fn wins_and_draws(ours: &[Hand], theirs: &[Hand]) -> (u32, u32) {
    use Hand::*;
    let (mut wins, mut draws) = (0, 0);
    for round in ours.iter().zip(theirs) {
        match round {
            (Rock, Scissors) | (Paper, Rock) | (Scissors, Paper) => wins += 1,
            (Rock, Rock) | (Paper, Paper) | (Scissors, Scissors) => draws += 1,
            _ => {}
        }
    }
    (wins, draws)
}

#[derive(Clone, Copy)]
enum Key {
    Letter(char),
    Backspace,
    Left,
    Right,
    Home,
    End,
}

#[inline(never)]
fn edit_prompt(line: &mut Vec<char>, keys: &[Key]) -> usize {
    line.clear();
    let mut cursor = 0;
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
            Key::Left => cursor = cursor.saturating_sub(1),
            Key::Right => cursor = line.len().min(cursor + 1),
            Key::Home => cursor = 0,
            Key::End => cursor = line.len(),
        }
    }
    cursor
}

#[derive(Debug, PartialEq)]
enum Action {
    Accept,
    Follow,
    Retry { seconds: u8 },
    GiveUp,
}

#[inline(never)]
fn plan_retries(statuses: &[u16], attempts: &[u8]) -> Vec<Action> {
    let plan = |(&status, &attempt): (&u16, &u8)| match (status, attempt) {
        (200..=299 | 304, _) => Action::Accept,
        (301 | 302 | 307 | 308, _) => Action::Follow,
        (429, _) => Action::Retry { seconds: 60 },
        (408 | 500..=599, 0..=4) => Action::Retry { seconds: 1 << attempt },
        _ => Action::GiveUp,
    };
    statuses.iter().zip(attempts).map(plan).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Logic {
    Low,
    High,
    Unknown,
    Floating,
}

#[inline(never)]
fn drive_bus(bus: &mut [Logic], first: &[Logic], second: &[Logic]) {
    for (wire, (&a, &b)) in bus.iter_mut().zip(first.iter().zip(second)) {
        *wire = match (a, b) {
            (Logic::Floating, other) | (other, Logic::Floating) => other,
            _ if a == b => a,
            _ => Logic::Unknown,
        };
    }
}

// State machines and parsers.

#[inline(never)]
fn drop_terminal_codes(out: &mut Vec<u8>, input: &[u8]) {
    enum State {
        Text,
        Escape,
        Sequence,
    }
    out.clear();
    let mut state = State::Text;
    for &byte in input {
        state = match (state, byte) {
            (State::Text, 0x1b) => State::Escape,
            (State::Text, _) => {
                out.push(byte);
                State::Text
            }
            (State::Escape, b'[') => State::Sequence,
            (State::Escape, _) | (State::Sequence, b'@'..=b'~') => State::Text,
            (State::Sequence, _) => State::Sequence,
        };
    }
}

#[inline(never)]
fn debounced_presses(samples: &[bool], settle: u8) -> u32 {
    let (mut is_down, mut steady, mut presses) = (false, 0, 0);
    for &sample in samples {
        if sample == is_down {
            steady = 0;
            continue;
        }
        steady += 1;
        if steady == settle {
            (is_down, steady) = (sample, 0);
            presses += u32::from(is_down);
        }
    }
    presses
}

#[inline(never)]
fn glob_matches(pattern: &[u8], name: &[u8]) -> bool {
    let (mut p, mut n, mut star) = (0, 0, None);
    while n < name.len() {
        match pattern.get(p) {
            Some(b'*') => {
                p += 1;
                star = Some((p, n));
            }
            Some(&c) if c == b'?' || c == name[n] => (p, n) = (p + 1, n + 1),
            _ => {
                let Some((after, from)) = star else { return false };
                (p, n) = (after, from + 1);
                star = Some((p, n));
            }
        }
    }
    pattern[p..].iter().all(|&c| c == b'*')
}

#[inline(never)]
fn read_chess_position(text: &str) -> Option<[u8; 64]> {
    let mut board = [b'.'; 64];
    let (mut rank, mut file) = (0, 0);
    for byte in text.bytes() {
        match byte {
            b' ' => break,
            b'/' if file == 8 && rank < 7 => (rank, file) = (rank + 1, 0),
            b'1'..=b'8' => file += usize::from(byte - b'0'),
            _ if file < 8 && b"pnbrqk".contains(&byte.to_ascii_lowercase()) => {
                board[rank * 8 + file] = byte;
                file += 1;
            }
            _ => return None,
        }
    }
    (rank == 7 && file == 8).then_some(board)
}

#[inline(never)]
fn held_notes(mut stream: &[u8]) -> [u8; 128] {
    let mut velocities = [0; 128];
    let mut status = 0;
    loop {
        stream = match (status, stream) {
            (_, [first @ 0x80..=0xff, rest @ ..]) => {
                status = first & 0xf0;
                rest
            }
            (0x80 | 0x90, [note, velocity, rest @ ..]) => {
                velocities[usize::from(*note)] = if status == 0x90 { *velocity } else { 0 };
                rest
            }
            (0xc0 | 0xd0, [_, rest @ ..]) | (_, [_, _, rest @ ..]) => rest,
            _ => return velocities,
        };
    }
}

// Integer arithmetic of each width.

#[inline(never)]
fn to_packed_decimal(out: &mut [u8], values: &[u8]) {
    for (out, value) in out.iter_mut().zip(values) {
        let value = value % 100;
        *out = (value / 10) << 4 | (value % 10);
    }
}

#[inline(never)]
fn tenths_to_fahrenheit(out: &mut [i16], celsius: &[i16]) {
    for (out, &tenths) in out.iter_mut().zip(celsius) {
        *out = tenths.clamp(-550, 1250) * 9 / 5 + 320;
    }
}

#[inline(never)]
fn coins_for_change(amounts: &[u32]) -> u32 {
    let mut coins = 0;
    for &amount in amounts {
        let mut left = amount % 500;
        for coin in [200, 100, 50, 20, 10, 5, 2, 1] {
            coins += left / coin;
            left %= coin;
        }
    }
    coins
}

#[inline(never)]
fn aligned_offsets(offsets: &mut [u64], sizes: &[u32], alignment_bits: &[u8]) -> u64 {
    let mut end = 0u64;
    for ((offset, &size), &bits) in offsets.iter_mut().zip(sizes).zip(alignment_bits) {
        *offset = end.next_multiple_of(1 << bits);
        end = *offset + u64::from(size);
    }
    end
}

#[inline(never)]
fn rescale_timestamps(out: &mut [i64], ticks: &[i64], to_rate: u32, from_rate: u32) {
    for (out, &tick) in out.iter_mut().zip(ticks) {
        let scaled = i128::from(tick) * i128::from(to_rate) / i128::from(from_rate);
        *out = scaled.try_into().unwrap_or(i64::MAX);
    }
}

// Floats.

#[inline(never)]
fn softmax(out: &mut [f32], scores: &[f32]) {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut total = 0.0;
    for (out, score) in out.iter_mut().zip(scores) {
        *out = (score - top).exp();
        total += *out;
    }
    out.iter_mut().for_each(|it| *it /= total);
}

#[inline(never)]
fn present_value(flows: &[f64], rate: f64) -> f64 {
    let (mut value, mut discount) = (0.0, 1.0);
    for flow in flows {
        value += flow / discount;
        discount *= 1.0 + rate;
    }
    value
}

#[inline(never)]
fn first_sphere_hit(spheres: &[[f32; 4]], ray: [f32; 3]) -> Option<(usize, f32)> {
    let mut hit: Option<(usize, f32)> = None;
    for (i, &[x, y, z, radius]) in spheres.iter().enumerate() {
        let along = x * ray[0] + y * ray[1] + z * ray[2];
        let discriminant = along * along - (x * x + y * y + z * z) + radius * radius;
        if discriminant >= 0.0 {
            let range = along - discriminant.sqrt();
            if range > 0.0 && hit.is_none_or(|(_, best)| range < best) {
                hit = Some((i, range));
            }
        }
    }
    hit
}

#[inline(never)]
fn kalman_track(estimates: &mut [f64], readings: &[f64], drift: f64, noise: f64) {
    let (mut estimate, mut error) = (0.0, 1.0);
    for (out, reading) in estimates.iter_mut().zip(readings) {
        error += drift;
        let gain = error / (error + noise);
        estimate += gain * (reading - estimate);
        error *= 1.0 - gain;
        *out = estimate;
    }
}

#[inline(never)]
fn flatten_bezier(points: &mut [(f64, f64)], [a, b, c, d]: [(f64, f64); 4]) {
    let last = (points.len() - 1) as f64;
    for (i, point) in points.iter_mut().enumerate() {
        let t = i as f64 / last;
        let s = 1.0 - t;
        let (p, q, r, u) = (s.powi(3), 3.0 * s * s * t, 3.0 * s * t * t, t.powi(3));
        *point = (p * a.0 + q * b.0 + r * c.0 + u * d.0, p * a.1 + q * b.1 + r * c.1 + u * d.1);
    }
}

// Images.

#[inline(never)]
fn hues(out: &mut [u16], pixels: &[u8]) {
    for (out, pixel) in out.iter_mut().zip(pixels.chunks_exact(3)) {
        let (r, g, b) = (i32::from(pixel[0]), i32::from(pixel[1]), i32::from(pixel[2]));
        let top = r.max(g).max(b);
        let range = top - r.min(g).min(b);
        let hue = if range == 0 {
            0
        } else if top == r {
            60 * (g - b) / range
        } else if top == g {
            120 + 60 * (b - r) / range
        } else {
            240 + 60 * (r - g) / range
        };
        *out = hue.rem_euclid(360) as u16;
    }
}

#[inline(never)]
fn vignette(out: &mut [u8], image: &[u8], width: usize, strength: f32) {
    let (middle_x, middle_y) = (width as f32 / 2.0, (image.len() / width) as f32 / 2.0);
    for (y, (out, row)) in out.chunks_mut(width).zip(image.chunks(width)).enumerate() {
        let dy = y as f32 / middle_y - 1.0;
        for (x, (out, &pixel)) in out.iter_mut().zip(row).enumerate() {
            let dx = x as f32 / middle_x - 1.0;
            *out = (f32::from(pixel) * (1.0 - strength * (dx * dx + dy * dy))) as u8;
        }
    }
}

#[inline(never)]
fn demosaic(out: &mut [[u8; 3]], sensor: &[u16], width: usize) {
    for y in 0..sensor.len() / width / 2 {
        for x in 0..width / 2 {
            let at = 2 * y * width + 2 * x;
            let green = (u32::from(sensor[at + 1]) + u32::from(sensor[at + width])) / 2;
            let (red, blue) = (sensor[at], sensor[at + width + 1]);
            out[y * (width / 2) + x] = [(red >> 8) as u8, (green >> 8) as u8, (blue >> 8) as u8];
        }
    }
}

#[inline(never)]
fn seam_costs(costs: &mut [u32], energy: &[u8], width: usize) {
    for x in 0..width {
        costs[x] = energy[x].into();
    }
    for y in 1..energy.len() / width {
        let above = (y - 1) * width;
        for x in 0..width {
            let left = costs[above + x.saturating_sub(1)];
            let right = costs[above + (x + 1).min(width - 1)];
            costs[y * width + x] =
                u32::from(energy[y * width + x]) + costs[above + x].min(left).min(right);
        }
    }
}

#[inline(never)]
fn embed_watermark(image: &mut [u8], message: &[u8]) {
    for (pixels, byte) in image.chunks_exact_mut(8).zip(message) {
        for (bit, pixel) in pixels.iter_mut().enumerate() {
            *pixel = *pixel & !1 | (byte >> bit) & 1;
        }
    }
}

// Audio and signals.

#[inline(never)]
fn pluck_string(out: &mut [f32], noise: &[f32], damping: f32) {
    let mut ring = noise.to_vec();
    let mut at = 0;
    for sample in out {
        let next = (at + 1) % ring.len();
        *sample = ring[at];
        ring[at] = damping * 0.5 * (ring[at] + ring[next]);
        at = next;
    }
}

#[inline(never)]
fn pitch_period(samples: &[i16], shortest: usize, longest: usize) -> Option<usize> {
    (shortest..=longest).min_by_key(|&lag| {
        let pairs = samples[..128].iter().zip(&samples[lag..]);
        pairs.map(|(a, &b)| u32::from(a.abs_diff(b))).sum::<u32>()
    })
}

#[inline(never)]
fn encode_adaptive_steps(codes: &mut [i8], samples: &[i16]) {
    const GROWTH: [i32; 8] = [57, 57, 57, 57, 77, 102, 128, 153];
    let (mut predicted, mut step) = (0, 127);
    for (out, &sample) in codes.iter_mut().zip(samples) {
        let code = ((i32::from(sample) - predicted) * 4 / step).clamp(-7, 7);
        predicted = (predicted + code * step / 4).clamp(-32768, 32767);
        step = (step * GROWTH[code.unsigned_abs() as usize] / 64).clamp(127, 24576);
        *out = code as i8;
    }
}

#[inline(never)]
fn crush_bits(out: &mut [f32], input: &[f32], hold: usize, levels: f32) {
    for (out, input) in out.chunks_mut(hold).zip(input.chunks(hold)) {
        out.fill((input[0] * levels).floor() / levels);
    }
}

#[inline(never)]
fn demodulate_fm(audio: &mut [f32], signal: &[[f32; 2]]) {
    for (out, pair) in audio.iter_mut().zip(signal.windows(2)) {
        let ([a, b], [c, d]) = (pair[0], pair[1]);
        *out = (a * d - b * c) / (c * c + d * d + 1e-6);
    }
}

// Games and grids.

#[inline(never)]
fn bowling_score(rolls: &[u8]) -> u32 {
    let pins = |i: usize| u32::from(rolls[i]);
    let (mut score, mut at) = (0, 0);
    for _ in 0..10 {
        let frame = pins(at) + pins(at + 1);
        let is_strike = pins(at) == 10;
        score += if is_strike || frame == 10 { frame + pins(at + 2) } else { frame };
        at += if is_strike { 1 } else { 2 };
    }
    score
}

#[inline(never)]
fn reversi_flips(board: &[[i8; 8]; 8], x: i32, y: i32, player: i8) -> u32 {
    let mut flips = 0;
    for (dx, dy) in [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)] {
        let (mut x, mut y, mut run) = (x + dx, y + dy, 0);
        while (0..8).contains(&x) && (0..8).contains(&y) {
            let disc = board[y as usize][x as usize];
            if disc != -player {
                flips += if disc == player { run } else { 0 };
                break;
            }
            (x, y, run) = (x + dx, y + dy, run + 1);
        }
    }
    flips
}

#[inline(never)]
fn trapped_water(heights: &[u8]) -> u32 {
    let (mut left, mut right) = (0, heights.len() - 1);
    let (mut level, mut water) = (0, 0);
    while left < right {
        let lower = heights[left].min(heights[right]);
        level = lower.max(level);
        water += u32::from(level - lower);
        if heights[left] == lower {
            left += 1;
        } else {
            right -= 1;
        }
    }
    water
}

#[inline(never)]
fn sow_seeds(mut pits: [u8; 14], moves: &[u8]) -> [u8; 14] {
    for (turn, &choice) in moves.iter().enumerate() {
        let (first, other_store) = if turn % 2 == 0 { (0, 13) } else { (7, 6) };
        let mut pit = first + usize::from(choice % 6);
        let mut seeds = std::mem::take(&mut pits[pit]);
        while seeds > 0 {
            pit = (pit + 1) % pits.len();
            if pit != other_store {
                pits[pit] += 1;
                seeds -= 1;
            }
        }
    }
    pits
}

#[inline(never)]
fn hexes_in_reach(tiles: &[(i8, i8)], unit: (i32, i32), reach: i32) -> Vec<usize> {
    let mut found = Vec::new();
    for (i, &(q, r)) in tiles.iter().enumerate() {
        let (dq, dr) = (i32::from(q) - unit.0, i32::from(r) - unit.1);
        if (dq.abs() + dr.abs() + (dq + dr).abs()) / 2 <= reach {
            found.push(i);
        }
    }
    found
}

pub fn run(bench: &Bench, d: &Inputs) {
    let small: Vec<u8> = d.bytes.iter().map(|byte| byte % 8).collect();
    let parents: Vec<_> = (0..400).map(|i| (d.u32s[i] as usize).checked_rem(i)).collect();
    let words: Vec<&str> = d.text.split_inclusive(' ').take(300).collect();
    let text = words.concat();

    bench.read("charge_after_trigger", || {
        charge_after_trigger(&d.u16s, opaque(65400), opaque(1000))
    });
    let tickets: Vec<_> = (0..400).map(|i| (d.u16s[i], small[i])).collect();
    bench.read("repeat_by_weight", || repeat_by_weight(&tickets));
    bench.read("unit_prices", || unit_prices(&d.u32s[..1000], &small));
    bench.read("reply_depths", || reply_depths(&parents));
    bench.read("page_breaks", || page_breaks(&d.bytes[..2000], opaque(2400)));

    bench.read("next_permutation", || {
        let mut items = opaque(vec![1, 2, 3, 4, 5, 6]);
        iter::from_fn(|| next_permutation(&mut items).then(|| u32::from(items[2]))).sum::<u32>()
    });
    bench.write("cross_over", d.u16s.clone(), |it| cross_over(it, opaque(24), &d.bytes));
    let fields: Vec<_> = words.iter().map(|word| word.as_bytes()).collect();
    bench.write("pad_fields", vec![0; 3000], |it| pad_fields(it, opaque(10), &fields));
    bench.write("shear_rows", d.u32s.clone(), |it| shear_rows(it, opaque(50)));
    bench.read("visit_durations", || visit_durations(&d.sorted[..2000], opaque(1_900_000)));

    bench.write("wrap_paragraph", String::new(), |it| wrap_paragraph(it, &text, opaque(60)));
    let tabbed = text.replace(", ", "\t");
    bench.read("expand_tabs", || expand_tabs(&tabbed, opaque(4)));
    let paths = d.choices(&[
        "photos/2026/beach.jpg",
        "src/main.rs",
        "LICENSE",
        "assets/icons/arrow_left.png",
        "backups/site.tar.gz",
        "spinner.gif",
    ]);
    bench.read("picture_stems", || picture_stems(&paths[..200]));
    bench.read("soundex", || words.iter().map(|word| soundex(word)).collect::<Vec<_>>());
    let template =
        d.choices(&["Dear {name}, ", "your order {id} ", "ships on { day }. ", "{sign}"])[..100]
            .concat();
    let values = [("name", "customer"), ("id", "10472"), ("day", "Thursday")];
    bench.read("fill_template", || fill_template(&template, opaque(&values)));

    bench.write("face_normals", vec![[0.0; 3]; 500], |it| {
        face_normals(it, d.f32s.as_chunks().0, d.bytes.as_chunks().0)
    });
    bench.read("score_guess", || {
        let guesses = small[..1500].as_chunks().0.iter();
        guesses.map(|&guess| score_guess(opaque([3, 1, 4, 1, 5]), guess)).collect::<Vec<_>>()
    });
    bench.write("mix_columns", d.bytes.as_chunks().0.to_vec(), |it| mix_columns(it));
    bench.read("craftable_batches", || {
        craftable_batches(d.u16s.first_chunk().unwrap(), small[..1800].as_chunks().0)
    });
    let minutes: Vec<_> = d.u16s.iter().map(|it| it % 660).collect();
    bench.read("overtime_minutes", || {
        overtime_minutes(minutes.as_chunks().0, opaque(&[480, 480, 480, 480, 360, 0, 0]))
    });

    let bookings: Vec<_> = (0..1000)
        .map(|i| Booking { start: d.sorted[i], end: d.sorted[i] + (d.u32s[i] >> 11) })
        .collect();
    bench.read("coalesce_bookings", || coalesce_bookings(&bookings));
    let widgets = numbers(101, 400, |n| Widget {
        least: 16 + n as u16 % 64,
        stretch: (n >> 16) as u8 % 4,
        is_hidden: (n >> 24) % 7 == 0,
        x: 0,
        width: 0,
    });
    bench.write("lay_out_toolbar", widgets, |it| lay_out_toolbar(it, opaque(40_000), opaque(4)));
    let products = numbers(102, 800, |n| Product {
        code: (n >> 40) as u32,
        on_hand: n as u16 % 300,
        on_order: (n >> 12) as u16 % 100,
        target: (n >> 24) as u16 % 250,
        pack: 1 + (n >> 36) as u8 % 24,
        is_retired: n % 11 == 0,
    });
    bench.read("restock_list", || restock_list(&products));
    let styles = numbers(103, 400, |n| Style {
        size: (n % 3 == 0).then_some((n >> 8) as u16 % 40),
        colour: (n % 4 == 0).then_some((n >> 40) as u32),
        is_bold: (n % 5 == 0).then_some(n & 64 != 0),
    });
    bench.write("inherit_styles", styles.clone(), |it| inherit_styles(it, &styles, &parents));
    let staff = numbers(104, 500, |n| Employee {
        salary: n as u32 % 150_000,
        allowance: (n >> 32) as u32 % 12_000,
    });
    let brackets =
        [(0, 15_000, 10), (15_000, 50_000, 22), (50_000, 110_000, 35), (110_000, !0, 45)]
            .map(|(from, to, percent)| Bracket { from, to, percent });
    bench.read("withheld_tax", || withheld_tax(&staff, opaque(&brackets)));

    let lengths =
        d.choices(&[Length::Auto, Length::Pixels(120), Length::Percent(33.0), Length::Em(1.5)]);
    bench.write("resolve_lengths", vec![0.0; 1000], |it| {
        resolve_lengths(it, &lengths, opaque(800.0), opaque(16.0))
    });
    let hands = d.choices(&[Hand::Rock, Hand::Paper, Hand::Scissors]);
    bench.read("wins_and_draws", || wins_and_draws(&hands[..1500], &hands[2000..]));
    let keys = numbers(105, 400, |n| match n % 16 {
        0 | 1 => Key::Backspace,
        2 | 3 => Key::Left,
        4 => Key::Right,
        5 => Key::Home,
        6 => Key::End,
        _ => Key::Letter(char::from(b'a' + (n >> 8) as u8 % 26)),
    });
    bench.write("edit_prompt", Vec::new(), |it| edit_prompt(it, &keys));
    let statuses = d.choices(&[200, 200, 200, 204, 301, 304, 404, 408, 429, 500, 503]);
    bench.read("plan_retries", || plan_retries(&statuses[..1000], &small[1000..]));
    let levels = d.choices(&[Logic::Low, Logic::High, Logic::Unknown, Logic::Floating]).repeat(2);
    bench.write("drive_bus", vec![Logic::Low; N], |it| drive_bus(it, &levels, &levels[2000..]));

    let coloured = text.replace('(', "\x1b[1;31m").replace([')', ','], "\x1b[0m");
    bench.write("drop_terminal_codes", Vec::new(), |it| {
        drop_terminal_codes(it, coloured.as_bytes())
    });
    let contacts: Vec<_> = (0..N).map(|i| (i / 40 % 2 == 0) != (d.bytes[i] < 24)).collect();
    bench.read("debounced_presses", || debounced_presses(&contacts, opaque(5)));
    bench.read("glob_matches", || {
        paths[..150].iter().filter(|it| glob_matches(opaque(b"*s/*.??g"), it.as_bytes())).count()
    });
    let positions = d.choices(&[
        "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w",
        "r2q1rk1/pp2bppp/2n1pn2/3p4/3P1B2/2N2N2/PP3PPP/R2Q1RK1 b",
        "8/5pk1/6p1/8/3R4/6P1/r4PK1/8 w",
    ]);
    bench.read("read_chess_position", || {
        positions[..24].iter().map(|it| read_chess_position(it)).collect::<Vec<_>>()
    });
    let messages = numbers(106, 800, |n| {
        let (note, velocity) = ((n >> 8) as u8 % 128, (n >> 16) as u8 % 128);
        match n % 6 {
            0 | 1 => vec![0x90, note, velocity],
            2 => vec![0x90, note, velocity, note / 2, velocity],
            3 => vec![0x80, note, 0],
            4 => vec![0xb0, 7, velocity],
            _ => vec![0xc0, note],
        }
    })
    .concat();
    bench.read("held_notes", || held_notes(&messages));

    bench.write("to_packed_decimal", vec![0; N], |it| to_packed_decimal(it, &d.bytes));
    let celsius: Vec<_> = d.i16s.iter().map(|it| it / 32).collect();
    bench.write("tenths_to_fahrenheit", vec![0; N], |it| tenths_to_fahrenheit(it, &celsius));
    bench.read("coins_for_change", || coins_for_change(&d.u32s[..500]));
    bench.write("aligned_offsets", vec![0; 700], |it| aligned_offsets(it, &d.u32s, &small));
    bench.write("rescale_timestamps", vec![0; 300], |it| {
        rescale_timestamps(it, &d.i64s, opaque(48_000), opaque(90_000))
    });

    bench.write("softmax", vec![0.0; 500], |it| softmax(it, &d.f32s[..500]));
    bench.read("present_value", || present_value(&d.f64s[..360], opaque(0.004)));
    let spheres: Vec<_> =
        d.f32s.chunks_exact(4).map(|v| [v[0] * 4.0, v[1] * 4.0, v[2] * 4.0, v[3].abs()]).collect();
    bench.read("first_sphere_hit", || first_sphere_hit(&spheres, opaque([0.6, 0.0, 0.8])));
    bench.write("kalman_track", vec![0.0; 500], |it| {
        kalman_track(it, &d.f64s, opaque(0.01), opaque(0.3))
    });
    bench.write("flatten_bezier", vec![(0.0, 0.0); 400], |it| {
        flatten_bezier(it, opaque([(0.0, 0.0), (20.0, 90.0), (70.0, -30.0), (100.0, 50.0)]))
    });

    bench.write("hues", vec![0; 1000], |it| hues(it, &d.pixels));
    bench.write("vignette", vec![0; 2400], |it| {
        vignette(it, &d.pixels[..2400], opaque(60), opaque(0.4))
    });
    bench.write("demosaic", vec![[0; 3]; 1000], |it| demosaic(it, &d.u16s[..4000], opaque(80)));
    bench.write("seam_costs", vec![0; 2400], |it| seam_costs(it, &d.pixels[..2400], opaque(60)));
    bench.write("embed_watermark", d.bytes.clone(), |it| embed_watermark(it, text.as_bytes()));

    bench.write("pluck_string", vec![0.0; 1024], |it| {
        pluck_string(it, &d.f32s[..opaque(109)], opaque(0.996))
    });
    bench.read("pitch_period", || pitch_period(&d.i16s, opaque(20), opaque(100)));
    bench.write("encode_adaptive_steps", vec![0; 505], |it| encode_adaptive_steps(it, &celsius));
    bench.write("crush_bits", vec![0.0; 2048], |it| {
        crush_bits(it, &d.f32s, opaque(6), opaque(16.0))
    });
    bench.write("demodulate_fm", vec![0.0; 1024], |it| demodulate_fm(it, d.f32s.as_chunks().0));

    let games = numbers(107, 100, |n| {
        let mut rolls = Vec::new();
        for frame in 0..12 {
            let luck = (n >> (frame * 5)) as u8;
            let first = (4 + luck % 8).min(10);
            rolls.push(first);
            if first < 10 {
                rolls.push((luck / 8 % 8).min(10 - first));
            }
        }
        rolls
    });
    bench.read("bowling_score", || games.iter().map(|it| bowling_score(it)).sum::<u32>());
    let discs = d.choices(&[-1, 0, 1]);
    let board = discs.as_chunks().0.first_chunk().unwrap();
    bench.read("reversi_flips", || {
        (0..64).map(|i| reversi_flips(board, i % 8, i / 8, opaque(1))).collect::<Vec<_>>()
    });
    bench.read("trapped_water", || trapped_water(&d.bytes[..2000]));
    bench.read("sow_seeds", || {
        sow_seeds(opaque([6, 6, 6, 6, 6, 6, 0, 6, 6, 6, 6, 6, 6, 0]), &d.bytes[..80])
    });
    let tiles: Vec<_> = d.i8s.chunks_exact(2).map(|it| (it[0], it[1])).collect();
    bench.read("hexes_in_reach", || hexes_in_reach(&tiles, opaque((10, -20)), opaque(45)));
}
