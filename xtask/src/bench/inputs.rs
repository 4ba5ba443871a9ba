//! Seeded input for the programs of the run set.

use crate::Result;
use std::fs;
use std::path::Path;

pub const TEXT: &str = "text.txt";
pub const JSON: &str = "records.json";
pub const COUNT: &str = "count.json";
pub const SHORT_TEXT: &str = "short.txt";
pub const DIFF: &str = "changes.diff";
pub const FORMULA: &str = "formula.cnf";
pub const ALL: [&str; 6] = [TEXT, JSON, COUNT, SHORT_TEXT, DIFF, FORMULA];

/// The seeds of the inputs that are timed, and of those that train a profile.
pub const TIMED: u64 = 1;
pub const TRAINING: u64 = 2;

/// The text is one block over and over, which a search cannot tell and is quick to make.
const TEXT_BLOCK_LINES: usize = 60_000;
const TEXT_BLOCKS: usize = 32;
const JSON_RECORDS: usize = 100_000;
const STEPS: usize = 1_000_000;
const SHORT_TEXT_BYTES: usize = 160_000;
const DIFF_HUNKS: usize = 4_000;
const FORMULA_VARIABLES: usize = 280;
/// A solver's time doubles with about this many more.
const VARIABLES_PER_DOUBLING: usize = 16;

/// Each size is divided by `shrinkage`.
pub fn generate(folder: &Path, shrinkage: usize, seed: u64) -> Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(COUNT), (STEPS / shrinkage).to_string())?;
    let mut rng = Rng(seed);
    let vocabulary: Vec<_> = (0..5000).map(|_| rng.new_word()).collect();
    let word = |rng: &mut Rng| {
        // Nested draws make a few words far more common than the rest.
        let limit = 1 + rng.below(vocabulary.len());
        vocabulary[rng.below(limit)].as_str()
    };

    let mut block = String::new();
    for _ in 0..TEXT_BLOCK_LINES {
        let words: Vec<_> = (0..3 + rng.below(12)).map(|_| word(&mut rng)).collect();
        block += &format!("{} {}\n", words.join(" "), rng.below(100_000));
    }
    fs::write(folder.join(TEXT), block.repeat(TEXT_BLOCKS / shrinkage))?;

    let records = (0..JSON_RECORDS / shrinkage).map(|id| {
        let tags: Vec<_> = (0..rng.below(5)).map(|_| word(&mut rng)).collect();
        let (name, city, score) = (word(&mut rng), &vocabulary[rng.below(300)], rng.below(1000));
        format!(r#"{{"id":{id},"name":"{name}","city":"{city}","score":{score},"tags":{tags:?}}}"#)
    });
    fs::write(folder.join(JSON), format!("[{}]\n", records.collect::<Vec<_>>().join(",\n")))?;

    fs::write(folder.join(SHORT_TEXT), &block[..SHORT_TEXT_BYTES / shrinkage])?;
    let mut lines = block.lines().cycle();
    let hunks = (0..DIFF_HUNKS / shrinkage).map(|_| hunk(&mut lines, &mut rng, word));
    fs::write(folder.join(DIFF), format!("--- a\n+++ b\n{}", String::from_iter(hunks)))?;
    let variables = FORMULA_VARIABLES - VARIABLES_PER_DOUBLING * shrinkage.ilog2() as usize;
    fs::write(folder.join(FORMULA), formula(variables, &mut rng))?;
    Ok(())
}

/// Part of a unified diff, in which a fifth of the words of some lines are replaced.
fn hunk<'w>(
    lines: impl Iterator<Item = &'w str>,
    rng: &mut Rng,
    word: impl Fn(&mut Rng) -> &'w str,
) -> String {
    let count = 1 + rng.below(24);
    let (mut removed, mut added) = (String::new(), String::new());
    for line in lines.take(count) {
        let words = line.split(' ').map(|old| if rng.below(5) == 0 { word(rng) } else { old });
        added += &format!("+{}\n", Vec::from_iter(words).join(" "));
        removed += &format!("-{line}\n");
    }
    format!("@@ -1,{count} +1,{count} @@\n{removed}{added}")
}

/// Random 3-SAT in the DIMACS format. With five clauses for each variable, it has no solution.
fn formula(variables: usize, rng: &mut Rng) -> String {
    let clauses = 5 * variables;
    let mut literal = || format!("{}{}", ["", "-"][rng.below(2)], 1 + rng.below(variables));
    let lines = (0..clauses).map(|_| format!("{} {} {} 0\n", literal(), literal(), literal()));
    format!("p cnf {variables} {clauses}\n{}", String::from_iter(lines))
}

/// A linear congruential generator, of which only the high bits are used.
struct Rng(u64);

impl Rng {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        (((self.0 >> 32) * limit as u64) >> 32) as usize
    }

    fn new_word(&mut self) -> String {
        let syllables = 1 + self.below(4);
        let syllable = |_| [b"bcdfghklmnprstvz"[self.below(16)], b"aeiou"[self.below(5)]];
        (0..syllables).flat_map(syllable).map(char::from).collect()
    }
}
