//! The part of LLVM's data layout string that decides sizes and offsets.

use crate::error::{Result, damaged, unsupported};

/// Sizes and alignments of scalars, in bytes.
#[derive(Debug)]
pub struct DataLayout {
    pub pointer_size: u32,
    pub pointer_align: u32,
    /// Widths in bits with their alignments; later entries override earlier ones.
    integers: Vec<(u32, u32)>,
    floats: Vec<(u32, u32)>,
    vectors: Vec<(u32, u32)>,
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<DataLayout> {
        let mut layout = DataLayout {
            pointer_size: 8,
            pointer_align: 8,
            integers: vec![(8, 1), (16, 2), (32, 4), (64, 4)],
            floats: Vec::new(),
            vectors: Vec::new(),
        };
        for item in text.split('-') {
            let Some((letter, numbers)) = item.split_at_checked(1) else { continue };
            let mut numbers = numbers.split(':').map(|number| number.parse::<u16>().ok());
            let first = numbers.next().flatten().map(u32::from);
            let mut bytes = || {
                let bytes = numbers.next().flatten().map(|bits| u32::from(bits / 8));
                let valid = bytes.filter(|bytes| bytes.is_power_of_two());
                valid.ok_or_else(|| damaged!("the data layout `{text}` is malformed"))
            };
            match (letter, first) {
                ("E", _) => return Err(unsupported!("big-endian targets")),
                ("p", None | Some(0)) => {
                    (layout.pointer_size, layout.pointer_align) = (bytes()?, bytes()?);
                }
                ("i", Some(bits)) => layout.integers.push((bits, bytes()?)),
                ("f", Some(bits)) => layout.floats.push((bits, bytes()?)),
                ("v", Some(bits)) => layout.vectors.push((bits, bytes()?)),
                _ => {}
            }
        }
        if !matches!(layout.pointer_size, 4 | 8) {
            return Err(unsupported!("pointers of {} bytes", layout.pointer_size));
        }
        Ok(layout)
    }

    /// An integer is aligned like the next listed width, or else like the widest.
    pub fn integer_align(&self, bits: u32) -> u32 {
        let wide_enough = self.integers.iter().rev().filter(|entry| entry.0 >= bits);
        let widest = || self.integers.iter().max_by_key(|entry| entry.0);
        wide_enough.min_by_key(|entry| entry.0).or_else(widest).map_or(1, |entry| entry.1)
    }

    pub fn float_align(&self, bits: u32) -> u32 {
        listed_or_natural(&self.floats, bits)
    }

    pub fn vector_align(&self, bits: u32) -> u32 {
        listed_or_natural(&self.vectors, bits)
    }
}

fn listed_or_natural(list: &[(u32, u32)], bits: u32) -> u32 {
    let listed = list.iter().rfind(|entry| entry.0 == bits);
    listed.map_or_else(|| bits.div_ceil(8).next_power_of_two(), |entry| entry.1)
}
