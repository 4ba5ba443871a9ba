//! Content hashes of 128 bits, wide enough that equal hashes are taken for equal contents.

use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::xxh3_128;

pub fn digest(value: impl Hash) -> u128 {
    let mut digest = Digest::default();
    value.hash(&mut digest);
    digest.finish128()
}

/// For serde's `with`. A hash has no small values, and decoding it as a varint would take a step for each byte.
pub mod as_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(hash: &u128, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&hash.to_le_bytes())
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<u128, D::Error> {
        let bytes = serde_bytes::ByteArray::deserialize(from)?;
        Ok(u128::from_le_bytes(bytes.into_array()))
    }

    pub mod optional {
        use serde::{Deserialize, Deserializer, Serialize, Serializer};
        use serde_bytes::ByteArray;

        pub fn serialize<S: Serializer>(hash: &Option<u128>, to: S) -> Result<S::Ok, S::Error> {
            hash.map(|hash| ByteArray::new(hash.to_le_bytes())).serialize(to)
        }

        pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Option<u128>, D::Error> {
            let bytes = Option::<ByteArray<16>>::deserialize(from)?;
            Ok(bytes.map(|bytes| u128::from_le_bytes(bytes.into_array())))
        }
    }
}

/// A hasher that buffers a value's many small writes, and hashes them at once.
#[derive(Clone)]
pub struct Digest(Vec<u8>);

impl Digest {
    /// Hashes bytes without copying them.
    pub fn of_bytes(bytes: &[u8]) -> u128 {
        xxh3_128(bytes)
    }

    pub fn finish128(&self) -> u128 {
        xxh3_128(&self.0)
    }
}

impl Default for Digest {
    fn default() -> Self {
        Self(Vec::with_capacity(1000))
    }
}

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.finish128() as u64
    }
}

impl std::fmt::Write for Digest {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.write(text.as_bytes());
        Ok(())
    }
}
