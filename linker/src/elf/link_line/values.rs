//! The forms that the values of `ld`'s options take.

use crate::arguments::unknown_option;
use crate::elf::arch::Machine;
use crate::elf::options::{BuildId, Compression};
use crate::files::read;
use crate::{Error, Files, Result};

pub fn emulation(name: &str) -> Result<&'static Machine> {
    let found = Machine::all().find(|machine| machine.emulations.contains(&name));
    found.ok_or_else(|| unknown_option(&format!("-m{name}")))
}

pub fn number(text: &str) -> Result<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| {
        Error::new(format!("`{text}` in a linker option is not a number"))
            .help("write it in decimal, or in hexadecimal after 0x")
    })
}

/// `-Ttext` and the like take hexadecimal, with or without `0x`.
pub fn address(text: &str) -> Result<u64> {
    number(&format!("0x{}", text.trim_start_matches("0x").trim_start_matches("0X")))
}

pub fn page_size(keyword: &str, size: &str) -> Result<u64> {
    Some(number(size)?).filter(|&size| size.is_power_of_two() && size <= 1 << 30).ok_or_else(|| {
        Error::new(format!("`-z {keyword}` is no page size"))
            .help("give a power of two, such as 0x4000")
    })
}

fn hex_byte(digits: &str, at: usize) -> Option<u8> {
    let pair = digits.get(at..at + 2).filter(|pair| !pair.starts_with('+'))?;
    u8::from_str_radix(pair, 16).ok()
}

pub fn build_id(style: &str) -> Result<BuildId> {
    let hex_bytes = |digits: &str| -> Option<Vec<u8>> {
        (0..digits.len()).step_by(2).map(|at| hex_byte(digits, at)).collect()
    };
    Ok(match style {
        "none" => BuildId::None,
        "fast" => BuildId::Hash(8),
        "md5" | "uuid" => BuildId::Hash(16),
        "sha1" | "tree" => BuildId::Hash(20),
        "sha256" => BuildId::Hash(32),
        _ => match style.strip_prefix("0x").and_then(hex_bytes) {
            Some(bytes) => BuildId::Given(bytes),
            None => return Err(unknown_option(&format!("--build-id={style}"))),
        },
    })
}

/// `zlib`, `zstd:3` and the like.
pub fn compression(option: &str, text: &str) -> Result<Compression> {
    const FASTEST: u64 = 1;
    let (method, level) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
    let level = level.map_or(Ok(FASTEST), number)?;
    match method {
        "none" => Ok(Compression::None),
        "zlib" | "zlib-gabi" => Ok(Compression::Zlib(level.min(9) as u8)),
        "zstd" => Ok(Compression::Zstd),
        _ => Err(Error::new(format!("`--{option}` cannot compress with `{text}`"))
            .help("choose `zlib`, `zstd` or `none`")),
    }
}

/// `%2C` stands for a comma, which `-Wl,` could not pass on.
pub fn package_metadata(text: &str) -> Result<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        bytes.push(hex_byte(part, 0).ok_or_else(|| {
            Error::new(format!("`--package-metadata={text}` has a `%` without two hex digits"))
                .help("write the character itself as `%25`")
        })?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    Ok(bytes)
}

/// A file with a name on each line. Lines that begin with `#` are comments.
pub fn symbol_list(files: &dyn Files, path: &str) -> Result<Vec<Vec<u8>>> {
    let bytes = read(files, path.as_ref())?;
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(Error::new(format!("{path} is not UTF-8 text")).help("save it as UTF-8"));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = bytes.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    Ok(lines.filter(|line| !matches!(line, [] | [b'#', ..])).map(Into::into).collect())
}
