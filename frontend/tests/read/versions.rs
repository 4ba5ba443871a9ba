//! The forms of LLVM 23, and those of no known version, in modules that are written record by record.

use brine_frontend::{ErrorKind, Module};

use crate::support::Program;

enum Item {
    Record(u64, Vec<u64>),
    Block(u64, Vec<Item>),
    /// The string table's one record, which needs an abbreviation.
    Blob(&'static [u8]),
}
use Item::{Blob, Block, Record};

/// Writes a bitstream in which abbreviations are numbered in `WIDTH` bits.
#[derive(Default)]
struct Writer(Vec<bool>);

const WIDTH: u32 = 3;

impl Writer {
    fn fixed(&mut self, value: u64, width: u32) {
        self.0.extend((0..width).map(|bit| value >> bit & 1 != 0));
    }

    fn vbr(&mut self, value: u64, width: u32) {
        let rest = value >> (width - 1);
        self.fixed(value, width - 1);
        self.0.push(rest != 0);
        if rest != 0 {
            self.vbr(rest, width);
        }
    }

    fn align(&mut self) {
        self.0.resize(self.0.len().next_multiple_of(32), false);
    }

    fn item(&mut self, item: &Item, width: u32) {
        match item {
            Record(code, fields) => {
                self.fixed(3, width);
                [*code, fields.len() as u64].iter().chain(fields).for_each(|&it| self.vbr(it, 6));
            }
            Block(id, items) => {
                let mut inner = Writer::default();
                items.iter().for_each(|item| inner.item(item, WIDTH));
                inner.fixed(0, WIDTH);
                inner.align();
                self.fixed(1, width);
                self.vbr(*id, 8);
                self.vbr(WIDTH.into(), 4);
                self.align();
                self.fixed(inner.0.len() as u64 / 32, 32);
                self.0.extend(inner.0);
            }
            Blob(bytes) => {
                // Defines `[literal 1, blob]`, and uses it.
                let definition = [(2, width), (2, 5), (1, 1), (1, 8), (0, 1), (5, 3), (4, width)];
                definition.into_iter().for_each(|(value, width)| self.fixed(value, width));
                self.vbr(bytes.len() as u64, 6);
                self.align();
                bytes.iter().for_each(|&byte| self.fixed(byte.into(), 8));
                self.align();
            }
        }
    }
}

fn text(code: u64, text: &str) -> Item {
    Record(code, text.bytes().map(u64::from).collect())
}

/// A module with `@byte = global b16 513`, and more items.
fn module(producer: &str, more: Vec<Item>) -> Vec<u8> {
    let mut items = vec![
        Record(1, vec![2]),
        Block(17, vec![Record(27, vec![16])]),
        Record(7, vec![0, 4, 0, 2, 2, 0, 0, 0]),
        Block(11, vec![Record(1, vec![0]), Record(35, vec![513 << 1])]),
    ];
    items.extend(more);
    let identification = Block(13, vec![text(1, producer), Record(2, vec![0])]);
    let mut writer = Writer::default();
    writer.fixed(0xdec0_4342, 32);
    for item in [identification, Block(8, items), Block(23, vec![Blob(b"byte")])] {
        writer.item(&item, 2);
    }
    let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
    writer.0.chunks(8).map(byte).collect()
}

const LLVM_23: &str = "LLVM23.1.1-rust-1.99.0-stable";

fn summary(version: u64, code: u64) -> Item {
    Block(20, vec![Record(10, vec![version]), Record(code, vec![0, 0, 0, 0])])
}

#[test]
fn the_records_of_llvm_23_are_read() {
    let more = vec![
        text(19, "target_features\0+aes"),
        text(4, "first\n"),
        text(19, "target_cpu\0generic"),
        text(4, "second"),
        text(4, "third\n"),
        Record(20, vec![1, 2]),
        summary(14, 3),
    ];
    let bytes = module(LLVM_23, more);
    let program = Program::new(&bytes).unwrap();
    assert!(program.module.producer().is_known());
    assert_eq!(program.module.assembly(), "first\nsecond\nthird\n");
    assert_eq!(program.data("byte").bytes, [1, 2]);
    assert_eq!(program.module.summary().unwrap().unwrap().references(0), [0]);
}

#[test]
fn an_unknown_form_is_named() {
    let cases = [
        (Record(99, vec![]), "record 99 of a module"),
        (Block(99, vec![]), "block 99 of a module"),
        (text(19, "syntax\0intel"), "the property `syntax` of module assembly"),
        (Block(15, vec![Record(99, vec![])]), "record 99 of metadata"),
        (summary(15, 3), "version 15 of the ThinLTO summary"),
        (summary(14, 99), "record 99 of the ThinLTO summary"),
    ];
    for (item, what) in cases {
        let bytes = module(LLVM_23, vec![item]);
        let read = |module: Module| module.summary().and(module.flag("PIC Level"));
        let error = Module::parse(&bytes).and_then(read).unwrap_err();
        assert_eq!(error.to_string(), format!("brine does not know {what}"));
        assert_eq!(error.kind(), ErrorKind::Version);
    }
}

#[test]
fn errors_in_an_unknown_version_give_the_known_ones() {
    let bytes = module("LLVM24.0.0git", vec![Record(7, vec![])]);
    let error = Module::parse(&bytes).err().unwrap();
    let message = error.to_string();
    assert!(message.contains("`LLVM24.0.0git`") && message.contains("LLVM 20 to 23"), "{message}");
    assert_eq!(error.kind(), ErrorKind::Version);
}
