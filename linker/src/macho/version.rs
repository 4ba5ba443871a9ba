//! Versions of macOS and of libraries.

use crate::{Error, Result};

/// `X.Y.Z` in 16, 8 and 8 bits, as load commands hold it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(major << 16 | minor << 8)
    }
}

impl std::str::FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.trim().split('.');
        let mut packed = 0;
        for (shift, most) in [(16, 0xffff), (8, 0xff), (0, 0xff)] {
            let part = parts.next().unwrap_or("0").parse::<u32>().map_err(|_| {
                Error::new(format!("`{text}` is not a version")).help("write one such as `12.3`")
            })?;
            // Some of Apple's own libraries have versions that do not fit, and `ld` caps them.
            packed |= part.min(most) << shift;
        }
        Ok(Self(packed))
    }
}
