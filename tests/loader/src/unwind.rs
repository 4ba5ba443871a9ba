//! Lets the host's unwinder follow `__unwind_info`, by restating each entry as an FDE.
//!
//! As on macOS, a function is known only through that table, even if `__eh_frame` describes it.

use crate::file::Bytes;
use crate::image::Image;

const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// A CIE and an FDE, with absolute addresses.
#[derive(Default)]
struct Frame {
    start: u64,
    size: u64,
    /// The two alignments and the return address's register.
    parameters: Vec<u8>,
    entry_rules: Vec<u8>,
    rules: Vec<u8>,
    personality: u64,
    landing_pads: u64,
}

unsafe extern "C" {
    fn __register_frame(records: *const u8);
}

pub unsafe fn register(images: &[Image]) {
    let mut records = Vec::new();
    images.iter().flat_map(|image| frames(image)).for_each(|frame| frame.write(&mut records));
    records.extend([0; 4]);
    __register_frame(records.leak().as_ptr());
}

unsafe fn frames(image: &Image) -> Vec<Frame> {
    let section = |name| image.file.sections().find(|s| s.name == name).map(|s| image.contents(s));
    let Some(table) = section("__unwind_info") else { return Vec::new() };
    let index = |page: u32| table.from(table.u32(20) + 12 * page);
    let pages = table.u32(24) - 1;
    let mut entries: Vec<_> = (0..pages).flat_map(|page| entries(table, index(page))).collect();
    entries.push((index(pages).u32(0), 0, index(pages)));
    let frame = |pair: &[(u32, u32, Bytes)]| {
        let ((function, word, page), end) = (pair[0], pair[1].0);
        assert!(function < end, "the entries ascend");
        let (start, size) = (image.base + u64::from(function), u64::from(end - function));
        let rules = match (word >> 24 & 0xf, IS_ARM) {
            (4, false) | (3, true) => {
                let frame = described(section("__eh_frame").unwrap(), word & 0xff_ffff);
                assert!(frame.start == start && frame.size <= size, "an entry names its own FDE");
                return Some(frame);
            }
            (1, false) => x86_64_frame(word),
            (4, true) => arm64_frame(word),
            // Functions without a frame make no calls.
            _ => return None,
        };
        let parameters = vec![1, 0x78, if IS_ARM { 30 } else { 16 }];
        let mut frame = Frame { start, size, parameters, rules, ..Frame::default() };
        if let number @ 1.. = word >> 28 & 3 {
            let slot = image.base + u64::from(table.u32(table.u32(12) + 4 * (number - 1)));
            frame.personality = *(slot as *const u64);
        }
        if word & 0x4000_0000 != 0 {
            let mut listed = (page.u32(8)..page.u32(20)).step_by(8);
            let at = listed.find(|&at| table.u32(at) == function).expect("listed landing pads");
            frame.landing_pads = image.base + u64::from(table.u32(at + 4));
        }
        Some(frame)
    };
    entries.windows(2).filter_map(frame).collect()
}

/// A page's functions and words, each with the page's entry in the index.
fn entries(table: Bytes, index: Bytes) -> impl Iterator<Item = (u32, u32, Bytes)> {
    let page = table.from(index.u32(4));
    let (list, common) = (page.from(page.u16(4)), table.u32(8));
    (0..page.u16(6).into()).map(move |at: u32| {
        if page.u32(0) == 2 {
            return (list.u32(8 * at), list.u32(8 * at + 4), index);
        }
        let word = match list.u32(4 * at) >> 24 {
            number if number < common => table.u32(table.u32(4) + 4 * number),
            number => page.from(page.u16(8)).u32(4 * (number - common)),
        };
        (index.u32(0) + (list.u32(4 * at) & 0xff_ffff), word, index)
    })
}

const DEFINE_CFA: u8 = 0x0c;
/// Followed by a register, and its distance below the CFA in words.
const SAVED: u8 = 0x05;

fn x86_64_frame(word: u32) -> Vec<u8> {
    let mut rules = vec![DEFINE_CFA, 6, 16, SAVED, 16, 1, SAVED, 6, 2];
    for place in 0..5 {
        if let number @ 1.. = word >> (3 * place) & 7 {
            let register = [3, 12, 13, 14, 15, 6][number as usize - 1];
            rules.extend([SAVED, register, 2 + (word >> 16) as u8 - place]);
        }
    }
    rules
}

fn arm64_frame(word: u32) -> Vec<u8> {
    let mut rules = vec![DEFINE_CFA, 29, 16, SAVED, 30, 1, SAVED, 29, 2];
    let pairs = [(0, 19), (1, 21), (2, 23), (3, 25), (4, 27), (8, 72), (9, 74), (10, 76), (11, 78)];
    let saved = pairs.into_iter().filter(|(bit, _)| word >> bit & 1 != 0);
    for (register, place) in saved.flat_map(|(_, first)| [first, first + 1]).zip(3..) {
        rules.extend([SAVED, register, place]);
    }
    rules
}

unsafe fn described(section: Bytes, offset: u32) -> Frame {
    let body = |offset: u32| section.part(offset + 8, section.u32(offset) - 4);
    let (mut own, mut common) =
        (body(offset), body(offset + 4 - section.u32(offset + 4)).from(1_u8));
    let (letters, start) = (common.string(), common);
    _ = (common.uleb(), common.sleb(), common.byte());
    let mut frame =
        Frame { parameters: start.0[..start.0.len() - common.0.len()].into(), ..Frame::default() };
    let (mut function, mut landing_pads) = (0, None);
    for letter in letters.bytes() {
        match letter {
            b'z' => _ = common.uleb(),
            b'R' => function = common.byte(),
            b'L' => landing_pads = Some(common.byte()),
            b'P' => frame.personality = pointer(common.byte(), &mut common),
            _ => panic!("unknown augmentation `{letters}`"),
        }
    }
    (frame.start, frame.size) = (pointer(function, &mut own), pointer(function & 0xf, &mut own));
    let size = own.uleb();
    let mut extra = own.take(size as usize);
    frame.landing_pads = landing_pads.map_or(0, |encoding| pointer(encoding, &mut extra));
    Frame { entry_rules: common.0.into(), rules: own.0.into(), ..frame }
}

unsafe fn pointer(encoding: u8, bytes: &mut Bytes) -> u64 {
    let place = bytes.0.as_ptr() as u64;
    let value =
        if encoding & 7 == 3 { bytes.take(4).u32(0) as i32 as u64 } else { bytes.take(8).u64(0) };
    let value = if encoding & 0x10 != 0 && value != 0 { place.wrapping_add(value) } else { value };
    if encoding & 0x80 != 0 { *(value as *const u64) } else { value }
}

impl Frame {
    fn write(&self, out: &mut Vec<u8>) {
        let record = |out: &mut Vec<u8>, parts: &[&[u8]]| {
            let mut body = parts.concat();
            body.resize((body.len() + 4).next_multiple_of(8) - 4, 0);
            out.extend((body.len() as u32).to_le_bytes());
            out.extend(body);
        };
        let [start, size, personality, pads] =
            [self.start, self.size, self.personality, self.landing_pads].map(u64::to_le_bytes);
        let (common, head) = (out.len(), b"\0\0\0\0\x01zPLR\0");
        record(out, &[head, &self.parameters, &[11, 0], &personality, &[0, 0], &self.entry_rules]);
        let back = ((out.len() + 4 - common) as u32).to_le_bytes();
        record(out, &[&back, &start, &size, &[8], &pads, &self.rules]);
    }
}
