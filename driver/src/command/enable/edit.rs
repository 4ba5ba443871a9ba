//! Puts brine into the text of a configuration file, and takes it out again.
//!
//! Everything else in the file stays as it is, so that the two edits undo each other.

use crate::config::enabled::{DISPLACED, MARKER_VAR, RUSTDOC_KEY, WRAPPER_KEY, is_brine};
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike, Value};

const TOOL_KEYS: [&str; 2] = [WRAPPER_KEY, RUSTDOC_KEY];

/// For whoever meets the file without having brine.
const EXPLANATION: &str = "\
# `cargo brine enable` set this and the two tools under [build]; `cargo brine disable` undoes it.
# To build without brine, put `RUSTC_WRAPPER= RUSTDOC=rustdoc` before the command.
";

/// The error says what is wrong with the text.
pub fn enable(text: &str, program: &str) -> Result<String, String> {
    edit(text, |document| {
        for key in TOOL_KEYS {
            let old = replace(table(document, "build")?, key, program.into());
            if let Some(old) = old.filter(|old| !names_brine(old)) {
                replace(table(document, DISPLACED)?, key, old);
            }
        }
        let is_new = replace(table(document, "env")?, MARKER_VAR, "1".into()).is_none();
        // An inline table has no room for a comment.
        if let Some(env) = document["env"].as_table_mut().filter(|_| is_new) {
            let mut key = env.key_mut(MARKER_VAR).expect("it has just been added");
            key.leaf_decor_mut().set_prefix(EXPLANATION);
        }
        Ok(())
    })
}

pub fn disable(text: &str) -> Result<String, String> {
    edit(text, |document| {
        // Tables go in the reverse of the order in which they came.
        remove(document, "env", MARKER_VAR);
        let displaced = TOOL_KEYS.map(|key| (key, remove(document, DISPLACED, key)));
        for (key, old) in displaced {
            let current = document.get("build").and_then(|build| build.get(key)?.as_value());
            match old {
                _ if !current.is_some_and(names_brine) => {}
                Some(old) => _ = replace(table(document, "build")?, key, old),
                None => _ = remove(document, "build", key),
            }
        }
        Ok(())
    })
}

/// toml_edit keeps all but a byte order mark and the line endings.
fn edit(
    text: &str,
    change: impl FnOnce(&mut DocumentMut) -> Result<(), String>,
) -> Result<String, String> {
    let body = text.trim_start_matches('\u{feff}');
    let mut document = body.parse::<DocumentMut>().map_err(|cause| cause.to_string())?;
    let before = document.to_string();
    change(&mut document)?;
    let mut edited = document.to_string();
    if edited == before {
        return Ok(text.into());
    }
    if !body.is_empty() && !body.ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
    }
    if body.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok([&text[..text.len() - body.len()], &edited].concat())
}

fn names_brine(value: &Value) -> bool {
    value.as_str().is_some_and(|program| is_brine(program.as_ref()))
}

/// A table that is missing goes last, after the comments that end the file.
fn table<'d>(document: &'d mut DocumentMut, name: &str) -> Result<&'d mut dyn TableLike, String> {
    if !document.contains_key(name) {
        let whole = document.to_string();
        let gap = match whole.chars().last() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        let mut table = Table::new();
        table.decor_mut().set_prefix(text_of(Some(document.trailing())).to_owned() + gap);
        table.set_position(Some(last_position(document) + 1));
        document.set_trailing("");
        document.insert(name, Item::Table(table));
    }
    document[name].as_table_like_mut().ok_or_else(|| format!("`{name}` is not a table"))
}

/// Sets a key, and returns the value that it had. The comments around the key stay with it.
fn replace(table: &mut dyn TableLike, key: &str, mut value: Value) -> Option<Value> {
    value.decor_mut().clear();
    let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) else {
        table.insert(key, Item::Value(value));
        return None;
    };
    *value.decor_mut() = old.decor().clone();
    Some(std::mem::replace(old, value))
}

/// Removes a key. The user's comments on it move to the end of the file.
fn remove(document: &mut DocumentMut, name: &str, key: &str) -> Option<Value> {
    let table = document.get_mut(name)?.as_table_like_mut()?;
    let above = text_of(table.key(key)?.leaf_decor().prefix()).replace("\r\n", "\n");
    let value = table.remove(key)?.into_value().ok()?;
    let beside = text_of(value.decor().suffix());
    let kept = comments(&above.replace(EXPLANATION, "")) + &comments(beside);
    put_before_trailing(document, kept);
    remove_bare_header(document, name);
    Some(value)
}

/// Undoes [`table`], unless the table has other keys or the user has written about it.
fn remove_bare_header(document: &mut DocumentMut, name: &str) {
    let last = last_position(document);
    let ends_in_comments = !comments(text_of(Some(document.trailing()))).is_empty();
    let Some(table) = document[name].as_table_mut() else { return };
    let above = text_of(table.decor().prefix()).replace("\r\n", "\n");
    let is_last = table.position() == Some(last);
    // Lines below the header may be settings that are commented out, and they still need it.
    let is_followed = !is_last || ends_in_comments;
    if !table.get_values().is_empty()
        || (table.is_empty() && is_followed)
        || !comments(text_of(table.decor().suffix())).is_empty()
        || !(is_last || comments(&above).is_empty())
    {
        return;
    }
    // Tables inside it, such as `[env.NAME]`, need no header above them.
    table.set_implicit(true);
    if table.is_empty() {
        document.remove(name);
    }
    let without_gap =
        above.strip_suffix('\n').filter(|rest| rest.is_empty() || rest.ends_with('\n'));
    put_before_trailing(document, without_gap.unwrap_or(&above).into());
}

fn put_before_trailing(document: &mut DocumentMut, lines: String) {
    document.set_trailing(lines + text_of(Some(document.trailing())));
}

/// The place of the last header in the file.
fn last_position(table: &Table) -> isize {
    let inner = table.iter().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter().collect(),
        Item::None | Item::Value(_) => vec![],
    });
    inner.map(last_position).chain(table.position()).max().unwrap_or(0)
}

fn comments(decor: &str) -> String {
    let lines = decor.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn text_of(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &[&str] = &[
        "",
        "# Nothing yet.\n",
        "[alias]\nb = 'build' # Short.",
        "[build]\njobs = 2\n# rustflags = []\n",
        "[build]\n# Shared with CI.\nrustc-wrapper  =  'sccache'  # Fast.\n\n[env]\nA = '1'\n# End.",
        "[alias]\nb = 'build'\n\n[build]\n# target = 'x'\n",
        "[build]\n# jobs = 1\n\n[alias]\nb = 'build'\n",
        "[env]\n# A = '1'\n",
        "build.rustc-wrapper = ''\nenv.A = 'x'\n",
        "build = { jobs = 2, rustdoc = 'tools/doc' }\nenv = { A = '1' }\n",
        "[env.A]\nvalue = '''\nx\n'''\n\n[target.x]\nrunner = 'y'\n\n[env.B]\nvalue = 'z'\n",
    ];

    #[test]
    fn disabling_gives_back_the_same_bytes() {
        for file in FILES {
            for text in [file.to_string(), file.replace('\n', "\r\n"), format!("\u{feff}{file}")] {
                let enabled = enable(&text, "cargo-brine").unwrap();
                let table: toml::Table = enabled.parse().unwrap();
                for key in TOOL_KEYS {
                    assert_eq!(table["build"][key].as_str(), Some("cargo-brine"), "{enabled}");
                }
                if text.contains('\r') {
                    assert_eq!(enabled.matches('\n').count(), enabled.matches("\r\n").count());
                }
                assert_eq!(enable(&enabled, "cargo-brine").unwrap(), enabled);
                assert_eq!(disable(&enabled).unwrap(), text, "{enabled}");
                assert_eq!(disable(&text).unwrap(), text);
            }
        }
    }

    #[test]
    fn a_displaced_wrapper_survives_enabling_twice() {
        let once = enable("[build]\nrustc-wrapper = 'sccache'\n", "/old/cargo-brine").unwrap();
        let twice: toml::Table = enable(&once, "cargo-brine").unwrap().parse().unwrap();
        assert_eq!(twice["build"][WRAPPER_KEY].as_str(), Some("cargo-brine"));
        assert_eq!(twice[DISPLACED][WRAPPER_KEY].as_str(), Some("sccache"));
    }

    #[test]
    fn what_the_user_added_since_is_kept() {
        let enabled = enable("", "cargo-brine").unwrap();
        let edited = enabled.replace("rustdoc =", "jobs = 1\n# For doctests.\nrustdoc =");
        assert_eq!(disable(&edited).unwrap(), "[build]\njobs = 1\n# For doctests.\n");
    }

    #[test]
    fn a_broken_file_is_refused() {
        assert!(enable("[build", "cargo-brine").unwrap_err().contains("line 1"));
        assert_eq!(enable("build = 1", "cargo-brine").unwrap_err(), "`build` is not a table");
    }
}
