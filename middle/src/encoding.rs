//! Plain data as bytes, in postcard's format.

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

pub fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Appender(bytes)).expect("it is plain data")
}

/// Most writes are numbers of a byte or two, for which postcard's own flavours call `memcpy`.
struct Appender<'b>(&'b mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            [low, high] => self.0.extend_from_slice(&[low, high]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Numbers that all take the fewest bytes that hold the greatest. That is far quicker to write and
/// to read than a varint for each.
#[derive(Serialize, Deserialize)]
pub(crate) struct Column {
    width: u8,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Column {
    pub fn new(numbers: impl ExactSizeIterator<Item = u32> + Clone) -> Column {
        fn pack<const WIDTH: usize>(numbers: impl ExactSizeIterator<Item = u32>) -> Column {
            let low_bytes = |number: u32| std::array::from_fn(|at| number.to_le_bytes()[at]);
            let packed: Vec<[u8; WIDTH]> = numbers.map(low_bytes).collect();
            Column { width: WIDTH as u8, bytes: packed.into_flattened() }
        }
        match numbers.clone().fold(0, |all, number| all | number) {
            0..=0xff => pack::<1>(numbers),
            0x100..=0xffff => pack::<2>(numbers),
            _ => pack::<4>(numbers),
        }
    }

    pub fn unpack<T>(&self, from: impl Fn(u32) -> T) -> Vec<T> {
        let bytes = &self.bytes;
        match self.width {
            1 => bytes.iter().map(|&byte| from(byte.into())).collect(),
            2 => {
                bytes.as_chunks().0.iter().map(|&it| from(u16::from_le_bytes(it).into())).collect()
            }
            _ => bytes.as_chunks().0.iter().map(|&it| from(u32::from_le_bytes(it))).collect(),
        }
    }
}

/// An index that is stored as a small number.
pub(crate) trait Stored: Copy {
    fn to_stored(self) -> u32;
    fn from_stored(number: u32) -> Self;
}

/// Stores a list of indices as a [`Column`].
pub(crate) mod as_column {
    use super::{Column, Stored};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(ids: &[impl Stored], to: S) -> Result<S::Ok, S::Error> {
        Column::new(ids.iter().map(|id| id.to_stored())).serialize(to)
    }

    pub fn deserialize<'d, D: Deserializer<'d>, T: Stored>(from: D) -> Result<Vec<T>, D::Error> {
        Ok(Column::deserialize(from)?.unpack(T::from_stored))
    }
}
