//! The path of the build folder, which differs between checkouts, in what rustc writes.
//!
//! In texts it is replaced. In compiled files it cannot be, so one that holds it serves only the
//! checkout that made it. Sources that a build script made would put it into many, and are given
//! [another name](nominal_name) instead.

use super::native::Bundled;
use crate::dep_info;
use memchr::memmem;
use std::path::{Path, PathBuf};

/// What the build folder is called in the paths of generated sources: its usual place, from the
/// workspace's root.
pub fn nominal_name(build_dir: &Path) -> &'static str {
    if build_dir.ends_with("brine") { "target/brine" } else { "target" }
}

pub struct Relocation<'r> {
    pub from: &'r str,
    pub to: &'r str,
}

impl Relocation<'_> {
    pub fn in_text(&self, text: &str) -> String {
        self.replace(text, |path| path.into())
    }

    pub fn in_dep_info(&self, text: &str) -> String {
        self.replace(text, dep_info::escape_path)
    }

    pub fn in_json(&self, line: &str) -> String {
        self.replace(line, |path| {
            let quoted = serde_json::Value::from(path).to_string();
            quoted[1..quoted.len() - 1].into()
        })
    }

    /// Only where the path is whole: `/a/target` is not in `/b/a/target` or `/a/target2`.
    fn replace(&self, text: &str, escape: fn(&str) -> String) -> String {
        let (from, to) = (escape(self.from), escape(self.to));
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let (mut result, mut copied) = (String::new(), 0);
        for (at, _) in text.match_indices(&from) {
            let end = at + from.len();
            if !text[..at].ends_with(is_in_name) && !text[end..].starts_with(is_in_name) {
                result.extend([&text[copied..at], &to]);
                copied = end;
            }
        }
        result + &text[copied..]
    }
}

/// Whether one of the files holds the path, or cannot be read. An rlib's `bundled` members do not count,
/// since each checkout has its own.
pub fn is_in_any(files: &[PathBuf], bundled: &[Bundled], path: &str) -> bool {
    let (plain, packed) = (vec![path.as_bytes().to_vec()], bitcode_forms(path.as_bytes()));
    files.iter().any(|file| {
        let Ok(mut bytes) = std::fs::read(file) else { return true };
        let is_rlib = file.extension().is_some_and(|extension| extension == "rlib");
        for member in bundled.iter().filter(|_| is_rlib) {
            bytes.get_mut(member.place.clone()).unwrap_or_default().fill(0);
        }
        let forms = if is_rlib { &packed } else { &plain };
        forms.iter().any(|form| memmem::find(&bytes, form).is_some())
    })
}

/// The whole bytes that a text has in bitcode, where it may start at any bit. A constant has eight or
/// seven bits for each character, and assembly has groups of five and a bit that says if more follow.
fn bitcode_forms(text: &[u8]) -> Vec<Vec<u8>> {
    let fixed =
        |width| text.iter().flat_map(|&c| (0..width).map(move |bit| c >> bit & 1)).collect();
    let groups = text.iter().flat_map(|&c| [c & 31 | 32, c >> 5]);
    let variable = groups.flat_map(|group| (0..6).map(move |bit| group >> bit & 1)).collect();
    let streams: [Vec<u8>; 3] = [fixed(8), fixed(7), variable];
    let pack = |bits: &[u8]| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit);
    let shifted = streams.iter().flat_map(|bits| (0..8).map(|skipped| &bits[skipped..]));
    shifted.map(|bits| bits.chunks_exact(8).map(pack).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_replaced_where_it_is_whole_and_as_each_text_spells_it() {
        let moved = Relocation { from: "/a b/t", to: "/c \"d\\" };
        assert_eq!(
            moved.in_text("x=/a b/t/x:/a b/t /a b/t2 /z/a b/t"),
            "x=/c \"d\\/x:/c \"d\\ /a b/t2 /z/a b/t"
        );
        assert_eq!(moved.in_json(r#"{"a":"/a b/t/x"}"#), r#"{"a":"/c \"d\\/x"}"#);
        assert_eq!(moved.in_dep_info("/a\\ b/t/x.d: /a\\ b/t/y"), "/c\\ \"d\\/x.d: /c\\ \"d\\/y");
    }
}
