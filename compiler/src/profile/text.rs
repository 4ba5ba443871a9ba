//! The text of `brine.pgo`, which `docs/profiles.md` specifies. Users keep these files, so every later
//! release must read format 1.

use super::{Counts, Fingerprint, Identity, Profile, Site};
use std::fmt;

const HEADER: [&str; 2] = ["brine", "profile"];
const FORMAT: u32 = 1;
const END: &str = "end";
/// Stands between a function's counts and its name.
const BEFORE_NAME: &str = ":";
/// A line has the idle fingerprints that agree in all their other bits, so an edit changes few lines.
const IDLE_BITS: u32 = 24;

/// Why a text is no profile.
#[derive(Debug, PartialEq)]
pub enum Damage {
    NoHeader,
    /// The format is that of a later release.
    Newer(u32),
    /// Counted from 1.
    Line(usize),
    CutShort,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Damage::NoHeader => write!(f, "it does not start with `brine profile {FORMAT}`"),
            Damage::Newer(format) => {
                write!(f, "it has format {format}, and this brine reads {FORMAT}")
            }
            Damage::Line(number) => write!(f, "line {number} is damaged"),
            Damage::CutShort => write!(f, "it is cut short, since its last line is not `{END}`"),
        }
    }
}

impl Profile {
    /// Lines may come in any order, and those of one function add up.
    pub fn parse(text: &str) -> Result<Profile, Damage> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let lines =
            lines.map(|(line, number)| (line.split_whitespace().collect::<Vec<_>>(), number));
        let mut lines = lines.filter(|(words, _)| !words.is_empty());
        let format = lines.next().and_then(|(words, _)| match words.strip_prefix(&HEADER)? {
            [format] => format.parse().ok(),
            _ => None,
        });
        match format {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => return Err(Damage::Newer(newer)),
            _ => return Err(Damage::NoHeader),
        }
        let mut profile = Profile::default();
        while let Some((words, number)) = lines.next() {
            if words == [END] {
                profile.forget_idle_that_ran();
                return lines.next().map_or(Ok(profile), |(_, number)| Err(Damage::Line(number)));
            }
            profile.read_line(&words).ok_or(Damage::Line(number))?;
        }
        Err(Damage::CutShort)
    }

    fn read_line(&mut self, words: &[&str]) -> Option<()> {
        let (check, words) = words.split_first()?;
        hex(check).filter(|&stated| stated == checksum(&words.join(" ")))?;
        match words {
            ["idle", fingerprints @ ..] => {
                self.idle.extend(fingerprints.iter().map(|it| hex(it)).collect::<Option<Vec<_>>>()?)
            }
            ["ran", fingerprint, shape, calls, rest @ ..] => {
                let (sites, name) = rest.split_at(rest.iter().position(|&it| it == BEFORE_NAME)?);
                let sites = sites.iter().map(|word| read_site(word)).collect::<Option<_>>()?;
                let (name, shape, fingerprint) =
                    (name[1..].join(" "), hex(shape)?, hex(fingerprint)?);
                let counts = Counts { calls: calls.parse().ok()?, sites };
                self.add(Identity { name, shape, fingerprint }, &counts);
            }
            _ => return None,
        }
        Some(())
    }
}

fn read_site(word: &str) -> Option<Site> {
    let mut site = Site::default();
    for item in word.split(',').filter(|_| word != "-") {
        match item.split_once('=') {
            None => site.counts.push(item.parse().ok()?),
            Some((target, count)) => _ = site.targets.insert(hex(target)?, count.parse().ok()?),
        }
    }
    Some(site)
}

fn hex(word: &str) -> Option<u32> {
    u32::from_str_radix(word, 16).ok()
}

fn checksum(words: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(words.as_bytes()) as u32 & 0xffff
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {FORMAT}", HEADER.join(" "))?;
        let mut line = |words: Vec<String>| {
            let words = words.join(" ");
            writeln!(f, "{:04x} {words}", checksum(&words))
        };
        for (Identity { name, shape, fingerprint }, Counts { calls, sites }) in &self.ran {
            let mut words = vec![format!("ran {fingerprint:08x} {shape:08x} {calls}")];
            words.extend(sites.iter().map(site_text));
            words
                .extend([BEFORE_NAME].into_iter().chain(name.split_whitespace()).map(String::from));
            line(words)?;
        }
        let idle: Vec<Fingerprint> = self.idle.iter().copied().collect();
        for group in idle.chunk_by(|a, b| a >> IDLE_BITS == b >> IDLE_BITS) {
            let fingerprints = group.iter().map(|fingerprint| format!("{fingerprint:08x}"));
            line(["idle".into()].into_iter().chain(fingerprints).collect())?;
        }
        writeln!(f, "{END}")
    }
}

fn site_text(Site { counts, targets }: &Site) -> String {
    let targets = targets.iter().map(|(target, count)| format!("{target:08x}={count}"));
    let items: Vec<_> = counts.iter().map(u64::to_string).chain(targets).collect();
    if items.is_empty() { "-".into() } else { items.join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release with profiles wrote it.
    const FORMAT_1: &str = include_str!("format-1.pgo");

    #[test]
    fn format_1_is_read_whole_however_it_was_saved() {
        let profile = Profile::parse(FORMAT_1).unwrap();
        assert_eq!(profile.to_string(), FORMAT_1.replace("\r\n", "\n"));
        let saved = format!("\u{feff}{}\r\n", FORMAT_1.replace('\n', " \r\n").replace(' ', " \t"));
        assert_eq!(Profile::parse(&saved), Ok(profile));
    }

    #[test]
    fn repeated_lines_add_up() {
        let line = FORMAT_1.lines().nth(1).unwrap();
        let calls = |text: &str| Profile::parse(text).unwrap().ran.values().next().unwrap().calls;
        assert_eq!(calls(&FORMAT_1.replace(line, &format!("{line}\n{line}"))), 2 * calls(FORMAT_1));
    }

    #[test]
    fn every_cut_and_every_changed_character_is_noticed() {
        for at in 0..FORMAT_1.trim_end().len() {
            assert!(Profile::parse(&FORMAT_1[..at]).is_err(), "cut at {at}");
            let other = if &FORMAT_1[at..=at] == "7" { "8" } else { "7" };
            let changed = [&FORMAT_1[..at], other, &FORMAT_1[at + 1..]].concat();
            assert!(Profile::parse(&changed).is_err(), "changed at {at}");
        }
        assert_eq!(Profile::parse("brine profile 2\nanything"), Err(Damage::Newer(2)));
    }
}
