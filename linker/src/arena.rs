//! Storage for the names that a link makes up.

/// Most names are borrowed from mapped files. This keeps the others, so that they can be borrowed
/// for as long. Threads may add to it at the same time.
#[derive(Debug, Default)]
pub struct Arena(boxcar::Vec<Box<[u8]>>);

impl Arena {
    pub fn keep(&self, bytes: impl Into<Vec<u8>>) -> &[u8] {
        &self.0[self.0.push(bytes.into().into())]
    }

    pub fn keep_text(&self, text: String) -> &str {
        std::str::from_utf8(self.keep(text)).expect("it was a string")
    }
}
